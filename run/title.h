#pragma once

#include "base/json/json.h"

/* What a report calls a workload: its file or preset, or else its trace or its model. */
const char *workload_title(Arena *arena, Source workload);
