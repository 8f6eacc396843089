/* The summaries that AIPerf, and GenAI-Perf before it, export as JSON and as CSV. */
#include <math.h>
#include <string.h>

#include "analysis/measurements/benchmarks/benchmark.h"
#include "analysis/measurements/formats.h"
#include "base/files/csv.h"

typedef struct {
    const char *unit; /* "" for the usual one */
    double mean, stddev, min, max;
} Statistics;

/* A CSV file spells a metric's tag with spaces. */
static void take_metric(const char *tag, Statistics metric, Benchmark *out) {
    static const struct {
        const char *tag;
        BenchValue value;
    } metrics[] = {
        {"time_to_first_token", BENCH_TTFT_S},
        {"inter_token_latency", BENCH_TPOT_S}, /* a request's mean, by token */
        {"request_latency", BENCH_E2E_S},
        {"output_token_throughput", BENCH_OUTPUT_PER_S},
        {"request_throughput", BENCH_REQUESTS_PER_S},
        {"request_count", BENCH_COMPLETED},
        {"error_request_count", BENCH_FAILED},
        {"gpus", BENCH_GPUS}, /* these three are the user's to add */
        {"concurrency", BENCH_CLIENTS},
        {"request_rate", BENCH_RATE},
    };
    static const char *const units[] = {"", "ms", "us", "ns", "s", "sec", "seconds", NULL};
    static const double units_s[] = {1e-3, 1e-3, 1e-6, 1e-9, 1, 1, 1};
    int unit = name_index(metric.unit, units);
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        bool is_time = metrics[i].value >= BENCH_TTFT_S;
        if (!names_match(tag, metrics[i].tag))
            continue;
        out->values[metrics[i].value] = metric.mean * (is_time && unit >= 0 ? units_s[unit] : 1);
        if (is_time && unit < 0)
            out->fault = "a latency has an unknown unit; write ns, us, ms or s";
    }
    BenchLengths lengths = {.mean = metric.mean,
                            .stddev = fmax(metric.stddev, 0),
                            .min = fmax(metric.min, 0),
                            .max = fmax(metric.max, 0)};
    if (names_match(tag, "input_sequence_length"))
        out->input = lengths;
    if (names_match(tag, "output_sequence_length"))
        out->output = lengths;
}

/* Each generation of the tool keeps the load in another place. */
static const cJSON *find_load(const cJSON *config) {
    const cJSON *phase;
    cJSON_ArrayForEach (phase, json_at(config, "phases"))
        if (names_match(json_text(phase, "kind"), "profiling") ||
            names_match(json_text(phase, "name"), "profiling"))
            return phase;
    const cJSON *load = json_given(config, "loadgen");
    load = load ? load : json_given(config, "perf_analyzer.stimulus");
    return load ? load : config;
}

static bool holds_text(const cJSON *json, const char *text) {
    bool holds = cJSON_IsString(json) && strcasestr(json->valuestring, text);
    for (const cJSON *child = json->child; child && !holds; child = child->next)
        holds = holds_text(child, text);
    return holds;
}

/* Each turn of a conversation repeats those before it. Releases nest these keys differently. */
static bool shares_prefixes(const cJSON *config) {
    const cJSON *prefix = cJSON_IsObject(config) ? json_given(config, "prefix_prompt") : NULL;
    bool shares = json_number(prefix, "num") > 0 || json_number(prefix, "pool_size") > 0 ||
                  json_number(config, "turn.mean") > 1;
    for (const cJSON *child = config->child; child && !shares; child = child->next)
        shares = shares_prefixes(child);
    return shares;
}

static void read_load(const cJSON *config, Benchmark *out) {
    const cJSON *load = find_load(config);
    const JsonNumber shapes[] = {{"constant", INFINITY},
                                 {"gamma", fmax(json_given_number(load, "smoothness"),
                                                json_given_number(load, "arrival_smoothness"))}};
    static const char *const pattern_keys[] = {"type", "arrival_pattern", "request_rate_mode"};
    for (size_t k = 0; k < COUNT_OF(pattern_keys); k++)
        for (size_t i = 0; i < COUNT_OF(shapes); i++)
            if (names_match(json_text(load, pattern_keys[k]), shapes[i].key))
                out->values[BENCH_BURSTINESS] = shapes[i].value;
    /* GenAI-Perf leaves the gaps to Perf Analyzer, which keeps them even. */
    if (load == config || json_given(config, "perf_analyzer"))
        out->values[BENCH_BURSTINESS] = holds_text(config, "poisson") ? 1 : INFINITY;
    out->values[BENCH_CLIENTS] = json_given_number(load, "concurrency");
    out->values[BENCH_RATE] =
        fmax(json_given_number(load, "request_rate"), json_given_number(load, "rate"));
    out->follows_trace = names_match(json_text(load, "type"), "fixed_schedule") ||
                         cJSON_IsTrue(json_at(load, "fixed_schedule")) ||
                         cJSON_IsTrue(json_at(config, "input.fixed_schedule"));
    out->shares_prefixes = shares_prefixes(config);
}

static void read_export(const cJSON *object, Benchmark *out) {
    if (cJSON_IsObject(json_given(object, "input_config")))
        read_load(json_given(object, "input_config"), out);
    const cJSON *records = json_given(object, "records"), *metric;
    cJSON_ArrayForEach (metric, (cJSON_IsObject(records) ? records : object)) {
        bool is_bare = !cJSON_IsObject(metric);
        take_metric(metric->string,
                    (Statistics){json_text(metric, "unit"),
                                 json_given_number(metric, is_bare ? "" : "avg"),
                                 json_number(metric, "std"), json_number(metric, "min"),
                                 json_number(metric, "max")},
                    out);
    }
}

bool aiperf_json_recognise(const Measurements *file, const char *text) {
    return json_table_recognise(file, text) &&
           (strcasestr(text, "\"request_latency\"") || strcasestr(text, "\"time_to_first_token\""));
}

bool aiperf_json_read(Measurements *file, char *text, Error *err) {
    return benchmarks_read_json(file, text, read_export, err);
}

static bool line_has(const char *line, const char *word) {
    for (const char *c = line; *c && *c != '\n'; c++)
        if (strncasecmp(c, word, strlen(word)) == 0)
            return true;
    return false;
}

static char *line_after(const char *line) {
    char *end = strchrnul(line, '\n');
    return end + (*end != '\0');
}

static bool is_header(const char *line) {
    return *line != '#' && line_has(line, "Metric") && line_has(line, "avg");
}

bool aiperf_csv_recognise(const Measurements *file, const char *text) {
    (void)file;
    if (!strcasestr(text, "Request Latency") && !strcasestr(text, "Time to First Token"))
        return false;
    while (*text && !is_header(text))
        text = line_after(text);
    return *text != '\0';
}

/* A wider table, of the GPUs' telemetry, may follow a run's. */
static void blank_telemetry(char *text) {
    bool is_telemetry = false;
    for (char *line = text; *line; line = line_after(line)) {
        if (is_header(line) ||
            (line_has(line, "Metric") && line_has(line, "Value") && line_has(line, "GPU")))
            is_telemetry = line_has(line, "GPU") || line_has(line, "Endpoint");
        if (is_telemetry)
            memset(line, ' ', strcspn(line, "\n"));
    }
}

static double statistic(const Csv *csv, size_t row, const char *column) {
    double value;
    return csv_number(csv, row, column, &value, &(Error){0}) ? value : NAN;
}

/* "Time to First Token (ms),180.00,...". A second table, of single values, has no "avg" but the
 * same place for them. */
static bool read_row(const Measurements *file, const Csv *csv, size_t row, Benchmark *out,
                     Error *err) {
    const char *name = csv_text(csv, row, "Metric"), *unit = strchrnul(name, '(');
    const char *column = *csv_text(csv, row, "avg") ? "avg" : csv_column_name(csv, 1);
    Statistics metric = {*unit ? arena_text(file->arena, unit + 1, strcspn(unit + 1, ")")) : "",
                         NAN, statistic(csv, row, "std"), statistic(csv, row, "min"),
                         statistic(csv, row, "max")};
    if (names_match(name, "Metric") || !*csv_text(csv, row, column) ||
        names_match(csv_text(csv, row, column), "N/A"))
        return true;
    if (!csv_number(csv, row, column, &metric.mean, err))
        return false;
    take_metric(arena_text(file->arena, name, (size_t)(unit - name)), metric, out);
    return true;
}

bool aiperf_csv_read(Measurements *file, char *text, Error *err) {
    static const char *const columns[] = {"Metric", "avg", NULL};
    blank_telemetry(text);
    Csv *csv;
    if (!csv_parse(file->arena, file->path, text, columns, &csv, err))
        return false;
    if (!csv_has_column(csv, "Metric") || !csv_has_column(csv, "avg"))
        return BAD_INPUT(err, file->path, NULL,
                         "has no columns Metric and avg; give profile_export_aiperf.json");
    Benchmark benchmark = benchmark_new(NULL);
    for (size_t row = 0; row < csv_row_count(csv); row++) {
        if (row > 0 && names_match(csv_text(csv, row, "Metric"), csv_text(csv, 0, "Metric"))) {
            if (!benchmark_add(file, benchmark, err))
                return false;
            benchmark = benchmark_new(arena_printf(file->arena, "line %d", csv_line(csv, row)));
        }
        if (!read_row(file, csv, row, &benchmark, err))
            return false;
    }
    return benchmark_add(file, benchmark, err);
}
