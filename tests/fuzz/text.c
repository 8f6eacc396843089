/* Encodings, JSON, --set paths, quantities and tables. */
#include <assert.h>
#include <math.h>
#include <string.h>

#include "base/files/csv.h"
#include "base/files/known.h"
#include "base/units.h"
#include "tests/fuzz/support/harness.h"

static void try_json(Arena *arena, const char *path) {
    cJSON *json;
    cJSON *again;
    Error err;
    if (!json_read(arena, path, &json, &err))
        return;
    const char *printed = json_print(arena, json, true);
    bool read_back = json_parse(arena, printed, path, &again, &err);
    assert(read_back && strcmp(printed, json_print(arena, again, true)) == 0);
    if (cJSON_IsObject(json) && json->child)
        json_set(again, json->child->prev->string, json->child, &err);
}

static void try_table(Arena *arena, const char *path) {
    Csv *csv;
    Error err;
    if (!csv_read(arena, path, (const char *[]){"gpus", "a", NULL}, &csv, &err))
        return;
    for (size_t row = 0; row < csv_row_count(csv); row++)
        for (size_t column = 0; column < csv_column_count(csv) && column < 8; column++) {
            double number = 0;
            bool read = csv_number(csv, row, csv_column_name(csv, column), &number, &err);
            assert(!read || isfinite(number));
        }
}

static void try_quantities(Arena *arena, const char *text) {
    for (Quantity quantity = QUANTITY_NUMBER; quantity <= QUANTITY_FLOPS; quantity++) {
        double value;
        double again;
        Error err;
        if (!quantity_parse(quantity, text, NULL, NULL, &value, &err))
            continue;
        const char *exact = quantity_exact_text(arena, quantity, value);
        bool read_back = quantity_parse(quantity, exact, NULL, NULL, &again, &err);
        assert(read_back && again == value);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena *arena = arena_new();
    const char *path = harness_file(arena, data, size);
    known_format(path, (const char *)data, size, FOR_WORKLOAD);
    try_json(arena, path);
    try_table(arena, path);
    try_quantities(arena, arena_text(arena, (const char *)data, size));
    arena_free(arena);
    return 0;
}
