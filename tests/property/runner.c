/* A case's result does not depend on the cases that share its batch, or on the number of jobs. */
#include "run/runner.h"
#include "base/random.h"
#include "tests/support/check.h"

enum { CASES = 12, REFUSED_EVERY = 4 };

static void set(Arena *arena, Case *c, const char *key, const char *value) {
    Error err;
    assert_ok(case_set(arena, c, key, value, &err), &err);
}

/* Three tiers of four-port switches reach 16 NICs, which is too few for four nodes. */
static Case random_case(Arena *arena, Random *random, bool is_refused) {
    Case c = {.workload = {json_new_object(arena), "job"},
              .platform = {json_new_object(arena), "cluster"},
              .gpus = 32 + 16 * (int)random_below(random, 2),
              .seed = random_below(random, 100)};
    set(arena, &c, "workload.model",
        "{\"layers\": 2, \"hidden\": 1024, \"heads\": 8, \"vocab\": 1024}");
    set(arena, &c, "workload.global_batch", "96");
    set(arena, &c, "platform.device", "h100-80gb");
    set(arena, &c, "platform.nics_per_node", "8");
    set(arena, &c, "platform.switch_ports", is_refused ? "4" : "16");
    set(arena, &c, "platform.routing", random_below(random, 2) ? "ecmp" : "adaptive");
    set(arena, &c, "scenario.placement", "random");
    return c;
}

static const char *outcome(Arena *arena, const CaseResult *result) {
    return result->run ? json_print(arena, result->run->json, false) : result->message;
}

static void a_batch_gives_what_its_cases_give_alone(void **state) {
    Random random = {.seed = 5};
    Case cases[CASES];
    CaseResult alone[CASES], together[CASES];
    Error err;
    for (size_t i = 0; i < CASES; i++) {
        bool is_refused = i % REFUSED_EVERY == 1;
        cases[i] = random_case(*state, &random, is_refused);
        assert_ok(runner_run(&(Runner){.jobs = 1}, *state, &cases[i], 1, &alone[i], &err), &err);
        assert_int_equal(alone[i].status, is_refused ? STATUS_BAD_INPUT : STATUS_OK);
        if (is_refused)
            assert_string_equal(alone[i].key, "switch_ports");
    }
    for (int jobs = 1; jobs <= 3; jobs += 2) {
        assert_ok(runner_run(&(Runner){.jobs = jobs}, *state, cases, CASES, together, &err), &err);
        for (size_t i = 0; i < CASES; i++)
            assert_string_equal(outcome(*state, &together[i]), outcome(*state, &alone[i]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(a_batch_gives_what_its_cases_give_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
