/* Adaptive routing. Where the fabric is regular a route is two or four bundles; elsewhere it is
 * spread over all shortest paths, by how much each can carry. */
#include <math.h>

#include "platforms/routing/router_state.h"

enum { MAX_REMEMBERED_LINKS = 8 << 20 };

typedef struct {
    int link;
    double share;
} LinkShare;

typedef struct {
    size_t count;
    LinkShare *items;
} Spray;

typedef struct {
    bool listed;
    double onward_bytes_per_s; /* what the paths from it can carry */
    double share;              /* of the traffic, that passes it */
} Passage;

typedef struct SprayScratch {
    Passage *passages;  /* by switch */
    LIST(int) switches; /* those on the paths, the farthest first */
    LinkLoads shares;
} SprayScratch;

/* Two leaves that lost cables to different spines have less between them than either has left. */
static void load_faulty_pair(Router *router, int from, int to, double streams, LinkLoads *loads) {
    if ((!router->options.cut_count && !router->options.capacity_share) ||
        !router_pod_member(router, from)->has_spines)
        return;
    int link = router_pair_link(router, from, to);
    if (link >= 0)
        link_loads_add(loads, link, streams);
}

static bool route_by_bundles(Router *router, int from, int to, double streams, LinkLoads *loads) {
    const PodMember *source = router_pod_member(router, from),
                    *target = router_pod_member(router, to);
    bool one_pod = source->pod == target->pod;
    int hops = switch_graph_hops(router->live, switch_graph_destination(router->live, to), from);
    if (!source->leaf_bundled || !target->leaf_bundled || source->realm != target->realm ||
        hops > (one_pod ? 2 : 4) ||
        (!one_pod && !router_pod_member(router, source->pod)->pod_bundled))
        return false;
    const struct {
        LinkKind kind;
        int vertex;
    } bundles[] = {{LINK_LEAF_OUT, from},
                   {LINK_LEAF_IN, to},
                   {LINK_POD_OUT, source->pod},
                   {LINK_POD_IN, target->pod}};
    int count = one_pod ? 2 : 4;
    for (int i = 0; i < count; i++) /* a dragonfly's leaf may have no cable into its group */
        if (router_bundle_bytes_per_s(router, bundles[i].kind, bundles[i].vertex) == 0)
            return false;
    for (int i = 0; i < count; i++)
        link_loads_add(loads, router_bundle_link(router, bundles[i].kind, bundles[i].vertex),
                       streams);
    if (one_pod)
        load_faulty_pair(router, from, to, streams, loads);
    if (router->fabric->platform->topology->detours)
        note_for_detours(router, from, to, streams, loads);
    return true;
}

static Passage *passage_of(const Router *router, int vertex) {
    return &router->spray_scratch->passages[vertex - router->fabric->first_switch];
}

/* `last` holds the answer when the destination is the next hop. */
static Lanes next_lanes(Router *router, int from, int to, Lane *last) {
    Destination *destination = switch_graph_destination(router->live, to);
    if (switch_graph_hops(router->live, destination, from) > 1)
        return switch_graph_next(router->live, destination, from);
    *last = (Lane){.hop = fabric_hop(router->fabric, from, to), .peer = to};
    return (Lanes){last, 1};
}

/* A hop's lanes are listed together; the first stands for them all. */
static double lane_weight(const Router *router, Lanes lanes, int i) {
    if (i > 0 && lanes.items[i].hop == lanes.items[i - 1].hop)
        return 0;
    return fmin(router_cables_bytes_per_s(router, lanes.items[i].hop / 2),
                passage_of(router, lanes.items[i].peer)->onward_bytes_per_s);
}

static void list_switches(Router *router, int from, int to) {
    SprayScratch *scratch = router->spray_scratch;
    scratch->switches.count = 0;
    *LIST_PUSH(router->arena, &scratch->switches) = from;
    *passage_of(router, from) = (Passage){.share = 1};
    *passage_of(router, to) = (Passage){.listed = true, .onward_bytes_per_s = INFINITY};
    for (size_t at = 0; at < scratch->switches.count; at++) {
        Lane last;
        Lanes lanes = next_lanes(router, scratch->switches.items[at], to, &last);
        for (int i = 0; i < lanes.count; i++) {
            if (passage_of(router, lanes.items[i].peer)->listed)
                continue;
            *passage_of(router, lanes.items[i].peer) = (Passage){.listed = true};
            *LIST_PUSH(router->arena, &scratch->switches) = lanes.items[i].peer;
        }
    }
}

static void weigh_switches(Router *router, int to) {
    const SprayScratch *scratch = router->spray_scratch;
    for (size_t at = scratch->switches.count; at-- > 0;) {
        Lane last;
        Lanes lanes = next_lanes(router, scratch->switches.items[at], to, &last);
        for (int i = 0; i < lanes.count; i++)
            passage_of(router, scratch->switches.items[at])->onward_bytes_per_s +=
                lane_weight(router, lanes, i);
    }
}

static void pass_on(Router *router, int vertex, int to) {
    LinkLoads *shares = &router->spray_scratch->shares;
    Passage *passage = passage_of(router, vertex);
    Lane last;
    Lanes lanes = next_lanes(router, vertex, to, &last);
    for (int i = 0; i < lanes.count; i++) {
        double share = passage->share * lane_weight(router, lanes, i) / passage->onward_bytes_per_s;
        int hop = lanes.items[i].hop;
        if (!(share > 0))
            continue;
        passage_of(router, lanes.items[i].peer)->share += share;
        if (!fabric_cable(router->fabric, hop / 2).unlimited &&
            !router_load_bundles(router, hop, share, shares))
            link_loads_add(shares, router_hop_link(router, hop), share);
    }
    passage->listed = false;
}

/* The share of the traffic on each link; it lasts until the next call. */
static const LinkLoads *spread(Router *router, int from, int to) {
    if (!router->spray_scratch) {
        router->spray_scratch = ARENA_NEW(router->arena, SprayScratch);
        router->spray_scratch->shares.arena = router->arena;
        router->spray_scratch->passages = ARENA_ARRAY(
            router->arena, Passage, router->fabric->vertices.count - router->fabric->first_switch);
    }
    SprayScratch *scratch = router->spray_scratch;
    link_loads_clear(&scratch->shares);
    list_switches(router, from, to);
    weigh_switches(router, to);
    for (size_t at = 0; at < scratch->switches.count; at++)
        pass_on(router, scratch->switches.items[at], to);
    passage_of(router, to)->listed = false;
    return &scratch->shares;
}

static void remember(Router *router, uint64_t pair, const LinkLoads *shares) {
    Spray *spray = ARENA_NEW(router->arena, Spray);
    *spray =
        (Spray){shares->links.count, ARENA_ARRAY(router->arena, LinkShare, shares->links.count)};
    for (size_t i = 0; i < spray->count; i++)
        spray->items[i] =
            (LinkShare){shares->links.items[i], shares->streams[shares->links.items[i]]};
    map_put(&router->sprays, router->arena, pair, spray);
    router->sprayed_links += spray->count;
}

void route_sprayed(Router *router, int from_leaf, int to_leaf, double streams, LinkLoads *loads) {
    if (route_by_bundles(router, from_leaf, to_leaf, streams, loads))
        return;
    uint64_t pair = (uint64_t)from_leaf << 32 | (uint64_t)to_leaf;
    const Spray *spray = map_get(&router->sprays, pair);
    if (spray) {
        for (size_t i = 0; i < spray->count; i++)
            link_loads_add(loads, spray->items[i].link, streams * spray->items[i].share);
        return;
    }
    const LinkLoads *shares = spread(router, from_leaf, to_leaf);
    for (size_t i = 0; i < shares->links.count; i++)
        link_loads_add(loads, shares->links.items[i],
                       streams * shares->streams[shares->links.items[i]]);
    if (router->sprayed_links < MAX_REMEMBERED_LINKS)
        remember(router, pair, shares);
}
