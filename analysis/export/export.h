/* A job for another program: one step as Chakra traces, or the files that launch it. */
#pragma once

#include "analysis/export/launch.h"
#include "run/runner.h"

/* Every target but chakra; ends in NULL. */
extern const LaunchTarget *const launch_targets[];

/* By the name that --to gives. Bad input, with the names, when there is none such. */
bool launch_target_named(Arena *arena, const char *name, const LaunchTarget **out, Error *err);

/* The one that the software profile of a training or serving workload stands for, or else the first
 * of its kind. */
const LaunchTarget *launch_target_for(const Workload *workload);

/* The target's files in memory. It checks that the job divides over its GPUs, and neither
 * simulates nor writes anything. */
bool export_launch(Memo *memo, const Case *c, const LaunchTarget *target, Launch *out, Error *err);

/* The results of `export`. The calling process does not start SimGrid. */
bool export_chakra(Arena *arena, const Case *c, const char *folder, cJSON **result, Error *err);
bool export_to_folder(const Runner *runner, Arena *arena, const Case *c, const LaunchTarget *target,
                      const char *folder, cJSON **result, Error *err);
