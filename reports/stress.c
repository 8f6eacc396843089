#include <string.h>

#include "reports/demand.h"
#include "reports/reports.h"
#include "reports/run/parts.h"

static void report_finding(const cJSON *result, Document *document) {
    const cJSON *baseline = json_at(result, "baseline");
    double allowed = json_number(result, "allowed_loss");
    int harmful = 0;
    FOR_EACH (entry, result, "cases")
        harmful += json_number(entry, "slowdown") > 1 + allowed;
    const char *time =
        phrase(document_arena(document), baseline,
               json_at(baseline, "step_time_s") ? "{step_time_s:time} step"
                                                : "{e2e_s.mean:time} that a request takes");
    say_title(document, baseline, "Stress on {gpus} GPUs of {platform}");
    say_finding(
        document, result,
        "%d of %d bad days add more than %.3g%% to the %s; the worst is \"{cases.0.name}\", at "
        "{cases.0.slowdown:.2f} times as long. Failures leave {goodput:.1p} of the time useful.",
        harmful, cJSON_GetArraySize(json_at(result, "cases")), 100 * allowed, time);
}

static void report_cases(const cJSON *result, Document *document) {
    Table *table = TABLE(document, "cases", "case", "what", "time", "tolerates", "blamed");
    document_paragraph(
        document,
        "\"tolerates\" is the worst setting tried that adds at most %.3g%%. With --json, each "
        "case has its scenario, to give to --scenario, and its source.",
        100 * json_number(result, "allowed_loss"));
    Chart *bars =
        document_bars(document, "Time added",
                      (Axis){.label = "share of the time on a good day", .percent = true});
    table_set_missing(table, "");
    FOR_EACH (entry, result, "cases") {
        double slowdown = json_number(entry, "slowdown");
        CELLS(table, entry, "name", "what");
        table_number(table, slowdown, "%+.1f%%",
                     slowdown > 0.9995 && slowdown < 1 ? 0 : 100 * (slowdown - 1));
        CELLS(table, entry, "tolerance.text", json_at(entry, "culprit") ? "culprit" : "cause");
        if (slowdown > 1.005)
            chart_bar_part(bars, json_text(entry, "name"),
                           json_at(entry, "cause") ? json_text(entry, "cause") : "latency",
                           slowdown - 1);
    }
}

static const char *transport_label(const char *control) {
    return strcmp(control, "credits") == 0 ? "InfiniBand"
           : strcmp(control, "dcqcn") == 0 ? "RoCE"
                                           : "Ultra Ethernet";
}

static const char *best_text(Arena *arena, const cJSON *row) {
    if (json_at(row, "best.2"))
        return "all";
    Text text = {.arena = arena};
    FOR_EACH (control, row, "best")
        text_add_item(&text, ", ", transport_label(control->valuestring));
    return text_chars(&text);
}

static void report_margin(const cJSON *margin, double allowed, Document *document) {
    const char *fastest = transport_label(json_text(margin, "fastest"));
    const char *next = transport_label(json_text(margin, "next"));
    if (json_at(margin, "fails_at_incast_loss"))
        say_paragraph(
            document, margin,
            "As given, none is faster than %s. It would fall over %.3g%% behind %s if its "
            "crowded links alone lost another {fails_at_incast_loss:.0p} (incast_loss), "
            "but not at {holds_at_incast_loss:.0p}.",
            fastest, 100 * allowed, next);
    else
        say_paragraph(
            document, margin,
            "As given, none is faster than %s. It would not fall %.3g%% behind %s even if its "
            "crowded links alone lost another {holds_at_incast_loss:.0p} (incast_loss).",
            fastest, 100 * allowed, next);
}

static void report_transports(const cJSON *result, Document *document) {
    if (!json_at(result, "transports"))
        return;
    double allowed = json_number(result, "allowed_loss");
    Arena *arena = document_arena(document);
    document_heading(document, "RoCE, InfiniBand or Ultra Ethernet");
    Table *table = TABLE(document, "transports", "case", "InfiniBand", "RoCE", "Ultra Ethernet",
                         arena_printf(arena, "within %.3g%% of the best", 100 * allowed));
    FOR_EACH (row, result, "transports.cases") {
        CELLS(table, row, "name", "time_s.credits:time", "time_s.dcqcn:time", "time_s.nscc:time");
        table_text(table, "%s", best_text(arena, row));
    }
    if (json_at(result, "transports.margin"))
        report_margin(json_at(result, "transports.margin"), allowed, document);
    else
        document_paragraph(document, "As given, no congestion holds the job back.");
    document_paragraph(document, "Only platform.congestion_control differs (credits, dcqcn, nscc): "
                                 "the wiring, the routing and the latencies stay yours.");
}

/* Cases that share a reason are told together. */
static void report_skipped(const cJSON *result, Document *document) {
    if (first_of(result, "skipped"))
        document_heading(document, "Without a time");
    FOR_EACH (entry, result, "skipped") {
        Text names = {.arena = document_arena(document)};
        const cJSON *first = NULL;
        FOR_EACH (other, result, "skipped")
            if (strcmp(json_text(other, "reason"), json_text(entry, "reason")) == 0) {
                text_add_item(&names, ", ", json_text(other, "name"));
                first = first ? first : other;
            }
        if (first == entry)
            say_bullet(document, entry, "%s: {reason}", text_chars(&names));
    }
}

static void report_sources(const cJSON *result, Document *document) {
    document_set_page_only(document, true);
    document_heading(document, "Where the cases come from");
    Table *table = TABLE(document, "scenarios", "case", "scenario", "source");
    table_set_csv_only(table);
    FOR_EACH (entry, result, "cases") {
        CELLS(table, entry, "name");
        table_text(table, "%s",
                   json_print(document_arena(document), json_at(entry, "scenario"), false));
        CELLS(table, entry, "source");
        say_fact(document, entry, json_text(entry, "name"), "{source}");
    }
    document_set_page_only(document, false);
}

void report_stress(const cJSON *result, Document *document) {
    const cJSON *baseline = json_at(result, "baseline");
    report_finding(result, document);
    report_load(baseline, load_text(document_arena(document), baseline), document);
    report_cases(result, document);
    report_transports(result, document);
    report_skipped(result, document);
    report_failures(baseline, document);
    report_cluster(baseline, document);
    report_sources(result, document);
    document_assumption(document,
                        "Incast loss, pause frames and queueing delay are what-ifs, on top of the "
                        "congestion that is simulated.");
    document_add_notes(document, baseline);
}
