/* Which links a transfer crosses. Knows nothing of time or load. */
#pragma once

#include "base/map.h"
#include "platforms/fabric.h"

/* One direction of a cable, or of a bundle that adaptive routing sprays over evenly. */
typedef struct {
    double bytes_per_s; /* what payload can use: after the transport's efficiency and any faults */
    Tier tier;
    int cable;     /* index into the fabric's cables; -1 for a bundle */
    int owner_gpu; /* the GPU whose own scale-up or PCIe port this is, else -1 */
    int alike;     /* other links that it stands for: see router_adopt_link */
} Link;

/* Streams that enter a switch by one link and leave it by another. */
typedef struct {
    int from_link, to_link;
    double streams;
    int alike; /* other inputs of the switch, for which `from_link` stands too */
} Turn;

/* Empty when zeroed but for the arena. */
typedef struct {
    Arena *arena;
    Map by_links;
    LIST(Turn *) all;
} Turns;

/* Streams between two groups of a dragonfly, or two leaves of a group, by their vertices. */
typedef struct {
    Tier tier;
    int from, to;
    double streams;
} MeshTraffic;

/* Streams crossing each link. Links are numbered densely from 0, and a router may number new ones
 * while it routes. Empty when zeroed but for the arena. */
typedef struct {
    Arena *arena;
    double *streams; /* by link; 0 where none crosses */
    size_t capacity;
    LIST(int) links;              /* those crossed, in the order first added */
    LIST(MeshTraffic) undetoured; /* for router_add_detours */
    Turns *turns; /* when set, routes add their turns to it, and no load between NICs */
    /* When set, routes add their loads and also tell it each of their turns; the last is onto the
     * link of the receiving NIC. Not for a foreign file. */
    void (*on_turn)(void *context, Turn turn, bool is_last);
    /* When set, it is told of each load, and none is kept. */
    void (*on_load)(void *context, int link, double streams);
    void *context;
} LinkLoads;

void link_loads_add(LinkLoads *loads, int link, double streams);
void link_loads_clear(LinkLoads *loads);

typedef struct {
    uint64_t seed; /* of ECMP's hash */
    /* Leaves out the links between switches, as if they could never fill. Latencies, NICs and
     * relays stay as they are. */
    bool non_blocking;
    /* By cable, or NULL for a healthy fabric: how many of its parallel cables are cut, and the
     * share of their rate that the others keep. */
    const int *cut_count;
    const double *capacity_share;
} RouterOptions;

typedef struct Router Router;

/* Cheap: tables are filled as routes are asked for. */
Router *router_new(Arena *arena, const Fabric *fabric, const RouterOptions *options);
const Fabric *router_fabric(const Router *router);

typedef struct {
    int from_gpu, to_gpu;
    /* NICs by index in their node, or -1 for each GPU's own. A GPU reaches another's NIC by a
     * relay over the scale-up links. Unused within one scale-up domain. */
    int from_nic, to_nic;
    uint64_t key; /* tells connections between the same ends apart, for ECMP */
    double streams;
} Connection;

/* Adds the connection's load to the links it crosses. False when faults leave no path. */
bool router_route(Router *router, const Connection *connection, LinkLoads *loads);

/* On a dragonfly, adds the load of the detours that the connections routed since the last call take
 * between them. Call it once for all that move together. */
void router_add_detours(Router *router, LinkLoads *loads);

/* Loads a GPU's links to its NVSwitch and back. False when they are cut. */
bool router_route_to_switch(Router *router, int gpu, double sent, double received,
                            LinkLoads *loads);

/* The one-way delay of the cables and switches between two GPUs. */
double router_latency_s(Router *router, int from_gpu, int to_gpu);

/* A router that routes nothing, but numbers chosen links of another, which must outlive it. */
Router *router_new_for_adoption(Arena *arena, const Router *other);
/* Returns its number for the other's link, which is to stand for `alike` more. */
int router_adopt_link(Router *router, const Router *other, int link, int alike);

Link router_link(const Router *router, int link);
/* Whether it is a switch's output, where packets can queue. */
bool router_link_leaves_switch(const Router *router, int link);

/* A vertex, or the switches of one kind that a bundle leads to, such as "spines". */
typedef struct {
    const char *name;
    VertexKind kind;
} LinkEnd;

/* The names are NULL for a link of a foreign file, which does not tell its ends. */
typedef struct {
    LinkEnd from, to;
} LinkEnds;

LinkEnds router_link_ends(const Router *router, int link, Arena *arena);
/* For people, such as "leaf3 -> spines"; the same link has the same name in every router. */
const char *router_link_name(const Router *router, int link, Arena *arena);
