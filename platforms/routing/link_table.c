/* Numbers links as routes first cross them, sizes them and names them. */
#include <math.h>

#include "base/random.h"
#include "platforms/routing/router_state.h"

enum { BUNDLE_KINDS = LINK_POD_IN - LINK_LEAF_OUT + 1 };

static size_t switch_count(const Fabric *fabric) {
    return fabric->vertices.count - fabric->first_switch;
}

double router_lane_bytes_per_s(const Router *router, int index) {
    const Cable cable = fabric_cable(router->fabric, index);
    const LinkModels *links = &router->fabric->platform->links;
    double share = router->options.capacity_share ? router->options.capacity_share[index] : 1;
    if (cable.tier <= TIER_NIC)
        return share * link_payload_bytes_per_s(cable.tier == TIER_NIC    ? &links->network
                                                : cable.tier == TIER_PCIE ? &links->pcie
                                                                          : &links->scale_up,
                                                cable.bytes_per_s);
    /* What a host can move limits its NIC, not the cables between switches. */
    return share * links->network.efficiency * cable.bytes_per_s;
}

double router_cables_bytes_per_s(const Router *router, int cable) {
    return live_cables(router->fabric, router->options.cut_count, cable) *
           router_lane_bytes_per_s(router, cable);
}

int router_add_link(Router *router, LinkRecord record) {
    *LIST_PUSH(router->arena, &router->links) = record;
    return (int)router->links.count - 1;
}

Router *router_new_for_adoption(Arena *arena, const Router *other) {
    Router router = {arena, other->fabric, other->options, .pods = other->pods};
    return arena_copy(arena, &router, 1, sizeof router);
}

int router_adopt_link(Router *router, const Router *other, int link, int alike) {
    LinkRecord record = other->links.items[link];
    record.alike = alike;
    return router_add_link(router, record);
}

int router_number_hop(Router *router, int hop) {
    const Fabric *fabric = router->fabric;
    const Cable cable = fabric_cable(fabric, hop / 2);
    int start = hop_start(fabric, hop), end = hop_end(fabric, hop);
    int number =
        router_add_link(router, (LinkRecord){router_cables_bytes_per_s(router, hop / 2), hop,
                                             .owner_gpu = start < fabric->gpu_count ? start
                                                          : end < fabric->gpu_count ? end
                                                                                    : -1,
                                             .kind = LINK_CABLES, .tier = cable.tier});
    router->hop_links[hop] = number + 1;
    return number;
}

int router_lane_link(Router *router, Lane lane) {
    const Cable cable = fabric_cable(router->fabric, lane.hop / 2);
    if (cable.count == 1)
        return router_hop_link(router, lane.hop);
    if (!router->lane_links)
        router->lane_links = ARENA_ARRAY(router->arena, int *, 2 * router->fabric->cables.count);
    if (!router->lane_links[lane.hop])
        router->lane_links[lane.hop] = ARENA_ARRAY(router->arena, int, cable.count);
    int *known = &router->lane_links[lane.hop][lane.lane];
    if (!*known) {
        LinkRecord record = {router_lane_bytes_per_s(router, lane.hop / 2), lane.hop,
                             .lane = lane.lane, .kind = LINK_LANE, .tier = cable.tier};
        *known = 1 + router_add_link(router, record);
    }
    return *known - 1;
}

const PodMember *router_pod_member(Router *router, int vertex) {
    if (!router->pods)
        router->pods = find_pods(router->arena, router->fabric);
    return &router->pods[vertex - router->fabric->first_switch];
}

typedef struct {
    double bytes_per_s;
    int cables;
    double least_health; /* the share of its rate that the worst live cable keeps */
    double healthy_bytes_per_s;
} Bundle;

/* A sender sprays over 64 entropy values for each queue pair (the default of Ultra Ethernet's
 * simulator, htsim), which switches hash onto cables, blind to load and to a cable that is slow. A
 * bundle is full when its busiest cable is. */
static double sprayed_bytes_per_s(const Platform *platform, const Bundle *bundle, bool of_pod) {
    enum { ENTROPY_VALUES = 64 };
    if (bundle->cables < 2)
        return bundle->bytes_per_s;
    double senders_per_cable = fmax(1, platform->oversubscription) *
                               (of_pod ? fmax(1, platform->pod_oversubscription) : 1);
    double deviation = sqrt((1 - 1.0 / bundle->cables) /
                            (senders_per_cable * ENTROPY_VALUES * platform->queue_pairs));
    /* Blom's estimate of the largest of n normal draws. */
    double largest = normal_quantile((bundle->cables - 0.375) / (bundle->cables + 0.25));
    return bundle->healthy_bytes_per_s * bundle->least_health / (1 + largest * deviation);
}

static void add_to_bundle(const Router *router, int cable, Bundle *bundle) {
    int live = live_cables(router->fabric, router->options.cut_count, cable);
    double health = router->options.capacity_share ? router->options.capacity_share[cable] : 1;
    double bytes_per_s =
        fabric_cable(router->fabric, cable).taper * router_cables_bytes_per_s(router, cable);
    if (bytes_per_s == 0)
        return;
    bundle->least_health = bundle->cables ? fmin(bundle->least_health, health) : health;
    bundle->cables += live;
    bundle->bytes_per_s += bytes_per_s;
    bundle->healthy_bytes_per_s += bytes_per_s / health;
}

static void size_bundles(Router *router) {
    const Fabric *fabric = router->fabric;
    Bundle *bundles = ARENA_ARRAY(router->arena, Bundle, 2 * switch_count(fabric));
    for (int i = 0; i < (int)fabric->cables.count; i++) {
        const Cable cable = fabric_cable(fabric, i);
        if (cable.tier != TIER_SPINE && cable.tier != TIER_CORE)
            continue;
        bool of_pod = cable.tier == TIER_CORE;
        const int ends[] = {cable.lower, cable.upper};
        for (size_t end = 0; end < COUNT_OF(ends); end++) {
            int owner = of_pod ? router_pod_member(router, ends[end])->pod : ends[end];
            add_to_bundle(router, i, &bundles[2 * (owner - fabric->first_switch) + of_pod]);
        }
    }
    double *sizes = ARENA_ARRAY(router->arena, double, 2 * switch_count(fabric));
    for (size_t i = 0; i < 2 * switch_count(fabric); i++)
        sizes[i] = fabric->platform->routing == ROUTING_SPRAY
                       ? sprayed_bytes_per_s(fabric->platform, &bundles[i], i % 2)
                       : bundles[i].bytes_per_s;
    router->bundle_bytes_per_s = sizes;
    router->bundle_links = ARENA_ARRAY(router->arena, int, BUNDLE_KINDS *switch_count(fabric));
}

double router_bundle_bytes_per_s(Router *router, LinkKind kind, int vertex) {
    if (!router->bundle_bytes_per_s)
        size_bundles(router);
    return router
        ->bundle_bytes_per_s[2 * (vertex - router->fabric->first_switch) + (kind >= LINK_POD_OUT)];
}

int router_bundle_link(Router *router, LinkKind kind, int vertex) {
    LinkRecord record = {router_bundle_bytes_per_s(router, kind, vertex), vertex, .kind = kind,
                         .tier = kind >= LINK_POD_OUT ? TIER_CORE : TIER_SPINE};
    int *known = &router->bundle_links[BUNDLE_KINDS * (vertex - router->fabric->first_switch) +
                                       kind - LINK_LEAF_OUT];
    if (!*known)
        *known = 1 + router_add_link(router, record);
    return *known - 1;
}

/* A spine passes on no more than the weaker of its cables to the two leaves. */
static double pair_bytes_per_s(const Router *router, int from_leaf, int to_leaf) {
    const Fabric *fabric = router->fabric;
    double total = 0;
    for (int at = fabric->first_port[from_leaf]; at < fabric->first_port[from_leaf + 1]; at++) {
        Port up = fabric->ports[at];
        int down = fabric_cable(fabric, up.hop / 2).tier == TIER_SPINE
                       ? fabric_hop(fabric, to_leaf, up.peer)
                       : -1;
        if (down >= 0)
            total += fmin(router_cables_bytes_per_s(router, up.hop / 2),
                          router_cables_bytes_per_s(router, down / 2));
    }
    return total;
}

int router_pair_link(Router *router, int from_leaf, int to_leaf) {
    uint64_t pair = (uint64_t)from_leaf << 32 | (uint64_t)to_leaf;
    const int *known = map_get(&router->pair_links, pair);
    if (known)
        return *known;
    LinkRecord link = {pair_bytes_per_s(router, from_leaf, to_leaf), from_leaf, .far_leaf = to_leaf,
                       .kind = LINK_LEAF_PAIR, .tier = TIER_SPINE};
    double bundles = fmin(router_bundle_bytes_per_s(router, LINK_LEAF_OUT, from_leaf),
                          router_bundle_bytes_per_s(router, LINK_LEAF_IN, to_leaf));
    int number = link.bytes_per_s > 0 && link.bytes_per_s < bundles * (1 - 1e-9)
                     ? router_add_link(router, link)
                     : -1;
    map_put(&router->pair_links, router->arena, pair,
            arena_copy(router->arena, &number, 1, sizeof number));
    return number;
}

bool router_load_bundles(Router *router, int hop, double streams, LinkLoads *loads) {
    Tier tier = fabric_cable(router->fabric, hop / 2).tier;
    bool loaded = false;
    for (int inward = 0; inward < 2 && tier != TIER_SITE; inward++) {
        int vertex = hop_start(router->fabric, hop ^ inward);
        if (tier == TIER_CORE)
            vertex = router_pod_member(router, vertex)->pod;
        const PodMember *member = router_pod_member(router, vertex);
        if (tier == TIER_CORE ? member->pod_bundled : member->leaf_bundled) {
            LinkKind kind = (tier == TIER_CORE ? LINK_POD_OUT : LINK_LEAF_OUT) + inward;
            link_loads_add(loads, router_bundle_link(router, kind, vertex), streams);
            loaded = true;
        }
    }
    return loaded;
}

Link router_link(const Router *router, int link) {
    const LinkRecord *record = &router->links.items[link];
    int cable = record->kind <= LINK_LANE ? record->index / 2
                : record->kind == LINK_FOREIGN
                    ? router->fabric->foreign->links.items[record->index].cable
                    : -1;
    return (Link){record->bytes_per_s, record->tier, cable,
                  record->kind == LINK_CABLES ? record->owner_gpu : -1, record->alike};
}

static LinkEnd end_at(const Fabric *fabric, int vertex) {
    return (LinkEnd){fabric->vertices.items[vertex].name, fabric->vertices.items[vertex].kind};
}

LinkEnds router_link_ends(const Router *router, int link, Arena *arena) {
    const LinkRecord *record = &router->links.items[link];
    const Fabric *fabric = router->fabric;
    if (record->kind == LINK_FOREIGN)
        return (LinkEnds){0};
    if (record->kind == LINK_CABLES || record->kind == LINK_LANE)
        return (LinkEnds){end_at(fabric, hop_start(fabric, record->index)),
                          end_at(fabric, hop_end(fabric, record->index))};
    LinkEnd near = end_at(fabric, record->index);
    if (record->kind == LINK_LEAF_PAIR)
        return (LinkEnds){near, end_at(fabric, record->far_leaf)};
    bool dragonfly = fabric->platform->topology->detours;
    bool meshed = dragonfly && !router->pods[record->index - fabric->first_switch].has_spines;
    LinkEnd far = {meshed ? "its group" : "spines", VERTEX_SPINE};
    if (record->kind >= LINK_POD_OUT) {
        near = (LinkEnd){arena_printf(arena, "%s of %s", dragonfly ? "group" : "pod", near.name),
                         VERTEX_SPINE};
        far = (LinkEnd){dragonfly ? "other groups" : "cores", VERTEX_CORE};
    }
    bool outward = record->kind == LINK_LEAF_OUT || record->kind == LINK_POD_OUT;
    return outward ? (LinkEnds){near, far} : (LinkEnds){far, near};
}

const char *router_link_name(const Router *router, int link, Arena *arena) {
    const LinkRecord *record = &router->links.items[link];
    if (record->kind == LINK_FOREIGN)
        return router->fabric->foreign->links.items[record->index].name;
    LinkEnds ends = router_link_ends(router, link, arena);
    if (record->kind == LINK_LANE)
        return arena_printf(arena, "%s -> %s (cable %d)", ends.from.name, ends.to.name,
                            record->lane + 1);
    return arena_printf(arena, "%s -> %s%s", ends.from.name,
                        record->kind == LINK_LEAF_PAIR ? "spines -> " : "", ends.to.name);
}
