/* Keys: torchtitan/config/job_config.py, as of release 0.2.2. Each key whose default would change
 * the job is written. */
#include <math.h>

#include "analysis/export/launch.h"
#include "workloads/import/known_models.h"

static const char *truth(bool value) {
    return value ? "true" : "false";
}

static const char *converters(const Training *training) {
    bool experts = training->model.experts > 0;
    if (training->precision == PRECISION_FP8)
        return experts ? "\"quantize.linear.float8\", \"quantize.grouped_mm.float8\""
                       : "\"quantize.linear.float8\"";
    if (training->precision < PRECISION_FP8)
        return "";
    return experts ? "\"quantize.linear.mx\", \"quantize.grouped_mm.mx\""
                   : "\"quantize.linear.mx\"";
}

/* What the code of each model in torchtitan/models refuses. */
static void check_model(Launch *launch, const char *name) {
    const Training *training = launch->training;
    const Parallel *p = &training->parallel;
    bool deepseek = names_match(name, "deepseek_v3"), gpt_oss = names_match(name, "gpt_oss");
    bool qwen = names_match(name, "qwen3");
    bool deepep = p->ep > 1 && training->software.dispatch_by_node;
    const struct {
        bool applies;
        const char *what, *key;
    } limits[] = {
        {p->pp > 1 && (qwen || gpt_oss), "pipeline", "parallel.pp=1"},
        {p->cp > 1 && (deepseek || gpt_oss), "context parallelism", "parallel.cp=1"},
        {p->tp > 1 && deepseek && training->precision == PRECISION_FP8, "tensor parallelism in fp8",
         "parallel.tp=1"},
        {deepep && (qwen || gpt_oss), "DeepEP", "software.dispatch_by_node=false"},
        {deepep && p->tp > 1 && launch->layout.expert_tp == p->tp, "DeepEP for split experts",
         "parallel.expert_tp=1"},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (limits[i].applies)
            launch_omit(launch, "torchtitan 0.2.2 has no %s with %s. Add it, or set workload.%s.",
                        limits[i].what, name, limits[i].key);
}

static void write_model(Launch *launch, Text *toml) {
    const Training *training = launch->training;
    ModelNames names = known_model_names(launch->arena, &training->model);
    if (!names.flavor) {
        launch_omit(launch,
                    "torchtitan has no model of this shape. Add one to it, and put its name "
                    "and flavor in job.toml.");
        launch_add_fact(toml, "model",
                        launch_model_json(launch->arena, training->model_source, &training->model));
    } else {
        check_model(launch, names.name);
    }
    text_printf(toml, "\n[model]\nname = \"%s\"\nflavor = \"%s\"\nconverters = [%s]\n",
                names.flavor ? names.name : "custom", names.flavor ? names.flavor : "custom",
                converters(training));
    if (training->precision < PRECISION_FP8)
        return;
    const char *recipe = training->precision == PRECISION_FP8 ? "float8" : "mx";
    text_printf(toml, "\n[quantize.linear.%s]\nfilter_fqns = [\"output\"%s]\n", recipe,
                training->model.experts > 0 ? ", \"router.gate\"" : "");
    if (training->model.experts > 0)
        text_printf(toml, "\n[quantize.grouped_mm.%s]\nfqns = [\"experts\"]\n", recipe);
}

/* The data-parallel ranks that shard one copy, beside the context-parallel ones, which always do.
 * Unsharded replicas cannot be combined with any other parallelism. */
static int shard_degree(const Launch *launch) {
    const Parallel *p = &launch->training->parallel;
    const Layout *layout = &launch->layout;
    if (p->zero == 0)
        return layout->dp == launch->gpus && p->ep == 1 && launch->training->offload == OFFLOAD_NONE
                   ? 1
                   : layout->dp;
    bool whole = layout->shard_ranks % p->cp == 0 && layout->shard_ranks * p->tp % p->ep == 0;
    return whole && (layout->shard_ranks > 1 || layout->dp == launch->gpus)
               ? layout->shard_ranks / p->cp
               : layout->dp;
}

static void write_training(Launch *launch, Text *toml) {
    const Training *training = launch->training;
    const Layout *layout = &launch->layout;
    bool wide = precision_bytes(training->precision) > 2;
    int passes = training->parallel.pp > 1 ? layout->micro_batches : 1;
    text_printf(toml,
                "\n[training]\nseq_len = %d\nlocal_batch_size = %d\nglobal_batch_size = %d\n"
                "mixed_precision_param = \"%s\"\n",
                training->seq_len, training->micro_batch * passes,
                layout->micro_batches * training->micro_batch * layout->dp,
                wide ? "float32" : "bfloat16");
    if (training->train_tokens > 0)
        text_printf(toml, "steps = %.0f\n",
                    ceil(training->train_tokens / layout->global_batch / training->seq_len));
    if (training->offload != OFFLOAD_NONE)
        text_add(toml, "enable_cpu_offload = true\n");
    if (!wide && layout->dp * training->parallel.cp == 1 && launch->gpus > 1) {
        text_add(toml, "dtype = \"bfloat16\"\n");
        launch_omit(launch, "The optimizer's state is in bf16, not fp32: with nothing to shard, "
                            "torchtitan has no mixed precision.");
    }
    text_printf(toml, "\n[training.dataloader]\nnum_workers = %d\npin_memory = %s\n",
                training->data_loader.workers, truth(training->data_loader.pinned_memory));
}

static const char *schedule_name(const Parallel *p) {
    if (p->schedule == SCHEDULE_DUALPIPE)
        return "DualPipeV";
    if (p->schedule == SCHEDULE_GPIPE)
        return p->vpp > 1 ? "LoopedBFS" : "GPipe";
    if (p->vpp == 1)
        return "1F1B";
    return p->schedule == SCHEDULE_ZERO_BUBBLE ? "InterleavedZeroBubble" : "Interleaved1F1B";
}

static void write_chunks(const Training *training, Text *toml) {
    const Parallel *p = &training->parallel;
    text_add(toml, "module_fqns_per_model_part = [\n");
    for (int i = 0; i < p->pp * p->vpp; i++) {
        Chunk chunk = layout_chunk(training, i % p->pp, i / p->pp);
        text_printf(toml, "    [%s", chunk.embeds ? "\"tok_embeddings\", " : "");
        for (int layer = 0; layer < chunk.layer_count; layer++)
            text_printf(toml, "\"layers.%d\", ", chunk.first_layer + layer);
        text_add(toml, chunk.predicts ? "\"norm\", \"output\", " : "");
        toml->length -= toml->chars[toml->length - 1] == ' ' ? 2 : 0;
        text_add(toml, "],\n");
    }
    text_add(toml, "]\n");
}

/* PyTorch's pipelining/schedules.py. */
static void check_micro_batches(Launch *launch) {
    const Parallel *p = &launch->training->parallel;
    int count = launch->layout.micro_batches, rounds = count > p->pp ? count / p->pp : 1;
    if (p->schedule == SCHEDULE_GPIPE || p->schedule == SCHEDULE_DUALPIPE)
        return;
    if (p->vpp == 1 ? count < p->pp : count % rounds != 0)
        launch_omit(launch,
                    "PyTorch's %s schedule refuses %d micro-batches on %d stages. Make "
                    "workload.global_batch a multiple of %d.",
                    schedule_name(p), count, p->pp,
                    p->pp * launch->training->micro_batch * launch->layout.dp);
}

static void write_pipeline(Launch *launch, Text *toml) {
    const Training *training = launch->training;
    text_printf(toml,
                "pipeline_parallel_schedule = \"%s\"\npipeline_parallel_microbatch_size = %d\n",
                schedule_name(&training->parallel), training->micro_batch);
    if (training->parallel.schedule != SCHEDULE_DUALPIPE)
        write_chunks(training, toml);
    else if (training->recompute != RECOMPUTE_NONE) /* it refuses the two together */
        text_add(toml, "pipeline_parallel_expert_parallel_overlap = false\n");
    check_micro_batches(launch);
}

static void write_parallelism(Launch *launch, Text *toml) {
    const Training *training = launch->training;
    const Parallel *p = &training->parallel;
    int shard = shard_degree(launch);
    bool keeps = p->zero < 3 && training->offload == OFFLOAD_NONE;
    bool always = p->pp > 1 && training_gathers_every_pass(training);
    text_printf(toml,
                "\n[parallelism]\ndata_parallel_replicate_degree = %d\n"
                "data_parallel_shard_degree = %d\nfsdp_reshard_after_forward = \"%s\"\n"
                "tensor_parallel_degree = %d\ncontext_parallel_degree = %d\n",
                launch->layout.dp / shard, shard,
                keeps    ? "never"
                : always ? "always"
                         : "default",
                p->tp, p->cp);
    if (p->tp > 1 && training->software.overlap_tp > 0 && training->software.fusion == FUSION_FULL)
        text_add(toml, "enable_async_tensor_parallel = true\n");
    if (p->ep > 1)
        text_printf(toml,
                    "expert_parallel_degree = %d\nexpert_tensor_parallel_degree = %d\n"
                    "expert_parallel_comm_backend = \"%s\"\n",
                    p->ep, launch->layout.expert_tp == p->tp ? p->tp : 1,
                    training->software.dispatch_by_node ? "deepep" : "standard");
    text_printf(toml, "pipeline_parallel_degree = %d\n", p->pp);
    if (p->pp > 1)
        write_pipeline(launch, toml);
}

static void write_recompute(const Training *training, Text *toml) {
    const Parallel *p = &training->parallel;
    bool block =
        training->recompute == RECOMPUTE_FULL && training->recompute_method == RECOMPUTE_BLOCK;
    int period = ceil_div(training->model.layers, p->pp * p->vpp) / training->recompute_num_layers;
    text_add(toml, "\n[activation_checkpoint]\n");
    if (block && period > 1)
        text_printf(toml, "mode = \"selective\"\nselective_ac_option = \"%d\"\n", period);
    else
        text_printf(toml, "mode = \"%s\"\n%s", recompute_names[training->recompute],
                    training->recompute == RECOMPUTE_SELECTIVE ? "selective_ac_option = \"op\"\n"
                                                               : "");
}

static const LaunchReason reasons[] = {
    {"parallel.zero", "torchtitan has FSDP, or plain replicas with no other parallelism"},
    {"parallel.shard_group", "a group holds whole context- and expert-parallel groups"},
    {"parallel.sequence_parallel", "torchtitan's tensor parallelism always has it"},
    {"parallel.schedule", "PyTorch's zero-bubble and DualPipe schedules take two chunks a stage"},
    {"parallel.vpp", "DualPipeV takes two chunks a stage"},
    {"parallel.order", "torchtitan has one order of ranks"},
    {"parallel.expert_tp", "torchtitan splits an expert by tp, or not at all"},
    {"precision", "torchtitan trains in fp32, bf16, fp8 or mxfp8"},
    {"offload", "only FSDP offloads, and then the weights too"},
    {"recompute_modules", "torchtitan's selective checkpointing has a rule of its own"},
    {"recompute_method", "torchtitan recomputes every layer, or one in so many"},
    {"recompute_num_layers", "torchtitan recomputes every layer, or one in so many"},
    {"attention", "torchtitan leaves the kernel to PyTorch"},
    {"software.selective_products", "torchtitan's selective checkpointing has a rule of its own"},
    {"software.overlap_experts", "torchtitan overlaps them under DualPipeV, without recomputation"},
    {"software.grad_precision", "torchtitan reduces gradients in fp32"},
    {0},
};

static bool write_torchtitan(Launch *launch, Error *err) {
    const Training *training = launch->training;
    Text *toml = launch_commented_file(launch, "job.toml");
    write_model(launch, toml);
    write_training(launch, toml);
    write_parallelism(launch, toml);
    write_recompute(training, toml);
    text_printf(toml, "\n[compile]\nenable = %s\n",
                truth(training->software.fusion == FUSION_FULL));
    if (training->model.experts > 0 && training->expert_imbalance == 1)
        text_add(toml, "\n# To force even routing, as simulated, in a benchmark:\n"
                       "# [debug]\n# moe_force_load_balance = true\n");

    Text *script = launch_commented_file(launch, "train.sh");
    text_add(script, "# Run it from torchtitan's folder. Its arguments go to torchtitan, as in\n"
                     "#   train.sh --model.hf_assets_path TOKENIZER --training.dataset c4\n");
    launch_add_torchrun(launch, script);
    text_add(script,
             "-m torchtitan.train --job.config_file \"$(dirname \"$0\")/job.toml\" \"$@\"\n");
    return launch_read_back(launch, reasons, err);
}

const LaunchTarget torchtitan_target = {
    .name = "torchtitan",
    .title = "torchtitan",
    .kind = KIND_TRAINING,
    .profiles = (const char *const[]){"pytorch-compile", "pytorch-fsdp", "pytorch-ddp", NULL},
    .file_names = (const char *const[]){"job.toml", "train.sh", NULL},
    .how_to_start =
        "Run train.sh on each node, from torchtitan's folder. Give it the tokenizer and "
        "the data, as in --model.hf_assets_path FOLDER --training.dataset c4.",
    .write = write_torchtitan,
};
