#include "sim/network/links.h"

#include <math.h>
#include <string.h>

#include "sim/network/fairness.h"
#include "sim/network/transports/pauses.h"

/* Becoming busy takes a look at all a link's tracks, so one with more than this stays busy. */
enum { MOST_TRACKS_TO_CALM = 24 };

/* Its margin is below the tolerance of is_below, and far above the errors of rounding. */
static double unoffered_rate(const LinkState *link) {
    return link->capacity_bytes_per_s * (1 + 5e-7) - link->offered_bytes_per_s;
}

static void set_bit(Track *track, int crossing, bool is_busy) {
    uint64_t *word = &track->busy_bits[crossing / 64], bit = (uint64_t)1 << crossing % 64;
    *word = is_busy ? *word | bit : *word & ~bit;
}

static void clear_sums(LinkState *link) {
    link->demand_bytes_per_s = link->offered_bytes_per_s = link->streams = 0;
    link->spare_bytes_per_s = link->capacity_bytes_per_s;
}

static void add_to_sums(LinkState *link, const Flow *flow, double streams) {
    link->spare_bytes_per_s -= flow->booked_bytes_per_s * streams;
    link->demand_bytes_per_s += flow->alone_bytes_per_s * streams;
    link->offered_bytes_per_s += flow->offered_bytes_per_s * streams;
    link->streams += streams;
}

static void calm(Network *network, int id) {
    LinkState *link = &network->links.items[id];
    network->unoffered_bytes_per_s.items[id] = unoffered_rate(link);
    FOR_FLOWS_ON (link, on)
        set_bit(on->flow->track, on->crossing, false);
    link->is_busy = false;
    link->flows.count = 0;
    clear_sums(link);
}

static void make_busy(Network *network, int id) {
    LinkState *link = &network->links.items[id];
    network->unoffered_bytes_per_s.items[id] = -INFINITY;
    link->is_busy = true;
    for (size_t i = 0; i < link->tracks.count; i++) {
        TrackOnLink on = link->tracks.items[i];
        for (Flow *flow = on.track->flows; flow; flow = flow->next_on_track) {
            FlowOnLink *place = LIST_PUSH(network->arena, &link->flows);
            for (; place > link->flows.items && place[-1].flow->started_s > flow->started_s;
                 place--)
                place[0] = place[-1];
            *place = (FlowOnLink){flow, on.streams, on.crossing};
            add_to_sums(link, flow, on.streams);
            set_bit(on.track, on.crossing, true);
        }
    }
    if (network->pauses)
        pauses_notice_busy(network->pauses, id);
}

const LinkState *links_add(Network *network, int id, const Link *link) {
    while (network->links.count <= (size_t)id) {
        *LIST_PUSH(network->arena, &network->links) = (LinkState){0};
        *LIST_PUSH(network->arena, &network->unoffered_bytes_per_s) = 0;
    }
    LinkState *state = &network->links.items[id];
    if (state->capacity_bytes_per_s > 0)
        return state;
    const NetworkOptions *options = &network->options;
    double share = link->tier == TIER_SCALE_UP ? options->tuning->scale_up_bandwidth
                   : link->tier == TIER_PCIE   ? 1
                                               : options->tuning->network_bandwidth;
    if (link->tier >= TIER_SPINE)
        share *= 1 - options->background_load;
    state->capacity_bytes_per_s = link->bytes_per_s * share;
    calm(network, id);
    state->tier = link->tier;
    state->cable = link->cable;
    state->leaves_switch = router_link_leaves_switch(network->router, id);
    bool enters_gpu = link->tier == TIER_PCIE &&
                      router_link_ends(network->router, id, network->arena).to.kind == VERTEX_GPU;
    state->limits_senders = !state->leaves_switch && !enters_gpu;
    if (link->tier >= TIER_NIC)
        state->ports = fmax(1, round(link->bytes_per_s * options->tuning->network_bandwidth /
                                     network->port_bytes_per_s));
    if (options->congestion.queueing_delay_s > 0) /* which follows the demand on every link */
        links_pin(network, id);
    return state;
}

double link_carried_rate(const Network *network, const LinkState *link,
                         double offered_bytes_per_s) {
    double capacity = link->capacity_bytes_per_s;
    if (link->tier < TIER_NIC || offered_bytes_per_s <= capacity)
        return capacity;
    return capacity *
           (1 - network->options.congestion.incast_loss * (1 - capacity / offered_bytes_per_s));
}

static size_t word_count(const Track *track) {
    return (size_t)track->crossing_count / 64 + 1;
}

void links_add_track(Network *network, Track *track) {
    track->busy_bits = ARENA_ARRAY(network->arena, uint64_t, word_count(track));
    for (int i = 0; i < track->crossing_count; i++)
        *LIST_PUSH(network->arena, &network->links.items[track->crossings[i].link].tracks) =
            (TrackOnLink){track, track->crossings[i].streams, i};
}

static bool put_on_busy_link(Network *network, Flow *flow, int number) {
    Crossing crossing = flow->track->crossings[number];
    LinkState *link = &network->links.items[crossing.link];
    if (link->is_busy) {
        *LIST_PUSH(network->arena, &link->flows) = (FlowOnLink){flow, crossing.streams, number};
        add_to_sums(link, flow, crossing.streams);
        set_bit(flow->track, number, true);
    } else {
        make_busy(network, crossing.link);
    }
    if (network->transport && !link->newly_overloaded && link_is_overloaded(link)) {
        link->newly_overloaded = true;
        *LIST_PUSH(network->arena, &network->newly_overloaded) = crossing.link;
    }
    return (link_is_overfull(link) || network->has_stated_losses) && link_is_crowded(link);
}

bool links_put_on(Network *network, Flow *flow) {
    Track *track = flow->track;
    double *unoffered = network->unoffered_bytes_per_s.items, offered = flow->offered_bytes_per_s;
    memset(track->busy_bits, 0, word_count(track) * sizeof *track->busy_bits);
    set_bit(track, track->crossing_count, true);
    bool lacks_room = false;
    for (int i = 0; i < track->crossing_count; i++) {
        Crossing crossing = track->crossings[i];
        unoffered[crossing.link] -= offered * crossing.streams;
        if (unoffered[crossing.link] < 0)
            lacks_room |= put_on_busy_link(network, flow, i);
    }
    return lacks_room;
}

static bool can_calm(const LinkState *link) {
    return link->pins == 0 && unoffered_rate(link) >= 0 &&
           link->tracks.count <= MOST_TRACKS_TO_CALM;
}

static void consider_calming(Network *network, int id) {
    LinkState *link = &network->links.items[id];
    if (link->may_calm || !can_calm(link))
        return;
    link->may_calm = true;
    *LIST_PUSH(network->arena, &network->calming) = id;
}

static void unlist(LinkState *link, const Flow *flow) {
    FlowOnLink *on = link->flows.items, *last = on + --link->flows.count;
    while (on < last && on->flow != flow)
        on++;
    for (; on < last; on++)
        on[0] = on[1];
}

void links_take_off(Network *network, const Flow *flow) {
    const Track *track = flow->track;
    double *unoffered = network->unoffered_bytes_per_s.items, offered = flow->offered_bytes_per_s;
    for (int i = 0; i < track->crossing_count; i++)
        unoffered[track->crossings[i].link] += offered * track->crossings[i].streams;
    bool spreads_pauses = network->options.congestion.pause_spread > 0;
    FOR_BUSY_CROSSINGS (track, crossing) {
        LinkState *link = &network->links.items[crossing->link];
        if (link->held_count > 0 || (spreads_pauses && link_is_crowded(link)))
            fairness_relieve(network->fairness, crossing->link);
        unlist(link, flow);
        add_to_sums(link, flow, -crossing->streams);
        if (link->flows.count == 0)
            clear_sums(link); /* which sheds rounding errors */
        consider_calming(network, crossing->link);
    }
}

void links_pin(Network *network, int id) {
    LinkState *link = &network->links.items[id];
    link->pins++;
    if (!link->is_busy)
        make_busy(network, id);
}

void links_unpin(Network *network, int id) {
    network->links.items[id].pins--;
    consider_calming(network, id);
}

void links_calm(Network *network) {
    for (size_t i = 0; i < network->calming.count; i++) {
        int id = network->calming.items[i];
        LinkState *link = &network->links.items[id];
        link->may_calm = false;
        if (can_calm(link) && link->held_count == 0)
            calm(network, id);
    }
    network->calming.count = 0;
}
