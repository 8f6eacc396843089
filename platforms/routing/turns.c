/* Which link feeds which, for transports whose pauses travel upstream. */
#include <math.h>

#include "platforms/routing/router_state.h"

/* Where a link starts and ends: a vertex, or below 0 the switches that a bundle leads to. */
typedef struct {
    int from, to;
} Places;

enum { ALL_CORES = -1 };

typedef struct {
    int link;
    double streams;
    Places places;
} Stretch;

/* The last route, which the next connection between the same leaves takes too if routing spreads.
 * Only the links of its NICs differ, and they are its last two stretches. */
typedef struct Tracer {
    LinkLoads loads; /* which only passes them on */
    bool can_repeat;
    int from_leaf, to_leaf;
    double streams;
    LIST(Stretch) stretches;
    LIST(Turn) turns; /* between stretches, by their places in that list */
} Tracer;

static int spines_of(Router *router, int vertex) {
    return ALL_CORES - 1 - router_pod_member(router, vertex)->pod;
}

/* A foreign link does not tell its ends, but a route lists such links in order. */
static Places places_of(Router *router, int link, int position) {
    const LinkRecord *record = &router->links.items[link];
    int index = record->index;
    switch (record->kind) {
    case LINK_LEAF_OUT:
        return (Places){index, spines_of(router, index)};
    case LINK_LEAF_IN:
        return (Places){spines_of(router, index), index};
    case LINK_POD_OUT:
        return (Places){spines_of(router, index), ALL_CORES};
    case LINK_POD_IN:
        return (Places){ALL_CORES, spines_of(router, index)};
    case LINK_LEAF_PAIR:
        return (Places){index, record->far_leaf};
    case LINK_FOREIGN:
        return (Places){position, position + 1};
    default:
        return (Places){hop_start(router->fabric, index), hop_end(router->fabric, index)};
    }
}

static void add_turn(void *context, Turn added) {
    Turns *turns = context;
    uint64_t key = (uint64_t)added.from_link << 32 | (uint64_t)added.to_link;
    Turn *turn = map_get(&turns->by_links, key);
    if (turn) {
        turn->streams += added.streams;
        return;
    }
    turn = arena_copy(turns->arena, &added, 1, sizeof added);
    map_put(&turns->by_links, turns->arena, key, turn);
    *LIST_PUSH(turns->arena, &turns->all) = turn;
}

static void add_stretch(void *context, int link, double streams) {
    Router *router = context;
    Tracer *tracer = router->tracer;
    for (size_t i = 0; i < tracer->stretches.count; i++)
        if (tracer->stretches.items[i].link == link) {
            tracer->stretches.items[i].streams += streams;
            return;
        }
    Places places = places_of(router, link, (int)tracer->stretches.count);
    *LIST_PUSH(router->arena, &tracer->stretches) = (Stretch){link, streams, places};
}

static void find_turns(Router *router) {
    Tracer *tracer = router->tracer;
    const Stretch *stretches = tracer->stretches.items;
    tracer->turns.count = 0;
    for (int i = 0; i < (int)tracer->stretches.count; i++)
        for (int j = 0; j < (int)tracer->stretches.count; j++)
            if (j != i && stretches[j].places.from == stretches[i].places.to)
                *LIST_PUSH(router->arena, &tracer->turns) =
                    (Turn){i, j, .streams = fmin(stretches[i].streams, stretches[j].streams)};
}

static bool trace_anew(Router *router, NicConnection connection) {
    Tracer *tracer = router->tracer;
    link_loads_clear(&tracer->loads);
    tracer->stretches.count = 0;
    if (!network_route(router, connection, &tracer->loads))
        return false;
    find_turns(router);
    return true;
}

static bool trace(Router *router, NicConnection connection) {
    Tracer *tracer = router->tracer;
    const Fabric *fabric = router->fabric;
    if (fabric->foreign || !routing_spreads(fabric->platform->routing))
        return trace_anew(router, connection);
    Port out = connection.from.port, in = connection.to.port;
    if (out.hop == NO_HOP || in.hop == NO_HOP)
        return false;
    if (tracer->can_repeat && tracer->from_leaf == out.peer && tracer->to_leaf == in.peer &&
        tracer->streams == connection.streams) {
        Stretch *ends = &tracer->stretches.items[tracer->stretches.count - 2];
        ends[0].link = router_hop_link(router, out.hop);
        ends[1].link = router_hop_link(router, in.hop ^ 1);
        return true;
    }
    tracer->from_leaf = out.peer;
    tracer->to_leaf = in.peer;
    tracer->streams = connection.streams;
    bool is_joined = trace_anew(router, connection);
    tracer->can_repeat = is_joined && connection.streams > 0;
    return is_joined;
}

bool network_trace(Router *router, NicConnection connection, LinkLoads *loads) {
    if (!router->tracer)
        router->tracer = arena_copy(
            router->arena,
            &(Tracer){.loads = {router->arena, .on_load = add_stretch, .context = router}}, 1,
            sizeof(Tracer));
    if (!trace(router, connection))
        return false;
    const Tracer *tracer = router->tracer;
    const Stretch *stretches = tracer->stretches.items;
    for (size_t i = 0; !loads->turns && i < tracer->stretches.count; i++)
        link_loads_add(loads, stretches[i].link, stretches[i].streams);
    for (size_t i = 0; !loads->turns && i < tracer->loads.undetoured.count; i++)
        *LIST_PUSH(loads->arena, &loads->undetoured) = tracer->loads.undetoured.items[i];
    for (size_t i = 0; i < tracer->turns.count; i++) {
        Turn turn = tracer->turns.items[i];
        turn.from_link = stretches[turn.from_link].link;
        turn.to_link = stretches[turn.to_link].link;
        if (loads->turns)
            add_turn(loads->turns, turn);
        else
            loads->on_turn(loads->context, turn,
                           tracer->turns.items[i].to_link + 1 == (int)tracer->stretches.count);
    }
    return true;
}

bool router_link_leaves_switch(const Router *router, int link) {
    const LinkRecord *record = &router->links.items[link];
    if (record->tier != TIER_NIC)
        return record->tier > TIER_NIC;
    return record->kind != LINK_FOREIGN &&
           hop_start(router->fabric, record->index) >= router->fabric->first_switch;
}
