/* A prepared case on its loaded fabric. runner.c decides which process does each part. */
#pragma once

#include "run/trial/trial.h"

/* The GPUs that the fabric must have; 0 for a case with no platform. Bad input for a case with no
 * count of GPUs. */
bool case_fabric_gpus(Arena *arena, const PreparedCase *prepared, int *out, Error *err);

/* Builds the fabric. SimGrid loads a foreign one, which a process can do once. *out is NULL for a
 * case with no platform. */
bool case_load_fabric(Arena *arena, const PreparedCase *prepared, const Fabric **out, Error *err);

/* Places the job and its neighbours, and starts its result. */
bool trial_open(Arena *arena, const PreparedCase *prepared, const Fabric *fabric, Trial *trial,
                cJSON **result, Error *err);
/* Adds what a result says of the platform, and of failures. */
void trial_close(const Trial *trial, const PreparedCase *prepared, cJSON *result);

/* The two, with the kind's `run` between them. *was_too_costly says whether it failed for having
 * passed its most_work. */
bool case_work(Arena *arena, const PreparedCase *prepared, const Fabric *fabric, cJSON **result,
               bool *was_too_costly, Error *err);
