/* For one job on one cluster: what was simulated, what was assumed, and what is left out. */
#pragma once

#include "analysis/scale/study.h"

/* Adds "simulated" [text], "assumed" [{input, name, low, high, range}] and "unmodeled" [text]. */
void scale_add_effects(const Study *study, cJSON *result);
