#include "reports/platform.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

static const char *rate_text(Document *document, double bytes_per_s) {
    return quantity_text(document_arena(document), QUANTITY_RATE, bytes_per_s);
}

static const char *price_text(Document *document, double usd) {
    Arena *arena = document_arena(document);
    if (usd >= 1e5 && usd < 1e6)
        return arena_printf(arena, "$%.0fk", usd / 1e3);
    return usd >= 1e6 ? arena_printf(arena, "$%.2fM", usd / 1e6)
                      : arena_printf(arena, "$%.0f", usd);
}

static const char *counted(Document *document, double count, const char *one, const char *many) {
    return arena_printf(document_arena(document), "%.0f %s", count, count == 1 ? one : many);
}

static void state_finding(const cJSON *result, Document *document) {
    double switches = json_number(result, "switches.leaf") + json_number(result, "switches.spine") +
                      json_number(result, "switches.core");
    double cables = json_number(result, "cables"), usd = json_number(result, "network_cost_usd");
    const char *bisection = rate_text(document, json_number(result, "bisection_bytes_per_s"));
    if (cables == 0) {
        document_finding(document,
                         "No network is needed: half of the GPUs reach the other half at %s.",
                         bisection);
        return;
    }
    double gpus = json_number(result, "nodes") * json_number(result, "node.gpus");
    document_finding(document, "%s and %s give a bisection of %s for about %s, or %s a GPU.",
                     counted(document, switches, "switch", "switches"),
                     counted(document, cables, "cable", "cables"), bisection,
                     price_text(document, usd), price_text(document, usd / gpus));
}

static void describe_node(const cJSON *node, double nodes, Document *document) {
    Text devices = {.arena = document_arena(document)};
    const cJSON *device;
    cJSON_ArrayForEach (device, json_at(node, "devices"))
        text_printf(&devices, "%s%s", devices.length ? ", " : "", device->valuestring);
    double gpus = json_number(node, "gpus"), domain = json_number(node, "domain_gpus");
    document_fact(document, "Nodes", "%.0f of %s (%s)", nodes,
                  counted(document, gpus, "GPU", "GPUs"), text_chars(&devices));
    if (domain > 1)
        document_fact(document, "Scale-up", "%s over %.0f GPUs, %s a GPU each way",
                      json_text(node, "scale_up"), domain,
                      rate_text(document, json_number(node, "scale_up_bytes_per_s")));
}

static void describe_network(const cJSON *result, Document *document) {
    document_fact(document, "NICs", "%.0f x %.4g Gb/s %s a node", json_number(result, "node.nics"),
                  json_number(result, "node.nic_bytes_per_s") * 8 / 1e9,
                  json_text(result, "transport"));
    document_fact(document, "Network", "%s, %s routing", json_text(result, "topology"),
                  json_text(result, "routing"));
    double ports = json_number(result, "switch_ports");
    document_fact(document, "Switches", "%.0f leaf, %.0f spine, %.0f core%s",
                  json_number(result, "switches.leaf"), json_number(result, "switches.spine"),
                  json_number(result, "switches.core"),
                  ports > 0 ? arena_printf(document_arena(document), ", of %.0f ports", ports)
                            : "");
}

static void tabulate_tiers(const cJSON *result, Document *document) {
    static const char *const headers[] = {"tier", "cables", "each way", "share of the NICs' rate",
                                          NULL};
    document_heading(document, "Cables");
    Table *table = document_table(document, "tiers", headers);
    bool has_nics = strcmp(json_text(result, "tiers.0.tier"), "nic") == 0;
    const cJSON *tier;
    cJSON_ArrayForEach (tier, json_at(result, "tiers")) {
        double rate = json_number(tier, "bytes_per_s"),
               share = rate / json_number(result, "tiers.0.bytes_per_s");
        table_text(table, "%s", json_text(tier, "tier"));
        table_number(table, json_number(tier, "cables"), "%.0f", json_number(tier, "cables"));
        table_number(table, rate, "%s", rate_text(document, rate));
        if (has_nics)
            table_number(table, share, "%.1f%%", 100 * share);
        else
            table_text(table, "%s", "");
    }
}

static void tabulate_bill(const cJSON *result, Document *document) {
    static const char *const headers[] = {"item", "count", "each", "total", NULL};
    document_heading(document, "Cost");
    Table *table = document_table(document, "bill", headers);
    Chart *chart = document_bars(document, "Network cost", (Axis){.label = "US dollars"});
    const cJSON *row;
    cJSON_ArrayForEach (row, json_at(result, "bill")) {
        table_text(table, "%s", json_text(row, "item"));
        table_number(table, json_number(row, "count"), "%.0f", json_number(row, "count"));
        table_number(table, json_number(row, "unit_usd"), "%s",
                     price_text(document, json_number(row, "unit_usd")));
        table_number(table, json_number(row, "usd"), "%s",
                     price_text(document, json_number(row, "usd")));
        chart_bar_part(chart, json_text(row, "item"), json_text(row, "item"),
                       json_number(row, "usd"));
    }
}

void report_platform(const cJSON *result, Document *document) {
    document_title(document, "%s with %s", json_text(result, "platform"),
                   counted(document, json_number(result, "gpus"), "GPU", "GPUs"));
    state_finding(result, document);
    describe_node(json_at(result, "node"), json_number(result, "nodes"), document);
    if (json_number(result, "cables") == 0)
        return;
    describe_network(result, document);
    tabulate_tiers(result, document);
    tabulate_bill(result, document);
}
