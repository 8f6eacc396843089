/* `size` for serving: the smallest fleet at each precision. */
#include <math.h>
#include <string.h>

#include "analysis/size/fleets/fleets.h"
#include "analysis/size/question.h"
#include "analysis/size/size.h"
#include "run/changes.h"
#include "run/kinds/serving/demand.h"

typedef struct {
    const Runner *runner;
    Arena *arena;
    Case base;
    const Platform *platform;
    bool quantised; /* the model's checkpoint is */
    Error *err;
} Sizing;

static const char *format_name(const ServingWorkload *workload) {
    return workload->as_stored ? "its checkpoint" : precision_names[workload->precision];
}

static void describe_memory(const ServingWorkload *workload, const Device *device, cJSON *row) {
    ServingMemory whole =
        serving_memory(workload, (ServingLayout){.tp = 1, .pp = 1, .ep = 1}, device);
    double request_bytes = serving_sequence_bytes(&whole, workload->requests.input.mean +
                                                              workload->requests.output.mean);
    cJSON_AddStringToObject(row, "name", format_name(workload));
    JSON_ADD_NUMBERS(row, {"weights_bytes", whole.weight_bytes},
                     {"cache_bytes_per_token", whole.full_token_bytes + whole.sliding_token_bytes},
                     {"cache_bytes_per_request", request_bytes});
    if (workload->requests.concurrency > 0)
        cJSON_AddNumberToObject(row, "cache_bytes", request_bytes * workload->requests.concurrency);
    cJSON_AddNullToObject(row, "micro_batches");
    cJSON_AddNullToObject(row, "time_to_train_s");
}

/* Those that the first precision has stand for all; another's own are named. */
static void adopt_warnings(const Format *format, const RunResult *first, cJSON *result) {
    const ServingWorkload *workload = format->job.workload->serving;
    const RunResult *run = format->best.run;
    for (size_t i = 0; i < run->warnings.count; i++) {
        const char *text = run->warnings.items[i].text;
        bool is_shared = workload->model.caveat && strcmp(text, workload->model.caveat) == 0;
        for (size_t k = 0; first && k < first->warnings.count; k++)
            is_shared |= strcmp(text, first->warnings.items[k].text) == 0;
        if (is_shared)
            result_warn(result, "%s", text);
        else
            result_warn(result, "In %s: %s", format_name(workload), text);
    }
}

static void warn_of_untried(Arena *arena, const Format *format, cJSON *result) {
    Text names = {.arena = arena};
    for (size_t i = 0; i < format->untried.count; i++)
        text_printf(&names, "%s%s", i > 0 ? "; " : "", format->untried.items[i]);
    if (format->untried.count > 0)
        result_warn(result,
                    "In %s: The search reached its limit on work, so fewer GPUs may do. It did not "
                    "finish with these layouts: %s. Raise --effort to go on.",
                    format_name(format->job.workload->serving), text_chars(&names));
}

static const char *fleet_name(Arena *arena, const SizedFleet *fleet) {
    const char *name = arena_printf(arena, "%d x (%s)", fleet->replicas,
                                    replica_name(arena, fleet->replica.layout));
    return fleet->prefill_replicas == 0
               ? name
               : arena_printf(arena, "%s, and %d x (%s) for prefill", name, fleet->prefill_replicas,
                              replica_name(arena, fleet->prefill_replica.layout));
}

static void describe_fleet(const Sizing *sizing, const Format *format, cJSON *row) {
    const SizedFleet *fleet = &format->best;
    describe_memory(format->job.workload->serving, sizing->platform->devices, row);
    if (format->untried.count > 0)
        json_put(row, "untried",
                 cJSON_CreateStringArray(format->untried.items, (int)format->untried.count));
    if (!fleet->run) {
        cJSON_AddNullToObject(row, "gpus");
        cJSON_AddNullToObject(row, "servers");
        cJSON_AddNullToObject(row, "peak_bytes");
        cJSON_AddStringToObject(row, "reason", format->reason);
        return;
    }
    JSON_ADD_NUMBERS(row, {"gpus", fleet->gpus},
                     {"servers", ceil((double)fleet->gpus / sizing->platform->gpus_per_node)},
                     {"peak_bytes", fleet->run->memory.peak_bytes},
                     {"replicas", fleet->replicas + fleet->prefill_replicas});
    cJSON_AddStringToObject(row, "layout", fleet_name(sizing->arena, fleet));
    json_add_members(row, fleet->run->json,
                     "output_tokens_per_s ttft_s itl_s judged within_targets energy_j_per_token");
    cJSON_AddNumberToObject(row, "usd_per_hour",
                            fleet->gpus * sizing->platform->devices->usd_per_hour);
    json_add_copy(row, "set", fleet->set);
}

/* The defaults follow the model, and a load that lacks them may not be valid yet: so the case is
 * first read without its load. */
static bool fill_defaults(Sizing *sizing, const Case *c, cJSON *assumptions) {
    Arena *arena = sizing->arena;
    Case unloaded = *c;
    PreparedCase job;
    if (!case_set(arena, &unloaded, "workload.requests", "null", sizing->err) ||
        !size_prepare(sizing->runner->memo, &unloaded, &serving_kind, &job, sizing->err))
        return false;
    sizing->platform = job.platform;
    sizing->quantised = job.workload->serving->as_stored;
    const Model *model = &job.workload->serving->model;
    const cJSON *load = json_given(c->workload.json, "requests");
    cJSON *set = json_new_object(arena);
    if (json_given(load, "trace"))
        return case_with(arena, c, set, &sizing->base, sizing->err);
    size_default(arena, c, "requests.input_tokens", "--input-tokens",
                 fmin(1024, model->max_context ? model->max_context / 2 : 1024), set, assumptions);
    if (!model->encoder_only)
        size_default(arena, c, "requests.output_tokens", "--output-tokens", 256, set, assumptions);
    if (!json_given(load, "rate_per_s"))
        size_default(arena, c, "requests.concurrency", "--concurrency", 1, set, assumptions);
    return case_with(arena, c, set, &sizing->base, sizing->err);
}

bool size_inference(const Runner *runner, Arena *arena, const Case *c, double effort, cJSON *result,
                    Error *err) {
    Sizing sizing = {.runner = runner, .arena = arena, .err = err};
    cJSON *assumptions = cJSON_AddArrayToObject(result, "assumptions");
    if (!fill_defaults(&sizing, c, assumptions))
        return false;
    sizing.base.ignore_memory = false;
    const Precision precisions[] = {size_native_precision(sizing.platform), PRECISION_FP8,
                                    PRECISION_INT8, PRECISION_INT4, PRECISION_FP4};
    Format formats[COUNT_OF(precisions) + 1] = {0};
    size_t count = COUNT_OF(precisions) + sizing.quantised;
    for (size_t i = 0; i < count; i++) {
        Case narrowed = sizing.base;
        bool as_stored = sizing.quantised && i == 0;
        if (!(as_stored || case_set(arena, &narrowed, "workload.precision",
                                    precision_names[precisions[i - sizing.quantised]], err)) ||
            !case_prepare(runner->memo, &narrowed, &formats[i].job, err))
            return false;
    }
    if (!fleets_search(runner, arena, &sizing.base, effort, formats, count, err))
        return false;
    cJSON *rows = cJSON_AddArrayToObject(result, "techniques");
    for (size_t i = 0; i < count; i++)
        describe_fleet(&sizing, &formats[i], json_append_object(rows));
    const ServingWorkload *workload = formats[0].job.workload->serving;
    bool pooled = false;
    for (size_t i = 0; i < count; i++)
        pooled |= formats[i].best.prefill_replicas > 0;
    if (pooled && workload->requests.concurrency > 0 && workload->targets.ttft_s == 0 &&
        workload->targets.itl_s > 0)
        json_append_text(assumptions,
                         "With no --ttft, a prefill pool is large enough once whole answers come "
                         "at %.0f%% of the pace that --itl asks.",
                         100 * LEAST_POOL_PACE);
    json_append_text(assumptions,
                     "Served by %s with a %s cache (workload.kv_precision). Narrower weights cost "
                     "accuracy, which is not modelled.",
                     workload->software.name, precision_names[workload->kv_precision]);
    note_software(assumptions, workload->software.name, workload->software.basis);
    cJSON_AddStringToObject(result, "kind", serving_kind.name);
    demand_describe(workload, result);
    size_describe_question(arena, &sizing.base, &workload->model, sizing.platform, assumptions,
                           result);
    for (size_t i = 0; i < count; i++) {
        warn_of_untried(arena, &formats[i], result);
        if (formats[i].best.run)
            adopt_warnings(&formats[i], formats[0].best.run, result);
    }
    return true;
}
