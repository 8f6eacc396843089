/* Keys and defaults: runtime/config.py and runtime/zero/config.py in DeepSpeed. "auto" is the
 * Hugging Face Trainer's mark for a value that comes from its own arguments. */
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "workloads/import/scripts/arguments.h"
#include "workloads/import/settings.h"

bool deepspeed_recognise(const cJSON *config) {
    static const char *const marks[] = {"zero_optimization", "train_batch_size",
                                        "train_micro_batch_size_per_gpu"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (json_at(config, marks[i]))
            return !json_at(config, "kind");
    return false;
}

cJSON *deepspeed_parse(Arena *arena, const char *text) {
    char *plain = arena_printf(arena, "%s", text), *comma = NULL;
    for (char *c = plain; *c; c++) {
        if (*c == '#' || (c[0] == '/' && c[1] == '/'))
            memset(c, ' ', strcspn(c, "\n"));
        if (comma && (*c == '}' || *c == ']'))
            *comma = ' ';
        comma = *c == ',' ? c : strchr(" \t\n", *c) ? comma : NULL;
        if (*c != '"')
            continue;
        while (c[1] && *++c != '"')
            c += c[0] == '\\' && c[1] && c[2];
    }
    cJSON *config;
    return json_parse(arena, plain, NULL, &config, &(Error){0}) && cJSON_IsObject(config) ? config
                                                                                          : NULL;
}

static bool is_auto(const Draft *draft, const char *path) {
    return names_match(json_text(draft->settings, path), "auto");
}

/* Takes a value that is "auto", or that a script leaves open; for the latter, asks for `key`. */
static bool is_left_open(Draft *draft, const char *path, const char *key) {
    bool is_unsettled = strcmp(json_text(draft->settings, path), "$") == 0;
    if (!is_unsettled && !is_auto(draft, path))
        return false;
    setting_take(draft, path);
    if (is_unsettled)
        draft_need(draft, key);
    return true;
}

/* -1 when the config does not say. */
static double take_count(Draft *draft, const char *path, const char *key, double min, double max) {
    double count = is_left_open(draft, path, key) ? NAN : setting_number(draft, path, NAN);
    if (count >= min && count <= max && count == floor(count))
        return count;
    if (!isnan(count))
        draft_refuse(draft, path, "give a whole number from %.0f to %.0f, or \"auto\"", min, max);
    return -1;
}

static bool take_flag(Draft *draft, const char *path, const char *key, bool fallback) {
    return is_left_open(draft, path, key) ? fallback : setting_switch(draft, path, fallback);
}

/* As prerun names it; NULL when the config does not say. */
static const char *take_type(Draft *draft, const char *path, const char *key) {
    static const char *const names[] = {
        "fp32",           "fp16",     "bf16",          "float32",
        "float16",        "bfloat16", "torch.float32", "torch.float16",
        "torch.bfloat16", "float",    "half",          "bfp16",
        "tf32",           NULL};
    const char *text = is_left_open(draft, path, key) ? NULL : setting_text(draft, path, NULL);
    int index = text ? name_index(text, names) : -1;
    if (text && index < 0)
        draft_refuse(draft, path, "\"%.60s\" is unknown; choose fp32, fp16 or bf16", text);
    return index < 0 ? NULL : names[index % 3];
}

static void read_batch(Draft *draft) {
    bool has_steps = json_given(draft->settings, "gradient_accumulation_steps") != NULL;
    double global = take_count(draft, "train_batch_size", "global_batch", 1, 1e9);
    bool leaves_micro = is_auto(draft, "train_micro_batch_size_per_gpu");
    double micro = take_count(draft, "train_micro_batch_size_per_gpu", "micro_batch", 1, 1e9);
    double steps = take_count(draft, "gradient_accumulation_steps", "global_batch", 1, 1e9);
    if (!has_steps && !draft_is_needed(draft, "global_batch"))
        steps = 1;
    if (global > 0)
        draft_number(draft, "global_batch", global);
    if (micro > 0)
        draft_number(draft, "micro_batch", micro);
    if (steps > 0 && (global < 0 || micro < 0))
        cJSON_AddNumberToObject(draft->imported, "accumulation_steps", steps);
    else if (steps > 0 && has_steps)
        cJSON_AddNumberToObject(draft->imported, "replicas", global / micro / steps);
    if (leaves_micro && steps < 0)
        json_append_text(
            draft->assumed,
            "The config's micro-batch is \"auto\": 1, unless workload.micro_batch is set.");
    if (global < 0 && (micro < 0 || steps < 0))
        draft_need(draft, "global_batch");
}

/* Accelerate, which the Trainer runs on, adds the section of a precision that the config lacks. */
static bool trainer_may_add_precision(const Draft *draft) {
    static const char *const switches[] = {"bf16.enabled", "fp16.enabled", "bfloat16.enabled",
                                           "amp.enabled", "torch_autocast.enabled"};
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (setting_in_force(json_given(draft->settings, switches[i]), NULL))
            return false;
    return (is_auto(draft, "train_batch_size") ||
            is_auto(draft, "train_micro_batch_size_per_gpu") ||
            is_auto(draft, "gradient_accumulation_steps")) &&
           !(json_given(draft->settings, "bf16") && json_given(draft->settings, "fp16"));
}

static const char *weights_type(Draft *draft) {
    bool auto_bf16 = is_auto(draft, "bf16.enabled"), auto_fp16 = is_auto(draft, "fp16.enabled");
    bool bf16 = take_flag(draft, "bf16.enabled", "precision", false);
    bf16 |= take_flag(draft, "bfloat16.enabled", "precision", false);
    bool fp16 = take_flag(draft, "fp16.enabled", "precision", false);
    fp16 |= take_flag(draft, "amp.enabled", "precision", false);
    if (bf16 && fp16)
        draft_refuse(draft, "bf16.enabled", "fp16 is enabled too; enable one of them");
    if (draft_is_needed(draft, "precision"))
        return "bf16"; /* the likeliest answer, for the size of the buckets */
    if (bf16 || fp16 || !(auto_bf16 || auto_fp16))
        return bf16 ? "bf16" : fp16 ? "fp16" : "fp32";
    json_append_text(draft->assumed,
                     "The config's precision is \"auto\": %s, unless workload.precision is set.",
                     auto_bf16 ? "bf16" : "fp16");
    return auto_bf16 ? "bf16" : "fp16";
}

static double bytes_of(const char *type) {
    return strcmp(type, "fp32") == 0 ? 4 : 2;
}

/* Gradients are held as the weights are, and sent as the products compute, unless a key says
 * otherwise: get_data_types in engine.py, and torch_autocast.py. Returns the bytes of one held. */
static double read_precision(Draft *draft) {
    const char *weights = weights_type(draft), *products = weights;
    const char *cast = take_type(draft, "torch_autocast.dtype", "precision");
    if (take_flag(draft, "torch_autocast.enabled", "precision", false))
        products = cast ? cast : "fp16";
    draft_text(draft, "precision", products);
    if (bytes_of(products) < bytes_of(weights))
        draft_flag(draft, "software.autocast", true);
    const char *held = take_type(draft, "data_types.grad_accum_dtype", "software.grad_precision");
    const char *sent = take_type(draft, "communication_data_type", "software.reduce_precision");
    held = held ? held : weights;
    sent = sent ? sent : products;
    if (bytes_of(held) > bytes_of(products))
        draft_text(draft, "software.grad_precision", held);
    if (bytes_of(sent) != bytes_of(held))
        draft_text(draft, "software.reduce_precision", sent);
    return bytes_of(held);
}

static bool take_offload(Draft *draft, const char *path) {
    enum { NONE, CPU, NVME };
    int device =
        is_left_open(draft, path, "offload")
            ? NONE
            : setting_choice(draft, path, (const char *const[]){"none", "cpu", "nvme", NULL}, NONE);
    if (device == NVME)
        json_append_text(draft->assumed,
                         "%s is nvme, simulated as host memory: the real step is slower.", path);
    return device > NONE;
}

static void read_offload(Draft *draft, double stage) {
    bool optimizer = take_offload(draft, "zero_optimization.offload_optimizer.device");
    optimizer |= take_flag(draft, "zero_optimization.cpu_offload", "offload", false);
    bool weights = take_offload(draft, "zero_optimization.offload_param.device");
    weights |= take_flag(draft, "zero_optimization.cpu_offload_param", "offload", false);
    weights |= take_flag(draft, "zero_optimization.cpu_offload_params", "offload", false);
    weights &= stage == 3;
    if (stage != 0 && (optimizer || weights))
        draft_text(draft, "offload", weights ? "all" : "optimizer");
    if (weights && !optimizer)
        json_append_text(draft->assumed,
                         "offload_param is simulated with the optimizer on the host too: the real "
                         "step needs more GPU memory, and may be faster.");
}

/* Returns the stage, or -1 when it is left open. */
static double read_zero(Draft *draft) {
    double stage;
    if (setting_is_open(draft, "zero_optimization.stage", "parallel.zero"))
        stage = -1;
    else if (cJSON_IsBool(json_at(draft->settings, "zero_optimization"))) /* the first releases' */
        stage = setting_switch(draft, "zero_optimization", false);
    else
        stage = fmax(take_count(draft, "zero_optimization.stage", "parallel.zero", 0, 3), 0);
    if (stage >= 0)
        draft_number(draft, "parallel.zero", stage);
    double group =
        take_count(draft, "zero_optimization.mics_shard_size", "parallel.shard_group", -1, 1e6);
    if (group > 0 && (stage == 3 || stage < 0))
        draft_number(draft, "parallel.shard_group", group);
    double tp = take_count(draft, "tensor_parallel.autotp_size", "parallel.tp", 0, 1e6);
    if (tp > 1) {
        draft_number(draft, "parallel.tp", tp);
        draft_flag(draft, "parallel.sequence_parallel", false);
    }
    double ulysses = take_count(draft, "sequence_parallel_size", "parallel.cp", 1, 1e6);
    if (ulysses > 1) {
        draft_number(draft, "parallel.cp", ulysses);
        json_append_text(draft->assumed, "sequence_parallel_size is simulated as context "
                                         "parallelism, in a ring and not by all-to-all.");
    }
    read_offload(draft, stage);
    return stage;
}

static void draft_bytes(Draft *draft, const char *key, double bytes) {
    draft_text(draft, key, quantity_exact_text(draft->arena, QUANTITY_BYTES, bytes));
}

/* It takes the place of stage 1's own: _do_optimizer_sanity_check in engine.py. */
static bool has_bf16_optimizer(const Draft *draft, double gradient_bytes) {
    return names_match(json_text(draft->workload, "precision"), "bf16") && gradient_bytes > 2 &&
           !json_at(draft->workload, "software.autocast") && !json_at(draft->workload, "offload");
}

/* Without ZeRO, or under BF16_Optimizer, gradients are summed after the backward pass. Stages 1 and
 * 2 reduce each part to its owner only when all three of their switches allow it: average_tensor in
 * stage_1_and_2.py. */
static void read_exchange(Draft *draft, double stage, double gradient_bytes) {
    static const char overlap[] = "software.overlap_grad_reduce",
                      whole[] = "software.all_reduce_buckets";
    bool sums_last = stage == 0 || (stage == 1 && has_bf16_optimizer(draft, gradient_bytes));
    draft_flag(draft, overlap,
               take_flag(draft, "zero_optimization.overlap_comm", overlap, stage == 3) &&
                   !sums_last);
    bool to_owners =
        !take_flag(draft, "zero_optimization.use_multi_rank_bucket_allreduce", whole, true);
    to_owners &= take_flag(draft, "zero_optimization.reduce_scatter", whole, true);
    to_owners &= take_flag(draft, "zero_optimization.contiguous_gradients", whole, true);
    if (to_owners && !sums_last)
        draft_flag(draft, whole, false);
    double elements =
        take_count(draft, "zero_optimization.reduce_bucket_size", "software.bucket_size", 0, 1e13);
    if (elements >= 0 || gradient_bytes > 2)
        draft_bytes(draft, "software.bucket_size",
                    (elements < 0 ? 5e8 : fmax(elements, 1)) * gradient_bytes);
}

/* No more is fetched ahead than may be live at once: partitioned_param_coordinator.py. */
static void read_prefetch(Draft *draft, double stage) {
    setting_rename(draft, "zero_optimization.prefetch_bucket_size",
                   "zero_optimization.stage3_prefetch_bucket_size");
    double prefetched = take_count(draft, "zero_optimization.stage3_prefetch_bucket_size",
                                   "software.sharded_bucket_size", 0, 1e13);
    double live =
        json_given_number(draft->settings, "zero_optimization.stage3_max_live_parameters");
    if (live >= 0 && live < (prefetched < 0 ? 5e7 : prefetched))
        prefetched = live;
    if (prefetched == 0 && stage == 3)
        draft_number(draft, "software.prefetch", 0);
    if (prefetched >= 0 && stage == 3)
        draft_bytes(draft, "software.sharded_bucket_size",
                    fmax(1, prefetched) * bytes_of(json_text(draft->workload, "precision")));
}

static void read_optimizer(Draft *draft) {
    const char *type = setting_text(draft, "optimizer.type", "adam");
    if (names_match(type, "muon"))
        draft_text(draft, "optimizer", "muon");
    else if (strcasestr(type, "one"))
        json_append_text(draft->assumed,
                         "%.60s is simulated as Adam: the real step sends fewer bytes.", type);
    else if (!strcasestr(type, "adam") && !names_match(type, "auto"))
        json_append_text(draft->assumed, "The optimizer, %.60s, is simulated as Adam.", type);
}

/* Our own section, which DeepSpeed passes over: the keys of a workload that a config cannot hold.
 */
static void read_facts(Draft *draft) {
    const cJSON *facts = setting_take(draft, "prerun");
    Error err;
    for (const cJSON *fact = cJSON_IsObject(facts) ? facts->child : NULL; fact; fact = fact->next)
        if (text_starts_with(fact->string, "imported") ||
            !json_set(draft->workload, fact->string, fact, &err))
            draft_refuse(draft, "prerun", "\"%.60s\" cannot be set; give a key of a workload",
                         fact->string);
}

static const struct {
    const char *paths, *usual, *words; /* the first two are globs */
} limits[] = {
    {"*.zero_hpz_partition_size", "1", "the real step sends less between nodes"},
    {"*.zero_quantized_*", NULL, "the real step sends fewer bytes"},
    {"*.offload_optimizer.ratio", "1", "the real step is faster and needs more GPU memory"},
    {"*.super_offload *.zenflow.topk_ratio", NULL,
     "the real step hides more of the offloaded update"},
    {"*.stage3_max_live_parameters *.stage3_max_reuse_distance", "1000000000 1e9",
     "weights are gathered for each pass, and freed after it"},
    {"*master_weights_and_grads *.bf16_optimizer_states", NULL,
     "the real optimizer state is smaller"},
    {"pipeline.stages", "1", "set workload.parallel.pp"},
    {"expert_parallel.autoep_size", "1", "set workload.parallel.ep"},
    {"activation_checkpointing.partition_activations activation_checkpointing.cpu_checkpointing",
     NULL, "if the code checkpoints activations, set workload.recompute"},
    {"curriculum_learning.enabled data_efficiency.enabled progressive_layer_drop.enabled", NULL,
     "early steps do less than the one simulated"},
    {"compile.deepcompile", NULL, "the real step may be faster"},
    {"sparse_attention.mode", NULL, "the real step does less attention"},
    {"compression_training.*.enabled hybrid_engine.enabled", NULL,
     "the step is that of plain training"},
    {"elasticity.enabled autotuning.enabled", NULL, "DeepSpeed may choose other batch sizes"},
};

/* Those that bear on no step, and the details of sections whose switch has words above. */
static const char harmless[] =
    "optimizer.params.* scheduler.* fp16.* bf16.* amp.* gradient_clipping prescale_gradients "
    "gradient_predivide_factor steps_per_print wall_clock_breakdown memory_breakdown dump_state "
    "log_level *_profiler.* tensorboard.* wandb.* comet.* csv_monitor.* comms_logger.* timers.* "
    "checkpoint.* nebula.* aio.* dataloader_drop_last zero_allow_untested_optimizer "
    "zero_force_ds_cpu_optimizer *_on_model_save *.elastic_checkpoint *.load_from_fp32_weights "
    "disable_allgather *.allgather_* *.sub_group_size *_persistence_threshold "
    "*.round_robin_gradients "
    "*.ignore_unused_parameters *.offload_*.* *.zenflow.* pipeline.* activation_checkpointing.* "
    "curriculum_learning.* data_efficiency.* progressive_layer_drop.* compression_training.* "
    "hybrid_engine.* elasticity.* autotuning.* sparse_attention.* *comment*";

static bool warn_of_limit(Draft *draft, const char *path, const cJSON *value) {
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (!name_is_among(path, limits[i].paths))
            continue;
        const char *text = json_as_text(draft->arena, value);
        if (setting_in_force(value, NULL) && !names_match(text, "auto") &&
            !name_is_among(text, limits[i].usual))
            json_append_text(draft->assumed, "%s is not simulated: %s.", path, limits[i].words);
        return true;
    }
    return false;
}

static void take_limits(Draft *draft, cJSON *object, const char *prefix) {
    for (cJSON *item = object->child, *next; item; item = next) {
        next = item->next;
        const char *path = arena_printf(draft->arena, "%.400s%.200s", prefix, item->string);
        if (cJSON_IsObject(item))
            take_limits(draft, item, arena_printf(draft->arena, "%s.", path));
        else if (warn_of_limit(draft, path, item))
            cJSON_Delete(cJSON_DetachItemViaPointer(object, item));
    }
}

bool deepspeed_read(Arena *arena, Source config, const cJSON **workload, Error *err) {
    Draft draft = draft_start(arena, config, "DeepSpeed config", "deepspeed", err);
    draft_need(&draft, "model");
    draft_need(&draft, "seq_len");
    if (trainer_may_add_precision(&draft))
        json_append_text(draft.assumed,
                         "The config enables no precision, so the job runs in fp32. If the Trainer "
                         "is given --bf16 or --fp16, set workload.precision to that.");
    read_batch(&draft);
    double gradient_bytes = read_precision(&draft);
    double stage = read_zero(&draft);
    read_exchange(&draft, stage, gradient_bytes);
    read_prefetch(&draft, stage);
    read_optimizer(&draft);
    for (const cJSON *need = draft.needs->child; need; need = need->next)
        draft_drop(&draft, need->valuestring); /* a default must not pass for what is asked for */
    read_facts(&draft);
    draft_forget_met_needs(&draft);
    take_limits(&draft, draft.settings, "");
    return settings_finish(&draft, harmless, workload);
}
