/* The warnings and assumptions of a serving result. */
#include <math.h>

#include "base/units.h"
#include "run/kinds/serving/service.h"
#include "run/notes.h"
#include "sim/scenario/scenario.h"
#include "workloads/serving/pass/experts.h"

static void warn_of_requests(const Service *service, cJSON *result) {
    const ServingWorkload *workload = &service->workload;
    const RequestPlan *plan = &workload->requests;
    const Intake *intake = &service->intake;
    if (intake->too_long > 0)
        result_warn(result,
                    "%d of %d requests can never fit in %.0f tokens (%s) and were rejected; the "
                    "figures are those of the rest. To serve them, %s.",
                    intake->too_long, service->requested, intake->limit.tokens, intake->limit.name,
                    intake->limit.remedy);
    if (intake->uncached > 0)
        result_warn(result,
                    "%d of %d requests can never fit in the cache and were rejected; the figures "
                    "are those of the rest.",
                    intake->uncached, service->requested);
    if (intake->cut > 0) {
        TokenLimit limit = engine_sequence_limit(workload);
        result_warn(result, "%d of %d answers were cut short at %.0f tokens in all (%s).",
                    intake->cut, service->requested, limit.tokens, limit.name);
    }
    if (plan->trace.doubt == TIMES_ASSUMED_MS)
        result_warn(result,
                    "The trace's %s is taken as milliseconds, as Mooncake's is. If it is not, "
                    "rename it to arrival_s or arrival_us.",
                    plan->trace.time_key);
    if (plan->trace.skipped > 0)
        result_warn(result, "Rows of the trace with no prompt or no output were left out: %d.",
                    plan->trace.skipped);
    if (workload->model.max_context > 0 &&
        service->setup.contiguous_tokens > workload->model.max_context)
        result_warn(result, "Requests reach %.0f tokens, and %s was built for %d.",
                    service->setup.contiguous_tokens, workload->model.name,
                    workload->model.max_context);
    if (service->trial.scenario->gc_pauses.fraction > 0)
        result_warn(result, "scenario.gc_pauses has no effect on serving.");
    if (workload->model.caveat)
        result_warn(result, "%s", workload->model.caveat);
}

static bool has_attention_groups(const ServingWorkload *workload) {
    return layout_attention_groups(workload->parallel) > 1 ||
           layout_attention_groups(workload->prefill_pool.parallel) > 1;
}

static bool has_expert_groups(const ServingWorkload *workload) {
    return workload->parallel.ep > 1 || workload->prefill_pool.parallel.ep > 1;
}

static void warn_of_unmet_needs(const Service *service, cJSON *result) {
    const ServingWorkload *workload = &service->workload;
    const EngineSettings *settings = &workload->settings;
    bool experts = workload->model.experts > 0, groups = has_attention_groups(workload);
    bool polls = workload->parallel.pp == 1 && settings->batching == BATCHING_IN_FLIGHT;
    const struct {
        const char *key;
        bool met;
        const char *need;
    } needs[] = {
        {"expert_precision", experts, "a model with experts"},
        {"expert_skew", experts, "a model with experts"},
        {"redundant_experts", has_expert_groups(workload), "an ep above 1"},
        {"balance_experts", has_expert_groups(workload), "an ep above 1"},
        {"dispatch", groups, "data-parallel attention, as with an ep above tp"},
        {"overlap_batches", groups, "data-parallel attention, as with an ep above tp"},
        {"poll_iterations", polls, "in-flight batching without a pipeline"},
        {"gather_iterations", polls && !workload->disaggregated,
         "in-flight batching without a pipeline or pools"},
        {"schedules_ahead", polls, "in-flight batching without a pipeline"},
        {"host_cache", settings->prefix_caching || settings->preemption,
         "prefix caching or preemption"},
        {"requests.measure", service->setup.steady || workload->requests.measure == MEASURE_WHOLE,
         "in-flight batching, and fewer rejected requests"},
    };
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (!needs[i].met && json_given(workload->source.json, needs[i].key))
            result_warn(result, "workload.%s has no effect: it needs %s.", needs[i].key,
                        needs[i].need);
}

static void warn_of_idle_keys(const Service *service, cJSON *result) {
    const ServingWorkload *workload = &service->workload;
    const EngineSettings *settings = &workload->settings;
    const struct {
        const char *key;
        bool on;
    } switches[] = {{"chunked_prefill", settings->chunked_prefill},
                    {"preemption", settings->preemption},
                    {"prefix_caching", settings->prefix_caching}};
    const char *needs = workload->model.encoder_only            ? "a decoder"
                        : settings->batching == BATCHING_STATIC ? "in-flight batching"
                                                                : "a paged kv_cache";
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (!switches[i].on && cJSON_IsTrue(json_given(workload->source.json, switches[i].key)))
            result_warn(result, "workload.%s has no effect: it needs %s.", switches[i].key, needs);
    if (workload->requests.arrivals != ARRIVALS_BURSTY &&
        cJSON_IsNumber(json_given(workload->source.json, "requests.burstiness")))
        result_warn(result,
                    "workload.requests.burstiness has no effect: it needs bursty arrivals.");
}

static void warn_of_idle_replicas(const Service *service, cJSON *result) {
    enum { FILLING_REQUESTS = 100 };
    const RequestPlan *plan = &service->workload.requests;
    int replicas = service->setup.replicas.decode;
    if (plan->concurrency > 0 && plan->concurrency < replicas)
        result_warn(result,
                    "The load is the whole fleet's, and there are fewer clients (%d) than replicas "
                    "(%d); raise workload.requests.concurrency.",
                    plan->concurrency, replicas);
    else if (plan->concurrency == 0 && plan->rate_per_s == 0 && plan->count == 0 &&
             !plan->trace_path && service->requested / replicas < FILLING_REQUESTS)
        result_warn(result,
                    "The default of %d requests does not fill %d replicas, so this is not their "
                    "highest throughput; raise workload.requests.count.",
                    service->requested, replicas);
}

static void warn_of_load(const Service *service, bool overloaded, cJSON *result) {
    const RequestPlan *plan = &service->workload.requests;
    double capacity = json_number(result, "capacity_requests_per_s");
    if (overloaded && plan->trace.timed)
        note_add(
            result, "warnings", NOTE_OVERLOAD,
            "Overload: the trace brings %.3g requests/s and the fleet serves %.3g, so the queue "
            "grows until the trace ends. A longer trace would wait longer.",
            plan->rate_per_s, capacity);
    else if (overloaded)
        note_add(result, "warnings", NOTE_OVERLOAD,
                 "Overload: %.3g requests/s arrive and the fleet serves %.3g, so the queue "
                 "grows without end and latency has no steady value. Lower "
                 "workload.requests.rate_per_s or add GPUs.",
                 plan->rate_per_s, capacity);
    else if (plan->rate_per_s > 0.9 * capacity && plan->rate_per_s <= capacity)
        result_warn(result, "The load is over 90%% of capacity, where a small error in speed moves "
                            "latency a great deal.");
    else if (plan->rate_per_s > 0 &&
             service->requested / plan->rate_per_s < 4 * histogram_mean(&service->totals->e2e))
        result_warn(result,
                    "Requests arrive for too short a time to reach a steady state, so "
                    "latency and throughput are low; raise workload.requests.count or duration.");
    if (plan->concurrency > service->requested)
        result_warn(result,
                    "There are %d clients but only %d requests; raise "
                    "workload.requests.count.",
                    plan->concurrency, service->requested);
}

/* Limits that the workload leaves open are taken as large as will run, which an engine must be
 * told. */
static void warn_of_open_limits(const Service *service, cJSON *result) {
    const ServingWorkload *workload = &service->workload;
    double longest = engine_sequence_limit(workload).tokens;
    if (workload->software.checks_cache && service->fits)
        longest =
            fmin(longest, serving_sequence_tokens(&service->memory, service->memory.cache_bytes));
    if (workload->max_seq_len == 0 && longest < workload->model.max_context)
        result_warn(result,
                    "Start %s with a maximum length of at most %.0f tokens (workload.max_seq_len): "
                    "it does not start with the model's own %d.",
                    workload->software.name, longest, workload->model.max_context);
    if (workload->settings.batching == BATCHING_STATIC && service->totals->cache_short_s > 0)
        result_warn(result,
                    "Memory holds static batches of at most %d requests, so larger ones were "
                    "split; a program that does not split them runs out of memory.",
                    service->totals->peak_batch);
}

static void assume_of_experts(const Service *service, cJSON *list) {
    const ServingWorkload *workload = &service->workload;
    json_append_text(list,
                     "The experts' popularity has a standard deviation of %.0f%% of its mean "
                     "(workload.expert_skew).",
                     100 * workload->expert_skew);
    if (experts_are_balanced(workload, &service->setup.decode_links) && has_expert_groups(workload))
        json_append_text(list, "A balancer places the experts on the GPUs by their load "
                               "(workload.balance_experts).");
    if (has_attention_groups(workload))
        json_append_text(list,
                         "Attention is data-parallel, with workload.dispatch %s and "
                         "workload.overlap_batches %s.",
                         dispatch_names[workload->settings.dispatch],
                         when_names[workload->settings.overlap_batches]);
}

static void assume(const Service *service, cJSON *list) {
    const ServingWorkload *workload = &service->workload;
    const EngineSettings *settings = &workload->settings;
    const RequestPlan *plan = &workload->requests;
    static const char *const shares[][2] = {
        [SHARE_OF_DEVICE] = {"The engine may use", ""},
        [SHARE_WITHOUT_ACTIVATIONS] = {"Weights and cache take", ""},
        [SHARE_OF_FREE] = {"The cache may take", "what weights and activations leave of "}};
    const char *const *share = shares[workload->software.share_basis];
    Arena *arena = service->trial.arena;
    note_software(list, workload->software.name, workload->software.basis);
    json_append_text(list,
                     "%s %.0f%% of %seach GPU's %s (workload.memory_share); the CUDA context, "
                     "graphs and buffers of collectives are assumed to take %s "
                     "(workload.software.runtime_memory, graph_memory, collective_memory).",
                     share[0], 100 * settings->memory_share, share[1],
                     quantity_text(arena, QUANTITY_BYTES, service->memory.capacity_bytes),
                     quantity_text(arena, QUANTITY_BYTES, service->memory.runtime_bytes));
    if (settings->batching == BATCHING_STATIC)
        json_append_text(list, "Static batches of up to %d requests (workload.max_batch).",
                         settings->max_batch);
    else
        json_append_text(list,
                         "In-flight batches of up to %d requests and %d tokens, %s chunked prefill "
                         "(workload.max_batch, max_batch_tokens, chunked_prefill).",
                         settings->max_batch, settings->max_batch_tokens,
                         settings->chunked_prefill ? "with" : "without");
    if (!plan->trace_path && !(plan->input_source.json && plan->output_source.json))
        json_append_text(list, "Requests have %.0f tokens in and %.0f out (workload.requests).",
                         plan->input.mean, plan->output.mean);
    if (service->setup.steady)
        json_append_text(
            list, "The clients are out of step, and latency and throughput leave out their start "
                  "and their drain; a benchmark counts both (workload.requests.measure).");
    else if (plan->rate_per_s == 0)
        json_append_text(list,
                         "%s start together, as in a benchmark, and the first wait for each "
                         "other's prefill.",
                         plan->concurrency > 0 ? "The clients" : "All requests");
    if (workload->speculative.draft_tokens > 0)
        json_append_text(list,
                         "Each of %d drafted tokens is kept with probability %.2f "
                         "(workload.speculative).",
                         workload->speculative.draft_tokens, workload->speculative.acceptance);
    if (workload->as_stored)
        json_append_text(list,
                         "The weights are as the checkpoint's quantization_config has them "
                         "(workload.precision), with a %s cache.",
                         precision_names[workload->kv_precision]);
    if (workload->disaggregated)
        json_append_text(list,
                         "A request takes %s to pass between the pools, beside its cache's "
                         "transfer (workload.software.handover_overhead).",
                         quantity_text(arena, QUANTITY_DURATION, workload->software.handover_s));
    if (workload->model.experts > 0)
        assume_of_experts(service, list);
    if (workload->host_cache_bytes > 0)
        json_append_text(list, "The cache is copied to the host at no cost, and a batch waits for "
                               "what it loads from there (workload.host_cache).");
    json_append_text(list, "A GPU-hour costs $%.2f (platform.device.usd_per_hour).",
                     service->setup.device->usd_per_hour);
}

void service_add_notes(const Service *service, bool overloaded, cJSON *result) {
    warn_of_requests(service, result);
    warn_of_idle_keys(service, result);
    warn_of_unmet_needs(service, result);
    warn_of_idle_replicas(service, result);
    warn_of_load(service, overloaded, result);
    warn_of_open_limits(service, result);
    cJSON *list = json_member(result, "assumptions");
    assume(service, list ? list : cJSON_AddArrayToObject(result, "assumptions"));
}
