/* The launch scripts of vLLM and SGLang. Expected values follow each engine's own rules. */
#include "tests/support/check.h"
#include "tests/support/imports.h"
#include "tests/support/paths.h"
#include "tests/support/program.h"

#define LOAD "requests.count=8"

static const cJSON *served(Arena *arena, const char *script) {
    return import_on(arena, "serve.sh", script, 8, LOAD);
}

static const char *fixture(Arena *arena, const char *name) {
    return read_or_fail(arena,
                        source_path(arena, arena_printf(arena, "tests/fixtures/imports/%s", name)));
}

static void vllms_pools_and_benchmark_are_one_workload(void **state) {
    const cJSON *workload = import_on(*state, "serve.sh", fixture(*state, "vllm-pools.sh"), 8, "");
    assert_keys(*state, workload,
                "model=llama3-70b precision=fp8 parallel.tp=4 prefill_pool.replicas=2 "
                "prefill_pool.parallel.tp=2 max_seq_len=8192 max_batch=64 max_batch_tokens=16000 "
                "memory_share=0.85 requests.input_tokens.min=1000 requests.input_tokens.max=3000 "
                "requests.concurrency=16 requests.count=64 requests.rate_per_s=");
    assert_contains(json_text(workload, "warnings"), "--trust-remote-code");
    assert_contains(json_text(workload, "warnings"), "differ in workload.max_batch,");
}

static void vllms_data_parallel_ranks_are_replicas_or_share_experts(void **state) {
    assert_keys(*state, served(*state, "vllm serve Qwen/Qwen3-8B -tp 2 -dp 4"),
                "parallel.tp=2 parallel.expert_tp= dispatch=");
    assert_keys(*state, served(*state, "vllm serve Qwen/Qwen3-30B-A3B -tp 2 -dp 4"),
                "parallel.ep=1 parallel.expert_tp=8");
    assert_keys(*state, served(*state, "vllm serve Qwen/Qwen3-30B-A3B -tp 2 -dp 4 -ep"),
                "parallel.ep=8 dispatch=all-to-all overlap_batches=never balance_experts=never");
    assert_keys(*state,
                served(*state, "VLLM_ALL2ALL_BACKEND=deepep_low_latency vllm serve "
                               "Qwen/Qwen3-30B-A3B -dp 8 -ep --enable-dbo"),
                "dispatch=low-latency overlap_batches=always");
}

static void sglangs_groups_share_its_limits(void **state) {
    assert_keys(*state,
                import_on(*state, "serve.sh", fixture(*state, "sglang-experts.sh"), 16, LOAD),
                "software.base=sglang precision=fp8 parallel.tp=2 parallel.ep=16 dispatch=deepep "
                "max_batch_tokens=4096 max_batch=64 memory_share=0.8 prefix_caching=false "
                "speculative.draft_tokens=2");
    assert_keys(
        *state,
        served(*state,
               "sglang serve --model-path Qwen/Qwen3-30B-A3B --tp 8 --dp 8 --enable-dp-attention"),
        "parallel.tp=1 parallel.expert_tp=8 software.by_memory.2.max_batch_tokens=1024");
    assert_keys(
        *state,
        served(*state, "sglang serve --model-path Qwen/Qwen3-8B --dp 8 --chunked-prefill-size -1"),
        "routing=round-robin chunked_prefill=false max_batch_tokens=16384");
}

static void a_server_is_found_behind_its_launcher_and_in_its_config(void **state) {
    assert_keys(*state,
                served(*state, "docker run --gpus all -p 8000:8000 vllm/vllm-openai:latest --model "
                               "openai/gpt-oss-20b --enforce-eager"),
                "model=gpt-oss-20b expert_precision=fp4 cuda_graphs=false");
    assert_keys(
        *state,
        served(*state,
               "pkill -f sglang.launch_server\nsrun python -m vllm.entrypoints.openai.api_server "
               "--model Qwen/Qwen3-8B-AWQ --no-enable-prefix-caching"),
        "precision=int4 prefix_caching=false");
    scratch_file(
        *state, "config.json",
        "{\"model_type\": \"llama\", \"quantization_config\": {\"quant_method\": \"fp8\"}}");
    scratch_file(
        *state, "server.yaml",
        "model: .\ntensor-parallel-size: 2\nmax_num_seqs: 9\nquantization: compressed-tensors");
    assert_keys(*state,
                import_on(*state, scratch_file(*state, "serve.sh", NULL),
                          "vllm serve --config server.yaml -tp 4", 8, LOAD),
                "parallel.tp=4 max_batch=9 precision=");
}

static void a_flag_is_read_in_each_of_its_spellings(void **state) {
#define VLLM "vllm serve Qwen/Qwen3-30B-A3B "
#define SGLANG "sglang serve --model Qwen/Qwen3-30B-A3B "
    static const char *const rows[][2] = {
        {VLLM "--tensor-parallel 4 --gpu-memory-util 0.8 --max-num-seq 4",
         "parallel.tp=4 memory_share=0.8 max_batch=4"},
        {VLLM "--optimization-level 0", "cuda_graphs=false"},
        {VLLM "-O 0", "cuda_graphs=false"},
        {VLLM "-cc.cudagraph_mode=NONE", "cuda_graphs=false"},
        {VLLM "-cc '{\"max_cudagraph_capture_size\": 64}'", "software.graph_tokens=64"},
        {VLLM "--max-num-batched-tokens 128", "max_batch=128"},
        {VLLM "-dp 8 -ep --all2all-backend nixl_ep",
         "dispatch=low-latency max_batch_tokens=256 max_batch=256"},
        {SGLANG "--tp 8 --attn-dp-size 4 --ep 8", "parallel.tp=2 parallel.ep=8 routing="},
        {SGLANG "--tp 4 --attn-dp-size 4 --dp-size 2", "parallel.tp=1 routing=round-robin"},
        {SGLANG "--tensor-parallel 8 --dp 8 --enable-dp-attention --moe-a2a-backend deepep "
                "--deepep-mode auto",
         "parallel.ep=8 dispatch=deepep"},
        {SGLANG "--cuda-graph-backend-decode disabled", "cuda_graphs=false"},
        {SGLANG "--disable-decode-cuda-graph", "cuda_graphs=false"},
        {SGLANG "--context-length 32Ki", "max_seq_len=32768"},
        {SGLANG "--context-length 1M", "max_seq_len=1000000"},
        {VLLM "--max-model-len 1M", "max_seq_len=1048576"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_keys(*state, served(*state, rows[i][0]), rows[i][1]);
}

static void a_flag_brings_what_the_engine_derives_from_it(void **state) {
#define EAGLE SGLANG "--speculative-algorithm EAGLE3 --speculative-num-steps 3 "
#define DEEPEP SGLANG "--tp 4 --dp 4 --enable-dp-attention --moe-a2a-backend deepep "
    static const char *const rows[][2] = {
        {EAGLE, "max_batch=48"},
        {EAGLE "--max-running-requests 200", "max_batch=200"},
        {EAGLE "--tp 8 --dp 8 --enable-dp-attention", "max_batch=6"},
        {SGLANG "--speculative-algorithm DFLASH --speculative-num-steps 1 "
                "--speculative-num-draft-tokens 16",
         "speculative.draft_tokens=15"},
        {DEEPEP "--deepep-mode normal", "cuda_graphs=false"},
        {SGLANG "--tp 8 --moe-a2a-backend deepep --deepep-mode normal", "cuda_graphs=false"},
        {DEEPEP "--deepep-mode normal --disaggregation-mode prefill & " DEEPEP
                "--deepep-mode low_latency --disaggregation-mode decode",
         "cuda_graphs= dispatch=deepep"},
        {VLLM "-dp 8 -ep --all2all-backend deepep_high_throughput", "cuda_graphs=false"},
        {VLLM "-cc.cudagraph_mode=FULL_DECODE_ONLY", "software.graph_tokens=0 cuda_graphs="},
        {VLLM "-q experts_int8", "precision= expert_precision=int8"},
        {"srun -N 3 " SGLANG "--disaggregation-mode prefill", "prefill_pool.replicas=3"},
        {"srun -N 2 " SGLANG "--disaggregation-mode prefill --nnodes 2", "prefill_pool.replicas=1"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_keys(*state, served(*state, rows[i][0]), rows[i][1]);
    assert_contains(json_text(served(*state, "NCCL_P2P_DISABLE=1 " VLLM), "warnings"),
                    "NCCL_P2P_DISABLE=1 is not simulated");
}

static void flags_after_a_broken_line_are_read_and_named(void **state) {
    static const char *const scripts[] = {"- " VLLM "--enforce-eager\n- -tp 4\n- --max-num-seqs=8",
                                          VLLM "--enforce-eager\n -tp 4 \\\n --max-num-seqs 8",
                                          VLLM "--enforce-eager \\\n # -tp 2 \\\n"
                                               "-tp 4\n--max-num-seqs 8"};
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        const cJSON *workload = served(*state, scripts[i]);
        assert_keys(*state, workload, "parallel.tp=4 max_batch=8 cuda_graphs=false");
        assert_contains(json_text(workload, "warnings"), "A shell would not pass it on");
    }
}

static void a_benchmark_keeps_the_limit_that_binds(void **state) {
    assert_keys(*state, served(*state, VLLM "& vllm bench serve --request-rate 1 --max-conc 512"),
                "requests.rate_per_s=1 requests.concurrency=");
    assert_keys(*state, served(*state, VLLM "& vllm bench serve --request-rate 999 --max-conc 8"),
                "requests.rate_per_s= requests.concurrency=8");
}

static void what_a_script_does_not_settle_is_asked_for(void **state) {
    static const char *const rows[][2] = {
        {"vllm serve Qwen/Qwen3-8B", "--set workload.requests.concurrency=N"},
        {"vllm serve me/mine", "--set workload.model="},
        {"vllm serve $1 --port 1", "--set workload.model="},
        {"vllm serve Qwen/Qwen3-8B -tp $(nvidia-smi -L | wc -l)", "--set workload.parallel.tp="},
        {"vllm serve Qwen/Qwen3-8B -tp $TP --port 1", "--set workload.parallel.tp="},
        {"source lost.sh; vllm serve Qwen/Qwen3-8B -tp ${TP:-1}", "--set workload.parallel.tp="},
        {"for n in 8 64; do vllm serve Qwen/Qwen3-8B --max-num-seqs $n; done",
         "--set workload.max_batch="},
        {"if probe; then E=--enforce-eager; fi; vllm serve Qwen/Qwen3-8B $E",
         "--set workload.cuda_graphs="},
        {"vllm serve Qwen/Qwen3-8B --quantization gguf", "--set workload.precision="},
        {"sglang serve --model Qwen/Qwen3-8B --enable-hierarchical-cache",
         "--set workload.host_cache="},
        {"vllm serve Qwen/Qwen3-8B --load-format bitsandbytes", "--set workload.precision="},
        {"vllm serve Qwen/Qwen3-8B --config $(ls)", "which file --config names"},
        {"vllm serve Qwen/Qwen3-8B -tp two", "--tensor-parallel-size"},
        {"vllm serve 'Qwen/Qwen3-8B", "line 1"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_contains(import_refusal(*state, "serve.sh", rows[i][0], 8), rows[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(vllms_pools_and_benchmark_are_one_workload),
        ARENA_TEST(vllms_data_parallel_ranks_are_replicas_or_share_experts),
        ARENA_TEST(sglangs_groups_share_its_limits),
        ARENA_TEST(a_server_is_found_behind_its_launcher_and_in_its_config),
        ARENA_TEST(a_flag_is_read_in_each_of_its_spellings),
        ARENA_TEST(a_flag_brings_what_the_engine_derives_from_it),
        ARENA_TEST(flags_after_a_broken_line_are_read_and_named),
        ARENA_TEST(a_benchmark_keeps_the_limit_that_binds),
        ARENA_TEST(what_a_script_does_not_settle_is_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
