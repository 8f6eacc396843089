/* Collectives as flows, after NCCL. A collective is a latency and then one flow: equal streams
 * that move in step over all the links it uses, at the pace of the worst. A stream is the unit of
 * fair sharing: one channel of a ring on one hop, or all that one rank sends in an all-to-all. */
#pragma once

#include "platforms/router.h"
#include "sim/graph/graph.h"
#include "sim/scenario/tuning.h"

/* GPUs in rank order, and how they sit in nodes. */
typedef struct Communicator Communicator;

/* Takes time in proportion to `count`, which is at least 2. `gpus` must outlive it. `key` tells
 * apart communicators of the same GPUs, for ECMP. */
Communicator *communicator_new(Arena *arena, Router *router, const Tuning *tuning, const int *gpus,
                               int count, uint64_t key);

/* Early NCCL gave the two GPUs of a PCIe switch the same first choice of NIC. So the second of a
 * pair sends its rings and trees through the first one's NIC, unless that GPU is in the group too.
 */
void communicator_pair_nics(Communicator *communicator);

/* Whether they get the same plan for every collective. */
bool communicators_plan_alike(const Communicator *a, const Communicator *b);

typedef struct {
    const char *algorithm; /* as reported: "ring", "tree", "nvls", "direct", ... */
    const char *protocol;
    int pattern; /* plans of one kind and pattern load the same links alike, whatever their size */
    double latency_s;
    double stream_bytes;           /* what one stream carries, with the protocol's overhead */
    double max_stream_bytes_per_s; /* from hop latency, channels or the host; INFINITY for none */
    double link_share;      /* of the rate of the nodes' own links and NICs, what it reaches */
    bool waits_for_buffers; /* round trips over its longest wire set the pace */
    bool waits_for_kernels; /* the rate of its channels, copies or protocol sets most of its time */
    double expected_s;      /* alone on a healthy, non-blocking fabric, as the choice assumed */
    double idle_s;          /* by how much the latency of its steps outlasts the transfer */
} CollectivePlan;

/* Chooses as NCCL would, blind to faults and load. Runs in constant time without allocating, as
 * serving asks for a new size at every iteration. False when a forced algorithm cannot be used. */
bool collective_plan(const Communicator *communicator, CollectiveKind kind, double bytes,
                     Algorithm algorithm, CollectivePlan *out, Error *err);

/* Adds the streams of a plan to the links they cross, by `router`, which may have other faults
 * than the communicator's first one. When no path is left: false, and cut_gpus has the two ends. */
bool collective_route(const Communicator *communicator, CollectiveKind kind, int pattern,
                      Router *router, LinkLoads *loads, int cut_gpus[2]);
