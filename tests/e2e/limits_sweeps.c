/* Both sides of the limits on sweeps. */
#include "tests/support/check.h"
#include "tests/support/padding.h"

/* 2 s on any count of GPUs. */
static const char *job(Arena *arena) {
    return arena_printf(
        arena, "%s --platform dgx-h100",
        scratch_file(arena, "w.json", "{\"kind\": \"tasks\", \"tasks\": [{\"delay\": \"2s\"}]}"));
}

static void gpus_lists_256_counts(void **state) {
    const char *line = "scale %s --weak --quick --gpus %s,2";
    const cJSON *result =
        run_prerun_json(*state, line, job(*state), numbered_items(*state, "1", ",", 255));
    assert_int_equal(json_number(result, "points.1.gpus"), 2);
    assert_refused(run_prerun(*state, line, job(*state), numbered_items(*state, "1", ",", 256)),
                   "limit of 256 counts");
}

/* From 101 there are no doublings between the counts, and scale would add smaller ones. */
static void scale_takes_64_counts(void **state) {
    const char *line = "scale %s --weak --gpus %s";
    const cJSON *result =
        run_prerun_json(*state, line, job(*state), numbered_items(*state, "1%02d", ",", 64));
    assert_int_equal(json_number(result, "points.63.gpus"), 164);
    assert_refused(run_prerun(*state, line, job(*state), numbered_items(*state, "1%02d", ",", 65)),
                   "between 1 and 64");
}

static const char *grid(Arena *arena, int counts, int delays) {
    return arena_printf(
        arena, "compare %s --no-band --vary gpus=%s --vary workload.tasks.0.delay=%s", job(arena),
        numbered_items(arena, "%d", ",", counts), numbered_items(arena, "%ds", ",", delays));
}

static void compare_takes_512_cases(void **state) {
    const cJSON *result = run_prerun_json(*state, "%s", grid(*state, 2, 256)), *one;
    double sum_s = 0;
    cJSON_ArrayForEach (one, json_at(result, "cases")) {
        sum_s += json_number(one, "step_time_s");
    }
    assert_close(sum_s, 256 * 257, 1e-9);
    assert_refused(run_prerun(*state, "%s", grid(*state, 3, 171)), "over 512 cases");
}

static void collective_takes_1024_sizes_from_1_b_to_1000_tb(void **state) {
    const char *line = "collective all-reduce --platform dgx-h100 --gpus 2 --bytes %s%s";
    const char *sizes = numbered_items(*state, "%dB", ",", 1023);
    const cJSON *result = run_prerun_json(*state, line, sizes, ",1000TB");
    assert_int_equal(json_number(result, "results.0.bytes"), 1);
    assert_close(json_number(result, "results.1023.bytes"), 1e15, 0);
    /* Each GPU sends the whole buffer, at no more than NVLink's 450 GB/s. */
    assert_between(json_number(result, "results.1023.time_s"), 1e15 / 450e9, 1e15 / 200e9);
    assert_refused(run_prerun(*state, line, sizes, ",2kB,3kB"), "more than 1024 sizes");
    assert_refused(run_prerun(*state, line, "0B", ""), "1B to 1000TB");
    assert_refused(run_prerun(*state, line, "1000000000000001B", ""), "1B to 1000TB");
}

static void an_all_to_all_has_32768_gpus(void **state) {
    const char *line = "collective all-to-all --platform dgx-h100 --bytes 32GB --gpus %d";
    /* Nearly all of a GPU's buffer leaves through its NIC of 50 GB/s. */
    assert_between(json_number(run_prerun_json(*state, line, 32768), "results.0.time_s"), 0.63, 2);
    ProgramRun run = run_prerun(*state, line, 32776);
    assert_int_equal(run.status, 3);
    assert_contains(run.err, "at most 134217728");
}

static void a_sweep_has_100000_shards(void **state) {
    assert_int_equal(
        json_number(run_prerun_json(*state, "%s --shard 99999/100000", grid(*state, 2, 2)),
                    "shards"),
        100000);
    assert_refused(run_prerun(*state, "%s --shard 0/100001", grid(*state, 2, 2)), "at most 100000");
}

static void jobs_go_to_1024(void **state) {
    const char *line = "run %s --gpus 1 --jobs %d";
    assert_close(json_number(run_prerun_json(*state, line, job(*state), 1024), "step_time_s"), 2,
                 1e-9);
    assert_refused(run_prerun(*state, line, job(*state), 1025), "to 1024");
}

static void scale_takes_64_loads(void **state) {
    const char *workload =
        scratch_file(*state, "w.json",
                     "{\"kind\": \"serving\", \"model\": \"llama3-8b\", \"requests\": {\"count\": "
                     "4, \"rate_per_s\": 1, \"input_tokens\": 8, \"output_tokens\": 2}}");
    const char *line = "scale %s --platform dgx-h100 --gpus 1 --quick --load %s";
    const cJSON *result =
        run_prerun_json(*state, line, workload, numbered_items(*state, "%d", ",", 64));
    assert_int_equal(cJSON_GetArraySize(json_at(result, "points")), 64);
    assert_refused(run_prerun(*state, line, workload, numbered_items(*state, "%d", ",", 65)),
                   "at most 64 loads");
}

static void compare_gives_up_on_costly_scattered_cases(void **state) {
    const char *line =
        "compare qwen3-4b --set workload.global_batch=32 --platform dgx-h100 --gpus 32 "
        "--vary platform.oversubscription=1,2 --no-band --effort %s";
    assert_non_null(json_at(run_prerun_json(*state, line, "1"), "scattered"));
    const cJSON *result = run_prerun_json(*state, line, "1e-6");
    assert_null(json_at(result, "scattered"));
    assert_contains(json_print(*state, json_at(result, "warnings"), false), "packed nodes only");
}

static void plan_refuses_a_job_too_large_to_search(void **state) {
    ProgramRun run =
        run_prerun(*state, "plan %s --platform dgx-h100 --gpus 65536",
                   scratch_file(*state, "w.json",
                                "{\"model\": {\"layers\": 2000, \"hidden\": 65536, \"heads\": 512, "
                                "\"vocab\": 128000}, \"seq_len\": 2048, \"global_batch\": 1024}"));
    assert_int_equal(run.status, 3);
    assert_contains(run.err, "--effort");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(gpus_lists_256_counts),
        ARENA_TEST(scale_takes_64_counts),
        ARENA_TEST(compare_takes_512_cases),
        ARENA_TEST(collective_takes_1024_sizes_from_1_b_to_1000_tb),
        ARENA_TEST(an_all_to_all_has_32768_gpus),
        ARENA_TEST(compare_gives_up_on_costly_scattered_cases),
        ARENA_TEST(plan_refuses_a_job_too_large_to_search),
        ARENA_TEST(a_sweep_has_100000_shards),
        ARENA_TEST(jobs_go_to_1024),
        ARENA_TEST(scale_takes_64_loads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
