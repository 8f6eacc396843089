/* The one wiring model under every topology: vertices joined by cables. */
#pragma once

#include "base/text.h"
#include "platforms/platform.h"

typedef enum {
    TIER_SCALE_UP, /* NVLink or xGMI */
    TIER_PCIE,
    TIER_NIC,   /* NIC to leaf */
    TIER_SPINE, /* leaf to spine; this and the tiers after it join switches */
    TIER_CORE,  /* spine to core, or group to group */
    TIER_SITE,
    TIER_COUNT,
} Tier;
extern const char *const tier_names[];

typedef enum {
    VERTEX_GPU,
    VERTEX_INSIDE_NODE, /* an NVSwitch, a PCIe switch or a CPU */
    VERTEX_NIC,
    VERTEX_LEAF,
    VERTEX_SPINE,
    VERTEX_CORE,
    VERTEX_GATEWAY, /* where a site's traffic leaves it; not one of the counted switches */
} VertexKind;
extern const char *const vertex_kind_names[];

typedef struct {
    const char *name;
    VertexKind kind;
    int node; /* -1 for a switch of the network */
    int site;
} Vertex;

/* All the parallel, two-way cables between two vertices. */
typedef struct {
    const char *name; /* NULL unless a file gave it one: see fabric_cable_name */
    int lower, upper; /* vertices; `lower` is nearer to the GPUs */
    int count;
    Tier tier;
    double bytes_per_s; /* one cable, one direction, at the wire rate */
    double latency_s;
    /* Below 1 where whole cables give more than an oversubscription allows: together, the uplinks
     * of their leaf or pod carry only this share of their rate. */
    double taper;
    /* A stand-in that is sized never to limit, such as a NIC's slot. No route lists it, so faults
     * should pass it by. */
    bool unlimited;
} Cable;

/* How a fabric keeps one: its millions of cables differ in little but their ends. */
typedef struct {
    int lower, upper;
    int model;
} LaidCable;

/* A cable as seen from one of its ends. A hop is 2 * cable going up, and one more going down. */
typedef struct {
    int hop;
    int peer; /* the vertex at the other end */
} Port;

typedef struct ForeignFile ForeignFile;
typedef struct ForeignNetwork ForeignNetwork;

typedef struct {
    const Platform *platform;
    int node_count;
    int gpu_count; /* GPU g is vertex g, on node g / gpus_per_node */
    const char *const *node_names;
    LIST(Vertex) vertices;    /* the GPUs, the NICs, what else is inside nodes, then the switches */
    LIST(LaidCable) cables;   /* see fabric_cable */
    LIST(Cable) cable_models; /* but for their ends; a cable with a name has its own */
    int first_switch;
    int switch_ports; /* as wired; 0 when a file does not tell */
    /* Those of vertex v are ports[first_port[v]] up to ports[first_port[v + 1]], sorted by peer. */
    const int *first_port;
    const Port *ports;
    const ForeignFile *foreign_file; /* set for a SimGrid file with routes of its own */
    const ForeignNetwork *foreign;   /* what fabric_load reads of that file */
    TextList warnings;
} Fabric;

/* Wires whole nodes for at least `gpus` GPUs, or the platform's fixed size; bad input when that is
 * too small. Never starts SimGrid. */
bool fabric_build(Arena *arena, const Platform *platform, int gpus, Fabric *out, Error *err);

/* Hands a foreign file to SimGrid, and reads what only SimGrid knows of it: at most once in a
 * process, and before any router is made. Of any other fabric, SimGrid hears only of the links that
 * get crowded. */
bool fabric_load(Arena *arena, Fabric *fabric, Error *err);

/* Whether it is a SimGrid file with routes of its own, which needs fabric_load before any router.
 */
bool fabric_is_foreign(const Fabric *fabric);

static inline Cable fabric_cable(const Fabric *fabric, size_t index) {
    LaidCable laid = fabric->cables.items[index];
    Cable cable = fabric->cable_models.items[laid.model];
    cable.lower = laid.lower;
    cable.upper = laid.upper;
    return cable;
}

void fabric_add_cable(Arena *arena, Fabric *fabric, Cable cable);
void fabric_replace_cable(Arena *arena, Fabric *fabric, size_t index, Cable cable);

/* That of its link in the fabric's XML. */
const char *fabric_cable_name(const Fabric *fabric, const Cable *cable, Arena *arena);
/* Whether a user's text is that name. */
bool fabric_cable_is_named(const Fabric *fabric, const Cable *cable, const char *name);

/* The leaf vertex that a node's first NIC is cabled to; -1 when there is none. */
int fabric_node_leaf(const Fabric *fabric, int node);

static inline int fabric_nic_vertex(const Fabric *fabric, int node, int nic) {
    return fabric->gpu_count + node * fabric->platform->nics_per_node + nic;
}

/* The cable from a NIC's vertex to its leaf; NULL when it has none. */
static inline const Port *fabric_nic_port(const Fabric *fabric, int nic_vertex) {
    int last = fabric->first_port[nic_vertex + 1] - 1;
    bool cabled =
        last >= fabric->first_port[nic_vertex] && fabric->ports[last].peer >= fabric->first_switch;
    return cabled ? &fabric->ports[last] : NULL;
}

/* The hop from one vertex to another; -1 when no cable joins them. */
int fabric_hop(const Fabric *fabric, int from, int to);
