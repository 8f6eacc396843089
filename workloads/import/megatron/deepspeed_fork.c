/* Names and defaults: megatron/arguments.py and megatron/model/transformer.py in
 * Megatron-DeepSpeed. */
#include <math.h>
#include <string.h>

#include "workloads/import/megatron/parts.h"

static void put_number(Draft *draft, const char *flag, double value) {
    json_add_text(draft->settings, flag, "%.17g", value);
}

/* The last layer of each interval has experts. They run in a loop, and their inputs are padded to
 * their capacity unless no token is dropped. */
static void translate_experts(Draft *draft) {
    const char *counts = json_text(draft->settings, "num-experts");
    if (strpbrk(counts, " ,"))
        draft_refuse(draft, "--num-experts",
                     "layers with different numbers of experts are not modelled; give one number, "
                     "or describe the job as tasks (docs/tasks.md)");
    double interval = argument_number(draft, "expert-interval", 2);
    double capacity = argument_number(draft, "moe-train-capacity-factor", 1);
    double topk = argument_number(draft, "topk", 1),
           ep = argument_number(draft, "moe-expert-parallel-size", 1);
    bool drops = !argument_switch(draft, "disable-moe-token-dropping", false);
    bool splits = argument_switch(draft, "enable-expert-tensor-parallelism", false);
    bool residual = argument_is(draft, "mlp-type", "residual", "standard residual", false);
    double experts = argument_number(draft, "num-experts", 1);
    if (experts <= 1)
        return;
    put_number(draft, "num-experts", experts);
    put_number(draft, "expert-model-parallel-size", fmin(ep, experts));
    put_number(draft, "moe-router-topk", topk);
    put_number(draft, "moe-layer-freq", interval);
    draft_number(draft, "model.dense_layers", fmax(interval - 1, 0));
    json_add_text(draft->settings, "moe-token-dispatcher-type", "alltoall");
    if (!splits)
        put_number(draft, "expert-tensor-parallel-size", 1);
    if (drops) {
        put_number(draft, "moe-expert-capacity-factor", capacity);
        json_add_text(draft->settings, "moe-pad-expert-input-to-capacity", "True");
    }
    if (residual)
        json_add_text(draft->settings, "residual-experts", "True");
}

bool megatron_translate_fork(Draft *draft) {
    if (!arguments_have(draft->settings,
                        "deepspeed* zero-stage no-pipeline-parallel moe-expert-parallel-size "
                        "expert-interval ds-sequence-parallel-size"))
        return false;
    draft_text(draft, "software.base", "megatron-2023");
    translate_experts(draft);
    if (!json_at(draft->settings, "transformer-impl"))
        json_add_text(draft->settings, "transformer-impl", "local");
    argument_rename(draft, "cpu-optimizer", "optimizer-cpu-offload");
    double ulysses = argument_number(draft, "ds-sequence-parallel-size", 1);
    if (ulysses > 1) {
        put_number(draft, "context-parallel-size", ulysses);
        json_append_text(draft->assumed, "--ds-sequence-parallel-size is simulated as context "
                                         "parallelism, in a ring and not by all-to-all.");
    }
    if (argument_switch(draft, "enable-zbh1-pipeline", false))
        draft_text(draft, "parallel.schedule", "zero-bubble");
    return true;
}

static cJSON *engine_config(Draft *draft, const Arguments *arguments, double stage) {
    const char *path = argument_text(draft, "deepspeed-config");
    cJSON *config = path ? deepspeed_config_named(draft, arguments, path) : NULL;
    if (!config) {
        config = json_new_object(draft->arena);
        if (path)
            json_append_text(
                draft->assumed,
                "The DeepSpeed config %.200s cannot be read, so its defaults are taken. "
                "If it offloads, set workload.offload.",
                path);
    }
    Error unusable; /* the config's reader names the fault */
    bool is_open = !config->child || strcmp(json_text(config, "zero_optimization.stage"), "$") == 0;
    if (is_open && (stage >= 0 || path))
        json_set(config, "zero_optimization.stage",
                 json_adopt(draft->arena,
                            stage >= 0 ? cJSON_CreateNumber(stage) : cJSON_CreateString("auto")),
                 &unusable);
    const char *precision = json_text(draft->workload, "precision");
    if (!config->child || !config->child->next)
        json_set(config, strcmp(precision, "fp16") == 0 ? "fp16.enabled" : "bf16.enabled",
                 json_adopt(draft->arena, cJSON_CreateBool(strcmp(precision, "fp32") != 0)),
                 &unusable);
    return config;
}

static void take_over(Draft *draft, const cJSON *engine) {
    static const char *const keys[] = {"parallel.zero", "parallel.shard_group", "offload"};
    Error unused;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_at(engine, keys[i]))
            json_set(draft->workload, keys[i], json_at(engine, keys[i]), &unused);
    for (const cJSON *item = json_at(engine, "software")->child; item; item = item->next)
        if (strcmp(item->string, "base") != 0)
            json_add_copy(json_member(draft->workload, "software"), item->string, item);
    const cJSON *item;
    cJSON_ArrayForEach (item, json_at(engine, "imported.needs"))
        if (!name_is_among(item->valuestring, "model seq_len *_batch precision"))
            draft_need(draft, item->valuestring);
    cJSON_ArrayForEach (item, json_at(engine, "imported.assumed"))
        json_append_text(draft->assumed, "%s", item->valuestring);
}

/* DeepSpeed reduces the gradients and updates the weights, as its config says. The stage among the
 * flags only tells how to build the model. A pipeline reduces once all its passes are done. */
void megatron_read_engine(Draft *draft, const Arguments *arguments) {
    double stage = argument_number(draft, "zero-stage", -1);
    bool is_pipeline = !argument_switch(draft, "no-pipeline-parallel", false);
    if (!argument_switch(draft, "deepspeed",
                         stage >= 0 || json_at(draft->settings, "deepspeed-config")))
        return;
    cJSON *config = engine_config(draft, arguments, stage);
    const cJSON *engine;
    if (draft->failed ||
        !deepspeed_read(draft->arena, (Source){config, .file = draft->file}, &engine, draft->err)) {
        draft->failed = true;
        return;
    }
    draft_drop(draft, "parallel.zero");
    draft_text(draft, "software.grad_precision", "bf16");
    draft_text(draft, "software.bucket_size", "1GB");
    draft_text(draft, "software.bucket_size_per_rank", "0");
    draft_text(draft, "software.sharded_bucket_size", "100MB");
    draft_flag(draft, "software.all_reduce_buckets", true);
    take_over(draft, engine);
    if (is_pipeline && json_number(draft->workload, "parallel.zero") < 2)
        draft_flag(draft, "software.overlap_grad_reduce", false);
}
