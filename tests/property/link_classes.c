/* The few links that stand for a fabric carry all that it does, and meet all that its links meet.
 */
#include "sim/network/link_classes.h"

#include <math.h>

#include "base/random.h"
#include "tests/support/check.h"
#include "tests/support/fabrics.h"

enum { PATHS = 3, NODE_GPUS = 8 };

/* Every GPU of a range sends to the one `distance` after it, round the range. */
typedef struct {
    int first, count, distance;
} Shift;

typedef struct {
    Router *router;
    LinkLoads whole[PATHS];
    Turns turns[PATHS];
    PickedLinks picked;
    LinkLoads shown[PATHS];
    int picked_count;
} Folded;

static void route_shift(Router *router, Shift shift, LinkLoads *loads) {
    for (int i = 0; i < shift.count; i++)
        assert_true(add_stream(router, shift.first + i,
                               shift.first + (i + shift.distance) % shift.count, loads));
}

static Folded *fold(Arena *arena, const char *platform, int gpus, const Shift shifts[PATHS]) {
    Folded *folded = ARENA_NEW(arena, Folded);
    folded->router = router_new(arena, must_build(arena, platform, gpus), &(RouterOptions){0});
    LinkClasses *classes = link_classes_new(
        arena, &(ClassOptions){folded->router, ARENA_ARRAY(arena, int, gpus), true, 1});
    for (int path = 0; path < PATHS; path++) {
        route_shift(folded->router, shifts[path], link_classes_open_path(classes));
        link_classes_close_path(classes);
        folded->whole[path].arena = folded->shown[path].arena = folded->turns[path].arena = arena;
        route_shift(folded->router, shifts[path], &folded->whole[path]);
        route_shift(folded->router, shifts[path],
                    &(LinkLoads){.arena = arena, .turns = &folded->turns[path]});
    }
    folded->picked = link_classes_pick(classes, arena);
    for (int path = 0; path < PATHS; path++) {
        LinkLoads *shown = &folded->shown[path];
        picked_path_load(&folded->picked.paths[path], shown);
        for (size_t i = 0; i < shown->links.count; i++)
            folded->picked_count = (int)fmax(folded->picked_count, shown->links.items[i] + 1);
    }
    return folded;
}

/* A hash of a link's capacity and of each path's load on it. */
static uint64_t lot_of(const Router *router, const LinkLoads loads[PATHS], int link) {
    double values[PATHS + 1] = {router_link(router, link).bytes_per_s};
    for (int path = 0; path < PATHS; path++)
        values[path + 1] = (size_t)link < loads[path].capacity ? loads[path].streams[link] : 0;
    return random_mix_bytes(router_link(router, link).tier, values, sizeof values);
}

static uint64_t lot_of_turn(const Router *router, const LinkLoads loads[PATHS], const Turn *turn) {
    uint64_t ends =
        random_mix(lot_of(router, loads, turn->from_link), lot_of(router, loads, turn->to_link));
    return random_mix_bytes(ends, &turn->streams, sizeof turn->streams);
}

/* Sums of hashes are equal when the same things come as often. */
static void check_path(const Folded *folded, int path) {
    const Router *shown = folded->picked.router;
    uint64_t links = 0, turns = 0;
    for (size_t i = 0; i < folded->whole[path].links.count; i++)
        links += lot_of(folded->router, folded->whole, folded->whole[path].links.items[i]);
    for (size_t i = 0; i < folded->shown[path].links.count; i++) {
        int link = folded->shown[path].links.items[i];
        links -= (1 + router_link(shown, link).alike) * lot_of(shown, folded->shown, link);
    }
    assert_int_equal(links, 0);
    for (size_t i = 0; i < folded->turns[path].all.count; i++)
        turns += lot_of_turn(folded->router, folded->whole, folded->turns[path].all.items[i]);
    for (size_t i = 0; i < folded->picked.paths[path].turns.count; i++) {
        const Turn *turn = &folded->picked.paths[path].turns.items[i];
        uint64_t times =
            (uint64_t)(1 + turn->alike) * (1 + router_link(shown, turn->to_link).alike);
        turns -= times * lot_of_turn(shown, folded->shown, turn);
    }
    assert_int_equal(turns, 0);
}

static const char *platform_text(Arena *arena, const char *topology, int ports, int ratio) {
    return arena_printf(arena,
                        "{'device':'h100-80gb','nic_bandwidth':'400Gbps','topology':'%s',"
                        "'switch_ports':%d,'oversubscription':%d}",
                        topology, ports, ratio);
}

static void picked_links_count_every_load_and_every_turn(void **state) {
    for (uint64_t seed = 0; seed < 60; seed++) {
        Random random = {.seed = seed};
        int nodes = 2 + (int)random_below(&random, 60);
        Shift shifts[PATHS];
        for (int path = 0; path < PATHS; path++) {
            int first = (int)random_below(&random, nodes - 1);
            int count = 2 + (int)random_below(&random, nodes - first - 1);
            int distance = 1 + (int)random_below(&random, count - 1);
            shifts[path] = (Shift){first * NODE_GPUS, count * NODE_GPUS,
                                   distance * NODE_GPUS - (int)random_below(&random, 2)};
        }
        const char *platform = platform_text(*state, seed % 2 ? "fat-tree" : "rail-optimized", 16,
                                             1 + 2 * (int)random_below(&random, 2));
        const Folded *folded = fold(*state, platform, nodes * NODE_GPUS, shifts);
        for (int path = 0; path < PATHS; path++)
            check_path(folded, path);
    }
}

/* Two rings side by side, and each half sending to the other. */
static int links_picked_for_two_stages(Arena *arena, int gpus) {
    const Shift shifts[] = {
        {0, gpus / 2, NODE_GPUS}, {gpus / 2, gpus / 2, NODE_GPUS}, {0, gpus, gpus / 2}};
    return fold(arena, platform_text(arena, "rail-optimized", 64, 1), gpus, shifts)->picked_count;
}

static void a_symmetric_job_needs_no_more_links_as_it_grows(void **state) {
    int picked = links_picked_for_two_stages(*state, 4096);
    assert_in_range(picked, 1, 64);
    assert_int_equal(links_picked_for_two_stages(*state, 16384), picked);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(picked_links_count_every_load_and_every_turn),
        ARENA_TEST(a_symmetric_job_needs_no_more_links_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
