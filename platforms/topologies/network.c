/* Chooses the topology, and repeats it at each site. */
#include "platforms/wiring.h"

static bool (*const topologies[])(Wiring *, VertexList *, Error *) = {
    [TOPOLOGY_FAT_TREE] = wire_clos,       [TOPOLOGY_RAIL_OPTIMIZED] = wire_clos,
    [TOPOLOGY_RAIL_ONLY] = wire_clos,      [TOPOLOGY_MULTI_PLANE] = wire_clos,
    [TOPOLOGY_DRAGONFLY] = wire_dragonfly,
};

static Cable site_cable(const Wiring *wiring, int lower, int upper) {
    return (Cable){.lower = lower,
                   .upper = upper,
                   .count = 1,
                   .tier = TIER_SITE,
                   .bytes_per_s = wiring->platform->site_bytes_per_s};
}

static int add_gateway(Wiring *wiring, VertexList top) {
    int gateway = wiring_add_switch(wiring, VERTEX_GATEWAY, NULL);
    for (size_t i = 0; i < top.count; i++) {
        Cable feeder = site_cable(wiring, top.items[i], gateway);
        feeder.unlimited = true;
        wiring_add(wiring, feeder);
    }
    return gateway;
}

bool wire_network(Wiring *wiring, Error *err) {
    const Platform *platform = wiring->platform;
    int domain_nodes = platform->domain_gpus / platform->gpus_per_node;
    int nodes = wiring->fabric->node_count, domains = divide_up(nodes, domain_nodes);
    int sites = platform->sites < domains ? platform->sites : domains;
    VertexList gateways = {0};
    for (int site = 0, first = 0; site < sites; site++, first += wiring->node_count) {
        int end = divide_up(domains * (site + 1), sites) * domain_nodes;
        wiring->site = site;
        wiring->first_node = first;
        wiring->node_count = (end < nodes ? end : nodes) - first;
        VertexList top = {0};
        if (!topologies[platform->topology](wiring, &top, err))
            return false;
        if (sites > 1)
            *LIST_PUSH(wiring->arena, &gateways) = add_gateway(wiring, top);
    }
    for (size_t a = 0; a < gateways.count; a++)
        for (size_t b = a + 1; b < gateways.count; b++) {
            Cable link = site_cable(wiring, gateways.items[a], gateways.items[b]);
            link.latency_s = platform->site_latency_s;
            wiring_add(wiring, link);
        }
    return true;
}
