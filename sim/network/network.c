#include "sim/network/network.h"

#include <math.h>

#include "base/random.h"
#include "sim/network/accounts.h"
#include "sim/network/delays.h"
#include "sim/network/fairness.h"
#include "sim/network/fused_load.h"
#include "sim/network/links.h"
#include "sim/network/transports/pauses.h"
#include "sim/network/transports/queues.h"
#include "sim/network/transports/transport.h"

Network *network_new(Arena *arena, Events *events, Router *router, const NetworkOptions *options) {
    Network *network = ARENA_NEW(arena, Network);
    const Platform *platform = router_fabric(router)->platform;
    *network = (Network){arena,
                         events,
                         router,
                         *options,
                         platform,
                         .port_bytes_per_s = platform->nic_bytes_per_s *
                                             platform->links.network.efficiency *
                                             options->tuning->network_bandwidth,
                         .has_stated_losses = options->congestion.incast_loss > 0 ||
                                              options->congestion.pause_spread > 0,
                         .fairness = fairness_new(arena, network),
                         .accounts = accounts_new(arena, network),
                         .delays = options->watch_links ? delays_new(arena) : NULL,
                         .transport = transport_model(options->control),
                         .sharing = sharing_new(arena, options->congestion.pause_spread)};
    if (network->transport && network->transport->pause_bytes)
        network->pauses = pauses_new(network);
    return network;
}

Flow *flow_new(Arena *arena, Event *end) {
    return arena_copy(arena, &(Flow){.end = end}, 1, sizeof(Flow));
}

double flow_bytes_per_s(const Flow *flow) {
    return flow->bytes_per_s;
}

const double *flow_lost_s(const Flow *flow) {
    return flow->lost_s;
}

/* SimGrid's rate for one flow on all the links of a path, at most the path's own. */
static double ask_rate_alone(Network *network, const Track *track) {
    sharing_begin(network->sharing);
    for (int i = 0; i < track->crossing_count; i++) {
        Crossing crossing = track->crossings[i];
        const LinkState *link = &network->links.items[crossing.link];
        sharing_constrain(network->sharing,
                          &(Constraint){crossing.link, link->tier, link->capacity_bytes_per_s,
                                        &(Term){0, crossing.streams}, 1});
    }
    return sharing_solve(network->sharing, &track->path.bytes_per_s, 1)->bytes_per_s;
}

static void find_rate_alone(Network *network, Track *track) {
    Path *path = &track->path;
    for (int i = 0; i < track->crossing_count; i++) {
        Crossing crossing = track->crossings[i];
        const LinkState *link = &network->links.items[crossing.link];
        double capacity = link->capacity_bytes_per_s;
        if (link->tier >= TIER_SPINE && isfinite(path->edge_bytes_per_s))
            capacity = link_carried_rate(network, link, path->edge_bytes_per_s * crossing.streams);
        /* Of links that tie, the first is named: a NIC before the switches behind it. */
        if (capacity / crossing.streams < path->bytes_per_s * (1 - 1e-6))
            path->tightest_link = crossing.link;
        path->bytes_per_s = fmin(path->bytes_per_s, capacity / crossing.streams);
    }
    if (network->options.ask_for_lone_flows && track->crossing_count > 0)
        path->bytes_per_s = ask_rate_alone(network, track);
}

/* A port's two directions come close together, and need be told of only once. */
static void add_port(Arena *arena, Path *path, int gpu) {
    enum { LOOK_BACK = 16 };
    for (size_t back = 1; back <= LOOK_BACK && back <= path->port_gpus.count; back++)
        if (path->port_gpus.items[path->port_gpus.count - back] == gpu)
            return;
    *LIST_PUSH(arena, &path->port_gpus) = gpu;
}

Path *network_add_path(Network *network, const LinkLoads *loads) {
    Arena *arena = network->arena;
    Track *track = track_new(arena, loads->links.count);
    track->path = (Path){.bytes_per_s = INFINITY,
                         .edge_bytes_per_s = INFINITY,
                         .tightest_link = -1,
                         .ports_only = true,
                         .connections_per_stream = 1};
    track->source_bytes_per_s = INFINITY;
    Path *path = &track->path;
    for (size_t i = 0; i < loads->links.count; i++) {
        int id = loads->links.items[i];
        Link link = router_link(network->router, id);
        const LinkState *state = links_add(network, id, &link);
        Crossing crossing = {id, (float)loads->streams[id]};
        track->crossings[track->crossing_count++] = crossing;
        if (link.tier < TIER_SPINE)
            path->edge_bytes_per_s =
                fmin(path->edge_bytes_per_s, state->capacity_bytes_per_s / crossing.streams);
        if (state->limits_senders)
            track->source_bytes_per_s =
                fmin(track->source_bytes_per_s, state->capacity_bytes_per_s / crossing.streams);
        track->key += random_mix(network->options.seed, link.cable);
        if (link.tier == TIER_SCALE_UP && link.owner_gpu >= 0)
            add_port(arena, path, link.owner_gpu);
        else
            path->ports_only = false;
    }
    find_rate_alone(network, track);
    links_add_track(network, track);
    return path;
}

double network_edge_rate(const Network *network, const Router *router, const LinkLoads *loads) {
    double bytes_per_s = INFINITY;
    for (size_t i = 0; i < loads->links.count; i++) {
        int id = loads->links.items[i];
        Link link = router_link(router, id);
        if (link.tier < TIER_SPINE)
            bytes_per_s =
                fmin(bytes_per_s, link_capacity(network, &link) / (float)loads->streams[id]);
    }
    return bytes_per_s;
}

static void change_rate(Network *network, Flow *flow, double bytes_per_s) {
    double now_s = network->events->now_s;
    double moved_bytes = lesser(flow->remaining_bytes, flow->bytes_per_s * (now_s - flow->since_s));
    flow->remaining_bytes -= moved_bytes;
    flow->track->carried_bytes += moved_bytes;
    if (network->options.watch_links) {
        accounts_change_rate(network->accounts, flow->track, bytes_per_s - flow->bytes_per_s);
        delays_change_rate(network->delays, flow, bytes_per_s);
    }
    flow->since_s = now_s;
    flow->bytes_per_s = bytes_per_s;
}

void flow_repace(Flow *flow) {
    Network *network = flow->network;
    double bytes_per_s = lesser(flow_unpaused_bytes_per_s(flow), flow->pause.bytes_per_s);
    if (bytes_per_s == flow->bytes_per_s)
        return;
    change_rate(network, flow, bytes_per_s);
    events_schedule(network->events, flow->end,
                    flow->since_s + flow->remaining_bytes / bytes_per_s);
}

void flow_set_fair_rate(Flow *flow, double bytes_per_s) {
    const Network *network = flow->network;
    if (bytes_per_s == flow->fair_bytes_per_s)
        return;
    flow->fair_bytes_per_s = bytes_per_s;
    if (network->pauses)
        pauses_notice(network->pauses, flow);
    flow_repace(flow);
}

void network_start(Network *network, Flow *flow, Path *path, double bytes, double max_bytes_per_s) {
    Track *track = OWNER_OF(path, Track, path);
    /* A flow on no link, with no limit, still needs a finite rate. */
    double alone = lesser(lesser(max_bytes_per_s, path->bytes_per_s), 1e30);
    double offered = lesser(max_bytes_per_s, track->source_bytes_per_s);
    const Bound none = {INFINITY, -1};
    *flow = (Flow){.end = flow->end,
                   .network = network,
                   .track = track,
                   .started_s = network->events->now_s,
                   .remaining_bytes = bytes,
                   .since_s = network->events->now_s,
                   .offered_bytes_per_s = isfinite(offered) ? greater(offered, alone) : alone,
                   .alone_bytes_per_s = alone,
                   .booked_bytes_per_s = alone,
                   .window_bytes = network->transport ? path_window_bytes(network, path) : INFINITY,
                   .bottleneck = -1,
                   .cut = none,
                   .port_share = none,
                   .pause = none,
                   .lender = -1,
                   .paused_link = -1,
                   .next_cut = none};
    track->key++;
    network->flow_count++;
    network->fabric_mattered |= is_below(alone, lesser(max_bytes_per_s, path->edge_bytes_per_s));
    network->longest_round_trip_s = greater(network->longest_round_trip_s, path->round_trip_s);
    if (links_put_on(network, flow))
        fairness_unsettle(network->fairness, flow);
    flow_set_fair_rate(flow, alone);
}

void flow_set_cut(Flow *flow, Bound cut) {
    Network *network = flow->network;
    const Track *track = flow->track;
    double alone = fmin(fmin(flow->offered_bytes_per_s, track->path.bytes_per_s), cut.bytes_per_s);
    FOR_CROSSINGS (track, CROSSINGS_BUSY, crossing) {
        LinkState *link = &network->links.items[crossing->link];
        if (alone < flow->fair_bytes_per_s && link_is_crowded(link))
            fairness_relieve(network->fairness, crossing->link);
        link->demand_bytes_per_s += (alone - flow->alone_bytes_per_s) * crossing->streams;
    }
    network->fabric_mattered |= is_below(alone, flow->fair_bytes_per_s);
    if (alone < flow->fair_bytes_per_s || flow->bottleneck < 0)
        fairness_unsettle(network->fairness, flow);
    if (flow->cut.link < 0)
        flow->uncut_bytes_per_s = flow->fair_bytes_per_s;
    flow->cut = cut;
    flow->alone_bytes_per_s = alone;
}

double network_arrival_delay_s(Network *network, Flow *flow, double paid_s) {
    if (!network->transport || flow->track->path.ports_only)
        return 0;
    queues_close(flow);
    if (flow->queued_s <= paid_s)
        return 0;
    /* Waits that hardly differ would part flows that end together, and each would then ask SimGrid
     * anew. So they are rounded, by at most 1/32 of the flow's time. */
    double grain_s = ldexp(1, ilogb(network->events->now_s - flow->started_s + flow->queued_s) - 4);
    double delay_s = grain_s * round((flow->queued_s - paid_s) / grain_s);
    if (delay_s == 0)
        return 0;
    network->fabric_mattered = true;
    if (network->delays)
        delays_add_queueing(network->delays, flow, delay_s);
    return delay_s;
}

double network_stop(Network *network, Flow *flow) {
    change_rate(network, flow, 0);
    events_cancel(network->events, flow->end);
    events_cancel(network->events, &flow->resume);
    events_cancel(network->events, &flow->timer);
    fairness_release(network->fairness, flow);
    network->flow_count--;
    if (network->pauses)
        pauses_release(network->pauses, flow);
    links_take_off(network, flow);
    return flow->remaining_bytes;
}

void network_settle(Network *network) {
    fairness_settle(network->fairness);
    network->settling++;
    if (network->pauses)
        pauses_settle(network->pauses);
    for (size_t i = 0; i < network->newly_overloaded.count; i++) {
        int id = network->newly_overloaded.items[i];
        network->links.items[id].newly_overloaded = false;
        queues_open(network, id);
        if (network->transport->react)
            network->transport->react(network, id);
    }
    network->newly_overloaded.count = 0;
    if (network->delays)
        delays_settle(network->delays);
    links_calm(network);
}

void flow_prefetch(const Flow *flow) {
    prefetch(flow, sizeof *flow);
}

void path_prefetch(const Path *path) {
    prefetch(path, SEND_TRACK_BYTES);
}

void path_prefetch_lone_load(const Path *path) {
    const FusedLoad *load = OWNER_OF(path, const Track, path)->fused;
    if (!load)
        return;
    /* Its slices double, so the present lies in their second half. */
    prefetch(load, CACHE_LINE_BYTES);
    prefetch(&load->bytes[FUSED_SLICES / 2], sizeof load->bytes / 2);
}

void network_count_alone(Network *network, Path *path, double bytes, double bytes_per_s,
                         double since_s, double end_s) {
    Track *track = OWNER_OF(path, Track, path);
    track->carried_bytes += bytes;
    track->unwatched_bytes_per_s = greater(track->unwatched_bytes_per_s, bytes_per_s);
    if (bytes_per_s >= path->bytes_per_s)
        track->unwatched_s += bytes / bytes_per_s;
    if (!network->options.watch_links)
        return;
    if (!track->fused)
        track->fused = ARENA_NEW(network->arena, FusedLoad);
    fused_load_add(track->fused, since_s, end_s, bytes);
}

double network_queueing_delay_s(Network *network, Path *path) {
    const Track *track = OWNER_OF(path, Track, path);
    const NetworkOptions *options = &network->options;
    if (options->congestion.queueing_delay_s == 0)
        return 0;
    double busiest = 0;
    for (int i = 0; i < track->crossing_count; i++) {
        const LinkState *link = &network->links.items[track->crossings[i].link];
        double others = link->tier >= TIER_SPINE ? options->background_load : 0;
        double busy = others + (1 - others) * link->demand_bytes_per_s / link->capacity_bytes_per_s;
        if (link->tier >= TIER_NIC)
            busiest = fmax(busiest, fmin(busy, 1));
    }
    network->fabric_mattered |= busiest > 0;
    return busiest * options->congestion.queueing_delay_s;
}

bool network_fabric_mattered(const Network *network) {
    return network->fabric_mattered || sharing_filled_fabric(network->sharing);
}
