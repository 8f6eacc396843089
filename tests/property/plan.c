/* The search against brute force, and its bound against the simulator. */
#include "analysis/plan/plan.h"

#include <math.h>

#include "analysis/band/shortening.h"
#include "analysis/plan/search.h"
#include "base/random.h"
#include "run/changes.h"
#include "tests/support/check.h"

static const Runner *new_runner(Arena *arena) {
    Memo *memo = arena_copy(arena, &(Memo){.arena = arena}, 1, sizeof(Memo));
    return arena_copy(arena, &(Runner){.jobs = 2, .memo = memo}, 1, sizeof(Runner));
}

static Case case_of(Arena *arena, const char *workload, const char *platform, int gpus) {
    cJSON *workload_json, *platform_json;
    Error err;
    assert_ok(json_parse(arena, workload, "workload", &workload_json, &err), &err);
    assert_ok(json_parse(arena, platform, "platform", &platform_json, &err), &err);
    return (Case){.workload = {.json = workload_json},
                  .platform = {.json = platform_json},
                  .gpus = gpus,
                  .seed = 1,
                  .skip_blame = true};
}

/* Every combination, whether or not it divides or fits: the simulator is the judge. */
static double brute_force_s(Arena *arena, const Case *base) {
    static const struct {
        const char *key;
        const char *values[4];
    } axes[] = {
        {"workload.parallel.tp", {"1", "2", "4"}},  {"workload.parallel.pp", {"1", "2", "4"}},
        {"workload.parallel.vpp", {"1", "2", "3"}}, {"workload.parallel.zero", {"0", "1", "3"}},
        {"workload.micro_batch", {"1", "2", "4"}},  {"workload.recompute", {"none", "full"}},
    };
    LIST(Case) cases = {0};
    Error err;
    *LIST_PUSH(arena, &cases) = *base;
    for (size_t axis = 0; axis < COUNT_OF(axes); axis++)
        for (size_t i = 0, count = cases.count; i < count; i++)
            for (int value = 0; value < 4 && axes[axis].values[value]; value++) {
                Case c = cases.items[i];
                assert_ok(case_set(arena, &c, axes[axis].key, axes[axis].values[value], &err),
                          &err);
                *(value == 0 ? &cases.items[i] : LIST_PUSH(arena, &cases)) = c;
            }
    CaseResult *results = ARENA_ARRAY(arena, CaseResult, cases.count);
    assert_ok(runner_run(new_runner(arena), arena, cases.items, cases.count, results, &err), &err);
    double least = INFINITY;
    for (size_t i = 0; i < cases.count; i++)
        if (results[i].run)
            least = fmin(least, results[i].run->step_time_s);
    return least;
}

static void the_search_finds_what_brute_force_finds(void **state) {
    Case c = case_of(
        *state,
        "{\"model\": {\"base\": \"llama2-7b\", \"layers\": 4}, \"seq_len\": 256, \"global_batch\": "
        "4}",
        "{\"device\": {\"base\": \"a100-80gb\", \"memory\": \"9GB\"}, \"gpus_per_node\": 2, "
        "\"nic_bandwidth\": \"100Gbps\"}",
        4);
    cJSON *result = result_new(*state);
    Error err;
    assert_ok(plan_layouts(new_runner(*state), *state, &c, &(PlanOptions){.top = 2}, result, &err),
              &err);
    assert_close(json_number(result, "layouts.0.step_time_s"), brute_force_s(*state, &c), 1e-9);
    assert_true(json_number(result, "search.simulated") < json_number(result, "search.fitting"));
    assert_true(json_number(result, "search.too_large") > 0);
    assert_close(json_number(result, "search.open"), 0, 0);
    assert_between(json_number(result, "layouts.0.peak_bytes"), 1, 9e9);
    assert_between(json_number(result, "layouts.0.step_time_s"),
                   json_number(result, "layouts.0.band.low"),
                   json_number(result, "layouts.0.band.high"));
}

static void no_simulation_beats_its_bound(void **state) {
    enum { DRAWS = 8 };
    static const char *const workloads[] = {
        "\"model\": {\"base\": \"llama3-8b\", \"layers\": 8}",
        "\"model\": {\"base\": \"llama3-8b\", \"layers\": 8}, \"precision\": \"fp8\", "
        "\"parallel\": {\"schedule\": \"zero-bubble\"}",
        "\"model\": {\"base\": \"gpt3-6.7b\", \"layers\": 8}, \"software\": \"megatron-2021\"",
        "\"model\": {\"base\": \"gemma2-9b\", \"layers\": 22}, \"software\": \"pytorch-fsdp\"",
        "\"model\": \"gpt2\", \"software\": \"transformers\"",
        "\"model\": {\"base\": \"mixtral-8x7b\", \"layers\": 4}, \"offload\": \"optimizer\"",
        "\"model\": {\"base\": \"deepseek-v3\", \"layers\": 4, \"experts\": 32}, \"parallel\": "
        "{\"schedule\": \"dualpipe\"}",
    };
    Random random = {.seed = 1};
    for (size_t w = 0; w < COUNT_OF(workloads); w++) {
        Case c = case_of(
            *state,
            arena_printf(*state, "{%s, \"seq_len\": 1024, \"global_batch\": 16}", workloads[w]),
            "{\"device\": \"h100-80gb\"}", 16);
        Problem problem;
        Error err;
        assert_ok(problem_read(new_runner(*state), *state, &c, result_new(*state), &problem, &err),
                  &err);
        Space space = space_whole(&problem);
        Candidates all = space_candidates(&problem, &space, c.gpus);
        Tried tried[DRAWS];
        for (int i = 0; i < DRAWS; i++)
            assert_ok(tried_prepare(&problem,
                                    &all.fitting.items[random_below(&random, all.fitting.count)],
                                    &tried[i]),
                      &err);
        assert_ok(tried_run(&problem, tried, DRAWS), &err);
        for (int i = 0; i < DRAWS; i++)
            if (!tried[i].result.run || tried[i].step_s < tried[i].candidate->bound_s)
                fail_at(__FILE__, __LINE__, "%s, %s: %g s against a bound of %g s", workloads[w],
                        candidate_name(*state, tried[i].candidate), tried[i].step_s,
                        tried[i].candidate->bound_s);
    }
}

static void nothing_is_recommended_when_nothing_fits(void **state) {
    Case c = case_of(*state, "{\"model\": \"llama3-405b\", \"global_batch\": 8}",
                     "{\"device\": \"h100-80gb\"}", 8);
    Error err;
    c.ignore_memory = true;
    assert_false(plan_layouts(new_runner(*state), *state, &c, &(PlanOptions){.top = 1},
                              result_new(*state), &err));
    assert_int_equal(err.status, STATUS_CANNOT_RUN);
    assert_contains(err.message, "prerun size");
}

static void serving_layouts_meet_their_targets_or_none_is_given(void **state) {
    Case c = case_of(
        *state,
        "{\"kind\": \"serving\", \"model\": \"llama3-8b\", \"targets\": {\"itl\": \"8ms\"}, "
        "\"requests\": {\"input_tokens\": 512, \"output_tokens\": 32, \"concurrency\": 64, "
        "\"count\": 192}}",
        "{\"device\": \"h100-80gb\"}", 2);
    cJSON *result = result_new(*state);
    CaseResult again;
    Error err;
    assert_ok(plan_layouts(new_runner(*state), *state, &c, &(PlanOptions){.top = 1}, result, &err),
              &err);
    assert_true(json_number(result, "search.within_targets") <
                json_number(result, "search.simulated"));
    Case best;
    assert_ok(case_with(*state, &c, json_at(result, "layouts.0.set"), &best, &err) &&
                  runner_run_case(new_runner(*state), *state, &best, &again, &err),
              &err);
    assert_true(again.run->meets_targets);

    assert_ok(case_set(*state, &c, "workload.targets.itl", "100us", &err), &err);
    assert_false(plan_layouts(new_runner(*state), *state, &c, &(PlanOptions){.top = 1},
                              result_new(*state), &err));
    assert_int_equal(err.status, STATUS_CANNOT_RUN);
}

/* A low limit on whole prompts turns the long ones away, and so serves more requests a second. */
static void a_short_search_does_not_gain_by_rejecting_requests(void **state) {
    Case best,
        c = case_of(
            *state,
            "{\"kind\": \"serving\", \"model\": \"llama3-1b\", \"software\": \"tensorrt-llm\", "
            "\"chunked_prefill\": false, \"max_seq_len\": 3000, \"requests\": {\"input_tokens\": "
            "{\"mean\": 1500, "
            "\"stddev\": 1200}, \"output_tokens\": 4, \"concurrency\": 8, \"count\": 64}}",
            "{\"device\": \"h100-80gb\"}", 1);
    const Runner *runner = new_runner(*state);
    CaseResult before, after;
    cJSON *set;
    Error err;
    assert_ok(plan_best_case(runner, *state, &c, &best, &set, &(int){0}, &err) &&
                  runner_run_case(runner, *state, &c, &before, &err) &&
                  runner_run_case(runner, *state, &best, &after, &err),
              &err);
    assert_true(before.run->requests.rejected > 0);
    assert_between(after.run->requests.rejected, 0, before.run->requests.rejected);
}

static const cJSON *plan_of(Arena *arena, const Case *c, PlanOptions options) {
    cJSON *result = result_new(arena);
    Error err;
    assert_ok(plan_layouts(new_runner(arena), arena, c, &options, result, &err), &err);
    return result;
}

static void a_screen_rules_out_only_what_whole_steps_would(void **state) {
    Case c =
        case_of(*state, "{\"kind\": \"training\", \"model\": \"llama3-8b\", \"global_batch\": 256}",
                "{\"base\": \"dgx-h100\"}", 2);
    const cJSON *screened = plan_of(*state, &c, (PlanOptions){.top = 2});
    const cJSON *whole = plan_of(*state, &c, (PlanOptions){.top = 2, .simulations = 100});
    assert_true(json_number(screened, "search.simulated") <
                json_number(screened, "search.screened"));
    assert_close(json_number(screened, "search.open"), 0, 0);
    assert_string_equal(json_text(screened, "layouts.0.name"), json_text(whole, "layouts.0.name"));
    assert_string_equal(json_text(screened, "layouts.1.name"), json_text(whole, "layouts.1.name"));
}

/* A whole step of 512 micro-batches is the judge, on a network twenty times slower. */
static void two_short_steps_tell_how_a_long_one_slows(void **state) {
    const Runner *runner = new_runner(*state);
    Case c = case_of(*state,
                     "{\"kind\": \"training\", \"model\": \"llama3-70b\", \"global_batch\": 512, "
                     "\"parallel\": {\"tp\": 8, \"pp\": 8, \"vpp\": 5}}",
                     "{\"base\": \"dgx-h100\"}", 64);
    c.most_work = INFINITY;
    CaseResult own, whole, told;
    Shortening shortening;
    Error err;
    assert_ok(runner_run_case(runner, *state, &c, &own, &err), &err);
    assert_ok(shortenings_find(runner, *state, &own, 1, &shortening, &err), &err);
    assert_close(shortening.batches[1], 3 * 8, 0);
    assert_ok(case_set(*state, &c, "calibration.tuning.network_bandwidth", "0.05", &err), &err);
    assert_ok(runner_run_case(runner, *state, &c, &whole, &err), &err);
    assert_ok(shortened_run(runner, *state, &c, &shortening, 1, &told, &err), &err);
    assert_true(whole.run->step_time_s > 1.01 * own.run->step_time_s);
    assert_close(told.run->step_time_s, whole.run->step_time_s, 0.001);

    assert_ok(case_set(*state, &c, "scenario.jitter", "0.02", &err), &err);
    assert_ok(runner_run_case(runner, *state, &c, &own, &err), &err);
    assert_ok(shortenings_find(runner, *state, &own, 1, &shortening, &err), &err);
    assert_close(shortening.batches[0], 0, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_search_finds_what_brute_force_finds),
        ARENA_TEST(no_simulation_beats_its_bound),
        ARENA_TEST(a_screen_rules_out_only_what_whole_steps_would),
        ARENA_TEST(two_short_steps_tell_how_a_long_one_slows),
        ARENA_TEST(nothing_is_recommended_when_nothing_fits),
        ARENA_TEST(serving_layouts_meet_their_targets_or_none_is_given),
        ARENA_TEST(a_short_search_does_not_gain_by_rejecting_requests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
