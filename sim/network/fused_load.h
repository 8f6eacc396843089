/* When a path carried the traffic that never became a flow. Its slices of time double as the
 * simulation goes on, so that it takes the same room however long that is. */
#pragma once

#include "sim/network/network.h"

enum { FUSED_SLICES = 128 };

/* All zero when empty. */
typedef struct FusedLoad {
    double slice_s, end_s;
    float bytes[FUSED_SLICES];
} FusedLoad;

/* Spreads the bytes evenly over the time. */
void fused_load_add(FusedLoad *load, double start_s, double end_s, double bytes);
/* Appends the changes that it makes to a link which carries it `streams` times: at most one more
 * than FUSED_SLICES. */
void fused_load_list(const FusedLoad *load, double streams, Arena *arena, LoadChanges *changes);
