/* An axis with round ends and round ticks, for the terminal and the page alike. */
#pragma once

#include "reports/render/blocks.h"

typedef struct {
    Axis axis;
    double low, high;
    LIST(double) ticks;
} Ticks;

/* Covers low to high with about `wanted` steps. */
Ticks ticks_covering(Arena *arena, Axis axis, double low, double high, int wanted);
/* Covers the y of every point and band. */
Ticks ticks_for_values(Arena *arena, const Chart *chart, int wanted);

/* 0 at the low end, 1 at the high end. */
double ticks_position(const Ticks *ticks, double value);
const char *axis_value_text(Arena *arena, Axis axis, double value);
