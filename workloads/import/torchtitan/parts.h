/* What the files that read torchtitan's settings share. */
#pragma once

#include "workloads/import/readers.h"
#include "workloads/import/settings.h"

/* torchtitan.c. The file's `json` is its TOML. */
WorkloadReader torchtitan_read;

/* pipeline.c, once the model is in the draft: the stages, their schedule and their layers. */
void torchtitan_read_pipeline(Draft *draft);
