/* Keys and defaults: torchtitan/config/job_config.py, as of release 0.2.2. */
#include <math.h>
#include <string.h>

#include "base/json/toml.h"
#include "workloads/import/known_models.h"
#include "workloads/import/readers.h"
#include "workloads/import/torchtitan/parts.h"
#include "workloads/training/workload.h"

static void rename_old_keys(Draft *draft) {
    static const char *const moved[] = {
        "data_parallel_replicate_degree", "data_parallel_shard_degree",
        "tensor_parallel_degree",         "fsdp_reshard_after_forward",
        "disable_loss_parallel",          "enable_async_tensor_parallel",
        "context_parallel_degree",        "expert_parallel_degree",
        "pipeline_parallel_degree",       "pipeline_parallel_schedule",
        "pipeline_parallel_schedule_csv", "pipeline_parallel_split_points",
        "pipeline_parallel_microbatches", "enable_compiled_autograd"};
    static const char *const renamed[][2] = {
        {"training.batch_size", "training.local_batch_size"},
        {"training.compile", "compile.enable"},
        {"training.data_parallel_degree", "parallelism.data_parallel_shard_degree"},
        {"training.enable_float8_linear", "float8.enable_float8_linear"},
        {"training.enable_fp8_linear", "float8.enable_float8_linear"},
        {"training.enable_fsdp_float8_all_gather", "float8.enable_fsdp_float8_all_gather"},
        {"float8.enable_fsdp_float8_all_gather",
         "quantize.linear.float8.enable_fsdp_float8_all_gather"},
        {"float8.filter_fqns", "quantize.linear.float8.filter_fqns"},
        {"float8.emulate", "quantize.linear.float8.emulate"},
    };
    Arena *arena = draft->arena;
    for (size_t i = 0; i < COUNT_OF(moved); i++) {
        const char *path = arena_printf(arena, "parallelism.%s", moved[i]);
        setting_rename(draft, arena_printf(arena, "training.%s", moved[i]), path);
        setting_rename(draft, arena_printf(arena, "experimental.%s", moved[i]), path);
    }
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        setting_rename(draft, renamed[i][0], renamed[i][1]);
}

/* A flavor's ending chooses its attention, and leaves its shape. */
static void read_model(Draft *draft, const cJSON *stated) {
    static const char *const endings[] = {"_flex_attn", "_varlen_attn", "_flex", "_varlen",
                                          "_irope"};
    const char *name = setting_text(draft, "model.name", "llama3");
    const char *flavor = setting_text(draft, "model.flavor", "debugmodel"), *shape = flavor;
    for (size_t i = 0; i < COUNT_OF(endings) && shape == flavor; i++)
        if (text_ends_with(flavor, endings[i]))
            shape = arena_text(draft->arena, flavor, strlen(flavor) - strlen(endings[i]));
    if (names_match(name, "flux") || names_match(name, "vlm"))
        draft_refuse(draft, "model.name",
                     "%s is no language model; describe its step as tasks (docs/tasks.md)", name);
    const cJSON *model = stated ? stated : known_model_of_flavor(draft->arena, name, shape);
    if (model)
        json_add_copy(draft->workload, "model", model);
    else
        draft_need(draft, "model");
    bool by_key = names_match(setting_text(draft, "model.attn_mask_type", ""), "block_causal");
    bool masks =
        by_key || shape != flavor || (names_match(name, "deepseek_v3") && !strstr(flavor, "debug"));
    if (model && masks)
        json_append_text(draft->assumed,
                         "The flavor %s masks attention within documents or blocks, and is "
                         "simulated with a whole causal mask: the real step is faster.",
                         flavor);
}

static void read_software(Draft *draft) {
    const char *components = setting_text(draft, "compile.components", "model");
    bool compiled = setting_switch(draft, "compile.enable", false) && strstr(components, "model");
    draft_text(draft, "software.base", compiled ? "pytorch-compile" : "pytorch-fsdp");
    if (!compiled)
        draft_flag(draft, "software.selective_products", true);
    static const char *const types[] = {"float32", "bfloat16", NULL};
    draft_text(draft, "software.grad_precision",
               setting_choice(draft, "training.mixed_precision_reduce", types, 0) ? "bf16"
                                                                                  : "fp32");
    TrainingSoftware fitted;
    if (setting_switch(draft, "parallelism.enable_async_tensor_parallel", false) && compiled &&
        training_software_parse(draft->arena, (Source){0}, &fitted, draft->err)) {
        draft_number(draft, "software.overlap_tp", fitted.overlap_tp);
        json_append_text(
            draft->assumed,
            "Asynchronous tensor parallelism is taken to hide as much traffic as "
            "Megatron-Core's overlap does, unless workload.software.overlap_tp is set.");
    }
    static const char *const backends[] = {"standard", "deepep", "hybridep", NULL};
    if (setting_choice(draft, "parallelism.expert_parallel_comm_backend", backends, 0) > 0)
        draft_flag(draft, "software.dispatch_by_node", true);
}

/* A narrow precision is simulated in every matrix of the layers but the router. */
static void warn_of_wide_matrices(Draft *draft, const char *converters) {
    const char *skipped = setting_text(draft, "quantize.linear.float8.filter_fqns", "");
    skipped = setting_text(draft, "quantize.linear.mx.filter_fqns", skipped);
    bool skips = strstr(skipped, "attention") || strstr(skipped, "feed_forward") ||
                 strstr(skipped, "experts") || strstr(skipped, "auto_filter");
    bool narrows_experts = strstr(converters, "grouped_mm");
    bool has_experts = json_number(draft->workload, "parallel.ep") > 1;
    if (skips || (narrows_experts ? !strstr(converters, "linear") : has_experts))
        json_append_text(draft->assumed,
                         "Some of the layers' matrices stay in bf16, and all are simulated in the "
                         "narrow precision: the real step is slower.");
}

static void read_precision(Draft *draft) {
    static const char *const types[] = {"float32", "bfloat16", NULL};
    bool mixed = setting_choice(draft, "training.mixed_precision_param", types, 1);
    bool narrow_weights = setting_choice(draft, "training.dtype", types, 0);
    const char *converters = setting_text(draft, "model.converters", "");
    bool float8 = setting_switch(draft, "float8.enable_float8_linear", false);
    float8 |= setting_in_force(setting_take(draft, "training.fp8_linear"), NULL);
    if (float8 || strstr(converters, "float8"))
        draft_text(draft, "precision", "fp8");
    else if (strstr(converters, "mx"))
        draft_text(draft, "precision", "mxfp8");
    else if (setting_in_force(json_adopt(draft->arena, cJSON_CreateString(converters)), NULL))
        draft_need(draft, "precision");
    else if (narrow_weights || !mixed)
        draft_text(draft, "precision", mixed ? "bf16" : "fp32");
    else
        cJSON_AddTrueToObject(draft->imported, "mixes_by_sharding");
    if (narrow_weights)
        json_append_text(draft->assumed,
                         "training.dtype keeps the optimizer in bfloat16, and it is simulated in "
                         "fp32: the real step needs less memory.");
    if (float8 || strstr(converters, "float8") || strstr(converters, "mx"))
        warn_of_wide_matrices(draft, converters);
}

static void read_sharding(Draft *draft) {
    if (strchr(json_text(draft->settings, "parallelism.data_parallel_shard_degree"), '$'))
        setting_take(draft, "parallelism.data_parallel_shard_degree"); /* the GPUs decide it */
    setting_is_open(draft, "parallelism.data_parallel_replicate_degree", "parallel.shard_group");
    double replicate = setting_count(draft, "parallelism.data_parallel_replicate_degree", 1, 1);
    double shard = setting_count(draft, "parallelism.data_parallel_shard_degree", -1, -1);
    if (names_match(setting_text(draft, "training.data_parallel_type", "fsdp"), "ddp")) {
        replicate = shard; /* its one degree, or -1 for all the GPUs */
        shard = 1;
    }
    double tp = fmax(setting_carry(draft, "parallelism.tensor_parallel_degree", "parallel.tp"), 1);
    double cp = fmax(setting_carry(draft, "parallelism.context_parallel_degree", "parallel.cp"), 1);
    double ep = setting_carry(draft, "parallelism.expert_parallel_degree", "parallel.ep");
    double expert_tp = setting_count(draft, "parallelism.expert_tensor_parallel_degree", 1, 1);
    if (ep > 1)
        draft_number(draft, "parallel.expert_tp", expert_tp);
    static const char *const policies[] = {"default", "always", "never", NULL};
    enum { DEFAULT, ALWAYS, NEVER };
    int reshard =
        setting_choice(draft, "parallelism.fsdp_reshard_after_forward", policies, DEFAULT);
    bool offloads = setting_switch(draft, "training.enable_cpu_offload", false);
    bool sharded = shard != 1 || cp > 1;
    draft_number(draft, "parallel.zero", !sharded ? 0 : reshard == NEVER && !offloads ? 2 : 3);
    if (!sharded)
        draft_text(draft, "software.bucket_size", "100MiB");
    if (sharded && reshard == ALWAYS)
        draft_text(draft, "software.keep_gathered", "never");
    if (sharded && offloads)
        draft_text(draft, "offload", "all");
    if (shard > 0 && replicate > 1 && sharded)
        draft_number(draft, "parallel.shard_group", shard * cp);
    else if (replicate > 1 && sharded)
        cJSON_AddNumberToObject(draft->imported, "shard_groups", replicate);
    if (shard > 0 && replicate > 0)
        cJSON_AddNumberToObject(draft->imported, "gpus",
                                replicate * shard * tp * cp *
                                    fmax(json_number(draft->workload, "parallel.pp"), 1));
}

/* A pipeline cuts the local batch into micro-batches; without one, it is the micro-batch. */
static void read_batch(Draft *draft) {
    if (!setting_is_open(draft, "training.seq_len", "seq_len"))
        draft_number(draft, "seq_len", setting_count(draft, "training.seq_len", 1, 2048));
    setting_is_open(draft, "training.global_batch_size", "global_batch");
    bool has_stages = json_number(draft->workload, "parallel.pp") > 1;
    double global = setting_count(draft, "training.global_batch_size", -1, -1);
    bool is_open = setting_is_open(draft, "training.local_batch_size", "micro_batch");
    if (is_open && has_stages && global <= 0)
        draft_need(draft, "global_batch");
    double local = setting_count(draft, "training.local_batch_size", 1, 8), micro = local;
    if (has_stages && !is_open) {
        double count = setting_count(draft, "parallelism.pipeline_parallel_microbatches", 1, local);
        micro = setting_count(draft, "parallelism.pipeline_parallel_microbatch_size", 1,
                              ceil(local / count));
        if (fmod(local, micro) != 0)
            draft_refuse(
                draft, "training.local_batch_size",
                "%.0f is not a multiple of the pipeline's micro-batch, %.0f; change either", local,
                micro);
        cJSON_AddNumberToObject(draft->imported, "pipeline_batch", local);
    }
    if (!is_open)
        draft_number(draft, "micro_batch", micro);
    const char *passes = "training.gradient_accumulation_steps"; /* a key of many forks */
    if (global > 0)
        draft_number(draft, "global_batch", global);
    else if (!setting_is_open(draft, passes, "global_batch") &&
             !draft_is_needed(draft, "global_batch"))
        cJSON_AddNumberToObject(draft->imported, "accumulation_steps",
                                local / micro * setting_count(draft, passes, 1, 1));
    double steps = json_given_number(draft->settings, "training.steps");
    if (steps > 0 && setting_take(draft, "training.steps"))
        cJSON_AddNumberToObject(draft->imported, "steps", steps);
    draft_number(draft, "data_loader.workers",
                 setting_count(draft, "training.dataloader.num_workers", 0, 0));
    draft_flag(draft, "data_loader.pinned_memory",
               setting_switch(draft, "training.dataloader.pin_memory", false));
}

static void read_recompute(Draft *draft) {
    static const char *const modes[] = {"none", "selective", "full", "memory_budget", NULL};
    const char *option = "activation_checkpoint.selective_ac_option";
    if (setting_is_open(draft, "activation_checkpoint.mode", "recompute"))
        return;
    int mode = setting_choice(draft, "activation_checkpoint.mode", modes, RECOMPUTE_SELECTIVE);
    if (mode > RECOMPUTE_FULL) { /* the compiler chooses */
        draft_need(draft, "recompute");
        return;
    }
    if (mode != RECOMPUTE_SELECTIVE || names_match(json_text(draft->settings, option), "op")) {
        setting_take(draft, option);
        draft_text(draft, "recompute", recompute_names[mode]);
        return;
    }
    double period = setting_count(draft, option, 0, 2);
    draft_text(draft, "recompute", "full");
    if (period > 1)
        cJSON_AddNumberToObject(draft->imported, "recompute_period", period);
}

static void read_recipe(Draft *draft) {
    const char *optimizer = setting_text(draft, "optimizer.name", "AdamW");
    if (strcasestr(optimizer, "muon"))
        draft_text(draft, "optimizer", "muon");
    else if (!strcasestr(optimizer, "adam"))
        json_append_text(draft->assumed, "The optimizer, %.60s, is simulated as Adam.", optimizer);
    if (setting_switch(draft, "debug.moe_force_load_balance", false) ||
        setting_switch(draft, "training.debug_moe_force_load_balance", false))
        draft_number(draft, "expert_imbalance", 1);
}

static const char slower[] = "the real step is slower";

static const Caveat caveats[] = {
    {"optimizer.implementation", "fused", "the real optimizer is slower"},
    {"optimizer.early_step_in_backward", NULL, "the real step needs less memory"},
    {"parallelism.disable_loss_parallel", NULL, "the real loss needs more memory and time"},
    {"parallelism.context_parallel_load_balancer", "headtail", "the load is taken to be even"},
    {"parallelism.enable_compiled_autograd", NULL, "the real step may be faster"},
    {"quantize.linear.float8.enable_fsdp_float8_all_gather", NULL,
     "the real step gathers half the bytes"},
    {"quantize.linear.float8.emulate", NULL, slower},
    {"compile.backend", "inductor", "the kernels are taken to be Inductor's"},
    {"debug.deterministic", NULL, slower},
    {"training.deterministic", NULL, slower},
    {"training.gc_debug", NULL, slower},
    {"fault_tolerance.enable", NULL, "the traffic between its replica groups is left out"},
    {"job.custom_config_module", NULL, "what its settings change is left out"},
    {"experimental.custom_import", NULL, "what it changes is left out"},
};

/* Those that bear on no step, and the details of what is read or warned of above. */
static const char harmless[] =
    "job.* profiling.* metrics.* lr_scheduler.* checkpoint.* comm.* validation.* debug.* "
    "memory_estimation.* fault_tolerance.* activation_checkpoint.* quantize.* float8.* mx.* "
    "optimizer.lr optimizer.beta* optimizer.eps optimizer.weight_decay optimizer.fused *_path "
    "model.print_* model.norm_type model.use_flex_attn training.dataset* training.dataloader.* "
    "training.max_norm training.gc_freq training.seed training.warmup_* training.steps "
    "training.*_scale_for_fsdp *.pipeline_parallel_* *.module_fqns_* *_rotate_method "
    "experimental.custom_args_module";

bool torchtitan_read(Arena *arena, SettingsFile file, const cJSON **workload, Error *err) {
    Draft draft = draft_start(arena, (Source){file.json, .file = file.path}, "torchtitan config",
                              "pytorch-fsdp", err);
    rename_old_keys(&draft);
    read_model(&draft, file.stated_model);
    read_software(&draft);
    torchtitan_read_pipeline(&draft);
    read_sharding(&draft);
    read_precision(&draft);
    read_batch(&draft);
    read_recompute(&draft);
    read_recipe(&draft);
    settings_warn(&draft, caveats, COUNT_OF(caveats));
    return settings_finish(&draft, harmless, workload);
}

static bool has_own_table(const char *text) {
    static const char *const tables[] = {"job", "model", "training", "parallelism",
                                         "activation_checkpoint"};
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, " \t\n");
        const char *name = *line == '[' ? line + 1 + strspn(line + 1, " \t") : line;
        size_t length = strcspn(name, "]. \t\n");
        for (size_t i = 0; i < COUNT_OF(tables); i++)
            if (length == strlen(tables[i]) && strncasecmp(name, tables[i], length) == 0 &&
                (*line == '[' || name[length] == '.'))
                return true;
    }
    return false;
}

bool torchtitan_try(Arena *arena, SettingsFile file, const cJSON **workload, Error *err) {
    if (!has_own_table(file.text))
        return true;
    cJSON *json;
    Error unread;
    if (!toml_parse(arena, file.text, file.path, &json, &unread)) {
        bool is_script = !text_ends_with(file.path, ".toml") && strstr(file.text, " --");
        *err = unread;
        return is_script;
    }
    file.json = json;
    static const char *const marks[] = {"model.flavor",          "parallelism",
                                        "activation_checkpoint", "job.dump_folder",
                                        "training.seq_len",      "training.local_batch_size"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (json_given(json, marks[i]))
            return torchtitan_read(arena, file, workload, err);
    return true;
}
