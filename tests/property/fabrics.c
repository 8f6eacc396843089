/* What holds for every generator, on seeded random clusters. */
#include <string.h>

#include "base/random.h"
#include "tests/support/check.h"
#include "tests/support/fabrics.h"

#define PICK(random, ...)                                                                          \
    pick(random, (const int[]){__VA_ARGS__}, COUNT_OF(((const int[]){__VA_ARGS__})))

static int pick(Random *random, const int *values, size_t count) {
    return values[random_below(random, count)];
}

static const char *random_platform(Arena *arena, Random *random, const char *routing,
                                   bool tapered) {
    static const char *const devices[] = {"h100-80gb", "mi300x", "rtx-a6000", "l40s", "gb200"};
    Text text = {.arena = arena};
    text_printf(&text, "{'device': '%s', 'routing': '%s', ", devices[random_below(random, 5)],
                routing);
    text_printf(&text, "'topology': '%s', ", topology_names[random_below(random, 6)]);
    text_printf(&text, "'gpus_per_node': %d, ", PICK(random, 1, 2, 3, 4, 8));
    text_printf(&text, "'nics_per_node': %d, ", PICK(random, 1, 2, 3, 4, 8, 16));
    text_printf(&text, "'switch_ports': %d, ", PICK(random, 6, 8, 13, 16, 36, 64));
    text_printf(&text, "'pod_nodes': %d, ", PICK(random, 0, 0, 0, 3, 8, 20));
    text_printf(&text, "'leaf_nodes': %d, ", PICK(random, 0, 0, 0, 0, 1, 2));
    if (tapered) {
        text_printf(&text, "'oversubscription': %g, ", PICK(random, 2, 2, 3, 4, 7, 16) / 2.0);
        text_printf(&text, "'pod_oversubscription': %d, ", PICK(random, 1, 1, 2, 7));
        text_printf(&text, "'sites': %d, 'site_bandwidth': '1GB/s', 'site_latency': '1ms', ",
                    PICK(random, 1, 1, 2, 3));
    }
    text_printf(&text, "'nodes': %d, 'links': {'ideal': true}}", 2 + (int)random_below(random, 60));
    return text_chars(&text);
}

/* False when its switches are too small, which is the only reason to refuse one. */
static bool build_or_refuse(Arena *arena, const char *platform, Fabric *fabric) {
    Error err;
    if (try_fabric(arena, platform, 1, fabric, &err))
        return true;
    assert_contains(err.message, "switch_ports");
    return false;
}

static void check_switches(const Fabric *fabric, const char *platform) {
    for (int vertex = fabric->first_switch; vertex < (int)fabric->vertices.count; vertex++) {
        int ports = 0, nics = 0;
        for (int at = fabric->first_port[vertex]; at < fabric->first_port[vertex + 1]; at++) {
            const Cable cable = fabric_cable(fabric, fabric->ports[at].hop / 2);
            ports += cable.tier == TIER_SITE ? 0 : cable.count;
            nics += cable.tier == TIER_NIC;
            assert_true(at == fabric->first_port[vertex] ||
                        fabric->ports[at - 1].peer < fabric->ports[at].peer);
        }
        const Vertex *sw = &fabric->vertices.items[vertex];
        if (ports > fabric->platform->switch_ports || (sw->kind == VERTEX_LEAF && nics == 0))
            fail_at(__FILE__, __LINE__, "%s has %d ports and %d NICs in %s", sw->name, ports, nics,
                    platform);
    }
}

static void ports_suffice_no_leaf_idles_and_all_gpus_meet(void **state) {
    (void)state;
    int built = 0;
    for (uint64_t seed = 0; seed < 400; seed++) {
        Arena *arena = arena_new();
        Random random = {seed, 0};
        const char *platform = random_platform(arena, &random, routing_names[seed % 3], true);
        Fabric fabric;
        if (build_or_refuse(arena, platform, &fabric)) {
            built++;
            check_switches(&fabric, platform);
            Router *router = router_new(arena, &fabric, &(RouterOptions){.seed = seed});
            LinkLoads loads = {.arena = arena};
            /* Small clusters try every pair; larger ones, a stride through them. */
            int gpus = fabric.gpu_count, stride = gpus <= 64 ? 1 : 37;
            for (int pair = 0; pair < gpus * gpus; pair += stride)
                if (!add_stream(router, pair / gpus, pair % gpus, &loads))
                    fail_at(__FILE__, __LINE__, "no path from %d to %d in %s", pair / gpus,
                            pair % gpus, platform);
            assert_true(stream_bytes_per_s(router, &loads) > 0);
        }
        arena_free(arena);
    }
    assert_true(built > 250);
}

static double permutation_rate(Arena *arena, const Fabric *fabric, const int *targets,
                               bool non_blocking) {
    Router *router = router_new(arena, fabric, &(RouterOptions){.non_blocking = non_blocking});
    LinkLoads loads = {.arena = arena};
    for (int gpu = 0; gpu < fabric->gpu_count; gpu++)
        assert_true(add_stream(router, gpu, targets[gpu], &loads));
    return stream_bytes_per_s(router, &loads);
}

static void a_full_bisection_clos_never_limits_adaptive_routing(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 300; seed++) {
        Arena *arena = arena_new();
        Random random = {seed, 0};
        const char *platform = random_platform(arena, &random, "adaptive", false);
        Fabric fabric;
        if (!strstr(platform, "dragonfly") && build_or_refuse(arena, platform, &fabric)) {
            int *targets = ARENA_ARRAY(arena, int, fabric.gpu_count);
            for (int gpu = 0; gpu < fabric.gpu_count; gpu++)
                targets[gpu] = gpu;
            random_shuffle(&random, targets, fabric.gpu_count);
            if (permutation_rate(arena, &fabric, targets, false) <
                permutation_rate(arena, &fabric, targets, true) * (1 - 1e-9))
                fail_at(__FILE__, __LINE__, "the switches limit %s", platform);
        }
        arena_free(arena);
    }
}

/* Labels each vertex with the lowest that live cables join it to. */
static int *islands(Arena *arena, const Fabric *fabric, const int *cut) {
    int *labels = ARENA_ARRAY(arena, int, fabric->vertices.count);
    for (int i = 0; i < (int)fabric->vertices.count; i++)
        labels[i] = i;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < fabric->cables.count; i++) {
            int *a = &labels[fabric_cable(fabric, i).lower],
                *b = &labels[fabric_cable(fabric, i).upper];
            if (cut[i] < fabric_cable(fabric, i).count && *a != *b) {
                *a = *b = *a < *b ? *a : *b;
                changed = true;
            }
        }
    }
    return labels;
}

/* With one GPU and one NIC a node nothing relays, so a route exists just when the cables join. */
static void routes_exist_exactly_where_live_cables_join(void **state) {
    Arena *arena = *state;
    for (uint64_t seed = 0; seed < 60; seed++) {
        Random random = {seed, 0};
        const Fabric *fabric =
            must_build(arena,
                       arena_printf(arena,
                                    "{'device': 'h100-80gb', 'gpus_per_node': 1, 'switch_ports': "
                                    "8, 'topology': '%s', 'routing': '%s'}",
                                    seed % 2 ? "dragonfly" : "fat-tree", routing_names[seed % 3]),
                       10 + (int)random_below(&random, 30));
        int *cut = ARENA_ARRAY(arena, int, fabric->cables.count);
        for (size_t i = 0; i < fabric->cables.count; i++)
            for (int lane = 0; lane < fabric_cable(fabric, i).count; lane++)
                cut[i] += fabric_cable(fabric, i).tier > TIER_NIC && random_unit(&random) < 0.45;
        const int *labels = islands(arena, fabric, cut);
        Router *router = router_new(arena, fabric, &(RouterOptions){.cut_count = cut});
        LinkLoads loads = {.arena = arena};
        for (int from = 0; from < fabric->gpu_count; from++)
            for (int to = 0; to < fabric->gpu_count; to++)
                assert_int_equal(add_stream(router, from, to, &loads), labels[from] == labels[to]);
        assert_true(stream_bytes_per_s(router, &loads) > 0); /* so no route crosses a dead link */
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(ports_suffice_no_leaf_idles_and_all_gpus_meet),
        ARENA_TEST(a_full_bisection_clos_never_limits_adaptive_routing),
        ARENA_TEST(routes_exist_exactly_where_live_cables_join),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
