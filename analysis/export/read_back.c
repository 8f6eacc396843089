/* What a target could not express is found by reading its file back, so that no key is lost in
 * silence, however new it is. */
#include <math.h>
#include <string.h>

#include "analysis/export/fleet.h"
#include "analysis/export/keys.h"
#include "run/prepare.h"
#include "workloads/import/import.h"
#include "workloads/training/divide.h"

static void drop(cJSON *object, const char *key) {
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
}

static cJSON *chunk_layers(const Training *training) {
    cJSON *layers = cJSON_CreateArray();
    int pp = training->parallel.pp;
    for (int i = 0; i < pp * training->parallel.vpp; i++) {
        Chunk chunk = layout_chunk(training, i % pp, i / pp);
        cJSON_AddItemToArray(layers, cJSON_CreateNumber(chunk.layer_count));
    }
    return layers;
}

static Attention best_attention(const Launch *launch, const Training *given) {
    Training training = *given;
    training.attention = ATTENTION_FLASH;
    return training_attention(&training, launch->device);
}

/* The values in force, so that two ways to say one thing compare equal. */
static cJSON *training_keys(const Launch *launch, const Training *given, const Layout *layout) {
    Training training = *given;
    Parallel *p = &training.parallel;
    training.global_batch = layout->global_batch;
    if (training_attention(given, launch->device) == best_attention(launch, given))
        training.attention = ATTENTION_FLASH;
    p->expert_tp = training.model.experts > 0 ? layout->expert_tp : 0;
    p->zero = layout->dp * p->cp > 1 ? p->zero : 0;
    p->sequence_parallel |= p->tp == 1;
    p->schedule = p->pp > 1 ? p->schedule : SCHEDULE_1F1B;
    p->shard_group =
        layout->shard_ranks < layout->dp * p->cp && p->zero > 0 ? layout->shard_ranks : 0;
    if (training.recompute != RECOMPUTE_FULL)
        training_recompute_each_layer(&training);
    cJSON *keys = keys_json(launch->arena, &training_schema, &training);
    cJSON *parallel = json_member(keys, "parallel");
    drop(parallel, "first_stage_layers");
    drop(parallel, "last_stage_layers");
    if (p->vpp == launch->training->parallel.vpp)
        json_put(parallel, "layers", chunk_layers(&training));
    if (training.recompute == RECOMPUTE_SELECTIVE && given->modules_source.json)
        json_add_copy(keys, "recompute_modules", given->modules_source.json);
    cJSON *software = keys_json(launch->arena, &training_software_schema, &training.software);
    drop(software, "zero");
    drop(software, "attention");
    drop(software, "cuda_graphs");
    if (layout->dp * p->cp == 1)
        drop(software, "bucket_size");
    if (training.recompute != RECOMPUTE_SELECTIVE)
        drop(software, "selective_products");
    json_add_copy(keys, "software", software);
    return keys;
}

static void put_pool(const LaunchPool *pool, const ServingWorkload *workload, cJSON *keys) {
    json_put_number(json_member(keys, "parallel"), "expert_tp",
                    workload->model.experts > 0 ? layout_expert_tp(pool->layout) : 1);
    json_put(keys, "dispatch",
             cJSON_CreateString(pool->groups > 1 ? dispatch_names[pool->dispatch] : ""));
    json_put(keys, "overlap_batches", cJSON_CreateBool(pool->overlaps));
    json_put(keys, "balance_experts", cJSON_CreateBool(pool->balances));
}

/* The load and the targets are written as facts in any case. */
static cJSON *serving_keys(const Launch *launch, const ServingWorkload *given) {
    Arena *arena = launch->arena;
    ServingWorkload workload = *given;
    LaunchPools pools = launch_pools(launch, given);
    workload.settings = launch_engine_settings(launch, given);
    workload.settings.memory_share = round(1e4 * workload.settings.memory_share) / 1e4;
    workload.host_cache_bytes = round(workload.host_cache_bytes / 1e8) * 1e8;
    if (launch->replicas.decode == 1 && launch->replicas.prefill <= 1)
        workload.routing = BALANCE_LEAST_LOADED;
    if (given->parallel.ep == 1 && given->prefill_pool.parallel.ep == 1)
        workload.redundant_experts = 0;
    cJSON *keys = keys_json(arena, &serving_schema, &workload);
    cJSON *software = keys_json(arena, &serving_software_schema, &workload.software);
    for (const cJSON *key = keys->child; key; key = key->next)
        drop(software, key->string);
    json_add_copy(keys, "software", software);
    drop(keys, "kind");
    drop(keys, "requests");
    drop(keys, "targets");
    drop(keys, "expert_precision");
    put_pool(&pools.items[0], given, keys);
    cJSON *prefill = json_member(keys, "prefill_pool");
    drop(prefill, "share");
    drop(prefill, "replicas");
    if (pools.count > 1)
        put_pool(&pools.items[1], given, prefill);
    else
        drop(keys, "prefill_pool");
    return keys;
}

static const char *value_text(Arena *arena, const cJSON *value) {
    return !value ? "the stack's own" : json_as_text(arena, value);
}

static bool is_under(const char *key, const char *start) {
    return text_starts_with(key, start) && strchr(".", key[strlen(start)]);
}

static void report(Launch *launch, const LaunchReason *reasons, const char *key,
                   const cJSON *wanted, const cJSON *got) {
    const Field *field = field_at(launch->training ? &training_schema : &serving_schema, key);
    if (field && field->is_fact) {
        if (launch->facts)
            json_add_copy(launch->facts, key, wanted);
        else
            launch_add_fact(launch->files.items[0].text, key, wanted);
        return;
    }
    while (reasons->key && !is_under(key, reasons->key) &&
           !text_ends_with(key, arena_printf(launch->arena, "prefill_pool.%s", reasons->key)))
        reasons++;
    if (reasons->key && !reasons->words)
        return;
    Arena *arena = launch->arena;
    launch_omit(launch, "workload.%s is %s, and becomes %s: %s.", key, value_text(arena, wanted),
                value_text(arena, got),
                reasons->key
                    ? reasons->words
                    : arena_printf(arena, "%s has no such setting", launch->target->title));
}

static void compare(Launch *launch, const LaunchReason *reasons, const char *prefix,
                    const cJSON *wanted, const cJSON *got) {
    for (const cJSON *item = wanted->child; item; item = item->next) {
        const cJSON *other = cJSON_GetObjectItemCaseSensitive(got, item->string);
        const char *key = arena_printf(launch->arena, "%s%s", prefix, item->string);
        if (cJSON_Compare(item, other, true))
            continue;
        bool other_stack = strcmp(key, "software") == 0 &&
                           strcmp(json_text(item, "name"), json_text(other, "name")) != 0;
        if (other_stack)
            launch_omit(launch,
                        "workload.software is %s, and becomes %s: each stack has its own kernels "
                        "and overlaps.",
                        json_text(item, "name"), json_text(other, "name"));
        else if (cJSON_IsObject(item) && cJSON_IsObject(other))
            compare(launch, reasons, arena_printf(launch->arena, "%s.", key), item, other);
        else if (other || strcmp(key, "parallel.layers") != 0)
            report(launch, reasons, key, item, other);
    }
}

bool launch_read_back(Launch *launch, const LaunchReason *reasons, Error *err) {
    Arena *arena = launch->arena;
    LaunchFile first = launch->files.items[0];
    Case c = {.gpus = launch->gpus};
    PreparedCase prepared;
    Layout layout;
    if (!import_text(arena, first.name, text_chars(first.text), &c.workload, err) ||
        !case_prepare(&(Memo){.arena = arena}, &c, &prepared, err) ||
        (launch->training &&
         !training_layout(prepared.workload->training, launch->gpus, &layout, err))) {
        error_prefix(err, arena_printf(arena, "%s cannot run this job", launch->target->title));
        err->status = STATUS_CANNOT_RUN;
        return false;
    }
    if (launch->training)
        compare(launch, reasons, "", training_keys(launch, launch->training, &launch->layout),
                training_keys(launch, prepared.workload->training, &layout));
    else
        compare(launch, reasons, "", serving_keys(launch, launch->serving),
                serving_keys(launch, prepared.workload->serving));
    return true;
}
