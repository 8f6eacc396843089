/* The work behind a scaling answer: the counts that were simulated, and the curves drawn through
 * them. Simulating is dear and done once; drawing is cheap, and may be repeated. */
#pragma once

#include "analysis/band/ensemble.h"
#include "analysis/scale/question.h"

typedef struct {
    int gpus;
    double work;
    bool listed;
    bool on_path; /* listed, or a doubling between listed counts: the knee is one of these */
    bool measured;
    Case c;
    cJSON *set;       /* what re-planning changed; NULL without it */
    int open_layouts; /* that re-planning neither simulated nor ruled out */
    const RunResult *run;
    const Error *why; /* it does not run; NULL when it does */
} StudyPoint;

typedef struct {
    Arena *arena;
    const ScaleQuestion *question;
    StudyPoint *points; /* those that run, at rising counts */
    Response *responses;
    size_t point_count;
    size_t first, target;     /* the first and the last of the listed points */
    LIST(StudyPoint) skipped; /* listed or measured counts that do not run */
    Calibration calibration;
    Curve curve;
    Ensemble ensemble;
} Study;

/* Simulates the listed counts, the doublings between them, the measured counts and a few smaller
 * ones. It fails when no listed count runs. */
bool study_simulate(Arena *arena, const ScaleQuestion *question, const MeasuredList *measured,
                    Study *out, Error *err);

/* Draws the curves in `arena`, given the measurements; those at counts that do not run are passed
 * over. */
void study_draw(Study *study, Arena *arena, Luck *luck, const MeasuredList *measured);

/* Of throughput per GPU at a point over that per busy GPU at the first, given the logarithms of
 * their costs. */
double study_log_efficiency_of(const Study *study, size_t point, double log_cost,
                               double first_log_cost);
double study_log_efficiency(const Study *study, size_t draw, size_t point);
Band study_efficiency(const Study *study, size_t point);

/* Adds the band of each metric at a point. */
void study_add_bands(const Study *study, size_t point, cJSON *json);
