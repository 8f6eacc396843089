#include "sim/network/transports/inputs.h"

#include <math.h>
#include <stdlib.h>

#include "sim/network/links.h"
#include "sim/network/transports/pauses.h"
#include "sim/network/transports/transport.h"

/* A Turn, onto a crossing of a track. */
typedef struct Feed {
    int from_link;
    int from_crossing; /* that link's number in the track; -1 when it is not in it */
    int to_crossing;
    int alike;
    double streams;
} Feed;

typedef struct {
    Flow *flow;
    double streams;
    const Feed *feeds, *feeds_end; /* by which it comes to the link */
} Waiter;

struct Inputs {
    Network *network;
    LIST(Waiter) waiters;
    LIST(Input) inputs;
    /* Of the question by port. */
    LIST(Flow *) members;
    LIST(double) weights, limits;
    LIST(Term) terms;
};

Inputs *inputs_new(Network *network) {
    return arena_copy(network->arena, &(Inputs){.network = network}, 1, sizeof(Inputs));
}

static bool holds_back(Inputs *inputs, int id, const Flow *flow) {
    LinkState *link = &inputs->network->links.items[id];
    if (flow->bottleneck == id)
        return true;
    return link->demand_bytes_per_s > 0.999 * link->capacity_bytes_per_s &&
           link_spare_rate(inputs->network, link) < 0.001 * link->capacity_bytes_per_s &&
           !is_below(flow->fair_bytes_per_s, link_fastest_rate(inputs->network, link));
}

/* A flow that is held back before any switch queues in none. */
static bool is_backlogged(Inputs *inputs, Flow *flow) {
    if (flow->backlog_settling == inputs->network->settling)
        return flow->is_backlogged;
    flow->backlog_settling = inputs->network->settling;
    flow->is_backlogged = false;
    if (!is_below(flow->fair_bytes_per_s, lesser(flow->offered_bytes_per_s, flow->cut.bytes_per_s)))
        return false;
    FOR_CROSSINGS (flow->track, CROSSINGS_SENDING, crossing) {
        const LinkState *link = &inputs->network->links.items[crossing->link];
        if (link_is_crowded(link) && holds_back(inputs, crossing->link, flow))
            return false;
    }
    flow->is_backlogged = true;
    return true;
}

static int by_output(const void *a, const void *b) {
    const Feed *left = a, *right = b;
    return left->to_crossing != right->to_crossing ? left->to_crossing - right->to_crossing
                                                   : left->from_link - right->from_link;
}

/* -1 for a link that the track does not cross. Those that it does must know their places. */
static int crossing_of(const Network *network, const Track *track, int link) {
    if ((size_t)link >= network->links.count)
        return -1;
    int place = network->links.items[link].place;
    return place < track->crossing_count && track->crossings[place].link == link ? place : -1;
}

static void trace_feeds(Network *network, Track *track) {
    Turns turns = {.arena = arena_new()};
    if (track->path.trace)
        track->path.trace(track->path.trace_context, &turns);
    for (int i = 0; i < track->crossing_count; i++)
        network->links.items[track->crossings[i].link].place = i;
    track->first_feeds = ARENA_ARRAY(network->arena, int, track->crossing_count + 1);
    track->feeds = ARENA_ARRAY(network->arena, Feed, turns.all.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < turns.all.count; i++) {
        const Turn *turn = turns.all.items[i];
        int to = crossing_of(network, track, turn->to_link);
        if (to < 0)
            continue;
        track->first_feeds[to + 1]++;
        track->feeds[count++] =
            (Feed){turn->from_link, crossing_of(network, track, turn->from_link), to, turn->alike,
                   turn->streams};
    }
    track->feed_count = (int)count;
    qsort(track->feeds, count, sizeof(Feed), by_output);
    for (int i = 0; i < track->crossing_count; i++)
        track->first_feeds[i + 1] += track->first_feeds[i];
    arena_free(turns.arena);
}

static void prefetch_waiter(const FlowOnLink *on) {
    const Track *track = on->flow->track;
    if (!track->feeds)
        return;
    prefetch(&track->first_feeds[on->crossing], sizeof(int));
    /* Most crossings have one, so theirs are about here. */
    prefetch(&track->feeds[(size_t)on->crossing * track->feed_count / track->crossing_count],
             sizeof(Feed));
}

static void add_waiter(Inputs *inputs, const FlowOnLink *on) {
    Track *track = on->flow->track;
    if (!track->feeds)
        trace_feeds(inputs->network, track);
    const int *first = &track->first_feeds[on->crossing];
    *LIST_PUSH(inputs->network->arena, &inputs->waiters) =
        (Waiter){on->flow, on->streams, track->feeds + first[0], track->feeds + first[1]};
}

/* Those of a path's earlier links lie close before. */
static void prefetch_feeds(const FlowOnLink *on) {
    enum { NEARBY = 4 };
    const Track *track = on->flow->track;
    if (!track->feeds)
        return;
    int first = track->first_feeds[on->crossing];
    prefetch(track->feeds + (first > NEARBY ? first - NEARBY : 0), sizeof(Feed) * 2 * NEARBY);
}

/* A tree grows from link to link, and would wait for memory at each. This asks at once for the
 * first few that the flows on a link have come by. */
void inputs_prefetch(Inputs *inputs, int id) {
    enum { MOST_PER_FLOW = 8, MOST_FLOWS = 6 };
    const Network *network = inputs->network;
    const LinkState *links = network->links.items;
    if (links[id].flows.count > MOST_FLOWS)
        return;
    FOR_FLOWS_ON (&links[id], on)
        prefetch_waiter(on);
    FOR_FLOWS_ON (&links[id], on)
        prefetch_feeds(on);
    int found[MOST_FLOWS * MOST_PER_FLOW], found_count = 0;
    FOR_FLOWS_ON (&links[id], on) {
        const Track *track = on->flow->track;
        int crossings[MOST_PER_FLOW + 1] = {on->crossing}, count = 1;
        for (int i = 0; track->feeds && i < count; i++)
            for (int at = track->first_feeds[crossings[i]];
                 at < track->first_feeds[crossings[i] + 1] && count <= MOST_PER_FLOW; at++) {
                const Feed *feed = &track->feeds[at];
                if (feed->from_crossing < 0)
                    continue;
                crossings[count++] = feed->from_crossing;
                found[found_count++] = feed->from_link;
                prefetch(&links[feed->from_link], LINK_LISTS_BYTES);
                pauses_prefetch(network->pauses, feed->from_link);
            }
    }
    for (int i = 0; i < found_count; i++)
        prefetch_link_lists(&links[found[i]]);
}

static inline Input *input_of(Inputs *inputs, int link) {
    int *place = &inputs->network->links.items[link].place;
    if ((size_t)*place >= inputs->inputs.count || inputs->inputs.items[*place].link != link) {
        *place = (int)inputs->inputs.count;
        *LIST_PUSH(inputs->network->arena, &inputs->inputs) = (Input){.link = link};
    }
    return &inputs->inputs.items[*place];
}

static void list_inputs(Inputs *inputs, double absorbed_bytes, Backlog *backlog) {
    inputs->inputs.count = 0;
    for (size_t i = 0; i < inputs->waiters.count; i++)
        for (const Feed *feed = inputs->waiters.items[i].feeds;
             feed < inputs->waiters.items[i].feeds_end; feed++) {
            prefetch(&inputs->network->links.items[feed->from_link], LINK_LISTS_BYTES);
            pauses_prefetch(inputs->network->pauses, feed->from_link);
        }
    for (size_t i = 0; i < inputs->waiters.count; i++) {
        const Waiter *waiter = &inputs->waiters.items[i];
        const Flow *flow = waiter->flow;
        double on_wire_bytes = flow->bytes_per_s * flow->track->path.round_trip_s;
        double queued_bytes =
            lesser(flow_bytes_in_flight(flow) - on_wire_bytes, backlog->stream_bytes);
        queued_bytes = greater(0, queued_bytes - absorbed_bytes);
        double unsent_bytes = greater(0, flow_bytes_left(flow) - absorbed_bytes);
        double bytes_per_s = flow_unpaused_bytes_per_s(flow);
        for (const Feed *feed = waiter->feeds; feed < waiter->feeds_end; feed++) {
            Input *input = input_of(inputs, feed->from_link);
            input->alike = feed->alike;
            input->flow_count++;
            input->streams += feed->streams;
            input->queued_bytes += feed->streams * queued_bytes;
            input->unsent_bytes += feed->streams * unsent_bytes;
            if (bytes_per_s > input->fastest_bytes_per_s)
                input->fastest_bytes_per_s = bytes_per_s;
        }
    }
    double ports = 0;
    for (size_t i = 0; i < inputs->inputs.count; i++)
        ports += (1.0 + inputs->inputs.items[i].alike) *
                 inputs->network->links.items[inputs->inputs.items[i].link].ports;
    *backlog = (Backlog){inputs->inputs.items, inputs->inputs.count,
                         port_pause_bytes(inputs->network, ports), backlog->stream_bytes};
}

/* The most that a flow can have without overfilling its other links, even if all the flows there
 * rise too. It notes the link that sets this. */
static double highest_rate(const Network *network, Flow *flow, int except) {
    double gain_bytes_per_s = flow->alone_bytes_per_s - flow->fair_bytes_per_s;
    flow->lender = -1;
    FOR_CROSSINGS (flow->track, CROSSINGS_BUSY, crossing) {
        const LinkState *link = &network->links.items[crossing->link];
        if (crossing->link != except && !link_has_room_for(network, link, gain_bytes_per_s)) {
            gain_bytes_per_s = greater(0, link_spare_rate(network, link)) / link->streams;
            flow->lender = crossing->link;
        }
    }
    return flow->fair_bytes_per_s + gain_bytes_per_s;
}

/* Every congested input holds as much of the queue, and so gets as much of the output. */
static double port_weight(Inputs *inputs, const Waiter *waiter) {
    double weight = INFINITY;
    for (const Feed *feed = waiter->feeds; feed < waiter->feeds_end; feed++)
        weight = lesser(weight, inputs->network->links.items[feed->from_link].ports /
                                    input_of(inputs, feed->from_link)->streams);
    return isfinite(weight) ? weight : 1;
}

static bool takes_port_share(const Flow *flow, int link) {
    return flow->bottleneck == link && flow->port_share.link < 0;
}

/* Has SimGrid deal out again, by weight, what the waiting flows have of the link. It solves for
 * each rate over its weight. False when nothing changes. */
static bool share_by_port(Inputs *inputs, int link) {
    Network *network = inputs->network;
    inputs->members.count = inputs->limits.count = inputs->terms.count = 0;
    inputs->weights.count = 0;
    double total_bytes_per_s = 0, least = INFINITY;
    for (size_t i = 0; i < inputs->waiters.count; i++) {
        const Waiter *waiter = &inputs->waiters.items[i];
        if (!takes_port_share(waiter->flow, link))
            continue;
        double weight = *LIST_PUSH(network->arena, &inputs->weights) = port_weight(inputs, waiter);
        *LIST_PUSH(network->arena, &inputs->terms) =
            (Term){(int)inputs->members.count, waiter->streams * weight};
        *LIST_PUSH(network->arena, &inputs->members) = waiter->flow;
        total_bytes_per_s += waiter->streams * waiter->flow->fair_bytes_per_s;
        least = lesser(least, weight);
    }
    bool gains = false;
    for (size_t i = 0; i < inputs->members.count; i++) {
        Flow *flow = inputs->members.items[i];
        double weight = inputs->weights.items[i];
        double highest =
            is_below(least, weight) ? highest_rate(network, flow, link) : flow->fair_bytes_per_s;
        gains |= flow->fair_bytes_per_s < 0.999 * highest;
        *LIST_PUSH(network->arena, &inputs->limits) = highest / weight;
    }
    if (!gains)
        return false;
    sharing_begin(network->sharing);
    sharing_constrain(network->sharing,
                      &(Constraint){link, network->links.items[link].tier, total_bytes_per_s,
                                    inputs->terms.items, inputs->terms.count});
    const Share *shares =
        sharing_solve(network->sharing, inputs->limits.items, inputs->limits.count);
    for (size_t i = 0; i < inputs->members.count; i++)
        inputs->members.items[i]->port_share =
            (Bound){shares[i].bytes_per_s * inputs->weights.items[i], link};
    return true;
}

/* Senders with windows share by flow, and so do flows that arrive spread over all the ports. */
static bool shares_by_port(const Network *network) {
    return isinf(network->transport->window_round_trips) &&
           !routing_spreads(network->platform->routing) &&
           network->options.congestion.pause_spread == 0;
}

static bool waits_at(Inputs *inputs, int link, Flow *flow) {
    return holds_back(inputs, link, flow) && is_backlogged(inputs, flow);
}

bool inputs_of_congested(Inputs *inputs, int id, Backlog *out) {
    Network *network = inputs->network;
    const LinkState *link = &network->links.items[id];
    double streams = 0, round_trip_s = 0;
    FOR_FLOWS_ON (link, on)
        if (waits_at(inputs, id, on->flow)) {
            prefetch_waiter(on);
            streams += on->streams;
            round_trip_s = greater(round_trip_s, on->flow->track->path.round_trip_s);
        }
    double target_bytes = link_target_queue_bytes(network, link, round_trip_s);
    if (streams == 0 || target_bytes <= port_pause_bytes(network, INFINITY))
        return false;
    inputs->waiters.count = 0;
    FOR_FLOWS_ON (link, on)
        if (waits_at(inputs, id, on->flow))
            add_waiter(inputs, on);
    *out = (Backlog){.stream_bytes = target_bytes / streams};
    list_inputs(inputs, 0, out);
    if (shares_by_port(network) && out->input_count > 1 && share_by_port(inputs, id))
        list_inputs(inputs, 0, out);
    return true;
}

void inputs_of_paused(Inputs *inputs, int id, double bytes_per_s, double absorbed_bytes,
                      Backlog *backlog) {
    inputs->waiters.count = 0;
    FOR_FLOWS_ON (&inputs->network->links.items[id], on)
        if (!is_below(flow_unpaused_bytes_per_s(on->flow), bytes_per_s) &&
            is_below(bytes_per_s, on->flow->offered_bytes_per_s))
            add_waiter(inputs, on);
    list_inputs(inputs, absorbed_bytes, backlog);
}
