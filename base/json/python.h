/* JSON as Python writes it, in configs, benchmarks' results and traces: Infinity, -Infinity and NaN
 * may stand bare, and are read as that text. Otherwise these are json_parse and json_read. */
#pragma once

#include "base/json/json.h"

bool json_parse_python(Arena *arena, const char *text, const char *file, cJSON **out, Error *err);
bool json_read_python(Arena *arena, const char *path, cJSON **out, Error *err);
