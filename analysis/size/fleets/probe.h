/* The search for the fewest replicas of one layout. It aims each fleet at where the latencies seen
 * so far would meet their targets. Only simulated fleets count as passed or failed. */
#pragma once

#include "analysis/plan/replicas.h"

typedef struct {
    Replica replica, prefill_replica;
    int replicas, prefill_replicas; /* the latter is 0 without a pool of the search's own */
    int gpus;
    const cJSON *set;
    const RunResult *run; /* NULL when there is no such fleet */
} SizedFleet;

enum { LATENCY_TTFT, LATENCY_ITL, LATENCY_E2E, LATENCY_COUNT };

typedef struct {
    double replicas;                   /* that share the load; 0 for no point */
    double over_target[LATENCY_COUNT]; /* 0 for a latency with no target; NAN when unknown */
} LoadPoint;

typedef struct Probe {
    const ServingWorkload *workload;
    Replica replica;
    const struct Probe *prefiller; /* whose layout its pool takes; NULL without one */
    int prefill_replicas;
    int prefill_failed; /* the largest pool that proved too small */
    cJSON *set;
    bool checks_idle; /* a lone request's latency, and a replica's capacity, are still to be seen */
    bool scaled;      /* a short run stands for the whole, and one replica for all where it can */
    bool abandoned, too_costly;
    double lone_s;        /* that a request takes alone; 0 until measured */
    double prompts_per_s; /* that a replica takes when it does nothing else; 0 until measured */
    double full_replicas; /* that the load would fill to their capacity; 0 when unknown */
    int least;            /* no fewer replicas can do */
    int failed;           /* the most that were simulated and failed */
    int sliced;           /* the last fleet that a slice of it did not rule out */
    double growth;        /* the least share of `failed` by which the next fleet is larger */
    int refinements;      /* fleets simulated since one passed */
    LoadPoint idle, met, missed, missed_before;
    SizedFleet passed;
} Probe;

/* For `growth`. Just past capacity a larger fleet may miss a target that a smaller one met, so long
 * steps could pass the answer by. */
static const double first_growth = 0.025;

int probe_gpus(const Probe *probe, int replicas, int prefill_replicas);

/* The replicas to simulate next, were there no other layout; 0 when the probe has ended. */
int probe_next_replicas(const Probe *probe);
/* A smaller pool for prefill to try beside the fleet that passed; 0 for none. */
int probe_next_prefill_replicas(const Probe *probe);

void probe_note_idle(Probe *probe, const RunResult *run);
void probe_note_pass(Probe *probe, SizedFleet fleet);
void probe_note_failure(Probe *probe, int replicas, const RunResult *run);
/* What a layout's replicas, when they do both, tell of them as a decode pool. */
void probe_inherit(Probe *pooled, const Probe *plain);
