/* A dragonfly's detours. Its groups form a mesh, and so do the leaves of a group without spines.
 * The cables between two members are a small part of either's, so adaptive routing sends what they
 * cannot carry by way of a third member, whose links it then crosses in and out.
 *
 * Traffic that moves together fills every direct cable up to one level, in streams for each unit of
 * capacity, and the rest is spread over the other members. The level is the lowest at which no
 * member's links are fuller than that. Traffic that is even among the members takes no detour. */
#include <math.h>
#include <stdlib.h>

#include "platforms/routing/router_state.h"

enum { LEVEL_HALVINGS = 40 };

typedef LIST(int) Vertices;

/* Groups, known by their first leaves, or the leaves of one group. */
typedef struct {
    Vertices leaves;     /* of the group that this vertex stands for */
    Vertices groups;     /* of the realm that it stands for */
    int index[2];        /* among its group's leaves, and among its realm's groups */
    int global_switches; /* of its group, those with a cable to another group */
    int global_hops;     /* pairs of such a switch and a switch that it is cabled to */
} Place;

typedef struct Meshes {
    Place *places;   /* by switch */
    Map group_pairs; /* the capacity between two groups */
    /* A pipeline's sends follow each other between the same two groups, and balance alike. */
    MeshTraffic last_alone;
    double last_level;
} Meshes;

typedef struct {
    int from, to; /* members, by index */
    double streams;
    double direct_bytes_per_s;
} Pair;

typedef struct {
    double bytes_per_s;
    double sent, received, passing; /* streams */
} Member;

typedef struct {
    Member *members;
    size_t member_count;
    LIST(Pair) pairs;
    double total_bytes_per_s;
} Mesh;

static Place *place_of(const Router *router, int vertex) {
    return &router->meshes->places[vertex - router->fabric->first_switch];
}

static uint64_t pair_key(int a, int b) {
    return a < b ? (uint64_t)a << 32 | (uint64_t)b : (uint64_t)b << 32 | (uint64_t)a;
}

static void count_global_cables(Router *router, int vertex) {
    const Fabric *fabric = router->fabric;
    int group = router_pod_member(router, vertex)->pod, hops = 0;
    for (int at = fabric->first_port[vertex]; at < fabric->first_port[vertex + 1]; at++) {
        Port port = fabric->ports[at];
        const Cable cable = fabric_cable(fabric, port.hop / 2);
        if (cable.tier != TIER_CORE)
            continue;
        hops++;
        if (port.peer < vertex)
            continue;
        uint64_t key = pair_key(group, router_pod_member(router, port.peer)->pod);
        double *bytes_per_s = map_get(&router->meshes->group_pairs, key);
        if (!bytes_per_s) {
            bytes_per_s = ARENA_NEW(router->arena, double);
            map_put(&router->meshes->group_pairs, router->arena, key, bytes_per_s);
        }
        *bytes_per_s += cable.taper * router_cables_bytes_per_s(router, port.hop / 2);
    }
    place_of(router, group)->global_switches += hops > 0;
    place_of(router, group)->global_hops += hops;
}

static void find_meshes(Router *router) {
    const Fabric *fabric = router->fabric;
    router->meshes = ARENA_NEW(router->arena, Meshes);
    router->meshes->places =
        ARENA_ARRAY(router->arena, Place, fabric->vertices.count - fabric->first_switch);
    for (int vertex = fabric->first_switch; vertex < (int)fabric->vertices.count; vertex++) {
        count_global_cables(router, vertex);
        const PodMember *member = router_pod_member(router, vertex);
        if (member->leaf_bundled) {
            Vertices *leaves = &place_of(router, member->pod)->leaves;
            place_of(router, vertex)->index[0] = (int)leaves->count;
            *LIST_PUSH(router->arena, leaves) = vertex;
        }
        if (member->pod == vertex) {
            Vertices *groups = &place_of(router, member->realm)->groups;
            place_of(router, vertex)->index[1] = (int)groups->count;
            *LIST_PUSH(router->arena, groups) = vertex;
        }
    }
}

static int compare_traffic(const void *a, const void *b) {
    const MeshTraffic *left = a, *right = b;
    if (left->tier != right->tier)
        return (int)left->tier - (int)right->tier;
    return left->from != right->from ? left->from - right->from : left->to - right->to;
}

void note_for_detours(Router *router, int from_leaf, int to_leaf, double streams,
                      LinkLoads *loads) {
    const PodMember *from = router_pod_member(router, from_leaf),
                    *to = router_pod_member(router, to_leaf);
    if (from->pod == to->pod && from->has_spines)
        return;
    MeshTraffic traffic = from->pod == to->pod
                              ? (MeshTraffic){TIER_SPINE, from_leaf, to_leaf, streams}
                              : (MeshTraffic){TIER_CORE, from->pod, to->pod, streams};
    size_t count = loads->undetoured.count;
    if (count > 0 && compare_traffic(&loads->undetoured.items[count - 1], &traffic) == 0)
        loads->undetoured.items[count - 1].streams += streams;
    else
        *LIST_PUSH(loads->arena, &loads->undetoured) = traffic;
}

static double direct_bytes_per_s(const Router *router, const MeshTraffic *traffic) {
    if (traffic->tier == TIER_CORE) {
        const double *known =
            map_get(&router->meshes->group_pairs, pair_key(traffic->from, traffic->to));
        return known ? *known : 0;
    }
    int hop = fabric_hop(router->fabric, traffic->from, traffic->to);
    return hop < 0 ? 0
                   : fabric_cable(router->fabric, hop / 2).taper *
                         router_cables_bytes_per_s(router, hop / 2);
}

/* Sets what passes each member when direct cables are filled to `level`, and gives the level that
 * the fullest member's links then reach. A detour picks among the others by their capacity. */
static double spread_detours(const Mesh *mesh, double level) {
    double everywhere = 0, fullest = 0;
    for (size_t i = 0; i < mesh->member_count; i++)
        mesh->members[i].passing = 0;
    for (const Pair *pair = mesh->pairs.items; pair < mesh->pairs.items + mesh->pairs.count;
         pair++) {
        Member *from = &mesh->members[pair->from], *to = &mesh->members[pair->to];
        double others_bytes_per_s = mesh->total_bytes_per_s - from->bytes_per_s - to->bytes_per_s;
        double excess = pair->streams - level * pair->direct_bytes_per_s;
        if (excess <= 0 || others_bytes_per_s <= 1e-9 * mesh->total_bytes_per_s)
            continue;
        everywhere += excess / others_bytes_per_s;
        from->passing -= excess / others_bytes_per_s;
        to->passing -= excess / others_bytes_per_s;
    }
    for (Member *member = mesh->members; member < mesh->members + mesh->member_count; member++) {
        member->passing = (everywhere + member->passing) * member->bytes_per_s;
        if (member->bytes_per_s > 0)
            fullest = fmax(fullest, (fmax(member->sent, member->received) + member->passing) /
                                        member->bytes_per_s);
    }
    return fullest;
}

static double lowest_level(const Mesh *mesh) {
    double low = 0, high = spread_detours(mesh, 0);
    for (int i = 0; i < LEVEL_HALVINGS; i++) {
        double level = (low + high) / 2;
        if (spread_detours(mesh, level) > level)
            low = level;
        else
            high = level;
    }
    return high;
}

static void balance(Meshes *meshes, const Mesh *mesh, const MeshTraffic *traffic, size_t count) {
    if (count > 1) {
        spread_detours(mesh, lowest_level(mesh));
        return;
    }
    if (compare_traffic(traffic, &meshes->last_alone) != 0 ||
        traffic->streams != meshes->last_alone.streams) {
        meshes->last_alone = *traffic;
        meshes->last_level = lowest_level(mesh);
    }
    spread_detours(mesh, meshes->last_level);
}

static void pass_bundles(Router *router, LinkKind out, int vertex, double streams,
                         LinkLoads *loads) {
    if (router_bundle_bytes_per_s(router, out, vertex) == 0)
        return;
    link_loads_add(loads, router_bundle_link(router, out, vertex), streams);
    link_loads_add(loads, router_bundle_link(router, out + 1, vertex), streams);
}

/* A detour that enters a group by a switch with no cable to its destination crosses the group. */
static void pass_group(Router *router, int vertex, size_t groups, double streams,
                       LinkLoads *loads) {
    const Place *group = place_of(router, vertex);
    pass_bundles(router, LINK_POD_OUT, vertex, streams, loads);
    double crossing = 1 - group->global_hops / (group->global_switches * (groups - 1.0));
    for (size_t i = 0; crossing > 0 && i < group->leaves.count; i++)
        pass_bundles(router, LINK_LEAF_OUT, group->leaves.items[i],
                     streams * crossing / (double)group->leaves.count, loads);
}

static const Vertices *members_of(Router *router, const MeshTraffic *traffic) {
    const PodMember *member = router_pod_member(router, traffic->from);
    return traffic->tier == TIER_CORE ? &place_of(router, member->realm)->groups
                                      : &place_of(router, member->pod)->leaves;
}

/* All of `traffic` is in one mesh, and sorted. */
static void detour_in_mesh(Router *router, const MeshTraffic *traffic, size_t count,
                           LinkLoads *loads) {
    const Vertices *vertices = members_of(router, traffic);
    bool of_groups = traffic->tier == TIER_CORE;
    Arena *scratch = arena_new();
    Mesh mesh = {.members = ARENA_ARRAY(scratch, Member, vertices->count),
                 .member_count = vertices->count};
    for (size_t i = 0; i < vertices->count; i++) {
        mesh.members[i].bytes_per_s = router_bundle_bytes_per_s(
            router, of_groups ? LINK_POD_OUT : LINK_LEAF_OUT, vertices->items[i]);
        mesh.total_bytes_per_s += mesh.members[i].bytes_per_s;
    }
    double total_streams = 0;
    for (const MeshTraffic *next = traffic; next < traffic + count; next++) {
        int from = place_of(router, next->from)->index[of_groups],
            to = place_of(router, next->to)->index[of_groups];
        if (next == traffic || next->from != next[-1].from || next->to != next[-1].to)
            *LIST_PUSH(scratch, &mesh.pairs) =
                (Pair){from, to, 0, direct_bytes_per_s(router, next)};
        mesh.pairs.items[mesh.pairs.count - 1].streams += next->streams;
        mesh.members[from].sent += next->streams;
        mesh.members[to].received += next->streams;
        total_streams += next->streams;
    }
    balance(router->meshes, &mesh, traffic, count);
    for (size_t i = 0; i < vertices->count; i++) {
        double passing = mesh.members[i].passing;
        if (passing <= 1e-10 * total_streams) /* a rounding error */
            continue;
        if (of_groups)
            pass_group(router, vertices->items[i], vertices->count, passing, loads);
        else
            pass_bundles(router, LINK_LEAF_OUT, vertices->items[i], passing, loads);
    }
    arena_free(scratch);
}

/* The members of a mesh are numbered in a row, so sorting brings its traffic together. */
void router_add_detours(Router *router, LinkLoads *loads) {
    MeshTraffic *traffic = loads->undetoured.items;
    size_t count = loads->undetoured.count;
    if (count == 0)
        return;
    if (!router->meshes)
        find_meshes(router);
    qsort(traffic, count, sizeof *traffic, compare_traffic);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count &&
               members_of(router, &traffic[end]) == members_of(router, &traffic[first]))
            end++;
        detour_in_mesh(router, traffic + first, end - first, loads);
    }
    loads->undetoured.count = 0;
}
