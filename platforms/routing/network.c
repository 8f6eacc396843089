/* From NIC to NIC. */
#include "platforms/routing/router_state.h"

static void make_graphs(Router *router) {
    const int *cut_count = router->options.cut_count;
    router->healthy = switch_graph_new(router->arena, router->fabric, NULL);
    router->live =
        cut_count ? switch_graph_new(router->arena, router->fabric, cut_count) : router->healthy;
}

static const Port *live_port(const Router *router, int nic) {
    const Port *port = fabric_nic_port(router->fabric, nic);
    return port && live_cables(router->fabric, router->options.cut_count, port->hop / 2) > 0 ? port
                                                                                             : NULL;
}

bool network_route(Router *router, NicConnection connection, LinkLoads *loads) {
    const Port *out = live_port(router, connection.from), *in = live_port(router, connection.to);
    if (!out || !in)
        return false;
    if (!router->live)
        make_graphs(router);
    if (out->peer != in->peer &&
        switch_graph_hops(router->live, switch_graph_destination(router->live, in->peer),
                          out->peer) == UNREACHABLE)
        return false;
    link_loads_add(loads, router_hop_link(router, out->hop), connection.streams);
    if (out->peer != in->peer && !router->options.non_blocking) {
        if (router->fabric->platform->routing == ROUTING_ADAPTIVE)
            route_sprayed(router, out->peer, in->peer, connection.streams, loads);
        else
            route_single_paths(router, connection, out->peer, in->peer, loads);
    }
    link_loads_add(loads, router_hop_link(router, in->hop ^ 1), connection.streams);
    return true;
}

bool network_latency(Router *router, int from_nic, int to_nic, double *latency_s) {
    const Fabric *fabric = router->fabric;
    const Port *out = fabric_nic_port(fabric, from_nic), *in = fabric_nic_port(fabric, to_nic);
    if (!out || !in)
        return false;
    *latency_s =
        fabric->cables.items[out->hop / 2].latency_s + fabric->cables.items[in->hop / 2].latency_s;
    if (out->peer == in->peer)
        return true;
    if (!router->healthy)
        make_graphs(router);
    const Destination *destination = switch_graph_destination(router->healthy, in->peer);
    *latency_s += destination->latency_s[twin_class_of(router->healthy, out->peer)];
    return switch_graph_hops(router->healthy, destination, out->peer) != UNREACHABLE;
}
