/* From NIC to NIC. */
#include "platforms/routing/router_state.h"

static void make_graphs(Router *router) {
    const int *cut_count = router->options.cut_count;
    router->healthy = switch_graph_new(router->arena, router->fabric, NULL);
    router->live =
        cut_count ? switch_graph_new(router->arena, router->fabric, cut_count) : router->healthy;
}

Nic network_nic(const Fabric *fabric, const int *cut_count, int vertex) {
    const Port *port = fabric_nic_port(fabric, vertex);
    bool works = port && (!cut_count || live_cables(fabric, cut_count, port->hop / 2) > 0);
    return (Nic){vertex, works ? *port : (Port){.hop = NO_HOP}};
}

/* The hop between neighbours of an imported ring or torus, which then need no table; else -1. */
static int direct_hop(const Router *router, int from_leaf, int to_leaf) {
    const Fabric *fabric = router->fabric;
    if (!fabric->platform->network_import || fabric->platform->topology->detours)
        return -1;
    int hop = fabric_hop(fabric, from_leaf, to_leaf);
    return hop >= 0 && fabric_cable(fabric, hop / 2).count == 1 ? hop : -1;
}

static bool route_between_leaves(Router *router, NicConnection connection, int from, int to,
                                 LinkLoads *loads) {
    int hop = direct_hop(router, from, to);
    bool direct = hop >= 0 && live_cables(router->fabric, router->options.cut_count, hop / 2) > 0;
    if (!router->live)
        make_graphs(router);
    if (!direct && switch_graph_hops(router->live, switch_graph_destination(router->live, to),
                                     from) == UNREACHABLE)
        return false;
    /* A router that serves one NIC is part of its node, so its links stay. */
    const Fabric *fabric = router->fabric;
    if (router->options.non_blocking &&
        !(direct && fabric->ports[fabric->first_port[from] + 1].peer >= fabric->first_switch))
        return true;
    if (direct)
        link_loads_add(loads, router_hop_link(router, hop), connection.streams);
    else if (routing_spreads(router->fabric->platform->routing))
        route_sprayed(router, from, to, connection.streams, loads);
    else
        route_single_paths(router, connection, from, to, loads);
    return true;
}

bool network_route(Router *router, NicConnection connection, LinkLoads *loads) {
    if (router->fabric->foreign)
        return foreign_route(router, connection, loads);
    Port out = connection.from.port, in = connection.to.port;
    if (out.hop == NO_HOP || in.hop == NO_HOP ||
        (out.peer != in.peer &&
         !route_between_leaves(router, connection, out.peer, in.peer, loads)))
        return false;
    link_loads_add(loads, router_hop_link(router, out.hop), connection.streams);
    link_loads_add(loads, router_hop_link(router, in.hop ^ 1), connection.streams);
    return true;
}

bool network_latency(Router *router, Nic from, Nic to, double *latency_s) {
    const Fabric *fabric = router->fabric;
    if (fabric->foreign)
        return foreign_latency(router, from.vertex, to.vertex, latency_s);
    Port out = from.port, in = to.port;
    if (out.hop == NO_HOP || in.hop == NO_HOP)
        return false;
    *latency_s =
        fabric_cable(fabric, out.hop / 2).latency_s + fabric_cable(fabric, in.hop / 2).latency_s;
    int hop = direct_hop(router, out.peer, in.peer);
    if (hop >= 0)
        *latency_s += fabric_cable(fabric, hop / 2).latency_s;
    if (out.peer == in.peer || hop >= 0)
        return true;
    if (!router->healthy)
        make_graphs(router);
    const Destination *destination = switch_graph_destination(router->healthy, in.peer);
    *latency_s += destination->latency_s[twin_class_of(router->healthy, out.peer)];
    return switch_graph_hops(router->healthy, destination, out.peer) != UNREACHABLE;
}
