#include "run/kinds/collective/workload.h"

#include "base/json/fields.h"

static const char *const op_names[] = {
    "all-reduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast", "send-recv", NULL};

static const Field fields[] = {
    {FIELD_AS("kind", CollectiveWorkload, kind_name, TEXT), .help = "\"collective\""},
    {FIELD(CollectiveWorkload, op, CHOICE), .required = true, .choices = op_names,
     .help = "the collective"},
    {FIELD(CollectiveWorkload, bytes, SOURCE), .required = true,
     .help = "nccl-tests' size: one, a list, or a range that doubles, such as \"8B..16GiB\""},
    {FIELD(CollectiveWorkload, algorithm, CHOICE), .fallback = "auto", .choices = algorithm_names,
     .help = "forces one, as NCCL_ALGO does"},
    {FIELD(CollectiveWorkload, groups, INTEGER), .fallback = "1", .min = 1, .max = 1 << 20,
     .help =
         "communicators side by side, rank r in number r mod groups; 8 gives one for each rail"},
    {FIELD(CollectiveWorkload, group_run, INTEGER), .fallback = "1", .min = 1, .max = 1 << 20,
     .help = "neighbouring ranks that join one group before the next gets any; 8, with as many "
             "groups as nodes, gives one inside each node"},
    {FIELD(CollectiveWorkload, gpus_per_node, INTEGER), .fallback = "0", .max = 1 << 20,
     .help = "only the first so many GPUs of each node take part; 0 for all"},
};
static const Schema schema = SCHEMA("collective workload", CollectiveWorkload, fields);

bool collective_workload_parse(Arena *arena, Source source, CollectiveWorkload *out, Error *err) {
    return fields_parse(arena, &schema, source, out, err) &&
           sizes_parse(arena, out->bytes, &out->sizes, err);
}
