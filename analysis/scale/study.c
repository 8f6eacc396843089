#include "analysis/scale/study.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/plan/plan.h"
#include "analysis/scale/measured_file.h"

/* A doubling this near to the next listed count would add a noisy step and no knowledge. */
static const double least_doubling_gap = 1.3;
/* The cheap benchmarks to consider, as fractions of the first count. */
static const int smaller_divisors[] = {2, 8};

typedef LIST(StudyPoint) PointList;

static StudyPoint *point_at(Arena *arena, PointList *points, int gpus) {
    for (size_t i = 0; i < points->count; i++)
        if (points->items[i].gpus == gpus)
            return &points->items[i];
    StudyPoint *point = LIST_PUSH(arena, points);
    *point = (StudyPoint){.gpus = gpus, .work = 1};
    return point;
}

/* The doublings of a count that does not divide seldom do, so they start from one that does. */
static void add_path(Arena *arena, const ScaleQuestion *question, PointList *points) {
    const ScaleRule *rule = question->rule;
    long from = 0;
    for (size_t i = 0; i < question->count_count; i++) {
        int count = question->counts[i];
        StudyPoint *listed = point_at(arena, points, count);
        listed->listed = listed->on_path = true;
        if (!question->replan && rule->nearest_count &&
            rule->nearest_count(question, count, 1) > count)
            continue;
        for (long gpus = 2 * from; from > 0 && least_doubling_gap * gpus <= count; gpus *= 2)
            point_at(arena, points, (int)gpus)->on_path = true;
        from = count;
    }
}

static void add_smaller_counts(Arena *arena, const ScaleQuestion *question, PointList *points) {
    const ScaleRule *rule = question->rule;
    int first = question->counts[0];
    for (size_t i = 0; i < COUNT_OF(smaller_divisors) && points->count < MAX_CURVE_POINTS; i++) {
        int gpus = first / smaller_divisors[i];
        int nearest = gpus > 0 && rule->nearest_count ? rule->nearest_count(question, gpus, 1) : 0;
        gpus = nearest > 0 ? nearest : gpus;
        if (gpus > 0 && gpus < first)
            point_at(arena, points, gpus);
    }
}

static int compare_points(const void *a, const void *b) {
    return ((const StudyPoint *)a)->gpus - ((const StudyPoint *)b)->gpus;
}

static bool choose_counts(Arena *arena, const ScaleQuestion *question, const MeasuredList *measured,
                          PointList *points, Error *err) {
    add_path(arena, question, points);
    for (size_t i = 0; i < measured->count && points->count <= MAX_CURVE_POINTS; i++)
        point_at(arena, points, (int)measured->items[i].at)->measured = true;
    if (!question->no_smaller_counts)
        add_smaller_counts(arena, question, points);
    if (points->count == 0 || points->count > MAX_CURVE_POINTS)
        return BAD_INPUT(err, NULL, "--gpus",
                         "the listed counts, the doublings between them and the measured counts "
                         "must come to between 1 and %d; list fewer",
                         MAX_CURVE_POINTS);
    qsort(points->items, points->count, sizeof *points->items, compare_points);
    return true;
}

static bool adapt_point(const Study *study, StudyPoint *point, Error *err) {
    const ScaleQuestion *question = study->question;
    Case c = question->c;
    c.gpus = point->gpus;
    c.ignore_memory |= point->measured; /* it has run, whatever the memory model says */
    if (!question->rule->adapt(study->arena, question, &c, &point->work, err))
        return false;
    point->c = c;
    return !question->replan || plan_best_case(question->runner, study->arena, &c, &point->c,
                                               &point->set, &point->open_layouts, err);
}

static bool take_result(const Metric *metric, const CaseResult *result, StudyPoint *point,
                        Error *err) {
    if (result->status == STATUS_FAILED)
        return FAILED(err, "on %d GPUs: %s", point->gpus, result->message);
    point->run = result->run;
    if (!point->run)
        return case_failure(result, err);
    return run_figure(point->run, metric->figure) > 0 ||
           CANNOT_RUN(err, "the run has no %s to compare", metric->key);
}

/* Passes over a point that is bad input or cannot run; false when the system failed. */
static bool skip(const Study *study, StudyPoint *point, const Error *why) {
    point->why = arena_copy(study->arena, why, 1, sizeof *why);
    return why->status != STATUS_FAILED;
}

/* Keeps the points that run. */
static bool run_points(Study *study, const PointList *all, const MeasuredList *measured,
                       Error *err) {
    const ScaleQuestion *question = study->question;
    const ScaleRule *rule = question->rule;
    Case cases[MAX_CURVE_POINTS];
    CaseResult results[MAX_CURVE_POINTS];
    size_t count = 0;
    for (StudyPoint *point = all->items; point < all->items + all->count; point++) {
        if (!adapt_point(study, point, err) && !skip(study, point, err))
            return false;
        if (point->why)
            continue;
        if (!scale_check_measured(study->arena, question, &point->c, measured, err))
            return false;
        cases[count++] = point->c;
    }
    Design design = {question->runner, rule->metrics, rule->metric_count, question->quick,
                     .read_figure = rule->read_figure};
    study->responses = ARENA_ARRAY(study->arena, Response, count);
    study->points = ARENA_ARRAY(study->arena, StudyPoint, count);
    if (!responses_simulate(&design, study->arena, cases, count, results, study->responses, err))
        return false;
    size_t taken = 0;
    for (StudyPoint *point = all->items; point < all->items + all->count; point++) {
        if (!point->why && !take_result(rule->metrics, &results[taken++], point, err) &&
            !skip(study, point, err))
            return false;
        if (!point->why) {
            study->points[study->point_count] = *point;
            study->responses[study->point_count++] = study->responses[taken - 1];
        } else if (point->listed || point->measured) {
            *LIST_PUSH(study->arena, &study->skipped) = *point;
        }
    }
    return true;
}

static bool find_ends(Study *study, Error *err) {
    bool found = false;
    for (size_t i = 0; i < study->point_count; i++) {
        if (!study->points[i].listed)
            continue;
        study->first = found ? study->first : i;
        study->target = i;
        found = true;
    }
    for (size_t i = 0; i < study->point_count; i++)
        study->points[i].on_path &= i >= study->first && i <= study->target;
    /* The largest count has the best chance to fit, so its reason is the most telling. */
    for (size_t i = 0; !found && i < study->skipped.count; i++)
        if (study->skipped.items[i].listed)
            *err = *study->skipped.items[i].why;
    return found;
}

bool study_simulate(Arena *arena, const ScaleQuestion *question, const MeasuredList *measured,
                    Study *out, Error *err) {
    *out = (Study){arena, question, .calibration = *question->first.calibration};
    PointList points = {0};
    return choose_counts(arena, question, measured, &points, err) &&
           run_points(out, &points, measured, err) && find_ends(out, err);
}

void study_draw(Study *study, Arena *arena, Luck *luck, const MeasuredList *measured) {
    const ScaleRule *rule = study->question->rule;
    double *ideals = ARENA_ARRAY(arena, double, study->point_count);
    study->curve = (Curve){study->responses,         study->point_count,  rule->metrics,
                           rule->metric_count,       &study->calibration, .anchor = study->first,
                           .ideal_log_costs = ideals};
    curve_suit(arena, &study->curve, &study->question->first);
    for (size_t p = 0; p < study->point_count; p++) {
        double work = rule->metrics[0].is_rate ? 1 : study->points[p].work;
        ideals[p] = log(work / study->points[p].gpus);
        curve_observe(arena, &study->curve, p, study->points[p].gpus, measured);
    }
    study->ensemble = ensemble_draw(arena, luck, &study->curve);
}

double study_log_efficiency_of(const Study *study, size_t point, double log_cost,
                               double first_log_cost) {
    const ScaleRule *rule = study->question->rule;
    double busy = rule->busy_share ? rule->busy_share(study->points[study->first].run) : 1;
    return log(busy) + curve_log_efficiency(&study->curve, point, log_cost, first_log_cost);
}

double study_log_efficiency(const Study *study, size_t draw, size_t point) {
    return study_log_efficiency_of(study, point,
                                   ensemble_log_cost(&study->ensemble, draw, point, 0),
                                   ensemble_log_cost(&study->ensemble, draw, study->first, 0));
}

Band study_efficiency(const Study *study, size_t point) {
    const Ensemble *ensemble = &study->ensemble;
    for (size_t d = 0; d < ensemble->draw_count; d++)
        ensemble->scratch[d] = study_log_efficiency(study, d, point);
    return band_of_logs(ensemble->scratch, ensemble->draw_count);
}

void study_add_bands(const Study *study, size_t point, cJSON *json) {
    const ScaleQuestion *question = study->question;
    for (size_t m = 0; m < study->curve.metric_count; m++) {
        Band band = ensemble_band(&study->ensemble, point, m);
        if (question->rule->bound)
            band = question->rule->bound(study->points[point].run, m, band,
                                         question->measured_path != NULL);
        band_add(json, study->curve.metrics[m].key, band);
    }
}
