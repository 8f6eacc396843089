/* NeMo's generations keep one job's settings in different places. */
#pragma once

#include "workloads/import/settings.h"

/* The part of a config that describes the job, with its model under "model"; NULL when the config
 * is another tool's. */
const cJSON *nemo_find_job(Arena *arena, const cJSON *config);
/* Moves each setting to where NeMo 1's pretraining has it, or else under "model". */
void nemo_gather_settings(Draft *draft);
