/* Asks SimGrid how some flows share some links, and keeps each question small: of links that carry
 * the same flows in the same proportions only the tightest counts, and the answer to a question
 * that was asked before is remembered. */
#pragma once

#include "platforms/fabric.h"
#include "platforms/simgrid.h"

typedef struct Sharing Sharing;

/* `pause_spread` is as in a scenario's congestion. */
Sharing *sharing_new(Arena *arena, double pause_spread);

typedef SimgridTerm Term;

/* On one link, the sum over the terms of streams x the flow's rate is at most bytes_per_s. */
typedef struct {
    int link;
    Tier tier;
    double bytes_per_s;
    const Term *terms;
    size_t term_count;
} Constraint;

/* A question is begun, given its constraints, and solved. The terms are copied. */
void sharing_begin(Sharing *sharing);
void sharing_constrain(Sharing *sharing, const Constraint *constraint);

typedef struct {
    double bytes_per_s; /* of each stream */
    int link;           /* the fullest on which no other flow is faster; -1 for none */
    double fullness;    /* of that link */
} Share;

/* By flow, until the next question. No flow gets more than its limit. */
const Share *sharing_solve(Sharing *sharing, const double *limits, size_t flow_count);

/* Whether several flows have ever filled a link between switches. */
bool sharing_filled_fabric(const Sharing *sharing);
