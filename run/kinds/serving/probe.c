/* Capacity is measured apart from the run, so that overload does not depend on the run's length. */
#include <math.h>

#include "run/kinds/serving/service.h"
#include "sim/scenario/scenario.h"
#include "workloads/serving/fleet/handover.h"

/* In batches: the probe skips the filling of the replica, and stops before it drains. */
enum { SKIPPED_BATCHES = 2, MEASURED_BATCHES = 4, FEWEST_MEASURED = 400 };
enum { MOST_FLEET_REQUESTS = 300000 };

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

static int measured_requests(int batch) {
    return batch * (int)fmax(MEASURED_BATCHES, ceil((double)FEWEST_MEASURED / batch));
}

/* False when none of the requests fits. */
static bool draw_at_once(const Service *service, int count, FleetSetup *setup) {
    Error none_fits;
    Intake intake;
    if (!service_draw(service, count, setup, &intake, &none_fits))
        return false;
    RequestShape *at_once =
        arena_copy(service->trial.arena, setup->requests, setup->request_count, sizeof *at_once);
    for (int i = 0; i < setup->request_count; i++)
        at_once[i].arrival_s = 0;
    setup->requests = at_once;
    setup->longest_run = LONGEST_RUN;
    return true;
}

static bool has_rate(const FleetTotals *totals) {
    return isfinite(totals->probe_requests_per_s) && totals->probe_requests_per_s > 0;
}

static bool probe_replica(const Service *service, bool prefill, double *per_s, double *stay_s,
                          Error *err) {
    FleetSetup setup = service->setup;
    int batch = (int)batch_bound(service, &setup, prefill);
    *per_s = *stay_s = 0;
    if (!draw_at_once(service, SKIPPED_BATCHES * batch + measured_requests(batch) + 1, &setup))
        return true;
    setup.replicas = (ReplicaCounts){.prefill = prefill, .decode = !prefill};
    setup.probe_to = setup.request_count;
    setup.probe_from = (int)fmin(SKIPPED_BATCHES * batch + 1, setup.request_count / 2.0 + 1);
    const FleetTotals *totals;
    Outcome outcome;
    if (!trial_simulate_nominal(&service->trial, fleet_job(service->trial.arena, &setup, &totals),
                                &outcome, err))
        return false;
    if (has_rate(totals)) {
        *per_s = totals->probe_requests_per_s;
        *stay_s = totals->peak_batch / *per_s;
    }
    return true;
}

/* One replica does not speak for others whose GPUs differ, so the whole fleet runs under the
 * scenario, with clients enough to keep a queue at each. Leaves *per_s alone if that is too long.
 */
static bool probe_fleet(const Service *service, double *per_s, Error *err) {
    FleetSetup setup = service->setup;
    int batch = (int)batch_bound(service, &setup, false), replicas = setup.replicas.decode;
    double clients = 2.0 * batch * replicas, skipped = (double)SKIPPED_BATCHES * batch * replicas;
    double count = clients + skipped + (double)measured_requests(batch) * replicas;
    if (count > MOST_FLEET_REQUESTS || !draw_at_once(service, (int)count, &setup) ||
        setup.request_count < clients + 2 * skipped)
        return true;
    setup.concurrency = (int)clients;
    setup.with_spans = false;
    setup.probe_from = (int)skipped + 1;
    setup.probe_to = setup.request_count - setup.concurrency;
    const FleetTotals *totals;
    Outcome outcome;
    if (!trial_simulate(&service->trial, fleet_job(service->trial.arena, &setup, &totals), false,
                        &outcome, err))
        return false;
    *per_s = has_rate(totals) ? totals->probe_requests_per_s : *per_s;
    return true;
}

static bool is_uniform(const Trial *trial) {
    for (int rank = 1; rank < trial->gpus; rank++)
        if (trial_device(trial, rank) != trial_device(trial, 0))
            return false;
    return true;
}

static bool probe_pools(const Service *service, double *capacity_per_s, double *stay_s,
                        Error *err) {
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

/* Under the scenario, whose faults and neighbours may be what narrows them. */
static bool probe_links(Service *service, Error *err) {
    const RequestPlan *plan = &service->workload.requests;
    if (plan->output.max <= 1)
        return true;
    const double *bytes_per_s;
    Outcome outcome;
    if (!trial_simulate(&service->trial,
                        handover_probe_job(service->trial.arena, &service->setup, &bytes_per_s),
                        false, &outcome, err))
        return false;
    double per_s =
        *bytes_per_s /
        handover_bytes(&service->workload, fmax(plan->input.mean, service->workload.pad_to_tokens));
    service->links_limit = per_s < service->capacity_per_s;
    service->capacity_per_s = fmin(service->capacity_per_s, per_s);
    return true;
}

bool service_probe(Service *service, double *stay_s, Error *err) {
    double *capacity_per_s = &service->capacity_per_s;
    if (!probe_pools(service, capacity_per_s, stay_s, err))
        return false;
    bool uniform = is_uniform(&service->trial);
    *capacity_per_s = uniform ? *capacity_per_s : 0;
    bool alike = uniform && !scenario_slows_devices(service->trial.scenario);
    if (service->workload.disaggregated && !probe_links(service, err))
        return false;
    return alike || probe_fleet(service, capacity_per_s, err);
}
