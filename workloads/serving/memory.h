/* What a serving replica keeps on each GPU, and how much cache that leaves. No simulation. */
#pragma once

#include "workloads/serving/workload.h"

/* All of one GPU of the stage that runs out of cache first. */
typedef struct {
    double capacity_bytes;
    double usable_bytes;
    double weight_bytes;
    double activation_bytes;
    double cache_bytes; /* what is left; negative when the rest does not fit */
    /* A token's cache in layers that keep every token, and in those that keep only a window. */
    double full_token_bytes, sliding_token_bytes;
    double window;
} ServingMemory;

ServingMemory serving_memory(const ServingWorkload *workload, ServingLayout layout,
                             double device_bytes);

static inline double serving_sequence_bytes(const ServingMemory *memory, double tokens) {
    return memory->full_token_bytes * tokens +
           memory->sliding_token_bytes * (tokens < memory->window ? tokens : memory->window);
}

/* The bytes of one weight in a layer's matrices, with its share of the scales. */
double serving_weight_bytes(Precision precision);
