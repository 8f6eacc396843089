/* Other tools' settings, read in the test's own process. */
#pragma once

#include "base/json/json.h"

/* The plain workload that a text means on `gpus`, with its warnings as one text under "warnings".
 * `settings` are KEY=VALUE of the workload, between spaces. Fails the test on bad input. */
const cJSON *import_on(Arena *arena, const char *name, const char *text, int gpus,
                       const char *settings);
/* The message with which that is refused; fails the test if it is not. */
const char *import_refusal(Arena *arena, const char *name, const char *text, int gpus);

/* `expected` is KEY=VALUE between spaces, each value as compact JSON without quotes; KEY= says that
 * the key is absent. */
#define assert_keys(arena, workload, expected)                                                     \
    check_keys(arena, workload, expected, __FILE__, __LINE__)
void check_keys(Arena *arena, const cJSON *workload, const char *expected, const char *file,
                int line);
