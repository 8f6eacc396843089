#include "reports/collective.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"

/* Sizes are mostly powers of two, and read best in binary units. */
static const char *size_text(Arena *arena, double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    if (bytes >= 1e6 && fmod(bytes, 1e5) == 0)
        return quantity_text(arena, QUANTITY_BYTES, bytes);
    size_t unit = 0;
    for (; bytes >= 1023.95 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    return arena_printf(arena, "%.4g %s", bytes, units[unit]);
}

static const char *limit_text(Arena *arena, const cJSON *row) {
    const char *link = json_text(row, "limiting_link"), *limit = json_text(row, "limited_by");
    if (!*link)
        return limit;
    return names_match(limit, "link latency") ? arena_printf(arena, "latency of %s", link) : link;
}

static void add_finding(const cJSON *rows, Document *document) {
    Arena *arena = document_arena(document);
    const cJSON *largest = rows->child, *row;
    cJSON_ArrayForEach (row, rows)
        if (json_number(row, "bytes") > json_number(largest, "bytes"))
            largest = row;
    document_finding(document, "%s takes %s (%s), a bus bandwidth of %s, limited by %s.",
                     size_text(arena, json_number(largest, "bytes")),
                     quantity_text(arena, QUANTITY_DURATION, json_number(largest, "time_s")),
                     json_text(largest, "algorithm"),
                     quantity_text(arena, QUANTITY_RATE, json_number(largest, "busbw_bytes_per_s")),
                     limit_text(arena, largest));
}

static void add_scaled(Table *table, double value, double unit, int decimals) {
    if (isnan(value))
        table_text(table, "%s", "");
    else
        table_number(table, value / unit, "%.*f", decimals, value / unit);
}

static void add_table(const cJSON *rows, bool measured, Document *document) {
    static const char *const plain[] = {"Size",      "Time us",    "Algbw GB/s", "Busbw GB/s",
                                        "Algorithm", "Limited by", NULL};
    static const char *const beside[] = {"Size",       "Time us",       "Measured us",
                                         "Busbw GB/s", "Measured GB/s", "Error",
                                         "Algorithm",  "Limited by",    NULL};
    Arena *arena = document_arena(document);
    Table *table = document_table(document, "results", measured ? beside : plain);
    const cJSON *row;
    cJSON_ArrayForEach (row, rows) {
        double bytes = json_number(row, "bytes"), error = json_number(row, "error");
        table_number(table, bytes, "%s", size_text(arena, bytes));
        add_scaled(table, json_number(row, "time_s"), 1e-6, 1);
        if (measured)
            add_scaled(table, json_number(row, "measured_time_s"), 1e-6, 1);
        else
            add_scaled(table, json_number(row, "algbw_bytes_per_s"), 1e9, 2);
        add_scaled(table, json_number(row, "busbw_bytes_per_s"), 1e9, 2);
        if (measured) {
            add_scaled(table, json_number(row, "measured_busbw_bytes_per_s"), 1e9, 2);
            if (isnan(error))
                table_text(table, "%s", "");
            else
                table_number(table, error, "%+.0f%%", 100 * error);
        }
        table_text(table, "%s %s", json_text(row, "algorithm"), json_text(row, "protocol"));
        table_text(table, "%s", limit_text(arena, row));
    }
}

static void add_series(Chart *chart, const cJSON *rows, const char *key, const char *name,
                       SeriesStyle style) {
    chart_series(chart, name, style);
    const cJSON *row;
    cJSON_ArrayForEach (row, rows)
        if (!isnan(json_number(row, key)))
            chart_point(chart, json_number(row, "bytes") / (1 << 20), json_number(row, key) / 1e9,
                        0, 0, NULL);
}

static void add_errors(const cJSON *measured, Document *document) {
    double small = json_number(measured, "median_error_small");
    double large = json_number(measured, "median_error_large");
    document_heading(document, "Against %s", json_text(measured, "file"));
    if (json_number(measured, "gpus") > 0)
        document_fact(document, "Measured on", "%.0f x %s in %.0f node%s",
                      json_number(measured, "gpus"), json_text(measured, "device"),
                      json_number(measured, "nodes"),
                      json_number(measured, "nodes") > 1 ? "s" : "");
    if (!isnan(small))
        document_fact(document, "Median error below 64 MiB", "%.1f%%", 100 * small);
    if (!isnan(large))
        document_fact(document, "Median error from 64 MiB", "%.1f%%", 100 * large);
    document_paragraph(document, "A negative error means that the cluster is slower than "
                                 "simulated. `prerun calibrate` fits the platform to this log.");
}

void report_collective(const cJSON *result, Document *document) {
    const cJSON *rows = json_at(result, "results"), *measured = json_at(result, "measured");
    double groups = json_number(result, "groups");
    document_title(document, "%s on %.0f GPUs of %s, %.0f a node%s", json_text(result, "op"),
                   json_number(result, "gpus"), json_text(result, "platform"),
                   json_number(result, "gpus_per_node"),
                   groups > 1 ? arena_printf(document_arena(document), ", in %.0f groups", groups)
                              : "");
    add_finding(rows, document);
    add_table(rows, measured, document);
    if (cJSON_GetArraySize(rows) > 1) {
        Chart *chart = document_chart(document, "Bus bandwidth by size",
                                      (Axis){.label = "Size (MiB)", .logarithmic = true},
                                      (Axis){.label = "GB/s"});
        add_series(chart, rows, "busbw_bytes_per_s", "Simulated", SERIES_LINE);
        if (measured)
            add_series(chart, rows, "measured_busbw_bytes_per_s", "Measured", SERIES_POINTS);
    }
    if (measured)
        add_errors(measured, document);
    document_fabric(document, json_at(result, "network"));
}
