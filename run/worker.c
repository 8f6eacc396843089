#include "run/worker.h"

#include <math.h>
#include <string.h>

#include "run/migration.h"
#include "run/notes.h"
#include "run/trial/whole_run.h"
#include "sim/bursts.h"

bool case_fabric_gpus(Arena *arena, const PreparedCase *prepared, int *out, Error *err) {
    *out = 0;
    if (prepared->c.gpus <= 0)
        return BAD_INPUT(err, NULL, "--gpus", "is missing; say how many, as in --gpus 64");
    return !prepared->platform ||
           placement_fabric_gpus(arena, prepared->scenario, prepared->platform, prepared->c.gpus,
                                 out, err);
}

bool case_load_fabric(Arena *arena, const PreparedCase *prepared, const Fabric **out, Error *err) {
    int gpus;
    Fabric *fabric = prepared->platform ? ARENA_NEW(arena, Fabric) : NULL;
    *out = fabric;
    return case_fabric_gpus(arena, prepared, &gpus, err) &&
           (!fabric || (fabric_build(arena, prepared->platform, gpus, fabric, err) &&
                        fabric_load(arena, fabric, err)));
}

static bool check_rank(const Trial *trial, int rank, Source holder, Error *err) {
    return rank < trial->gpus ||
           BAD_SOURCE(err, source_member(trial->arena, holder, "rank"),
                      "there is no rank %d among %d GPUs; choose one from 0 to %d", rank,
                      trial->gpus, trial->gpus - 1);
}

static bool check_scenario(const Trial *trial, Error *err) {
    Arena *arena = trial->arena;
    const Scenario *scenario = trial->scenario;
    Source stragglers = source_member(arena, scenario->source, "stragglers");
    for (size_t i = 0; i < scenario->stragglers.count; i++)
        if (scenario->stragglers.items[i].rank >= trial->gpus)
            return check_rank(trial, scenario->stragglers.items[i].rank,
                              source_item(arena, stragglers, (int)i), err);
    if (!trial->platform) {
        bool needs_fabric = scenario_loads_network(scenario) || scenario->background_load > 0 ||
                            scenario->placement != PLACEMENT_PACKED || scenario->nodes ||
                            scenario->routing >= 0 || scenario->power_cap_w > 0 ||
                            scenario->congestion.queueing_delay_s > 0;
        return !needs_fabric || BAD_SOURCE(err, scenario->source,
                                           "its keys about the network, placement "
                                           "or power need a cluster to act on; add --platform");
    }
    for (int i = 0; i < trial->platform->device_count && scenario->power_cap_w > 0; i++)
        if (scenario->power_cap_w <= trial->platform->devices[i].idle_w)
            return BAD_SOURCE(err, source_member(arena, scenario->source, "power_cap_w"),
                              "%s draws %.0f W at idle; set a cap above that",
                              trial->platform->devices[i].name, trial->platform->devices[i].idle_w);
    return check_rank(trial, scenario->incast.rank,
                      source_member(arena, scenario->source, "incast"), err);
}

static bool lower_neighbour(const Trial *host, const Neighbour *neighbour, const Workload *workload,
                            const int *gpus, PlacedJob *out, Error *err) {
    if (!workload->kind->lower)
        return BAD_SOURCE(
            err, source_member(host->arena, host->scenario->source, "neighbours"),
            "a %s workload has no step to repeat; give each neighbour a training \"workload\"",
            workload->kind->name);
    Trial trial = *host;
    trial.workload = workload;
    trial.gpus = neighbour_gpu_count(neighbour, host->gpus);
    trial.rank_gpus = gpus;
    Job *job;
    if (!workload->kind->lower(&trial, &job, result_new(host->arena), err)) {
        error_prefix(err, "a neighbour");
        return false;
    }
    *out = (PlacedJob){job, gpus, neighbour->start_s};
    return true;
}

static bool place(Trial *trial, const Workload *const *neighbours, Error *err) {
    Arena *arena = trial->arena;
    const Scenario *scenario = trial->scenario;
    Allocation allocation;
    if (!placement_allocate(arena, scenario, trial->fabric, trial->gpus, trial->c->seed,
                            &allocation, err))
        return false;
    trial->rank_gpus = allocation.rank_gpus;
    PlacedJob *others = ARENA_ARRAY(arena, PlacedJob, scenario->neighbours.count + 2);
    size_t count = 0;
    for (; count < scenario->neighbours.count; count++)
        if (!lower_neighbour(trial, &scenario->neighbours.items[count], neighbours[count],
                             allocation.neighbour_gpus[count], &others[count], err))
            return false;
    if (scenario->has_checkpoint_burst)
        others[count++] =
            checkpoint_burst_job(arena, &scenario->checkpoint_burst, &allocation, trial->gpus);
    if (scenario->has_incast)
        others[count++] = incast_job(arena, &scenario->incast, trial->rank_gpus, trial->gpus,
                                     trial->platform->gpus_per_node);
    trial->neighbours = others;
    trial->neighbour_count = count;
    return true;
}

static void add_platform_notes(const Fabric *fabric, cJSON *result) {
    const Platform *platform = fabric->platform;
    json_add_text(result, "platform", "%s", platform->name);
    for (size_t i = 0; i < fabric->warnings.count; i++)
        result_warn(result, "%s", fabric->warnings.items[i]);
    if (!json_at(result, "assumptions"))
        cJSON_AddArrayToObject(result, "assumptions");
    for (size_t i = 0; i < platform->assumptions.count; i++)
        json_append_text(json_member(result, "assumptions"), "%s", platform->assumptions.items[i]);
}

static void warn_of_another_device(const Case *c, const Calibration *calibration,
                                   const Platform *platform, cJSON *result) {
    if (!calibration->device || platform->device_count == 0)
        return;
    for (int i = 0; i < platform->device_count; i++)
        if (strcmp(platform->devices[i].name, calibration->device) == 0)
            return;
    result_warn(result,
                "%s was measured on %s, but is applied to %s, where its corrections and its "
                "narrower band may not hold. Leave out --calibration, or calibrate there.",
                c->calibration.file, calibration->device, platform->devices[0].name);
}

static const Fabric *rerouted(Arena *arena, const Fabric *fabric, Routing routing) {
    Platform *platform = arena_copy(arena, fabric->platform, 1, sizeof *platform);
    Fabric *copy = arena_copy(arena, fabric, 1, sizeof *copy);
    platform->routing = routing;
    copy->platform = platform;
    return copy;
}

bool trial_open(Arena *arena, const PreparedCase *prepared, const Fabric *fabric, Trial *trial,
                cJSON **result, Error *err) {
    const Workload *workload = prepared->workload;
    *result = result_new(arena);
    json_add_text(*result, "kind", "%s", workload->kind->name);
    json_put(*result, "gpus", cJSON_CreateNumber(prepared->c.gpus));
    for (size_t i = 0; i < workload->warnings.count; i++)
        result_warn(*result, "%s", workload->warnings.items[i]);
    for (size_t i = 0; i < prepared->scenario->neighbours.count; i++) {
        const Workload *neighbour = prepared->neighbours[i];
        for (size_t j = 0; neighbour != workload && j < neighbour->warnings.count; j++)
            result_warn(*result, "Of a neighbour: %s", neighbour->warnings.items[j]);
    }
    warn_of_unused_keys(prepared, *result);
    if (fabric && prepared->scenario->routing >= 0)
        fabric = rerouted(arena, fabric, (Routing)prepared->scenario->routing);
    *trial =
        (Trial){.arena = arena,
                .c = &prepared->c,
                .workload = workload,
                .gpus = prepared->c.gpus,
                .platform = fabric ? fabric->platform : NULL,
                .fabric = fabric,
                .scenario = prepared->scenario,
                .calibration = prepared->calibration,
                .tuning = prepared->calibration->tuning,
                .work = arena_copy(arena, &(Work){.most = prepared->c.most_work}, 1, sizeof(Work))};
    return check_scenario(trial, err) && (!fabric || place(trial, prepared->neighbours, err));
}

void trial_close(const Trial *trial, const PreparedCase *prepared, cJSON *result) {
    if (trial->fabric) {
        add_platform_notes(trial->fabric, result);
        warn_of_another_device(trial->c, prepared->calibration, trial->platform, result);
    }
    if (prepared->other_job && trial->workload->kind != &collective_kind)
        note_add(result, "assumptions", NOTE_GENERAL,
                 "Of the calibration, only what describes the machine applies here. The speeds of "
                 "kernels and host were learnt on another job (%s); calibrate on this one to "
                 "learn its own.",
                 prepared->other_job);
    whole_run_complete(trial, result);
}

bool case_work(Arena *arena, const PreparedCase *prepared, const Fabric *fabric, cJSON **result,
               bool *was_too_costly, Error *err) {
    Trial trial;
    *was_too_costly = false;
    if (!trial_open(arena, prepared, fabric, &trial, result, err))
        return false;
    if (!prepared->workload->kind->run(&trial, *result, err)) {
        *was_too_costly = trial.work->most > 0 && trial.work->done > trial.work->most;
        return false;
    }
    trial_close(&trial, prepared, *result);
    if (prepared->c.most_work > 0)
        cJSON_AddNumberToObject(*result, "work", ceil(trial.work->done));
    return true;
}
