/* Splits a step's time among its causes. */
#pragma once

#include "sim/simulate.h"

/* Simulates, and fills the breakdown. With `rerun`, `straggler` is what slow devices add to the
 * nominal run and `contention` what the real fabric adds to that; without, both stay 0. */
bool simulate_with_blame(Arena *arena, const Setup *setup, bool rerun, Outcome *out, Error *err);

/* The largest cause but compute, or compute when no other reaches 5% of the step. */
Cause main_cause(const Outcome *outcome);
