#include "analysis/collective/collective.h"

#include <math.h>

#include "analysis/band/quantiles.h"
#include "analysis/measurements/nccl_log.h"
#include "base/map.h"

/* Sizes from here up show bandwidth, and those below mostly latency. */
static const double large_bytes = 64.0 * 1024 * 1024;

static bool refuse_log(const CollectiveQuestion *question, const NcclLog *log, Error *err) {
    unsigned kinds = 0;
    for (size_t i = 0; i < log->tests.count; i++)
        kinds |= log->tests.items[i].kinds;
    error_write(err, STATUS_BAD_INPUT, question->log_path, NULL, "no table in it is of %s; ",
                collective_names[question->op]);
    error_append(err, kinds ? "give another log, or ask for what it has:" : "give another log");
    for (CollectiveKind kind = 0; kind < COLLECTIVE_KIND_COUNT; kind++)
        if (kinds & (1U << kind))
            error_append(err, " %s", collective_names[kind]);
    return false;
}

/* The first table of this collective, and of this many GPUs where there is one. */
static bool find_test(Arena *arena, const CollectiveQuestion *question, cJSON *result,
                      const NcclTest **out, Error *err) {
    NcclLog log;
    if (!nccl_log_read(arena, question->log_path, &log, err))
        return false;
    for (size_t i = 0; i < log.warnings.count; i++)
        result_warn(result, "%s", log.warnings.items[i]);
    int matches = 0, gpus = question->base.gpus;
    *out = NULL;
    for (size_t i = 0; i < log.tests.count; i++) {
        const NcclTest *test = &log.tests.items[i];
        if (!(test->kinds & (1U << question->op)))
            continue;
        matches++;
        if (!*out || (test->gpus * test->groups == gpus && (*out)->gpus * (*out)->groups != gpus))
            *out = test;
    }
    if (!*out)
        return refuse_log(question, &log, err);
    if (matches > 1)
        result_warn(result, "%s has %d tables of %s; the one at line %d is used",
                    question->log_path, matches, collective_names[question->op], (*out)->line);
    return true;
}

/* Once each: a table repeats them for every cycle, type or reduction that it was asked for. */
static Sizes sizes_of_test(Arena *arena, const NcclTest *test) {
    Sizes sizes = {0};
    Map seen = {0};
    for (size_t i = 0; i < test->rows.count; i++) {
        double bytes = test->rows.items[i].bytes;
        if (!map_get(&seen, (uint64_t)bytes))
            *LIST_PUSH(arena, &sizes) = bytes;
        map_put(&seen, arena, (uint64_t)bytes, &seen);
    }
    return sizes;
}

/* What the command line leaves open, the log settles. */
static void follow_test(Arena *arena, const NcclTest *test, const Platform *platform,
                        CollectiveQuestion *question, cJSON *result) {
    int gpus = test->gpus * test->groups;
    if (!question->base.gpus)
        question->base.gpus = gpus;
    if (!question->groups)
        question->groups = test->groups;
    if (question->groups == test->groups && question->base.gpus == gpus)
        question->group_run = test->group_run;
    if (!question->sizes.count)
        question->sizes = sizes_of_test(arena, test);
    int ranks = test->gpus ? test->gpus : question->base.gpus / question->groups;
    const char *doubt = nccl_test_doubt(arena, question->log_path, test, question->op, ranks);
    if (ranks > 1 && doubt)
        result_warn(result, "%s", doubt);
    if (!gpus)
        return;
    int per_node = (gpus + test->all_nodes - 1) / test->all_nodes;
    bool confirms =
        !doubt && !nccl_test_allows(test, question->op, question->base.gpus / test->groups);
    if (gpus != question->base.gpus)
        result_warn(result, "%s is of %d GPUs%s but %d are simulated; leave out --gpus to match it",
                    question->log_path, gpus,
                    confirms ? arena_printf(arena, " (busbw over algbw says %d ranks too)", ranks)
                             : "",
                    question->base.gpus);
    else if (per_node > platform->gpus_per_node)
        result_warn(result,
                    "%s has %d GPUs a node but the platform has %d; set "
                    "platform.gpus_per_node",
                    question->log_path, per_node, platform->gpus_per_node);
    else if (!question->gpus_per_node && test->all_nodes > 1 && per_node < platform->gpus_per_node)
        question->gpus_per_node = per_node;
}

/* The job spans whole nodes, however few GPUs of each take part. */
static bool span_nodes(const CollectiveQuestion *question, const Platform *platform, Case *c,
                       Error *err) {
    int used = question->gpus_per_node;
    if (!used)
        return true;
    if (used > platform->gpus_per_node)
        return BAD_INPUT(err, NULL, "--gpus-per-node",
                         "%d asked for but the platform's nodes have %d; ask for fewer", used,
                         platform->gpus_per_node);
    double spanned =
        floor((double)(c->gpus - 1) / used) * platform->gpus_per_node + (c->gpus - 1) % used + 1;
    if (spanned > 1 << 20)
        return BAD_INPUT(err, NULL, "--gpus", "these nodes have %.0f GPUs; ask for fewer", spanned);
    c->gpus = (int)spanned;
    return true;
}

Source collective_workload_of(Arena *arena, const CollectiveQuestion *question, const char *file) {
    cJSON *workload = json_new_object(arena);
    cJSON_AddStringToObject(workload, "kind", "collective");
    cJSON_AddStringToObject(workload, "op", collective_names[question->op]);
    cJSON_AddStringToObject(workload, "algorithm", algorithm_names[question->algorithm]);
    JSON_ADD_NUMBERS(workload, {"groups", question->groups},
                     {"gpus_per_node", question->gpus_per_node});
    if (question->group_run > 1)
        json_put_number(workload, "group_run", question->group_run);
    json_put(workload, "bytes",
             cJSON_CreateDoubleArray(question->sizes.items, (int)question->sizes.count));
    return (Source){.json = workload, .file = file};
}

static bool build_case(Arena *arena, const CollectiveQuestion *question, const Platform *platform,
                       Case *c, Error *err) {
    *c = question->base;
    if (!c->gpus)
        return BAD_INPUT(err, NULL, "--gpus",
                         "missing; give the number of GPUs, such as --gpus 16");
    if (cJSON_GetArraySize(c->workload.json) > 0)
        return BAD_INPUT(err, NULL, "--set",
                         "`collective` has no workload to change; use --bytes, --algorithm, "
                         "--groups or --gpus-per-node");
    c->workload = collective_workload_of(arena, question, "collective");
    return span_nodes(question, platform, c, err);
}

/* nccl-tests rounds a size down to whole elements for each rank. Repeats stand for their median,
 * and the time is 0 when there is no such row. */
static NcclRow row_of_size(Arena *arena, const NcclTest *test, double bytes) {
    NcclRow nearest = test->rows.items[0];
    for (size_t i = 1; i < test->rows.count; i++)
        if (fabs(test->rows.items[i].bytes - bytes) < fabs(nearest.bytes - bytes))
            nearest = test->rows.items[i];
    LIST(double) times_s = {0};
    for (size_t i = 0; i < test->rows.count; i++)
        if (test->rows.items[i].bytes == nearest.bytes)
            *LIST_PUSH(arena, &times_s) = test->rows.items[i].time_s;
    nearest.time_s =
        fabs(nearest.bytes - bytes) <= 0.01 * bytes ? median_of(times_s.items, times_s.count) : 0;
    return nearest;
}

static void add_median(cJSON *object, const char *key, Sizes errors) {
    json_put(object, key,
             errors.count ? cJSON_CreateNumber(median_of(errors.items, errors.count))
                          : cJSON_CreateNull());
}

static void lay_test_beside(Arena *arena, const CollectiveQuestion *question, const NcclTest *test,
                            const RunResult *run, cJSON *result) {
    Sizes small = {0}, large = {0};
    int ranks = test->gpus ? test->gpus : question->base.gpus / question->groups;
    cJSON *row = json_member(result, "results")->child;
    for (size_t i = 0; i < run->sizes.count; i++, row = row->next) {
        double bytes = run->sizes.items[i].bytes;
        NcclRow measured = row_of_size(arena, test, bytes);
        if (measured.time_s == 0)
            continue;
        double error = run->sizes.items[i].time_s / measured.time_s - 1;
        double busbw = measured.bytes / measured.time_s * bus_factor(question->op, ranks);
        JSON_ADD_NUMBERS(row, {"measured_time_s", measured.time_s},
                         {"measured_busbw_bytes_per_s", busbw}, {"error", error});
        Sizes *errors = bytes >= 0.99 * large_bytes ? &large : &small;
        *LIST_PUSH(arena, errors) = fabs(error);
    }
    cJSON *summary = cJSON_AddObjectToObject(result, "measured");
    json_add_text(summary, "file", "%s", question->log_path);
    json_add_text(summary, "device", "%s", test->device);
    JSON_ADD_NUMBERS(summary, {"gpus", test->gpus * test->groups}, {"nodes", test->all_nodes});
    add_median(summary, "median_error_small", small);
    add_median(summary, "median_error_large", large);
    if (!small.count && !large.count)
        result_warn(result, "%s has none of these sizes; leave out --bytes to use its own",
                    question->log_path);
}

static void describe_run(const CollectiveQuestion *question, const Platform *platform,
                         const RunResult *run, cJSON *result) {
    json_add_text(result, "op", "%s", collective_names[question->op]);
    json_add_text(result, "platform", "%s", platform->name);
    int per_node = question->gpus_per_node ? question->gpus_per_node : platform->gpus_per_node;
    JSON_ADD_NUMBERS(result, {"gpus", question->base.gpus}, {"groups", question->groups},
                     {"gpus_per_node", fmin(question->base.gpus, per_node)});
    json_add_members(result, run->json, "results network assumptions");
    result_adopt_warnings(result, run);
    if (question->algorithm != ALGORITHM_AUTO &&
        (question->op == COLLECTIVE_ALL_TO_ALL || question->op == COLLECTIVE_SEND_RECV))
        result_warn(result, "--algorithm changes nothing: %s is always direct transfers",
                    collective_names[question->op]);
}

bool collective_answer(const Runner *runner, Arena *arena, CollectiveQuestion question,
                       cJSON **result, Error *err) {
    *result = result_new(arena);
    Case c = {.platform = question.base.platform};
    PreparedCase cluster;
    const NcclTest *test = NULL;
    if (!case_prepare(runner->memo, &c, &cluster, err) ||
        (question.log_path && !find_test(arena, &question, *result, &test, err)))
        return false;
    if (test)
        follow_test(arena, test, cluster.platform, &question, *result);
    question.groups = question.groups ? question.groups : 1;
    CaseResult outcome;
    if ((!question.sizes.count &&
         !sizes_parse_text(arena, "8B..16GiB", NULL, NULL, &question.sizes, err)) ||
        !build_case(arena, &question, cluster.platform, &c, err) ||
        !runner_run_case(runner, arena, &c, &outcome, err))
        return false;
    describe_run(&question, cluster.platform, outcome.run, *result);
    if (test)
        lay_test_beside(arena, &question, test, outcome.run, *result);
    return true;
}
