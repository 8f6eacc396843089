#include "analysis/scale/serving/load_curve.h"

#include <math.h>
#include <string.h>

#include "analysis/measurements/benchmarks/load.h"
#include "analysis/measurements/formats.h"

static bool add_run(const Measurements *file, const MeasuredRun *run, const LoadCurve *curve,
                    MeasuredList *out, Error *err) {
    const char *load_key =
        curve->open ? "workload.requests.rate_per_s" : "workload.requests.concurrency";
    const Cell *load = run->load.text ? &run->load : measured_setting(run, load_key);
    if (run->readings.count == 0)
        return true;
    if (!load)
        return BAD_MEASUREMENT(err, run->origin, "it has no load; with --load, add that column");
    if (run->gpus != 0 && run->gpus != curve->gpus)
        return BAD_MEASUREMENT(err, run->origin,
                               "it ran on %d GPUs, but --load sweeps %d; leave it out, or change "
                               "--gpus",
                               run->gpus, curve->gpus);
    for (size_t i = 0; i < run->settings.count; i++)
        if (&run->settings.items[i] != load)
            column_warn_unused(file, run->settings.items[i].column);
    for (size_t m = 0; m < MAX_METRICS; m++) {
        double value = measured_value(run, curve->metrics[m].key);
        if (value > 0)
            *LIST_PUSH(file->arena, out) = (Measured){load->number, m, value, run->origin.where};
    }
    return measured_check_load(run, load, err);
}

static bool read_measured(Arena *arena, const ScaleQuestion *question, const LoadCurve *curve,
                          cJSON *result, MeasuredList *out, Error *err) {
    const char *path = question->measured_path;
    static const char *const wanted[] = {
        "gpus",   "load",  "rate_per_s", "concurrency", "output_tokens_per_s",
        "ttft_s", "itl_s", "e2e_s",      NULL};
    Measurements file = {arena, path, &serving_kind, wanted, .result = result};
    if (!measurements_read(&file, err))
        return false;
    for (size_t i = 0; i < file.runs.count; i++)
        if (!benchmark_check_requests(&file, &file.runs.items[i], question->first.workload, err) ||
            !add_run(&file, &file.runs.items[i], curve, out, err))
            return false;
    return out->count > 0 ||
           BAD_INPUT(err, path, NULL,
                     "there is no measurement; with --load, give the columns load and any of "
                     "output_tokens_per_s, ttft_s, itl_s and e2e_s");
}

static bool insert_load(LoadCurve *curve, double load, Error *err) {
    size_t at = 0;
    while (at < curve->count && curve->loads[at] < load)
        at++;
    if (at < curve->count && curve->loads[at] == load)
        return true;
    if (curve->count == MAX_CURVE_POINTS)
        return BAD_INPUT(err, NULL, "--load", "list at most %d loads, measured ones included",
                         MAX_CURVE_POINTS);
    if (!curve->open && load != floor(load))
        return BAD_INPUT(err, NULL, "--load",
                         "%g is no whole number of clients; to sweep rates of arrival, give the "
                         "workload a requests.rate_per_s",
                         load);
    memmove(&curve->loads[at + 1], &curve->loads[at], (curve->count++ - at) * sizeof(double));
    curve->loads[at] = load;
    return true;
}

static bool run_loads(Arena *arena, const ScaleQuestion *question, LoadCurve *curve, Error *err) {
    Case cases[MAX_CURVE_POINTS];
    for (size_t i = 0; i < curve->count; i++) {
        cases[i] = question->c;
        cases[i].gpus = curve->gpus;
        if (!fleet_adapt(arena, question, curve->loads[i], &cases[i], err))
            return false;
    }
    CaseResult results[MAX_CURVE_POINTS];
    Response *responses = ARENA_ARRAY(arena, Response, curve->count);
    Design design = {question->runner, curve->metrics, MAX_METRICS, .quick = question->quick};
    if (!responses_simulate(&design, arena, cases, curve->count, results, responses, err))
        return false;
    for (size_t i = 0; i < curve->count; i++)
        if (!(curve->runs[i] = results[i].run))
            return case_failure(&results[i], err);
    curve->curve = (Curve){responses, curve->count, curve->metrics, MAX_METRICS,
                           .calibration = question->first.calibration};
    curve_suit(arena, &curve->curve, &question->first);
    return true;
}

/* Throughput tells of an open loop's capacity only where it falls short of the arrivals. */
static void observe(Arena *arena, LoadCurve *curve, size_t point, MeasuredList *measured) {
    for (size_t i = 0; curve->open && i < measured->count; i++) {
        Measured *one = &measured->items[i];
        if (one->at != curve->loads[point] || one->metric != FLEET_RATE)
            continue;
        one->value /= curve->runs[point]->requests.output_tokens;
        one->at = one->value > 0.85 * one->at ? NAN : one->at;
    }
    curve_observe(arena, &curve->curve, point, curve->loads[point], measured);
}

bool load_curve_simulate(Arena *arena, const ScaleQuestion *question, int gpus, cJSON *result,
                         LoadCurve *out, Error *err) {
    *out = (LoadCurve){.gpus = gpus,
                       .open = question->first.workload->serving->requests.rate_per_s > 0};
    memcpy(out->metrics, fleet_metrics, sizeof out->metrics);
    if (out->open)
        out->metrics[FLEET_RATE].figure = RUN_FIGURE(capacity_requests_per_s);
    MeasuredList readings = {0};
    bool ok =
        !question->measured_path || read_measured(arena, question, out, result, &readings, err);
    for (size_t i = 0; ok && i < question->load_count; i++)
        ok = insert_load(out, question->loads[i], err);
    for (size_t i = 0; ok && i < readings.count; i++)
        ok = insert_load(out, readings.items[i].at, err);
    if (!ok || !run_loads(arena, question, out, err))
        return false;
    for (size_t i = 0; i < out->count; i++) {
        observe(arena, out, i, &readings);
        out->loads[i] =
            out->open ? out->runs[i]->requests.rate_per_s : out->runs[i]->requests.concurrency;
    }
    out->ensemble =
        ensemble_draw(arena, luck_new(arena, question->c.seed, BAND_DRAWS), &out->curve);
    return true;
}
