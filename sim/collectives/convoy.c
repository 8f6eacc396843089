#include "sim/collectives/convoy.h"

#include "sim/collectives/communicator.h"

static const int *gpus_of(Arena *arena, const PlacedGroups *placed, int index) {
    Group group = placed->groups[index];
    int *gpus = ARENA_ARRAY(arena, int, group.count);
    for (int i = 0; i < group.count; i++)
        gpus[i] = placed->rank_gpus[group.ranks[i]];
    return gpus;
}

/* A group is keyed by its own GPUs, so that it hashes alike however the ranks are folded. */
static uint64_t key_of(const int *gpus, int count) {
    return (uint64_t)gpus[0] << 32 | (uint64_t)count;
}

static Communicator *open_group(Arena *arena, Router *router, const Tuning *tuning,
                                const PlacedGroups *placed, int index) {
    const int *gpus = gpus_of(arena, placed, index);
    int count = placed->groups[index].count;
    Communicator *communicator =
        communicator_new(arena, router, tuning, gpus, count, key_of(gpus, count));
    if (placed->paired_nics)
        communicator_pair_nics(communicator);
    return communicator;
}

static Convoy *convoy_shaped_like(const Convoys *convoys, const Communicator *communicator) {
    for (size_t i = 0; i < convoys->count; i++)
        if (communicators_plan_alike(convoys->items[i].first, communicator))
            return &convoys->items[i];
    return NULL;
}

Convoys convoys_form(Arena *arena, Router *router, const Tuning *tuning, const PlacedGroups *placed,
                     bool together) {
    Arena *scratch = arena_new();
    Convoys convoys = {0};
    for (int i = 0; i < placed->count; i++) {
        arena_clear(scratch);
        Convoy *convoy =
            together && i > 0
                ? convoy_shaped_like(&convoys, open_group(scratch, router, tuning, placed, i))
                : NULL;
        if (convoy)
            *LIST_PUSH(arena, &convoy->others) = i;
        else
            *LIST_PUSH(arena, &convoys) =
                (Convoy){open_group(arena, router, tuning, placed, i), .placed = placed};
    }
    arena_free(scratch);
    return convoys;
}

bool convoy_route(const Convoy *convoy, CollectiveKind kind, int pattern, Router *router,
                  LinkLoads *loads, int cut_gpus[2]) {
    bool is_joined = collective_route(convoy->first, kind, pattern, router, loads, cut_gpus);
    Arena *scratch = arena_new();
    for (size_t i = 0; is_joined && i < convoy->others.count; i++) {
        arena_clear(scratch);
        const int *gpus = gpus_of(scratch, convoy->placed, convoy->others.items[i]);
        Communicator other = communicator_moved(scratch, convoy->first, gpus,
                                                key_of(gpus, convoy->first->shape.ranks));
        is_joined = collective_route(&other, kind, pattern, router, loads, cut_gpus);
    }
    arena_free(scratch);
    return is_joined;
}

int convoy_route_number(CollectiveKind kind, int pattern) {
    bool goes_round = pattern == PATTERN_RING && kind != COLLECTIVE_BROADCAST;
    if (goes_round || pattern == PATTERN_PAT)
        kind = COLLECTIVE_ALL_GATHER;
    return pattern * COLLECTIVE_KIND_COUNT + (int)kind;
}
