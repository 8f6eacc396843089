#include "analysis/size/fleets/loads.h"

#include <math.h>

#include "run/changes.h"

void load_set_idle(const ServingWorkload *workload, cJSON *set) {
    const double idle_rate_per_s = 1e-4;
    const RequestPlan *load = &workload->requests;
    if (load->rate_per_s > 0 && !load->trace_path) {
        set_number(set, "workload.requests.rate_per_s", idle_rate_per_s);
    } else {
        set_absent(set, "workload.requests.rate_per_s");
        set_number(set, "workload.requests.concurrency", 1);
    }
    set_absent(set, "workload.requests.duration");
    set_number(set, "workload.requests.count", 4);
}

bool load_may_shorten(const ServingWorkload *workload) {
    const RequestPlan *load = &workload->requests;
    return (load->measure == MEASURE_STEADY || load->rate_per_s > 0) && load->count == 0 &&
           load->duration_s == 0 && !load->trace_path && !workload->disaggregated;
}

/* A fleet that meets its targets has settled after a few of the stays that they allow. But a short
 * run lasts no longer than the whole, which takes ten stays of a lone request or more. */
static double short_count(const Probe *probe) {
    enum { STAYS = 3, FEWEST_REQUESTS = 2000, LONE_STAYS = 10, MANY_TOKENS = 100000000 };
    const RequestPlan *load = &probe->workload->requests;
    const LatencyTargets *targets = &probe->workload->targets;
    double most =
        fmax(request_plan_count(load, 0), fmin(request_plan_count(load, LONE_STAYS * probe->lone_s),
                                               floor(MANY_TOKENS / load->output.mean)));
    double stay_s =
        targets->itl_s > 0 ? targets->ttft_s + load->output.mean * targets->itl_s : targets->e2e_s;
    if (stay_s == 0)
        return request_plan_count(load, 0);
    return fmin(fmax(ceil(load->rate_per_s * STAYS * stay_s), FEWEST_REQUESTS), most);
}

int load_slice_replicas(const Probe *probe, int replicas) {
    enum { FEWEST_REQUESTS = 300, LEAST_SAVING = 3 };
    double slice = ceil(replicas * FEWEST_REQUESTS / short_count(probe));
    return probe->workload->requests.rate_per_s > 0 && LEAST_SAVING * slice <= replicas ? (int)slice
                                                                                        : 0;
}

void load_set_slice(const Probe *probe, double share, cJSON *set) {
    JSON_ADD_NUMBERS(set,
                     {"workload.requests.rate_per_s", share * probe->workload->requests.rate_per_s},
                     {"workload.requests.count", ceil(share * short_count(probe))});
}

void load_set_short(const Probe *probe, int replicas, cJSON *set) {
    enum { FEWEST_REQUESTS = 40 };
    const RequestPlan *load = &probe->workload->requests;
    if (load->rate_per_s > 0) {
        set_number(set, "workload.requests.count", short_count(probe));
        return;
    }
    int clients = ceil_div(load->concurrency, replicas);
    set_text(set, "workload.requests.measure", "steady");
    set_number(set, "workload.requests.concurrency", clients);
    set_number(set, "workload.requests.count",
               fmin(fmax((double)FEWEST_STEADY_ROUNDS * clients, FEWEST_REQUESTS), MAX_REQUESTS));
}

void load_set_prompts(const ServingWorkload *workload, double count, cJSON *set) {
    json_add_copy(set, "workload.requests.input_tokens", workload->requests.input_source.json);
    JSON_ADD_NUMBERS(set, {"workload.requests.output_tokens", 1},
                     {"workload.requests.count", count});
}
