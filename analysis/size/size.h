/* How many servers a model needs: the result of `size`. */
#pragma once

#include "run/runner.h"

typedef struct {
    double deadline_s;        /* 0 for none */
    double host_memory_bytes; /* of one server; 0 for the default */
    double effort;            /* multiplies the limits on simulated work */
} TrainingSizeOptions;

/* `c` holds a training workload, whose layout is ignored, and a platform. Adds to `result`. */
bool size_training(const Runner *runner, Arena *arena, const Case *c,
                   const TrainingSizeOptions *options, cJSON *result, Error *err);

/* `c` holds a serving workload, with the load to carry and any latency targets. */
bool size_inference(const Runner *runner, Arena *arena, const Case *c, double effort, cJSON *result,
                    Error *err);
