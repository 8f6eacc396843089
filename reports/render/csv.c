#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "reports/render.h"
#include "reports/render/blocks.h"

/* A spreadsheet would run text that starts like a formula, so an apostrophe goes before it. */
static void add_text_cell(Text *text, const char *chars) {
    bool formula = chars[0] && chars[1] && strchr("=+-@\t\r", chars[0]);
    bool quoted = strpbrk(chars, ",;\"\n\r\t") != NULL;
    text_printf(text, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (; *chars; chars++) {
        if (*chars == '"')
            text_add(text, "\"");
        text_add_bytes(text, chars, 1);
    }
    text_add(text, quoted ? "\"" : "");
}

static void add_cell(Text *text, Cell cell, bool last) {
    char digits[NUMBER_TEXT_BYTES];
    if (!cell.numeric) {
        add_text_cell(text, cell.csv_text ? cell.csv_text : cell.text);
    } else if (isfinite(cell.value)) {
        number_exact_text(cell.value, digits);
        text_add(text, digits);
    }
    text_add(text, last ? "\n" : ",");
}

static const char *table_csv(Arena *arena, const Table *table) {
    Text text = {.arena = arena};
    size_t columns = table->headers.count;
    for (size_t i = 0; i < columns; i++)
        add_cell(&text, (Cell){.text = table->headers.items[i]}, i + 1 == columns);
    for (size_t row = 0; row < table_row_count(table); row++)
        for (size_t i = 0; i < columns; i++)
            add_cell(&text, table_cell(table, row, i), i + 1 == columns);
    return text_chars(&text);
}

static void add_single_values(Text *text, const cJSON *object, const char *prefix) {
    for (const cJSON *member = object->child; member; member = member->next) {
        const char *key = arena_printf(text->arena, "%s%s", prefix, member->string);
        if (cJSON_IsObject(member)) {
            add_single_values(text, member, arena_printf(text->arena, "%s.", key));
        } else if (!cJSON_IsArray(member)) {
            const char *value = cJSON_IsString(member) ? member->valuestring
                                : cJSON_IsNull(member) ? ""
                                                       : json_print(text->arena, member, false);
            add_cell(text, (Cell){.text = key}, false);
            add_cell(text, (Cell){value, cJSON_IsNumber(member), .value = member->valuedouble},
                     true);
        }
    }
}

static void add_table(Arena *arena, CsvTables *tables, const char *title, const char *text) {
    char *name = arena_printf(arena, "%.40s", *title ? title : "table");
    for (char *c = name; *c; c++)
        *c = isalnum((unsigned char)*c) ? (char)tolower((unsigned char)*c) : '_';
    for (size_t i = 0; i < tables->count; i++)
        if (strcmp(tables->items[i].name, name) == 0)
            name = arena_printf(arena, "%s-%zu", name, tables->count + 1);
    *LIST_PUSH(arena, tables) = (CsvTable){name, text};
}

CsvTables document_csv(const Document *document, const cJSON *result) {
    Arena *arena = document->arena;
    CsvTables tables = {0};
    for (int leads = 1; leads >= 0; leads--)
        for (size_t i = 0; i < document->blocks.count; i++) {
            const Table *table = document->blocks.items[i].table;
            if (table && table->leads == leads)
                add_table(arena, &tables, table->name, table_csv(arena, table));
        }
    Text summary = {.arena = arena};
    text_add(&summary, "key,value\n");
    add_single_values(&summary, result, "");
    add_table(arena, &tables, "summary", text_chars(&summary));
    return tables;
}
