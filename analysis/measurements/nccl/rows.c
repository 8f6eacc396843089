#include "analysis/measurements/nccl/rows.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"

bool columns_read(const Words *words, Columns *out) {
    int algbw = words_find(words, 0, "algbw"), second = words_find(words, algbw + 1, "algbw");
    bool has_size = words_find(words, 0, "size") >= 0;
    if (algbw < 1 || words_find(words, 0, "busbw") != algbw + 1 ||
        !(has_size || words_find(words, 0, "bytes") >= 0))
        return false;
    /* The first releases headed the sizes "bytes", and gave milliseconds. */
    *out = (Columns){.has_root = words_find(words, 0, "root") >= 0,
                     .in_place_at =
                         second > 0 && second - algbw <= MAX_ROW_VALUES / 2 ? second - algbw : 0,
                     .unit_s = has_size ? 1e-6 : 1e-3,
                     .is_cpu_time = strcasecmp(words->items[algbw - 1], "cputime") == 0};
    return true;
}

static bool names_type(const char *word) {
    static const char *const starts[] = {"int",    "uint", "char", "half", "float",
                                         "double", "bf",   "f8",   "fp"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncasecmp(word, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static int values_wanted(const Columns *columns) {
    return columns->in_place_at ? 2 * columns->in_place_at : VALUES_IN_PART;
}

/* A message is glued to a part's last word, and only whole parts come before it. */
static void take_values(const Words *words, int at, const Columns *columns, PrintedRow *row) {
    int before = row->count;
    for (; at < words->count && row->count < values_wanted(columns); at++) {
        const char *word = words->items[at];
        double value = words_number(words, at);
        bool is_missing = strncasecmp(word, "N/A", 3) == 0;
        bool is_plain = !isnan(value) || (is_missing && !word[3]);
        if (!is_plain && row->count % VALUES_IN_PART != VALUE_WRONG) {
            row->count = (int)fmax(before, row->count - row->count % VALUES_IN_PART);
            return;
        }
        row->values[row->count++] = is_plain || is_missing ? value : 0;
    }
}

bool row_start(const Words *words, const Columns *columns, PrintedRow *out) {
    int message = words_find(words, 0, "NCCL"), end = message < 0 ? words->count : message, at = 0;
    while (at + 2 < end && !(names_type(words->items[at + 2]) && words_number(words, at) >= 0 &&
                             words_number(words, at + 1) >= 0))
        at++;
    if (at + 2 >= end)
        return false;
    *out = (PrintedRow){.label_words = at, .bytes = words_number(words, at)};
    at += 3;
    if (at < words->count && isalpha((unsigned char)words->items[at][0]))
        out->reduces = strncasecmp(words->items[at++], "none", 4) != 0;
    if (columns->has_root && at < words->count)
        out->has_root = isdigit((unsigned char)words->items[at++][0]);
    take_values(words, at, columns, out);
    return true;
}

bool row_continue(const Words *words, const Columns *columns, PrintedRow *row) {
    int before = row->count;
    if (before % VALUES_IN_PART != 0 || words->count < row->label_words + VALUES_IN_PART)
        return false;
    take_values(words, row->label_words, columns, row);
    row->is_pieced |= before == 0 && row->count > 0;
    return row->count > before;
}

bool row_is_sound(const PrintedRow *row, const Columns *columns) {
    if (row->count <= VALUE_BUSBW)
        return false;
    double time_s = row->values[VALUE_TIME] * columns->unit_s, algbw = row->values[VALUE_ALGBW];
    if (!(row->bytes >= 1 && row->bytes <= 1e15 && time_s >= 1e-9 && time_s <= 1e6 && algbw >= 0 &&
          row->values[VALUE_BUSBW] >= 0))
        return false;
    /* Old releases left a rank's own share, up to half, out of algbw. */
    double rate = row->bytes / time_s / 1e9;
    return !row->is_pieced || (algbw >= 0.49 * rate - 0.01 && algbw <= 1.02 * rate + 0.01);
}
