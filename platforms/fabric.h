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
} VertexKind;

typedef struct {
    const char *name;
    VertexKind kind;
    int node; /* -1 for a switch of the network */
} Vertex;

/* All the parallel, two-way cables between two vertices. */
typedef struct {
    const char *name; /* its SimGrid link's */
    int lower, upper; /* vertices; `lower` is nearer to the GPUs */
    int count;
    double bytes_per_s; /* one cable, one direction, at the wire rate */
    double latency_s;
    Tier tier;
} Cable;

typedef struct {
    const Platform *platform;
    int node_count;
    int gpu_count; /* GPU g is vertex g, on node g / gpus_per_node */
    const char *const *node_names;
    LIST(Vertex) vertices;
    LIST(Cable) cables;
    TextList warnings;
} Fabric;

/* Wires whole nodes for at least `gpus` GPUs, or the platform's fixed size; bad input when that is
 * too small. Never starts SimGrid. */
bool fabric_build(Arena *arena, const Platform *platform, int gpus, Fabric *out, Error *err);

/* Hands the fabric to SimGrid as XML, and reads what only SimGrid knows of a foreign one. At most
 * once in a process, and before any router is made. */
bool fabric_load(Arena *arena, Fabric *fabric, Error *err);

/* The leaf vertex that a node's first NIC is cabled to; -1 when there is none. */
int fabric_node_leaf(const Fabric *fabric, int node);
