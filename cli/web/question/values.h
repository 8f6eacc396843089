/* Each value by itself: whether it is of its field's type, and within its range. */
#pragma once

#include "cli/web/question/question.h"

/* Complains of each bad value, and takes it out. The others get our own spelling, so that what goes
 * on is never the request's text. */
void values_check(Question *question);

/* These read what values_check has passed. */
GpuCounts values_counts(Arena *arena, const char *text);
typedef struct {
    int gpus;
    double figure;
} TypedPoint;
typedef LIST(TypedPoint) TypedPoints;
TypedPoints values_points(Arena *arena, const FormField *field, const char *text);

const char *counts_text(Arena *arena, GpuCounts counts, const char *between);
/* Keeps them rising, and each once. */
void counts_add(Arena *arena, GpuCounts *counts, int gpus);
