/* Measured runs of the workload as cases to simulate. */
#include <math.h>

#include "analysis/calibrate/sources.h"
#include "analysis/measurements/possible.h"
#include "analysis/scale/serving/fleet.h"

/* Grows the work of *c, which holds on `base_gpus`, to its own GPUs as `scale` does. A fleet's
 * `load` stands for the workload's own when it is above 0. */
static bool grow(const Evidence *evidence, int base_gpus, double load, Case *c, Error *err) {
    ScaleQuestion scaling = {evidence->question->runner, *c, &base_gpus, 1, .weak = true};
    double work = 1;
    return scale_prepare(&scaling, err) &&
           (load > 0 ? fleet_adapt(evidence->arena, &scaling, load, c, err)
                     : scaling.rule->adapt(evidence->arena, &scaling, c, &work, err));
}

static bool run_case(const Evidence *evidence, const Measurements *file, const MeasuredRun *run,
                     int base_gpus, Case *c, Error *err) {
    *c = evidence->question->c;
    c->gpus = run->gpus > 0 ? run->gpus : c->gpus;
    if (c->gpus == 0)
        return BAD_MEASUREMENT(err, run->origin,
                               "it does not say how many GPUs ran; add gpus to it, or pass --gpus");
    if (evidence->question->weak && run->gpus > 0 &&
        !measured_setting(run, "workload.global_batch") && !grow(evidence, base_gpus, 0, c, err))
        return false;
    if (run->load.text && !scale_rules[file->kind->id].sweep_load)
        result_warn(file->result, "%s: load is not used: only a serving workload has one.",
                    file->path);
    else if (run->load.text && !(measured_check_load(run, &run->load, err) &&
                                 grow(evidence, c->gpus, run->load.number, c, err)))
        return false;
    for (size_t i = 0; i < run->settings.count; i++) {
        const Cell *cell = &run->settings.items[i];
        if (!(isnan(cell->number)
                  ? case_set(file->arena, c, cell->set_key, cell->text, err)
                  : case_set_number(file->arena, c, cell->set_key, cell->number, err)))
            return false;
    }
    return true;
}

/* At one throughput, TTFT differs severalfold between a rate and clients that start together. */
static double noise_of(const MeasuredRun *run, const Figure *figure) {
    static const double severalfold = 1;
    bool is_open = run->requests && run->requests->is_inferred && figure == figure_named("ttft_s");
    return is_open ? severalfold : figure->noise;
}

static bool add_run(Evidence *evidence, const Measurements *file, const MeasuredRun *run,
                    int base_gpus, Error *err) {
    Case c;
    if (!run_case(evidence, file, run, base_gpus, &c, err))
        return false;
    if (run->readings.count == 0)
        return true;
    const Experiment *experiment =
        evidence_experiment(evidence, EXPERIMENT_WORKLOAD, c, run->origin, err);
    if (!experiment)
        return false;
    measured_check_model(file, run, experiment->prepared.workload);
    for (size_t i = 0; i < run->readings.count; i++) {
        const Figure *figure = run->readings.items[i].figure;
        Measurement measurement = {.experiment = experiment,
                                   .name = figure->key,
                                   .figure = figure,
                                   .value = run->readings.items[i].value,
                                   .noise = noise_of(run, figure),
                                   .origin = run->origin};
        if (!evidence_add(evidence, measurement, err))
            return false;
    }
    return true;
}

static bool gives_its_work(const MeasuredRun *run) {
    for (const char *const *key = scale_grown_keys; *key; key++)
        if (measured_setting(run, *key))
            return true;
    return run->load.text != NULL;
}

/* Says what batch or load the runs of a file were simulated with. */
static bool note_work(const CalibrateQuestion *question, const Measurements *file, int base_gpus,
                      Error *err) {
    const Case *c = &question->c;
    ScaleQuestion scaling = {question->runner, *c, &base_gpus, .count_count = 1};
    if (!scale_prepare(&scaling, err))
        return false;
    const char *work = scaling.rule->work;
    if (!work)
        return true; /* each rank keeps its work either way */
    cJSON *notes = json_member(file->result, "assumptions");
    if (question->weak)
        json_append_text(notes,
                         "%s: the workload's %s holds on %d GPU%s%s, and grows with the GPUs.",
                         file->path, work, base_gpus, base_gpus == 1 ? "" : "s",
                         c->gpus > 0 ? "" : " (the smallest count; --gpus names another)");
    else
        json_append_text(notes,
                         "%s: every count has the workload's %s. If it grew with the GPUs, pass "
                         "--weak.",
                         file->path, work);
    return true;
}

bool evidence_add_runs(Evidence *evidence, const Measurements *file, Error *err) {
    const CalibrateQuestion *question = evidence->question;
    if (file->runs.count > 0 && !file->kind)
        return BAD_INPUT(err, file->path, NULL,
                         "these are measurements of a job; say which with --workload");
    int smallest = INT32_MAX, largest = 0;
    bool all_give_work = true;
    for (size_t i = 0; i < file->runs.count; i++) {
        int gpus = file->runs.items[i].gpus;
        smallest = gpus > 0 && gpus < smallest ? gpus : smallest;
        largest = gpus > largest ? gpus : largest;
        all_give_work &= gives_its_work(&file->runs.items[i]);
    }
    int base_gpus = question->c.gpus > 0 ? question->c.gpus : smallest;
    for (size_t i = 0; i < file->runs.count; i++)
        if (!add_run(evidence, file, &file->runs.items[i], base_gpus, err))
            return false;
    return all_give_work || largest <= (question->weak ? 0 : smallest) ||
           note_work(question, file, base_gpus, err);
}
