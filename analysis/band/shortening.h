/* A training step's time grows in a line with its micro-batches. So where it has many and is costly
 * to simulate, a probe of it can be told from two steps that have few. */
#pragma once

#include "run/runner.h"

typedef struct {
    double batches[2]; /* global, of the two steps; 0 for a case that is simulated whole */
    double reach;      /* of the whole batch past the second, in their differences */
    double correction; /* the case's own time over that which the two steps give it */
} Shortening;

/* Fills out[i] for the case that gave results[i], which tells its cost if it had a most_work. A
 * case is shortened only if the two steps are seen to give its own time. */
bool shortenings_find(const Runner *runner, Arena *arena, const CaseResult *results, size_t count,
                      Shortening *out, Error *err);

/* As runner_run. The result of a shortened case has only its step's time and breakdown. */
bool shortened_run(const Runner *runner, Arena *arena, const Case *cases,
                   const Shortening *shortenings, size_t count, CaseResult *results, Error *err);
