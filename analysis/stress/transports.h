/* Which congestion control suits the job, and how wrong an assumption must be to change that. */
#pragma once

#include "run/runner.h"

typedef struct {
    const char *name;
    Case c;
    double time_s; /* as simulated already, under the platform's own congestion control */
} Scene;

/* For serving, the time that a request takes stands in for the step's. */
double stressed_time_s(const RunResult *run);

/* Adds "transports" to the result. The first scene is the user's own, and `baseline` its run. */
bool transports_compare(const Runner *runner, Arena *arena, const Scene *scenes, size_t count,
                        const CaseResult *baseline, double allowed_loss, cJSON *result, Error *err);
