/* The command that exports what a search chose. */
#pragma once

#include "cli/command.h"

/* Adds "export_command" to the result. `workload` and `platform` are arguments that, with the
 * invocation's own --set, load the case `c`; `set` makes the winner of it on `gpus`. With no
 * `workload`, the case's is written out. */
bool winner_add_export(const Invocation *invocation, const Case *c, const char *workload,
                       const char *platform, const cJSON *set, int gpus, cJSON *result, Error *err);
