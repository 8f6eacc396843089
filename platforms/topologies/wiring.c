#include "platforms/topologies/wiring.h"

#include <string.h>

/* Large fabrics have millions of names, which printf would take most of the time to build. */
const char *wiring_name(Wiring *wiring, const char *prefix, const char *word, int number) {
    char digits[12] = {0};
    char *first = &digits[sizeof digits - 1];
    for (; number >= 0; number = number < 10 ? -1 : number / 10)
        *--first = (char)('0' + number % 10);
    char *name = arena_alloc(wiring->arena, strlen(prefix) + strlen(word) + strlen(first) + 1, 1);
    stpcpy(stpcpy(stpcpy(name, prefix), word), first);
    return name;
}

int wiring_add_vertex(Wiring *wiring, VertexKind kind, int node, const char *name) {
    Fabric *fabric = wiring->fabric;
    *LIST_PUSH(wiring->arena, &fabric->vertices) =
        (Vertex){.name = name, .kind = kind, .node = node, .site = wiring->site};
    return (int)fabric->vertices.count - 1;
}

int wiring_add_switch(Wiring *wiring, VertexKind kind, const char *name) {
    if (!name)
        name = wiring_name(wiring, "", vertex_kind_names[kind], wiring->numbered[kind]++);
    return wiring_add_vertex(wiring, kind, -1, name);
}

Cable wiring_network_cable(const Wiring *wiring, Tier tier, int lower, int upper, int count) {
    return (Cable){.lower = lower,
                   .upper = upper,
                   .count = count,
                   .tier = tier,
                   .bytes_per_s = wiring->platform->nic_bytes_per_s,
                   .latency_s = wiring->platform->link_latency_s};
}

void wiring_add(Wiring *wiring, Cable cable) {
    if (cable.taper == 0)
        cable.taper = 1;
    fabric_add_cable(wiring->arena, wiring->fabric, cable);
}

void wiring_merge(Wiring *wiring, Cable cable) {
    uint64_t low = cable.lower < cable.upper ? cable.lower : cable.upper;
    uint64_t key = low << 32 | (uint64_t)(cable.lower + cable.upper - low);
    const size_t *index = map_get(&wiring->merged, key);
    if (!index) {
        map_put(&wiring->merged, wiring->arena, key,
                arena_copy(wiring->arena, &wiring->fabric->cables.count, 1, sizeof *index));
        wiring_add(wiring, cable);
        return;
    }
    Cable known = fabric_cable(wiring->fabric, *index);
    known.count += cable.count;
    known.bytes_per_s += (cable.bytes_per_s - known.bytes_per_s) * cable.count / known.count;
    fabric_replace_cable(wiring->arena, wiring->fabric, *index, known);
}

void wiring_attach(Wiring *wiring, int node, int nic, int leaf) {
    int vertex = fabric_nic_vertex(wiring->fabric, node, nic);
    wiring_add(wiring, wiring_network_cable(wiring, TIER_NIC, vertex, leaf, 1));
}

/* Two passes of a counting sort: by vertex in any order, then reversed, which sorts by peer. */
void wiring_finish(Wiring *wiring) {
    Fabric *fabric = wiring->fabric;
    size_t vertices = fabric->vertices.count, hops = 2 * fabric->cables.count;
    int *first = ARENA_ARRAY(wiring->arena, int, vertices + 1);
    for (size_t i = 0; i < fabric->cables.count; i++) {
        first[fabric_cable(fabric, i).lower + 1]++;
        first[fabric_cable(fabric, i).upper + 1]++;
    }
    for (size_t vertex = 0; vertex < vertices; vertex++)
        first[vertex + 1] += first[vertex];

    Arena *scratch = arena_new();
    Port *unsorted = ARENA_ARRAY(scratch, Port, hops);
    int *next = arena_copy(scratch, first, vertices, sizeof *first);
    for (int i = 0; i < (int)fabric->cables.count; i++) {
        const Cable cable = fabric_cable(fabric, i);
        unsorted[next[cable.lower]++] = (Port){2 * i, cable.upper};
        unsorted[next[cable.upper]++] = (Port){2 * i + 1, cable.lower};
    }
    Port *ports = ARENA_ARRAY(wiring->arena, Port, hops);
    next = arena_copy(scratch, first, vertices, sizeof *first);
    for (int vertex = 0; vertex < (int)vertices; vertex++)
        for (int at = first[vertex]; at < first[vertex + 1]; at++)
            ports[next[unsorted[at].peer]++] = (Port){unsorted[at].hop ^ 1, vertex};
    arena_free(scratch);
    fabric->first_port = first;
    fabric->ports = ports;
}
