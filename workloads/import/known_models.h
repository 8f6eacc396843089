/* The models that other tools call by a name, from assets/known-models.json. */
#pragma once

#include "base/text.h"
#include "workloads/model/model.h"

/* A workload's `model` for torchtitan's name and flavor; NULL when there is none. */
const cJSON *known_model_of_flavor(Arena *arena, const char *name, const char *flavor);

typedef struct {
    const char *hub;           /* on the Hugging Face Hub */
    const char *name, *flavor; /* in torchtitan */
} ModelNames;

/* Those of a model with this shape, each NULL when there is none. */
ModelNames known_model_names(Arena *arena, const Model *model);
