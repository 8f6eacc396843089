/* The highest rate of arrivals that meets the latency targets, by bisection below capacity. */
#include <math.h>

#include "analysis/scale/serving/fleet.h"
#include "run/kinds/serving/demand.h"

/* Replicas that each do everything share nothing but a router, so a few stand for them all. */
enum { MOST_REPLICAS = 4, BISECTIONS = 7, SPEEDS = 3 };

/* For the band: nine in ten published runs are within about this much of the simulated speed. */
static const double speeds[SPEEDS] = {1 / 1.2, 1, 1.2};

static bool start_search(Arena *arena, const ScaleQuestion *question, int gpus, double speed,
                         Case *c, Error *err) {
    *c = question->c;
    c->gpus = gpus;
    c->skip_blame = true;
    for (TuningKey key = TUNING_GEMM_SPEED; speed != 1 && key <= TUNING_HOST_TIME; key++) {
        const char *path = arena_printf(arena, "calibration.tuning.%s", tuning_keys[key]);
        double given = tuning_value(&question->first.calibration->written, key);
        if (!case_set_number(arena, c, path, (inputs[key].is_speed ? speed : 1 / speed) * given,
                             err))
            return false;
    }
    return fleet_adapt(arena, question, 0, c, err) &&
           case_set(arena, c, "workload.requests.concurrency", "null", err) &&
           case_set(arena, c, "workload.requests.duration", "null", err) &&
           (question->first.workload->serving->requests.trace_path ||
            case_set(arena, c, "workload.requests.count", "null", err));
}

typedef struct {
    Case c;
    double meets_per_s, fails_per_s;
} Search;

/* The first round floods the fleet, to learn its capacity. */
static bool narrow(Arena *arena, const Runner *runner, Search *searches, bool first, Error *err) {
    Case cases[SPEEDS];
    CaseResult results[SPEEDS];
    double rates[SPEEDS];
    for (int i = 0; i < SPEEDS; i++) {
        cases[i] = searches[i].c;
        rates[i] =
            first ? 1e8 : fmax((searches[i].meets_per_s + searches[i].fails_per_s) / 2, 1e-4);
        if (!case_set_number(arena, &cases[i], "workload.requests.rate_per_s", rates[i], err) ||
            (first && !case_set(arena, &cases[i], "workload.requests.count", "4000", err)))
            return false;
    }
    if (!runner_run(runner, arena, cases, SPEEDS, results, err))
        return false;
    for (int i = 0; i < SPEEDS; i++) {
        if (!results[i].run)
            return case_failure(&results[i], err);
        if (first)
            searches[i].fails_per_s = results[i].run->requests_per_s;
        else if (results[i].run->meets_targets)
            searches[i].meets_per_s = rates[i];
        else
            searches[i].fails_per_s = rates[i];
    }
    return true;
}

static bool find_max_rate(Arena *arena, const ScaleQuestion *question, int gpus, Band *out,
                          Error *err) {
    Search searches[SPEEDS] = {0};
    for (int i = 0; i < SPEEDS; i++)
        if (!start_search(arena, question, gpus, speeds[i], &searches[i].c, err))
            return false;
    for (int round = 0; round <= BISECTIONS; round++)
        if (!narrow(arena, question->runner, searches, round == 0, err))
            return false;
    double mid = searches[1].meets_per_s;
    *out = (Band){fmin(searches[0].meets_per_s, mid), mid, fmax(searches[2].meets_per_s, mid)};
    return true;
}

static int searched_gpus(const PreparedCase *prepared, int gpus) {
    const ServingWorkload *workload = prepared->workload->serving;
    int few = MOST_REPLICAS * layout_replica_gpus(workload->parallel);
    bool alike = !workload->disaggregated && !prepared->c.scenario.json &&
                 prepared->platform->device_count == 1;
    return alike && few < gpus ? few : gpus;
}

bool fleet_add_limits(Arena *arena, const ScaleQuestion *question, const Counts *ran, cJSON *result,
                      Error *err) {
    const ServingWorkload *workload = question->first.workload->serving;
    cJSON *assumptions = json_member(result, "assumptions");
    if (question->load_count == 0 && workload->requests.rate_per_s > 0)
        json_append_text(assumptions,
                         "A fleet that keeps up gives just what is offered, so the bands of "
                         "efficiency and of the benchmarks describe the speed behind that. --load "
                         "finds where it stops keeping up.");
    if (!demand_describe(workload, result))
        return true;
    cJSON *list = cJSON_AddArrayToObject(result, "max_rates");
    int searched = 0;
    Band band = {0};
    for (size_t i = 0; i < ran->count; i++) {
        int gpus = ran->items[i], before = searched;
        searched = searched_gpus(&question->first, gpus);
        if (searched != before && !find_max_rate(arena, question, searched, &band, err))
            return false;
        double times = (double)gpus / searched;
        cJSON *entry = JSON_ADD_NUMBERS(json_append_object(list), {"gpus", gpus});
        band_add(entry, "rate_per_s",
                 (Band){band.low * times, band.mid * times, band.high * times});
        json_put(result, "max_rate_per_s", cJSON_CreateNumber(band.mid * times));
        if (band.mid == 0)
            result_warn(result,
                        "No rate meets the latency targets: even a light load misses them.");
    }
    json_append_text(
        assumptions, "The highest rate's range is that of GPUs and hosts 20%% slower and faster%s.",
        searched < ran->items[ran->count - 1] ? "; a few replicas stand for a larger fleet" : "");
    return true;
}
