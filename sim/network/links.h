/* Which flows are on which links. Most links are never offered more than they carry, and so can
 * hold nothing back. Of those, one number is kept. The others are busy: they list their flows, and
 * are all that a change of rate has to look at. */
#pragma once

#include "sim/network/state.h"

double link_capacity(const Network *network, const Link *link);
/* Does nothing to a link that was added before. */
const LinkState *links_add(Network *network, int id, const Link *link);
/* With room for this many crossings. */
Track *track_new(Arena *arena, size_t crossing_count);
/* The links of its crossings must have been added. */
void links_add_track(Network *network, Track *track);

/* Puts the flow on its track and its links. True when a link may have no room for it. */
bool links_put_on(Network *network, Flow *flow);
void links_take_off(Network *network, const Flow *flow);

/* A link is busy while it has a pin, whatever it is offered. */
void links_pin(Network *network, int id);
void links_unpin(Network *network, int id);
/* Lets links cease to be busy. Rates must be settled. */
void links_calm(Network *network);

static inline void prefetch_busy_links(const Network *network, const Track *track, size_t bytes) {
    FOR_CROSSINGS (track, CROSSINGS_BUSY, crossing)
        prefetch(&network->links.items[crossing->link], bytes);
}

/* What it takes to pin a link, or to put a flow on it. */
static inline void prefetch_link_lists(const LinkState *link) {
    prefetch(link->flows.items, sizeof *link->flows.items);
    if (!link->is_busy)
        prefetch(link->tracks.items, link->tracks.count * sizeof *link->tracks.items);
}

/* The highest fair rate on a busy link. Only for use within network_settle, once those are set. */
double link_fastest_rate(const Network *network, LinkState *link);

/* Call it when a busy link's load has changed. */
static inline void link_note_change(Network *network, int id) {
    LinkState *link = &network->links.items[id];
    if (!network->pauses || !link_is_tight(network, link) || link->has_changed)
        return;
    link->has_changed = true;
    *LIST_PUSH(network->arena, &network->changed_tight) = id;
}

/* What a link carries when this much arrives at it. */
double link_carried_rate(const Network *network, const LinkState *link, double offered_bytes_per_s);

/* What the fair rates leave of that, on a busy link. */
static inline double link_spare_rate(const Network *network, const LinkState *link) {
    if (!network->has_stated_losses)
        return link->spare_bytes_per_s;
    return link->spare_bytes_per_s - link->capacity_bytes_per_s +
           link_carried_rate(network, link, link->demand_bytes_per_s);
}

/* Whether all its streams could be this much faster, as far as their other limits let them. */
static inline bool link_has_room_for(const Network *network, const LinkState *link,
                                     double gain_bytes_per_s) {
    return link_spare_rate(network, link) >= gain_bytes_per_s * link->streams ||
           !link_is_crowded(link);
}
