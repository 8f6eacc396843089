#include "sim/network/delays.h"

#include "base/map.h"
#include "base/random.h"
#include "sim/network/links.h"

const char *const delay_names[] = {"sharing", "pauses", "rate_cuts", "queues", NULL};

/* What one link has cost the flows of one track. */
typedef struct TrackDelay {
    bool limits_senders;
    double lost_s[DELAY_COUNT];
    const Track *track;
    struct LinkDelays *owner;
    struct TrackDelay *next; /* of its link */
} TrackDelay;

typedef struct LinkDelays {
    TrackDelay *tracks;
    Holdup holdup; /* only its paused links are kept up */
} LinkDelays;

/* With its link, so that a search need not follow the pointer. */
typedef struct {
    int link;
    TrackDelay *delay;
} Culprit;
typedef LIST(Culprit) Culprits;

/* The simulation knows one link behind each delay. Where others do the same to a flow, all are
 * charged, or the accounts would depend on which came first, and on which flows move as one. */
typedef struct Ties {
    Culprits holders; /* of its last flow to be held back */
    Culprits pausers; /* the roots of the pauses on its last flow to be paused */
    LIST(int) queues;
    Culprit last;
} Ties;

struct Delays {
    Arena *arena;
    Map by_track_and_link; /* of TrackDelay */
    Map by_link;           /* of LinkDelays */
    LIST(Flow *) held;     /* at a new fair rate, since the last settling */
};

Delays *delays_new(Arena *arena) {
    return arena_copy(arena, &(Delays){.arena = arena}, 1, sizeof(Delays));
}

static void *entry(Delays *delays, Map *map, uint64_t key, size_t size) {
    void *known = map_get(map, key);
    if (!known)
        map_put(map, delays->arena, key, known = arena_alloc(delays->arena, 1, size));
    return known;
}

static Ties *ties_of(Delays *delays, Track *track) {
    if (!track->ties)
        track->ties = ARENA_NEW(delays->arena, Ties);
    return track->ties;
}

static void note_paused(Holdup *holdup, int link) {
    for (int i = 0; i < holdup->paused_count; i++)
        if (holdup->paused[i].link == link)
            return;
    if (holdup->paused_count < PAUSED_LINKS_KEPT)
        holdup->paused[holdup->paused_count++].link = link;
}

static TrackDelay *track_delay(Delays *delays, const Flow *flow, int link) {
    Ties *ties = ties_of(delays, flow->track);
    if (ties->last.delay && ties->last.link == link)
        return ties->last.delay;
    TrackDelay *delay = entry(delays, &delays->by_track_and_link,
                              random_mix(flow->track->number, link), sizeof *delay);
    if (!delay->owner) {
        LinkDelays *owner = entry(delays, &delays->by_link, link, sizeof *owner);
        *delay = (TrackDelay){flow->network->links.items[link].limits_senders, .track = flow->track,
                              .owner = owner, .next = owner->tracks};
        owner->tracks = delay;
    }
    ties->last = (Culprit){link, delay};
    return delay;
}

/* The link, with the others of the list if it is one of them. */
static Culprits tied_with(Delays *delays, const Flow *flow, int link, Culprits tied) {
    for (size_t i = 0; i < tied.count; i++)
        if (tied.items[i].link == link)
            return tied;
    (void)track_delay(delays, flow, link);
    return (Culprits){.items = &flow->track->ties->last, .count = 1};
}

/* Links further on do not answer for what a flow loses by taking turns at its own NIC. */
static void charge(Delays *delays, Flow *flow, Delay kind, double elapsed_s) {
    struct Slowing slowed = flow->slowed[kind];
    double seconds = slowed.share * elapsed_s, beyond_source_s = seconds;
    flow->lost_s[kind] += seconds;
    if (kind == DELAY_PAUSES && flow->pause.link == slowed.link)
        note_paused(&track_delay(delays, flow, slowed.link)->owner->holdup, flow->paused_link);
    if (kind == DELAY_SHARING && flow->sendable_bytes_per_s > 0)
        beyond_source_s -= elapsed_s * (flow->bytes_per_s / flow->sendable_bytes_per_s -
                                        flow->bytes_per_s / flow->offered_bytes_per_s);
    const Ties *ties = ties_of(delays, flow->track);
    Culprits holders =
        tied_with(delays, flow, slowed.link, kind == DELAY_PAUSES ? ties->pausers : ties->holders);
    if (beyond_source_s <= 1e-6 * seconds)
        beyond_source_s = 0;
    for (size_t i = 0; i < holders.count; i++) {
        TrackDelay *delay = holders.items[i].delay;
        delay->lost_s[kind] += delay->limits_senders ? seconds : beyond_source_s;
    }
}

void delays_forget_pauses(const Flow *flow) {
    if (flow->track->ties)
        flow->track->ties->pausers.count = 0;
}

void delays_note_pause(Delays *delays, const Flow *flow, int root, int paused_link) {
    if (flow->track->path.neighbour)
        return;
    TrackDelay *delay = track_delay(delays, flow, root);
    Culprits *pausers = &flow->track->ties->pausers;
    for (size_t i = 0; i < pausers->count; i++)
        if (pausers->items[i].link == root)
            return;
    note_paused(&delay->owner->holdup, paused_link);
    *LIST_PUSH(delays->arena, pausers) = (Culprit){root, delay};
}

void delays_note_queue(Delays *delays, const Flow *flow, int link, double seconds) {
    if (is_below(seconds, flow->queued_s))
        return;
    Ties *ties = ties_of(delays, flow->track);
    if (is_below(flow->queued_s, seconds))
        ties->queues.count = 0;
    for (size_t i = 0; i < ties->queues.count; i++)
        if (ties->queues.items[i] == link)
            return;
    *LIST_PUSH(delays->arena, &ties->queues) = link;
}

void delays_add_queueing(Delays *delays, Flow *flow, double seconds) {
    if (flow->track->path.neighbour)
        return;
    flow->lost_s[DELAY_QUEUES] += seconds;
    const Ties *ties = ties_of(delays, flow->track);
    for (size_t i = 0; i < ties->queues.count; i++)
        track_delay(delays, flow, ties->queues.items[i])->lost_s[DELAY_QUEUES] += seconds;
}

/* The share of its time that a flow at this rate loses to the step from one rate to the next: what
 * its bytes would take at the lower, less what they would at the higher. */
static struct Slowing slowing(const Flow *flow, double bytes_per_s, double from, double to,
                              int link) {
    bool counts =
        is_below(to, from) && link >= 0 && flow->network->links.items[link].tier >= TIER_NIC;
    return (struct Slowing){counts ? bytes_per_s / to - bytes_per_s / from : 0, link};
}

void delays_change_rate(Delays *delays, Flow *flow, double bytes_per_s) {
    if (flow->track->path.neighbour)
        return;
    double elapsed_s = flow->network->events->now_s - flow->since_s;
    for (Delay kind = 0; elapsed_s > 0 && kind < DELAY_COUNT; kind++)
        if (flow->slowed[kind].share > 0)
            charge(delays, flow, kind, elapsed_s);
    if (bytes_per_s == 0) /* it has stopped */
        return;
    if (bytes_per_s == flow->offered_bytes_per_s && bytes_per_s == flow->fair_bytes_per_s &&
        flow->cut.link < 0) { /* nothing slows most flows */
        for (Delay kind = 0; kind < DELAY_COUNT; kind++)
            flow->slowed[kind].share = 0;
        return;
    }
    double offered = flow->offered_bytes_per_s, fair = greater(flow->fair_bytes_per_s, bytes_per_s);
    bool is_cut = !is_below(flow->fair_bytes_per_s, flow->cut.bytes_per_s);
    double uncut = is_cut ? greater(fair, flow->uncut_bytes_per_s) : fair;
    flow->slowed[DELAY_SHARING] =
        slowing(flow, bytes_per_s, offered, uncut, is_cut ? flow->cut.link : flow_holder(flow));
    flow->slowed[DELAY_CUTS] = slowing(flow, bytes_per_s, uncut, fair, flow->cut.link);
    flow->slowed[DELAY_PAUSES] =
        slowing(flow, bytes_per_s, fair, bytes_per_s,
                flow->pause.link >= 0 ? flow->pause.link : flow->port_share.link);
    if (!is_cut && flow->slowed[DELAY_SHARING].share > 0)
        *LIST_PUSH(delays->arena, &delays->held) = flow;
}

/* They are offered more than they carry, are full, and have no faster flow. */
static void find_holders(Delays *delays, Flow *flow) {
    const Network *network = flow->network;
    Culprits *holders = &ties_of(delays, flow->track)->holders;
    holders->count = 0;
    flow->tied_bytes_per_s = flow->fair_bytes_per_s;
    flow->sendable_bytes_per_s = flow->offered_bytes_per_s;
    FOR_CROSSINGS (flow->track, CROSSINGS_BUSY, crossing) {
        LinkState *link = &network->links.items[crossing->link];
        double spare = greater(0, link_spare_rate(network, link));
        bool is_full = spare < 1e-6 * link->capacity_bytes_per_s;
        if ((!is_full && !link->limits_senders) ||
            !is_below(link->capacity_bytes_per_s, link->offered_bytes_per_s))
            continue;
        bool holds =
            is_full && (crossing->link == flow->bottleneck ||
                        !is_below(flow->fair_bytes_per_s, link_fastest_rate(network, link)));
        if (link->limits_senders)
            flow->sendable_bytes_per_s =
                lesser(flow->sendable_bytes_per_s,
                       holds ? flow->fair_bytes_per_s
                             : greater(link->capacity_bytes_per_s / link->streams,
                                       flow->fair_bytes_per_s + spare / link->streams));
        if (holds && link->tier >= TIER_NIC) {
            TrackDelay *delay = track_delay(delays, flow, crossing->link);
            *LIST_PUSH(delays->arena, holders) = (Culprit){crossing->link, delay};
        }
    }
}

void delays_settle(Delays *delays) {
    for (size_t i = 0; i < delays->held.count; i++) {
        Flow *flow = delays->held.items[i];
        if (flow->bytes_per_s > 0 && flow->slowed[DELAY_SHARING].share > 0 &&
            flow->tied_bytes_per_s != flow->fair_bytes_per_s)
            find_holders(delays, flow);
    }
    delays->held.count = 0;
}

/* Transfers lose time side by side, so a link is charged that of the one that it slows most. */
void delays_describe(const Delays *delays, int link, LinkUse *use) {
    const LinkDelays *known = map_get(&delays->by_link, link);
    if (!known)
        return;
    Holdup *holdup = &use->holdup;
    *holdup = known->holdup;
    for (const TrackDelay *delay = known->tracks; delay; delay = delay->next) {
        for (Delay kind = 0; kind < DELAY_COUNT; kind++)
            holdup->lost_s[kind] = greater(holdup->lost_s[kind], delay->lost_s[kind]);
        holdup->victims |= delays_total_s(delay->lost_s) > 0 ? delay->track->path.causes : 0;
    }
}
