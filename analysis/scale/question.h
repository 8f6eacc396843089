/* What `scale` is asked, and how each kind of workload grows with the GPUs (rules.c). */
#pragma once

#include "analysis/band/quantiles.h"
#include "analysis/band/response.h"

typedef struct ScaleQuestion ScaleQuestion;
typedef LIST(int) Counts;

/* All that differs between kinds of workload. Members after `adapt` may be left out. */
typedef struct {
    /* The first gives the throughput: `work` over a time, or else a rate as it stands. */
    const Metric *metrics;
    size_t metric_count;
    /* Changes *c, a copy of the question's case with its `gpus` set, to suit that count. *work,
     * 1 to begin with, is what a step does there over what it does at the first listed count. A
     * count that is refused is skipped, with the message as its reason. */
    bool (*adapt)(Arena *arena, const ScaleQuestion *question, Case *c, double *work, Error *err);
    /* The count nearest to `gpus` that divides and fits, down when direction is -1 and up when it
     * is 1; 0 when there is none. NULL when only a simulation can tell. */
    int (*nearest_count)(const ScaleQuestion *question, int gpus, int direction);
    const void *context;
    const char *work;       /* what weak scaling grows; NULL when each rank keeps its work anyway */
    const char *fixed_name; /* of the scaling that is not weak */
    bool replans;
    bool fitted; /* the band's ranges were fitted to this kind */
    /* Words for a kind whose runs have no breakdown by cause. */
    const char *simulated, *unmodeled, *if_slower;
    const char *run_keys; /* those that a point copies from its run, between spaces */
    double (*busy_share)(const RunResult *run); /* of the GPUs, that have work; NULL for all */
    double (*read_figure)(const RunResult *run, RunFigure figure); /* NULL for run_figure */
    /* Keeps a drawn band to what can happen, and adds the limit that it used. */
    Band (*bound)(const RunResult *run, size_t metric, Band drawn, bool measured);
    void (*add_bound)(const RunResult *run, cJSON *json);
    /* Answers a question with loads, and lists the counts that ran. */
    bool (*sweep_load)(Arena *arena, const ScaleQuestion *question, Counts *ran, cJSON *result,
                       Error *err);
    bool (*finish)(Arena *arena, const ScaleQuestion *question, const Counts *ran, cJSON *result,
                   Error *err);
} ScaleRule;

extern const ScaleRule scale_rules[KIND_COUNT];

struct ScaleQuestion {
    const Runner *runner;
    Case c;
    const int *counts; /* rising */
    size_t count_count;
    const double *loads; /* rising: requests a second for an open loop, else clients */
    size_t load_count;
    const char *measured_path; /* runs with `gpus` and the metrics' keys; may be NULL */
    double tolerance;          /* the half-width that benchmarks should leave at the last count */
    bool weak;                 /* the batch or load grows with the GPUs */
    bool replan;               /* each count gets its fastest layout */
    bool quick;                /* a smaller design */
    bool no_smaller_counts;    /* leaves out the cheap benchmarks below the first count */

    /* Set by scale_prepare. */
    PreparedCase first; /* the case at the first count */
    const ScaleRule *rule;
    const char *scaling; /* "strong", "weak" or "fixed-load" */
};

bool scale_prepare(ScaleQuestion *question, Error *err);

/* The --set keys that a rule may grow with the GPUs; NULL ends the list. */
extern const char *const scale_grown_keys[];
