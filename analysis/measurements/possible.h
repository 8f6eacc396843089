/* Whether a measurement can be of the case that it is said to be of. */
#pragma once

#include "analysis/measurements/measurements.h"

/* Bad input, with the arithmetic, when the reading needs more than the devices' peak rate, memory
 * bandwidth or power limit, or far less than their idle power. */
bool measurement_is_possible(Arena *arena, const PreparedCase *prepared, Reading reading,
                             Origin origin, Error *err);

/* Warns when a log is of another model than the workload's, or shards or recomputes unlike it. */
void measured_check_model(const Measurements *file, const MeasuredRun *run,
                          const Workload *workload);

/* The tokens in one step of training; NAN for any other case, and for one that does not divide. */
double measured_step_tokens(const PreparedCase *prepared);
