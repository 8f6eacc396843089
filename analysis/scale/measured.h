/* The measured points of `scale --measured`: reading them, and saying what they mean. */
#pragma once

#include "analysis/scale/study.h"

/* An empty list when the question names no file. */
bool scale_read_measured(Arena *arena, const ScaleQuestion *question, MeasuredList *out,
                         Error *err);

/* Refuses a measurement that is impossible on these GPUs. */
bool scale_check_measured(const Study *study, const MeasuredList *measured, Error *err);

/* Adds "measured", with each surprise's likeliest causes, and warns of the surprises. */
void scale_add_measured(const Study *study, cJSON *result);
