/* A cluster as its owner describes it, before it is wired for a number of GPUs. */
#pragma once

#include "base/text.h"
#include "platforms/congestion.h"
#include "platforms/device.h"
#include "platforms/link_model.h"
#include "platforms/ownership/prices.h"

enum { MAX_FABRIC_GPUS = 1 << 20, MAX_NODE_GPUS = 1024, MAX_NODE_NICS = 1024 };

/* Unless a platform states its hop delay, that is the time in which one NIC sends this much: the
 * middle of the machines on which training runs have been published. */
enum { DEFAULT_HOP_DELAY_BYTES = 3000000 };

typedef enum {
    TRANSPORT_INFINIBAND,
    TRANSPORT_ROCE,
    TRANSPORT_EFA,
    TRANSPORT_SLINGSHOT,
    TRANSPORT_TCP,
} Transport;
extern const char *const transport_names[];

typedef enum { ROUTING_ADAPTIVE, ROUTING_ECMP, ROUTING_STATIC, ROUTING_SPRAY } Routing;
extern const char *const routing_names[];

/* Whether a connection uses all its shortest paths at once. */
static inline bool routing_spreads(Routing routing) {
    return routing == ROUTING_ADAPTIVE || routing == ROUTING_SPRAY;
}

/* A rail is the same NICs of every node, on leaves of their own. */
typedef enum {
    RAILS_NONE,      /* all of a node's NICs go to one leaf */
    RAILS_JOINED,    /* one network joins all the rails */
    RAILS_APART,     /* each rail is a network of its own */
    RAILS_IN_PLANES, /* the rails are dealt into `planes` separate networks */
} Rails;

struct FabricWiring;

typedef struct {
    const char *name;
    /* Wires the wiring's nodes and lists its top tier; bad input when the ports do not suffice. */
    bool (*wire)(struct FabricWiring *wiring, Error *err);
    Rails rails;
    bool non_blocking; /* unless it is oversubscribed, no link between switches can fill */
    bool detours;      /* groups are cabled to each other, and adaptive routing takes detours */
} Topology;
extern const char *const topology_names[];

/* NVLinks as an imported node counts them; zeroed for any other. */
typedef struct {
    int per_gpu;        /* of the GPU that has most */
    const int *by_pair; /* NULL unless only some GPUs are bridged */
} Nvlinks;

/* A run of like nodes. */
typedef struct {
    int nodes;                 /* 0: all the rest */
    const int *device_indexes; /* by GPU of a node */
} NodeGroup;

typedef struct Import Import;

/* Rates are one direction's, at the wire rate. After platform_parse every default is filled in. */
typedef struct Platform {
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
    double socket_bytes_per_s;   /* 0 unless given */
    int domain_gpus;             /* GPUs that reach each other without a NIC: the most, if uneven */
    int group_gpus;              /* that the job needs within one domain; 0 when it does not say */
    const int *domain_first_nodes; /* by node; NULL unless the domains are uneven */
    Transport transport;
    Routing routing;
    int queue_pairs;
    bool sharp;
    CongestionControl congestion_control;
    double switch_buffer_bytes;
    int nodes; /* 0: as many as the job needs */

    const Topology *topology;
    int switch_ports;
    int rails, planes;
    int leaf_nodes, pod_nodes; /* 0: as many as the ports allow */
    double oversubscription, pod_oversubscription;
    int sites;
    double site_bytes_per_s, site_latency_s;

    LinkModels links;
    double link_latency_s, scale_up_latency_s; /* of one cable and the switch behind it */
    double hop_delay_s; /* what each node adds to a data-parallel collective of a running job */
    const char *hop_delay_origin; /* ends "The delay ..."; NULL when it is the default */

    Ownership ownership;
    const Import *network_import; /* NULL when the network is generated */
    const Import *node_import;    /* NULL when the node is generated */
    Nvlinks nvlinks;
    TextList assumptions; /* the defaults that matter, in words */
    TextList warnings;
} Platform;

/* These three are in keys/. */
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

/* The first GPU of the scale-up domain that holds a GPU. */
static inline int platform_domain_start(const Platform *platform, int gpu) {
    return platform->domain_first_nodes
               ? platform->domain_first_nodes[gpu / platform->gpus_per_node] *
                     platform->gpus_per_node
               : gpu - gpu % platform->domain_gpus;
}

/* platform_domain_start of each of these GPUs. */
int *platform_domain_starts(Arena *arena, const Platform *platform, const int *gpus, int count);

/* The GPUs of each NVLink domain that a job uses. Schedulers hand out a rack-wide domain in
 * segments (Slurm's --segment), so that a job's groups do not straddle racks: 64 of 72 GPUs, for a
 * job that is a multiple of 64 and not of 72. A job that states its groups gets whole ones. */
int platform_segment_gpus(const Platform *platform, int job_gpus);
/* The job's GPUs, and those that its segments leave over. */
int platform_occupied_gpus(const Platform *platform, int job_gpus);

/* How a node's GPUs are joined, and the rate of one GPU's links there. */
ScaleUp platform_node_scale_up(const Platform *platform, int node);
double platform_scale_up_bytes_per_s(const Platform *platform, int gpu);
double platform_pcie_bytes_per_s(const Platform *platform, int gpu);

/* Every GPU has an equal share of its node's NICs, made of this many equal parts: 4 with 32 NICs
 * for 8 GPUs, 1 with 8 or 4 or 1. */
int platform_nic_parts(const Platform *platform);
/* The NIC, by its index in the node, that carries one such part. */
int platform_own_nic(const Platform *platform, int gpu, int part);

/* The most GPUs that one job can use; 0 when the cluster grows to hold any. */
int platform_most_gpus(const Platform *platform);
/* Of all its kinds of device. */
bool platform_has_precision(const Platform *platform, Precision precision);
double platform_least_memory_bytes(const Platform *platform);
