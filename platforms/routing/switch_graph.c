#include "platforms/routing/switch_graph.h"

#include "base/map.h"
#include "base/random.h"

static bool leads_to_switch(const SwitchGraph *graph, Port port) {
    return port.peer >= graph->fabric->first_switch &&
           live_cables(graph->fabric, graph->cut_count, port.hop / 2) > 0;
}

static uint64_t neighbourhood(const SwitchGraph *graph, int vertex) {
    const Fabric *fabric = graph->fabric;
    uint64_t key =
        random_mix(fabric->vertices.items[vertex].kind, fabric->vertices.items[vertex].site);
    for (int at = fabric->first_port[vertex]; at < fabric->first_port[vertex + 1]; at++) {
        Port port = fabric->ports[at];
        if (leads_to_switch(graph, port))
            key += random_mix(port.peer,
                              (uint64_t)(fabric_cable(fabric, port.hop / 2).latency_s * 1e12));
    }
    return key;
}

SwitchGraph *switch_graph_new(Arena *arena, const Fabric *fabric, const int *cut_count) {
    SwitchGraph *graph = ARENA_NEW(arena, SwitchGraph);
    int switches = (int)fabric->vertices.count - fabric->first_switch;
    *graph = (SwitchGraph){.arena = arena,
                           .fabric = fabric,
                           .cut_count = cut_count,
                           .twin_class = ARENA_ARRAY(arena, int, switches)};
    Map classes = {0};
    for (int i = 0; i < switches; i++) {
        uint64_t key = neighbourhood(graph, fabric->first_switch + i);
        const int *known = map_get(&classes, key);
        graph->twin_class[i] = known ? *known : (int)graph->class_switches.count;
        if (!known) {
            map_put(&classes, arena, key, &graph->twin_class[i]);
            *LIST_PUSH(arena, &graph->class_switches) = fabric->first_switch + i;
        }
    }
    graph->destinations = ARENA_ARRAY(arena, Destination *, graph->class_switches.count);
    return graph;
}

/* A gateway is no short cut within the destination's own site. */
static bool may_step(const Fabric *fabric, const Destination *destination, int from, int to) {
    const Vertex *vertices = fabric->vertices.items;
    return vertices[to].kind != VERTEX_GATEWAY || vertices[from].site != destination->site;
}

/* Gives the classes next to `vertex` their distance, and adds them to the queue. */
static void reach_neighbours(const SwitchGraph *graph, Destination *destination, int vertex,
                             int hops, double latency_s, int **queue_end) {
    const Fabric *fabric = graph->fabric;
    for (int at = fabric->first_port[vertex]; at < fabric->first_port[vertex + 1]; at++) {
        Port port = fabric->ports[at];
        if (port.peer < fabric->first_switch)
            continue;
        int twins = twin_class_of(graph, port.peer);
        if (destination->hops[twins] != UNREACHABLE || !leads_to_switch(graph, port) ||
            !may_step(fabric, destination, port.peer, vertex))
            continue;
        destination->hops[twins] = hops + 1;
        destination->latency_s[twins] = latency_s + fabric_cable(fabric, port.hop / 2).latency_s;
        *(*queue_end)++ = twins;
    }
}

static Destination *search_from(SwitchGraph *graph, int leaf) {
    size_t classes = graph->class_switches.count;
    Destination *destination = ARENA_NEW(graph->arena, Destination);
    *destination = (Destination){.site = graph->fabric->vertices.items[leaf].site,
                                 .hops = ARENA_ARRAY(graph->arena, int, classes),
                                 .latency_s = ARENA_ARRAY(graph->arena, double, classes)};
    Arena *scratch = arena_new();
    int *queue = ARENA_ARRAY(scratch, int, classes), *end = queue;
    const int *all_reached = queue + classes;
    reach_neighbours(graph, destination, leaf, 0, 0, &end);
    for (; queue < end && end < all_reached; queue++)
        reach_neighbours(graph, destination, graph->class_switches.items[*queue],
                         destination->hops[*queue], destination->latency_s[*queue], &end);
    arena_free(scratch);
    return destination;
}

Destination *switch_graph_destination(SwitchGraph *graph, int leaf) {
    Destination **known = &graph->destinations[twin_class_of(graph, leaf)];
    if (!*known)
        *known = search_from(graph, leaf);
    return *known;
}

/* Counts the lanes, and lists them unless `out` is NULL. */
static int list_next(const SwitchGraph *graph, const Destination *destination, int from,
                     Lane *out) {
    const Fabric *fabric = graph->fabric;
    int nearer = switch_graph_hops(graph, destination, from) - 1, count = 0;
    for (int at = fabric->first_port[from]; at < fabric->first_port[from + 1]; at++) {
        Port port = fabric->ports[at];
        if (port.peer < fabric->first_switch ||
            switch_graph_hops(graph, destination, port.peer) != nearer ||
            !may_step(fabric, destination, from, port.peer))
            continue;
        int lanes = fabric_cable(fabric, port.hop / 2).count;
        for (int lane = lanes - live_cables(fabric, graph->cut_count, port.hop / 2); lane < lanes;
             lane++, count++)
            if (out)
                out[count] = (Lane){port.hop, lane, port.peer};
    }
    return count;
}

Lanes switch_graph_next(SwitchGraph *graph, Destination *destination, int from) {
    const Fabric *fabric = graph->fabric;
    if (!destination->next)
        destination->next =
            ARENA_ARRAY(graph->arena, Lanes, fabric->vertices.count - fabric->first_switch);
    Lanes *known = &destination->next[from - fabric->first_switch];
    if (!known->items) {
        Lane *lanes = ARENA_ARRAY(graph->arena, Lane, list_next(graph, destination, from, NULL));
        *known = (Lanes){lanes, list_next(graph, destination, from, lanes)};
    }
    return *known;
}
