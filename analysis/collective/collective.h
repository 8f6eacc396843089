/* The `collective` question: one collective over a range of sizes, beside a measured log. */
#pragma once

#include "run/kinds/collective/sizes.h"
#include "run/runner.h"
#include "sim/graph/graph.h"

typedef struct {
    /* With the platform and the scenario; its workload holds only what --set gave. `gpus` counts
     * those that take part, and may be 0 when there is a log. */
    Case base;
    CollectiveKind op;
    Algorithm algorithm;
    Sizes sizes;          /* empty: the log's, or else 8 B to 16 GiB */
    int groups;           /* 0: the log's, or else 1 */
    int group_run;        /* see NcclTest; 0 for 1 */
    int gpus_per_node;    /* 0: the log's, or else all */
    const char *log_path; /* may be NULL */
} CollectiveQuestion;

/* The workload that runs the question's collective, from its op to its gpus_per_node. */
Source collective_workload_of(Arena *arena, const CollectiveQuestion *question, const char *file);

bool collective_answer(const Runner *runner, Arena *arena, CollectiveQuestion question,
                       cJSON **result, Error *err);
