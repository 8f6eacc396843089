/* One format's probes: which of them simulates next, and what each learns from the others. Nothing
 * here runs a case. */
#pragma once

#include "analysis/size/fleets/probe.h"
#include "run/runner.h"

/* With no target for the first token, a starved prefill pool would meet any target between tokens
 * by keeping clients waiting. So their whole answers must come at this share of its pace. */
#define LEAST_POOL_PACE 0.8

typedef struct {
    const Probe *prefiller; /* NULL for no pool */
    int replicas;
} PoolChoice;

typedef struct {
    Arena *arena;
    const PreparedCase *job;
    const ServingWorkload *workload;
    int most_gpus;
    double most_work;  /* past it, the search settles for the best fleet so far */
    Replicas replicas; /* that fit */
    LIST(Probe *) probes;
    PoolChoice first_pool; /* that each layout is first tried with */
    double work;
    const char *reason; /* why no fleet was found */
} FleetSearch;

/* One simulation. */
typedef struct {
    Probe *probe; /* NULL for none */
    int replicas, prefill_replicas;
    int slice;     /* of the replicas, those that are simulated with their share; 0 for all */
    bool confirms; /* a fleet that passed when scaled, as a whole */
    cJSON *set;    /* the caller's to fill */
} Attempt;

FleetSearch fleet_search_start(Arena *arena, const PreparedCase *job, int most_gpus,
                               double most_work);

void fleet_search_add_tensor_probes(FleetSearch *search);
void fleet_search_add_expert_probes(FleetSearch *search);
/* Whether the probe's prompts_per_s must be measured before pools are added. */
bool fleet_search_wants_prefill_rate(const FleetSearch *search, const Probe *probe);
void fleet_search_add_pool_probes(FleetSearch *search);

Attempt fleet_search_next(const FleetSearch *search);
/* The same, but none once a loaded fleet is due. */
Attempt fleet_search_next_idle(const FleetSearch *search);
/* The same, and at the end the best fleet as a whole. */
Attempt fleet_search_next_or_confirmation(const FleetSearch *search);
void fleet_search_note(FleetSearch *search, Attempt attempt, CaseResult result);

/* Of the fleets with the fewest GPUs, one without pools, and then the one that answers soonest. */
SizedFleet fleet_search_best(const FleetSearch *search);
/* The layouts that might still do with fewer GPUs, had the work not run out. */
TextList fleet_search_untried(const FleetSearch *search);
