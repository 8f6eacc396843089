/* The one simulator: a job on a fabric under a scenario, from time 0 until the job ends. */
#pragma once

#include "sim/outcome.h"
#include "sim/setup.h"

/* The message of a simulation that gives up at its limit on work. */
#define WORK_SPENT "it would take too long to simulate"

/* Fills all but the outcome's breakdown, which is blame's. Only the outcome stays in the arena. */
bool simulate(Arena *arena, const Setup *setup, Outcome *out, Error *err);
