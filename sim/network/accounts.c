#include "sim/network/accounts.h"

#include "sim/network/delays.h"
#include "sim/network/fused_load.h"

enum { MOST_RATE_CHANGES_KEPT = 1 << 20 };
/* How far ahead memory is fetched. */
enum { CHANGES_AHEAD = 3, LINKS_AHEAD = 24 };

typedef struct {
    double at_s;
    const Track *track;
    double change_bytes_per_s;
} RateChange;

typedef struct {
    double bytes_per_s, since_s;
    double saturated_s;
    float peak_bytes_per_s, saturating_bytes_per_s;
} Load;

struct Accounts {
    Arena *arena;
    const Network *network;
    LIST(RateChange) history;
    size_t changes_added; /* to the loads */
    bool history_is_cut;  /* it has lost its beginning */
    LIST(Load) loads;     /* by link */
};

Accounts *accounts_new(Arena *arena, const Network *network) {
    return arena_copy(arena, &(Accounts){.arena = arena, .network = network}, 1, sizeof(Accounts));
}

/* Loads that last no time, between the changes of one instant, do not count. */
static void add_change(Load *loads, RateChange change) {
    const Track *track = change.track;
    for (int i = 0; i < track->crossing_count; i++) {
        if (i + LINKS_AHEAD < track->crossing_count)
            prefetch(&loads[track->crossings[i + LINKS_AHEAD].link], sizeof *loads);
        Load *load = &loads[track->crossings[i].link];
        double lasted_s = change.at_s - load->since_s;
        if (load->bytes_per_s > load->peak_bytes_per_s && lasted_s > 0)
            load->peak_bytes_per_s = (float)load->bytes_per_s;
        load->saturated_s += load->bytes_per_s > load->saturating_bytes_per_s ? lasted_s : 0;
        load->since_s = change.at_s;
        load->bytes_per_s += change.change_bytes_per_s * track->crossings[i].streams;
    }
}

static void prefetch_loads(const Load *loads, const Track *track) {
    for (int i = 0; i < track->crossing_count && i < LINKS_AHEAD; i++)
        prefetch(&loads[track->crossings[i].link], sizeof *loads);
}

static void add_up_history(Accounts *accounts) {
    const Network *network = accounts->network;
    while (accounts->loads.count < network->links.count)
        *LIST_PUSH(accounts->arena, &accounts->loads) = (Load){0};
    if (accounts->changes_added == accounts->history.count)
        return;
    for (size_t id = 0; id < network->links.count; id++)
        accounts->loads.items[id].saturating_bytes_per_s =
            (float)(0.99 * network->links.items[id].capacity_bytes_per_s);
    const RateChange *changes = accounts->history.items;
    for (size_t i = accounts->changes_added; i < accounts->history.count; i++) {
        if (i + 2 * CHANGES_AHEAD < accounts->history.count) {
            prefetch(changes[i + 2 * CHANGES_AHEAD].track, SEND_TRACK_BYTES);
            prefetch_loads(accounts->loads.items, changes[i + CHANGES_AHEAD].track);
        }
        add_change(accounts->loads.items, changes[i]);
    }
    accounts->changes_added = accounts->history.count;
}

void accounts_change_rate(Accounts *accounts, Track *track, double change_bytes_per_s) {
    double now_s = accounts->network->events->now_s;
    if (track->last_change_s == now_s && track->last_change > accounts->changes_added &&
        track->last_change <= accounts->history.count) {
        RateChange *last = &accounts->history.items[track->last_change - 1];
        if (last->track == track && last->at_s == now_s) {
            last->change_bytes_per_s += change_bytes_per_s;
            return;
        }
    }
    if (accounts->history.count == MOST_RATE_CHANGES_KEPT) {
        add_up_history(accounts);
        accounts->history.count = accounts->changes_added = 0;
        accounts->history_is_cut = true;
    }
    *LIST_PUSH(accounts->arena, &accounts->history) =
        (RateChange){now_s, track, change_bytes_per_s};
    track->last_change = accounts->history.count;
    track->last_change_s = now_s;
}

int network_link_count(const Network *network) {
    return (int)network->links.count;
}

/* Those that sent at least a tenth as much over the link as the one that sent most. */
static void name_culprits(const Network *network, const LinkState *link, LinkUse *use) {
    double by_cause[CAUSE_COUNT] = {0}, neighbours_bytes = 0, heaviest_bytes = 0;
    const char *heaviest = NULL;
    for (size_t i = 0; i < link->tracks.count; i++) {
        const Track *track = network->tracks.items[link->tracks.items[i].track];
        const Path *path = &track->path;
        double bytes = track->carried_bytes * link->tracks.items[i].streams;
        for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
            by_cause[cause] += path->causes & 1U << cause ? bytes : 0;
        neighbours_bytes += path->neighbour ? bytes : 0;
        if (path->neighbour && bytes > heaviest_bytes) {
            heaviest_bytes = bytes;
            heaviest = path->neighbour;
        }
    }
    double most_bytes = neighbours_bytes;
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        most_bytes = greater(most_bytes, by_cause[cause]);
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        use->holdup.culprits |= by_cause[cause] > 0.1 * most_bytes ? 1U << cause : 0;
    use->holdup.neighbour = neighbours_bytes > 0.1 * most_bytes ? heaviest : NULL;
}

LinkUse network_link_use(const Network *network, int id) {
    const LinkState *link = &network->links.items[id];
    add_up_history(network->accounts);
    const Load *load = &network->accounts->loads.items[id];
    if (link->tracks.count == 0)
        return (LinkUse){0};
    LinkUse use = {.tier = link->tier,
                   .cable = router_link(network->router, id).cable,
                   .bytes_per_s = link->capacity_bytes_per_s,
                   .peak_share = load->peak_bytes_per_s / (float)link->capacity_bytes_per_s,
                   .saturated_s = load->saturated_s};
    for (size_t i = 0; i < link->tracks.count; i++) {
        const Track *track = network->tracks.items[link->tracks.items[i].track];
        double streams = link->tracks.items[i].streams;
        double alone_share = track->unwatched_bytes_per_s * streams / use.bytes_per_s;
        use.bytes += track->carried_bytes * streams;
        use.peak_share = greater(use.peak_share, alone_share);
        use.saturated_s += alone_share > 0.99 ? track->unwatched_s : 0;
        use.causes |= track->path.causes;
        use.neighbours |= track->path.neighbour && track->carried_bytes > 0;
    }
    if (network->delays)
        delays_describe(network->delays, id, &use);
    if (delays_total_s(use.holdup.lost_s) > 0)
        name_culprits(network, link, &use);
    /* A job's transfers that take turns at their own NIC have not reached the network yet. */
    if (link->limits_senders && !use.holdup.neighbour)
        use.holdup = (Holdup){0};
    return use;
}

typedef LIST(Crossing) Crossings;

/* By track: its crossings of the links that have a list. */
static Map listed_crossings(Network *network, LoadChanges *const *by_link) {
    Map by_track = {0};
    for (int id = 0; id < (int)network->links.count; id++)
        for (size_t i = 0; by_link[id] && i < network->links.items[id].tracks.count; i++) {
            TrackOnLink on = network->links.items[id].tracks.items[i];
            Crossings *crossings = map_get(&by_track, on.track);
            if (!crossings) {
                crossings = ARENA_NEW(network->arena, Crossings);
                map_put(&by_track, network->arena, on.track, crossings);
            }
            *LIST_PUSH(network->arena, crossings) = (Crossing){id, on.streams};
        }
    return by_track;
}

static bool list_fused(const Network *network, const LinkState *link, Arena *arena,
                       LoadChanges *changes, size_t *room) {
    for (size_t i = 0; i < link->tracks.count; i++) {
        TrackOnLink on = link->tracks.items[i];
        const struct FusedLoad *fused = network->tracks.items[on.track]->fused;
        size_t before = changes->count;
        if (!fused)
            continue;
        if (*room <= FUSED_SLICES)
            return false;
        fused_load_list(fused, on.streams, arena, changes);
        *room -= changes->count - before;
    }
    return true;
}

bool network_list_changes(Network *network, Arena *arena, LoadChanges *const *by_link,
                          size_t *room) {
    if (network->accounts->history_is_cut)
        return false;
    for (size_t id = 0; id < network->links.count; id++)
        if (by_link[id] &&
            !list_fused(network, &network->links.items[id], arena, by_link[id], room))
            return false;
    Map by_track = listed_crossings(network, by_link);
    for (size_t i = 0; i < network->accounts->history.count; i++) {
        const RateChange *change = &network->accounts->history.items[i];
        const Crossings *crossings = map_get(&by_track, change->track->number);
        for (size_t j = 0; crossings && j < crossings->count; j++, --*room) {
            if (*room == 0)
                return false;
            *LIST_PUSH(arena, by_link[crossings->items[j].link]) = (LoadChange){
                change->at_s, change->change_bytes_per_s * crossings->items[j].streams};
        }
    }
    return true;
}
