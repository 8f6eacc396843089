#include "tests/support/published_series.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/scale/knee.h"
#include "base/file.h"

static const Runner runner = {0};

/* A listed count is its own published row; a doubling between two follows the row before it. */
static bool adapt_to_row(Arena *arena, const ScaleQuestion *question, Case *c, double *work,
                         Error *err) {
    const Series *series = question->rule->context;
    const PublishedRun *row = series->runs.items[0];
    for (size_t i = 1; i < series->runs.count && series->runs.items[i]->c.gpus <= c->gpus; i++)
        row = series->runs.items[i];
    double growth = strcmp(row->scaling, "weak") == 0 ? (double)c->gpus / row->c.gpus : 1;
    c->workload = row->c.workload;
    c->platform = row->c.platform;
    *work = growth * row->global_batch / series->runs.items[0]->global_batch;
    return case_set_number(arena, c, "workload.global_batch", growth * row->global_batch, err);
}

static size_t source_index(Arena *arena, TextList *sources, const char *name) {
    for (size_t i = 0; i < sources->count; i++)
        if (strcmp(sources->items[i], name) == 0)
            return i;
    *LIST_PUSH(arena, sources) = name;
    return sources->count - 1;
}

static int compare_runs(const void *a, const void *b) {
    return (*(const PublishedRun *const *)a)->c.gpus - (*(const PublishedRun *const *)b)->c.gpus;
}

static void group(Arena *arena, const PublishedRuns *runs, PublishedSeries *out) {
    for (size_t first = 0; first < runs->count; first++) {
        Series series = {.name = runs->items[first].series};
        for (size_t i = 0; i < runs->count; i++)
            if (runs->items[i].series_first == first)
                *LIST_PUSH(arena, &series.runs) = &runs->items[i];
        if (series.runs.count < 2)
            continue;
        qsort(series.runs.items, series.runs.count, sizeof *series.runs.items, compare_runs);
        series.source = source_index(arena, &out->sources, runs->items[first].source);
        *LIST_PUSH(arena, &out->series) = series;
    }
    double *counts = ARENA_ARRAY(arena, double, out->sources.count);
    for (size_t i = 0; i < out->series.count; i++)
        counts[out->series.items[i].source] += (double)out->series.items[i].runs.count - 1;
    for (size_t i = 0; i < out->series.count; i++)
        out->series.items[i].weight = 1 / counts[out->series.items[i].source];
}

static void ask(Arena *arena, Series *series) {
    int *counts = ARENA_ARRAY(arena, int, series->runs.count);
    for (size_t i = 0; i < series->runs.count; i++)
        counts[i] = series->runs.items[i]->c.gpus;
    series->rule = (ScaleRule){
        series->runs.items[0]->scaling, &step_time_metric, 1, adapt_to_row, NULL, series};
    series->question = (ScaleQuestion){.runner = &runner,
                                       .c = series->runs.items[0]->c,
                                       .rule = &series->rule,
                                       .counts = counts,
                                       .count_count = series->runs.count,
                                       .no_smaller_counts = true};
    series->question.c.skip_blame = false;
}

typedef struct {
    StudyPoint point; /* its pointers are cleared */
    Response response;
} CachedPoint;

static bool read_cache(Arena *arena, const char *path, Series *series) {
    FILE *file = path ? fopen(path, "rb") : NULL;
    if (!file)
        return false;
    Study *study = &series->study;
    *study = (Study){.arena = arena,
                     .question = &series->question,
                     .points = ARENA_ARRAY(arena, StudyPoint, MAX_CURVE_POINTS),
                     .responses = ARENA_ARRAY(arena, Response, MAX_CURVE_POINTS)};
    CachedPoint cached;
    while (study->point_count < MAX_CURVE_POINTS && fread(&cached, sizeof cached, 1, file) == 1) {
        study->target = study->point_count++;
        study->points[study->target] = cached.point;
        study->responses[study->target] = cached.response;
    }
    fclose(file);
    Error ignored;
    return calibration_parse(arena, (Source){0}, &study->calibration, &ignored);
}

static bool write_cache(Arena *arena, const char *path, const Study *study, Error *err) {
    CachedPoint *cached = ARENA_ARRAY(arena, CachedPoint, study->point_count);
    for (size_t p = 0; p < study->point_count; p++) {
        cached[p] = (CachedPoint){study->points[p], study->responses[p]};
        cached[p].point.c = (Case){0};
        cached[p].point.run = NULL;
    }
    return !path || file_write(path, cached, study->point_count * sizeof *cached, err);
}

static bool simulate(Arena *arena, Series *series, Error *err) {
    const char *folder = getenv("PRERUN_SERIES_CACHE");
    const char *path = folder ? arena_printf(arena, "%s/%s", folder, series->name) : NULL;
    ask(arena, series);
    if (read_cache(arena, path, series))
        return true;
    if (!study_simulate(arena, &series->question, &(MeasuredList){0}, &series->study, err))
        return false;
    if (series->study.skipped.count > 0)
        return FAILED(err, "%s: %s", series->name, series->study.skipped.items[0].reason);
    return write_cache(arena, path, &series->study, err);
}

bool published_series_simulate(Arena *arena, const char *path, PublishedSeries *out, Error *err) {
    PublishedRuns runs = {0};
    *out = (PublishedSeries){0};
    if (!published_runs_read(arena, path, &runs, err) ||
        !published_runs_leave_out(arena, &runs, err))
        return false;
    group(arena, &runs, out);
    for (size_t i = 0; i < out->series.count; i++)
        if (!simulate(arena, &out->series.items[i], err))
            return false;
    return true;
}

static void score_efficiencies(const Series *series, SeriesScore *score) {
    const Study *study = &series->study;
    double before = 1;
    for (size_t p = 1; p < study->point_count; p++) {
        if (!study->points[p].listed)
            continue;
        const PublishedRun *previous = series->runs.items[score->count];
        const PublishedRun *run = series->runs.items[score->count + 1];
        double measured = exp(study_log_efficiency_of(study, p, log(run->step_time_s),
                                                      log(series->runs.items[0]->step_time_s)));
        if (!score->measured_knee &&
            knee_between(previous->c.gpus, log(before), run->c.gpus, log(measured)))
            score->measured_knee = run->c.gpus;
        score->measured[score->count] = before = measured;
        score->efficiency[score->count++] = study_efficiency(study, p);
    }
}

SeriesScore series_score(Series *series, const Doubt *doubt, Luck *luck) {
    Arena *arena = arena_new();
    Study *study = &series->study;
    study->calibration.doubt = *doubt;
    study_draw(study, arena, luck, &(MeasuredList){0});
    SeriesScore score = {.first_step_s = ensemble_band(&study->ensemble, study->first, 0),
                         .forecasts = series->runs.count > 2};
    score_efficiencies(series, &score);
    Knee knee = knee_find(study);
    score.predicted_knee = knee.found ? study->points[knee.point].gpus : 0;
    score.knee_chance = 1 - knee.chance_of_none;
    if (score.forecasts) {
        Measured smallest[2];
        for (size_t i = 0; i < COUNT_OF(smallest); i++)
            smallest[i] = (Measured){.gpus = series->runs.items[i]->c.gpus,
                                     .value = series->runs.items[i]->step_time_s};
        study_draw(study, arena, luck, &(MeasuredList){.items = smallest, .count = 2});
        score.forecast_s = ensemble_band(&study->ensemble, study->target, 0);
    }
    arena_free(arena);
    return score;
}
