/* How much slower than nominal each rank computes. Every draw is keyed by the seed, the rank and
 * the pass, so that folded and unfolded runs, and runs of different sizes, draw the same. */
#pragma once

#include "sim/graph/graph.h"
#include "sim/scenario/scenario.h"

typedef struct {
    const Job *job;
    uint64_t seed;
    double *lasting; /* by rank: its multiplier on kernel time */
    int *leader;     /* by rank: the first of its lockstep group */
    int *replica;    /* by rank: which of its stage's lockstep groups it is in */
    double jitter, job_jitter, sequence_spread;
    GcPauses pauses;
    bool vary; /* some rank is not nominal */
} Speeds;

/* With `scenario` NULL, only the job's own variation; with `nominal`, not even that. */
Speeds speeds_new(Arena *arena, const Job *job, const Scenario *scenario, bool nominal,
                  int gpus_per_node, uint64_t seed);

/* Whether ranks of one lasting speed may still differ in some pass. */
static inline bool speeds_are_drawn_by_pass(const Speeds *speeds) {
    return speeds->jitter > 0 || speeds->job_jitter > 0 || speeds->sequence_spread > 0 ||
           speeds->pauses.fraction > 0;
}

/* For ranks that run as one, at the pace of the slowest. */
typedef struct {
    const Speeds *speeds;
    Group members;
    double lasting;
    bool alike; /* in their lasting speeds */
    uint32_t pass;
    double pass_factor;
    LIST(int) paused_tasks;
} UnitSpeed;

UnitSpeed unit_speed_new(Arena *arena, const Speeds *speeds, Group members);
double unit_speed_factor(UnitSpeed *unit, const Task *task);

static inline double unit_pause_before_s(const UnitSpeed *unit, int task) {
    for (size_t i = 0; i < unit->paused_tasks.count; i++)
        if (unit->paused_tasks.items[i] == task)
            return unit->speeds->pauses.duration_s;
    return 0;
}

/* The task before which a rank pauses for garbage collection, or NO_TASK. */
int speeds_paused_task(const Speeds *speeds, int rank);
