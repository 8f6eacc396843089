#include "analysis/stress/stress.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/stress/battery.h"
#include "analysis/stress/transports.h"

enum { SEARCH_ROUNDS = 4 };

typedef struct {
    double level;
    double slowdown; /* INFINITY where the job cannot run */
} Probe;

/* One hardship, and the levels between which the job stops tolerating it. */
typedef struct {
    const Hardship *hardship;
    double standard_level, worst_level;
    const char *obstacle;
    const cJSON *scenario;
    const RunResult *run; /* both at the standard level */
    double slowdown;
    Probe tolerated, too_much; /* too_much.level is 0 until one is found */
} Search;

typedef struct {
    const Runner *runner;
    Arena *arena;
    const Case *base;
    Fabric fabric;
    const RunResult *baseline;
    double limit; /* the largest slowdown that is tolerated */
    Search *searches;
} Stress;

static bool has_step(const RunResult *run) {
    return !isnan(run->step_time_s);
}

static double slowdown_of(const Stress *stress, const CaseResult *result) {
    return stressed_time_s(result->run) / stressed_time_s(stress->baseline);
}

static bool hardship_keys(const Stress *stress, const Hardship *hardship, double level,
                          cJSON **keys, Error *err) {
    return json_parse(
        stress->arena,
        hardship_scenario(stress->arena, hardship, &stress->fabric, stress->base->gpus, level),
        hardship->name, keys, err);
}

/* Replacing a setting of the user's could make a bad day better than the baseline. */
static bool is_users(const Stress *stress, const cJSON *key) {
    const cJSON *own = stress->base->scenario.json;
    return !cJSON_IsArray(key) &&
           (json_member(own, key->string) ||
            (strcmp(key->string, "placement") == 0 && json_member(own, "nodes")));
}

/* Lays the hardship over the user's own scenario; lists grow. */
static bool make_case(const Stress *stress, const Hardship *hardship, double level, Case *out,
                      Error *err) {
    Arena *arena = stress->arena;
    cJSON *keys;
    *out = *stress->base;
    out->timeline = false;
    if (!hardship_keys(stress, hardship, level, &keys, err))
        return false;
    cJSON *value;
    cJSON_ArrayForEach (value, keys) {
        const cJSON *own = json_member(stress->base->scenario.json, value->string);
        /* The user's go first, since a fault's draws are keyed by its place in the list. */
        int added = cJSON_IsArray(own) ? cJSON_GetArraySize(value) : 0;
        for (const cJSON *item = cJSON_IsArray(own) ? own->child : NULL; item; item = item->next)
            cJSON_AddItemToArray(value, cJSON_Duplicate(item, true));
        while (added-- > 0) /* Debian 12's cJSON cannot insert in the middle of a list */
            cJSON_AddItemToArray(value, cJSON_DetachItemFromArray(value, 0));
        if (!is_users(stress, value) &&
            !case_set_json(arena, out, arena_printf(arena, "scenario.%s", value->string), value,
                           err))
            return false;
    }
    return true;
}

/* An incast has no more senders than the job has other nodes. */
static double possible_level(const Stress *stress, const Hardship *hardship, double level) {
    int other_nodes = (stress->base->gpus - 1) / stress->fabric.platform->gpus_per_node;
    return hardship->knob == KNOB_COUNT ? fmin(level, other_nodes) : level;
}

static bool open_search(const Stress *stress, const Hardship *hardship, Search *out, Error *err) {
    *out = (Search){.hardship = hardship,
                    .standard_level = possible_level(stress, hardship, hardship->standard_level),
                    .worst_level = possible_level(stress, hardship, hardship->worst_level),
                    .tolerated.slowdown = 1,
                    .obstacle = hardship_obstacle(hardship, &stress->fabric, stress->base->gpus,
                                                  has_step(stress->baseline))};
    cJSON *keys;
    if (!hardship_keys(stress, hardship, out->standard_level, &keys, err))
        return false;
    if (!out->obstacle && is_users(stress, cJSON_GetArrayItem(keys, cJSON_GetArraySize(keys) - 1)))
        out->obstacle = "your scenario already sets this, so it is part of the baseline";
    return true;
}

static void learn(const Stress *stress, Search *search, Probe probe) {
    bool below_failure = search->too_much.level == 0 || probe.level < search->too_much.level;
    if (probe.slowdown > stress->limit && below_failure)
        search->too_much = probe;
    else if (probe.slowdown <= stress->limit && below_failure &&
             probe.level > search->tolerated.level)
        search->tolerated = probe;
}

/* The next level worth simulating; 0 when the search is over. */
static double next_level(const Stress *stress, const Search *search, int round) {
    const Hardship *hardship = search->hardship;
    Probe low = search->tolerated;
    Probe high = search->too_much;
    if (search->obstacle || hardship->knob == KNOB_NONE || low.level >= search->worst_level)
        return 0;
    if (high.level == 0)
        return search->worst_level;
    double excess = stress->limit - 1;
    if (low.slowdown > 1 + 0.9 * excess || high.level < 1.15 * low.level)
        return 0;
    /* Most costs grow in a line, which the first guess finds; halving catches those that do not. */
    double share = (1 + 0.97 * excess - low.slowdown) / (high.slowdown - low.slowdown);
    double level = low.level + (high.level - low.level) * fmax(share, 0.002);
    if (round > 1 && low.level > 0 && low.slowdown < 1 + 0.5 * excess)
        level = fmax(level, sqrt(low.level * high.level));
    if (round > 0 && low.level == 0)
        level = fmin(level, high.level / 4);
    if (hardship->knob == KNOB_COUNT)
        level = fmax(floor(level), low.level + 1);
    return level < high.level ? level : 0;
}

static bool search_round(Stress *stress, int round, Error *err) {
    Case *cases = ARENA_ARRAY(stress->arena, Case, battery_size);
    CaseResult *results = ARENA_ARRAY(stress->arena, CaseResult, battery_size);
    double *levels = ARENA_ARRAY(stress->arena, double, battery_size);
    size_t count = 0;
    for (size_t i = 0; i < battery_size; i++) {
        levels[i] = next_level(stress, &stress->searches[i], round);
        if (levels[i] > 0 && !make_case(stress, &battery[i], levels[i], &cases[count], err))
            return false;
        if (levels[i] > 0)
            cases[count++].skip_blame = true;
    }
    if (!runner_run(stress->runner, stress->arena, cases, count, results, err))
        return false;
    for (size_t i = 0; i < battery_size; i++)
        if (levels[i] > 0)
            learn(stress, &stress->searches[i], (Probe){levels[i], slowdown_of(stress, results++)});
    return true;
}

static bool run_standard_levels(Stress *stress, Error *err) {
    Case *cases = ARENA_ARRAY(stress->arena, Case, battery_size);
    CaseResult *results = ARENA_ARRAY(stress->arena, CaseResult, battery_size);
    size_t count = 0;
    for (size_t i = 0; i < battery_size; i++) {
        Search *search = &stress->searches[i];
        if (!open_search(stress, &battery[i], search, err))
            return false;
        if (search->obstacle)
            continue;
        if (!make_case(stress, &battery[i], search->standard_level, &cases[count], err))
            return false;
        search->scenario = cases[count++].scenario.json;
    }
    if (!runner_run(stress->runner, stress->arena, cases, count, results, err))
        return false;
    for (Search *search = stress->searches; search < stress->searches + battery_size; search++) {
        if (search->obstacle)
            continue;
        const CaseResult *result = results++;
        search->run = result->run;
        search->slowdown = slowdown_of(stress, result);
        if (isinf(search->slowdown))
            search->obstacle =
                result->run ? "the load then passes the fleet's capacity" : result->message;
        learn(stress, search, (Probe){search->standard_level, search->slowdown});
    }
    return true;
}

static void describe_tolerance(const Stress *stress, const Search *search, cJSON *entry) {
    const Hardship *hardship = search->hardship;
    double level = search->tolerated.level;
    cJSON *tolerance = cJSON_AddObjectToObject(entry, "tolerance");
    if (hardship->knob == KNOB_NONE) {
        json_add_text(tolerance, "text", "%s", search->slowdown <= stress->limit ? "yes" : "no");
        return;
    }
    double shown = level > 0 ? level : search->too_much.level;
    const char *value = hardship_value_text(stress->arena, hardship, &stress->fabric, shown);
    json_put(tolerance, "value",
             level > 0 ? cJSON_CreateNumber(hardship_value(hardship, &stress->fabric, level))
                       : cJSON_CreateNull());
    cJSON_AddBoolToObject(tolerance, "limit_found", search->too_much.level > 0);
    json_add_text(tolerance, "text", "%s%s",
                  level == 0                    ? "not even "
                  : search->too_much.level == 0 ? "even "
                                                : "",
                  value);
}

/* CAUSE_COUNT when none has. */
static Cause grown_cause(const Stress *stress, const RunResult *run) {
    Cause grown = CAUSE_COUNT;
    double most_s = 1e-3 * stressed_time_s(stress->baseline);
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        double gain_s = run->breakdown_s[cause] - stress->baseline->breakdown_s[cause];
        if (gain_s > most_s) {
            most_s = gain_s;
            grown = cause;
        }
    }
    return grown;
}

static void describe_culprit(const Stress *stress, const Search *search, cJSON *entry) {
    const RunResult *run = search->run;
    /* A rank that is no slower than on a good day is not this case's culprit. */
    double usual = fmax(1, stress->baseline->stragglers.slowest_slowdown);
    bool has_slow_rank =
        run->stragglers.waiting_ranks > 0 && run->stragglers.slowest_slowdown > 1.0005 * usual;
    Cause cause = !has_step(run) && has_slow_rank ? CAUSE_STRAGGLER : grown_cause(stress, run);
    if (cause == CAUSE_COUNT || search->slowdown < 1.001)
        return;
    cJSON_AddStringToObject(entry, "cause", cause_names[cause]);
    if (cause == CAUSE_STRAGGLER && has_slow_rank)
        json_add_text(entry, "culprit", "rank %.0f", run->stragglers.slowest_rank);
    if (cause == CAUSE_CONTENTION && *run->network.guilty_link)
        json_add_text(entry, "culprit", "%s", run->network.guilty_link);
}

static void describe_case(const Stress *stress, const Search *search, cJSON *entry) {
    const Hardship *hardship = search->hardship;
    const Fabric *fabric = &stress->fabric;
    double level = search->standard_level;
    cJSON_AddStringToObject(entry, "name", hardship->name);
    cJSON_AddNumberToObject(entry, "slowdown", search->slowdown);
    cJSON_AddStringToObject(entry, "what", hardship_text(stress->arena, hardship, fabric, level));
    json_add_copy(entry, "scenario", search->scenario);
    if (has_step(search->run))
        cJSON_AddNumberToObject(entry, "step_time_s", stressed_time_s(search->run));
    describe_culprit(stress, search, entry);
    describe_tolerance(stress, search, entry);
    cJSON_AddStringToObject(entry, "source", hardship->source);
}

static int by_damage(const void *a, const void *b) {
    const Search *left = a;
    const Search *right = b;
    if (left->slowdown != right->slowdown)
        return left->slowdown > right->slowdown ? -1 : 1;
    return left->hardship < right->hardship ? -1 : 1;
}

static bool has_lucky_draw(const Stress *stress) {
    for (const Search *search = stress->searches; search < stress->searches + battery_size;
         search++)
        if (!search->obstacle && search->slowdown < 0.995)
            return true;
    return false;
}

static cJSON *describe(Stress *stress, double allowed_loss) {
    cJSON *result = result_new(stress->arena);
    result_adopt_warnings(result, stress->baseline);
    json_add_copy(result, "baseline", stress->baseline->json);
    JSON_ADD_NUMBERS(result, {"goodput", stress->baseline->goodput},
                     {"allowed_loss", allowed_loss});
    cJSON *cases = cJSON_AddArrayToObject(result, "cases");
    cJSON *skipped = cJSON_AddArrayToObject(result, "skipped");
    qsort(stress->searches, battery_size, sizeof(Search), by_damage);
    for (const Search *search = stress->searches; search < stress->searches + battery_size;
         search++) {
        cJSON *entry = json_append_object(search->obstacle ? skipped : cases);
        if (!search->obstacle) {
            describe_case(stress, search, entry);
            continue;
        }
        cJSON_AddStringToObject(entry, "name", search->hardship->name);
        cJSON_AddStringToObject(entry, "reason", search->obstacle);
    }
    if (has_lucky_draw(stress))
        result_warn(result, "A case beat the baseline by luck: each random case is one draw, so "
                            "try other values of --seed.");
    return result;
}

static bool run_baseline(Stress *stress, CaseResult *baseline, Error *err) {
    Case c = *stress->base;
    if ((!json_member(c.scenario.json, "failures") &&
         !case_set(stress->arena, &c, "scenario.failures", "{}", err)) ||
        !runner_run_case(stress->runner, stress->arena, &c, baseline, err))
        return false;
    stress->baseline = baseline->run;
    if (stressed_time_s(baseline->run) <= 0 || isinf(stressed_time_s(baseline->run)))
        return CANNOT_RUN(
            err, "the job has no finite time even on a good day; lower its load, then stress it");
    return fabric_build(stress->arena, baseline->prepared->platform, c.gpus, &stress->fabric, err);
}

/* As given, and on the bad days on which other traffic congests links. */
static bool compare_transports(const Stress *stress, const CaseResult *baseline, cJSON *result,
                               Error *err) {
    if (stress->base->gpus <= stress->fabric.platform->gpus_per_node)
        return true;
    Scene *scenes = ARENA_ARRAY(stress->arena, Scene, battery_size + 1);
    size_t count = 0;
    scenes[count++] = (Scene){"as given", *stress->base, stressed_time_s(baseline->run)};
    for (const Search *search = stress->searches; search < stress->searches + battery_size;
         search++) {
        if (search->obstacle || !search->hardship->adds_traffic ||
            !(search->run->network.congested_links > 0))
            continue;
        scenes[count] = (Scene){search->hardship->name, .time_s = stressed_time_s(search->run)};
        if (!make_case(stress, search->hardship, search->standard_level, &scenes[count++].c, err))
            return false;
    }
    return transports_compare(stress->runner, stress->arena, scenes, count, baseline,
                              stress->limit - 1, result, err);
}

bool stress_answer(const Runner *runner, Arena *arena, const Case *base, double allowed_loss,
                   cJSON **result, Error *err) {
    Stress stress = {.runner = runner,
                     .arena = arena,
                     .base = base,
                     .limit = 1 + allowed_loss,
                     .searches = ARENA_ARRAY(arena, Search, battery_size)};
    CaseResult baseline;
    if (!run_baseline(&stress, &baseline, err) || !run_standard_levels(&stress, err))
        return false;
    for (int round = 0; round < SEARCH_ROUNDS; round++)
        if (!search_round(&stress, round, err))
            return false;
    *result = describe(&stress, allowed_loss);
    return compare_transports(&stress, &baseline, *result, err);
}
