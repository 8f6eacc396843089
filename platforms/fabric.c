#include "platforms/fabric.h"

#include "platforms/import/import.h"

const char *const tier_names[] = {"scale_up", "pcie", "nic", "spine", "core", "site", NULL};
const char *const vertex_kind_names[] = {"gpu",   "inside", "nic",  "leaf",
                                         "spine", "core",   "site", NULL};

enum { MAX_DEFAULT_PORTS = 1024, MAX_FABRIC_NICS = 4 << 20, MAX_MESH_LINKS = 8 << 20 };

static bool count_nodes(const Platform *platform, int gpus, int *nodes, Error *err) {
    const char *file = platform->source.file;
    int each = platform->gpus_per_node;
    *nodes = platform->nodes ? platform->nodes : gpus > 0 ? (gpus - 1) / each + 1 : 1;
    long held = (long)*nodes * each;
    const Import *import = platform->network_import;
    const char *remedy = !import ? ", or raise platform.nodes"
                         : json_member(import->facts, "gpus_per_node")
                             ? ""
                             : ", or raise platform.gpus_per_node";
    if (gpus > held)
        return BAD_INPUT(err, file, "nodes",
                         "%d GPUs were asked for, but %d nodes x %d make only %ld; ask for fewer%s",
                         gpus, *nodes, each, held, remedy);
    if (held > MAX_FABRIC_GPUS || (long)*nodes * platform->nics_per_node > MAX_FABRIC_NICS ||
        (platform->scale_up == SCALE_UP_MESH && held * each / 2 > MAX_MESH_LINKS))
        return BAD_INPUT(err, file, NULL,
                         "%d nodes of %d GPUs are too many: the limits are %d GPUs, %d NICs and %d "
                         "mesh links",
                         *nodes, each, MAX_FABRIC_GPUS, MAX_FABRIC_NICS, MAX_MESH_LINKS);
    if (platform->nics_per_node == 0 && gpus > platform->domain_gpus)
        return BAD_INPUT(
            err, file, "nics_per_node",
            "is 0, so only %d GPUs reach each other and %d were asked for; add NICs, or "
            "raise gpus_per_node",
            platform->domain_gpus, gpus);
    return true;
}

static void name_nodes(Wiring *wiring) {
    const Import *import = wiring->platform->network_import;
    if (import && import->node_names.count > 0) {
        wiring->fabric->node_names = import->node_names.items;
        return;
    }
    const char **names = ARENA_ARRAY(wiring->arena, const char *, wiring->fabric->node_count);
    for (int node = 0; node < wiring->fabric->node_count; node++)
        names[node] = wiring_name(wiring, "", "node", node);
    wiring->fabric->node_names = names;
}

/* Doubles the switches until the cluster can be wired; *err tells why the first size failed. */
static bool wire_with_enough_ports(Wiring *wiring, Error *err) {
    size_t inside_cables = wiring->fabric->cables.count;
    Error later;
    for (Error *why = err;; why = &later, wiring->ports *= 2) {
        Wiring attempt = *wiring;
        if (wire_network(&attempt, why))
            return true;
        if (wiring->ports >= MAX_DEFAULT_PORTS)
            return false;
        wiring->fabric->vertices.count = wiring->fabric->first_switch;
        wiring->fabric->cables.count = inside_cables;
    }
}

static void warn_of_idle_ratios(Wiring *wiring) {
    Fabric *fabric = wiring->fabric;
    bool cabled[TIER_COUNT] = {0};
    for (size_t i = 0; i < fabric->cables.count; i++)
        cabled[fabric->cables.items[i].tier] = true;
    if (wiring->platform->oversubscription > 1 && !cabled[TIER_SPINE] && !cabled[TIER_CORE])
        *LIST_PUSH(wiring->arena, &fabric->warnings) =
            arena_printf(wiring->arena,
                         "%d nodes need no leaf uplinks, so platform.oversubscription has no "
                         "effect; platform.leaf_nodes makes leaves smaller.",
                         fabric->node_count);
    if (wiring->platform->pod_oversubscription > 1 && !cabled[TIER_CORE])
        *LIST_PUSH(wiring->arena, &fabric->warnings) =
            arena_printf(wiring->arena,
                         "%d nodes make one pod, so platform.pod_oversubscription has no effect; "
                         "platform.pod_nodes makes pods smaller.",
                         fabric->node_count);
}

static bool generate_network(Wiring *wiring, Error *err) {
    const Platform *platform = wiring->platform;
    Fabric *fabric = wiring->fabric;
    if (!wire_with_enough_ports(wiring, err))
        return false;
    if (wiring->ports != platform->switch_ports && platform_has(platform, "switch_ports")) {
        error_append(err, " (--set platform.switch_ports=%d works)", wiring->ports);
        return false;
    }
    fabric->switch_ports = wiring->ports;
    warn_of_idle_ratios(wiring);
    if (wiring->ports != platform->switch_ports)
        *LIST_PUSH(wiring->arena, &fabric->warnings) =
            arena_printf(wiring->arena,
                         "%d-port switches cannot wire this cluster, so %d ports are assumed "
                         "(platform.switch_ports).",
                         platform->switch_ports, wiring->ports);
    return true;
}

static bool wire(Wiring *wiring, Error *err) {
    const Platform *platform = wiring->platform;
    const Import *import = platform->network_import, *any = import ? import : platform->node_import;
    bool networked = wiring->fabric->node_count > 1 && platform->nics_per_node > 0;
    if (networked && any && !platform_has(platform, "nic_bandwidth"))
        return BAD_INPUT(err, any->path, NULL,
                         "does not say how fast the NICs are; add it, as in --set "
                         "platform.nic_bandwidth=400Gbps");
    if (!import || import->scope != IMPORT_WHOLE)
        wire_nodes(wiring);
    if (!import)
        return !networked || generate_network(wiring, err);
    import->wire(wiring, import);
    if (import_rate_scale(platform) != 1)
        *LIST_PUSH(wiring->arena, &wiring->fabric->warnings) =
            arena_printf(wiring->arena,
                         "Every rate of the imported network is multiplied by %.3g, to match "
                         "platform.nic_bandwidth.",
                         import_rate_scale(platform));
    return true;
}

bool fabric_build(Arena *arena, const Platform *platform, int gpus, Fabric *out, Error *err) {
    Fabric fabric = {.platform = platform};
    if (!count_nodes(platform, gpus, &fabric.node_count, err))
        return false;
    fabric.gpu_count = fabric.node_count * platform->gpus_per_node;
    for (size_t i = 0; i < platform->warnings.count; i++)
        *LIST_PUSH(arena, &fabric.warnings) = platform->warnings.items[i];
    Wiring wiring = {
        .arena = arena, .fabric = &fabric, .platform = platform, .ports = platform->switch_ports};
    name_nodes(&wiring);
    if (!wire(&wiring, err))
        return false;
    wiring_finish(&wiring);
    *out = fabric;
    return true;
}

bool fabric_is_foreign(const Fabric *fabric) {
    return fabric->platform->network_import && fabric->platform->network_import->foreign;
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
