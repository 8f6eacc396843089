#include "analysis/measurements/benchmarks/load.h"

#include <math.h>

#include "workloads/serving/workload.h"

/* Lengths this near each other are the same: a chat template alone adds a few percent. */
static const double length_tolerance = 0.05;
/* Gaps whose deviation is under half their mean are nearer to even than to Poisson. */
static const double even_burstiness = 4;
/* Clients idle at a run's start and end, and a rate's last requests draw it out: a run keeps at
 * least this share of its load. */
static const double least_kept_share = 0.8;
/* Clients that each send two requests keep half of them under way. More means one round. */
static const double one_round_share = 0.55;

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

/* Little's law: requests a second, times the time that each takes. NAN for what does not follow. */
typedef struct {
    double per_s, under_way;
} Pace;

/* Requests a second are printed with two decimals, so tokens tell them better. */
static Pace pace_of(const double *values, double output_tokens, double guessed_tokens) {
    double per_s = output_tokens > 0 && values[BENCH_OUTPUT_PER_S] > 0
                       ? values[BENCH_OUTPUT_PER_S] / output_tokens
                       : values[BENCH_REQUESTS_PER_S];
    if (output_tokens == 0)
        output_tokens = per_s > 0 ? values[BENCH_OUTPUT_PER_S] / per_s : guessed_tokens;
    if (!(per_s > 0) && output_tokens > 0)
        per_s = values[BENCH_OUTPUT_PER_S] / output_tokens;
    return (Pace){per_s, per_s * request_time_s(values, output_tokens)};
}

static bool is_kept(double kept, double load) {
    return kept >= least_kept_share * load && least_kept_share * kept <= load;
}

static bool explains_pace(const StatedRequests *own, Pace pace, double count) {
    return own->clients > 0      ? is_kept(pace.under_way, own->clients)
           : own->rate_per_s > 0 ? is_kept(pace.per_s, own->rate_per_s)
                                 : own->has_load && pace.under_way > one_round_share / 2 * count;
}

/* Clients hold the batch at the size that it had, whatever speed is tried. But they keep nearly a
 * whole number of requests under way, so a few and a part came at a rate. */
static void infer_load(const double *values, Pace pace, const StatedRequests *own,
                       StatedRequests *requests) {
    if (!(pace.under_way > 0 && pace.under_way <= MAX_REQUESTS) ||
        explains_pace(own, pace, requests->count))
        return;
    double clients = ceil(0.995 * pace.under_way);
    requests->has_load = requests->is_inferred = true;
    if (pace.under_way < 0.9 * clients && values[BENCH_RATE] != INFINITY)
        requests->rate_per_s = pace.per_s;
    else if (requests->count == 0 || pace.under_way <= one_round_share * requests->count)
        requests->clients = clients;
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

static void warn_of_load(const Measurements *file, const char *place, Pace pace,
                         const StatedRequests *requests) {
    Arena *arena = file->arena;
    if (requests->has_load)
        result_warn(
            file->result,
            "%s does not state its rate or its clients. On average %.3g requests were under "
            "way, so they are taken to have come %s, and its TTFT counts for little. Give "
            "the benchmark's JSON, or the workload the load that it had.",
            place, pace.under_way, load_words(arena, requests->clients, requests->rate_per_s));
    else
        result_warn(
            file->result,
            "%s does not state its rate or its clients, so it is taken to have run with "
            "the workload's.%s",
            place,
            pace.under_way > 0
                ? arena_printf(arena, " On average %.3g requests were under way.", pace.under_way)
                : "");
}

static void note_requests(const Measurements *file, const Benchmark *benchmark, const char *place,
                          const StatedRequests *requests) {
    const double *values = benchmark->values;
    bool has_lengths = requests->input_tokens > 0 && requests->output_tokens > 0;
    if (!has_lengths)
        result_warn(file->result,
                    "%s does not state the lengths of %s, so they are taken to be the workload's.",
                    place, requests->input_tokens > 0 ? "its answers" : "its requests");
    if (values[BENCH_CLIENTS] > 0 && values[BENCH_RATE] > 0 && isfinite(values[BENCH_RATE]))
        result_warn(file->result, "%s has both a rate and a limit on clients; the %s set its pace.",
                    place, requests->clients > 0 ? "clients" : "rate");
    cJSON *notes = json_member(file->result, "assumptions");
    if (notes && !file->wanted && requests->has_load && !requests->is_inferred && has_lengths)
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
    const StatedRequests *own = file->requests;
    Pace pace = pace_of(benchmark->values, requests.output_tokens, own ? own->output_tokens : 0);
    if (!requests.has_load) {
        if (own)
            infer_load(benchmark->values, pace, own, &requests);
        warn_of_load(file, place, pace, &requests);
    }
    run->requests = arena_copy(file->arena, &requests, 1, sizeof requests);
    if (!file->wanted)
        replace_requests(file->arena, benchmark, run);
    set_load(file->arena, run, benchmark->values[BENCH_BURSTINESS]);
    note_requests(file, benchmark, place, &requests);
    return true;
}

StatedRequests benchmark_requests_of(const Workload *workload) {
    const RequestPlan *plan = &workload->serving->requests;
    return (StatedRequests){.has_load = !plan->trace_path,
                            .clients = plan->concurrency,
                            .rate_per_s = plan->rate_per_s,
                            .count = plan->count,
                            .input_tokens = plan->input.mean,
                            .output_tokens = plan->output.mean};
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
