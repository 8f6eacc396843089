/* The search for the fewest GPUs that carry a serving load, for each format of the weights. */
#pragma once

#include "analysis/size/fleets/search.h"

typedef struct {
    PreparedCase job;
    SizedFleet best;
    const char *reason; /* why none was found */
    TextList untried;   /* layouts that might do with fewer GPUs, for which the work ran out */
} Format;

/* Fills each format's `best` or its `reason`. Their jobs are `base` at some precision. `effort`
 * multiplies the limit on the work. */
bool fleets_search(const Runner *runner, Arena *arena, const Case *base, double effort,
                   Format *formats, size_t count, Error *err);
