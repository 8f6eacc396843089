#include "run/trial/goodput.h"

#include <math.h>

#include "tests/support/check.h"

#define DAY_S 86400.0

/* 500 nodes, each a domain by itself. */
enum { GPUS = 500 * 8 };

/* A step of 0 is work that needs no checkpoints. */
static const cJSON *described(Arena *arena, const Failures *failures, const Platform *platform,
                              int gpus, double step_s) {
    cJSON *result = JSON_ADD_NUMBERS(result_new(arena), {"step_time_s", step_s});
    goodput_describe(failures, platform, gpus, 1, 1, result);
    return result;
}

static double availability(Arena *arena, const Failures *failures, const Platform *platform,
                           int gpus) {
    return json_number(described(arena, failures, platform, gpus, 0), "goodput");
}

static Failures default_failures(Arena *arena) {
    Scenario scenario;
    Error err;
    assert_ok(scenario_parse(arena, (Source){0}, &scenario, &err), &err);
    return scenario.failures;
}

static const Platform *preset(Arena *arena, const char *name) {
    Platform *platform = ARENA_NEW(arena, Platform);
    Source source;
    Error err;
    assert_ok(platform_source(arena, name, &source, &err) &&
                  platform_parse(arena, source, platform, &err),
              &err);
    return platform;
}

/* Young and Daly: the best interval is sqrt(2 x MTBF x save), and loses sqrt(2 x save / MTBF). */
static void goodput_agrees_with_young_and_daly(void **state) {
    const double saves_s[] = {10, 40, 120};
    for (size_t i = 0; i < COUNT_OF(saves_s); i++) {
        Failures failures = {.run_s = 60 * DAY_S,
                             .per_thousand_node_days = 4,
                             .checkpoint_s = saves_s[i],
                             .spare_nodes = -1};
        double between_s = DAY_S * 1000 / (4 * 500);
        const cJSON *run = described(*state, &failures, NULL, GPUS, 2);
        assert_close(json_number(run, "failures.best_checkpoint_interval_s"),
                     sqrt(2 * between_s * saves_s[i]), 0.15);
        double expected = 1 - sqrt(2 * saves_s[i] / between_s);
        assert_between(json_number(run, "goodput"), expected - 0.005, expected + 0.005);
    }
}

static void llama_3_is_interrupted_about_419_times(void **state) {
    Failures failures = default_failures(*state);
    failures.run_s = 54 * DAY_S;
    const cJSON *run = described(*state, &failures, preset(*state, "dgx-h100"), 16384, 1000);
    assert_close(json_number(run, "failures.interruptions"), 419, 0.03);
}

/* Of Llama 3's 419, 220 were its GPUs', 42 its network's and 157 the rest's. */
static void the_rate_follows_the_parts_of_a_node(void **state) {
    Failures failures = default_failures(*state);
    double gpu = 220 / (16.384 * 54), nic = 42 / (16.384 * 54), host = 157 / (2.048 * 54);
    Exposure trays = exposure_of(&failures, preset(*state, "gb200-nvl72"), 256);
    assert_close(trays.per_thousand_node_days, 4 * gpu + 4 * nic + host, 0.005);
    assert_close(trays.per_thousand_domain_days, 72 * nic, 0.005);
    assert_int_equal(trays.domains, 4);
    assert_int_equal(trays.free_nodes, 2);
    Exposure one_nic = exposure_of(&failures, preset(*state, "ethernet-100g"), 256);
    assert_close(one_nic.per_thousand_node_days, 8 * gpu + nic + host, 0.005);
    assert_close(one_nic.per_thousand_domain_days, 0, 0);
}

/* Erlang's loss formula: a job with no spare stops for a / (1 + a) of the time, and with two for
 * (a^3 / 6) / (1 + a + a^2 / 2 + a^3 / 6), where a would be in repair on average. */
static void only_a_node_of_the_same_rack_stands_in(void **state) {
    const Platform *racks = preset(*state, "gb200-nvl72");
    Failures failures = {.run_s = 3000 * DAY_S,
                         .per_thousand_node_days = 1000.0 / 16,
                         .repair_s = DAY_S,
                         .spare_nodes = 17};
    assert_close(availability(*state, &failures, racks, 64), 1 - 1 / 16.0, 0.01);
    assert_close(availability(*state, &failures, racks, 72), 1 / (1 + 18 / 16.0), 0.02);
}

static void a_failed_rack_needs_a_spare_rack(void **state) {
    const Platform *racks = preset(*state, "gb200-nvl72");
    Failures failures = {.run_s = 3000 * DAY_S, .per_thousand_domain_days = 250, .repair_s = DAY_S};
    assert_close(availability(*state, &failures, racks, 256), 0.5, 0.02);
    failures.spare_nodes = 18;
    assert_close(availability(*state, &failures, racks, 256), 1 - 0.5 / 2.5, 0.02);
}

static void no_other_count_of_spares_does_more_work_for_each_node(void **state) {
    const Platform *platform = preset(*state, "dgx-h100");
    Failures failures = default_failures(*state);
    failures.run_s = 3000 * DAY_S;
    for (int nodes = 8; nodes <= 2048; nodes *= 4) {
        int best = goodput_best_spare_nodes(&failures, platform, 8 * nodes);
        double work[3];
        for (int i = 0; i < 3; i++) {
            failures.spare_nodes = (int)fmax(best - 1 + i, 0);
            work[i] = availability(*state, &failures, platform, 8 * nodes) /
                      (nodes + failures.spare_nodes);
        }
        assert_true(work[1] > 0.999 * fmax(work[0], work[2]));
    }
}

/* To first order, each failure costs a restart and half an interval, and each interval a save. */
static void each_loss_has_its_own_share(void **state) {
    Failures failures = {.run_s = 3000 * DAY_S,
                         .per_thousand_node_days = 1,
                         .checkpoint_s = 10,
                         .checkpoint_interval_s = 1000,
                         .restart_s = 300,
                         .spare_nodes = -1};
    const cJSON *run = described(*state, &failures, NULL, GPUS, 1);
    assert_close(json_number(run, "failures.lost_share.checkpoints"), 10 / 1010.0, 0.02);
    assert_close(json_number(run, "failures.lost_share.lost_work"), 500 / (2 * DAY_S), 0.05);
    assert_close(json_number(run, "failures.lost_share.restarts"), 300 / (2 * DAY_S), 0.05);
    assert_close(1 - json_number(run, "goodput"), 10 / 1010.0 + 800 / (2 * DAY_S), 0.02);
}

/* With no spare, every failure costs a whole repair: availability is MTBF / (MTBF + repair). */
static void a_job_without_spares_waits_for_repairs(void **state) {
    Failures failures = {.run_s = 3000 * DAY_S, .per_thousand_node_days = 1, .repair_s = DAY_S};
    assert_close(availability(*state, &failures, NULL, GPUS), 2.0 / 3, 0.02);
    assert_close(json_number(described(*state, &failures, NULL, GPUS, 0),
                             "failures.lost_share.waiting_for_spares"),
                 1.0 / 3, 0.04);
    failures.spare_nodes = 20;
    assert_close(availability(*state, &failures, NULL, GPUS), 1, 1e-9);
    failures.per_thousand_node_days = 0;
    assert_close(availability(*state, &failures, NULL, GPUS), 1, 1e-9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(goodput_agrees_with_young_and_daly),
        ARENA_TEST(llama_3_is_interrupted_about_419_times),
        ARENA_TEST(the_rate_follows_the_parts_of_a_node),
        ARENA_TEST(only_a_node_of_the_same_rack_stands_in),
        ARENA_TEST(a_failed_rack_needs_a_spare_rack),
        ARENA_TEST(no_other_count_of_spares_does_more_work_for_each_node),
        ARENA_TEST(each_loss_has_its_own_share),
        ARENA_TEST(a_job_without_spares_waits_for_repairs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
