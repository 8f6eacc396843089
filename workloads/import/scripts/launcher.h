/* What a script says of a job outside the program's own flags. */
#pragma once

#include "base/json/json.h"
#include "workloads/import/shell/shell.h"

/* How often srun starts the command; 0 when it does not, or the script does not settle that. */
double launcher_tasks(const ShellCommand *command);

/* Adds to `assumed` a sentence for each exported variable that changes the speed. */
void launcher_note_environment(const ShellCommand *command, cJSON *assumed);

/* The same into a workload's "imported", with the GPUs that the words before the program start.
 * `command` is NULL for pasted text. */
void launcher_read(Arena *arena, const ShellCommand *command, ShellWords launcher, cJSON *imported);
