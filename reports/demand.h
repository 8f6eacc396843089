/* The load and the latency targets of an answer about serving. Each of these takes the result that
 * has "load" and "targets", and adds nothing for one that does not. */
#pragma once

#include "reports/document.h"

/* "8 requests/s", "32 clients" or "requests that come all at once". */
const char *load_text(Arena *arena, const cJSON *result);
/* "TTFT 1 s, ITL 25 ms": the latencies that have targets, with their values in `seconds`. */
const char *targeted_text(Arena *arena, const cJSON *result, const cJSON *seconds);
/* "p90", for a share of 0.9. */
const char *percentile_text(Arena *arena, const cJSON *result);

/* A fact each. `load` is as load_text gives it, with anything that the question adds. */
void report_load(const cJSON *result, const char *load, Document *document);
void report_targets(const cJSON *result, Document *document);

/* A table with a row for each fleet, and the cells of its latencies. They are at the percentile
 * that the targets are judged on. With no targets they are at `usual`, such as "p50", named
 * `usual_name`. */
Table *latency_table(Document *document, const char *name, const cJSON *result,
                     const char *usual_name, const char *const *headers_before,
                     const char *last_header);
void add_latency_cells(Table *table, const cJSON *result, const cJSON *row, const char *usual);
