/* `scale` as a user runs it. */
#include <math.h>
#include <string.h>

#include "tests/support/check.h"
#include "tests/support/program.h"

#define FSDP "scale examples/small-fsdp.json --platform dgx-h100 "
#define WEAK FSDP "--weak --quick --gpus 8,16,64 "
/* 16 stages and 32 micro-batches on 16 GPUs: with r replicas, a step has 32 / r + 15 slots. */
#define PIPELINE                                                                                   \
    "scale examples/small-fsdp.json --platform dgx-h100 --quick --set workload.parallel.zero=0 "   \
    "--set workload.parallel.pp=16 --set workload.global_batch=32 --set workload.seq_len=8192 "    \
    "--set workload.model.vocab=256 --set workload.software=megatron-core "

static double relative_width(const cJSON *result, const char *path) {
    const cJSON *band = json_at(result, path);
    return (json_number(band, "high") - json_number(band, "low")) / json_number(band, "mid");
}

static double sum_of(const cJSON *numbers, const char *path) {
    double sum = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, numbers) {
        sum += path ? json_number(item, path) : item->valuedouble;
    }
    return sum;
}

/* In weak scaling, the cause whose seconds grew most. */
static const char *grew_most(const cJSON *first, const cJSON *point) {
    const cJSON *cause = NULL, *before = json_at(first, "breakdown_s");
    const char *name = "";
    double most = 0;
    cJSON_ArrayForEach (cause, json_at(point, "breakdown_s")) {
        double growth = cause->valuedouble - json_number(before, cause->string);
        if (growth > most) {
            most = growth;
            name = cause->string;
        }
    }
    return name;
}

static void the_result_is_consistent(void **state) {
    const cJSON *result = run_prerun_json(*state, FSDP "--weak --gpus 8,16,64"), *point = NULL;
    assert_int_equal(cJSON_GetArraySize(json_at(result, "points")), 3);
    assert_true(json_number(result, "doublings.0.gpus") == 32);
    assert_true(relative_width(result, "points.0.efficiency") == 0);
    assert_true(relative_width(result, "points.2.efficiency") >
                relative_width(result, "points.1.efficiency"));
    cJSON_ArrayForEach (point, json_at(result, "points")) {
        double step_s = json_number(point, "step_time_s.mid");
        assert_between(step_s, json_number(point, "step_time_s.low"),
                       json_number(point, "step_time_s.high"));
        assert_close(sum_of(json_at(point, "breakdown_s"), NULL), step_s, 1e-9);
        assert_close(sum_of(json_at(point, "bottleneck_probabilities"), NULL), 1, 1e-9);
        assert_close(json_number(point, "efficiency.mid"),
                     json_number(result, "points.0.step_time_s.mid") / step_s, 0.02);
    }
    assert_close(1 + sum_of(json_at(result, "knee.probabilities"), "probability"),
                 1 + json_number(result, "knee.probability_in_range"), 1e-9);
    assert_non_null(json_at(result, "simulated.0"));
    assert_non_null(json_at(result, "assumed.0.range"));
    assert_non_null(json_at(result, "unmodeled.0"));
    assert_non_null(json_at(result, "width_drivers.0.measurement"));
    const cJSON *run =
        run_prerun_json(*state, "run examples/small-fsdp.json --platform dgx-h100 --gpus 8");
    assert_close(json_number(result, "points.0.step_time_s.mid"), json_number(run, "step_time_s"),
                 0.02);
}

static void a_bubble_makes_a_knee_at_a_count_that_was_not_listed(void **state) {
    const cJSON *result = run_prerun_json(*state, PIPELINE "--gpus 16,64");
    assert_close(json_number(result, "points.1.efficiency.mid"), (32.0 + 15) / (4 * (8 + 15)), 0.1);
    assert_close(json_number(result, "points.1.breakdown_s.pipeline_bubble") /
                     json_number(result, "points.1.step_time_s.mid"),
                 15.0 / (8 + 15), 0.1);
    assert_true(json_number(result, "knee.gpus") == 32);
    assert_true(json_number(result, "knee.last_good_gpus") == 16);
    assert_between(json_number(result, "knee.probability"), 0.9, 1);
    assert_string_equal(json_text(result, "knee.cause"), "pipeline_bubble");
    assert_string_equal(json_text(result, "points.1.bottleneck"), "pipeline_bubble");
}

static void counts_that_cannot_run_are_skipped(void **state) {
    const cJSON *result = run_prerun_json(*state, FSDP "--quick --gpus 1,4,7,8");
    assert_true(json_number(result, "points.0.gpus") == 4 &&
                json_number(result, "points.1.gpus") == 8);
    assert_true(json_number(result, "skipped.0.gpus") == 1);
    assert_true(json_number(result, "skipped.0.nearest_gpus") == 4);
    assert_true(json_number(result, "skipped.1.nearest_gpus") == 8);
    assert_int_equal(run_prerun(*state, FSDP "--quick --gpus 1").status, 3);
    assert_int_equal(
        run_prerun(*state, FSDP "--quick --gpus 4,8 --set workload.seq_length=1").status, 2);
}

/* 2 GPUs divide too, but the model does not fit on them. */
static void a_count_that_is_advised_fits_in_memory(void **state) {
    const char *job = FSDP "--set workload.parallel.tp=2 --set workload.global_batch=null "
                           "--set workload.seq_len=12288 --quick";
    assert_int_equal(run_prerun(*state, "%s --gpus 2", job).status, 3);
    assert_contains(run_prerun(*state, "%s --gpus 3", job).err, "use 4 GPUs");
}

static void a_skipped_count_leaves_the_rest_of_the_curve_whole(void **state) {
    const cJSON *result =
        run_prerun_json(*state, FSDP "--quick --gpus 4,7,16 --set workload.global_batch=16");
    assert_true(json_number(result, "doublings.0.gpus") == 8);
    /* The default batch is one sequence for each replica: 2 on 4 GPUs. */
    for (int weak = 0; weak <= 1; weak++) {
        result = run_prerun_json(*state,
                                 FSDP "--quick --gpus 3,4,8 --set workload.parallel.tp=2 "
                                      "--set workload.global_batch=null %s",
                                 weak ? "--weak" : "");
        assert_true(json_number(result, "skipped.0.gpus") == 3);
        assert_close(json_number(result, "points.0.tokens_per_s") *
                         json_number(result, "points.0.step_time_s.mid"),
                     2 * 4096, 1e-9);
        assert_int_equal(cJSON_GetArraySize(json_at(result, "points")), 1 + weak);
    }
}

static void a_tighter_tolerance_costs_more_benchmarks(void **state) {
    double gpu_hours = -1;
    const double tolerances[] = {0.9, 0.1, 0.01};
    for (size_t i = 0; i < COUNT_OF(tolerances); i++) {
        const cJSON *result = run_prerun_json(*state, WEAK "--tolerance %g", tolerances[i]);
        double cost = sum_of(json_at(result, "validate"), "gpu_hours");
        assert_true(cost > gpu_hours);
        assert_between(json_number(result, "tolerance.after"), 0, tolerances[i]);
        gpu_hours = cost;
    }
}

static const cJSON *given(Arena *arena, double on_8_s, double on_16_s) {
    const char *rows = arena_printf(arena, "gpus,step_time_s\n8,%f\n16,%f\n", on_8_s, on_16_s);
    return run_prerun_json(arena, WEAK "--measured %s", scratch_file(arena, "steps.csv", rows));
}

static void measurements_narrow_the_band_unless_they_surprise(void **state) {
    const cJSON *before = run_prerun_json(*state, WEAK);
    double on_8_s = 1.05 * json_number(before, "points.0.step_time_s.mid");
    double on_16_s = 1.05 * json_number(before, "points.1.step_time_s.mid");
    const cJSON *after = given(*state, on_8_s, on_16_s), *odd = given(*state, on_8_s, 2 * on_16_s);
    assert_close(json_number(after, "points.1.step_time_s.mid"), on_16_s, 0.005);
    assert_true(relative_width(after, "points.2.step_time_s") <
                0.7 * relative_width(before, "points.2.step_time_s"));
    assert_false(json_number(after, "validate.0.gpus") <= 16);
    assert_true(cJSON_IsFalse(json_at(after, "measured.1.surprise")));
    assert_true(cJSON_IsTrue(json_at(odd, "measured.1.surprise")));
    assert_contains(json_text(odd, "measured.1.likely_causes.0"), "network");
    assert_contains(json_print(*state, json_at(odd, "measured.1.likely_causes"), false), "GPU");
    assert_contains(json_print(*state, json_at(odd, "warnings"), false), "slow GPU");
    assert_true(json_number(odd, "knee.gpus") == 16);
    assert_string_equal(json_text(odd, "points.1.bottleneck"), "data_parallel");
    assert_string_equal(grew_most(json_at(odd, "points.0"), json_at(odd, "points.1")),
                        "data_parallel");
    assert_close(json_number(odd, "points.1.unexplained_s"), on_16_s, 0.25);
    assert_true(relative_width(odd, "points.2.step_time_s") >
                relative_width(before, "points.2.step_time_s"));
}

static void a_measured_count_is_not_asked_for_again(void **state) {
    const char *rows = scratch_file(*state, "steps.csv", "gpus,step_time_s\n8,60\n");
    ProgramRun run = run_prerun(
        *state, FSDP "--weak --quick --gpus 8,16 --measured %s --set workload.train_tokens=1B",
        rows);
    assert_contains(run.out, "misses: pin it with one step on 16 GPUs");
    assert_null(strstr(run.out, "The whole run"));
}

static const cJSON *measured_as(Arena *arena, const char *rows) {
    return run_prerun_json(arena, WEAK "--measured %s", scratch_file(arena, "steps.csv", rows));
}

static void a_table_of_measurements_hides_nothing(void **state) {
    const cJSON *tidy =
        measured_as(*state, "GPUs;global_batch;Step time (ms)\n8;8;500\n16;16;510\n64;64;\n");
    assert_close(json_number(tidy, "measured.1.step_time_s"), 0.51, 1e-12);
    assert_contains(json_text(tidy, "warnings.0"), "no measurement");
    assert_null(json_at(tidy, "warnings.1"));

    const cJSON *untidy = measured_as(*state, "gpus,step_time_s,job\n8,400,a\n8,600,b\n");
    assert_contains(json_text(untidy, "warnings.0"), "job is not used");
    assert_contains(json_text(untidy, "warnings.1"), "the repeats on 8 GPUs");
    assert_contains(json_text(untidy, "measured.0.likely_causes.0"), "milliseconds");
}

static void bad_measurements_are_refused(void **state) {
    const char *const cases[][2] = {{"gpus,step_time_s\n8,0.01\n", "times the peak"},
                                    {"gpus,step_time_s\n8,-1\n", "line 2"},
                                    {"gpus,step_time_s\n8.5,1\n", "whole number"},
                                    {"gpus,global_batch,step_time_s\n8,8,1\n16,32,2\n",
                                     "line 3: global_batch is 32, but weak scaling has 16"},
                                    {"gpus,seconds\n8,1\n", "step_time_s"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ProgramRun run =
            run_prerun(*state, WEAK "--measured %s", scratch_file(*state, "bad.csv", cases[i][0]));
        assert_int_equal(run.status, 2);
        assert_contains(run.err, cases[i][1]);
    }
}

static void the_output_does_not_depend_on_the_jobs(void **state) {
    const char *command = FSDP "--weak --gpus 8,32 --set platform.routing=ecmp --json";
    ProgramRun one = run_prerun(*state, "%s --jobs 1", command);
    assert_int_equal(one.status, 0);
    assert_string_equal(one.out, run_prerun(*state, "%s --jobs 3", command).out);
}

static void a_better_layout_moves_the_knee(void **state) {
    const cJSON *result = run_prerun_json(*state, PIPELINE "--gpus 16,32 --replan");
    assert_true(json_number(result, "fixed_layout.knee.gpus") == 32);
    assert_true(json_number(result, "points.1.speedup") > 1.3);
    assert_true(json_number(result, "points.1.efficiency.mid") >
                json_number(result, "fixed_layout.points.1.efficiency.mid"));
}

static void traces_and_task_lists_scale_weakly(void **state) {
    const char *const workloads[] = {"examples/ddp-trace", "examples/resnet50.json"};
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        const cJSON *result = run_prerun_json(
            *state, "scale %s --platform dgx-a100 --gpus 2,8 --quick", workloads[i]);
        assert_string_equal(json_text(result, "scaling"), "weak");
        assert_between(json_number(result, "points.1.efficiency.mid"), 0.7, 1.1);
    }
}

static void a_run_in_one_node_is_not_said_to_pin_the_network(void **state) {
    const cJSON *result = run_prerun_json(
        *state,
        "scale examples/small-fsdp.json --platform ethernet-100g --gpus 4,8,16 --quick --weak");
    const cJSON *driver = NULL;
    const char *measurement = "";
    cJSON_ArrayForEach (driver, json_at(result, "width_drivers")) {
        if (strcmp(json_text(driver, "input"), "simulator_error") == 0)
            measurement = json_text(driver, "measurement");
    }
    assert_string_equal(measurement, "one step on 16 GPUs");
}

/* Each rank repeats a step that the host bounds, so only the luck of an allocation can gain. */
static void a_weakly_scaled_trace_is_not_superlinear(void **state) {
    const cJSON *point = NULL,
                *result =
                    run_prerun_json(*state, "scale %s --platform mi300x --gpus 8,512,1024 --quick",
                                    shared_or_skip(*state, "samples/kineto/resnet-8xmi300x-sized"));
    cJSON_ArrayForEach (point, json_at(result, "points")) {
        assert_between(json_number(point, "efficiency.high"), 0.9, 1.02);
    }
}

static void no_count_is_both_skipped_and_advised(void **state) {
    const char *const jobs[] = {
        WEAK, PIPELINE "--gpus 16,32,64", FSDP "--weak --quick --gpus 8,16,32,64,128",
        "scale examples/resnet50.json --platform ethernet-100g --gpus 8,16,32,64 --quick",
        "scale llama3-8b-chat --platform dgx-h100 --gpus 1,2,4 --quick "
        "--set workload.requests.output_tokens=16 --set workload.requests.count=64"};
    const double tolerances[] = {0.05, 0.15, 0.9};
    int skipped = 0;
    for (size_t i = 0; i < COUNT_OF(jobs) * COUNT_OF(tolerances); i++) {
        const cJSON *gpus = NULL, *benchmark = NULL,
                    *result = run_prerun_json(*state, "%s --tolerance %g", jobs[i % COUNT_OF(jobs)],
                                              tolerances[i / COUNT_OF(jobs)]);
        const char *pins = json_print(*state, json_at(result, "width_drivers"), false);
        cJSON_ArrayForEach (gpus, json_at(result, "skip_gpus")) {
            skipped++;
            assert_null(strstr(pins, arena_printf(*state, " on %d GPU", gpus->valueint)));
            cJSON_ArrayForEach (benchmark, json_at(result, "validate")) {
                assert_int_not_equal(json_number(benchmark, "gpus"), gpus->valueint);
            }
        }
    }
    assert_true(skipped > 0);
}

/* Two large all-reduces, one after the other, lose time in proportion to their sizes. */
static void causes_that_tie_are_both_named(void **state) {
    for (int tied = 0; tied <= 1; tied++) {
        const char *tasks = arena_printf(
            *state,
            "{\"kind\": \"tasks\", \"tasks\": [{\"name\": \"a\", \"compute\": \"1ms\"}, "
            "{\"name\": \"b\", \"collective\": \"all-reduce\", \"bytes\": \"1GB\", \"after\": "
            "\"a\", "
            "\"cause\": \"data_parallel\"}, "
            "{\"name\": \"c\", \"collective\": \"all-reduce\", \"bytes\": \"%s\", \"after\": "
            "\"b\", "
            "\"cause\": \"tensor_parallel\"}]}",
            tied ? "900MB" : "400MB");
        ProgramRun run = run_prerun(*state, "scale %s --platform ethernet-100g --gpus 8,16 --quick",
                                    scratch_file(*state, "tasks.json", tasks));
        assert_contains(run.out,
                        tied ? "from data_parallel and tensor_parallel;" : "from data_parallel;");
        assert_int_equal(strstr(run.out, "tensor_parallel.\n") != NULL, tied); /* the headline */
    }
}

static void the_hop_delay_is_listed_as_assumed(void **state) {
    const int cases[][3] = {{16, 60, true}, {16, 0, false}, {8, 60, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ProgramRun run =
            run_prerun(*state, FSDP "--weak --quick --gpus %s --set platform.hop_delay=%dus",
                       cases[i][0] > 8 ? "8,16" : "8", cases[i][1]);
        const char *assumed = strstr(run.out, "  Assumed  ");
        assert_non_null(assumed);
        assert_int_equal(strstr(assumed, "(platform.hop_delay)") != NULL, cases[i][2]);
    }
}

static const cJSON *hop_delay_range(const cJSON *result) {
    const cJSON *item = json_at(result, "assumed")->child;
    while (item && strcmp(json_text(item, "input"), "hop_delay") != 0)
        item = item->next;
    assert_non_null(item);
    return item;
}

/* Each end is checked by scaling again with the delay set to it. */
static void the_knee_has_a_quiet_end_and_a_noisy_one(void **state) {
    const char *line = FSDP "--weak --quick --gpus 8,1024";
    const double delay = 2.5; /* with which no doubling loses nearly the 10% that make a knee */
    const cJSON *result =
        run_prerun_json(*state, "%s --set calibration.tuning.hop_delay=%g", line, delay);
    const cJSON *range = hop_delay_range(result);
    assert_between(json_number(range, "low"), 0, exp(-1.645 * 0.8));
    assert_close(json_number(range, "high"), exp(1.645 * 0.8), 0.06);
    assert_true(json_number(result, "knee.noisy_gpus") < json_number(result, "knee.gpus"));
    assert_true(json_number(result, "knee.quiet_gpus") > json_number(result, "knee.gpus"));
    const char *const ends[][2] = {{"low", "knee.quiet_gpus"}, {"high", "knee.noisy_gpus"}};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const cJSON *end = run_prerun_json(*state, "%s --set calibration.tuning.hop_delay=%g", line,
                                           delay * json_number(range, ends[i][0]));
        assert_true(json_number(end, "knee.gpus") == json_number(result, ends[i][1]));
    }
    const cJSON *stated = run_prerun_json(*state, "%s --set platform.hop_delay=60us", line);
    assert_between(json_number(hop_delay_range(stated), "high"), 1.1, 2.2);
}

static void the_cheaper_measurement_tells_the_ends_apart(void **state) {
    const cJSON *small = run_prerun_json(*state, FSDP "--weak --quick --gpus 8,128");
    assert_contains(json_text(small, "knee.measurement"), "the job on 8 and on");
    const cJSON *large = run_prerun_json(
        *state, FSDP "--weak --quick --gpus 256,1024 "
                     "--set workload.global_batch=512 --set workload.micro_batch=2");
    assert_contains(json_text(large, "knee.measurement"), "on 2 and on 32 nodes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_run_in_one_node_is_not_said_to_pin_the_network),
        ARENA_TEST(a_weakly_scaled_trace_is_not_superlinear),
        ARENA_TEST(no_count_is_both_skipped_and_advised),
        ARENA_TEST(causes_that_tie_are_both_named),
        ARENA_TEST(the_hop_delay_is_listed_as_assumed),
        ARENA_TEST(the_knee_has_a_quiet_end_and_a_noisy_one),
        ARENA_TEST(the_cheaper_measurement_tells_the_ends_apart),
        ARENA_TEST(the_result_is_consistent),
        ARENA_TEST(a_bubble_makes_a_knee_at_a_count_that_was_not_listed),
        ARENA_TEST(counts_that_cannot_run_are_skipped),
        ARENA_TEST(a_count_that_is_advised_fits_in_memory),
        ARENA_TEST(a_skipped_count_leaves_the_rest_of_the_curve_whole),
        ARENA_TEST(a_tighter_tolerance_costs_more_benchmarks),
        ARENA_TEST(measurements_narrow_the_band_unless_they_surprise),
        ARENA_TEST(a_measured_count_is_not_asked_for_again),
        ARENA_TEST(a_table_of_measurements_hides_nothing),
        ARENA_TEST(bad_measurements_are_refused),
        ARENA_TEST(the_output_does_not_depend_on_the_jobs),
        ARENA_TEST(a_better_layout_moves_the_knee),
        ARENA_TEST(traces_and_task_lists_scale_weakly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
