#include <string.h>

#include "base/text.h"
#include "tests/support/check.h"
#include "tests/support/program.h"
#include "tests/support/serve.h"

#define CLIENTS                                                                                    \
    "'model': 'llama3-8b', 'requests': {'output_tokens': 32, 'concurrency': 8, 'count': 40}"
#define ARRIVALS                                                                                   \
    "'model': 'llama3-8b', 'max_batch': 8, 'requests': {'output_tokens': 16, 'rate_per_s': 4, "    \
    "'count': 300}"

static const cJSON *scale(Arena *arena, const char *keys, const char *options) {
    return run_prerun_json(arena, "scale %s --platform dgx-h100 --quick %s",
                           serving_file(arena, keys), options);
}

static void replicas_scale_unless_the_load_is_fixed(void **state) {
    const cJSON *grown = scale(*state, CLIENTS, "--gpus 1,2");
    assert_close(json_number(grown, "points.1.efficiency.mid"), 1, 0.03);
    assert_true(json_number(grown, "points.1.ttft_s.high") >
                json_number(grown, "points.1.ttft_s.low"));
    const cJSON *fixed = scale(*state, CLIENTS, "--gpus 1,2 --fixed-load");
    assert_between(json_number(fixed, "points.1.efficiency.mid"), 0.5, 0.8);
    assert_int_equal(json_number(fixed, "knee.gpus"), 2);
}

/* The trace offers 9 requests in 12.5 s, of 157.5 tokens each on average. */
static void a_short_trace_loses_nothing_on_more_replicas(void **state) {
    const cJSON *result = run_prerun_json(
        *state, "scale examples/serving-trace.json --platform dgx-h100 --quick --gpus 1,4");
    assert_close(json_number(result, "points.1.efficiency.mid"), 1, 0.02);
    assert_close(json_number(result, "points.1.output_tokens_per_s.mid"), 4 * 9 / 12.5 * 157.5,
                 0.02);
    /* Past capacity, 80 requests count as a burst and 160 as an overload. */
    result =
        run_prerun_json(*state, "scale examples/serving-trace.json --platform dgx-h100 --quick "
                                "--gpus 8,16 --set workload.requests.rate_per_s=400 "
                                "--set workload.requests.count=80");
    assert_close(json_number(result, "points.1.efficiency.mid"), 1, 0.02);
}

/* The 90th percentiles of the error on published runs, from docs/accuracy/serving.md. */
static void bands_are_as_wide_as_the_known_errors(void **state) {
    static const struct {
        const char *key;
        double error;
    } figures[] = {{"output_tokens_per_s", 0.2}, {"itl_s", 0.28}, {"ttft_s", 0.75}};
    const cJSON *point = json_at(scale(*state, CLIENTS, "--gpus 1"), "points.0");
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        const cJSON *band = json_at(point, figures[i].key);
        assert_between(json_number(band, "high") / json_number(band, "mid") - 1, figures[i].error,
                       2 * figures[i].error);
    }
}

/* The same, left out of the fit, for the large mixtures of experts. */
static void bands_are_wider_for_a_mixture_of_experts(void **state) {
    const cJSON *point =
        json_at(scale(*state, CLIENTS, "--gpus 1 --set workload.model=qwen3-30b-a3b"), "points.0");
    assert_between(json_number(point, "itl_s.high") / json_number(point, "itl_s.mid"), 1.47, 1.8);
    assert_between(json_number(point, "ttft_s.high") / json_number(point, "ttft_s.mid"), 1.88, 2.8);
}

static void near_capacity_the_bands_keep_to_what_can_happen(void **state) {
    const cJSON *light = serve(*state, ARRIVALS, "--platform dgx-h100 --gpus 1");
    double rate = 0.97 * json_number(light, "capacity_requests_per_s");
    const char *load = arena_printf(*state, "--gpus 1 --set workload.requests.rate_per_s=%g", rate);
    const cJSON *run =
        serve(*state, ARRIVALS, arena_printf(*state, "--platform dgx-h100 %s", load));
    const cJSON *result = scale(*state, ARRIVALS, load), *point = json_at(result, "points.0");
    assert_contains(json_print(*state, json_at(result, "assumptions"), false), "is offered");
    assert_close(json_number(result, "validate.0.expected.output_tokens_per_s.high"), 16 * rate,
                 1e-4);
    assert_close(json_number(point, "ttft_s.mid"), json_number(run, "ttft_s.mean"), 1e-9);
    assert_true(json_number(point, "itl_s.low") > 2 * 7.5e9 / 3350e9); /* the weights, read once */
    assert_close(json_number(point, "output_tokens_per_s.high"), 16 * rate, 1e-4);
}

/* 4 requests a second, of 16 tokens each. */
static void a_light_load_is_benchmarked_by_its_latencies(void **state) {
    ProgramRun run = run_prerun(*state, "scale %s --platform dgx-h100 --quick --gpus 1",
                                serving_file(*state, ARRIVALS));
    assert_contains(run.out, "offered 64");
    assert_null(strstr(run.out, "placement"));
}

static void a_sweep_of_load_ends_in_overload(void **state) {
    const cJSON *result = scale(*state, ARRIVALS, "--gpus 1 --load 2,8,200");
    assert_close(json_number(result, "points.1.output_tokens_per_s.mid"), 8 * 16, 1e-9);
    assert_true(cJSON_IsNull(json_at(result, "points.2.ttft_s")));
    assert_int_equal(json_number(result, "knee.load"), 200);
    assert_string_equal(json_text(result, "knee.cause"), "queueing");
    assert_int_equal(json_number(result, "validate.0.load"), 8);
}

static void a_measurement_narrows_the_band_of_other_loads(void **state) {
    const cJSON *before = scale(*state, CLIENTS, "--gpus 1 --load 4,8");
    double measured = 1.1 * json_number(before, "points.0.itl_s.mid");
    Text rows = {.arena = *state};
    text_add(&rows, "load,itl_s\n");
    for (int i = 0; i < 300; i++) /* repeats stand for their median, however many they are */
        text_printf(&rows, "4,%g\n", measured * (i % 3 ? 1 : 2));
    const char *path = scratch_file(*state, "m.csv", text_chars(&rows));
    const cJSON *after =
        scale(*state, CLIENTS, arena_printf(*state, "--gpus 1 --load 4,8 --measured %s", path));
    assert_close(json_number(after, "points.0.itl_s.mid"), measured, 0.01);
    assert_true(
        json_number(after, "points.1.itl_s.high") - json_number(after, "points.1.itl_s.low") <
        json_number(before, "points.1.itl_s.high") - json_number(before, "points.1.itl_s.low"));
}

static void the_highest_rate_is_where_the_targets_start_to_fail(void **state) {
    const char *keys = ARRIVALS ", 'targets': {'ttft': '100ms', 'itl': '20ms'}";
    double highest = json_number(scale(*state, keys, "--gpus 1"), "max_rate_per_s");
    for (int above = 0; above < 2; above++) {
        const char *options =
            arena_printf(*state,
                         "--platform dgx-h100 --gpus 1 --set workload.requests.count=null "
                         "--set workload.requests.rate_per_s=%.17g",
                         highest * (above ? 1.1 : 1));
        assert_int_equal(cJSON_IsTrue(json_at(serve(*state, keys, options), "meets_targets")),
                         !above);
    }
}

/* 8 clients keep 8 of 32 replicas busy. 4 requests a second, each far under 0.25 s, keep one. */
static void idle_replicas_count_as_lost(void **state) {
    const cJSON *closed = scale(*state, CLIENTS, "--gpus 32,64");
    assert_close(json_number(closed, "points.1.efficiency.mid"), 0.25, 0.05);
    assert_close(json_number(scale(*state, ARRIVALS, "--gpus 8"), "points.0.efficiency.mid"),
                 1.0 / 8, 1e-9);
    assert_contains(run_prerun(*state, "scale %s --platform dgx-h100 --quick --gpus 32,64",
                               serving_file(*state, CLIENTS))
                        .out,
                    "keeps only 25%");
}

static const cJSON *scale_given(Arena *arena, const char *keys, const char *options,
                                const char *rows) {
    return scale(
        arena, keys,
        arena_printf(arena, "%s --measured %s", options, scratch_file(arena, "m.csv", rows)));
}

/* Little's law: with the same clients, half the throughput is twice the latency. */
static void throughput_and_latencies_move_together(void **state) {
    const char *const sweeps[] = {"--gpus 1,2", "--gpus 1 --load 8,16"};
    const char *const keys[] = {"output_tokens_per_s", "itl_s", "ttft_s"};
    const double factors[] = {0.5, 2, 2};
    for (size_t s = 0; s < COUNT_OF(sweeps); s++) {
        const cJSON *before = json_at(scale(*state, CLIENTS, sweeps[s]), "points");
        for (size_t given = 0; given < 2; given++) {
            double value = json_number(json_at(before->child, keys[given]), "mid") * factors[given];
            const char *rows = arena_printf(*state, "%s,%s\n%d,%g\n", s ? "load" : "gpus",
                                            keys[given], s ? 8 : 1, value);
            const cJSON *after = scale_given(*state, CLIENTS, sweeps[s], rows);
            for (size_t k = 0; k < COUNT_OF(keys); k++) {
                const char *path = arena_printf(*state, "1.%s.mid", keys[k]);
                assert_close(json_number(json_at(after, "points"), path),
                             factors[k] * json_number(before, path), 0.1);
            }
        }
    }
}

static void a_sweep_of_load_refuses_rows_of_another_fleet(void **state) {
    const char *rows = scratch_file(*state, "m.csv", "gpus,load,itl_s\n1,4,0.01\n2,8,0.01\n");
    ProgramRun run =
        run_prerun(*state, "scale %s --platform dgx-h100 --gpus 1 --load 4 --measured %s",
                   serving_file(*state, CLIENTS), rows);
    assert_int_equal(run.status, 2);
    assert_contains(run.err, "line 3: it ran on 2 GPUs");
}

static void an_overloaded_point_keeps_its_other_warnings(void **state) {
    const cJSON *result = scale(*state, ARRIVALS,
                                "--gpus 1 --load 200 --set workload.requests.burstiness=2 --set "
                                "workload.requests.arrivals=poisson");
    const char *warnings = json_print(*state, json_at(result, "warnings"), false);
    assert_true(cJSON_IsTrue(json_at(result, "points.0.overloaded")));
    assert_contains(warnings, "burstiness has no effect");
    assert_null(strstr(warnings, "Overload"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(replicas_scale_unless_the_load_is_fixed),
        ARENA_TEST(idle_replicas_count_as_lost),
        ARENA_TEST(throughput_and_latencies_move_together),
        ARENA_TEST(a_sweep_of_load_refuses_rows_of_another_fleet),
        ARENA_TEST(an_overloaded_point_keeps_its_other_warnings),
        ARENA_TEST(a_short_trace_loses_nothing_on_more_replicas),
        ARENA_TEST(bands_are_as_wide_as_the_known_errors),
        ARENA_TEST(bands_are_wider_for_a_mixture_of_experts),
        ARENA_TEST(near_capacity_the_bands_keep_to_what_can_happen),
        ARENA_TEST(a_light_load_is_benchmarked_by_its_latencies),
        ARENA_TEST(a_sweep_of_load_ends_in_overload),
        ARENA_TEST(a_measurement_narrows_the_band_of_other_loads),
        ARENA_TEST(the_highest_rate_is_where_the_targets_start_to_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
