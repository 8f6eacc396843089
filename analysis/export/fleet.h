/* What the targets that launch a serving fleet share: its pools, and a script that places them. */
#pragma once

#include "analysis/export/launch.h"

typedef enum { POOL_WHOLE, POOL_PREFILL, POOL_DECODE } PoolRole;

/* A pool's servers, with what the workload's keys come to on its layout. */
typedef struct {
    PoolRole role;
    ServingLayout layout;
    int stage_gpus, groups; /* groups of data-parallel attention in a stage */
    int first_gpu, servers;
    int server_replicas; /* above 1 when the engine itself deals requests to replicas */
    Dispatch dispatch;
    bool overlaps, balances;
} LaunchPool;

typedef struct {
    LaunchPool items[2]; /* the one that decodes is first */
    int count;
} LaunchPools;

/* One server for each replica. */
LaunchPools launch_pools(const Launch *launch, const ServingWorkload *workload);
/* With the defaults that follow the device and the engine. */
EngineSettings launch_engine_settings(const Launch *launch, const ServingWorkload *workload);

/* A server is started once on each of its nodes. These words stand for its place there. */
#define FLEET_HOST "\"${hosts[gpu / GPUS_PER_NODE]}\""
#define FLEET_FIRST_HOST "${hosts[first / GPUS_PER_NODE]}"

typedef struct {
    const char *router;       /* the words that start it */
    const char *pools;        /* its flag for separate pools */
    const char *prefill_port; /* what follows a prefill server's address there; may be "" */
    bool drops_speculation;
    /* Adds one server's command. In it $slot is its first GPU on the node, $part counts its `parts`
     * nodes from 0, and $port is its own. Each has `part_gpus` GPUs. */
    void (*add_server)(Launch *launch, const LaunchPool *pool, int parts, int part_gpus,
                       Text *command);
} FleetEngine;

/* Writes serve.sh, in which $MODEL, and under speculation $DRAFT_MODEL, name the checkpoints. */
void launch_write_fleet(Launch *launch, LaunchPools pools, const FleetEngine *engine);

/* Adds a flag on a line of its own. */
void command_add(Text *command, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* --dtype or --quantization, and --kv-cache-dtype, which the engines have in common. */
void command_add_precisions(const Launch *launch, Text *command);
/* The workload's redundant experts, and as many more as give each of `gpus` the same number. */
int launch_even_redundant_experts(const Launch *launch, int gpus);
/* Whether the served checkpoint has a module that drafts, and no other model is named for it. */
bool launch_drafts_itself(const Launch *launch);
