#include "sim/network/delays.h"

#include "base/map.h"
#include "base/random.h"

const char *const delay_names[] = {"sharing", "pauses", "rate_cuts", "queues", NULL};

/* What one link has cost the flows of one track. */
typedef struct TrackDelay {
    int link;
    Holdup *holdup;
    double lost_s[DELAY_COUNT];
} TrackDelay;

struct Delays {
    Arena *arena;
    Map by_track_and_link; /* of TrackDelay */
    Map by_link;           /* of Holdup */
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

static void note_paused(Holdup *holdup, int link) {
    for (int i = 0; i < holdup->paused_count; i++)
        if (holdup->paused[i].link == link)
            return;
    if (holdup->paused_count < PAUSED_LINKS_KEPT)
        holdup->paused[holdup->paused_count++].link = link;
}

static TrackDelay *track_delay(Delays *delays, Track *track, int link) {
    if (track->last_delay && track->last_delay->link == link)
        return track->last_delay;
    TrackDelay *delay =
        entry(delays, &delays->by_track_and_link, random_mix(track->number, link), sizeof *delay);
    if (!delay->holdup)
        *delay =
            (TrackDelay){link, .holdup = entry(delays, &delays->by_link, link, sizeof(Holdup))};
    track->last_delay = delay;
    return delay;
}

/* Transfers lose time side by side, so a link is charged that of the one that it slows most. */
void delays_add(Delays *delays, Flow *flow, Delay kind, int link, double seconds) {
    if (link < 0 || seconds <= 0 || flow->track->path.neighbour)
        return;
    TrackDelay *delay = track_delay(delays, flow->track, link);
    double *lost_s = delay->lost_s;
    Holdup *holdup = delay->holdup;
    flow->lost_s[kind] += seconds;
    lost_s[kind] += seconds;
    holdup->lost_s[kind] = greater(holdup->lost_s[kind], lost_s[kind]);
    holdup->victims |= flow->track->path.causes;
    if (kind == DELAY_PAUSES && flow->pause.link == link)
        note_paused(holdup, flow->paused_link);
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
    double elapsed_s = flow->network->events->now_s - flow->since_s;
    for (Delay kind = 0; kind < DELAY_COUNT; kind++)
        if (flow->slowed[kind].share > 0)
            delays_add(delays, flow, kind, flow->slowed[kind].link,
                       flow->slowed[kind].share * elapsed_s);
    if (bytes_per_s == 0) /* it has stopped */
        return;
    double offered = flow->offered_bytes_per_s, fair = greater(flow->fair_bytes_per_s, bytes_per_s);
    bool is_cut = !is_below(flow->fair_bytes_per_s, flow->cut.bytes_per_s);
    double uncut = is_cut ? greater(fair, flow->uncut_bytes_per_s) : fair;
    flow->slowed[DELAY_SHARING] =
        slowing(flow, bytes_per_s, offered, uncut, is_cut ? flow->cut.link : flow_holder(flow));
    flow->slowed[DELAY_CUTS] = slowing(flow, bytes_per_s, uncut, fair, flow->cut.link);
    flow->slowed[DELAY_PAUSES] =
        slowing(flow, bytes_per_s, fair, bytes_per_s,
                flow->pause.link >= 0 ? flow->pause.link : flow->port_share.link);
}

void delays_describe(const Delays *delays, int link, LinkUse *use) {
    const Holdup *holdup = map_get(&delays->by_link, link);
    if (holdup)
        use->holdup = *holdup;
}
