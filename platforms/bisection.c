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

double fabric_bisection_bytes_per_s(const Fabric *fabric) {
    Platform platform = at_wire_rate(*fabric->platform);
    Fabric wires = *fabric;
    wires.platform = &platform;
    int unit = fabric->node_count > 1 ? platform.gpus_per_node : 1;
    int flows = fabric->gpu_count / unit / 2 * unit, apart = fabric->gpu_count - flows;
    Arena *arena = arena_new();
    Router *router = router_new(arena, &wires, &(RouterOptions){0});
    LinkLoads loads = {.arena = arena};
    bool joined = true;
    for (int gpu = 0; gpu < flows && joined; gpu++)
        joined = router_route(router, &(Connection){gpu, gpu + apart, -1, -1, 0, 1}, &loads);
    double total = joined ? total_bytes_per_s(router, &loads, flows) : 0;
    arena_free(arena);
    return total;
}
