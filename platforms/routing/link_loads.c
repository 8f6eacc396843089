#include "platforms/router.h"

void link_loads_add(LinkLoads *loads, int link, double streams) {
    if (streams <= 0)
        return;
    if (loads->on_load) {
        loads->on_load(loads->context, link, streams);
        return;
    }
    while ((size_t)link >= loads->capacity)
        loads->streams =
            arena_grow(loads->arena, loads->streams, &loads->capacity, sizeof *loads->streams);
    if (loads->streams[link] == 0)
        *LIST_PUSH(loads->arena, &loads->links) = link;
    loads->streams[link] += streams;
}

void link_loads_clear(LinkLoads *loads) {
    for (size_t i = 0; i < loads->links.count; i++)
        loads->streams[loads->links.items[i]] = 0;
    loads->links.count = loads->undetoured.count = 0;
}
