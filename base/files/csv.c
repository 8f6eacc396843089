#include "base/files/csv.h"

#include <ctype.h>
#include <string.h>

#include "base/files/text.h"
#include "base/text.h"
#include "base/units.h"

enum {
    MAX_COLUMNS = 1000,
    HEADER_SEARCH_BYTES = 64 << 10,
    LONGEST_NUMBER = 63,
};

typedef struct {
    size_t first_cell;
    int cell_count;
    int line;
} Row;

struct Csv {
    const char *path;
    char separator;
    bool has_decimal_comma; /* in a cell that can be read no other way */
    bool has_decimal_point;
    TextList header;
    TextList cells;
    LIST(Row) rows;
};

/* Cuts cells out of the text, in place. */
typedef struct {
    Arena *arena;
    char *rest;
    char separator;
    int line;
    bool open_quote;
} Cutter;

static char *trim(char *start, char *end) {
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return start + strspn(start, " \t\n");
}

/* Sets *last when the cell ends its row. */
static const char *cut_cell(Cutter *cutter, bool *last) {
    char *start = cutter->rest + strspn(cutter->rest, " ");
    char *to = start;
    bool quoted = *start == '"';
    char *from = start + quoted;
    for (; *from && (quoted || (*from != cutter->separator && *from != '\n')); from++) {
        cutter->line += *from == '\n';
        if (quoted && *from == '"' && from[1] != '"') {
            quoted = false;
            continue;
        }
        from += quoted && *from == '"';
        *to++ = *from;
    }
    cutter->open_quote = quoted;
    *last = *from != cutter->separator;
    cutter->line += *from == '\n';
    cutter->rest = from + (*from != '\0');
    return trim(start, to);
}

/* The next row's cells, without the empty ones at its end. */
static void cut_row(Cutter *cutter, TextList *cells) {
    cells->count = 0;
    size_t filled = 0;
    for (bool last = false; !last;) {
        const char *cell = cut_cell(cutter, &last);
        if (cells->count <= MAX_COLUMNS)
            *LIST_PUSH(cutter->arena, cells) = cell;
        filled = *cell ? cells->count : filled;
    }
    cells->count = filled;
}

/* "# gpus" is the column gpus, and "Step time (s)" the column step_time_s. */
static const char *plain_column_name(Arena *arena, const char *cell) {
    cell += strspn(cell, "# ");
    const char *unit = strpbrk(cell, "([");
    if (!unit || unit == cell || !strchr(")]", cell[strlen(cell) - 1]))
        return cell;
    return arena_printf(arena, "%.*s %.*s", (int)(unit - cell) - (unit[-1] == ' '), cell,
                        (int)strlen(unit) - 2, unit + 1);
}

/* Returns how many of the header's columns are known. */
static size_t cut_header(Cutter *cutter, TextList *cells, const char *const *known_columns) {
    cut_row(cutter, cells);
    size_t known = 0;
    for (size_t i = 0; i < cells->count; i++) {
        const char *plain = plain_column_name(cutter->arena, cells->items[i]);
        if (name_index(plain, known_columns) >= 0)
            cells->items[i] = plain;
        known += name_index(cells->items[i], known_columns) >= 0;
    }
    return known;
}

typedef struct {
    size_t offset;
    int line;
    char separator;
    size_t known;
} HeaderPlace;

/* Lines are tried singly, so that a stray quote in a title hides nothing. A title may hold a
 * column's name too, so the header is the line with the most of them. */
static HeaderPlace find_header(Arena *arena, const char *text, const char *const *known_columns) {
    HeaderPlace best = {0};
    TextList cells = {0};
    int line = 1;
    for (size_t offset = 0; text[offset] && offset < HEADER_SEARCH_BYTES; line++) {
        size_t length = strcspn(text + offset, "\n");
        for (const char *separator = ",;\t|"; *separator && length < HEADER_SEARCH_BYTES;
             separator++) {
            Cutter cutter = {arena, arena_text(arena, text + offset, length), *separator, 0, false};
            size_t known = cut_header(&cutter, &cells, known_columns);
            if (known > best.known)
                best = (HeaderPlace){offset, line, *separator, known};
        }
        offset += length + (text[offset + length] != '\0');
    }
    return best;
}

/* Whether the mark in a number could stand between thousands, as in 1,024. */
static bool could_group(const char *cell, char mark) {
    cell += *cell == '-' || *cell == '+';
    size_t digits = strspn(cell, "0123456789");
    if (digits == 0 || digits > 3 || *cell == '0' || cell[digits] != mark)
        return false;
    for (cell += digits; *cell == mark; cell += 4)
        if (strspn(cell + 1, "0123456789") != 3)
            return false;
    return !*cell || *cell == '.' || *cell == ',';
}

static void note_decimal_mark(Csv *csv, const char *cell) {
    const char *mark = strpbrk(cell, ".,");
    if (!mark || cell[strspn(cell, "0123456789.,+-eE")])
        return;
    /* Millions show that the other mark is the decimal one. Four groups may be an IP address. */
    bool repeats = strchr(mark + 1, *mark), groups = could_group(cell, *mark);
    if (repeats ? groups && strrchr(mark, *mark) == mark + 4 : !groups)
        *((*mark == ',') != repeats ? &csv->has_decimal_comma : &csv->has_decimal_point) = true;
}

static bool too_many_columns(const Csv *csv, int line, Error *err) {
    return BAD_INPUT(err, csv->path, NULL,
                     "line %d: more than the limit of %d columns; keep those that are read", line,
                     MAX_COLUMNS);
}

/* As pandas leaves its index. Readers would otherwise pass over it without a word. */
static void name_the_unnamed(Arena *arena, TextList *header) {
    for (size_t i = 0; i < header->count; i++)
        if (!*header->items[i])
            header->items[i] = arena_printf(arena, "column %zu", i + 1);
}

static bool check_header(const Csv *csv, int line, Error *err) {
    const TextList *header = &csv->header;
    if (header->count > MAX_COLUMNS)
        return too_many_columns(csv, line, err);
    for (size_t i = 0; i < header->count; i++)
        for (size_t j = 0; j < i; j++)
            if (names_match(header->items[i], header->items[j]))
                return BAD_INPUT(err, csv->path, NULL,
                                 "line %d: the column \"%.60s\" is repeated; keep one", line,
                                 header->items[i]);
    return true;
}

static bool repeats_header(const Csv *csv, const TextList *cells) {
    bool same = cells->count == csv->header.count;
    for (size_t i = 0; same && i < cells->count; i++)
        same = names_match(cells->items[i], csv->header.items[i]) ||
               (!*cells->items[i] && text_starts_with(csv->header.items[i], "column "));
    return same;
}

/* A comment or a Markdown fence; not a spreadsheet's error, such as #N/A or #DIV/0!, whose row must
 * be refused and not dropped. */
static bool is_remark(const char *cell) {
    if (cell[0] != '#')
        return strncmp(cell, "```", 3) == 0;
    return !isupper((unsigned char)cell[1]) || strchr(cell, ' ') || !strpbrk(cell, "/!?");
}

static bool read_rows(Csv *csv, Cutter *cutter, Error *err) {
    TextList cells = {0};
    while (*cutter->rest) {
        int line = cutter->line;
        cut_row(cutter, &cells);
        if (cutter->open_quote)
            return BAD_INPUT(err, csv->path, NULL, "line %d: a quote is never closed; close it",
                             line);
        if (cells.count == 0 || is_remark(cells.items[0]) || repeats_header(csv, &cells))
            continue;
        if (cells.count > MAX_COLUMNS)
            return too_many_columns(csv, line, err);
        if (cells.count > csv->header.count)
            return BAD_INPUT(err, csv->path, NULL,
                             "line %d: %zu cells under %zu columns; put quotes around a value that "
                             "holds '%c'",
                             line, cells.count, csv->header.count, csv->separator);
        *LIST_PUSH(cutter->arena, &csv->rows) = (Row){csv->cells.count, (int)cells.count, line};
        for (size_t i = 0; i < cells.count; i++) {
            *LIST_PUSH(cutter->arena, &csv->cells) = cells.items[i];
            note_decimal_mark(csv, cells.items[i]);
        }
    }
    return true;
}

bool csv_read(Arena *arena, const char *path, const char *const *known_columns, Csv **out,
              Error *err) {
    char *text;
    return file_read_text(arena, path, MAX_CSV_BYTES, &text, err) &&
           csv_parse(arena, path, text, known_columns, out, err);
}

bool csv_parse(Arena *arena, const char *path, char *text, const char *const *known_columns,
               Csv **out, Error *err) {
    if (!text[strspn(text, " \t\n")])
        return BAD_INPUT(err, path, NULL, "is empty; check that it was saved whole");
    Arena *scratch = arena_new();
    HeaderPlace place = find_header(scratch, text, known_columns);
    arena_free(scratch);
    bool is_long = strnlen(text, HEADER_SEARCH_BYTES) == HEADER_SEARCH_BYTES;
    if (place.known == 0)
        return BAD_INPUT(err, path, NULL, "has no header row%s; add one that names the columns: %s",
                         is_long ? " within the limit of its first 64 KiB" : "",
                         names_text(arena, known_columns));
    Csv *csv = ARENA_NEW(arena, Csv);
    *csv = (Csv){.path = path, .separator = place.separator};
    Cutter cutter = {arena, text + place.offset, place.separator, place.line, false};
    cut_header(&cutter, &csv->header, known_columns);
    name_the_unnamed(arena, &csv->header);
    *out = csv;
    return check_header(csv, place.line, err) && read_rows(csv, &cutter, err);
}

size_t csv_row_count(const Csv *csv) {
    return csv->rows.count;
}

size_t csv_column_count(const Csv *csv) {
    return csv->header.count;
}

const char *csv_column_name(const Csv *csv, size_t column) {
    return csv->header.items[column];
}

static int column_index(const Csv *csv, const char *column) {
    for (size_t i = 0; i < csv->header.count; i++)
        if (names_match(csv->header.items[i], column))
            return (int)i;
    return -1;
}

bool csv_has_column(const Csv *csv, const char *column) {
    return column_index(csv, column) >= 0;
}

int csv_line(const Csv *csv, size_t row) {
    return csv->rows.items[row].line;
}

const char *csv_text(const Csv *csv, size_t row, const char *column) {
    int index = column_index(csv, column);
    const Row *cells = &csv->rows.items[row];
    if (index < 0 || index >= cells->cell_count)
        return "";
    return csv->cells.items[cells->first_cell + (size_t)index];
}

/* The mark that stands between thousands in this cell: 0 for none, '?' when nothing tells. */
static char group_mark(const Csv *csv, const char *cell) {
    const char *first = strpbrk(cell, ".,");
    if (!first || !could_group(cell, *first))
        return 0;
    if (strpbrk(first + 1, ".,"))
        return *first;
    if (*first == '.')
        return csv->has_decimal_comma && !csv->has_decimal_point ? '.' : 0;
    if (csv->has_decimal_comma != csv->has_decimal_point)
        return csv->has_decimal_point ? ',' : 0;
    return csv->separator == ';' && !csv->has_decimal_point ? 0 : '?';
}

/* The length of a space or apostrophe between thousands at this place, or 0. */
static size_t gap_length(const char *place) {
    static const char *const gaps[] = {" ", "'", "\xe2\x80\xaf", "\xe2\x80\x99"};
    for (size_t i = 0; i < COUNT_OF(gaps) && !isdigit((unsigned char)*place); i++) {
        size_t length = strlen(gaps[i]);
        if (strncmp(place, gaps[i], length) == 0 && strspn(place + length, "0123456789") == 3)
            return length;
    }
    return 0;
}

static bool read_number(const char *cell, char group, double *out) {
    char plain[LONGEST_NUMBER + 1];
    size_t length = 0;
    for (const char *c = cell; *c; c++) {
        c += gap_length(c);
        if (length == LONGEST_NUMBER)
            return false;
        if (*c != group)
            plain[length++] = *c == ',' ? '.' : *c;
    }
    plain[length] = '\0';
    const char *rest = number_scan(plain, out);
    return rest && !*rest;
}

bool csv_number(const Csv *csv, size_t row, const char *column, double *out, Error *err) {
    const char *cell = csv_text(csv, row, column);
    char group = group_mark(csv, cell);
    if (group != '?' && read_number(cell, group, out))
        return true;
    if (text_ends_with(column, "_s") &&
        quantity_parse(QUANTITY_DURATION, cell, NULL, NULL, out, err))
        return true;
    if (!csv_has_column(csv, column))
        return BAD_INPUT(err, csv->path, NULL, "has no column \"%s\"; add it", column);
    const char *fault = group == '?' ? "could be thousands or decimals; write it without the comma"
                                     : "is not a number; write one, with no unit";
    return BAD_INPUT(err, csv->path, NULL, "line %d: %s: \"%.60s\" %s", csv_line(csv, row), column,
                     cell, fault);
}
