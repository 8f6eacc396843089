/* Routes as SimGrid gives them, for a file that has its own. They are fixed, so a cut ends them. */

#include "base/random.h"
#include "platforms/routing/router_state.h"

static int node_of(const Router *router, int nic) {
    return router->fabric->vertices.items[nic].node;
}

/* A link that is not shared is a link of its own for each pair of nodes. */
static int link_number(Router *router, int index, NicConnection connection) {
    const ForeignLink *foreign = &router->fabric->foreign->links.items[index];
    uint64_t key = foreign->shared ? (uint64_t)index
                                   : random_mix(index, (uint64_t)connection.from.vertex << 32 |
                                                           (uint64_t)connection.to.vertex);
    int *number = map_get(&router->foreign_links, key);
    if (!number) {
        const Cable cable = fabric_cable(router->fabric, foreign->cable);
        double share = foreign->bytes_per_s / cable.bytes_per_s;
        LinkRecord record = {share * router_lane_bytes_per_s(router, foreign->cable), index,
                             .kind = LINK_FOREIGN, .tier = cable.tier};
        number = ARENA_NEW(router->arena, int);
        *number = router_add_link(router, record);
        map_put(&router->foreign_links, router->arena, key, number);
    }
    return *number;
}

bool foreign_latency(Router *router, int from_nic, int to_nic, double *latency_s) {
    return from_nic != to_nic &&
           foreign_network_route(router->fabric->foreign, node_of(router, from_nic),
                                 node_of(router, to_nic), router->arena, &router->foreign_route,
                                 latency_s);
}

bool foreign_route(Router *router, NicConnection connection, LinkLoads *loads) {
    const Fabric *fabric = router->fabric;
    const ForeignRoute *route = &router->foreign_route;
    double latency_s;
    if (!foreign_latency(router, connection.from.vertex, connection.to.vertex, &latency_s))
        return false;
    for (size_t i = 0; i < route->count; i++)
        if (live_cables(fabric, router->options.cut_count,
                        fabric->foreign->links.items[route->items[i]].cable) == 0)
            return false;
    for (size_t i = 0; i < route->count; i++) {
        Tier tier = fabric_cable(fabric, fabric->foreign->links.items[route->items[i]].cable).tier;
        /* Where hosts have no link of their own, as in a torus, the two end links stand in. */
        if (!router->options.non_blocking || tier == TIER_NIC || i == 0 || i + 1 == route->count)
            link_loads_add(loads, link_number(router, route->items[i], connection),
                           connection.streams);
    }
    return true;
}
