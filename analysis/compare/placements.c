/* A fabric that costs nothing under a packed job may cost much when a scheduler scatters it. */
#include <math.h>

#include "analysis/compare/study.h"

/* With bands, a flip that one draw of the nodes shows must hold in several. Scattered nodes are
 * costly to simulate, so the others are drawn only then. */
enum { BAND_DRAWS = 3, MOST_FLIPS_LISTED = 32 };

/* Nobody asked for these cases, so each may take about a minute. */
static const double most_scattered_work = 4e7;

typedef struct {
    const Study *study;
    size_t draws;
    double *speeds;     /* by draw and case; NAN for a case that has none */
    double *unit_costs; /* by case, in the first draw */
    bool is_partial;    /* a case that runs packed did not run scattered */
} Scatter;

/* Cases differ in their fabric, the user has left placement open, and there are nodes to move. */
static bool placement_is_open(const Study *study) {
    const PreparedCase *first = study->results[study->fastest].prepared;
    bool fabrics_differ = false, spans_domains = false;
    for (size_t i = 0; i < study->count; i++) {
        const PreparedCase *other = study->results[i].prepared;
        if (!study->results[i].run)
            continue;
        if (json_given(other->c.scenario.json, "placement") || other->scenario->nodes)
            return false;
        fabrics_differ |= !cJSON_Compare(first->c.platform.json, other->c.platform.json, true) ||
                          first->scenario->routing != other->scenario->routing;
        spans_domains |= other->c.gpus > other->platform->domain_gpus;
    }
    return fabrics_differ && spans_domains;
}

static double speed_in(const Scatter *scatter, size_t index, size_t draw) {
    return scatter->speeds[draw * scatter->study->count + index];
}

/* A ranking that lacks a case would pass for one that does not flip. */
static void give_up(Scatter *scatter, const Row *row, const CaseResult *result) {
    if (!scatter->is_partial)
        result_warn(
            scatter->study->result,
            "the verdict holds for packed nodes only, and may flip on scattered ones. \"%s\" "
            "was not simulated on those: %s. To compare them anyway, raise --effort or add --set "
            "scenario.placement=scattered",
            row->name, result->message);
    scatter->is_partial = true;
}

static void read_draw(Scatter *scatter, size_t index, size_t draw, const CaseResult *result) {
    const Study *study = scatter->study;
    const Row *row = &study->rows[index];
    const RunResult *run = result ? result->run : NULL;
    if (result && !run)
        give_up(scatter, row, result);
    scatter->speeds[draw * study->count + index] =
        run ? row->copies * speed_of(study->metric, result) : NAN;
    bool runs =
        run && !(run->overloaded && row->speed > 0 && !study->results[index].run->overloaded);
    if (draw == 0)
        scatter->unit_costs[index] =
            runs ? study_usd_per_hour(study, index) / (row->copies * work_per_s_of(result)) : NAN;
}

/* Adds draws until there are that many. */
static bool simulate_scattered(Scatter *scatter, size_t draws, Error *err) {
    const Study *study = scatter->study;
    Arena *arena = study->arena;
    LIST(Case) cases = {0};
    for (size_t i = 0; i < study->count; i++)
        for (size_t draw = scatter->draws; draw < draws && study->rows[i].json; draw++) {
            Case *c = LIST_PUSH(arena, &cases);
            *c = study->cases[i];
            c->seed += draw;
            c->skip_blame = true;
            c->most_work = study->comparison->effort * most_scattered_work;
            if (!case_set(arena, c, "scenario.placement", "scattered", err))
                return false;
        }
    CaseResult *results = ARENA_ARRAY(arena, CaseResult, cases.count);
    if (!runner_run(study->runner, arena, cases.items, cases.count, results, err))
        return false;
    for (size_t i = 0; i < study->count; i++)
        for (size_t draw = scatter->draws; draw < draws; draw++)
            read_draw(scatter, i, draw, study->rows[i].json ? results++ : NULL);
    scatter->draws = draws;
    return true;
}

static void describe_case(const Scatter *scatter, size_t index, size_t fastest, size_t best) {
    const Row *row = &scatter->study->rows[index];
    double least = NAN, most = NAN;
    for (size_t draw = 0; draw < scatter->draws; draw++) {
        least = fmin(least, row->speed / speed_in(scatter, index, draw));
        most = fmax(most, row->speed / speed_in(scatter, index, draw));
    }
    cJSON *json = cJSON_AddObjectToObject(row->json, "scattered");
    json_put_number(json, "over_packed", row->speed / speed_in(scatter, index, 0));
    json_put_number(json, "least_over_packed", least);
    json_put_number(json, "most_over_packed", most);
    json_put_number(json, "slowdown", speed_in(scatter, fastest, 0) / speed_in(scatter, index, 0));
    json_put_number(json, "cost_ratio",
                    best == NO_CASE ? NAN : scatter->unit_costs[index] / scatter->unit_costs[best]);
}

/* Clearly, and in every draw. */
static bool is_ahead(const Scatter *scatter, size_t leader, size_t other) {
    bool ahead = true;
    for (size_t draw = 0; draw < scatter->draws; draw++)
        ahead &=
            speed_in(scatter, leader, draw) > speed_in(scatter, other, draw) * (1 + same_share);
    return ahead;
}

/* The leader is faster when packed, if only just. */
static bool falls_behind(const Scatter *scatter, size_t leader, size_t follower) {
    const Row *rows = scatter->study->rows;
    return rows[leader].speed > rows[follower].speed * (1 + 1e-6) &&
           is_ahead(scatter, follower, leader);
}

static void list_flips(const Scatter *scatter, cJSON *flips) {
    const Study *study = scatter->study;
    int listed = 0;
    for (size_t first = 0; first < study->count; first++)
        for (size_t second = 0; second < study->count && listed < MOST_FLIPS_LISTED; second++)
            if (falls_behind(scatter, first, second)) {
                cJSON *flip = json_append_object(flips);
                cJSON_AddStringToObject(flip, "faster_packed", study->rows[first].name);
                cJSON_AddStringToObject(flip, "faster_scattered", study->rows[second].name);
                listed++;
            }
}

/* The packed winner keeps its place, unless another is clearly cheaper in every draw. */
static size_t scattered_best_value(const Scatter *scatter) {
    const Study *study = scatter->study;
    size_t packed = study->best_value,
           best = study_least_costly(study, scatter->unit_costs, NO_CASE);
    if (packed == NO_CASE || best == NO_CASE)
        return best;
    bool goes_with_speed = study->metric != &fleet_metrics[FLEET_E2E];
    for (size_t draw = 0; draw < (goes_with_speed ? scatter->draws : 1); draw++) {
        double luck = draw == 0 ? 1
                                : speed_in(scatter, packed, 0) / speed_in(scatter, packed, draw) *
                                      speed_in(scatter, best, draw) / speed_in(scatter, best, 0);
        if (luck * scatter->unit_costs[packed] < scatter->unit_costs[best] * (1 + same_share))
            return packed;
    }
    return best;
}

static bool shows_a_flip(const Scatter *scatter) {
    for (size_t first = 0; first < scatter->study->count; first++)
        for (size_t second = 0; second < scatter->study->count; second++)
            if (falls_behind(scatter, first, second))
                return true;
    return scattered_best_value(scatter) != scatter->study->best_value;
}

static void describe_scatter(const Scatter *scatter) {
    const Study *study = scatter->study;
    size_t fastest = study->fastest, best = scattered_best_value(scatter);
    for (size_t i = 0; i < study->count; i++)
        if (speed_in(scatter, i, 0) > fmax(speed_in(scatter, fastest, 0), 0))
            fastest = i;
    for (size_t i = 0; i < study->count; i++)
        if (study->rows[i].json)
            describe_case(scatter, i, fastest, best);
    if (!isnan(speed_in(scatter, study->fastest, 0)) && !is_ahead(scatter, fastest, study->fastest))
        fastest = study->fastest;
    cJSON *json = cJSON_AddObjectToObject(study->result, "scattered");
    cJSON_AddNumberToObject(json, "draws", (double)scatter->draws);
    cJSON_AddStringToObject(json, "fastest", study->rows[fastest].name);
    json_put(json, "best_value",
             best == NO_CASE ? cJSON_CreateNull() : cJSON_CreateString(study->rows[best].name));
    list_flips(scatter, cJSON_AddArrayToObject(json, "flips"));
}

bool study_add_placements(const Study *study, Error *err) {
    if (!placement_is_open(study))
        return true;
    Scatter scatter = {study, .speeds = ARENA_ARRAY(study->arena, double, study->count *BAND_DRAWS),
                       .unit_costs = ARENA_ARRAY(study->arena, double, study->count)};
    if (!simulate_scattered(&scatter, 1, err) ||
        (!scatter.is_partial && study->bands && shows_a_flip(&scatter) &&
         !simulate_scattered(&scatter, BAND_DRAWS, err)))
        return false;
    if (!scatter.is_partial)
        describe_scatter(&scatter);
    return true;
}
