/* `prerun compare`, and the published facts about fabrics that it must bring out. */
#include "tests/support/check.h"
#include "tests/support/program.h"

#define DENSE                                                                                      \
    "compare gpt3-175b --platform dgx-h100 --gpus 512 --no-band --set scenario.placement=packed "
#define SMALL "compare llama3-8b --platform dgx-h100 --no-band "

static double of_case(const cJSON *result, int index, const char *path) {
    return json_number(cJSON_GetArrayItem(json_at(result, "cases"), index), path);
}

/* arXiv 2307.12169: the same speed for 38 to 77% less. */
static void rail_only_matches_rail_optimized_for_less(void **state) {
    const cJSON *result =
        run_prerun_json(*state, DENSE "--vary platform.topology=rail-optimized,rail-only "
                                      "--set platform.switch_ports=64");
    assert_close(of_case(result, 1, "step_time_s"), of_case(result, 0, "step_time_s"), 0.005);
    assert_between(1 - of_case(result, 1, "network_cost_usd") /
                           of_case(result, 0, "network_cost_usd"),
                   0.38, 0.77);
    assert_string_equal(json_text(result, "cheapest"), "topology=rail-only");
    assert_close(of_case(result, 0, "switches.spine"), 8, 0);
    assert_close(of_case(result, 1, "switches.spine"), 0, 0);
}

/* Alibaba HPN, SIGCOMM 2024: per-rail all-reduces gain up to 158%, and training 6 to 15%. */
static void a_collective_gains_more_than_the_step(void **state) {
#define BETTER_FABRIC "--set platform.topology=fat-tree --vary platform.routing=ecmp,adaptive"
    const cJSON *step = run_prerun_json(*state, DENSE BETTER_FABRIC);
    const cJSON *collective =
        run_prerun_json(*state, "compare examples/rail-all-reduce.json --platform dgx-h100 --gpus "
                                "512 --no-band " BETTER_FABRIC);
    double step_gain = of_case(step, 0, "slowdown") - 1;
    double collective_gain = of_case(collective, 0, "slowdown") - 1;
    assert_between(collective_gain, 0.4, 3);
    assert_between(step_gain, 0.001, collective_gain / 4);
}

static void says_why_a_change_did_nothing(void **state) {
    const cJSON *result =
        run_prerun_json(*state, SMALL "--gpus 8,64 --vary platform.oversubscription=1,3");
    assert_int_equal(cJSON_GetArraySize(json_at(result, "cases")), 4);
    assert_contains(json_text(result, "no_difference.0.why"), "no traffic crossed the network");
    assert_string_equal(json_text(result, "no_difference.1.why"), "no traffic crossed the spine");
    assert_string_equal(json_text(result, "no_difference.1.case"), "gpus=64, oversubscription=3");
}

static void blames_no_tier_that_the_change_left_alone(void **state) {
    const cJSON *result =
        run_prerun_json(*state, "compare gpt3-175b --platform dgx-h100 --gpus 128 --no-band --set "
                                "scenario.links='[{\"tier\": \"nic\", \"fraction\": 1}]' "
                                "--vary scenario.links.0.capacity=0.99,0.95");
    assert_contains(json_text(result, "no_difference.0.why"), "traffic crossed the network, but");
}

static void a_case_is_the_run_with_its_band_and_cost(void **state) {
#define PRICED "--gpus 16 --set platform.device.usd_per_hour=3"
    const cJSON *run = run_prerun_json(*state, "run qwen3-4b --platform dgx-h100 " PRICED);
    const cJSON *result = run_prerun_json(
        *state,
        "compare qwen3-4b --platform dgx-a100 --platform dgx-h100 --network-years 5 " PRICED);
    double step_s = json_number(run, "step_time_s");
    assert_string_equal(json_text(result, "fastest"), "dgx-h100");
    assert_close(of_case(result, 1, "step_time_s"), step_s, 0);
    assert_between(of_case(result, 1, "band.low"), 0.5 * step_s, 0.99 * step_s);
    assert_between(of_case(result, 1, "band.high"), 1.01 * step_s, 2 * step_s);
    double usd_per_hour = 16 * 3 + of_case(result, 1, "network_cost_usd") / (5 * 8760);
    assert_close(of_case(result, 1, "usd_per_token"),
                 usd_per_hour / 3600 / json_number(run, "tokens_per_s"), 1e-9);
}

static void the_tolerance_decides_the_cheapest(void **state) {
#define NICS                                                                                       \
    "compare examples/rail-all-reduce.json --platform dgx-h100 --gpus 32 --no-band "               \
    "--vary platform.nic_bandwidth=400Gbps,300Gbps,100Gbps "
    assert_contains(json_text(run_prerun_json(*state, NICS), "cheapest"), "400Gbps");
    assert_contains(json_text(run_prerun_json(*state, NICS "--tolerance 40%%"), "cheapest"),
                    "300Gbps");
}

static void failures_count_against_a_case(void **state) {
    const cJSON *result = run_prerun_json(
        *state, SMALL "--gpus 64 --vary scenario.failures.per_thousand_node_days=500,2");
    assert_close(of_case(result, 0, "step_time_s"), of_case(result, 1, "step_time_s"), 0);
    assert_close(of_case(result, 0, "slowdown"),
                 of_case(result, 1, "goodput") / of_case(result, 0, "goodput"), 1e-9);
    assert_true(cJSON_IsTrue(json_at(result, "cases.1.fastest")));
}

static void serving_and_traces_compare_too(void **state) {
#define BOTH " --platform dgx-a100 --platform dgx-h100 --no-band"
    const cJSON *serving = run_prerun_json(*state, "compare llama3-8b-chat --gpus 1" BOTH);
    assert_string_equal(json_text(serving, "fastest"), "dgx-h100");
    assert_close(of_case(serving, 0, "usd_per_token") * of_case(serving, 0, "output_tokens_per_s") *
                     3600,
                 of_case(serving, 0, "usd_per_hour"), 1e-9);
    assert_string_equal(
        json_text(run_prerun_json(*state, "compare examples/ddp-trace" BOTH), "fastest"),
        "dgx-h100");
}

static void more_gpus_do_more_of_the_work_that_each_brings(void **state) {
    const char *const workloads[] = {"examples/resnet50.json", "examples/ddp-trace"};
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        const cJSON *result = run_prerun_json(
            *state, "compare %s --platform dgx-h100 --gpus 2,8 --no-band", workloads[i]);
        assert_string_equal(json_text(result, "fastest"), "gpus=8");
        assert_close(of_case(result, 0, "slowdown"),
                     4 * of_case(result, 0, "step_time_s") / of_case(result, 1, "step_time_s"),
                     1e-9);
    }
    assert_contains(
        run_prerun(*state, "compare %s --platform dgx-h100 --gpus 2,8 --no-band", workloads[0]).out,
        "A step is more work");
}

static void an_overloaded_server_is_never_the_answer(void **state) {
    const cJSON *result =
        run_prerun_json(*state, "compare llama3-8b-chat --gpus 1 --platform t4 --platform dgx-h100 "
                                "--no-band --set workload.model=llama3-1b --set "
                                "workload.precision=fp16 --set workload.requests.rate_per_s=40");
    assert_true(cJSON_IsTrue(json_at(result, "cases.0.overloaded")));
    assert_true(cJSON_IsNull(json_at(result, "cases.0.slowdown")));
    assert_string_equal(json_text(result, "cheapest"), "dgx-h100");
}

static void what_cannot_run_is_skipped(void **state) {
    const cJSON *result = run_prerun_json(
        *state, SMALL "--gpus 8 --vary workload.micro_batch=1,16 --set workload.global_batch=128");
    assert_int_equal(cJSON_GetArraySize(json_at(result, "cases")), 1);
    assert_string_equal(json_text(result, "skipped.0.name"), "micro_batch=16");
    assert_contains(json_text(result, "skipped.0.reason"), "GB");
}

static void each_platform_may_have_its_own_calibration(void **state) {
    const char *file = scratch_file(*state, "slow.json", "{\"tuning\": {\"gemm_speed\": 0.5}}");
    const cJSON *result = run_prerun_json(
        *state, SMALL "--gpus 8 --platform dgx-h200 --calibration none --calibration %s", file);
    const cJSON *plain = run_prerun_json(*state, "run llama3-8b --platform dgx-h100 --gpus 8");
    assert_close(of_case(result, 0, "step_time_s"), json_number(plain, "step_time_s"), 1e-9);
    assert_true(of_case(result, 1, "step_time_s") > of_case(result, 0, "step_time_s"));
    assert_contains(
        run_prerun(*state, SMALL "--gpus 8 --calibration none --calibration %s", file).err,
        "one for each");
}

static void mistakes_are_explained(void **state) {
    static const struct {
        const char *arguments, *message;
    } mistakes[] = {
        {"--vary platform.topology", "KEY=A,B"},
        {"--vary platform.topology=fat-tree,", "empty"},
        {"--vary platform.topology=fat-tree,rail-onyl", "rail-only"},
        {"--vary platform.oversubscriptoin=1,2", "oversubscription"},
        {"--vary workload.paralel.tp=1,2", "parallel"},
        {"--vary gpus=8,0", "gpus"},
        {"--vary gpus=8 --vary gpus=16", "twice"},
        {"--vary gpus=$(seq -s, 513)", "512"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        ProgramRun run = run_prerun(*state, SMALL "--gpus 8 %s", mistakes[i].arguments);
        assert_contains(run.err, mistakes[i].message);
        assert_int_equal(run.status, 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(rail_only_matches_rail_optimized_for_less),
        ARENA_TEST(a_collective_gains_more_than_the_step),
        ARENA_TEST(says_why_a_change_did_nothing),
        ARENA_TEST(blames_no_tier_that_the_change_left_alone),
        ARENA_TEST(a_case_is_the_run_with_its_band_and_cost),
        ARENA_TEST(the_tolerance_decides_the_cheapest),
        ARENA_TEST(failures_count_against_a_case),
        ARENA_TEST(serving_and_traces_compare_too),
        ARENA_TEST(more_gpus_do_more_of_the_work_that_each_brings),
        ARENA_TEST(an_overloaded_server_is_never_the_answer),
        ARENA_TEST(what_cannot_run_is_skipped),
        ARENA_TEST(each_platform_may_have_its_own_calibration),
        ARENA_TEST(mistakes_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
