#include "analysis/plan/plan.h"

#include "cli/shorthand.h"
#include "cli/winner.h"
#include "reports/reports.h"

static const Flag flags[] = {
    {"--top", "N", false,
     "layouts to list; by default 5, or 3 past 1024 GPUs, as bands are costly"},
    {"--simulations", "N", false,
     "training: the most layouts to simulate, in place of a limit on the work"},
    EFFORT_FLAG,
    LATENCY_FLAGS,
    {0},
};

static bool answer(const Invocation *invocation, cJSON **result, Error *err) {
    PlanOptions options = {0};
    Case c;
    const WorkloadKind *kind;
    *result = result_new(invocation->arena);
    if (!flag_integer(invocation, "--top", 1, 1000, &options.top, err) ||
        !flag_integer(invocation, "--simulations", 1, 1000000, &options.simulations, err) ||
        !flag_effort(invocation, &options.effort, err) ||
        !invocation_single_case(invocation, &c, err) ||
        !workload_kind(invocation->arena, c.workload, &kind, err))
        return false;
    if (options.top == 0)
        options.top = c.gpus > 1024 ? 3 : 5;
    if (flag_value(invocation, "--effort") && (kind->serves_requests || options.simulations > 0))
        return BAD_INPUT(err, NULL, "--effort",
                         "a search %s has no limit on its work; leave it out",
                         kind->serves_requests ? "for serving" : "with --simulations");
    if (!kind->serves_requests &&
        (flag_value(invocation, "--ttft") || flag_value(invocation, "--itl")))
        return BAD_INPUT(err, NULL, "--ttft, --itl", "are for a serving workload; leave them out");
    return shorthands_apply(invocation, latency_shorthands, &c, err) &&
           plan_layouts(&invocation->runner, invocation->arena, &c, &options, *result, err) &&
           winner_add_export(invocation, &c, invocation->arguments.items[0],
                             flag_value(invocation, "--platform"),
                             json_at(*result, "layouts.0.set"), c.gpus, *result, err);
}

const Command plan_command = {
    .name = "plan",
    .position = 60,
    .usage = "WORKLOAD --platform P --gpus N",
    .summary = "The fastest layouts that fit",
    .example =
        "prerun plan qwen3-4b --platform dgx-h100 --gpus 8 --set workload.global_batch=16 --top 3",
    .min_arguments = 1,
    .max_arguments = 1,
    .shared_flags = FLAGS_PLATFORM | FLAGS_GPUS | FLAGS_SIMULATION | FLAGS_SWEEP,
    .flags = flags,
    .answer = answer,
    .report = report_plan,
    .tables = "layouts",
};
