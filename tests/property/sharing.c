/* Random flows come and go on a tapered fabric. Whatever shortcuts sharing takes, fair rates must
 * be max-min fair at every moment. Under every transport, no link may pass its capacity, and every
 * byte must arrive. A link's accounts must show the loads that it was seen to have. */
#include <math.h>

#include "base/random.h"
#include "sim/network/network.h"
#include "tests/support/check.h"
#include "tests/support/fabrics.h"

enum { GPUS = 32, FLOWS = 24, FLOWS_STARTED = 200, MOST_CONNECTIONS = 48 };

typedef struct Rig Rig;

typedef struct {
    Event end;
    Flow *flow;
    Rig *rig;
    LinkLoads loads;
    Path *path;
    int connections;
    double max_bytes_per_s;
    bool moving;
} TestFlow;

typedef struct {
    Router *router;
    int count, from[MOST_CONNECTIONS], to[MOST_CONNECTIONS];
} Connections;

typedef struct {
    double share, since_s;
    double peak_share, saturated_s;
} SeenLoad;

struct Rig {
    Events events;
    Router *router;
    Network *network;
    Random random;
    TestFlow flows[FLOWS];
    bool keeps_paths; /* as a job does; one in six is then long, as a ring's is */
    int started;
    double bytes_sent;
    LIST(SeenLoad) seen; /* by link */
};

static void route(const Connections *connections, LinkLoads *loads) {
    for (int i = 0; i < connections->count; i++)
        assert_true(
            add_stream(connections->router, connections->from[i], connections->to[i], loads));
}

static void trace(void *connections, Turns *turns) {
    route(connections, &(LinkLoads){.arena = turns->arena, .turns = turns});
}

static void choose_path(Rig *rig, TestFlow *test) {
    bool is_long = rig->keeps_paths && (test - rig->flows) % 6 == 0;
    test->connections = is_long ? MOST_CONNECTIONS : 1 + (int)random_below(&rig->random, 4);
    Connections *connections = ARENA_NEW(rig->events.arena, Connections);
    *connections = (Connections){rig->router, .count = test->connections};
    for (int i = 0; i < connections->count; i++) {
        connections->from[i] = (int)random_below(&rig->random, GPUS);
        connections->to[i] =
            (connections->from[i] + 1 + (int)random_below(&rig->random, GPUS - 1)) % GPUS;
    }
    link_loads_clear(&test->loads);
    route(connections, &test->loads);
    Path *path = test->path = network_add_path(rig->network, &test->loads);
    path->round_trip_s = 8e-6;
    path->trace = trace;
    path->trace_context = connections;
}

static void start_random_flow(Rig *rig, TestFlow *test) {
    if (!test->path || !rig->keeps_paths)
        choose_path(rig, test);
    double bytes = 1e8 * random_unit(&rig->random);
    test->max_bytes_per_s =
        random_below(&rig->random, 4) ? INFINITY : 2e10 * random_unit(&rig->random);
    network_start(rig->network, test->flow, test->path, bytes, test->max_bytes_per_s);
    test->moving = true;
    rig->bytes_sent += bytes * test->connections;
    rig->started++;
}

static void on_end(Event *event) {
    TestFlow *test = OWNER_OF(event, TestFlow, end);
    assert_between(network_stop(test->rig->network, test->flow), 0, 1);
    test->moving = false;
    if (test->rig->started < FLOWS_STARTED)
        start_random_flow(test->rig, test);
}

static void see_loads(Rig *rig, const double *shares) {
    while (rig->seen.count < (size_t)network_link_count(rig->network))
        *LIST_PUSH(rig->events.arena, &rig->seen) = (SeenLoad){0};
    for (size_t link = 0; link < rig->seen.count; link++) {
        SeenLoad *seen = &rig->seen.items[link];
        double lasted_s = rig->events.now_s - seen->since_s;
        seen->peak_share = fmax(seen->peak_share, lasted_s > 0 ? seen->share : 0);
        seen->saturated_s += seen->share > 0.99 ? lasted_s : 0;
        seen->share = shares[link];
        seen->since_s = rig->events.now_s;
    }
}

/* Rates are fair when every flow is at its own limit, or the fastest on a full link. */
static bool check_capacity_and_tell_fairness(Rig *rig) {
    bool is_fair = true;
    Arena *arena = arena_new();
    double *load = ARENA_ARRAY(arena, double, network_link_count(rig->network));
    double *fastest = ARENA_ARRAY(arena, double, network_link_count(rig->network));
    for (const TestFlow *test = rig->flows; test < rig->flows + FLOWS; test++)
        for (size_t i = 0; test->moving && i < test->loads.links.count; i++) {
            int link = test->loads.links.items[i];
            load[link] += test->loads.streams[link] * flow_bytes_per_s(test->flow) /
                          router_link(rig->router, link).bytes_per_s;
            fastest[link] = fmax(fastest[link], flow_bytes_per_s(test->flow));
        }
    for (const TestFlow *test = rig->flows; test < rig->flows + FLOWS; test++) {
        double bytes_per_s = flow_bytes_per_s(test->flow);
        bool held = !test->moving || bytes_per_s > test->max_bytes_per_s * 0.99999;
        for (size_t i = 0; test->moving && i < test->loads.links.count; i++) {
            int link = test->loads.links.items[i];
            assert_between(load[link], 0, 1.00001);
            held |= load[link] > 0.998 && bytes_per_s > fastest[link] * 0.9999;
        }
        is_fair &= held;
    }
    see_loads(rig, load);
    arena_free(arena);
    return is_fair;
}

/* Each GPU is a node, so what leaves by one NIC enters by another. */
static void check_bytes(const Rig *rig) {
    double on_nics = 0;
    for (int link = 0; link < network_link_count(rig->network); link++) {
        LinkUse use = network_link_use(rig->network, link);
        on_nics += use.tier == TIER_NIC ? use.bytes : 0;
    }
    assert_close(on_nics - rig->bytes_sent, rig->bytes_sent, 1e-6);
}

/* The busiest NICs are not among those measured, so their tier's peak has to be looked for. */
static void check_peaks(const Rig *rig) {
    bool *chosen = ARENA_ARRAY(rig->events.arena, bool, rig->seen.count);
    double peaks[TIER_COUNT] = {0};
    for (int link = 0; link < (int)rig->seen.count; link++) {
        LinkUse use = network_link_use(rig->network, link);
        peaks[use.tier] = fmax(peaks[use.tier], rig->seen.items[link].peak_share);
        chosen[link] = use.tier != TIER_NIC || rig->seen.items[link].peak_share < 0.9;
    }
    network_measure_links(rig->network, chosen);
    for (int link = 0; link < (int)rig->seen.count; link++) {
        if (!chosen[link] || rig->seen.items[link].peak_share == 0)
            continue;
        LinkUse use;
        network_read_load(rig->network, link, &use);
        assert_close(use.peak_share, rig->seen.items[link].peak_share, 1e-5);
        assert_between(use.saturated_s - rig->seen.items[link].saturated_s, -1e-9, 1e-9);
    }
    TierUse tiers[TIER_COUNT] = {0};
    network_find_peaks(rig->network, chosen, tiers);
    for (Tier tier = 0; tier < TIER_COUNT; tier++)
        assert_between(tiers[tier].peak_share - peaks[tier], -1e-5, 1e-5);
}

static const char *const routings[] = {"'adaptive'", "'ecmp'", "'ecmp','queue_pairs':3", "'static'",
                                       "'spray'"};

/* Returns whether the rates were always fair. */
static bool run_rig(Arena *arena, const char *routing, bool keeps_paths, NetworkOptions options) {
    const Fabric *fabric = must_build(
        arena,
        arena_printf(arena,
                     "{'device':'h100-80gb','gpus_per_node':1,'nics_per_node':1,'switch_ports':12,"
                     "'oversubscription':2,'switch_buffer':'2MB','routing':%s}",
                     routing),
        GPUS);
    Rig *rig = ARENA_NEW(arena, Rig);
    *rig = (Rig){.events.arena = arena,
                 .router = router_new(arena, fabric, &(RouterOptions){.seed = options.seed}),
                 .random.seed = options.seed,
                 .keeps_paths = keeps_paths};
    options.tuning = &neutral_tuning;
    options.watch_links = true;
    rig->network = network_new(arena, &rig->events, rig->router, &options);
    for (TestFlow *test = rig->flows; test < rig->flows + FLOWS; test++) {
        *test = (TestFlow){.end.fire = on_end,
                           .flow = flow_new(arena, &test->end),
                           .rig = rig,
                           .loads.arena = arena};
        start_random_flow(rig, test);
    }
    bool is_fair = true;
    do {
        network_settle(rig->network);
        is_fair &= check_capacity_and_tell_fairness(rig);
    } while (events_fire_next(&rig->events));
    check_bytes(rig);
    check_peaks(rig);
    return is_fair;
}

static void rates_are_fair_and_bytes_are_kept(void **state) {
    for (uint64_t seed = 0; seed < 4 * COUNT_OF(routings); seed++)
        assert_true(run_rig(
            *state, routings[seed % COUNT_OF(routings)], seed >= 2 * COUNT_OF(routings),
            (NetworkOptions){.seed = seed, .ask_for_lone_flows = seed / COUNT_OF(routings) % 2}));
}

/* Only NSCC leaves rates fair throughout. */
static void transports_keep_bytes_and_capacities(void **state) {
    for (CongestionControl control = CONGESTION_CREDITS; control < CONGESTION_CONTROL_COUNT;
         control++) {
        bool is_fair = true;
        for (uint64_t seed = control % 2; seed < 2 * COUNT_OF(routings); seed += 2)
            is_fair &=
                run_rig(*state, routings[seed % COUNT_OF(routings)], seed >= COUNT_OF(routings),
                        (NetworkOptions){.control = control, .seed = seed});
        assert_int_equal(is_fair, control == CONGESTION_NSCC);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(rates_are_fair_and_bytes_are_kept),
                                       ARENA_TEST(transports_keep_bytes_and_capacities)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
