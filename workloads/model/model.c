#include "workloads/model/model.h"

#include <math.h>

bool model_check_split(const Model *model, int tp, int cp, int pp, Source place, Error *err) {
    bool keys_copied =
        model->recurrence == RECURRENCE_MAMBA2 || model->recurrence == RECURRENCE_MAMBA;
    int key_heads = model->linear_key_heads;
    const struct {
        int count;
        const char *name;
    } cut[] = {{model->sliding_heads, "heads of the sliding layers"},
               {model->output_groups, "groups of attention's output"},
               {model->linear_heads, "heads of the recurrent layers"},
               {keys_copied && key_heads > 0 && tp % key_heads == 0 ? 0 : key_heads,
                "key heads of the recurrent layers"}};
    for (size_t i = 0; i < COUNT_OF(cut); i++)
        if (cut[i].count % tp != 0)
            return BAD_SOURCE(err, place, "tp %d does not divide the %d %s; choose a tp that does",
                              tp, cut[i].count, cut[i].name);
    if (model->linear_heads / tp % cp != 0)
        return BAD_SOURCE(err, place,
                          "context parallelism shares out the heads of recurrent layers, and tp %d "
                          "x cp %d does not divide their %d; choose a cp that does",
                          tp, cp, model->linear_heads);
    if (pp > 1 && model->shared_kv_layers > 0)
        return BAD_SOURCE(err, place,
                          "the last %d layers read the caches of earlier ones, so they cannot be "
                          "on other stages; set pp to 1",
                          model->shared_kv_layers);
    return true;
}

Model model_draft(const Model *model) {
    static const int only_kind[] = {0};
    Model draft = *model;
    draft.layers = draft.kind_count = draft.runs = 1;
    draft.kinds = &model->kinds[model->kind_count];
    draft.kind_of = only_kind;
    return draft;
}

/* With attention over residuals, a stage half way up also passes on the sums of earlier blocks. */
double model_stream_width(const Model *model) {
    double blocks = model->residual_block > 0 ? ceil_div(model->layers, model->residual_block) : 0;
    return model->hidden * (model->residual_streams + blocks / 2);
}

double model_embedding_parameters(const Model *model, int tp) {
    return model_logit_parameters(model, tp) + (double)model->learned_positions * model->hidden;
}

double model_logit_parameters(const Model *model, int tp) {
    return (double)ceil_div(model->vocab, tp) * model->hidden;
}

double model_output_parameters(const Model *model, int tp) {
    /* BERT's pooler, or the like transform of its masked-token head. */
    double pooler = model->encoder_only ? (model->hidden + 1.0) * model->hidden : 0;
    double norm = (model->norm == NORM_LAYER ? 2.0 : 1.0) * model->hidden;
    return model_logit_parameters(model, tp) + pooler + norm;
}

LayerTotals model_layer_totals(const Model *model) {
    LayerTotals totals = {0};
    Layer layer;
    for (int kind = 0; kind < model->kind_count; kind++) {
        layer_build(&layer, model, kind, 1, 1);
        totals.parameters += model->kinds[kind].count * layer_parameters(&layer, 0);
        totals.expert_parameters += model->kinds[kind].count * layer.parameters[PART_EXPERT];
        double mlp = 0;
        for (const Operator *op = layer.operators; op < layer.end; op++) {
            totals.modules |= op->modules;
            if (op->kind == OPERATOR_ACTIVATION)
                mlp += op->width * (op->part == PART_EXPERT ? model->experts_per_token : 1);
        }
        totals.widest_mlp = fmax(totals.widest_mlp, mlp);
    }
    return totals;
}

static double parameters_with(const Model *model, int experts) {
    LayerTotals layers = model_layer_totals(model);
    double ends = model_embedding_parameters(model, 1) + model_output_parameters(model, 1) -
                  (model->tied_embeddings ? model_logit_parameters(model, 1) : 0);
    return ends + layers.parameters + experts * layers.expert_parameters;
}

double model_parameters(const Model *model) {
    return parameters_with(model, model->experts);
}

double model_active_parameters(const Model *model) {
    return parameters_with(model, model->experts_per_token);
}

double model_sequence_cache_bytes(const Model *model, int tp, double tokens, Precision precision) {
    double total = 0;
    Layer layer;
    for (int kind = 0; kind < model->kind_count; kind++) {
        layer_build(&layer, model, kind, tp, tp);
        CacheBytes bytes = layer_cache_bytes(&layer, precision);
        total +=
            model->kinds[kind].count * (bytes.state_bytes + bytes.full_token_bytes * tokens +
                                        bytes.sliding_token_bytes * fmin(tokens, layer.window));
    }
    return total;
}

static double work_flops(const Operator *op, double length, bool backward) {
    TokenSpan span = {.sequences = 1,
                      .queries = length,
                      .keys = length,
                      .precision = PRECISION_BF16,
                      .backward = backward};
    OperatorWork work;
    operator_work(op, &span, &work);
    double flops = 0;
    for (int i = 0; i < work.kernel_count; i++)
        flops += work.kernels[i].flops;
    return flops / length;
}

/* A step is taken as three forward passes. An indexer's backward pass, over the chosen keys alone,
 * is far less than two, so it counts as a third of its step. */
static double own_flops(const Operator *op, double length) {
    double forward = work_flops(op, length, false);
    return fmin(forward, (forward + work_flops(op, length, true)) / 3);
}

/* Two FLOPs for each weight that a token meets, and for each element of each key and value that it
 * sees. Norms and the look-up of an embedding take none. */
ForwardFlops model_flops_per_token(const Model *model, double length) {
    ForwardFlops flops = {.products = 2 * model_logit_parameters(model, 1)};
    Layer layer;
    for (int kind = 0; kind < model->kind_count; kind++) {
        layer_build(&layer, model, kind, 1, 1);
        double twice = 2.0 * model->kinds[kind].count;
        flops.products += twice * (layer_parameters(&layer, model->experts_per_token) -
                                   layer.parameters[PART_WIDE]);
        for (const Operator *op = layer.operators; op < layer.end; op++) {
            if (op->kind == OPERATOR_OWN)
                flops.attention += model->kinds[kind].count * own_flops(op, length);
            if (op->kind != OPERATOR_ATTENTION)
                continue;
            const AttentionShape *shape = &op->shape;
            double seen = shape->window > 0 ? fmin(shape->window, length) : length;
            double keys = shape->causal ? seen * (1 - seen / (2 * length)) : seen;
            flops.attention += twice * keys * shape->heads * (shape->head_dim + shape->value_dim);
        }
    }
    return flops;
}
