#include "workloads/serving/memory.h"

#include <math.h>

double serving_weight_bytes(Precision precision) {
    if (precision == PRECISION_INT4)
        return 0.5 + 2.5 / 128; /* AWQ and GPTQ: a scale and a zero point for 128 weights */
    if (precision == PRECISION_FP4)
        return 0.5 + 1.0 / 16; /* NVFP4: an 8-bit scale for 16 */
    return precision_bytes(precision);
}

/* Quantised checkpoints leave embeddings, norms and activations in 16 bits. */
static double wide_bytes(const ServingWorkload *workload) {
    return fmax(precision_bytes(workload->precision), 2);
}

static void add_layers(const ServingWorkload *workload, const Model *model, ServingLayout layout,
                       int first, int end, ServingMemory *memory) {
    int expert_tp = layout_stage_gpus(layout) / layout.ep;
    double experts = ceil((double)model->experts / layout.ep);
    double token_bytes = model->encoder_only ? 0
                                             : model_kv_elements(model, layout.tp) *
                                                   precision_bytes(workload->kv_precision);
    for (int layer = first; layer < end; layer++) {
        LayerParameters p = model_layer_parameters(model, layer, layout.tp, expert_tp);
        memory->weight_bytes +=
            (p.attention + p.mlp + p.expert * experts) * serving_weight_bytes(workload->precision) +
            (p.router + p.norms) * wide_bytes(workload);
        int window = model_layer_window(model, layer);
        *(window > 0 ? &memory->sliding_token_bytes : &memory->full_token_bytes) += token_bytes;
        memory->window = fmax(memory->window, window);
    }
}

static double table_bytes(const ServingWorkload *workload, const Model *model, int tp, bool first,
                          bool last) {
    bool shared = model->encoder_only || (first && model->tied_embeddings);
    return wide_bytes(workload) * ((first ? model_embedding_parameters(model, tp) : 0) +
                                   (last && !shared ? model_output_parameters(model, tp) : 0));
}

/* The widest moment of a layer, in the MLP, and the batch's logits in fp32. */
static double activation_bytes(const ServingWorkload *workload, int tp) {
    const Model *model = &workload->model;
    double ffn =
        fmax(model->ffn_hidden, (double)model->experts_per_token * model->expert_ffn_hidden +
                                    model->shared_ffn_hidden);
    double tokens = workload->settings.max_batch_tokens;
    if (!workload->settings.chunked_prefill)
        tokens = fmax(tokens, fmax(workload->requests.input.mean, workload->pad_to_tokens));
    double logits =
        model->encoder_only ? 0 : 4.0 * model->vocab * workload->settings.max_batch / tp;
    return tokens * wide_bytes(workload) * (4.0 * model->hidden + 3 * ffn / tp) + logits;
}

static ServingMemory stage_memory(const ServingWorkload *workload, ServingLayout layout, int stage,
                                  double device_bytes) {
    const Model *model = &workload->model;
    const Speculation *speculation = &workload->speculative;
    bool last = stage == layout.pp - 1;
    ServingMemory memory = {.capacity_bytes = device_bytes,
                            .usable_bytes = device_bytes * workload->settings.memory_share,
                            .weight_bytes =
                                table_bytes(workload, model, layout.tp, stage == 0, last),
                            .activation_bytes = activation_bytes(workload, layout.tp)};
    add_layers(workload, model, layout, layout_first_layer(layout, model, stage),
               layout_first_layer(layout, model, stage + 1), &memory);
    if (last && speculation->draft_tokens > 0) {
        add_layers(workload, &speculation->draft, layout, 0, speculation->draft.layers, &memory);
        if (speculation->draft_source.json)
            memory.weight_bytes +=
                table_bytes(workload, &speculation->draft, layout.tp, true, true);
    }
    memory.cache_bytes = memory.usable_bytes - memory.weight_bytes - memory.activation_bytes;
    return memory;
}

static double tokens_left(const ServingMemory *memory) {
    return memory->cache_bytes / fmax(memory->full_token_bytes + memory->sliding_token_bytes, 1);
}

ServingMemory serving_memory(const ServingWorkload *workload, ServingLayout layout,
                             double device_bytes) {
    ServingMemory tightest = stage_memory(workload, layout, 0, device_bytes);
    for (int stage = 1; stage < layout.pp; stage++) {
        ServingMemory memory = stage_memory(workload, layout, stage, device_bytes);
        if (tokens_left(&memory) < tokens_left(&tightest))
            tightest = memory;
    }
    return tightest;
}
