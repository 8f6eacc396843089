/* What the readers of benchmarks and training logs take from them. */
#include <math.h>
#include <string.h>

#include "analysis/measurements/formats.h"
#include "tests/support/check.h"
#include "tests/support/paths.h"
#include "tests/support/program.h"

static Measurements read_path(Arena *arena, const char *path) {
    Measurements file = {arena, path, .result = result_new(arena), .gpus = 8};
    Error err;
    assert_ok(measurements_read(&file, &err), &err);
    return file;
}

static Measurements read_text(Arena *arena, const char *text) {
    return read_path(arena, scratch_file(arena, "result", text));
}

/* As it stands once all the run's settings are applied. */
static const char *setting(const MeasuredRun *run, const char *column) {
    const char *text = "untouched";
    for (size_t i = 0; i < run->settings.count; i++)
        if (strcmp(run->settings.items[i].column, column) == 0)
            text = run->settings.items[i].text;
    return text;
}

static void every_tool_gives_the_same_run(void **state) {
    static const char *const paths[] = {
        "examples/vllm-bench.json",
        "tests/fixtures/measurements/vllm.txt",
        "tests/fixtures/measurements/sglang.txt",
        "tests/fixtures/measurements/sglang.jsonl",
        "tests/fixtures/measurements/aiperf.json",
        "tests/fixtures/measurements/aiperf.csv",
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const char *path = source_path(*state, paths[i]), *text = read_or_fail(*state, path);
        Measurements file = read_text(*state, arena_printf(*state, "%s%s", text, text));
        assert_int_equal(file.runs.count, 2);
        assert_null(json_at(file.result, "warnings.0"));
        const MeasuredRun *run = &file.runs.items[1];
        assert_close(measured_value(run, "ttft_s"), 0.28, 1e-12);
        assert_close(measured_value(run, "itl_s"), 0.0104, 1e-12);
        assert_close(measured_value(run, "output_tokens_per_s"), 2560, 0);
        assert_string_equal(setting(run, "concurrency"), "32");
        assert_string_equal(setting(run, "rate_per_s"), "null");
        assert_string_equal(setting(run, "count"), "160");
        assert_string_equal(setting(run, "input_tokens"), "512");
        assert_string_equal(setting(run, "output_tokens"), "128");
    }
}

#define RESULT(keys)                                                                               \
    "{\"completed\": 2, \"total_input_tokens\": 400, \"total_output_tokens\": 202, "               \
    "\"mean_ttft_ms\": 1000, \"mean_itl_ms\": 10, " keys "}"
#define AIPERF(config) "{\"request_latency\": {\"avg\": 2000}, \"input_config\": " config "}"

static void the_stated_load_replaces_the_workloads(void **state) {
    /* A request takes 2 s, so 5 a second keep 10 under way. */
    static const char *const rows[][3] = {
        {RESULT("\"request_rate\": 5, \"max_concurrency\": null"), "rate_per_s", "5"},
        {RESULT("\"request_rate\": 5, \"max_concurrency\": 8"), "concurrency", "8"},
        {RESULT("\"request_rate\": 5, \"max_concurrency\": 64"), "rate_per_s", "5"},
        {RESULT("\"request_rate\": 5, \"burstiness\": 0.25"), "burstiness", "2"},
        {RESULT("\"request_rate\": \"inf\", \"max_concurrency\": null"), "concurrency", "null"},
        {RESULT("\"backend\": \"vllm\""), "concurrency", "untouched"},
        {RESULT("\"input_lens\": [100, 7, 300], \"output_lens\": [101, 0, 101]"), "input_tokens",
         "{\"mean\":200,\"stddev\":100,\"min\":100,\"max\":300}"},
        {RESULT("\"dataset_name\": \"random\", \"random_input_len\": 250, "
                "\"random_range_ratio\": 0.6"),
         "input_tokens", "{\"min\":150,\"max\":250}"},
        {AIPERF("{\"loadgen\": {\"request_rate\": 5, \"request_rate_mode\": \"constant\"}}"),
         "arrivals", "even"},
        {AIPERF("{\"phases\": [{\"kind\": \"profiling\", \"type\": \"poisson\", \"rate\": 5}]}"),
         "rate_per_s", "5"},
        {AIPERF("{\"perf_analyzer\": {\"stimulus\": {\"concurrency\": 3}}}"), "concurrency", "3"},
        {AIPERF("{\"perf_analyzer\": {\"stimulus\": {\"request_rate\": 3}}}"), "arrivals", "even"},
        {RESULT("\"dataset_name\": \"random\", \"random_input_len\": 200, \"num_prompts\": 2, "
                "\"random_range_ratio\": 0"),
         "input_tokens", "200"},
        {RESULT("\"server_info\": {\"pp_size\": 2}"), "pp", "2"},
        {"```json\n# a note\n" RESULT("\"max_concurrency\": 4") "\n```\n", "concurrency", "4"},
        {"Max reqeuest concurrency: 4 100%|#| Successful requests: 9 Mean TTFT (ms): 5",
         "concurrency", "4"},
        {"| Successful requests: | **9** |\n| Mean TTFT (ms): | \033[1m5\033[0m |\n", "count", "9"},
        {"Metric,avg,min\nRequest Latency (ms),5,4\n\nMetric,Value\nRequest Count (count),9\n\n"
         "Metric,GPU,avg,min\nGPU Power Usage (W),gpu0,45,40\n",
         "count", "9"},
        {"Throughput: 10.00 requests/s, 6400.00 total tokens/s, 1280.00 output tokens/s\n"
         "Total num prompt tokens:  51200\nTotal num output tokens:  12800\n",
         "count", "100"},
        {"0: Traffic request rate: 0.125\n0: Successful requests: 9\n"
         "0: Request rate configured (RPS): 0.12\n0: Mean TTFT (ms): 5\n",
         "rate_per_s", "0.125"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_string_equal(setting(read_text(*state, rows[i][0]).runs.items, rows[i][1]),
                            rows[i][2]);
}

static void pieces_of_several_tokens_are_timed_by_the_token(void **state) {
    Measurements file = read_text(*state, RESULT("\"mean_tpot_ms\": 4"));
    assert_close(measured_value(file.runs.items, "itl_s"), 0.004, 1e-12);
}

static void an_unstreamed_answer_has_only_its_whole_latency(void **state) {
    Measurements file =
        read_text(*state, "{\"completed\": 2, \"total_output_tokens\": 200, \"mean_ttft_ms\": 900, "
                          "\"mean_tpot_ms\": 0.0004, \"mean_itl_ms\": 0}");
    assert_int_equal(file.runs.items[0].readings.count, 1);
    assert_close(measured_value(file.runs.items, "e2e_s"), 0.9, 1e-12);
}

/* A request of 101 tokens takes 2 s, so by Little's law 101 tokens a second keep 2 under way. */
static void an_unstated_load_follows_from_the_figures(void **state) {
    static const struct {
        double tokens_per_s;
        StatedRequests own;
        const char *concurrency, *rate;
    } rows[] = {
        {1600, {.has_load = true, .rate_per_s = 8, .output_tokens = 101}, "32", "null"},
        {1600, {.has_load = true, .clients = 8, .output_tokens = 101}, "32", "null"},
        {1600,
         {.has_load = true, .rate_per_s = 17, .output_tokens = 101},
         "untouched",
         "untouched"},
        {1600, {.has_load = true, .clients = 33, .output_tokens = 101}, "untouched", "untouched"},
        {25.25, {.has_load = true, .rate_per_s = 8, .output_tokens = 101}, "null", "0.25"},
        {4040, {.has_load = true, .rate_per_s = 8, .output_tokens = 101}, "null", "null"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *text =
            arena_printf(*state,
                         "Successful requests: 100\nOutput token throughput (tok/s): %g\n"
                         "Mean TTFT (ms): 1000\nMean ITL (ms): 10\n",
                         rows[i].tokens_per_s);
        Measurements file = {*state, scratch_file(*state, "result", text),
                             .result = result_new(*state), .requests = &rows[i].own};
        Error err;
        assert_ok(measurements_read(&file, &err), &err);
        assert_string_equal(setting(file.runs.items, "concurrency"), rows[i].concurrency);
        assert_string_equal(setting(file.runs.items, "rate_per_s"), rows[i].rate);
        assert_contains(json_text(file.result, "warnings.0"), "does not state its rate");
    }
}

static void what_is_missing_is_told(void **state) {
    static const char *const rows[][2] = {
        {RESULT("\"request_throughput\": 5"), "10 requests were under way"},
        {RESULT("\"request_rate\": 5, \"num_prompts\": 9"), "7 requests failed"},
        {AIPERF("{\"concurrency\": 4}"), "lengths"},
        {AIPERF("{\"input\": {\"prompt\": {\"prefix_prompt\": {\"pool_size\": 2}}}}"),
         "share prefixes"},
        {AIPERF("{\"input\": {\"conversation\": {\"turn\": {\"mean\": 3}}}}"), "share prefixes"},
        {RESULT("\"cache_report\": {\"cache_hit_rate_pct\": 60}"), "share prefixes"},
        {"Mean TTFT (ms): 5\nCache hit rate:    60.0%\n", "share prefixes"},
        {"Namespace(seed=0, random_prefix_len=500)\nMean TTFT (ms): 5\n", "share prefixes"},
        {RESULT("\"server_info\": {\"tp_size\": 4}"), "had 4 GPUs, but 8 are simulated"},
        {",gpus,step_time_s\n0,8,1\n,gpus,step_time_s\n", "column 1 is not used"},
        {"step: 10 loss: 7 tps: 900\nstep: 20 loss: 7 tps: 1,000\n", "does not state its batch"},
        {"step: 1 loss: 7 tps: 9\nstep: 2 loss: 7 tps: 900\nstep: 3 loss: 7 tps: 900\nstep: 4 "
         "loss: 7 tps: 400\nstep: 5 loss: 7 tps: 400\n",
         "no one pace"},
        {"gpus,step_time_s\n8,\n16,0.5\n", "step_time_s is empty on line 2"},
        {"gpus,tp,step_time_s\n8,2,1\n16,,0.5\n", "tp is empty on line 3"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_contains(json_text(read_text(*state, rows[i][0]).result, "warnings.0"), rows[i][1]);
}

static void what_cannot_be_used_is_refused(void **state) {
    static const char *const rows[][2] = {
        {RESULT("\"ramp_up_strategy\": \"linear\""), "fixed rate"},
        {RESULT("\"gpus\": 1") "\n{\"mean_ttft_ms\": 1", "line 2"},
        {"{\"completed\": 0, \"mean_ttft_ms\": 0}", "no request succeeded"},
        {"{\"request_latency\": {\"avg\": 2, \"unit\": \"ticks\"}}", "unknown unit"},
        {"Mean TTFT (ms): 180   90\n", "side by side"},
        {"Mean TTFT (ms): 180 | Mean TTFT (ms): 90\n", "side by side"},
        {"Throughput: 10.00 requests/s, 6400.00 tokens/s\n", "vllm bench throughput"},
        {"# nThread 1 nGpus 1 minBytes 8 maxBytes 8\n", "nccl-tests log without"},
        {"Mean TTFT (ms): 1,5\n", "line 1"},
        {"{\"avg_latency\": 1.5, \"latencies\": [1.5]}", "vllm bench latency"},
        {"step: 1 loss: 7 tps: 900\n", "at least two"},
        {"step: 1 loss: 7 tps: 900\nstep: 2 loss: 7 tps: 900\n", "--gpus"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Measurements file = {*state, scratch_file(*state, "bad", rows[i][0]),
                             .result = result_new(*state)};
        Error err;
        assert_false(measurements_read(&file, &err));
        assert_contains(err.message, rows[i][1]);
    }
}

static void torchtitan_gives_its_warm_steps_and_its_layout(void **state) {
    const char *text =
        read_or_fail(*state, source_path(*state, "tests/fixtures/measurements/torchtitan.log"));
    Measurements file = read_text(
        *state, arena_printf(*state, "%s%s", text,
                             "Building 2-D device mesh with ['pp', 'dp_shard'], [2, 16]\n"
                             "Trainer is initialized with 8192 tokens per DP rank, 131072 tokens "
                             "per train step, maximum context length 2048, total steps 5\n"
                             "step:  1  loss: 7  wps: 5\nstep: 10  loss: 7  wps: 12,345\n"));
    const MeasuredRun *first = &file.runs.items[0], *second = &file.runs.items[1];
    assert_int_equal(first->gpus, 16);
    assert_close(measured_value(first, "tokens_per_s"), 16 * 5000, 0);
    assert_string_equal(setting(first, "tp"), "2");
    assert_string_equal(setting(first, "micro_batch"), "2");
    assert_string_equal(setting(first, "workload.parallel.shard_group"), "4");
    assert_string_equal(setting(first, "recompute"), "full");
    assert_close(measured_value(second, "tokens_per_s"), 32 * 12345, 0);
    assert_string_equal(setting(second, "pp"), "2");
    assert_string_equal(setting(second, "global_batch"), "64");
    assert_string_equal(setting(second, "micro_batch"), "untouched");
}

/* There ep is dp_shard_in_ep times cp. */
static void torchtitans_older_mesh_gives_its_experts(void **state) {
    Measurements file = read_text(
        *state,
        "Building 3-D device mesh with ['dp_shard_mod_ep', 'dp_shard_in_ep', 'cp'], [2, 4, 2]\n"
        "Swapped to MXLinear layers\nstep: 1 loss: 7 tps: 5\nstep: 2 loss: 7 tps: 9\n");
    assert_int_equal(file.runs.items[0].gpus, 16);
    assert_string_equal(setting(file.runs.items, "ep"), "8");
    assert_string_equal(setting(file.runs.items, "precision"), "mxfp8");
}

static void torchtitan_tells_of_offloading_and_of_no_checkpointing(void **state) {
    const MeasuredRun *run =
        read_text(*state, "Applied FSDP to the model\nApplied CPU Offloading to the model\n"
                          "step: 1 loss: 7 tps: 5\nstep: 2 loss: 7 tps: 9\n")
            .runs.items;
    assert_string_equal(setting(run, "offload"), "all");
    assert_true(run->never_recomputes);
}

static void sglangs_server_tells_its_gpus(void **state) {
    for (int shares_experts = 0; shares_experts <= 1; shares_experts++) {
        const char *text = arena_printf(
            *state,
            RESULT(
                "\"server_info\": {\"tp_size\": 4, \"dp_size\": 2, \"enable_dp_attention\": %s}"),
            shares_experts ? "true" : "false");
        Measurements file = {*state, scratch_file(*state, "result", text),
                             .result = result_new(*state)};
        Error err;
        assert_ok(measurements_read(&file, &err), &err);
        assert_int_equal(file.runs.items[0].gpus, shares_experts ? 4 : 8);
    }
}

#define ITERATION(ms, more) " iteration 5/ 9 | elapsed time per iteration (ms): " #ms " |" more "\n"
#define TWO_ITERATIONS ITERATION(900, "") ITERATION(500, "")

static void only_megatrons_own_count_of_gpus_is_taken(void **state) {
    static const struct {
        const char *start;
        int gpus;
    } rows[] = {
        {"using world size: 64, data-parallel-size: 4\n  world_size ...... 64\n"
         "[INFO] [config.py:9:print]   world_size ...... 4\n",
         64},
        {"  world_size ...... 64\nConfig mesh_device None world_size = 4\n", 64},
        {"[INFO] [config.py:9:print]   world_size ...... 4\n", 0},
        {"WORLD_SIZE=8\n", 0},
        {"using world size: 8\n---- end of arguments ----\nout of memory\nusing world size: 16\n",
         16},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *text = arena_printf(*state, "%s" TWO_ITERATIONS, rows[i].start);
        assert_int_equal(read_text(*state, text).runs.items[0].gpus, rows[i].gpus);
    }
}

static void megatrons_log_replaces_the_workloads_settings(void **state) {
    static const char *const rows[][3] = {
        {" tensor_model_parallel_size ... 4\nVisionConfig(a=1, tensor_model_parallel_size=1)\n",
         "tp", "4"},
        {" use_distributed_optimizer ... False\n", "parallel.zero", "0"},
        {" use_distributed_optimizer ... True\n use_torch_fsdp2 ... True\n", "parallel.zero", "3"},
        {" use_distributed_optimizer ... False\n deepspeed_config ... lost.json\n", "parallel.zero",
         "untouched"},
        {"---- end of arguments ----\n[config.py:9:print]   zero_optimization_stage ...... 1\n",
         "zero", "1"},
        {" overlap_grad_reduce ... False\n", "software.overlap_grad_reduce", "false"},
        {" optimizer_cpu_offload ... True\n", "offload", "\"optimizer\""},
        {" pipeline_model_parallel_size ... 4\n decoder_first_pipeline_num_layers ... 5\n",
         "parallel.first_stage_layers", "5"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Measurements file =
            read_text(*state, arena_printf(*state, "%s" TWO_ITERATIONS, rows[i][0]));
        assert_string_equal(setting(file.runs.items, rows[i][1]), rows[i][2]);
    }
}

static void a_curriculum_is_timed_at_its_last_length(void **state) {
#define AT_LENGTH(ms, tokens) ITERATION(ms, " actual seqlen: " #tokens " |")
    const MeasuredRun *run =
        read_text(*state, " seq_length ... 2048\n" AT_LENGTH(100, 64) AT_LENGTH(100, 64) AT_LENGTH(
                              100, 64) AT_LENGTH(100, 64) AT_LENGTH(250, 512) AT_LENGTH(300, 512))
            .runs.items;
    assert_close(measured_setting(run, "workload.seq_len")->number, 512, 0);
    assert_close(measured_value(run, "step_time_s"), 0.3, 1e-12);
}

/* Twenty times what the GPU can serve: the run is an overload, and still has its latencies. */
static void calibrate_fits_a_benchmark_under_its_own_load(void **state) {
    const char *job = "llama3-8b-chat --platform dgx-h100 --gpus 1";
    const cJSON *run = run_prerun_json(
        *state,
        "run %s --set 'workload.requests={\"rate_per_s\": 1000, \"count\": 40, \"measure\": "
        "\"whole\", \"input_tokens\": 900, \"output_tokens\": 8}'",
        job);
    const char *path = scratch_file(
        *state, "bench.json",
        arena_printf(*state,
                     "{\"request_rate\": 1000, \"completed\": 40, \"total_input_tokens\": 36000, "
                     "\"total_output_tokens\": 320, \"mean_ttft_ms\": %.9g}",
                     1000 * json_number(run, "ttft_s.mean")));
    const cJSON *fit = run_prerun_json(*state, "calibrate %s --workload %s --out %s", path, job,
                                       scratch_file(*state, "fit.json", NULL));
    assert_between(json_number(fit, "residuals.0.error_before"), -1e-6, 1e-6);
    ProgramRun scaled = run_prerun(*state, "scale %s --quick --measured %s", job, path);
    assert_int_equal(scaled.status, 2);
    assert_contains(scaled.err, "workload.requests.input_tokens=900");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_tool_gives_the_same_run),
        ARENA_TEST(the_stated_load_replaces_the_workloads),
        ARENA_TEST(pieces_of_several_tokens_are_timed_by_the_token),
        ARENA_TEST(an_unstreamed_answer_has_only_its_whole_latency),
        ARENA_TEST(an_unstated_load_follows_from_the_figures),
        ARENA_TEST(torchtitans_older_mesh_gives_its_experts),
        ARENA_TEST(what_is_missing_is_told),
        ARENA_TEST(what_cannot_be_used_is_refused),
        ARENA_TEST(torchtitan_gives_its_warm_steps_and_its_layout),
        ARENA_TEST(torchtitan_tells_of_offloading_and_of_no_checkpointing),
        ARENA_TEST(sglangs_server_tells_its_gpus),
        ARENA_TEST(only_megatrons_own_count_of_gpus_is_taken),
        ARENA_TEST(megatrons_log_replaces_the_workloads_settings),
        ARENA_TEST(a_curriculum_is_timed_at_its_last_length),
        ARENA_TEST(calibrate_fits_a_benchmark_under_its_own_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
