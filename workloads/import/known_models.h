/* The models that other tools call by a name, from assets/known-models.json. */
#pragma once

#include "base/text.h"
#include "workloads/model/model.h"

/* A workload's `model` for torchtitan's name and flavor; NULL when there is none. */
const cJSON *known_model_of_flavor(Arena *arena, const char *name, const char *flavor);

typedef struct {
    const cJSON *model;           /* NULL when the name is not known */
    const char *precision;        /* of a quantised checkpoint; else NULL */
    const char *expert_precision; /* of one that has only its experts quantised; else NULL */
} HubModel;

/* By a name on the Hugging Face Hub, or the path of a copy. Its owner does not matter, nor do
 * endings such as -Instruct, which leave the shape as it is. */
HubModel known_model_on_hub(Arena *arena, const char *name);

typedef struct {
    const char *hub;           /* on the Hugging Face Hub */
    const char *name, *flavor; /* in torchtitan */
} ModelNames;

/* Those of a model with this shape, each NULL when there is none. */
ModelNames known_model_names(Arena *arena, const Model *model);
