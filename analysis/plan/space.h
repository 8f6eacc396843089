/* The layouts of a training workload that divide and fit on a number of GPUs. */
#pragma once

#include "run/runner.h"
#include "workloads/training/memory.h"

/* A training case, read, with the means to search it. What fails below sets *err. */
typedef struct {
    const Runner *runner;
    Arena *arena;
    Error *err;
    Case base;
    Training training;
    Platform platform;
    Tuning tuning;
    double capacity_bytes;     /* of the smallest GPU */
    double host_bytes_per_gpu; /* for offloading; 0 for no limit */
    double most_case_work;     /* of one layout; INFINITY for no limit */
    Source imported;     /* the user's workload, where `base` has the plain one that it means */
    bool fixes_batch;    /* layouts state the global batch, which the case does not */
    bool batch_may_grow; /* for `size`: it is only a default, which may give way so as to divide */
} Problem;

/* Warnings of an imported workload go into `result`. */
bool problem_read(const Runner *runner, Arena *arena, const Case *c, cJSON *result, Problem *out,
                  Error *err);

/* Inclusive limits; a 0 for tp, pp, vpp, cp or ep means 1. */
typedef struct {
    int max_tp, max_pp, max_vpp, max_cp, max_ep;
    int min_tp, min_pp;
    int min_zero, max_zero;
    Recompute min_recompute, max_recompute;
    Offload min_offload, max_offload;
    bool fp8;
    double batch_slack; /* the share by which the global batch may grow, to divide */
    /* Leaves out layouts whose bound, over their global batch, is longer; 0 for no limit. */
    double longest_sequence_s;
} Space;

/* Every layout, with the workload's own precision and offloading. */
Space space_whole(const Problem *problem);

typedef struct {
    Parallel parallel;
    int micro_batch, global_batch;
    Recompute recompute;
    RecomputeMethod recompute_method;
    int recompute_num_layers;
    Offload offload;
    Precision precision;
    Layout layout;
    double peak_bytes;
    double bound_s;           /* no simulation of it is faster */
    double guess_s;           /* orders a search: the bound, until something better is known */
    int shrink;               /* above 1 while it is screened with this many times fewer replicas */
    int few_micro_batches[2]; /* those of the two runs that stand for it; 0 when it runs whole */
    bool is_outrun;           /* by others, as the screen showed with all its replicas */
    bool is_current;          /* the workload's own layout, which a search always simulates */
} Candidate;

typedef struct {
    LIST(Candidate) fitting;
    int too_large;      /* layouts that divide, but do not fit */
    double least_bytes; /* which each of those needs at least; 0 for none */
    bool host_limited;  /* one was refused for its host memory alone */
} Candidates;

/* Of the ways to recompute and offload, a layout takes the lightest that fits. */
Candidates space_candidates(const Problem *problem, const Space *space, int gpus);
/* The same, but it stops at the first that fits and gives it no bound. */
Candidates space_any(const Problem *problem, const Space *space, int gpus);

/* Marks the workload's own layout, adding it if the space left it out. False when it does not
 * divide or fit. */
bool space_mark_current(const Problem *problem, int gpus, Candidates *candidates);

/* What turns the problem's case into the candidate. */
cJSON *candidate_set(const Problem *problem, const Candidate *candidate);
/* "tp 8, pp 4, dp 16, ZeRO-1, micro-batch 2". */
const char *candidate_name(Arena *arena, const Candidate *candidate);
