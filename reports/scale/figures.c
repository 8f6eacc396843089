#include <math.h>

#include "reports/demand.h"
#include "reports/scale/parts.h"

void chart_loose_points(Chart *chart, const char *name, const cJSON *items, const char *x,
                        const char *y) {
    bool started = false;
    FOR_EACH (item, items, "") {
        if (isnan(json_number(item, y)))
            continue;
        if (!started)
            chart_series(chart, name, SERIES_POINTS);
        started = true;
        chart_point(chart, json_number(item, x), json_number(item, y), 0, 0, NULL);
    }
}

void chart_band_point(Chart *chart, double x, const cJSON *band) {
    chart_point(chart, x, json_number(band, "mid"), json_number(band, "low"),
                json_number(band, "high"), NULL);
}

void table_estimate(Table *table, const cJSON *point, const char *key, const char *style) {
    table_set_missing(table, is_true(point, "overloaded") ? "overload" : "-");
    table_value(table, json_number(json_at(point, key), "mid"), style);
}

void scale_judged_table(const cJSON *result, Document *document) {
    if (!json_at(result, "load"))
        return;
    bool judged = json_at(result, "targets") != NULL,
         by_load = json_at(result, "load_unit") != NULL;
    document_paragraph(document, "These latencies are means%s",
                       judged ? ". The targets are judged on those below." : ".");
    if (!judged)
        return;
    Table *table = latency_table(document, "judged", result, NULL,
                                 TEXTS("GPUs", by_load ? json_text(result, "load_unit") : NULL),
                                 "Within targets");
    table_set_missing(table, "overload");
    FOR_EACH (point, result, "points") {
        CELLS(table, point, "gpus", by_load ? "load:.6g" : NULL);
        add_latency_cells(table, result, point, NULL);
        table_number(table, json_number(point, "within_targets"), "%.1f%%%s",
                     100 * json_number(point, "within_targets"),
                     is_true(point, "meets_targets") ? "" : ", too few");
    }
}

void scale_band_chart(const cJSON *result, const Curve *curve, Document *document) {
    Chart *chart =
        document_chart(document, "Efficiency, with its 90% band",
                       (Axis){"GPUs", .logarithmic = true}, (Axis){"Efficiency", .percent = true});
    chart_series(chart, "predicted", SERIES_BAND);
    for (size_t i = 0; i < curve->count; i++)
        chart_band_point(chart, json_number(curve->items[i], "gpus"),
                         json_at(curve->items[i], "efficiency"));
    chart_loose_points(chart, "measured", json_at(result, "measured"), "gpus", "efficiency");
    chart_loose_points(chart, "worth a benchmark", json_at(result, "validate"), "gpus",
                       "expected.efficiency.mid");
    double knee = json_number(result, "knee.gpus");
    chart_mark(chart, knee, "knee");
    if (json_number(result, "knee.noisy_gpus") != knee)
        chart_mark(chart, json_number(result, "knee.noisy_gpus"), "if noisy");
    if (json_number(result, "knee.quiet_gpus") != knee)
        chart_mark(chart, json_number(result, "knee.quiet_gpus"), "if quiet");
}

static void add_cause_bars(const Curve *curve, Document *document) {
    Chart *bars = document_bars(document, "The step at each count, by cause",
                                (Axis){"Share of the step", .percent = true});
    for (size_t i = 0; i < curve->count; i++) {
        const cJSON *point = curve->items[i];
        FOR_EACH (cause, point, "breakdown_s") {
            double share = cause->valuedouble / json_number(point, "step_time_s.mid");
            if (share >= 0.001)
                chart_bar_part(bars, phrase(document_arena(document), point, "{gpus|GPU}"),
                               cause->string, share);
        }
    }
}

static void add_band_row(Table *table, const cJSON *point, const char *key) {
    if (!cJSON_IsObject(json_at(point, key)))
        return;
    CELLS(table, point, "gpus");
    bool is_share = names_match(key, "efficiency");
    table_text_and_csv(table, is_share ? "Efficiency" : metric_label(key), key);
    for (const char *const *end = TEXTS("low", "mid", "high"); *end; end++)
        table_value(table, json_number(json_at(point, key), *end),
                    is_share ? ".1p" : metric_style(key));
}

void scale_page_figures(const cJSON *result, const Curve *curve, Document *document) {
    document_set_page_only(document, true);
    Table *ranges = TABLE(document, "assumed", "Assumed input", "90% range at the last count");
    FOR_EACH (item, result, "assumed")
        if (!is_true(item, "fitted"))
            CELLS(ranges, item, "name", "range");
    if (json_at(result, "points.0.breakdown_s"))
        document_heading(document, "Where the time goes");
    add_cause_bars(curve, document);
    document_heading(document, "Every band");
    Table *bands = TABLE(document, "bands", "GPUs", "Figure", "Low", "Mid", "High");
    for (size_t i = 0; i < curve->count; i++) {
        add_band_row(bands, curve->items[i], "efficiency");
        FOR_EACH (metric, result, "metrics")
            add_band_row(bands, curve->items[i], metric->valuestring);
    }
    document_set_page_only(document, false);
}
