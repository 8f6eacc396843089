#include "reports/decisions.h"

#include <math.h>

#include "base/text.h"

const char *set_flags_text(Arena *arena, const cJSON *set) {
    Text text = {.arena = arena};
    const cJSON *item;
    cJSON_ArrayForEach (item, set) {
        const char *value =
            cJSON_IsString(item) ? item->valuestring : json_print(arena, item, false);
        text_add(&text, text.length > 0 ? " --set " : "--set ");
        text_add_shell_word(&text, arena_printf(arena, "%s=%s", item->string, value));
    }
    return text_chars(&text);
}

void table_quantity(Table *table, const Document *document, Quantity quantity, const cJSON *row,
                    const char *path) {
    double value = json_number(row, path);
    if (isnan(value))
        table_text(table, "-");
    else if (quantity == QUANTITY_NUMBER)
        table_number(table, value, "%.0f", value);
    else
        table_number(table, value, "%s", quantity_at(document, quantity, row, path));
}
