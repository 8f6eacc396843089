/* Seeded random layouts, fabrics and scenarios. PRERUN_DRAWS asks for more than the usual few. */
#include <math.h>
#include <stdlib.h>

#include <string.h>

#include "base/random.h"
#include "base/text.h"
#include "platforms/congestion.h"
#include "tests/support/cases.h"
#include "tests/support/check.h"

#define PICK(random, ...)                                                                          \
    ((const int[]){__VA_ARGS__})[random_below(random, COUNT_OF(((const int[]){__VA_ARGS__})))]
#define PICK_TEXT(random, ...)                                                                     \
    ((const char *[]){__VA_ARGS__})[random_below(random, COUNT_OF(((const char *[]){__VA_ARGS__})))]

static uint64_t draws(uint64_t usual) {
    const char *asked = getenv("PRERUN_DRAWS");
    return asked ? strtoull(asked, NULL, 10) : usual;
}

static TestCase random_case(Arena *arena, Random *random) {
    int tp = PICK(random, 1, 2, 4, 8, 16);
    int pp = PICK(random, 1, 1, 2, 4);
    int cp = PICK(random, 1, 1, 1, 2);
    int dp = tp * pp * cp > 16 ? 2 : PICK(random, 2, 4, 6);
    int vpp = pp > 1 ? PICK(random, 1, 2) : 1;
    int experts = PICK(random, 0, 0, 4);
    int zero = pp > 1 ? PICK(random, 0, 1) : PICK(random, 0, 1, 2, 3);
    const char *schedule = vpp > 1 ? "1f1b" : PICK_TEXT(random, "1f1b", "gpipe");
    const char *software = PICK_TEXT(random, "megatron-core", "megatron-2023", "pytorch-fsdp");
    const char *workload = arena_printf(
        arena,
        "{'model':{'layers':8,'hidden':4096,'ffn_hidden':16384,'heads':32,'vocab':32000,'experts':%"
        "d,"
        "'experts_per_token':%d,'expert_ffn_hidden':%d},'seq_len':4096,'global_batch':%d,'software'"
        ":'%s',"
        "'parallel':{'tp':%d,'pp':%d,'vpp':%d,'cp':%d,'ep':%d,'zero':%d,'schedule':'%s'}}",
        experts, experts / 2, experts * 2048, dp * 4, software, tp, pp, vpp, cp, experts ? 2 : 1,
        zero, schedule);
    const char *topology = PICK_TEXT(random, "fat-tree", "rail-optimized");
    const char *routing = PICK_TEXT(random, "adaptive", "ecmp");
    int nics = PICK(random, 8, 8, 4);
    const char *platform =
        arena_printf(arena,
                     "{'device':'h100-80gb','nics_per_node':%d,'nic_bandwidth':'"
                     "400Gbps','switch_ports':16,'topology':'%s',"
                     "'routing':'%s','oversubscription':%d,'congestion_control':'%s'}",
                     nics, topology, routing, PICK(random, 1, 3),
                     congestion_control_names[random->seed % CONGESTION_CONTROL_COUNT]);
    int gpus = tp * pp * cp * dp;
    const char *placement = PICK_TEXT(random, "packed", "random");
    int slow_rank = (int)random_below(random, gpus);
    const char *scenario = arena_printf(
        arena, "{'placement':'%s','jitter':%g,'stragglers':[{'rank':%d,'slowdown':1.3}]}",
        placement, PICK(random, 0, 3) / 100.0, slow_rank);
    return (TestCase){workload, platform, gpus, random_below(random, 4) ? scenario : NULL,
                      arena_printf(arena, "--ignore-memory --seed %d", (int)random->seed)};
}

static void check_ratio(TestCase c, const char *change, double ratio, double low, double high) {
    if (!(ratio >= low && ratio <= high))
        fail_at(__FILE__, __LINE__, "%s gives %.4f times the time of\n%s\n%s\n%d GPUs, %s %s",
                change, ratio, c.workload, c.platform, c.gpus, c.scenario ? c.scenario : "",
                c.flags);
}

static void folding_agrees_with_every_rank_on_its_own(void **state) {
    for (uint64_t seed = 0; seed < draws(24); seed++) {
        TestCase c = random_case(*state, &(Random){.seed = seed});
        double ratio =
            step_time_s(*state, with_flags(*state, c, "--detail rank")) / step_time_s(*state, c);
        check_ratio(c, "--detail rank", ratio, 0.99, 1.01);
    }
}

static TestCase uneven_case(Arena *arena, const char *parallel, const char *fabric, int gpus) {
    return (TestCase){
        arena_printf(arena,
                     "{'model':{'layers':12,'hidden':4096,'ffn_hidden':16384,'heads':32,'vocab':"
                     "32000},'seq_len':4096,'global_batch':72,'software':'megatron-2023',"
                     "'parallel':{'zero':0,%s}}",
                     parallel),
        arena_printf(arena, "{'device':'h100-80gb','nic_bandwidth':'100Gbps',%s}", fabric), gpus,
        .flags = "--ignore-memory"};
}

/* Only some of these replicas are twins, and they keep pace exactly. */
static void replicas_run_as_one_only_where_they_fare_alike(void **state) {
    const char *one_nic = "'topology':'fat-tree','nics_per_node':1,'congestion_control':'fair'";
    const char *tapered =
        "'topology':'rail-optimized','switch_ports':32,'oversubscription':5,'leaf_nodes':5";
    const TestCase cases[] = {
        uneven_case(*state, "'tp':2,'pp':6,'vpp':2", one_nic, 36), /* stages share nodes */
        uneven_case(*state, "'tp':4,'pp':3", one_nic, 48),         /* trees share a NIC */
        uneven_case(*state, "'tp':4,'pp':2", tapered, 144),        /* a leaf holds two stages */
        with_scenario(uneven_case(*state, "'tp':4,'pp':2", tapered, 96), "{'placement':'random'}"),
        with_scenario(uneven_case(*state, "'tp':8,'pp':2", tapered, 192),
                      "{'stragglers':[{'rank':21,'slowdown':1.5}]}"),
        uneven_case(*state, "'tp':8,'pp':4",
                    "'topology':'dragonfly','switch_ports':32,'leaf_nodes':2,'oversubscription':3,'"
                    "pod_nodes':6",
                    192),
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_ratio(cases[i], "--detail rank",
                    step_time_s(*state, with_flags(*state, cases[i], "--detail rank")) /
                        step_time_s(*state, cases[i]),
                    0.998, 1.002);
}

/* A job is left unfolded up to 300,000 collectives. Each rank here has over ten in each layer. */
static void a_job_too_large_to_unfold_says_so(void **state) {
    static const struct {
        int batch;
        const char *scenario;
        bool says_so;
    } cases[] = {{1, "{'jitter':0.02}", false}, {256, "{'jitter':0.02}", true}, {256, NULL, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        TestCase c = {arena_printf(*state,
                                   "{'model':{'layers':8,'hidden':1024,'heads':8,'vocab':1024},"
                                   "'global_batch':%d,'parallel':{'tp':8,'cp':2}}",
                                   cases[i].batch),
                      "dgx-h100", 16, cases[i].scenario};
        const char *assumed =
            json_print(*state, json_at(run_case(*state, c), "assumptions"), false);
        assert_int_equal(strstr(assumed, "--detail rank") != NULL, cases[i].says_so);
    }
}

static void check_same(TestCase c, const cJSON *folded, const cJSON *apart, const char *key,
                       double tolerance) {
    double a = json_number(folded, key), b = json_number(apart, key);
    if (!(fabs(a - b) <= tolerance))
        fail_at(__FILE__, __LINE__, "%s is %g, and %g under --detail rank, for\n%s\n%s\n%d GPUs",
                key, a, b, c.workload, c.platform, c.gpus);
}

static void check_same_rows(TestCase c, const cJSON *folded, const cJSON *apart, const char *list,
                            const char *key, double tolerance) {
    const cJSON *rows = json_at(folded, list), *others = json_at(apart, list);
    assert_int_equal(cJSON_GetArraySize(rows), cJSON_GetArraySize(others));
    for (int i = 0; i < cJSON_GetArraySize(rows); i++)
        check_same(c, cJSON_GetArrayItem(rows, i), cJSON_GetArrayItem(others, i), key, tolerance);
}

static void folded_links_are_reported_as_those_of_the_whole_fabric(void **state) {
    for (uint64_t seed = 0; seed < draws(5); seed++) {
        Random *random = &(Random){.seed = 3000 + seed};
        int tp = PICK(random, 2, 4, 8), pp = PICK(random, 1, 2, 3);
        const char *topology = PICK_TEXT(random, "fat-tree", "rail-optimized");
        int nics = PICK(random, 8, 8, 2);
        TestCase c = uneven_case(
            *state, arena_printf(*state, "'tp':%d,'pp':%d", tp, pp),
            arena_printf(*state,
                         "'topology':'%s','switch_ports':16,'oversubscription':3,'nics_per_node':%"
                         "d,'congestion_control':'%s'",
                         topology, nics, congestion_control_names[seed % CONGESTION_CONTROL_COUNT]),
            144);
        const cJSON *folded = run_case(*state, c),
                    *apart = run_case(*state, with_flags(*state, c, "--detail rank"));
        double step_s = json_number(apart, "step_time_s");
        check_same(c, folded, apart, "network.congestion.link_count", 0);
        check_same_rows(c, folded, apart, "network.congestion.links", "lost_s.sharing",
                        0.005 * step_s);
        check_same_rows(c, folded, apart, "network.tiers", "links", 0);
        check_same_rows(c, folded, apart, "network.tiers", "mean_share", 0.002);
        assert_int_equal(cJSON_GetArraySize(json_at(folded, "network.links")),
                         cJSON_GetArraySize(json_at(apart, "network.links")));
    }
}

static void a_paused_link_is_named_as_it_is_wired(void **state) {
    TestCase c = {"{'model':{'layers':4,'hidden':4096,'ffn_hidden':16384,'heads':32,'vocab':32000},"
                  "'seq_len':4096,'global_batch':8,'software':'megatron-core','parallel':{'tp':8,'"
                  "pp':2,'cp':2,'vpp':2,'zero':0}}",
                  "{'base':'gh200-quad','topology':'rail-optimized','switch_ports':32,'"
                  "oversubscription':7,'congestion_control':'credits','routing':'adaptive'}",
                  128, "{'background_load':0.5}", "--ignore-memory"};
    const cJSON *uplink = json_at(run_case(*state, c), "network.congestion.links.0");
    assert_string_equal(json_text(uplink, "paused.0.to.name"), json_text(uplink, "from.name"));
}

/* In each, one shortcut taken carelessly is wrong by 1 to 3%. */
static void shared_nics_are_as_slow_as_rank_by_rank(void **state) {
    const struct {
        const char *job, *model, *platform;
        int gpus;
        const char *scenario;
    } cases[] = {
        /* Sends that move as one queue behind each other. */
        {"'global_batch':64,'software':'megatron-2023','parallel':{'tp':2,'pp':4,'cp':2,'vpp':2,'"
         "zero':1}",
         "'layers':16",
         "{'base':'ethernet-100g','routing':'adaptive','topology':'dragonfly-plus','switch_ports':"
         "16,'oversubscription':2,'congestion_control':'pfc'}",
         128, NULL},
        /* Shards of three cut through context-parallel pairs. */
        {"'global_batch':36,'software':'pytorch-fsdp','parallel':{'tp':2,'pp':6,'cp':2,'vpp':2,'"
         "zero':1,'shard_group':3}",
         "'layers':12", "{'base':'dgx-h100','nics_per_node':1,'congestion_control':'nscc'}", 144,
         NULL},
        /* A fast rank has the NIC to itself until its slow partner is ready. */
        {"'global_batch':40,'software':'pytorch-fsdp','parallel':{'tp':2,'zero':0}",
         "'layers':1,'experts':8,'experts_per_token':2,'expert_ffn_hidden':4096",
         "{'base':'dgx-h100','nics_per_node':4,'topology':'fat-tree','switch_ports':24,'"
         "oversubscription':7,'congestion_control':'pfc'}",
         40, "{'stragglers':[{'rank':27,'slowdown':1.2}]}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        TestCase c = {arena_printf(*state,
                                   "{'model':{%s,'hidden':4096,'ffn_hidden':16384,'heads':32,'"
                                   "vocab':32000},'seq_len':4096,%s}",
                                   cases[i].model, cases[i].job),
                      cases[i].platform, cases[i].gpus, cases[i].scenario, "--ignore-memory"};
        check_ratio(c, "--detail rank",
                    step_time_s(*state, with_flags(*state, c, "--detail rank")) /
                        step_time_s(*state, c),
                    0.998, 1.002);
    }
}

static void better_hardware_never_costs_time(void **state) {
    const char *upgrades[] = {
        "--set platform.nic_bandwidth=800Gbps", "--set platform.scale_up_bandwidth=900GB/s",
        "--set platform.device=h200", "--set calibration.tuning.gemm_speed=1.2"};
    for (uint64_t seed = 0; seed < draws(12); seed++) {
        TestCase c = random_case(*state, &(Random){.seed = 1000 + seed});
        const char *upgrade = upgrades[seed % COUNT_OF(upgrades)];
        check_ratio(c, upgrade,
                    step_time_s(*state, with_flags(*state, c, upgrade)) / step_time_s(*state, c),
                    0.4, 1.01);
    }
}

static const char *random_scenario(Arena *arena, Random *random) {
    const char *parts[] = {
        "'jitter':0.9",
        "'speed_spread':0.3",
        "'sequence_spread':0.4",
        "'power_cap_w':150",
        "'slow_hosts':{'fraction':0.3}",
        "'gc_pauses':{'fraction':0.5}",
        "'background_load':0.95",
        PICK_TEXT(random, "'placement':'random'", "'placement':'fragmented'"),
        PICK_TEXT(random, "'routing':'ecmp'", "'routing':'static'"),
        "'congestion':{'incast_loss':0.9,'pause_spread':1,'queueing_delay':'1ms'}",
        "'neighbours':[{'start':'3ms'},{'placement':'random'}]",
        "'checkpoint_burst':{}",
        "'incast':{'bytes':'100MB','every':'1ms'}",
        "'failures':{'spare_nodes':0,'per_thousand_node_days':5000}",
        PICK_TEXT(random, "'links':[{'tier':'spine','fraction':0.6,'capacity':0}]",
                  "'links':[{'tier':'nic','fraction':0.2,'capacity':0,'start':'20ms'}]",
                  "'links':[{'tier':'spine','capacity':0,'start':'10ms','duration':'1h'}]",
                  "'links':[{'tier':'scale-up','fraction':0.1,'capacity':0.1,'start':'10ms','"
                  "duration':'50ms'}]",
                  "'links':[{'tier':'nic','fraction':0.1,'capacity':0,'duration':'50ms','every':'"
                  "200ms'}]"),
    };
    Text scenario = {.arena = arena};
    text_add(&scenario, "{'format':1");
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (random_below(random, i + 1 == COUNT_OF(parts) ? 2 : 4) == 0)
            text_printf(&scenario, ",%s", parts[i]);
    text_add(&scenario, "}");
    return text_chars(&scenario);
}

/* A scenario adds to causes of its own, and leaves the job's work as its power cap alone would.
 * Only a lucky draw, which beats the nominal step, can lessen that. */
static void check_causes(Arena *arena, TestCase c, const cJSON *result) {
    const cJSON *causes = json_at(result, "breakdown_s"), *cause;
    cJSON_ArrayForEach (cause, causes)
        assert_between(cause->valuedouble, 0, json_number(result, "step_time_s"));
    bool is_slower = json_number(causes, "straggler") + json_number(causes, "contention") > 0;
    const char *cap = strstr(c.scenario, "power_cap_w") ? "{'power_cap_w':150}" : NULL;
    double nominal_s = json_number(run_case(arena, with_scenario(c, cap)), "breakdown_s.compute");
    check_ratio(c, "the scenario's compute", json_number(causes, "compute") / nominal_s,
                is_slower ? 1 - 1e-6 : 0, 1 + 1e-6);
}

static void every_scenario_ends_with_a_result_or_a_reason(void **state) {
    for (uint64_t seed = 0; seed < draws(30); seed++) {
        Random random = {.seed = 2000 + seed};
        TestCase c = random_case(*state, &random);
        c.scenario = random_scenario(*state, &random);
        ProgramRun run = try_case(*state, c);
        if (run.status == 3) {
            assert_contains(run.err, "rank");
            continue;
        }
        cJSON *result;
        Error err;
        if (run.status != 0 || !json_parse(*state, run.out, "result", &result, &err))
            fail_at(__FILE__, __LINE__, "%s\n%s\n%s\n%s", c.workload, c.platform, c.scenario,
                    run.err);
        check_causes(*state, c, result);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(folding_agrees_with_every_rank_on_its_own),
        ARENA_TEST(replicas_run_as_one_only_where_they_fare_alike),
        ARENA_TEST(a_job_too_large_to_unfold_says_so),
        ARENA_TEST(folded_links_are_reported_as_those_of_the_whole_fabric),
        ARENA_TEST(a_paused_link_is_named_as_it_is_wired),
        ARENA_TEST(shared_nics_are_as_slow_as_rank_by_rank),
        ARENA_TEST(better_hardware_never_costs_time),
        ARENA_TEST(every_scenario_ends_with_a_result_or_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
