/* The load on a fleet: how long requests are, and when they come. */
#pragma once

#include "base/json/fields.h"
#include "base/memo.h"
#include "workloads/serving/request_trace.h"

typedef enum { SPREAD_LOGNORMAL, SPREAD_UNIFORM, SPREAD_EXPONENTIAL, SPREAD_NORMAL } Spread;

typedef struct {
    Spread distribution;
    double mean, stddev; /* a fixed length has no deviation */
    int min, max;
} Lengths;

typedef enum { ARRIVALS_POISSON, ARRIVALS_BURSTY, ARRIVALS_EVEN } Arrivals;

typedef enum { MEASURE_WHOLE, MEASURE_STEADY } Measure;

/* Of each client's requests in a steady closed loop: those that end before anything is measured,
 * and the fewest in all. */
enum { SETTLING_ROUNDS = 2, FEWEST_STEADY_ROUNDS = 4 };

/* An open loop has a rate, a closed loop a concurrency, and all requests come at once with neither.
 * A trace with times has its own rate, unless the user gives one. */
typedef struct {
    Source input_source, output_source;
    Lengths input, output;
    double count; /* 0: as many as a steady figure needs */
    double duration_s;
    int concurrency;
    Measure measure;
    bool is_one_run; /* `whole` was asked for, so even an overload ends */
    double rate_per_s;
    Arrivals arrivals;
    double burstiness;
    int shared_prefix_tokens, prefix_groups;
    const char *trace_path;
    RequestTrace trace;
} RequestPlan;

extern const Schema request_plan_schema;

/* After fields_parse: reads the lengths and the trace, and checks the keys against each other.
 * The means of `input` and `output` are then set in every case. */
bool request_plan_complete(Memo *memo, Source source, bool encoder, RequestPlan *plan, Error *err);

/* How many requests to simulate. An open loop of no given length lasts at least `settle_s`. */
int request_plan_count(const RequestPlan *plan, double settle_s);

/* Lengths depend only on the seed and the request's number. Times are 0 without a rate. */
RequestShape *requests_draw(Arena *arena, const RequestPlan *plan, int count, uint64_t seed);
