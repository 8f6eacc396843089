/* What the parts of the router share. */
#pragma once

#include "base/map.h"
#include "platforms/router.h"
#include "platforms/routing/pods.h"
#include "platforms/routing/switch_graph.h"
#include "platforms/xml/foreign_network.h"

typedef enum {
    LINK_CABLES,   /* a hop's parallel cables as one */
    LINK_LANE,     /* one of them */
    LINK_LEAF_OUT, /* the bundles: all of a leaf's uplinks, and all of a pod's */
    LINK_LEAF_IN,
    LINK_POD_OUT,
    LINK_POD_IN,
    LINK_LEAF_PAIR, /* what faults leave of the paths from one leaf to another */
    LINK_FOREIGN,   /* a link of a SimGrid file with its own routes */
} LinkKind;

/* Small, as there are four for each GPU. */
typedef struct {
    double bytes_per_s;
    int index; /* the hop, the bundle's switch, or the foreign link */
    union {
        int owner_gpu; /* of LINK_CABLES */
        int lane;
        int far_leaf;
    };
    int alike;
    LinkKind kind : 8;
    Tier tier : 8;
} LinkRecord;

/* A NIC, and its cable to its leaf. */
typedef struct {
    int vertex;
    Port port; /* the hop is NO_HOP when it has no cable that works */
} Nic;

enum { NO_HOP = -1 };

/* A search inside a node or a domain. */
typedef struct {
    unsigned stamp;
    struct Visit {
        unsigned seen, beside_target; /* hold the stamp of the search that set them */
        int hop;                      /* that reached it */
        int last_hop;                 /* from it to the target */
    } * visits;                       /* by vertex */
    LIST(int) queue;
} InsideSearch;

struct Router {
    Arena *arena;
    const Fabric *fabric;
    RouterOptions options; /* cut_count is NULL unless something is cut */
    int nic_parts;

    LIST(LinkRecord) links;
    /* Each holds a link's number plus one, or 0 before it has one. */
    int *hop_links;
    int **lane_links;  /* by hop, then lane */
    int *bundle_links; /* by switch, then kind */
    Map foreign_links;
    Map pair_links; /* by pair of leaves: the number itself, or -1 */

    Nic *own_nics; /* by GPU: see own_nic */
    InsideSearch search;
    LIST(int) path; /* the hops inside nodes of the route being tried */

    /* All made when first needed. */
    SwitchGraph *healthy, *live;
    const PodMember *pods;
    double *bundle_bytes_per_s; /* by switch: as a leaf, then as a pod */
    Map sprays;                 /* by pair of leaves, where no bundles serve */
    size_t sprayed_links;
    struct SprayScratch *spray_scratch;
    struct Meshes *meshes;
    int *nic_numbers; /* by NIC: counted leaf by leaf, for static routing */
    LIST(Lane) walk;
    ForeignRoute foreign_route;
    struct Tracer *tracer;
};

/* link_table.c */
int router_add_link(Router *router, LinkRecord record);
int router_number_hop(Router *router, int hop);
static inline int router_hop_link(Router *router, int hop) {
    return router->hop_links[hop] ? router->hop_links[hop] - 1 : router_number_hop(router, hop);
}
int router_lane_link(Router *router, Lane lane);
int router_bundle_link(Router *router, LinkKind kind, int vertex);
/* For two leaves of one pod; -1 when their own bundles are the tighter limit. */
int router_pair_link(Router *router, int from_leaf, int to_leaf);
/* After faults and the link's efficiency: one cable's rate, and that of all the live ones. */
double router_lane_bytes_per_s(const Router *router, int cable);
double router_cables_bytes_per_s(const Router *router, int cable);
double router_bundle_bytes_per_s(Router *router, LinkKind kind, int vertex);
/* Loads the bundles that a hop between switches is part of; false when there are none. */
bool router_load_bundles(Router *router, int hop, double streams, LinkLoads *loads);
const PodMember *router_pod_member(Router *router, int vertex);

/* inside.c: each appends to router->path, or is false and leaves it as it was. `cut_count` may be
 * NULL. A path to a NIC is reversed when the traffic is `inbound`. */
bool find_gpu_path(Router *router, const int *cut_count, int from_gpu, int to_gpu);
bool find_nic_path(Router *router, const int *cut_count, int gpu, int nic, bool inbound);

typedef struct {
    Nic from, to;
    uint64_t key;
    double streams;
} NicConnection;

/* network.c. `cut_count` may be NULL. */
Nic network_nic(const Fabric *fabric, const int *cut_count, int vertex);
/* Both are false when there is no path. */
bool network_route(Router *router, NicConnection connection, LinkLoads *loads);
bool network_latency(Router *router, Nic from, Nic to, double *latency_s);

/* turns.c: as network_route, for loads that want turns. */
bool network_trace(Router *router, NicConnection connection, LinkLoads *loads);

/* foreign.c: the same, by SimGrid's own routes. */
bool foreign_route(Router *router, NicConnection connection, LinkLoads *loads);
bool foreign_latency(Router *router, int from_nic, int to_nic, double *latency_s);

/* spray.c and single_path.c: between two leaves that router->live joins. */
void route_sprayed(Router *router, int from_leaf, int to_leaf, double streams, LinkLoads *loads);
void route_single_paths(Router *router, NicConnection connection, int from_leaf, int to_leaf,
                        LinkLoads *loads);

/* detours.c: notes streams that were given the bundles of two leaves of a dragonfly. */
void note_for_detours(Router *router, int from_leaf, int to_leaf, double streams, LinkLoads *loads);

static inline int hop_start(const Fabric *fabric, int hop) {
    return hop % 2 ? fabric_cable(fabric, hop / 2).upper : fabric_cable(fabric, hop / 2).lower;
}

static inline int hop_end(const Fabric *fabric, int hop) {
    return hop_start(fabric, hop ^ 1);
}
