/* A run of days: failures at random, checkpoints between steps, restarts, and spare nodes. */
#pragma once

#include "sim/scenario/scenario.h"

/* What can fail under a job, and what stands ready. Only a node of the same NVLink domain can take
 * a failed node's place. Where a node is a domain by itself, spare domains are spare nodes. */
typedef struct {
    int nodes, domains; /* that the job runs on */
    int free_nodes;     /* in each of those domains */
    int spare_domains;  /* -1: as many as needed */
    double per_thousand_node_days, per_thousand_domain_days;
} Exposure;

/* `platform` may be NULL, for nodes of 8 GPUs and 8 NICs. */
Exposure exposure_of(const Failures *failures, const Platform *platform, int gpus);

/* The number of spare nodes with which each node that is bought does the most work. */
int goodput_best_spare_nodes(const Failures *failures, const Platform *platform, int gpus);

/* Adds "goodput" and "failures" to a run's result. A failure stops one of `replicas` equal parts of
 * the job. */
void goodput_describe(const Failures *failures, const Platform *platform, int gpus, int replicas,
                      uint64_t seed, cJSON *result);
