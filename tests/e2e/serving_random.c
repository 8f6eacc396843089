/* Random workloads: every request is served, and merged iterations agree with single ones. */
#include "base/random.h"
#include "tests/support/check.h"
#include "tests/support/serve.h"

#define PICK(random, ...)                                                                          \
    ((const char *const[]){                                                                        \
        __VA_ARGS__})[random_below(random, COUNT_OF(((const char *const[]){__VA_ARGS__})))]

static const char *random_keys(Arena *arena, Random *random) {
    const char *model = PICK(
        random, "'model': 'llama3-1b', 'parallel': {'tp': 2}",
        "'model': 'llama3-1b', 'parallel': {'pp': 2}", "'model': 'llama3-1b'",
        "'model': {'base': 'gpt-oss-20b', 'layers': 4, 'sliding_layers': 2}, 'parallel': {'ep': 2}",
        "'model': 'llama3-1b', 'memory_share': 0.036, 'max_batch': 32, 'max_batch_tokens': 2048");
    const char *engine =
        PICK(random, "'software': 'vllm'", "'software': 'sglang'", "'software': 'tensorrt-llm'",
             "'software': 'transformers'", "'prefill_pool': {}", "'speculative': {}",
             "'prefill_pool': {}, 'speculative': {}", "'kv_cache': 'contiguous'");
    const char *routing = PICK(random, "least-loaded", "round-robin", "random", "prefix");
    const char *load = PICK(random, "'concurrency': 0", "'concurrency': 12", "'rate_per_s': 10",
                            "'rate_per_s': 10, 'arrivals': 'bursty'");
    const char *prefix = PICK(random, "0", "100");
    return arena_printf(arena,
                        "%s, %s, 'routing': '%s', 'requests': {%s, 'count': 60, 'input_tokens': "
                        "{'min': 1, 'max': 1500}, 'output_tokens': {'min': 1, 'max': 90}, "
                        "'shared_prefix_tokens': %s, 'prefix_groups': 5}",
                        model, engine, routing, load, prefix);
}

static void check_accounts(const cJSON *result) {
    double tokens = json_number(result, "requests.output_tokens");
    assert_int_equal(json_number(result, "requests.completed"), 60);
    assert_between(json_number(result, "cache.peak_use"), 0, 1 + 1e-9);
    assert_between(json_number(result, "mean_power_w"), 85, 700);
    if (cJSON_IsTrue(json_at(result, "overloaded")))
        return;
    assert_true(json_number(result, "e2e_s.mean") * (1 + 1e-6) >=
                json_number(result, "ttft_s.mean") +
                    (tokens - 1) * json_number(result, "itl_s.mean"));
}

static void merged_iterations_agree_with_single_ones(void **state) {
    for (long seed = 0; seed < 24; seed++) {
        Random random = {.seed = (uint64_t)seed};
        const char *keys = random_keys(*state, &random);
        print_message("seed %ld\n", seed);
        const cJSON *merged = serve(*state, keys, "--platform dgx-h100 --gpus 4");
        const cJSON *single = serve(*state, keys, "--platform dgx-h100 --gpus 4 --detail rank");
        check_accounts(merged);
        check_accounts(single);
        assert_close(json_number(merged, "requests.output_tokens"),
                     json_number(single, "requests.output_tokens"), 1e-6);
        assert_close(json_number(merged, "output_tokens_per_s"),
                     json_number(single, "output_tokens_per_s"), 0.01);
        if (!cJSON_IsTrue(json_at(merged, "overloaded")))
            assert_close(json_number(merged, "e2e_s.mean"), json_number(single, "e2e_s.mean"),
                         0.01);
    }
}

/* The second has transfers of the cache, which meet the experts' traffic at the NICs. */
static void experts_across_nodes_agree_with_rank_by_rank(void **state) {
    static const char *const pools[] = {"", "'prefill_pool': {'replicas': 1},"};
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        const char *keys = arena_printf(
            *state,
            "'model': {'base': 'gpt-oss-20b', 'layers': 4, 'sliding_layers': 2}, 'parallel': "
            "{'ep': 16}, %s 'requests': {'concurrency': 48, 'count': 96, 'input_tokens': 8000, "
            "'output_tokens': 12}",
            pools[i]);
        const cJSON *merged = serve(*state, keys, "--platform dgx-h100 --gpus 32");
        const cJSON *single = serve(*state, keys, "--platform dgx-h100 --gpus 32 --detail rank");
        assert_close(json_number(merged, "e2e_s.mean"), json_number(single, "e2e_s.mean"), 0.01);
        assert_close(json_number(merged, "itl_s.mean"), json_number(single, "itl_s.mean"), 0.01);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(merged_iterations_agree_with_single_ones),
                                       ARENA_TEST(experts_across_nodes_agree_with_rank_by_rank)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
