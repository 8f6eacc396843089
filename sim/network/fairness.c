#include "sim/network/fairness.h"

#include <math.h>

#include "sim/network/links.h"

/* Looking at this many links takes as long as finding one flow's share of one. */
enum { LOOKS_PER_SHARE = 16 };

struct Fairness {
    Arena *arena;
    Network *network;
    LIST(Flow *) unsettled;
    LIST(int) relieved;

    /* The present question. Its members are all the flows on its links. Those that are not
     * unsettled may not speed up, as links outside it hold them. */
    size_t link_count;
    LIST(Flow *) members;
    LIST(double) limits; /* by member */
    LIST(Flow *) unexamined;
    LIST(int) suspects; /* links that were overfull when last seen */
    LIST(Term) terms;
};

Fairness *fairness_new(Arena *arena, Network *network) {
    return arena_copy(arena, &(Fairness){.arena = arena, .network = network}, 1, sizeof(Fairness));
}

void fairness_unsettle(Fairness *fairness, Flow *flow) {
    if (!flow->unsettled)
        *LIST_PUSH(fairness->arena, &fairness->unsettled) = flow;
    flow->unsettled = true;
}

void fairness_relieve(Fairness *fairness, int id) {
    LinkState *link = &fairness->network->links.items[id];
    if (!link->is_relieved)
        *LIST_PUSH(fairness->arena, &fairness->relieved) = id;
    link->is_relieved = true;
}

static void set_bottleneck(Network *network, Flow *flow, int link) {
    if (flow->bottleneck >= 0)
        network->links.items[flow->bottleneck].held_count--;
    if (link >= 0)
        network->links.items[link].held_count++;
    flow->bottleneck = link;
}

void fairness_release(Fairness *fairness, Flow *flow) {
    flow->unsettled = false;
    set_bottleneck(fairness->network, flow, -1);
}

/* Stated pauses break max-min fairness, so under them any flow on a link may follow it. */
static bool follows_link(const Flow *flow, int id) {
    return flow->bottleneck == id || flow->network->options.congestion.pause_spread > 0;
}

static void enlist(Fairness *fairness, Flow *flow) {
    if (flow->visit == fairness->network->visit)
        return;
    flow->visit = fairness->network->visit;
    flow->member = (int)fairness->members.count;
    flow->is_examined = false;
    *LIST_PUSH(fairness->arena, &fairness->members) = flow;
    *LIST_PUSH(fairness->arena, &fairness->limits) = flow->fair_bytes_per_s;
}

static void set_loose(Fairness *fairness, Flow *flow) {
    if (flow->is_examined)
        return;
    flow->unsettled = flow->is_examined = true;
    prefetch(flow->track, SEND_TRACK_BYTES);
    fairness->limits.items[flow->member] = flow->alone_bytes_per_s;
    *LIST_PUSH(fairness->arena, &fairness->unexamined) = flow;
}

static void add_link(Fairness *fairness, int id) {
    Network *network = fairness->network;
    LinkState *link = &network->links.items[id];
    if (link->visit == network->visit || !link_is_crowded(link))
        return;
    link->visit = network->visit;
    fairness->link_count++;
    fairness->terms.count = 0;
    FOR_FLOWS_ON (link, on)
        prefetch(on->flow, offsetof(Flow, recovery_s));
    FOR_FLOWS_ON (link, on) {
        enlist(fairness, on->flow);
        if (on->flow->unsettled || follows_link(on->flow, id))
            set_loose(fairness, on->flow);
        *LIST_PUSH(fairness->arena, &fairness->terms) = (Term){on->flow->member, on->streams};
    }
    network->events->shares_found += fairness->terms.count;
    sharing_constrain(network->sharing,
                      &(Constraint){id, link->tier,
                                    link_carried_rate(network, link, link->demand_bytes_per_s),
                                    fairness->terms.items, fairness->terms.count});
}

/* Of the links seen so far: the most overfull, or else the one that a flow would fill first. */
typedef struct {
    int link;
    double excess;           /* as a share of its capacity */
    double gain_bytes_per_s; /* that the flow has room for */
} Tightest;

/* In a tie the lower tier stands, so that the fabric is not blamed for what a NIC does. */
static void compare_link(const LinkState *links, Crossing crossing, Tightest *tightest) {
    const LinkState *link = &links[crossing.link];
    bool is_lower = tightest->link >= 0 && link->tier < links[tightest->link].tier;
    double margin = is_lower ? -1e-6 : 1e-6;
    if (link_is_overfull(link)) {
        double excess = -link->spare_bytes_per_s / link->capacity_bytes_per_s;
        if (excess > tightest->excess + margin)
            *tightest = (Tightest){crossing.link, excess, 0};
    } else if (tightest->excess == 0) {
        double spare = link->spare_bytes_per_s + margin * link->capacity_bytes_per_s;
        if (spare < tightest->gain_bytes_per_s * crossing.streams)
            *tightest = (Tightest){crossing.link, 0, link->spare_bytes_per_s / crossing.streams};
    }
}

static void examine(Fairness *fairness, const Flow *flow, bool was_slowed) {
    const Network *network = fairness->network;
    Tightest tightest = {
        -1, 0, was_slowed ? 0 : greater(0, flow->alone_bytes_per_s - flow->booked_bytes_per_s)};
    size_t looks = 0;
    prefetch(flow->track->ties, CACHE_LINE_BYTES);
    prefetch_busy_links(network, flow->track, LINK_SUMS_BYTES);
    FOR_CROSSINGS (flow->track, CROSSINGS_BUSY, crossing) {
        const LinkState *link = &network->links.items[crossing->link];
        looks++;
        if (link->held_count > 0 || network->has_stated_losses)
            add_link(fairness, crossing->link);
        if (link->spare_bytes_per_s >
                tightest.gain_bytes_per_s * crossing->streams + 1e-6 * link->capacity_bytes_per_s ||
            !link_is_crowded(link))
            continue;
        compare_link(network->links.items, *crossing, &tightest);
        if (link_is_overfull(link))
            *LIST_PUSH(fairness->arena, &fairness->suspects) = crossing->link;
    }
    network->events->shares_found += looks / LOOKS_PER_SHARE;
    if (tightest.link >= 0)
        add_link(fairness, tightest.link);
}

/* Examining a flow may set others loose; the first `slowed_count` are known to lose rate. */
static void examine_all(Fairness *fairness, size_t slowed_count) {
    for (size_t i = 0; i < fairness->unexamined.count; i++)
        examine(fairness, fairness->unexamined.items[i], i < slowed_count);
    fairness->unexamined.count = 0;
}

static void book(Fairness *fairness, Flow *flow, double bytes_per_s) {
    LinkState *links = fairness->network->links.items;
    double rise = bytes_per_s - flow->booked_bytes_per_s;
    flow->booked_bytes_per_s = bytes_per_s;
    FOR_CROSSINGS (flow->track, CROSSINGS_BUSY, crossing) {
        LinkState *link = &links[crossing->link];
        link->spare_bytes_per_s -= rise * crossing->streams;
        link_note_change(fairness->network, crossing->link);
        if (rise > 0 && link_is_overfull(link))
            *LIST_PUSH(fairness->arena, &fairness->suspects) = crossing->link;
    }
}

/* Books an answer, and widens the question by what that shows. False when it is wide enough. */
static bool try_answer(Fairness *fairness, const Share *shares) {
    for (size_t i = 0; i < fairness->members.count; i++) {
        Flow *flow = fairness->members.items[i];
        if (!flow->unsettled && is_below(shares[i].bytes_per_s, flow->fair_bytes_per_s))
            set_loose(fairness, flow);
        bool differs = fabs(shares[i].bytes_per_s - flow->booked_bytes_per_s) >
                       1e-12 * flow->booked_bytes_per_s;
        if (flow->unsettled && differs)
            book(fairness, flow, shares[i].bytes_per_s);
    }
    size_t link_count = fairness->link_count, slowed_count = fairness->unexamined.count;
    for (size_t i = 0; i < fairness->suspects.count; i++)
        if (link_is_overfull(&fairness->network->links.items[fairness->suspects.items[i]]))
            add_link(fairness, fairness->suspects.items[i]);
    fairness->suspects.count = 0;
    examine_all(fairness, slowed_count);
    return fairness->link_count > link_count;
}

static void settle(Fairness *fairness, Flow *seed) {
    Network *network = fairness->network;
    network->visit++;
    fairness->members.count = fairness->limits.count = fairness->suspects.count = 0;
    sharing_begin(network->sharing);
    enlist(fairness, seed);
    set_loose(fairness, seed);
    examine_all(fairness, 0);
    const Share *shares;
    do
        shares = sharing_solve(network->sharing, fairness->limits.items, fairness->limits.count);
    while (try_answer(fairness, shares));
    for (size_t i = 0; i < fairness->members.count; i++) {
        Flow *flow = fairness->members.items[i];
        if (!flow->unsettled)
            continue;
        flow->unsettled = false;
        bool is_held = is_below(flow->booked_bytes_per_s, flow->alone_bytes_per_s);
        set_bottleneck(network, flow, is_held ? shares[i].link : -1);
        flow_set_fair_rate(flow, flow->booked_bytes_per_s);
    }
}

void fairness_settle(Fairness *fairness) {
    for (size_t i = 0; i < fairness->relieved.count; i++) {
        int id = fairness->relieved.items[i];
        LinkState *link = &fairness->network->links.items[id];
        link->is_relieved = false;
        FOR_FLOWS_ON (link, on)
            if (follows_link(on->flow, id))
                fairness_unsettle(fairness, on->flow);
    }
    for (size_t i = 0; i < fairness->unsettled.count; i++)
        if (fairness->unsettled.items[i]->unsettled)
            settle(fairness, fairness->unsettled.items[i]);
    fairness->unsettled.count = fairness->relieved.count = 0;
}
