/* The inside of a Communicator: facts that never change, which plan.c and route.c read. */
#pragma once

#include "sim/collectives/collective.h"

typedef enum {
    PATTERN_RING,
    PATTERN_TREE,
    PATTERN_NVLS, /* with a tree between domains, where there are several */
    PATTERN_SHARP,
    PATTERN_PAT,
    PATTERN_DIRECT,
    PATTERN_COUNT,
} Pattern;

/* Streams of a collective within one domain: as many as one across eight NICs has, so that the two
 * share a scale-up port evenly. */
enum { LOCAL_STREAMS = 8 };

/* All that a plan depends on. A "port" is a GPU's own NICs, or the one that it shares. Rates are
 * of payload, and tuned. */
typedef struct {
    int ranks;
    int domains;
    int widest;               /* most ranks in one domain */
    int narrowest;            /* fewest */
    int ports;                /* fewest ports that the ranks of one domain own */
    int sharers;              /* most ranks on one port */
    int sharp;                /* 1 when switches that reduce join all its domains */
    int send_channels;        /* to one remote peer */
    int on_pcie;              /* 1 when some hop within a domain crosses PCIe */
    int switched;             /* 1 when a switch joins the GPUs of a domain */
    double local_bytes_per_s; /* what one rank can send to the others of its domain */
    double pair_bytes_per_s;  /* and to one of them */
    double copy_bytes_per_s;
    double port_bytes_per_s;
    double network_channels; /* of a ring or a tree between domains, all ports together */
    double local_latency_scale, network_latency_scale;
    double local_wire_s;                /* the cables between two ranks of a domain */
    double mean_wire_s, longest_wire_s; /* from a domain to the next */
} GroupShape;

struct Communicator {
    const Platform *platform;
    uint64_t key;
    bool paired_nics;
    GroupShape shape;
    const int *gpus;    /* in rank order */
    const int *members; /* the same, domain by domain */
    const int *starts;  /* by domain, and one more: where it starts in `members` */
};

typedef struct {
    const int *gpus;
    int count;
} Domain;

static inline Domain communicator_domain(const Communicator *communicator, int index) {
    const int *start = &communicator->starts[index];
    return (Domain){communicator->members + start[0], start[1] - start[0]};
}

static inline const LinkModel *communicator_local_model(const Communicator *communicator) {
    const LinkModels *links = &communicator->platform->links;
    return communicator->shape.on_pcie ? &links->pcie : &links->scale_up;
}

/* Streams that carry one buffer between them. */
static inline int communicator_channels(const Communicator *communicator) {
    return communicator->shape.domains > 1 ? communicator->shape.ports : LOCAL_STREAMS;
}

/* For other GPUs that are known to plan alike, which is far cheaper than a new one. */
Communicator communicator_moved(Arena *arena, const Communicator *model, const int *gpus,
                                uint64_t key);

ScaleUp domain_scale_up(const Platform *platform, Domain domain);

static inline int place_in_domain(const Platform *platform, int gpu) {
    return gpu - platform_domain_start(platform, gpu);
}

/* Whether an NVSwitch can do the sums of each domain's ranks. */
static inline bool communicator_has_nvls(const Communicator *communicator) {
    return communicator->shape.switched && communicator->shape.narrowest > 1 &&
           communicator_local_model(communicator)->nvls_efficiency > 0;
}

/* Numbered from 0 in each domain, so that equal numbers are on the same rail. */
int port_of_gpu(const Platform *platform, int gpu);

/* Whether a domain's member is the first on its port. Members are sorted, so sharers are adjacent.
 */
bool domain_member_leads_port(const Platform *platform, Domain domain, int member);

/* Buffers that the busiest domain sends in an all-reduce over two complementary trees. */
double tree_buffers_sent(int domains);
