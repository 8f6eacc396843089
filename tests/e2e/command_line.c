/* Arguments, presets, and what happens to output on its way out. */
#include <string.h>

#include "base/files/text.h"
#include "base/json/presets.h"
#include "tests/support/check.h"
#include "tests/support/program.h"

#define SMALL_RUN "run gpt3-175b --platform dgx-h100 --gpus 128 --set workload.global_batch=32"

static void mistakes_exit_2_with_the_remedy(void **state) {
    static const char *const cases[][2] = {
        {"", "Usage: prerun COMMAND"},
        {"lsit", "did you mean \"list\""},
        {"list --jsno", "did you mean --json"},
        {"list --json=1", "takes no value"},
        {"list --html", "needs a value"},
        {"list --html /nonexistent/a.html", "cannot be written"},
        {"list model", "did you mean \"models\""},
        {"list models devices", "one argument too many"},
        {"show", "an argument is missing"},
        {"show dgx-h10", "did you mean \"dgx-h100\""},
        {"run gpt3-175b --gpus 64", "--platform: is missing"},
        {"run gpt3-175b --platform dgx-h100", "--gpus: is missing"},
        {"run gpt3-175b --platform dgx-h100 --gpus 0", "from 1 to 1048576"},
        {"run gpt3-175b --platform dgx-h100 --gpus 1,024", "write 1024"},
        {"run gpt3-175b --platform dgx-h100 --gpus 64,128", "takes one count"},
        {SMALL_RUN " --gpus 64", "given twice"},
        {SMALL_RUN " --set tp", "KEY=VALUE"},
        {SMALL_RUN " --seed -1", "whole number"},
        {SMALL_RUN " --detail all", "--detail rank"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ProgramRun run = run_prerun(*state, "%s", cases[i][0]);
        assert_contains(run.err, cases[i][1]);
        assert_int_equal(run.status, STATUS_BAD_INPUT);
        assert_string_equal(run.out, "");
    }
}

static void every_preset_is_listed_with_a_description(void **state) {
    const cJSON *result = run_prerun_json(*state, "list");
    for (const char *const *kind = preset_kinds; *kind; kind++) {
        assert_int_equal(cJSON_GetArraySize(json_at(result, *kind)),
                         preset_names(*state, *kind).count);
        const cJSON *row;
        cJSON_ArrayForEach (row, json_at(result, *kind)) {
            assert_string_not_equal(json_text(row, "description"), "");
        }
    }
}

static void what_show_prints_runs_like_the_preset(void **state) {
    Arena *arena = *state;
    const char *workload = scratch_file(arena, "d\xc3\xa9j\xc3\xa0 vu/job.json",
                                        run_prerun(arena, "show gpt3-175b").out);
    const char *model =
        scratch_file(arena, "model.json", run_prerun(arena, "show models/gpt3-175b").out);
    const char *platform =
        scratch_file(arena, "cluster.json", run_prerun(arena, "show DGX-H100").out);
    const cJSON *from_files =
        run_prerun_json(arena,
                        "run '%s' --platform='%s' --gpus=128 --set 'workload.model=%s' "
                        "--set workload.global_batch=32",
                        workload, platform, model);
    assert_close(json_number(from_files, "step_time_s"),
                 json_number(run_prerun_json(arena, SMALL_RUN), "step_time_s"), 0);
}

static void files_leave_the_result_as_it_is(void **state) {
    Arena *arena = *state;
    const char *folder = scratch_file(arena, "out/", NULL);
    ProgramRun run = run_shell(arena,
                               "cd '%s' && prerun " SMALL_RUN
                               " --json --html a.html --csv tables/ --timeline a.json",
                               folder);
    assert_string_equal(run.out, run_prerun(arena, SMALL_RUN " --json").out);
    const char *page = read_or_fail(arena, scratch_file(arena, "out/a.html", NULL));
    assert_contains(page,
                    "<pre>prerun run gpt3-175b <span>--platform</span> dgx-h100 "
                    "<span>--gpus</span> 128 <span>--set</span> workload.global_batch=32</pre>");
    assert_contains(page, "One step, on representative ranks");
    assert_contains(page, "The busiest links");
    assert_contains(page, "<dt>MFU</dt>");
    assert_null(strstr(page, "<dt>TTFT</dt>"));
    assert_contains(read_or_fail(arena, scratch_file(arena, "out/tables/summary.csv", NULL)),
                    "\nstep_time_s,");
    const char *trace = read_or_fail(arena, scratch_file(arena, "out/a.json", NULL));
    assert_contains(trace, "\"critical\":true");
    assert_contains(trace, "\"ph\":\"C\"");
}

static void an_input_may_come_through_a_pipe(void **state) {
    const char *rest = "--gpus 16 --json | grep step_time_s";
    const char *named = run_prerun(*state, "run llama3-8b --platform dgx-a100 %s", rest).out;
    assert_contains(named, "step_time_s");
    assert_string_equal(
        run_prerun(*state, "show llama3-8b | prerun run /dev/stdin --platform dgx-a100 %s", rest)
            .out,
        named);
    assert_string_equal(
        run_prerun(*state, "show dgx-a100 | prerun run llama3-8b --platform /dev/stdin %s", rest)
            .out,
        named);
}

static void an_input_is_never_overwritten(void **state) {
    const char *path = scratch_file(*state, "cluster.json", "{\"device\": \"t4\"}");
    assert_int_equal(run_prerun(*state, "platform '%s' --gpus 8 --html '%s'", path, path).status,
                     STATUS_BAD_INPUT);
    assert_string_equal(read_or_fail(*state, path), "{\"device\": \"t4\"}");
}

static void a_full_disk_exits_1_and_keeps_the_old_file(void **state) {
    ProgramRun run = run_prerun(*state, "list > /dev/full");
    assert_int_equal(run.status, STATUS_FAILED);
    assert_contains(run.err, "No space left");
    const char *path = scratch_file(*state, "full/page.html", "old");
    assert_int_equal(run_shell(*state, "ulimit -f 1; prerun list --html '%s'", path).status,
                     STATUS_FAILED);
    assert_string_equal(run_shell(*state, "cat '%s'*", path).out, "old");
}

static void a_closed_pipe_ends_quietly(void **state) {
    const char *pipe = scratch_file(*state, "pipe", NULL);
    ProgramRun run = run_shell(*state, "mkfifo '%s'; exec 3<>'%s' 4>'%s' 3<&-; prerun list >&4",
                               pipe, pipe, pipe);
    assert_int_equal(run.status, STATUS_FAILED);
    assert_string_equal(run.err, "");
}

static void colour_is_for_terminals_that_want_it(void **state) {
    const char *on_terminal = "TERM=xterm script -qec 'prerun list devices' /dev/null";
    assert_contains(run_shell(*state, "NO_COLOR= %s", on_terminal).out, "\033[1m");
    assert_null(strchr(run_shell(*state, "NO_COLOR=1 %s", on_terminal).out, '\033'));
    assert_null(strchr(run_prerun(*state, "list devices").out, '\033'));
}

/* The input is a pipe that stays silent until the progress line has been seen. */
static void long_work_shows_progress_on_a_terminal(void **state) {
    const char *folder = scratch_file(*state, "slow/", NULL);
    ProgramRun run = run_shell(
        *state,
        "cd '%s'; mkfifo in; : > seen; "
        "(for i in $(seq 600); do grep -q working seen && break; sleep 0.1; done; echo {} > in) & "
        "script -qefc 'prerun " SMALL_RUN " --scenario in' seen",
        folder);
    assert_int_equal(run.status, 0);
    assert_contains(run.out, "working, ");
}

/* The workers inherit descriptor 3, so `cat` ends only when the last of them has. */
static void an_interrupt_leaves_no_worker_and_no_file(void **state) {
    const char *folder = scratch_file(*state, "stopped/", NULL);
    ProgramRun run = run_shell(
        *state,
        "cd '%s'; timeout --foreground -s INT 0.5 prerun scale gpt3-175b --platform dgx-h100 "
        "--gpus 2048,4096 --detail rank --html a.html 3>&1 | timeout 20 cat; echo $?; ls",
        folder);
    assert_string_equal(run.out, "0\n");
    assert_string_equal(run.err, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(mistakes_exit_2_with_the_remedy),
        ARENA_TEST(every_preset_is_listed_with_a_description),
        ARENA_TEST(what_show_prints_runs_like_the_preset),
        ARENA_TEST(files_leave_the_result_as_it_is),
        ARENA_TEST(an_input_may_come_through_a_pipe),
        ARENA_TEST(an_input_is_never_overwritten),
        ARENA_TEST(a_full_disk_exits_1_and_keeps_the_old_file),
        ARENA_TEST(a_closed_pipe_ends_quietly),
        ARENA_TEST(colour_is_for_terminals_that_want_it),
        ARENA_TEST(long_work_shows_progress_on_a_terminal),
        ARENA_TEST(an_interrupt_leaves_no_worker_and_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
