#include "platforms/fabric.h"

#include <string.h>

const char *const tier_names[] = {"scale_up", "pcie", "nic", "spine", "core", "site", NULL};
const char *const vertex_kind_names[] = {"gpu",   "inside", "nic",  "leaf",
                                         "spine", "core",   "site", NULL};

bool fabric_is_foreign(const Fabric *fabric) {
    return fabric->foreign_file != NULL;
}

static bool share_model(const Cable *a, const Cable *b) {
    return !a->name && !b->name && a->tier == b->tier && a->count == b->count &&
           a->bytes_per_s == b->bytes_per_s && a->latency_s == b->latency_s &&
           a->taper == b->taper && a->unlimited == b->unlimited;
}

/* Like cables are laid together, so only the latest models are tried. */
static int model_of(Arena *arena, Fabric *fabric, const Cable *cable) {
    enum { MODELS_TRIED = 8 };
    int count = (int)fabric->cable_models.count;
    for (int model = count - 1; model >= 0 && model >= count - MODELS_TRIED; model--)
        if (share_model(&fabric->cable_models.items[model], cable))
            return model;
    *LIST_PUSH(arena, &fabric->cable_models) = *cable;
    return count;
}

void fabric_replace_cable(Arena *arena, Fabric *fabric, size_t index, Cable cable) {
    fabric->cables.items[index] =
        (LaidCable){cable.lower, cable.upper, model_of(arena, fabric, &cable)};
}

void fabric_add_cable(Arena *arena, Fabric *fabric, Cable cable) {
    *LIST_PUSH(arena, &fabric->cables) =
        (LaidCable){cable.lower, cable.upper, model_of(arena, fabric, &cable)};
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
