/* NeMo hands its model's settings to Megatron-Core, so they are read as Megatron-LM's arguments.
 * Names and defaults: megatron_gpt_config.yaml, megatron_base_model.py and megatron_gpt_model.py in
 * NeMo 1. */
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "workloads/import/known_models.h"
#include "workloads/import/megatron/parts.h"
#include "workloads/import/nemo/alignment.h"
#include "workloads/import/nemo/inherited.h"
#include "workloads/import/nemo/interpolation.h"
#include "workloads/import/nemo/layouts.h"

enum { MAX_OPEN_KEYS = 200 };

typedef struct {
    Draft draft;
    Arguments arguments;
    cJSON *paths;  /* of the setting that each argument came from */
    bool is_first; /* it is a whole model of NeMo 1, where Megatron-Core must be asked for */
} Nemo;

static void pass(Nemo *nemo, const char *flag, const char *text) {
    json_add_text(nemo->arguments.values, flag, "%s", text);
}

static void pass_switch(Nemo *nemo, const char *flag, bool on) {
    if (on)
        pass(nemo, flag, "");
}

static void pass_count(Nemo *nemo, const char *flag, double count) {
    if (count > 0)
        json_add_text(nemo->arguments.values, flag, "%.0f", count);
}

static void check_kind_of_model(Draft *draft) {
    if (strcasestr(json_text(draft->settings, "model.tokenizer.type"), "recurrentgemma"))
        draft_refuse(draft, "model",
                     "Griffin's recurrent layers are not modelled; describe its step as tasks "
                     "(docs/tasks.md)");
    if (json_given(draft->settings, "model.mamba_ssm_ngroups") &&
        json_given(draft->settings, "model.hidden_size") &&
        !json_given(draft->settings, "model.hybrid_override_pattern"))
        draft_refuse(
            draft, "model.hybrid_override_pattern",
            "a stack with Mamba layers needs one; give a letter for each layer: M, * or -");
    static const char *const others[] = {"model.encoder.num_layers",
                                         "model.decoder.num_layers",
                                         "model.vision",
                                         "model.mm_cfg",
                                         "model.unet_config",
                                         "model.unet",
                                         "model.patch_dim",
                                         "model.retro",
                                         "model.data.train_ds.neighbors",
                                         "model.data.seq_length_dec",
                                         "model.data.train_ds.max_tgt_seq_length"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (json_given(draft->settings, others[i]))
            draft_refuse(draft, others[i],
                         "only a single stack of layers over text is modelled; describe this "
                         "model's step as tasks (docs/tasks.md)");
}

/* NeMo has no default for those that are needed. */
static void read_counts(Nemo *nemo) {
    static const struct {
        const char *path, *flag, *key;
        bool needed;
    } counts[] = {
        {"model.num_layers", "num-layers", "model.layers", false},
        {"model.hidden_size", "hidden-size", "model.hidden", false},
        {"model.ffn_hidden_size", "ffn-hidden-size", "model.ffn_hidden", false},
        {"model.num_attention_heads", "num-attention-heads", "model.heads", false},
        {"model.num_query_groups", "num-query-groups", "model.kv_heads", false},
        {"model.kv_channels", "kv-channels", "model.head_dim", false},
        {"model.num_moe_experts", "num-experts", "model.experts", false},
        {"model.max_position_embeddings", "max-position-embeddings", "model.max_context", false},
        {"model.encoder_seq_length", "seq-length", "seq_len", false},
        {"model.micro_batch_size", "micro-batch-size", "micro_batch", true},
        {"model.global_batch_size", "global-batch-size", "global_batch", true},
        {"model.tensor_model_parallel_size", "tensor-model-parallel-size", "parallel.tp", false},
        {"model.pipeline_model_parallel_size", "pipeline-model-parallel-size", "parallel.pp",
         false},
        {"model.virtual_pipeline_model_parallel_size", "num-virtual-stages-per-pipeline-rank",
         "parallel.vpp", false},
        {"model.context_parallel_size", "context-parallel-size", "parallel.cp", false},
        {"model.expert_model_parallel_size", "expert-model-parallel-size", "parallel.ep", false},
    };
    Draft *draft = &nemo->draft;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (setting_is_open(draft, counts[i].path, counts[i].key))
            continue;
        double count = setting_count(draft, counts[i].path, 0, 0);
        pass_count(nemo, counts[i].flag, count);
        json_add_text(nemo->paths, arena_printf(draft->arena, "--%s", counts[i].flag), "%s",
                      counts[i].path);
        if (count == 0 && counts[i].needed)
            draft_need(draft, counts[i].key);
    }
    pass_switch(nemo, "group-query-attention", json_at(nemo->arguments.values, "num-query-groups"));
    if (!json_at(nemo->arguments.values, "max-position-embeddings") &&
        json_at(nemo->arguments.values, "seq-length"))
        pass(nemo, "max-position-embeddings", json_text(nemo->arguments.values, "seq-length"));
}

/* These two bear on no step. */
static void read_run(Nemo *nemo) {
    Draft *draft = &nemo->draft;
    double steps = json_given_number(draft->settings, "trainer.max_steps");
    double devices = json_given_number(draft->settings, "trainer.devices");
    double nodes = json_given_number(draft->settings, "trainer.num_nodes");
    if (steps >= 1 && setting_take(draft, "trainer.max_steps"))
        cJSON_AddNumberToObject(draft->imported, "steps", steps);
    if (devices >= 1 && nodes >= 1 && devices * nodes < 1e9 &&
        setting_take(draft, "trainer.devices") && setting_take(draft, "trainer.num_nodes"))
        cJSON_AddNumberToObject(draft->imported, "gpus", devices * nodes);
}

static void read_vocabulary(Nemo *nemo) {
    Draft *draft = &nemo->draft;
    const char *tokenizer = setting_text(draft, "model.tokenizer.type", "unnamed");
    if (name_is_among(json_text(draft->settings, "model.tokenizer.library"),
                      "sentencepiece tiktoken")) /* these read a file, whatever the type says */
        tokenizer = "unnamed";
    bool is_bert = strcasestr(tokenizer, "bert") ||
                   json_given(draft->settings, "model.bert_binary_head") ||
                   json_given(draft->settings, "model.mcore_bert");
    double vocab = setting_is_open(draft, "model.override_vocab_size", "model.vocab")
                       ? 0
                       : setting_count(draft, "model.override_vocab_size", 1, 0);
    Source hub = {.json = known_model_on_hub(draft->arena, tokenizer).model};
    Model model;
    Error unknown;
    if (vocab == 0 && model_parse(draft->arena, hub, &model, &unknown))
        vocab = model.vocab;
    if (vocab == 0 && strcasestr(tokenizer, "gpt2"))
        vocab = 50257;
    if (vocab == 0 && names_match(tokenizer, "BertWordPieceLowerCase"))
        vocab = 30522;
    pass_count(nemo, "vocab-size", vocab);
    pass(nemo, "tokenizer-type", is_bert ? "BertWordPieceLowerCase" : "HuggingFaceTokenizer");
}

static void read_layers(Nemo *nemo) {
    Draft *draft = &nemo->draft;
    static const char *const activations[] = {"gelu",        "approx-gelu", "relu",  "squared-relu",
                                              "geglu",       "swiglu",      "reglu", "fast-geglu",
                                              "fast-swiglu", "fast-reglu",  NULL};
    static const char *const norms[] = {"rmsnorm", "layernorm", "layernorm1p",
                                        "low_precision_layernorm", NULL};
    bool gated =
        strstr(activations[setting_choice(draft, "model.activation", activations, 0)], "glu");
    pass_switch(nemo, "swiglu", setting_switch(draft, "model.gated_linear_unit", gated));
    pass_switch(nemo, "disable-bias-linear", !setting_switch(draft, "model.bias", true));
    pass_switch(nemo, "add-qkv-bias", setting_switch(draft, "model.qkv_bias", false));
    pass_switch(nemo, "untie-embeddings-and-output-weights",
                !setting_switch(draft, "model.share_embeddings_and_output_weights", true));
    pass(nemo, "normalization",
         setting_choice(draft, "model.normalization", norms, 1) == 0 ? "RMSNorm" : "LayerNorm");
    if (setting_switch(draft, "model.mcore_customization_config.parallel_attention", false))
        draft_flag(draft, "model.parallel_block", true);
}

static void read_precision(Nemo *nemo) {
    Draft *draft = &nemo->draft;
    bool bf16 = setting_switch(draft, "model.bf16", false);
    bool fp16 = setting_switch(draft, "model.fp16", false);
    if (!setting_is_open(draft, "trainer.precision", "precision")) {
        const char *precision = setting_text(draft, "trainer.precision", "");
        bf16 |= text_starts_with(precision, "bf16");
        fp16 |= text_starts_with(precision, "16") || text_starts_with(precision, "fp16");
        if (!bf16 && !fp16 && !strstr(precision, "32"))
            draft_need(draft, "precision");
    }
    pass_switch(nemo, "bf16", bf16);
    pass_switch(nemo, "fp16", fp16 && !bf16);
    /* These choose fp8's format, and recipes leave them set. To Megatron-LM they turn it on. */
    setting_take(draft, "model.fp8_hybrid");
    setting_take(draft, "model.fp8_e4m3");
    setting_is_open(draft, "model.fp8", "precision");
    setting_is_open(draft, "model.fp4", "precision");
    if (setting_in_force(setting_take(draft, "model.fp8"), NULL))
        pass(nemo, "fp8-format", "hybrid");
    if (setting_in_force(setting_take(draft, "model.fp4"), NULL))
        pass(nemo, "fp4-format", "e2m1");
    if (!setting_switch(draft, "model.megatron_amp_O2", !nemo->is_first) && (bf16 || fp16))
        json_append_text(
            draft->assumed,
            "Without megatron_amp_O2, NeMo casts fp32 weights for each product. That is "
            "not simulated: the real step is slower.");
}

static void read_optimizer(Nemo *nemo) {
    Draft *draft = &nemo->draft;
    const char *name = setting_text(draft, "model.optim.name", "fused_adam");
    bool apex = names_match(name, "distributed_fused_adam");
    bool sharded = apex || names_match(name, "mcore_distributed_optim");
    bool fsdp = setting_switch(draft, "model.fsdp", false);
    if (!sharded && !strcasestr(name, "adam"))
        pass(nemo, "optimizer", name);
    pass_switch(nemo, "use-distributed-optimizer", sharded);
    pass_switch(nemo, "overlap-grad-reduce",
                setting_switch(draft, "model.optim.overlap_grad_sync", apex) || fsdp);
    pass_switch(nemo, "overlap-param-gather",
                setting_switch(draft, "model.optim.overlap_param_sync", false) || fsdp);
    const char *type = setting_text(
        draft, fsdp ? "model.fsdp_grad_reduce_dtype" : "model.optim.grad_sync_dtype", "32");
    bool wide = setting_switch(draft, "ddp.grad_reduce_in_fp32", strstr(type, "32"));
    pass_switch(nemo, wide ? "accumulate-allreduce-grads-in-fp32" : "grad-reduce-in-bf16", true);
    double bucket_bytes =
        apex ? setting_number(draft, "model.optim.bucket_cap_mb", 100) * (1 << 20)
             : setting_count(draft, "model.optim.ddp_bucket_size", 1, 0) * (wide ? 4 : 2);
    if (bucket_bytes >= 1 && bucket_bytes < 1e15) {
        draft_text(draft, "software.bucket_size",
                   quantity_exact_text(draft->arena, QUANTITY_BYTES, round(bucket_bytes)));
        draft_text(draft, "software.bucket_size_per_rank", "0");
    }
    if (!fsdp)
        return;
    static const char *const strategies[] = {"full", "grad", "hybrid", NULL};
    int strategy = setting_choice(draft, "model.fsdp_sharding_strategy", strategies, 0);
    draft_number(draft, "parallel.zero", strategy == 1 ? 2 : 3);
    if (strategy == 2)
        draft_need(draft, "parallel.shard_group");
}

/* Without a granularity the other two do nothing, and NeMo's recipes leave them set. */
static void read_recompute(Nemo *nemo) {
    Draft *draft = &nemo->draft;
    static const char *const granularities[] = {"selective", "full", NULL};
    static const char *const methods[] = {"uniform", "block", NULL};
    const char *path = "model.activations_checkpoint_granularity";
    int granularity = setting_is_open(draft, path, "recompute")
                          ? -1
                          : setting_choice(draft, path, granularities, -1);
    if (granularity >= 0)
        pass(nemo, "recompute-granularity", granularities[granularity]);
    if (granularity != 1) {
        setting_take(draft, "model.activations_checkpoint_method");
        setting_take(draft, "model.activations_checkpoint_num_layers");
        return;
    }
    pass(nemo, "recompute-method",
         methods[setting_choice(draft, "model.activations_checkpoint_method", methods, 0)]);
    json_add_text(nemo->arguments.values, "recompute-num-layers", "%.0f",
                  setting_count(draft, "model.activations_checkpoint_num_layers", 0, 1));
}

static void read_kernels(Nemo *nemo) {
    Draft *draft = &nemo->draft;
    pass_switch(nemo, "tp-comm-overlap", setting_switch(draft, "model.ub_tp_comm_overlap", false));
    pass_switch(nemo, "no-overlap-p2p-communication",
                !setting_switch(draft, "model.overlap_p2p_comm", false));
    bool core = setting_switch(draft, "model.mcore_gpt", !nemo->is_first);
    core |= setting_switch(draft, "model.mcore_bert", false);
    bool engine = setting_switch(draft, "model.transformer_engine", core);
    if (!setting_switch(draft, "model.use_flash_attention", false) && !core && !engine)
        pass(nemo, "attention-backend", "unfused");
    if (core && !engine)
        json_append_text(draft->assumed,
                         "Attention is taken to be fused. Since its release 2.0, NeMo leaves it "
                         "unfused without transformer_engine; for that, set workload.attention to "
                         "eager.");
    if (!setting_switch(draft, "model.cpu_offloading", false))
        setting_take(draft, "model.cpu_offloading_num_layers");
}

/* Megatron-LM's reader takes an open tp for 1, and so would these two keys that follow it. */
static void follow_open_tp(Nemo *nemo) {
    Draft *draft = &nemo->draft;
    const cJSON *values = nemo->arguments.values;
    if (!draft_is_needed(draft, "parallel.tp"))
        return;
    if (names_match(json_text(values, "sequence-parallel"), "true"))
        draft_flag(draft, "parallel.sequence_parallel", true);
    if ((json_given_number(values, "num-experts") > 1 ||
         json_given_number(values, "expert-model-parallel-size") > 1) &&
        !json_at(values, "expert-tensor-parallel-size"))
        draft_need(draft, "parallel.expert_tp");
}

static void note_lost_fusions(Draft *draft) {
    static const char *const fusions[] = {"bias_activation_fusion", "bias_dropout_add_fusion",
                                          "apply_rope_fusion", "gradient_accumulation_fusion"};
    Text off = {.arena = draft->arena};
    for (size_t i = 0; i < COUNT_OF(fusions); i++)
        if (cJSON_IsFalse(setting_take(draft, arena_printf(draft->arena, "model.%s", fusions[i]))))
            text_printf(&off, "%s%s", off.length > 0 ? ", " : "", fusions[i]);
    if (off.length > 0)
        json_append_text(draft->assumed,
                         "These are off, and are simulated as on: %s. The real step is a little "
                         "slower.",
                         text_chars(&off));
}

/* A checkpoint or a class that the file only names has settings of its own for its experts. */
static void assume_dispatcher(Nemo *nemo) {
    const cJSON *values = nemo->arguments.values;
    if (json_at(values, "hidden-size") || json_at(values, "moe-token-dispatcher-type") ||
        !(json_given_number(values, "expert-model-parallel-size") > 1))
        return;
    pass(nemo, "moe-token-dispatcher-type", "alltoall");
    pass_switch(nemo, "moe-grouped-gemm", !json_at(values, "moe-grouped-gemm"));
    json_append_text(nemo->draft.assumed, "The experts' dispatcher is taken to be alltoall, unless "
                                          "model.moe_token_dispatcher_type names another.");
}

static void read_adapters(Draft *draft) {
    const char *scheme = setting_text(draft, "model.peft.peft_scheme", "none");
    const char *usual_targets = "attention_qkv";
    if (json_given(draft->settings, "peft.dim") || json_given(draft->settings, "peft._target_")) {
        setting_rename(draft, "peft.dim", "model.peft.lora_tuning.adapter_dim");
        setting_rename(draft, "peft.target_modules", "model.peft.lora_tuning.target_modules");
        scheme = setting_text(draft, "peft._target_", "lora");
        usual_targets = "all";
    }
    if (names_match(scheme, "none"))
        return;
    if (!strcasestr(scheme, "lora")) {
        json_append_text(draft->assumed,
                         "The adapters of %.60s are simulated as LoRA's, of the rank that is set.",
                         scheme);
        draft_need(draft, "lora.rank");
        return;
    }
    setting_carry_needed(draft, "model.peft.lora_tuning.adapter_dim", "lora.rank");
    const char *targets =
        setting_text(draft, "model.peft.lora_tuning.target_modules", usual_targets);
    bool all = strstr(targets, "all") || strstr(targets, "mlp") || strstr(targets, "fc");
    draft_text(draft, "lora.targets", all ? "all" : "attention");
    draft_flag(draft, "lora.quantized", names_match(scheme, "qlora"));
}

/* As Megatron-LM's printed table has it; NULL for what no argument can hold. */
static const char *argument_of(Arena *arena, const cJSON *value) {
    if (cJSON_IsBool(value))
        return cJSON_IsTrue(value) ? "True" : "False";
    if (cJSON_IsString(value))
        return value->valuestring;
    if (!cJSON_IsArray(value))
        return cJSON_IsNumber(value) ? json_print(arena, value, false) : NULL;
    Text words = {.arena = arena};
    bool is_pattern = value->string && strcmp(value->string, "moe_layer_freq") == 0;
    for (const cJSON *item = value->child; item; item = item->next) {
        const char *word = argument_of(arena, item);
        text_printf(&words, "%s%s",
                    item == value->child ? ""
                    : is_pattern         ? ", "
                                         : " ",
                    word ? word : "");
    }
    return is_pattern ? arena_printf(arena, "[%s]", text_chars(&words)) : words.chars;
}

/* NeMo passes on any other key that Megatron-Core's configuration has. */
static void pass_the_rest(Nemo *nemo) {
    Arena *arena = nemo->draft.arena;
    cJSON *model = json_member(nemo->draft.settings, "model");
    for (cJSON *item = model->child, *next; item; item = next) {
        next = item->next;
        const char *text = argument_of(arena, item);
        char *flag = arena_printf(arena, "%s", item->string);
        for (char *c = flag; (c = strchr(c, '_'));)
            *c = '-';
        if (!text || cJSON_GetObjectItemCaseSensitive(nemo->arguments.values, flag))
            continue;
        pass(nemo, flag, text);
        if ((strstr(text, "${") || strcmp(text, "???") == 0) &&
            !name_is_among(flag, megatron_program.harmless) &&
            nemo->arguments.open.count < MAX_OPEN_KEYS)
            *LIST_PUSH(arena, &nemo->arguments.open) = (OpenFlag){
                flag, arena_printf(arena, "model.%.100s is %.60s", item->string, text), true, true};
        json_add_text(nemo->paths, arena_printf(arena, "--%s", flag), "model.%s", item->string);
        json_adopt(arena, cJSON_DetachItemViaPointer(model, item));
    }
}

static const Caveat caveats[] = {
    {"model.num_micro_batches_with_partial_activation_checkpoints", NULL,
     "every micro-batch is taken to be recomputed alike"},
    {"model.activations_checkpoint_layers_per_pipeline", NULL,
     "every stage is taken to be recomputed alike"},
    {"model.rampup_batch_size", NULL, "the step is that of the final batch"},
    {"model.sharp", NULL, "set platform.sharp"},
    {"model.fp8_params", NULL, "the real step needs less memory"},
    {"model.optim.dtype", "fp32", "the real optimizer state is smaller"},
    {"model.defer_embedding_wgrad_compute", NULL, "the real pipeline is a little faster"},
    {"model.fp32_residual_connection", NULL, "the real step is slower"},
    {"model.deterministic_mode", NULL, "the real step is slower"},
    {"model.attention_chunk_size", NULL, "attention is taken to span whole sequences"},
    {"model.kd_teacher_restore_from_path", NULL,
     "the teacher's forward pass and its weights are left out"},
    {"model.attention_type", "multihead", "set workload.model.kv_heads"},
    {"model.transformer_block_type", "pre_ln", "each layer is taken to have two norms"},
    {"model.data.train_ds.packed_sequence", NULL, "attention is taken to span whole sequences"},
    {"data.packed_sequence_specs", NULL, "attention is taken to span whole sequences"},
    {"dataset.packed_sequence_specs", NULL, "attention is taken to span whole sequences"},
};

static bool nemo_read(Arena *arena, Source config, TextList notes, const cJSON **workload,
                      Error *err) {
    Nemo nemo = {draft_start(arena, config, "NeMo config", "megatron-core", err),
                 {.values = json_new_object(arena), .has_defaults = true},
                 json_new_object(arena),
                 json_given(config.json, "model.encoder_seq_length") &&
                     json_given(config.json, "model.hidden_size")};
    Draft *draft = &nemo.draft;
    for (size_t i = 0; i < notes.count; i++)
        json_append_text(draft->assumed, "%s", notes.items[i]);
    check_kind_of_model(draft);
    if (json_given(draft->settings, "model.data.train_ds.max_seq_length"))
        json_append_text(draft->assumed,
                         "Every sequence is taken to have max_seq_length tokens. Set "
                         "workload.seq_len to the mean if they are shorter.");
    nemo_gather_settings(draft);
    nemo.is_first &= !nemo_ask_for_inherited(draft);
    nemo_read_alignment(draft);
    read_counts(&nemo);
    read_run(&nemo);
    read_vocabulary(&nemo);
    read_layers(&nemo);
    read_precision(&nemo);
    read_optimizer(&nemo);
    read_recompute(&nemo);
    read_kernels(&nemo);
    note_lost_fusions(draft);
    read_adapters(draft);
    settings_warn(draft, caveats, COUNT_OF(caveats));
    pass_the_rest(&nemo);
    assume_dispatcher(&nemo);
    follow_open_tp(&nemo);
    const cJSON *megatron;
    if (draft->failed ||
        !arguments_read(arena, &megatron_program, config.file, &nemo.arguments, &megatron, err))
        return false;
    draft_lay_over(draft, megatron);
    cJSON_DeleteItemFromObjectCaseSensitive(draft->imported, "accumulation_steps");
    const cJSON *flag;
    cJSON_ArrayForEach (flag, json_at(megatron, "imported.ignored")) {
        const cJSON *path = cJSON_GetObjectItemCaseSensitive(nemo.paths, flag->valuestring);
        if (path)
            json_append_text(draft->ignored, "%s", path->valuestring);
    }
    return settings_finish(draft, "*", workload); /* a saved config has hundreds, at defaults */
}

bool nemo_try(Arena *arena, SettingsFile file, const cJSON **workload, Error *err) {
    if (!cJSON_IsObject(file.json))
        return true;
    TextList notes = {0};
    const cJSON *job = nemo_find_job(arena, interpolations_resolved(arena, file.json, &notes));
    return !job || nemo_read(arena, (Source){job, .file = file.path}, notes, workload, err);
}
