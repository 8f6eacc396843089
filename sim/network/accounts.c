#include "sim/network/accounts.h"

#include "sim/network/delays.h"
#include "sim/network/fused_load.h"

/* A large network keeps more, since adding them up for all its links is costly. */
enum { FEWEST_CHANGES_KEPT = 1 << 20, MOST_CHANGES_KEPT = 4 << 20, CHANGES_KEPT_PER_LINK = 128 };
/* How far ahead memory is fetched. */
enum { CHANGES_AHEAD = 3, LINKS_AHEAD = 24 };

typedef struct {
    double at_s;
    float bytes_per_s; /* of all its flows, from then on */
    int track;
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
    bool history_is_cut;     /* it has lost its beginning, which is in the loads of all links */
    LIST(float) first_rates; /* by track, where the history begins */
    LIST(Load) loads;        /* by link */
};

Accounts *accounts_new(Arena *arena, const Network *network) {
    return arena_copy(arena, &(Accounts){.arena = arena, .network = network}, 1, sizeof(Accounts));
}

/* A track, for going through the history. */
typedef struct {
    LIST(Crossing) crossings; /* of the chosen links */
    double bytes_per_s;
} Replayed;

/* By track. `chosen` is by link, or NULL for all. */
static Replayed *begin_replay(const Accounts *accounts, const bool *chosen, Arena *arena) {
    const Network *network = accounts->network;
    Replayed *tracks = ARENA_ARRAY(arena, Replayed, network->tracks.count);
    for (size_t i = 0; i < accounts->first_rates.count; i++)
        tracks[i].bytes_per_s = accounts->first_rates.items[i];
    for (size_t i = 0; !chosen && i < network->tracks.count; i++) {
        tracks[i].crossings.items = network->tracks.items[i]->crossings;
        tracks[i].crossings.count = network->tracks.items[i]->crossing_count;
    }
    for (int id = 0; chosen && id < (int)network->links.count; id++)
        for (size_t i = 0; chosen[id] && i < network->links.items[id].tracks.count; i++) {
            TrackOnLink on = network->links.items[id].tracks.items[i];
            *LIST_PUSH(arena, &tracks[on.track].crossings) = (Crossing){id, on.streams};
        }
    return tracks;
}

/* Returns by how much the rate rises. */
static double replay(Replayed *track, const RateChange *change) {
    double rise = change->bytes_per_s - track->bytes_per_s;
    track->bytes_per_s = change->bytes_per_s;
    return rise;
}

/* Loads that last no time, between the changes of one instant, do not count. */
static void add_change(Load *loads, const Replayed *track, double at_s, double rise_bytes_per_s) {
    const Crossing *crossings = track->crossings.items;
    for (size_t i = 0; i < track->crossings.count; i++) {
        if (i + LINKS_AHEAD < track->crossings.count)
            prefetch(&loads[crossings[i + LINKS_AHEAD].link], sizeof *loads);
        Load *load = &loads[crossings[i].link];
        double lasted_s = at_s - load->since_s;
        if (load->bytes_per_s > load->peak_bytes_per_s && lasted_s > 0)
            load->peak_bytes_per_s = (float)load->bytes_per_s;
        load->saturated_s += load->bytes_per_s > load->saturating_bytes_per_s ? lasted_s : 0;
        load->since_s = at_s;
        load->bytes_per_s += rise_bytes_per_s * crossings[i].streams;
    }
}

static void prefetch_loads(const Load *loads, const Replayed *track) {
    for (size_t i = 0; i < track->crossings.count && i < LINKS_AHEAD; i++)
        prefetch(&loads[track->crossings.items[i].link], sizeof *loads);
}

static void add_up_history(Accounts *accounts, Replayed *tracks) {
    const Network *network = accounts->network;
    while (accounts->loads.count < network->links.count)
        *LIST_PUSH(accounts->arena, &accounts->loads) = (Load){0};
    for (size_t id = 0; id < network->links.count; id++)
        accounts->loads.items[id].saturating_bytes_per_s =
            (float)(0.99 * network->links.items[id].capacity_bytes_per_s);
    const RateChange *changes = accounts->history.items;
    for (size_t i = 0; i < accounts->history.count; i++) {
        if (i + 2 * CHANGES_AHEAD < accounts->history.count) {
            prefetch(tracks[changes[i + 2 * CHANGES_AHEAD].track].crossings.items,
                     sizeof(Crossing));
            prefetch_loads(accounts->loads.items, &tracks[changes[i + CHANGES_AHEAD].track]);
        }
        Replayed *track = &tracks[changes[i].track];
        add_change(accounts->loads.items, track, changes[i].at_s, replay(track, &changes[i]));
    }
}

static bool history_is_full(const Accounts *accounts) {
    size_t count = accounts->history.count;
    return count == MOST_CHANGES_KEPT ||
           (count >= FEWEST_CHANGES_KEPT &&
            count >= CHANGES_KEPT_PER_LINK * accounts->network->links.count);
}

static void cut_history(Accounts *accounts) {
    Arena *scratch = arena_new();
    Replayed *tracks = begin_replay(accounts, NULL, scratch);
    add_up_history(accounts, tracks);
    accounts->history.count = accounts->first_rates.count = 0;
    for (size_t i = 0; i < accounts->network->tracks.count; i++)
        *LIST_PUSH(accounts->arena, &accounts->first_rates) = (float)tracks[i].bytes_per_s;
    accounts->history_is_cut = true;
    arena_free(scratch);
}

void accounts_change_rate(Accounts *accounts, Track *track, double change_bytes_per_s) {
    track->bytes_per_s += change_bytes_per_s;
    RateChange change = {accounts->network->events->now_s, (float)track->bytes_per_s,
                         track->number};
    track->highest_bytes_per_s = greater(track->highest_bytes_per_s, change.bytes_per_s);
    if (track->last_change_s == change.at_s && track->last_change > 0 &&
        track->last_change <= accounts->history.count) {
        RateChange *last = &accounts->history.items[track->last_change - 1];
        if (last->track == change.track && last->at_s == change.at_s) {
            *last = change;
            return;
        }
    }
    if (history_is_full(accounts))
        cut_history(accounts);
    *LIST_PUSH(accounts->arena, &accounts->history) = change;
    track->last_change = accounts->history.count;
    track->last_change_s = change.at_s;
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
    if (link->tracks.count == 0)
        return (LinkUse){0};
    LinkUse use = {
        .tier = link->tier, .cable = link->cable, .bytes_per_s = link->capacity_bytes_per_s};
    for (size_t i = 0; i < link->tracks.count; i++) {
        const Track *track = network->tracks.items[link->tracks.items[i].track];
        use.bytes += track->carried_bytes * link->tracks.items[i].streams;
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

void network_measure_links(Network *network, const bool *chosen) {
    Arena *scratch = arena_new();
    add_up_history(network->accounts, begin_replay(network->accounts, chosen, scratch));
    arena_free(scratch);
}

void network_read_load(const Network *network, int id, LinkUse *use) {
    const LinkState *link = &network->links.items[id];
    const Load *load = &network->accounts->loads.items[id];
    use->peak_share = load->peak_bytes_per_s / (float)link->capacity_bytes_per_s;
    use->saturated_s = load->saturated_s;
    for (size_t i = 0; i < link->tracks.count; i++) {
        const Track *track = network->tracks.items[link->tracks.items[i].track];
        double alone_share = track->unwatched_bytes_per_s * link->tracks.items[i].streams /
                             link->capacity_bytes_per_s;
        use->peak_share = greater(use->peak_share, alone_share);
        use->saturated_s += alone_share > 0.99 ? track->unwatched_s : 0;
    }
}

/* No link carries more than all of its capacity. */
static bool may_exceed(const Network *network, const LinkState *link, double share) {
    double flows_bytes_per_s = 0, lone_bytes_per_s = 0;
    share *= 1 + 1e-6;
    for (size_t i = 0; share < 1 && i < link->tracks.count; i++) {
        TrackOnLink on = link->tracks.items[i];
        const Track *track = network->tracks.items[on.track];
        flows_bytes_per_s += track->highest_bytes_per_s * on.streams;
        lone_bytes_per_s = greater(lone_bytes_per_s, track->unwatched_bytes_per_s * on.streams);
    }
    return greater(flows_bytes_per_s, lone_bytes_per_s) > share * link->capacity_bytes_per_s;
}

static void raise_peaks(const Network *network, const bool *measured, TierUse *tiers) {
    for (int id = 0; id < (int)network->links.count; id++) {
        if (!measured[id])
            continue;
        LinkUse use;
        network_read_load(network, id, &use);
        TierUse *tier = &tiers[network->links.items[id].tier];
        tier->peak_share = greater(tier->peak_share, use.peak_share);
    }
}

void network_find_peaks(Network *network, const bool *measured, TierUse *tiers) {
    raise_peaks(network, measured, tiers);
    bool *rivals = ARENA_ARRAY(network->arena, bool, network->links.count), has_rival = false;
    for (size_t id = 0; id < network->links.count; id++) {
        const LinkState *link = &network->links.items[id];
        rivals[id] = !measured[id] && may_exceed(network, link, tiers[link->tier].peak_share);
        has_rival |= rivals[id];
    }
    if (!has_rival)
        return;
    network_measure_links(network, rivals);
    raise_peaks(network, rivals, tiers);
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

static bool list_history(const Accounts *accounts, Replayed *tracks, Arena *arena,
                         LoadChanges *const *by_link, size_t *room) {
    for (size_t i = 0; i < accounts->history.count; i++) {
        const RateChange *change = &accounts->history.items[i];
        Replayed *track = &tracks[change->track];
        double rise_bytes_per_s = replay(track, change);
        for (size_t j = 0; j < track->crossings.count; j++, --*room) {
            Crossing crossing = track->crossings.items[j];
            if (*room == 0)
                return false;
            *LIST_PUSH(arena, by_link[crossing.link]) =
                (LoadChange){change->at_s, rise_bytes_per_s * crossing.streams};
        }
    }
    return true;
}

bool network_list_changes(Network *network, Arena *arena, LoadChanges *const *by_link,
                          size_t *room) {
    Accounts *accounts = network->accounts;
    Arena *scratch = arena_new();
    bool *chosen = ARENA_ARRAY(scratch, bool, network->links.count);
    bool is_whole = !accounts->history_is_cut;
    for (size_t id = 0; is_whole && id < network->links.count; id++) {
        chosen[id] = by_link[id] != NULL;
        is_whole =
            !chosen[id] || list_fused(network, &network->links.items[id], arena, by_link[id], room);
    }
    is_whole = is_whole && list_history(accounts, begin_replay(accounts, chosen, scratch), arena,
                                        by_link, room);
    arena_free(scratch);
    return is_whole;
}
