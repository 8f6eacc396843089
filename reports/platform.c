#include <math.h>
#include <string.h>

#include "reports/reports.h"
#include "reports/terms.h"

static void describe_node(const cJSON *result, Document *document) {
    const cJSON *node = json_at(result, "node");
    say_fact(document, result, "Nodes", "{nodes} of {node.gpus|GPU} (%s)",
             joined(document_arena(document), json_at(node, "devices"), ", "));
    if (json_number(node, "domain_gpus") > 1)
        say_fact(document, node, "Scale-up",
                 "{scale_up} over {domain_gpus} GPUs, {scale_up_bytes_per_s:rate} a GPU each way");
}

static void describe_purchase(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    double spare = json_number(result, "installed_gpus") - json_number(result, "gpus");
    say_finding(document, result,
                "{installed_gpus|GPU} in {racks|rack}%s draw up to {power_w.facility:power}%s.",
                spare > 0 ? arena_printf(arena, ", %.0f more than the job uses,", spare) : "",
                json_number(result, "capex_usd") > 0
                    ? phrase(arena, result, " and cost about {capex_usd:usd}")
                    : "");
    say_fact(document, result, "Capital",
             "{capex.servers_usd:usd} for servers, {capex.network_usd:usd} for the network, "
             "{capex.extras_usd:usd} for storage and installation");
    say_fact(document, json_at(result, "power_w"), "Power",
             "{gpus:power} for GPUs, {servers:power} for the rest of the servers, {network:power} "
             "for the network; {facility:power} with cooling");
}

static void describe_network(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    double gpu_usd =
        json_number(result, "network_cost_usd") / json_number(result, "installed_gpus");
    say_fact(document, result, "NICs", "{node.nics} x %.4g Gb/s {transport} a node",
             json_number(result, "node.nic_bytes_per_s") * 8 / 1e9);
    say_fact(document, result, "Network", "{topology}, {routing} routing, at %s a GPU",
             number_text(arena, gpu_usd, "usd"));
    say_fact(document, result, "Bisection", "{bisection_bytes_per_s:rate}, with {cables|cable}");
    const char *ports = phrase(arena, result, ", of {switch_ports} ports");
    say_fact(document, json_at(result, "switches"), "Switches",
             "{leaf} leaf%s, {spine} spine, {core} core%s",
             json_number(result, "bought_leaves") < json_number(result, "switches.leaf")
                 ? phrase(arena, result, " (bought as {bought_leaves})")
                 : "",
             json_number(result, "switch_ports") > 0 ? ports : "");
}

static void tabulate_tiers(const cJSON *result, Document *document) {
    document_heading(document, "Cables");
    Table *table =
        TABLE(document, "tiers", "tier", "cables", "each way", "share of the NICs' rate");
    bool has_nics = strcmp(json_text(result, "tiers.0.tier"), "nic") == 0;
    double nic_bytes_per_s = has_nics ? json_number(result, "tiers.0.bytes_per_s") : NAN;
    table_set_missing(table, "");
    FOR_EACH (tier, result, "tiers") {
        CELLS(table, tier, "tier", "cables", "bytes_per_s:rate");
        table_value(table, json_number(tier, "bytes_per_s") / nic_bytes_per_s, ".1p");
    }
}

static void tabulate_bill(const cJSON *result, Document *document) {
    document_heading(document, "The network's cost");
    Table *table = TABLE(document, "bill", "item", "count", "each", "total");
    Chart *chart =
        document_bars(document, "Network cost", (Axis){.label = "US dollars", .style = "usd"});
    FOR_EACH (row, result, "bill") {
        CELLS(table, row, "item", "count", "unit_usd:usd", "usd:usd");
        chart_bar_part(chart, json_text(row, "item"), "cost", json_number(row, "usd"));
    }
}

void report_platform(const cJSON *result, Document *document) {
    say_title(document, result, "{platform} with {gpus|GPU}");
    describe_purchase(result, document);
    describe_node(result, document);
    if (json_number(result, "cables") == 0) {
        say_paragraph(document, result,
                      "No network is needed: half of the GPUs reach the other half at "
                      "{bisection_bytes_per_s:rate}.");
    } else {
        describe_network(result, document);
        tabulate_tiers(result, document);
        tabulate_bill(result, document);
    }
    document_heading(document, "Prices and ratings");
    report_terms(result, false, document);
}
