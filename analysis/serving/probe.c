/* Capacity is measured apart from the run, so that overload does not depend on the run's length. */
#include <math.h>

#include "analysis/serving/service.h"

/* In batches: the probe skips the filling of the replica, and stops before it drains. */
enum { SKIPPED_BATCHES = 2, MEASURED_BATCHES = 4, FEWEST_MEASURED = 400 };

static double batch_bound(const Service *service, const FleetSetup *setup, bool prefill) {
    const ServingWorkload *workload = &service->workload;
    const RequestPlan *plan = &workload->requests;
    const ServingMemory *memory = prefill ? &setup->prefill_memory : &setup->decode_memory;
    ServingLayout layout = prefill ? workload->prefill_pool.parallel : workload->parallel;
    double tokens = fmax(plan->input.mean - plan->shared_prefix_tokens, 1);
    double batch = fmin(workload->settings.max_batch,
                        memory->cache_bytes / fmax(serving_sequence_bytes(memory, tokens), 1));
    /* Prompts enter no faster than the token limit lets them, and stay for as many iterations as
     * they have tokens to give. */
    if (workload->settings.batching == BATCHING_IN_FLIGHT && (prefill || !workload->disaggregated))
        batch = fmin(batch, layout.pp * (prefill ? 1 : plan->output.mean) *
                                (1 + workload->settings.max_batch_tokens / tokens));
    return fmin(ceil(batch) * layout_attention_groups(layout), 65536);
}

static bool probe_replica(const Service *service, bool prefill, double *per_s, double *stay_s,
                          Error *err) {
    FleetSetup setup = service->setup;
    int batch = (int)batch_bound(service, &setup, prefill);
    int measured = batch * (int)fmax(MEASURED_BATCHES, ceil((double)FEWEST_MEASURED / batch));
    Error none_fits;
    *per_s = *stay_s = 0;
    if (!service_draw(service, SKIPPED_BATCHES * batch + measured + 1, &setup, &none_fits))
        return true;
    RequestShape *at_once =
        arena_copy(service->trial.arena, setup.requests, setup.request_count, sizeof *at_once);
    for (int i = 0; i < setup.request_count; i++)
        at_once[i].arrival_s = 0;
    setup.requests = at_once;
    setup.replicas = (ReplicaCounts){prefill, !prefill};
    setup.longest_run = LONGEST_RUN;
    setup.probe_to = setup.request_count;
    setup.probe_from = (int)fmin(SKIPPED_BATCHES * batch + 1, setup.request_count / 2.0 + 1);
    const FleetTotals *totals;
    Outcome outcome;
    if (!trial_simulate_nominal(&service->trial, fleet_job(service->trial.arena, &setup, &totals),
                                &outcome, err))
        return false;
    if (isfinite(totals->probe_requests_per_s) && totals->probe_requests_per_s > 0) {
        *per_s = totals->probe_requests_per_s;
        *stay_s = totals->peak_batch / *per_s;
    }
    return true;
}

bool service_probe(const Service *service, double *capacity_per_s, double *stay_s, Error *err) {
    const ReplicaCounts *replicas = &service->setup.replicas;
    double decode_per_s, prefill_per_s, prefill_stay_s;
    if (!probe_replica(service, false, &decode_per_s, stay_s, err))
        return false;
    *capacity_per_s = decode_per_s * replicas->decode;
    if (replicas->prefill == 0)
        return true;
    if (!probe_replica(service, true, &prefill_per_s, &prefill_stay_s, err))
        return false;
    bool decodes = service->workload.requests.output.max > 1;
    *capacity_per_s = fmin(decodes ? *capacity_per_s : INFINITY, prefill_per_s * replicas->prefill);
    return true;
}
