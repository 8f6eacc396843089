/* Published training runs as cases, written with only the keys that any user would give. */
#pragma once

#include "analysis/case.h"

typedef struct {
    const char *id, *source;
    const char *series;  /* "" for a single run */
    const char *scaling; /* "strong", "weak", "layout" or "" */
    const char *software;
    char grade; /* 'A', 'B' or 'C' */
    int global_batch;
    double step_time_s;
    Case c; /* with skip_blame and ignore_memory set; c.gpus is the run's */
} PublishedRun;

typedef LIST(PublishedRun) PublishedRuns;

/* From a table with the columns of measured/training/runs.csv, in its order. */
bool published_runs_read(Arena *arena, const char *path, PublishedRuns *out, Error *err);
