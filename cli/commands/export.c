#include "analysis/export/export.h"
#include "cli/command.h"
#include "reports/reports.h"

static const Flag flags[] = {
    {"--to", "FORMAT", false,
     "chakra (the default), megatron, deepspeed, torchtitan, vllm or sglang"},
    {"--out", "FOLDER", false, "where the files go"},
    {"--calibration", "FILE", false, "time the job with a calibration"},
    {"--scenario", "FILE", false, "launch files: time the job under a scenario"},
    {"--seed", "N", false, "launch files: the seed of every random draw (default 1)"},
    {"--ignore-memory", NULL, false, "export a job that does not fit in memory"},
    {0},
};

static bool answer(const Invocation *invocation, cJSON **result, Error *err) {
    const char *folder = flag_value(invocation, "--out");
    if (!folder || !*folder)
        return BAD_INPUT(err, NULL, "--out", "is missing; name a new folder, as in --out chakra");
    Arena *arena = invocation->arena;
    const char *to = flag_value(invocation, "--to");
    const LaunchTarget *target = NULL;
    Case c;
    if ((to && !names_match(to, "chakra") && !launch_target_named(arena, to, &target, err)) ||
        !invocation_single_case(invocation, &c, err))
        return false;
    if (!target && (flag_value(invocation, "--scenario") || flag_value(invocation, "--seed")))
        return BAD_INPUT(err, NULL, "--scenario, --seed",
                         "are for launch files; leave them out, or name a framework with --to");
    return target ? export_to_folder(&invocation->runner, arena, &c, target, folder, result, err)
                  : export_chakra(arena, &c, folder, result, err);
}

const Command export_command = {
    .name = "export",
    .position = 85,
    .usage = "WORKLOAD --platform P --gpus N [--to FORMAT] --out FOLDER",
    .summary = "The files that launch a job, or one step as Chakra traces",
    .example = "prerun export examples/ddp-trace --platform dgx-a100 --gpus 8 --out chakra",
    .min_arguments = 1,
    .max_arguments = 1,
    .shared_flags = FLAGS_PLATFORM | FLAGS_GPUS,
    .flags = flags,
    .answer = answer,
    .report = report_export,
    .tables = "figures",
};
