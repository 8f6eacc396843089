/* Flags that validate_args or TransformerConfig would refuse together are left out, and reading the
 * script back then lists them. */
#include <math.h>

#include "analysis/export/targets/megatron/script.h"

typedef struct {
    Launch *launch;
    const Training *training;
    Text *script;
    LIST(LaunchReason) reasons;
} Writing;

void script_add_flags(Text *script, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_printf(script, "    %s\n", arena_vprintf(script->arena, format, args));
    va_end(args);
}

void script_add_quoted(Text *script, const char *flag, const char *value) {
    text_printf(script, "    %s ", flag);
    text_add_shell_word(script, value);
    text_add(script, "\n");
}

#define ADD(writing, ...) script_add_flags((writing)->script, __VA_ARGS__)

/* A key that comes back otherwise, and means the same for this job. */
static void pass_over(Writing *w, const char *key, bool means_the_same) {
    if (means_the_same)
        *LIST_PUSH(w->launch->arena, &w->reasons) = (LaunchReason){key, NULL};
}

static bool has_sequence_parallel(const Training *training) {
    return training->parallel.tp > 1 &&
           (training->parallel.sequence_parallel || training->model.experts > 0);
}

static void write_chunks(Writing *w) {
    const Training *training = w->training;
    int pp = training->parallel.pp, count = pp * training->parallel.vpp;
    Text layout = {.arena = w->launch->arena};
    bool is_even = true;
    for (int i = 0; i < count; i++) {
        Chunk chunk = layout_chunk(training, i % pp, i / pp);
        is_even &= chunk.layer_count * count == training->model.layers;
        text_add(&layout, i > 0 ? "|" : "E");
        if (chunk.layer_count > 0)
            text_printf(&layout, "t*%d", chunk.layer_count);
    }
    for (int i = 0; i < training->mtp_layers; i++)
        text_add(&layout, "m");
    text_add(&layout, "L");
    if (!is_even)
        script_add_quoted(w->script, "--pipeline-model-parallel-layout", text_chars(&layout));
    else if (count > pp)
        ADD(w, "--num-virtual-stages-per-pipeline-rank %d", training->parallel.vpp);
}

static void write_pipeline(Writing *w) {
    const Training *training = w->training;
    const Parallel *p = &training->parallel;
    int micro_batches = w->launch->layout.micro_batches;
    if (!megatron_writes_hybrid(&training->model))
        write_chunks(w);
    if (p->vpp > 1 && p->pp > 2 && !training->software.overlap_pipeline)
        ADD(w, "--no-overlap-p2p-communication");
    if (p->vpp > 1 && micro_batches % p->pp != 0)
        launch_omit(
            w->launch,
            "Megatron-LM interleaves only a multiple of pp micro-batches, and this job has %d "
            "for pp %d: change workload.global_batch.",
            micro_batches, p->pp);
}

static void write_parallelism(Writing *w) {
    const Training *training = w->training;
    const Parallel *p = &training->parallel;
    ADD(w, "--tensor-model-parallel-size %d%s", p->tp,
        has_sequence_parallel(training) ? " --sequence-parallel" : "");
    if (has_sequence_parallel(training) && training->software.overlap_tp > 0)
        ADD(w, "--tp-comm-overlap");
    pass_over(w, "software.overlap_tp", !has_sequence_parallel(training));
    ADD(w, "--pipeline-model-parallel-size %d --context-parallel-size %d", p->pp, p->cp);
    if (p->pp > 1)
        write_pipeline(w);
    pass_over(w, "software.overlap_pipeline",
              p->pp == 1 || (p->vpp == 1 && !training_overlaps_sends(training)));
    if (p->order == ORDER_TP_CP_PP_DP && p->cp * p->ep == 1)
        ADD(w, "--use-tp-pp-dp-mapping");
}

static void write_dispatch(Writing *w) {
    const Training *training = w->training;
    const TrainingSoftware *software = &training->software;
    const Parallel *p = &training->parallel;
    bool is_deep = software->dispatch_by_node && !software->dispatch_by_gather && p->ep > 1;
    pass_over(w, "software.dispatch_by_node", p->ep == 1 || software->dispatch_by_gather);
    pass_over(w, "software.overlap_experts", p->ep == 1);
    pass_over(w, "software.dispatch_by_gather", training->model.experts == 0);
    if (training->model.experts == 0)
        return;
    ADD(w, "--expert-model-parallel-size %d --expert-tensor-parallel-size %d", p->ep,
        training->model.mlp_bias ? 1 : w->launch->layout.expert_tp);
    ADD(w,
        "--moe-grouped-gemm --moe-permute-fusion --moe-router-fusion --moe-token-dispatcher-type "
        "%s",
        is_deep                        ? "flex --moe-router-dtype fp32"
        : software->dispatch_by_gather ? "allgather"
                                       : "alltoall");
    if (software->overlap_experts && p->ep > 1 && (p->pp == 1 || p->vpp > 1) &&
        !software->dispatch_by_gather && training->recompute != RECOMPUTE_FULL &&
        precision_bytes(training->precision) <= 2)
        ADD(w, "--overlap-moe-expert-parallel-comm");
    if (training->expert_imbalance == 1)
        ADD(w, "# To force even routing, as simulated, in a benchmark: "
               "--moe-router-force-load-balancing");
}

static void write_sharding(Writing *w) {
    const Training *training = w->training;
    const Parallel *p = &training->parallel;
    const TrainingSoftware *software = &training->software;
    const Layout *layout = &w->launch->layout;
    if (p->zero > 0)
        ADD(w, "--use-distributed-optimizer");
    if (p->zero > 1)
        ADD(w,
            "--use-megatron-fsdp --data-parallel-sharding-strategy %s --ckpt-format fsdp_dtensor",
            p->zero == 2 ? "optim_grads" : "optim_grads_params");
    int instances = layout->dp * p->cp / layout->shard_ranks;
    if (p->zero > 0 && instances > 1 && layout->dp % instances == 0)
        ADD(w, "--num-distributed-optimizer-instances %d", instances);
    if (software->overlap_grad_reduce || p->zero > 1)
        ADD(w, "--overlap-grad-reduce%s",
            p->zero > 0 && software->overlap_param_gather ? " --overlap-param-gather" : "");
    pass_over(w, "software.overlap_param_gather", p->zero == 0 || p->zero == 3);
    if (training->offload != OFFLOAD_NONE && p->zero > 0 && training->optimizer == OPTIMIZER_ADAM)
        ADD(w, "--optimizer-cpu-offload --use-precision-aware-optimizer");
}

/* Megatron-LM's own bucket has 40M parameters, or 1M for each data-parallel rank. */
static void write_gradients(Writing *w) {
    const Training *training = w->training;
    const TrainingSoftware *software = &training->software;
    double bytes = training_gradient_bytes(training),
           ranks = w->launch->layout.dp * training->parallel.cp;
    Precision storage = training_storage(training);
    if (storage == PRECISION_BF16 && bytes == 2)
        ADD(w, "--grad-reduce-in-bf16%s",
            training->parallel.zero > 1 ? " --megatron-fsdp-main-grads-dtype bf16" : "");
    if (storage == PRECISION_FP16 && bytes == 4)
        ADD(w, "--accumulate-allreduce-grads-in-fp32");
    if (training_reduced_bytes(training) != bytes && training->parallel.zero > 1)
        ADD(w, "--megatron-fsdp-grad-comm-dtype %s", bytes == 4 ? "bf16" : "fp32");
    double bucket =
        software->bucket_bytes == 0
            ? 1e12
            : ceil(fmax(software->bucket_bytes, software->bucket_bytes_per_rank * ranks) / bytes);
    if (bucket != fmax(40e6, 1e6 * ranks))
        ADD(w, "--ddp-bucket-size %.0f", bucket);
    pass_over(w, "software.grad_precision", true);
    pass_over(w, "software.reduce_precision", training_reduced_bytes(training) == bytes);
    pass_over(w, "software.bucket_size", true);
    pass_over(w, "software.bucket_size_per_rank", true);
}

static void write_recompute(Writing *w) {
    const Training *training = w->training;
    const Model *model = &training->model;
    if (training->recompute == RECOMPUTE_FULL)
        ADD(w, "--recompute-granularity full --recompute-method %s --recompute-num-layers %d",
            recompute_method_names[training->recompute_method], training->recompute_num_layers);
    if (training->recompute != RECOMPUTE_SELECTIVE)
        return;
    Modules modules = training_selective_modules(training);
    modules &= ~(Modules)((model->kv_lora_rank == 0 ? MODULE_LATENT_UP : 0) |
                          (model->experts == 0 ? MODULE_MOE | MODULE_EXPERT_ACTIVATION : 0));
    Text names = {.arena = w->launch->arena};
    for (int i = 0; 1U << i <= MODULE_SHARED_EXPERTS; i++)
        if (modules & 1U << i)
            text_printf(&names, " %s", module_names[i]);
    if (names.length > 0)
        ADD(w, "--recompute-granularity selective --recompute-modules%s", text_chars(&names));
    pass_over(w, "recompute_modules", true);
}

static void write_recipe(Writing *w) {
    const Training *training = w->training;
    Precision precision = training->precision, storage = training_storage(training);
    if (precision_bytes(storage) == 2)
        ADD(w, "--%s%s", precision_names[storage],
            precision < PRECISION_FP8      ? ""
            : precision == PRECISION_FP8   ? " --fp8-format hybrid"
            : precision == PRECISION_MXFP8 ? " --fp8-format e4m3 --fp8-recipe mxfp8"
                                           : " --fp4-format e2m1");
    if (training->optimizer == OPTIMIZER_MUON && training->parallel.zero < 2)
        ADD(w, "--optimizer muon");
    if (training->mtp_layers > 0)
        ADD(w, "--mtp-num-layers %d", training->mtp_layers);
    if (training->attention == ATTENTION_EAGER)
        ADD(w, "--attention-backend unfused");
    if (training->attention == ATTENTION_FLASH_2)
        ADD(w, "--attention-backend flash --flash-attention-version 2");
    if (training->cuda_graphs && training->recompute != RECOMPUTE_FULL)
        ADD(w, "--cuda-graph-impl transformer_engine --te-rng-tracker");
    ADD(w, "--cross-entropy-loss-fusion%s",
        training->software.dropout ? "" : " --hidden-dropout 0 --attention-dropout 0");
    write_recompute(w);
}

static void write_batch(Writing *w) {
    const Training *training = w->training;
    const Layout *layout = &w->launch->layout;
    int batch = layout->micro_batches * training->micro_batch * layout->dp;
    ADD(w, "--seq-length %d --micro-batch-size %d --global-batch-size %d", training->seq_len,
        training->micro_batch, batch);
    ADD(w, "--train-iters %.0f --num-workers %d",
        training->train_tokens > 0 ? ceil(training->train_tokens / batch / training->seq_len) : 100,
        training->data_loader.workers);
}

static void write_start(const Writing *w) {
    const Training *training = w->training;
    text_add(w->script, "# Any arguments take the place of these: give the tokenizer, the data and "
                        "the optimizer's.\n"
                        "RUN=(--mock-data --tokenizer-type NullTokenizer --lr 3e-4 --eval-iters 0 "
                        "--eval-interval 1000)\n"
                        "if [ $# -gt 0 ]; then RUN=(\"$@\"); fi\n\n");
    text_add(w->script, training->parallel.zero > 1 ? "unset CUDA_DEVICE_MAX_CONNECTIONS\n"
                                                    : "export CUDA_DEVICE_MAX_CONNECTIONS=1\n");
    launch_add_torchrun(w->launch, w->script);
    text_printf(w->script,
                "pretrain_%s.py \"${MODEL[@]}\" \"${LAYOUT[@]}\" \"${STEP[@]}\" \"${RUN[@]}\"\n",
                megatron_writes_hybrid(&training->model) ? "hybrid"
                : training->model.encoder_only           ? "bert"
                                                         : "gpt");
}

static const LaunchReason reasons[] = {
    {"parallel.schedule", "Megatron-LM's pipeline is 1f1b"},
    {"parallel.order", "Megatron-LM has tp-cp-dp-pp and, with no cp or ep, tp-cp-pp-dp"},
    {"parallel.sequence_parallel", "Megatron-LM needs it for experts beside tensor parallelism"},
    {"parallel.shard_group", "a group holds whole context-parallel groups"},
    {"precision", "Megatron-LM has no flag for tf32"},
    {"offload", "Megatron-LM offloads only a distributed Adam"},
    {"optimizer", "Megatron-LM does not combine Muon with FSDP"},
    {"attention", "Transformer Engine chooses among the fused kernels"},
    {"cuda_graphs", "Megatron-LM does not combine graphs of layers with full recomputation"},
    {"mtp_layers", "Megatron-LM does not combine them with learned positions"},
    {"parallel.expert_tp", "Megatron-LM does not split experts that have biases"},
    {"lora", "Megatron-LM trains all the weights"},
    {"software.overlap_grad_reduce", "Megatron-FSDP always overlaps"},
    {"software.overlap_param_gather", "Megatron-LM has it only with overlap_grad_reduce"},
    {"software.overlap_pipeline",
     "Megatron-LM overlaps sends only when interleaved, and always with pp 2"},
    {"software.overlap_experts",
     "it needs 16 bits, all-to-all dispatch, no full recomputation, and vpp above 1 in a pipeline"},
    {0},
};

static bool write_megatron(Launch *launch, Error *err) {
    Training training = *launch->training;
    training.parallel.schedule = SCHEDULE_1F1B;
    if (training.model.learned_positions > 0)
        training.mtp_layers = 0;
    Writing w = {launch, &training, launch_commented_file(launch, "train.sh"), {0}};
    text_add(w.script, "# Run it from Megatron-LM's folder.\nMODEL=(\n");
    megatron_write_model(&training, w.script);
    text_add(w.script, ")\nLAYOUT=(\n");
    write_parallelism(&w);
    write_dispatch(&w);
    write_sharding(&w);
    write_gradients(&w);
    text_add(w.script, ")\nSTEP=(\n");
    write_batch(&w);
    write_recipe(&w);
    text_add(w.script, ")\n");
    write_start(&w);
    launch_add_fact(w.script, "model.name",
                    json_adopt(launch->arena, cJSON_CreateString(training.model.name)));
    megatron_compare_models(launch, w.script);
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        *LIST_PUSH(launch->arena, &w.reasons) = reasons[i];
    return launch_read_back(launch, w.reasons.items, err);
}

const LaunchTarget megatron_target = {
    .name = "megatron",
    .title = "Megatron-LM",
    .kind = KIND_TRAINING,
    .profiles = (const char *const[]){"megatron-core", "megatron-2023", "megatron-2022",
                                      "megatron-2021", NULL},
    .file_names = (const char *const[]){"train.sh", NULL},
    .how_to_start =
        "Run train.sh on each node, from Megatron-LM's folder. It trains on mock data, unless "
        "you give it the flags for a tokenizer, the data and the learning rate.",
    .write = write_megatron,
};
