#include "tests/support/fabrics.h"

#include <math.h>
#include <string.h>

#include "tests/support/check.h"

bool try_fabric(Arena *arena, const char *platform, int gpus, Fabric *out, Error *err) {
    char *text = arena_printf(arena, "%s", platform);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    cJSON *json;
    Platform *parsed = ARENA_NEW(arena, Platform);
    return json_parse(arena, text, "test.json", &json, err) &&
           platform_parse(arena, (Source){.json = json, .file = "test.json"}, parsed, err) &&
           fabric_build(arena, parsed, gpus, out, err);
}

const Fabric *must_build(Arena *arena, const char *platform, int gpus) {
    Fabric *fabric = ARENA_NEW(arena, Fabric);
    Error err;
    assert_ok(try_fabric(arena, platform, gpus, fabric, &err), &err);
    return fabric;
}

int count_vertices(const Fabric *fabric, VertexKind kind) {
    int count = 0;
    for (size_t i = 0; i < fabric->vertices.count; i++)
        count += fabric->vertices.items[i].kind == kind;
    return count;
}

bool add_stream(Router *router, int from_gpu, int to_gpu, LinkLoads *loads) {
    Connection connection = {from_gpu, to_gpu, -1, -1, 0, 1};
    return router_route(router, &connection, loads);
}

double stream_bytes_per_s(const Router *router, const LinkLoads *loads) {
    double slowest = INFINITY;
    for (size_t i = 0; i < loads->links.count; i++) {
        int link = loads->links.items[i];
        slowest = fmin(slowest, router_link(router, link).bytes_per_s / loads->streams[link]);
    }
    return slowest;
}

double streams_on_tier(const Router *router, const LinkLoads *loads, Tier tier) {
    double streams = 0;
    for (size_t i = 0; i < loads->links.count; i++)
        if (router_link(router, loads->links.items[i]).tier == tier)
            streams += loads->streams[loads->links.items[i]];
    return streams;
}
