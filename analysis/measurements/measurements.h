/* What users measured, and what the columns of their tables mean. It says what a file says, and
 * simulates nothing. */
#pragma once

#include "analysis/measurements/nccl_log.h"
#include "analysis/measurements/probe_log.h"
#include "run/kind.h"
#include "run/result.h"

enum { MAX_MEASURED_RUNS = 100000 };

/* Where a measurement came from, for messages. */
typedef struct {
    const char *file;
    const char *where;
} Origin;

#define BAD_MEASUREMENT(err, origin, ...) BAD_INPUT(err, (origin).file, (origin).where, __VA_ARGS__)

typedef enum { OF_WHOLE, OF_FORWARD, OF_BACKWARD, OF_OPTIMIZER, OF_REQUESTS } FigurePart;
typedef enum { FIGURE_TIME, FIGURE_RATE, FIGURE_ENERGY, FIGURE_POWER } FigureType;

/* Something that can be measured of a job. */
typedef struct {
    const char *key; /* as a column */
    RunFigure in_run;
    FigurePart part;
    FigureType type;
    double noise; /* the spread of log(simulated / measured) that a right calibration leaves */
} Figure;

typedef struct {
    const Figure *figure;
    double value;
} Reading;

typedef struct {
    const char *column;
    const char *text;
    double number;       /* NAN when the text is not one */
    const char *set_key; /* of a setting, as --set takes it */
} Cell;

/* The requests that a benchmark or a workload states. Numbers are 0 where it does not say. */
typedef struct {
    bool has_load; /* it says how they came: from clients, at a rate, or with neither all at once */
    bool is_inferred; /* that load, from the figures */
    double clients, rate_per_s, count;
    double input_tokens, output_tokens; /* means */
} StatedRequests;

/* A row of a table, or one start of a job in a log. */
typedef struct {
    Origin origin;
    int gpus;            /* 0 when it does not say */
    Cell load;           /* its text is NULL when there is none */
    LIST(Cell) settings; /* how the run differed from the workload */
    LIST(Reading) readings;
    const cJSON *model;                /* as a log tells of it; may be NULL */
    bool shards_gradients, recomputes; /* a log shows that it did, but not just how */
    bool never_recomputes;             /* it would show that, and does not */
    const StatedRequests *requests;    /* NULL unless it is a benchmark's */
} MeasuredRun;

typedef struct {
    /* Given by the caller. */
    Arena *arena;
    const char *path;
    const WorkloadKind *kind; /* of the workload that was measured; NULL when none is named */
    /* Of gpus, load and the figures' keys, those that the question can use, NULL-terminated. The
     * others get a warning, and tests of the network are not read. NULL takes everything. */
    const char *const *wanted;
    cJSON *result; /* takes the warnings */
    int gpus;      /* for a log or a benchmark that does not say; may be 0 */
    /* The workload's. Where given, a benchmark that states no load gets one that fits its figures.
     */
    const StatedRequests *requests;

    LIST(MeasuredRun) runs;
    NcclLog network;
    LIST(ProbeRun) probes;
} Measurements;

typedef enum { COLUMN_UNKNOWN, COLUMN_GPUS, COLUMN_LOAD, COLUMN_SETTING, COLUMN_FIGURE } ColumnRole;

/* NULL for none. A time that ends in _s may also be written with _ms. */
const Figure *figure_named(const char *column);

/* A column that `wanted` (see Measurements) leaves out is unknown. */
ColumnRole column_role(const char *column, const char *const *wanted);
const char *const *column_names(Arena *arena, const char *const *wanted);
/* In a row of one phase, time_s means that phase's. `phase` may be "". */
const char *column_in_phase(Arena *arena, const char *phase, const char *column);
void column_warn_unused(const Measurements *file, const char *column);

/* Starts another of the file's runs; NULL, as bad input, past the limit. */
MeasuredRun *measured_run_new(Measurements *file, const char *where, Error *err);
/* Checks a cell and puts it in its place in the run. One that has none gets a warning. */
bool measured_run_add(const Measurements *file, MeasuredRun *run, Cell cell, Error *err);
/* The same for what a log tells, passing over 0 and NAN. */
bool measured_run_add_number(const Measurements *file, MeasuredRun *run, const char *column,
                             double value, Error *err);
/* Bad input when the workload is of another kind than the file, which is `what`. */
bool measured_check_kind(const Measurements *file, KindId kind, const char *what, Error *err);
/* The count in a line such as "gpus: 8", which a user may put above a run's output; else 0. */
double measured_gpus_line(const char *line);

/* The run's first reading of the figure with this key; 0 when it has none. */
double measured_value(const MeasuredRun *run, const char *key);
/* The run's setting of this --set key; NULL when it has none. */
const Cell *measured_setting(const MeasuredRun *run, const char *set_key);
/* Refuses a cell that is no load. */
bool measured_check_load(const MeasuredRun *run, const Cell *load, Error *err);
