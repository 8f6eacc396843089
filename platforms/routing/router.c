/* From GPU to GPU: inside the domain where it can, and else by a pair of NICs that reach each
 * other. */
#include "base/random.h"
#include "platforms/routing/router_state.h"

static bool any_cut(const Fabric *fabric, const int *cut_count) {
    for (size_t i = 0; cut_count && i < fabric->cables.count; i++)
        if (cut_count[i] > 0)
            return true;
    return false;
}

Router *router_new(Arena *arena, const Fabric *fabric, const RouterOptions *options) {
    Router *router = ARENA_NEW(arena, Router);
    *router = (Router){.arena = arena,
                       .fabric = fabric,
                       .options = *options,
                       .nic_parts = platform_nic_parts(fabric->platform),
                       .hop_links = ARENA_ARRAY(arena, int, 2 * fabric->cables.count)};
    if (!any_cut(fabric, options->cut_count))
        router->options.cut_count = NULL;
    return router;
}

const Fabric *router_fabric(const Router *router) {
    return router->fabric;
}

/* A route is either loaded, on the fabric as it is, or timed, on the healthy one. */
typedef struct {
    Router *router;
    const Connection *connection;
    LinkLoads *loads; /* NULL to time it */
    const int *cut_count;
    double streams;
    double latency_s;
} Attempt;

static void take_inside_path(Attempt *attempt) {
    Router *router = attempt->router;
    for (size_t i = 0; i < router->path.count; i++) {
        const Cable cable = fabric_cable(router->fabric, router->path.items[i] / 2);
        attempt->latency_s += cable.latency_s;
        if (attempt->loads && !cable.unlimited)
            link_loads_add(attempt->loads, router_hop_link(router, router->path.items[i]),
                           attempt->streams);
    }
}

static bool try_domain(Attempt *attempt) {
    Router *router = attempt->router;
    int from = attempt->connection->from_gpu, to = attempt->connection->to_gpu;
    const Platform *platform = router->fabric->platform;
    router->path.count = 0;
    if (platform_domain_start(platform, from) != platform_domain_start(platform, to) ||
        !find_gpu_path(router, attempt->cut_count, from, to))
        return false;
    take_inside_path(attempt);
    return true;
}

static bool cross_network(Attempt *attempt, Nic from, Nic to) {
    Router *router = attempt->router;
    const Connection *connection = attempt->connection;
    LinkLoads *loads = attempt->loads;
    if (!loads)
        return network_latency(router, from, to, &attempt->latency_s);
    uint64_t gpus = (uint64_t)connection->from_gpu << 32 | (uint64_t)connection->to_gpu;
    NicConnection nics = {from, to,
                          random_mix(random_mix(router->options.seed, connection->key), gpus),
                          attempt->streams};
    return loads->turns || loads->on_turn ? network_trace(router, nics, loads)
                                          : network_route(router, nics, loads);
}

static Nic nic_beside(const Attempt *attempt, int gpu, int nic) {
    const Fabric *fabric = attempt->router->fabric;
    return network_nic(fabric, attempt->cut_count,
                       fabric_nic_vertex(fabric, gpu / fabric->platform->gpus_per_node, nic));
}

static bool try_nics(Attempt *attempt, int from_nic, int to_nic) {
    Router *router = attempt->router;
    const Connection *connection = attempt->connection;
    router->path.count = 0;
    if (!find_nic_path(router, attempt->cut_count, connection->from_gpu, from_nic, false) ||
        !find_nic_path(router, attempt->cut_count, connection->to_gpu, to_nic, true) ||
        !cross_network(attempt, nic_beside(attempt, connection->from_gpu, from_nic),
                       nic_beside(attempt, connection->to_gpu, to_nic)))
        return false;
    take_inside_path(attempt);
    return true;
}

/* A GPU's first NIC in a healthy fabric; it has NO_HOP unless it is in a slot of the GPU's own. */
static Nic own_nic(const Attempt *attempt, int gpu) {
    Router *router = attempt->router;
    const Fabric *fabric = router->fabric;
    if (!router->own_nics)
        router->own_nics = ARENA_ARRAY(router->arena, Nic, fabric->gpu_count);
    Nic *nic = &router->own_nics[gpu];
    if (nic->vertex == 0) {
        *nic = nic_beside(attempt, gpu, platform_own_nic(fabric->platform, gpu, 0));
        int slot = fabric_hop(fabric, gpu, nic->vertex);
        if (slot < 0 || !fabric_cable(fabric, slot / 2).unlimited)
            nic->port.hop = NO_HOP;
    }
    return *nic;
}

/* What try_network would find first for most connections, and far sooner. */
static bool try_own_nics(Attempt *attempt) {
    if (attempt->cut_count)
        return false;
    Nic from = own_nic(attempt, attempt->connection->from_gpu);
    Nic to = own_nic(attempt, attempt->connection->to_gpu);
    return from.port.hop != NO_HOP && to.port.hop != NO_HOP && cross_network(attempt, from, to);
}

/* Where the network does not join the two NICs, the sender relays to the receiver's rail; failing
 * that, both ends move to another rail, and at last any two NICs will do. */
static bool try_network(Attempt *attempt, int from_nic, int to_nic) {
    int nics = attempt->router->fabric->platform->nics_per_node;
    if (try_nics(attempt, from_nic, to_nic) || try_nics(attempt, to_nic, to_nic) ||
        try_nics(attempt, from_nic, from_nic))
        return true;
    for (int apart = 0; apart < nics; apart++)
        for (int step = 1; step <= nics; step++)
            if (try_nics(attempt, (to_nic + step + apart) % nics, (to_nic + step) % nics))
                return true;
    return false;
}

bool router_route(Router *router, const Connection *connection, LinkLoads *loads) {
    const Platform *platform = router->fabric->platform;
    Attempt attempt = {.router = router,
                       .connection = connection,
                       .loads = loads,
                       .cut_count = router->options.cut_count,
                       .streams = connection->streams};
    if (try_domain(&attempt))
        return true;
    if (platform->nics_per_node == 0)
        return false;
    if (router->nic_parts == 1 && connection->from_nic < 0 && connection->to_nic < 0 &&
        try_own_nics(&attempt))
        return true;
    int parts = connection->from_nic < 0 || connection->to_nic < 0 ? router->nic_parts : 1;
    attempt.streams /= parts;
    for (int part = 0; part < parts; part++) {
        int from = connection->from_nic, to = connection->to_nic;
        if (!try_network(&attempt,
                         from >= 0 ? from : platform_own_nic(platform, connection->from_gpu, part),
                         to >= 0 ? to : platform_own_nic(platform, connection->to_gpu, part)))
            return false;
    }
    return true;
}

bool router_route_to_switch(Router *router, int gpu, double sent, double received,
                            LinkLoads *loads) {
    const Fabric *fabric = router->fabric;
    for (int at = fabric->first_port[gpu]; at < fabric->first_port[gpu + 1]; at++) {
        Port port = fabric->ports[at];
        if (fabric_cable(fabric, port.hop / 2).tier != TIER_SCALE_UP ||
            live_cables(fabric, router->options.cut_count, port.hop / 2) == 0)
            continue;
        link_loads_add(loads, router_hop_link(router, port.hop), sent);
        link_loads_add(loads, router_hop_link(router, port.hop ^ 1), received);
        return true;
    }
    return false;
}

double router_latency_s(Router *router, int from_gpu, int to_gpu) {
    const Platform *platform = router->fabric->platform;
    Connection connection = {.from_gpu = from_gpu, .to_gpu = to_gpu};
    Attempt attempt = {.router = router, .connection = &connection};
    bool found =
        try_domain(&attempt) ||
        (platform->nics_per_node > 0 &&
         (try_own_nics(&attempt) || try_network(&attempt, platform_own_nic(platform, from_gpu, 0),
                                                platform_own_nic(platform, to_gpu, 0))));
    return found ? attempt.latency_s : 0;
}
