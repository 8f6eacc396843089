#include "platforms/xml/foreign_network.h"

#include <string.h>

#include "platforms/import/name_table.h"
#include "platforms/import/simgrid/elements.h"
#include "platforms/simgrid.h"

enum { NO_NODE = -1, ALL_PAIRS_NODES = 64 };

static bool add_listed_route(const ForeignNetwork *network, int from_node, int to_node,
                             Arena *arena, ForeignRoute *route, double *latency_s) {
    SimgridLink *const *links;
    size_t count;
    size_t before = route->count;
    if (!simgrid_route(network->hosts[from_node], network->hosts[to_node], &links, &count,
                       latency_s))
        return false;
    for (size_t i = 0; i < count; i++) {
        const int *number = map_get(&network->numbers, (uintptr_t)links[i]);
        if (number)
            *LIST_PUSH(arena, route) = *number;
    }
    return route->count > before;
}

static int cable_at(const ForeignNetwork *network, const ForeignRoute *route, size_t at) {
    return network->links.items[route->items[at]].cable;
}

/* Joins the routes to and from a third host, less the stretch that would be crossed there and back.
 * False unless there is such a stretch, as a host does not forward. */
static bool splice_routes(const ForeignNetwork *network, int from, int via, int to, Arena *arena,
                          ForeignRoute *route) {
    double latency_s;
    route->count = 0;
    if (!add_listed_route(network, from, via, arena, route, &latency_s))
        return false;
    size_t turn = route->count, shared = 0;
    if (!add_listed_route(network, via, to, arena, route, &latency_s))
        return false;
    while (shared + 1 < turn && turn + shared + 1 < route->count &&
           cable_at(network, route, turn - 1 - shared) == cable_at(network, route, turn + shared))
        shared++;
    memmove(route->items + turn - shared, route->items + turn + shared,
            (route->count - turn - shared) * sizeof *route->items);
    route->count -= 2 * shared;
    return shared > 0;
}

bool foreign_network_route(const ForeignNetwork *network, int from_node, int to_node, Arena *arena,
                           ForeignRoute *route, double *latency_s) {
    route->count = 0;
    if (add_listed_route(network, from_node, to_node, arena, route, latency_s))
        return true;
    for (int via = 0; network->host_count <= ALL_PAIRS_NODES && via < network->host_count; via++) {
        if (via == from_node || via == to_node ||
            !splice_routes(network, from_node, via, to_node, arena, route))
            continue;
        *latency_s = 0;
        for (size_t i = 0; i < route->count; i++)
            *latency_s += network->links.items[route->items[i]].latency_s;
        return true;
    }
    return false;
}

static void warn_of_spliced_routes(Arena *arena, Fabric *fabric, const ForeignNetwork *network) {
    int hosts = network->host_count <= ALL_PAIRS_NODES ? network->host_count : 0;
    ForeignRoute route = {0};
    double latency_s;
    for (int pair = 0; pair < hosts * hosts; pair++) {
        int from = pair / hosts, to = pair % hosts;
        route.count = 0;
        if (from == to || add_listed_route(network, from, to, arena, &route, &latency_s) ||
            !foreign_network_route(network, from, to, arena, &route, &latency_s))
            continue;
        *LIST_PUSH(arena, &fabric->warnings) =
            arena_printf(arena,
                         "The file has no route from %s to %s. Such pairs take the links that its "
                         "other routes imply; add a <route> to choose them.",
                         fabric->node_names[from], fabric->node_names[to]);
        return;
    }
}

static bool find_hosts(Arena *arena, const Fabric *fabric, ForeignNetwork *network, Error *err) {
    NameTable loaded = {0};
    for (size_t host = 0; host < simgrid_host_count(); host++)
        name_table_add(&loaded, arena, simgrid_host_name(host));
    size_t *hosts = ARENA_ARRAY(arena, size_t, fabric->node_count);
    for (int node = 0; node < fabric->node_count; node++) {
        int host = name_table_find(&loaded, fabric->node_names[node]);
        if (host < 0)
            return BAD_INPUT(err, fabric->platform->network_import->path, NULL,
                             "SimGrid does not make host %.80s; give it a plain ASCII name",
                             fabric->node_names[node]);
        hosts[node] = host;
    }
    network->hosts = hosts;
    network->host_count = fabric->node_count;
    return true;
}

static void list_links(Arena *arena, Fabric *fabric, ForeignNetwork *network) {
    NameTable cables = {0};
    int first = (int)fabric->cables.count;
    size_t count;
    SimgridLink *const *links = simgrid_links(&count);
    for (size_t i = 0; i < count; i++) {
        const char *name = simgrid_link_name(links[i]);
        if (strcmp(name, "__loopback__") == 0 || text_ends_with(name, "_loopback"))
            continue;
        size_t half = text_ends_with(name, "_UP") ? 3 : text_ends_with(name, "_DOWN") ? 5 : 0;
        const char *whole = arena_text(arena, name, strlen(name) - half);
        ForeignLink link = {name, first + name_table_add(&cables, arena, whole),
                            simgrid_link_bytes_per_s(links[i]) *
                                import_rate_scale(fabric->platform),
                            simgrid_link_latency_s(links[i]), simgrid_link_is_shared(links[i])};
        if (link.cable == (int)fabric->cables.count)
            fabric_add_cable(arena, fabric,
                             (Cable){.name = whole,
                                     .lower = fabric->first_switch,
                                     .upper = fabric->first_switch,
                                     .count = 1,
                                     .tier = TIER_SPINE,
                                     .bytes_per_s = link.bytes_per_s,
                                     .latency_s = link.latency_s,
                                     .taper = 1});
        int number = (int)network->links.count;
        map_put(&network->numbers, arena, (uintptr_t)links[i],
                arena_copy(arena, &number, 1, sizeof number));
        *LIST_PUSH(arena, &network->links) = link;
    }
}

/* By cable: the one node that is an end of every sampled route across it, from either side. */
typedef struct {
    bool crossed;
    int ends[2];
} Owner;

static void note_route(const ForeignNetwork *network, ForeignRoute route, int from, int to,
                       Owner *owners) {
    for (size_t i = 0; i < route.count; i++) {
        Owner *owner = &owners[network->links.items[route.items[i]].cable];
        if (!owner->crossed)
            *owner = (Owner){true, {from, to}};
        for (int end = 0; end < 2; end++)
            if (owner->ends[end] != from && owner->ends[end] != to)
                owner->ends[end] = NO_NODE;
    }
}

/* A link that only one node's traffic crosses is that node's NIC link. */
static void find_nic_links(Arena *arena, Fabric *fabric, const ForeignNetwork *network) {
    int nodes = fabric->node_count;
    Owner *owners = ARENA_ARRAY(arena, Owner, fabric->cables.count);
    ForeignRoute route = {0};
    double latency_s;
    for (int from = 0; from < nodes; from++)
        for (int apart = 1; apart < nodes; apart += nodes <= ALL_PAIRS_NODES ? 1 : apart)
            if (foreign_network_route(network, from, (from + apart) % nodes, arena, &route,
                                      &latency_s))
                note_route(network, route, from, (from + apart) % nodes, owners);
    for (size_t i = 0; i < fabric->cables.count; i++) {
        const int *ends = owners[i].ends;
        if (owners[i].crossed && (nodes == 2 || (ends[0] == NO_NODE) != (ends[1] == NO_NODE))) {
            Cable cable = fabric_cable(fabric, i);
            cable.tier = TIER_NIC;
            cable.lower = fabric_nic_vertex(fabric, ends[ends[0] == NO_NODE], 0);
            fabric_replace_cable(arena, fabric, i, cable);
        }
    }
}

/* SimGrid reads the file from memory, and places a fault as in "/proc/self/fd/7:3". */
bool foreign_network_refused(Arena *arena, const char *path, const char *why, Error *err) {
    static const char descriptors[] = "/proc/self/fd/";
    for (const char *at; (at = strstr(why, descriptors));) {
        const char *rest = at + strlen(descriptors);
        rest += strspn(rest, "0123456789");
        why = arena_printf(arena, "%.*s%s%s", (int)(at - why), why, *rest == ':' ? "line " : path,
                           rest + (*rest == ':'));
    }
    return BAD_INPUT(err, path, NULL, "SimGrid cannot load it; mend the file: %s", why);
}

bool fabric_load(Arena *arena, Fabric *fabric, Error *err) {
    if (!fabric_is_foreign(fabric))
        return true;
    const Import *import = fabric->platform->network_import;
    const char *xml = simgrid_file_text(arena, fabric->foreign_file, NULL), *why;
    if (!simgrid_load(xml, strlen(xml), &why))
        return foreign_network_refused(arena, import->path, why, err);
    ForeignNetwork *network = ARENA_NEW(arena, ForeignNetwork);
    if (!find_hosts(arena, fabric, network, err))
        return false;
    list_links(arena, fabric, network);
    find_nic_links(arena, fabric, network);
    warn_of_spliced_routes(arena, fabric, network);
    fabric->foreign = network;
    return true;
}
