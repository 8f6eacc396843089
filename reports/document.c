#include "reports/document.h"

#include <math.h>
#include <string.h>

#include "reports/render/blocks.h"

/* Declares `text`, which the calling function's format and arguments make. */
#define FORMAT_TEXT(arena)                                                                         \
    va_list args;                                                                                  \
    va_start(args, format);                                                                        \
    const char *text = arena_vprintf(arena, format, args);                                         \
    va_end(args)

static const char *copy(Arena *arena, const char *text) {
    return text ? arena_text(arena, text, strlen(text)) : "";
}

Document *document_new(Arena *arena) {
    Document *document = ARENA_NEW(arena, Document);
    *document = (Document){.arena = arena, .title = "", .finding = ""};
    return document;
}

Arena *document_arena(const Document *document) {
    return document->arena;
}

static void add_block(Document *document, Block block) {
    block.page_only = document->page_only;
    *LIST_PUSH(document->arena, &document->blocks) = block;
}

void document_title(Document *document, const char *format, ...) {
    FORMAT_TEXT(document->arena);
    document->title = text;
}

void document_finding(Document *document, const char *format, ...) {
    FORMAT_TEXT(document->arena);
    document->finding = text;
}

void document_heading(Document *document, const char *format, ...) {
    FORMAT_TEXT(document->arena);
    add_block(document, (Block){.kind = BLOCK_HEADING, .text = text});
}

void document_caption(Document *document, const char *text) {
    add_block(document, (Block){.kind = BLOCK_CAPTION, .text = copy(document->arena, text)});
}

void document_paragraph(Document *document, const char *format, ...) {
    FORMAT_TEXT(document->arena);
    add_block(document, (Block){.kind = BLOCK_PARAGRAPH, .text = text});
}

void document_bullet(Document *document, const char *format, ...) {
    FORMAT_TEXT(document->arena);
    add_block(document, (Block){.kind = BLOCK_BULLET, .text = text});
}

void document_fact(Document *document, const char *label, const char *format, ...) {
    FORMAT_TEXT(document->arena);
    add_block(document,
              (Block){.kind = BLOCK_FACT, .label = copy(document->arena, label), .text = text});
}

void document_code(Document *document, const char *format, ...) {
    FORMAT_TEXT(document->arena);
    add_block(document, (Block){.kind = BLOCK_CODE, .text = text});
}

/* The index of the text in the list, to which it is added if it is new. */
static size_t intern(Arena *arena, TextList *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return i;
    *LIST_PUSH(arena, list) = copy(arena, text);
    return list->count - 1;
}

void document_assumption(Document *document, const char *format, ...) {
    FORMAT_TEXT(document->arena);
    intern(document->arena, &document->assumptions, text);
}

void document_add_notes(Document *document, const cJSON *result) {
    FOR_EACH (note, result, "warnings")
        intern(document->arena, &document->warnings, note->valuestring);
    FOR_EACH (note, result, "assumptions")
        intern(document->arena, &document->assumptions, note->valuestring);
}

static void reword_notes(TextList *notes, Reword *reword, const void *context) {
    size_t kept = 0;
    for (size_t i = 0; i < notes->count; i++) {
        notes->items[kept] = reword(context, notes->items[i]);
        kept += *notes->items[kept] != '\0';
    }
    notes->count = kept;
}

void document_reword(Document *document, Reword *reword, const void *context) {
    document->finding = reword(context, document->finding);
    reword_notes(&document->warnings, reword, context);
    reword_notes(&document->assumptions, reword, context);
    for (size_t i = 0; i < document->blocks.count; i++) {
        Block *block = &document->blocks.items[i];
        if (block->text && block->kind != BLOCK_CODE)
            block->text = reword(context, block->text);
        for (size_t c = 0; block->table && c < block->table->cells.count; c++) {
            Cell *cell = &block->table->cells.items[c];
            if (!cell->numeric && strchr(cell->text, ' '))
                cell->text = reword(context, cell->text);
        }
    }
}

void document_set_page_only(Document *document, bool page_only) {
    document->page_only = page_only;
}

Table *document_table(Document *document, const char *name, const char *const *headers) {
    Arena *arena = document->arena;
    Table *table = ARENA_NEW(arena, Table);
    *table = (Table){.arena = arena, .name = copy(arena, name), .missing = "-"};
    for (; *headers; headers++)
        *LIST_PUSH(arena, &table->headers) = copy(arena, *headers);
    add_block(document, (Block){.kind = BLOCK_TABLE, .table = table});
    return table;
}

void table_text(Table *table, const char *format, ...) {
    FORMAT_TEXT(table->arena);
    *LIST_PUSH(table->arena, &table->cells) = (Cell){.text = text};
}

void table_text_and_csv(Table *table, const char *text, const char *csv_text) {
    *LIST_PUSH(table->arena, &table->cells) =
        (Cell){.text = copy(table->arena, text), .csv_text = copy(table->arena, csv_text)};
}

void table_settings(Table *table, const char *text) {
    static const char *const words[][2] = {{"{}", "(defaults)"}, {"[]", "(none)"}, {"{", "("},
                                           {"[", "("},           {"}", ")"},       {"]", ")"},
                                           {"\":", " "},         {",\"", ", "},    {"\"", ""}};
    Text plain = {.arena = table->arena};
    for (const char *rest = text; *rest;) {
        size_t i = strpbrk(text, "{[") ? 0 : COUNT_OF(words);
        while (i < COUNT_OF(words) && strncmp(rest, words[i][0], strlen(words[i][0])) != 0)
            i++;
        bool found = i < COUNT_OF(words);
        text_add_bytes(&plain, found ? words[i][1] : rest, found ? strlen(words[i][1]) : 1);
        rest += found ? strlen(words[i][0]) : 1;
    }
    table_text_and_csv(table, text_chars(&plain), text);
}

/* As text it has one character for each share, from idle to full. */
void table_sparkline(Table *table, const cJSON *shares) {
    static const char levels[] = "_.:-=+*#";
    Text line = {.arena = table->arena};
    FOR_EACH (share, shares, "")
        text_printf(&line, "%c",
                    levels[(int)ceil(fmin(1, share->valuedouble) * (sizeof levels - 2))]);
    *LIST_PUSH(table->arena, &table->cells) = (Cell){.text = text_chars(&line), .shares = shares};
}

void table_number(Table *table, double value, const char *format, ...) {
    FORMAT_TEXT(table->arena);
    bool unprintable = !isfinite(value) && (strstr(text, "nan") || strstr(text, "inf"));
    *LIST_PUSH(table->arena, &table->cells) =
        (Cell){.text = unprintable ? "-" : text, .numeric = true, .value = value};
}

void table_value(Table *table, double value, const char *style) {
    if (isnan(value))
        table_text(table, "%s", table->missing);
    else
        table_number(table, value, "%s", number_text(table->arena, value, style));
}

void table_cells(Table *table, const cJSON *row, const char *const *fields) {
    for (; *fields; fields++) {
        const char *style = strchr(*fields, ':');
        const cJSON *value = json_at(row, arena_text(table->arena, *fields, strcspn(*fields, ":")));
        if (cJSON_IsString(value))
            table_text(table, "%s", value->valuestring);
        else
            table_value(table, cJSON_GetNumberValue(value), style ? style + 1 : ".0f");
    }
}

void table_set_missing(Table *table, const char *text) {
    table->missing = text;
}

void table_set_key_columns(Table *table, size_t count) {
    table->key_columns = count;
}

void table_set_csv_only(Table *table) {
    table->csv_only = true;
}

void table_lead_csv(Table *table) {
    table->leads = true;
}

Arena *table_arena(const Table *table) {
    return table->arena;
}

size_t table_row_count(const Table *table) {
    size_t columns = table->headers.count;
    return columns ? (table->cells.count + columns - 1) / columns : 0;
}

Cell table_cell(const Table *table, size_t row, size_t column) {
    size_t index = row * table->headers.count + column;
    return index < table->cells.count ? table->cells.items[index] : (Cell){.text = ""};
}

bool table_column_is_numeric(const Table *table, size_t column) {
    for (size_t row = 0; row < table_row_count(table); row++)
        if (table_cell(table, row, column).numeric)
            return true;
    return false;
}

static Chart *add_chart(Document *document, BlockKind kind, const char *title, Axis x, Axis y) {
    Arena *arena = document->arena;
    Chart *chart = ARENA_NEW(arena, Chart);
    x.label = copy(arena, x.label);
    y.label = copy(arena, y.label);
    *chart = (Chart){.arena = arena, .title = copy(arena, title), .x = x, .y = y};
    add_block(document, (Block){.kind = kind, .chart = chart});
    return chart;
}

Chart *document_chart(Document *document, const char *title, Axis x, Axis y) {
    return add_chart(document, BLOCK_CHART, title, x, y);
}

void chart_series(Chart *chart, const char *name, SeriesStyle style) {
    *LIST_PUSH(chart->arena, &chart->series) =
        (Series){.name = copy(chart->arena, name), .style = style};
}

static bool on_axis(Axis axis, double value) {
    return isfinite(value) && (!axis.logarithmic || value > 0);
}

void chart_point(Chart *chart, double x, double y, double low, double high, const char *label) {
    if (chart->series.count == 0)
        chart_series(chart, "", SERIES_LINE);
    if (!on_axis(chart->x, x) || !on_axis(chart->y, y))
        return;
    Series *series = &chart->series.items[chart->series.count - 1];
    bool ranged =
        (series->style == SERIES_BAND || (series->style == SERIES_POINTS && low < high)) &&
        on_axis(chart->y, low) && on_axis(chart->y, high);
    *LIST_PUSH(chart->arena, &series->points) =
        (ChartPoint){x, y, ranged ? low : y, ranged ? high : y, copy(chart->arena, label)};
}

void chart_mark(Chart *chart, double x, const char *label) {
    if (on_axis(chart->x, x))
        *LIST_PUSH(chart->arena, &chart->marks) =
            (ChartPoint){.x = x, .label = copy(chart->arena, label)};
}

Chart *document_bars(Document *document, const char *title, Axis y) {
    return add_chart(document, BLOCK_BARS, title, (Axis){0}, y);
}

void chart_bar_part(Chart *chart, const char *bar, const char *part, double value) {
    size_t bar_index = intern(chart->arena, &chart->bar_names, bar);
    if (!isfinite(value) || value <= 0)
        return;
    *LIST_PUSH(chart->arena, &chart->parts) =
        (BarPart){bar_index, intern(chart->arena, &chart->part_names, part), value};
}

void document_timeline(Document *document, const cJSON *timeline) {
    if (json_at(timeline, "tracks.0") && json_number(timeline, "time_s") > 0)
        add_block(document, (Block){.kind = BLOCK_TIMELINE, .json = timeline});
}

void document_fabric(Document *document, const cJSON *network) {
    if (json_at(network, "links.0"))
        add_block(document, (Block){.kind = BLOCK_FABRIC, .json = network});
}

void document_congestion(Document *document, const cJSON *congestion) {
    add_block(document, (Block){.kind = BLOCK_CONGESTION, .json = congestion});
}

void report_by_kind(const KindReport *kinds, const cJSON *result, Document *document) {
    while (kinds->kind && strcmp(kinds->kind, json_text(result, "kind")) != 0)
        kinds++;
    kinds->report(result, document);
}
