/* The fastest layouts that fit: the result of `plan`. */
#pragma once

#include "run/runner.h"

/* With less than this share of its memory free, a real run may fail through fragmentation. */
#define LOW_HEADROOM 0.03

typedef struct {
    int top;            /* layouts to list */
    int simulations;    /* the most to spend on a training search; 0 limits the work instead */
    double batch_slack; /* training: the share by which the batch may grow, so as to divide */
    double effort;      /* multiplies the limit on the work; 0 means 1 */
} PlanOptions;

typedef struct {
    const char *name;
    cJSON *set;
    CaseResult result;
} Leader;

/* Adds to `result`. Cannot run when nothing fits, or no serving layout meets the workload's
 * targets. */
bool plan_layouts(const Runner *runner, Arena *arena, const Case *c, const PlanOptions *options,
                  cJSON *result, Error *err);

/* A short search at c->gpus: *best is *c with *set applied, and never slower than *c. *open is
 * as for plan_first_layout. */
bool plan_best_case(const Runner *runner, Arena *arena, const Case *c, Case *best, cJSON **set,
                    int *open, Error *err);

/* The layout that plan_layouts lists first, without its band. *open counts the layouts that were
 * neither simulated nor ruled out. */
bool plan_first_layout(const Runner *runner, Arena *arena, const Case *c,
                       const PlanOptions *options, Leader *out, int *open, Error *err);
