/* TOML as a JSON tree, through toml++. */
#pragma once

#include <cjson/cJSON.h>

#include "base/arena.h"
#include "base/error.h"

/* The tree belongs to the arena. Dates, times and numbers that are not finite become text. */
bool toml_parse(Arena *arena, const char *text, const char *file, cJSON **out, Error *err);
