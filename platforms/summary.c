#include "platforms/summary.h"

#include <string.h>

#include "base/child.h"
#include "base/files/write.h"
#include "platforms/bisection.h"
#include "platforms/import/simgrid/elements.h"
#include "platforms/ownership/installation.h"
#include "platforms/xml/foreign_network.h"
#include "platforms/xml/write.h"

static bool is_generated(const Platform *platform) {
    const Import *import = platform->network_import;
    return !import || (import->scope == IMPORT_WHOLE && platform_has(platform, "topology"));
}

static bool leaves_may_share(const Platform *platform) {
    static const char *const stated[] = {"rails", "planes", "leaf_nodes", "pod_nodes"};
    for (size_t i = 0; i < COUNT_OF(stated); i++)
        if (platform_has(platform, stated[i]))
            return false;
    return is_generated(platform) && platform->rails > 1 && platform->sites <= 1;
}

/* A few nodes, alone or after the last full leaves, get a mostly empty leaf on every rail. Nobody
 * buys those: several rails are plugged into one switch, with the same cables. */
static int bought_leaves(const Fabric *fabric) {
    Arena *scratch = arena_new();
    int *used_ports = ARENA_ARRAY(scratch, int, fabric->vertices.count);
    for (size_t i = 0; i < fabric->cables.count; i++) {
        const Cable cable = fabric_cable(fabric, i);
        used_ports[cable.lower] += cable.count;
        used_ports[cable.upper] += cable.count;
    }
    int bought = 0, free_ports = 0;
    for (size_t i = fabric->first_switch; i < fabric->vertices.count; i++) {
        if (fabric->vertices.items[i].kind != VERTEX_LEAF)
            continue;
        if (used_ports[i] <= free_ports) {
            free_ports -= used_ports[i];
            continue;
        }
        bought++;
        if (2 * used_ports[i] <= fabric->switch_ports)
            free_ports = fabric->switch_ports - used_ports[i];
    }
    arena_free(scratch);
    return bought;
}

static FabricSummary take_inventory(const Fabric *fabric) {
    FabricSummary stock = {0};
    for (size_t i = fabric->first_switch; i < fabric->vertices.count; i++)
        if (fabric->vertices.items[i].kind != VERTEX_GATEWAY)
            stock.switches[fabric->vertices.items[i].kind - VERTEX_LEAF]++;
    if (fabric->foreign) {
        const ForeignFile *file = fabric->foreign_file;
        stock = (FabricSummary){.switches = {file->leaves, file->spines, file->cores}};
    }
    for (size_t i = 0; i < fabric->cables.count; i++) {
        const Cable cable = fabric_cable(fabric, i);
        /* SimGrid's limiters stand for the inside of a host or a switch. */
        if (cable.tier < TIER_NIC || cable.unlimited ||
            (fabric->foreign && cable.name && strstr(cable.name, "_limiter")))
            continue;
        stock.tier_cables[cable.tier] += cable.count;
        stock.tier_bytes_per_s[cable.tier] += cable.count * cable.bytes_per_s * cable.taper;
        stock.cables += cable.count;
    }
    stock.bought_leaves =
        leaves_may_share(fabric->platform) ? bought_leaves(fabric) : stock.switches[0];
    stock.ports =
        fabric->switch_ports > 0
            ? fabric->switch_ports * (stock.bought_leaves + stock.switches[1] + stock.switches[2])
            : 2 * stock.cables - stock.tier_cables[TIER_NIC];
    return stock;
}

typedef struct {
    const char *item;
    double count, unit_usd;
} BillRow;

typedef struct {
    BillRow rows[4];
    size_t count;
} Bill;

static Bill bill_of(const NetworkPrices *prices, const FabricSummary *stock) {
    return (Bill){{{"switch ports", stock->ports, prices->switch_port_usd},
                   {"transceivers", 2 * stock->cables, prices->transceiver_usd},
                   {"cables", stock->cables, prices->cable_usd},
                   {"NICs", stock->tier_cables[TIER_NIC], prices->nic_usd}},
                  prices->nic_usd > 0 ? 4 : 3};
}

static FabricSummary summarise_loaded(const Fabric *fabric) {
    FabricSummary summary = take_inventory(fabric);
    summary.nodes = fabric->node_count;
    summary.bisection_bytes_per_s = fabric_bisection_bytes_per_s(fabric);
    Bill bill = bill_of(&fabric->platform->ownership.prices.network, &summary);
    for (size_t i = 0; i < bill.count; i++)
        summary.network_cost_usd += bill.rows[i].count * bill.rows[i].unit_usd;
    return summary;
}

static bool summarise_in_child(void *fabric, Text *reply, Error *err) {
    if (!fabric_load(reply->arena, fabric, err))
        return false;
    FabricSummary summary = summarise_loaded(fabric);
    text_add_bytes(reply, (const char *)&summary, sizeof summary);
    return true;
}

bool fabric_summarise(Arena *arena, const Fabric *fabric, FabricSummary *out, Error *err) {
    Fabric copy = *fabric;
    const char *reply;
    bool summarised = true;
    if (!fabric_is_foreign(fabric) || fabric->foreign)
        *out = summarise_loaded(fabric);
    else if (child_run(arena, summarise_in_child, &copy, &reply, err))
        memcpy(out, reply, sizeof *out);
    else
        summarised = false;
    if (!summarised && err->status == STATUS_FAILED)
        foreign_network_refused(arena, fabric->platform->source.file, err->message, err);
    return summarised;
}

void fabric_summary_add_counts(const FabricSummary *summary, cJSON *result) {
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, "switches"), {"leaf", summary->switches[0]},
                     {"spine", summary->switches[1]}, {"core", summary->switches[2]});
    JSON_ADD_NUMBERS(result, {"bought_leaves", summary->bought_leaves}, {"cables", summary->cables},
                     {"transceivers", 2 * summary->cables});
}

static void describe_parts(const NetworkPrices *prices, const FabricSummary *summary,
                           cJSON *result) {
    cJSON_AddNumberToObject(result, "nodes", summary->nodes);
    fabric_summary_add_counts(summary, result);
    cJSON_AddNumberToObject(result, "bisection_bytes_per_s", summary->bisection_bytes_per_s);
    cJSON *rows = cJSON_AddArrayToObject(result, "bill");
    Bill bill = bill_of(prices, summary);
    for (const BillRow *part = bill.rows; part < bill.rows + bill.count; part++) {
        cJSON *row = json_append_object(rows);
        cJSON_AddStringToObject(row, "item", part->item);
        JSON_ADD_NUMBERS(row, {"count", part->count}, {"unit_usd", part->unit_usd},
                         {"usd", part->count * part->unit_usd});
    }
    cJSON_AddNumberToObject(result, "network_cost_usd", summary->network_cost_usd);
    cJSON *tiers = cJSON_AddArrayToObject(result, "tiers");
    for (Tier tier = TIER_NIC; tier < TIER_COUNT; tier++) {
        if (summary->tier_cables[tier] == 0)
            continue;
        cJSON *row = json_append_object(tiers);
        cJSON_AddStringToObject(row, "tier", tier_names[tier]);
        JSON_ADD_NUMBERS(row, {"cables", summary->tier_cables[tier]},
                         {"bytes_per_s", summary->tier_bytes_per_s[tier]});
    }
}

static void describe_node(const Platform *platform, cJSON *result) {
    cJSON *node = cJSON_AddObjectToObject(result, "node");
    cJSON *devices = cJSON_AddArrayToObject(node, "devices");
    for (int i = 0; i < platform->device_count; i++)
        json_append_text(devices, "%s", platform->devices[i].name);
    cJSON_AddNumberToObject(node, "gpus", platform->gpus_per_node);
    json_add_text(node, "scale_up", "%s", scale_up_names[platform->scale_up]);
    JSON_ADD_NUMBERS(node, {"scale_up_bytes_per_s", platform->scale_up_bytes_per_s},
                     {"domain_gpus", platform->domain_gpus}, {"nics", platform->nics_per_node},
                     {"nic_bytes_per_s", platform->nic_bytes_per_s});
}

static void describe_network(const Fabric *fabric, cJSON *result) {
    const Platform *platform = fabric->platform;
    json_add_text(result, "topology", "%s",
                  is_generated(platform) ? platform->topology->name
                                         : platform->network_import->importer->name);
    json_add_text(result, "transport", "%s", transport_names[platform->transport]);
    json_add_text(result, "routing", "%s",
                  fabric_is_foreign(fabric) ? "SimGrid's" : routing_names[platform->routing]);
    json_put(result, "switch_ports",
             fabric->switch_ports ? cJSON_CreateNumber(fabric->switch_ports) : cJSON_CreateNull());
}

static void add_notes(const Fabric *fabric, const FabricSummary *summary, cJSON *result) {
    const Platform *platform = fabric->platform;
    for (size_t i = 0; i < fabric->warnings.count; i++)
        result_warn(result, "%s", fabric->warnings.items[i]);
    if (platform->ownership.warning)
        result_warn(result, "%s", platform->ownership.warning);
    if (fabric->node_count > 1 && summary->bisection_bytes_per_s == 0)
        result_warn(result, "Not all nodes reach each other; a job that spans the gap cannot run.");
    cJSON *assumptions = cJSON_AddArrayToObject(result, "assumptions");
    for (size_t i = 0; i < platform->assumptions.count; i++)
        json_append_text(assumptions, "%s", platform->assumptions.items[i]);
    if (summary->cables == 0)
        return;
    json_append_text(assumptions, "Every cable is optical%s.",
                     fabric->switch_ports ? "" : ", and only switch ports in use are counted");
    if (summary->bought_leaves < summary->switches[0])
        json_append_text(assumptions,
                         "Some leaves are half empty or more, so the bill has them share "
                         "switches; platform.rails=%d buys one for each.",
                         platform->rails);
    if (is_generated(platform) && summary->switches[1] > 0 && platform->sites <= 1 &&
        summary->tier_cables[TIER_NIC] <= fabric->switch_ports)
        json_append_text(assumptions,
                         "One switch with no spine would hold all the NICs, for less: set "
                         "platform.topology=fat-tree and platform.leaf_nodes=%d.",
                         fabric->node_count);
    if (platform->topology->rails == RAILS_APART && summary->switches[1] > 0)
        json_append_text(assumptions,
                         "A rail of %d nodes outgrows one switch, so each rail keeps spines of its "
                         "own. That saves nothing over rail-optimized until it needs a third tier; "
                         "larger switches (platform.switch_ports) would drop the spines.",
                         fabric->node_count);
}

bool platform_answer(Arena *arena, const Platform *platform, int gpus, const char *xml_path,
                     cJSON **result, Error *err) {
    Fabric fabric;
    FabricSummary summary;
    if (gpus == 0 && platform->nodes == 0 && !platform->node_import && platform->nics_per_node > 0)
        return BAD_INPUT(
            err, NULL, "--gpus",
            "is missing, and the platform has no fixed size; say how many GPUs, as in --gpus 1024");
    int wired = platform->nodes > 0 ? gpus : installed_gpus(platform, gpus, 0);
    if (!fabric_build(arena, platform, wired, &fabric, err) ||
        !fabric_summarise(arena, &fabric, &summary, err))
        return false;
    *result = result_new(arena);
    json_add_text(*result, "platform", "%s", platform->name);
    cJSON_AddNumberToObject(*result, "gpus",
                            platform->nodes == 0 && gpus > 0 ? gpus : fabric.gpu_count);
    describe_parts(&platform->ownership.prices.network, &summary, *result);
    Installation installation = installation_of(&fabric, &summary, 0);
    installation_describe(&installation, *result);
    ownership_add_terms(&platform->ownership, cJSON_AddArrayToObject(*result, "terms"));
    describe_node(platform, *result);
    describe_network(&fabric, *result);
    add_notes(&fabric, &summary, *result);
    const char *xml = xml_path ? fabric_xml(arena, &fabric) : NULL;
    return !xml || file_write(xml_path, xml, strlen(xml), err);
}
