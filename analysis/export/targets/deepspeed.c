/* Keys: runtime/config.py and runtime/zero/config.py in DeepSpeed. The script's flags are those of
 * Hugging Face's Trainer, and of its example run_clm.py. */
#include <math.h>
#include <string.h>

#include "analysis/export/launch.h"
#include "workloads/import/known_models.h"

static cJSON *section(cJSON *parent, const char *name) {
    return cJSON_AddObjectToObject(parent, name);
}

static void write_types(const Training *training, cJSON *config) {
    const char *type = precision_names[training_storage(training)];
    bool is_narrow = precision_bytes(training_storage(training)) == 2;
    bool casts = is_narrow && training->software.autocast;
    if (casts) {
        cJSON *autocast = section(config, "torch_autocast");
        cJSON_AddTrueToObject(autocast, "enabled");
        cJSON_AddStringToObject(autocast, "dtype",
                                strcmp(type, "bf16") == 0 ? "bfloat16" : "float16");
    } else if (is_narrow) {
        cJSON_AddTrueToObject(section(config, type), "enabled");
    }
    bool may_widen = training->parallel.zero > 0 || strcmp(type, "bf16") == 0;
    if (is_narrow && !casts && may_widen && training_gradient_bytes(training) == 4)
        cJSON_AddStringToObject(section(config, "data_types"), "grad_accum_dtype", "fp32");
    if ((training_reduced_bytes(training) == 2) != is_narrow)
        cJSON_AddStringToObject(config, "communication_data_type", is_narrow ? "fp32" : "bf16");
}

static void offload(cJSON *zero, const char *name) {
    cJSON *part = section(zero, name);
    cJSON_AddStringToObject(part, "device", "cpu");
    cJSON_AddTrueToObject(part, "pin_memory");
}

static void write_zero(const Launch *launch, cJSON *config) {
    const Training *training = launch->training;
    const TrainingSoftware *software = &training->software;
    int stage = training->parallel.zero, copies = launch->layout.dp * training->parallel.cp;
    cJSON *zero = JSON_ADD_NUMBERS(section(config, "zero_optimization"), {"stage", stage});
    if (stage == 0)
        return;
    cJSON_AddBoolToObject(zero, "overlap_comm", software->overlap_grad_reduce);
    double bucket = fmax(software->bucket_bytes, software->bucket_bytes_per_rank * copies);
    if (software->bucket_bytes > 0)
        JSON_ADD_NUMBERS(zero,
                         {"reduce_bucket_size", ceil(bucket / training_gradient_bytes(training))});
    if (stage < 3 && !software->all_reduce_buckets)
        cJSON_AddFalseToObject(zero, "use_multi_rank_bucket_allreduce");
    double gathered =
        ceil(software->sharded_bucket_bytes / precision_bytes(training_storage(training)));
    if (stage == 3 && (gathered > 0 || software->prefetch == 0))
        JSON_ADD_NUMBERS(zero,
                         {"stage3_prefetch_bucket_size", software->prefetch > 0 ? gathered : 0});
    if (stage == 3 && launch->layout.shard_ranks < copies)
        JSON_ADD_NUMBERS(zero, {"mics_shard_size", launch->layout.shard_ranks});
    if (training->offload != OFFLOAD_NONE)
        offload(zero, "offload_optimizer");
    if (training->offload == OFFLOAD_ALL)
        offload(zero, "offload_param");
}

/* A config has no key for these, but does not stand in their way. */
static void leave_to_program(Launch *launch) {
    const Training *training = launch->training;
    const Parallel *p = &training->parallel;
    bool is_plain =
        training->recompute == RECOMPUTE_NONE ||
        (training->recompute == RECOMPUTE_FULL && training->recompute_method == RECOMPUTE_UNIFORM &&
         training->recompute_num_layers == 1);
    const struct {
        const char *key;
        bool is_own_work;
    } rows[] = {
        {"recompute", !is_plain},
        {"recompute_modules", training->recompute == RECOMPUTE_SELECTIVE},
        {"recompute_method", !is_plain},
        {"recompute_num_layers", !is_plain},
        {"attention", training->attention != ATTENTION_SDPA},
        {"lora", training->lora.rank > 0},
        {"mtp_layers", training->mtp_layers > 0},
        {"parallel.pp", p->pp > 1},
        {"parallel.first_stage_layers", true},
        {"parallel.last_stage_layers", true},
        {"parallel.cp", p->cp > 1},
        {"parallel.ep", p->ep > 1},
        {"parallel.expert_tp", p->ep > 1},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const cJSON *value = json_given(training->source.json, rows[i].key);
        if (value)
            json_add_copy(launch->facts, rows[i].key, value);
        if (value && rows[i].is_own_work)
            launch_omit(launch,
                        "workload.%s is %s: a config has no key for it, so the training program "
                        "must see to it.",
                        rows[i].key, json_print(launch->arena, value, false));
    }
    if (p->pp > 1 && p->zero > 1)
        launch_omit(
            launch,
            "DeepSpeed's pipeline does not run with ZeRO 2 or 3: lower workload.parallel.zero.");
}

static void write_script(Launch *launch) {
    const Training *training = launch->training;
    const char *hub = known_model_names(launch->arena, &training->model).hub;
    Precision storage = training_storage(training);
    Text *script = launch_commented_file(launch, "train.sh");
    text_add(script, "# PROGRAM is any that takes the flags of Hugging Face's Trainer. The "
                     "arguments go to it, as in\n"
                     "#   train.sh --dataset_name NAME --output_dir FOLDER\n");
    launch_add_torchrun(launch, script);
    text_printf(script,
                "\"${PROGRAM:-run_clm.py}\" --deepspeed \"$(dirname \"$0\")/ds_config.json\" "
                "--do_train \\\n"
                "    --per_device_train_batch_size %d --gradient_accumulation_steps %d "
                "--block_size %d \\\n    ",
                training->micro_batch, launch->layout.micro_batches, training->seq_len);
    if (precision_bytes(storage) == 2 && !training->software.autocast)
        text_printf(script, "--%s True ", precision_names[storage]);
    if (training->recompute == RECOMPUTE_FULL)
        text_add(script, "--gradient_checkpointing True ");
    if (hub)
        text_printf(script, "--model_name_or_path %s ", hub);
    else
        launch_omit(launch,
                    "A config names no model: give train.sh yours, as --model_name_or_path.");
    text_add(script, "\"$@\"\n");
}

static void print_config(Text *file, const cJSON *config) {
    file->length = 0;
    text_printf(file, "%s\n", text_trimmed(file->arena, json_print(file->arena, config, true)));
}

static bool write_deepspeed(Launch *launch, Error *err) {
    const Training *training = launch->training;
    const Layout *layout = &launch->layout;
    int stage = training->parallel.zero;
    cJSON *config = json_new_object(launch->arena);
    cJSON_AddStringToObject(config, "comment",
                            LAUNCH_MARK ". DeepSpeed passes over the section prerun.");
    JSON_ADD_NUMBERS(
        config,
        {"train_batch_size", (double)layout->micro_batches * training->micro_batch * layout->dp},
        {"train_micro_batch_size_per_gpu", training->micro_batch},
        {"gradient_accumulation_steps", layout->micro_batches});
    write_types(training, config);
    write_zero(launch, config);
    if (training->parallel.tp > 1)
        JSON_ADD_NUMBERS(section(config, "tensor_parallel"),
                         {"autotp_size", training->parallel.tp});
    if (training->optimizer == OPTIMIZER_MUON)
        cJSON_AddStringToObject(section(config, "optimizer"), "type", "Muon");
    launch->facts = section(config, "prerun");
    json_add_copy(launch->facts, "model",
                  launch_model_json(launch->arena, training->model_source, &training->model));
    JSON_ADD_NUMBERS(launch->facts, {"seq_len", training->seq_len});
    leave_to_program(launch);
    Text *file = launch_file(launch, "ds_config.json");
    print_config(file, config);
    write_script(launch);

    bool is_alone = layout->dp * training->parallel.cp == 1;
    const char *sums_last = stage == 0
                                ? "without ZeRO, gradients are summed after the backward pass"
                                : "under ZeRO 1, fp32 gradients of bf16 weights are all-reduced "
                                  "after the backward pass";
    const LaunchReason reasons[] = {
        {"precision", "a config has fp32, fp16 and bf16"},
        {"offload", "DeepSpeed offloads only under ZeRO"},
        {"parallel.vpp", "DeepSpeed's pipeline is a plain 1f1b"},
        {"parallel.schedule", "DeepSpeed's pipeline is a plain 1f1b"},
        {"parallel.sequence_parallel", "AutoTP does not split the sequence"},
        {"parallel.shard_group", "DeepSpeed has groups only under ZeRO 3"},
        {"software.overlap_grad_reduce", is_alone ? NULL : sums_last},
        {"software.grad_precision", stage > 0 && !training->software.autocast
                                        ? NULL
                                        : "DeepSpeed does not combine these types"},
        {"software.reduce_precision", NULL},
        {"software.bucket_size", stage == 3 ? NULL : "without ZeRO, a bucket has 500M gradients"},
        {"software.all_reduce_buckets", stage == 1 && !is_alone ? sums_last : NULL},
        {"software.sharded_bucket_size",
         stage < 3 ? NULL : "DeepSpeed gathers by size, not by layer"},
        {0},
    };
    bool is_read = launch_read_back(launch, reasons, err);
    print_config(file, config);
    return is_read;
}

const LaunchTarget deepspeed_target = {
    .name = "deepspeed",
    .title = "DeepSpeed",
    .kind = KIND_TRAINING,
    .profiles = (const char *const[]){"deepspeed", "deepspeed-2021", "transformers", NULL},
    .file_names = (const char *const[]){"ds_config.json", "train.sh", NULL},
    .how_to_start = "Give ds_config.json to your own program, or run train.sh on each node beside "
                    "run_clm.py of transformers, with the flags for the data and the output.",
    .write = write_deepspeed,
};
