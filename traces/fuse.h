/* Merges runs of nodes that nothing else observes, to replay long traces on many ranks. */
#pragma once

#include "traces/recording.h"

typedef struct {
    bool *joins; /* by node: it continues the task of the node before it in its lane */
    bool *drops; /* by wait: it cannot decide when anything observed ends */
} Fusion;

/* Nothing is merged or dropped. */
Fusion fusion_none(Arena *arena, const RankGraph *graph);

/* A run of kernels ends either after all their time, or after the one launch that comes latest for
 * the work behind it; only that launch is kept. This is exact while the nodes take `seconds`, and
 * close when a scenario stretches them. Waits for room in the launch queue are dropped too: they
 * hold the host back only while the GPU has work. */
Fusion fusion_find(Arena *arena, const RankGraph *graph, const double *seconds);
