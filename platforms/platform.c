#include "platforms/platform.h"

#include <math.h>

const char *const transport_names[] = {"infiniband", "roce", "efa", "slingshot", "tcp", NULL};
const char *const routing_names[] = {"adaptive", "ecmp", "static", "spray", NULL};

bool platform_has(const Platform *platform, const char *key) {
    const cJSON *value = json_member(platform->source.json, key);
    return value && !cJSON_IsNull(value);
}

static const NodeGroup *group_of(const Platform *platform, int node) {
    const NodeGroup *group = platform->groups.items;
    for (const NodeGroup *last = group + platform->groups.count - 1;
         group < last && node >= group->nodes; group++)
        node -= group->nodes;
    return group;
}

int platform_device_index(const Platform *platform, int gpu) {
    if (platform->device_count == 1)
        return 0;
    int count = platform->gpus_per_node;
    return group_of(platform, gpu / count)->device_indexes[gpu % count];
}

int *platform_domain_starts(Arena *arena, const Platform *platform, const int *gpus, int count) {
    int *starts = ARENA_ARRAY(arena, int, count);
    for (int i = 0; i < count; i++)
        starts[i] = platform_domain_start(platform, gpus[i]);
    return starts;
}

int platform_segment_gpus(const Platform *platform, int job_gpus) {
    int domain = platform->domain_gpus, group = platform->group_gpus;
    if (domain <= platform->gpus_per_node || job_gpus <= domain)
        return domain;
    int segment = 1 << (int)log2(domain);
    if (job_gpus % domain == 0 || job_gpus % segment != 0)
        segment = domain;
    if (group > 0 && group <= domain && segment % group != 0)
        segment = domain / group * group;
    return segment % platform->gpus_per_node == 0 ? segment : domain;
}

int platform_occupied_gpus(const Platform *platform, int job_gpus) {
    int segment = platform_segment_gpus(platform, job_gpus);
    if (segment == platform->domain_gpus)
        return job_gpus;
    int occupied = job_gpus / segment * platform->domain_gpus + job_gpus % segment;
    bool has_room = platform->nodes == 0 || occupied <= platform->nodes * platform->gpus_per_node;
    return has_room ? occupied : job_gpus;
}

/* Devices that disagree have only PCIe in common, and bridges between like neighbours. */
ScaleUp platform_node_scale_up(const Platform *platform, int node) {
    if (platform_has(platform, "scale_up"))
        return platform->scale_up;
    const int *indexes = group_of(platform, node)->device_indexes;
    ScaleUp first = platform->devices[indexes[0]].scale_up;
    bool alike = true, bridged = false;
    for (int gpu = 0; gpu < platform->gpus_per_node; gpu++) {
        ScaleUp own = platform->devices[indexes[gpu]].scale_up;
        alike &= own == first;
        bridged |= own == SCALE_UP_BRIDGE;
    }
    return alike ? first : bridged ? SCALE_UP_BRIDGE : SCALE_UP_PCIE;
}

/* One NVLink, in one direction. From the data sheets: a bridge of four links gives an RTX
 * A6000 56.25 GB/s. */
static double nvlink_bytes_per_s(const Device *device) {
    double capability = device->compute_capability;
    if (capability > 8.55 && capability < 8.65)
        return 56.25e9 / 4;
    return capability >= 10 ? 50e9 : capability >= 6 && capability < 7 ? 20e9 : 25e9;
}

double platform_scale_up_bytes_per_s(const Platform *platform, int gpu) {
    if (platform_has(platform, "scale_up_bandwidth"))
        return platform->scale_up_bytes_per_s;
    const Device *device = &platform->devices[platform_device_index(platform, gpu)];
    int nvlinks = platform->nvlinks.per_gpu;
    return nvlinks > 0 ? nvlinks * nvlink_bytes_per_s(device) : device->scale_up_bytes_per_s;
}

double platform_pcie_bytes_per_s(const Platform *platform, int gpu) {
    if (platform->pcie_bytes_per_s > 0)
        return platform->pcie_bytes_per_s;
    return platform->devices[platform_device_index(platform, gpu)].pcie_bytes_per_s;
}

int platform_nic_parts(const Platform *platform) {
    int divisor = platform->gpus_per_node;
    for (int rest = platform->nics_per_node; rest != 0;) {
        int remainder = divisor % rest;
        divisor = rest;
        rest = remainder;
    }
    return platform->nics_per_node / divisor;
}

int platform_own_nic(const Platform *platform, int gpu, int part) {
    int gpus = platform->gpus_per_node;
    if (platform->nics_per_node == gpus || platform->nics_per_node == 0)
        return platform->nics_per_node ? gpu % gpus : -1;
    long parts = platform_nic_parts(platform);
    return (int)((gpu % gpus * parts + part) * platform->nics_per_node / (gpus * parts));
}

int platform_most_gpus(const Platform *platform) {
    bool has_network = platform->nics_per_node > 0 || platform->network_import;
    return has_network ? platform->nodes * platform->gpus_per_node : platform->domain_gpus;
}

bool platform_has_precision(const Platform *platform, Precision precision) {
    for (int i = 0; i < platform->device_count; i++)
        if (platform->devices[i].peak_flops[precision] <= 0)
            return false;
    return true;
}

double platform_least_memory_bytes(const Platform *platform) {
    double bytes = INFINITY;
    for (int i = 0; i < platform->device_count; i++)
        bytes = fmin(bytes, platform->devices[i].memory_bytes);
    return bytes;
}
