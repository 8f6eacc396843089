#include "tests/validation/support/serving_rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files/csv.h"
#include "platforms/device.h"

/* Priors are round figures for any optimised engine, the same for all. */
static const Knob engine_knobs[] = {
    {"launch", FIELD_DURATION, false, 2e-6, 120e-6, 30e-6, 0.03},
    {"expert_launch", FIELD_DURATION, false, 50e-6, 4e-3, 800e-6, 0.05, NEEDS_EXPERTS},
    {"iteration_overhead", FIELD_DURATION, false, 20e-6, 4e-3, 300e-6, 0.05},
    {"sequence_overhead", FIELD_DURATION, false, 1e-6, 100e-6, 15e-6, 0.05},
    {"request_overhead", FIELD_DURATION, false, 0.5e-3, 50e-3, 5e-3, 0.03},
    {"token_overhead", FIELD_DURATION, false, 0.1e-6, 10e-6, 1.5e-6, 0.05},
    {"gemm_efficiency", FIELD_NUMBER, true, 0.6, 1, 0.9, 0.3},
    {"expert_scalar_work", FIELD_NUMBER, false, 0.002, 0.1, 0.02, 0.1, NEEDS_EXPERTS},
    {"expert_floor", FIELD_DURATION, false, 1e-6, 100e-6, 15e-6, 0.05, NEEDS_EXPERTS},
    {"handover_overhead", FIELD_DURATION, false, 5e-3, 0.5, 0.1, 0.1, NEEDS_POOLS},
    {"graph_floor", FIELD_NUMBER, false, 0.2, 1, 0.7, 0.15},
    {"all_reduce_barrier", FIELD_DURATION, false, 1e-6, 15e-6, 4e-6, 0.1, NEEDS_TENSOR_GROUP},
    {"dispatch_overhead", FIELD_DURATION, false, 2e-6, 150e-6, 30e-6, 0.03, NEEDS_ATTENTION_GROUPS},
    {"expert_skew", FIELD_NUMBER, true, 0.2, 2, 0.8, 0.1, NEEDS_EXPERTS, .of_workload = true},
};

static const Knob power_knobs[] = {
    {"power_active", FIELD_NUMBER, false, 0.05, 0.5, 0.15, 0.05},
    {"power_memory", FIELD_NUMBER, false, 0.2, 1.2, 0.55, 0.05},
};

typedef struct {
    Arena *arena;
    const Csv *csv;
    size_t line;
} Cursor;

static const char *text(Cursor at, const char *column) {
    const char *cell = csv_text(at.csv, at.line, column);
    return cell ? cell : "";
}

static double number(Cursor at, const char *column) {
    return strtod(text(at, column), NULL);
}

static bool is(Cursor at, const char *column, const char *value) {
    return strcmp(text(at, column), value) == 0;
}

static bool add_case(Arena *arena, ServingTable *table, const char *workload, const char *platform,
                     int gpus, Error *err) {
    cJSON *workload_json, *platform_json;
    if (!json_parse(arena, workload, "row", &workload_json, err) ||
        !json_parse(arena, platform, "row", &platform_json, err))
        return false;
    Case last = {0};
    if (table->cases.count > 0)
        last = table->cases.items[table->cases.count - 1];
    if (table->cases.count == 0 || last.gpus != gpus ||
        !cJSON_Compare(last.workload.json, workload_json, true) ||
        !cJSON_Compare(last.platform.json, platform_json, true))
        *LIST_PUSH(arena, &table->cases) = (Case){.workload = {workload_json, "row"},
                                                  .platform = {platform_json, "row"},
                                                  .gpus = gpus,
                                                  .seed = 1,
                                                  .skip_blame = true};
    return true;
}

static const char *node_json(Arena *arena, const char *device) {
    return arena_printf(arena, "{\"device\": \"%s\"}", device);
}

/* The sources do not describe their networks, so each is its maker's reference design. */
static const char *platform_json(Cursor at) {
    if (number(at, "prefill_gpus") == 0)
        return node_json(at.arena, text(at, "gpu"));
    return arena_printf(at.arena, "{\"base\": \"%s\"}",
                        is(at, "gpu", "gb200")  ? "gb200-nvl72"
                        : is(at, "gpu", "b200") ? "dgx-b200"
                                                : "dgx-h100");
}

static const char *model_json(Cursor at) {
    if (strstr(text(at, "model"), "deepseek"))
        return "\"deepseek-v3\"";
    if (is(at, "model", "gpt-oss-120b"))
        return "\"gpt-oss-120b\"";
    static const char *const keys[] = {"layers",
                                       "hidden",
                                       "ffn_hidden",
                                       "heads",
                                       "kv_heads",
                                       "head_dim",
                                       "vocab",
                                       "experts",
                                       "experts_per_token",
                                       "expert_ffn_hidden"};
    bool qk_norm = strstr(text(at, "model"), "qwen3") || strstr(text(at, "model"), "minimax");
    const char *json =
        arena_printf(at.arena, "{\"gated_mlp\": true, \"tied_embeddings\": false, \"qk_norm\": %s",
                     qk_norm ? "true" : "false");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json = arena_printf(at.arena, "%s, \"%s\": %s", json, keys[i], text(at, keys[i]));
    return arena_printf(at.arena, "%s}", json);
}

/* Those of aiconfigurator's rows that it did not measure itself are InferenceX's too. */
static bool is_inferencex(Cursor at) {
    return is(at, "source", "inferencex") || is(at, "source", "aiconfigurator-moe") ||
           (is(at, "source", "aiconfigurator") &&
            (is(at, "model", "llama-3.1-70b") || is(at, "model", "minimax-m2.5")));
}

/* InferenceX draws 80% to 100% of each length, and SGLang's benchmark anything up to twice the
 * mean. A lone client's figures follow the mean alone, which so few draws would miss. */
static const char *length_json(Cursor at, const char *column) {
    double tokens = number(at, column);
    if (is_inferencex(at))
        return arena_printf(at.arena, "{\"min\": %.0f, \"max\": %.0f}", 0.8 * tokens, tokens);
    if (is(at, "source", "sglang-cookbook") && number(at, "concurrency") > 1)
        return arena_printf(at.arena, "{\"min\": 1, \"max\": %.0f}", 2 * tokens - 1);
    return text(at, column);
}

static const char *requests_json(Cursor at) {
    enum { OFFLINE_REQUESTS = 3000, CLIENT_ROUNDS = 10 };
    double concurrency = number(at, "concurrency");
    bool in_turn =
        is_inferencex(at) || is(at, "source", "aiconfigurator") || is(at, "source", "nim");
    double count =
        concurrency == 0 ? OFFLINE_REQUESTS : concurrency * (in_turn ? CLIENT_ROUNDS : 1);
    const char *stated = strstr(text(at, "note"), "spread; ");
    if (stated)
        count = strtod(stated + strlen("spread; "), NULL);
    /* NIM's figures are GenAI-Perf's, which measures once latency has settled. */
    return arena_printf(at.arena,
                        "{\"input_tokens\": %s, \"output_tokens\": %s, \"count\": %.0f, "
                        "\"concurrency\": %.0f, \"measure\": \"%s\"}",
                        length_json(at, "input_tokens"), length_json(at, "output_tokens"), count,
                        concurrency, is(at, "source", "nim") ? "steady" : "whole");
}

static const char *layout_json(Cursor at, double gpus, double ep, bool dp_attention) {
    return arena_printf(at.arena, "{\"tp\": %.0f, \"ep\": %.0f}", dp_attention ? 1 : gpus,
                        dp_attention ? gpus : fmax(ep, 1));
}

/* Experts that do not divide among the GPUs are made up to a multiple with redundant ones. */
static const char *pool_keys(Cursor at) {
    if (number(at, "prefill_gpus") == 0)
        return "";
    const char *note = strstr(text(at, "note"), "prefill ep ");
    double gpus = number(at, "prefill_tp"), ep = number(at, "ep"), experts = number(at, "experts");
    return arena_printf(
        at.arena,
        ", \"redundant_experts\": %.0f, \"prefill_pool\": {\"replicas\": %.0f, \"parallel\": %s}",
        ep * ceil(experts / ep) - experts, number(at, "prefill_gpus") / gpus,
        layout_json(at, gpus, strtod(note + strlen("prefill ep "), NULL),
                    strstr(note, "dp attention") != NULL));
}

/* What each source's own scripts change in the engine: aiconfigurator's generator rules, and
 * InferenceX's scripts for dsr1 (at acef14c) and for the 70B model. */
static const char *engine_keys(Cursor at) {
    double concurrency = number(at, "concurrency");
    bool sglang = is(at, "engine", "sglang");
    if (is(at, "source", "trtllm-0.8") || is(at, "source", "rocm-vllm"))
        return ", \"batching\": \"static\"";
    if (is(at, "source", "aiconfigurator") && !is_inferencex(at) && !sglang)
        return arena_printf(at.arena, ", \"max_batch_tokens\": %.0f, \"schedules_ahead\": %s",
                            concurrency + number(at, "input_tokens") + 1500,
                            is(at, "engine", "vllm") ? "false"
                                                     : "true"); /* vLLM 0.12 did not yet */
    if (is_inferencex(at) && is(at, "engine", "tensorrt-llm") && is(at, "model", "llama-3.1-70b") &&
        number(at, "input_tokens") == 1024 && number(at, "tp") < 8)
        return ", \"gather_iterations\": 20";
    if (!is(at, "source", "inferencex"))
        return "";
    if (sglang && is(at, "precision", "fp8") && number(at, "tp") == 4)
        return ", \"poll_iterations\": 10, \"max_batch_tokens\": 8192, \"max_batch\": 32, "
               "\"memory_share\": 0.95";
    if (number(at, "prefill_gpus") > 0)
        return "";
    if (!sglang)
        return is(at, "dp_attention", "true") ? ", \"gather_iterations\": 60" : "";
    return concurrency >= 16 ? ", \"poll_iterations\": 30" : ", \"poll_iterations\": 10";
}

/* The runs are older than vLLM's larger batches on GPUs of 160 GiB. */
static const char *limits_of_then(const char *engine) {
    return strcmp(engine, "vllm") != 0
               ? ""
               : ", \"by_memory\": [{\"max_batch\": 256, \"max_batch_tokens\": 2048}, {\"from\": "
                 "\"70GiB\", \"except\": \"a100\", \"max_batch\": 1024, \"max_batch_tokens\": "
                 "8192}]";
}

/* InferenceX's gptoss_* scripts have vLLM capture graphs of up to 2048 tokens. */
static const char *software_json(Cursor at) {
    bool captures = is(at, "source", "aiconfigurator-moe") && is(at, "engine", "vllm");
    return arena_printf(at.arena, "{\"base\": \"%s\"%s%s}", text(at, "engine"),
                        limits_of_then(text(at, "engine")),
                        captures ? ", \"graph_tokens\": 2048" : "");
}

/* Where a table has no precision for the cache, it is that of InferenceX's scripts. */
static const char *precision_keys(Cursor at) {
    bool experts_only = is(at, "precision", "mxfp4");
    const char *cache = !is(at, "kv_precision", "")              ? text(at, "kv_precision")
                        : experts_only && !is(at, "gpu", "b200") ? "bf16"
                                                                 : "fp8";
    return arena_printf(at.arena, "\"precision\": \"%s\", \"kv_precision\": \"%s\"%s",
                        experts_only ? "bf16" : text(at, "precision"), cache,
                        experts_only ? ", \"expert_precision\": \"fp4\"" : "");
}

static const char *workload_json(Cursor at) {
    return arena_printf(
        at.arena,
        "{\"kind\": \"serving\", \"model\": %s, %s, \"parallel\": %s, \"software\": %s, "
        "\"requests\": %s%s%s}",
        model_json(at), precision_keys(at),
        layout_json(at, number(at, "tp"), number(at, "ep"), is(at, "dp_attention", "true")),
        software_json(at), requests_json(at), engine_keys(at), pool_keys(at));
}

static const char *figure_path(Cursor at) {
    bool medians = is(at, "source", "inferencex");
    if (is(at, "metric", "ttft_ms"))
        return medians ? "ttft_s.p50" : "ttft_s.mean";
    if (is(at, "metric", "itl_ms"))
        return medians ? "tpot_s.p50" : "tpot_s.mean";
    return is(at, "metric", "e2e_ms") ? "duration_s" : "output_tokens_per_s";
}

static bool add_times(Arena *arena, const char *path, const char *name, ServingTable *out,
                      Error *err) {
    Csv *csv;
    if (!csv_read(arena, path, (const char *const[]){"metric", NULL}, &csv, err))
        return false;
    for (Cursor at = {arena, csv, 0}; at.line < csv_row_count(csv); at.line++) {
        int gpus = (int)fmax(number(at, "tp"), number(at, "gpus"));
        if (!add_case(arena, out, workload_json(at), platform_json(at), gpus, err))
            return false;
        bool is_rate = is(at, "metric", "output_tokens_per_s");
        *LIST_PUSH(arena, &out->rows) =
            (ServingRow){.id = text(at, "id"),
                         .source = text(at, "source"),
                         .device = text(at, "gpu"),
                         .engine = text(at, "engine"),
                         .metric = text(at, "metric"),
                         .table = name,
                         .preset = text(at, "engine"),
                         .path = figure_path(at),
                         .is_rate = is_rate,
                         .has_experts = number(at, "experts") > 1,
                         .measured = number(at, "value") / (is_rate ? 1 : 1000),
                         .case_index = out->cases.count - 1};
    }
    return true;
}

bool serving_times_read(Arena *arena, const char *dense_path, const char *moe_path,
                        ServingTable *out, Error *err) {
    *out = (ServingTable){.knobs = engine_knobs,
                          .knob_count = COUNT_OF(engine_knobs),
                          .preset_kind = "software",
                          .pools_presets = true,
                          .set_prefix = "workload.software."};
    return add_times(arena, dense_path, "General", out, err) &&
           add_times(arena, moe_path, "Large MoE", out, err);
}

static const char *named_model_json(Cursor at) {
    const char *name = text(at, "model");
    int length = (int)strlen(name) - (strstr(name, "-fp8") ? 4 : 0);
    if (is(at, "model", "qwen3-14b"))
        return "{\"base\": \"qwen3-8b\", \"layers\": 40, \"hidden\": 5120, \"ffn_hidden\": 17408, "
               "\"heads\": 40}";
    if (strncmp(name, "llama-", 6) != 0)
        return arena_printf(at.arena, "\"%.*s\"", length, name);
    const char *size = strchr(name + 6, '-');
    return arena_printf(at.arena, "\"llama%c%.*s\"", name[6], length - (int)(size - name), size);
}

/* The batch rows have 1024 tokens in and out. The chat rows give no lengths: 512 is assumed. */
static const char *energy_workload_json(Cursor at, const char *engine) {
    bool batch = is(at, "phase", "batch");
    double concurrency = number(at, "concurrency");
    return arena_printf(
        at.arena,
        "{\"kind\": \"serving\", \"model\": %s, \"precision\": \"%s\", \"parallel\": {\"tp\": %s}, "
        "\"software\": {\"base\": \"%s\"%s}, \"max_batch\": %.0f, \"requests\": {\"input_tokens\": "
        "%d, "
        "\"output_tokens\": %d, \"count\": %.0f, \"concurrency\": %.0f}}",
        named_model_json(at), strstr(text(at, "model"), "-fp8") ? "fp8" : "bf16", text(at, "gpus"),
        engine, limits_of_then(engine), concurrency, batch ? 1024 : 512, batch ? 1024 : 512,
        concurrency, concurrency);
}

bool serving_energy_read(Arena *arena, const char *path, bool per_token, ServingTable *out,
                         Error *err) {
    *out = (ServingTable){.knobs = power_knobs,
                          .knob_count = COUNT_OF(power_knobs),
                          .preset_kind = "architectures",
                          .set_prefix = "platform.device.kernels."};
    Csv *csv;
    if (!csv_read(arena, path, (const char *const[]){"watts_per_gpu", NULL}, &csv, err))
        return false;
    for (Cursor at = {arena, csv, 0}; at.line < csv_row_count(csv); at.line++) {
        const char *engine = strstr(text(at, "source"), "tensorrt") ? "tensorrt-llm" : "vllm";
        Source name = {json_adopt(arena, cJSON_CreateString(text(at, "gpu"))), path};
        Device device;
        if (!device_parse(arena, name, &device, err) ||
            !add_case(arena, out, energy_workload_json(at, engine), node_json(arena, device.name),
                      (int)number(at, "gpus"), err))
            return false;
        *LIST_PUSH(arena, &out->rows) = (ServingRow){
            .id = arena_printf(arena, "line %d", csv_line(csv, at.line)),
            .source = is(at, "phase", "batch") ? "inference-bench" : text(at, "source"),
            .device = device.name,
            .engine = engine,
            .metric = per_token ? "joules_per_token" : "watts_per_gpu",
            .preset = device.architecture,
            .path = per_token ? "energy_j_per_token" : "mean_power_w",
            .measured = number(at, per_token ? "joules_per_token" : "watts_per_gpu"),
            .case_index = out->cases.count - 1};
    }
    return true;
}
