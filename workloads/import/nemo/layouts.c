/* Names: training/config.py, mixed_precision.py and comm_overlap.py in Megatron-Bridge; the recipes
 * and the model.yaml that NeMo 2 saves; and the fine-tuning configs of NeMo 1. */
#include "workloads/import/nemo/layouts.h"

#include <string.h>

static bool describes_model(const cJSON *json) {
    static const char *const marks[] = {"tensor_model_parallel_size",
                                        "pipeline_model_parallel_size", "encoder_seq_length",
                                        "num_attention_heads", "micro_batch_size"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (cJSON_IsObject(json) && json_given(json, marks[i]))
            return true;
    return false;
}

static bool is_nemo2_model(const cJSON *json) {
    return text_starts_with(json_text(json, "config._target_"), "nemo.collections.");
}

/* The launcher saves a job under its stage's name. A checkpoint holds the model's part alone. */
const cJSON *nemo_find_job(Arena *arena, const cJSON *config) {
    static const char *const stages[] = {"", "training", "fine_tuning", "peft"};
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        const cJSON *job = i == 0 ? config : json_member(config, stages[i]);
        if (describes_model(json_member(job, "model")) || is_nemo2_model(json_member(job, "model")))
            return job;
    }
    const cJSON *model = json_member(config, "cfg") ? json_member(config, "cfg") : config;
    if (!is_nemo2_model(model) &&
        !(describes_model(model) && json_given(model, "encoder_seq_length")))
        return NULL;
    cJSON *job = json_new_object(arena);
    json_add_copy(job, "model", model);
    return job;
}

/* Takes a section, and puts what it gives over the keys of another. */
static void lift(Draft *draft, const cJSON *section, const char *to) {
    Error err;
    for (const cJSON *item = section ? section->child : NULL; item && item->string;
         item = item->next)
        if (!cJSON_IsNull(item) && strcmp(item->string, "_target_") != 0 &&
            !json_set(draft->settings, arena_printf(draft->arena, "%s.%.200s", to, item->string),
                      item, &err))
            draft_refuse(draft, to, "%s", error_reason(&err));
}

static void put_text(Draft *draft, const char *path, const char *text) {
    Error err;
    if (!json_set(draft->settings, path, json_adopt(draft->arena, cJSON_CreateString(text)), &err))
        draft_refuse(draft, path, "%s", error_reason(&err));
}

/* One section, or the one of a list whose class has that word in its name. */
static const cJSON *of_class(const cJSON *given, const char *word) {
    for (const cJSON *item = cJSON_IsArray(given) ? given->child : NULL; item; item = item->next)
        if (strstr(json_text(item, "_target_"), word))
            return item;
    return cJSON_IsObject(given) ? given : NULL;
}

/* What the callback turns on unless it is told otherwise: megatron_comm_overlap.py in NeMo 2. */
static void gather_overlap_callback(Draft *draft) {
    const cJSON *callback = of_class(setting_take(draft, "trainer.callbacks"), "CommOverlap");
    if (!strstr(json_text(callback, "_target_"), "CommOverlap"))
        return;
    put_text(draft, "comm_overlap.overlap_grad_reduce", "true");
    put_text(draft, "comm_overlap.overlap_param_gather", "true");
    put_text(draft, "comm_overlap.overlap_p2p_comm", "true");
    put_text(draft, "comm_overlap.bucket_size", "134217728");
    lift(draft, callback, "comm_overlap");
}

/* A recipe names a class and only the keys that it changes, so the shape is read only when the
 * file has all of it. */
static void gather_nemo2(Draft *draft) {
    const char *class = json_text(draft->settings, "model.config._target_");
    if (!strstr(class, ".llm.gpt."))
        draft_refuse(draft, "model.config",
                     "%.120s is no GPT-like model; describe its step as tasks (docs/tasks.md)",
                     class);
    lift(draft, setting_take(draft, "model.config"), "model");
    static const char *const shape[] = {"model.num_layers", "model.hidden_size",
                                        "model.num_attention_heads", "model.gated_linear_unit"};
    bool is_whole = true;
    for (size_t i = 0; i < COUNT_OF(shape); i++)
        is_whole &= json_given(draft->settings, shape[i]) != NULL;
    for (size_t i = 0; i < COUNT_OF(shape) && !is_whole; i++)
        if (setting_take(draft, shape[i]))
            json_append_text(draft->assumed, "%s changes the class: make workload.model match it.",
                             shape[i]);
    if (!json_given(draft->settings, "model.hidden_dropout"))
        put_text(draft, "model.hidden_dropout", "0");
    const char *fsdp = setting_text(draft, "trainer.strategy.fsdp", "");
    if (*fsdp)
        put_text(draft,
                 names_match(fsdp, "pytorch") ? "dist.use_torch_fsdp2" : "ddp.use_megatron_fsdp",
                 "true");
    lift(draft, setting_take(draft, "trainer.strategy.ddp"), "ddp");
    lift(draft, setting_take(draft, "trainer.strategy"), "model");
    lift(draft, of_class(setting_take(draft, "trainer.plugins"), "Precision"), "mixed_precision");
    gather_overlap_callback(draft);
    lift(draft, setting_take(draft, "model.optim.config"), "optimizer");
    lift(draft, setting_take(draft, "optim.config"), "optimizer");
}

/* Megatron-Bridge also takes a recipe's name, such as bf16_with_mxfp8_mixed. */
static void gather_precision(Draft *draft) {
    setting_replace(draft, "mixed_precision.precision", "trainer.precision");
    setting_replace(draft, "mixed_precision.grad_reduce_in_fp32", "ddp.grad_reduce_in_fp32");
    const cJSON *given = setting_take(draft, "mixed_precision");
    const char *name = cJSON_GetStringValue(given);
    lift(draft, given, "model");
    if (!name)
        return;
    put_text(draft, "trainer.precision",
             strstr(name, "bf16")   ? "bf16"
             : strstr(name, "fp16") ? "fp16"
                                    : name);
    if (strstr(name, "fp8") || strstr(name, "fp4"))
        put_text(draft, strstr(name, "fp8") ? "model.fp8" : "model.fp4", "true");
    if (strstr(name, "mxfp8"))
        put_text(draft, "model.fp8_recipe", "mxfp8");
}

static void gather_overlap(Draft *draft) {
    setting_replace(draft, "comm_overlap.overlap_grad_reduce", "ddp.overlap_grad_reduce");
    setting_replace(draft, "comm_overlap.overlap_param_gather", "ddp.overlap_param_gather");
    setting_replace(draft, "comm_overlap.bucket_size", "ddp.bucket_size");
    lift(draft, setting_take(draft, "comm_overlap"), "model");
}

/* Megatron-Bridge saves an enumeration as its number, and a layout as the layers of each chunk. */
static void gather_objects(Draft *draft) {
    static const char *const backends[] = {"flash", "fused", "unfused", "local", "auto"};
    double backend = json_number(draft->settings, "model.attention_backend._args_.0");
    if (backend >= 1 && backend <= 5)
        put_text(draft, "model.attention_backend", backends[(int)backend - 1]);
    static const char *const parts[] = {"embedding", "decoder", "mtp", "loss", NULL};
    static const char letters[] = "?EtmL";
    const char *path = "model.pipeline_model_parallel_layout";
    const cJSON *chunks = json_given(draft->settings, path);
    if (!cJSON_IsArray(chunks))
        return;
    Text layout = {.arena = draft->arena};
    for (const cJSON *chunk = chunks->child; chunk; chunk = chunk->next) {
        for (const cJSON *part = chunk->child; part; part = part->next)
            text_printf(&layout, "%c", letters[1 + name_index(json_text(part, ""), parts)]);
        text_add(&layout, chunk->next ? "|" : "");
    }
    put_text(draft, path, text_chars(&layout));
}

/* Gemma's classes keep the window out of some layers: every second, or as a pattern says. */
static void gather_window(Draft *draft, bool is_gemma2) {
    double sliding = json_number(draft->settings, "model.interleaved_attn_pattern.0");
    setting_take(draft, "model.interleaved_attn_pattern");
    if (json_given(draft->settings, "model.window_size") && (sliding > 0 || is_gemma2))
        put_text(draft, "model.window_attn_skip_freq",
                 arena_printf(draft->arena, "%g", sliding > 0 ? sliding + 1 : 2));
}

void nemo_gather_settings(Draft *draft) {
    /* The batches and lengths that run are the data's, whatever the model was built for. */
    static const char *const replaced[][2] = {
        {"data.seq_length", "model.encoder_seq_length"},
        {"data.global_batch_size", "model.global_batch_size"},
        {"data.micro_batch_size", "model.micro_batch_size"},
        {"dataset.sequence_length", "model.encoder_seq_length"},
        {"dataset.seq_length", "model.encoder_seq_length"},
        {"model.data.train_ds.max_seq_length", "model.encoder_seq_length"},
        {"model.data.train_ds.global_batch_size", "model.global_batch_size"},
        {"model.data.train_ds.micro_batch_size", "model.micro_batch_size"},
    };
    static const char *const renamed[][2] = {
        {"model.seq_length", "model.encoder_seq_length"},
        {"model.data.seq_length", "model.encoder_seq_length"},
        {"train.global_batch_size", "model.global_batch_size"},
        {"train.micro_batch_size", "model.micro_batch_size"},
        {"train.train_iters", "trainer.max_steps"},
        {"model.precision", "trainer.precision"},
        {"model.vocab_size", "model.override_vocab_size"},
        {"tokenizer.vocab_size", "model.override_vocab_size"},
        {"tokenizer.tokenizer_model", "model.tokenizer.type"},
        {"data.tokenizer.pretrained_model_name", "model.tokenizer.type"},
        {"model.tokenizer.pretrained_model_name", "model.tokenizer.type"},
        {"model.data.num_workers", "model.num_workers"},
        {"model.data.train_ds.num_workers", "model.num_workers"},
        {"data.num_workers", "model.num_workers"},
        {"dataset.num_workers", "model.num_workers"},
        {"model.data.reset_attention_mask", "model.reset_attention_mask"},
        {"dataset.reset_attention_mask", "model.reset_attention_mask"},
        {"model.mamba_ssm_ngroups", "model.mamba_num_groups"},
        {"model.bias_dropout_fusion", "model.bias_dropout_add_fusion"},
        {"model.add_bias_linear", "model.bias"},
        {"model.add_qkv_bias", "model.qkv_bias"},
        {"model.tp_comm_overlap", "model.ub_tp_comm_overlap"},
        {"model.recompute_granularity", "model.activations_checkpoint_granularity"},
        {"model.recompute_method", "model.activations_checkpoint_method"},
        {"model.recompute_num_layers", "model.activations_checkpoint_num_layers"},
        {"model.num_microbatches_with_partial_activation_checkpoints",
         "model.num_micro_batches_with_partial_activation_checkpoints"},
        {"model.num_layers_in_first_pipeline_stage", "model.decoder_first_pipeline_num_layers"},
        {"model.num_layers_in_last_pipeline_stage", "model.decoder_last_pipeline_num_layers"},
        {"ddp.overlap_grad_reduce", "model.optim.overlap_grad_sync"},
        {"ddp.overlap_param_gather", "model.optim.overlap_param_sync"},
        {"ddp.bucket_size", "model.optim.ddp_bucket_size"},
        {"ddp.use_custom_fsdp", "model.use_custom_fsdp"},
        {"ddp.use_megatron_fsdp", "model.use_megatron_fsdp"},
        {"ddp.data_parallel_sharding_strategy", "model.data_parallel_sharding_strategy"},
        {"ddp.num_distributed_optimizer_instances", "model.num_distributed_optimizer_instances"},
        {"dist.use_sharp", "model.sharp"},
        {"dist.use_torch_fsdp2", "model.use_torch_fsdp2"},
        {"dist.use_tp_pp_dp_mapping", "model.use_tp_pp_dp_mapping"},
        {"optimizer.use_distributed_optimizer", "model.use_distributed_optimizer"},
        {"ddp.use_distributed_optimizer", "model.use_distributed_optimizer"},
        {"optimizer.optimizer_cpu_offload", "model.optimizer_cpu_offload"},
        {"optimizer.optimizer_offload_fraction", "model.optimizer_offload_fraction"},
        {"optimizer.main_grads_dtype._target_", "model.main_grads_dtype"},
        {"optimizer.main_params_dtype._target_", "model.main_params_dtype"},
        {"optimizer.exp_avg_dtype._target_", "model.exp_avg_dtype"},
        {"optimizer.exp_avg_sq_dtype._target_", "model.exp_avg_sq_dtype"},
        {"optimizer.optimizer", "model.optim.name"},
    };
    bool is_gemma2 = strstr(json_text(draft->settings, "model.config._target_"), "Gemma2") ||
                     strstr(json_text(draft->settings, "model._target_"), "Gemma2");
    if (is_nemo2_model(json_member(draft->settings, "model")))
        gather_nemo2(draft);
    gather_window(draft, is_gemma2);
    gather_precision(draft);
    gather_overlap(draft);
    gather_objects(draft);
    for (size_t i = 0; i < COUNT_OF(replaced); i++)
        setting_replace(draft, replaced[i][0], replaced[i][1]);
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        setting_rename(draft, renamed[i][0], renamed[i][1]);
}
