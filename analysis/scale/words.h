/* The band's quantities in words, for the sentences of a scaling result. */
#pragma once

#include "analysis/band/response.h"

/* "1.25 s" or "4100 tokens/s"; a band as "1.2 s to 1.4 s". */
const char *metric_words(Arena *arena, const Metric *metric, double value);
const char *band_words(Arena *arena, const Metric *metric, Band band);

/* What follows an input's name: "at 40% of the expected". */
const char *excess_words(Arena *arena, int input, double excess);

/* "the spine switches". */
const char *reach_words(Reach reach);
