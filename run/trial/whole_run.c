#include "run/trial/whole_run.h"

#include <math.h>

#include "run/notes.h"
#include "run/trial/goodput.h"
#include "sim/scenario/placement.h"

int rented_gpus(const Platform *platform, const Scenario *scenario, int job_gpus) {
    bool in_segments = placement_keeps_domains(scenario->placement) && !scenario->nodes;
    double gpus = in_segments ? platform_occupied_gpus(platform, job_gpus) : job_gpus;
    if (scenario->has_failures)
        gpus += (double)platform->domain_gpus *
                fmax(exposure_of(&scenario->failures, platform, job_gpus).spare_domains, 0);
    return (int)fmin(gpus, 2.0 * MAX_FABRIC_GPUS);
}

static void scale_member(cJSON *object, const char *key, double factor) {
    cJSON *member = json_member(object, key);
    if (cJSON_IsNumber(member))
        cJSON_SetNumberHelper(member, member->valuedouble * factor);
}

/* Work that is done again draws as much as the first time, and the GPUs idle through the rest. */
static void add_lost_time(const Trial *trial, double goodput, cJSON *result) {
    cJSON *train = json_member(result, "train");
    double unbroken_s = json_number(train, "time_s"), wall_s = unbroken_s / goodput;
    double busy_share = goodput + json_number(result, "failures.lost_share.lost_work");
    double idle_w = 0;
    for (int rank = 0; rank < trial->gpus; rank++)
        idle_w += trial_device(trial, rank)->idle_w;
    json_put_number(train, "energy_j",
                    json_number(train, "energy_j") * busy_share / goodput +
                        idle_w * wall_s * (1 - busy_share));
    scale_member(train, "time_s", 1 / goodput);
    scale_member(train, "gpu_hours", 1 / goodput);
    JSON_ADD_NUMBERS(train, {"unbroken_time_s", unbroken_s},
                     {"interruptions", json_number(result, "failures.interruptions") * wall_s /
                                           trial->scenario->failures.run_s});
}

void whole_run_complete(const Trial *trial, cJSON *result) {
    const Scenario *scenario = trial->scenario;
    if (scenario->has_failures)
        goodput_describe(&scenario->failures, trial->platform, trial->gpus,
                         (int)fmax(json_number(result, "replicas"), 1), trial->c->seed, result);
    bool trains = json_at(result, "train");
    if (!trains && !json_at(result, "usd_per_million_tokens"))
        return;
    double goodput = scenario->has_failures ? json_number(result, "goodput") : 1;
    if (goodput == 0) {
        result_warn(result, "Failures come so often that no work is ever kept. The time and the "
                            "cost of the whole run leave them out.");
        return;
    }
    int rented = rented_gpus(trial->platform, scenario, trial->gpus);
    double cost_factor = (double)rented / trial->gpus / goodput;
    scale_member(result, "usd_per_million_tokens", cost_factor);
    scale_member(json_member(result, "train"), "cost_usd", cost_factor);
    if (trains && scenario->has_failures)
        add_lost_time(trial, goodput, result);
    if (rented > trial->gpus)
        note_add(result, "assumptions", NOTE_WHOLE_RUN,
                 "The cost is that of %d GPUs: %d stand idle in the job's racks or as spares",
                 rented, rented - trial->gpus);
}
