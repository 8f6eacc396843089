/* How a case's figures respond to the uncertain inputs: a fixed design of simulations, one input
 * at a time, and the surface through them. A "cost" is a time, or one over a rate. */
#pragma once

#include "analysis/band/inputs.h"
#include "run/runner.h"

/* A positive figure of a run. */
typedef struct {
    const char *key; /* in the points of `scale`, and as a column of measurements: "ttft_s" */
    RunFigure figure;
    bool is_rate;        /* more is better */
    double error;        /* of the simulator, as a multiple of its error in training step times */
    double expert_error; /* the same for the level of a mixture of experts */
} Metric;

enum { FLEET_RATE, FLEET_TTFT, FLEET_ITL, FLEET_E2E, MAX_METRICS };
extern const Metric step_time_metric, fleet_metrics[MAX_METRICS];

/* The logarithm of the cost that a metric's value stands for. */
double metric_log_cost(const Metric *metric, double value);
/* "1.25 s" or "4100 tokens/s". */
const char *metric_words(Arena *arena, const Metric *metric, double value);

/* The furthest that a job's traffic goes. */
typedef enum { REACH_NODE, REACH_LEAF, REACH_SPINE, REACH_CORE, REACH_SITE } Reach;
extern const char *const reach_words[]; /* "the spine switches" */

typedef struct {
    int level_count; /* 0 for an input that was not simulated */
    double excess[MAX_LEVELS];
    double change[MAX_METRICS][MAX_LEVELS]; /* relative, in the cost */
    double causes[CAUSE_COUNT];             /* the shares of the added time */
} InputResponse;

typedef struct {
    int gpus;
    int gpus_per_node;
    Reach reach;
    bool lacks[MAX_METRICS];         /* the run has no such figure, as latency under overload */
    bool fragile[MAX_METRICS];       /* it has the figure, and a slower probe lacks it */
    double log_cost[MAX_METRICS];    /* as the case stands */
    double breakdown_s[CAUSE_COUNT]; /* all 0 for a run that has none */
    InputResponse inputs[INPUT_COUNT];
    /* How much of the lesser of the delays from network bandwidth and latency hides behind the
     * greater: 0 when they add, 1 when only the greater counts. */
    double hidden[MAX_METRICS];
    /* What a slower network and a longer hop delay cost together beyond their sum, since both use
     * up the same compute to hide behind; at these two excesses. */
    double uncovered[MAX_METRICS], uncovered_bandwidth, uncovered_hop_delay;
} Response;

typedef struct {
    const Runner *runner;
    const Metric *metrics;
    size_t metric_count;
    bool quick;
    bool has_results; /* the cases themselves have run already */
    double (*read_figure)(const RunResult *run, RunFigure figure); /* NULL for run_figure */
} Design;

/* Fills out[i] for each of the cases that runs; and results[i], the case's own,
 * unless the design has those. */
bool responses_simulate(const Design *design, Arena *arena, const Case *cases, size_t count,
                        CaseResult *results, Response *out, Error *err);

/* What each input adds to the logarithm of a metric's cost at these excesses; returns the sum. */
double response_terms(const Response *response, size_t metric, const double excess[INPUT_COUNT],
                      double terms[INPUT_COUNT]);

/* Whether the input, at its slowest level, moves the first metric enough to speak of. */
bool response_feels(const Response *response, int input);

double breakdown_total_s(const double seconds[CAUSE_COUNT]);
