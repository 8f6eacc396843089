/* What one simulation is given. */
#pragma once

#include "sim/graph/graph.h"
#include "sim/scenario/scenario.h"

typedef struct {
    const Job *job;
    const int *gpus; /* by rank; NULL without a fabric */
    double start_s;  /* of a neighbour */
} PlacedJob;

/* What simulations cost, counted alike on every machine: in events, the links that flows cross, and
 * the shares of crowded ones that are found. A million is a CPU-second or two. */
typedef struct {
    double done;
    double most; /* a simulation that takes `done` past this gives up; 0 for never */
} Work;

typedef struct {
    PlacedJob main;
    const PlacedJob *neighbours; /* each repeats until the main job has ended */
    size_t neighbour_count;
    const Fabric *fabric; /* NULL when every duration is recorded */
    const Scenario *scenario;
    Tuning tuning;
    uint64_t seed;
    Work *work; /* is added to; may be NULL */
    bool detail_rank;
    bool without_stragglers; /* every GPU is the fastest kind, at its nominal speed or its power cap
                              */
    bool without_contention; /* the job is alone on a healthy, non-blocking fabric */
    bool without_faults;     /* the scenario's cables and switches stay healthy */
    bool watch_links;        /* fills the outcome's links and tiers */
    bool with_spans;
} Setup;

/* NULL without a fabric. */
static inline const Platform *setup_platform(const Setup *setup) {
    return setup->fabric ? setup->fabric->platform : NULL;
}
