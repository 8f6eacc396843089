#include "platforms/import/infiniband/subnet.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

Subnet subnet_new(Import *import) {
    return (Subnet){.import = import, .network = ARENA_NEW(import->arena, ListedNetwork)};
}

double subnet_link_bytes_per_s(const char *text) {
    /* FDR10 signals like QDR, and is named beside that rate. */
    static const struct {
        const char *code;
        double signal_gbps, lane_gbps;
    } speeds[] = {{"SDR", 2.5, 2},     {"DDR", 5, 4},           {"FDR10", NAN, 10},
                  {"QDR", 10, 8},      {"FDR", 14.0625, 13.64}, {"EDR", 25.78125, 25},
                  {"HDR", 53.125, 50}, {"NDR", 106.25, 100},    {"XDR", 212.5, 200}};
    bool in_gbps = strstr(text, "Gbps"), is_fdr10 = strstr(text, "(FDR10)");
    for (const char *at = text; *(at += strcspn(at, "123456789"));) {
        char *code;
        long lanes = strtol(at, &code, 10);
        at = code;
        if ((*code != 'x' && *code != 'X') || lanes > 12)
            continue;
        code += 1 + strspn(code + 1, " \t");
        double signal_gbps = in_gbps ? strtod(code, NULL) : 0;
        const char *name = is_fdr10 ? "FDR10" : code;
        for (size_t i = 0; i < COUNT_OF(speeds); i++)
            if (strncasecmp(name, speeds[i].code, strlen(speeds[i].code)) == 0 ||
                fabs(signal_gbps / speeds[i].signal_gbps - 1) < 0.01)
                return (double)lanes * speeds[i].lane_gbps * 1e9 / 8;
    }
    return 0;
}

/* "MF0;leaf-15:MQM9701/U1" is leaf-15. Unmanaged switches all have one description. */
static const char *switch_name(Subnet *subnet, const char *key, const char *description) {
    Arena *arena = subnet->import->arena;
    const char *start = strchr(description, ';') ? strchr(description, ';') + 1 : description;
    const char *name = arena_text(arena, start, strcspn(start, ":"));
    if (!*name || strchr(name, ' ') || name_table_find(&subnet->names, name) >= 0)
        name = arena_printf(arena, "S-%s", key);
    name_table_add(&subnet->names, arena, name);
    return name;
}

int subnet_switch(Subnet *subnet, const char *key, const char *description) {
    int index = name_table_add(&subnet->keys, subnet->import->arena, key);
    if (index == (int)subnet->network->switches.count)
        *LIST_PUSH(subnet->import->arena, &subnet->network->switches) =
            (ListedSwitch){.name = switch_name(subnet, key, description)};
    return index;
}

bool subnet_claim_port(Subnet *subnet, int from, int port) {
    uint64_t key = (uint64_t)from << 32 | (uint32_t)port;
    if (map_get(&subnet->ports, key))
        return false;
    map_put(&subnet->ports, subnet->import->arena, key, subnet);
    return true;
}

/* How many cables to `to` the switch `from` has listed so far. */
static int *listed_cables(Subnet *subnet, int from, int to) {
    Arena *arena = subnet->import->arena;
    uint64_t pair = (uint64_t)from << 32 | (uint64_t)to;
    if (!map_get(&subnet->cables, pair))
        map_put(&subnet->cables, arena, pair, ARENA_NEW(arena, int));
    return map_get(&subnet->cables, pair);
}

/* The end that lists more of them counts, as an excerpt may have only one. */
void subnet_add_trunk(Subnet *subnet, int from, int to, double bytes_per_s) {
    int *from_here = listed_cables(subnet, from, to);
    if (++*from_here > *listed_cables(subnet, to, from))
        listed_join(subnet->import->arena, subnet->network, from, to, bytes_per_s, -1);
}

void subnet_add_adapter(Subnet *subnet, AdapterPort port) {
    if (strcasestr(port.description, "Aggregation Node")) /* SHARP's, inside the switch */
        return;
    subnet->network->switches.items[port.leaf].serves_hosts = true;
    *LIST_PUSH(subnet->import->arena, &subnet->adapters) = port;
}

bool subnet_check_size(const Subnet *subnet, Error *err) {
    return import_check_size(subnet->import, (double)subnet->network->switches.count,
                             (double)(subnet->network->trunks.count + subnet->adapters.count), err);
}

bool subnet_finish(Subnet *subnet, Error *err) {
    Import *import = subnet->import;
    if (!subnet_attach_hosts(import->arena, subnet->adapters, subnet->network, import, err))
        return false;
    json_add_text(import->defaults, "transport", "infiniband");
    listed_finish(subnet->network, import);
    return true;
}
