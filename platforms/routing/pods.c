#include "platforms/routing/pods.h"

#include "base/sets.h"

/* What is counted under a pod's, or a realm's, first switch. */
typedef struct {
    long leaves, spines, cables;
    bool pod_uneven;
    int pods;
    bool realm_uneven;
    int last_core; /* the last to count this pod among its neighbours */
} Census;

/* By switch, the first of those that cables up to a tier join it to. */
static int *components(Arena *arena, const Fabric *fabric, Tier highest) {
    int first = fabric->first_switch, switches = (int)fabric->vertices.count - first;
    Sets joined = sets_new(arena, switches);
    for (size_t i = 0; i < fabric->cables.count; i++) {
        const Cable cable = fabric_cable(fabric, i);
        if (cable.tier >= TIER_SPINE && cable.tier <= highest)
            sets_join(&joined, cable.lower - first, cable.upper - first);
    }
    int *lowest = ARENA_ARRAY(arena, int, switches);
    for (int i = 0; i < switches; i++)
        lowest[i] = sets_lowest(&joined, i);
    return lowest;
}

static void count_cables(const Fabric *fabric, const int *pod, const int *realm, Census *census) {
    for (size_t i = 0; i < fabric->cables.count; i++) {
        const Cable cable = fabric_cable(fabric, i);
        VertexKind lower = fabric->vertices.items[cable.lower].kind;
        VertexKind upper = fabric->vertices.items[cable.upper].kind;
        int at = cable.lower - fabric->first_switch;
        if (cable.tier == TIER_SPINE) {
            census[pod[at]].cables++;
            census[pod[at]].pod_uneven |= lower != VERTEX_LEAF || upper != VERTEX_SPINE;
        } else if (cable.tier == TIER_CORE) {
            census[realm[at]].realm_uneven |= lower != VERTEX_SPINE || upper != VERTEX_CORE;
            census[pod[at]].pod_uneven |= lower == VERTEX_LEAF;
        }
    }
}

/* In an even pod every leaf is cabled to every spine. */
static void count_switches(const Fabric *fabric, const int *pod, const int *realm, Census *census) {
    int switches = (int)fabric->vertices.count - fabric->first_switch;
    for (int i = 0; i < switches; i++) {
        census[pod[i]].leaves +=
            fabric->vertices.items[fabric->first_switch + i].kind == VERTEX_LEAF;
        census[pod[i]].spines +=
            fabric->vertices.items[fabric->first_switch + i].kind == VERTEX_SPINE;
    }
    for (int i = 0; i < switches; i++) {
        census[i].pod_uneven |= census[i].cables != census[i].leaves * census[i].spines;
        census[realm[i]].realm_uneven |= census[i].pod_uneven;
        census[realm[i]].pods += census[i].spines > 0;
    }
}

/* In an even realm every pod is even, and every core is cabled to every pod. */
static void check_cores(const Fabric *fabric, const int *pod, const int *realm, Census *census) {
    int first = fabric->first_switch;
    for (int core = first; core < (int)fabric->vertices.count; core++) {
        if (fabric->vertices.items[core].kind != VERTEX_CORE)
            continue;
        int pods = 0;
        for (int at = fabric->first_port[core]; at < fabric->first_port[core + 1]; at++) {
            if (fabric_cable(fabric, fabric->ports[at].hop / 2).tier != TIER_CORE)
                continue;
            Census *neighbour = &census[pod[fabric->ports[at].peer - first]];
            pods += neighbour->last_core != core;
            neighbour->last_core = core;
        }
        census[realm[core - first]].realm_uneven |= pods != census[realm[core - first]].pods;
    }
}

const PodMember *find_pods(Arena *arena, const Fabric *fabric) {
    int first = fabric->first_switch, switches = (int)fabric->vertices.count - first;
    Arena *scratch = arena_new();
    const int *pod = components(scratch, fabric, TIER_SPINE);
    const int *realm = components(scratch, fabric, TIER_CORE);
    Census *census = ARENA_ARRAY(scratch, Census, switches);
    count_cables(fabric, pod, realm, census);
    count_switches(fabric, pod, realm, census);
    check_cores(fabric, pod, realm, census);
    /* A dragonfly's adaptive routing takes detours, which open all its links to any destination. */
    bool dragonfly = fabric->platform->topology->detours;
    PodMember *members = ARENA_ARRAY(arena, PodMember, switches);
    for (int i = 0; i < switches; i++) {
        bool leaf = fabric->vertices.items[first + i].kind == VERTEX_LEAF;
        members[i] = (PodMember){.pod = first + pod[i],
                                 .realm = first + realm[i],
                                 .has_spines = census[pod[i]].spines > 0,
                                 .leaf_bundled = leaf && (dragonfly || !census[pod[i]].pod_uneven),
                                 .pod_bundled = census[i].leaves > 0 &&
                                                (dragonfly || !census[realm[i]].realm_uneven)};
    }
    arena_free(scratch);
    return members;
}
