#include "platforms/fabric.h"

#include <string.h>

const char *const tier_names[] = {"scale_up", "pcie", "nic", "spine", "core", "site", NULL};
const char *const vertex_kind_names[] = {"gpu",   "inside", "nic",  "leaf",
                                         "spine", "core",   "site", NULL};

bool fabric_is_foreign(const Fabric *fabric) {
    return fabric->foreign_file != NULL;
}

const char *fabric_cable_name(const Fabric *fabric, const Cable *cable, Arena *arena) {
    if (cable->name)
        return cable->name;
    const char *lower = fabric->vertices.items[cable->lower].name;
    const char *upper = fabric->vertices.items[cable->upper].name;
    char *name = arena_alloc(arena, strlen(lower) + strlen(upper) + 2, 1);
    stpcpy(stpcpy(stpcpy(name, lower), "-"), upper);
    return name;
}

bool fabric_cable_is_named(const Fabric *fabric, const Cable *cable, const char *name) {
    Arena *scratch = arena_new();
    bool matches = names_match(name, fabric_cable_name(fabric, cable, scratch));
    arena_free(scratch);
    return matches;
}

int fabric_node_leaf(const Fabric *fabric, int node) {
    for (int nic = 0; nic < fabric->platform->nics_per_node; nic++) {
        const Port *port = fabric_nic_port(fabric, fabric_nic_vertex(fabric, node, nic));
        if (port)
            return port->peer;
    }
    return -1;
}

int fabric_hop(const Fabric *fabric, int from, int to) {
    const Port *port = &fabric->ports[fabric->first_port[from]];
    int count = fabric->first_port[from + 1] - fabric->first_port[from];
    for (; count > 1; count -= count / 2)
        port += port[count / 2].peer <= to ? count / 2 : 0;
    return count == 1 && port->peer == to ? port->hop : -1;
}
