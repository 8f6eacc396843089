/* Where the time goes at each count, and which cause costs the efficiency. */
#pragma once

#include "analysis/scale/study.h"

/* The cause that explains most of the efficiency lost between two points, in the middle of the
 * band; the later point's own bottleneck when next to nothing is lost. */
const char *cause_of_loss(const Study *study, size_t from, size_t to);

/* Adds "bottleneck" to a point and, where the run has a breakdown, "breakdown_s" (which sums to the
 * middle step time), "unexplained_s" (the part of it that no simulation accounts for) and
 * "bottleneck_probabilities". */
void scale_add_causes(const Study *study, size_t point, cJSON *entry);
