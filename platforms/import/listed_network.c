#include "platforms/import/listed_network.h"

void listed_attach(Arena *arena, ListedNetwork *network, int nic, int leaf, double bytes_per_s,
                   double latency_s) {
    *LIST_PUSH(arena, &network->uplinks) = (Cable){.lower = nic,
                                                   .upper = leaf,
                                                   .count = 1,
                                                   .tier = TIER_NIC,
                                                   .bytes_per_s = bytes_per_s,
                                                   .latency_s = latency_s};
}

void listed_join(Arena *arena, ListedNetwork *network, int a, int b, double bytes_per_s,
                 double latency_s) {
    if (a != b)
        *LIST_PUSH(arena, &network->trunks) = (Cable){
            .lower = a, .upper = b, .count = 1, .bytes_per_s = bytes_per_s, .latency_s = latency_s};
}

/* A switch with NICs is a leaf, and one next to such a leaf a spine. Of the rest, those that serve
 * other hosts are leaves too. */
static VertexKind *classify(Arena *arena, const ListedNetwork *network) {
    VertexKind *kinds = ARENA_ARRAY(arena, VertexKind, network->switches.count);
    for (size_t i = 0; i < network->switches.count; i++)
        kinds[i] = VERTEX_CORE;
    for (size_t i = 0; i < network->uplinks.count; i++)
        kinds[network->uplinks.items[i].upper] = VERTEX_LEAF;
    for (size_t i = 0; i < network->trunks.count; i++) {
        VertexKind *a = &kinds[network->trunks.items[i].lower],
                   *b = &kinds[network->trunks.items[i].upper];
        if ((*a == VERTEX_LEAF) != (*b == VERTEX_LEAF))
            *(*a == VERTEX_LEAF ? b : a) = VERTEX_SPINE;
    }
    for (size_t i = 0; i < network->switches.count; i++)
        if (kinds[i] == VERTEX_CORE && network->switches.items[i].serves_hosts)
            kinds[i] = VERTEX_LEAF;
    return kinds;
}

static Cable with_platform_figures(const Platform *platform, Cable cable) {
    cable.bytes_per_s = cable.bytes_per_s > 0 ? cable.bytes_per_s * import_rate_scale(platform)
                                              : platform->nic_bytes_per_s;
    if (cable.latency_s < 0 || platform_has(platform, "link_latency"))
        cable.latency_s = platform->link_latency_s;
    return cable;
}

static void wire_listed(Wiring *wiring, const Import *import) {
    const ListedNetwork *network = import->data;
    const VertexKind *kinds = classify(wiring->arena, network);
    int first = wiring->fabric->first_switch;
    for (size_t i = 0; i < network->switches.count; i++)
        wiring_add_switch(wiring, kinds[i], network->switches.items[i].name);
    for (size_t i = 0; i < network->uplinks.count; i++) {
        Cable cable = with_platform_figures(wiring->platform, network->uplinks.items[i]);
        cable.lower += wiring->fabric->gpu_count;
        cable.upper += first;
        wiring_add(wiring, cable);
    }
    for (size_t i = 0; i < network->trunks.count; i++) {
        Cable cable = with_platform_figures(wiring->platform, network->trunks.items[i]);
        int a = cable.lower, b = cable.upper;
        cable.lower = first + (kinds[a] <= kinds[b] ? a : b);
        cable.upper = first + (kinds[a] <= kinds[b] ? b : a);
        cable.tier = kinds[a] == VERTEX_LEAF || kinds[b] == VERTEX_LEAF ? TIER_SPINE : TIER_CORE;
        wiring_merge(wiring, cable);
    }
}

void listed_finish(const ListedNetwork *network, Import *import) {
    import->data = network;
    import->wire = wire_listed;
    import->nic_bytes_per_s =
        usual_bytes_per_s(network->uplinks.items, network->uplinks.count, TIER_NIC);
}
