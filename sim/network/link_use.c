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
    LIST(TalliedLink *) links;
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

/* Epochs number their links differently, so a link is known from one to the next by its name. */
static TalliedLink *tally_link(LinkTally *tally, int id, Arena *scratch) {
    TalliedLink link = {.use = network_link_use(tally->network, id), .link = id};
    if (link.use.bytes == 0)
        return NULL;
    link.alike = router_link(tally->router, id).alike;
    name_paused_links(tally, &link.use.holdup);
    const char *name = tally->has_epochs ? router_link_name(tally->router, id, scratch) : "";
    uint64_t key = random_mix_text(0, name);
    TalliedLink *known = map_get(&tally->by_name, key);
    if (known) {
        merge(&known->use, &link.use);
        known->link = id;
        return known;
    }
    known = arena_copy(tally->arena, &link, 1, sizeof link);
    *LIST_PUSH(tally->arena, &tally->links) = known->model = known;
    if (tally->has_epochs) {
        known->use.name = arena_printf(tally->arena, "%s", name);
        known->use.ends = router_link_ends(tally->router, id, tally->arena);
        map_put(&tally->by_name, tally->arena, key, known);
    }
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
    Arena *scratch = arena_new();
    int count = network_link_count(network);
    TalliedLink **by_id = ARENA_ARRAY(scratch, TalliedLink *, count);
    tally->network = network;
    tally->router = router;
    for (int id = 0; id < count; id++)
        by_id[id] = tally_link(tally, id, scratch);
    if (tally->has_epochs)
        keep_history(tally, by_id, count);
    arena_free(scratch);
}

static double busy_s(const TalliedLink *link) {
    return fmax(link->use.bytes / link->use.bytes_per_s, link->use.saturated_s);
}

static double lost_s(const TalliedLink *link) {
    return delays_total_s(link->use.holdup.lost_s);
}

/* Keeps `top`, which ends at a NULL or its length, sorted with the highest score first. */
static void rank_link(TalliedLink **top, size_t length, TalliedLink *link,
                      double (*score)(const TalliedLink *)) {
    for (size_t i = 0; i < length && link; i++)
        if (!top[i] || score(link) > score(top[i]) * (1 + 1e-9)) {
            for (size_t j = length - 1; j > i; j--)
                top[j] = top[j - 1];
            top[i] = link;
            return;
        }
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

static void describe_congestion(LinkTally *tally, Arena *arena, Outcome *outcome) {
    TalliedLink *worst[MOST_LINKS_LISTED] = {0};
    for (size_t i = 0; i < tally->links.count; i++)
        if (lost_s(tally->links.items[i]) > 1e-3 * outcome->time_s) {
            outcome->congested_count += 1 + tally->links.items[i]->alike;
            rank_link(worst, COUNT_OF(worst), tally->links.items[i], lost_s);
        }
    rank_understudies(tally, worst, COUNT_OF(worst), lost_s);
    for (size_t i = 0; i < COUNT_OF(worst) && worst[i]; i++)
        *LIST_PUSH(arena, &outcome->congested) = named_use(tally, worst[i], arena);
}

void link_tally_describe(LinkTally *tally, Arena *arena, Outcome *outcome) {
    describe_congestion(tally, arena, outcome);
    TalliedLink *by_tier[TIER_COUNT][LINKS_KEPT_PER_TIER] = {0};
    for (size_t i = 0; i < tally->links.count; i++) {
        const LinkUse *use = &tally->links.items[i]->use;
        TierUse *tier = &outcome->tiers[use->tier];
        int count = 1 + tally->links.items[i]->alike;
        tier->links += count;
        tier->bytes += count * use->bytes;
        tier->bytes_per_s += count * use->bytes_per_s;
        tier->peak_share = fmax(tier->peak_share, use->peak_share);
        rank_link(by_tier[use->tier], LINKS_KEPT_PER_TIER, tally->links.items[i], busy_s);
    }
    for (Tier tier = 0; tier < TIER_COUNT; tier++)
        rank_understudies(tally, by_tier[tier], LINKS_KEPT_PER_TIER, busy_s);
    TalliedLink *top[TIER_COUNT * LINKS_KEPT_PER_TIER] = {0};
    for (size_t i = 0; i < COUNT_OF(top); i++)
        rank_link(top, COUNT_OF(top), by_tier[i / LINKS_KEPT_PER_TIER][i % LINKS_KEPT_PER_TIER],
                  busy_s);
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
