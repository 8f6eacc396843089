/* The help, drawn from the Command and Flag tables. */
#pragma once

#include "cli/command.h"

const char *help_overview(Arena *arena);
const char *help_for_command(Arena *arena, const Command *command);

/* "prerun run WORKLOAD --platform P --gpus N" */
const char *command_usage(Arena *arena, const Command *command);
/* "--gpus N" */
const char *flag_usage(Arena *arena, const Flag *flag);
