#include <math.h>

#include "analysis/plan/leaders.h"
#include "analysis/plan/search.h"
#include "base/units.h"
#include "workloads/training/divide.h"

static const double most_case_work = 3e7;
/* Past so many layers times parameters, a hundred times those of any model built, a step takes
 * minutes to simulate in every layout that is worth having. */
static const double most_layer_parameters = 4e16;

static double multiple_of(const PlanOptions *options) {
    return options && options->effort > 0 ? options->effort : 1;
}

/* A small job's search finishes within the usual effort; a large one's is cut short. */
static Effort effort_of(const PlanOptions *options) {
    if (!options)
        return (Effort){.leaders = 1, .simulations = 16, .work = 3e5, .wave = 2};
    if (options->simulations > 0)
        return (Effort){.leaders = options->top, .simulations = options->simulations, .wave = 8};
    return (Effort){.leaders = options->top,
                    .simulations = (size_t)ceil(600 * multiple_of(options)),
                    .work = 1.2e6 * multiple_of(options),
                    .wave = 4};
}

/* A search compares layouts at one batch, so the default, which follows the layout, is pinned. */
static bool pin_batch(Problem *problem, int gpus, cJSON *result) {
    if (problem->training.global_batch > 0)
        return true;
    Layout layout;
    if (!training_layout_within(&problem->training, gpus, (Room){problem->capacity_bytes, gpus},
                                &layout, problem->err))
        return false;
    problem->training.global_batch = layout.global_batch;
    problem->fixes_batch = true;
    result_warn(result, "The workload has no global_batch, so layouts are compared at %d.",
                layout.global_batch);
    return true;
}

static bool refuse(const Problem *problem, const Candidates *candidates, int gpus) {
    const Training *training = &problem->training;
    if (candidates->too_large == 0)
        return CANNOT_RUN(problem->err,
                          "no layout divides a global batch of %d, %d heads and %d layers over %d "
                          "GPUs; change --gpus or workload.global_batch",
                          training->global_batch, training->model.heads, training->model.layers,
                          gpus);
    int most_gpus = platform_most_gpus(&problem->platform);
    if (most_gpus > 0 && gpus > most_gpus)
        return CANNOT_RUN(problem->err, "%s has only %d GPUs, and no layout of %s fits even on %d",
                          problem->platform.name, most_gpus, training->model.name, gpus);
    Problem hosted = *problem;
    hosted.host_bytes_per_gpu = typical_host_bytes_per_gpu;
    Space offloaded = space_whole(problem);
    offloaded.min_offload = offloaded.max_offload = OFFLOAD_OPTIMIZER;
    bool offload_helps =
        !training->offload && space_any(&hosted, &offloaded, gpus).fitting.count > 0;
    return CANNOT_RUN(problem->err,
                      "out of memory: no layout of %s fits on %d GPUs. The smallest needs %s on "
                      "each, which has %s. Use more GPUs (`prerun size` counts them)%s",
                      training->model.name, gpus,
                      quantity_text(problem->arena, QUANTITY_BYTES, candidates->least_bytes),
                      quantity_text(problem->arena, QUANTITY_BYTES, problem->capacity_bytes),
                      offload_helps ? ", or --set workload.offload=optimizer" : "");
}

static bool refuse_as_costly(const Problem *problem, const Candidates *candidates, double effort) {
    return CANNOT_RUN(
        problem->err,
        "%zu layouts fit, but a search among them would take too long to simulate. "
        "Give `prerun plan` --effort %.0f or more, or time one layout with `prerun run`",
        candidates->fitting.count, ceil(effort));
}

static bool search_in_stages(Problem *problem, Candidates *candidates, const PlanOptions *options,
                             size_t *screened, Search *out) {
    Effort effort = effort_of(options);
    double multiple = multiple_of(options);
    bool is_limited = effort.work > 0;
    problem->most_case_work = is_limited ? multiple * most_case_work : INFINITY;
    const Model *model = &problem->training.model;
    double least_multiple = model->layers * model_parameters(model) / most_layer_parameters;
    if (is_limited && least_multiple > fmax(multiple, 1))
        return refuse_as_costly(problem, candidates, least_multiple);
    if (is_limited && search_needs_screen(problem, candidates)) {
        Effort screening = {.leaders = effort.leaders,
                            .simulations = 2 * effort.simulations,
                            .work = 2 * effort.work,
                            .wave = 2 * effort.wave};
        Screening found;
        if (!search_screen(problem, candidates, screening, &found))
            return false;
        *screened = found.screened;
        effort.simulations = (size_t)ceil(4 * fmax(multiple, 1)) * effort.leaders;
        if (found.contenders < effort.simulations)
            effort.simulations = found.contenders;
    }
    if (!search_layouts(problem, candidates, effort, out))
        return false;
    if (out->ran == 0 && out->too_costly > 0)
        return refuse_as_costly(problem, candidates, 2 * multiple);
    return out->ran > 0 || case_failure(&out->tried.items[0].result, problem->err);
}

static void describe_search(const Problem *problem, const Candidates *candidates, size_t screened,
                            const Search *search, cJSON *result) {
    size_t fitting = candidates->fitting.count,
           simulated = search->tried.count - search->too_costly;
    cJSON_AddStringToObject(result, "model", problem->training.model.name);
    cJSON_AddNumberToObject(result, "global_batch", problem->training.global_batch);
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, "search"),
                     {"too_large", candidates->too_large}, {"fitting", fitting},
                     {"screened", screened}, {"simulated", simulated},
                     {"ruled_out", fitting - simulated - search->open}, {"open", search->open});
    cJSON *skipped = cJSON_AddArrayToObject(result, "skipped");
    for (size_t i = 0; i < search->tried.count; i++) {
        const Tried *tried = &search->tried.items[i];
        if (tried->result.run && !tried->candidate->is_current)
            continue;
        cJSON *row = tried->result.run ? cJSON_AddObjectToObject(result, "current")
                                       : json_append_object(skipped);
        cJSON_AddStringToObject(row, "name", candidate_name(problem->arena, tried->candidate));
        if (tried->result.run)
            cJSON_AddNumberToObject(row, "step_time_s", tried->step_s);
        else
            cJSON_AddStringToObject(row, "reason", tried->result.message);
    }
}

bool plan_training(const Runner *runner, Arena *arena, const Case *c, const PlanOptions *options,
                   Leaders *out, cJSON *result, Error *err) {
    Problem problem;
    if (!problem_read(runner, arena, c, result, &problem, err) ||
        !pin_batch(&problem, c->gpus, result))
        return false;
    Space space = space_whole(&problem);
    space.batch_slack = options ? options->batch_slack : 0;
    Candidates candidates = space_candidates(&problem, &space, c->gpus);
    if (!space_mark_current(&problem, c->gpus, &candidates))
        result_warn(result, "The workload's own layout does not divide or fit on %d GPUs.",
                    c->gpus);
    if (candidates.fitting.count == 0)
        return refuse(&problem, &candidates, c->gpus);

    Search search;
    size_t screened = 0;
    if (!search_in_stages(&problem, &candidates, options, &screened, &search))
        return false;
    for (size_t i = 0; i < search.ran && i < effort_of(options).leaders; i++) {
        const Tried *tried = &search.tried.items[i];
        *LIST_PUSH(arena, out) =
            (Leader){candidate_name(arena, tried->candidate), tried->set, tried->result};
    }
    describe_search(&problem, &candidates, screened, &search, result);
    return true;
}
