/* A sweep gives the same bytes however it is split, resumed or spread over workers. */
#include <signal.h>
#include <string.h>

#include "base/files/text.h"
#include "run/sweep/shards.h"
#include "tests/support/check.h"
#include "tests/support/program.h"

#define JOB "qwen3-4b --set workload.global_batch=32 --platform dgx-h100 "
#define MODEL(layers) "{\"layers\":" #layers ",\"hidden\":1024,\"heads\":16,\"vocab\":32000}"
#define PLAN "plan " JOB "--gpus 2 --top 1"
#define COMPARE "compare " JOB "--gpus 16 --vary platform.nic_bandwidth=100Gbps,400Gbps"

static const char *const sweeps[] = {COMPARE, "scale " JOB "--gpus 8,16", "stress " JOB "--gpus 8",
                                     "plan " JOB "--gpus 2"};

static const char *output(ProgramRun run) {
    if (run.status != 0)
        fail_at(__FILE__, __LINE__, "exit %d: %s", run.status, run.err);
    return run.out;
}

static const char *write_shard(Arena *arena, const char *sweep, int shard, int shards) {
    const char *text = output(run_prerun(arena, "%s --shard %d/%d", sweep, shard, shards));
    return scratch_file(arena, arena_printf(arena, "part-%d-%zu.json", shard, strlen(sweep)), text);
}

static void shards_and_workers_change_no_byte(void **state) {
    for (size_t i = 0; i < COUNT_OF(sweeps); i++) {
        const char *whole = output(run_prerun(*state, "%s --json --jobs 1", sweeps[i]));
        assert_string_equal(output(run_prerun(*state, "%s --json --jobs 3", sweeps[i])), whole);
        const char *first = write_shard(*state, sweeps[i], 0, 2);
        assert_string_equal(output(run_prerun(*state, "merge %s %s --json",
                                              write_shard(*state, sweeps[i], 1, 2), first)),
                            whole);
    }
}

static void merge_names_what_is_wrong(void **state) {
    const char *first = write_shard(*state, COMPARE, 0, 3);
    const char *other = write_shard(*state, COMPARE " --seed 2", 1, 3);
    const struct {
        const char *second, *complaint;
    } cases[] = {{"", "missing shards: 1/3 2/3"},
                 {first, "repeats shard 0"},
                 {other, "does not match"},
                 {scratch_file(*state, "empty.json", "{}"), "is not a shard"},
                 {scratch_file(*state, "killed.json", ""), "stopped; run it again"},
                 {scratch_file(*state, "cut.json", "{\"format\": 1,"), "stopped, run it again"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ProgramRun run = run_prerun(*state, "merge %s %s", first, cases[i].second);
        assert_int_equal(run.status, 2);
        assert_contains(run.err, cases[i].complaint);
    }
}

static void merge_notices_a_changed_input(void **state) {
    const char *sweep = arena_printf(*state, COMPARE " --scenario %s",
                                     scratch_file(*state, "day.json", "{\"jitter\":0.01}"));
    const char *shard = write_shard(*state, sweep, 0, 1);
    scratch_file(*state, "day.json", "{\"jitter\":0.02}");
    ProgramRun run = run_prerun(*state, "merge %s", shard);
    assert_int_equal(run.status, 2);
    assert_contains(run.err, "input files");
}

static void resuming_notices_a_changed_model_file(void **state) {
    const char *sweep = arena_printf(*state, "plan " JOB "--gpus 1 --set workload.model=%s --json",
                                     scratch_file(*state, "model.json", MODEL(2)));
    const char *journal = scratch_file(*state, "journal", NULL);
    const char *before = output(run_prerun(*state, "%s --resume %s", sweep, journal));
    scratch_file(*state, "model.json", MODEL(4));
    const char *after = output(run_prerun(*state, "%s", sweep));
    assert_string_not_equal(after, before);
    assert_string_equal(output(run_prerun(*state, "%s --resume %s", sweep, journal)), after);
}

/* Each change lies where no size, date or first block would show it. */
static void resuming_notices_any_change_to_what_a_case_reads(void **state) {
    static const struct {
        const char *make, *sweep, *change;
    } cases[] = {
        {"echo '{\"base\": \"dgx-h100\", \"nic_bandwidth\": \"400Gbps\"}' > inner.json;"
         "echo '{\"base\": \"inner.json\"}' > middle.json;"
         "echo '{\"base\": \"middle.json\"}' > outer.json",
         "qwen3-4b --platform outer.json --gpus 16", "sed -i s/400/100/ inner.json"},
        {"cp -r $OLDPWD/examples/ddp-trace trace", "trace --platform dgx-h100",
         "sed -i -E 's/(\"dur\": ?)1/\\12/' trace/*.json"},
        {"{ echo input_tokens,output_tokens; yes ' ' | head -40000; echo 100,10; } > requests.csv;"
         "echo '{\"kind\": \"serving\", \"model\": \"qwen3-4b\", \"requests\": {\"trace\": "
         "\"requests.csv\"}}' > serve.json",
         "serve.json --platform dgx-h100 --gpus 1", "sed -i s/100,10/900,90/ requests.csv"},
        {"echo '{\"base\": \"qwen3-4b\", \"layers\": 4}' > small;"
         "echo '{\"base\": \"qwen3-4b\", \"model\": {\"base\": \"small\"}}' > job.json",
         "job.json --platform dgx-h100 --gpus 8", "sed -i 's/: 4/: 8/' small"},
    };
    const char *folder = scratch_file(*state, "", NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *sweep =
            arena_printf(*state, "prerun compare %s --vary scenario.jitter=0,0.01 --no-band --json",
                         cases[i].sweep);
        const char *before = output(
            run_shell(*state, "cd %s && %s && %s --shard 0/1 > part.json && %s --resume journal",
                      folder, cases[i].make, sweep, sweep));
        const char *after =
            output(run_shell(*state, "cd %s && %s && %s", folder, cases[i].change, sweep));
        assert_string_not_equal(after, before);
        assert_string_equal(
            output(run_shell(*state, "cd %s && %s --resume journal", folder, sweep)), after);
        assert_contains(run_shell(*state, "cd %s && prerun merge part.json", folder).err,
                        "input files");
    }
}

static void shards_of_another_release_are_simulated_again(void **state) {
    const cJSON *merged =
        run_prerun_json(*state, "merge tests/fixtures/released/353faf9/shard.json");
    const cJSON *fresh =
        run_prerun_json(*state, "compare llama3-8b --platform dgx-h100 --gpus 8 --vary "
                                "workload.micro_batch=1,2 --ignore-memory --no-band");
    assert_true(cJSON_Compare(json_at(merged, "cases"), json_at(fresh, "cases"), true));
    assert_contains(json_print(*state, json_at(merged, "warnings"), false), "prerun 0.1.0");
}

static int count_lines(const char *text) {
    int lines = 0;
    for (; (text = strchr(text, '\n')); text++)
        lines++;
    return lines;
}

/* A kill leaves the journal cut in the middle of a line. Only the cases after the cut run again. */
static void a_killed_sweep_resumes(void **state) {
    const char *journal = scratch_file(*state, "journal", NULL);
    const char *whole = output(run_prerun(*state, COMPARE " --resume %s", journal));
    char *kept = read_or_fail(*state, journal);
    int cases = count_lines(kept);
    *(strchr(kept + strlen(kept) / 2, '\n') + 40) = '\0';
    scratch_file(*state, "journal", kept);
    assert_string_equal(output(run_prerun(*state, COMPARE " --resume %s", journal)), whole);
    assert_int_equal(count_lines(read_or_fail(*state, journal)), cases + 1);
}

/* Whether the shards in `folder` hold every case of the sweep between them, so that `merge` has
 * nothing to simulate. `merge` must print the sweep's bytes either way. */
static bool shards_hold_all(Arena *arena, const char *folder, int shards, const char *sweep) {
    const char *whole = output(run_prerun(arena, "%s --resume %s/whole", sweep, folder));
    assert_string_equal(output(run_prerun(arena, "merge %s/part-?", folder)), whole);
    Text parts = {.arena = arena};
    for (int i = 0; i < shards; i++)
        text_add(&parts, read_or_fail(arena, arena_printf(arena, "%s/part-%d", folder, i)));
    const char *line = read_or_fail(arena, arena_printf(arena, "%s/whole", folder));
    bool all = count_lines(line) > shards;
    while ((line = strchr(line, '\n')))
        all &= strstr(text_chars(&parts), arena_text(arena, ++line, 16)) != NULL;
    return all;
}

static bool shards_hold_the_answer(Arena *arena, const char *folder, int shards) {
    TextList paths = {0}, question;
    for (int i = 0; i < shards; i++)
        *LIST_PUSH(arena, &paths) = arena_printf(arena, "%s/part-%d", folder, i);
    Journal *journal;
    Shard *merged;
    Error err;
    assert_ok(journal_open(arena, NULL, &journal, &err), &err);
    assert_ok(shards_merge(arena, paths, journal, &merged, &question, &err), &err);
    return shards_answer(merged) != NULL;
}

static void gnu_parallel_spreads_every_batch(void **state) {
    if (run_shell(*state, "parallel --version").status != 0)
        skip_because("GNU parallel is not installed");
    const char *folder = scratch_file(*state, "", NULL);
    output(run_shell(*state,
                     "parallel -j3 'prerun " PLAN " --jobs 1 --shard {}/3 > %s/part-{}' ::: 0 1 2",
                     folder));
    assert_true(shards_hold_all(*state, folder, 3, PLAN));
    assert_true(shards_hold_the_answer(*state, folder, 3));
    assert_string_equal(output(run_shell(*state, "ls %s/prerun", folder)), "");
}

static void shards_that_cannot_meet_leave_the_rest_to_merge(void **state) {
    const char *folder = scratch_file(*state, "", NULL);
    output(run_shell(*state,
                     "for i in 0 1; do XDG_CACHE_HOME=/dev/null prerun " PLAN
                     " --shard $i/2 > %s/part-$i || exit; done",
                     folder));
    assert_false(shards_hold_all(*state, folder, 2, PLAN));
    assert_false(shards_hold_the_answer(*state, folder, 2));
    assert_contains(run_prerun(*state, PLAN " --shard 0/2 --meet /dev/null").err,
                    "all the shards can write to");
    assert_contains(run_prerun(*state, PLAN " --meet %s", folder).err, "add --shard");
}

/* Shard 0 dies with cases claimed. Shard 1 ends the sweep, so the second try of 0 only copies. */
static void the_others_take_over_from_a_killed_shard(void **state) {
    const char *folder = scratch_file(*state, "", NULL);
    output(run_shell(*state,
                     "cd %s; shard='prerun " PLAN " --jobs 1 --meet . --shard';"
                     "$shard 0/2 --resume own > part-0 & "
                     "until grep -qs format own || ! kill -0 $!; do :; done; kill -KILL $!; wait;"
                     "$shard 1/2 > part-1 && $shard 0/2 > part-0",
                     folder));
    assert_true(shards_hold_all(*state, folder, 2, PLAN));
}

/* Each starts from the file of a first shard, which the second then meets. */
static void a_spoilt_meeting_changes_no_byte(void **state) {
    static const char *const spoilers[] = {
        "echo prerun jou > $file",
        "truncate -s 16M $file; trap '' XFSZ; ulimit -f 16384", /* it cannot grow */
        "mv $file elsewhere; ln -s ../elsewhere $file"};
    const char *folder = scratch_file(*state, "", NULL);
    const char *whole = output(run_prerun(*state, COMPARE " --no-band"));
    for (size_t i = 0; i < COUNT_OF(spoilers); i++)
        assert_string_equal(
            output(run_shell(*state,
                             "cd %s; shard='prerun " COMPARE " --no-band --shard';"
                             "$shard 0/2 > part-0 && file=$(echo prerun/*) && "
                             "stat -c %%a prerun $file && (%s; $shard 1/2 > part-1) && "
                             "prerun merge part-? && rm -r prerun",
                             folder, spoilers[i])),
            arena_printf(*state, "700\n600\n%s", whole));
}

/* The signal goes to the main process alone, which must itself end its workers. A shell's
 * background job ignores SIGINT unless told otherwise. */
static void an_interrupt_leaves_whole_lines_and_no_worker(void **state) {
    const char *folder = scratch_file(*state, "", NULL);
    ProgramRun run = run_shell(
        *state,
        "cd %s; env --default-signal=INT prerun plan gpt3-175b --platform dgx-h100 --gpus 256 "
        "--jobs 2 --resume journal & "
        "until grep -qs format journal && workers=$(cat /proc/$!/task/$!/children) && "
        "[ -n \"$workers\" ] || ! kill -0 $!; do :; done; kill -INT $!; wait $!; status=$?;"
        "for w in $workers; do [ -e /proc/$w ] && echo $w; done; exit $status",
        folder);
    assert_int_equal(run.status, 128 + SIGINT);
    assert_string_equal(run.out, "");
    Journal *journal;
    Error err;
    assert_ok(journal_open(*state, NULL, &journal, &err), &err);
    char *text = strchr(read_or_fail(*state, scratch_file(*state, "journal", NULL)), '\n') + 1;
    for (char *line; (line = next_line(&text));)
        assert_true(journal_learn(journal, line));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(shards_and_workers_change_no_byte),
        ARENA_TEST(merge_names_what_is_wrong),
        ARENA_TEST(merge_notices_a_changed_input),
        ARENA_TEST(a_killed_sweep_resumes),
        ARENA_TEST(resuming_notices_a_changed_model_file),
        ARENA_TEST(gnu_parallel_spreads_every_batch),
        ARENA_TEST(shards_that_cannot_meet_leave_the_rest_to_merge),
        ARENA_TEST(the_others_take_over_from_a_killed_shard),
        ARENA_TEST(a_spoilt_meeting_changes_no_byte),
        ARENA_TEST(an_interrupt_leaves_whole_lines_and_no_worker),
        ARENA_TEST(resuming_notices_any_change_to_what_a_case_reads),
        ARENA_TEST(shards_of_another_release_are_simulated_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
