/* DCQCN (Zhu et al., SIGCOMM 2015), with the settings that SimAI ships for 400 Gb/s. A flow opens
 * at the line rate, with a window of one round trip. A long queue marks packets, and a sender
 * halves its rate and window in each interval in which it hears of a mark. Marks go on until the
 * queue has drained, so cuts overshoot, and the sender then waits for a timer to speed up. By then
 * it cuts only gently, and sharing is fair. The cuts become bounds in the question put to SimGrid.
 */
#include <math.h>

#include "base/map.h"
#include "base/random.h"
#include "sim/network/transports/transport.h"

/* Marking rises from none at Kmin to Pmax at Kmax, and is certain beyond. The two thresholds scale
 * with the port's rate: 800 kB and 3.2 MB at 400 Gb/s. */
static const double kmin_s = 16e-6, kmax_s = 64e-6, pmax = 0.2;
static const double cut_interval_s = 4e-6, recovery_interval_s = 900e-6;
/* Down to 100 Mb/s from 400 Gb/s. */
enum { MOST_CUTS = 12, MOST_FEEDBACK_STEPS = 64 };

/* The connections of one overloaded port, taken as alike. */
typedef struct {
    double connections;
    double sent_bytes_per_s; /* by each */
    double port_bytes_per_s, line_bytes_per_s, round_trip_s;
} Crowd;

typedef struct {
    double share[MOST_CUTS + 1]; /* of the connections, by how often they were cut */
    double sent_bytes;           /* by each, before the cuts took hold */
    double last_cut_s;           /* from now; 0 for none */
    int most;                    /* that any has had */
} Cuts;

static double mark_probability(double queue_s) {
    return queue_s > kmax_s ? 1 : greater(0, pmax * (queue_s - kmin_s) / (kmax_s - kmin_s));
}

static void cut_some(Cuts *cuts, double share) {
    cuts->most += cuts->most < MOST_CUTS;
    for (int count = MOST_CUTS - 1; count >= 0; count--) {
        cuts->share[count + 1] += share * cuts->share[count];
        cuts->share[count] *= 1 - share;
    }
}

/* What the senders put into the port's queue in one interval. */
static double arriving_bytes(const Crowd *crowd, const Cuts *cuts, double queue_bytes) {
    double rate = 0, window_bytes = 0, limit = crowd->line_bytes_per_s;
    for (int count = 0; count <= cuts->most; count++, limit /= 2) {
        rate += cuts->share[count] * lesser(crowd->sent_bytes_per_s, limit);
        window_bytes += cuts->share[count] * limit * crowd->round_trip_s;
    }
    double room_bytes = crowd->connections * window_bytes - queue_bytes +
                        crowd->port_bytes_per_s * (cut_interval_s - crowd->round_trip_s);
    return greater(0, lesser(crowd->connections * rate * cut_interval_s, room_bytes));
}

/* Follows the queue from empty until it marks no more. A sender hears of a mark one round trip
 * later, and cuts at the end of an interval. */
static Cuts follow_queue(const Crowd *crowd) {
    Cuts cuts = {.share = {1}};
    double heard[MOST_FEEDBACK_STEPS] = {0}, queue_bytes = 0;
    int lag = (int)lesser(MOST_FEEDBACK_STEPS, 1 + round(crowd->round_trip_s / cut_interval_s));
    double served_bytes = crowd->port_bytes_per_s * cut_interval_s;
    double packets = served_bytes / PACKET_PAYLOAD_BYTES / crowd->connections;
    for (int step = 0; step * cut_interval_s < recovery_interval_s; step++) {
        if (heard[step % lag] > 0) {
            cut_some(&cuts, heard[step % lag]);
            cuts.last_cut_s = step * cut_interval_s;
        } else if (cuts.last_cut_s > 0) {
            break;
        }
        double arrived_bytes = arriving_bytes(crowd, &cuts, queue_bytes);
        cuts.sent_bytes += arrived_bytes / crowd->connections;
        queue_bytes = greater(0, queue_bytes + arrived_bytes - served_bytes);
        double marked = mark_probability(queue_bytes / crowd->line_bytes_per_s);
        heard[step % lag] = marked > 0 ? 1 - pow(1 - marked, packets) : 0;
    }
    return cuts;
}

/* To about 1%, so that crowds which are nearly alike are followed only once. */
static double coarse(double value) {
    return exp2(round(64 * log2(value)) / 64);
}

static const Cuts *cuts_of(Network *network, Crowd crowd) {
    crowd.connections = coarse(crowd.connections);
    crowd.sent_bytes_per_s =
        crowd.line_bytes_per_s * coarse(crowd.sent_bytes_per_s / crowd.line_bytes_per_s);
    uint64_t key = random_mix_bytes(0, &crowd, sizeof crowd);
    Cuts *known = map_get(&network->reactions, key);
    if (!known) {
        Cuts cuts = follow_queue(&crowd);
        known = arena_copy(network->arena, &cuts, 1, sizeof cuts);
        map_put(&network->reactions, network->arena, key, known);
    }
    return known;
}

static double connections_of(const FlowOnLink *on) {
    return greater(1, on->streams * on->flow->track->path.connections_per_stream);
}

/* A new flow has its share of its own NICs; an older one has found its pace. */
static double sent_bytes_per_s(Flow *flow) {
    const Network *network = flow->network;
    if (network->events->now_s - flow->started_s > flow->track->path.round_trip_s)
        return flow->bytes_per_s;
    if (flow->opening_bytes_per_s > 0)
        return flow->opening_bytes_per_s;
    double share = 1;
    FOR_CROSSINGS (flow->track, CROSSINGS_SENDING, crossing) {
        const LinkState *link = &network->links.items[crossing->link];
        share = lesser(share, link->capacity_bytes_per_s / link->offered_bytes_per_s);
    }
    return flow->opening_bytes_per_s = share * flow->offered_bytes_per_s;
}

/* False when the link's queue stays too short to mark. `bytes` is the most that one connection has
 * left. */
static bool gather_crowd(const Network *network, const LinkState *link, Crowd *crowd,
                         double *bytes) {
    *crowd = (Crowd){.port_bytes_per_s = link->capacity_bytes_per_s / link->ports,
                     .line_bytes_per_s = network->port_bytes_per_s};
    double connections = 0, in_flight_bytes = 0, sent = 0;
    FOR_FLOWS_ON (link, on) {
        Flow *flow = on->flow;
        connections += connections_of(on);
        in_flight_bytes += on->streams * flow_bytes_in_flight(flow);
        *bytes = greater(*bytes, on->streams * flow_bytes_left(flow) / connections_of(on));
        crowd->round_trip_s = greater(crowd->round_trip_s, on->flow->track->path.round_trip_s);
    }
    if (in_flight_bytes - link->capacity_bytes_per_s * crowd->round_trip_s <=
        link_target_queue_bytes(network, link, crowd->round_trip_s))
        return false;
    FOR_FLOWS_ON (link, on)
        sent += on->streams * sent_bytes_per_s(on->flow);
    crowd->connections = connections / link->ports;
    crowd->sent_bytes_per_s = sent / connections;
    return is_below(link->capacity_bytes_per_s, sent);
}

/* Each recovery goes half the way back to the line rate. */
static void on_timer(Event *event) {
    Flow *flow = OWNER_OF(event, Flow, timer);
    Bound cut = flow->next_cut;
    double offered = flow->offered_bytes_per_s;
    flow_set_cut(flow, cut.bytes_per_s < 0.99 * offered ? cut : (Bound){INFINITY, cut.link});
    if (isinf(flow->cut.bytes_per_s))
        return;
    flow->next_cut.bytes_per_s =
        (cut.bytes_per_s + greater(offered, flow->track->source_bytes_per_s)) / 2;
    events_schedule(flow->network->events, &flow->timer,
                    greater(flow->recovery_s, flow->network->events->now_s));
    flow->recovery_s += recovery_interval_s;
}

/* A flow keeps pace with its unluckiest connection. Where routing spreads, like flows may be folded
 * into one, so each is given the luck of the port's unluckiest. */
static int count_cuts(const Flow *flow, const LinkState *link, const FlowOnLink *on,
                      const Crowd *crowd, const Cuts *cuts) {
    double connections = crowd->connections * link->ports;
    double quantile = routing_spreads(flow->network->platform->routing)
                          ? connections / (connections + 1)
                          : pow(random_unit_of(random_mix(flow->track->key, link->cable)),
                                1 / connections_of(on));
    int count = 0;
    for (double below = cuts->share[0]; below < quantile && count < MOST_CUTS;)
        below += cuts->share[++count];
    return count;
}

static void cut_senders(Network *network, int id) {
    const LinkState *link = &network->links.items[id];
    double now_s = network->events->now_s;
    Crowd crowd;
    double bytes = 0;
    if (!gather_crowd(network, link, &crowd, &bytes))
        return;
    const Cuts *cuts = cuts_of(network, crowd);
    if (cuts->last_cut_s == 0 || cuts->sent_bytes >= bytes)
        return;
    FOR_FLOWS_ON (link, on) {
        Flow *flow = on->flow;
        int count = count_cuts(flow, link, on, &crowd, cuts);
        double per_stream = connections_of(on) / on->streams;
        Bound cut = {ldexp(crowd.line_bytes_per_s, -count) * per_stream, id};
        if (count == 0 || flow->cut.link >= 0 || cut.bytes_per_s >= flow->next_cut.bytes_per_s)
            continue;
        flow->next_cut = cut;
        flow->recovery_s = now_s + cuts->last_cut_s + recovery_interval_s;
        flow->timer.fire = on_timer;
        events_schedule(network->events, &flow->timer,
                        now_s + cuts->sent_bytes * per_stream / flow->fair_bytes_per_s);
    }
}

static double target_queue_bytes(double port_bytes_per_s, double round_trip_s) {
    (void)round_trip_s;
    return kmin_s * port_bytes_per_s;
}

const TransportModel dcqcn_transport = {.window_round_trips = 1,
                                        .target_queue_bytes = target_queue_bytes,
                                        .pause_bytes = pfc_pause_bytes,
                                        .react = cut_senders};
