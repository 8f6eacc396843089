/* A case inside its worker, with its platform loaded and its ranks placed. */
#pragma once

#include "run/kind.h"
#include "sim/collectives/queueing.h"
#include "sim/simulate.h"

struct Trial {
    Arena *arena;
    const Case *c;
    const Workload *workload;
    int gpus;
    const Platform *platform; /* NULL, with the fabric, when the case has none */
    const Fabric *fabric;
    const int *rank_gpus; /* where the scenario places each rank */
    const Scenario *scenario;
    const PlacedJob *neighbours;
    size_t neighbour_count;
    const Calibration *calibration;
    Tuning tuning; /* the calibration's, which a workload may adjust */
    Work *work;    /* of all its simulations */
};

/* NULL when the case has no platform. */
const Device *trial_device(const Trial *trial, int rank);
/* Of all its GPUs. Needs a platform. */
double trial_usd_per_hour(const Trial *trial);

/* Tells what the simulator has the job's collectives wait at the nodes that they cross. */
Queueing *trial_queueing(const Trial *trial, const Job *job);

/* Says among the assumptions what hop delay the job pays and who gave it, when it pays any. */
void trial_note_hop_delay(const Trial *trial, const Job *job, cJSON *result);

/* Simulates a job of trial->gpus ranks under the scenario, with the reruns that blame needs. A job
 * with a driver runs once. `with_spans`, or the case's `timeline`, fills outcome->spans. */
bool trial_simulate(const Trial *trial, const Job *job, bool with_spans, Outcome *outcome,
                    Error *err);

/* Simulates the job alone, with no slow device and no fault, on a non-blocking fabric. */
bool trial_simulate_nominal(const Trial *trial, const Job *job, Outcome *outcome, Error *err);

/* Adds "step_time_s", "breakdown_s" and "bottleneck". */
void trial_describe_step(const Outcome *outcome, cJSON *result);

/* Adds "network" {"tiers", "links"}; "stragglers" when ranks differ; and, when the case asks,
 * "timeline": see docs/results.md. */
void trial_describe_cluster(const Trial *trial, const Job *job, const Outcome *outcome,
                            cJSON *result);
