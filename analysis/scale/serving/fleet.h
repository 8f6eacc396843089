/* How a serving fleet scales: over GPU counts, over load, and up to its latency targets. */
#pragma once

#include "analysis/scale/question.h"

/* Suits *c, whose `gpus` is set, to that count: its prefill pool, and its load unless that is
 * fixed. `load` stands for the workload's own when it is above 0. */
bool fleet_adapt(Arena *arena, const ScaleQuestion *question, double load, Case *c, Error *err);

/* The rest is serving's row of scale_rules. */
extern const char fleet_run_keys[];
double fleet_figure(const RunResult *run, RunFigure figure);
double fleet_busy_share(const RunResult *run);
Band fleet_bound(const RunResult *run, size_t metric, Band drawn, bool measured);
void fleet_add_offered(const RunResult *run, cJSON *json);
bool fleet_sweep_load(Arena *arena, const ScaleQuestion *question, Counts *ran, cJSON *result,
                      Error *err);
/* Says what the offered load hides and, given latency targets, adds the highest rates. */
bool fleet_add_limits(Arena *arena, const ScaleQuestion *question, const Counts *ran, cJSON *result,
                      Error *err);
