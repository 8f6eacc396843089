#include "tests/support/training_fit.h"

#include <math.h>
#include <string.h>

#include "base/presets.h"
#include "base/units.h"
#include "tests/support/robust_fit.h"

const FittedKey fitted_keys[FITTED_KEY_COUNT] = {
    {"gemm_efficiency", true, NULL, 0.92, 0.7, 1.1, 0.05, 0.3, NULL},
    {"fp8_efficiency", true, NULL, 0.95, 0.6, 1.2, 0.05, 0, NULL},
    {"attention_efficiency", true, NULL, 0.9, 0.4, 1.5, 0.03, 0.05, NULL},
    {"pointwise_traffic", false, NULL, 1.2, 0.7, 4, 0.02, 0.03, NULL},
    {"overlap_slowdown", false, NULL, 0.15, 0.02, 0.6, 0.02, 0.03, NULL},
    {"hop_queue", false, "B", 2e6, 1e5, 8.4e6, 0.01, 0.02, NULL},
    {"launch_time", false, "s", 15e-6, 5e-6, 60e-6, 0.02, 0.03, NULL},
    {"step_overhead", false, "s", 0.01, 0.001, 0.1, 0.02, 0.03, NULL},
    {"expert_sync_time", false, "s", 1e-3, 1e-4, 5e-3, 0.02, 0, NULL},
    {"overlap_tp", false, NULL, 0.6, 0.1, 0.95, 0.02, 0, "megatron-core"},
    {"sharded_traffic", false, NULL, 1, 1, 16, 0.002, 0, "megatron-2021"},
};

const char *const profile_names[PROFILE_COUNT] = {
    "megatron-2021",   "megatron-2023", "megatron-core", "pytorch-fsdp",
    "pytorch-compile", "pytorch-ddp",   "transformers",  "deepspeed"};

static int profile_index(const char *name) {
    int index = 0;
    while (index < PROFILE_COUNT - 1 && strcmp(profile_names[index], name) != 0)
        index++;
    return index;
}

static bool has_key(int profile, int key) {
    return !fitted_keys[key].only || strcmp(fitted_keys[key].only, profile_names[profile]) == 0;
}

static Quantity quantity_of(const FittedKey *key) {
    return !key->unit ? QUANTITY_NUMBER : key->unit[0] == 's' ? QUANTITY_DURATION : QUANTITY_BYTES;
}

bool profile_values_of_presets(Arena *arena, ProfileValues *out, Error *err) {
    for (int profile = 0; profile < PROFILE_COUNT; profile++) {
        const char *name = profile_names[profile];
        cJSON *json = NULL;
        if (!json_parse(arena, preset_text("software", name), name, &json, err))
            return false;
        for (int k = 0; k < FITTED_KEY_COUNT; k++) {
            const FittedKey *key = &fitted_keys[k];
            double *value = &out->values[profile][k];
            *value = json_number(json, key->name);
            if (key->unit && !quantity_parse(quantity_of(key), json_text(json, key->name), name,
                                             key->name, value, err))
                return false;
        }
    }
    return true;
}

static bool set_value(Arena *arena, PublishedRun *run, int k, double value, Error *err) {
    const FittedKey *key = &fitted_keys[k];
    return case_set(arena, &run->c, arena_printf(arena, "workload.software.%s", key->name),
                    arena_printf(arena, key->unit && key->unit[0] == 'B' ? "%.0f%s" : "%.4g%s",
                                 value, key->unit ? key->unit : ""),
                    err);
}

bool profile_values_apply(Arena *arena, const ProfileValues *values, PublishedRun *run,
                          Error *err) {
    for (int key = 0; key < FITTED_KEY_COUNT; key++)
        if (!set_value(arena, run, key, values->values[profile_index(run->software)][key], err))
            return false;
    return true;
}

bool published_runs_simulate(Arena *arena, const PublishedRuns *runs, Prediction **out,
                             Error *err) {
    Arena *scratch = arena_new();
    Case *cases = ARENA_ARRAY(scratch, Case, runs->count);
    CaseResult *results = ARENA_ARRAY(scratch, CaseResult, runs->count);
    for (size_t i = 0; i < runs->count; i++)
        cases[i] = runs->items[i].c;
    *out = ARENA_ARRAY(arena, Prediction, runs->count);
    bool ok = runner_run(&(Runner){0}, scratch, cases, runs->count, results, err);
    for (size_t i = 0; ok && i < runs->count; i++) {
        if (results[i].status != STATUS_OK)
            ok = FAILED(err, "%s: %s", runs->items[i].id, results[i].message);
        else
            (*out)[i] = (Prediction){json_number(results[i].json, "step_time_s"),
                                     cJSON_IsTrue(json_at(results[i].json, "memory.fits"))};
    }
    arena_free(scratch);
    return ok;
}

static double cost_of(int key, double value) {
    return fitted_keys[key].divides ? 1 / value : value;
}

/* Spares the simulations that a key cannot change. */
static bool key_matters(int key, const PublishedRun *run) {
    const char *name = fitted_keys[key].name;
    const cJSON *workload = run->c.workload.json;
    if (!has_key(profile_index(run->software), key) || strcmp(name, "step_overhead") == 0)
        return false;
    if (strcmp(name, "fp8_efficiency") == 0)
        return strcmp(json_text(workload, "precision"), "fp8") == 0;
    if (strcmp(name, "expert_sync_time") == 0)
        return json_number(workload, "model.experts") > 0;
    if (strcmp(name, "sharded_traffic") == 0)
        return json_number(workload, "parallel.zero") == 3;
    return true;
}

static bool measure_slopes(Arena *arena, Surrogate *surrogate, int key, Error *err) {
    PublishedRuns moved = {0};
    LIST(size_t) origins = {0};
    double factor = fitted_keys[key].divides ? 0.95 : fitted_keys[key].high < 1 ? 0.8 : 1.25;
    for (size_t i = 0; i < surrogate->runs->count; i++) {
        PublishedRun run = surrogate->runs->items[i];
        surrogate->slopes[i][key] = strcmp(fitted_keys[key].name, "step_overhead") == 0;
        if (!key_matters(key, &run))
            continue;
        if (!set_value(arena, &run, key,
                       factor * surrogate->centre.values[profile_index(run.software)][key], err))
            return false;
        *LIST_PUSH(arena, &moved) = run;
        *LIST_PUSH(arena, &origins) = i;
    }
    Prediction *predictions = NULL;
    if (!published_runs_simulate(arena, &moved, &predictions, err))
        return false;
    for (size_t i = 0; i < origins.count; i++) {
        size_t origin = origins.items[i];
        double centre = surrogate->centre.values[profile_index(moved.items[i].software)][key];
        surrogate->slopes[origin][key] =
            (predictions[i].step_time_s - surrogate->predictions[origin].step_time_s) /
            (cost_of(key, factor * centre) - cost_of(key, centre));
    }
    return true;
}

bool surrogate_build(Arena *arena, const PublishedRuns *runs, Surrogate *out, Error *err) {
    *out =
        (Surrogate){.runs = runs, .slopes = arena_alloc(arena, runs->count, sizeof *out->slopes)};
    Prediction *predictions = NULL;
    if (!profile_values_of_presets(arena, &out->centre, err) ||
        !published_runs_simulate(arena, runs, &predictions, err))
        return false;
    out->predictions = predictions;
    for (int key = 0; key < FITTED_KEY_COUNT; key++)
        if (!measure_slopes(arena, out, key, err))
            return false;
    return true;
}

double surrogate_step_time_s(const Surrogate *surrogate, const ProfileValues *values, size_t run) {
    int profile = profile_index(surrogate->runs->items[run].software);
    double centre_s = surrogate->predictions[run].step_time_s, seconds = centre_s;
    for (int key = 0; key < FITTED_KEY_COUNT; key++)
        seconds +=
            surrogate->slopes[run][key] * (cost_of(key, values->values[profile][key]) -
                                           cost_of(key, surrogate->centre.values[profile][key]));
    return fmax(seconds, centre_s / 10);
}

/* Parameters are the common values, then each profile's departures. */
static ProfileValues values_of(const Surrogate *surrogate, const double *parameters) {
    ProfileValues values = surrogate->centre;
    for (int profile = 0; profile < PROFILE_COUNT; profile++)
        for (int k = 0; k < FITTED_KEY_COUNT; k++) {
            const FittedKey *key = &fitted_keys[k];
            double own = key->own_pull > 0 ? parameters[(1 + profile) * FITTED_KEY_COUNT + k] : 1;
            if (has_key(profile, k))
                values.values[profile][k] = fmin(key->high, fmax(key->low, parameters[k] * own));
        }
    return values;
}

/* Each run's error, then its error against the first run of its scaling series. */
static void log_errors(void *context, const double *parameters, double *errors) {
    const Surrogate *surrogate = context;
    const PublishedRuns *runs = surrogate->runs;
    ProfileValues values = values_of(surrogate, parameters);
    for (size_t i = 0; i < runs->count; i++)
        errors[i] = log(surrogate_step_time_s(surrogate, &values, i) / runs->items[i].step_time_s);
    for (size_t i = 0; i < runs->count; i++)
        errors[runs->count + i] = errors[i] - errors[runs->items[i].series_first];
}

/* A source weighs as the root of its rows' count, up to what 25 rows do: a few rows say less than
 * many, but many rows of one cluster are not many clusters. */
static double *row_weights(Arena *arena, const PublishedRuns *runs, const char *left_out) {
    double *weights = ARENA_ARRAY(arena, double, 2 * runs->count);
    for (size_t i = 0; i < runs->count; i++) {
        const PublishedRun *run = &runs->items[i];
        if (run->grade == 'C' || (left_out && strcmp(run->source, left_out) == 0))
            continue;
        double rows = (double)published_runs_graded(runs, run->source);
        weights[i] = sqrt(fmin(rows, 25)) / 5 / rows;
        weights[runs->count + i] = run->series_first != i ? weights[i] : 0;
    }
    return weights;
}

ProfileValues surrogate_fit(Arena *arena, const Surrogate *surrogate, const char *left_out) {
    enum { COUNT = (1 + PROFILE_COUNT) * FITTED_KEY_COUNT };
    FitParameter parameters[COUNT];
    for (int i = 0; i < COUNT; i++) {
        const FittedKey *key = &fitted_keys[i % FITTED_KEY_COUNT];
        double start = key->prior > key->low ? key->prior : 1.1 * key->low;
        parameters[i] = i < FITTED_KEY_COUNT
                            ? (FitParameter){start, key->low, key->high, key->prior, key->pull}
                            : (FitParameter){1, 0.1, 10, 1, key->own_pull > 0 ? key->own_pull : 1};
    }
    robust_fit(arena, &(FitProblem){.parameters = parameters,
                                    .parameter_count = COUNT,
                                    .weights = row_weights(arena, surrogate->runs, left_out),
                                    .row_count = 2 * (int)surrogate->runs->count,
                                    .log_errors = log_errors,
                                    .context = (void *)surrogate});
    double fitted[COUNT];
    for (int i = 0; i < COUNT; i++)
        fitted[i] = parameters[i].value;
    return values_of(surrogate, fitted);
}

bool surrogate_leave_out(Arena *arena, const Surrogate *surrogate, PublishedRuns *out, Error *err) {
    *out = (PublishedRuns){0};
    ProfileValues values = {0};
    for (size_t i = 0; i < surrogate->runs->count; i++) {
        PublishedRun run = surrogate->runs->items[i];
        if (i == 0 || strcmp(run.source, surrogate->runs->items[i - 1].source) != 0)
            values = surrogate_fit(arena, surrogate, run.source);
        if (!profile_values_apply(arena, &values, &run, err))
            return false;
        *LIST_PUSH(arena, out) = run;
    }
    return true;
}
