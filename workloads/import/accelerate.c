/* Keys and defaults: commands/config/config_args.py, commands/launch.py and utils/dataclasses.py in
 * Hugging Face's Accelerate. The model, the batch and the data are the training script's. */
#include <math.h>
#include <string.h>

#include "base/files/path.h"
#include "base/files/text.h"
#include "workloads/import/readers.h"
#include "workloads/import/settings.h"

/* The launcher adds the section's prefix to a key that lacks it. */
static void add_prefixes(Draft *draft, const char *tool) {
    Arena *arena = draft->arena;
    const char *section = arena_printf(arena, "%s_config", tool);
    if (!cJSON_IsObject(json_member(draft->settings, section)))
        return;
    const cJSON *keys = setting_take(draft, section);
    cJSON *named = cJSON_AddObjectToObject(draft->settings, section);
    for (const cJSON *item = keys->child; item; item = item->next)
        json_add_copy(named,
                      strncasecmp(item->string, tool, strlen(tool)) == 0
                          ? item->string
                          : arena_printf(arena, "%s_%s", tool, item->string),
                      item);
}

static void rename_old_keys(Draft *draft) {
    add_prefixes(draft, "fsdp");
    add_prefixes(draft, "dynamo");
    setting_rename(draft, "dynamo_backend", "dynamo_config.dynamo_backend");
    setting_rename(draft, "fsdp_config.fsdp_backward_prefetch_policy",
                   "fsdp_config.fsdp_backward_prefetch");
}

/* NULL when the script decides. An unquoted `no` is false in YAML. */
static const char *read_precision(Draft *draft) {
    static const char *const names[] = {"no", "false", "fp16", "bf16", "fp8", NULL};
    int old = setting_switch(draft, "fp16", false) ? name_index("fp16", names) : -1;
    int index = setting_choice(draft, "mixed_precision", names, old);
    if (index >= 0)
        draft_text(draft, "precision", index < 2 ? "fp32" : names[index]);
    return index < 2 ? NULL : names[index];
}

/* A strategy is named, or numbered from 1. FSDP 2 has only a switch, in the newer key. FSDP 1 never
 * reads that key, since the launcher always gives the older one. */
static int sharding_strategy(Draft *draft, bool second) {
    static const char *const names[] = {"FULL_SHARD",
                                        "SHARD_GRAD_OP",
                                        "NO_SHARD",
                                        "HYBRID_SHARD",
                                        "HYBRID_SHARD_ZERO2",
                                        "1",
                                        "2",
                                        "3",
                                        "4",
                                        "5",
                                        "true",
                                        "false",
                                        NULL};
    int newer = setting_choice(draft, "fsdp_config.fsdp_reshard_after_forward", names, 0) % 5;
    int older = setting_choice(draft, "fsdp_config.fsdp_sharding_strategy", names, -1);
    if (!second && older < 0 && newer > 0)
        json_append_text(draft->assumed,
                         "Under FSDP 1, Accelerate passes over fsdp_reshard_after_forward and "
                         "shards fully. For %s, name it in fsdp_sharding_strategy.",
                         names[newer]);
    return second ? newer : older < 0 ? 0 : older % 5;
}

static void read_fsdp(Draft *draft, double node_gpus) {
    enum { FULL, GRADIENTS, NONE, HYBRID, HYBRID_GRADIENTS };
    bool second = setting_count(draft, "fsdp_config.fsdp_version", 1, 1) >= 2;
    int strategy = sharding_strategy(draft, second);
    int stage = strategy == NONE ? 0 : strategy == FULL || strategy == HYBRID ? 3 : 2;
    draft_number(draft, "parallel.zero", stage);
    if (strategy >= HYBRID && node_gpus >= 1)
        draft_number(draft, "parallel.shard_group", floor(node_gpus));
    else if (strategy >= HYBRID)
        draft_need(draft, "parallel.shard_group");
    if (setting_switch(draft, "fsdp_config.fsdp_offload_params", false))
        draft_text(draft, "offload", stage == 3 ? "all" : "optimizer");
    if (setting_switch(draft, "fsdp_config.fsdp_activation_checkpointing", false))
        draft_text(draft, "recompute", "full");
    const char *policy = setting_text(draft, "fsdp_config.fsdp_auto_wrap_policy", "NO_WRAP");
    if (stage > 0 && !names_match(policy, "TRANSFORMER_BASED_WRAP"))
        json_append_text(
            draft->assumed,
            "fsdp_auto_wrap_policy is %.40s, and each layer is simulated as one unit. "
            "A model that is not wrapped is gathered whole, and needs far more memory.",
            policy);
    const char *prefetch = setting_text(draft, "fsdp_config.fsdp_backward_prefetch", "NO_PREFETCH");
    if (stage == 3 && !second && !names_match(prefetch, "BACKWARD_PRE"))
        json_append_text(draft->assumed,
                         "fsdp_backward_prefetch is %.40s, and is simulated as BACKWARD_PRE: the "
                         "real backward pass overlaps less.",
                         prefetch);
}

/* DeepSpeed shards over all the ranks, whatever the mesh calls them. */
static void read_mesh(Draft *draft, bool fsdp) {
#define MESH "parallelism_config.parallelism_config_"
    setting_rename(draft, "tp_config.tp_size", MESH "tp_size");
    if (setting_carry(draft, MESH "tp_size", "parallel.tp") > 1)
        draft_flag(draft, "parallel.sequence_parallel", false); /* transformers' plans have none */
    double cp = fmax(setting_carry(draft, MESH "cp_size", "parallel.cp"), 1);
    double shard = setting_count(draft, MESH "dp_shard_size", 1, 1);
    if (setting_count(draft, MESH "dp_replicate_size", 1, 1) > 1 && fsdp)
        draft_number(draft, "parallel.shard_group", shard * cp);
    double ulysses = setting_count(draft, MESH "sp_size", 1, 1);
    if (ulysses > 1) {
        draft_number(draft, "parallel.cp", cp * ulysses);
        json_append_text(draft->assumed, "sp_size is simulated as context parallelism, in a ring "
                                         "and not by all-to-all.");
    }
}

static void copy_setting(Draft *draft, const char *path, cJSON *config, const char *key) {
    const cJSON *value = setting_take(draft, path), *own = json_at(config, key);
    Error err;
    if (value && (!own || names_match(json_text(config, key), "auto")) &&
        !json_set(config, key, value, &err))
        draft_refuse(draft, path, "%s", error_reason(&err));
}

/* Accelerate looks for the file from the folder that it is started in, which may be any. */
static cJSON *deepspeed_file(Draft *draft, const char **file) {
    Arena *arena = draft->arena;
    const char *name = setting_text(draft, "deepspeed_config.deepspeed_config_file", NULL);
    cJSON *config = json_new_object(arena);
    if (!name)
        return config;
    const char *places[] = {path_beside(arena, draft->file, name), name,
                            path_beside(arena, draft->file, path_name(name))};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (path_exists(places[i]) && !path_is_stream(places[i])) {
            *file = places[i];
            char *text;
            cJSON *read = NULL;
            draft->failed = draft->failed ||
                            !file_read_text(arena, *file, 1 << 20, &text, draft->err) ||
                            !((read = deepspeed_parse(arena, text)) ||
                              json_parse(arena, text, *file, &read, draft->err));
            return read ? read : config;
        }
    draft_refuse(draft, "deepspeed_config.deepspeed_config_file",
                 "%.200s holds the job's settings, and is not found; put it beside this file",
                 name);
    return config;
}

/* mixed_precision fills in what the DeepSpeed file leaves out or to "auto", and no more. If
 * neither file speaks of a precision, it is left open. */
static void settle_precision(Draft *draft, cJSON *config, const char *precision) {
    static const char *const keys[] = {"bf16.enabled", "fp16.enabled"};
    bool is_stated = false;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        is_stated |= setting_in_force(json_given(config, keys[i]), NULL) &&
                     setting_in_force(json_given(config, keys[i]), "auto");
    is_stated |=
        !precision && (setting_in_force(json_given(config, "bfloat16.enabled"), NULL) ||
                       setting_in_force(json_given(config, "torch_autocast.enabled"), NULL));
    if (is_stated && !(precision && names_match(precision, "fp8")))
        draft_drop(draft, "precision");
    bool is_known = json_at(draft->workload, "precision") != NULL;
    bool is_open = !is_known && !json_at(config, "bf16") && !json_at(config, "fp16");
    for (size_t i = 0; i < COUNT_OF(keys) && !is_stated && (is_known || is_open); i++) {
        cJSON *on = is_open
                        ? cJSON_CreateString("$")
                        : cJSON_CreateBool(precision && names_match(precision, "fp16") == (i == 1));
        draft->failed =
            !json_set(config, keys[i], json_adopt(draft->arena, on), draft->err) || draft->failed;
    }
}

static void read_deepspeed(Draft *draft, const char *precision) {
    const char *file = draft->file;
    cJSON *config = deepspeed_file(draft, &file);
    settle_precision(draft, config, precision);
    copy_setting(draft, "deepspeed_config.zero_stage", config, "zero_optimization.stage");
    copy_setting(draft, "deepspeed_config.gradient_accumulation_steps", config,
                 "gradient_accumulation_steps");
    copy_setting(draft, "deepspeed_config.offload_optimizer_device", config,
                 "zero_optimization.offload_optimizer.device");
    copy_setting(draft, "deepspeed_config.offload_param_device", config,
                 "zero_optimization.offload_param.device");
    Arena *arena = draft->arena;
    const cJSON *workload;
    draft->failed = draft->failed ||
                    (file == draft->file && !json_at(config, "zero_optimization.stage") &&
                     !json_set(config, "zero_optimization.stage",
                               json_adopt(arena, cJSON_CreateNumber(2)), draft->err)) ||
                    !deepspeed_read(arena, (Source){config, .file = file}, &workload, draft->err);
    if (draft->failed)
        return;
    draft_lay_over(draft, workload);
    const cJSON *key;
    cJSON_ArrayForEach (key, json_at(workload, "imported.ignored"))
        json_append_text(draft->ignored, "%s of %s", key->valuestring, path_name(file));
}

static void read_megatron(Draft *draft, const char *precision) {
    static const char *const flags[][2] = {
        {"tp_degree", "tensor-model-parallel-size"},
        {"pp_degree", "pipeline-model-parallel-size"},
        {"context_parallel_size", "context-parallel-size"},
        {"expert_model_parallel_size", "expert-model-parallel-size"},
        {"decoder_last_pipeline_num_layers", "decoder-last-pipeline-num-layers"},
        {"sequence_parallelism", "sequence-parallel"},
        {"recompute_activations", "recompute-activations"},
        {"recompute_granularity", "recompute-granularity"},
        {"recompute_method", "recompute-method"},
        {"recompute_num_layers", "recompute-num-layers"},
        {"use_distributed_optimizer", "use-distributed-optimizer"},
        {"use_custom_fsdp", "use-custom-fsdp"},
        {"optimizer_cpu_offload", "optimizer-cpu-offload"},
        {"attention_backend", "attention-backend"},
        {"hidden_dropout", "hidden-dropout"},
    };
    Arena *arena = draft->arena;
    cJSON *arguments = json_new_object(arena);
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        const char *text = setting_text(
            draft, arena_printf(arena, "megatron_lm_config.megatron_lm_%s", flags[i][0]), NULL);
        if (text)
            json_add_text(arguments, flags[i][1], "%s", text);
    }
    if (precision)
        json_add_text(arguments, strcmp(precision, "fp16") == 0 ? "fp16" : "bf16", "True");
    setting_carry(draft, "megatron_lm_config.megatron_lm_expert_tensor_parallel_size",
                  "parallel.expert_tp");
    cJSON_AddNumberToObject(
        draft->imported, "accumulation_steps",
        setting_count(draft, "megatron_lm_config.megatron_lm_num_micro_batches", 1, 1));
    draft_need(draft, "global_batch");
    if (!json_at(draft->workload, "precision"))
        draft_need(draft, "precision");
    const cJSON *workload;
    draft->failed = draft->failed || !megatron_read(arena, (Source){arguments, .file = draft->file},
                                                    &workload, draft->err);
    if (!draft->failed)
        draft_lay_over(draft, workload);
}

static void read_pytorch(Draft *draft, bool fsdp, double node_gpus) {
    bool compiled =
        setting_in_force(json_given(draft->settings, "dynamo_config.dynamo_backend"), "no") &&
        setting_in_force(setting_take(draft, "dynamo_config.dynamo_backend"), NULL);
    draft_text(draft, "software.base", compiled ? "pytorch-compile" : "transformers");
    draft_need(draft, "model");
    draft_need(draft, "seq_len");
    draft_need(draft, "global_batch");
    if (!json_at(draft->workload, "precision"))
        draft_need(draft, "precision");
    cJSON_AddNumberToObject(draft->imported, "accumulation_steps",
                            setting_count(draft, "gradient_accumulation_steps", 1, 1));
    if (fsdp) {
        read_fsdp(draft, node_gpus);
    } else { /* autocast leaves the weights and their gradients in fp32 */
        draft_number(draft, "parallel.zero", 0);
        draft_text(draft, "software.grad_precision", "fp32");
    }
}

typedef enum { BACKEND_FSDP, BACKEND_DEEPSPEED, BACKEND_MEGATRON, BACKEND_PLAIN } Backend;

static Backend read_backend(Draft *draft) {
    static const char *const names[] = {
        "FSDP",       "DEEPSPEED",     "MEGATRON_LM", "NO",        "false",      "TP",
        "MULTI_GPU",  "MULTI_XPU",     "MULTI_NPU",   "MULTI_MLU", "MULTI_MUSA", "MULTI_HPU",
        "MULTI_SDAA", "DATA_PARALLEL", NULL};
    const char *type = json_text(draft->settings, "distributed_type");
    if (name_index(type, (const char *const[]){"XLA", "TPU", "MULTI_CPU", NULL}) >= 0)
        draft_refuse(draft, "distributed_type",
                     "%s runs on no GPU; give the config of the job on GPUs", type);
    int index = setting_choice(draft, "distributed_type", names, -1);
    if (index < 0)
        draft_refuse(draft, "distributed_type", "is missing; add it, as `accelerate config` does");
    return index >= 0 && index < BACKEND_PLAIN ? (Backend)index : BACKEND_PLAIN;
}

static const char harmless[] =
    "compute_environment debug downcast_bf16 enable_cpu_affinity gpu_ids machine_rank "
    "main_process_* main_training_function num_machines num_processes rdzv_* same_network tpu_* "
    "command* mpirun_config.* ipex_config.* gradient_clipping fp8_config.* dynamo_config.* "
    "*_cpu_ram_efficient_loading *_state_dict_type *_sync_module_states *_use_orig_params "
    "*_forward_prefetch *_cls_to_wrap *_min_num_params *_multinode_launcher *_hostfile *_filter "
    "*.gradient_clipping *.zero3_* *_nvme_path *_moe_layer_cls_names *_config_[cs]p_* "
    "*_lm_gradient_clipping *.seq_parallel_communication_data_type "
    /* SageMaker's. */
    "base_job_name ec2_instance_type iam_role_name image_uri profile region *_version sagemaker_*";

bool accelerate_try(Arena *arena, SettingsFile file, const cJSON **workload, Error *err) {
    if (!json_member(file.json, "distributed_type") &&
        !json_member(file.json, "compute_environment"))
        return true;
    Draft draft =
        draft_start(arena, (Source){file.json, .file = file.path}, "Accelerate config", NULL, err);
    rename_old_keys(&draft);
    Backend backend = read_backend(&draft);
    double gpus = json_given_number(draft.settings, "num_processes");
    double nodes = json_given_number(draft.settings, "num_machines");
    if (gpus >= 1 && setting_take(&draft, "num_processes"))
        cJSON_AddNumberToObject(draft.imported, "gpus", gpus);
    const char *precision = read_precision(&draft);
    read_mesh(&draft, backend == BACKEND_FSDP);
    if (backend == BACKEND_DEEPSPEED)
        read_deepspeed(&draft, precision);
    else if (backend == BACKEND_MEGATRON)
        read_megatron(&draft, precision);
    else
        read_pytorch(&draft, backend == BACKEND_FSDP, nodes >= 1 ? gpus / nodes : NAN);
    if (names_match(json_text(draft.workload, "precision"), "fp32"))
        json_append_text(draft.assumed,
                         "Without mixed precision the job runs in fp32. If the script narrows the "
                         "model itself, set workload.precision.");
    json_append_text(
        draft.assumed,
        "The training script may accumulate gradients or checkpoint activations. If it "
        "does, set both workload.micro_batch and workload.global_batch, or "
        "workload.recompute.");
    return settings_finish(&draft, harmless, workload);
}
