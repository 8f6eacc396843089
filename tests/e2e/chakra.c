/* Chakra traces whose replayed times follow by hand. */
#include "analysis/export/export.h"
#include "tests/support/chakra_writer.h"
#include "tests/support/check.h"
#include "tests/support/program.h"

enum { MIB = 1 << 20 };

#define SAVE(rank, ...) chakra_save(*state, rank, (const Made[]){__VA_ARGS__, {CHAKRA_INVALID}})

static double step_ms(Arena *arena, const char *trace, const char *options) {
    return 1e3 * json_number(run_prerun_json(arena, "replay %s %s", trace, options), "step_time_s");
}

static void refused(Arena *arena, const char *trace, int status, const char *message) {
    ProgramRun run = run_prerun(arena, "replay %s", trace);
    assert_int_equal(run.status, status);
    assert_contains(run.err, message);
}

static void kernels_share_the_gpu_and_wait_for_their_inputs(void **state) {
    const char *trace = SAVE(0, {CHAKRA_COMPUTE, 5000}, {CHAKRA_COMPUTE, 5000},
                             {CHAKRA_COLLECTIVE, 4000, .after = 2, .bytes = MIB},
                             {CHAKRA_COMPUTE, 1000, .inside = 3});
    assert_close(step_ms(*state, trace, ""), 15, 1e-9);
    assert_close(step_ms(*state, trace, "--compute-time-factor 2"), 26, 1e-9);
    assert_true(
        cJSON_IsNull(json_at(run_prerun_json(*state, "replay %s", trace), "recorded_step_time_s")));
}

static void a_ready_kernel_passes_one_that_waits(void **state) {
    const char *trace = SAVE(0, {CHAKRA_COLLECTIVE, 4000, .bytes = MIB},
                             {CHAKRA_COMPUTE, 1000, .after = 1}, {CHAKRA_COMPUTE, 3000});
    assert_close(step_ms(*state, trace, ""), 5, 1e-9);
}

static void ranks_outside_a_group_wait_for_it(void **state) {
    const char *trace = NULL;
    for (int rank = 0; rank < 8; rank++)
        trace = SAVE(
            rank,
            {rank < 4 ? CHAKRA_COMPUTE : CHAKRA_COLLECTIVE, rank < 4 ? 0 : 3000, .bytes = MIB,
             .group = "1"},
            {CHAKRA_COLLECTIVE, 2000, .after = 1, .bytes = MIB, .collective = CHAKRA_ALL_GATHER});
    const cJSON *result = run_prerun_json(*state, "replay %s", trace);
    assert_close(json_number(result, "step_time_s"), 5e-3, 1e-9);
    assert_close(json_number(result, "ranks.3.waited_s"), 3e-3, 1e-9);
    assert_between(json_number(result, "ranks.4.waited_s"), 0, 0);
    scratch_file(*state, "comm_group.json", "{\"1\": [3, 4, 5, 6, 7]}");
    refused(*state, trace, 3, "waits for rank 3");
    scratch_file(*state, "comm_group.json", "{\"1\": [4, 5, 6]}");
    refused(*state, trace, 2, "rank 7 is not in its group");
}

static void sends_are_buffered_and_matched_by_tag(void **state) {
    const char *trace = NULL;
    for (int rank = 0; rank < 2; rank++)
        trace = SAVE(rank, {CHAKRA_SEND, 1000, .bytes = MIB, .peer = !rank, .tag = 1},
                     {CHAKRA_SEND, 2000, .after = 1, .bytes = 2 * MIB, .peer = !rank, .tag = 2},
                     {CHAKRA_RECEIVE, 2000, .after = 2, .bytes = 2 * MIB, .peer = !rank, .tag = 2},
                     {CHAKRA_RECEIVE, 1000, .after = 3, .bytes = MIB, .peer = !rank, .tag = 1});
    assert_close(step_ms(*state, trace, ""), 3, 1e-9);
}

/* The message arrives at 1 ms, but the receive is not over until its own input is, at 4 ms. */
static void a_receive_passes_on_what_it_waits_for(void **state) {
    SAVE(0, {CHAKRA_SEND, 1000, .bytes = MIB, .peer = 1});
    const char *trace =
        SAVE(1, {CHAKRA_COMPUTE, 4000, .on_host = true},
             {CHAKRA_RECEIVE, 1000, .after = 1, .bytes = MIB}, {CHAKRA_COMPUTE, 2000, .after = 2});
    assert_close(step_ms(*state, trace, ""), 6, 1e-9);
}

/* Apart they overlap; taken for one group, they would run one after the other. */
static void groups_are_told_apart_by_their_whole_names(void **state) {
    const char *first = arena_printf(*state, "%0300d", 1),
               *second = arena_printf(*state, "%0300d", 2);
    const char *trace = SAVE(0, {CHAKRA_COLLECTIVE, 1000, .bytes = MIB, .group = first},
                             {CHAKRA_COLLECTIVE, 1000, .bytes = MIB, .group = second},
                             {CHAKRA_COLLECTIVE, 1000, .bytes = MIB, .group = "数据"},
                             {CHAKRA_COLLECTIVE, 1000, .bytes = MIB, .group = "张量"});
    assert_close(step_ms(*state, trace, ""), 1, 1e-9);
}

/* A pipeline of two stages, its nodes listed from last to first: four kernels and two sends. */
static void only_dependencies_order_the_nodes(void **state) {
    const char *trace = NULL;
    SAVE(0, {CHAKRA_COMPUTE, 1000, .after = 2}, {CHAKRA_RECEIVE, 500, .bytes = MIB, .peer = 1},
         {CHAKRA_SEND, 500, .after = 4, .bytes = MIB, .peer = 1}, {CHAKRA_COMPUTE, 1000});
    trace =
        SAVE(1, {CHAKRA_SEND, 500, .after = 2, .bytes = MIB}, {CHAKRA_COMPUTE, 1000, .after = 3},
             {CHAKRA_COMPUTE, 1000, .after = 4}, {CHAKRA_RECEIVE, 500, .bytes = MIB});
    assert_close(step_ms(*state, trace, ""), 5, 1e-9);
}

/* Two micro-batches of two kernels, all ready at once: the first is finished, and sent, first. */
static void the_lowest_id_runs_first(void **state) {
    SAVE(0, {CHAKRA_COMPUTE, 1000}, {CHAKRA_COMPUTE, 1000, .after = 1},
         {CHAKRA_SEND, 10, .after = 2, .bytes = MIB, .peer = 1}, {CHAKRA_COMPUTE, 1000},
         {CHAKRA_COMPUTE, 1000, .after = 4},
         {CHAKRA_SEND, 10, .after = 5, .bytes = MIB, .peer = 1});
    const char *trace =
        SAVE(1, {CHAKRA_RECEIVE, 10, .bytes = MIB}, {CHAKRA_COMPUTE, 2000, .after = 1},
             {CHAKRA_RECEIVE, 10, .bytes = MIB}, {CHAKRA_COMPUTE, 2000, .after = 3});
    assert_close(step_ms(*state, trace, ""), 6.01, 1e-9);
}

/* The first all-reduce waits for 5 ms of work. The second, of the same group, need not. */
static void a_ready_collective_passes_one_that_waits(void **state) {
    const char *trace = NULL;
    for (int rank = 0; rank < 2; rank++)
        trace =
            SAVE(rank, {CHAKRA_COMPUTE, 5000}, {CHAKRA_COLLECTIVE, 1000, .after = 1, .bytes = MIB},
                 {CHAKRA_COLLECTIVE, 2000, .bytes = 2 * MIB});
    assert_close(step_ms(*state, trace, ""), 6, 1e-9);
}

/* Each pair has its own all-reduce, as the attribute comm_group says. */
static void comm_group_names_a_group(void **state) {
    const char *trace = "tests/fixtures/traces/comm-group-pairs";
    const cJSON *result = run_prerun_json(*state, "replay %s --platform dgx-h100", trace);
    assert_int_equal(json_number(result, "gpus"), 4);
    assert_int_equal(json_number(result, "critical_path.collectives.0.gpus"), 2);
}

static void a_send_and_its_receive_must_agree(void **state) {
    SAVE(0, {CHAKRA_SEND, .bytes = 6 * MIB, .peer = 1});
    refused(*state, SAVE(1, {CHAKRA_RECEIVE, .bytes = 5 * MIB}), 2,
            "t.1.et: node 1 (work): rank 1's receive of 5 MiB");
}

static void cycles_are_named(void **state) {
    refused(*state,
            SAVE(0, {CHAKRA_COMPUTE, 1, .after = 3}, {CHAKRA_COMPUTE, 1, .after = 1},
                 {CHAKRA_COMPUTE, 1, .inside = 2}),
            3,
            "node 1 (work) waits for node 3 (work), which waits for node 2 (work), which waits for "
            "node 1");
    const char *trace = NULL;
    for (int rank = 0; rank < 2; rank++)
        trace = SAVE(rank, {CHAKRA_RECEIVE, 1, .bytes = MIB, .peer = !rank},
                     {CHAKRA_SEND, 1, .after = 1, .bytes = MIB, .peer = !rank});
    refused(*state, trace, 3, "node 2");
}

static void an_operator_may_use_what_it_encloses(void **state) {
    const char *trace = SAVE(0, {CHAKRA_COMPUTE, 1000, .after = 2, .on_host = true},
                             {CHAKRA_COMPUTE, 2000, .inside = 1});
    assert_close(step_ms(*state, trace, ""), 3, 1e-9);
}

static void unusable_files_are_refused(void **state) {
    refused(*state, chakra_save(*state, 0, (const Made[]){{CHAKRA_INVALID}}), 2,
            "t.0.et: the trace is empty");
    refused(*state, SAVE(0, {CHAKRA_COMPUTE, 1, .on_host = true}), 2, "CPU-only");
    refused(*state, SAVE(0, {CHAKRA_SEND, .bytes = MIB, .peer = 1}), 2, "only 1 of 2 ranks");
    refused(*state, SAVE(0, {CHAKRA_COMPUTE, 1, .after = 9}), 2,
            "depends on node 9, which is not in the file");
    const char *trace = SAVE(0, {CHAKRA_COMPUTE, 1});
    assert_int_equal(run_shell(*state, "truncate -s -3 %s/t.0.et", trace).status, 0);
    refused(*state, trace, 2, "byte 8, after 0 nodes: the file is truncated");
}

enum { EXPORTED_RANKS = 8 };

/* Adds up each rank's collectives in two stages, of 1 and 3 layers, of two replicas of two GPUs. */
static void export_collective_times(Arena *arena, bool rank_by_rank, double *seconds) {
    Case c = {.gpus = EXPORTED_RANKS, .detail_rank = rank_by_rank};
    const char *folder = scratch_file(arena, rank_by_rank ? "apart" : "folded", NULL);
    const char *job =
        "{\"model\": {\"base\": \"llama3-8b\", \"layers\": 4}, \"seq_len\": 512, "
        "\"global_batch\": 4, \"parallel\": {\"tp\": 2, \"pp\": 2, \"first_stage_layers\": 1}}";
    cJSON *result;
    Error err;
    assert_ok(case_load_workload(arena, &c, job, &err) &&
                  case_set(arena, &c, "platform.device", "h100-80gb", &err) &&
                  case_set(arena, &c, "platform.gpus_per_node", "2", &err) &&
                  case_set(arena, &c, "platform.hop_delay", "0", &err) &&
                  export_chakra(arena, &c, folder, &result, &err),
              &err);
    Labels labels = {.arena = arena};
    ChakraReader *reader = chakra_reader_new(arena, &labels, 1 << 20);
    for (int rank = 0; rank < EXPORTED_RANKS; rank++) {
        const char *path = json_text(result, arena_printf(arena, "files.%d", rank));
        ChakraFile file = {0};
        assert_ok(chakra_file_read(reader, path, &file, &err), &err);
        for (size_t i = 0; i < file.nodes.count; i++)
            if (file.nodes.items[i].type == CHAKRA_COLLECTIVE)
                seconds[rank] += file.nodes.items[i].seconds;
    }
}

static void a_folded_rank_is_exported_with_its_own_times(void **state) {
    double folded_s[EXPORTED_RANKS] = {0}, apart_s[EXPORTED_RANKS] = {0};
    export_collective_times(*state, false, folded_s);
    export_collective_times(*state, true, apart_s);
    assert_true(apart_s[EXPORTED_RANKS - 1] > 1.2 * apart_s[0]);
    for (int rank = 0; rank < EXPORTED_RANKS; rank++)
        assert_close(folded_s[rank], apart_s[rank], 0.01);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(kernels_share_the_gpu_and_wait_for_their_inputs),
        ARENA_TEST(a_ready_kernel_passes_one_that_waits),
        ARENA_TEST(ranks_outside_a_group_wait_for_it),
        ARENA_TEST(sends_are_buffered_and_matched_by_tag),
        ARENA_TEST(a_receive_passes_on_what_it_waits_for),
        ARENA_TEST(groups_are_told_apart_by_their_whole_names),
        ARENA_TEST(a_send_and_its_receive_must_agree),
        ARENA_TEST(only_dependencies_order_the_nodes),
        ARENA_TEST(the_lowest_id_runs_first),
        ARENA_TEST(a_ready_collective_passes_one_that_waits),
        ARENA_TEST(comm_group_names_a_group),
        ARENA_TEST(cycles_are_named),
        ARENA_TEST(an_operator_may_use_what_it_encloses),
        ARENA_TEST(unusable_files_are_refused),
        ARENA_TEST(a_folded_rank_is_exported_with_its_own_times),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
