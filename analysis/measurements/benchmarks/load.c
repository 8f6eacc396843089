#include "analysis/measurements/benchmarks/load.h"

#include <math.h>

#include "workloads/serving/workload.h"

/* Lengths this near each other are the same: a chat template alone adds a few percent. */
static const double length_tolerance = 0.05;
/* Gaps whose deviation is under half their mean are nearer to even than to Poisson. */
static const double even_burstiness = 4;

static double mean_length(BenchLengths lengths, double total, double count) {
    double mean = lengths.mean > 0 ? lengths.mean : total / count;
    return mean >= 1 && mean <= MAX_REQUEST_TOKENS ? mean : 0;
}

/* NAN when the benchmark does not tell. */
static double request_time_s(const double *values, double output_tokens) {
    double gap_s = values[BENCH_TPOT_S] > 0 ? values[BENCH_TPOT_S] : values[BENCH_ITL_S];
    return values[BENCH_E2E_S] > 0 ? values[BENCH_E2E_S]
           : output_tokens > 0     ? values[BENCH_TTFT_S] + (output_tokens - 1) * gap_s
                                   : NAN;
}

/* A workload has a rate or clients, and a benchmark may have both. By Little's law the clients are
 * the limit when the rate would keep more requests than that under way. Requests are then timed
 * from when they get a client, as in a closed loop. */
static StatedRequests requests_of(const Benchmark *benchmark) {
    const double *values = benchmark->values;
    double count = values[BENCH_COMPLETED], rate = values[BENCH_RATE];
    StatedRequests requests = {
        .count = count >= 1 ? round(count) : 0,
        .input_tokens = mean_length(benchmark->input, values[BENCH_INPUT_TOKENS], count),
        .output_tokens = mean_length(benchmark->output, values[BENCH_OUTPUT_TOKENS], count)};
    bool has_rate = rate > 0 && isfinite(rate), has_clients = values[BENCH_CLIENTS] > 0;
    double time_s = request_time_s(values, requests.output_tokens);
    bool lacks_clients = isnan(time_s) ? values[BENCH_REQUESTS_PER_S] < 0.9 * rate
                                       : rate * time_s >= values[BENCH_CLIENTS];
    if (has_clients && (!has_rate || lacks_clients))
        requests.clients = values[BENCH_CLIENTS];
    else if (has_rate)
        requests.rate_per_s = rate;
    requests.has_load = has_clients || has_rate ||
                        (rate == INFINITY && values[BENCH_CLIENTS] == 0 && requests.count > 0);
    return requests;
}

/* NULL text clears the workload's key. */
static void set_text(Arena *arena, MeasuredRun *run, const char *key, const char *text) {
    *LIST_PUSH(arena, &run->settings) =
        (Cell){key, text ? text : "null", NAN, arena_printf(arena, "workload.requests.%s", key)};
}

static void set_number(Arena *arena, MeasuredRun *run, const char *key, double value) {
    set_text(arena, run, key, arena_printf(arena, "%g", value));
    run->settings.items[run->settings.count - 1].number = value;
}

static void set_lengths(Arena *arena, MeasuredRun *run, const char *key, double mean,
                        BenchLengths lengths) {
    if (mean == 0)
        return;
    double longest = fmin(round(2 * mean / (1 + lengths.least_share)), MAX_REQUEST_TOKENS);
    double shortest = fmax(round(lengths.least_share * longest), 1);
    cJSON *spread = json_new_object(arena);
    if (lengths.is_uniform && shortest < longest)
        JSON_ADD_NUMBERS(spread, {"min", shortest}, {"max", longest});
    else if (lengths.stddev > length_tolerance * mean && lengths.min <= mean && lengths.max >= mean)
        JSON_ADD_NUMBERS(spread, {"mean", mean}, {"stddev", lengths.stddev},
                         {"min", fmax(floor(lengths.min), 1)}, {"max", ceil(lengths.max)});
    if (spread->child)
        set_text(arena, run, key, json_print(arena, spread, false));
    else
        set_number(arena, run, key, round(mean));
}

/* Gaps of a gamma distribution deviate by their mean over the root of its shape. */
static void set_arrivals(Arena *arena, MeasuredRun *run, double shape) {
    if (shape >= even_burstiness) {
        set_text(arena, run, "arrivals", "even");
    } else if (shape > 0 && shape < 1) {
        set_text(arena, run, "arrivals", "bursty");
        set_number(arena, run, "burstiness", fmin(1 / sqrt(shape), 30));
    }
}

static void set_load(Arena *arena, MeasuredRun *run, double burstiness) {
    const StatedRequests *requests = run->requests;
    if (requests->clients > 0) {
        set_number(arena, run, "concurrency", requests->clients);
    } else if (requests->rate_per_s > 0) {
        set_number(arena, run, "rate_per_s", requests->rate_per_s);
        set_arrivals(arena, run, burstiness);
    } else if (requests->has_load) {
        set_number(arena, run, "count", requests->count);
    }
}

/* Settings take effect in order, so the workload's own are cleared first. */
static void replace_requests(Arena *arena, const Benchmark *benchmark, MeasuredRun *run) {
    static const char *const load_keys[] = {"concurrency", "rate_per_s", "arrivals", "burstiness"};
    const StatedRequests *requests = run->requests;
    for (size_t i = 0; requests->has_load && i < COUNT_OF(load_keys); i++)
        set_text(arena, run, load_keys[i], NULL);
    if (requests->has_load || requests->count > 0) {
        set_text(arena, run, "duration", NULL);
        set_text(arena, run, "measure", "whole");
    }
    if (requests->count > 0)
        set_number(arena, run, "count", requests->count);
    if (requests->input_tokens > 0 || requests->output_tokens > 0)
        set_text(arena, run, "trace", NULL);
    set_lengths(arena, run, "input_tokens", requests->input_tokens, benchmark->input);
    set_lengths(arena, run, "output_tokens", requests->output_tokens, benchmark->output);
}

static const char *load_words(Arena *arena, double clients, double rate_per_s) {
    return clients > 0      ? arena_printf(arena, "from %g clients", clients)
           : rate_per_s > 0 ? arena_printf(arena, "at %g a second", rate_per_s)
                            : "all at once";
}

static void note_load(const Measurements *file, const Benchmark *benchmark, const char *place,
                      const StatedRequests *requests) {
    const double *values = benchmark->values;
    bool has_lengths = requests->input_tokens > 0 && requests->output_tokens > 0;
    double under_way =
        values[BENCH_REQUESTS_PER_S] * request_time_s(values, requests->output_tokens);
    if (!requests->has_load)
        result_warn(
            file->result,
            "%s does not state its rate or its clients, so it is taken to have run with "
            "the workload's.%s",
            place,
            under_way > 0
                ? arena_printf(file->arena, " On average %.3g requests were under way.", under_way)
                : "");
    if (!has_lengths)
        result_warn(file->result,
                    "%s does not state the lengths of %s, so they are taken to be the workload's.",
                    place, requests->input_tokens > 0 ? "its answers" : "its requests");
    if (values[BENCH_CLIENTS] > 0 && values[BENCH_RATE] > 0 && isfinite(values[BENCH_RATE]))
        result_warn(file->result, "%s has both a rate and a limit on clients; the %s set its pace.",
                    place, requests->clients > 0 ? "clients" : "rate");
    cJSON *notes = json_member(file->result, "assumptions");
    if (notes && !file->wanted && requests->has_load && has_lengths)
        json_append_text(
            notes,
            "%s is simulated as it ran: requests come %s, with %.0f tokens in and %.0f "
            "out%s.",
            place, load_words(file->arena, requests->clients, requests->rate_per_s),
            requests->input_tokens, requests->output_tokens,
            benchmark->input.max > 0 || benchmark->input.is_uniform
                ? " on average"
                : ". It gives only those means, so every request has them");
}

bool benchmark_add_load(const Measurements *file, const Benchmark *benchmark, const char *place,
                        MeasuredRun *run, Error *err) {
    for (int i = 0; i < BENCH_OUTPUT_PER_S; i++)
        if (benchmark->values[i] < 0)
            return BAD_MEASUREMENT(err, run->origin,
                                   "a count or a rate is negative; save the result again");
    if (benchmark->follows_trace) {
        result_warn(file->result,
                    "%s replayed a trace, which must also be the workload's requests.trace.",
                    place);
        return true;
    }
    StatedRequests requests = requests_of(benchmark);
    run->requests = arena_copy(file->arena, &requests, 1, sizeof requests);
    if (!file->wanted)
        replace_requests(file->arena, benchmark, run);
    set_load(file->arena, run, benchmark->values[BENCH_BURSTINESS]);
    note_load(file, benchmark, place, &requests);
    return true;
}

static bool check_length(const MeasuredRun *run, const char *key, double stated, double own,
                         Error *err) {
    return stated == 0 || fabs(stated - own) <= length_tolerance * stated ||
           BAD_MEASUREMENT(err, run->origin,
                           "its requests had %.0f %s, but the workload's have %.0f; add --set "
                           "workload.requests.%s=%.0f, or give it to `prerun calibrate`",
                           stated, key, own, key, stated);
}

bool benchmark_check_requests(const Measurements *file, const MeasuredRun *run,
                              const Workload *workload, Error *err) {
    const StatedRequests *stated = run->requests;
    if (!stated)
        return true;
    const RequestPlan *own = &workload->serving->requests;
    if (stated->has_load && ((stated->clients > 0) != (own->concurrency > 0) ||
                             (stated->rate_per_s > 0) != (own->rate_per_s > 0)))
        return BAD_MEASUREMENT(
            err, run->origin,
            "its requests came %s, but the workload's come %s; add --set "
            "workload.requests.concurrency=%g --set workload.requests.rate_per_s=%s, or give it to "
            "`prerun calibrate`",
            load_words(file->arena, stated->clients, stated->rate_per_s),
            load_words(file->arena, own->concurrency, own->rate_per_s), stated->clients,
            stated->rate_per_s > 0 ? arena_printf(file->arena, "%g", stated->rate_per_s) : "null");
    if (stated->count > 0 && own->count == 0 && !own->trace_path)
        result_warn(file->result,
                    "%s: a benchmark's start and end count in its figures, and the workload's load "
                    "has neither. Give it workload.requests.count to match.",
                    file->path);
    return check_length(run, "input_tokens", stated->input_tokens, own->input.mean, err) &&
           check_length(run, "output_tokens", stated->output_tokens, own->output.mean, err);
}
