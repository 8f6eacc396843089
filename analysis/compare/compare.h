/* The `compare` question: what-ifs side by side, with cost. */
#pragma once

#include "analysis/compare/grid.h"
#include "run/runner.h"

typedef struct {
    const char *workload_name;
    Grid grid;
    double tolerance;     /* how much slower than the fastest the cheapest case may be */
    double network_years; /* over which the network's price is spread */
    double power_limit_w, budget_usd; /* INFINITY for none */
    double effort; /* multiplies the limits on the work of searches and of scattered cases */
    bool replan;
    bool skip_band;
} Comparison;

bool compare_answer(const Runner *runner, Arena *arena, const Comparison *comparison,
                    cJSON **result, Error *err);
