#include "tests/support/cases.h"

#include <string.h>

static const char *as_argument(Arena *arena, const char *name, const char *text) {
    if (text[0] != '{')
        return text;
    char *json = arena_printf(arena, "%s", text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return scratch_file(arena, name, json);
}

const char *case_arguments(Arena *arena, TestCase c) {
    return arena_printf(
        arena, "%s --platform %s --gpus %d %s %s %s",
        as_argument(arena, "workload.json", c.workload),
        as_argument(arena, "platform.json", c.platform), c.gpus, c.scenario ? "--scenario" : "",
        c.scenario ? as_argument(arena, "scenario.json", c.scenario) : "", c.flags ? c.flags : "");
}

ProgramRun try_case(Arena *arena, TestCase c) {
    return run_prerun(arena, "run %s --json", case_arguments(arena, c));
}

const cJSON *run_case(Arena *arena, TestCase c) {
    return run_prerun_json(arena, "run %s", case_arguments(arena, c));
}

double step_time_s(Arena *arena, TestCase c) {
    return json_number(run_case(arena, c), "step_time_s");
}

TestCase with_scenario(TestCase c, const char *scenario) {
    c.scenario = scenario;
    return c;
}

TestCase with_flags(Arena *arena, TestCase c, const char *flags) {
    c.flags = arena_printf(arena, "%s %s", c.flags ? c.flags : "", flags);
    return c;
}
