/* What a run's time and cost come to, once its failures and its idle GPUs are counted. */
#pragma once

#include "run/trial/trial.h"

/* Adds "goodput" and "failures" when the scenario has failures. Then amends "train" and the cost of
 * a token, which the kind has worked out for the job's own GPUs and no failure. */
void whole_run_complete(const Trial *trial, cJSON *result);

/* The GPUs that a job pays rent for: its own, those that its segments leave over, and its spares.
 */
int rented_gpus(const Platform *platform, const Scenario *scenario, int job_gpus);
