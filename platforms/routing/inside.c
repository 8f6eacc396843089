/* Paths inside a node or an NVLink domain: over scale-up links where they reach, with other GPUs as
 * relays, and else over PCIe. */
#include "platforms/routing/router_state.h"

typedef struct {
    Router *router;
    const int *cut_count;
    Tier tier;
} Search;

static bool is_usable(const Search *search, Port port) {
    const Fabric *fabric = search->router->fabric;
    return fabric_cable(fabric, port.hop / 2).tier == search->tier &&
           live_cables(fabric, search->cut_count, port.hop / 2) > 0;
}

static void start_search(const Search *search, int from, int to) {
    Router *router = search->router;
    const Fabric *fabric = router->fabric;
    InsideSearch *state = &router->search;
    if (!state->visits || state->stamp == UINT32_MAX)
        *state = (InsideSearch){.visits =
                                    ARENA_ARRAY(router->arena, struct Visit, fabric->first_switch)};
    state->stamp++;
    for (int at = fabric->first_port[to]; at < fabric->first_port[to + 1]; at++) {
        Port port = fabric->ports[at];
        if (is_usable(search, port)) {
            state->visits[port.peer].beside_target = state->stamp;
            state->visits[port.peer].last_hop = port.hop ^ 1;
        }
    }
    state->visits[from].seen = state->stamp;
    state->queue.count = 0;
    *LIST_PUSH(router->arena, &state->queue) = from;
}

/* Queues a vertex's neighbours, up to the first beside the target, which it returns; else -1. The
 * first neighbour tried turns with the pair, so that no GPU becomes everyone's relay. */
static int expand(const Search *search, int vertex, int turn) {
    const Fabric *fabric = search->router->fabric;
    InsideSearch *state = &search->router->search;
    int first = fabric->first_port[vertex], count = fabric->first_port[vertex + 1] - first;
    for (int i = 0; i < count; i++) {
        Port port = fabric->ports[first + (i + turn) % count];
        if (!is_usable(search, port) || state->visits[port.peer].seen == state->stamp ||
            (search->tier == TIER_PCIE &&
             fabric->vertices.items[port.peer].kind != VERTEX_INSIDE_NODE))
            continue;
        state->visits[port.peer].seen = state->stamp;
        state->visits[port.peer].hop = port.hop;
        if (state->visits[port.peer].beside_target == state->stamp)
            return port.peer;
        *LIST_PUSH(search->router->arena, &state->queue) = port.peer;
    }
    return -1;
}

static bool find_path(Router *router, const int *cut_count, Tier tier, int from, int to) {
    if (from == to)
        return true;
    Search search = {router, cut_count, tier};
    start_search(&search, from, to);
    InsideSearch *state = &router->search;
    int last = state->visits[from].beside_target == state->stamp ? from : -1;
    for (size_t next = 0; last < 0 && next < state->queue.count; next++)
        last = expand(&search, state->queue.items[next], from + to / 2);
    if (last < 0)
        return false;
    *LIST_PUSH(router->arena, &router->path) = state->visits[last].last_hop;
    for (; last != from; last = hop_start(router->fabric, state->visits[last].hop))
        *LIST_PUSH(router->arena, &router->path) = state->visits[last].hop;
    return true;
}

bool find_gpu_path(Router *router, const int *cut_count, int from_gpu, int to_gpu) {
    return find_path(router, cut_count, TIER_SCALE_UP, from_gpu, to_gpu) ||
           find_path(router, cut_count, TIER_PCIE, from_gpu, to_gpu);
}

static bool owns_nic(const Router *router, int gpu, int nic) {
    const Platform *platform = router->fabric->platform;
    return platform_own_nic(platform, gpu, 0) <= nic &&
           nic <= platform_own_nic(platform, gpu, router->nic_parts - 1);
}

/* Another GPU's NIC is reached through that GPU, as NCCL's PXN does. */
static bool find_outward_path(Router *router, const int *cut_count, int gpu, int nic) {
    const Platform *platform = router->fabric->platform;
    int node = gpu / platform->gpus_per_node;
    int vertex = fabric_nic_vertex(router->fabric, node, nic);
    int hop = fabric_hop(router->fabric, gpu, vertex);
    if (hop >= 0 && fabric_cable(router->fabric, hop / 2).unlimited)
        return true;
    size_t start = router->path.count;
    int owner =
        node * platform->gpus_per_node + nic * platform->gpus_per_node / platform->nics_per_node;
    if (!owns_nic(router, gpu, nic) && find_path(router, cut_count, TIER_SCALE_UP, gpu, owner) &&
        find_path(router, cut_count, TIER_PCIE, owner, vertex))
        return true;
    router->path.count = start;
    return find_path(router, cut_count, TIER_PCIE, gpu, vertex);
}

bool find_nic_path(Router *router, const int *cut_count, int gpu, int nic, bool inbound) {
    size_t start = router->path.count;
    if (!find_outward_path(router, cut_count, gpu, nic))
        return false;
    for (size_t i = start; inbound && i < router->path.count; i++)
        router->path.items[i] ^= 1;
    return true;
}
