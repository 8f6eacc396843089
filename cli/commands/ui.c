#include "cli/output.h"
#include "cli/shorthand.h"
#include "cli/web/server.h"

enum { DEFAULT_PORT = 8470, HIGHEST_PORT = 65535, DEFAULT_TIME_LIMIT_S = 600 };

static const Flag flags[] = {
    {"--port", "N", false, "the port on 127.0.0.1: 8470 by default, and 0 for any free one"},
    {"--time-limit", "TIME", false, "stop a simulation that takes longer; 10min by default"},
    {0},
};

static bool announce(const Invocation *invocation, int port, Error *err) {
    Arena *arena = invocation->arena;
    const char *url = arena_printf(arena, "http://127.0.0.1:%d/", port);
    if (!flag_value(invocation, "--json"))
        return output_text(arena_printf(arena, "The form is at %s (Ctrl+C stops it)\n", url), err);
    cJSON *result = result_new(arena);
    cJSON_AddStringToObject(result, "url", url);
    return output_text(arena_printf(arena, "%s\n", json_print(arena, result, false)), err);
}

static bool answer(const Invocation *invocation, cJSON **result, Error *err) {
    int port = DEFAULT_PORT;
    double time_limit_s = DEFAULT_TIME_LIMIT_S;
    Server *server;
    *result = NULL;
    if (flag_value(invocation, "--html") || flag_value(invocation, "--csv"))
        return BAD_INPUT(err, NULL, "ui", "writes no --html or --csv; save a report from the page");
    return flag_integer(invocation, "--port", 0, HIGHEST_PORT, &port, err) &&
           flag_quantity(invocation, "--time-limit", QUANTITY_DURATION, &time_limit_s, err) &&
           server_open(invocation->arena, port, time_limit_s, &server, err) &&
           announce(invocation, server_port(server), err) && server_run(server, err);
}

const Command ui_command = {
    .name = "ui",
    .position = 790,
    .usage = "[--port N]",
    .summary = "A web form for size, scale and compare, on 127.0.0.1",
    .example = "prerun ui --port 8470",
    .flags = flags,
    .answer = answer,
};
