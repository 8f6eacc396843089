#include "sim/network/transports/queues.h"

#include "sim/network/delays.h"
#include "sim/network/transports/transport.h"

static bool is_new(const Flow *flow) {
    return flow->network->events->now_s - flow->started_s <= flow->track->path.round_trip_s;
}

static void queue_for(Flow *flow, int link, double seconds) {
    if (seconds <= 1e-9)
        return;
    if (flow->network->delays)
        delays_note_queue(flow->network->delays, flow, link, seconds);
    flow->queued_s = greater(flow->queued_s, seconds);
}

/* Flows that take turns at their own NIC arrive no faster than it sends, and queue in no switch. */
static bool is_held_at_source(const Flow *flow) {
    double source_bytes_per_s = flow->track->source_bytes_per_s;
    if (!is_below(flow->fair_bytes_per_s, source_bytes_per_s) &&
        is_below(source_bytes_per_s, flow->track->path.group_bytes_per_s))
        return true; /* by the other groups that move as this flow */
    FOR_CROSSINGS (flow->track, CROSSINGS_SENDING, crossing) {
        const LinkState *link = &flow->network->links.items[crossing->link];
        bool is_held =
            link_is_crowded(link) && link->spare_bytes_per_s < 0.001 * link->capacity_bytes_per_s;
        for (size_t i = 0; is_held && i < link->flows.count; i++)
            is_held =
                !is_below(flow->fair_bytes_per_s, link->flows.items[i].flow->fair_bytes_per_s);
        if (is_held)
            return true;
    }
    return false;
}

/* New flows send their first window before they hear of any bottleneck further on. So here even
 * those that will be slow take an equal share for a while, until the next switch pauses them. */
void queues_open(Network *network, int id) {
    const LinkState *link = &network->links.items[id];
    const FlowOnLink *end = link->flows.items + link->flows.count, *first = end;
    while (first > link->flows.items &&
           network->events->now_s - first[-1].flow->started_s <= network->longest_round_trip_s)
        first--;
    if (end - first < 2) /* one flow's fair rate already fits */
        return;
    double burst_bytes = 0, burst_streams = 0;
    for (const FlowOnLink *on = first; on < end; on++)
        if (is_new(on->flow)) {
            burst_bytes += on->streams * flow_bytes_in_flight(on->flow);
            burst_streams += on->streams;
        }
    double most_bytes = link->ports * port_pause_bytes(network, link->ports);
    for (const FlowOnLink *on = first; on < end; on++) {
        Flow *flow = on->flow;
        if (!is_new(flow))
            continue;
        double own_bytes = flow_bytes_in_flight(flow);
        double ahead_bytes = lesser(burst_bytes, burst_streams * own_bytes) -
                             link->capacity_bytes_per_s * own_bytes / flow->fair_bytes_per_s;
        queue_for(flow, id, lesser(ahead_bytes, most_bytes) / link->capacity_bytes_per_s);
    }
}

/* What the flows that are no slower than this one keep waiting at a full link. */
static double standing_bytes(const Flow *flow, const LinkState *link) {
    double bytes = 0, streams = 0, load = 0;
    FOR_FLOWS_ON (link, on) {
        const Flow *other = on->flow;
        load += on->streams * other->bytes_per_s;
        if (is_below(other->fair_bytes_per_s, flow->fair_bytes_per_s))
            continue;
        double queued_bytes =
            flow_bytes_in_flight(other) - other->bytes_per_s * other->track->path.round_trip_s;
        if (queued_bytes > 0 && !is_held_at_source(other)) {
            bytes += on->streams * queued_bytes;
            streams += on->streams;
        }
    }
    if (load < 0.999 * link->capacity_bytes_per_s)
        return 0;
    double inputs = greater(1, streams);
    return lesser(bytes, inputs * port_pause_bytes(flow->network, inputs));
}

/* Only a link that the others overload on their own keeps a queue. Flows that end together find
 * the same one, whichever is taken off the link first. */
void queues_close(Flow *flow) {
    const Network *network = flow->network;
    FOR_CROSSINGS (flow->track, CROSSINGS_BUSY, crossing) {
        LinkState *link = &network->links.items[crossing->link];
        double own_streams = lesser(crossing->streams, flow->track->path.group_streams[link->tier]);
        double others_offer = link->offered_bytes_per_s - own_streams * flow->offered_bytes_per_s;
        if (!link->leaves_switch || !is_below(link->capacity_bytes_per_s, others_offer))
            continue;
        struct Standing *queue = &link->standing;
        if (queue->at_s != network->events->now_s && !link_is_tight(network, link))
            continue;
        if (queue->at_s != network->events->now_s ||
            queue->for_bytes_per_s != flow->fair_bytes_per_s)
            *queue = (struct Standing){network->events->now_s, flow->fair_bytes_per_s,
                                       standing_bytes(flow, link)};
        if (queue->bytes > 0)
            queue_for(flow, crossing->link,
                      lesser(queue->bytes, link_target_queue_bytes(
                                               network, link, flow->track->path.round_trip_s)) /
                          link->capacity_bytes_per_s);
    }
}
