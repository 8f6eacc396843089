/* Refuses measurements that no cluster of the stated GPUs could give. */
#pragma once

#include "analysis/case.h"

/* Where a measurement came from, for the message. */
typedef struct {
    const char *file;
    const char *where;
} Origin;

/* `path` is that of the figure in `run`, the simulated result of the same case. Bad input, with the
 * arithmetic, when the value needs more than the devices' peak rate or power limit. */
bool measurement_is_possible(Arena *arena, const Case *c, const cJSON *run, const char *path,
                             double value, Origin origin, Error *err);
