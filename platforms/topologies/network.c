#include "platforms/topologies/network.h"

enum { MAX_DEFAULT_PORTS = 1024 };

static Cable site_cable(const Wiring *wiring, int lower, int upper) {
    return (Cable){.lower = lower,
                   .upper = upper,
                   .count = 1,
                   .tier = TIER_SITE,
                   .bytes_per_s = wiring->platform->site_bytes_per_s};
}

static int add_gateway(Wiring *wiring) {
    int gateway = wiring_add_switch(wiring, VERTEX_GATEWAY, NULL);
    for (size_t i = 0; i < wiring->top.count; i++) {
        Cable feeder = site_cable(wiring, wiring->top.items[i], gateway);
        feeder.unlimited = true;
        wiring_add(wiring, feeder);
    }
    return gateway;
}

static bool starts_domain(const Platform *platform, int node) {
    int gpu = node * platform->gpus_per_node;
    return platform_domain_start(platform, gpu) == gpu;
}

/* Sites take whole domains. */
static bool wire_sites(Wiring *wiring, Error *err) {
    const Platform *platform = wiring->platform;
    int nodes = wiring->fabric->node_count, domains = 0;
    for (int node = 0; node < nodes; node++)
        domains += starts_domain(platform, node);
    int sites = platform->sites < domains ? platform->sites : domains;
    LIST(int) gateways = {0};
    for (int site = 0, first = 0; site < sites; site++, first += wiring->node_count) {
        int end = first;
        for (int left = divide_up(domains * (site + 1), sites) - divide_up(domains * site, sites);
             left > 0; left -= end == nodes || starts_domain(platform, end))
            end++;
        wiring->site = site;
        wiring->first_node = first;
        wiring->node_count = end - first;
        wiring->top.count = 0;
        if (!platform->topology->wire(wiring, err))
            return false;
        if (sites > 1)
            *LIST_PUSH(wiring->arena, &gateways) = add_gateway(wiring);
    }
    for (size_t a = 0; a < gateways.count; a++)
        for (size_t b = a + 1; b < gateways.count; b++) {
            Cable link = site_cable(wiring, gateways.items[a], gateways.items[b]);
            link.latency_s = platform->site_latency_s;
            wiring_add(wiring, link);
        }
    return true;
}

/* Doubles the switches until the cluster can be wired; *err tells why the first size failed. */
static bool wire_with_enough_ports(Wiring *wiring, Error *err) {
    size_t inside_cables = wiring->fabric->cables.count;
    Error later;
    for (Error *why = err;; why = &later, wiring->ports *= 2) {
        Wiring attempt = *wiring;
        if (wire_sites(&attempt, why))
            return true;
        if (wiring->ports >= MAX_DEFAULT_PORTS)
            return false;
        wiring->fabric->vertices.count = wiring->fabric->first_switch;
        wiring->fabric->cables.count = inside_cables;
    }
}

static void warn_of_idle_ratios(Wiring *wiring) {
    Fabric *fabric = wiring->fabric;
    bool cabled[TIER_COUNT] = {0};
    for (size_t i = 0; i < fabric->cables.count; i++)
        cabled[fabric_cable(fabric, i).tier] = true;
    if (wiring->platform->oversubscription > 1 && !cabled[TIER_SPINE] && !cabled[TIER_CORE])
        *LIST_PUSH(wiring->arena, &fabric->warnings) =
            arena_printf(wiring->arena,
                         "%d nodes need no leaf uplinks, so platform.oversubscription has no "
                         "effect; platform.leaf_nodes makes leaves smaller.",
                         fabric->node_count);
    if (wiring->platform->pod_oversubscription > 1 && !cabled[TIER_CORE])
        *LIST_PUSH(wiring->arena, &fabric->warnings) =
            arena_printf(wiring->arena,
                         "%d nodes make one pod, so platform.pod_oversubscription has no effect; "
                         "platform.pod_nodes makes pods smaller.",
                         fabric->node_count);
}

bool wire_network(Wiring *wiring, Error *err) {
    const Platform *platform = wiring->platform;
    Fabric *fabric = wiring->fabric;
    if (!wire_with_enough_ports(wiring, err))
        return false;
    if (wiring->ports != platform->switch_ports && platform_has(platform, "switch_ports")) {
        error_append(err, " (--set platform.switch_ports=%d works)", wiring->ports);
        return false;
    }
    fabric->switch_ports = wiring->ports;
    warn_of_idle_ratios(wiring);
    if (wiring->ports != platform->switch_ports)
        *LIST_PUSH(wiring->arena, &fabric->warnings) =
            arena_printf(wiring->arena,
                         "%d-port switches cannot wire this cluster, so %d ports are assumed "
                         "(platform.switch_ports).",
                         platform->switch_ports, wiring->ports);
    return true;
}
