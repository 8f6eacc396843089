/* A time that no simulation of a layout can beat. It only prunes and orders a search, and is never
 * reported as a prediction. */
#pragma once

#include "analysis/plan/space.h"
#include "base/map.h"

/* Remembers the costs of layers, which many layouts of one problem share. Start with an empty map.
 */
typedef struct {
    Arena *arena;
    const Problem *problem;
    Map costs;
} Bounds;

double step_lower_bound_s(Bounds *bounds, const Training *training, const Layout *layout);
