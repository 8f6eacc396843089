/* A cluster as its owner describes it, before it is wired for a number of GPUs. */
#pragma once

#include "base/text.h"
#include "platforms/device.h"
#include "platforms/link_defaults.h"

enum { MAX_FABRIC_GPUS = 1 << 20, MAX_NODE_GPUS = 1024, MAX_NODE_NICS = 1024 };

typedef enum {
    TRANSPORT_INFINIBAND,
    TRANSPORT_ROCE,
    TRANSPORT_EFA,
    TRANSPORT_SLINGSHOT,
    TRANSPORT_TCP,
} Transport;
extern const char *const transport_names[];

typedef enum { ROUTING_ADAPTIVE, ROUTING_ECMP, ROUTING_STATIC } Routing;
extern const char *const routing_names[];

typedef enum {
    TOPOLOGY_FAT_TREE,
    TOPOLOGY_RAIL_OPTIMIZED,
    TOPOLOGY_RAIL_ONLY,
    TOPOLOGY_MULTI_PLANE,
    TOPOLOGY_DRAGONFLY,
} Topology;
extern const char *const topology_names[];

typedef struct {
    double switch_port_usd, transceiver_usd, cable_usd, nic_usd;
} Prices;

/* A run of like nodes. */
typedef struct {
    int nodes;                 /* 0: all the rest */
    const int *device_indexes; /* by GPU of a node */
} NodeGroup;

typedef struct Import Import;

/* Rates are one direction's, at the wire rate. After platform_parse every default is filled in. */
struct Platform {
    const char *name;
    Source source;         /* for messages, and to tell which keys were given */
    const Device *devices; /* the distinct ones; the first is that of GPU 0 */
    int device_count;
    LIST(NodeGroup) groups;
    int gpus_per_node;
    int nics_per_node;
    double nic_bytes_per_s;      /* one NIC */
    ScaleUp scale_up;            /* of the first node */
    double scale_up_bytes_per_s; /* one GPU of the first node: the slowest */
    double pcie_bytes_per_s;     /* 0 unless given: then it may limit the NICs too */
    int domain_gpus;             /* GPUs that reach each other without a NIC */
    Transport transport;
    Routing routing;
    int queue_pairs;
    int nodes; /* 0: as many as the job needs */

    Topology topology;
    int switch_ports;
    int rails, planes;
    int leaf_nodes, pod_nodes; /* 0: as many as the ports allow */
    double oversubscription, pod_oversubscription;
    int sites;
    double site_bytes_per_s, site_latency_s;

    LinkModels links;
    double link_latency_s, scale_up_latency_s; /* of one cable and the switch behind it */

    Prices prices;
    const Import *network_import; /* NULL when the network is generated */
    const Import *node_import;    /* NULL when the node is generated */
    TextList assumptions;         /* the defaults that matter, in words */
    TextList warnings;
};

extern const Schema platform_schema;

/* What a --platform argument stands for, as a platform object that --set can change: a preset, a
 * device's name, a JSON file, or a topology file, which gives {"import": PATH}. */
bool platform_source(Arena *arena, const char *argument, Source *out, Error *err);

/* Never starts SimGrid, so any process may call it. */
bool platform_parse(Arena *arena, Source source, Platform *out, Error *err);

/* Whether the user, a preset or an imported file stated the key. */
bool platform_has(const Platform *platform, const char *key);

/* The index into `devices` of a GPU, counted node by node. */
int platform_device_index(const Platform *platform, int gpu);

/* How a node's GPUs are joined, and the rate of one GPU's links there. */
ScaleUp platform_node_scale_up(const Platform *platform, int node);
double platform_scale_up_bytes_per_s(const Platform *platform, int gpu);
double platform_pcie_bytes_per_s(const Platform *platform, int gpu);

/* Every GPU has an equal share of its node's NICs, made of this many equal parts: 4 with 32 NICs
 * for 8 GPUs, 1 with 8 or 4 or 1. */
int platform_nic_parts(const Platform *platform);
/* The NIC, by its index in the node, that carries one such part. */
int platform_own_nic(const Platform *platform, int gpu, int part);
