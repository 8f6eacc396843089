/* The tables of `compare`, each with a row for each case. */
#include <math.h>
#include <string.h>

#include "base/sort.h"
#include "reports/compare/parts.h"

static const char *metric_label(const Report *report) {
    return report->is_rate                              ? "Output tokens/s"
           : strcmp(report->metric, "step_time_s") == 0 ? "Step time"
                                                        : "Request time";
}

/* Starts with a column for each varied key, and leaves out NULL headers. */
static Table *start_table(const Report *report, const char *name, const char *const *headers,
                          size_t count) {
    TextList kept = {0};
    FOR_EACH (dimension, report->result, "varied")
        *LIST_PUSH(report->arena, &kept) = json_text(dimension, "label");
    for (size_t i = 0; i < count; i++)
        if (headers[i])
            *LIST_PUSH(report->arena, &kept) = headers[i];
    *LIST_PUSH(report->arena, &kept) = NULL;
    Table *table = document_table(report->document, name, kept.items);
    table_set_key_columns(table, (size_t)cJSON_GetArraySize(json_at(report->result, "varied")));
    return table;
}

static void add_settings(const Report *report, Table *table, const cJSON *c) {
    const cJSON *settings = json_at(c, "settings");
    FOR_EACH (dimension, report->result, "varied")
        table_settings(
            table,
            cJSON_GetObjectItemCaseSensitive(settings, json_text(dimension, "key"))->valuestring);
}

/* A ratio as the percentage by which it passes 1, with its band. */
static void add_excess(const Report *report, Table *table, const cJSON *c, const char *key,
                       const char *tie_key) {
    double excess = json_number(c, key) - 1;
    const cJSON *band = json_at(c, arena_printf(report->arena, "%s_band", key));
    double low = json_number(band, "low") - 1, high = json_number(band, "high") - 1;
    if (isnan(excess))
        table_text(table, "%s", "");
    else
        table_number(table, excess, "%.1f%%%s%s%s", 100 * excess,
                     high - low >= 5e-4
                         ? arena_printf(report->arena, " (%.1f to %.1f)", 100 * low, 100 * high)
                         : "",
                     excess > 0 && is_true(c, tie_key) ? ", a tie" : "",
                     prefixed(report->arena, ", ", shortfall(c)));
}

/* The fewest digits with which a column's figures read differently, where they differ by more than
 * a tie does. */
static int digits_for(const Report *report, const char *key) {
    static const double tie_share = 0.005;
    Arena *scratch = arena_new();
    LIST(double) values = {0};
    FOR_EACH (c, report->result, "cases")
        if (json_number(c, key) > 0)
            *LIST_PUSH(scratch, &values) = json_number(c, key);
    sort_numbers(values.items, values.count);
    int digits = 3;
    for (size_t i = 1; i < values.count; i++) {
        double low = values.items[i - 1], high = values.items[i];
        double last_digit = pow(10, floor(log10(high)) - 2);
        if (high > low * (1 + tie_share) && round(low / last_digit) == round(high / last_digit))
            digits = 4;
    }
    arena_free(scratch);
    return digits;
}

static void add_usd(const Report *report, Table *table, const cJSON *c, const char *key,
                    double times) {
    double usd = times * json_number(c, key);
    if (isnan(usd))
        table_text(table, "unknown");
    else
        table_number(table, usd, "%s", usd_text(report->arena, usd, digits_for(report, key)));
}

static void add_unit_cost(const Report *report, Table *table, const cJSON *c, bool rented) {
    if (!report->has_tokens)
        add_usd(report, table, c, rented ? "usd_per_step" : "tco_usd_per_step", 1e3);
    else if (rented)
        add_usd(report, table, c, "usd_per_token", 1e6);
    else
        add_usd(report, table, c, "tco_usd_per_million_tokens", 1);
}

static const char *unit_cost_label(const Report *report) {
    return report->has_tokens ? "$ per 1M tokens" : "$ per 1000 steps";
}

void add_whole_run_table(const Report *report) {
    bool fails = any_case_has(report, "train.interruptions");
    const char *const headers[] = {"The whole run takes", "and costs",
                                   fails ? "Interruptions" : NULL};
    if (!any_case_has(report, "train.time_s"))
        return;
    Table *table = start_table(report, "run", headers, COUNT_OF(headers));
    FOR_EACH (c, report->result, "cases") {
        add_settings(report, table, c);
        CELLS(table, c, "train.time_s:time");
        add_usd(report, table, c, report->rents ? "usd_per_run" : "tco_usd_per_run", 1);
        if (fails)
            CELLS(table, c, "train.interruptions:short");
    }
}

void add_summary_table(const Report *report) {
    const char *const headers[] = {report->limited ? "GPUs" : NULL,
                                   report->has_tokens ? "Tokens/s" : NULL,
                                   report->rents ? NULL : "Capital",
                                   report->rents ? NULL : "Power",
                                   report->rents ? "Rent an hour" : "Cost an hour",
                                   unit_cost_label(report),
                                   "Dearer by"};
    Table *table = start_table(report, "verdict", headers, COUNT_OF(headers));
    FOR_EACH (c, report->result, "cases") {
        add_settings(report, table, c);
        if (report->limited)
            table_value(table, used_gpus(c), ".0f");
        if (report->has_tokens)
            CELLS(table, c, "useful_tokens_per_s:count");
        if (!report->rents) {
            add_usd(report, table, c, "capex_usd", 1);
            CELLS(table, c, "power_w.facility:power");
        }
        add_usd(report, table, c, report->rents ? "usd_per_hour" : "tco_usd_per_hour", 1);
        add_unit_cost(report, table, c, report->rents);
        add_excess(report, table, c, "cost_ratio", "tied_in_cost");
    }
    if (steps_differ(report))
        document_paragraph(report->document,
                           "A step is more work in some cases than in others. \"Dearer by\" is for "
                           "the same work.");
}

static const char *mark_text(const cJSON *c) {
    if (is_true(c, "overloaded"))
        return "overloaded";
    if (is_true(c, "fastest"))
        return is_true(c, "cheapest") && is_true(c, "best_value") ? "best" : "fastest";
    return is_true(c, "cheapest") ? "cheapest" : "";
}

void add_speed_table(const Report *report) {
    bool band = any_case_has(report, "band.low"), goodput = any_case_has(report, "goodput");
    bool serving = any_case_has(report, "output_tokens_per_s"),
         mfu = !serving && any_case_has(report, "mfu");
    const char *const headers[] = {metric_label(report),
                                   band ? "Low" : NULL,
                                   band ? "High" : NULL,
                                   mfu ? "MFU" : NULL,
                                   serving ? "TTFT" : NULL,
                                   serving ? "ITL" : NULL,
                                   goodput ? "Goodput" : NULL,
                                   "Slower by",
                                   "Bottleneck",
                                   "Mark"};
    const char *style = report->is_rate ? "count" : "time";
    Table *table = start_table(report, "speed", headers, COUNT_OF(headers));
    table_lead_csv(table);
    table_set_missing(table, "");
    FOR_EACH (c, report->result, "cases") {
        add_settings(report, table, c);
        table_value(table, json_number(c, report->metric), style);
        if (band) {
            table_value(table, json_number(c, "band.low"), style);
            table_value(table, json_number(c, "band.high"), style);
        }
        if (mfu)
            CELLS(table, c, "mfu:.1p");
        if (serving)
            CELLS(table, c, "ttft_s.mean:time", "itl_s.mean:time");
        if (goodput)
            table_value(table, fmin(1, json_number(c, "goodput")), ".1p");
        add_excess(report, table, c, "slowdown", "tied_in_speed");
        CELLS(table, c, "bottleneck");
        table_text(table, "%s", mark_text(c));
    }
    if (band)
        document_paragraph(
            report->document,
            "Low and High bound a 90%% band. Cases share most of that doubt, so the "
            "band of a difference, in brackets, is narrower. Where it reaches 0, the "
            "cases are tied.");
}

#define say_assumption(report, ...) SAY(document_assumption, (report)->document, __VA_ARGS__)

void add_layout_table(const Report *report) {
    static const char *const headers[] = {"GPUs", "Its own best layout", "Batch"};
    bool trains = any_case_has(report, "global_batch");
    FOR_EACH (c, report->result, "cases") {
        const cJSON *rate = json_member(json_at(c, "set"), "workload.requests.rate_per_s");
        if (rate)
            say_assumption(report, c,
                           "{name} is {fleets|fleet} of {gpus|GPU}. In place of the workload's "
                           "rate, each gets %.3g requests/s: the most that it serves within any "
                           "targets.",
                           rate->valuedouble);
        else if (json_number(c, "fleets") > 1)
            say_assumption(report, c,
                           "{name} is {fleets} fleets of {gpus|GPU}, each under the "
                           "workload's whole load.");
        if (report->limited && json_member(json_at(c, "set"), "workload.global_batch"))
            say_assumption(report, c,
                           "{name} runs a batch of {global_batch}, to divide among its "
                           "{gpus} GPUs.");
    }
    if (!is_true(report->result, "replanned"))
        return;
    Table *table = start_table(report, "layouts", headers, COUNT_OF(headers) - !trains);
    FOR_EACH (c, report->result, "cases") {
        add_settings(report, table, c);
        CELLS(table, c, "gpus", "layout_name");
        if (trains)
            CELLS(table, c, "global_batch");
        if (json_number(c, "open_layouts") > 0)
            say_assumption(report, c,
                           "{name}: {open_layouts|layout} that might be faster were not "
                           "simulated; a larger --effort tries more.");
    }
}

void add_placement_table(const Report *report) {
    bool ranges = json_number(report->result, "scattered.draws") > 1;
    const char *const headers[] = {"Packed: slower by", "Scattered: slower by", "Scattering adds",
                                   ranges ? "Least" : NULL, ranges ? "Most" : NULL};
    if (!json_at(report->result, "scattered"))
        return;
    document_heading(report->document, "What it rests on: placement");
    say_paragraph(
        report->document, report->result,
        "The other figures are for a job packed onto neighbouring nodes. A busy scheduler "
        "scatters it: here whole NVLink domains are drawn at random%s.",
        ranges ? phrase(report->arena, report->result, ", {scattered.draws} times") : "");
    Table *table = start_table(report, "placement", headers, COUNT_OF(headers));
    FOR_EACH (c, report->result, "cases") {
        static const char *const keys[] = {"slowdown", "scattered.slowdown",
                                           "scattered.over_packed", "scattered.least_over_packed",
                                           "scattered.most_over_packed"};
        add_settings(report, table, c);
        for (size_t i = 0; i < COUNT_OF(keys) && headers[i]; i++)
            table_value(table, round(1e4 * (json_number(c, keys[i]) - 1)) / 1e4 + 0.0, ".1p");
    }
}

static void add_installation_table(const Report *report) {
    bool fails = any_case_has(report, "failures.spare_nodes");
    const char *const headers[] = {"GPUs used",       "GPUs bought", fails ? "Spare nodes" : NULL,
                                   "Racks",           "Servers",     "Network",
                                   "Storage, set-up", "Capital"};
    document_caption(report->document, "What is bought");
    Table *table = start_table(report, "installation", headers, COUNT_OF(headers));
    FOR_EACH (c, report->result, "cases") {
        add_settings(report, table, c);
        table_value(table, used_gpus(c), ".0f");
        CELLS(table, c, "installed_gpus");
        if (fails)
            CELLS(table, c, "failures.spare_nodes");
        CELLS(table, c, "racks");
        add_usd(report, table, c, "capex.servers_usd", 1);
        add_usd(report, table, c, "network_cost_usd", 1);
        add_usd(report, table, c, "capex.extras_usd", 1);
        add_usd(report, table, c, "capex_usd", 1);
    }
}

static void add_power_table(const Report *report) {
    static const char *const headers[] = {"GPUs' power", "Rest of servers", "Network",
                                          "With cooling"};
    document_caption(report->document, "The power that it draws");
    Table *table = start_table(report, "power", headers, COUNT_OF(headers));
    FOR_EACH (c, report->result, "cases") {
        add_settings(report, table, c);
        CELLS(table, json_at(c, "power_w"), "gpus:power", "servers:power", "network:power",
              "facility:power");
    }
}

void add_ownership_tables(const Report *report) {
    static const char *const headers[] = {"Depreciation", "Interest", "Electricity",
                                          "Space",        "Support",  "An hour"};
    add_installation_table(report);
    add_power_table(report);
    document_caption(report->document, "The cost of an hour");
    Table *table = start_table(report, "ownership", headers, COUNT_OF(headers));
    bool shared = false;
    FOR_EACH (c, report->result, "cases") {
        add_settings(report, table, c);
        CELLS(table, json_at(c, "tco_parts_usd_per_hour"), "depreciation:usd", "interest:usd",
              "electricity:usd", "space:usd", "support:usd");
        add_usd(report, table, c, "tco_usd_per_hour", 1);
        shared |= json_number(c, "paid_share") < 1;
    }
    if (shared)
        document_paragraph(report->document,
                           "Where what is bought holds several such jobs, they share its hourly "
                           "cost. Capital and power are those of the whole.");
    document_assumption(report->document,
                        "The cluster does this work in every hour of its life. Staff, taxes, "
                        "resale and the racks of the switches are not counted.");
    if (!any_case_has(report, "goodput"))
        document_assumption(report->document,
                            "Nothing fails, and there are no spares; `--failures` counts both.");
}

void add_rent_table(const Report *report) {
    const char *const headers[] = {"Leaf/spine/core", "Cables", "Network", "$ per hour",
                                   unit_cost_label(report)};
    document_heading(report->document, "The network, and the cost to rent");
    Table *table = start_table(report, "cost", headers, COUNT_OF(headers));
    bool shares_leaves = false;
    FOR_EACH (c, report->result, "cases") {
        add_settings(report, table, c);
        shares_leaves |= json_number(c, "bought_leaves") < json_number(c, "switches.leaf");
        say_cell(table, c, "{bought_leaves}/{switches.spine}/{switches.core}");
        CELLS(table, c, "cables");
        add_usd(report, table, c, "network_cost_usd", 1);
        add_usd(report, table, c, "usd_per_hour", 1);
        add_unit_cost(report, table, c, true);
    }
    if (report->one_bill)
        return;
    if (shares_leaves)
        document_assumption(report->document,
                            "Rails that would leave their leaves half empty share a switch.");
    document_assumption(
        report->document,
        "Rent is the GPUs at their hourly price (platform.device.usd_per_hour) and "
        "the network's price (platform.prices) spread over %g years (--network-years).",
        json_number(report->result, "network_years"));
}

/* The busiest link beyond the nodes, or else within them; NULL when none was used. */
static const cJSON *hottest_link(const cJSON *c) {
    FOR_EACH (link, c, "network.links")
        if (!names_match(json_text(link, "tier"), "scale_up") &&
            !names_match(json_text(link, "tier"), "pcie"))
            return link;
    return first_of(c, "network.links");
}

void add_link_table(const Report *report) {
    static const char *const headers[] = {"Link", "Tier", "Mean load", "Peak load"};
    Table *table = NULL;
    FOR_EACH (c, report->result, "cases") {
        const cJSON *link = hottest_link(c);
        if (!link)
            continue;
        if (!table) {
            document_heading(report->document, "Hottest links");
            table = start_table(report, "links", headers, COUNT_OF(headers));
        }
        add_settings(report, table, c);
        CELLS(table, link, "name", "tier", "mean_share:.1p", "peak_share:.1p");
    }
}
