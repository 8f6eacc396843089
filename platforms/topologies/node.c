#include "platforms/topologies/node.h"

#include <math.h>

#include "platforms/import/import.h"

static void add_inside(Wiring *wiring, Tier tier, int lower, int upper, double bytes_per_s) {
    wiring_add(wiring, (Cable){.lower = lower,
                               .upper = upper,
                               .count = 1,
                               .tier = tier,
                               .bytes_per_s = bytes_per_s,
                               .latency_s = wiring->platform->scale_up_latency_s});
}

static int add_part(Wiring *wiring, int node, const char *word, int number) {
    const char *name = wiring_name(wiring, wiring->fabric->node_names[node], word, number);
    return wiring_add_vertex(wiring, VERTEX_INSIDE_NODE, node, name);
}

static void add_slot(Wiring *wiring, int holder, int node, int nic) {
    wiring_add(wiring, (Cable){.lower = holder,
                               .upper = fabric_nic_vertex(wiring->fabric, node, nic),
                               .count = 1,
                               .tier = TIER_PCIE,
                               .unlimited = true,
                               .bytes_per_s = wiring->platform->nic_bytes_per_s});
}

/* Each GPU has a path of its own to its NICs, which limits only when the platform gives its rate.
 */
static void wire_own_nics(Wiring *wiring, int node, int gpu) {
    const Platform *platform = wiring->platform;
    if (platform->nics_per_node == 0)
        return;
    int holder = gpu;
    if (platform->pcie_bytes_per_s > 0) {
        holder = add_part(wiring, node, ".pcie", gpu % platform->gpus_per_node);
        add_inside(wiring, TIER_PCIE, gpu, holder, platform->pcie_bytes_per_s);
    }
    int last = platform_own_nic(platform, gpu, platform_nic_parts(platform) - 1);
    for (int nic = platform_own_nic(platform, gpu, 0); nic <= last; nic++)
        add_slot(wiring, holder, node, nic);
}

/* Peers and NICs are all reached through each GPU's one PCIe port. */
static void wire_pcie(Wiring *wiring, int node) {
    const Platform *platform = wiring->platform;
    int root = add_part(wiring, node, ".pcie", -1);
    int first = node * platform->gpus_per_node;
    for (int gpu = first; gpu < first + platform->gpus_per_node; gpu++)
        add_inside(wiring, TIER_PCIE, gpu, root, platform_pcie_bytes_per_s(platform, gpu));
    for (int nic = 0; nic < platform->nics_per_node; nic++)
        add_slot(wiring, root, node, nic);
}

/* The link between sockets is shared evenly: two NUMA nodes each have all of it, and four half. By
 * default it is as fast as a GPU's port, which is near NCCL's ratings of processors from
 * Skylake to Emerald Rapids (src/graph/topo.h). */
static double cpu_uplink_bytes_per_s(const Platform *platform, const PcieTree *tree, int gpu) {
    double sockets = platform->socket_bytes_per_s > 0 ? platform->socket_bytes_per_s
                                                      : platform_pcie_bytes_per_s(platform, gpu);
    return sockets * 2 / tree->cpus;
}

/* A switch's uplink is one more port like its GPUs'. A NIC hangs beside the first GPU it serves. */
static void wire_pcie_tree(Wiring *wiring, int node, const PcieTree *tree) {
    const Platform *platform = wiring->platform;
    int count = platform->gpus_per_node, cpus[MAX_NODE_GPUS] = {0}, holders[MAX_NODE_GPUS] = {0};
    int sockets = tree->cpus > 1 ? add_part(wiring, node, ".sockets", -1) : -1;
    for (int i = 0, cpu_count = 0, switch_count = 0; i < count; i++) {
        int gpu = node * count + i;
        double port_bytes_per_s = platform_pcie_bytes_per_s(platform, gpu);
        bool opens_cpu = tree->cpu_of[i] == i;
        cpus[i] = opens_cpu ? add_part(wiring, node, ".cpu", cpu_count++) : cpus[tree->cpu_of[i]];
        if (opens_cpu && sockets >= 0)
            add_inside(wiring, TIER_PCIE, cpus[i], sockets,
                       cpu_uplink_bytes_per_s(platform, tree, gpu));
        if (tree->switch_of[i] == i) {
            holders[i] = add_part(wiring, node, ".pcie", switch_count++);
            add_inside(wiring, TIER_PCIE, holders[i], cpus[i], port_bytes_per_s);
        } else {
            holders[i] = tree->switch_of[i] < 0 ? cpus[i] : holders[tree->switch_of[i]];
        }
        add_inside(wiring, TIER_PCIE, gpu, holders[i], port_bytes_per_s);
    }
    const int *nic_holders = tree->nics_at_switches ? holders : cpus;
    for (int nic = 0; nic < platform->nics_per_node; nic++)
        add_slot(wiring, nic_holders[nic * count / platform->nics_per_node], node, nic);
}

static void wire_bridges(Wiring *wiring, int node) {
    const Platform *platform = wiring->platform;
    int end = (node + 1) * platform->gpus_per_node;
    for (int gpu = node * platform->gpus_per_node; gpu + 1 < end; gpu++) {
        int device = platform_device_index(platform, gpu);
        bool takes_one = platform->devices[device].scale_up == SCALE_UP_BRIDGE ||
                         platform_has(platform, "scale_up");
        if (takes_one && device == platform_device_index(platform, gpu + 1)) {
            add_inside(wiring, TIER_SCALE_UP, gpu, gpu + 1,
                       platform_scale_up_bytes_per_s(platform, gpu));
            gpu++;
        }
    }
}

static void wire_imported_bridges(Wiring *wiring, int node) {
    Nvlinks nvlinks = wiring->platform->nvlinks;
    int count = wiring->platform->gpus_per_node, first = node * count;
    for (int a = 0; a < count; a++)
        for (int b = a + 1; b < count; b++)
            if (nvlinks.by_pair[a * count + b] > 0)
                add_inside(wiring, TIER_SCALE_UP, first + a, first + b,
                           platform_scale_up_bytes_per_s(wiring->platform, first + a) *
                               nvlinks.by_pair[a * count + b] / nvlinks.per_gpu);
}

static void wire_mesh(Wiring *wiring, int gpu, int end) {
    const Platform *platform = wiring->platform;
    double own = platform_scale_up_bytes_per_s(platform, gpu);
    for (int peer = gpu + 1; peer < end; peer++)
        add_inside(wiring, TIER_SCALE_UP, gpu, peer,
                   fmin(own, platform_scale_up_bytes_per_s(platform, peer)) /
                       (platform->gpus_per_node - 1));
}

/* *nvswitch is that of the domain so far. */
static void wire_node(Wiring *wiring, int node, int *nvswitch) {
    const Platform *platform = wiring->platform;
    bool is_uniform = platform->device_count == 1;
    ScaleUp kind = is_uniform ? platform->scale_up : platform_node_scale_up(platform, node);
    if (platform->nvlinks.by_pair)
        wire_imported_bridges(wiring, node);
    else if (kind == SCALE_UP_BRIDGE)
        wire_bridges(wiring, node);
    if (kind == SCALE_UP_BRIDGE || kind == SCALE_UP_PCIE) {
        if (platform->node_import && platform->node_import->pcie)
            wire_pcie_tree(wiring, node, platform->node_import->pcie);
        else
            wire_pcie(wiring, node);
        return;
    }
    int first = node * platform->gpus_per_node, end = first + platform->gpus_per_node;
    bool switched = kind == SCALE_UP_NVSWITCH && platform->domain_gpus > 1;
    if (switched && platform_domain_start(platform, first) == first)
        *nvswitch = add_part(wiring, node, ".nvswitch", -1);
    for (int gpu = first; gpu < end; gpu++) {
        if (switched)
            add_inside(wiring, TIER_SCALE_UP, gpu, *nvswitch,
                       is_uniform ? platform->scale_up_bytes_per_s
                                  : platform_scale_up_bytes_per_s(platform, gpu));
        else
            wire_mesh(wiring, gpu, end);
        wire_own_nics(wiring, node, gpu);
    }
}

static void add_to_each_node(Wiring *wiring, VertexKind kind, const char *word, int count) {
    const Fabric *fabric = wiring->fabric;
    for (int node = 0; node < fabric->node_count; node++)
        for (int i = 0; i < count; i++)
            wiring_add_vertex(wiring, kind, node,
                              wiring_name(wiring, fabric->node_names[node], word, i));
}

void wire_nodes(Wiring *wiring) {
    add_to_each_node(wiring, VERTEX_GPU, ".gpu", wiring->platform->gpus_per_node);
    add_to_each_node(wiring, VERTEX_NIC, ".nic", wiring->platform->nics_per_node);
    int nvswitch = -1;
    for (int node = 0; node < wiring->fabric->node_count; node++)
        wire_node(wiring, node, &nvswitch);
    wiring->fabric->first_switch = (int)wiring->fabric->vertices.count;
}
