/* A model as users give it, and what its layers add up to. Knows nothing of devices or time. */
#pragma once

#include "base/json/fields.h"
#include "workloads/model/kinds.h"
#include "workloads/model/work.h"

extern const Schema model_schema;

/* From a preset's name, the path of a model file or of a Hugging Face config.json (or of its
 * folder), or an object of either sort. */
bool model_parse(Arena *arena, Source source, Model *out, Error *err);

/* Whether the layers can be cut so many ways, beyond tp dividing `heads`. If not, bad input at
 * `place`, with the remedy. */
bool model_check_split(const Model *model, int tp, int cp, int pp, Source place, Error *err);

/* One multi-token prediction module as a model of one layer, for speculative decoding. */
Model model_draft(const Model *model);

/* A token's elements in the residual stream, as they pass from one pipeline stage to the next. */
double model_stream_width(const Model *model);

/* These two leave out multi-token prediction, as makers' counts do. */
double model_parameters(const Model *model);
/* Those that one token meets: all but the routed experts that it skips. */
double model_active_parameters(const Model *model);
/* One rank's token and position tables. */
double model_embedding_parameters(const Model *model, int tp);
/* One rank's output matrix, and that with the last norm. The matrix counts even when it is tied, as
 * it does on the last stage of a pipeline. */
double model_logit_parameters(const Model *model, int tp);
double model_output_parameters(const Model *model, int tp);

/* Bytes that one rank keeps for a sequence of `tokens`, over all layers, with recurrent states. */
double model_sequence_cache_bytes(const Model *model, int tp, double tokens, Precision precision);

typedef struct {
    double parameters, expert_parameters; /* without routed experts, and of one in each layer */
    double widest_mlp;                    /* summed over the experts that a token visits */
    Modules modules;                      /* that any operator belongs to */
} LayerTotals;

LayerTotals model_layer_totals(const Model *model);

typedef struct {
    double products, attention;
} ForwardFlops;

/* The mean over a sequence of `length`, with half the square for causal attention. */
ForwardFlops model_flops_per_token(const Model *model, double length);
