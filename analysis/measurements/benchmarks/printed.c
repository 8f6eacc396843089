/* What `vllm bench serve`, `vllm bench throughput` and SGLang's benchmarks print. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/measurements/benchmarks/benchmark.h"
#include "analysis/measurements/formats.h"
#include "base/files/signs.h"
#include "base/files/text.h"
#include "base/units.h"

static const struct {
    const char *label;
    BenchValue value;
    double unit;
} labels[] = {
    {"Traffic request rate:", BENCH_RATE, 1},
    {"Request rate configured (RPS):", BENCH_RATE, 1},
    {"request concurrency:", BENCH_CLIENTS, 1},
    {"reqeuest concurrency:", BENCH_CLIENTS, 1}, /* as early releases of SGLang spell it */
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
    return looks_like_printed_benchmark(text) && !text_ends_with(file->path, ".json");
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

/* The first label at or after *at, to which *at is moved; -1 for none. */
static int next_label(const char **at) {
    for (; **at; ++*at)
        for (int i = 0; i < (int)COUNT_OF(labels); i++)
            if ((**at | 0x20) == (*labels[i].label | 0x20) &&
                strncasecmp(*at, labels[i].label, strlen(labels[i].label)) == 0)
                return i;
    return -1;
}

static bool refuse_line(const Reader *reader, const char *message, Error *err) {
    return BAD_INPUT(err, reader->file->path,
                     arena_printf(reader->file->arena, "line %d", reader->line), "%s", message);
}

static const char side_by_side[] = "it has several runs side by side; put one below the other";

/* `text` is all that stands between the label and the next. */
static bool read_value(Reader *reader, int label, char *text, Error *err) {
    BenchValue which = labels[label].value;
    for (char *bar = text; (bar = strpbrk(bar, "|*`"));)
        *bar = ' '; /* Markdown's */
    text += strspn(text, " \t");
    if (which == BENCH_RATE && text_starts_with(text, "trace"))
        return take(reader, BENCH_RATE, NAN, err) && (reader->benchmark.follows_trace = true);
    char *end =
        text + (text_starts_with(text, "not set") ? strlen("not set") : strcspn(text, " \t"));
    if (isfinite(benchmark_value(BENCH_COMPLETED, end + strspn(end, " \t"))))
        return refuse_line(reader, side_by_side, err);
    *end = '\0';
    double value = benchmark_value(which, text);
    if (isnan(value) && !names_match(text, "nan"))
        return refuse_line(
            reader,
            arena_printf(reader->file->arena,
                         "\"%.40s\" is not a number; save the benchmark's output again", text),
            err);
    return take(reader, which, value * labels[label].unit, err);
}

/* A web page may run the lines of a table together. */
static bool read_values(Reader *reader, const char *at, Error *err) {
    for (int label = next_label(&at), next; label >= 0; label = next) {
        const char *text = at += strlen(labels[label].label);
        next = next_label(&at);
        if (next == label)
            return refuse_line(reader, side_by_side, err);
        if (labels[label].value != BENCH_VALUE_COUNT &&
            !read_value(reader, label, arena_text(reader->file->arena, text, (size_t)(at - text)),
                        err))
            return false;
    }
    return true;
}

static double number_behind(const char *line, const char *label) {
    const char *at = strstr(line, label);
    return at ? strtod(at + strlen(label), NULL) : 0;
}

/* Both tools first print their arguments, and SGLang may end with how the cache did. */
static bool shows_shared_prefixes(const char *line) {
    return number_behind(line, "random_prefix_len=") > 0 ||
           strstr(line, "dataset_name='prefix_repetition'") ||
           strstr(line, "dataset_name='generated-shared-prefix'") ||
           number_behind(line, "Cache hit rate:") >= NOTABLE_HIT_PERCENT;
}

static bool read_line(Reader *reader, const char *line, Error *err) {
    bool is_offline = strstr(line, "Offline Throughput Benchmark");
    bool ramps_up = strstr(line, "Traffic ramp-up"), is_timed = strstr(line, "Self timing is set");
    double gpus = measured_gpus_line(line);
    bool starts_run = is_offline || ramps_up || is_timed || gpus > 0 || strstr(line, "Namespace(");
    if (starts_run && !end_run(reader, err))
        return false;
    reader->is_offline |= is_offline;
    reader->benchmark.ramps_up |= ramps_up;
    reader->benchmark.follows_trace |= is_timed;
    reader->benchmark.shares_prefixes |= shows_shared_prefixes(line);
    reader->gpus = gpus > 0 ? gpus : reader->gpus;
    return read_throughput(reader, line, err) && read_values(reader, line, err);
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
