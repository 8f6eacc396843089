/* Finds the units that nothing can tell apart: they run one program at one speed, under the same
 * leaves, and those that they meet, in collectives or on their nodes, are twins too. */
#pragma once

#include "sim/engine/folding.h"

typedef struct {
    const PlacedJob *placed;
    const Fabric *fabric; /* NULL for none. Its routing must spread, over healthy cables */
    const Speeds *speeds; /* of which nothing is drawn pass by pass */
    bool leaves_matter;
} TwinSearch;

/* By unit, the number of its class, in the order of their first units. NULL when too few units have
 * a twin. */
const int *find_twins(Arena *scratch, const TwinSearch *search, const Folding *folding);
