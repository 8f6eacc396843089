/* What the reports say, against the results that they are drawn from. */
#include <math.h>
#include <string.h>

#include "reports/phrase.h"
#include "tests/support/check.h"
#include "tests/support/program.h"

#define PIPELINE "run gpt3-175b --platform dgx-h100 --gpus 64 --set workload.global_batch=4"
#define FLEET "llama3-70b-serving --platform dgx-h100 --gpus 4 --set workload.requests.count=64"

/* Tensor-parallel traffic is fused with its layers, and never becomes a flow. */
static void a_links_load_over_time_adds_up_to_its_mean(void **state) {
    const cJSON *result = run_prerun_json(*state, PIPELINE);
    assert_string_equal(json_text(result, "network.links.0.tier"), "scale_up");
    FOR_EACH (link, result, "network.links") {
        double mean = 0;
        assert_int_equal(cJSON_GetArraySize(json_at(link, "load")), 20);
        FOR_EACH (slice, link, "load")
            mean += slice->valuedouble / 20;
        assert_true(fabs(mean - json_number(link, "mean_share")) < 1e-3);
    }
    /* Each of 8 stages works on 4 micro-batches, and so idles for 7 of 11 parts of the step. */
    int idle = 0;
    FOR_EACH (slice, result, "network.links.0.load")
        idle += slice->valuedouble == 0;
    assert_in_range(idle, 4, 13);
}

/* With one target, the judged figure meets it just when enough of the requests do. */
static void the_judged_percentile_decides_whether_targets_are_met(void **state) {
    static const char run[] =
        "run " FLEET " --set workload.requests.output_tokens='{\"mean\":100,\"stddev\":50}' "
        "--set workload.targets.share=0.75 --set workload.targets.itl=%.9gs";
    const cJSON *loose = run_prerun_json(*state, run, 1.0);
    double judged_s = json_number(loose, "judged.itl_s");
    assert_true(json_number(loose, "tpot_s.p50") <= judged_s &&
                judged_s <= json_number(loose, "tpot_s.p90"));
    assert_true(is_true(run_prerun_json(*state, run, 1.02 * judged_s), "meets_targets"));
    assert_false(is_true(run_prerun_json(*state, run, 0.98 * judged_s), "meets_targets"));
}

static void a_serving_answer_repeats_its_load_and_targets(void **state) {
    static const char *const answers[][2] = {
        {"run " FLEET, "At p95"},
        {"plan " FLEET " --top 1", "p95 ITL"},
        {"scale " FLEET " --quick", "p95 ITL"},
        {"size --model llama3-8b --platform dgx-h100 --inference --concurrency 16", "p95 ITL"}};
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        const char *out =
            run_prerun(*state,
                       "%s --set workload.targets.itl=45ms --set workload.targets.share=0.95",
                       answers[i][0])
                .out;
        assert_contains(out, "16 clients");
        assert_contains(out, "ITL 45 ms, for 95% of the requests");
        assert_contains(out, answers[i][1]);
    }
}

static const char *assumptions_of(Arena *arena, const char *software) {
    return joined(arena,
                  json_at(run_prerun_json(arena,
                                          "run qwen3-4b --platform dgx-h100 --gpus 1 --set "
                                          "workload.model.layers=2 --set workload.software=%s",
                                          software),
                          "assumptions"),
                  " ");
}

static void a_run_says_what_its_profile_rests_on(void **state) {
    assert_contains(
        assumptions_of(*state, "megatron-core"),
        "megatron-core are fitted to published runs; its expert_launch_time is assumed");
    assert_contains(assumptions_of(*state, "pytorch-ddp"), "pytorch-ddp are assumed");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_links_load_over_time_adds_up_to_its_mean),
        ARENA_TEST(the_judged_percentile_decides_whether_targets_are_met),
        ARENA_TEST(a_serving_answer_repeats_its_load_and_targets),
        ARENA_TEST(a_run_says_what_its_profile_rests_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
