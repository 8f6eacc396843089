/* Flows on links. A flow that meets no other moves at its path's own rate. Flows that together
 * ask more of a link than it has get their rates from SimGrid, which hears only of such links, and
 * only as far as a change alters rates. The transport (transports/) bounds and weighs flows in
 * those questions, and adds pauses and queues. */
#pragma once

#include "platforms/router.h"
#include "sim/events.h"
#include "sim/outcome.h"
#include "sim/scenario/scenario.h"

/* fmin and fmax are calls into the C library, for the sake of NaNs. */
static inline double lesser(double a, double b) {
    return a < b ? a : b;
}

static inline double greater(double a, double b) {
    return a > b ? a : b;
}

typedef struct {
    const Tuning *tuning;
    CongestionControl control;
    uint64_t seed;
    Congestion congestion;
    double background_load;  /* share of every link between switches that others use */
    bool watch_links;        /* keeps each link's load over time */
    bool ask_for_lone_flows; /* has SimGrid work out even the rate of a flow on its own */
} NetworkOptions;

typedef struct Network Network;
typedef struct Flow Flow;

/* The links that the streams of a flow cross. It lasts as long as its network. */
typedef struct {
    double bytes_per_s;      /* of each stream, when nothing else moves */
    double edge_bytes_per_s; /* the same, if the links between switches could never fill */
    int tightest_link;       /* -1 for none */
    LIST(int) port_gpus;     /* whose scale-up ports it uses */
    bool ports_only;         /* it uses nothing else */
    /* Its user sets the rest. */
    unsigned causes;
    const char *neighbour;           /* whose it is; NULL for the job's own */
    double group_bytes_per_s;        /* the edge rate of one of its groups, without the others */
    float group_streams[TIER_COUNT]; /* the most that one of them has on a link of each tier */
    double connections_per_stream;
    double round_trip_s; /* of the longest, on an idle fabric */
    /* Routes it again to list its turns, which pauses follow. Few paths ever need them. */
    void (*trace)(void *context, Turns *turns);
    void *trace_context;
} Path;

Network *network_new(Arena *arena, Events *events, Router *router, const NetworkOptions *options);
Path *network_add_path(Network *network, const LinkLoads *loads);
/* The `edge_bytes_per_s` of a path with these loads, on the links of any router of the fabric. */
double network_edge_rate(const Network *network, const Router *router, const LinkLoads *loads);
/* Hints that they are about to be used. */
void path_prefetch(const Path *path);
void path_prefetch_lone_load(const Path *path);
void flow_prefetch(const Flow *flow);

/* It can be started again and again, on any network. `end` must call network_stop. */
Flow *flow_new(Arena *arena, Event *end);
double flow_bytes_per_s(const Flow *flow);
/* By Delay, since it last started; all 0 unless links are watched and it is the job's own. */
const double *flow_lost_s(const Flow *flow);

/* Schedules the flow's end for when `bytes` of each stream have moved. */
void network_start(Network *network, Flow *flow, Path *path, double bytes, double max_bytes_per_s);
/* For a flow that is about to stop: how long its last byte still waits in queues, beyond the
 * `paid_s` that network_queueing_delay_s charged it. */
double network_arrival_delay_s(Network *network, Flow *flow, double paid_s);
/* Returns the bytes of each stream that have not moved. */
double network_stop(Network *network, Flow *flow);
/* Gives flows their new rates. Call it before the clock moves on. */
void network_settle(Network *network);

/* Books traffic that is known to have had its path to itself, and never became a flow. It moved
 * at that rate, at moments between `since_s` and `end_s`. */
void network_count_alone(Network *network, Path *path, double bytes, double bytes_per_s,
                         double since_s, double end_s);

/* The scenario's stated wait in queues, for a transfer that starts now. */
double network_queueing_delay_s(Network *network, Path *path);

/* Whether a link between switches has held a flow back, or the transport has. */
bool network_fabric_mattered(const Network *network);

int network_link_count(const Network *network);
/* What a link has carried; its name, peak, time saturated and profile are left out. */
LinkUse network_link_use(const Network *network, int link);
/* Once the last flow has stopped, follows the load of some links through time, each at most once.
 * `chosen` is by link, or NULL for all. Links must be watched. */
void network_measure_links(Network *network, const bool *chosen);
/* Sets the peak and the time saturated, for a link that was measured. */
void network_read_load(const Network *network, int link, LinkUse *use);
/* Sets each tier's peak. It measures the other links that might beat those `measured` so far. */
void network_find_peaks(Network *network, const bool *measured, TierUse *tiers);

typedef struct {
    double at_s, bytes_per_s;
} LoadChange;
typedef LIST(LoadChange) LoadChanges;

/* Appends each change of a link's load to by_link[link], unless that is NULL, and counts it off
 * *room. False when there were too many changes to keep. Links must be watched. */
bool network_list_changes(Network *network, Arena *arena, LoadChanges *const *by_link,
                          size_t *room);
