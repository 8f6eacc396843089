/* One collective at one or more sizes, as a workload. */
#pragma once

#include "run/kinds/collective/sizes.h"
#include "sim/graph/graph.h"

typedef struct {
    const char *kind_name;
    CollectiveKind op;
    Source bytes;
    Algorithm algorithm;
    int groups, group_run;
    int gpus_per_node;
    Sizes sizes;
} CollectiveWorkload;

bool collective_workload_parse(Arena *arena, Source source, CollectiveWorkload *out, Error *err);
