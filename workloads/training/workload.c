#include "workloads/training/workload.h"

#include <math.h>
#include <string.h>

#include "base/random.h"
#include "base/text.h"

const char *const schedule_names[] = {"gpipe", "1f1b", "zero-bubble", "dualpipe", NULL};
const char *const rank_order_names[] = {"tp-cp-dp-pp", "tp-cp-pp-dp", "tp-pp-cp-dp", "tp-dp-cp-pp",
                                        NULL};
const char *const recompute_names[] = {"none", "selective", "full", NULL};
const char *const recompute_method_names[] = {"uniform", "block", NULL};
/* The last four are parts of layers that no Model has. */
const char *const module_names[] = {
    "core_attn",      "layernorm",    "mla_up_proj", "mlp",     "moe", "moe_act",
    "shared_experts", "gdn_norm_out", "gdp_in_proj", "gdp_qkv", "mhc", NULL};
const char *const offload_names[] = {"none", "optimizer", "all", NULL};
static const char *const split_names[] = {"even", "weighted", NULL};
static const char *const training_precisions[] = {"fp32", "tf32",  "fp16", "bf16",
                                                  "fp8",  "mxfp8", "fp4",  NULL};
static const char *const optimizer_names[] = {"adam", "muon", NULL};
static const char *const lora_target_names[] = {"all", "attention", NULL};

static const Field parallel_fields[] = {
    {FIELD(Parallel, tp, INTEGER), .fallback = "1", .min = 1, .max = 4096,
     .help = "tensor-parallel ranks"},
    {FIELD(Parallel, pp, INTEGER), .fallback = "1", .min = 1, .max = 4096,
     .help = "pipeline stages"},
    {FIELD(Parallel, vpp, INTEGER), .fallback = "1", .min = 1, .max = 4096,
     .help = "model chunks on each stage; above 1 the schedule is interleaved"},
    {FIELD(Parallel, cp, INTEGER), .fallback = "1", .min = 1, .max = 4096,
     .help = "context-parallel ranks, which share each sequence"},
    {FIELD(Parallel, ep, INTEGER), .fallback = "1", .min = 1, .max = 4096,
     .help = "ranks that the experts are spread over, drawn from tp x cp x dp"},
    {FIELD(Parallel, expert_tp, INTEGER), .fallback = "0", .max = 4096,
     .help = "ranks that split each expert, whatever tp is; 0 takes tp where the ranks allow it "
             "and the slices "
             "stay 2048 wide, else 1"},
    {FIELD(Parallel, zero, INTEGER), .max = 3,
     .help = "ZeRO stage: 1 shards the optimizer state, 2 the gradients too, 3 (FSDP) the weights "
             "too; the software profile's by default"},
    {FIELD(Parallel, shard_group, INTEGER), .fallback = "0", .max = 1 << 24,
     .help = "ranks that shard one copy (HSDP); 0 for all data-parallel ranks"},
    {FIELD(Parallel, sequence_parallel, FLAG), .fallback = "true",
     .help = "tensor-parallel ranks also split norms and residuals, by sequence"},
    {FIELD(Parallel, schedule, CHOICE), .fallback = "1f1b", .choices = schedule_names,
     .help = "the order of a pipeline's passes"},
    {FIELD(Parallel, order, CHOICE), .fallback = "tp-cp-dp-pp", .choices = rank_order_names,
     .help = "rank order, from the dimension whose ranks are neighbours to the one furthest apart"},
    {FIELD(Parallel, first_stage_layers, INTEGER), .max = 100000,
     .help = "layers on the first stage; an even share by default"},
    {FIELD(Parallel, last_stage_layers, INTEGER), .max = 100000,
     .help = "layers on the last stage; an even share by default"},
};
static const Schema parallel_schema = SCHEMA("Parallel layout", Parallel, parallel_fields);

static const Field loader_fields[] = {
    {FIELD_AS("batch_time", DataLoader, batch_s, DURATION), .is_fact = true, .fallback = "0",
     .max = 86400, .help = "one worker's time to prepare a micro-batch"},
    {FIELD(DataLoader, workers, INTEGER), .fallback = "2", .max = 4096,
     .help = "worker processes for each rank; 0 loads in the training process"},
    {FIELD(DataLoader, pinned_memory, FLAG), .fallback = "true",
     .help = "batches are copied to the GPU in the background"},
    {FIELD_AS("sample_size", DataLoader, sample_bytes, BYTES), .is_fact = true, .fallback = "0",
     .max = 1e12,
     .help = "one sequence as it is copied to the GPU; 0 for 64-bit tokens and labels"},
};
static const Schema loader_schema = SCHEMA("Data loader", DataLoader, loader_fields);

static const Field lora_fields[] = {
    {FIELD(Lora, rank, INTEGER), .fallback = "0", .max = 4096,
     .help = "the rank of the adapters; 0 trains all the weights"},
    {FIELD(Lora, targets, CHOICE), .fallback = "all", .choices = lora_target_names,
     .help = "the matrices that get adapters: all of a layer's but the router, or attention's"},
    {FIELD(Lora, quantized, FLAG), .fallback = "false",
     .help = "QLoRA: the layers' frozen matrices are stored in 4 bits"},
};
static const Schema lora_schema = SCHEMA("LoRA", Lora, lora_fields);

static const Field training_fields[] = {
    {FIELD(Training, kind, TEXT), .fallback = "training", .help = "training"},
    {FIELD_AS("model", Training, model_source, SOURCE), .required = true, .schema = &model_schema,
     .help = "a preset, the path of a Hugging Face config.json, or an object"},
    {FIELD_AS("software", Training, software_source, SOURCE), .schema = &training_software_schema,
     .help = "a profile's name, a file or an object; megatron-core by default"},
    {FIELD(Training, seq_len, INTEGER), .fallback = "2048", .min = 1, .max = 1 << 26,
     .help = "tokens in a sequence"},
    {FIELD(Training, global_batch, INTEGER), .min = 1, .max = 1 << 26,
     .help =
         "sequences in an optimizer step; by default one micro-batch for each replica and stage"},
    {FIELD(Training, micro_batch, INTEGER), .fallback = "1", .min = 1, .max = 1 << 20,
     .help = "sequences in one pass of a replica; gradients accumulate over the rest"},
    {FIELD_AS("precision", Training, precision_choice, CHOICE), .fallback = "bf16",
     .choices = training_precisions,
     .help = "of the layers' products; the optimizer keeps fp32 weights"},
    {FIELD(Training, optimizer, CHOICE), .fallback = "adam", .choices = optimizer_names,
     .help = "muon updates the layers' matrices, and leaves the other weights to Adam"},
    {FIELD(Training, lora, OBJECT), .schema = &lora_schema,
     .help = "train low-rank adapters beside frozen weights"},
    {FIELD(Training, mtp_layers, INTEGER), .fallback = "0", .max = 64,
     .help = "modules of multi-token prediction, each with a layer, the logits and a loss"},
    {FIELD(Training, parallel, OBJECT), .schema = &parallel_schema,
     .help = "the layout; data parallelism takes gpus / (tp x pp x cp)"},
    {FIELD(Training, recompute, CHOICE), .fallback = "none", .choices = recompute_names,
     .help = "selective repeats some modules of each layer in the backward pass, and full repeats "
             "whole layers"},
    {FIELD_AS("recompute_modules", Training, modules_source, SOURCE),
     .help = "what selective recomputation repeats: a list of core_attn, layernorm, mla_up_proj, "
             "mlp, moe, moe_act and shared_experts, as in Megatron-LM; the profile's by default"},
    {FIELD(Training, recompute_method, CHOICE), .fallback = "uniform",
     .choices = recompute_method_names,
     .help = "under full recomputation, uniform repeats all layers, in groups of "
             "recompute_num_layers; block repeats only that many of each pipeline chunk"},
    {FIELD(Training, recompute_num_layers, INTEGER), .fallback = "1", .min = 1, .max = 4096,
     .help = "the layers of a group or a block: see recompute_method"},
    {FIELD(Training, attention, CHOICE), .choices = attention_names,
     .help = "flash is the best that the device and the stack have; the profile's by default"},
    {FIELD(Training, cuda_graphs, FLAG),
     .help = "each layer is launched as one graph; the profile's by default"},
    {FIELD(Training, offload, CHOICE), .fallback = "none", .choices = offload_names,
     .help = "what lives in host memory: the optimizer, or under ZeRO 3 all the weights too"},
    {FIELD(Training, host_optimizer_rate, COUNT), .is_fact = true, .fallback = "500M", .min = 1,
     .max = 1e13,
     .help = "parameters a second that one rank's CPU cores update when offloaded: 30 bytes each "
             "at 15 GB/s, an eighth of a two-socket host's memory bandwidth in practice"},
    {FIELD(Training, batch_split, CHOICE), .fallback = "even", .choices = split_names,
     .help = "weighted gives faster devices more of the batch"},
    {FIELD(Training, data_loader, OBJECT), .schema = &loader_schema,
     .help = "how batches reach the GPU; by default they are always ready"},
    {FIELD(Training, expert_imbalance, NUMBER), .is_fact = true, .min = 1, .max = 4096,
     .help = "tokens routed to the busiest expert-parallel rank, over the mean; 1 for routing that "
             "is forced to balance; by default that of a router trained with an auxiliary loss"},
    {FIELD(Training, seq_len_spread, NUMBER), .is_fact = true, .fallback = "0", .max = 1,
     .help = "standard deviation of the sequences' lengths, over seq_len, their mean; memory is "
             "counted for the longest in a batch"},
    {FIELD(Training, train_tokens, COUNT), .is_fact = true, .fallback = "0", .max = 1e18,
     .help = "tokens of the whole run, such as 300B, for its time, energy and cost"},
};

const Schema training_schema = SCHEMA("Training workload", Training, training_fields);

/* From a text with one name or several, or a list of such. */
static bool add_modules(Arena *arena, Source source, bool in_list, Modules *modules, Error *err) {
    if (cJSON_IsArray(source.json) && !in_list) {
        int index = 0;
        for (const cJSON *item = source.json->child; item; item = item->next)
            if (!add_modules(arena, source_of_item(arena, source, index++, item), true, modules,
                             err))
                return false;
        return true;
    }
    if (!cJSON_IsString(source.json))
        return BAD_SOURCE(err, source, "must be names, as in [\"layernorm\", \"mlp\"]");
    char *names = arena_printf(arena, "%s", source.json->valuestring), *rest;
    for (char *name = strtok_r(names, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
        int index = name_index(name, module_names);
        if (index < 0)
            return BAD_SOURCE(err, source, "\"%.60s\" is unknown; choose among %s", name,
                              names_text(arena, module_names));
        *modules |= 1U << index;
    }
    return true;
}

static bool check_lora(Arena *arena, const Training *training, Error *err) {
    Source lora = source_member(arena, training->source, "lora");
    if (training->lora.rank == 0 &&
        (training->lora.quantized || training->lora.targets != LORA_ALL))
        return BAD_SOURCE(err, lora, "has no rank; set lora.rank, such as 16");
    if (training->lora.rank > 0 && training->optimizer == OPTIMIZER_MUON)
        return BAD_SOURCE(err, lora, "is not modelled with muon; set optimizer to adam");
    return true;
}

bool training_parse(Arena *arena, Source source, Training *out, Error *err) {
    *out = (Training){.source = source};
    TrainingSoftware *software = &out->software;
    if (!fields_parse(arena, &training_schema, source, out, err) ||
        !model_parse(arena, out->model_source, &out->model, err) ||
        !training_software_parse(arena, out->software_source, software, err) ||
        (out->modules_source.json &&
         !add_modules(arena, out->modules_source, false, &out->recompute_modules, err)))
        return false;
    out->precision =
        (Precision)name_index(training_precisions[out->precision_choice], precision_names);
    if (!json_given(source.json, "parallel.zero"))
        out->parallel.zero = software->zero;
    if (out->parallel.pp == 1)
        out->parallel.vpp = 1;
    if (!json_given(source.json, "attention"))
        out->attention = software->attention;
    if (!json_given(source.json, "cuda_graphs"))
        out->cuda_graphs = software->cuda_graphs;
    if (!json_given(source.json, "parallel.first_stage_layers"))
        out->parallel.first_stage_layers = -1;
    if (!json_given(source.json, "parallel.last_stage_layers"))
        out->parallel.last_stage_layers = -1;
    return check_lora(arena, out, err);
}

Attention training_attention(const Training *training, const Device *device) {
    Attention best = attention_resolve(device, training->attention);
    if (best >= ATTENTION_FLASH_2 && precision_bytes(training->precision) > 2)
        return ATTENTION_SDPA; /* FlashAttention has no 32-bit kernels */
    bool stack_is_older = training->software.flash_attention == 2 && best > ATTENTION_FLASH_2;
    return training->attention == ATTENTION_FLASH && stack_is_older ? ATTENTION_FLASH_2 : best;
}

bool training_check_device(const Training *training, const Device *device, Error *err) {
    if (training->offload != OFFLOAD_NONE && device->unified_memory) {
        error_write(err, STATUS_CANNOT_RUN, training->source.file, "offload",
                    "%s shares its memory with the host, so offloading frees none; set "
                    "workload.offload to none",
                    device->name);
        return false;
    }
    bool chosen = json_given(training->source.json, "attention") != NULL;
    Attention attention = chosen ? training->attention : training_attention(training, device);
    if (device_check_kernels(device, training->precision, attention, training->source, err))
        return true;
    Error second;
    if (device->peak_flops[training->precision] == 0 && device->peak_flops[PRECISION_FP16] > 0 &&
        !device_check_kernels(device, PRECISION_FP16, attention, training->source, &second))
        error_append(err, "\n%s", second.message);
    return false;
}

/* PyTorch's selective checkpointing keeps the results of products and of fused attention. */
Modules training_selective_modules(const Training *training) {
    const TrainingSoftware *software = &training->software;
    if (training->modules_source.json)
        return training->recompute_modules;
    if (!software->selective_pointwise && !software->selective_products)
        return MODULE_CORE_ATTENTION;
    return MODULES_CHEAP | (training->attention == ATTENTION_EAGER ? MODULE_CORE_ATTENTION : 0) |
           (software->selective_products ? MODULE_EVERY_OTHER_PRODUCT : 0);
}

Recompute training_layer_recompute(const Training *training, int layer_in_chunk) {
    bool past_block = training->recompute == RECOMPUTE_FULL &&
                      training->recompute_method == RECOMPUTE_BLOCK &&
                      layer_in_chunk >= training->recompute_num_layers;
    return past_block ? RECOMPUTE_NONE : training->recompute;
}

void training_recompute_each_layer(Training *training) {
    training->recompute_method = RECOMPUTE_UNIFORM;
    training->recompute_num_layers = 1;
}

Precision training_storage(const Training *training) {
    return training->precision >= PRECISION_FP8 ? PRECISION_BF16 : training->precision;
}

double training_gradient_bytes(const Training *training) {
    GradientPrecision asked = training->software.grad_precision;
    Precision storage = training_storage(training);
    bool narrow = asked == GRADIENTS_FP16 || asked == GRADIENTS_BF16 ||
                  (asked == GRADIENTS_AUTO && storage == PRECISION_FP16);
    return precision_bytes(narrow ? storage : PRECISION_FP32);
}

double training_reduced_bytes(const Training *training) {
    WirePrecision asked = training->software.reduce_precision;
    if (asked == WIRE_AS_HELD)
        return training_gradient_bytes(training);
    return precision_bytes(asked == WIRE_FP32 ? PRECISION_FP32 : PRECISION_BF16);
}

/* The largest of n normal draws is expected near the quantile (n - 3/8) / (n + 1/4), by Blom's
 * approximation. */
double expected_largest_deviation(double draws) {
    return normal_quantile((draws - 0.375) / (draws + 0.25));
}

/* Up to a constant, if routing is a number of independent choices: then a rank's load is binomial.
 */
static double relative_excess(double experts, double chosen, double ranks) {
    double variance = (experts - chosen) / (chosen * (experts - 1)) * (ranks - 1);
    return sqrt(variance) * expected_largest_deviation(ranks);
}

/* Under an auxiliary loss the busiest of 64 experts, of which a token chooses 6, had 52% more than
 * the mean (Wang et al., arXiv:2408.15664, table 2, the larger model). */
static double learned_imbalance(const Model *model, int ep) {
    if (ep == 1 || model->experts == 1)
        return 1;
    return 1 + 0.52 * relative_excess(model->experts, model->experts_per_token, ep) /
                   relative_excess(64, 6, 64);
}

/* At worst a rank gets all of every token's choices, or every token for each of its experts. */
double training_busiest_load(const Training *training) {
    const Model *model = &training->model;
    if (model->experts == 0)
        return 1;
    double most = fmin(training->parallel.ep, (double)model->experts / model->experts_per_token);
    double given = training->expert_imbalance;
    return fmin(given > 0 ? given : learned_imbalance(model, training->parallel.ep), most);
}

bool training_experts_join_replicas(const Training *training) {
    const Parallel *p = &training->parallel;
    return p->ep > 1 || (p->expert_tp > 0 && p->tp % p->expert_tp != 0);
}

static bool keeps_gathered(const Training *training) {
    KeepGathered keep = training->software.keep_gathered;
    return keep == KEEP_ALWAYS || (keep == KEEP_IN_PIPELINE && training->parallel.pp > 1);
}

bool training_reduces_every_pass(const Training *training) {
    return training->parallel.zero >= 2 && !keeps_gathered(training);
}

bool training_gathers_every_pass(const Training *training) {
    return training->parallel.zero == 3 && !keeps_gathered(training);
}

bool training_all_reduces_shards(const Training *training) {
    return training->software.all_reduce_buckets && training->parallel.zero < 3;
}

bool training_overlaps_sends(const Training *training) {
    bool plain = training->parallel.schedule == SCHEDULE_1F1B && training->parallel.vpp == 1;
    return training->software.overlap_pipeline && (!plain || training->software.overlap_plain_1f1b);
}

/* The backward pass has two products for each one of the forward pass: one if it is frozen. */
double training_flops_per_token(const Training *training) {
    ForwardFlops flops = model_flops_per_token(&training->model, training->seq_len);
    if (training->mtp_layers > 0) {
        Model draft = model_draft(&training->model);
        ForwardFlops module = model_flops_per_token(&draft, training->seq_len);
        flops.products += training->mtp_layers * module.products;
        flops.attention += training->mtp_layers * module.attention;
    }
    return (training->lora.rank > 0 ? 2 : 3) * flops.products + 3 * flops.attention;
}
