/* The reports of `size`, `plan` and `advise`. */
#pragma once

#include "base/units.h"
#include "reports/document.h"

void report_size(const cJSON *result, Document *document);
void report_plan(const cJSON *result, Document *document);
void report_advice(const cJSON *result, Document *document);

/* A result's "set" as the flags of a shell line. */
const char *set_flags_text(Arena *arena, const cJSON *set);

/* A cell with quantity_at's text; a dash where the result has no number. */
void table_quantity(Table *table, const Document *document, Quantity quantity, const cJSON *row,
                    const char *path);
