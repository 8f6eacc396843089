/* What `scale --replan` says of the workload's own layout. */
#include "tests/support/check.h"
#include "tests/support/program.h"

/* Its 16 sequences cannot be shared among more than 16 replicas. */
#define JOB                                                                                        \
    "scale qwen3-4b --platform dgx-h100 --set workload.global_batch=16 --quick --replan --gpus "

static void a_layout_is_not_credited_with_counts_that_it_cannot_run(void **state) {
    assert_contains(run_prerun(*state, JOB "16,32").out, "own layout runs on 16.");
    assert_contains(run_prerun(*state, JOB "8,16,32").out, "runs only from 8 to 16 GPUs");
    assert_contains(run_prerun(*state, JOB "8,16").out, "own layout ends at");
}

/* Thousands of layouts fit, and the short search simulates 16. */
static void a_short_search_says_that_it_left_layouts_open(void **state) {
    assert_true(json_number(run_prerun_json(*state, JOB "16"), "points.0.open_layouts") > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_layout_is_not_credited_with_counts_that_it_cannot_run),
        ARENA_TEST(a_short_search_says_that_it_left_layouts_open)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
