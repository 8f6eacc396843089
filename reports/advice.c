#include <string.h>

#include "reports/reports.h"
#include "reports/run/parts.h"

static const char *gain_text(Arena *arena, const cJSON *row) {
    if (!json_at(row, "latency_speedup"))
        return phrase(arena, row, "{speedup:.2f}x");
    return phrase(arena, row, "{speedup:.2f}x, latency %.2fx",
                  1 / json_number(row, "latency_speedup"));
}

static void report_group(const cJSON *result, Document *document, const char *list,
                         bool purchases) {
    Arena *arena = document_arena(document);
    bool any = false;
    FOR_EACH (row, result, list) {
        if (is_true(row, "needs_hardware") != purchases)
            continue;
        if (!any)
            document_heading(document, "%s%s", purchases ? "Purchases" : "Software and settings",
                             strcmp(list, "remedies") == 0 ? "" : ", for latency alone");
        any = true;
        say_bullet(document, row, "%s: {name}. %s", gain_text(arena, row),
                   is_true(row, "has_caveat") ? json_text(row, "caveat") : "");
        document_code(document, "%s", set_flags_text(arena, json_at(row, "set")));
    }
    const cJSON *together = json_at(result, "together");
    if (purchases || !any || !together)
        return;
    say_bullet(document, together,
               "{speedup:.2f}x: together, those that leave the results alone ({name}).");
    document_code(document, "%s", set_flags_text(arena, json_at(together, "set")));
}

static void report_overview(const cJSON *result, Document *document) {
    Chart *chart = document_bars(document, "Throughput with each remedy",
                                 (Axis){.label = "times the throughput as given"});
    Table *table = TABLE(document, "remedies", "remedy", "speedup", "kind", "flags");
    table_set_csv_only(table);
    FOR_EACH (row, result, "remedies") {
        const char *kind = is_true(row, "needs_hardware") ? "purchase" : "software";
        double speedup = json_number(row, "speedup");
        chart_bar_part(chart, json_text(row, "name"), kind, speedup);
        CELLS(table, row, "name");
        table_number(table, speedup, "%.2fx", speedup);
        table_text(table, "%s", kind);
        table_text(table, "%s", set_flags_text(document_arena(document), json_at(row, "set")));
    }
}

static void report_dead_ends(const cJSON *result, Document *document) {
    if (first_of(result, "would_not_help") || first_of(result, "skipped"))
        document_heading(document, "What would not help");
    FOR_EACH (row, result, "would_not_help")
        say_bullet(document, row, "%s: {name}", gain_text(document_arena(document), row));
    FOR_EACH (row, result, "skipped") {
        const char *reason = json_text(row, "reason");
        say_bullet(document, row, "cannot run: {name} (%.*s)", (int)strcspn(reason, ":;\n"),
                   reason);
    }
}

static void report_finding(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    const char *cause = spaced(arena, json_text(result, "bottleneck"));
    const cJSON *best = first_of(result, "remedies");
    if (!best)
        best = first_of(result, "latency_remedies");
    if (best)
        say_finding(document, best, "The bottleneck is %s. The largest gain comes from {name}: %s.",
                    cause, gain_text(arena, best));
    else
        document_finding(document, "The bottleneck is %s, and no remedy gains 1%%.", cause);
}

void report_advice(const cJSON *result, Document *document) {
    const cJSON *baseline = json_at(result, "baseline");
    document_title(document, "Remedies, each simulated, by gain in throughput");
    report_finding(result, document);
    if (json_at(baseline, "step_time_s"))
        say_fact(document, baseline, "Step, as given", "{step_time_s:time}");
    if (json_at(baseline, "output_tokens_per_s"))
        say_fact(document, baseline, "Output, as given", "{output_tokens_per_s} tokens a second");
    if (first_of(result, "remedies"))
        report_overview(result, document);
    report_group(result, document, "remedies", false);
    report_group(result, document, "latency_remedies", false);
    report_group(result, document, "remedies", true);
    report_group(result, document, "latency_remedies", true);
    report_dead_ends(result, document);
    report_breakdown(baseline, document);
}
