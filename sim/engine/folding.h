/* Decides which ranks run as one unit, and which groups therefore meet as one bond. */
#pragma once

#include "sim/scenario/speeds.h"
#include "sim/setup.h"

enum { NO_BOND = -1 };

typedef struct {
    Group members;
    int device; /* index into the platform's devices */
    int *bonds; /* by slot; NO_BOND where a collective has no peer */
} FoldedUnit;

/* Groups whose collectives start together, because their ranks share units. */
typedef struct {
    LIST(Group) groups;
    int unit_count;
} FoldedBond;

typedef struct {
    LIST(FoldedUnit) units;
    FoldedBond *bonds;
    size_t bond_count;
    int *unit_of_rank;
    int fastest_device;       /* -1 when all of the job's are of one kind */
    bool joins_unequal_ranks; /* as there are too many to run apart, which may make it too slow */
} Folding;

/* `is_even`: groups of the same shape meet the same conditions, wherever they sit. */
Folding fold_job(Arena *arena, const Setup *setup, const PlacedJob *placed, const Speeds *speeds,
                 bool is_even);
