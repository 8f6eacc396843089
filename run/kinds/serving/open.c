/* Fits a serving workload to its platform: precisions, memory, and which requests can ever run. */
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "run/kinds/serving/service.h"
#include "sim/scenario/scenario.h"
#include "workloads/serving/fleet/cache.h"

static bool is_given(const Service *service, const char *key) {
    return source_member(service->trial.arena, service->workload.source, key).json != NULL;
}

static bool settle_kernels(Service *service, const Device *device, cJSON *result, Error *err) {
    ServingWorkload *workload = &service->workload;
    if (!is_given(service, "precision") && workload->precision == PRECISION_BF16 &&
        device->peak_flops[PRECISION_BF16] == 0)
        workload->precision = PRECISION_FP16;
    if (!workload->states_cache && workload->precision <= PRECISION_FP16)
        workload->kv_precision = workload->precision;
    if (!is_given(service, "attention") && device->flash_attention == 0 &&
        workload->settings.attention == ATTENTION_FLASH)
        workload->settings.attention = ATTENTION_SDPA;
    Precision precision = workload->precision;
    bool widened = precision >= PRECISION_FP8 && device->peak_flops[precision] == 0;
    if (widened && precision != PRECISION_INT4)
        result_warn(result,
                    "%s has no %s arithmetic: the weights are stored in %s and multiplied in 16 "
                    "bits, which needs an engine with weight-only kernels.",
                    device->name, precision_names[precision], precision_names[precision]);
    return device_check_kernels(device, widened ? PRECISION_FP16 : precision,
                                workload->settings.attention, workload->source, err);
}

static const char *bytes_text(const Service *service, double bytes) {
    return quantity_text(service->trial.arena, QUANTITY_BYTES, bytes);
}

static bool holds(const Service *service, const ServingWorkload *workload, ServingLayout layout,
                  double tokens) {
    ServingMemory memory = serving_memory(workload, layout, service->setup.device);
    return memory.cache_bytes > request_cache_bytes(&service->setup, &memory, tokens);
}

/* The fewest GPUs, from the case's on, that make whole replicas once `key` has that layout. */
static int gpus_for(const Service *service, ServingLayout layout, const char *key) {
    ServingWorkload changed = service->workload;
    bool is_pools = strcmp(key, "parallel") != 0;
    if (!is_pools)
        changed.parallel = layout;
    if (is_pools || !json_given(changed.source.json, "prefill_pool.parallel"))
        changed.prefill_pool.parallel = layout;
    int gpus = service->trial.gpus;
    while (!serving_count_replicas(&changed, gpus, &(ReplicaCounts){0}, &(Error){0}))
        gpus++;
    return gpus;
}

/* Widens tensor parallelism up to a node, and then adds stages. */
static void suggest_layout(const Service *service, ServingLayout layout, const char *key,
                           double tokens, Error *err) {
    const ServingWorkload *workload = &service->workload;
    int most_gpus = platform_most_gpus(service->trial.platform);
    for (ServingLayout wider = layout;
         wider.pp <= workload->model.layers && wider.pp <= 256 &&
         (most_gpus == 0 || layout_replica_gpus(wider) <= most_gpus);) {
        if (holds(service, workload, wider, tokens)) {
            int gpus = gpus_for(service, wider, key);
            if (most_gpus > 0 && gpus > most_gpus)
                break;
            error_append(err, " It fits with --set workload.%s.tp=%d", key, wider.tp);
            if (wider.pp != layout.pp)
                error_append(err, " --set workload.%s.pp=%d", key, wider.pp);
            if (gpus != service->trial.gpus)
                error_append(err, " --gpus %d", gpus);
            error_append(err, ", on %d GPUs a replica.", layout_replica_gpus(wider));
            return;
        }
        bool widens = 2 * wider.tp <= fmax(8, service->trial.platform->gpus_per_node) &&
                      workload->model.heads % (2 * wider.tp) == 0 &&
                      (wider.expert_tp == 0 || wider.ep * wider.expert_tp % (2 * wider.tp) == 0);
        *(widens ? &wider.tp : &wider.pp) *= 2;
    }
    error_append(err, " Choose a platform with more memory.");
}

static void suggest(const Service *service, ServingLayout layout, const char *key, double tokens,
                    Error *err) {
    suggest_layout(service, layout, key, tokens, err);
    ServingWorkload narrower = service->workload;
    for (int p = PRECISION_FP8; p <= PRECISION_INT4; p += PRECISION_INT4 - PRECISION_FP8) {
        narrower.precision = (Precision)p;
        narrower.as_stored = false;
        if (holds(service, &narrower, layout, tokens)) {
            error_append(err, " It fits as it is laid out with --set workload.precision=%s.",
                         precision_names[p]);
            break;
        }
    }
    const RequestPlan *plan = &service->workload.requests;
    TokenLimit prompts = engine_prompt_limit(&service->workload);
    TokenLimit sequences = engine_sequence_limit(&service->workload);
    double answer = service->workload.software.cuts_output ? 1 : plan->output.mean;
    TokenLimit *limit = plan->input.mean + answer > sequences.tokens ? &sequences
                        : plan->input.mean > prompts.tokens          ? &prompts
                                                                     : NULL;
    if (limit)
        error_append(err, " The requests also pass %.0f tokens (%s); %s.", limit->tokens,
                     limit->name, limit->remedy);
}

static void explain_shortage(const Service *service, ServingLayout layout, const char *key,
                             const ServingMemory *memory, double needed_bytes, Error *err) {
    const ServingWorkload *workload = &service->workload;
    if (memory->excess_bytes > 0) {
        double free_bytes = memory->capacity_bytes - memory->runtime_bytes;
        double share = floor(100 * (memory->share - memory->excess_bytes / free_bytes)) / 100;
        error_write(err, STATUS_CANNOT_RUN, NULL, NULL,
                    "Out of memory: a memory_share of %.3g leaves %s too little for what %s keeps "
                    "outside it.",
                    memory->share, bytes_text(service, memory->excess_bytes),
                    workload->software.name);
        if (free_bytes > 0 && share > 0)
            error_append(err, " Lower workload.memory_share to %.2f.", share);
        else
            error_append(err, " Lower workload.software.runtime_memory, graph_memory or "
                              "collective_memory, or workload.max_batch_tokens.");
        return;
    }
    if (memory->spare_bytes > needed_bytes)
        error_write(err, STATUS_CANNOT_RUN, NULL, NULL,
                    "%s does not start: one request of max_seq_len, %d tokens, needs %s of cache "
                    "memory on each GPU, and %s is left. It starts with --set "
                    "workload.max_seq_len=%.0f.",
                    workload->software.name, workload->max_seq_len,
                    bytes_text(service, memory->least_cache_bytes),
                    bytes_text(service, memory->spare_bytes),
                    serving_sequence_tokens(memory, memory->spare_bytes));
    else
        error_write(err, STATUS_CANNOT_RUN, NULL, NULL,
                    "Out of memory: each GPU needs %s for weights, %s for activations and %s for "
                    "one request's cache, and may use %s of its %s (workload.memory_share).",
                    bytes_text(service, memory->weight_bytes),
                    bytes_text(service, memory->activation_bytes),
                    bytes_text(service, needed_bytes), bytes_text(service, memory->usable_bytes),
                    bytes_text(service, memory->capacity_bytes));
    suggest(service, layout, key, workload->requests.input.mean + workload->requests.output.mean,
            err);
}

static bool fit_memory(Service *service, ServingLayout layout, const char *key,
                       ServingMemory *memory, cJSON *result, Error *err) {
    const RequestPlan *plan = &service->workload.requests;
    *memory = serving_memory(&service->workload, layout, service->setup.device);
    bool ignored = service->trial.c->ignore_memory;
    double needed =
        ignored ? request_cache_bytes(&service->setup, memory, plan->input.mean + plan->output.mean)
                : request_cache_bytes(&service->setup, memory, plan->input.min + plan->output.min);
    if (memory->cache_bytes > needed)
        return true;
    explain_shortage(service, layout, key, memory, needed, err);
    if (!ignored)
        return false;
    result_warn(result, "%s It was simulated with a cache of no limit.", err->message);
    service->fits = false;
    memory->cache_bytes = INFINITY;
    return true;
}

/* A run shares one draw of jitter, so under jitter runs are short enough for draws to even out. */
static int longest_run(const Trial *trial) {
    enum { JITTERED_RUN = 4 };
    if (trial->c->detail_rank)
        return 1;
    return trial->scenario->jitter > 0 || trial->scenario->sequence_spread > 0 ? JITTERED_RUN
                                                                               : LONGEST_RUN;
}

bool service_open(const Trial *trial, Service *service, cJSON *result, Error *err) {
    *service = (Service){.trial = *trial, .workload = *trial->workload->serving, .fits = true};
    ServingWorkload *workload = &service->workload;
    FleetSetup *setup = &service->setup;
    if (!trial->platform)
        return BAD_SOURCE(err, trial->c->workload, "serving needs a cluster; add --platform");
    *setup = (FleetSetup){.workload = workload,
                          .device = &trial->platform->devices[0],
                          .gpus = trial->gpus,
                          .seed = trial->c->seed,
                          .with_spans = trial->c->timeline,
                          .longest_run = longest_run(trial)};
    if (!serving_count_replicas(workload, trial->gpus, &setup->replicas, err))
        return false;
    for (int rank = 0; rank < trial->gpus; rank++) {
        const Device *device = trial_device(trial, rank);
        if (rank > 0 && device == trial_device(trial, rank - 1))
            continue;
        if (!settle_kernels(service, device, result, err))
            return false;
        if (rank == 0 || device->memory_bytes < setup->device->memory_bytes)
            setup->device = device;
    }
    workload->settings = engine_settings(workload, workload->parallel, setup->device);
    if (setup->device->unified_memory && workload->host_cache_bytes > 0) {
        result_warn(result,
                    "workload.host_cache has no effect: %s shares its memory with the host.",
                    setup->device->name);
        workload->host_cache_bytes = 0;
    }
    service_survey_links(service);
    service->memory = serving_memory(workload, workload->parallel, setup->device);
    setup->concurrency = workload->requests.concurrency;
    setup->contiguous_tokens = workload->max_seq_len;
    return engine_check_limits(workload, err) &&
           fit_memory(service, workload->parallel, "parallel", &setup->decode_memory, result,
                      err) &&
           (!workload->disaggregated ||
            fit_memory(service, workload->prefill_pool.parallel, "prefill_pool.parallel",
                       &setup->prefill_memory, result, err));
}

static bool can_fit(const FleetSetup *setup, int prompt, int tokens) {
    const ServingMemory *decode = &setup->decode_memory, *prefill = &setup->prefill_memory;
    return request_cache_bytes(setup, decode, tokens) <= decode->cache_bytes &&
           (!setup->workload->disaggregated ||
            request_cache_bytes(setup, prefill, prompt) <= prefill->cache_bytes);
}

static bool refuse_all(const Service *service, const Intake *intake, int shortest, Error *err) {
    const ServingMemory *memory = &service->memory;
    if (intake->uncached == 0)
        return CANNOT_RUN(err, "All %d requests are rejected: they pass %.0f tokens (%s); %s.",
                          intake->too_long, intake->limit.tokens, intake->limit.name,
                          intake->limit.remedy);
    error_write(
        err, STATUS_CANNOT_RUN, NULL, NULL,
        "No request can ever fit in memory: the shortest needs %s of cache on each GPU, and "
        "%s is left beside the weights.",
        bytes_text(service, request_cache_bytes(&service->setup, memory, shortest)),
        bytes_text(service, memory->cache_bytes));
    suggest(service, service->workload.parallel, "parallel",
            fmax(shortest, service->setup.contiguous_tokens), err);
    return false;
}

bool service_draw(const Service *service, int count, FleetSetup *setup, Intake *intake,
                  Error *err) {
    const ServingWorkload *workload = &service->workload;
    TokenLimit prompts = engine_prompt_limit(workload), sequences = engine_sequence_limit(workload);
    RequestShape *shapes =
        requests_draw(service->trial.arena, &workload->requests, count, setup->seed);
    int kept = 0, longest = 0, shortest = 2 * MAX_REQUEST_TOKENS;
    *intake = (Intake){0};
    for (RequestShape *shape = shapes; shape < shapes + count; shape++) {
        int prompt = padded_prompt_tokens(workload, shape);
        int tokens = prompt + (workload->model.encoder_only ? 0 : shape->output_tokens);
        bool cut = workload->software.cuts_output && prompt < sequences.tokens &&
                   tokens > sequences.tokens;
        if (cut) {
            tokens = (int)sequences.tokens;
            shape->output_tokens = tokens - prompt;
        }
        if (prompt > prompts.tokens || tokens > sequences.tokens) {
            intake->too_long++;
            intake->limit = tokens > sequences.tokens ? sequences : prompts;
        } else if (!can_fit(setup, prompt, tokens)) {
            intake->uncached++;
            shortest = tokens < shortest ? tokens : shortest;
        } else {
            intake->cut += cut;
            longest = tokens > longest ? tokens : longest;
            shapes[kept++] = *shape;
        }
    }
    setup->requests = shapes;
    setup->request_count = kept;
    setup->steady = workload->requests.measure == MEASURE_STEADY &&
                    workload->settings.batching == BATCHING_IN_FLIGHT &&
                    kept >= FEWEST_STEADY_ROUNDS * setup->concurrency;
    setup->contiguous_tokens = fmax(workload->max_seq_len, longest);
    return kept > 0 || refuse_all(service, intake, shortest, err);
}
