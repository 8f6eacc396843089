#include "analysis/measurements/measurements.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"

enum { MAX_GPUS_OF_RUN = 1 << 20 };
static const double least_value = 1e-9, most_value = 1e12;

static const Figure figures[] = {
    {"step_time_s", RUN_FIGURE(step_time_s), OF_WHOLE, FIGURE_TIME, 0.015},
    {"tokens_per_s", RUN_FIGURE(tokens_per_s), OF_WHOLE, FIGURE_RATE, 0.015},
    {"forward_s", RUN_FIGURE(phases.forward.time_s), OF_FORWARD, FIGURE_TIME, 0.03},
    {"forward_time_s", RUN_FIGURE(phases.forward.time_s), OF_FORWARD, FIGURE_TIME, 0.03},
    {"forward_tokens_per_s", RUN_FIGURE(phases.forward.tokens_per_s), OF_FORWARD, FIGURE_RATE,
     0.03},
    {"forward_energy_j", RUN_FIGURE(phases.forward.energy_j), OF_FORWARD, FIGURE_ENERGY, 0.06},
    {"forward_power_w", RUN_FIGURE(phases.forward.mean_power_w), OF_FORWARD, FIGURE_POWER, 0.04},
    {"backward_s", RUN_FIGURE(phases.backward.time_s), OF_BACKWARD, FIGURE_TIME, 0.03},
    {"backward_time_s", RUN_FIGURE(phases.backward.time_s), OF_BACKWARD, FIGURE_TIME, 0.03},
    {"backward_tokens_per_s", RUN_FIGURE(phases.backward.tokens_per_s), OF_BACKWARD, FIGURE_RATE,
     0.03},
    {"backward_energy_j", RUN_FIGURE(phases.backward.energy_j), OF_BACKWARD, FIGURE_ENERGY, 0.06},
    {"backward_power_w", RUN_FIGURE(phases.backward.mean_power_w), OF_BACKWARD, FIGURE_POWER, 0.04},
    {"optimizer_s", RUN_FIGURE(phases.optimizer.time_s), OF_OPTIMIZER, FIGURE_TIME, 0.05},
    {"optimizer_time_s", RUN_FIGURE(phases.optimizer.time_s), OF_OPTIMIZER, FIGURE_TIME, 0.05},
    {"optimizer_tokens_per_s", RUN_FIGURE(phases.optimizer.tokens_per_s), OF_OPTIMIZER, FIGURE_RATE,
     0.05},
    {"optimizer_energy_j", RUN_FIGURE(phases.optimizer.energy_j), OF_OPTIMIZER, FIGURE_ENERGY,
     0.06},
    {"optimizer_power_w", RUN_FIGURE(phases.optimizer.mean_power_w), OF_OPTIMIZER, FIGURE_POWER,
     0.04},
    {"ttft_s", RUN_FIGURE(ttft_s.mean), OF_REQUESTS, FIGURE_TIME, 0.05},
    {"itl_s", RUN_FIGURE(itl_s.mean), OF_REQUESTS, FIGURE_TIME, 0.02},
    {"e2e_s", RUN_FIGURE(e2e_s.mean), OF_REQUESTS, FIGURE_TIME, 0.03},
    {"output_tokens_per_s", RUN_FIGURE(output_tokens_per_s), OF_REQUESTS, FIGURE_RATE, 0.02},
    {"power_w", RUN_FIGURE(mean_power_w), OF_WHOLE, FIGURE_POWER, 0.03},
    {"mean_power_w", RUN_FIGURE(mean_power_w), OF_WHOLE, FIGURE_POWER, 0.03},
    {"energy_j_per_token", RUN_FIGURE(energy_j_per_token), OF_WHOLE, FIGURE_ENERGY, 0.05},
};

/* The settings whose last name will do as a column. */
static const char *const settings[] = {
    "workload.global_batch",
    "workload.micro_batch",
    "workload.seq_len",
    "workload.precision",
    "workload.recompute",
    "workload.parallel.tp",
    "workload.parallel.pp",
    "workload.parallel.vpp",
    "workload.parallel.cp",
    "workload.parallel.ep",
    "workload.parallel.zero",
    "workload.requests.concurrency",
    "workload.requests.input_tokens",
    "workload.requests.output_tokens",
    "workload.requests.rate_per_s",
};

static const char *set_key_of(const char *column) {
    static const char *const inputs[] = {"workload.", "platform.", "scenario."};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (names_match(column, strrchr(settings[i], '.') + 1))
            return settings[i];
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        if (text_starts_with(column, inputs[i]))
            return column;
    return NULL;
}

const Figure *figure_named(const char *column) {
    for (const Figure *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        if (names_match(column, figure->key))
            return figure;
        char in_ms[32];
        snprintf(in_ms, sizeof in_ms, "%.*sms", (int)strlen(figure->key) - 1, figure->key);
        if (figure->type == FIGURE_TIME && names_match(column, in_ms))
            return figure;
    }
    return NULL;
}

static bool is_wanted(const char *key, const char *const *wanted) {
    return !wanted || name_index(key, wanted) >= 0;
}

ColumnRole column_role(const char *column, const char *const *wanted) {
    if (names_match(column, "gpus") && is_wanted(column, wanted))
        return COLUMN_GPUS;
    if (names_match(column, "load") && is_wanted(column, wanted))
        return COLUMN_LOAD;
    if (set_key_of(column))
        return COLUMN_SETTING;
    const Figure *figure = figure_named(column);
    return figure && is_wanted(figure->key, wanted) ? COLUMN_FIGURE : COLUMN_UNKNOWN;
}

const char *const *column_names(Arena *arena, const char *const *wanted) {
    static const char *const others[] = {"gpus", "load", "phase", "time_s", "time_ms", NULL};
    TextList names = {0};
    for (const char *const *name = wanted ? wanted : others; *name; name++)
        *LIST_PUSH(arena, &names) = *name;
    for (const Figure *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        if (!wanted)
            *LIST_PUSH(arena, &names) = figure->key;
        if (figure->type == FIGURE_TIME && is_wanted(figure->key, wanted))
            *LIST_PUSH(arena, &names) =
                arena_printf(arena, "%.*sms", (int)strlen(figure->key) - 1, figure->key);
    }
    for (size_t i = 0; !wanted && i < COUNT_OF(settings); i++)
        *LIST_PUSH(arena, &names) = strrchr(settings[i], '.') + 1;
    *LIST_PUSH(arena, &names) = NULL;
    return names.items;
}

const char *column_in_phase(Arena *arena, const char *phase, const char *column) {
    static const char *const spellings[][2] = {{"fwd", "forward"},         {"bwd", "backward"},
                                               {"optimiser", "optimizer"}, {"optim", "optimizer"},
                                               {"total", "step"},          {"iteration", "step"}};
    if (!*phase || names_match(column, "gpus") || set_key_of(column))
        return column;
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (names_match(phase, spellings[i][0]))
            phase = spellings[i][1];
    const char *prefixed = arena_printf(arena, "%s_%s", phase, column);
    return names_match(phase, "step") && !figure_named(prefixed) ? column : prefixed;
}

void column_warn_unused(const Measurements *file, const char *column) {
    if (file->wanted)
        result_warn(file->result,
                    "%s: %s is not used: every row is taken as a run of this workload.", file->path,
                    column);
    else
        result_warn(file->result,
                    "%s: %s is not used. The nearest known column is %s; other settings take "
                    "their --set key, such as workload.attention.",
                    file->path, column, nearest_name(column, column_names(file->arena, NULL)));
}

MeasuredRun *measured_run_new(Measurements *file, const char *where, Error *err) {
    if (file->runs.count == MAX_MEASURED_RUNS) {
        error_write(err, STATUS_BAD_INPUT, file->path, NULL,
                    "it has too many rows; give from 1 to %d, and average the repeats",
                    MAX_MEASURED_RUNS);
        return NULL;
    }
    MeasuredRun *run = LIST_PUSH(file->arena, &file->runs);
    *run = (MeasuredRun){.origin = {file->path, where}};
    return run;
}

static bool in_range(double value) {
    return value >= least_value && value <= most_value;
}

static bool add_reading(Arena *arena, MeasuredRun *run, Cell cell, Error *err) {
    const Figure *figure = figure_named(cell.column);
    bool has_unit = isnan(cell.number) && figure->type == FIGURE_TIME &&
                    quantity_parse(QUANTITY_DURATION, cell.text, NULL, NULL, &cell.number, err);
    bool in_ms = !has_unit && !names_match(cell.column, figure->key);
    if (!in_range(cell.number))
        return BAD_MEASUREMENT(
            err, run->origin,
            "%s is %s; give a number from %g to %g, in the unit that its name has", cell.column,
            cell.text, least_value, most_value);
    *LIST_PUSH(arena, &run->readings) = (Reading){figure, cell.number / (in_ms ? 1000 : 1)};
    return true;
}

bool measured_run_add(const Measurements *file, MeasuredRun *run, Cell cell, Error *err) {
    switch (column_role(cell.column, file->wanted)) {
    case COLUMN_FIGURE:
        return add_reading(file->arena, run, cell, err);
    case COLUMN_GPUS:
        if (!(cell.number >= 1 && cell.number <= MAX_GPUS_OF_RUN) ||
            cell.number != floor(cell.number))
            return BAD_MEASUREMENT(err, run->origin, "gpus is %s; give a whole number from 1 to %d",
                                   cell.text, MAX_GPUS_OF_RUN);
        run->gpus = (int)cell.number;
        break;
    case COLUMN_LOAD:
        run->load = cell;
        break;
    case COLUMN_SETTING:
        cell.set_key = set_key_of(cell.column);
        *LIST_PUSH(file->arena, &run->settings) = cell;
        break;
    case COLUMN_UNKNOWN:
        column_warn_unused(file, cell.column);
    }
    return true;
}

bool measured_run_add_number(const Measurements *file, MeasuredRun *run, const char *column,
                             double value, Error *err) {
    return value == 0 || isnan(value) ||
           measured_run_add(
               file, run, (Cell){column, arena_printf(file->arena, "%g", value), value, NULL}, err);
}

bool measured_check_kind(const Measurements *file, KindId kind, const char *what, Error *err) {
    return !file->kind || file->kind->id == kind ||
           BAD_INPUT(err, file->path, NULL,
                     "this is %s, and the workload is of the kind \"%s\"; give the job that ran",
                     what, file->kind->name);
}

double measured_gpus_line(const char *line) {
    double gpus = 0;
    line += strspn(line, "# \t");
    if (strncasecmp(line, "gpus:", 5) != 0)
        return 0;
    const char *rest = number_scan(line + 5 + strspn(line + 5, " \t"), &gpus);
    return rest && !rest[strspn(rest, " \t")] ? gpus : 0;
}

double measured_value(const MeasuredRun *run, const char *key) {
    for (size_t i = 0; i < run->readings.count; i++)
        if (strcmp(run->readings.items[i].figure->key, key) == 0)
            return run->readings.items[i].value;
    return 0;
}

const Cell *measured_setting(const MeasuredRun *run, const char *set_key) {
    for (size_t i = 0; i < run->settings.count; i++)
        if (names_match(run->settings.items[i].set_key, set_key))
            return &run->settings.items[i];
    return NULL;
}

bool measured_check_load(const MeasuredRun *run, const Cell *load, Error *err) {
    return in_range(load->number) ||
           BAD_MEASUREMENT(err, run->origin,
                           "%s is %s; give a plain number above 0: requests a second, or clients "
                           "if the workload has no rate",
                           load->column, load->text);
}
