/* Measurements as the rows of a CSV file. */
#include <math.h>

#include "analysis/measurements/formats.h"
#include "base/files/csv.h"

static bool read_row(Measurements *file, const Csv *csv, size_t row, Error *err) {
    Arena *arena = file->arena;
    MeasuredRun *run =
        measured_run_new(file, arena_printf(arena, "line %d", csv_line(csv, row)), err);
    bool has_phases = !file->wanted;
    const char *phase = has_phases ? csv_text(csv, row, "phase") : "";
    for (size_t i = 0; run && i < csv_column_count(csv); i++) {
        const char *column = csv_column_name(csv, i);
        Cell cell = {column_in_phase(arena, phase, column), csv_text(csv, row, column), NAN, NULL};
        if (!*cell.text || (has_phases && names_match(column, "phase")))
            continue;
        /* Where a cell is refused and is no number, the CSV reader says best why. */
        Error why;
        bool is_number = csv_number(csv, row, column, &cell.number, &why);
        cell.number = is_number ? cell.number : NAN;
        if (!measured_run_add(file, run, cell, err)) {
            *err = is_number ? *err : why;
            return false;
        }
    }
    return run != NULL;
}

/* An empty setting leaves the workload's in force, which may not be what ran. */
static void warn_of_empty_cells(const Measurements *file, const Csv *csv, const char *column) {
    ColumnRole role = column_role(column, NULL);
    size_t empty = 0, first = 0;
    for (size_t row = csv_row_count(csv); row-- > 0;)
        if (!*csv_text(csv, row, column)) {
            empty++;
            first = row;
        }
    if (empty == 0 || (role == COLUMN_UNKNOWN && !text_starts_with(column, "time_")))
        return;
    result_warn(file->result, "%s: %s is empty on line %d%s, so %s.", file->path, column,
                csv_line(csv, first),
                empty > 1 ? arena_printf(file->arena, " and %zu more", empty - 1) : "",
                role == COLUMN_GPUS                             ? "--gpus stands in"
                : role == COLUMN_SETTING || role == COLUMN_LOAD ? "the workload's own stands in"
                                                                : "that figure is left out there");
}

bool csv_table_read(Measurements *file, Error *err) {
    Csv *csv;
    if (!csv_read(file->arena, file->path, column_names(file->arena, file->wanted), &csv, err)) {
        if (!file->wanted)
            error_append(err, "; nor is it an nccl-tests log, a training log, a serving "
                              "benchmark's result or a trace");
        return false;
    }
    for (size_t row = 0; row < csv_row_count(csv); row++)
        if (!read_row(file, csv, row, err))
            return false;
    for (size_t i = 0; !file->wanted && i < csv_column_count(csv); i++)
        warn_of_empty_cells(file, csv, csv_column_name(csv, i));
    return true;
}
