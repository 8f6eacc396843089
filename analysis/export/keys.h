/* A parsed input as JSON again, with its defaults filled in. */
#pragma once

#include "base/json/fields.h"

/* Every key of the schema but its lists, its paths and those that callers read themselves. */
cJSON *keys_json(Arena *arena, const Schema *schema, const void *parsed);
