#include "sim/network/link_use.h"

#include <math.h>

#include "base/map.h"
#include "base/random.h"

enum { LINKS_KEPT_PER_TIER = MOST_LINKS_LISTED - 1, MOST_LOAD_CHANGES_KEPT = 1 << 20 };

typedef struct TalliedLink {
    LinkUse use;
    int link;  /* in the last network that reported it */
    int alike; /* other links that it stands for */
    LoadChanges changes;
    struct TalliedLink *model; /* the simulated link whose figures it has; mostly itself */
} TalliedLink;

struct LinkTally {
    Arena *arena;
    bool has_epochs;
    Network *network; /* the last to be added */
    const Router *router;
    LIST(TalliedLink *) links; /* with epochs; a single network is read when it is described */
    Map by_name;
    Understudies understudies;
    /* Links inside nodes have room of their own for changes of load, so they take none from others.
     */
    struct History {
        size_t room;
        bool is_cut;
    } inside, outside;
};

LinkTally *link_tally_new(Arena *arena, bool has_epochs) {
    struct History history = {.room = has_epochs ? MOST_LOAD_CHANGES_KEPT : SIZE_MAX};
    LinkTally tally = {arena, has_epochs, .inside = history, .outside = history};
    return arena_copy(arena, &tally, 1, sizeof tally);
}

void link_tally_set_understudies(LinkTally *tally, Understudies understudies) {
    tally->understudies = understudies;
}

static void merge(LinkUse *into, const LinkUse *use) {
    into->bytes += use->bytes;
    into->bytes_per_s = fmax(into->bytes_per_s, use->bytes_per_s);
    into->peak_share = fmax(into->peak_share, use->peak_share);
    into->saturated_s += use->saturated_s;
    into->causes |= use->causes;
    into->neighbours |= use->neighbours;
    Holdup holdup = into->holdup.paused_count > 0 ? into->holdup : use->holdup;
    for (Delay kind = 0; kind < DELAY_COUNT; kind++)
        holdup.lost_s[kind] = into->holdup.lost_s[kind] + use->holdup.lost_s[kind];
    holdup.culprits = into->holdup.culprits | use->holdup.culprits;
    holdup.victims = into->holdup.victims | use->holdup.victims;
    holdup.neighbour = into->holdup.neighbour ? into->holdup.neighbour : use->holdup.neighbour;
    into->holdup = holdup;
}

static void name_paused_links(LinkTally *tally, Holdup *holdup) {
    for (int i = 0; i < holdup->paused_count; i++) {
        int id = holdup->paused[i].link;
        holdup->paused[i].name = router_link_name(tally->router, id, tally->arena);
        holdup->paused[i].ends = router_link_ends(tally->router, id, tally->arena);
    }
}

/* False when it carried nothing. */
static bool read_link(const LinkTally *tally, int id, TalliedLink *link) {
    *link = (TalliedLink){.use = network_link_use(tally->network, id), .link = id, .model = link};
    if (link->use.bytes == 0)
        return false;
    link->alike = router_link(tally->router, id).alike;
    return true;
}

/* Epochs number their links differently, so a link is known from one to the next by its name. */
static TalliedLink *tally_link(LinkTally *tally, int id, Arena *scratch) {
    TalliedLink link;
    if (!read_link(tally, id, &link))
        return NULL;
    network_read_load(tally->network, id, &link.use);
    name_paused_links(tally, &link.use.holdup);
    const char *name = router_link_name(tally->router, id, scratch);
    uint64_t key = random_mix_text(0, name);
    TalliedLink *known = map_get(&tally->by_name, key);
    if (known) {
        merge(&known->use, &link.use);
        known->link = id;
        return known;
    }
    known = arena_copy(tally->arena, &link, 1, sizeof link);
    *LIST_PUSH(tally->arena, &tally->links) = known->model = known;
    known->use.name = arena_printf(tally->arena, "%s", name);
    known->use.ends = router_link_ends(tally->router, id, tally->arena);
    map_put(&tally->by_name, tally->arena, key, known);
    return known;
}

static struct History *history_of(LinkTally *tally, const TalliedLink *link) {
    return link->use.tier >= TIER_NIC ? &tally->outside : &tally->inside;
}

/* Keeps the changes of load in the last network, for those of `links` that are not NULL. */
static void keep_history(LinkTally *tally, TalliedLink *const *links, size_t count) {
    struct History *histories[] = {&tally->inside, &tally->outside};
    Arena *scratch = arena_new();
    for (size_t h = 0; h < COUNT_OF(histories); h++) {
        struct History *history = histories[h];
        LoadChanges **by_link =
            ARENA_ARRAY(scratch, LoadChanges *, network_link_count(tally->network));
        for (size_t i = 0; i < count; i++)
            if (links[i] && history_of(tally, links[i]) == history)
                by_link[links[i]->model->link] = &links[i]->model->changes;
        history->is_cut = history->is_cut || !network_list_changes(tally->network, tally->arena,
                                                                   by_link, &history->room);
    }
    arena_free(scratch);
}

void link_tally_add(LinkTally *tally, Network *network, const Router *router) {
    tally->network = network;
    tally->router = router;
    if (!tally->has_epochs)
        return;
    Arena *scratch = arena_new();
    int count = network_link_count(network);
    network_measure_links(network, NULL);
    TalliedLink **by_id = ARENA_ARRAY(scratch, TalliedLink *, count);
    for (int id = 0; id < count; id++)
        by_id[id] = tally_link(tally, id, scratch);
    keep_history(tally, by_id, count);
    arena_free(scratch);
}

/* The second counts where a fault has lowered its capacity for a while. */
static double busy_s(const TalliedLink *link) {
    return fmax(link->use.bytes / link->use.bytes_per_s, link->use.saturated_s);
}

static double lost_s(const TalliedLink *link) {
    return delays_total_s(link->use.holdup.lost_s);
}

/* Keeps `top`, which ends at a NULL or its length, sorted with the highest score first. False when
 * the link has no place in it. */
static bool rank_link(TalliedLink **top, size_t length, TalliedLink *link,
                      double (*score)(const TalliedLink *)) {
    for (size_t i = 0; i < length && link; i++)
        if (!top[i] || score(link) > score(top[i]) * (1 + 1e-9)) {
            for (size_t j = length - 1; j > i; j--)
                top[j] = top[j - 1];
            top[i] = link;
            return true;
        }
    return false;
}

/* Adds the links that those in `top` stand for, as far as they belong there. */
static void rank_understudies(LinkTally *tally, TalliedLink **top, size_t length,
                              double (*score)(const TalliedLink *)) {
    for (size_t i = 0; i < tally->understudies.alike.count; i++) {
        Understudy understudy = tally->understudies.alike.items[i];
        for (size_t place = 0; place < length && top[place]; place++)
            if (top[place]->link == understudy.shown_link) {
                TalliedLink *link = arena_copy(tally->arena, top[place], 1, sizeof *link);
                link->link = understudy.link;
                link->use.cable = router_link(tally->router, link->link).cable;
                link->use.holdup.paused_count = 0; /* other links feed it */
                rank_link(top, length, link, score);
                break;
            }
    }
}

static const double *load_profile(LoadChanges changes, double bytes_per_s, double time_s,
                                  Arena *arena) {
    /* First the change from each slice to the next, then the running sum. */
    double *profile = ARENA_ARRAY(arena, double, PROFILE_SLICES + 2);
    for (size_t i = 0; i < changes.count; i++) {
        double share = changes.items[i].bytes_per_s / bytes_per_s;
        double place = fmin(changes.items[i].at_s / time_s, 1) * PROFILE_SLICES;
        size_t slice = (size_t)place;
        profile[slice] += share * (1 - (place - (double)slice));
        profile[slice + 1] += share * (place - (double)slice);
    }
    for (size_t slice = 1; slice < PROFILE_SLICES; slice++)
        profile[slice] += profile[slice - 1];
    return profile;
}

static LinkEnds copy_ends(Arena *arena, LinkEnds ends) {
    if (ends.from.name) {
        ends.from.name = arena_printf(arena, "%s", ends.from.name);
        ends.to.name = arena_printf(arena, "%s", ends.to.name);
    }
    return ends;
}

static void name_wired_inputs(LinkTally *tally, int link, Holdup *holdup) {
    for (int i = 0; i < holdup->paused_count; i++)
        for (size_t j = 0; j < tally->understudies.inputs.count; j++) {
            WiredInput input = tally->understudies.inputs.items[j];
            if (input.fed_link == link && input.shown_link == holdup->paused[i].link)
                holdup->paused[i].link = input.link;
        }
    name_paused_links(tally, holdup);
}

/* With all its names in `arena`. */
static LinkUse named_use(LinkTally *tally, const TalliedLink *link, Arena *arena) {
    LinkUse use = link->use;
    if (!tally->has_epochs) {
        use.name = router_link_name(tally->router, link->link, tally->arena);
        use.ends = router_link_ends(tally->router, link->link, tally->arena);
        name_wired_inputs(tally, link->link, &use.holdup);
    }
    use.name = arena_printf(arena, "%s", use.name);
    use.ends = copy_ends(arena, use.ends);
    for (int i = 0; i < use.holdup.paused_count; i++) {
        use.holdup.paused[i].name = arena_printf(arena, "%s", use.holdup.paused[i].name);
        use.holdup.paused[i].ends = copy_ends(arena, use.holdup.paused[i].ends);
    }
    return use;
}

typedef struct {
    TalliedLink *worst[MOST_LINKS_LISTED];
    TalliedLink *by_tier[TIER_COUNT][LINKS_KEPT_PER_TIER];
} Ranking;

/* Adds it to the outcome's totals. True when the ranking now points at it. */
static bool count_link(TalliedLink *link, Ranking *ranking, Outcome *outcome) {
    const LinkUse *use = &link->use;
    TierUse *tier = &outcome->tiers[use->tier];
    int count = 1 + link->alike;
    tier->links += count;
    tier->bytes += count * use->bytes;
    tier->bytes_per_s += count * use->bytes_per_s;
    tier->peak_share = fmax(tier->peak_share, use->peak_share);
    bool is_ranked = rank_link(ranking->by_tier[use->tier], LINKS_KEPT_PER_TIER, link, busy_s);
    if (lost_s(link) > 1e-3 * outcome->time_s) {
        outcome->congested_count += count;
        is_ranked |= rank_link(ranking->worst, MOST_LINKS_LISTED, link, lost_s);
    }
    return is_ranked;
}

static Ranking count_links(LinkTally *tally, Outcome *outcome) {
    Ranking ranking = {0};
    for (size_t i = 0; i < tally->links.count; i++)
        count_link(tally->links.items[i], &ranking, outcome);
    TalliedLink *link = ARENA_NEW(tally->arena, TalliedLink);
    for (int id = 0; !tally->has_epochs && id < network_link_count(tally->network); id++)
        if (read_link(tally, id, link) && count_link(link, &ranking, outcome))
            link = ARENA_NEW(tally->arena, TalliedLink);
    return ranking;
}

/* Following a link's load through time is costly, so it is done for the few that are listed. */
static void measure_ranked(LinkTally *tally, const Ranking *ranking, Outcome *outcome) {
    LIST(TalliedLink *) ranked = {0};
    for (size_t i = 0; i < MOST_LINKS_LISTED && ranking->worst[i]; i++)
        *LIST_PUSH(tally->arena, &ranked) = ranking->worst[i];
    for (Tier tier = 0; tier < TIER_COUNT; tier++)
        for (size_t i = 0; i < LINKS_KEPT_PER_TIER && ranking->by_tier[tier][i]; i++)
            *LIST_PUSH(tally->arena, &ranked) = ranking->by_tier[tier][i];
    bool *chosen = ARENA_ARRAY(tally->arena, bool, network_link_count(tally->network));
    for (size_t i = 0; i < ranked.count; i++)
        chosen[ranked.items[i]->link] = true;
    network_measure_links(tally->network, chosen);
    for (size_t i = 0; i < ranked.count; i++)
        network_read_load(tally->network, ranked.items[i]->link, &ranked.items[i]->use);
    network_find_peaks(tally->network, chosen, outcome->tiers);
}

void link_tally_describe(LinkTally *tally, Arena *arena, Outcome *outcome) {
    Ranking ranking = count_links(tally, outcome);
    if (!tally->has_epochs)
        measure_ranked(tally, &ranking, outcome);
    rank_understudies(tally, ranking.worst, MOST_LINKS_LISTED, lost_s);
    for (size_t i = 0; i < MOST_LINKS_LISTED && ranking.worst[i]; i++)
        *LIST_PUSH(arena, &outcome->congested) = named_use(tally, ranking.worst[i], arena);
    for (Tier tier = 0; tier < TIER_COUNT; tier++)
        rank_understudies(tally, ranking.by_tier[tier], LINKS_KEPT_PER_TIER, busy_s);
    TalliedLink *top[TIER_COUNT * LINKS_KEPT_PER_TIER] = {0};
    for (size_t i = 0; i < COUNT_OF(top); i++)
        rank_link(top, COUNT_OF(top),
                  ranking.by_tier[i / LINKS_KEPT_PER_TIER][i % LINKS_KEPT_PER_TIER], busy_s);
    if (!tally->has_epochs)
        keep_history(tally, top, COUNT_OF(top));
    for (size_t i = 0; i < COUNT_OF(top) && top[i]; i++) {
        LinkUse use = named_use(tally, top[i], arena);
        if (!history_of(tally, top[i])->is_cut)
            use.profile =
                load_profile(top[i]->model->changes, use.bytes_per_s, outcome->time_s, arena);
        *LIST_PUSH(arena, &outcome->links) = use;
    }
}
