/* Collectives on their way over the fabric, as it is at each moment. */
#pragma once

#include "sim/events.h"
#include "sim/outcome.h"
#include "sim/setup.h"

typedef struct Traffic Traffic;

/* Groups of ranks that start the same collective together. */
typedef struct Channel Channel;

/* Bad input when the scenario names cables that the fabric lacks. */
bool traffic_new(Arena *arena, Events *events, const Setup *setup, Traffic **out, Error *err);
/* Tells of each transfer that begins (+1) or ceases (-1) to use a GPU's scale-up port. Call it
 * before the first transfer. */
typedef void (*OnPort)(void *context, int gpu, int change);
void traffic_watch_ports(Traffic *traffic, OnPort on_port, void *context);
/* Call it before the clock moves on. */
void traffic_settle(Traffic *traffic);
/* Whether groups of the same shape meet the same conditions, wherever they sit. */
bool traffic_is_even(const Traffic *traffic);
/* Ends the watch on links, and fills the outcome's part about the network. */
void traffic_describe(Traffic *traffic, Arena *arena, Outcome *outcome);

/* `groups` must outlive it. `in_step` lets groups of one shape move as one flow even
 * on an uneven fabric. */
Channel *channel_new(Traffic *traffic, const PlacedJob *job, const Group *groups, int count,
                     bool in_step);

/* Before its first use: its ranks have their nodes to themselves, on a fabric whose links between
 * switches cannot fill. A collective across those nodes then has a private time too. */
void channel_own_nodes(Channel *channel);

/* On an even fabric, and before any transfer: once every collective of every channel has been
 * foreseen, links that must fare alike are simulated as one. By GPU, `port_owners` is equal for
 * those whose OnPort calls need not be told apart. */
void channel_foresee(Channel *channel, const Collective *collective);
void traffic_fold_links(Traffic *traffic, const int *port_owners);

/* A hint that it is about to be used. It may be NULL. */
void channel_prefetch(const Channel *channel);

/* Fires `done` when the collective has ended, having begun `elapsed_s` ago alone. A collective
 * that cannot run fails the simulation. */
void channel_start(Channel *channel, const Collective *collective, Cause cause, double elapsed_s,
                   Event *done);

/* The time of a collective that uses only its own GPUs' scale-up ports, or its own nodes, while it
 * has them to itself; below 0 for any other. */
double channel_private_time_s(Channel *channel, const Collective *collective);
/* Books the traffic of `times` such collectives, which ran between `since_s` and now. */
void traffic_count_private(Traffic *traffic, Channel *channel, const Collective *collective,
                           Cause cause, double times, double since_s);
