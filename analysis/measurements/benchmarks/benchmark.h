/* One run of a load generator against a server, whichever tool made it and however it was saved. */
#pragma once

#include "analysis/measurements/measurements.h"

typedef enum {
    BENCH_GPUS,
    BENCH_TP,
    BENCH_PP,
    BENCH_RATE,       /* INFINITY for requests that wait for nothing but a free client */
    BENCH_CLIENTS,    /* 0 for no limit */
    BENCH_BURSTINESS, /* the shape of the gaps' gamma distribution: 1 is Poisson, INFINITY even */
    BENCH_COMPLETED,
    BENCH_FAILED,
    BENCH_INPUT_TOKENS, /* of all the requests */
    BENCH_OUTPUT_TOKENS,
    BENCH_REQUESTS_PER_S,
    BENCH_ACCEPTED_TOKENS, /* in one step of speculative decoding */
    BENCH_OUTPUT_PER_S,
    BENCH_TTFT_S,
    BENCH_ITL_S, /* between the pieces of an answer, which may hold several tokens */
    BENCH_TPOT_S,
    BENCH_E2E_S,
    BENCH_VALUE_COUNT
} BenchValue;

/* A chat template alone makes a few percent of a prompt hit the cache. */
enum { NOTABLE_HIT_PERCENT = 10 };

/* 0 for what is not told. */
typedef struct {
    double mean, stddev, min, max;
    double least_share; /* lengths are uniform, from this share of the longest; needs is_uniform */
    bool is_uniform;
} BenchLengths;

typedef struct {
    const char *where;
    double values[BENCH_VALUE_COUNT]; /* NAN for what is not told */
    BenchLengths input, output;
    bool follows_trace; /* which decides its lengths and times */
    bool ramps_up, shares_prefixes;
    double server_gpus; /* of the one that answered, which may be among others; 0 when not told */
    const char *fault;  /* why it cannot be read, or NULL */
} Benchmark;

Benchmark benchmark_new(const char *where);
/* A number, or one of the words that the tools write for no limit; NAN for anything else. */
double benchmark_value(BenchValue which, const char *text);
bool benchmark_has_figures(const Benchmark *benchmark);

/* Makes it one of the file's runs. */
bool benchmark_add(Measurements *file, Benchmark benchmark, Error *err);

/* Calls `read` on each object of a file that holds one, a list of them, or one on each line. */
bool benchmarks_read_json(Measurements *file, char *text,
                          void (*read)(const cJSON *object, Benchmark *out), Error *err);
