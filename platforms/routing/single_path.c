/* ECMP and static routing, which put a flow on one cable at each hop. A flow keeps its path in the
 * healthy fabric unless a cable of that is cut. */
#include "base/random.h"
#include "platforms/routing/router_state.h"

typedef struct {
    int from_leaf, to_leaf;
    bool hashed;
    uint64_t key; /* of the hash, or the destination's number */
} Flow;

static int number_of_nic(Router *router, int nic) {
    const Fabric *fabric = router->fabric;
    if (!router->nic_numbers) {
        router->nic_numbers = ARENA_ARRAY(router->arena, int, fabric->first_switch);
        int number = 0;
        for (int at = fabric->first_port[fabric->first_switch];
             at < fabric->first_port[fabric->vertices.count]; at++)
            if (fabric->ports[at].peer < fabric->first_switch)
                router->nic_numbers[fabric->ports[at].peer] = number++;
    }
    return router->nic_numbers[nic];
}

static int hashed_choice(uint64_t key, int vertex, int count) {
    return (int)((random_mix(key, vertex) >> 32) * count >> 32);
}

/* Destination modulo the choices, as InfiniBand's fat-tree routing (D-Mod-K) has it: the
 * NICs of a leaf come down its different uplinks, and the next tier spreads what shares a spine. */
static uint64_t number_above_leaves(const Fabric *fabric, uint64_t number, Lanes uplinks,
                                    Lane taken) {
    uint64_t parallel = fabric_cable(fabric, taken.hop / 2).count;
    return number / uplinks.count * parallel + number % parallel;
}

/* Fills router->walk; false when it crosses a cut cable. */
static bool walk(Router *router, SwitchGraph *graph, Flow flow) {
    const Fabric *fabric = router->fabric;
    Destination *destination = switch_graph_destination(graph, flow.to_leaf);
    uint64_t number = flow.key;
    int at = flow.from_leaf;
    router->walk.count = 0;
    for (int left = switch_graph_hops(graph, destination, at); left > 1; left--) {
        Lanes lanes = switch_graph_next(graph, destination, at);
        Lane lane = lanes.items[flow.hashed ? hashed_choice(flow.key, at, lanes.count)
                                            : (int)(number % lanes.count)];
        if (!flow.hashed && at == flow.from_leaf)
            number = number_above_leaves(fabric, number, lanes, lane);
        *LIST_PUSH(router->arena, &router->walk) = lane;
        at = lane.peer;
    }
    int hop = fabric_hop(fabric, at, flow.to_leaf),
        live = live_cables(fabric, graph->cut_count, hop / 2);
    int pick = live <= 1     ? 0
               : flow.hashed ? hashed_choice(flow.key, at, live)
                             : (int)(flow.key % live);
    *LIST_PUSH(router->arena, &router->walk) =
        (Lane){hop, fabric_cable(fabric, hop / 2).count - live + pick, flow.to_leaf};
    const int *cut_count = router->options.cut_count;
    for (size_t i = 0; cut_count && i < router->walk.count; i++)
        if (router->walk.items[i].lane < cut_count[router->walk.items[i].hop / 2])
            return false;
    return true;
}

static void route_flow(Router *router, Flow flow, double streams, LinkLoads *loads) {
    if (!walk(router, router->healthy, flow)) {
        flow.key = random_mix(flow.key, 0);
        flow.hashed = true;
        walk(router, router->live, flow);
    }
    for (size_t i = 0; i < router->walk.count; i++) {
        Lane lane = router->walk.items[i];
        const Cable cable = fabric_cable(router->fabric, lane.hop / 2);
        if (!cable.unlimited)
            link_loads_add(loads, router_lane_link(router, lane), streams);
        if (cable.taper < 1)
            router_load_bundles(router, lane.hop, streams, loads);
    }
}

void route_single_paths(Router *router, NicConnection connection, int from_leaf, int to_leaf,
                        LinkLoads *loads) {
    const Platform *platform = router->fabric->platform;
    if (platform->routing == ROUTING_STATIC) {
        route_flow(router,
                   (Flow){from_leaf, to_leaf, false, number_of_nic(router, connection.to.vertex)},
                   connection.streams, loads);
        return;
    }
    uint64_t key = random_mix(connection.key, (uint64_t)connection.from.vertex << 32 |
                                                  (uint64_t)connection.to.vertex);
    for (int pair = 0; pair < platform->queue_pairs; pair++)
        route_flow(router, (Flow){from_leaf, to_leaf, true, random_mix(key, pair)},
                   connection.streams / platform->queue_pairs, loads);
}
