#include "sim/network/transports/inputs.h"

#include <math.h>
#include <stdlib.h>

#include "sim/network/links.h"
#include "sim/network/transports/pauses.h"
#include "sim/network/transports/transport.h"

/* A link under the fair rates. */
typedef struct {
    uint64_t stamp;
    double fastest_bytes_per_s;
    uint64_t listing; /* the last list of inputs that it was in, and its place there */
    size_t place;
} Survey;

typedef struct {
    Flow *flow;
    double streams;
    const Turn *turns, *turns_end; /* by which it comes to the link */
} Waiter;

struct Inputs {
    Network *network;
    uint64_t stamp, listing;
    LIST(Survey) surveys;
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

void inputs_forget(Inputs *inputs) {
    inputs->stamp++;
    while (inputs->surveys.count < inputs->network->links.count)
        *LIST_PUSH(inputs->network->arena, &inputs->surveys) = (Survey){0};
}

static double fastest_rate(Inputs *inputs, int id) {
    Survey *survey = &inputs->surveys.items[id];
    if (survey->stamp != inputs->stamp) {
        survey->stamp = inputs->stamp;
        survey->fastest_bytes_per_s = 0;
        FOR_FLOWS_ON (&inputs->network->links.items[id], on)
            survey->fastest_bytes_per_s =
                greater(survey->fastest_bytes_per_s, on->flow->fair_bytes_per_s);
    }
    return survey->fastest_bytes_per_s;
}

static bool holds_back(Inputs *inputs, int id, const Flow *flow) {
    const LinkState *link = &inputs->network->links.items[id];
    if (flow->bottleneck == id)
        return true;
    return link->demand_bytes_per_s > 0.999 * link->capacity_bytes_per_s &&
           link_spare_rate(inputs->network, link) < 0.001 * link->capacity_bytes_per_s &&
           !is_below(flow->fair_bytes_per_s, fastest_rate(inputs, id));
}

/* A flow that is held back before any switch queues in none. */
static bool is_backlogged(Inputs *inputs, Flow *flow) {
    if (flow->backlog_stamp == inputs->stamp)
        return flow->is_backlogged;
    flow->backlog_stamp = inputs->stamp;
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
    const Turn *left = a, *right = b;
    return left->to_link != right->to_link ? left->to_link - right->to_link
                                           : left->from_link - right->from_link;
}

/* Here a turn's to_link is the number of the crossing, in the track. */
static void trace_turns(Inputs *inputs, Track *track) {
    Arena *arena = inputs->network->arena;
    Turns turns = {.arena = arena_new()};
    if (track->path.trace)
        track->path.trace(track->path.trace_context, &turns);
    inputs->listing++;
    for (int i = 0; i < track->crossing_count; i++) {
        Survey *survey = &inputs->surveys.items[track->crossings[i].link];
        survey->listing = inputs->listing;
        survey->place = i;
    }
    track->turns = ARENA_ARRAY(arena, Turn, turns.all.count + 1);
    track->first_turns = ARENA_ARRAY(arena, int, track->crossing_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < turns.all.count; i++) {
        Turn turn = *turns.all.items[i];
        if ((size_t)turn.to_link >= inputs->surveys.count ||
            inputs->surveys.items[turn.to_link].listing != inputs->listing)
            continue;
        turn.to_link = (int)inputs->surveys.items[turn.to_link].place;
        track->first_turns[turn.to_link + 1]++;
        track->turns[count++] = turn;
    }
    qsort(track->turns, count, sizeof(Turn), by_output);
    for (int i = 0; i < track->crossing_count; i++)
        track->first_turns[i + 1] += track->first_turns[i];
    arena_free(turns.arena);
}

static Waiter waiter_of(Inputs *inputs, const FlowOnLink *on) {
    Track *track = on->flow->track;
    if (!track->turns)
        trace_turns(inputs, track);
    const int *first = &track->first_turns[on->crossing];
    prefetch(track->turns + first[0], sizeof(Turn));
    return (Waiter){on->flow, on->streams, track->turns + first[0], track->turns + first[1]};
}

static inline Input *input_of(Inputs *inputs, int link) {
    Survey *survey = &inputs->surveys.items[link];
    if (survey->listing != inputs->listing) {
        survey->listing = inputs->listing;
        survey->place = inputs->inputs.count;
        *LIST_PUSH(inputs->network->arena, &inputs->inputs) = (Input){.link = link};
    }
    return &inputs->inputs.items[survey->place];
}

static void list_inputs(Inputs *inputs, double absorbed_bytes, Backlog *backlog) {
    inputs->listing++;
    inputs->inputs.count = 0;
    for (size_t i = 0; i < inputs->waiters.count; i++)
        for (const Turn *turn = inputs->waiters.items[i].turns;
             turn < inputs->waiters.items[i].turns_end; turn++) {
            prefetch(&inputs->surveys.items[turn->from_link], sizeof(Survey));
            prefetch(&inputs->network->links.items[turn->from_link], sizeof(LinkState));
            pauses_prefetch(inputs->network->pauses, turn->from_link);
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
        for (const Turn *turn = waiter->turns; turn < waiter->turns_end; turn++) {
            Input *input = input_of(inputs, turn->from_link);
            input->alike = turn->alike;
            input->flow_count++;
            input->streams += turn->streams;
            input->queued_bytes += turn->streams * queued_bytes;
            input->unsent_bytes += turn->streams * unsent_bytes;
            if (bytes_per_s > input->fastest_bytes_per_s)
                input->fastest_bytes_per_s = bytes_per_s;
        }
    }
    double ports = 0;
    for (size_t i = 0; i < inputs->inputs.count; i++)
        ports += (1 + inputs->inputs.items[i].alike) *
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
    for (const Turn *turn = waiter->turns; turn < waiter->turns_end; turn++)
        weight = lesser(weight, inputs->network->links.items[turn->from_link].ports /
                                    input_of(inputs, turn->from_link)->streams);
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
            streams += on->streams;
            round_trip_s = greater(round_trip_s, on->flow->track->path.round_trip_s);
        }
    double target_bytes = link_target_queue_bytes(network, link, round_trip_s);
    if (streams == 0 || target_bytes <= port_pause_bytes(network, INFINITY))
        return false;
    inputs->waiters.count = 0;
    FOR_FLOWS_ON (link, on)
        if (waits_at(inputs, id, on->flow))
            *LIST_PUSH(network->arena, &inputs->waiters) = waiter_of(inputs, on);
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
            *LIST_PUSH(inputs->network->arena, &inputs->waiters) = waiter_of(inputs, on);
    list_inputs(inputs, absorbed_bytes, backlog);
}
