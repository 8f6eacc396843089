/* The result of one run, as questions read it. A member has the name and the place of its JSON key,
 * which schemas/results/run.schema.json explains. What a run lacks is NAN, false or "". */
#pragma once

#include "platforms/fabric.h"
#include "run/notes.h"
#include "sim/graph/graph.h"

typedef struct {
    double time_s, tokens_per_s, energy_j, mean_power_w;
} PhaseResult;

typedef struct {
    double mean; /* NAN under overload */
} LatencyResult;

typedef struct {
    double bytes, mean_share, peak_share; /* 0 for a tier that carried nothing */
    double link_bytes_per_s; /* the rate of its busiest link; NAN when none is listed */
} TierResult;

typedef struct {
    double bytes, time_s;
} SizeResult;

typedef struct {
    const cJSON *json; /* the whole, to print or to copy from */
    Notes warnings, assumptions;
    const char *bottleneck;
    double goodput, energy_j_per_token, mean_power_w;
    struct {
        double peak_bytes, capacity_bytes;
    } memory;
    bool overflows; /* it does not fit, and ran because the case ignores memory */

    /* Of a step. */
    double step_time_s, recorded_step_time_s, tokens_per_s, mfu;
    double breakdown_s[CAUSE_COUNT]; /* 0 where there is none */
    struct {
        PhaseResult forward, backward, optimizer;
    } phases;
    struct {
        double time_s, energy_j, cost_usd;
    } train;
    LIST(SizeResult) sizes; /* a collective's "results" */

    /* Of a fleet. */
    LatencyResult ttft_s, itl_s, e2e_s;
    double output_tokens_per_s, requests_per_s, capacity_requests_per_s;
    double replicas, duration_s, mean_batch, within_targets;
    bool overloaded, meets_targets;
    bool misses_targets; /* a workload with no targets neither meets nor misses them */
    struct {
        double rejected, concurrency, rate_per_s, output_tokens;
    } requests;

    /* Of the cluster, unless the case skips blame. */
    bool has_network;
    struct {
        TierResult tiers[TIER_COUNT];
        const char *guilty_link;
        double congested_links;
    } network;
    struct {
        double waiting_ranks, slowest_rank, slowest_slowdown;
    } stragglers;
} RunResult;

/* One of its numbers, for a question that is told which: RUN_FIGURE(ttft_s.mean). */
typedef size_t RunFigure;
#define RUN_FIGURE(member) offsetof(RunResult, member)
double run_figure(const RunResult *run, RunFigure figure);
/* Its key in the JSON, as in "ttft_s.mean". The figure must be a row of `run_keys`. */
const char *run_figure_path(RunFigure figure);

typedef enum { RUN_NUMBER, RUN_TEXT, RUN_TRUE, RUN_FALSE } RunKeyType;

typedef struct {
    const char *path;
    RunKeyType type; /* RUN_FALSE sets its member when the key is false */
    size_t offset;
} RunKey;

/* Every key that is read but those in lists; ends with an empty row. */
extern const RunKey run_keys[];

/* Reads what a worker sent, or a journal kept. The JSON must last as long as the arena. */
const RunResult *run_result_read(Arena *arena, cJSON *json);

/* Copies a run's warnings into a question's result. */
void result_adopt_warnings(cJSON *result, const RunResult *run);
/* Starts its "assumptions" with those of the run, for a question that is not about training to the
 * end. */
void result_adopt_assumptions(cJSON *result, const RunResult *run);
