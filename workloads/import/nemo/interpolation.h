/* OmegaConf's ${...}, with the arithmetic that NeMo registers. */
#pragma once

#include "base/json/json.h"
#include "base/text.h"

/* A copy in which each value that is one interpolation is replaced by what it comes to. One that
 * rests on a variable with no default, on another file or on itself is left as it is. `notes` gets
 * what was assumed. */
cJSON *interpolations_resolved(Arena *arena, const cJSON *config, TextList *notes);
