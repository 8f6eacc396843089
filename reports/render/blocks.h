/* What a Document holds, for the renderers that draw it. */
#pragma once

#include "reports/document.h"

typedef struct {
    const char *text;
    bool numeric;
    double value;
    const char *csv_text; /* NULL where that is `text` */
    const cJSON *shares;  /* a list, which the page draws in place of the text */
} Cell;

struct Table {
    Arena *arena;
    const char *name, *missing;
    TextList headers;
    LIST(Cell) cells;
    size_t key_columns;
    bool leads, csv_only;
};

typedef struct {
    double x, y, low, high;
    const char *label; /* "" for none */
} ChartPoint;

typedef struct {
    const char *name;
    SeriesStyle style;
    LIST(ChartPoint) points;
} Series;

typedef struct {
    size_t bar, part; /* indices into the chart's names */
    double value;
} BarPart;

struct Chart {
    Arena *arena;
    const char *title;
    Axis x, y;
    LIST(Series) series;
    LIST(ChartPoint) marks;
    TextList bar_names;
    TextList part_names;
    LIST(BarPart) parts;
};

typedef enum {
    BLOCK_HEADING,
    BLOCK_CAPTION,
    BLOCK_PARAGRAPH,
    BLOCK_BULLET,
    BLOCK_FACT,
    BLOCK_CODE,
    BLOCK_TABLE,
    BLOCK_CHART,
    BLOCK_BARS,
    BLOCK_TIMELINE,
    BLOCK_FABRIC,
    BLOCK_CONGESTION,
} BlockKind;

typedef struct {
    BlockKind kind;
    bool page_only;
    const char *label;
    const char *text;
    Table *table;
    const Chart *chart;
    const cJSON *json;
} Block;

struct Document {
    Arena *arena;
    const char *title;
    const char *finding;
    bool page_only;
    LIST(Block) blocks;
    TextList warnings;
    TextList assumptions;
};

size_t table_row_count(const Table *table);
/* An empty cell past the last one. */
Cell table_cell(const Table *table, size_t row, size_t column);
bool table_column_is_numeric(const Table *table, size_t column);
