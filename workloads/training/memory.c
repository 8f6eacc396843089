#include "workloads/training/memory.h"

#include <math.h>

#include "workloads/training/schedule.h"

static const double fp32_bytes = 4;
/* The CUDA context, library workspaces and NCCL's buffers. */
static const double runtime_bytes = 1e9;

/* Lengths are normal, as the step draws them. */
double training_longest_sequence(const Training *training, const Layout *layout) {
    double spread = hypot(training->seq_len_spread, training->scenario_spread);
    if (spread == 0)
        return training->seq_len;
    double deviations = expected_largest_deviation(layout->global_batch);
    return round(training->seq_len * (1 + spread * deviations));
}

/* A micro-batch is padded to its longest sequence, and any micro-batch may have the batch's. */
static double pass_tokens(const Training *training, const Layout *layout) {
    return training->micro_batch * training_longest_sequence(training, layout) /
           training->parallel.cp;
}

/* A token's hidden state between the tensor-parallel parts, in elements on one rank. */
static double outer_width(const Training *training) {
    return (double)training->model.hidden / training_sequence_ranks(training);
}

/* Bytes of one token's scores for one head, which fused kernels never write. */
static double score_bytes(const Training *training, const Layout *layout) {
    if (training->attention != ATTENTION_EAGER)
        return 0;
    const TrainingSoftware *software = &training->software;
    double element = precision_bytes(training_storage(training));
    double copies = element + (software->dropout ? element + 1 : 0) +
                    (software->fusion == FUSION_NONE ? fp32_bytes : 0);
    return copies * training_longest_sequence(training, layout);
}

/* The busiest rank differs from layer to layer, so over a stage a learned router's excess partly
 * cancels. An imbalance that the user gives holds in every layer. */
static double kept_load(const Training *training) {
    double busiest = training_busiest_load(training);
    if (training->expert_imbalance > 0)
        return busiest;
    return 1 + (busiest - 1) / sqrt(ceil_div(training->model.layers, training->parallel.pp));
}

/* Bytes that a token leaves for the backward pass of a layer, after Korthikanti et al.
 * (arXiv:2205.05198). A module that is repeated keeps its input and nothing that it makes. A fused
 * kernel keeps only its inputs and its output, which the products around it need too: repeating it
 * frees nothing. */
static double saved_bytes(const Training *training, const Layout *layout, const Layer *layer,
                          Modules repeated) {
    const Model *model = &training->model;
    bool unfused = training->software.fusion == FUSION_NONE;
    double routed = (double)model->experts_per_token * layer->expert_tp / layer->tp;
    routed *= kept_load(training);
    /* Elements: the results of products, of attention and of the residuals; and the inputs of
     * products, which norms, activations and the dispatch made of those. */
    double results = 0, residuals = 0, inputs = 0, scores = 0;
    double norm_copies = unfused ? 3 : 1; /* unfused, also its input in fp32 */
    for (const Operator *op = layer->operators; op < layer->end; op++) {
        double elements = op->part == PART_EXPERT ? routed * op->width : op->width;
        if (op->kind == OPERATOR_ATTENTION)
            results += elements;
        else if (op->kind == OPERATOR_RESIDUAL)
            residuals += outer_width(training);
        else if (op->kind == OPERATOR_OWN)
            results += operator_kept_elements(op, training_sequence_ranks(training), repeated);
        if (repeated & op->modules)
            continue;
        results += adapter_width(training, op) * (op->part == PART_EXPERT ? routed : 1);
        if (op->kind == OPERATOR_ATTENTION)
            scores += op->shape.heads * score_bytes(training, layout);
        else if (op->kind == OPERATOR_PRODUCT && op->split != SPLIT_ROW)
            results += elements;
        else if (op->kind == OPERATOR_ACTIVATION)
            inputs += elements * (unfused && model->gated_mlp ? 2 : 1);
        else if (op->kind == OPERATOR_NORM)
            inputs += norm_copies * outer_width(training);
        else if (op->kind == OPERATOR_HEAD_NORM)
            results += norm_copies * elements;
        else if (op->kind == OPERATOR_DISPATCH)
            inputs += elements;
    }
    results += residuals;
    if (repeated & MODULE_EVERY_OTHER_PRODUCT)
        results *= 0.6; /* half of the products' results, and all of attention's */
    double masks = training->software.dropout ? residuals : 0;
    return results * precision_bytes(training_storage(training)) +
           inputs * precision_bytes(training->precision) /* products keep narrow inputs */ + masks +
           scores;
}

/* What one layer of a kind holds, and the bytes that it keeps for a token. A search asks for the
 * memory of millions of stages, so each kind is measured once for a layout. */
typedef struct {
    Weights weights;
    double whole, kept; /* without recomputation, and with it */
    double for_weights; /* what a weight gradient that is put off needs beyond `kept` */
} Footprint;

static double input_bytes(const Training *training) {
    return outer_width(training) * training->model.residual_streams *
           precision_bytes(training_storage(training));
}

static void measure_kinds(const Training *training, const Layout *layout, Footprint *out) {
    Modules done_with =
        training->attention == ATTENTION_EAGER ? MODULE_CORE_ATTENTION : MODULES_CHEAP;
    Layer layer;
    for (int kind = 0; kind < training_kind_count(training); kind++) {
        layer_build(&layer, &training->model, kind, training->parallel.tp, layout->expert_tp);
        double whole = saved_bytes(training, layout, &layer, 0), kept = whole;
        if (training->recompute == RECOMPUTE_SELECTIVE)
            kept = saved_bytes(training, layout, &layer, training_selective_modules(training));
        else if (training->recompute == RECOMPUTE_FULL)
            kept = input_bytes(training);
        out[kind] = (Footprint){weights_of_layer(training, &layer), whole, kept,
                                fmax(saved_bytes(training, layout, &layer, done_with) - kept, 0)};
    }
}

static bool is_uniform(const Training *training, Chunk chunk) {
    return training->model.kind_count == 1 &&
           training_layer_recompute(training, chunk.layer_count - 1) == training->recompute;
}

/* What a stage has, over all its chunks. */
typedef struct {
    Weights weights;
    int recomputed[MAX_LAYER_KINDS]; /* layers by kind, as `recompute` has them */
    int past_block[MAX_LAYER_KINDS]; /* and those that `block` leaves as they are */
    int inner_layers;                /* in groups that are recomputed as one, all but the first */
    int widest_group;
    bool predicts;
} Contents;

static Contents stage_contents(const Training *training, const Layout *layout,
                               const Footprint *kinds, int stage) {
    const Model *model = &training->model;
    Contents contents = {.widest_group = 1};
    bool grouped =
        training->recompute == RECOMPUTE_FULL && training->recompute_method == RECOMPUTE_UNIFORM;
    int group = grouped ? training->recompute_num_layers : 1;
    for (int index = 0; index < layout->chunks; index++) {
        Chunk chunk = layout_chunk(training, stage, index);
        int stride = is_uniform(training, chunk) ? chunk.layer_count : 1;
        for (int i = 0; i < chunk.layer_count; i += stride) {
            int kind = model->kind_of[chunk.first_layer + i];
            bool left = training_layer_recompute(training, i) != training->recompute;
            (left ? contents.past_block : contents.recomputed)[kind] += stride;
        }
        contents.inner_layers += chunk.layer_count - ceil_div(chunk.layer_count, group);
        contents.widest_group = (int)fmax(contents.widest_group, fmin(group, chunk.layer_count));
        if (chunk.embeds)
            weights_add(&contents.weights, weights_of_embedding(training), 1);
        contents.predicts |= chunk.predicts;
    }
    for (int kind = 0; kind < training_kind_count(training); kind++)
        weights_add(&contents.weights, kinds[kind].weights,
                    contents.recomputed[kind] + contents.past_block[kind]);
    if (contents.predicts) {
        weights_add(&contents.weights, weights_of_output(training, layout), 1);
        contents.recomputed[mtp_layer_kind(training)] += training->mtp_layers;
    }
    return contents;
}

Weights weights_of_stage(const Training *training, const Layout *layout, int stage) {
    Footprint kinds[MAX_LAYER_KINDS];
    measure_kinds(training, layout, kinds);
    return stage_contents(training, layout, kinds, stage).weights;
}

typedef struct {
    double kept;     /* from the forward passes in flight */
    double rebuilt;  /* in the layers that were recomputed and are still needed */
    double logits;   /* with the loss's copies of them */
    Weights largest; /* layer */
} StageNeeds;

static StageNeeds stage_needs(const Training *training, const Layout *layout, int stage,
                              const Footprint *kinds, const Contents *contents) {
    /* Bytes a logit: unfused, it is kept in 16 bits, in fp32 and as a gradient. */
    static const double logit_bytes[] = {
        [FUSION_NONE] = 10, [FUSION_PARTIAL] = 6, [FUSION_FULL] = 4};
    StageNeeds needs = {0};
    double for_weights = 0, past_block = 0;
    for (int kind = 0; kind < training_kind_count(training); kind++) {
        Footprint layer = kinds[kind];
        int recomputed = contents->recomputed[kind];
        needs.kept += recomputed * layer.kept;
        for_weights += recomputed * layer.for_weights;
        past_block += contents->past_block[kind] * layer.whole;
        if (recomputed > 0)
            needs.rebuilt = fmax(needs.rebuilt, contents->widest_group * layer.whole - layer.kept);
        if (recomputed + contents->past_block[kind] > 0 &&
            held_total(layer.weights.all) > held_total(needs.largest.all))
            needs.largest = layer.weights;
    }
    int put_off = schedule_put_off(&training->parallel, stage, layout->micro_batches);
    /* The layers past a block are freed before the backward pass comes to the block. */
    needs.rebuilt =
        fmax(needs.rebuilt - past_block / layout->chunks, for_weights * put_off / layout->chunks);
    needs.kept += past_block - contents->inner_layers * input_bytes(training);
    double tokens = pass_tokens(training, layout);
    int in_flight = schedule_in_flight(&training->parallel, stage, layout->micro_batches);
    needs.kept *= tokens * in_flight / layout->chunks;
    needs.rebuilt *= tokens;
    if (contents->predicts)
        needs.logits = tokens * logit_bytes[training->software.fusion] *
                       (1 + training->mtp_layers) *
                       ceil_div(training->model.vocab, training->parallel.tp);
    if (training->parallel.schedule == SCHEDULE_GPIPE && training->parallel.pp > 1)
        needs.logits *= layout->micro_batches;
    return needs;
}

static bool casts_weights(const Training *training) {
    return training->software.autocast && precision_bytes(training_storage(training)) < fp32_bytes;
}

/* Two moments, or one for the matrices that Muon updates; and a master copy of narrow weights. */
static double optimizer_bytes(const Training *training, const Layout *layout, Weights weights) {
    bool has_master =
        precision_bytes(training_storage(training)) < fp32_bytes && !casts_weights(training);
    double values =
        (2 + has_master) * updated_parameters(training, layout, weights_trained(training, weights));
    if (training->optimizer == OPTIMIZER_MUON)
        values -= updated_parameters(training, layout, weights.matrices);
    return fp32_bytes * values;
}

/* As in ZeRO (Rajbhandari et al., arXiv:1910.02054). */
static TrainingMemory model_state(const Training *training, const Layout *layout, Weights weights) {
    Held bytes = weights_bytes(training, weights), trained = weights_trained(training, weights);
    double shard = held_shard(layout, trained);
    TrainingMemory memory = {
        .weights =
            training_gathers_every_pass(training) ? held_shard(layout, bytes) : held_total(bytes),
        .gradients = training_gradient_bytes(training) *
                     (training_reduces_every_pass(training) ? shard : held_total(trained)),
        .optimizer = optimizer_bytes(training, layout, weights)};
    if (casts_weights(
            training)) /* copies are kept for the backward pass, unless it makes its own */
        memory.weights *=
            training_gathers_every_pass(training) || training->recompute == RECOMPUTE_FULL ? 2 : 3;
    if (training->offload == OFFLOAD_NONE)
        return memory;
    memory.host = memory.optimizer + fp32_bytes * shard;
    memory.optimizer = 0;
    if (training_reduces_every_pass(training))
        memory.gradients = 0;
    if (training->offload == OFFLOAD_ALL && training_gathers_every_pass(training)) {
        memory.host += memory.weights;
        memory.weights = 0;
    }
    return memory;
}

/* Whole layers that ZeRO 2 and 3 hold for a moment, and the dense matrices that QLoRA unpacks. */
static double layer_buffers(const Training *training, const Layout *layout, Weights layer) {
    double bytes = training->lora.quantized
                       ? layer.matrices.dense * precision_bytes(training_storage(training))
                       : 0;
    if (layout->shard_ranks == 1 && training->offload == OFFLOAD_NONE)
        return bytes;
    if (training_reduces_every_pass(training))
        bytes += training_gradient_bytes(training) * held_total(weights_trained(training, layer));
    if (training_gathers_every_pass(training))
        bytes += (1 + training->software.prefetch) * held_total(weights_bytes(training, layer));
    return bytes;
}

static TrainingMemory stage_memory(const Training *training, const Layout *layout,
                                   const Footprint *kinds, int stage) {
    Contents contents = stage_contents(training, layout, kinds, stage);
    TrainingMemory memory = model_state(training, layout, contents.weights);
    StageNeeds needs = stage_needs(training, layout, stage, kinds, &contents);
    double state = memory.weights + memory.gradients + memory.optimizer;
    memory.stage = stage;
    memory.activations = needs.kept + fmax(needs.rebuilt, needs.logits);
    memory.buffers = runtime_bytes + layer_buffers(training, layout, needs.largest);
    memory.peak = state + memory.activations + memory.buffers;
    memory.phase_peaks[PHASE_FORWARD] = state + memory.buffers + needs.kept + needs.logits;
    memory.phase_peaks[PHASE_BACKWARD] = memory.peak;
    memory.phase_peaks[PHASE_OPTIMIZER] = state + runtime_bytes;
    return memory;
}

TrainingMemory training_stage_memory(const Training *training, const Layout *layout, int stage) {
    Footprint kinds[MAX_LAYER_KINDS];
    measure_kinds(training, layout, kinds);
    return stage_memory(training, layout, kinds, stage);
}

TrainingMemory training_memory(const Training *training, const Layout *layout) {
    Footprint kinds[MAX_LAYER_KINDS];
    measure_kinds(training, layout, kinds);
    TrainingMemory most = {0};
    for (int stage = 0; stage < training->parallel.pp; stage++) {
        TrainingMemory memory = stage_memory(training, layout, kinds, stage);
        if (memory.peak > most.peak)
            most = memory;
    }
    return most;
}
