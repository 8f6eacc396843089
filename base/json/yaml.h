/* YAML as a JSON tree, through libyaml. */
#pragma once

#include "base/json/json.h"

/* The first document, or null for an empty text; the tree belongs to the arena. Plain scalars have
 * the types of YAML 1.1, aliases and merge keys are expanded, tags are passed over, and of a
 * repeated key the last counts. */
bool yaml_to_json(Arena *arena, const char *text, const char *file, cJSON **out, Error *err);
