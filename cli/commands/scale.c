#include "analysis/scale.h"

#include <stdlib.h>

#include "analysis/scale/replan.h"
#include "cli/command.h"
#include "reports/scale.h"

static const double default_tolerance = 0.03;

static const Flag flags[] = {
    {"--weak", NULL, false, "grow the batch with the GPUs; global_batch holds at the first count"},
    {"--measured", "CSV", false, "measured points to condition on, with columns gpus,step_time_s"},
    {"--tolerance", "SHARE", false,
     "half-width that benchmarks should leave at the last count (default 0.03)"},
    {"--replan", NULL, false, "use the fastest layout that fits at each count"},
    {"--quick", NULL, false, "a third of the simulations, for a coarser band"},
    {0},
};

static int compare_counts(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static bool read_question(const Invocation *invocation, ScaleQuestion *question, Error *err) {
    GpuCounts counts = {0};
    *question = (ScaleQuestion){.runner = &invocation->runner,
                                .measured_path = flag_value(invocation, "--measured"),
                                .tolerance = default_tolerance,
                                .quick = flag_value(invocation, "--quick") != NULL};
    const char *platform = flag_value(invocation, "--platform");
    if (!platform)
        return BAD_INPUT(err, NULL, "--platform", "scale needs a platform, such as dgx-h100");
    if (!flag_gpu_counts(invocation, &counts, err) ||
        !flag_number(invocation, "--tolerance", 0.001, 0.99, &question->tolerance, err) ||
        !invocation_case(invocation, invocation->arguments.items[0], platform, &question->c, err))
        return false;
    qsort(counts.items, counts.count, sizeof *counts.items, compare_counts);
    question->no_smaller_counts = question->quick;
    question->counts = counts.items;
    question->count_count = counts.count;
    question->rule = scale_rule_for(&question->c, flag_value(invocation, "--weak") != NULL);
    return true;
}

static bool answer(const Invocation *invocation, cJSON **result, Error *err) {
    ScaleQuestion question;
    if (!read_question(invocation, &question, err))
        return false;
    if (flag_value(invocation, "--replan"))
        return scale_answer_replanned(invocation->arena, &question, result, err);
    return scale_answer(invocation->arena, &question, result, err);
}

const Command scale_command = {
    .name = "scale",
    .position = 20,
    .usage = "WORKLOAD --platform P --gpus N,N,...",
    .summary = "Efficiency band, knee, bottleneck, and the counts worth benchmarking",
    .example = "prerun scale gpt3-175b --platform dgx-h100 --gpus 512,1024 --quick",
    .min_arguments = 1,
    .max_arguments = 1,
    .shared_flags = FLAGS_PLATFORM | FLAGS_GPUS | FLAGS_SIMULATION | FLAGS_SWEEP,
    .flags = flags,
    .answer = answer,
    .report = report_scale,
};
