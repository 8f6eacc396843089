/* `prerun collective` against closed forms and published nccl-tests runs. */
#include "tests/support/check.h"
#include "tests/support/program.h"

#define H100 "--platform h100-80gb"
#define POLARIS                                                                                    \
    "--platform a100-40gb --set platform.gpus_per_node=4 --set platform.scale_up=mesh "            \
    "--set platform.nics_per_node=2 --set platform.nic_bandwidth=200Gbps --set "                   \
    "platform.transport="
#define P4D                                                                                        \
    "--platform a100-40gb --set platform.nic_bandwidth=100Gbps --set platform.nics_per_node="
#define TEXTBOOK "--gpus 8 --bytes 100MB --set platform.links.ideal=true " H100

static const cJSON *first_row(Arena *arena, const char *arguments) {
    return json_at(run_prerun_json(arena, "collective %s", arguments), "results.0");
}

static double time_s(Arena *arena, const char *arguments) {
    return json_number(first_row(arena, arguments), "time_s");
}

static double busbw_gbs(Arena *arena, const char *arguments) {
    return json_number(first_row(arena, arguments), "busbw_bytes_per_s") / 1e9;
}

static void only_the_switch_beats_the_textbook_ring(void **state) {
#define ON_NVSWITCH "all-reduce " TEXTBOOK " --set platform.scale_up_bandwidth=50GB/s"
#define ON_ONE_LEAF "all-reduce " TEXTBOOK " --set platform.gpus_per_node=1"
    assert_close(time_s(*state, ON_NVSWITCH " --algorithm ring"), 3.5e-3, 1e-9);
    assert_close(time_s(*state, ON_NVSWITCH " --algorithm tree"), 3.5e-3, 1e-9);
    assert_close(time_s(*state, ON_NVSWITCH " --algorithm nvls"), 2e-3 * 9 / 8, 1e-9);
    assert_close(time_s(*state, ON_ONE_LEAF), 3.5e-3, 1e-9);
    assert_close(time_s(*state, ON_ONE_LEAF " --algorithm tree"), 4e-3, 1e-9);
}

static void every_op_reaches_the_wire_rate_on_ideal_links(void **state) {
    static const char *const ops[] = {"all-reduce", "all_gather_perf", "ReduceScatter",
                                      "alltoall",   "broadcast",       "sendrecv"};
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        assert_close(
            busbw_gbs(*state, arena_printf(*state, "%s " TEXTBOOK " --set platform.gpus_per_node=1",
                                           ops[i])),
            50, 1e-9);
}

/* The sources of each row are listed in docs/accuracy/collectives.md. */
static const struct {
    const char *source, *arguments;
    double busbw_gbs, tolerance;
} bandwidths[] = {
    /* A ring reaches about 80% of NVLink; NVLS gains on all-reduce alone, and not on 4 GPUs. */
    {"superbench", "all-reduce --bytes 8GiB --gpus 8 --platform a100-40gb", 235, 0.04},
    {"nccl 1047", "reduce-scatter --bytes 8GiB --gpus 8 --algorithm ring " H100, 362, 0.03},
    {"tests-cluster", "all-reduce --bytes 8GiB --gpus 8 " H100, 481, 0.03},
    {"tests-cluster", "all-gather --bytes 8GiB --gpus 8 " H100, 359, 0.03},
    {"tests-cluster", "all-reduce --bytes 8GiB --gpus 4 " H100, 367, 0.03},
    {"ml-engineering", "all-reduce --bytes 8GiB --gpus 5 --platform h200", 414, 0.03},
    {"aws-samples", "all-reduce --bytes 16MiB --gpus 8 " H100, 237, 0.1},
    /* Two nodes peak, and more settle lower. */
    {"aws-samples", "all-reduce --bytes 8GiB --gpus 16 --platform aws-p5", 479, 0.1},
    {"aws-samples", "all-reduce --bytes 2GiB --gpus 16 --set platform.transport=efa " P4D "4", 78,
     0.05},
    {"nccl-tests 322", "all-reduce --bytes 16GiB --gpus 1024 --set platform.transport=roce " H100,
     367, 0.05},
    /* Rings add up NICs. */
    {"tests-cluster", "all-reduce --bytes 8GiB --gpus 10 --gpus-per-node 1 " H100, 49, 0.04},
    {"tests-cluster", "all-reduce --bytes 8GiB --gpus 20 --gpus-per-node 2 " H100, 98, 0.04},
    {"tests-cluster", "all-reduce --bytes 8GiB --gpus 40 --gpus-per-node 4 " H100, 196, 0.04},
    {"ml-engineering", "all-reduce --bytes 16GiB --gpus 8 --platform b200", 846, 0.06},
    {"ml-engineering",
     "all-reduce --bytes 16GiB --gpus 32 --platform b200 --set platform.transport=efa", 382, 0.04},
    /* All-to-all falls towards one NIC a GPU, and send-recv gets one at best. */
    {"tests-cluster", "all-to-all --bytes 8GiB --gpus 8 " H100, 346, 0.04},
    {"tests-cluster", "all-to-all --bytes 8GiB --gpus 16 " H100, 92, 0.1},
    {"tests-cluster", "all-to-all --bytes 8GiB --gpus 80 " H100, 50, 0.04},
    {"alcf-polaris", "all-to-all --bytes 1GiB --gpus 8 " POLARIS "slingshot", 8.5, 0.1},
    {"alcf-polaris", "all-to-all --bytes 1GiB --gpus 1024 " POLARIS "slingshot", 4.4, 0.1},
    {"tests-cluster", "send-recv --bytes 8GiB --gpus 16 " H100, 46, 0.06},
    {"tests-cluster", "send-recv --bytes 8GiB --gpus 40 --gpus-per-node 4 " H100, 26, 0.1},
    /* TCP is far below the wire. */
    {"skypilot", "all-reduce --bytes 2GiB --gpus 16 --set platform.transport=efa " P4D "1", 20.3,
     0.05},
    {"skypilot", "all-reduce --bytes 2GiB --gpus 16 --set platform.transport=tcp " P4D "1", 8.2,
     0.2},
    {"alcf-polaris", "all-reduce --bytes 1GiB --gpus 32 " POLARIS "slingshot", 36, 0.05},
    {"alcf-polaris", "all-reduce --bytes 1GiB --gpus 32 " POLARIS "tcp", 6.0, 0.4},
    /* Nodes without NVLink. */
    {"aiconfigurator", "all-reduce --bytes 512MiB --gpus 2 --platform l40s", 20, 0.05},
    {"rtx4090-blog", "all-reduce --bytes 128MiB --gpus 8 --platform rtx-4090", 14.5, 0.06},
    {"rtx4090-blog",
     "all-reduce --bytes 128MiB --gpus 8 --platform rtx-4090 --set "
     "platform.links.peer_to_peer=true",
     20.6, 0.06},
    {"ai-scripts", "all-reduce --bytes 8GiB --gpus 8 --platform mi300x", 316, 0.03},
};

static const struct {
    const char *source, *arguments;
    double time_us, tolerance;
} latencies[] = {
    /* The floor grows with ranks. */
    {"aiconfigurator", "all-reduce --bytes 512B --gpus 2 " H100, 6.2, 0.1},
    {"aiconfigurator", "all-reduce --bytes 512B --gpus 4 " H100, 9.5, 0.1},
    {"aiconfigurator", "all-reduce --bytes 512B --gpus 8 " H100, 15.6, 0.1},
    {"azure-guide", "all-reduce --bytes 8KiB --gpus 8 --algorithm nvls " H100, 27, 0.3},
    /* Small all-reduce grows slowly with scale, and small all-gather in proportion. */
    {"alcf-polaris", "all-reduce --bytes 8B --gpus 8 " POLARIS "slingshot", 20, 0.3},
    {"alcf-polaris", "all-reduce --bytes 8B --gpus 32 " POLARIS "slingshot", 38, 0.3},
    {"alcf-polaris", "all-reduce --bytes 8B --gpus 1024 " POLARIS "slingshot", 100, 0.15},
    {"alcf-polaris", "all-gather --bytes 32KiB --gpus 512 " POLARIS "slingshot", 3847, 0.1},
    {"alcf-polaris", "all-gather --bytes 32KiB --gpus 2160 " POLARIS "slingshot", 17160, 0.1},
    /* A long ring's latency overlaps its transfer. */
    {"nccl-tests 322",
     "all-reduce --bytes 1GiB --gpus 1024 --algorithm ring --set platform.transport=roce " H100,
     19360, 0.06},
    {"nccl-tests 322",
     "all-reduce --bytes 2GiB --gpus 1024 --algorithm ring --set platform.transport=roce " H100,
     20220, 0.06},
    {"nccl-tests 322",
     "all-reduce --bytes 4GiB --gpus 1024 --algorithm ring --set platform.transport=roce " H100,
     25380, 0.1},
};

static void check_figure(const char *arguments, const char *source, double simulated,
                         double published, double tolerance) {
    if (!(simulated >= published * (1 - tolerance) && simulated <= published * (1 + tolerance)))
        fail_msg("%s: %.4g, but %s measured %.4g", arguments, simulated, source, published);
}

/* A hop is two links, to the switch and from it; a ring of 8 makes 14. */
static void links_inside_a_node_add_their_latency(void **state) {
#define SLOW_NVLINK                                                                                \
    "all-reduce --gpus 8 --bytes 8B --set platform.links.ideal=true " H100                         \
    " --set platform.scale_up_latency=5us"
    assert_close(time_s(*state, SLOW_NVLINK " --algorithm ring"), 14 * 10e-6, 1e-3);
    assert_close(time_s(*state, SLOW_NVLINK " --algorithm nvls"), 10e-6, 1e-3);
}

static void a_preset_takes_the_links_of_another_device(void **state) {
#define ON_DGX                                                                                     \
    "all-gather --gpus 8 --bytes 1GB --set platform.links.ideal=true --platform dgx-h100 --set "   \
    "platform.device="
    assert_close(busbw_gbs(*state, ON_DGX "a100-80gb"), 300, 1e-9);
    assert_close(busbw_gbs(*state, ON_DGX "mi300x"), 448, 1e-6);
    assert_close(busbw_gbs(*state, ON_DGX "l40s"), 32, 1e-9);
}

static void published_runs_are_met(void **state) {
    for (size_t i = 0; i < COUNT_OF(bandwidths); i++)
        check_figure(bandwidths[i].arguments, bandwidths[i].source,
                     busbw_gbs(*state, bandwidths[i].arguments), bandwidths[i].busbw_gbs,
                     bandwidths[i].tolerance);
    for (size_t i = 0; i < COUNT_OF(latencies); i++)
        check_figure(latencies[i].arguments, latencies[i].source,
                     1e6 * time_s(*state, latencies[i].arguments), latencies[i].time_us,
                     latencies[i].tolerance);
}

static void the_choice_follows_the_size(void **state) {
    const cJSON *rows =
        json_at(run_prerun_json(*state, "collective all-reduce --bytes 8B..16GiB --gpus 64 " H100),
                "results");
    assert_int_equal(cJSON_GetArraySize(rows), 32);
    assert_string_equal(json_text(rows, "0.algorithm"), "tree");
    assert_string_equal(json_text(rows, "0.protocol"), "LL");
    assert_string_equal(json_text(rows, "0.limited_by"), "latency");
    assert_string_equal(json_text(rows, "31.algorithm"), "ring");
    assert_string_equal(json_text(rows, "31.protocol"), "Simple");
    assert_contains(json_text(rows, "31.limiting_link"), "nvswitch");
    assert_string_equal(
        json_text(first_row(*state, "all-reduce --bytes 8GiB --gpus 4 " H100), "algorithm"),
        "ring");
}

static void a_slow_link_is_named(void **state) {
    const cJSON *rows = json_at(
        run_prerun_json(
            *state, "collective all-reduce --bytes 8B,4GiB --gpus 32 --set platform.sites=2 "
                    "--set platform.site_latency=10ms --set platform.site_bandwidth=100Gbps " H100),
        "results");
    assert_between(json_number(rows, "0.time_s"), 20e-3, 21e-3);
    assert_contains(json_text(rows, "0.limiting_link"), "site");
    assert_contains(json_text(rows, "1.limiting_link"), "site");
}

/* In a large group a send has one channel. LL's flags would take half of it. */
static void a_send_moves_at_the_rate_of_its_channel(void **state) {
    const cJSON *row = first_row(*state, "send-recv --bytes 1GiB --gpus 256 " H100
                                         " --set platform.nic_bandwidth=800Gbps "
                                         "--set platform.links.send_channel_bandwidth=10GB/s");
    assert_close(json_number(row, "algbw_bytes_per_s"), 10e9, 0.01);
    assert_string_equal(json_text(row, "protocol"), "Simple");
    assert_string_equal(json_text(row, "limited_by"), "software");
}

static void queue_pairs_relieve_ecmp(void **state) {
#define SPREAD "all-reduce --bytes 4GiB --gpus 256 --groups 8 --set scenario.placement=random " H100
    double adaptive_s = time_s(*state, SPREAD);
    double one_s = time_s(*state, SPREAD " --set platform.routing=ecmp");
    double sixteen_s =
        time_s(*state, SPREAD " --set platform.routing=ecmp --set platform.queue_pairs=16");
    assert_between(one_s / adaptive_s, 1.5, 4);
    assert_between(sixteen_s / adaptive_s, 1.02, 0.75 * one_s / adaptive_s);
}

static void a_log_is_laid_beside(void **state) {
#define LOG " --measured examples/all-reduce-16-gpus.log " H100
    const cJSON *result = run_prerun_json(*state, "collective all-reduce" LOG);
    assert_close(json_number(result, "gpus"), 16, 0);
    assert_close(json_number(result, "results.5.measured_time_s"), 4.7e-3, 1e-12);
    assert_close(json_number(result, "results.5.error") + 1,
                 json_number(result, "results.5.time_s") / 4.7e-3, 1e-12);
    assert_contains(
        json_text(run_prerun_json(*state, "collective all-reduce --gpus 8" LOG), "warnings.0"),
        "16 GPUs");
    assert_contains(run_prerun(*state, "collective all-reduce" LOG).out, "4700.0");
}

static void mistakes_are_explained(void **state) {
    static const struct {
        const char *arguments;
        int status;
        const char *message;
    } mistakes[] = {
        {"gather --gpus 8 " H100, 2, "all-gather"},
        {"all-reduce --gpus 1 " H100, 2, "at least 2"},
        {"all-reduce " H100, 2, "--gpus"},
        {"all-reduce --gpus 8", 2, "--platform"},
        {"all-reduce --gpus 8 --bytes 1GiB..8B " H100, 2, "backwards"},
        {"all-reduce --gpus 8 --bytes 0B..8B " H100, 2, "--bytes"},
        {"all-reduce --gpus 8 --bytes 1GiB, " H100, 2, "--bytes"},
        {"all-reduce --gpus 8 --groups 3 " H100, 2, "groups"},
        {"all-reduce --gpus 8 --algorithm pat " H100, 2, "ring"},
        {"all-to-all --gpus 32776 " H100, 3, "smaller group"},
        {"all-gather" LOG, 2, "all-reduce"},
        {"all-gather --gpus 8 --algorithm tree " H100, 3, "all-reduce only"},
        {"all-reduce --gpus 8 --algorithm nvls --platform a100-80gb", 3, "NVSwitch"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        ProgramRun run = run_prerun(*state, "collective %s", mistakes[i].arguments);
        assert_contains(run.err, mistakes[i].message);
        assert_int_equal(run.status, mistakes[i].status);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(only_the_switch_beats_the_textbook_ring),
        ARENA_TEST(every_op_reaches_the_wire_rate_on_ideal_links),
        ARENA_TEST(links_inside_a_node_add_their_latency),
        ARENA_TEST(a_preset_takes_the_links_of_another_device),
        ARENA_TEST(published_runs_are_met),
        ARENA_TEST(the_choice_follows_the_size),
        ARENA_TEST(a_slow_link_is_named),
        ARENA_TEST(a_send_moves_at_the_rate_of_its_channel),
        ARENA_TEST(queue_pairs_relieve_ecmp),
        ARENA_TEST(a_log_is_laid_beside),
        ARENA_TEST(mistakes_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
