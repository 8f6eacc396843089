#include "analysis/calibrate/calibrate.h"

#include <math.h>

#include "analysis/band/quantiles.h"
#include "analysis/calibrate/fit.h"
#include "analysis/calibrate/job.h"
#include "analysis/calibrate/problem.h"
#include "analysis/calibrate/sources.h"
#include "analysis/calibrate/trace/lesson.h"
#include "analysis/kit/folder.h"
#include "analysis/kit/results.h"
#include "analysis/measurements/benchmarks/load.h"
#include "analysis/measurements/formats.h"
#include "base/files/path.h"

/* A parameter is determined when the data leave at most this share of its prior spread. */
static const double determined_share = 0.6;
static const double least_workload_error = 0.01;
/* A job's collectives compete with its kernels and wait for its host, as a benchmark's do not. So
 * benchmarks alone leave at least these shares of the network's variances. */
static const double benchmark_bandwidth_variance = 0.1, benchmark_latency_variance = 0.3;
/* In standard deviations: a row that fits badly, and a parameter that looks like a fault. */
static const double poor_fit = 4, far_from_prior = 4;

static const char *const cheapest_measurements[TUNING_COUNT] = {
    [TUNING_GEMM_SPEED] = "forward and backward times",
    [TUNING_ATTENTION_SPEED] = "step times at two values of seq_len",
    [TUNING_MEMORY_SPEED] = "the optimizer's time, or ITL and a short prompt's TTFT",
    [TUNING_HOST_TIME] = "step times at a very small batch",
    [TUNING_SCALE_UP_BANDWIDTH] = "all-reduce on 1 node, 8 B to 4 GiB",
    [TUNING_NETWORK_BANDWIDTH] = "all-reduce on 4+ nodes, 8 B to 4 GiB",
    [TUNING_SCALE_UP_LATENCY] = "all-reduce on 1 node, from 8 B",
    [TUNING_NETWORK_LATENCY] = "all-gather on 4+ nodes, from 1 KiB",
    [TUNING_HOP_DELAY] = "FSDP step times on 2 nodes and on 16+",
    [TUNING_OVERLAP_SLOWDOWN] = "backward times on 1 node and on 4",
    [TUNING_POWER] = "mean GPU power",
};

/* Those whose measurement depends least on the others come first. */
static const TuningKey easiest_to_isolate[] = {TUNING_SCALE_UP_BANDWIDTH, TUNING_SCALE_UP_LATENCY,
                                               TUNING_NETWORK_BANDWIDTH,  TUNING_NETWORK_LATENCY,
                                               TUNING_MEMORY_SPEED,       TUNING_HOST_TIME,
                                               TUNING_ATTENTION_SPEED,    TUNING_OVERLAP_SLOWDOWN,
                                               TUNING_GEMM_SPEED,         TUNING_HOP_DELAY};

static bool add_measurements(Evidence *evidence, const Measurements *file, Error *err) {
    return evidence_add_collectives(evidence, file, err) &&
           evidence_add_probes(evidence, file, err) && evidence_add_runs(evidence, file, err);
}

static bool add_kit(Evidence *evidence, const Measurements *folder, Error *err) {
    KitResults results;
    bool ok = kit_read_results(folder, &results, err);
    for (size_t i = 0; ok && i < results.count; i++)
        ok = add_measurements(evidence, &results.items[i], err);
    return ok;
}

/* Nothing is stated by a workload that only a run's own settings complete. */
static StatedRequests workload_requests(const Evidence *evidence) {
    const CalibrateQuestion *question = evidence->question;
    PreparedCase prepared;
    return case_prepare(question->runner->memo, &question->c, &prepared, &(Error){0})
               ? benchmark_requests_of(prepared.workload)
               : (StatedRequests){0};
}

static bool add_file(Evidence *evidence, const char *path, Error *err) {
    bool is_kit = kit_recognise(evidence->arena, path);
    if (!is_kit && path_exists(path) && recording_recognise(path))
        return evidence_add_trace(evidence, path, err);
    Source workload = evidence->question->c.workload;
    Measurements file = {.arena = evidence->arena,
                         .path = path,
                         .result = evidence->result,
                         .gpus = evidence->question->c.gpus};
    size_t before = evidence->measurements.count;
    if (workload.json && !workload_kind(file.arena, workload, &file.kind, err))
        return false;
    StatedRequests requests = file.kind && file.kind->id == KIND_SERVING
                                  ? workload_requests(evidence)
                                  : (StatedRequests){0};
    file.requests = &requests;
    return (is_kit ? add_kit(evidence, &file, err)
                   : measurements_read(&file, err) && add_measurements(evidence, &file, err)) &&
           (evidence->measurements.count > before ||
            BAD_INPUT(err, path, NULL,
                      "it holds no measurement that can be used; give a table such as "
                      "gpus,step_time_s, a job's or a benchmark's output, or a trace"));
}

/* The workload is read run by run, since a run's own settings may be what completes it. */
static bool gather(Evidence *evidence, Error *err) {
    const CalibrateQuestion *question = evidence->question;
    Case cluster = question->c;
    cluster.workload = (Source){0};
    if (!case_prepare(question->runner->memo, &cluster, &evidence->cluster, err))
        return false;
    for (size_t i = 0; i < question->paths.count; i++)
        if (!add_file(evidence, question->paths.items[i], err))
            return false;
    return evidence_check_together(evidence, err);
}

static double log_error(const Evidence *evidence, const double *simulated, size_t measurement) {
    return log(simulated[measurement] / evidence->measurements.items[measurement].value);
}

static bool tells_of(const Evidence *evidence, const Fit *fit, size_t measurement, TuningKey key) {
    return fabs(fit->sensitivities[measurement][key]) *
               tuning_prior_spread(&fit->calibration.doubt, key) >
           evidence->measurements.items[measurement].noise / 2;
}

static void note_network(const Evidence *evidence, const Calibration *prior, const Fit *fit,
                         Calibration *calibration) {
    const TuningKey keys[] = {TUNING_NETWORK_BANDWIDTH, TUNING_NETWORK_LATENCY, TUNING_HOP_DELAY};
    const double floors[] = {benchmark_bandwidth_variance, benchmark_latency_variance, 0};
    for (size_t k = 0; k < COUNT_OF(keys); k++) {
        bool in_a_job = false;
        for (size_t i = 0; i < evidence->measurements.count; i++) {
            const Experiment *experiment = evidence->measurements.items[i].experiment;
            int gpus = experiment->prepared.c.gpus;
            if (!tells_of(evidence, fit, i, keys[k]))
                continue;
            in_a_job |= experiment->kind != EXPERIMENT_COLLECTIVE;
            calibration->network_gpus =
                gpus > calibration->network_gpus ? gpus : calibration->network_gpus;
        }
        double *variance = &calibration->covariance[keys[k]][keys[k]];
        if (!in_a_job)
            *variance = fmax(*variance, fmin(floors[k], prior->covariance[keys[k]][keys[k]]));
    }
}

/* What is left of the error in the workload's times, where any were measured. */
static void note_workload(const Evidence *evidence, const Fit *fit, Calibration *calibration) {
    double squares = 0, weights = 0;
    for (size_t i = 0; i < evidence->measurements.count; i++) {
        const Measurement *measurement = &evidence->measurements.items[i];
        const Experiment *experiment = measurement->experiment;
        if (experiment->kind == EXPERIMENT_COLLECTIVE || experiment->kind == EXPERIMENT_PROBE ||
            (experiment->kind == EXPERIMENT_TRACE && evidence->teacher.job) ||
            tells_of(evidence, fit, i, TUNING_POWER) || measurement->figure->part == OF_OPTIMIZER)
            continue;
        const Case *c =
            experiment->kind == EXPERIMENT_TRACE ? &experiment->prepared.c : &evidence->question->c;
        calibration->workload = calibration_digest(evidence->arena, c->workload.json);
        squares += pow(log_error(evidence, fit->after, i) / measurement->noise, 2);
        weights += pow(measurement->noise, -2);
    }
    if (weights > 0)
        calibration->workload_error = fmin(fmax(sqrt(squares / weights), least_workload_error), 1);
}

static const char *telling_measurement(const Rival *rival) {
    const TuningKey *key = easiest_to_isolate;
    while (*key != rival->cleared && *key != rival->blamed)
        key++;
    return cheapest_measurements[*key];
}

static void add_rivals(const Fit *fit, cJSON *result) {
    cJSON *list = cJSON_AddArrayToObject(result, "rivals");
    for (size_t i = 0; i < fit->rivals.count; i++) {
        const Rival *rival = &fit->rivals.items[i];
        cJSON *entry = json_append_object(list);
        cJSON_AddStringToObject(entry, "name", tuning_keys[rival->blamed]);
        cJSON_AddNumberToObject(entry, "value", rival->values[rival->blamed]);
        cJSON_AddStringToObject(entry, "instead_of", tuning_keys[rival->cleared]);
        cJSON_AddStringToObject(entry, "measurement", telling_measurement(rival));
    }
    const Rival *likeliest = fit->rivals.items;
    if (likeliest)
        result_warn(result,
                    "The data cannot tell %s at %.2f, which was saved, from %s at %.2f%s. To tell, "
                    "calibrate again with these files and %s.",
                    tuning_keys[likeliest->cleared],
                    tuning_value(&fit->calibration.tuning, likeliest->cleared),
                    tuning_keys[likeliest->blamed], likeliest->values[likeliest->blamed],
                    fit->rivals.count > 1 ? ", nor from the other causes listed" : "",
                    telling_measurement(likeliest));
}

static void add_parameter(const Calibration *prior, const Fit *fit, TuningKey key, cJSON *result) {
    double before = tuning_value(&prior->tuning, key),
           after = tuning_value(&fit->calibration.tuning, key);
    double prior_spread = tuning_prior_spread(&prior->doubt, key);
    double left = sqrt(fmax(fit->calibration.covariance[key][key], 0));
    double low = after * exp(-1.645 * left * prior_spread),
           high = after * exp(1.645 * left * prior_spread);
    const char *needed = NULL;
    for (size_t i = 0; i < fit->rivals.count; i++) {
        const Rival *rival = &fit->rivals.items[i];
        low = fmin(low, rival->values[key]);
        high = fmax(high, rival->values[key]);
        if (!needed && (key == rival->cleared || key == rival->blamed))
            needed = telling_measurement(rival);
    }
    if (!needed &&
        (left > determined_share || log(high / low) > 2 * 1.645 * determined_share * prior_spread))
        needed = cheapest_measurements[key];
    cJSON *entry = json_append_object(json_member(result, "parameters"));
    cJSON_AddStringToObject(entry, "name", tuning_keys[key]);
    JSON_ADD_NUMBERS(entry, {"before", before}, {"after", after}, {"low", low}, {"high", high},
                     {"spread_left", left});
    cJSON_AddBoolToObject(entry, "determined", !needed);
    if (needed) {
        cJSON_AddStringToObject(entry, "measurement", needed);
        json_append_text(json_member(result, "undetermined"), "%s", tuning_keys[key]);
    }
    if (after > 0 && fabs(log(after)) > far_from_prior * prior_spread)
        result_warn(
            result,
            "%s is %.2f times its preset, far outside the usual range: look for a fault, or "
            "for a workload or platform that is not the one measured.",
            tuning_keys[key], after);
}

static double median_error(const Evidence *evidence, const double *simulated) {
    double *errors = ARENA_ARRAY(evidence->arena, double, evidence->measurements.count);
    for (size_t i = 0; i < evidence->measurements.count; i++)
        errors[i] = fabs(expm1(log_error(evidence, simulated, i)));
    return median_of(errors, evidence->measurements.count);
}

static void add_residuals(const Evidence *evidence, const Fit *fit, cJSON *result) {
    cJSON *list = cJSON_AddArrayToObject(result, "residuals");
    size_t poor = 0;
    for (size_t i = 0; i < evidence->measurements.count; i++) {
        const Measurement *measurement = &evidence->measurements.items[i];
        cJSON *entry = json_append_object(list);
        cJSON_AddStringToObject(entry, "file", measurement->origin.file);
        cJSON_AddStringToObject(entry, "name", measurement->name);
        if (measurement->figure)
            cJSON_AddStringToObject(entry, "figure", run_figure_path(measurement->figure->in_run));
        else
            json_add_text(entry, "figure", "results.%zu.time_s", measurement->size_index);
        JSON_ADD_NUMBERS(entry, {"gpus", measurement->experiment->prepared.c.gpus},
                         {"measured", measurement->value}, {"before", fit->before[i]},
                         {"after", fit->after[i]},
                         {"error_before", expm1(log_error(evidence, fit->before, i))},
                         {"error_after", expm1(log_error(evidence, fit->after, i))});
        poor += fabs(log_error(evidence, fit->after, i)) > poor_fit * measurement->noise;
    }
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, "median_error"),
                     {"before", median_error(evidence, fit->before)},
                     {"after", median_error(evidence, fit->after)});
    if (poor > 0)
        result_warn(
            result,
            "%zu of %zu measurements still fit badly: no setting of the parameters explains "
            "them together with the rest.",
            poor, evidence->measurements.count);
}

bool calibrate_answer(Arena *arena, const CalibrateQuestion *question, cJSON **result, Error *err) {
    Evidence evidence = {.arena = arena, .question = question, .result = result_new(arena)};
    cJSON_AddArrayToObject(evidence.result, "assumptions");
    Fit fit;
    if (!gather(&evidence, err))
        return false;
    const Calibration *prior = evidence.prior = job_prior(&evidence);
    Problem untaught = {0};
    if ((evidence.teacher.job && !problem_open(&untaught, &evidence, err)) ||
        !lesson_learn(&evidence, err) || !fit_tuning(&evidence, &fit, err))
        return false;
    fit.before = evidence.teacher.job ? untaught.at.figures : fit.before;
    const Platform *platform = evidence.cluster.platform;
    *result = evidence.result;
    cJSON_AddArrayToObject(*result, "parameters");
    cJSON_AddArrayToObject(*result, "undetermined");
    for (int key = 0; key < TUNING_COUNT; key++)
        add_parameter(prior, &fit, key, *result);
    add_rivals(&fit, *result);
    add_residuals(&evidence, &fit, *result);
    Calibration calibration = fit.calibration;
    calibration.device = platform->device_count > 0 ? platform->devices[0].name : NULL;
    note_network(&evidence, prior, &fit, &calibration);
    note_workload(&evidence, &fit, &calibration);
    job_note_own_part(&evidence, &calibration);
    cJSON *file = calibration_json(arena, &calibration);
    json_add_text(file, "description", "Fitted to %zu measurements on %s.",
                  evidence.measurements.count,
                  question->c.platform.file ? question->c.platform.file : "the platform");
    const cJSON *band = json_given(question->c.calibration.json, "band");
    if (band)
        json_add_copy(file, "band", band);
    json_add_copy(*result, "calibration", file);
    return true;
}
