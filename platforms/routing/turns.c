/* Which link feeds which, for transports whose pauses travel upstream. */
#include "platforms/routing/router_state.h"

enum { ALL_CORES = -1 };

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
        return (Places){index, record->lane};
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

bool network_trace(Router *router, NicConnection connection, LinkLoads *loads) {
    LinkLoads *route = &router->traced;
    route->arena = router->arena;
    link_loads_clear(route);
    if (!network_route(router, connection, route))
        return false;
    const int *links = route->links.items;
    int count = (int)route->links.count;
    router->traced_places.count = 0;
    for (int i = 0; i < count; i++) {
        *LIST_PUSH(router->arena, &router->traced_places) = places_of(router, links[i], i);
        if (!loads->turns)
            link_loads_add(loads, links[i], route->streams[links[i]]);
    }
    const Places *places = router->traced_places.items;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++) {
            if (j == i || places[j].from != places[i].to)
                continue;
            double from = route->streams[links[i]], to = route->streams[links[j]];
            Turn turn = {links[i], links[j], .streams = from < to ? from : to};
            if (loads->turns)
                add_turn(loads->turns, turn);
            else
                loads->on_turn(loads->turn_context, turn);
        }
    return true;
}

bool router_link_leaves_switch(const Router *router, int link) {
    const LinkRecord *record = &router->links.items[link];
    if (record->link.tier != TIER_NIC)
        return record->link.tier > TIER_NIC;
    return record->kind != LINK_FOREIGN &&
           hop_start(router->fabric, record->index) >= router->fabric->first_switch;
}
