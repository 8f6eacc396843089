#include <string.h>

#include "reports/phrase.h"
#include "tests/support/check.h"
#include "tests/support/program.h"

static const cJSON *technique(const cJSON *result, const char *name) {
    const cJSON *row;
    cJSON_ArrayForEach (row, json_at(result, "techniques")) {
        if (strcmp(json_text(row, "name"), name) == 0)
            return row;
    }
    fail_at(__FILE__, __LINE__, "no technique is named %s", name);
}

/* The `run` line of a row, on a number of GPUs. */
static const char *run_line_on(Arena *arena, const char *platform, const cJSON *result,
                               const cJSON *row, double gpus) {
    const char *file =
        scratch_file(arena, "workload.json", json_print(arena, json_at(result, "workload"), false));
    return arena_printf(arena, "run %s --platform %s --gpus %.0f %s", file, platform, gpus,
                        set_flags_text(arena, json_at(row, "set")));
}

static const char *run_line(Arena *arena, const cJSON *result, const cJSON *row, double gpus) {
    return run_line_on(arena, "dgx-a100", result, row, gpus);
}

static void a_narrower_precision_is_not_called_fp8(void **state) {
    const cJSON *result = run_prerun_json(
        *state, "size --model layers=2,hidden=256,heads=2,vocab=512 --platform dgx-b300 "
                "--global-batch 8 --set workload.precision=fp4");
    assert_contains(json_text(technique(result, "fp8"), "reason"), "already use fp4");
}

/* Mixed-precision Adam holds 16 bytes a parameter, and ZeRO-3 spreads them (arXiv 1910.02054). */
static void each_technique_gets_the_fewest_servers_and_the_simulators_time(void **state) {
    const cJSON *result = run_prerun_json(
        *state,
        "size --model llama2-70b --platform dgx-a100 --tokens 10B --seq-len 512 --global-batch 48");
    double state_bytes = 16 * json_number(result, "parameters");
    assert_between(json_number(result, "unoptimised_memory.total_bytes"), state_bytes,
                   1.2 * state_bytes);
    assert_true(cJSON_IsNull(json_at(technique(result, "data parallel"), "gpus")));
    assert_contains(json_text(technique(result, "ZeRO-1"), "reason"), "needs at least");
    assert_contains(json_text(technique(result, "fp8"), "reason"), "no fp8");

    const cJSON *sharded = technique(result, "ZeRO-3 + recompute"), *row;
    assert_close(json_number(sharded, "servers"), 2, 0); /* 1.1 TB over 0.69 TB a server */
    const cJSON *run = run_prerun_json(*state, "%s", run_line(*state, result, sharded, 16));
    assert_close(json_number(sharded, "time_to_train_s"), 10e9 / json_number(run, "tokens_per_s"),
                 1e-3);
    assert_close(json_number(sharded, "micro_batches") * json_number(sharded, "micro_batch") * 16,
                 48, 0);
    assert_int_equal(run_prerun(*state, "%s", run_line(*state, result, sharded, 8)).status, 3);

    double fewest = json_number(technique(result, "best mix"), "gpus");
    cJSON_ArrayForEach (row, json_at(result, "techniques")) {
        assert_false(json_number(row, "gpus") < fewest);
    }
}

static void a_deadline_gets_the_fewest_servers_that_meet_it(void **state) {
    const char *line = "size --model llama3-1b --platform dgx-a100 --tokens 50B --global-batch 480";
    double one_server_s =
        json_number(technique(run_prerun_json(*state, "%s", line), "best mix"), "time_to_train_s");
    const cJSON *result = run_prerun_json(*state, "%s --deadline %.0fs", line, one_server_s / 4.5);
    assert_close(json_number(result, "deadline.servers"), 5, 0);
    assert_true(json_number(result, "deadline.time_to_train_s") <= one_server_s / 4.5);

    result = run_prerun_json(*state, "%s --deadline 1s", line);
    assert_true(cJSON_IsNull(json_at(result, "deadline.gpus")));
}

static void a_sparse_figure_is_never_used_for_dense_work(void **state) {
    const char *line = "size --model layers=8,hidden=1024,heads=8,vocab=32000 --gpu-memory 24GB "
                       "--gpus-per-server 2 --global-batch 16";
    double times[3];
    static const char *const rates[] = {"--tflops 100", "--tflops 100 --sparse-tflops 900",
                                        "--sparse-tflops 200"};
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        times[i] = json_number(run_prerun_json(*state, "%s %s", line, rates[i]),
                               "techniques.0.time_to_train_s");
    assert_close(times[1], times[0], 1e-12);
    assert_close(times[2], times[0], 1e-12);
}

static void offloading_needs_host_memory(void **state) {
    const char *line =
        "size --model llama2-70b --platform dgx-a100 --global-batch 32 --seq-len 512";
    assert_close(json_number(technique(run_prerun_json(*state, "%s", line), "offload"), "servers"),
                 1, 0);
    assert_true(
        json_number(technique(run_prerun_json(*state, "%s --host-memory 600GB", line), "offload"),
                    "servers") > 1);
}

static void inference_needs_fewer_gpus_at_lower_precision(void **state) {
    const cJSON *result =
        run_prerun_json(*state, "size --model llama3-70b --platform dgx-h100 --inference");
    const cJSON *wide = technique(result, "bf16");
    assert_close(json_number(wide, "weights_bytes"), 2 * json_number(result, "parameters"), 0.01);
    assert_close(json_number(wide, "cache_bytes_per_token"), 80 * 8 * 128 * 2 * 2, 1e-9);
    assert_close(json_number(wide, "gpus"), 2, 0);
    assert_close(json_number(technique(result, "int4"), "gpus"), 1, 0);
}

static void an_inference_fleet_meets_its_target_and_one_replica_fewer_does_not(void **state) {
    const cJSON *result =
        run_prerun_json(*state, "size --model llama3-1b --platform dgx-a100 --inference "
                                "--concurrency 64 --output-tokens 32 --itl 6ms");
    const cJSON *row = technique(result, "bf16");
    double gpus = json_number(row, "gpus"), replicas = json_number(row, "replicas");
    assert_true(replicas > 1);
    assert_true(cJSON_IsTrue(json_at(
        run_prerun_json(*state, "%s", run_line(*state, result, row, gpus)), "meets_targets")));
    const char *fewer = run_line(*state, result, row, gpus - gpus / replicas);
    assert_true(cJSON_IsFalse(json_at(run_prerun_json(*state, "%s", fewer), "meets_targets")));

    result = run_prerun_json(*state,
                             "size --model llama3-70b --platform dgx-a100 --inference --itl 1ms");
    assert_true(cJSON_IsNull(json_at(technique(result, "bf16"), "gpus")));
}

static void a_request_rate_gets_no_replica_more_than_it_needs(void **state) {
    const cJSON *result = run_prerun_json(
        *state,
        "size --model llama3-8b --platform dgx-a100 --inference --rate 40 --output-tokens 8 "
        "--ttft 1s --set workload.requests.count=300");
    const cJSON *row = technique(result, "bf16");
    double gpus = json_number(row, "gpus"), replicas = json_number(row, "replicas");
    assert_true(replicas > 1);
    const char *fewer = run_line(*state, result, row, gpus - gpus / replicas);
    assert_true(cJSON_IsFalse(json_at(run_prerun_json(*state, "%s", fewer), "meets_targets")));
    assert_contains(json_print(*state, json_at(result, "warnings"), false), "no fp4 arithmetic");
}

/* Long prompts stall the tokens of every request that shares their GPU. */
static void a_tight_target_between_tokens_gets_a_prefill_pool(void **state) {
    const cJSON *result = run_prerun_json(
        *state, "size --model llama3-8b --platform dgx-a100 --inference --concurrency "
                "24 --input-tokens 2000 --output-tokens 60 --itl 13ms");
    const cJSON *row = technique(result, "bf16");
    assert_contains(json_text(row, "layout"), "for prefill");
    const cJSON *run =
        run_prerun_json(*state, "%s", run_line(*state, result, row, json_number(row, "gpus")));
    assert_true(cJSON_IsTrue(json_at(run, "meets_targets")));
    assert_true(json_number(run, "e2e_s.mean") <= 60 * 0.013 / 0.8);
}

/* An A100 multiplies fp8 weights in 16 bits, so whatever fleet serves bf16 serves them too. But
 * they also fit on two GPUs, which take too long over such a prompt to make a pool. */
static void a_pool_too_slow_for_the_first_token_gives_way_to_a_quicker_layout(void **state) {
    const cJSON *result = run_prerun_json(
        *state, "size --model mixtral-8x22b --platform dgx-a100 --inference --rate 3 --ttft 5s "
                "--itl 40ms --input-tokens 16000 --output-tokens 16 --set "
                "workload.requests.count=100");
    assert_contains(json_text(technique(result, "bf16"), "layout"), "(tp 4) for prefill");
    assert_contains(json_text(technique(result, "fp8"), "layout"), "(tp 4) for prefill");
}

/* So many replicas are first judged by a slice, and int8 takes the figures of fp8. */
static void a_large_fleet_under_a_rate_is_as_run_finds_it(void **state) {
    const cJSON *result =
        run_prerun_json(*state, "size --model llama3-8b --platform dgx-h100 --inference --rate 100 "
                                "--itl 6ms --output-tokens 8");
    const cJSON *row = technique(result, "int8");
    double gpus = json_number(row, "gpus");
    assert_string_equal(
        json_text(cJSON_GetObjectItem(json_at(row, "set"), "workload.precision"), ""), "int8");
    const cJSON *run =
        run_prerun_json(*state, "%s", run_line_on(*state, "dgx-h100", result, row, gpus));
    assert_true(cJSON_IsTrue(json_at(run, "meets_targets")));
    assert_close(json_number(run, "output_tokens_per_s"), json_number(row, "output_tokens_per_s"),
                 0);
    assert_close(json_number(run, "energy_j_per_token"), json_number(row, "energy_j_per_token"), 0);
}

/* Here a pool saves GPUs without --itl too, so it must be tried without it. */
static void a_further_target_never_saves_gpus(void **state) {
    const char *question = "size --model llama3-70b --platform dgx-h100 --inference --rate 30 "
                           "--output-tokens 100 --set workload.requests.count=200 --ttft 500ms";
    const cJSON *loose = run_prerun_json(*state, "%s", question), *row;
    const cJSON *strict = run_prerun_json(*state, "%s --itl 40ms", question);
    assert_contains(json_text(technique(loose, "fp8"), "layout"), "for prefill");
    cJSON_ArrayForEach (row, json_at(strict, "techniques")) {
        assert_true(json_number(row, "gpus") >=
                    json_number(technique(loose, json_text(row, "name")), "gpus"));
    }
}

/* Qwen3.5-27B caches 16 layers of 4 heads of 256, and keeps 48 x 48 matrices of 128 x 128 in fp32.
 */
static void a_hybrid_models_state_takes_room(void **state) {
    const cJSON *row = technique(
        run_prerun_json(*state, "size --model qwen3.5-27b --platform dgx-a100 --inference "
                                "--concurrency 200 --input-tokens 8 --output-tokens 2"),
        "bf16");
    assert_close(json_number(row, "cache_bytes_per_request"),
                 10 * 16 * 2 * 4 * 256 * 2 + 48.0 * 48 * 128 * 128 * 4, 0.03);
    /* 54 GB of weights and 30 GB of states pass the 77 GB that vLLM takes of one GPU. */
    assert_int_equal(json_number(row, "gpus"), 2);
}

/* GPT-2 has 1024 positions, and vLLM takes no longer request. */
static void requests_that_the_engine_rejects_are_given_as_the_reason(void **state) {
    const cJSON *result = run_prerun_json(
        *state,
        "size --model gpt2 --platform dgx-a100 --inference --concurrency 4 --output-tokens 2 "
        "--set 'workload.requests.input_tokens={\"mean\": 900, \"stddev\": 400}'");
    assert_contains(json_text(technique(result, "bf16"), "reason"), "rejects the longest");
}

static void a_mix_does_not_borrow_a_layout_at_the_edge_of_memory(void **state) {
    const cJSON *result = run_prerun_json(
        *state, "size --model llama3-8b --platform dgx-h100 --seq-len 8192 --global-batch 256");
    assert_true(json_number(technique(result, "best mix"), "peak_bytes") <=
                0.97 * json_number(result, "server.memory_bytes"));
}

static void a_step_timed_on_few_micro_batches_is_that_of_the_whole(void **state) {
    const cJSON *result = run_prerun_json(
        *state, "size --model layers=24,hidden=1024,heads=8,vocab=32000 --platform dgx-a100 "
                "--global-batch 8192 --effort 0.01");
    int extrapolated = 0;
    const cJSON *row;
    cJSON_ArrayForEach (row, json_at(result, "techniques")) {
        if (!json_at(row, "simulated_micro_batches") || ++extrapolated > 3)
            continue;
        const cJSON *run =
            run_prerun_json(*state, "%s", run_line(*state, result, row, json_number(row, "gpus")));
        assert_close(json_number(row, "step_time_s"), json_number(run, "step_time_s"), 1e-3);
        assert_close(json_number(row, "mfu"), json_number(run, "mfu"), 1e-3);
        assert_close(json_number(row, "time_to_train_s"), json_number(run, "train.time_s"), 1e-3);
        assert_close(json_number(row, "energy_j"), json_number(run, "train.energy_j"), 1e-3);
        assert_close(json_number(row, "cost_usd"), json_number(run, "train.cost_usd"), 1e-3);
        assert_close(json_number(row, "peak_bytes"), json_number(run, "memory.peak_bytes"), 1e-3);
    }
    assert_true(extrapolated >= 3);
}

static void what_the_limit_on_work_leaves_is_said(void **state) {
    const char *line =
        "size --model llama3-1b --platform dgx-a100 --global-batch 64 --deadline 30d --effort 1e-6";
    const cJSON *result = run_prerun_json(*state, "%s", line), *row = technique(result, "ZeRO-3");
    assert_int_equal(json_number(row, "gpus"), 8);
    assert_true(cJSON_IsNull(json_at(row, "time_to_train_s")));
    assert_true(json_number(result, "deadline.untried_from_servers") >= 1);
    assert_contains(run_prerun(*state, "%s", line).out, "not timed");

    result =
        run_prerun_json(*state, "size --model llama3-8b --platform dgx-a100 --inference --rate 40 "
                                "--itl 25ms --set workload.requests.count=300 --effort 0.0003");
    row = technique(result, "bf16");
    assert_true(json_number(row, "gpus") > 0);
    assert_contains(json_text(row, "untried.0"), "tp ");
    assert_contains(json_print(*state, json_at(result, "warnings"), false), "Raise --effort");
}

static void questions_that_make_no_sense_are_bad_input(void **state) {
    static const char *const cases[][2] = {
        {"--platform dgx-h100", "--model"},
        {"--model gpt2", "--platform"},
        {"--model gpt2 --platform dgx-h100 --tokens 0", "--tokens"},
        {"--model gpt2 --platform dgx-h100 --deadline 30", "--deadline"},
        {"--model gpt2 --platform dgx-h100 --itl 5ms", "--inference"},
        {"--model layers=2,hiden=8 --platform dgx-h100", "hidden"},
        {"--model gpt2 --platform dgx-h100 --set workload.kind=serving", "workload.kind"},
        {"--model gpt2 --platform dgx-h100 --inference --set scenario.nods=1", "scenario.nods"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ProgramRun run = run_prerun(*state, "size %s", cases[i][0]);
        assert_int_equal(run.status, 2);
        assert_contains(run.err, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_narrower_precision_is_not_called_fp8),
        ARENA_TEST(each_technique_gets_the_fewest_servers_and_the_simulators_time),
        ARENA_TEST(a_deadline_gets_the_fewest_servers_that_meet_it),
        ARENA_TEST(a_sparse_figure_is_never_used_for_dense_work),
        ARENA_TEST(offloading_needs_host_memory),
        ARENA_TEST(inference_needs_fewer_gpus_at_lower_precision),
        ARENA_TEST(an_inference_fleet_meets_its_target_and_one_replica_fewer_does_not),
        ARENA_TEST(a_request_rate_gets_no_replica_more_than_it_needs),
        ARENA_TEST(a_tight_target_between_tokens_gets_a_prefill_pool),
        ARENA_TEST(a_pool_too_slow_for_the_first_token_gives_way_to_a_quicker_layout),
        ARENA_TEST(a_large_fleet_under_a_rate_is_as_run_finds_it),
        ARENA_TEST(a_further_target_never_saves_gpus),
        ARENA_TEST(a_hybrid_models_state_takes_room),
        ARENA_TEST(requests_that_the_engine_rejects_are_given_as_the_reason),
        ARENA_TEST(a_mix_does_not_borrow_a_layout_at_the_edge_of_memory),
        ARENA_TEST(a_step_timed_on_few_micro_batches_is_that_of_the_whole),
        ARENA_TEST(what_the_limit_on_work_leaves_is_said),
        ARENA_TEST(questions_that_make_no_sense_are_bad_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
