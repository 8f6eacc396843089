#include "reports/compare.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define FOR_EACH(item, list)                                                                       \
    for (const cJSON *item = (list) ? (list)->child : NULL; item; item = item->next)

typedef struct {
    Document *document;
    Arena *arena;
    const cJSON *result, *cases;
    const char *metric; /* its path in a case */
    bool is_rate;
    bool has_tokens;
} Report;

static const char *metric_label(const Report *report) {
    return report->is_rate                              ? "Output tokens/s"
           : strcmp(report->metric, "step_time_s") == 0 ? "Step time"
                                                        : "Request time";
}

static const char *metric_text(const Report *report, double value) {
    return quantity_text(report->arena, report->is_rate ? QUANTITY_COUNT : QUANTITY_DURATION,
                         value);
}

static const char *usd_text(Arena *arena, double usd) {
    if (isnan(usd))
        return "unknown";
    return usd >= 1e6   ? arena_printf(arena, "$%.2fM", usd / 1e6)
           : usd >= 1e4 ? arena_printf(arena, "$%.0fk", usd / 1e3)
           : usd >= 100 ? arena_printf(arena, "$%.0f", usd)
           : usd >= 1   ? arena_printf(arena, "$%.2f", usd)
                        : arena_printf(arena, "$%.3g", usd);
}

static const char *unit_cost_label(const Report *report) {
    return report->has_tokens ? "$ per 1M tokens" : "$ per 1000 steps";
}

static double unit_cost(const Report *report, const cJSON *c) {
    return report->has_tokens ? 1e6 * json_number(c, "usd_per_token")
                              : 1e3 * json_number(c, "usd_per_step");
}

static bool is_marked(const cJSON *c, const char *mark) {
    return cJSON_IsTrue(json_at(c, mark));
}

static const cJSON *marked_case(const Report *report, const char *mark) {
    FOR_EACH(c, report->cases)
    if (is_marked(c, mark))
        return c;
    return NULL;
}

static bool any_case_has(const Report *report, const char *key) {
    FOR_EACH(c, report->cases)
    if (!isnan(json_number(c, key)))
        return true;
    return false;
}

static void add_finding(const Report *report) {
    const cJSON *fastest = marked_case(report, "fastest"),
                *cheapest = marked_case(report, "cheapest");
    double tolerance = json_number(report->result, "tolerance");
    Text text = {.arena = report->arena};
    if (cheapest == fastest)
        text_printf(&text, "%s is the fastest, and nothing within %g%% of it is cheaper.",
                    json_text(fastest, "name"), 100 * tolerance);
    else
        text_printf(&text,
                    "%s is the cheapest within %g%% of the fastest (%s): %.1f%% slower, "
                    "with a network of %s against %s.",
                    json_text(cheapest, "name"), 100 * tolerance, json_text(fastest, "name"),
                    100 * (json_number(cheapest, "slowdown") - 1),
                    usd_text(report->arena, json_number(cheapest, "network_cost_usd")),
                    usd_text(report->arena, json_number(fastest, "network_cost_usd")));
    double worst = json_number(cheapest, "slowdown_band.high") - 1;
    if (worst > tolerance)
        text_printf(&text, " Its band allows up to %.1f%% slower.", 100 * worst);
    const cJSON *thriftiest = cheapest;
    FOR_EACH(c, report->cases)
    if (unit_cost(report, c) < unit_cost(report, thriftiest))
        thriftiest = c;
    if (unit_cost(report, thriftiest) < 0.99 * unit_cost(report, cheapest))
        text_printf(&text, " If time matters less, %s costs %.0f%% less a %s.",
                    json_text(thriftiest, "name"),
                    100 * (1 - unit_cost(report, thriftiest) / unit_cost(report, cheapest)),
                    report->has_tokens ? "token" : "step");
    document_finding(report->document, "%s", text_chars(&text));
}

static Table *start_table(const Report *report, const char *name, const char *const *headers,
                          size_t count) {
    TextList kept = {0};
    for (size_t i = 0; i < count; i++)
        if (headers[i])
            *LIST_PUSH(report->arena, &kept) = headers[i];
    *LIST_PUSH(report->arena, &kept) = NULL;
    return document_table(report->document, name, kept.items);
}

static void add_name(Table *table, const cJSON *c) {
    table_text(table, "%s", json_text(c, "name"));
}

static void add_duration(const Report *report, Table *table, double seconds) {
    table_number(table, seconds, "%s", quantity_text(report->arena, QUANTITY_DURATION, seconds));
}

static void add_usd(const Report *report, Table *table, double usd) {
    if (isnan(usd))
        table_text(table, "unknown");
    else
        table_number(table, usd, "%s", usd_text(report->arena, usd));
}

static void add_speed_table(const Report *report) {
    bool band = any_case_has(report, "band.low"), goodput = any_case_has(report, "goodput");
    bool serving = any_case_has(report, "ttft_s.mean"),
         mfu = !serving && any_case_has(report, "mfu");
    const char *const headers[] = {"Case",
                                   metric_label(report),
                                   band ? "90% band" : NULL,
                                   mfu ? "MFU" : NULL,
                                   serving ? "TTFT" : NULL,
                                   serving ? "ITL" : NULL,
                                   goodput ? "Goodput" : NULL,
                                   "Slower by",
                                   "Bottleneck",
                                   "Mark"};
    Table *table = start_table(report, "speed", headers, COUNT_OF(headers));
    FOR_EACH(c, report->cases) {
        double value = json_number(c, report->metric), loss = json_number(c, "slowdown") - 1;
        add_name(table, c);
        table_number(table, value, "%s", metric_text(report, value));
        if (band)
            table_text(table, "%s to %s", metric_text(report, json_number(c, "band.low")),
                       metric_text(report, json_number(c, "band.high")));
        if (mfu)
            table_number(table, json_number(c, "mfu"), "%.1f%%", 100 * json_number(c, "mfu"));
        if (serving) {
            add_duration(report, table, json_number(c, "ttft_s.mean"));
            add_duration(report, table, json_number(c, "itl_s.mean"));
        }
        double useful = fmin(1, json_number(c, "goodput"));
        if (goodput)
            table_number(table, useful, "%.1f%%", 100 * useful);
        table_number(table, loss, "%.1f%%", 100 * loss);
        table_text(table, "%s", json_text(c, "bottleneck"));
        table_text(table, "%s",
                   is_marked(c, "cheapest")  ? "cheapest"
                   : is_marked(c, "fastest") ? "fastest"
                                             : "");
    }
}

static void add_cost_table(const Report *report) {
    const char *const headers[] = {"Case",    "Leaf/spine/core", "Cables",
                                   "Network", "$ per hour",      unit_cost_label(report)};
    document_heading(report->document, "Cost");
    Table *table = start_table(report, "cost", headers, COUNT_OF(headers));
    FOR_EACH(c, report->cases) {
        add_name(table, c);
        table_text(table, "%.0f/%.0f/%.0f", json_number(c, "switches.leaf"),
                   json_number(c, "switches.spine"), json_number(c, "switches.core"));
        table_number(table, json_number(c, "cables"), "%.0f", json_number(c, "cables"));
        add_usd(report, table, json_number(c, "network_cost_usd"));
        add_usd(report, table, json_number(c, "usd_per_hour"));
        add_usd(report, table, unit_cost(report, c));
    }
    document_assumption(
        report->document,
        "Cost is the GPUs at their hourly price (platform.device.usd_per_hour) and "
        "the network's price (platform.prices) spread over %g years (--network-years).",
        json_number(report->result, "network_years"));
}

/* The busiest link of each tier, for the two busiest tiers. */
static void add_link_table(const Report *report) {
    static const char *const headers[] = {"Case", "Link", "Tier", "Carried", "Peak load", NULL};
    Table *table = NULL;
    FOR_EACH(c, report->cases) {
        const char *first_tier = NULL;
        FOR_EACH(link, json_at(c, "network.links")) {
            if (first_tier && strcmp(first_tier, json_text(link, "tier")) == 0)
                continue;
            if (!table) {
                document_heading(report->document, "Hottest links");
                table = document_table(report->document, "links", headers);
            }
            double bytes = json_number(link, "bytes"), peak = json_number(link, "peak_share");
            add_name(table, c);
            table_text(table, "%s", json_text(link, "name"));
            table_text(table, "%s", json_text(link, "tier"));
            table_number(table, bytes, "%s", quantity_text(report->arena, QUANTITY_BYTES, bytes));
            table_number(table, peak, "%.0f%%", 100 * peak);
            if (first_tier)
                break;
            first_tier = json_text(link, "tier");
        }
    }
}

static bool same_reason(const cJSON *a, const cJSON *b) {
    return strcmp(json_text(a, "key"), json_text(b, "key")) == 0 &&
           strcmp(json_text(a, "why"), json_text(b, "why")) == 0;
}

/* One line for each reason, with the first pair of cases that it explains. */
static void add_sameness(const Report *report) {
    const cJSON *notes = json_at(report->result, "no_difference");
    if (notes->child)
        document_heading(report->document, "What made no difference");
    FOR_EACH(note, notes) {
        const cJSON *first = NULL;
        int others = -1;
        FOR_EACH(other, notes)
        if (same_reason(note, other)) {
            first = first ? first : other;
            others++;
        }
        if (first == note)
            document_bullet(report->document, "\"%s\" matches \"%s\"%s: %s.",
                            json_text(note, "case"), json_text(note, "same_as"),
                            others ? arena_printf(report->arena, " (and %d more alike)", others)
                                   : "",
                            json_text(note, "why"));
    }
}

static void add_charts(const Report *report) {
    if (any_case_has(report, "usd_per_hour")) {
        Chart *chart = document_chart(
            report->document, report->is_rate ? "Cost against throughput" : "Cost against time",
            (Axis){.label = arena_printf(report->arena, "%s%s", metric_label(report),
                                         report->is_rate ? "" : " (s)")},
            (Axis){.label = unit_cost_label(report)});
        chart_series(chart, "Cases", SERIES_POINTS);
        FOR_EACH(c, report->cases)
        if (!isnan(unit_cost(report, c)))
            chart_point(chart, json_number(c, report->metric), unit_cost(report, c), 0, 0,
                        json_text(c, "name"));
    }
    if (!json_at(report->cases->child, "breakdown_s") || cJSON_GetArraySize(report->cases) > 24)
        return;
    Chart *bars =
        document_bars(report->document, "Where the time goes", (Axis){.label = "Seconds"});
    FOR_EACH(c, report->cases)
    FOR_EACH(cause, json_at(c, "breakdown_s"))
    if (cause->valuedouble > 0)
        chart_bar_part(bars, json_text(c, "name"), cause->string, cause->valuedouble);
}

static void add_skipped(const Report *report) {
    const cJSON *skipped = json_at(report->result, "skipped");
    if (skipped->child)
        document_heading(report->document, "Skipped");
    FOR_EACH(c, skipped)
    document_bullet(report->document, "%s: %s", json_text(c, "name"), json_text(c, "reason"));
}

void report_compare(const cJSON *result, Document *document) {
    Report report = {.document = document,
                     .arena = document_arena(document),
                     .result = result,
                     .cases = json_at(result, "cases"),
                     .metric = json_text(result, "metric")};
    report.is_rate = strcmp(report.metric, "output_tokens_per_s") == 0;
    report.has_tokens =
        any_case_has(&report, "tokens_per_s") || any_case_has(&report, "output_tokens_per_s");
    int count = cJSON_GetArraySize(report.cases);
    double gpus = json_number(report.cases->child, "gpus");
    bool same_gpus = !json_at(report.cases->child, "settings.gpus");
    document_title(
        document, "%s%s: %d case%s", json_text(result, "workload"),
        same_gpus ? arena_printf(report.arena, " on %.0f GPU%s", gpus, gpus > 1 ? "s" : "") : "",
        count, count > 1 ? "s" : "");
    add_finding(&report);
    add_speed_table(&report);
    add_cost_table(&report);
    add_sameness(&report);
    add_charts(&report);
    add_link_table(&report);
    add_skipped(&report);
}
