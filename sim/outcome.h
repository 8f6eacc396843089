/* What one simulation of a job gives. */
#pragma once

#include "platforms/router.h"
#include "sim/graph/graph.h"

/* Times are means over the ranks; work and energy are sums over them. */
typedef struct {
    double time_s; /* with the waits before its tasks, so that the phases sum to the whole */
    double kernel_s;
    double memory_bound_s; /* the part of kernel_s in kernels that memory limits */
    double host_copy_s;    /* the part in copies to and from the host, which run beside kernels */
    double power_capped_s; /* the part that a power cap added */
    double flops;
    double memory_bytes;
    double energy_j;
} PhaseTotals;

enum { PROFILE_SLICES = 200 };

typedef struct {
    int links; /* that carried anything */
    double bytes;
    double bytes_per_s;
    double peak_share; /* of the link that was busiest */
} TierUse;

/* The ways in which a congested link delays a transfer. */
typedef enum { DELAY_SHARING, DELAY_PAUSES, DELAY_CUTS, DELAY_QUEUES, DELAY_COUNT } Delay;
extern const char *const delay_names[];

enum { PAUSED_LINKS_KEPT = 4 };

/* What a congested link did to the job. */
typedef struct {
    double lost_s[DELAY_COUNT]; /* by the transfers on the path that lost most */
    unsigned culprits, victims; /* a bit for each Cause */
    const char *neighbour;      /* another job among the culprits, or NULL */
    struct {
        int link;
        const char *name;
        LinkEnds ends;
    } paused[PAUSED_LINKS_KEPT]; /* the first few on which its pauses held the job */
    int paused_count;
} Holdup;

static inline double delays_total_s(const double by_delay_s[DELAY_COUNT]) {
    double total_s = 0;
    for (Delay kind = 0; kind < DELAY_COUNT; kind++)
        total_s += by_delay_s[kind];
    return total_s;
}

typedef struct {
    const char *name;
    LinkEnds ends;
    Tier tier;
    int cable; /* -1 for a bundle */
    double bytes;
    double bytes_per_s;
    double peak_share;  /* of its capacity, at its busiest moment */
    double saturated_s; /* time for which it was full */
    unsigned causes;    /* a bit for each Cause whose traffic crossed it */
    /* Its share of capacity in equal slices of the time; NULL when that was not kept. */
    const double *profile;
    bool faulty;     /* it is one cable, which the scenario harmed */
    bool neighbours; /* traffic from outside the job crossed it too */
    Holdup holdup;
} LinkUse;

/* One task on one rank, or on the ranks folded with it. */
typedef struct {
    int rank;
    int task; /* in the rank's program */
    double start_s;
    double waited_s; /* for other ranks to reach its collectives */
    double end_s;
    int released_by; /* the span whose end let it start or finish; -1 for none */
    bool critical;   /* on the chain of such spans that ends the job */
} Span;

typedef struct {
    double time_s;
    double breakdown_s[CAUSE_COUNT]; /* sums to time_s, unless the job has a driver */
    double busy_s[CAUSE_COUNT];      /* time on MAIN_STREAM, mean over the ranks */
    double critical_s[CAUSE_COUNT];  /* time on the critical path */
    PhaseTotals phases[PHASE_COUNT];
    double *rank_kernel_s;  /* at its lasting speed, without the draws of each pass */
    double *rank_slowdown;  /* that, over what a nominal GPU would take */
    double busiest_stage_s; /* the most work on MAIN_STREAM of any stage */
    double mean_stage_s;
    double stage_work_s[CAUSE_COUNT]; /* mean_stage_s by cause */
    int stage_count;
    /* What the busiest rank communicates beyond the mean rank, and beyond what its share of the
     * compute explains: its groups lie on slower links. */
    double slow_links_s[CAUSE_COUNT];
    double critical_work_s[CAUSE_COUNT]; /* the part of critical_s that is such work */
    bool fabric_mattered;                /* a non-blocking fabric might have been faster */
    bool devices_differed;               /* some GPU was slower than another, or at times */
    bool joined_unequal_ranks;           /* a shortcut was taken that may make it too slow */
    TextList faulty_cables;              /* those that the scenario chose */
    bool faults_blamed;                  /* they explain most of the contention */
    double transfers_lost_s[CAUSE_COUNT][DELAY_COUNT]; /* summed, whether exposed or not */
    double contention_s[DELAY_COUNT];                  /* sums to the breakdown's contention */
    TierUse tiers[TIER_COUNT];
    LIST(LinkUse) links;     /* the few busiest of each tier, the busiest first */
    LIST(LinkUse) congested; /* the few that delayed the job most, the worst first */
    int congested_count;     /* of all that did */
    /* The algorithm of the last collective to start, and the link that limits it when alone; NULL
     * when none ran, or when latency limits it. */
    const char *last_algorithm, *last_protocol, *last_limiting_link;
    LIST(Span) spans; /* only when asked for */
    int *span_ranks;  /* with them, by rank: the one whose spans stand for it */
} Outcome;
