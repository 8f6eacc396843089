/* The rows of an nccl-tests table: "size count type [redop] [root]", and then "time algbw busbw
 * #wrong" out of place and in place. Each of these parts is written by itself, so NCCL's messages
 * land between them and push the rest to a later line. */
#pragma once

#include <stdbool.h>

#include "analysis/measurements/nccl/words.h"

enum { MAX_ROW_VALUES = 32 };
enum { VALUE_TIME, VALUE_ALGBW, VALUE_BUSBW, VALUE_WRONG, VALUES_IN_PART };

typedef struct {
    bool has_root;
    int in_place_at; /* among a row's values; 0 when there is no such half */
    double unit_s;
    bool is_cpu_time;
} Columns;

typedef struct {
    int line, label_words;
    double bytes;
    bool reduces, has_root;
    double values[MAX_ROW_VALUES]; /* NAN for N/A */
    int count;
    bool is_pieced; /* its time came on another line */
} PrintedRow;

/* False when the line is no table's header. */
bool columns_read(const Words *words, Columns *out);

/* False when the line starts no row. */
bool row_start(const Words *words, const Columns *columns, PrintedRow *out);
/* False when the line is not the rest of the row. */
bool row_continue(const Words *words, const Columns *columns, PrintedRow *row);
/* Whether it has a size, a time and bandwidths that can belong together. */
bool row_is_sound(const PrintedRow *row, const Columns *columns);
