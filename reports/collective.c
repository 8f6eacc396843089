#include <math.h>

#include "reports/reports.h"
#include "reports/run/parts.h"

static const char *limit_text(Arena *arena, const cJSON *row) {
    const char *link = json_text(row, "limiting_link"), *limit = json_text(row, "limited_by");
    if (!*link)
        return limit;
    return names_match(limit, "link latency") ? arena_printf(arena, "latency of %s", link) : link;
}

static void add_finding(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    const cJSON *largest = first_of(result, "results");
    FOR_EACH (row, result, "results")
        if (json_number(row, "bytes") > json_number(largest, "bytes"))
            largest = row;
    say_finding(document, largest,
                "%s takes {time_s:time} ({algorithm}), a bus bandwidth of "
                "{busbw_bytes_per_s:rate}, limited by %s.",
                number_text(arena, json_number(largest, "bytes"), "binary"),
                limit_text(arena, largest));
}

static void add_table(const cJSON *result, bool measured, Document *document) {
    Arena *arena = document_arena(document);
    Table *table = measured
                       ? TABLE(document, "results", "Size", "Time us", "Measured us", "Busbw GB/s",
                               "Measured GB/s", "Error", "Algorithm", "Limited by")
                       : TABLE(document, "results", "Size", "Time us", "Algbw GB/s", "Busbw GB/s",
                               "Algorithm", "Limited by");
    table_set_missing(table, "");
    FOR_EACH (row, result, "results") {
        CELLS(table, row, "bytes:binary");
        table_value(table, json_number(row, "time_s") / 1e-6, ".1f");
        if (measured)
            table_value(table, json_number(row, "measured_time_s") / 1e-6, ".1f");
        else
            table_value(table, json_number(row, "algbw_bytes_per_s") / 1e9, ".2f");
        table_value(table, json_number(row, "busbw_bytes_per_s") / 1e9, ".2f");
        if (measured) {
            table_value(table, json_number(row, "measured_busbw_bytes_per_s") / 1e9, ".2f");
            CELLS(table, row, "error:+.0p");
        }
        say_cell(table, row, "{algorithm} {protocol}");
        table_text(table, "%s", limit_text(arena, row));
    }
}

static void add_series(Chart *chart, const cJSON *result, const char *key, const char *name,
                       SeriesStyle style) {
    chart_series(chart, name, style);
    FOR_EACH (row, result, "results")
        chart_point(chart, json_number(row, "bytes"), json_number(row, key) / 1e9, 0, 0, NULL);
}

static void add_errors(const cJSON *measured, Document *document) {
    say_heading(document, measured, "Against {file}");
    if (json_number(measured, "gpus") > 0)
        say_fact(document, measured, "Measured on", "{gpus} x {device} in {nodes|node}");
    if (!isnan(json_number(measured, "median_error_small")))
        say_fact(document, measured, "Median error below 64 MiB", "{median_error_small:.1p}");
    if (!isnan(json_number(measured, "median_error_large")))
        say_fact(document, measured, "Median error from 64 MiB", "{median_error_large:.1p}");
    document_paragraph(document, "A negative error means that the cluster is slower than "
                                 "simulated. `prerun calibrate` fits the platform to this log.");
}

void report_collective(const cJSON *result, Document *document) {
    const cJSON *measured = json_at(result, "measured");
    const char *groups = phrase(document_arena(document), result, ", in {groups} groups");
    say_title(document, result, "{op} on {gpus} GPUs of {platform}, {gpus_per_node} a node%s",
              json_number(result, "groups") > 1 ? groups : "");
    add_finding(result, document);
    add_table(result, measured, document);
    if (json_at(result, "results.1")) {
        Chart *chart =
            document_chart(document, "Bus bandwidth by size",
                           (Axis){.label = "Size", .logarithmic = true, .style = "binary"},
                           (Axis){.label = "GB/s"});
        add_series(chart, result, "busbw_bytes_per_s", "Simulated", SERIES_LINE);
        if (measured)
            add_series(chart, result, "measured_busbw_bytes_per_s", "Measured", SERIES_POINTS);
    }
    if (measured)
        add_errors(measured, document);
    document_fabric(document, json_at(result, "network"));
    if (first_of(result, "network.congestion.links")) {
        document_heading(document, "Congestion at the last size");
        report_congestion(result, document);
    }
}
