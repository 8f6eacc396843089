/* How each engine sizes its cache, when it refuses to start, and which requests it takes. */
#include <math.h>
#include <string.h>

#include "tests/support/check.h"
#include "tests/support/serve.h"

#define H100 "--platform dgx-h100 --gpus 1"
#define RTX_4090 "--platform rtx-4090 --gpus 1"
#define LLAMA "'model': 'llama3-8b', "
#define FEW "'requests': {'count': 2, 'output_tokens': 4}"

static const double mib = 1 << 20, context_bytes = 500e6, graph_bytes = 200e6;
/* Llama 3 8B in bf16: its weights, one token's cache, and one token's activations in the MLP. */
static const double weight_bytes = 2 * 8030261248.0, token_bytes = 2 * 32 * 1024 * 2,
                    mlp_bytes = 2 * (4 * 4096 + 3 * 14336);

static double activation_bytes(double tokens, double requests) {
    return tokens * mlp_bytes + requests * 4 * 128256;
}

static void check_cache(const cJSON *result, double expected_bytes) {
    assert_close(json_number(result, "cache.capacity_bytes"), expected_bytes, 1e-4);
}

static double device_bytes(const cJSON *result) {
    return json_number(result, "memory.capacity_bytes");
}

static void each_engine_takes_its_fraction_of_its_own_whole(void **state) {
    const cJSON *vllm = serve(*state, LLAMA FEW, H100);
    double total = device_bytes(vllm), free = total - context_bytes;
    check_cache(vllm, 0.9 * total - weight_bytes - activation_bytes(8192, 1024));
    check_cache(serve(*state, LLAMA "'software': 'tensorrt-llm', " FEW, H100),
                0.9 * (free - graph_bytes - weight_bytes - activation_bytes(8192, 2048)));
    check_cache(serve(*state, LLAMA "'software': 'sglang', 'memory_share': 0.7, " FEW, H100),
                0.7 * free - weight_bytes);
    check_cache(serve(*state,
                      LLAMA "'software': 'transformers', 'requests': {'count': 32, "
                            "'input_tokens': 4000, 'output_tokens': 2}",
                      H100),
                free - weight_bytes - activation_bytes(32 * 4000, 64));
}

/* 512 MiB, 1.5 MiB a token of a chunk, 2 MiB a request of the largest graph, 128 MiB a GPU. */
static void sglang_derives_its_fraction_from_the_device_and_the_chunk(void **state) {
    const struct {
        const char *options;
        double chunk, graph;
    } cases[] = {{H100, 8192, 256},
                 {RTX_4090, 2048, 24},
                 {"--platform l40s --gpus 1", 4096, 32},
                 {"--platform dgx-b200 --gpus 1", 16384, 512},
                 {H100 " --set workload.max_batch_tokens=16384", 16384, 256},
                 {H100 " --set workload.software.max_batch_tokens=16384", 16384, 256}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const cJSON *result = serve(*state, LLAMA "'software': 'sglang', " FEW, cases[i].options);
        double reserve = (512 + 1.5 * cases[i].chunk + 2 * cases[i].graph + 128) * mib;
        double total = device_bytes(result);
        check_cache(result, (1 - reserve / total) * (total - context_bytes) - weight_bytes);
    }
}

static void a_profile_without_the_rules_shares_the_whole_device(void **state) {
    const cJSON *result = serve(*state,
                                LLAMA "'software': {'format': 1, 'max_batch_tokens': 4096, "
                                      "'memory_share': 0.85}, 'max_seq_len': 131072, " FEW,
                                RTX_4090);
    check_cache(result, 0.85 * device_bytes(result) - weight_bytes - activation_bytes(4096, 1024));
}

static void a_key_of_the_default_engine_changes_nothing_else(void **state) {
    const cJSON *plain = serve(*state, LLAMA FEW, H100);
    const cJSON *changed =
        serve(*state, LLAMA FEW, H100 " --set workload.software.graph_memory=1GB");
    assert_string_equal(json_text(changed, "software"), "vllm");
    assert_close(json_number(changed, "e2e_s.mean"), json_number(plain, "e2e_s.mean"), 1e-12);
}

static ProgramRun attempt(Arena *arena, const char *keys, const char *options) {
    return run_prerun(arena, "run %s %s", serving_file(arena, keys), options);
}

static void vllm_starts_up_to_the_length_that_its_cache_holds(void **state) {
    const cJSON *open = serve(*state, LLAMA FEW, RTX_4090);
    double tokens = floor(json_number(open, "cache.capacity_bytes") / token_bytes);
    assert_contains(json_text(open, "warnings.0"), arena_printf(*state, "at most %.0f", tokens));
    const char *options = RTX_4090 " --set workload.max_seq_len=%.0f";
    assert_int_equal(attempt(*state, LLAMA FEW, arena_printf(*state, options, tokens)).status, 0);
    ProgramRun refused = attempt(*state, LLAMA FEW, arena_printf(*state, options, tokens + 1));
    assert_int_equal(refused.status, 3);
    assert_contains(refused.err, arena_printf(*state, "max_seq_len=%.0f", tokens));
}

static void engines_refuse_what_their_sources_refuse(void **state) {
    static const char *const engines[] = {"vllm", "sglang", "tensorrt-llm", "transformers"};
    const struct {
        const char *keys, *options, *remedy;
        bool refused[4];
    } cases[] = {
        {"'max_seq_len': 60000, 'kv_cache': 'paged', " FEW,
         RTX_4090,
         "max_seq_len=",
         {true, false, false, false}},
        {"'max_seq_len': 140000, " FEW, H100, "max_context", {true, true, false, false}},
        {"'memory_share': 1, " FEW, H100, "Lower workload.memory_share", {true, true}},
        {"'memory_share': 0.15, " FEW, H100, "for weights", {true, true, false, false}},
        {"'chunked_prefill': false, 'max_batch_tokens': 2048, 'max_seq_len': 4096, " FEW,
         H100,
         "must reach max_seq_len",
         {true}},
        {"'chunked_prefill': false, 'max_seq_len': 4096, " FEW, H100, "", {false}},
        {"'max_batch_tokens': 512, 'max_batch': 513, " FEW, H100, "must reach max_batch", {true}},
        {"'requests': {'count': 2, 'input_tokens': 8192}", H100, "", {false}},
        {"'requests': {'count': 2, 'input_tokens': 8193}", H100, "All 2", {false, false, true}},
        {"'chunked_prefill': true, 'requests': {'count': 2, 'input_tokens': 131073, "
         "'output_tokens': 2}",
         H100,
         "context",
         {true, true, true, false}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (size_t e = 0; e < COUNT_OF(engines); e++) {
            char *keys =
                arena_printf(*state, LLAMA "'software': '%s', %s", engines[e], cases[i].keys);
            ProgramRun run = attempt(*state, keys, cases[i].options);
            if (run.status != (cases[i].refused[e] ? 3 : 0))
                fail_msg("status %d for %s: %s", run.status, keys, run.err);
            assert_contains(run.err, cases[i].refused[e] ? cases[i].remedy : "");
        }
}

static void a_long_answer_is_cut_or_its_request_rejected(void **state) {
    scratch_file(*state, "t.csv", "input_tokens,output_tokens\n90,10\n90,50\n100,10\n");
    const char *keys = LLAMA "'max_seq_len': 100, 'requests': {'trace': 't.csv'}";
    assert_int_equal(json_number(serve(*state, keys, H100), "requests.rejected"), 2);
    const cJSON *cut = serve(*state, keys, H100 " --set workload.software=tensorrt-llm");
    assert_int_equal(json_number(cut, "requests.rejected"), 1);
    assert_close(json_number(cut, "requests.output_tokens"), 10, 1e-9);
    assert_contains(json_text(cut, "warnings.1"), "1 of 3 answers");
}

/* A request of 131,072 tokens takes 17.2 GB, which no 24 GB card has beside 16 GB of weights. */
static void a_remedy_minds_all_that_would_stop_the_fleet(void **state) {
    const char *job = scratch_file(
        *state, "job.json",
        "{\"kind\": \"serving\", \"model\": \"qwen3-32b\", \"requests\": {\"count\": 2}}");
    /* 131,072 tokens of 256 KiB are 34 GB, more than the device has, at any precision of weights.
     */
    ProgramRun contiguous =
        run_prerun(*state,
                   "run %s --platform v100-32gb --gpus 1 --set "
                   "workload.software=transformers --set workload.max_seq_len=131072",
                   job);
    assert_int_equal(contiguous.status, 3);
    assert_null(strstr(contiguous.err, "workload.precision"));
    ProgramRun alone = run_prerun(
        *state, "run %s --platform workstation --gpus 4 --set workload.model=llama3-405b", job);
    assert_int_equal(alone.status, 3);
    assert_null(strstr(alone.err, "It fits with"));
    assert_contains(
        run_prerun(*state,
                   "run %s --platform l40s --gpus 1 --set workload.software=tensorrt-llm --set "
                   "workload.requests.input_tokens=16000",
                   job)
            .err,
        "also pass 8192 tokens");
}

/* 141 GB of weights take two GPUs, and the case has one. */
static void a_wider_replica_comes_with_the_gpus_for_it(void **state) {
    const char *job = "'{\"kind\": \"serving\", \"model\": \"llama3-70b\", \"requests\": "
                      "{\"count\": 2}}' --platform dgx-h100";
    const char *remedy = "--set workload.parallel.tp=2 --gpus 2";
    assert_contains(run_prerun(*state, "run %s --gpus 1", job).err, remedy);
    assert_int_equal(run_prerun(*state, "run %s %s", job, remedy).status, 0);
}

static void no_memory_share_is_suggested_where_none_would_do(void **state) {
    ProgramRun run = attempt(*state, LLAMA FEW, H100 " --set workload.software.graph_memory=100GB");
    assert_int_equal(run.status, 3);
    assert_contains(run.err, "graph_memory");
    assert_null(strstr(run.err, "Lower workload.memory_share"));
}

static void recommended_fleets_start(void **state) {
    const char *file = serving_file(*state, LLAMA "'max_seq_len': 131072, 'requests': "
                                                  "{'concurrency': 2, 'output_tokens': 8}");
    const cJSON *size =
        run_prerun_json(*state, "size --model llama3-8b --inference --platform rtx-4090 "
                                "--output-tokens 8 --set workload.max_seq_len=131072");
    assert_int_equal(json_number(size, "techniques.0.gpus"), 2);
    ProgramRun plan = run_prerun(*state, "plan %s " RTX_4090, file);
    assert_int_equal(plan.status, 3);
    assert_contains(plan.err, "workload.max_seq_len");
    const cJSON *advice = run_prerun_json(
        *state, "advise %s --platform rtx-4090 --gpus 2 --set workload.parallel.tp=2", file);
    assert_contains(json_text(advice, "skipped.0.name"), "less tensor parallelism");
    assert_contains(json_text(advice, "skipped.0.reason"), "does not start");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(each_engine_takes_its_fraction_of_its_own_whole),
        ARENA_TEST(sglang_derives_its_fraction_from_the_device_and_the_chunk),
        ARENA_TEST(a_profile_without_the_rules_shares_the_whole_device),
        ARENA_TEST(vllm_starts_up_to_the_length_that_its_cache_holds),
        ARENA_TEST(engines_refuse_what_their_sources_refuse),
        ARENA_TEST(a_long_answer_is_cut_or_its_request_rejected),
        ARENA_TEST(a_remedy_minds_all_that_would_stop_the_fleet),
        ARENA_TEST(a_key_of_the_default_engine_changes_nothing_else),
        ARENA_TEST(a_wider_replica_comes_with_the_gpus_for_it),
        ARENA_TEST(no_memory_share_is_suggested_where_none_would_do),
        ARENA_TEST(recommended_fleets_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
