/* The batch, recomputation, precisions, kernels and overlaps. */
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "workloads/import/megatron/parts.h"
#include "workloads/training/workload.h"

/* "0:768 250B:1536": the batch from so many tokens on. Returns the last, or -1 when there is none.
 */
static double scheduled_batch(Draft *draft) {
    static const char flag[] = "step-batch-size-schedule";
    const char *schedule = argument_text(draft, flag),
               *last = schedule ? strrchr(schedule, ':') : NULL;
    double batch = -1;
    if (schedule && !(last && number_scan(last + 1, &batch) && batch >= 1))
        argument_refuse(draft, flag, schedule, "a schedule such as \"0:768 250B:1536\"");
    else if (schedule && last != strchr(schedule, ':'))
        json_append_text(draft->assumed,
                         "--%s changes the batch as the run goes on. Its last, %.0f, is simulated, "
                         "unless workload.global_batch is set.",
                         flag, batch);
    return batch;
}

static void read_batch(Draft *draft) {
    double seq_len = argument_carry_needed(draft, "seq-length", "seq_len");
    argument_carry(draft, "micro-batch-size", "micro_batch");
    double batch = argument_number(draft, "global-batch-size", -1), last = scheduled_batch(draft);
    batch = last > 0 ? last : batch;
    if (batch < 0)
        cJSON_AddNumberToObject(draft->imported, "accumulation_steps", 1);
    else
        draft_number(draft, "global_batch", batch);
    if (argument_text(draft, "rampup-batch-size") && last < 0)
        json_append_text(draft->assumed, "--rampup-batch-size starts the run on smaller batches. "
                                         "The full batch is simulated.");
    /* Megatron-DeepSpeed stops at whichever limit comes first. */
    double steps = argument_number_if_any(draft, "train-iters", 0);
    double tokens =
        argument_number_if_any(draft, "train-samples", steps * fmax(batch, 0)) * seq_len;
    double limit = argument_number_if_any(draft, "train-tokens", 0);
    tokens = limit > 0 && (tokens <= 0 || limit < tokens) ? limit : tokens;
    if (tokens > 0 && tokens <= 1e18)
        draft_number(draft, "train_tokens", tokens);
    else if (steps > 0 && batch < 0)
        cJSON_AddNumberToObject(draft->imported, "steps", steps);
    double workers = argument_number_if_any(draft, "num-workers", -1);
    if (workers >= 0)
        draft_number(draft, "data_loader.workers", workers);
}

/* "mlp moe", or "['mlp', 'moe']" in the printed table. --moe-layer-recompute adds to them. */
static void read_recomputed_modules(Draft *draft, bool with_moe) {
    const char *given = argument_text(draft, "recompute-modules");
    if (!given && !with_moe)
        return;
    char *names = arena_printf(draft->arena, "%s%s", given ? given : "core_attn",
                               with_moe ? " moe" : ""),
         *rest;
    cJSON *list = cJSON_AddArrayToObject(draft->workload, "recompute_modules");
    for (char *name = strtok_r(names, " ,'[])", &rest); name;
         name = strtok_r(NULL, " ,'[])", &rest)) {
        if (name_index(name, module_names) < 0)
            argument_refuse(draft, "recompute-modules", name,
                            names_text(draft->arena, module_names));
        json_append_text(list, "%s", name);
    }
}

/* Each flag has had other names in earlier releases and in Megatron-DeepSpeed. */
static void read_recomputed_layers(Draft *draft, bool old_switch) {
    bool block =
        argument_is(draft, "activations-checkpoint-method", "block", "uniform block", false);
    block = argument_is(draft, "recompute-method", "block", "uniform block", block);
    double layers = argument_number(draft, "recompute-num-layers", 1);
    layers = argument_number(draft, "activations-checkpoint-num-layers", layers);
    if (old_switch)
        layers = argument_number(draft, "checkpoint-num-layers", layers);
    if (block && layers == 0) {
        draft_text(draft, "recompute", "none");
    } else if (block || layers != 1) {
        draft_text(draft, "recompute_method", block ? "block" : "uniform");
        draft_number(draft, "recompute_num_layers", layers);
    }
}

static void read_recompute(Draft *draft) {
    const char *granularity = argument_text(draft, "recompute-granularity");
    bool old_switch = argument_switch(draft, "checkpoint-activations", false);
    bool with_moe = argument_switch(draft, "moe-layer-recompute", false);
    if (argument_switch(draft, "recompute-activations", false) || with_moe)
        granularity = "selective";
    if (!granularity)
        granularity = old_switch || json_at(draft->settings, "activations-checkpoint-method")
                          ? "full"
                          : "none";
    draft_text(draft, "recompute", granularity);
    if (names_match(granularity, "selective"))
        read_recomputed_modules(draft, with_moe);
    else if (names_match(granularity, "full"))
        read_recomputed_layers(draft, old_switch);
}

static const char *precision_of(Draft *draft) {
    bool fp4 = argument_text(draft, "fp4-format") != NULL;
    fp4 |= argument_switch(draft, "fp4", false);
    bool fp8 = argument_text(draft, "fp8-format") != NULL;
    fp8 |= argument_switch(draft, "fp8-hybrid", false);
    fp8 |= argument_switch(draft, "fp8-e4m3", false);
    fp8 |= argument_switch(draft, "fp8", false);
    bool bf16 = argument_switch(draft, "bf16", false), fp16 = argument_switch(draft, "fp16", false);
    if (fp4)
        return "fp4";
    if (fp8)
        return argument_is(draft, "fp8-recipe", "mxfp8", NULL, false) ? "mxfp8" : "fp8";
    return bf16 ? "bf16" : fp16 ? "fp16" : "fp32";
}

static void read_recipe(Draft *draft) {
    draft_text(draft, "precision", precision_of(draft));
    double mtp_layers = argument_number(draft, "mtp-num-layers", 0);
    if (mtp_layers > 0)
        draft_number(draft, "mtp_layers", mtp_layers);
    argument_carry(draft, "lora-rank", "lora.rank"); /* of the programs built on it */
    const char *optimizer = argument_text(draft, "optimizer");
    if (optimizer && (names_match(optimizer, "muon") || names_match(optimizer, "dist_muon")))
        draft_text(draft, "optimizer", "muon");
    else if (optimizer && !names_match(optimizer, "adam"))
        json_append_text(draft->assumed, "--optimizer is not simulated: it is taken as Adam.");
    if (optimizer && names_match(optimizer, "dist_muon") &&
        json_number(draft->workload, "parallel.zero") == 0)
        draft_number(draft, "parallel.zero", 1);
}

static void read_kernels(Draft *draft) {
    static const char *const flash_flags[] = {"use-flash-attn", "use-flash-attn-v1",
                                              "use-flash-attn-v2", "use-flash-attn-triton",
                                              "use-flash-attn-builder"};
    bool flash = false;
    for (size_t i = 0; i < COUNT_OF(flash_flags); i++)
        flash |= argument_switch(draft, flash_flags[i], false);
    bool unfused = name_is_among(json_text(draft->settings, "attention-backend"), "*local");
    unfused |=
        argument_is(draft, "attention-backend", "unfused", "flash fused unfused local auto", false);
    unfused |= argument_is(draft, "transformer-impl", "local", NULL, false) && !flash;
    bool is_second = argument_number(draft, "flash-attention-version", 3) == 2;
    draft_text(draft, "attention", unfused ? "eager" : is_second ? "flash-2" : "flash");
    bool graphs = !argument_is(draft, "cuda-graph-impl", "none", NULL, true);
    graphs |= argument_switch(draft, "external-cuda-graph", false);
    if (argument_switch(draft, "enable-cuda-graph", false) || graphs)
        draft_flag(draft, "cuda_graphs", true);
    bool on_scores = argument_number(draft, "attention-dropout", 0.1) > 0 && unfused;
    draft_flag(draft, "software.dropout",
               argument_number(draft, "hidden-dropout", 0.1) > 0 || on_scores);
}

/* Megatron-LM has these off by default, and the profile's kernels are fused throughout. */
static void note_missing_fusions(Draft *draft) {
    static const char *const flags[] = {"cross-entropy-loss-fusion", "moe-permute-fusion",
                                        "moe-router-fusion"};
    bool has_experts = json_at(draft->workload, "parallel.expert_tp") != NULL;
    Text missing = {.arena = draft->arena};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (!argument_switch(draft, flags[i], false) && (i == 0 || has_experts))
            text_printf(&missing, "%s--%s", missing.length > 0 ? ", " : "", flags[i]);
    if (missing.length > 0 &&
        names_match(json_text(draft->workload, "software.base"), "megatron-core"))
        json_append_text(draft->assumed,
                         "The step is simulated as if these were on: %s. The real one is slower, "
                         "and may need more memory; workload.software.fusion=partial unfuses "
                         "these kernels and some others.",
                         text_chars(&missing));
}

/* Megatron-LM does not start without --seq-length, so a program that does is built on it, as
 * ms-swift and slime are, and has defaults of its own. */
static bool has_own_defaults(const Draft *draft, const Arguments *arguments) {
    return arguments->is_launch &&
           !arguments_have(draft->settings, "seq-length use-checkpoint-args") &&
           !name_is_among(json_text(draft->settings, "script"), megatron_program.programs);
}

static void ask_for_defaults(Draft *draft, const cJSON *given) {
    static const struct {
        const char *key, *flags;
    } choices[] = {
        {"precision", "bf16 fp16 fp[48]-format"},
        {"parallel.zero", "use-distributed-optimizer use-*-fsdp*"},
        {"recompute", "recompute-granularity recompute-activations"},
    };
    if (!arguments_have(given, "*-model-parallel-size micro-batch-size num-attention-heads"))
        draft_refuse(draft, NULL,
                     "starts a program that has few of Megatron-LM's flags, and no --seq-length; "
                     "write the job as a workload (docs/training.md)");
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (!arguments_have(given, choices[i].flags)) {
            draft_drop(draft, choices[i].key);
            draft_need(draft, choices[i].key);
        }
    json_append_text(
        draft->assumed,
        "The program is not Megatron-LM's own. The overlaps, kernels and dispatcher "
        "that its flags leave out are Megatron-LM's defaults, and may not be its own.");
}

/* Whether sends overlap also depends on the schedule, which the profile knows. */
static void read_overlap(Draft *draft, bool is_fork) {
    if (!argument_switch(draft, "tp-comm-overlap", false))
        draft_number(draft, "software.overlap_tp", 0);
    if (!argument_switch(
            draft, "async-tensor-model-parallel-allreduce",
            !argument_switch(draft, "no-async-tensor-model-parallel-allreduce", false)) &&
        !cJSON_IsTrue(json_at(draft->workload, "parallel.sequence_parallel")))
        draft_flag(draft, "software.overlap_tp_backward", false);
    bool sends = argument_switch(draft, "overlap-p2p-communication", !is_fork);
    sends &= !argument_switch(draft, "no-overlap-p2p-communication", false);
    sends = argument_switch(draft, "overlap-p2p-comm", sends);
    if (sends == is_fork)
        draft_flag(draft, "software.overlap_pipeline", sends);
    if (argument_switch(draft, "overlap-moe-expert-parallel-comm", false))
        draft_flag(draft, "software.overlap_experts", true);
}

static bool is_narrow(Draft *draft, const char *flag) {
    return argument_is(draft, flag, "16", NULL, false);
}

/* Buckets are counted in parameters, and the profile's are for 16 bits. */
static void read_gradients(Draft *draft) {
    bool fp16 = strcmp(json_text(draft->workload, "precision"), "fp16") == 0;
    bool narrow = argument_switch(draft, "grad-reduce-in-bf16", false);
    narrow |= !argument_switch(draft, "accumulate-allreduce-grads-in-fp32", false) && fp16;
    narrow |= is_narrow(draft, "main-grads-dtype");
    narrow |= is_narrow(draft, "megatron-fsdp-main-grads-dtype");
    argument_text(draft, "use-precision-aware-optimizer"); /* it only allows the other types */
    draft_text(draft, "software.grad_precision", !narrow ? "fp32" : fp16 ? "fp16" : "bf16");
    const char *sent = json_text(draft->settings, "megatron-fsdp-grad-comm-dtype");
    if (is_narrow(draft, "megatron-fsdp-grad-comm-dtype") || strstr(sent, "32"))
        draft_text(draft, "software.reduce_precision", strstr(sent, "32") ? "fp32" : "bf16");
    double bucket = argument_number(draft, "ddp-bucket-size", 0);
    if (bucket > 0 || !narrow) {
        draft_text(draft, "software.bucket_size",
                   quantity_exact_text(draft->arena, QUANTITY_BYTES,
                                       (bucket > 0 ? bucket : 40e6) * (narrow ? 2 : 4)));
        draft_text(draft, "software.bucket_size_per_rank", bucket > 0 ? "0" : "4MB");
    }
}

void megatron_read_step(Draft *draft, const Arguments *arguments) {
    static const char *const renamed[][2] = {{"encoder-num-layers", "num-layers"},
                                             {"encoder-seq-length", "seq-length"},
                                             {"pad-vocab-size-to", "padded-vocab-size"},
                                             {"batch-size", "micro-batch-size"},
                                             {"model-parallel-size", "tensor-model-parallel-size"}};
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        argument_rename(draft, renamed[i][0], renamed[i][1]);
    const cJSON *given = has_own_defaults(draft, arguments) ? arguments->values : NULL;
    megatron_check_limits(draft);
    bool is_fork = megatron_translate_fork(draft);
    megatron_read_parallelism(draft);
    megatron_read_model(draft, arguments);
    read_batch(draft);
    read_recompute(draft);
    read_recipe(draft);
    read_kernels(draft);
    read_overlap(draft, is_fork);
    read_gradients(draft);
    if (is_fork)
        megatron_read_engine(draft, arguments);
    note_missing_fusions(draft);
    if (given)
        ask_for_defaults(draft, given);
}
