#include "analysis/scale/serving/fleet.h"

#include <math.h>

const char fleet_run_keys[] = "bottleneck replicas overloaded mean_batch judged within_targets "
                              "meets_targets energy_j_per_token";

static bool set_whole(Arena *arena, Case *c, const char *key, double value, Error *err) {
    return case_set_number(arena, c, key, fmin(fmax(round(value), 1), MAX_REQUESTS), err);
}

/* Each replica keeps its share of the requests, and each client its number of them. */
static bool set_load(Arena *arena, const RequestPlan *plan, double load, double growth, Case *c,
                     Error *err) {
    double count = request_plan_count(plan, 0);
    if (plan->rate_per_s > 0) {
        bool counted = plan->count > 0 || (plan->trace_path && plan->duration_s == 0);
        return case_set_number(arena, c, "workload.requests.rate_per_s",
                               (load > 0 ? load : plan->rate_per_s) * growth, err) &&
               (!counted || set_whole(arena, c, "workload.requests.count", count * growth, err));
    }
    double clients = load > 0 ? round(load) : plan->concurrency;
    if (load > 0)
        count = plan->concurrency > 0 ? fmax(count / plan->concurrency, 1) * clients : 10 * clients;
    return set_whole(arena, c, "workload.requests.count", count * growth, err) &&
           (clients == 0 ||
            set_whole(arena, c, "workload.requests.concurrency", clients * growth, err));
}

bool fleet_adapt(Arena *arena, const ScaleQuestion *question, double load, Case *c, Error *err) {
    const ServingWorkload *workload = question->first.workload->serving;
    double growth = (double)c->gpus / question->counts[0];
    int prefill_replicas = workload->prefill_pool.replicas;
    return set_load(arena, &workload->requests, load, question->weak ? growth : 1, c, err) &&
           (prefill_replicas == 0 ||
            set_whole(arena, c, "workload.prefill_pool.replicas", prefill_replicas * growth, err));
}

/* A request keeps one replica busy, and Little's law gives how many are under way. An overloaded
 * fleet has no latency, and is all busy. */
double fleet_busy_share(const RunResult *run) {
    double under_way = run->requests.concurrency > 0 ? run->requests.concurrency
                                                     : ceil(run->requests_per_s * run->e2e_s.mean);
    return under_way < run->replicas ? under_way / run->replicas : 1;
}

/* Not above 0 for a closed loop. */
static double offered_tokens_per_s(const RunResult *run) {
    return run->capacity_requests_per_s > 0 ? run->requests.rate_per_s * run->requests.output_tokens
                                            : 0;
}

/* A run is timed from its first arrival to its last answer. In a short one that span depends on
 * which answer happens to come last, and would pass for a loss of efficiency. So an open loop
 * is taken at the rate that it would sustain. */
double fleet_figure(const RunResult *run, RunFigure figure) {
    if (figure != fleet_metrics[FLEET_RATE].figure || !(offered_tokens_per_s(run) > 0))
        return run_figure(run, figure);
    double accepted = 1 - run->requests.rejected / json_number(run->json, "requests.count");
    double most_per_s = run->capacity_requests_per_s > 0 ? run->capacity_requests_per_s : INFINITY;
    return fmin(accepted * run->requests.rate_per_s, most_per_s) * run->requests.output_tokens;
}

Band fleet_bound(const RunResult *run, size_t metric, Band drawn, bool measured) {
    double own = fleet_figure(run, fleet_metrics[metric].figure),
           offered = offered_tokens_per_s(run);
    /* Near capacity, latency answers too steeply to speed for the draws' median to be trusted, so
     * the simulation's own figure is the middle unless measurements have moved it. */
    if (metric != FLEET_RATE && !measured && own > 0)
        return (Band){fmin(drawn.low, own), own, fmax(drawn.high, own)};
    if (metric != FLEET_RATE || !(offered > 0))
        return drawn;
    /* An open loop gives no more than arrives, and less only if its capacity falls short. */
    double spare = fmax(run->capacity_requests_per_s * run->requests.output_tokens / own, 1);
    return (Band){fmin(drawn.low * spare, drawn.mid), drawn.mid,
                  fmax(fmin(drawn.high, offered), drawn.mid)};
}

void fleet_add_offered(const RunResult *run, cJSON *json) {
    if (offered_tokens_per_s(run) > 0)
        cJSON_AddNumberToObject(json, "offered_tokens_per_s", offered_tokens_per_s(run));
}
