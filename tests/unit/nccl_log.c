#include "analysis/measurements/nccl_log.h"
#include "analysis/measurements/formats.h"
#include "tests/support/check.h"
#include "tests/support/paths.h"
#include "tests/support/program.h"

#define RANKS(label)                                                                               \
    label "#  Rank  0 Group  0 Pid 11 on a device  0 [0x07] NVIDIA A100\n" label                   \
          "#  Rank  1 Group  0 Pid 12 on a device  1 [0x08] NVIDIA A100\n" label                   \
          "#  Rank  2 Group  0 Pid 13 on b device  0 [0x07] NVIDIA A100\n" label                   \
          "#  Rank  3 Group  0 Pid 14 on b device  1 [0x08] NVIDIA A100\n"
#define HEADER "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"

static NcclLog read_path(Arena *arena, const char *path) {
    NcclLog log;
    Error err;
    assert_ok(nccl_log_read(arena, path, &log, &err), &err);
    return log;
}

static NcclTest read_text(Arena *arena, const char *text) {
    return read_path(arena, scratch_file(arena, "test.log", text)).tests.items[0];
}

static void reads_the_example(void **state) {
    NcclTest test =
        read_path(*state, source_path(*state, "examples/all-reduce-16-gpus.log")).tests.items[0];
    assert_int_equal(test.kinds, 1U << COLLECTIVE_ALL_REDUCE);
    assert_int_equal(test.gpus, 16);
    assert_int_equal(test.nodes, 2);
    assert_string_equal(test.device, "NVIDIA H100 80GB HBM3");
    assert_int_equal(test.rows.count, 6);
    assert_close(test.rows.items[5].bytes, 1 << 30, 0);
    assert_close(test.rows.items[5].time_s, 4.7e-3, 1e-12);
}

static void tells_an_unnamed_test_by_its_rows(void **state) {
    static const struct {
        const char *row;
        unsigned kinds;
    } cases[] = {
        {"sum -1 100.0 10.00 15.00 0 100.0 10.00 15.00 0", 1U << COLLECTIVE_ALL_REDUCE},
        {"sum -1 100.0 10.00 7.50 0 100.0 10.00 7.50 0", 1U << COLLECTIVE_REDUCE_SCATTER},
        {"none -1 100.0 10.00 7.50 0 100.0 10.00 7.50 0", 1U << COLLECTIVE_ALL_GATHER},
        {"none -1 100.0 10.00 7.50 0 100.0 10.00 7.50 N/A", 1U << COLLECTIVE_ALL_TO_ALL},
        {"none 0 100.0 10.00 10.00 0 100.0 10.00 10.00 0", 1U << COLLECTIVE_BROADCAST},
        {"sum -1 100.0 10.00 10.00 0 100.0 10.00 10.00 N/A", 1U << COLLECTIVE_SEND_RECV},
        {"sum 0 100.0 10.00 10.00 0 100.0 10.00 10.00 0", 0}, /* reduce */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text =
            arena_printf(*state, RANKS("") HEADER "1000000 250000 float %s\n", cases[i].row);
        assert_int_equal(read_text(*state, text).kinds, cases[i].kinds);
    }
}

static void sees_through_launchers_locales_and_spikes(void **state) {
    NcclTest test = read_text(
        *state,
        RANKS("[1,0]<stdout>:") " 0: " HEADER
                                " 0: 0 0 float sum -1 0,2 0,00 0,00 0 0,2 0,00 0,00 0\n"
                                "a:11:11 [0] NCCL INFO Launch mode Parallel\n"
                                " 0: 8 2 float sum -1 900,0 0,00 0,00 0 20,5 0,00 0,00 0\n");
    assert_int_equal(test.gpus, 4);
    assert_int_equal(test.rows.count, 1);
    assert_close(test.rows.items[0].time_s, 20.5e-6, 1e-12);
}

static void counts_ranks_only_when_all_are_listed(void **state) {
#define TABLE(label)                                                                               \
    label HEADER label " 1000000 250000 float sum -1 100.0 10.00 15.00 0 100.0 10.00 15.00 0\n"
    const char *const whole[] = {RANKS("[default0]:") TABLE("[default0]:"),
                                 RANKS("node-0: ") TABLE("node-0: "),
                                 RANKS("2025-01-01T10:00:00Z ") TABLE("2025-01-01T10:00:00Z ")};
    for (size_t i = 0; i < COUNT_OF(whole); i++)
        assert_int_equal(read_text(*state, whole[i]).gpus, 4);
    NcclTest cut = read_text(
        *state, RANKS("") "...\n#  Rank 63 Group 0 Pid 9 on h device 7 [0x08] A100\n" TABLE(""));
    assert_int_equal(cut.gpus, 0);
    assert_true(nccl_test_allows(&cut, COLLECTIVE_ALL_REDUCE, 4)); /* 2 (n - 1) / n is 1.5 */
    assert_false(nccl_test_allows(&cut, COLLECTIVE_ALL_REDUCE, 8));
#define RANK(number, device)                                                                       \
    "# Rank " #number " Group 0 Pid 9 on box device " #device " [0000:1" #device ":00] H100\n"
    assert_int_equal(read_text(*state, RANK(0, 0) RANK(1, 1) "...\n" TABLE("")).gpus, 0);
    assert_int_equal(read_text(*state, RANK(0, 0) RANK(1, 1) RANK(2, 0) RANK(3, 1) TABLE("")).nodes,
                     2);
}

static void warns_of_a_broken_row_and_refuses_an_empty_log(void **state) {
    NcclLog log = read_path(
        *state, scratch_file(*state, "cut.log",
                             HEADER "8 2 float sum -1 20.0 0.00 0.00 0\n16 4 float sum -1\n"));
    assert_int_equal(log.tests.items[0].rows.count, 1);
    assert_contains(log.warnings.items[0], "line 3");
    Error err;
    assert_false(nccl_log_read(*state, scratch_file(*state, "empty.log", HEADER), &log, &err));
    assert_int_equal(err.status, STATUS_BAD_INPUT);
    assert_contains(err.message, "empty.log");
}

#define BIG "1000000 250000 float sum -1"
#define PART " 100.0 10.00 15.00 0"
#define INFO "a:11:11 [0] NCCL INFO Connected all rings\n"

static void every_layout_gives_the_same_row(void **state) {
    static const char *const tables[] = {
        HEADER BIG INFO PART PART "\n",
        HEADER BIG INFO INFO PART "3fa9c0:7:7 [1] NCCL INFO Channel 00 : 0 1 2 3\n" PART "\n",
        HEADER BIG "\na:1:1 [0] net.cc:9 NCCL WARN 3 4 internal errors\n\n" PART PART "\n",
        HEADER BIG "[2026-01-01 10:00:00] 10:11:11 [0] NCCL INFO Init\n" PART PART "\n",
        HEADER "[1,0]<stdout>:" BIG "[1,0]<stdout>:" PART "[1,2]<stdout>:" INFO
               "[1,0]<stdout>:" PART "\n",
        "n1 0: " HEADER "n1 0: " BIG INFO "n2 3: " INFO "n1 0: " PART PART "\n",
        "[0] " HEADER "[0] " BIG PART PART "\n",
        "# size count type redop root time algbw busbw #wrong i_min i_max i_p99 i_cv% time algbw "
        "busbw #wrong i_min i_max i_p99 i_cv% timestamp\n" BIG PART " 50 200 200 20" PART
        " 50 200 200 20 2026-01-01 10:00:00\n",
        "# size count type redop time algbw busbw error time algbw busbw error\n"
        "1000000 250000 float sum" INFO " 100.0 10.00 15.00 2e-07* 100.0 10.00 15.00 2e-07*\n",
        "# bytes N type op time algbw busbw res time algbw busbw res\n"
        "1000000 250000 float sum 0.100 10.00 15.00 2e-07 0.100 10.00 15.00 2e-07\n",
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        NcclLog log = read_path(
            *state, scratch_file(*state, "a.log", arena_printf(*state, RANKS("") "%s", tables[i])));
        const NcclTest *test = log.tests.items;
        assert_int_equal(log.warnings.count, 0);
        assert_int_equal(test->kinds, 1U << COLLECTIVE_ALL_REDUCE);
        assert_int_equal(test->rows.count, 1);
        assert_close(test->rows.items[0].bytes, 1e6, 0);
        assert_close(test->rows.items[0].time_s, 1e-4, 1e-12);
    }
}

static void an_old_all_gather_has_its_share_in_algbw(void **state) {
    NcclTest test = read_text(*state, RANKS("") "# size count type time algbw busbw error time "
                                                "algbw busbw error\n1000000 62500 float 100.0 7.50 "
                                                "7.50 0e+00 100.0 7.50 7.50 0e+00\n");
    assert_int_equal(test.kinds, 1U << COLLECTIVE_ALL_GATHER);
    assert_null(nccl_test_doubt(*state, "", &test, COLLECTIVE_ALL_GATHER, 4));
    assert_contains(nccl_test_doubt(*state, "", &test, COLLECTIVE_ALL_GATHER, 8), "says 4 ranks");
}

/* Sixteen ranks on two hosts, with no # before them. A colour is rank / divisor & mask | bits. */
static const char *split_log(Arena *arena, int divisor, int mask, int bits, bool hosts_in_turn) {
    Text log = {.arena = arena};
    text_add(&log, "Collective test starting: all_reduce_perf\n");
    for (int rank = 0; rank < 16; rank++)
        text_printf(&log, " Rank %d Group %d Pid 1 on h%d device 0 [0x07] H100\n", rank,
                    (rank / divisor & mask) | bits, hosts_in_turn ? rank % 2 : rank / 8);
    text_add(&log, HEADER "1073741824 268435456 float sum -1 4000.0 268.44 469.76 0\n");
    return scratch_file(arena, "split.log", text_chars(&log));
}

static void groups_are_found_by_where_their_ranks_ran(void **state) {
    static const struct {
        int divisor, mask, bits;
        bool hosts_in_turn;
        int groups, run, nodes;
    } splits[] = {
        {1, 0, 0, false, 1, 1, 2},  {8, 15, 0, false, 2, 8, 1}, {1, 15, 7, false, 2, 8, 1},
        {1, 7, 0, false, 8, 1, 2},  {1, 6, 0, false, 4, 2, 2},  {1, 1, 0, true, 2, 8, 1},
        {4, 15, 0, false, 4, 4, 1},
    };
    for (size_t i = 0; i < COUNT_OF(splits); i++) {
        NcclTest test = read_path(*state, split_log(*state, splits[i].divisor, splits[i].mask,
                                                    splits[i].bits, splits[i].hosts_in_turn))
                            .tests.items[0];
        assert_int_equal(test.groups, splits[i].groups);
        assert_int_equal(test.gpus, 16 / splits[i].groups);
        assert_int_equal(test.group_run, splits[i].run);
        assert_int_equal(test.nodes, splits[i].nodes);
        assert_int_equal(test.all_nodes, 2);
    }
    Error err;
    assert_false(nccl_log_read(*state, split_log(*state, 1, 5, 0, false), &(NcclLog){0}, &err));
    assert_contains(err.message, "stride");
}

static void groups_inside_nodes_take_the_time_of_one_node(void **state) {
    const char *line = "collective all-reduce --platform dgx-h100";
    const cJSON *split =
        run_prerun_json(*state, "%s --measured %s", line, split_log(*state, 8, 15, 0, false));
    const cJSON *alone = run_prerun_json(*state, "%s --gpus 8 --bytes 1GiB", line);
    assert_close(json_number(split, "results.0.time_s"), json_number(alone, "results.0.time_s"),
                 1e-9);
    assert_null(json_at(split, "warnings.0"));
}

static void processes_that_ran_alone_are_not_added_up(void **state) {
    NcclLog log =
        read_path(*state, scratch_file(*state, "a.log", RANKS("") RANKS("") TABLE("") TABLE("")));
    assert_int_equal(log.tests.count, 2);
    assert_int_equal(log.tests.items[1].gpus, 4);
    assert_int_equal(log.warnings.count, 1);
    assert_contains(log.warnings.items[0], "MPI=1");
    const cJSON *result =
        run_prerun_json(*state, "collective all-reduce --platform dgx-h100 --gpus 16 --measured %s",
                        scratch_file(*state, "bare.log", TABLE("")));
    assert_contains(json_text(result, "warnings.0"), "says 4 ranks");
}

static void cpu_times_are_refused(void **state) {
    const char *text = "# size count type redop root cputime algbw busbw #wrong\n" BIG PART "\n";
    Error err;
    assert_false(nccl_log_read(*state, scratch_file(*state, "a.log", text), &(NcclLog){0}, &err));
    assert_contains(err.message, "line 1: its times are the CPU's");
}

static void a_program_may_have_a_suffix(void **state) {
    assert_int_equal(
        read_text(*state, "# Collective test starting: all_reduce_perf_mpi\n" TABLE("")).kinds,
        1U << COLLECTIVE_ALL_REDUCE);
    assert_int_equal(
        read_text(*state, "# Collective test starting: alltoallv_perf\n" TABLE("")).kinds, 0);
}

static void settings_that_are_not_simulated_are_told_once(void **state) {
#define SET(name, value) "a:1:1 [0] NCCL INFO " name " set by environment to " value "\n"
    static const char *const rows[][2] = {
        {SET("NCCL_ALGO", "Tree") SET("NCCL_ALGO", "Tree"), "NCCL_ALGO=Tree,"},
        {SET("NCCL_P2P_DISABLE", "0.") SET("NCCL_IB_DISABLE", "1."), "NCCL_IB_DISABLE=1,"},
        {SET("NCCL_SOCKET_IFNAME", "eth0") "# Blocking Enabled: wait for completion\n", "-z"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *text = arena_printf(*state, "%s" TABLE(""), rows[i][0]);
        NcclLog log = read_path(*state, scratch_file(*state, "a.log", text));
        assert_int_equal(log.warnings.count, 1);
        assert_contains(log.warnings.items[0], rows[i][1]);
    }
}

/* Two processes of two GPUs each, of which the file lists only the first. */
static void the_json_output_gives_the_same_test(void **state) {
    const char *path = source_path(*state, "tests/fixtures/measurements/nccl-tests.json");
    Measurements file = {*state, path, .result = result_new(*state)};
    Error err;
    assert_ok(measurements_read(&file, &err), &err);
    const NcclTest *test = file.network.tests.items;
    assert_int_equal(test->kinds, 1U << COLLECTIVE_ALL_REDUCE);
    assert_true(test->gpus == 4 && test->nodes == 2 && test->rows.count == 2);
    assert_string_equal(test->device, "NVIDIA H100 80GB HBM3");
    assert_close(test->rows.items[1].bytes, 8e9, 0);
    assert_close(test->rows.items[1].time_s, 0.2, 1e-12);
    assert_int_equal(file.network.warnings.count, 1);
    assert_contains(file.network.warnings.items[0], "NCCL_PROTO=Simple");
    const char *of_cpu =
        "{\"args\": [], \"nccl_version\": 1, \"results\": [{\"in_place\": {\"cpu_time\": 5}}]}";
    assert_false(
        nccl_log_read(*state, scratch_file(*state, "a.json", of_cpu), &(NcclLog){0}, &err));
    assert_contains(err.message, "the CPU's");
}

static void reads_published_logs(void **state) {
    static const struct {
        const char *name;
        size_t tests;
        CollectiveKind last_kind;
        int gpus, nodes;
    } logs[] = {
        {"a100-1node-all-reduce-old-columns", 1, COLLECTIVE_ALL_REDUCE, 8, 1},
        {"a100-1node-broadcast-old-columns", 1, COLLECTIVE_BROADCAST, 8, 1},
        {"a100-8nodes-all-gather-slingshot", 1, COLLECTIVE_ALL_GATHER, 32, 8},
        {"h100-10nodes-five-ops", 5, COLLECTIVE_SEND_RECV, 80, 10},
        {"mi300x-1node-all-reduce-rccl", 1, COLLECTIVE_ALL_REDUCE, 8, 1},
        {"rtx4090-1node-all-reduce-pcie", 1, COLLECTIVE_ALL_REDUCE, 8, 1},
    };
    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        const char *name = arena_printf(*state, "measured/blocks/nccl-tests/%s.txt", logs[i].name);
        NcclLog log = read_path(*state, shared_or_skip(*state, name));
        assert_int_equal(log.tests.count, logs[i].tests);
        const NcclTest *last = &log.tests.items[log.tests.count - 1];
        assert_int_equal(last->kinds, 1U << logs[i].last_kind);
        assert_int_equal(last->gpus, logs[i].gpus);
        assert_int_equal(last->nodes, logs[i].nodes);
        assert_int_equal(log.warnings.count, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(reads_the_example),
        ARENA_TEST(tells_an_unnamed_test_by_its_rows),
        ARENA_TEST(sees_through_launchers_locales_and_spikes),
        ARENA_TEST(counts_ranks_only_when_all_are_listed),
        ARENA_TEST(warns_of_a_broken_row_and_refuses_an_empty_log),
        ARENA_TEST(every_layout_gives_the_same_row),
        ARENA_TEST(an_old_all_gather_has_its_share_in_algbw),
        ARENA_TEST(groups_are_found_by_where_their_ranks_ran),
        ARENA_TEST(groups_inside_nodes_take_the_time_of_one_node),
        ARENA_TEST(processes_that_ran_alone_are_not_added_up),
        ARENA_TEST(cpu_times_are_refused),
        ARENA_TEST(a_program_may_have_a_suffix),
        ARENA_TEST(settings_that_are_not_simulated_are_told_once),
        ARENA_TEST(the_json_output_gives_the_same_test),
        ARENA_TEST(reads_published_logs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
