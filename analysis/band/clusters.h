/* The clusters that a description might stand for: draws of the uncertain inputs along a rising
 * list of GPU counts. A draw is one cluster at every count, so shared errors cancel in a ratio. */
#pragma once

#include "analysis/band/luck.h"
#include "analysis/band/response.h"

typedef double Excesses[INPUT_COUNT];

/* The inputs of draw d at point p are at [d * point_count + p]. */
Excesses *clusters_draw(Arena *arena, Luck *luck, const Calibration *calibration,
                        const Response *points, size_t point_count);
