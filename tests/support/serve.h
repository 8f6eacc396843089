/* Runs the program on a serving workload, written with ' for ". */
#pragma once

#include "tests/support/program.h"

/* `keys` are the workload's, without the braces or the kind. */
const char *serving_file(Arena *arena, const char *keys);

/* The result of `run`; `options` follow the workload's file. */
const cJSON *serve(Arena *arena, const char *keys, const char *options);
