/* The worked examples of docs/advise.md. */
#include <string.h>

#include "reports/phrase.h"
#include "tests/support/check.h"
#include "tests/support/program.h"

#define EXAMPLES "examples/advise/"

static const cJSON *row_named(const cJSON *result, const char *list, const char *part) {
    const cJSON *row;
    cJSON_ArrayForEach (row, json_at(result, list)) {
        if (strstr(json_text(row, "name"), part))
            return row;
    }
    fail_at(__FILE__, __LINE__, "nothing in %s is named like \"%s\"", list, part);
}

static double gain(const cJSON *result, const char *part) {
    return json_number(row_named(result, "remedies", part), "speedup");
}

static double throughput(const cJSON *run) {
    static const char *const keys[] = {"tokens_per_s", "output_tokens_per_s"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_at(run, keys[i]))
            return json_number(run, keys[i]);
    return 1 / json_number(run, "step_time_s");
}

/* Also checks what holds of all advice: it is sorted, and `run` reproduces the best two gains. */
static const cJSON *advice(Arena *arena, const char *arguments, const char *bottleneck) {
    const cJSON *result = run_prerun_json(arena, "advise %s", arguments), *row;
    double before = throughput(run_prerun_json(arena, "run %s", arguments)), previous = 1e9;
    int place = 0;
    if (bottleneck)
        assert_string_equal(json_text(result, "bottleneck"), bottleneck);
    cJSON_ArrayForEach (row, json_at(result, "remedies")) {
        double speedup = json_number(row, "speedup");
        assert_between(speedup, 1, previous);
        assert_true(strlen(json_text(row, "caveat")) > 0);
        previous = speedup;
        if (++place > 2)
            continue;
        const char *flags = set_flags_text(arena, json_at(row, "set"));
        assert_close(throughput(run_prerun_json(arena, "run %s %s", arguments, flags)) / before,
                     speedup, 1e-6);
    }
    return result;
}

static void plain_ddp_of_13b_does_not_fit_and_the_message_names_zero(void **state) {
    ProgramRun run =
        run_prerun(*state, "advise " EXAMPLES "plain-ddp.json --platform dgx-a100 --gpus 8");
    assert_int_equal(run.status, 3);
    assert_contains(run.err, "ZeRO");
}

static void sharding_over_tcp_is_bound_by_its_traffic(void **state) {
    const cJSON *result =
        advice(*state, EXAMPLES "sharded-over-tcp.json --platform ethernet-100g --gpus 16",
               "data_parallel");
    assert_true(gain(result, "RDMA") > 1.5);
    assert_true(gain(result, "overlap gradient") > 1.02);
    assert_true(gain(result, "accumulation") > 1.05);
    assert_between(gain(result, "16-bit gradients"), 1.2, 2); /* at most half the bytes go */
    assert_true(cJSON_IsTrue(json_at(row_named(result, "remedies", "RDMA"), "needs_hardware")));
    assert_true(cJSON_IsTrue(json_at(row_named(result, "remedies", "16-bit"), "changes_results")));
    assert_close(json_number(row_named(result, "would_not_help", "CUDA graphs"), "speedup"), 1,
                 0.01);
}

/* With p stages, m micro-batches and v chunks, a step lasts m + (p - 1) / v passes. */
static void a_pipeline_with_few_micro_batches_wants_more_or_interleaving(void **state) {
    const cJSON *result = advice(
        *state, EXAMPLES "few-micro-batches.json --platform dgx-a100 --gpus 8", "pipeline_bubble");
    assert_close(gain(result, "4 times the batch"), 4 * (4 + 3.0) / (16 + 3), 0.05);
    assert_close(gain(result, "interleave"), (4 + 3.0) / (4 + 3.0 / 4), 0.05);
    assert_true(gain(result, "each smaller") > 1.1);
}

static void scaling_that_worsens_wants_hierarchy_and_placement(void **state) {
    const char *arguments = EXAMPLES "many-nodes.json --platform " EXAMPLES
                                     "shared-cluster.json --set scenario.placement=random --gpus";
    const cJSON *few = run_prerun_json(*state, "run %s 16", arguments);
    const cJSON *result = advice(*state, arena_printf(*state, "%s 256", arguments), NULL);
    assert_true(json_number(result, "baseline.step_time_s") >
                1.3 * json_number(few, "step_time_s"));
    assert_true(gain(result, "hierarchical") > 1.2);
    assert_true(gain(result, "placement") > 1.1);
}

static void a_loader_with_no_workers_wants_some_and_pinned_memory(void **state) {
    const cJSON *result =
        advice(*state, EXAMPLES "slow-loader.json --platform dgx-a100 --gpus 8", "data_loader");
    assert_contains(json_text(result, "remedies.0.name"), "workers");
    assert_true(gain(result, "pinned memory") > 1.02);
}

static void many_small_kernels_want_fusion_and_graphs(void **state) {
    const cJSON *result =
        advice(*state, EXAMPLES "small-kernels.json --platform dgx-h100 --gpus 1", "host");
    assert_true(gain(result, "fusion") > 1.3);
    assert_true(gain(result, "CUDA graphs") > 1.3);
    row_named(result, "would_not_help", "twice the arithmetic");
}

static void memory_bound_decoding_wants_batching_and_quantization(void **state) {
    const cJSON *result = advice(*state, EXAMPLES "one-request.json --platform dgx-a100 --gpus 1",
                                 "memory_bandwidth");
    assert_between(gain(result, "requests at once"), 3, 4); /* the weights are read once for all */
    assert_between(gain(result, "weights to 8 bits"), 1.3, 2);
}

static void a_full_cache_wants_paging_and_quantization(void **state) {
    const cJSON *result =
        advice(*state, EXAMPLES "full-cache.json --platform dgx-a100 --gpus 1", "kv_capacity");
    assert_contains(json_text(result, "remedies.0.name"), "paged");
    assert_true(gain(result, "KV cache to 8 bits") > 1.3);
}

static void mixed_lengths_want_in_flight_batching(void **state) {
    const cJSON *result =
        advice(*state, EXAMPLES "mixed-lengths.json --platform dgx-a100 --gpus 1", NULL);
    assert_contains(json_text(result, "remedies.0.name"), "in-flight");
}

static void mixed_gpus_want_a_weighted_split(void **state) {
    const cJSON *result =
        advice(*state, EXAMPLES "mixed-gpus.json --platform " EXAMPLES "mixed-node.json --gpus 8",
               "straggler");
    /* Half the GPUs are replaced in one remedy; the other can gain at most the mean of the two. */
    assert_between(gain(result, "weighted"), 1.3,
                   (1 + gain(result, "replace the slower")) / 2 * 1.02);
}

static void a_trace_gets_remedies_for_the_cluster(void **state) {
    const cJSON *result =
        advice(*state, "examples/ddp-trace --platform ethernet-100g --gpus 32", "data_parallel");
    assert_true(gain(result, "RDMA") > 1.5);
}

static void a_load_that_is_kept_up_with_gains_only_in_latency(void **state) {
    const cJSON *result =
        run_prerun_json(*state, "advise llama3-8b-chat --platform dgx-h100 --gpus 1 ");
    assert_true(json_number(row_named(result, "latency_remedies", "weights to 8 bits"),
                            "latency_speedup") > 1.1);
}

/* Two end stages of 9 and 5 layers leave no stage for the other 18. */
static void a_shorter_pipeline_drops_the_layers_of_its_ends(void **state) {
    const char *job = scratch_file(
        *state, "job.json",
        "{\"model\": \"llama3-8b\", \"seq_len\": 2048, \"global_batch\": 8, \"parallel\": "
        "{\"pp\": 4, \"first_stage_layers\": 9, \"last_stage_layers\": 5}}");
    assert_contains(run_prerun(*state, "advise %s --platform dgx-h100 --gpus 8 --json", job).out,
                    "fewer pipeline stages");
}

/* On an 80 GB GPU, SGLang starts with 8192 tokens in an iteration, not the 2048 of small GPUs. */
static void limits_start_from_what_the_engine_takes_on_the_device(void **state) {
    const char *job = scratch_file(
        *state, "job.json",
        "{\"kind\": \"serving\", \"model\": \"llama3-1b\", \"software\": \"sglang\", \"requests\": "
        "{\"input_tokens\": 6000, \"output_tokens\": 2, \"count\": 8}}");
    ProgramRun run = run_prerun(*state, "advise %s --platform dgx-h100 --gpus 1 --json", job);
    assert_contains(run.out, "\"workload.max_batch_tokens\": 32768");
    run = run_prerun(*state, "plan %s --platform dgx-h100 --gpus 1 --top 9 --json", job);
    assert_contains(run.out, "max_batch_tokens 2048");
    assert_contains(run.out, "max_batch_tokens 32768");
}

/* The config has 4 accumulation steps of 2 sequences, on each of 2 GPUs. */
static void larger_micro_batches_keep_a_batch_that_is_only_implied(void **state) {
    const cJSON *result =
        run_prerun_json(*state, "advise examples/deepspeed-zero3.json --platform dgx-h100 --gpus 2 "
                                "--set workload.model=gpt2 --set workload.seq_len=128");
    const cJSON *set = json_at(row_named(result, "remedies", "larger micro-batches"), "set");
    assert_int_equal(cJSON_GetNumberValue(json_member(set, "workload.global_batch")), 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(plain_ddp_of_13b_does_not_fit_and_the_message_names_zero),
        ARENA_TEST(sharding_over_tcp_is_bound_by_its_traffic),
        ARENA_TEST(a_pipeline_with_few_micro_batches_wants_more_or_interleaving),
        ARENA_TEST(scaling_that_worsens_wants_hierarchy_and_placement),
        ARENA_TEST(a_loader_with_no_workers_wants_some_and_pinned_memory),
        ARENA_TEST(many_small_kernels_want_fusion_and_graphs),
        ARENA_TEST(memory_bound_decoding_wants_batching_and_quantization),
        ARENA_TEST(a_full_cache_wants_paging_and_quantization),
        ARENA_TEST(mixed_lengths_want_in_flight_batching),
        ARENA_TEST(mixed_gpus_want_a_weighted_split),
        ARENA_TEST(a_shorter_pipeline_drops_the_layers_of_its_ends),
        ARENA_TEST(larger_micro_batches_keep_a_batch_that_is_only_implied),
        ARENA_TEST(limits_start_from_what_the_engine_takes_on_the_device),
        ARENA_TEST(a_trace_gets_remedies_for_the_cluster),
        ARENA_TEST(a_load_that_is_kept_up_with_gains_only_in_latency),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
