/* A table that may scroll sideways while its first column stays. */
#include <math.h>
#include <string.h>

#include "reports/render/columns.h"
#include "reports/render/page/parts.h"

/* In characters: the longest text that stays on one line, and the longest word that stays whole. */
enum { LONGEST_UNWRAPPED = 18, LONGEST_WORD = 20 };
enum { COLUMNS_OF_A_DENSE_TABLE = 9, MOST_KEYS_SIDE_BY_SIDE = 2 };

static const char *wrapping_class(const char *text) {
    for (const char *word = text; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (length > LONGEST_WORD)
            return "long unbroken";
        word += length;
    }
    return columns_of(text) > LONGEST_UNWRAPPED ? "long" : "";
}

/* A bar for each share, in a box whose top is 1. Any load at all shows. */
static void add_sparkline(Text *page, const cJSON *shares) {
    enum { BAR_WIDTH = 5, HEIGHT = 24 };
    int width = BAR_WIDTH * cJSON_GetArraySize(shares), left = 0;
    double most = 0;
    Text path = {.arena = page->arena};
    FOR_EACH (share, shares, "") {
        double height = fmin(fmax(share->valuedouble * HEIGHT, 1), HEIGHT);
        if (share->valuedouble > 0)
            text_printf(&path, "M%d %dv-%.1fh%dv%.1fz", left, HEIGHT, height, BAR_WIDTH - 1,
                        height);
        most = fmax(most, share->valuedouble);
        left += BAR_WIDTH;
    }
    text_printf(page,
                "<svg class=\"spark\" viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"up to "
                "%.1f%%\"><rect width=\"%d\" height=\"%d\" fill=\"#e8edf3\"/><path d=\"%s\" "
                "fill=\"#0b5d9b\"/></svg>",
                width, HEIGHT, 100 * most, width - 1, HEIGHT, text_chars(&path));
}

/* Only one column can stay in view. So where several name a row, the first repeats the others, and
 * the style sheet shows either those copies or their own columns. */
static void add_other_keys(Text *page, const Table *table, const Cell *cells) {
    for (size_t key = 1; key < table->key_columns; key++) {
        text_printf(page, "<div class=\"%s\">", wrapping_class(cells[key].text));
        page_add_words(page, cells[key].text);
        if (cells[key].numeric)
            page_add_words(page, prefixed(page->arena, " ", table->headers.items[key]));
        text_add(page, "</div>");
    }
}

static void add_row(Text *page, const Table *table, const Cell *cells, const bool *numeric,
                    const char *tag) {
    text_add(page, "<tr>");
    for (size_t i = 0; i < table->headers.count; i++) {
        Text classes = {.arena = page->arena};
        if (i > 0 && i < table->key_columns)
            text_add_item(&classes, " ", "key");
        if (numeric[i])
            text_add_item(&classes, " ", "number");
        if (strcmp(tag, "th") == 0 && strchr(cells[i].text, '/') && !strchr(cells[i].text, ' '))
            text_add_item(&classes, " ", "unit"); /* Firefox would break it at the slash */
        if (!cells[i].shares && *wrapping_class(cells[i].text))
            text_add_item(&classes, " ", wrapping_class(cells[i].text));
        text_printf(page, classes.length > 0 ? "<%s class=\"%s\">" : "<%s%s>", tag,
                    text_chars(&classes));
        if (cells[i].shares)
            add_sparkline(page, cells[i].shares);
        else
            page_add_words(page, cells[i].text);
        if (i == 0)
            add_other_keys(page, table, cells);
        text_printf(page, "</%s>", tag);
    }
    text_add(page, "</tr>\n");
}

void page_add_table(Text *page, const Table *table) {
    size_t columns = table->headers.count;
    if (table_row_count(table) == 0)
        return;
    Cell *cells = ARENA_ARRAY(page->arena, Cell, columns);
    bool *numeric = ARENA_ARRAY(page->arena, bool, columns);
    for (size_t i = 0; i < columns; i++) {
        cells[i].text = table->headers.items[i];
        numeric[i] = table_column_is_numeric(table, i);
    }
    text_printf(page, "<div class=\"scroll%s%s\"><table><thead>",
                columns >= COLUMNS_OF_A_DENSE_TABLE ? " dense" : "",
                table->key_columns > MOST_KEYS_SIDE_BY_SIDE ? " folded" : "");
    add_row(page, table, cells, numeric, "th");
    text_add(page, "</thead><tbody>\n");
    for (size_t row = 0; row < table_row_count(table); row++) {
        for (size_t i = 0; i < columns; i++)
            cells[i] = table_cell(table, row, i);
        add_row(page, table, cells, numeric, "td");
    }
    text_add(page, "</tbody></table></div>\n");
}
