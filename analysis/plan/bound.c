/* Counts only the matrix products and attention, at the simulator's own prices on the fastest
 * device; traffic that cannot hide, at the wire rate; and the time to fill and drain the pipeline.
 */
#include "analysis/plan/bound.h"

#include <math.h>

#include "sim/pricing.h"

/* Leaves room for a stack that shapes or fuses the same products a little better. */
static const double safety = 0.97;

typedef struct {
    const Problem *problem;
    const Training *training;
    const Layout *layout;
    double tokens; /* of one micro-batch on one rank */
} Setting;

typedef struct {
    double forward_s, backward_s;
} Passes;

static void add_passes(Passes *total, Passes more, double times) {
    total->forward_s += times * more.forward_s;
    total->backward_s += times * more.backward_s;
}

static double kernel_s(const Setting *setting, Kernel kernel, double efficiency) {
    const Platform *platform = &setting->problem->platform;
    double least = INFINITY;
    kernel.efficiency = efficiency;
    for (int i = 0; i < platform->device_count; i++)
        least = fmin(
            least, kernel_price(&platform->devices[i], &setting->problem->tuning, &kernel).seconds);
    return least;
}

/* One product forward; those for the input's and the weight's gradients backward. */
static Passes product_passes(const Setting *setting, Matrix matrix, double rows, double count) {
    const TrainingSoftware *software = &setting->training->software;
    Precision precision = setting->training->precision;
    double speed =
        precision == PRECISION_FP8
            ? fmax(software->fp8_efficiency, software->fp8_efficiency * software->gemm_efficiency)
            : software->gemm_efficiency;
    double in = matrix.inputs, out = ceil(matrix.outputs / 8) * 8;
    return (Passes){kernel_s(setting, kernel_gemm(precision, rows, out, in, count), speed),
                    kernel_s(setting, kernel_gemm(precision, rows, in, out, count), speed) +
                        kernel_s(setting, kernel_gemm(precision, in, out, rows, count), speed)};
}

static Passes attention_passes(const Setting *setting, int window) {
    const Training *training = setting->training;
    const Model *model = &training->model;
    Attention kind = training_attention(training, setting->problem->platform.devices);
    if (kind == ATTENTION_EAGER)
        return (Passes){0};
    AttentionShape shape = {.sequences = training->micro_batch,
                            .queries = training->seq_len,
                            .keys = training->seq_len,
                            .window = window,
                            .heads = model_heads_per_rank(model, training->parallel.tp),
                            .kv_heads = model_kv_heads_per_rank(model, training->parallel.tp),
                            .head_dim = model->head_dim,
                            .value_dim = model->value_dim,
                            .causal = !model->encoder_only};
    Precision precision = training_storage(training);
    double speed = training->software.attention_efficiency, ways = training->parallel.cp;
    return (Passes){
        kernel_s(setting, kernel_attention(precision, kind, &shape, false), speed) / ways,
        kernel_s(setting, kernel_attention(precision, kind, &shape, true), speed) / ways};
}

/* Every rank of a group takes in the others' shares of a buffer. The ranks are `stride` apart, and
 * those of one domain pool their share of its NICs. */
static double exchange_s(const Setting *setting, double bytes, int ranks, int stride) {
    const Platform *platform = &setting->problem->platform;
    const Tuning *tuning = &setting->problem->tuning;
    double together = fmin(ranks, ceil((double)platform->domain_gpus / stride));
    double nic_rate = platform->nic_bytes_per_s * tuning->network_bandwidth *
                      platform->nics_per_node / platform->gpus_per_node;
    double port_rate = platform->scale_up_bytes_per_s * tuning->scale_up_bandwidth + nic_rate;
    double inside_s = port_rate > 0 ? bytes * (1 - 1.0 / ranks) / port_rate : 0;
    double across_s = nic_rate > 0 ? bytes * (1 - together / ranks) / (nic_rate * together) : 0;
    return fmax(inside_s, across_s);
}

static Passes blocking_traffic(const Setting *setting, bool has_experts) {
    const Training *training = setting->training;
    const TrainingSoftware *software = &training->software;
    const Parallel *parallel = &training->parallel;
    double bytes = setting->tokens * training->model.hidden * precision_bytes(training->precision);
    double sums = training->model.parallel_block || has_experts ? 1 : 2;
    double sum_s = sums * exchange_s(setting, bytes, parallel->tp, 1) * (1 - software->overlap_tp);
    Passes passes = {(parallel->sequence_parallel ? 2 : 1) * sum_s,
                     (parallel->sequence_parallel + !software->overlap_tp_backward) * sum_s};
    if (has_experts && !software->overlap_experts && parallel->schedule != SCHEDULE_DUALPIPE) {
        double copies = software->dispatch_by_node ? 1 : training->model.experts_per_token;
        double there_s = exchange_s(setting, copies * bytes / parallel->tp, parallel->ep, 1);
        add_passes(&passes, (Passes){there_s, there_s}, 2);
    }
    return passes;
}

static Passes layer_passes(const Setting *setting, int layer) {
    const Training *training = setting->training;
    const Model *model = &training->model;
    int tp = training->parallel.tp, expert_tp = setting->layout->expert_tp;
    Passes passes = attention_passes(setting, model_layer_window(model, layer));
    LayerMatrices matrices = model_layer_matrices(model, layer, tp, expert_tp);
    for (const Matrix *matrix = matrices.items; matrix < matrices.items + matrices.count;
         matrix++) {
        double rows = matrix->split == SPLIT_NONE ? setting->tokens / tp : setting->tokens,
               count = 1;
        if (matrix->part == PART_EXPERT) {
            count = (double)model->experts / training->parallel.ep;
            rows = fmax(1, rows * model->experts_per_token * expert_tp / tp / count);
        }
        add_passes(&passes, product_passes(setting, *matrix, rows, count), 1);
    }
    add_passes(&passes, blocking_traffic(setting, model_layer_has_experts(model, layer)), 1);
    if (training->recompute == RECOMPUTE_FULL)
        passes.backward_s += passes.forward_s;
    return passes;
}

/* By whether a layer has experts, and whether it slides; filled as each kind is met. */
typedef struct {
    Passes kinds[2][2];
} LayerCosts;

static Passes chunk_passes(const Setting *setting, LayerCosts *costs, Chunk chunk) {
    const Model *model = &setting->training->model;
    Passes total = {0};
    for (int layer = chunk.first_layer; layer < chunk.first_layer + chunk.layer_count; layer++) {
        Passes *kind = &costs->kinds[model_layer_has_experts(model, layer)]
                                    [model_layer_window(model, layer) > 0];
        if (kind->forward_s == 0)
            *kind = layer_passes(setting, layer);
        add_passes(&total, *kind, 1);
    }
    if (chunk.predicts) {
        Matrix logits = model_output_matrix(model, setting->training->parallel.tp);
        add_passes(&total, product_passes(setting, logits, setting->tokens, 1), 1);
    }
    return total;
}

/* A stage's passes all come after one forward pass of the stages before it, and, unless weight
 * gradients are put off, before one backward pass of them. */
static double pipeline_s(const Setting *setting) {
    const Training *training = setting->training;
    Schedule schedule = training->parallel.schedule;
    double micro_batches = setting->layout->micro_batches;
    if (training->batch_split == BATCH_SPLIT_WEIGHTED)
        micro_batches =
            (double)training->global_batch / setting->layout->dp / training->micro_batch;
    LayerCosts costs = {0};
    double longest = 0, ramp_s = 0;
    for (int stage = 0; stage < training->parallel.pp; stage++) {
        Passes first = chunk_passes(setting, &costs, layout_chunk(training, stage, 0)), all = first;
        for (int chunk = 1; chunk < setting->layout->chunks; chunk++)
            add_passes(&all, chunk_passes(setting, &costs, layout_chunk(training, stage, chunk)),
                       1);
        double busy_s = micro_batches * (all.forward_s + all.backward_s);
        longest = fmax(longest, schedule == SCHEDULE_DUALPIPE ? busy_s / 2 : ramp_s + busy_s);
        ramp_s += first.forward_s + (schedule == SCHEDULE_ZERO_BUBBLE ? 0 : first.backward_s);
    }
    return longest;
}

double step_lower_bound_s(const Problem *problem, const Training *training, const Layout *layout) {
    const Parallel *parallel = &training->parallel;
    Setting setting = {problem, training, layout,
                       (double)training->micro_batch * training->seq_len / parallel->cp};
    Held held = held_by_stage(training, layout, 0);
    int sharers = parallel->zero > 0 ? layout->shard_ranks : layout->dp * parallel->cp;
    int expert_sharers = parallel->zero > 0 ? layout->expert_shard_ranks : layout->expert_dp;
    double byte_s = exchange_s(&setting, held.dense, sharers, parallel->tp) +
                    exchange_s(&setting, held.expert, expert_sharers, parallel->tp);
    double passes = training->batch_split == BATCH_SPLIT_WEIGHTED ? 1 : layout->micro_batches;
    double reduce_s = byte_s * training_gradient_bytes(training) *
                      (training_reduces_every_pass(training) ? passes : 1);
    double gather_s = byte_s * precision_bytes(training_storage(training)) *
                      (training_gathers_every_pass(training) ? passes : 1);
    double compute_s = pipeline_s(&setting);
    if (!training->software.overlap_grad_reduce && parallel->pp == 1)
        compute_s += reduce_s;
    if (training->offload != OFFLOAD_NONE)
        compute_s += updated_parameters(training, layout, held) / training->host_optimizer_rate;
    return safety * fmax(compute_s, reduce_s + gather_s);
}
