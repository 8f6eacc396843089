/* The JSON that `vllm bench serve` and SGLang's benchmarks save. */
#include <math.h>
#include <string.h>

#include "analysis/measurements/benchmarks/benchmark.h"
#include "analysis/measurements/formats.h"

static const struct {
    const char *key;
    BenchValue value;
    double unit;
} keys[] = {
    {"gpus", BENCH_GPUS, 1}, /* these six from vLLM's --metadata */
    {"num_gpus", BENCH_GPUS, 1},
    {"tp", BENCH_TP, 1},
    {"tensor_parallel_size", BENCH_TP, 1},
    {"pp", BENCH_PP, 1},
    {"pipeline_parallel_size", BENCH_PP, 1},
    {"request_rate", BENCH_RATE, 1},
    {"max_concurrency", BENCH_CLIENTS, 1},
    {"burstiness", BENCH_BURSTINESS, 1},
    {"completed", BENCH_COMPLETED, 1},
    {"successful_requests", BENCH_COMPLETED, 1},
    {"failed", BENCH_FAILED, 1},
    {"total_input_tokens", BENCH_INPUT_TOKENS, 1},
    {"total_output_tokens", BENCH_OUTPUT_TOKENS, 1},
    {"request_throughput", BENCH_REQUESTS_PER_S, 1},
    {"accept_length", BENCH_ACCEPTED_TOKENS, 1},
    {"spec_decode_acceptance_length", BENCH_ACCEPTED_TOKENS, 1},
    {"output_throughput", BENCH_OUTPUT_PER_S, 1},
    {"mean_ttft_ms", BENCH_TTFT_S, 1e-3},
    {"mean_itl_ms", BENCH_ITL_S, 1e-3},
    {"mean_tpot_ms", BENCH_TPOT_S, 1e-3},
    {"mean_e2el_ms", BENCH_E2E_S, 1e-3},
    {"mean_e2e_latency_ms", BENCH_E2E_S, 1e-3},
};

bool saved_benchmark_recognise(const Measurements *file, const char *text) {
    return (json_table_recognise(file, text) || *text == '{' || strstr(text, "\n{")) &&
           (strcasestr(text, "\"output_throughput\"") || strcasestr(text, "\"mean_ttft_ms\"") ||
            strcasestr(text, "\"mean_e2el_ms\""));
}

/* A failed request has an answer of no tokens. */
static BenchLengths listed_lengths(const cJSON *list, const cJSON *answers) {
    BenchLengths lengths = {.min = INFINITY};
    double count = 0, sum = 0, squares = 0;
    const cJSON *answer = cJSON_IsArray(answers) ? answers->child : NULL;
    for (const cJSON *item = cJSON_IsArray(list) ? list->child : NULL; item; item = item->next) {
        if (item->valuedouble >= 1 && (!answer || answer->valuedouble >= 1)) {
            count++;
            sum += item->valuedouble;
            squares += item->valuedouble * item->valuedouble;
            lengths.min = fmin(lengths.min, item->valuedouble);
            lengths.max = fmax(lengths.max, item->valuedouble);
        }
        answer = answer ? answer->next : NULL;
    }
    if (count == 0)
        return (BenchLengths){0};
    lengths.mean = sum / count;
    lengths.stddev = sqrt(fmax(squares / count - lengths.mean * lengths.mean, 0));
    return lengths;
}

/* SGLang draws random lengths from a share of the stated one up to it. vLLM, which alone saves
 * num_prompts, means another spread by the same key. */
static void read_lengths(const cJSON *object, Benchmark *out) {
    const cJSON *answers = json_given(object, "output_lens");
    out->input = listed_lengths(json_given(object, "input_lens"), answers);
    out->output = listed_lengths(answers, answers);
    const char *dataset = json_text(object, "dataset_name");
    double share = json_given_number(object, "random_range_ratio");
    out->shares_prefixes =
        strstr(dataset, "prefix") ||
        json_number(object, "cache_report.cache_hit_rate_pct") >= NOTABLE_HIT_PERCENT;
    if (text_starts_with(dataset, "random") && share >= 0 && share < 1 &&
        json_given(object, "random_input_len") && !json_given(object, "num_prompts")) {
        out->input.is_uniform = out->output.is_uniform = true;
        out->input.least_share = out->output.least_share = share;
    }
}

/* With attention in data parallel, SGLang's tp_size counts the GPUs of all its replicas. */
static void read_server(const cJSON *server, Benchmark *out) {
    double *values = out->values;
    double tp = json_number(server, "tp_size"), pp = json_number(server, "pp_size");
    bool has_own_replicas = cJSON_IsFalse(json_at(server, "enable_dp_attention"));
    if (isnan(values[BENCH_TP]) && has_own_replicas)
        values[BENCH_TP] = tp;
    if (isnan(values[BENCH_PP]))
        values[BENCH_PP] = pp;
    if (tp >= 1)
        out->server_gpus =
            tp * fmax(pp, 1) * (has_own_replicas ? fmax(json_number(server, "dp_size"), 1) : 1);
}

static void read_result(const cJSON *object, Benchmark *out) {
    double *values = out->values;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const cJSON *given = json_given(object, keys[i].key);
        if (given)
            values[keys[i].value] =
                keys[i].unit * (cJSON_IsString(given)
                                    ? benchmark_value(keys[i].value, given->valuestring)
                                    : cJSON_GetNumberValue(given));
    }
    bool is_offline = json_given(object, "total_latency") != NULL;
    if (is_offline)
        values[BENCH_RATE] = INFINITY;
    if (isnan(values[BENCH_CLIENTS]) && (is_offline || json_member(object, "request_rate")))
        values[BENCH_CLIENTS] = 0;
    if (isnan(values[BENCH_FAILED]))
        values[BENCH_FAILED] = json_given_number(object, "num_prompts") - values[BENCH_COMPLETED];
    read_server(json_at(object, "server_info"), out);
    out->ramps_up = json_given(object, "ramp_up_strategy") != NULL;
    out->follows_trace = names_match(json_text(object, "request_rate"), "trace");
    read_lengths(object, out);
}

bool saved_benchmark_read(Measurements *file, char *text, Error *err) {
    return benchmarks_read_json(file, text, read_result, err);
}
