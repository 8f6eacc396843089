/* The simulator against closed forms, and blame against reruns. */
#include "tests/support/cases.h"
#include "tests/support/check.h"

#define IDEAL "'links':{'ideal':true}"
#define ONE_GPU_NODES                                                                              \
    "{'device':'h100-80gb','gpus_per_node':1,'nics_per_node':1,'nic_bandwidth':'400Gbps'," IDEAL "}"
#define TASKS(list) "{'kind':'tasks','tasks':[" list "]}"
#define FSDP                                                                                       \
    "{'model':'llama3-70b','seq_len':4096,'global_batch':512,'recompute':'full','software':'"      \
    "pytorch-fsdp','parallel':{'zero':3}}"

static void a_gigabyte_takes_20_ms_alone_and_40_ms_in_company(void **state) {
    TestCase one = {TASKS("{'send':'1GB','from':0,'to':2}"), ONE_GPU_NODES, 3};
    TestCase two = {TASKS("{'send':'1GB','from':0,'to':2,'stream':'a'},{'send':'1GB','from':1,'to':"
                          "2,'stream':'b'}"),
                    ONE_GPU_NODES, 3};
    assert_close(step_time_s(*state, one), 0.020, 1e-9);
    assert_close(step_time_s(*state, two), 0.040, 1e-9);
    assert_close(step_time_s(*state, with_flags(*state, two, "--detail rank")), 0.040, 1e-9);
}

/* The switch gets no more than one NIC sends. */
static void flows_that_take_turns_at_their_nic_wait_in_no_switch(void **state) {
    TestCase c = {TASKS("{'send':'100MB','from':0,'to':8},{'send':'200MB','from':1,'to':9},"
                        "{'send':'200MB','from':2,'to':10},{'compute':'100ms','ranks':8}"),
                  "{'device':'h100-80gb','nics_per_node':1,'nic_bandwidth':'400Gbps',"
                  "'congestion_control':'pfc'}",
                  16};
    assert_close(
        step_time_s(*state, c),
        step_time_s(*state, with_flags(*state, c, "--set platform.congestion_control=fair")), 1e-9);
}

/* Longer sequences drain for longer, but leave the update the same work. */
static void the_drain_of_a_pipeline_is_not_the_optimizer(void **state) {
    TestCase c = {"{'model':'llama3-8b','seq_len':4096,'global_batch':4,'parallel':{'pp':4}}",
                  ONE_GPU_NODES, 4};
    double optimizer_s = json_number(run_case(*state, c), "phases.optimizer.time_s");
    TestCase slower = with_flags(*state, c, "--set workload.seq_len=8192");
    assert_close(json_number(run_case(*state, slower), "phases.optimizer.time_s"), optimizer_s,
                 0.01);
}

/* 0.5 GB moves alone in 10 ms, 0.5 GB of each in 20 ms, and the second's rest alone in 10 ms. */
static void a_flow_speeds_up_when_the_other_ends(void **state) {
    TestCase c = {
        TASKS("{'send':'1GB','from':0,'to':2,'stream':'a'},{'delay':'10ms','ranks':1,'stream':'b'},"
              "{'send':'1GB','from':1,'to':2,'stream':'b'},{'delay':'1s','ranks':0,'stream':'a'}"),
        ONE_GPU_NODES, 3};
    assert_close(step_time_s(*state, c), 1.030, 1e-9);
}

/* For the 20 ms of the all-reduce, the kernels beside it run at 1 / 1.25 of their speed. */
static void overlapped_collectives_slow_kernels_while_they_last(void **state) {
    TestCase c = {
        "{'kind':'tasks','overlap_slowdown':0.25,'tasks':[{'compute':'30ms'},"
        "{'collective':'all-reduce','bytes':'1GB','stream':'a','cause':'data_parallel'}]}",
        ONE_GPU_NODES, 2};
    const cJSON *result = run_case(*state, c);
    assert_close(json_number(result, "step_time_s"), 0.020 + (0.030 - 0.020 / 1.25), 1e-9);
    assert_close(json_number(result, "breakdown_s.compute"), 0.030, 1e-9);
    assert_close(json_number(result, "breakdown_s.data_parallel"), 0.004, 1e-6);
}

static void extremes_work(void **state) {
    TestCase hours = {
        TASKS("{'compute':'2h'},{'collective':'all-reduce','bytes':'100GiB'},{'compute':'1us'}"),
        ONE_GPU_NODES, 7};
    double ring_s = 2.0 * 6 / 7 * 100 * (1 << 30) / 50e9;
    assert_close(step_time_s(*state, hours) - 7200, ring_s + 1e-6, 1e-6);
    hours.gpus = 1;
    assert_close(step_time_s(*state, hours), 7200 + 1e-6, 1e-12);
    assert_true(step_time_s(*state, (TestCase){"qwen3-4b", "dgx-h100", 24,
                                               .flags = "--set workload.global_batch=48"}) > 0);
}

static void a_deadlock_names_its_cycle(void **state) {
    TestCase c = {TASKS("{'name':'first','compute':'1ms','stream':'a','after':'second'},"
                        "{'name':'second','compute':'1ms','stream':'b','after':'first'}"),
                  ONE_GPU_NODES, 2};
    /* A neighbour never runs out of events, which must not hide the deadlock. */
    const char *scenarios[] = {NULL,
                               "{'neighbours':[{'workload':" TASKS("{'compute':'1ms'}") "}]}"};
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        ProgramRun run = try_case(*state, with_scenario(c, scenarios[i]));
        assert_int_equal(run.status, 3);
        assert_contains(run.err, "deadlock");
        assert_contains(run.err, "first");
        assert_contains(run.err, "second");
        assert_contains(run.err, "cycle");
    }
}

/* One after another on two GPUs: 50 ms of kernels, of which rank 1 takes 1.2 times as long; 5 ms of
 * waiting; and 1.75 GB each way at 50 GB/s, of which the cables keep 0.8. */
static void each_cause_is_charged_its_own_time(void **state) {
    TestCase c = {
        TASKS("{'delay':'2ms','cause':'data_loader'},{'delay':'3ms'},{'compute':'43ms'},"
              "{'collective':'all-reduce','bytes':'250MB','cause':'tensor_parallel'},"
              "{'collective':'all-gather','bytes':'1GB','cause':'expert_parallel'},"
              "{'collective':'all-reduce','bytes':'1GB','cause':'data_parallel'},"
              "{'compute':'7ms','cause':'optimizer'}"),
        ONE_GPU_NODES, 2,
        "{'stragglers':[{'rank':1,'slowdown':1.2}],'links':[{'tier':'nic','capacity':0.8}]}"};
    const struct {
        const char *cause;
        double seconds;
    } expected[] = {{"data_loader", 0.002},
                    {"host", 0.003},
                    {"compute", 0.043},
                    {"tensor_parallel", 0.005},
                    {"expert_parallel", 0.010},
                    {"data_parallel", 0.020},
                    {"optimizer", 0.007},
                    {"straggler", 0.050 * 0.2},
                    {"contention", 0.035 / 0.8 - 0.035}};
    const cJSON *result = run_case(*state, c);
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_close(json_number(json_at(result, "breakdown_s"), expected[i].cause),
                     expected[i].seconds, 1e-6);
    assert_close(json_number(result, "step_time_s"), 0.050 * 1.2 + 0.005 + 0.035 / 0.8, 1e-9);
}

/* Removing a cause gains what it was charged, within a share of the charge. */
static void check_gain(Arena *arena, TestCase with, TestCase without, const char *cause,
                       double tolerance) {
    const cJSON *result = run_case(arena, with);
    double charged_s = json_number(json_at(result, "breakdown_s"), cause);
    assert_true(charged_s > 0.01 * json_number(result, "step_time_s"));
    assert_close(json_number(result, "step_time_s") - step_time_s(arena, without), charged_s,
                 tolerance);
}

static void an_oversubscribed_fabric_is_blamed_on_contention(void **state) {
    TestCase full = {FSDP, "dgx-h100", 512, "{'placement':'random'}"};
    TestCase tapered = with_flags(
        *state, full, "--set platform.oversubscription=8 --set platform.topology=fat-tree");
    assert_string_equal(json_text(run_case(*state, tapered), "bottleneck"), "contention");
    check_gain(*state, tapered, full, "contention", 0.05);
}

static void one_slow_rank_of_4096_is_blamed(void **state) {
    TestCase healthy = {"gpt3-175b", "dgx-h100", 4096};
    TestCase slow = with_scenario(healthy, "{'stragglers':[{'rank':1717,'slowdown':2}]}");
    const cJSON *result = run_case(*state, slow);
    assert_string_equal(json_text(result, "bottleneck"), "straggler");
    assert_int_equal(json_number(result, "stragglers.slowest.0.rank"), 1717);
    assert_int_equal(json_number(result, "stragglers.waiting_ranks"), 4095);
    check_gain(*state, slow, healthy, "straggler", 1e-6);
}

static void faster_links_gain_what_their_traffic_was_charged(void **state) {
    TestCase fsdp = {FSDP, "dgx-h100", 512, .flags = "--set platform.nic_bandwidth=50Gbps"};
    TestCase free_fsdp = {
        FSDP, "dgx-h100", 512,
        .flags = "--set platform.nic_bandwidth=1000Tbps --set platform.scale_up_bandwidth=100TB/s "
                 "--set platform.links.ideal=true"};
    check_gain(*state, fsdp, free_fsdp, "data_parallel", 0.1);
    TestCase tensor = {"{'model':'llama3-70b','seq_len':4096,'global_batch':16,'software':'"
                       "megatron-2023','parallel':{'tp':8}}",
                       "dgx-h100", 8, .flags = "--ignore-memory"};
    check_gain(
        *state, tensor,
        with_flags(*state, tensor,
                   "--set platform.scale_up_bandwidth=100TB/s --set platform.links.ideal=true"),
        "tensor_parallel", 0.1);
}

static void bad_input_exits_2_with_the_remedy(void **state) {
    const struct {
        const char *flags, *remedy;
        int gpus;
    } cases[] = {{"--set workload.paralel.tp=4", "parallel", 512},
                 {"--set platform.nic_bandwidth=400", "Gbps", 512},
                 {"--set scenario.jiter=0.1", "jitter", 512},
                 {"--set scenario.stragglers='[{\"rank\":512,\"slowdown\":2}]'", "0 to 511", 512},
                 {"--set job.tp=4", "workload.parallel.tp", 512},
                 {"", "512", 500}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ProgramRun run = try_case(
            *state, (TestCase){"gpt3-175b", "dgx-h100", cases[i].gpus, .flags = cases[i].flags});
        assert_int_equal(run.status, 2);
        assert_contains(run.err, cases[i].remedy);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_gigabyte_takes_20_ms_alone_and_40_ms_in_company),
        ARENA_TEST(flows_that_take_turns_at_their_nic_wait_in_no_switch),
        ARENA_TEST(the_drain_of_a_pipeline_is_not_the_optimizer),
        ARENA_TEST(a_flow_speeds_up_when_the_other_ends),
        ARENA_TEST(overlapped_collectives_slow_kernels_while_they_last),
        ARENA_TEST(extremes_work),
        ARENA_TEST(a_deadlock_names_its_cycle),
        ARENA_TEST(each_cause_is_charged_its_own_time),
        ARENA_TEST(an_oversubscribed_fabric_is_blamed_on_contention),
        ARENA_TEST(one_slow_rank_of_4096_is_blamed),
        ARENA_TEST(faster_links_gain_what_their_traffic_was_charged),
        ARENA_TEST(bad_input_exits_2_with_the_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
