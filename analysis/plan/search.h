/* Finds the fastest of a list of layouts while simulating few of them. */
#pragma once

#include "analysis/plan/tried.h"

typedef struct {
    size_t leaders;     /* how many of the fastest must be right */
    size_t simulations; /* the most to spend */
    double work;        /* the most to spend, in candidate_transfers; 0 for no limit */
    size_t wave;        /* simulated at once; results must not depend on the number of cores */
    double enough_s;    /* the search ends once a layout takes no longer for each sequence */
} Effort;

typedef struct {
    LIST(Tried) tried; /* the fastest first */
    size_t ran;        /* those of them that have a result */
    double work;       /* that they took */
    size_t too_costly; /* those that gave up at the limit for one case */
    size_t open;       /* not simulated to the end, though their bound is below the fastest step */
} Search;

bool search_layouts(const Problem *problem, const Candidates *candidates, Effort effort,
                    Search *out);

typedef LIST(const Candidate *) Shortlist;
/* The first wave of such a search: promising layouts that differ from each other. */
Shortlist search_shortlist(Arena *arena, const Candidates *candidates, size_t count);

/* Whether its promising layouts are so costly that they had better be screened first. */
bool search_needs_screen(const Problem *problem, const Candidates *candidates);

typedef struct {
    size_t screened;
    size_t contenders; /* those of them that may be leaders; SIZE_MAX when others may be too */
} Screening;

/* Searches with only a few of each layout's replicas or micro-batches, which is many times cheaper,
 * and leaves what it learns in the candidates. */
bool search_screen(const Problem *problem, Candidates *candidates, Effort effort, Screening *out);
