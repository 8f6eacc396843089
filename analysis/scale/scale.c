#include "analysis/scale/scale.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/scale/benchmarks.h"
#include "analysis/scale/measured_file.h"
#include "analysis/scale/parts.h"
#include "run/title.h"

/* Below this efficiency at the last count, a curve with no knee gets a warning. */
static const double worrying_efficiency = 0.7;

static double middle_at(const Study *study, size_t point) {
    return ensemble_band(&study->ensemble, point, 0).mid;
}

static void add_point(const Study *study, const Knee *knee, size_t index, cJSON *entry) {
    const RunResult *run = study->points[index].run;
    const ScaleRule *rule = study->question->rule;
    cJSON_AddNumberToObject(entry, "gpus", study->points[index].gpus);
    band_add(entry, "efficiency", study_efficiency(study, index));
    study_add_bands(study, index, entry);
    /* A step's rates, moved to the middle of the band. */
    double faster = run->step_time_s / middle_at(study, index);
    if (isfinite(faster * run->mfu))
        cJSON_AddNumberToObject(entry, "mfu", faster * run->mfu);
    if (isfinite(faster * run->tokens_per_s))
        cJSON_AddNumberToObject(entry, "tokens_per_s", faster * run->tokens_per_s);
    cJSON_AddNumberToObject(entry, "knee_probability", knee->chances[index]);
    scale_add_causes(study, index, entry);
    json_add_members(entry, run->json, rule->run_keys ? rule->run_keys : "");
    if (rule->busy_share)
        cJSON_AddNumberToObject(entry, "busy_share", rule->busy_share(run));
    if (rule->add_bound)
        rule->add_bound(run, entry);
}

/* Those that are listed, or else the doublings. `fixed` is the workload's own layout, or NULL. */
static void add_points(const Study *study, const Knee *knee, const Study *fixed, bool listed,
                       cJSON *result) {
    cJSON *list = cJSON_AddArrayToObject(result, listed ? "points" : "doublings");
    for (size_t p = study->first; p <= study->target; p++) {
        const StudyPoint *point = &study->points[p];
        if (!point->on_path || point->listed != listed)
            continue;
        cJSON *entry = json_append_object(list);
        add_point(study, knee, p, entry);
        if (study->question->replan) {
            json_add_copy(entry, "set", point->set);
            cJSON_AddNumberToObject(entry, "open_layouts", point->open_layouts);
        }
        for (size_t f = 0; fixed && f < fixed->point_count; f++)
            if (fixed->points[f].on_path && fixed->points[f].gpus == point->gpus)
                cJSON_AddNumberToObject(entry, "speedup",
                                        middle_at(fixed, f) / middle_at(study, p));
    }
}

static int nearer(int gpus, int a, int b) {
    if (b == 0 || b == gpus)
        return a;
    return a == 0 || abs(b - gpus) < abs(a - gpus) ? b : a;
}

/* From the layout where it can tell, and else among the counts that were simulated. */
static int nearest_that_works(const Study *study, int gpus) {
    int nearest = 0;
    const ScaleRule *rule = study->question->rule;
    for (int direction = -1; rule->nearest_count && direction <= 1; direction += 2)
        nearest = nearer(gpus, nearest, rule->nearest_count(study->question, gpus, direction));
    for (size_t p = 0; p < study->point_count; p++)
        nearest = nearer(gpus, nearest, study->points[p].gpus);
    return nearest;
}

static void add_skipped(const Study *study, cJSON *result) {
    cJSON *list = cJSON_AddArrayToObject(result, "skipped");
    for (size_t i = 0; i < study->skipped.count; i++) {
        const StudyPoint *skipped = &study->skipped.items[i];
        if (skipped->measured)
            result_warn(result, "The measurement on %d GPUs was not used: %s", skipped->gpus,
                        skipped->why->message);
        if (!skipped->listed)
            continue;
        cJSON *entry = json_append_object(list);
        cJSON_AddNumberToObject(entry, "gpus", skipped->gpus);
        cJSON_AddStringToObject(entry, "reason", skipped->why->message);
        cJSON_AddNumberToObject(entry, "nearest_gpus", nearest_that_works(study, skipped->gpus));
    }
}

static void add_notes(const Study *study, cJSON *result) {
    for (size_t p = study->first; p <= study->target; p++)
        if (study->points[p].listed)
            result_adopt_warnings(result, study->points[p].run);
    cJSON_AddStringToObject(result, "band_basis",
                            study->question->rule->fitted
                                ? "ranges fitted to published scaling series"
                                : "ranges fitted to transformer training, and assumed here");
    result_adopt_assumptions(result, study->points[study->target].run);
}

static void add_study(const Study *study, const Study *fixed, cJSON *result) {
    Knee knee = knee_find(study);
    cJSON_AddStringToObject(result, "scaling", study->question->scaling);
    cJSON *metrics = cJSON_AddArrayToObject(result, "metrics");
    for (size_t m = 0; m < study->curve.metric_count; m++)
        json_append_text(metrics, "%s", study->curve.metrics[m].key);
    add_points(study, &knee, fixed, true, result);
    add_points(study, &knee, fixed, false, result);
    scale_add_knee(study, &knee, result);
    double efficiency = study_efficiency(study, study->target).mid;
    if (!knee.found && efficiency < worrying_efficiency * study_efficiency(study, study->first).mid)
        result_warn(result,
                    "There is no knee, but a steady decline leaves %.0f%% efficiency on %d GPUs.",
                    100 * efficiency, study->points[study->target].gpus);
    scale_add_benchmarks(study, &knee, result);
    scale_add_measured(study, result);
    scale_add_effects(study, result);
    add_skipped(study, result);
    add_notes(study, result);
    if (!fixed)
        return;
    cJSON *comparison = cJSON_AddObjectToObject(result, "fixed_layout");
    knee = knee_find(fixed);
    add_points(fixed, &knee, NULL, true, comparison);
    scale_add_knee(fixed, &knee, comparison);
}

static bool make_study(Arena *arena, const ScaleQuestion *question, const MeasuredList *measured,
                       Study *out, Error *err) {
    if (!study_simulate(arena, question, measured, out, err))
        return false;
    study_draw(out, arena, luck_new(arena, question->c.seed, BAND_DRAWS), measured);
    return true;
}

static bool scale_gpus(Arena *arena, const ScaleQuestion *question, Counts *ran, cJSON *result,
                       Error *err) {
    MeasuredList measured;
    Study study, fixed;
    ScaleQuestion own_layout = *question;
    own_layout.replan = false;
    if (!scale_read_measured(arena, question, &measured, result, err) ||
        !make_study(arena, question, &measured, &study, err))
        return false;
    /* The workload's own layout need not run anywhere. */
    bool compares = question->replan && make_study(arena, &own_layout, &measured, &fixed, err);
    if (question->replan && !compares && err->status == STATUS_FAILED)
        return false;
    add_study(&study, compares ? &fixed : NULL, result);
    for (size_t p = 0; p < study.point_count; p++)
        if (study.points[p].listed)
            *LIST_PUSH(arena, ran) = study.points[p].gpus;
    return true;
}

bool scale_answer(Arena *arena, const ScaleQuestion *question, cJSON **result, Error *err) {
    const ScaleRule *rule = question->rule;
    if (question->replan && !rule->replans)
        return BAD_INPUT(err, NULL, "--replan",
                         "only a training workload can be re-planned here; "
                         "for serving, run prerun plan at each count");
    if (question->replan && question->measured_path)
        return BAD_INPUT(
            err, NULL, "--replan",
            "--measured times belong to one layout; pass them to prerun calibrate, and "
            "use its file with --calibration");
    Counts ran = {0};
    *result = result_new(arena);
    cJSON_AddStringToObject(*result, "workload", workload_title(arena, question->c.workload));
    if (question->c.platform.file)
        cJSON_AddStringToObject(*result, "platform", question->c.platform.file);
    return (question->load_count > 0 ? rule->sweep_load : scale_gpus)(arena, question, &ran,
                                                                      *result, err) &&
           (!rule->finish || rule->finish(arena, question, &ran, *result, err));
}
