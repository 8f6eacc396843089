/* A cluster as its owner describes it, before it is wired for a number of GPUs. */
#pragma once

#include "platforms/device.h"
#include "platforms/link_defaults.h"

typedef enum {
    TRANSPORT_INFINIBAND,
    TRANSPORT_ROCE,
    TRANSPORT_EFA,
    TRANSPORT_SLINGSHOT,
    TRANSPORT_TCP,
} Transport;

typedef enum { ROUTING_ADAPTIVE, ROUTING_ECMP, ROUTING_STATIC } Routing;

struct Platform {
    const char *name;
    const Device *devices; /* the distinct ones; the first is that of GPU 0 */
    int device_count;
    int gpus_per_node;
    int nics_per_node;
    double nic_bytes_per_s; /* one NIC, one direction, at the wire rate */
    ScaleUp scale_up;
    double scale_up_bytes_per_s; /* one GPU, one direction, at the wire rate */
    int domain_gpus;             /* GPUs that reach each other without a NIC */
    Transport transport;
    Routing routing;
    int queue_pairs;
    int nodes; /* 0: as many as the job needs */
    LinkModels links;
};

extern const Schema platform_schema;

/* What a --platform argument stands for, as a platform object that --set can change: a preset, a
 * device's name, a JSON file, or a topology file, which gives {"import": PATH}. */
bool platform_source(Arena *arena, const char *argument, Source *out, Error *err);

/* Never starts SimGrid, so any process may call it. */
bool platform_parse(Arena *arena, Source source, Platform *out, Error *err);

/* The index into `devices` of a GPU, counted node by node. */
int platform_device_index(const Platform *platform, int gpu);
