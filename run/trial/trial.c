#include "run/trial/trial.h"

#include "run/notes.h"
#include "sim/blame.h"

const Device *trial_device(const Trial *trial, int rank) {
    const Platform *platform = trial->platform;
    return platform ? &platform->devices[platform_device_index(platform, trial->rank_gpus[rank])]
                    : NULL;
}

double trial_usd_per_hour(const Trial *trial) {
    double total = 0;
    for (int rank = 0; rank < trial->gpus; rank++)
        total += trial_device(trial, rank)->usd_per_hour;
    return total;
}

Queueing *trial_queueing(const Trial *trial, const Job *job) {
    return queueing_new(trial->arena, trial->fabric, &trial->tuning, job, trial->rank_gpus);
}

static const char *hop_delay_origin(const Trial *trial) {
    double variance = trial->calibration->covariance[TUNING_HOP_DELAY][TUNING_HOP_DELAY];
    bool is_scaled = trial->tuning.hop_delay != 1;
    /* A fit also moves what its measurements hardly tell; a value set by hand has no variance. */
    if (variance < 0.5 || (is_scaled && variance == 1))
        return "comes from the calibration";
    if (trial->platform->hop_delay_origin)
        return trial->platform->hop_delay_origin;
    return "is assumed, and differs severalfold between machines: calibrate on runs of yours, or "
           "set platform.hop_delay";
}

void trial_note_hop_delay(const Trial *trial, const Job *job, cJSON *result) {
    if (!trial->platform)
        return;
    Arena *arena = trial->arena;
    QueueingTotal total = queueing_total(trial_queueing(trial, job), 0);
    double delay_s = trial->platform->hop_delay_s * trial->tuning.hop_delay;
    if (total.hops > 0)
        note_add(result, "assumptions", NOTE_GENERAL,
                 "Each node that a data-parallel collective crosses delays it by %s. That adds %s "
                 "to rank 0's collectives in a step, before compute hides any of it. The delay %s.",
                 quantity_text(arena, QUANTITY_DURATION, delay_s),
                 quantity_text(arena, QUANTITY_DURATION, total.wait_s), hop_delay_origin(trial));
}

static Setup setup_for(const Trial *trial, const Job *job) {
    return (Setup){.main = {.job = job, .gpus = trial->rank_gpus},
                   .neighbours = trial->neighbours,
                   .neighbour_count = trial->neighbour_count,
                   .fabric = trial->fabric,
                   .scenario = trial->scenario,
                   .tuning = trial->tuning,
                   .seed = trial->c->seed,
                   .work = trial->work,
                   .detail_rank = trial->c->detail_rank};
}

bool trial_simulate(const Trial *trial, const Job *job, bool with_spans, Outcome *outcome,
                    Error *err) {
    Setup setup = setup_for(trial, job);
    setup.with_spans = with_spans || trial->c->timeline;
    setup.watch_links = !trial->c->skip_blame;
    return simulate_with_blame(trial->arena, &setup, !trial->c->skip_blame && !job->driver, outcome,
                               err);
}

bool trial_simulate_nominal(const Trial *trial, const Job *job, Outcome *outcome, Error *err) {
    Setup setup = setup_for(trial, job);
    Scenario uncapped = *trial->scenario;
    uncapped.power_cap_w = 0;
    setup.scenario = &uncapped;
    setup.without_contention = setup.without_stragglers = true;
    return simulate_with_blame(trial->arena, &setup, false, outcome, err);
}

void trial_describe_step(const Outcome *outcome, cJSON *result) {
    cJSON_AddNumberToObject(result, "step_time_s", outcome->time_s);
    cJSON *breakdown = cJSON_AddObjectToObject(result, "breakdown_s");
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        if ((cause != CAUSE_COMMUNICATION && cause != CAUSE_GARBAGE_COLLECTION) ||
            outcome->breakdown_s[cause] > 0)
            cJSON_AddNumberToObject(breakdown, cause_names[cause], outcome->breakdown_s[cause]);
    cJSON_AddStringToObject(result, "bottleneck", cause_names[main_cause(outcome)]);
}
