/* Steady states, the scheduler's delays, the host's cache, pools and wide experts. */
#include <string.h>

#include "tests/support/check.h"
#include "tests/support/serve.h"

#define H100 "--platform dgx-h100 --gpus "

static double figure(Arena *arena, const char *keys, const char *options, const char *path) {
    return json_number(serve(arena, keys, options), path);
}

/* A benchmark's clients start together, and under SGLang's prefill-first rule stay together. */
static void steady_clients_do_not_wait_for_each_other(void **state) {
    const char *keys = "'model': 'llama3-8b', 'software': 'sglang', 'requests': {'input_tokens': "
                       "4000, 'output_tokens': 200, 'concurrency': 16}";
    double alone_s =
        figure(*state, keys, H100 "1 --set workload.requests.concurrency=1", "ttft_s.mean");
    const cJSON *steady = serve(*state, keys, H100 "1");
    assert_true(json_number(steady, "ttft_s.mean") < 1.5 * alone_s);
    assert_close(json_number(steady, "requests.output_tokens"), 200, 1e-9);
    assert_close(json_number(steady, "e2e_s.mean"),
                 json_number(steady, "ttft_s.mean") + 199 * json_number(steady, "itl_s.mean"),
                 0.01);
    assert_true(figure(*state, keys, H100 "1 --set workload.requests.count=64", "ttft_s.mean") >
                6 * alone_s);
}

static void one_slow_gpu_costs_its_own_share(void **state) {
    static const char *const loads[] = {"'concurrency': 32", "'concurrency': 32, 'count': 160",
                                        "'count': 160"};
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        const char *keys = arena_printf(
            *state, "'model': 'llama3-8b', 'requests': {'output_tokens': 32, %s}", loads[i]);
        double healthy = figure(*state, keys, H100 "8", "output_tokens_per_s");
        double slowed = figure(*state, keys,
                               H100 "8 --set 'scenario.stragglers=[{\"rank\":3,\"slowdown\":1.1}]'",
                               "output_tokens_per_s");
        assert_close(1 - slowed / healthy, (1 - 1 / 1.1) / 8, 0.25);
    }
}

/* A request that comes at a random time waits half a period for the next look at the queue. */
static void a_request_waits_for_the_scheduler_to_see_it(void **state) {
    const char *keys =
        "'model': 'llama3-8b', 'schedules_ahead': false, 'requests': {'input_tokens': 16, "
        "'output_tokens': 2000, 'rate_per_s': 0.7, 'count': 300}";
    const cJSON *eager = serve(*state, keys, H100 "1");
    double ttft_s = json_number(eager, "ttft_s.mean"), step_s = json_number(eager, "itl_s.mean");
    assert_close(figure(*state, keys, H100 "1 --set workload.schedules_ahead=true", "ttft_s.mean") -
                     ttft_s,
                 step_s, 0.15);
    assert_close(figure(*state, keys, H100 "1 --set workload.poll_iterations=11", "ttft_s.mean") -
                     ttft_s,
                 5 * step_s, 0.15);
    assert_close(figure(*state, keys, H100 "1 --set workload.gather_iterations=8", "ttft_s.mean") -
                     ttft_s,
                 8 * step_s, 0.15);
}

/* Qwen3.5-27B has 16 layers of attention with 4 cached heads of 256, and 48 of gated DeltaNet. Each
 * of those keeps 48 matrices of 128 by 128 in fp32, and the inputs of a short convolution. */
static void a_hybrid_model_holds_a_state_and_a_short_cache(void **state) {
    const cJSON *run = serve(*state,
                             "'model': 'qwen3.5-27b', 'requests': {'input_tokens': 1000, "
                             "'output_tokens': 8, 'count': 4}",
                             H100 "1");
    double token_bytes = 16 * 2 * 4 * 256 * 2, state_bytes = 48 * 48 * 128 * 128 * 4;
    assert_close(json_number(run, "cache.bytes_per_token"), token_bytes, 1e-9);
    assert_close(json_number(run, "cache.state_bytes"), state_bytes, 0.03);
    assert_close(json_number(run, "memory.cache_bytes"), 4 * (state_bytes + 1008 * token_bytes),
                 0.03);
}

/* Twenty prefixes of 1.05 GB each, on a GPU with room for a few. */
static void the_host_keeps_the_prefixes_that_the_gpu_cannot(void **state) {
    const char *keys = "'model': 'llama3-8b', 'memory_share': 0.27, 'requests': {'input_tokens': "
                       "8100, 'shared_prefix_tokens': 8000, 'prefix_groups': 20, 'output_tokens': "
                       "1, 'concurrency': 1, 'count': 400}";
    const cJSON *without = serve(*state, keys, H100 "1");
    const cJSON *with = serve(*state, keys, H100 "1 --set workload.host_cache=100GB");
    double loaded_share = json_number(with, "cache.host_hit_share");
    assert_true(json_number(without, "cache.prefix_hit_share") < 0.4);
    assert_close(json_number(with, "cache.prefix_hit_share"), 380.0 / 400 * 8000 / 8100, 1e-6);
    assert_close(json_number(with, "cache.prefix_hit_share") - loaded_share,
                 json_number(without, "cache.prefix_hit_share"), 1e-6);
    assert_close(json_number(with, "cache.host_loaded_bytes"), loaded_share * 400 * 8100 * 131072,
                 1e-6);
    assert_true(json_number(with, "ttft_s.p50") > 8000 * 131072 / 64e9);
    assert_true(json_number(with, "ttft_s.p50") < json_number(without, "ttft_s.p50") / 2);
}

static void a_preempted_request_comes_back_from_the_host(void **state) {
    const cJSON *run =
        serve(*state,
              "'model': 'llama3-8b', 'memory_share': 0.25, 'host_cache': '100GB', 'requests': "
              "{'input_tokens': 1000, 'output_tokens': 2000, 'count': 40}",
              H100 "1");
    double preemptions = json_number(run, "cache.preemptions");
    assert_true(preemptions > 0);
    assert_close(json_number(run, "phases.prefill.tokens"), 40 * 1000 + preemptions, 1e-9);
}

/* Eight NICs of 2 Gb/s carry caches of 131072 bytes a token. */
static void capacity_counts_the_links_between_pools(void **state) {
    const cJSON *run =
        serve(*state,
              "'model': 'llama3-8b', 'max_batch': 32, 'prefill_pool': {'replicas': 8}, 'requests': "
              "{'input_tokens': 2000, 'output_tokens': 8, 'rate_per_s': 12, 'count': 50}",
              H100 "16 --set platform.nic_bandwidth=2Gbps");
    assert_close(json_number(run, "capacity_requests_per_s"), 8 * 2e9 / 8 / (2000 * 131072.0), 0.1);
    assert_string_equal(json_text(run, "limiting_resource"), "communication");
    assert_true(cJSON_IsTrue(json_at(run, "overloaded")));
}

/* Every request passes through both GPUs, so one that is slow enough sets the pace. */
static void capacity_counts_a_slow_gpu_in_either_pool(void **state) {
    const char *keys = "'model': 'llama3-8b', 'max_batch': 8, 'prefill_pool': {'replicas': 1}, "
                       "'requests': {'input_tokens': 2000, 'output_tokens': 32, 'count': 200, "
                       "'rate_per_s': 100}";
    for (int rank = 0; rank < 2; rank++) {
        double per_s[2];
        for (int i = 0; i < 2; i++)
            per_s[i] = figure(
                *state, keys,
                arena_printf(*state,
                             H100 "2 --set 'scenario.stragglers=[{\"rank\":%d,\"slowdown\":%d}]'",
                             rank, 10 << i),
                "capacity_requests_per_s");
        assert_close(per_s[0] / per_s[1], 2, 0.1);
    }
}

/* Prompts that come all but at once wait, on average, for half of the others. */
static void an_overloaded_trace_has_latencies(void **state) {
    const char *rows = "arrival_s,input_tokens,output_tokens\n";
    for (int i = 0; i < 120; i++)
        rows = arena_printf(*state, "%s%g,8192,1\n", rows, i / 1000.0);
    const char *keys =
        arena_printf(*state, "'model': 'llama3-1b', 'max_batch': 8, 'requests': {'trace': '%s'}",
                     scratch_file(*state, "burst.csv", rows));
    const cJSON *run = serve(*state, keys, H100 "1");
    assert_true(cJSON_IsTrue(json_at(run, "overloaded")));
    assert_close(json_number(run, "ttft_s.mean"), json_number(run, "duration_s") / 2, 0.05);
}

/* lmsys.org/blog/2025-05-05-large-scale-ep: 52,300 prompt tokens a second for each node. */
static void wide_experts_prefill_as_published(void **state) {
    const cJSON *run =
        serve(*state,
              "'model': 'deepseek-v3', 'precision': 'fp8', 'software': 'sglang', 'parallel': "
              "{'ep': 32}, 'redundant_experts': 32, 'max_batch_tokens': 16384, 'requests': "
              "{'input_tokens': 2048, 'output_tokens': 1, 'count': 512}",
              H100 "32");
    assert_close(json_number(run, "phases.prefill.tokens_per_s") / 4, 52300, 0.2);
}

/* Four replicas of 16 GPUs fill a rack of 72 but for 8. The next ones start in another rack. */
static void a_replica_keeps_to_one_rack(void **state) {
    static const struct {
        int gpus, paid_gpus;
    } fleets[] = {{16, 16}, {80, 72 + 16}, {144, 2 * 72 + 16}};
    const cJSON *alone = NULL;
    for (size_t i = 0; i < COUNT_OF(fleets); i++) {
        int gpus = fleets[i].gpus;
        const cJSON *run =
            serve(*state,
                  arena_printf(
                      *state,
                      "'model': 'llama3-8b', 'parallel': {'tp': 16}, 'requests': {'input_tokens': "
                      "64, 'output_tokens': 4, 'concurrency': %d, 'count': %d}",
                      gpus / 16, gpus / 16),
                  arena_printf(*state, "--platform gb200-nvl72 --gpus %d", gpus));
        alone = alone ? alone : run;
        assert_close(json_number(run, "itl_s.p99"), json_number(alone, "itl_s.p99"), 1e-6);
        assert_close(json_number(run, "usd_per_million_tokens"),
                     json_number(alone, "usd_per_million_tokens") * fleets[i].paid_gpus / gpus,
                     0.01);
    }
}

static void a_profile_with_keys_that_are_gone_opens_with_a_warning(void **state) {
    const cJSON *run = serve(*state,
                             "'model': 'llama3-1b', 'requests': {'count': 1}, 'software': {'base': "
                             "'transformers', 'memory_efficiency': 1.04, 'all_reduce_latency': 1}",
                             H100 "1");
    const char *warnings = json_print(*state, json_at(run, "warnings"), false);
    assert_non_null(strstr(warnings, "memory_efficiency of 1.04"));
    assert_null(strstr(warnings, "all_reduce_latency"));
    assert_string_equal(json_text(run, "software"), "transformers");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(steady_clients_do_not_wait_for_each_other),
        ARENA_TEST(one_slow_gpu_costs_its_own_share),
        ARENA_TEST(a_request_waits_for_the_scheduler_to_see_it),
        ARENA_TEST(a_hybrid_model_holds_a_state_and_a_short_cache),
        ARENA_TEST(the_host_keeps_the_prefixes_that_the_gpu_cannot),
        ARENA_TEST(a_preempted_request_comes_back_from_the_host),
        ARENA_TEST(capacity_counts_the_links_between_pools),
        ARENA_TEST(capacity_counts_a_slow_gpu_in_either_pool),
        ARENA_TEST(an_overloaded_trace_has_latencies),
        ARENA_TEST(wide_experts_prefill_as_published),
        ARENA_TEST(a_replica_keeps_to_one_rack),
        ARENA_TEST(a_profile_with_keys_that_are_gone_opens_with_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
