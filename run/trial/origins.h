/* Names what lies behind the causes of a step: the scenario's keys, and the edges of NVLink
 * domains.
 */
#pragma once

#include "run/trial/trial.h"

/* Adds "origins", unless there are none. */
void origins_describe(const Trial *trial, const Job *job, const Outcome *outcome, cJSON *result);
