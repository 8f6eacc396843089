#include "sim/network/network.h"

#include <math.h>

#include "base/random.h"
#include "sim/network/delays.h"
#include "sim/network/transports/pauses.h"
#include "sim/network/transports/queues.h"
#include "sim/network/transports/transport.h"

enum { MOST_RATE_CHANGES_KEPT = 1 << 20, MOST_WIDENINGS = 12 };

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

static LinkState *open_link(Network *network, int id, const Link *link) {
    while (network->links.count <= (size_t)id)
        *LIST_PUSH(network->arena, &network->links) = (LinkState){0};
    const NetworkOptions *options = &network->options;
    double share = link->tier == TIER_SCALE_UP ? options->tuning->scale_up_bandwidth
                   : link->tier == TIER_PCIE   ? 1
                                               : options->tuning->network_bandwidth;
    if (link->tier >= TIER_SPINE)
        share *= 1 - options->background_load;
    LinkState *state = &network->links.items[id];
    state->capacity_bytes_per_s = link->bytes_per_s * share;
    state->tier = link->tier;
    state->cable = link->cable;
    state->leaves_switch = router_link_leaves_switch(network->router, id);
    bool enters_gpu = link->tier == TIER_PCIE &&
                      router_link_ends(network->router, id, network->arena).to.kind == VERTEX_GPU;
    state->limits_senders = !state->leaves_switch && !enters_gpu;
    if (link->tier >= TIER_NIC)
        state->ports = fmax(1, round(link->bytes_per_s * options->tuning->network_bandwidth /
                                     network->port_bytes_per_s));
    return state;
}

double network_carried_rate(const Network *network, const LinkState *link,
                            double offered_bytes_per_s) {
    double capacity = link->capacity_bytes_per_s;
    if (link->tier < TIER_NIC || offered_bytes_per_s <= capacity)
        return capacity;
    return capacity *
           (1 - network->options.congestion.incast_loss * (1 - capacity / offered_bytes_per_s));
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
            capacity =
                network_carried_rate(network, link, path->edge_bytes_per_s * crossing.streams);
        /* Of links that tie, the first is named: a NIC before the switches behind it. */
        if (capacity / crossing.streams < path->bytes_per_s * (1 - 1e-6))
            path->tightest_link = crossing.link;
        path->bytes_per_s = fmin(path->bytes_per_s, capacity / crossing.streams);
    }
    if (network->options.ask_for_lone_flows && track->crossing_count > 0)
        path->bytes_per_s = ask_rate_alone(network, track);
}

Path *network_add_path(Network *network, const LinkLoads *loads) {
    Arena *arena = network->arena;
    Track *track = ARENA_NEW(arena, Track);
    *track = (Track){.path = {.bytes_per_s = INFINITY,
                              .edge_bytes_per_s = INFINITY,
                              .tightest_link = -1,
                              .ports_only = true,
                              .connections_per_stream = 1},
                     .crossings = ARENA_ARRAY(arena, Crossing, loads->links.count),
                     .source_bytes_per_s = INFINITY};
    Path *path = &track->path;
    for (size_t i = 0; i < loads->links.count; i++) {
        int id = loads->links.items[i];
        Link link = router_link(network->router, id);
        LinkState *state = open_link(network, id, &link);
        Crossing crossing = {id, (float)loads->streams[id]};
        track->crossings[track->crossing_count++] = crossing;
        *LIST_PUSH(arena, &state->tracks) = (TrackOnLink){track, crossing.streams};
        if (link.tier < TIER_SPINE)
            path->edge_bytes_per_s =
                fmin(path->edge_bytes_per_s, state->capacity_bytes_per_s / crossing.streams);
        if (state->limits_senders)
            track->source_bytes_per_s =
                fmin(track->source_bytes_per_s, state->capacity_bytes_per_s / crossing.streams);
        track->key += random_mix(network->options.seed, link.cable);
        if (link.tier == TIER_SCALE_UP && link.owner_gpu >= 0)
            *LIST_PUSH(arena, &path->port_gpus) = link.owner_gpu;
        else
            path->ports_only = false;
    }
    find_rate_alone(network, track);
    return path;
}

static void watch_change(Network *network, const Track *track, double change_bytes_per_s) {
    double now_s = network->events->now_s;
    for (int i = 0; i < track->crossing_count; i++) {
        LinkState *link = &network->links.items[track->crossings[i].link];
        /* Loads that last no time, between the changes of one instant, do not count. */
        if (now_s > link->load_since_s) {
            if (link->load_bytes_per_s > link->peak_bytes_per_s)
                link->peak_bytes_per_s = link->load_bytes_per_s;
            if (link->load_bytes_per_s > 0.99 * link->capacity_bytes_per_s)
                link->saturated_s += now_s - link->load_since_s;
            link->load_since_s = now_s;
        }
        link->load_bytes_per_s += change_bytes_per_s * track->crossings[i].streams;
    }
    network->history_is_cut |= network->history.count == MOST_RATE_CHANGES_KEPT;
    if (!network->history_is_cut)
        *LIST_PUSH(network->arena, &network->history) =
            (RateChange){now_s, track, change_bytes_per_s};
}

static void change_rate(Network *network, Flow *flow, double bytes_per_s) {
    double now_s = network->events->now_s;
    double moved_bytes = fmin(flow->remaining_bytes, flow->bytes_per_s * (now_s - flow->since_s));
    flow->remaining_bytes -= moved_bytes;
    flow->track->carried_bytes += moved_bytes;
    if (network->options.watch_links) {
        watch_change(network, flow->track, bytes_per_s - flow->bytes_per_s);
        delays_change_rate(network->delays, flow, bytes_per_s);
    }
    flow->since_s = now_s;
    flow->bytes_per_s = bytes_per_s;
}

void flow_repace(Flow *flow) {
    Network *network = flow->network;
    double bytes_per_s = fmin(flow_unpaused_bytes_per_s(flow), flow->pause.bytes_per_s);
    if (bytes_per_s == flow->bytes_per_s)
        return;
    change_rate(network, flow, bytes_per_s);
    events_schedule(network->events, flow->end,
                    flow->since_s + flow->remaining_bytes / bytes_per_s);
}

static void set_fair_rate(Network *network, Flow *flow, double bytes_per_s) {
    if (bytes_per_s == flow->fair_bytes_per_s)
        return;
    flow->fair_bytes_per_s = bytes_per_s;
    if (network->pauses)
        pauses_notice(network->pauses, flow);
    flow_repace(flow);
}

static void unsettle(Network *network, Flow *flow) {
    if (!flow->unsettled)
        *LIST_PUSH(network->arena, &network->unsettled) = flow;
    flow->unsettled = true;
}

static void unsettle_those_held_by(Network *network, int id) {
    bool pauses = network->options.congestion.pause_spread > 0;
    FOR_FLOWS_ON (&network->links.items[id], on, flow)
        if (flow->bottleneck == id || pauses)
            unsettle(network, flow);
}

void network_start(Network *network, Flow *flow, Path *path, double bytes, double max_bytes_per_s) {
    Track *track = OWNER_OF(path, Track, path);
    /* A flow on no link, with no limit, still needs a finite rate. */
    double alone = fmin(fmin(max_bytes_per_s, path->bytes_per_s), 1e30);
    double offered = fmin(max_bytes_per_s, track->source_bytes_per_s);
    const Bound none = {INFINITY, -1};
    *flow = (Flow){.end = flow->end,
                   .network = network,
                   .track = track,
                   .next_on_track = track->flows,
                   .started_s = network->events->now_s,
                   .remaining_bytes = bytes,
                   .since_s = network->events->now_s,
                   .offered_bytes_per_s = isfinite(offered) ? fmax(offered, alone) : alone,
                   .alone_bytes_per_s = alone,
                   .bottleneck = -1,
                   .cut = none,
                   .port_share = none,
                   .pause = none,
                   .paused_link = -1,
                   .next_cut = none};
    track->flows = flow;
    track->key++;
    network->flow_count++;
    network->fabric_mattered |= is_below(alone, fmin(max_bytes_per_s, path->edge_bytes_per_s));
    bool crowded = false;
    for (int i = 0; i < track->crossing_count; i++) {
        LinkState *link = &network->links.items[track->crossings[i].link];
        link->demand_bytes_per_s += alone * track->crossings[i].streams;
        link->offered_bytes_per_s += flow->offered_bytes_per_s * track->crossings[i].streams;
        link->flow_count++;
        crowded |= link_is_crowded(link);
        if (network->transport && !link->newly_overloaded && link_is_overloaded(link)) {
            link->newly_overloaded = true;
            *LIST_PUSH(network->arena, &network->newly_overloaded) = track->crossings[i].link;
        }
    }
    if (crowded)
        unsettle(network, flow);
    set_fair_rate(network, flow, alone);
}

void flow_set_cut(Flow *flow, Bound cut) {
    Network *network = flow->network;
    const Track *track = flow->track;
    double alone = fmin(fmin(flow->offered_bytes_per_s, track->path.bytes_per_s), cut.bytes_per_s);
    for (int i = 0; i < track->crossing_count; i++) {
        LinkState *link = &network->links.items[track->crossings[i].link];
        if (alone < flow->fair_bytes_per_s && link_is_crowded(link))
            unsettle_those_held_by(network, track->crossings[i].link);
        link->demand_bytes_per_s += (alone - flow->alone_bytes_per_s) * track->crossings[i].streams;
    }
    network->fabric_mattered |= is_below(alone, flow->fair_bytes_per_s);
    if (alone < flow->fair_bytes_per_s || flow->bottleneck < 0)
        unsettle(network, flow);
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
        delays_add(network->delays, flow, DELAY_QUEUES, flow->queued_link, delay_s);
    return delay_s;
}

double network_stop(Network *network, Flow *flow) {
    Track *track = flow->track;
    change_rate(network, flow, 0);
    events_cancel(network->events, flow->end);
    events_cancel(network->events, &flow->resume);
    events_cancel(network->events, &flow->timer);
    Flow **place = &track->flows;
    while (*place != flow)
        place = &(*place)->next_on_track;
    *place = flow->next_on_track;
    flow->unsettled = false;
    network->flow_count--;
    if (network->pauses)
        pauses_release(network->pauses, flow);
    for (int i = 0; i < track->crossing_count; i++) {
        LinkState *link = &network->links.items[track->crossings[i].link];
        if (link_is_crowded(link))
            unsettle_those_held_by(network, track->crossings[i].link);
        link->demand_bytes_per_s -= flow->alone_bytes_per_s * track->crossings[i].streams;
        link->offered_bytes_per_s -= flow->offered_bytes_per_s * track->crossings[i].streams;
        if (--link->flow_count == 0)
            link->demand_bytes_per_s = link->offered_bytes_per_s = 0; /* sheds rounding errors */
    }
    return flow->remaining_bytes;
}

static void enlist(Network *network, Flow *flow) {
    if (flow->visit == network->visit)
        return;
    flow->visit = network->visit;
    flow->member = (int)network->members.count;
    *LIST_PUSH(network->arena, &network->members) = flow;
}

static void add_constraint(Network *network, int id) {
    const LinkState *link = &network->links.items[id];
    network->terms.count = 0;
    FOR_FLOWS_ON (link, on, flow) {
        enlist(network, flow);
        *LIST_PUSH(network->arena, &network->terms) = (Term){flow->member, on->streams};
    }
    network->events->shares_found += network->terms.count;
    sharing_constrain(network->sharing,
                      &(Constraint){id, link->tier,
                                    network_carried_rate(network, link, link->demand_bytes_per_s),
                                    network->terms.items, network->terms.count});
}

/* Gathers the unsettled flows that crowded links join to `seed`, and those links. The other flows
 * on them take part too, but may not speed up: links outside the question could forbid it. */
static const Share *share_around(Network *network, Flow *seed, bool unsettle_all) {
    network->visit++;
    network->members.count = network->limits.count = 0;
    sharing_begin(network->sharing);
    enlist(network, seed);
    for (size_t member = 0; member < network->members.count; member++) {
        Flow *flow = network->members.items[member];
        flow->unsettled |= unsettle_all;
        *LIST_PUSH(network->arena, &network->limits) =
            flow->unsettled ? flow->alone_bytes_per_s : flow->fair_bytes_per_s;
        for (int i = 0; flow->unsettled && i < flow->track->crossing_count; i++) {
            int id = flow->track->crossings[i].link;
            LinkState *link = &network->links.items[id];
            if (link_is_crowded(link) && link->visit != network->visit) {
                link->visit = network->visit;
                add_constraint(network, id);
            }
        }
    }
    return sharing_solve(network->sharing, network->limits.items, network->limits.count);
}

/* Rates are max-min fair when every flow moves as if alone, or is the fastest on a full link.
 * Unsettles the bystanders that were slowed or have lost that link; false when there are none. */
static bool unsettle_bystanders(Network *network, const Share *shares) {
    const LinkState *links = network->links.items;
    bool any = false;
    for (size_t i = 0; i < network->members.count; i++) {
        Flow *flow = network->members.items[i];
        if (flow->unsettled)
            continue;
        bool freed = flow->bottleneck >= 0 && links[flow->bottleneck].visit == network->visit &&
                     shares[i].fullness < 0.999;
        flow->unsettled = freed || is_below(shares[i].bytes_per_s, flow->fair_bytes_per_s);
        any |= flow->unsettled;
    }
    return any;
}

/* Sets the rate of an unsettled flow, and of every flow that this affects. */
static void settle(Network *network, Flow *seed) {
    /* Stated pauses break max-min fairness, and with it the test of how far a change reaches. */
    int rounds_left = network->options.congestion.pause_spread > 0 ? 0 : MOST_WIDENINGS;
    const Share *shares;
    do
        shares = share_around(network, seed, rounds_left-- <= 0);
    while (unsettle_bystanders(network, shares));
    for (size_t i = 0; i < network->members.count; i++) {
        Flow *flow = network->members.items[i];
        if (flow->unsettled) {
            bool is_held = is_below(shares[i].bytes_per_s, flow->alone_bytes_per_s);
            flow->bottleneck = is_held ? shares[i].link : -1;
            flow->unsettled = false;
            set_fair_rate(network, flow, shares[i].bytes_per_s);
        } else if (flow->bottleneck >= 0 &&
                   network->links.items[flow->bottleneck].visit == network->visit) {
            flow->bottleneck = shares[i].link;
        }
    }
}

void network_settle(Network *network) {
    for (size_t i = 0; i < network->unsettled.count; i++)
        if (network->unsettled.items[i]->unsettled)
            settle(network, network->unsettled.items[i]);
    network->unsettled.count = 0;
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
}

void network_count_alone(Path *path, double bytes, double bytes_per_s) {
    Track *track = OWNER_OF(path, Track, path);
    track->carried_bytes += bytes;
    track->unwatched_bytes_per_s = fmax(track->unwatched_bytes_per_s, bytes_per_s);
    if (bytes_per_s >= path->bytes_per_s)
        track->unwatched_s += bytes / bytes_per_s;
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
