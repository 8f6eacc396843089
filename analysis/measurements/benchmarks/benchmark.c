#include "analysis/measurements/benchmarks/benchmark.h"

#include <math.h>
#include <string.h>

#include "analysis/measurements/benchmarks/load.h"
#include "base/files/text.h"
#include "base/json/python.h"
#include "base/units.h"

/* Means by piece and by token differ a little by their weights alone. */
static const double several_tokens_a_piece = 1.2;
/* No GPU decodes a token in less. */
static const double least_token_s = 20e-6;

Benchmark benchmark_new(const char *where) {
    Benchmark benchmark = {.where = where};
    for (int i = 0; i < BENCH_VALUE_COUNT; i++)
        benchmark.values[i] = NAN;
    return benchmark;
}

double benchmark_value(BenchValue which, const char *text) {
    static const char *const endless[] = {"inf", "infinity", NULL};
    static const char *const unset[] = {"none", "not set", "null", NULL};
    if ((which == BENCH_RATE || which == BENCH_BURSTINESS) && name_index(text, endless) >= 0)
        return INFINITY;
    if (which == BENCH_CLIENTS && name_index(text, unset) >= 0)
        return 0;
    double value;
    const char *rest = number_scan(text, &value);
    return rest && (!*rest || *rest == ' ' || *rest == '\t') ? value : NAN;
}

bool benchmark_has_figures(const Benchmark *benchmark) {
    bool has = false;
    for (int i = BENCH_OUTPUT_PER_S; i < BENCH_VALUE_COUNT; i++)
        has |= !isnan(benchmark->values[i]);
    return has;
}

/* An answer that is not streamed comes in one piece, so its first token is timed with its last. */
static void settle_unstreamed(double *values) {
    if (!(fmax(values[BENCH_TPOT_S], values[BENCH_ITL_S]) < least_token_s) ||
        !(values[BENCH_OUTPUT_TOKENS] >= 2 * values[BENCH_COMPLETED]))
        return;
    values[BENCH_E2E_S] = fmax(values[BENCH_E2E_S], values[BENCH_TTFT_S]);
    values[BENCH_TTFT_S] = values[BENCH_ITL_S] = values[BENCH_TPOT_S] = NAN;
}

/* The tools write 0 for what they could not time. */
static bool add_figures(const Measurements *file, const double *values, MeasuredRun *run,
                        Error *err) {
    bool by_token = !(values[BENCH_ITL_S] > 0) ||
                    (values[BENCH_TPOT_S] > 0 &&
                     values[BENCH_ITL_S] > several_tokens_a_piece * values[BENCH_TPOT_S]);
    const JsonNumber figures[] = {{"ttft_s", values[BENCH_TTFT_S]},
                                  {"itl_s", values[by_token ? BENCH_TPOT_S : BENCH_ITL_S]},
                                  {"e2e_s", values[BENCH_E2E_S]},
                                  {"output_tokens_per_s", values[BENCH_OUTPUT_PER_S]}};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (column_role(figures[i].key, file->wanted) == COLUMN_FIGURE &&
            !measured_run_add_number(file, run, figures[i].key, figures[i].value, err))
            return false;
    return true;
}

static void warn_of_conditions(const Measurements *file, const Benchmark *benchmark,
                               const char *place) {
    const double *values = benchmark->values;
    if (values[BENCH_FAILED] > 0)
        result_warn(file->result, "%s: %.0f requests failed, and only the %.0f others count.",
                    place, values[BENCH_FAILED], values[BENCH_COMPLETED]);
    if (values[BENCH_ACCEPTED_TOKENS] > 1)
        result_warn(file->result,
                    "%s: the server speculated, and gained %.3g tokens a step. The workload must "
                    "say so too, under speculative.",
                    place, values[BENCH_ACCEPTED_TOKENS]);
    if (benchmark->shares_prefixes)
        result_warn(file->result,
                    "%s: its prompts share prefixes. The workload must say so too, in "
                    "requests.shared_prefix_tokens.",
                    place);
}

static double gpus_of(const Measurements *file, const Benchmark *benchmark, const char *place) {
    if (!isnan(benchmark->values[BENCH_GPUS]))
        return benchmark->values[BENCH_GPUS];
    if (file->gpus > 0 && benchmark->server_gpus > 0 && benchmark->server_gpus != file->gpus)
        result_warn(file->result,
                    "%s: its server had %g GPUs, but %d are simulated. Leave out --gpus, unless a "
                    "router spread the requests over several such servers.",
                    place, benchmark->server_gpus, file->gpus);
    return file->gpus > 0 ? file->gpus : benchmark->server_gpus;
}

bool benchmark_add(Measurements *file, Benchmark benchmark, Error *err) {
    const double *values = benchmark.values;
    Origin origin = {file->path, benchmark.where};
    if (!measured_check_kind(file, KIND_SERVING, "a benchmark of serving", err))
        return false;
    if (benchmark.fault)
        return BAD_MEASUREMENT(err, origin, "%s", benchmark.fault);
    if (values[BENCH_COMPLETED] == 0)
        return BAD_MEASUREMENT(err, origin, "no request succeeded; leave this run out");
    if (benchmark.ramps_up)
        return BAD_MEASUREMENT(err, origin,
                               "its rate ramped up, so its means are of no one load; run the "
                               "benchmark at a fixed rate");
    if (!benchmark_has_figures(&benchmark))
        return BAD_MEASUREMENT(err, origin,
                               "it has no mean latency and no throughput; give the benchmark's "
                               "whole result");
    const char *place = benchmark.where
                            ? arena_printf(file->arena, "%s, %s", file->path, benchmark.where)
                            : file->path;
    warn_of_conditions(file, &benchmark, place);
    settle_unstreamed(benchmark.values);
    MeasuredRun *run = measured_run_new(file, benchmark.where, err);
    return run &&
           measured_run_add_number(file, run, "gpus", gpus_of(file, &benchmark, place), err) &&
           measured_run_add_number(file, run, "tp", values[BENCH_TP], err) &&
           measured_run_add_number(file, run, "pp", values[BENCH_PP], err) &&
           add_figures(file, values, run, err) &&
           benchmark_add_load(file, &benchmark, place, run, err);
}

static bool add_object(Measurements *file, const cJSON *object, const char *where,
                       void (*read)(const cJSON *, Benchmark *), Error *err) {
    Benchmark benchmark = benchmark_new(where);
    if (cJSON_IsObject(object))
        read(object, &benchmark);
    return benchmark_add(file, benchmark, err);
}

/* The length of the object that the text starts with, or of all of it if that never closes. */
static size_t object_length(const char *text) {
    int depth = 0;
    bool quoted = false;
    const char *c = text;
    do {
        if (quoted && *c == '\\' && c[1])
            c++;
        else if (*c == '"')
            quoted = !quoted;
        else if (!quoted)
            depth += (*c == '{') - (*c == '}');
    } while (*++c && depth > 0);
    return (size_t)(c - text);
}

static int count_lines(const char *text, size_t length) {
    int lines = 0;
    for (size_t i = 0; i < length; i++)
        lines += text[i] == '\n';
    return lines;
}

bool benchmarks_read_json(Measurements *file, char *text,
                          void (*read)(const cJSON *object, Benchmark *out), Error *err) {
    Arena *arena = file->arena;
    cJSON *json;
    const cJSON *item;
    if (json_parse_python(arena, text, file->path, &json, err)) {
        if (!cJSON_IsArray(json))
            return add_object(file, json, NULL, read, err);
        cJSON_ArrayForEach (item, json)
            if (!add_object(file, item, arena_printf(arena, "item %zu", file->runs.count), read,
                            err))
                return false;
        return true;
    }
    for (int line = 1;;) {
        size_t gap = strspn(text, " \t\n");
        line += count_lines(text, gap);
        if (!*(text += gap))
            return true;
        size_t length = object_length(text);
        const char *where = arena_printf(arena, "line %d", line);
        Error why;
        if (!json_parse_python(arena, arena_text(arena, text, length), file->path, &json, &why))
            return file->runs.count > 0 &&
                   BAD_INPUT(err, file->path, where, "this result is %s", error_reason(&why));
        if (!add_object(file, json, where, read, err))
            return false;
        line += count_lines(text, length);
        text += length;
    }
}
