/* What a release promises: saved files still open, and the installed program stands alone. The
 * files in tests/fixtures/format-1/ must never be edited. */
#include "tests/support/check.h"
#include "tests/support/paths.h"
#include "tests/support/program.h"

#define SAVED "tests/fixtures/format-1/"
#define SAVED_JOB SAVED "training.json --platform " SAVED "platform.json"

static double step_time_s(Arena *arena, const char *rest) {
    return json_number(run_prerun_json(arena, "run " SAVED "training.json --gpus 8 %s", rest),
                       "step_time_s");
}

static void saved_workloads_open(void **state) {
    /* Two embeddings; and in each layer, attention with 4 of 16 heads for keys, and a gated MLP. */
    double parameters = 2 * 32000 * 1024.0 + 8 * (2.5 * 1024 * 1024 + 3 * 1024 * 4096.0);
    assert_close(json_number(run_prerun_json(*state, "run " SAVED_JOB " --gpus 8"), "parameters"),
                 parameters, 0.001);
    const cJSON *serving =
        run_prerun_json(*state, "run " SAVED "serving.json --platform dgx-h100 --gpus 2");
    assert_between(json_number(serving, "ttft_s.mean"), 1e-5, 1);
    const cJSON *tasks =
        run_prerun_json(*state, "run " SAVED "tasks.json --platform dgx-h100 --gpus 8");
    assert_between(json_number(tasks, "step_time_s"), 1e-5, 10);
}

static void saved_platforms_scenarios_and_calibrations_take_effect(void **state) {
    static const char *const changes[] = {
        "--scenario " SAVED "scenario.json",
        "--calibration " SAVED "calibration.json",
        "--calibration " SAVED "fitted-calibration.json",
        "--set platform.device=" SAVED "device.json --set workload.attention=sdpa",
    };
    double nominal_s = step_time_s(*state, "--platform " SAVED "platform.json");
    assert_close(step_time_s(*state, "--platform " SAVED "platform.xml"), nominal_s, 0.001);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        const char *rest = arena_printf(*state, "--platform " SAVED "platform.json %s", changes[i]);
        assert_true(step_time_s(*state, rest) != nominal_s);
    }
}

static void saved_measurements_open(void **state) {
    const cJSON *result = run_prerun_json(
        *state, "scale " SAVED_JOB " --gpus 8,16 --quick --measured " SAVED "measured.csv");
    assert_close(json_number(result, "points.1.step_time_s.mid"), 0.0685, 0.1);
}

static void the_installed_program_runs_from_any_folder(void **state) {
    const char *prefix = scratch_file(*state, "a prefix/", NULL);
    ProgramRun run =
        run_shell(*state,
                  "cmake --install '%s' --prefix '%s' && cd '%sshare/doc/prerun' && "
                  "ls ../../man/man1/prerun.1 ../../bash-completion/completions/prerun "
                  "schemas/platform.schema.json && "
                  "../../../bin/prerun run examples/resnet50.json --platform dgx-h100 --gpus 16",
                  build_path(*state, ""), prefix, prefix);
    assert_string_equal(run.err, "");
    assert_int_equal(run.status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(saved_workloads_open),
        ARENA_TEST(saved_platforms_scenarios_and_calibrations_take_effect),
        ARENA_TEST(saved_measurements_open),
        ARENA_TEST(the_installed_program_runs_from_any_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
