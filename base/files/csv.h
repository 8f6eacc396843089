/* Tables as spreadsheets save them: any of , ; tab or | between cells, quotes, decimal commas,
 * empty rows, a title above the header, and column names in any letter case. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { MAX_CSV_BYTES = 256000000 };

typedef struct Csv Csv;

/* The header is the first row that has the most of `known_columns`, a NULL-terminated list. */
bool csv_read(Arena *arena, const char *path, const char *const *known_columns, Csv **out,
              Error *err);
/* The same of a file's text, which it cuts up. */
bool csv_parse(Arena *arena, const char *path, char *text, const char *const *known_columns,
               Csv **out, Error *err);

size_t csv_row_count(const Csv *csv);
size_t csv_column_count(const Csv *csv);
/* One that the header leaves empty is "column N", counted from 1. */
const char *csv_column_name(const Csv *csv, size_t column);
bool csv_has_column(const Csv *csv, const char *column);
int csv_line(const Csv *csv, size_t row);

/* The trimmed cell; "" when it is empty or the column is missing. */
const char *csv_text(const Csv *csv, size_t row, const char *column);
/* A finite number, or bad input naming the line and column. A column whose name ends in _s also
 * takes a time with its unit. */
bool csv_number(const Csv *csv, size_t row, const char *column, double *out, Error *err);
