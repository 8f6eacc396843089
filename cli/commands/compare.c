#include "analysis/compare/compare.h"

#include <math.h>
#include <string.h>

#include "base/units.h"
#include "cli/shorthand.h"
#include "reports/reports.h"
#include "run/title.h"

static const Flag flags[] = {
    {"--platform", "P", true, "a preset, a device or a file; give it once for each platform"},
    {"--calibration", "FILE", true,
     "what `prerun calibrate` fitted: one for all, or one for each --platform, which may "
     "be " NO_CALIBRATION},
    {"--vary", "KEY=A,B", true,
     "values to try for a key that --set takes, or for gpus; several make a grid"},
    {"--replan", NULL, false, "give each case its own best layout, as `plan` finds it"},
    {"--power", "WATTS", false,
     "a limit at the meter, such as 10MW; without --gpus, each case is as large as it allows"},
    {"--budget", "USD", false, "a limit on the capital cost, such as 100M; likewise"},
    PRICES_FLAG,
    {"--failures", NULL, false, "count failures and buy spares, as scenario.failures={} does"},
    {"--tolerance", "SHARE", false,
     "how much slower than the fastest the cheapest case may be (default 2%)"},
    {"--network-years", "N", false,
     "for the cost to rent: years over which the network's price is spread (default 4)"},
    EFFORT_FLAG,
    {"--no-band", NULL, false, "leave out the bands, which take most of the simulations"},
    {0},
};

static bool read_limit(const Invocation *invocation, const char *name, Quantity quantity,
                       double *out, Error *err) {
    const char *text = flag_value(invocation, name);
    *out = INFINITY;
    if (!text)
        return true;
    return quantity_parse(quantity, text + (*text == '$'), NULL, name, out, err) &&
           (*out > 0 || BAD_INPUT(err, NULL, name,
                                  "must be above 0, as in --power 10MW or "
                                  "--budget 100M"));
}

static bool add_failures(const Invocation *invocation, Case *c, Error *err) {
    return !flag_value(invocation, "--failures") || json_given(c->scenario.json, "failures") ||
           case_set(invocation->arena, c, "scenario.failures", "{}", err);
}

/* With only the calibration of that platform. */
static Invocation for_platform(const Invocation *invocation, size_t index) {
    TextList calibrations = flag_values(invocation, "--calibration");
    Invocation own = *invocation;
    memset(&own.flags, 0, sizeof own.flags);
    for (size_t i = 0, seen = 0; i < invocation->flags.count; i++) {
        GivenFlag flag = invocation->flags.items[i];
        if (strcmp(flag.name, "--calibration") != 0 ||
            ((calibrations.count == 1 || seen++ == index) &&
             strcmp(flag.value, NO_CALIBRATION) != 0))
            *LIST_PUSH(invocation->arena, &own.flags) = flag;
    }
    return own;
}

static bool read_platforms(const Invocation *invocation, Grid *grid, Error *err) {
    TextList platforms = flag_values(invocation, "--platform");
    if (!platforms.count)
        return BAD_INPUT(err, NULL, "--platform", "missing; give one, such as --platform dgx-h100");
    if (platforms.count > MAX_GRID_CASES)
        return BAD_INPUT(err, NULL, "--platform", "over %d given; give fewer", MAX_GRID_CASES);
    size_t calibrations = flag_values(invocation, "--calibration").count;
    if (calibrations > 1 && calibrations != platforms.count)
        return BAD_INPUT(err, NULL, "--calibration",
                         "is given %zu times, and --platform %zu; give one for all, or one for "
                         "each in their order, with " NO_CALIBRATION
                         " for a platform that has none",
                         calibrations, platforms.count);
    Case *bases = ARENA_ARRAY(invocation->arena, Case, platforms.count);
    for (size_t i = 0; i < platforms.count; i++) {
        Invocation own = for_platform(invocation, i);
        if (!invocation_case(&own, invocation->arguments.items[0], platforms.items[i], &bases[i],
                             err) ||
            !add_failures(invocation, &bases[i], err))
            return false;
    }
    for (size_t i = 0; i < platforms.count; i++) {
        const char *name = cJSON_GetStringValue(json_given(bases[i].platform.json, "name"));
        if (name && !bases[i].platform.file) /* it was written out as JSON */
            platforms.items[i] = name;
    }
    *grid = grid_new(invocation->arena, bases, platforms);
    return true;
}

/* Several counts in --gpus are one more dimension. */
static bool read_grid(const Invocation *invocation, Grid *grid, Error *err) {
    Arena *arena = invocation->arena;
    if (!read_platforms(invocation, grid, err))
        return false;
    const char *gpus = flag_value(invocation, "--gpus");
    if (gpus && !grid->bases[0].gpus &&
        !grid_vary(arena, grid, arena_printf(arena, "gpus=%s", gpus), err))
        return false;
    TextList varied = flag_values(invocation, "--vary");
    for (size_t i = 0; i < varied.count; i++)
        if (!grid_vary(arena, grid, varied.items[i], err))
            return false;
    return true;
}

static bool answer(const Invocation *invocation, cJSON **result, Error *err) {
    Comparison comparison = {.workload_name = invocation->arguments.items[0],
                             .tolerance = 0.02,
                             .network_years = 4,
                             .replan = flag_value(invocation, "--replan"),
                             .skip_band = flag_value(invocation, "--no-band")};
    if (!flag_number(invocation, "--tolerance", 0, 1, &comparison.tolerance, err) ||
        !flag_number(invocation, "--network-years", 0.1, 100, &comparison.network_years, err) ||
        !flag_effort(invocation, &comparison.effort, err) ||
        !read_limit(invocation, "--power", QUANTITY_POWER, &comparison.power_limit_w, err) ||
        !read_limit(invocation, "--budget", QUANTITY_COUNT, &comparison.budget_usd, err) ||
        !read_grid(invocation, &comparison.grid, err))
        return false;
    Source workload = comparison.grid.bases[0].workload;
    if (!workload.file)
        comparison.workload_name = workload_title(invocation->arena, workload);
    return compare_answer(&invocation->runner, invocation->arena, &comparison, result, err);
}

const Command compare_command = {
    .name = "compare",
    .position = 30,
    .usage = "WORKLOAD --platform P [--platform Q]... --gpus N [--vary KEY=A,B]...",
    .summary = "What-ifs side by side, with cost",
    .example = "prerun compare llama3-8b --platform dgx-h100 --gpus 64 --vary "
               "platform.topology=rail-optimized,rail-only",
    .min_arguments = 1,
    .max_arguments = 1,
    .shared_flags = FLAGS_PLATFORM | FLAGS_GPUS | FLAGS_SIMULATION | FLAGS_SWEEP,
    .flags = flags,
    .answer = answer,
    .report = report_compare,
    .tables =
        "speed cost verdict run installation power ownership layouts placement terms benchmarks "
        "links congestion",
};
