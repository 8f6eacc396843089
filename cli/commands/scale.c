#include "analysis/scale/scale.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/kit/kit.h"
#include "base/sort.h"
#include "base/units.h"
#include "cli/command.h"
#include "reports/reports.h"

static const double default_tolerance = 0.05;

static const Flag flags[] = {
    {"--weak", NULL, false, "grow the batch with the GPUs; global_batch holds at the first count"},
    {"--measured", "FILE", false,
     "measured runs to condition on: CSV or JSON, a training log or a serving benchmark"},
    {"--tolerance", "SHARE", false,
     "half-width that benchmarks should leave at the last count (default 0.05)"},
    {"--kit", "FOLDER", false, "write the recommended benchmarks there, as Slurm scripts"},
    {"--replan", NULL, false, "use the fastest layout that fits at each count"},
    {"--quick", NULL, false, "under half the simulations, for a coarser band"},
    {"--fixed-load", NULL, false, "serving: keep the load as it is while the replicas grow"},
    {"--load", "A,B,...", false,
     "serving: sweep requests a second, or clients if the workload has no rate"},
    {"--ttft", "TIME", false, "serving: find the highest rate with this time to the first token"},
    {"--itl", "TIME", false, "serving: the same for the time between tokens"},
    {0},
};

static bool read_question(const Invocation *invocation, ScaleQuestion *question, Error *err) {
    GpuCounts counts = {0};
    *question = (ScaleQuestion){.runner = &invocation->runner,
                                .measured_path = flag_value(invocation, "--measured"),
                                .tolerance = default_tolerance,
                                .weak = flag_value(invocation, "--weak") != NULL,
                                .replan = flag_value(invocation, "--replan") != NULL,
                                .quick = flag_value(invocation, "--quick") != NULL};
    const char *platform = flag_value(invocation, "--platform");
    if (!platform)
        return BAD_INPUT(err, NULL, "--platform", "scale needs a platform, such as dgx-h100");
    if (!flag_gpu_counts(invocation, &counts, err) ||
        !flag_number(invocation, "--tolerance", 0.001, 0.99, &question->tolerance, err) ||
        !invocation_case(invocation, invocation->arguments.items[0], platform, &question->c, err))
        return false;
    qsort(counts.items, counts.count, sizeof *counts.items, compare_integers);
    question->no_smaller_counts = question->quick || question->replan;
    question->counts = counts.items;
    question->count_count = counts.count;
    return true;
}

static bool read_loads(const Invocation *invocation, ScaleQuestion *question, Error *err) {
    const char *given = flag_value(invocation, "--load");
    char *rest = given ? arena_printf(invocation->arena, "%s", given) : NULL;
    LIST(double) loads = {0};
    for (const char *word; (word = strsep(&rest, ","));) {
        double *load = LIST_PUSH(invocation->arena, &loads);
        if (!quantity_parse(QUANTITY_NUMBER, word, NULL, "--load", load, err))
            return false;
        if (*load < 1e-4 || *load > MAX_REQUESTS)
            return BAD_INPUT(err, NULL, "--load", "%s is out of range; give loads such as 4,8,16",
                             word);
    }
    if (loads.count > 0)
        sort_numbers(loads.items, loads.count);
    question->loads = loads.items;
    question->load_count = loads.count;
    return true;
}

static bool read_target(const Invocation *invocation, const char *flag, const char *key, Case *c,
                        Error *err) {
    const char *given = flag_value(invocation, flag);
    double seconds;
    return !given || (quantity_parse(QUANTITY_DURATION, given, NULL, flag, &seconds, err) &&
                      case_set(invocation->arena, c, key, given, err));
}

static bool read_load_flags(const Invocation *invocation, ScaleQuestion *question, Error *err) {
    bool fixed_load = flag_value(invocation, "--fixed-load") != NULL;
    if (fixed_load && question->weak)
        return BAD_INPUT(err, NULL, "--weak", "it grows the load; drop it or --fixed-load");
    if (question->replan && flag_value(invocation, "--load"))
        return BAD_INPUT(err, NULL, "--replan",
                         "a sweep of load keeps one layout; drop it or --load");
    question->weak = !fixed_load;
    return read_loads(invocation, question, err) &&
           read_target(invocation, "--ttft", "workload.targets.ttft", &question->c, err) &&
           read_target(invocation, "--itl", "workload.targets.itl", &question->c, err);
}

static bool refuse_load_flags(const Invocation *invocation, Error *err) {
    const char *const load_flags[] = {"--fixed-load", "--load", "--ttft", "--itl"};
    for (size_t i = 0; i < COUNT_OF(load_flags); i++)
        if (flag_value(invocation, load_flags[i]))
            return BAD_INPUT(err, NULL, load_flags[i], "only a serving workload takes it; drop it");
    return true;
}

static bool answer(const Invocation *invocation, cJSON **result, Error *err) {
    ScaleQuestion question;
    const WorkloadKind *kind;
    const char *kit = flag_value(invocation, "--kit");
    if (kit && flag_value(invocation, "--shard"))
        return BAD_INPUT(err, NULL, "--kit", "a part recommends no benchmarks; drop it or --shard");
    return (!kit || kit_check_folder(invocation->arena, kit, err)) &&
           read_question(invocation, &question, err) &&
           workload_kind(invocation->arena, question.c.workload, &kind, err) &&
           (scale_rules[kind->id].sweep_load ? read_load_flags(invocation, &question, err)
                                             : refuse_load_flags(invocation, err)) &&
           scale_prepare(&question, err) &&
           scale_answer(invocation->arena, &question, result, err) &&
           (!kit || kit_write(invocation->arena, &question, kit, invocation_words(invocation),
                              *result, err));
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
    .tables = "scaling bands assumed load judged max_rates",
};
