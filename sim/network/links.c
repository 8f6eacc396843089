#include "sim/network/links.h"

#include <math.h>

#include "sim/network/fairness.h"

/* Becoming busy takes a look at all a link's tracks, so one with more than this stays busy. */
enum { MOST_TRACKS_TO_CALM = 24 };

/* Its margin is below the tolerance of is_below, and far above the errors of rounding. */
static double unoffered_rate(const LinkState *link) {
    return link->capacity_bytes_per_s * (1 + 5e-7) - link->offered_bytes_per_s;
}

/* Sets the bits of one of the link's crossings. */
static void show_link(const LinkState *link, Track *track, int crossing) {
    const bool is_in[CROSSING_SET_COUNT] = {[CROSSINGS_BUSY] = link->is_busy,
                                            [CROSSINGS_PINNED] = link->shows_pins,
                                            [CROSSINGS_SENDING] =
                                                link->is_busy && link->limits_senders};
    uint64_t *words = track->bits[crossing / 64].in;
    int place = crossing % 64;
    for (CrossingSet set = 0; set < CROSSING_SET_COUNT; set++)
        words[set] = (words[set] & ~((uint64_t)1 << place)) | (uint64_t)is_in[set] << place;
}

static void show_to_all(const LinkState *link) {
    FOR_FLOWS_ON (link, on)
        show_link(link, on->flow->track, on->crossing);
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
    link->is_busy = link->shows_pins = false;
    show_to_all(link);
    link->flows.count = 0;
    clear_sums(link);
}

static void make_busy(Network *network, int id) {
    LinkState *link = &network->links.items[id];
    network->unoffered_bytes_per_s.items[id] = -INFINITY;
    link->is_busy = true;
    link->lent_bytes_per_s = network->pauses ? INFINITY : 0;
    for (size_t i = 0; i < link->tracks.count; i++) {
        TrackOnLink on = link->tracks.items[i];
        if (!network->track_has_flows.items[on.track])
            continue;
        Track *track = network->tracks.items[on.track];
        show_link(link, track, on.crossing);
        for (Flow *flow = track->flows; flow; flow = flow->next_on_track) {
            FlowOnLink *place = LIST_PUSH(network->arena, &link->flows);
            for (; place > link->flows.items && place[-1].flow->started_s > flow->started_s;
                 place--)
                place[0] = place[-1];
            *place = (FlowOnLink){flow, on.streams, on.crossing};
            add_to_sums(link, flow, on.streams);
        }
    }
}

double link_capacity(const Network *network, const Link *link) {
    const NetworkOptions *options = &network->options;
    double share = link->tier == TIER_SCALE_UP ? options->tuning->scale_up_bandwidth
                   : link->tier == TIER_PCIE   ? 1
                                               : options->tuning->network_bandwidth;
    if (link->tier >= TIER_SPINE)
        share *= 1 - options->background_load;
    return link->bytes_per_s * share;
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
    state->capacity_bytes_per_s = link_capacity(network, link);
    calm(network, id);
    state->tier = (uint8_t)link->tier;
    state->cable = link->cable;
    state->leaves_switch = router_link_leaves_switch(network->router, id);
    bool enters_gpu = link->tier == TIER_PCIE &&
                      router_link_ends(network->router, id, network->arena).to.kind == VERTEX_GPU;
    state->limits_senders = !state->leaves_switch && !enters_gpu;
    if (link->tier >= TIER_NIC)
        state->ports = (float)fmax(1, round(link->bytes_per_s * options->tuning->network_bandwidth /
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

double link_fastest_rate(const Network *network, LinkState *link) {
    if (link->fastest_settling != network->settling) {
        link->fastest_settling = network->settling;
        link->fastest_bytes_per_s = 0;
        FOR_FLOWS_ON (link, on)
            link->fastest_bytes_per_s =
                greater(link->fastest_bytes_per_s, on->flow->fair_bytes_per_s);
    }
    return link->fastest_bytes_per_s;
}

Track *track_new(Arena *arena, size_t crossing_count) {
    size_t words = crossing_count / 64 + 1;
    Track *track = arena_alloc(
        arena, 1, sizeof *track + words * sizeof *track->bits + crossing_count * sizeof(Crossing));
    track->crossings = (Crossing *)(void *)(track->bits + words);
    return track;
}

void links_add_track(Network *network, Track *track) {
    track->number = (int)network->tracks.count;
    *LIST_PUSH(network->arena, &network->tracks) = track;
    *LIST_PUSH(network->arena, &network->track_has_flows) = false;
    for (int i = 0; i < track->crossing_count; i++)
        *LIST_PUSH(network->arena, &network->links.items[track->crossings[i].link].tracks) =
            (TrackOnLink){track->number, track->crossings[i].streams, i};
}

static bool put_on_busy_link(Network *network, Flow *flow, int number) {
    Crossing crossing = flow->track->crossings[number];
    LinkState *link = &network->links.items[crossing.link];
    if (link->is_busy) {
        *LIST_PUSH(network->arena, &link->flows) = (FlowOnLink){flow, crossing.streams, number};
        add_to_sums(link, flow, crossing.streams);
        show_link(link, flow->track, number);
    } else {
        make_busy(network, crossing.link);
    }
    link_note_change(network, crossing.link);
    if (network->transport && !link->newly_overloaded && link_is_overloaded(link)) {
        link->newly_overloaded = true;
        *LIST_PUSH(network->arena, &network->newly_overloaded) = crossing.link;
    }
    return (link_is_overfull(link) || network->has_stated_losses) && link_is_crowded(link);
}

/* Asks for the links that are or must become busy, and then for their lists. Returns the first of
 * those crossings, or the count of all. */
static int prefetch_overdrawn(const Network *network, const Track *track) {
    const double *unoffered = network->unoffered_bytes_per_s.items;
    const LinkState *links = network->links.items;
    int first = track->crossing_count;
    for (int i = track->crossing_count - 1; i >= 0; i--)
        if (unoffered[track->crossings[i].link] < 0) {
            prefetch(&links[track->crossings[i].link], LINK_LISTS_BYTES);
            first = i;
        }
    for (int i = first; i < track->crossing_count; i++)
        if (unoffered[track->crossings[i].link] < 0)
            prefetch_link_lists(&links[track->crossings[i].link]);
    return first;
}

bool links_put_on(Network *network, Flow *flow) {
    Track *track = flow->track;
    network->events->links_crossed += (uint64_t)track->crossing_count;
    double *unoffered = network->unoffered_bytes_per_s.items, offered = flow->offered_bytes_per_s;
    flow->next_on_track = track->flows;
    track->flows = flow;
    network->track_has_flows.items[track->number] = true;
    int last = track->crossing_count / 64;
    for (int i = 0; i <= last; i++)
        for (CrossingSet set = 0; set < CROSSING_SET_COUNT; set++)
            track->bits[i].in[set] = (uint64_t)(i == last) << track->crossing_count % 64;
    for (int i = 0; i < track->crossing_count; i++)
        unoffered[track->crossings[i].link] -= offered * track->crossings[i].streams;
    int first_busy = prefetch_overdrawn(network, track);
    bool lacks_room = false;
    for (int i = first_busy; i < track->crossing_count; i++)
        if (unoffered[track->crossings[i].link] < 0)
            lacks_room |= put_on_busy_link(network, flow, i);
    return lacks_room;
}

static bool can_calm(const LinkState *link) {
    return link->pins == 0 && unoffered_rate(link) >= 0 &&
           link->tracks.count <= MOST_TRACKS_TO_CALM;
}

static void consider_calming(Network *network, int id) {
    LinkState *link = &network->links.items[id];
    if (link->may_calm || link->pins > 0 || (!link->shows_pins && !can_calm(link)))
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
    Track *track = flow->track;
    Flow **place = &track->flows;
    while (*place != flow)
        place = &(*place)->next_on_track;
    *place = flow->next_on_track;
    prefetch_busy_links(network, track, LINK_LISTS_BYTES);
    network->track_has_flows.items[track->number] = track->flows != NULL;
    double *unoffered = network->unoffered_bytes_per_s.items, offered = flow->offered_bytes_per_s;
    for (int i = 0; i < track->crossing_count; i++)
        unoffered[track->crossings[i].link] += offered * track->crossings[i].streams;
    FOR_CROSSINGS (track, CROSSINGS_BUSY, crossing)
        prefetch_link_lists(&network->links.items[crossing->link]);
    bool spreads_pauses = network->options.congestion.pause_spread > 0;
    FOR_CROSSINGS (track, CROSSINGS_BUSY, crossing) {
        LinkState *link = &network->links.items[crossing->link];
        if (link->held_count > 0 || (spreads_pauses && link_is_crowded(link)))
            fairness_relieve(network->fairness, crossing->link);
        unlist(link, flow);
        add_to_sums(link, flow, -crossing->streams);
        if (link->flows.count == 0)
            clear_sums(link); /* which sheds rounding errors */
        link_note_change(network, crossing->link);
        consider_calming(network, crossing->link);
    }
}

void links_pin(Network *network, int id) {
    LinkState *link = &network->links.items[id];
    link->pins++;
    if (link->shows_pins)
        return;
    link->shows_pins = true;
    if (link->is_busy)
        show_to_all(link);
    else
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
        if (can_calm(link) && link->held_count == 0) {
            calm(network, id);
        } else if (link->pins == 0 && link->shows_pins) {
            link->shows_pins = false;
            show_to_all(link);
        }
    }
    network->calming.count = 0;
}
