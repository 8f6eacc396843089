/* A run's spans as JSON, for a few ranks that stand for the rest. */
#pragma once

#include "base/json/json.h"
#include "sim/outcome.h"

/* Adds "timeline" to the result. */
void timeline_describe(Arena *arena, const Job *job, const Outcome *outcome, cJSON *result);
