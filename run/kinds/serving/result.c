#include <math.h>

#include "run/kinds/serving/demand.h"
#include "run/kinds/serving/service.h"

static double run_s(const Service *service) {
    return service->totals->end_s - service->setup.requests[0].arrival_s;
}

static double offered_per_s(const Service *service) {
    return service->workload.requests.rate_per_s * service->setup.request_count /
           service->requested;
}

/* What the probe cannot see, such as a slow GPU in a pool, shows as waits that keep
 * growing. Bursts make waits grow for a while under any load, so they are not judged this way. */
static bool queue_keeps_growing(const Service *service) {
    const RequestPlan *plan = &service->workload.requests;
    const FleetTotals *totals = service->totals;
    double third = totals->completed / 3.0;
    double span_s = totals->completed / offered_per_s(service);
    return !plan->trace.timed && plan->arrivals != ARRIVALS_BURSTY && totals->completed >= 300 &&
           totals->late_waited_s > 3 * totals->early_waited_s &&
           (totals->late_waited_s - totals->early_waited_s) / third > 0.04 * span_s;
}

/* A handful of traced requests is a burst, whatever its rate. */
static bool is_past_capacity(const Service *service) {
    if (service->workload.requests.trace.timed && service->requested < 100)
        return false;
    return service->capacity_per_s > 0 && offered_per_s(service) > service->capacity_per_s;
}

static bool is_overloaded(const Service *service) {
    return offered_per_s(service) > 0 &&
           (is_past_capacity(service) || queue_keeps_growing(service));
}

/* A trace or a benchmark ends, and so do its waits. Other arrivals go on while they are simulated.
 */
static bool has_latencies(const Service *service, bool overloaded) {
    return !overloaded || service->workload.requests.trace.timed ||
           service->workload.requests.is_one_run;
}

static double measured_count(const FleetTotals *totals) {
    return totals->e2e.all.weight;
}

static void add_latency(cJSON *result, const char *key, const Histogram *histogram, bool known) {
    if (!known) {
        cJSON_AddNullToObject(result, key);
        return;
    }
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, key), {"mean", histogram_mean(histogram)},
                     {"p50", histogram_quantile(histogram, 0.5)},
                     {"p90", histogram_quantile(histogram, 0.9)},
                     {"p99", histogram_quantile(histogram, 0.99)});
}

/* Sums over the fleet's GPUs. */
typedef struct {
    double idle_w, flops, memory_bytes_per_s;
} Ratings;

static Ratings ratings_of(const Service *service) {
    Ratings sum = {0};
    for (int rank = 0; rank < service->trial.gpus; rank++) {
        const Device *device = trial_device(&service->trial, rank);
        double peak = device->peak_flops[service->workload.precision];
        sum.idle_w += device->idle_w;
        sum.flops += peak > 0 ? peak : device->peak_flops[PRECISION_FP16];
        sum.memory_bytes_per_s += device->memory_bytes_per_s;
    }
    return sum;
}

static int phase_gpus(const Service *service, Phase phase) {
    int decode_gpus =
        service->setup.replicas.decode * layout_replica_gpus(service->workload.parallel);
    return phase == PHASE_PREFILL && service->workload.disaggregated
               ? service->trial.gpus - decode_gpus
               : decode_gpus;
}

/* Over the time that GPUs spend in the phase's iterations. Returns its energy above idle. */
static double add_phase(const Service *service, Phase phase, const PhaseWork *work, Ratings ratings,
                        cJSON *phases) {
    const PhaseTotals *totals = &service->outcome.phases[phase];
    double time_s = work->gpu_s / service->trial.gpus;
    double active_j = fmax(totals->energy_j - ratings.idle_w * totals->time_s, 0);
    double energy_j = active_j + ratings.idle_w * time_s;
    cJSON *json = cJSON_AddObjectToObject(phases, phase_names[phase]);
    double busy_s = work->gpu_s / phase_gpus(service, phase);
    JSON_ADD_NUMBERS(json, {"time_s", busy_s}, {"tokens", round(work->tokens)},
                     {"tokens_per_s", ratio_or_zero(work->tokens, busy_s)}, {"energy_j", energy_j},
                     {"energy_j_per_token", ratio_or_zero(energy_j, work->tokens)},
                     {"mean_power_w", ratio_or_zero(energy_j, work->gpu_s)},
                     {"compute_utilisation", ratio_or_zero(totals->flops, ratings.flops * time_s)},
                     {"memory_utilisation",
                      ratio_or_zero(totals->memory_bytes, ratings.memory_bytes_per_s * time_s)});
    return active_j;
}

static void add_energy(const Service *service, cJSON *result) {
    const FleetTotals *totals = service->totals;
    Ratings ratings = ratings_of(service);
    cJSON *phases = cJSON_AddObjectToObject(result, "phases");
    double energy_j = ratings.idle_w * run_s(service);
    energy_j += add_phase(service, PHASE_PREFILL, &totals->prefill, ratings, phases);
    energy_j += add_phase(service, PHASE_DECODE, &totals->decode, ratings, phases);
    JSON_ADD_NUMBERS(result, {"energy_j_per_token", energy_j / totals->output_tokens},
                     {"mean_power_w", energy_j / run_s(service) / service->trial.gpus});
}

static void add_memory(const Service *service, cJSON *result) {
    const ServingMemory *memory = &service->memory;
    const FleetTotals *totals = service->totals;
    double room = fmax(memory->spare_bytes, 0);
    cJSON *json = cJSON_AddObjectToObject(result, "memory");
    JSON_ADD_NUMBERS(
        json,
        {"peak_bytes", memory->weight_bytes + memory->activation_bytes + totals->peak_cache_bytes},
        {"capacity_bytes", memory->capacity_bytes});
    cJSON_AddBoolToObject(json, "fits", service->fits);
    JSON_ADD_NUMBERS(
        json, {"usable_bytes", memory->usable_bytes}, {"weight_bytes", memory->weight_bytes},
        {"activation_bytes", memory->activation_bytes}, {"runtime_bytes", memory->runtime_bytes},
        {"cache_bytes", totals->peak_cache_bytes});
    double prompt_tokens = totals->cached_prompt_tokens + totals->prefill.tokens;
    double token_bytes = memory->full_token_bytes + memory->sliding_token_bytes;
    JSON_ADD_NUMBERS(
        cJSON_AddObjectToObject(result, "cache"), {"capacity_bytes", room},
        {"bytes_per_token", token_bytes}, {"state_bytes", memory->state_bytes},
        {"capacity_tokens", floor(ratio_or_zero(room, token_bytes)) *
                                layout_attention_groups(service->workload.parallel)},
        {"peak_use", ratio_or_zero(totals->peak_cache_bytes, room)},
        {"mean_use", ratio_or_zero(ratio_or_zero(totals->cache_byte_s, totals->cache_s), room)},
        {"limiting_share", ratio_or_zero(totals->cache_short_s, totals->batch_s)},
        {"preemptions", totals->preemptions},
        {"prefix_hit_share", ratio_or_zero(totals->cached_prompt_tokens, prompt_tokens)},
        {"host_hit_share", ratio_or_zero(totals->loaded_prompt_tokens, prompt_tokens)},
        {"host_loaded_bytes", totals->loaded_bytes});
}

/* Adds the mean GPU's busy time by what limits it, and returns the largest part's name. */
static const char *add_busy_time(const Service *service, cJSON *result) {
    const Outcome *outcome = &service->outcome;
    const PhaseTotals *prefill = &outcome->phases[PHASE_PREFILL],
                      *decode = &outcome->phases[PHASE_DECODE];
    double memory_s = prefill->memory_bound_s + decode->memory_bound_s;
    const struct {
        const char *name;
        double seconds;
    } parts[] = {
        {"memory_bandwidth", memory_s},
        {"compute", fmax(prefill->kernel_s + decode->kernel_s - memory_s, 0)},
        {"host", outcome->busy_s[CAUSE_HOST]},
        {"tensor_parallel", outcome->busy_s[CAUSE_TENSOR_PARALLEL]},
        {"expert_parallel", outcome->busy_s[CAUSE_EXPERT_PARALLEL]},
        {"pipeline_transfer", service->totals->stage_transfer_gpu_s / service->trial.gpus},
    };
    cJSON *json = cJSON_AddObjectToObject(result, "busy_s");
    size_t largest = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        cJSON_AddNumberToObject(json, parts[i].name, parts[i].seconds);
        largest = parts[i].seconds > parts[largest].seconds ? i : largest;
    }
    /* Kernels that wait for their launches would end no sooner if they were faster. */
    bool launch_bound = service->totals->launch_bound_s > 0.5 * service->totals->batch_s;
    return launch_bound ? "host" : parts[largest].name;
}

static void add_bottleneck(const Service *service, bool overloaded, cJSON *result) {
    const FleetTotals *totals = service->totals;
    const RequestPlan *plan = &service->workload.requests;
    double stay_s = totals->stay_s;
    const char *resource = add_busy_time(service, result);
    bool cache_short = totals->cache_short_s > 0.25 * totals->batch_s;
    if ((overloaded && service->links_limit) ||
        totals->handover_s > 0.25 * (stay_s - totals->waited_s))
        resource = "communication";
    else if (cache_short)
        resource = "kv_capacity";
    bool offline = plan->rate_per_s == 0 && plan->concurrency == 0;
    bool queues = overloaded || (!offline && !cache_short && totals->waited_s > 0.5 * stay_s);
    cJSON_AddStringToObject(result, "bottleneck", queues ? "queueing" : resource);
    cJSON_AddStringToObject(result, "limiting_resource", resource);
}

static void add_setup(const Service *service, cJSON *result) {
    const ServingWorkload *workload = &service->workload;
    const ReplicaCounts *replicas = &service->setup.replicas;
    cJSON_AddStringToObject(result, "model", workload->model.name);
    cJSON_AddStringToObject(result, "software", workload->software.name);
    cJSON_AddStringToObject(result, "precision", precision_names[workload->precision]);
    cJSON_AddNumberToObject(result, "parameters", model_parameters(&workload->model));
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, "parallel"), {"tp", workload->parallel.tp},
                     {"pp", workload->parallel.pp}, {"ep", workload->parallel.ep});
    if (workload->model.experts > 0)
        cJSON_AddNumberToObject(json_member(result, "parallel"), "expert_tp",
                                layout_expert_tp(workload->parallel));
    cJSON_AddNumberToObject(result, "replicas", replicas->prefill + replicas->decode);
    if (!workload->disaggregated)
        return;
    JSON_ADD_NUMBERS(
        cJSON_AddObjectToObject(result, "pools"), {"prefill_replicas", replicas->prefill},
        {"decode_replicas", replicas->decode},
        {"kv_transfer_s", service->totals->handover_s / service->totals->completed},
        {"kv_transfer_bytes", service->totals->handover_bytes / service->totals->completed});
}

static void add_load(const Service *service, bool overloaded, cJSON *result) {
    const FleetTotals *totals = service->totals;
    const ServingWorkload *workload = &service->workload;
    const LatencyTargets *targets = &workload->targets;
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, "requests"), {"count", service->requested},
                     {"completed", totals->completed},
                     {"rejected", service->requested - service->setup.request_count},
                     {"concurrency", workload->requests.concurrency},
                     {"rate_per_s", workload->requests.rate_per_s},
                     {"output_tokens", totals->measured_tokens / measured_count(totals)},
                     {"mean_running", totals->request_batch_s / run_s(service)},
                     {"mean_waiting", totals->waited_s / run_s(service)});
    JSON_ADD_NUMBERS(result, {"duration_s", run_s(service)},
                     {"mean_batch", totals->request_batch_s / totals->batch_s},
                     {"peak_batch", totals->peak_batch});
    if (!demand_describe(workload, result))
        return;
    if (has_latencies(service, overloaded))
        JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, "judged"),
                         {"ttft_s", histogram_quantile(&totals->ttft, targets->share)},
                         {"itl_s", histogram_quantile(&totals->tpot, targets->share)},
                         {"e2e_s", histogram_quantile(&totals->e2e, targets->share)});
    double share = has_latencies(service, overloaded)
                       ? (double)totals->within_targets * totals->completed /
                             (measured_count(totals) * service->requested)
                       : 0;
    cJSON_AddNumberToObject(result, "within_targets", share);
    cJSON_AddBoolToObject(result, "meets_targets", share >= targets->share);
}

static void add_rates(const Service *service, bool overloaded, cJSON *result) {
    const FleetTotals *totals = service->totals;
    double per_s = totals->completed / run_s(service);
    double answer_tokens = totals->measured_tokens / measured_count(totals);
    if (service->setup.steady) { /* Little's law */
        per_s = service->setup.concurrency / histogram_mean(&totals->e2e);
    } else if (totals->busy_requests_per_s > 0) {
        per_s = totals->busy_requests_per_s;
        answer_tokens = totals->busy_tokens_per_s / per_s;
    } else if (is_past_capacity(service) && !has_latencies(service, overloaded)) {
        per_s = service->capacity_per_s;
    }
    double tokens_per_s = per_s * answer_tokens;
    double usd_per_hour = trial_usd_per_hour(&service->trial);
    JSON_ADD_NUMBERS(result, {"output_tokens_per_s", tokens_per_s}, {"requests_per_s", per_s},
                     {"usd_per_million_tokens", 1e6 * usd_per_hour / 3600 / tokens_per_s});
    cJSON_AddBoolToObject(result, "overloaded", overloaded);
    if (overloaded || service->capacity_per_s > 0)
        cJSON_AddNumberToObject(result, "capacity_requests_per_s",
                                overloaded && !is_past_capacity(service) ? per_s
                                                                         : service->capacity_per_s);
}

void service_describe(const Service *service, cJSON *result) {
    const FleetTotals *totals = service->totals;
    bool overloaded = is_overloaded(service), known = has_latencies(service, overloaded);
    add_setup(service, result);
    add_latency(result, "ttft_s", &totals->ttft, known);
    add_latency(result, "itl_s", &totals->itl, known);
    add_latency(result, "tpot_s", &totals->tpot, known);
    add_latency(result, "e2e_s", &totals->e2e, known);
    add_rates(service, overloaded, result);
    add_bottleneck(service, overloaded, result);
    add_load(service, overloaded, result);
    add_energy(service, result);
    add_memory(service, result);
    service_add_notes(service, overloaded, result);
}
