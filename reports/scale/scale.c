/* The report of `scale`, with what only serving has: a sweep over load, and the highest rates. */
#include <string.h>

#include "reports/demand.h"
#include "reports/reports.h"
#include "reports/run/parts.h"
#include "reports/scale/parts.h"

static const char *const latency_keys[] = {"ttft_s", "itl_s", "e2e_s"};
static const char *const latency_labels[] = {"TTFT", "ITL", "End to end"};

static void report_finding(const cJSON *result, Document *document) {
    const cJSON *knee = json_at(result, "knee");
    const char *unit = json_text(result, "load_unit");
    const char *fleet = phrase(document_arena(document), last_of(result, "points"), "{gpus|GPU}");
    double sure = percent_sure(knee, "probability");
    say_title(document, result, "{workload} on {platform}: latency against load");
    if (!cJSON_IsNumber(json_at(knee, "load")))
        say_finding(document, knee,
                    "On %s there is no knee up to {last_good_load:.6g} %s (%.0f%% sure).", fleet,
                    unit, sure);
    else if (!cJSON_IsNumber(json_at(knee, "last_good_load")))
        say_finding(document, knee, "On %s, {load:.6g} %s is already an overload (%.0f%% sure).",
                    fleet, unit, sure);
    else
        say_finding(document, knee,
                    "On %s the knee is at {load:.6g} %s (%.0f%% sure), from %s; "
                    "{last_good_load:.6g} is the last good load.",
                    fleet, unit, sure, serving_bottleneck_label(json_text(knee, "cause")));
}

static void add_chart(const cJSON *result, const char *key, const char *label, Document *document) {
    Arena *arena = document_arena(document);
    if (!cJSON_IsObject(json_at(first_of(result, "points"), key)))
        return;
    bool is_time = holds_seconds(key);
    Chart *chart =
        document_chart(document, arena_printf(arena, "%s against load, with its 90%% band", label),
                       (Axis){.label = json_text(result, "load_unit"), .logarithmic = true},
                       (Axis){.label = is_time ? "seconds" : "tokens/s", .logarithmic = is_time});
    double gpus = 0;
    FOR_EACH (point, result, "points") {
        if (!cJSON_IsObject(json_at(point, key)))
            continue;
        if (json_number(point, "gpus") != gpus)
            chart_series(chart, phrase(arena, point, "{gpus|GPU}"), SERIES_BAND);
        gpus = json_number(point, "gpus");
        chart_band_point(chart, json_number(point, "load"), json_at(point, key));
    }
    chart_loose_points(chart, "measured", json_at(result, "measured"), "load", key);
    chart_mark(chart, json_number(result, "knee.load"), "knee");
}

static void report_loads(const cJSON *result, Document *document) {
    const char *unit = json_text(result, "load_unit");
    report_finding(result, document);
    report_load(result, "as in the table", document);
    report_targets(result, document);
    Table *table = TABLE(document, "load", "GPUs", unit, "Tokens/s", "TTFT", "ITL", "End to end",
                         "Knee here", "Bottleneck");
    table_set_key_columns(table, 2);
    FOR_EACH (point, result, "points") {
        CELLS(table, point, "gpus", "load:.6g", "output_tokens_per_s.mid:short");
        for (size_t m = 0; m < COUNT_OF(latency_keys); m++)
            table_estimate(table, point, latency_keys[m], "time");
        table_number(table, json_number(point, "knee_probability"), "%.0f%%",
                     percent_sure(point, "knee_probability"));
        CELLS(table, point, "bottleneck");
    }
    scale_judged_table(result, document);
    for (size_t m = COUNT_OF(latency_keys); m-- > 0;) {
        add_chart(result, latency_keys[m], latency_labels[m], document);
        document_set_page_only(document, true);
    }
    add_chart(result, "output_tokens_per_s", "Throughput", document);
    document_set_page_only(document, false);
    FOR_EACH (item, result, "skipped")
        say_fact(document, item, "Cannot run", "{gpus} GPUs: {reason}");
    if (first_of(result, "validate"))
        document_heading(document, "Loads worth a benchmark");
    FOR_EACH (item, result, "validate")
        say_bullet(document, item,
                   "{load:.6g} %s for ten minutes, {gpu_hours:.1f} GPU-hours: {why}.", unit);
}

static void report_max_rates(const cJSON *result, Document *document) {
    const cJSON *targets = json_at(result, "targets");
    document_heading(document, "The highest rate at which %.4g%% of requests meet %s",
                     100 * json_number(targets, "share"),
                     targeted_text(document_arena(document), result, targets));
    Table *table = TABLE(document, "max_rates", "GPUs", "Requests/s", "Low", "High");
    FOR_EACH (item, result, "max_rates")
        CELLS(table, item, "gpus", "rate_per_s.mid:short", "rate_per_s.low:short",
              "rate_per_s.high:short");
}

static void report_kit(const cJSON *result, Document *document) {
    say_heading(document, result, "A kit of {kit.gpu_hours:.1f} GPU-hours: start at its README.md");
    FOR_EACH (job, result, "kit.jobs")
        say_bullet(document, job, "{script}, {gpu_hours:.1f} GPU-hours: {why}.");
}

void report_scale(const cJSON *result, Document *document) {
    if (strcmp(json_text(result, "scaling"), "load") == 0)
        report_loads(result, document);
    else
        report_counts(result, document);
    if (json_at(result, "max_rates"))
        report_max_rates(result, document);
    if (json_at(result, "kit"))
        report_kit(result, document);
}
