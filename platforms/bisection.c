#include "platforms/bisection.h"

#include <math.h>

#include "platforms/router.h"

static Platform at_wire_rate(Platform platform) {
    LinkModel *models[] = {&platform.links.scale_up, &platform.links.pcie, &platform.links.network};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        models[i]->efficiency = 1;
        models[i]->max_bytes_per_s = 0;
    }
    platform.routing = ROUTING_ADAPTIVE;
    return platform;
}

/* NICs add up, so that one missing NIC costs only its own rate. Any other link limits all flows. */
static double total_bytes_per_s(const Router *router, const LinkLoads *loads, int flows) {
    double nics = 0, switches = INFINITY, inside = INFINITY;
    for (size_t i = 0; i < loads->links.count; i++) {
        Link link = router_link(router, loads->links.items[i]);
        double *limit = link.tier > TIER_NIC ? &switches : &inside;
        if (link.tier == TIER_NIC)
            nics += link.bytes_per_s / 2;
        else
            *limit = fmin(*limit, flows * link.bytes_per_s / loads->streams[loads->links.items[i]]);
    }
    double total = fmin(switches, nics > 0 ? nics : inside);
    return isfinite(total) ? total : 0;
}

/* Each GPU of the first half sends to the one `turn` places after its like in the second. */
static bool add_flows(Router *router, int flows, int turn, double streams, LinkLoads *loads) {
    int second = router_fabric(router)->gpu_count - flows;
    for (int gpu = 0; gpu < flows; gpu++)
        if (!router_route(router,
                          &(Connection){gpu, second + (gpu + turn) % flows, -1, -1, 0, streams},
                          loads))
            return false;
    return true;
}

double fabric_bisection_bytes_per_s(const Fabric *fabric) {
    Platform platform = at_wire_rate(*fabric->platform);
    Fabric wires = *fabric;
    wires.platform = &platform;
    int unit = fabric->node_count > 1 ? platform.gpus_per_node : 1;
    int flows = fabric->gpu_count / unit / 2 * unit;
    Arena *arena = arena_new();
    Router *router = router_new(arena, &wires, &(RouterOptions){0});
    LinkLoads loads = {.arena = arena};
    bool joined = true;
    int turns = fabric->node_count > 1 ? 1 : flows; /* a mesh has a link for every pair */
    for (int turn = 0; turn < turns; turn++)
        joined &= add_flows(router, flows, turn, 1.0 / turns, &loads);
    if (!joined && fabric->foreign) { /* such a file may route only some pairs */
        link_loads_clear(&loads);
        joined = add_flows(router, flows, unit, 1, &loads);
    }
    double total = joined ? total_bytes_per_s(router, &loads, flows) : 0;
    arena_free(arena);
    return total;
}
