#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "reports/scale.h"
#include "reports/serving.h"

static const char *const latency_keys[] = {"ttft_s", "itl_s", "e2e_s"};
static const char *const latency_labels[] = {"TTFT", "ITL", "End to end"};

static const char *duration_text(Document *document, double seconds) {
    return quantity_text(document_arena(document), QUANTITY_DURATION, seconds);
}

static const char *count_text(Document *document, double value) {
    return arena_printf(document_arena(document), value < 100 ? "%.3g" : "%.0f", value);
}

static const cJSON *last_of(const cJSON *list) {
    return cJSON_GetArrayItem(list, cJSON_GetArraySize(list) - 1);
}

static void report_finding(const cJSON *result, Document *document) {
    const cJSON *knee = json_at(result, "knee");
    const char *unit = json_text(result, "load_unit");
    double gpus = json_number(last_of(json_at(result, "points")), "gpus");
    const char *fleet =
        arena_printf(document_arena(document), "%.0f GPU%s", gpus, gpus == 1 ? "" : "s");
    double sure = 100 * json_number(knee, "probability");
    document_title(document, "%s on %s: latency against load", json_text(result, "workload"),
                   json_text(result, "platform"));
    if (!cJSON_IsNumber(json_at(knee, "load")))
        document_finding(document, "On %s there is no knee up to %g %s (%.0f%% sure).", fleet,
                         json_number(knee, "last_good_load"), unit, sure);
    else if (!cJSON_IsNumber(json_at(knee, "last_good_load")))
        document_finding(document, "On %s, %g %s is already an overload (%.0f%% sure).", fleet,
                         json_number(knee, "load"), unit, sure);
    else
        document_finding(
            document,
            "On %s the knee is at %g %s (%.0f%% sure), from %s; %g is the last good load.", fleet,
            json_number(knee, "load"), unit, sure,
            serving_bottleneck_label(json_text(knee, "cause")),
            json_number(knee, "last_good_load"));
}

static void add_row(const cJSON *point, Document *document, Table *table) {
    table_number(table, json_number(point, "gpus"), "%.0f", json_number(point, "gpus"));
    table_number(table, json_number(point, "load"), "%g", json_number(point, "load"));
    double tokens = json_number(point, "output_tokens_per_s.mid");
    table_number(table, tokens, "%s", count_text(document, tokens));
    for (size_t m = 0; m < COUNT_OF(latency_keys); m++) {
        double mid = json_number(json_at(point, latency_keys[m]), "mid");
        if (isfinite(mid))
            table_number(table, mid, "%s", duration_text(document, mid));
        else
            table_text(table, "%s", cJSON_IsTrue(json_at(point, "overloaded")) ? "overload" : "-");
    }
    table_number(table, json_number(point, "knee_probability"), "%.0f%%",
                 100 * json_number(point, "knee_probability"));
    table_text(table, "%s", json_text(point, "bottleneck"));
}

static void add_series(const cJSON *result, const char *key, Arena *arena, Chart *chart) {
    double gpus = 0;
    const cJSON *point;
    cJSON_ArrayForEach (point, json_at(result, "points")) {
        const cJSON *band = json_at(point, key);
        if (!cJSON_IsObject(band))
            continue;
        if (json_number(point, "gpus") != gpus) {
            gpus = json_number(point, "gpus");
            chart_series(chart, arena_printf(arena, "%.0f GPU%s", gpus, gpus == 1 ? "" : "s"),
                         SERIES_BAND);
        }
        chart_point(chart, json_number(point, "load"), json_number(band, "mid"),
                    json_number(band, "low"), json_number(band, "high"), NULL);
    }
    bool started = false;
    cJSON_ArrayForEach (point, json_at(result, "measured")) {
        double value = json_number(point, key);
        if (!isfinite(value))
            continue;
        if (!started)
            chart_series(chart, "measured", SERIES_POINTS);
        started = true;
        chart_point(chart, json_number(point, "load"), value, value, value, NULL);
    }
}

static void add_chart(const cJSON *result, const char *key, const char *label, bool is_time,
                      Document *document) {
    Arena *arena = document_arena(document);
    if (!cJSON_IsObject(json_at(json_at(result, "points.0"), key)))
        return;
    Chart *chart =
        document_chart(document, arena_printf(arena, "%s against load, with its 90%% band", label),
                       (Axis){.label = json_text(result, "load_unit"), .logarithmic = true},
                       (Axis){.label = is_time ? "seconds" : "tokens/s", .logarithmic = is_time});
    add_series(result, key, arena, chart);
    if (cJSON_IsNumber(json_at(result, "knee.load")))
        chart_mark(chart, json_number(result, "knee.load"), "knee");
}

static void report_load_sweep(const cJSON *result, Document *document) {
    const char *unit = json_text(result, "load_unit");
    report_finding(result, document);
    Table *table =
        document_table(document, "load",
                       (const char *const[]){"GPUs", unit, "Tokens/s", "TTFT", "ITL", "End to end",
                                             "Knee here", "Bottleneck", NULL});
    const cJSON *item;
    cJSON_ArrayForEach (item, json_at(result, "points")) {
        add_row(item, document, table);
    }
    for (size_t m = COUNT_OF(latency_keys); m-- > 0;) {
        add_chart(result, latency_keys[m], latency_labels[m], true, document);
        document_set_page_only(document, true);
    }
    add_chart(result, "output_tokens_per_s", "Throughput", false, document);
    document_set_page_only(document, false);
    cJSON_ArrayForEach (item, json_at(result, "skipped")) {
        document_fact(document, "Cannot run", "%.0f GPUs: %s", json_number(item, "gpus"),
                      json_text(item, "reason"));
    }
    if (json_at(result, "validate.0"))
        document_heading(document, "Loads worth a benchmark");
    cJSON_ArrayForEach (item, json_at(result, "validate")) {
        document_bullet(document, "%g %s for ten minutes, %.1f GPU-hours: %s.",
                        json_number(item, "load"), unit, json_number(item, "gpu_hours"),
                        json_text(item, "why"));
    }
}

static void report_max_rates(const cJSON *result, Document *document) {
    const cJSON *targets = json_at(result, "targets"), *item;
    Text text = {.arena = document_arena(document)};
    for (size_t m = 0; m < COUNT_OF(latency_keys); m++)
        if (json_at(targets, latency_keys[m]))
            text_printf(&text, "%s%s %s", text.length > 0 ? ", " : "", latency_labels[m],
                        duration_text(document, json_number(targets, latency_keys[m])));
    document_heading(document, "The highest rate at which %.4g%% of requests meet %s",
                     100 * json_number(targets, "share"), text_chars(&text));
    Table *table = document_table(document, "max_rates",
                                  (const char *const[]){"GPUs", "Requests/s", "Low", "High", NULL});
    cJSON_ArrayForEach (item, json_at(result, "max_rates")) {
        table_number(table, json_number(item, "gpus"), "%.0f", json_number(item, "gpus"));
        const char *const ends[] = {"rate_per_s.mid", "rate_per_s.low", "rate_per_s.high"};
        for (size_t i = 0; i < COUNT_OF(ends); i++)
            table_number(table, json_number(item, ends[i]), "%s",
                         count_text(document, json_number(item, ends[i])));
    }
}

void report_any_scale(const cJSON *result, Document *document) {
    if (strcmp(json_text(result, "scaling"), "load") == 0)
        report_load_sweep(result, document);
    else
        report_scale(result, document);
    if (json_at(result, "max_rates"))
        report_max_rates(result, document);
}
