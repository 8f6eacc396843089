/* A time that no simulation of a layout can beat. It only prunes and orders a search, and is never
 * reported as a prediction. */
#pragma once

#include "analysis/plan/space.h"

double step_lower_bound_s(const Problem *problem, const Training *training, const Layout *layout);
