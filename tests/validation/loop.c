/* docs/accuracy/band.md, "The loop". On simulated clusters whose parameters are hidden,
 * does calibration find them, and do the recommended benchmarks pay better than each doubling? */
#include <math.h>
#include <stdio.h>

#include "analysis/band/quantiles.h"
#include "analysis/calibrate/calibrate.h"
#include "analysis/scale/benchmarks.h"
#include "base/random.h"
#include "platforms/platform.h"
#include "tests/support/paths.h"
#include "tests/support/program.h"
#include "tests/validation/support/band.h"
#include "tests/validation/support/page.h"

enum { CLUSTERS = 6, DOUBLINGS = 6 };
static Runner runner; /* main gives it a memo */
static const double tolerance = 0.05;

typedef struct {
    const char *platform;
    int first_gpus;
    bool weak;
    const char *sets[4][2]; /* on examples/small-fsdp.json */
} Setup;

static const Setup setups[] = {
    {"dgx-h100", 8, true, {{"workload.global_batch", "8"}}},
    {"dgx-a100", 8, false, {{"workload.global_batch", "256"}, {"platform.nics_per_node", "2"}}},
    {"dgx-h100",
     16,
     false,
     {{"workload.global_batch", "128"},
      {"workload.parallel", "{\"tp\":8,\"pp\":2,\"zero\":1}"},
      {"workload.software", "megatron-core"}}},
};

typedef struct {
    int drawn, determined, in_range;
    LIST(double) errors_before, errors_after; /* of the determined parameters */
} Recovery;

typedef struct {
    int inside, wins;
    double gpu_hours;
    LIST(double) narrowing_per_hour;
} Strategy;

typedef struct {
    Arena *arena;
    Recovery recovery;
    Strategy recommended, doubling;
} Scores;

/* A cluster that differs from the presets, with its true run at each count. */
typedef struct {
    double tuning[TUNING_COUNT];
    Case c;
    CaseResult runs[DOUBLINGS];
} Hidden;

static bool hide(Arena *arena, const Study *study, uint64_t seed, Hidden *hidden, Error *err) {
    Random random = {.seed = seed};
    cJSON *tuning = json_new_object(arena);
    for (int key = 0; key < TUNING_COUNT; key++) {
        double score = normal_quantile(random_unit(&random));
        if (key == TUNING_NETWORK_BANDWIDTH ||
            key == TUNING_SCALE_UP_BANDWIDTH) /* no link beats its wire rate */
            score = -fabs(score);
        hidden->tuning[key] = exp(score * tuning_prior_spread(&study->calibration.doubt, key));
        cJSON_AddNumberToObject(tuning, tuning_keys[key], hidden->tuning[key]);
    }
    Case cases[DOUBLINGS];
    for (size_t p = 0; p < DOUBLINGS; p++) {
        cases[p] = study->points[p].c;
        cases[p].seed = seed;
        cases[p].skip_blame = true;
        if (!case_set_json(arena, &cases[p], "calibration.tuning", tuning, err) ||
            !case_set_number(arena, &cases[p], "scenario.jitter", 0.005, err) ||
            !case_set_number(arena, &cases[p], "scenario.speed_spread", 0.005, err))
            return false;
    }
    hidden->c = cases[0];
    return runner_run(&runner, arena, cases, DOUBLINGS, hidden->runs, err);
}

static const char *phase_table(Arena *arena, const Hidden *hidden) {
    Text table = {.arena = arena};
    text_add(&table, "gpus,step_time_s,forward_s,backward_s,optimizer_s,power_w\n");
    for (size_t p = 0; p < 2; p++) {
        const RunResult *run = hidden->runs[p].run;
        text_printf(&table, "%d,%.9g,%.9g,%.9g,%.9g,%.9g\n", hidden->runs[p].prepared->c.gpus,
                    run->step_time_s, run->phases.forward.time_s, run->phases.backward.time_s,
                    run->phases.optimizer.time_s, run->mean_power_w);
    }
    return scratch_file(arena, "phases.csv", text_chars(&table));
}

/* An all-gather on the hidden cluster, as nccl-tests would print it. */
static bool all_gather_log(Arena *arena, const Hidden *hidden, int gpus, const char **path,
                           Error *err) {
    Case c = hidden->c;
    c.gpus = gpus;
    cJSON *workload = NULL;
    CaseResult outcome;
    if (!json_parse(arena,
                    "{\"kind\":\"collective\",\"op\":\"all-gather\",\"bytes\":\"4KiB..4GiB\"}",
                    NULL, &workload, err))
        return false;
    c.workload = (Source){.json = workload};
    if (!runner_run_case(&runner, arena, &c, &outcome, err))
        return false;
    Text log = {.arena = arena};
    text_add(&log, "# Collective test starting: all_gather_perf\n# Using devices\n");
    for (int rank = 0; rank < gpus; rank++)
        text_printf(&log, "#  Rank %d Group 0 Pid 1 on node%d device %d [0x07] GPU\n", rank,
                    rank / 8, rank % 8);
    text_add(&log,
             "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n");
    for (size_t i = 0; i < outcome.run->sizes.count; i++) {
        double bytes = outcome.run->sizes.items[i].bytes,
               time_s = outcome.run->sizes.items[i].time_s;
        double algbw = bytes / time_s / 1e9;
        const char *timing = arena_printf(arena, "%.3f %.2f %.2f 0", time_s * 1e6, algbw,
                                          algbw * bus_factor(COLLECTIVE_ALL_GATHER, gpus));
        text_printf(&log, "%.0f %.0f float none -1 %s %s\n", bytes, bytes / 4 / gpus, timing,
                    timing);
    }
    *path = scratch_file(arena, arena_printf(arena, "all-gather-%d.log", gpus), text_chars(&log));
    return true;
}

/* From two small steps timed by phase, and all-gathers on one node and on four. */
static bool score_recovery(Scores *scores, const Setup *setup, const Case *c, const Hidden *hidden,
                           Error *err) {
    Arena *arena = scores->arena;
    const char *paths[3] = {phase_table(arena, hidden)};
    CalibrateQuestion question = {
        &runner, *c, {.items = paths, .count = COUNT_OF(paths)}, setup->weak};
    cJSON *result = NULL;
    if (!all_gather_log(arena, hidden, 8, &paths[1], err) ||
        !all_gather_log(arena, hidden, 32, &paths[2], err) ||
        !calibrate_answer(arena, &question, &result, err))
        return false;
    Recovery *recovery = &scores->recovery;
    for (int key = 0; key < TUNING_COUNT; key++) {
        const cJSON *parameter = cJSON_GetArrayItem(json_at(result, "parameters"), key);
        double truth = hidden->tuning[key];
        recovery->drawn++;
        recovery->in_range +=
            truth >= json_number(parameter, "low") && truth <= json_number(parameter, "high");
        if (!cJSON_IsTrue(json_at(parameter, "determined")))
            continue;
        recovery->determined++;
        *LIST_PUSH(arena, &recovery->errors_before) = fabs(1 / truth - 1);
        *LIST_PUSH(arena, &recovery->errors_after) =
            fabs(json_number(parameter, "after") / truth - 1);
    }
    return true;
}

/* Measures, a count at a time, until the band at the target is within the tolerance; returns how
 * much each GPU-hour narrowed it. */
static double follow(Scores *scores, Study *study, const Hidden *hidden, Strategy *strategy) {
    Arena *arena = arena_new();
    Luck *luck = luck_new(arena, 1, BAND_DRAWS);
    MeasuredList measured = {0};
    study_draw(study, arena, luck, &measured);
    double start = benchmarks_leave(study, &(Benchmarks){0}), width = start, gpu_hours = 0;
    while (width > tolerance && measured.count < DOUBLINGS) {
        Knee knee = knee_find(study);
        size_t next = strategy == &scores->doubling ? measured.count
                                                    : benchmarks_choose(study, &knee).points[0];
        *LIST_PUSH(arena, &measured) = (Measured){.at = study->points[next].gpus,
                                                  .value = hidden->runs[next].run->step_time_s};
        study_draw(study, arena, luck, &measured);
        gpu_hours += benchmark_gpu_hours(study, next);
        width = benchmarks_leave(study, &(Benchmarks){0});
    }
    Band band = ensemble_band(&study->ensemble, study->target, 0);
    double truth_s = hidden->runs[study->target].run->step_time_s;
    strategy->inside += band_contains(band, truth_s);
    strategy->gpu_hours += gpu_hours;
    arena_free(arena);
    return *LIST_PUSH(scores->arena, &strategy->narrowing_per_hour) = (start - width) / gpu_hours;
}

static bool setup_case(Arena *arena, const Setup *setup, Case *c, Error *err) {
    *c = (Case){.seed = 1};
    if (!case_load_workload(arena, c, source_path(arena, "examples/small-fsdp.json"), err) ||
        !platform_source(arena, setup->platform, &c->platform, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(setup->sets) && setup->sets[i][0]; i++)
        if (!case_set(arena, c, setup->sets[i][0], setup->sets[i][1], err))
            return false;
    return true;
}

static bool score_setup(Scores *scores, size_t index, Error *err) {
    const Setup *setup = &setups[index];
    int counts[] = {setup->first_gpus, setup->first_gpus << (DOUBLINGS - 1)};
    ScaleQuestion question = {.runner = &runner,
                              .counts = counts,
                              .count_count = 2,
                              .tolerance = tolerance,
                              .weak = setup->weak,
                              .no_smaller_counts = true};
    Study study;
    if (!setup_case(scores->arena, setup, &question.c, err))
        return false;
    if (!scale_prepare(&question, err) ||
        !study_simulate(scores->arena, &question, &(MeasuredList){0}, &study, err))
        return false;
    if (study.point_count != DOUBLINGS)
        return FAILED(err, "setup %zu does not run at every doubling", index);
    for (size_t cluster = 0; cluster < CLUSTERS; cluster++) {
        Hidden hidden;
        if (!hide(scores->arena, &study, 1 + index * CLUSTERS + cluster, &hidden, err) ||
            !score_recovery(scores, setup, &question.c, &hidden, err))
            return false;
        double recommended = follow(scores, &study, &hidden, &scores->recommended);
        double doubling = follow(scores, &study, &hidden, &scores->doubling);
        scores->recommended.wins += recommended > doubling;
        scores->doubling.wins += doubling > recommended;
    }
    return true;
}

static void check_recovery(Page *page, Recovery *recovery) {
    double *before = recovery->errors_before.items, *after = recovery->errors_after.items;
    size_t count = recovery->errors_after.count;
    page_check(page, "Hidden parameters", "Count", SAME, recovery->drawn);
    page_check(page, "Inside their stated 90% range", "Count", LARGER, recovery->in_range);
    page_check(page, "Said to be determined", "Count", LARGER, recovery->determined);
    if (count == 0)
        return;
    page_check(page, "Median", "Before", SAME, 100 * median_of(before, count));
    page_check(page, "Median", "After", SMALLER, 100 * median_of(after, count));
    page_check(page, "90th percentile", "Before", SAME, 100 * quantile_of(before, count, 0.9));
    page_check(page, "90th percentile", "After", SMALLER, 100 * quantile_of(after, count, 0.9));
}

static void check_strategy(Page *page, const char *column, Strategy *strategy, bool is_ours) {
    size_t count = strategy->narrowing_per_hour.count;
    Wanted less = is_ours ? SMALLER : SAME, more = is_ours ? LARGER : SAME;
    page_check(page, "GPU-hours spent on a cluster, mean", column, less,
               strategy->gpu_hours / (double)count);
    page_check(page, "Points of narrowing per GPU-hour, median", column, more,
               100 * median_of(strategy->narrowing_per_hour.items, count));
    page_check(page, "Clusters on which it narrows faster", column, more, strategy->wins);
    page_check(page, "Clusters whose true step time ends in the band", column, more,
               strategy->inside);
}

int main(void) {
    Arena *arena = arena_new();
    runner.memo = &(Memo){.arena = arena};
    Scores scores = {.arena = arena};
    Error err;
    for (size_t i = 0; i < COUNT_OF(setups); i++)
        or_exit(score_setup(&scores, i, &err), &err);
    Page *page = page_open(arena, source_path(arena, "docs/accuracy/band.md"), stdout);
    check_recovery(page, &scores.recovery);
    check_strategy(page, "As recommended", &scores.recommended, true);
    check_strategy(page, "Each doubling", &scores.doubling, false);
    bool holds = page_close(page);
    arena_free(arena);
    return !holds;
}
