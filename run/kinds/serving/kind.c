#include "run/kind.h"
#include "run/kinds/serving/service.h"

/* An open loop of no given length runs for this many stays of a request at full load. */
enum { SETTLING_STAYS = 10, OVERLOADED_REQUESTS = 4 };

static bool read_workload(Memo *memo, Source source, Workload *out, Error *err) {
    ServingWorkload *serving = ARENA_NEW(memo->arena, ServingWorkload);
    out->serving = serving;
    return serving_parse(memo, source, serving, err);
}

static bool run(const Trial *trial, cJSON *result, Error *err) {
    Service *service = ARENA_NEW(trial->arena, Service);
    if (!service_open(trial, service, result, err))
        return false;
    const RequestPlan *plan = &service->workload.requests;
    double stay_s = 0;
    if (plan->rate_per_s > 0 && !service_probe(service, &stay_s, err))
        return false;
    service->requested = request_plan_count(plan, SETTLING_STAYS * stay_s);
    bool may_cut = trial->c->cut_failure && !plan->trace_path && !plan->is_one_run;
    if (may_cut && service->capacity_per_s > 0 && plan->rate_per_s > service->capacity_per_s)
        service->requested = OVERLOADED_REQUESTS;
    if (!service_draw(service, service->requested, &service->setup, &service->intake, err))
        return false;
    service->setup.stops_once_missed = may_cut && plan->rate_per_s > 0 && plan->count == 0 &&
                                       plan->duration_s == 0 &&
                                       service->setup.request_count == service->requested;
    Job *job = fleet_job(trial->arena, &service->setup, &service->totals);
    if (!trial_simulate(&service->trial, job, false, &service->outcome, err))
        return false;
    service->requested -= service->totals->called_off;
    service->setup.request_count -= service->totals->called_off;
    if (service->totals->completed < service->setup.request_count)
        return FAILED(err, "the scheduler stopped after %d of %d requests",
                      service->totals->completed, service->setup.request_count);
    service_describe(service, result);
    trial_describe_cluster(&service->trial, job, &service->outcome, result);
    service_add_tracks(service, result);
    return true;
}

const WorkloadKind serving_kind = {.id = KIND_SERVING,
                                   .default_software = DEFAULT_SERVING_SOFTWARE,
                                   .name = "serving",
                                   .serves_requests = true,
                                   .read = read_workload,
                                   .run = run};
