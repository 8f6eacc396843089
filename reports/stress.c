#include "reports/stress.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "reports/step.h"

static void report_finding(const cJSON *result, Document *document) {
    const cJSON *baseline = json_at(result, "baseline");
    bool stepped = json_at(baseline, "step_time_s") != NULL;
    double allowed = json_number(result, "allowed_loss");
    int harmful = 0;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_at(result, "cases"))
        harmful += json_number(entry, "slowdown") > 1 + allowed;
    document_title(document, "Stress on %.0f GPUs of %s", json_number(baseline, "gpus"),
                   json_text(baseline, "platform"));
    document_finding(document,
                     "%d of %d bad days add more than %.3g%% to the %s %s; the worst is \"%s\", at "
                     "%.2f times. Failures leave %.1f%% of the time useful.",
                     harmful, cJSON_GetArraySize(json_at(result, "cases")), 100 * allowed,
                     quantity_text(document_arena(document), QUANTITY_DURATION,
                                   json_number(baseline, stepped ? "step_time_s" : "e2e_s.mean")),
                     stepped ? "step" : "that a request takes", json_text(result, "cases.0.name"),
                     json_number(result, "cases.0.slowdown"), 100 * json_number(result, "goodput"));
}

static void report_cases(const cJSON *result, Document *document) {
    static const char *const headers[] = {"case", "what", "time", "tolerates", "blamed", NULL};
    Table *table = document_table(document, "cases", headers);
    Chart *bars = document_bars(document, "Time added",
                                (Axis){.label = "share of a good day's", .percent = true});
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_at(result, "cases")) {
        double slowdown = json_number(entry, "slowdown");
        table_text(table, "%s", json_text(entry, "name"));
        table_text(table, "%s", json_text(entry, "what"));
        table_number(table, slowdown, "%+.1f%%",
                     slowdown > 0.9995 && slowdown < 1 ? 0 : 100 * (slowdown - 1));
        table_text(table, "%s", json_text(entry, "tolerance.text"));
        table_text(table, "%s", json_text(entry, json_at(entry, "culprit") ? "culprit" : "cause"));
        if (slowdown > 1.005)
            chart_bar_part(bars, json_text(entry, "name"),
                           json_at(entry, "cause") ? json_text(entry, "cause") : "latency",
                           slowdown - 1);
    }
    document_paragraph(
        document,
        "\"tolerates\" is the worst setting tried that adds at most %.3g%%. With --json, each "
        "case has its scenario, to give to --scenario, and its source.",
        100 * json_number(result, "allowed_loss"));
}

/* Cases that share a reason are told together. */
static void report_skipped(const cJSON *skipped, Document *document) {
    if (cJSON_GetArraySize(skipped) > 0)
        document_heading(document, "Without a time");
    const cJSON *entry;
    cJSON_ArrayForEach (entry, skipped) {
        Text names = {.arena = document_arena(document)};
        const cJSON *first = NULL;
        const cJSON *other;
        cJSON_ArrayForEach (other, skipped)
            if (strcmp(json_text(other, "reason"), json_text(entry, "reason")) == 0) {
                text_printf(&names, "%s%s", first ? ", " : "", json_text(other, "name"));
                first = first ? first : other;
            }
        if (first == entry)
            document_bullet(document, "%s: %s", text_chars(&names), json_text(entry, "reason"));
    }
}

static void report_sources(const cJSON *cases, Document *document) {
    static const char *const headers[] = {"case", "scenario", "source", NULL};
    document_set_page_only(document, true);
    document_heading(document, "The cases");
    Table *table = document_table(document, "scenarios", headers);
    const cJSON *entry;
    cJSON_ArrayForEach (entry, cases) {
        table_text(table, "%s", json_text(entry, "name"));
        table_text(table, "%s",
                   json_print(document_arena(document), json_at(entry, "scenario"), false));
        table_text(table, "%s", json_text(entry, "source"));
    }
    document_set_page_only(document, false);
}

void report_stress(const cJSON *result, Document *document) {
    report_finding(result, document);
    report_cases(result, document);
    report_skipped(json_at(result, "skipped"), document);
    report_failures(json_at(result, "baseline"), document);
    report_cluster(json_at(result, "baseline"), document);
    report_sources(json_at(result, "cases"), document);
    document_assumption(document,
                        "Incast loss, pause frames and queueing delay are assumed departures from "
                        "ideal sharing, not results of the simulation.");
}
