/* The report of `compare`, in the order in which a buyer reads: the verdict, what would flip it,
 * what it rests on, what to ask of the vendor, and last the detail for engineers. */
#include <math.h>
#include <string.h>

#include "reports/compare/parts.h"
#include "reports/demand.h"
#include "reports/run/parts.h"
#include "reports/terms.h"

const cJSON *case_named_at(const Report *report, const char *path) {
    FOR_EACH (c, report->result, "cases")
        if (strcmp(json_text(c, "name"), json_text(report->result, path)) == 0)
            return c;
    return NULL;
}

bool any_case_has(const Report *report, const char *key) {
    FOR_EACH (c, report->result, "cases")
        if (!isnan(json_number(c, key)))
            return true;
    return false;
}

double used_gpus(const cJSON *c) {
    return json_number(c, "gpus") * json_number(c, "fleets");
}

double unit_cost(const Report *report, const cJSON *c, bool rented) {
    if (!report->has_tokens)
        return 1e3 * json_number(c, rented ? "usd_per_step" : "tco_usd_per_step");
    return rented ? 1e6 * json_number(c, "usd_per_token")
                  : json_number(c, "tco_usd_per_million_tokens");
}

const char *unit_of_cost(const Report *report) {
    return report->has_tokens ? "million tokens" : "thousand steps";
}

const char *shortfall(const cJSON *c) {
    return is_true(c, "overloaded")                     ? "overloaded"
           : json_number(c, "requests.rejected") > 0    ? "rejects requests"
           : cJSON_IsFalse(json_at(c, "meets_targets")) ? "misses targets"
                                                        : "";
}

bool steps_differ(const Report *report) {
    double least = unit_cost(report, case_named_at(report, "best_value"), report->rents);
    FOR_EACH (c, report->result, "cases")
        if (fabs(unit_cost(report, c, report->rents) / least / json_number(c, "cost_ratio") - 1) >
            1e-6)
            return true;
    return false;
}

static bool same_reason(const cJSON *a, const cJSON *b) {
    return strcmp(json_text(a, "key"), json_text(b, "key")) == 0 &&
           strcmp(json_text(a, "why"), json_text(b, "why")) == 0;
}

/* One line for each reason, with the first pair of cases that it explains. */
static void add_sameness(const Report *report) {
    if (first_of(report->result, "no_difference"))
        document_heading(report->document, "What made no difference");
    FOR_EACH (note, report->result, "no_difference") {
        const cJSON *first = NULL;
        int others = -1;
        FOR_EACH (other, report->result, "no_difference")
            if (same_reason(note, other)) {
                first = first ? first : other;
                others++;
            }
        if (first == note)
            say_bullet(report->document, note, "\"{case}\" matches \"{same_as}\"%s: {why}.",
                       others ? arena_printf(report->arena, " (and %d more alike)", others) : "");
    }
}

/* A case's doubt is in its speed, so its band runs along a curve of equal hourly cost. */
static void add_cost_chart(const Report *report) {
    if (!any_case_has(report, "cost_ratio") || steps_differ(report))
        return;
    Chart *chart = document_chart(
        report->document, "Cost against throughput: lower and further right is better",
        (Axis){.label = report->has_tokens ? "Tokens a second" : "Steps a second"},
        (Axis){.label = arena_printf(report->arena, "US dollars a %s, to %s", unit_of_cost(report),
                                     report->rents ? "rent" : "own")});
    bool banded = any_case_has(report, "cost_ratio_band.low");
    chart_series(chart, "Cases", SERIES_POINTS);
    FOR_EACH (c, report->result, "cases") {
        double cost = unit_cost(report, c, report->rents);
        double low = json_number(c, "band.low") / json_number(c, "band.mid");
        double high = json_number(c, "band.high") / json_number(c, "band.mid");
        if (!banded || isnan(low))
            low = high = 1;
        if (!isnan(cost))
            chart_point(chart,
                        report->has_tokens ? json_number(c, "useful_tokens_per_s")
                                           : 1 / json_number(c, "step_time_s"),
                        cost, report->is_rate ? cost / high : cost * low,
                        report->is_rate ? cost / low : cost * high, json_text(c, "name"));
    }
    document_set_page_only(report->document, true);
    if (banded)
        document_paragraph(report->document,
                           "Each bar is the 90%% band of that case's cost. Cases err mostly "
                           "together, so bars may overlap where the difference is sure.");
    document_set_page_only(report->document, false);
}

static void add_breakdown_chart(const Report *report) {
    enum { MOST_BARS = 24 };
    if (!json_at(report->result, "cases.0.breakdown_s") ||
        cJSON_GetArraySize(json_at(report->result, "cases")) > MOST_BARS)
        return;
    document_set_page_only(report->document, true);
    document_heading(report->document, "Where the time goes");
    document_set_page_only(report->document, false);
    Chart *bars = document_bars(report->document, "The step of each case, by cause",
                                (Axis){"Time", .style = "time"});
    FOR_EACH (c, report->result, "cases")
        FOR_EACH (cause, c, "breakdown_s")
            if (cause->valuedouble > 0)
                chart_bar_part(bars, json_text(c, "name"), cause->string, cause->valuedouble);
}

static void add_title(const Report *report) {
    const cJSON *result = report->result;
    int count = cJSON_GetArraySize(json_at(result, "cases"));
    bool same_gpus = !json_at(result, "cases.0.settings.gpus") && !report->limited;
    say_title(report->document, result,
              same_gpus ? "{workload} on {cases.0.gpus|GPU}: %d case%s" : "{workload}: %d case%s",
              count, count > 1 ? "s" : "");
}

/* Unless the cases differ in them. */
static void add_load_and_targets(const Report *report) {
    const cJSON *first = first_of(report->result, "cases");
    bool same_load = true, same_targets = true;
    FOR_EACH (c, report->result, "cases") {
        same_load &= json_number(c, "fleets") == 1 &&
                     cJSON_Compare(json_at(c, "load"), json_at(first, "load"), true);
        same_targets &= cJSON_Compare(json_at(c, "targets"), json_at(first, "targets"), true);
    }
    if (same_load)
        report_load(first, load_text(report->arena, first), report->document);
    if (same_targets)
        report_targets(first, report->document);
}

static void add_purchase(const Report *report) {
    add_summary_table(report);
    add_whole_run_table(report);
    add_cost_chart(report);
    add_flips(report);
    document_heading(report->document, "What it rests on: speed");
    add_speed_table(report);
    add_layout_table(report);
    add_placement_table(report);
    document_heading(report->document, "What it rests on: the cost to own");
    add_ownership_tables(report);
    report_terms(report->result, true, report->document);
    add_benchmarks(report);
    add_rent_table(report);
    add_sameness(report);
}

/* With one bill, no price can change the ranking. */
static void add_race(const Report *report) {
    add_speed_table(report);
    add_whole_run_table(report);
    add_sameness(report);
    add_layout_table(report);
    add_flips(report);
    add_placement_table(report);
    add_benchmarks(report);
    document_set_page_only(report->document, true);
    add_rent_table(report);
    document_set_page_only(report->document, false);
}

void report_compare(const cJSON *result, Document *document) {
    Report report = {document,
                     document_arena(document),
                     result,
                     .metric = json_text(result, "metric"),
                     .rents = names_match(json_text(result, "cost_basis"), "rent"),
                     .one_bill = is_true(result, "one_bill"),
                     .limited = json_number(result, "power_limit_w") > 0 ||
                                json_number(result, "budget_usd") > 0};
    report.is_rate = !holds_seconds(report.metric);
    report.has_tokens = any_case_has(&report, "useful_tokens_per_s");
    add_title(&report);
    add_verdict(&report);
    add_load_and_targets(&report);
    if (report.one_bill)
        add_race(&report);
    else
        add_purchase(&report);
    add_link_table(&report);
    report_congestion_of_cases(result, document);
    add_breakdown_chart(&report);
    if (first_of(result, "skipped"))
        document_heading(document, "Skipped");
    FOR_EACH (c, result, "skipped")
        say_bullet(document, c, "{name}: {reason}");
}
