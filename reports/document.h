/* A report as content, apart from its form: each command describes its JSON result once, and the
 * terminal text, the HTML page and the CSV tables are all drawn from that. Text is copied. */
#pragma once

#include "reports/phrase.h"

typedef struct Document Document;
typedef struct Table Table;
typedef struct Chart Chart;

#define PRINTF_2 __attribute__((format(printf, 2, 3)))
#define PRINTF_3 __attribute__((format(printf, 3, 4)))

Document *document_new(Arena *arena);
Arena *document_arena(const Document *document);

/* What was asked, and the answer in one sentence; they lead the report. */
void document_title(Document *document, const char *format, ...) PRINTF_2;
void document_finding(Document *document, const char *format, ...) PRINTF_2;

void document_heading(Document *document, const char *format, ...) PRINTF_2;
/* Names the table that follows, on the page alone. */
void document_caption(Document *document, const char *text);
void document_paragraph(Document *document, const char *format, ...) PRINTF_2;
void document_bullet(Document *document, const char *format, ...) PRINTF_2;
/* A labelled value; those that follow each other line up. */
void document_fact(Document *document, const char *label, const char *format, ...) PRINTF_3;
/* Text to copy, such as a command: never wrapped. */
void document_code(Document *document, const char *format, ...) PRINTF_2;
/* Gathered at the report's end, with a result's own "warnings" and "assumptions". */
void document_assumption(Document *document, const char *format, ...) PRINTF_2;
void document_add_notes(Document *document, const cJSON *result);

/* The same with the values of `json` in braces, as phrase has them. */
#define SAY(add, document, ...) add(document, "%s", phrase(document_arena(document), __VA_ARGS__))
#define say_title(document, json, ...) SAY(document_title, document, json, __VA_ARGS__)
#define say_finding(document, json, ...) SAY(document_finding, document, json, __VA_ARGS__)
#define say_heading(document, json, ...) SAY(document_heading, document, json, __VA_ARGS__)
#define say_paragraph(document, json, ...) SAY(document_paragraph, document, json, __VA_ARGS__)
#define say_bullet(document, json, ...) SAY(document_bullet, document, json, __VA_ARGS__)
#define say_fact(document, json, label, ...)                                                       \
    document_fact(document, label, "%s", phrase(document_arena(document), json, __VA_ARGS__))

/* Puts other words for all the prose but the title, which holds users' names. A cell of one word is
 * a name too, and code stays as it is. A warning or an assumption that comes out empty is left out.
 */
typedef const char *Reword(const void *context, const char *prose);
void document_reword(Document *document, Reword *reword, const void *context);

/* While set, what is added goes to the page and the CSV but not to the terminal. */
void document_set_page_only(Document *document, bool page_only);

/* Headers are NULL-terminated. Cells fill the rows from left to right. */
Table *document_table(Document *document, const char *name, const char *const *headers);
void table_text(Table *table, const char *format, ...) PRINTF_2;
/* Text for people, and the form of it that programs read in the CSV. */
void table_text_and_csv(Table *table, const char *text, const char *csv_text);
/* Settings as a user typed them. People see any JSON among them as words: "incast=(senders 4)". */
void table_settings(Table *table, const char *text);
/* A list of shares from 0 to 1 as a small chart, which must last as long as the document. */
void table_sparkline(Table *table, const cJSON *shares);
/* People see the formatted text, aligned right; the CSV has the plain value. */
void table_number(Table *table, double value, const char *format, ...) PRINTF_3;
/* The same in a style of number_text. */
void table_value(Table *table, double value, const char *style);
/* A cell for each field of the row: "name", "gpus" or "step_time_s:time", as phrase has them. */
void table_cells(Table *table, const cJSON *row, const char *const *fields);
/* What those two show from now on where there is no value, in place of a dash. */
void table_set_missing(Table *table, const char *text);
/* How many columns it takes to name a row, if more than one. A narrow page keeps them in view. */
void table_set_key_columns(Table *table, size_t count);
/* For a table whose contents people get in another form. */
void table_set_csv_only(Table *table);
/* Makes it the first of the CSV tables, wherever it stands in the report. */
void table_lead_csv(Table *table);
Arena *table_arena(const Table *table);

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define TABLE(document, name, ...) document_table(document, name, TEXTS(__VA_ARGS__))
#define CELLS(table, row, ...) table_cells(table, row, TEXTS(__VA_ARGS__))
#define say_cell(table, ...) table_text(table, "%s", phrase(table_arena(table), __VA_ARGS__))

typedef struct {
    const char *label;
    bool logarithmic;
    bool percent;      /* values are shares from 0 to 1 */
    const char *style; /* of number_text, for values with a unit; NULL for plain ones */
} Axis;

typedef enum { SERIES_LINE, SERIES_BAND, SERIES_POINTS } SeriesStyle;

/* A chart with a band is also drawn, small, on the terminal; the others are for the page. */
Chart *document_chart(Document *document, const char *title, Axis x, Axis y);
void chart_series(Chart *chart, const char *name, SeriesStyle style);
/* Adds to the last series. A band lies between low and high, and loose points have a bar there. The
 * label may be NULL. */
void chart_point(Chart *chart, double x, double y, double low, double high, const char *label);
/* A labelled vertical line, such as the knee. */
void chart_mark(Chart *chart, double x, const char *label);

/* Bars of stacked parts; a part keeps its pattern in every bar. */
Chart *document_bars(Document *document, const char *title, Axis y);
void chart_bar_part(Chart *chart, const char *bar, const char *part, double value);

/* For the page: a run's "timeline", and its "network" with links shaded by load. */
void document_timeline(Document *document, const cJSON *timeline);
void document_fabric(Document *document, const cJSON *network);
/* The same for its "congestion": the worst links, and those that they paused. */
void document_congestion(Document *document, const cJSON *congestion);

typedef struct {
    const char *kind; /* NULL in the last row, which stands for any other */
    void (*report)(const cJSON *result, Document *document);
} KindReport;

/* Has the row for the result's "kind" report on it. */
void report_by_kind(const KindReport *kinds, const cJSON *result, Document *document);
