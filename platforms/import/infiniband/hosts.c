/* Only the first word of their descriptions says which adapters share a host, and nothing says
 * which hosts have GPUs: they are taken to be those with the usual number of adapters. */
#include <stdlib.h>
#include <string.h>

#include "platforms/import/infiniband/subnet.h"

typedef struct {
    const char *name;
    const AdapterPort *ports; /* sorted by adapter */
    int count;
} Host;
typedef LIST(Host) HostList;

static int compare_ports(const void *left, const void *right) {
    const AdapterPort *a = left, *b = right;
    int order = strverscmp(a->description, b->description);
    return order ? order : a->port != b->port ? a->port - b->port : a->leaf - b->leaf;
}

/* rdma-ndd puts a space before the adapter's name, unless it was given another format. */
static size_t host_name_length(const char *description) {
    size_t length = strcspn(description, " :/");
    for (size_t i = 1; i < length && !strchr(description, ' '); i++)
        if (strchr("-_.", description[i]) && (text_starts_with(description + i + 1, "mlx") ||
                                              strncasecmp(description + i + 1, "HCA", 3) == 0))
            return i;
    return length;
}

static const char *adapter_name(const AdapterPort *port) {
    return port->description + host_name_length(port->description);
}

static bool is_same_adapter(const AdapterPort *a, const AdapterPort *b) {
    return a->port == b->port && strcmp(adapter_name(a), adapter_name(b)) == 0;
}

/* A factory description, or a name that several hosts share. */
static bool is_anonymous(Host host) {
    const char *description = host.ports[0].description;
    bool repeats = false;
    for (int i = 1; i < host.count; i++)
        repeats |=
            *adapter_name(&host.ports[i]) && is_same_adapter(&host.ports[i - 1], &host.ports[i]);
    return repeats || !*host.name || strncmp(host.name, "localhost", 9) == 0 ||
           host.count > MAX_NODE_NICS || strcasestr(description, "Mellanox Technologies") ||
           strcasestr(description, "Nvidia Technologies");
}

static HostList named_hosts(Arena *arena, AdapterPorts ports, int *anonymous_ports) {
    if (ports.count > 0)
        qsort(ports.items, ports.count, sizeof *ports.items, compare_ports);
    HostList hosts = {0};
    for (size_t first = 0, end = 0; first < ports.count; first = end) {
        const char *description = ports.items[first].description;
        size_t length = host_name_length(description);
        while (end < ports.count && host_name_length(ports.items[end].description) == length &&
               strncmp(ports.items[end].description, description, length) == 0)
            end++;
        Host host = {arena_text(arena, description, length), &ports.items[first],
                     (int)(end - first)};
        if (is_anonymous(host))
            *anonymous_ports += host.count;
        else
            *LIST_PUSH(arena, &hosts) = host;
    }
    return hosts;
}

/* The number that accounts for the most adapters. */
static int usual_count(HostList hosts) {
    long adapters[MAX_NODE_NICS + 1] = {0};
    int usual = 0;
    for (size_t i = 0; i < hosts.count; i++) {
        int count = hosts.items[i].count;
        adapters[count] += count;
        usual = adapters[count] > adapters[usual] ? count : usual;
    }
    return usual;
}

/* Numbers a host's adapters as a complete host's of the same names are, so that one which lacks an
 * adapter keeps the others on their rails. False when they are named differently. */
static bool number_like(Host host, Host complete, int *nics) {
    int found = 0;
    for (int i = 0; i < host.count; i++) {
        nics[i] = -1;
        for (int k = 0; k < complete.count; k++)
            nics[i] = is_same_adapter(&host.ports[i], &complete.ports[k]) ? k : nics[i];
        found += nics[i] >= 0 && (i == 0 || nics[i] != nics[i - 1]);
    }
    return found == (host.count < complete.count ? host.count : complete.count) &&
           *adapter_name(host.ports);
}

static void attach_host(Arena *arena, ListedNetwork *network, HostList hosts, Host host, int node,
                        int usual) {
    enum { MOST_COMPARED = 64 };
    int *nics = ARENA_ARRAY(arena, int, host.count);
    bool numbered = false;
    for (size_t i = 0, compared = 0;
         host.count != usual && !numbered && i < hosts.count && compared < MOST_COMPARED; i++)
        if (hosts.items[i].count == usual) {
            numbered = number_like(host, hosts.items[i], nics);
            compared++;
        }
    for (int i = 0; i < host.count; i++) {
        int nic = numbered ? nics[i] : i;
        if (nic >= 0 && nic < usual)
            listed_attach(arena, network, node * usual + nic, host.ports[i].leaf,
                          host.ports[i].bytes_per_s, -1);
    }
}

static void warn_of_hosts(Arena *arena, Import *import, TextList hosts, const char *what) {
    enum { MOST_NAMED = 4 };
    Text names = {.arena = arena};
    for (size_t i = 0; i < hosts.count && i < MOST_NAMED; i++)
        text_printf(&names, "%s%s", i > 0 ? ", " : "", hosts.items[i]);
    if (hosts.count > 0)
        import_warn(import, "%s: %s%s.", what, text_chars(&names),
                    hosts.count > MOST_NAMED
                        ? arena_printf(arena, " and %zu more", hosts.count - MOST_NAMED)
                        : "");
}

bool subnet_attach_hosts(Arena *arena, AdapterPorts ports, ListedNetwork *network, Import *import,
                         Error *err) {
    int anonymous = 0;
    HostList hosts = named_hosts(arena, ports, &anonymous);
    if (hosts.count == 0)
        return BAD_INPUT(
            err, import->path, NULL,
            "has no adapter on a switch whose description starts with its host's name; "
            "set them with rdma-ndd, and list the subnet again");
    int usual = usual_count(hosts);
    TextList small = {0}, lacking = {0}, extra = {0};
    for (size_t i = 0; i < hosts.count; i++) {
        Host host = hosts.items[i];
        TextList *odd = 2 * host.count <= usual ? &small : host.count < usual ? &lacking : &extra;
        if (host.count != usual)
            *LIST_PUSH(arena, odd) = host.name;
        if (2 * host.count <= usual)
            continue;
        attach_host(arena, network, hosts, host, (int)import->node_names.count, usual);
        *LIST_PUSH(arena, &import->node_names) = host.name;
    }
    if (anonymous > 0)
        import_warn(import, "%d adapters are left out, as their descriptions name no host.",
                    anonymous);
    warn_of_hosts(arena, import, small,
                  arena_printf(arena, "Left out, with at most half the usual %d adapters", usual));
    warn_of_hosts(
        arena, import, lacking,
        arena_printf(arena, "Fewer than the usual %d adapters are up, which slows jobs there, on",
                     usual));
    warn_of_hosts(arena, import, extra,
                  arena_printf(arena, "Only the usual %d adapters are used on", usual));
    cJSON_AddNumberToObject(import->facts, "nodes", (double)import->node_names.count);
    cJSON_AddNumberToObject(import->facts, "nics_per_node", usual);
    return true;
}
