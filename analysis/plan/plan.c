#include <math.h>

#include "analysis/band/band.h"
#include "analysis/plan/leaders.h"
#include "base/units.h"
#include "run/changes.h"

/* A layout that has at least this chance of beating the first is tied with it. */
static const double tie_chance = 0.1;

static const struct {
    bool (*search)(const Runner *, Arena *, const Case *, const PlanOptions *, Leaders *, cJSON *,
                   Error *);
    const Metric *metric;
    RunFigure step_s;
} planners[KIND_COUNT] = {
    [KIND_SERVING] = {plan_serving, &fleet_metrics[FLEET_RATE], RUN_FIGURE(itl_s.mean)},
    [KIND_TRAINING] = {plan_training, &step_time_metric, RUN_FIGURE(step_time_s)},
};

static bool find_kind(Arena *arena, const Case *c, const WorkloadKind **kind, Error *err) {
    return workload_kind(arena, c->workload, kind, err) &&
           (planners[(*kind)->id].search ||
            BAD_INPUT(err, c->workload.file, "kind",
                      "a %s workload has no layout to search; give a training or a serving "
                      "workload, or use `prerun advise`",
                      (*kind)->name));
}

static double headroom_bytes(const Leader *leader) {
    return leader->result.run->memory.capacity_bytes - leader->result.run->memory.peak_bytes;
}

static void warn_of_headroom(Arena *arena, Leaders leaders, cJSON *result) {
    double least_bytes = LOW_HEADROOM * leaders.items->result.run->memory.capacity_bytes;
    size_t roomy = 0;
    while (roomy < leaders.count && headroom_bytes(&leaders.items[roomy]) < least_bytes)
        roomy++;
    bool found = roomy < leaders.count;
    if (roomy > 0)
        result_warn(result,
                    "The first layout leaves only %s free, which fragmentation may take. %s%s.",
                    quantity_text(arena, QUANTITY_BYTES, headroom_bytes(leaders.items)),
                    found ? "The first with room to spare is " : "Raise --top to see roomier ones",
                    found ? leaders.items[roomy].name : "");
}

/* "tied_leaders" counts those that cannot be told from the first, itself included. */
static void describe_layouts(Leaders leaders, const Bands *bands, RunFigure step, cJSON *result) {
    cJSON *rows = cJSON_AddArrayToObject(result, "layouts");
    int tied = 0;
    for (size_t i = 0; i < leaders.count; i++) {
        const Leader *leader = &leaders.items[i];
        const RunResult *run = leader->result.run;
        double chance = bands_chance_better(bands, i, 0), step_s = run_figure(run, step);
        cJSON *row = json_append_object(rows);
        cJSON_AddStringToObject(row, "name", leader->name);
        json_add_copy(row, "set", leader->set);
        json_add_members(row, run->json,
                         "step_time_s tokens_per_s mfu output_tokens_per_s capacity_requests_per_s "
                         "ttft_s itl_s judged within_targets");
        JSON_ADD_NUMBERS(row, {"peak_bytes", run->memory.peak_bytes},
                         {"headroom_bytes", headroom_bytes(leader)});
        band_add(row, "band", bands_of_case(bands, i));
        if (i > 0)
            cJSON_AddNumberToObject(row, "chance_beats_first", chance);
        cJSON_AddBoolToObject(row, "tied", chance >= tie_chance);
        if (isnan(run->step_time_s))
            json_put(row, "step_time_s",
                     isnan(step_s) ? cJSON_CreateNull() : cJSON_CreateNumber(step_s));
        tied += chance >= tie_chance;
    }
    JSON_ADD_NUMBERS(result, {"tied_leaders", tied},
                     {"capacity_bytes", leaders.items->result.run->memory.capacity_bytes});
}

bool plan_layouts(const Runner *runner, Arena *arena, const Case *c, const PlanOptions *options,
                  cJSON *result, Error *err) {
    const WorkloadKind *kind;
    Leaders leaders = {0};
    if (!find_kind(arena, c, &kind, err))
        return false;
    cJSON_AddStringToObject(result, "kind", kind->name);
    cJSON_AddNumberToObject(result, "gpus", c->gpus);
    if (!planners[kind->id].search(runner, arena, c, options, &leaders, result, err))
        return false;
    Case *cases = ARENA_ARRAY(arena, Case, leaders.count);
    CaseResult *results = ARENA_ARRAY(arena, CaseResult, leaders.count);
    for (size_t i = 0; i < leaders.count; i++) {
        cases[i] = leaders.items[i].result.prepared->c;
        cases[i].most_work = 0;
        results[i] = leaders.items[i].result;
    }
    Bands *bands;
    if (!bands_simulate(runner, arena, cases, results, leaders.count, planners[kind->id].metric,
                        &bands, err))
        return false;
    describe_layouts(leaders, bands, planners[kind->id].step_s, result);
    result_adopt_warnings(result, results[0].run);
    result_adopt_assumptions(result, results[0].run);
    warn_of_headroom(arena, leaders, result);
    return true;
}

bool plan_best_case(const Runner *runner, Arena *arena, const Case *c, Case *best, cJSON **set,
                    int *open, Error *err) {
    Leader leader;
    if (!plan_first_layout(runner, arena, c, NULL, &leader, open, err))
        return false;
    *set = leader.set;
    return case_with(arena, c, *set, best, err);
}

bool plan_first_layout(const Runner *runner, Arena *arena, const Case *c,
                       const PlanOptions *options, Leader *out, int *open, Error *err) {
    const WorkloadKind *kind;
    Leaders leaders = {0};
    cJSON *search = result_new(arena);
    if (!find_kind(arena, c, &kind, err) ||
        !planners[kind->id].search(runner, arena, c, options, &leaders, search, err))
        return false;
    *out = leaders.items[0];
    *open = (int)fmax(json_number(search, "search.open"), 0);
    return true;
}
