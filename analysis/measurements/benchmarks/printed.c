/* What `vllm bench serve`, `vllm bench throughput` and SGLang's benchmarks print. */
#include <math.h>
#include <string.h>

#include "analysis/measurements/benchmarks/benchmark.h"
#include "analysis/measurements/formats.h"
#include "base/files/text.h"
#include "base/units.h"

/* The first that a line holds counts. */
static const struct {
    const char *label;
    BenchValue value;
    double unit;
} labels[] = {
    {"Traffic request rate:", BENCH_RATE, 1},
    {"Request rate configured (RPS):", BENCH_RATE, 1},
    {"request concurrency:", BENCH_CLIENTS, 1},
    {"Burstiness factor:", BENCH_BURSTINESS, 1},
    {"Successful requests:", BENCH_COMPLETED, 1},
    {"Failed requests:", BENCH_FAILED, 1},
    {"Total input tokens:", BENCH_INPUT_TOKENS, 1},
    {"Total num prompt tokens:", BENCH_INPUT_TOKENS, 1},
    {"Total generated tokens:", BENCH_OUTPUT_TOKENS, 1},
    {"Total num output tokens:", BENCH_OUTPUT_TOKENS, 1},
    {"Request throughput (req/s):", BENCH_REQUESTS_PER_S, 1},
    {"Accept length:", BENCH_ACCEPTED_TOKENS, 1},
    {"Acceptance length:", BENCH_ACCEPTED_TOKENS, 1},
    {"Peak output token throughput", BENCH_VALUE_COUNT, 1},
    {"Output token throughput (tok/s):", BENCH_OUTPUT_PER_S, 1},
    {"Mean TTFT (ms):", BENCH_TTFT_S, 1e-3},
    {"Mean ITL (ms):", BENCH_ITL_S, 1e-3},
    {"Mean TPOT (ms):", BENCH_TPOT_S, 1e-3},
    {"Mean E2EL (ms):", BENCH_E2E_S, 1e-3},
    {"Mean E2E Latency (ms):", BENCH_E2E_S, 1e-3},
};

typedef struct {
    Measurements *file;
    Benchmark benchmark;
    int line;
    double gpus; /* from the user's own line, which holds until the next */
    bool is_offline;
} Reader;

bool printed_benchmark_recognise(const Measurements *file, const char *text) {
    bool has_table = strcasestr(text, "Successful requests:") && strcasestr(text, "(tok/s):");
    return (has_table || strcasestr(text, "Mean TTFT (ms):") ||
            strcasestr(text, "Total num output tokens:")) &&
           !text_ends_with(file->path, ".json");
}

static bool end_run(Reader *reader, Error *err) {
    Benchmark benchmark = reader->benchmark;
    double *values = benchmark.values;
    if (!benchmark_has_figures(&benchmark))
        return true;
    /* The releases of vLLM that count failures also print any rate and limit that were set. */
    if (reader->is_offline || !isnan(values[BENCH_FAILED])) {
        values[BENCH_RATE] = isnan(values[BENCH_RATE]) ? INFINITY : values[BENCH_RATE];
        values[BENCH_CLIENTS] = isnan(values[BENCH_CLIENTS]) ? 0 : values[BENCH_CLIENTS];
    }
    if (isnan(values[BENCH_COMPLETED]) && values[BENCH_OUTPUT_PER_S] > 0)
        values[BENCH_COMPLETED] = round(values[BENCH_OUTPUT_TOKENS] / values[BENCH_OUTPUT_PER_S] *
                                        values[BENCH_REQUESTS_PER_S]);
    values[BENCH_GPUS] = reader->gpus;
    reader->benchmark = benchmark_new(NULL);
    reader->is_offline = false;
    return benchmark_add(reader->file, benchmark, err);
}

/* The load and the counts are printed before the figures, so after them they start another run. */
static bool take(Reader *reader, BenchValue which, double value, Error *err) {
    Benchmark *benchmark = &reader->benchmark;
    bool is_figure = which >= BENCH_OUTPUT_PER_S;
    if ((which <= BENCH_COMPLETED || (is_figure && !isnan(benchmark->values[which]))) &&
        !end_run(reader, err))
        return false;
    if (!benchmark->where && (is_figure || which == BENCH_COMPLETED))
        benchmark->where = arena_printf(reader->file->arena, "line %d", reader->line);
    /* vLLM repeats the rate in its table, rounded. */
    if (which != BENCH_RATE || !(fabs(benchmark->values[which] - value) < 0.006))
        benchmark->values[which] = value;
    return true;
}

/* "Throughput: 12.30 requests/s, 7872.00 total tokens/s, 1574.40 output tokens/s" */
static bool read_throughput(Reader *reader, const char *line, Error *err) {
    const char *first = strstr(line, "Throughput: "), *last = strstr(line, "total tokens/s, ");
    if (!first || !last)
        return true;
    double output_per_s = benchmark_value(BENCH_OUTPUT_PER_S, last + strlen("total tokens/s, "));
    if (!take(reader, BENCH_OUTPUT_PER_S, output_per_s, err))
        return false;
    reader->is_offline = true;
    return take(reader, BENCH_REQUESTS_PER_S,
                benchmark_value(BENCH_REQUESTS_PER_S, first + strlen("Throughput: ")), err);
}

static bool read_line(Reader *reader, const char *line, Error *err) {
    Arena *arena = reader->file->arena;
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        const char *at = strcasestr(line, labels[i].label);
        if (!at)
            continue;
        if (labels[i].value == BENCH_VALUE_COUNT)
            return true;
        const char *text = text_trimmed(arena, at + strlen(labels[i].label));
        double value = benchmark_value(labels[i].value, text);
        if (labels[i].value == BENCH_RATE && names_match(text, "trace"))
            return take(reader, BENCH_RATE, NAN, err) && (reader->benchmark.follows_trace = true);
        if (isnan(value) && !names_match(text, "nan"))
            return BAD_INPUT(err, reader->file->path, arena_printf(arena, "line %d", reader->line),
                             "\"%.40s\" is not a number; save the benchmark's output again", text);
        return take(reader, labels[i].value, value * labels[i].unit, err);
    }
    bool is_offline = strstr(line, "Offline Throughput Benchmark");
    bool ramps_up = strstr(line, "Traffic ramp-up"), is_timed = strstr(line, "Self timing is set");
    double gpus = measured_gpus_line(line);
    if ((is_offline || ramps_up || is_timed || gpus > 0) && !end_run(reader, err))
        return false;
    reader->is_offline |= is_offline;
    reader->benchmark.ramps_up |= ramps_up;
    reader->benchmark.follows_trace |= is_timed;
    reader->gpus = gpus > 0 ? gpus : reader->gpus;
    return read_throughput(reader, line, err);
}

bool printed_benchmark_read(Measurements *file, char *text, Error *err) {
    Reader reader = {.file = file, .benchmark = benchmark_new(NULL), .gpus = NAN};
    for (const char *line; (line = next_line(&text));) {
        reader.line++;
        if (!read_line(&reader, line, err))
            return false;
    }
    if (!benchmark_has_figures(&reader.benchmark) &&
        (file->runs.count == 0 || reader.benchmark.where))
        return benchmark_add(file, reader.benchmark, err); /* which says what it lacks */
    return end_run(&reader, err);
}
