#include "sim/collectives/communicator.h"

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"

/* Where NICs do not divide among the GPUs, each GPU's equal share of them is its port. */
static int node_ports(const Platform *platform) {
    int nics = platform->nics_per_node;
    return nics > 0 && platform->gpus_per_node % nics == 0 ? nics : platform->gpus_per_node;
}

int port_of_gpu(const Platform *platform, int gpu) {
    return place_in_domain(platform, gpu) * node_ports(platform) / platform->gpus_per_node;
}

bool domain_member_leads_port(const Platform *platform, Domain domain, int member) {
    return member == 0 || port_of_gpu(platform, domain.gpus[member]) !=
                              port_of_gpu(platform, domain.gpus[member - 1]);
}

double tree_buffers_sent(int domains) {
    return fmin(domains / 2.0, 2);
}

typedef struct {
    int first_rank; /* of its domain */
    int gpu;
} Seat;

static int compare_seats(const void *a, const void *b) {
    const Seat *left = a, *right = b;
    if (left->first_rank != right->first_rank)
        return left->first_rank - right->first_rank;
    return left->gpu - right->gpu;
}

static bool needs_no_sorting(const Platform *platform, const int *gpus, int count) {
    if (count == 2 &&
        platform_domain_start(platform, gpus[0]) != platform_domain_start(platform, gpus[1]))
        return true;
    for (int rank = 1; rank < count; rank++)
        if (gpus[rank] < gpus[rank - 1])
            return false;
    return true;
}

/* As in NCCL, domains follow their first ranks, and the GPUs of one follow the hardware. */
static const int *sort_by_domain(Arena *arena, const int *gpus, int count,
                                 const Platform *platform) {
    if (needs_no_sorting(platform, gpus, count))
        return gpus;
    Arena *scratch = arena_new();
    Seat *seats = ARENA_ARRAY(scratch, Seat, count);
    Map first_seats = {0};
    for (int rank = 0; rank < count; rank++) {
        int domain = platform_domain_start(platform, gpus[rank]);
        const Seat *first = map_get(&first_seats, domain);
        seats[rank] = (Seat){first ? first->first_rank : rank, gpus[rank]};
        if (!first)
            map_put(&first_seats, scratch, domain, &seats[rank]);
    }
    qsort(seats, count, sizeof *seats, compare_seats);
    int *members = ARENA_ARRAY(arena, int, count);
    for (int i = 0; i < count; i++)
        members[i] = seats[i].gpu;
    arena_free(scratch);
    return members;
}

static bool opens_domain(const Communicator *communicator, int member) {
    return platform_domain_start(communicator->platform, communicator->members[member]) !=
           platform_domain_start(communicator->platform, communicator->members[member - 1]);
}

static void find_domains(Arena *arena, Communicator *communicator) {
    int ranks = communicator->shape.ranks;
    int domains = 1;
    for (int i = 1; i < ranks; i++)
        domains += opens_domain(communicator, i);
    int *starts = ARENA_ARRAY(arena, int, domains + 1);
    for (int i = 1, domain = 1; i < ranks; i++)
        if (opens_domain(communicator, i))
            starts[domain++] = i;
    starts[domains] = ranks;
    communicator->starts = starts;
    communicator->shape.domains = domains;
}

ScaleUp domain_scale_up(const Platform *platform, Domain domain) {
    if (platform->device_count == 1)
        return platform->scale_up;
    return platform_node_scale_up(platform, domain.gpus[0] / platform->gpus_per_node);
}

static bool domain_is_on_pcie(const Platform *platform, Domain domain) {
    ScaleUp scale_up = domain_scale_up(platform, domain);
    if (scale_up == SCALE_UP_BRIDGE)
        return domain.gpus[0] / 2 != domain.gpus[domain.count - 1] / 2;
    return scale_up == SCALE_UP_PCIE;
}

static void measure_domain(const Platform *platform, Domain domain, GroupShape *shape) {
    int ports = 0;
    for (int member = 0, sharers = 0; member < domain.count; member++) {
        bool leads = domain_member_leads_port(platform, domain, member);
        ports += leads;
        sharers = leads ? 1 : sharers + 1;
        shape->sharers = sharers > shape->sharers ? sharers : shape->sharers;
    }
    shape->ports = ports < shape->ports ? ports : shape->ports;
    shape->widest = domain.count > shape->widest ? domain.count : shape->widest;
    shape->narrowest = domain.count < shape->narrowest ? domain.count : shape->narrowest;
    shape->on_pcie |= domain_is_on_pcie(platform, domain);
    shape->switched &= domain_scale_up(platform, domain) == SCALE_UP_NVSWITCH;
}

/* The wire rate of the slowest rank's links within its domain. */
static double local_wire_bytes_per_s(const Communicator *communicator) {
    const Platform *platform = communicator->platform;
    if (platform->device_count == 1 && !communicator->shape.on_pcie)
        return platform->scale_up_bytes_per_s;
    double slowest = INFINITY;
    for (int rank = 0; rank < communicator->shape.ranks; rank++)
        slowest =
            fmin(slowest, communicator->shape.on_pcie
                              ? platform_pcie_bytes_per_s(platform, communicator->gpus[rank])
                              : platform_scale_up_bytes_per_s(platform, communicator->gpus[rank]));
    return slowest;
}

static void measure_local_rates(Communicator *communicator, const Tuning *tuning) {
    const Platform *platform = communicator->platform;
    const LinkModel *model = communicator_local_model(communicator);
    GroupShape *shape = &communicator->shape;
    double wire_bytes_per_s = local_wire_bytes_per_s(communicator);
    double rate = link_payload_bytes_per_s(model, wire_bytes_per_s) * tuning->scale_up_bandwidth;
    shape->local_bytes_per_s = shape->pair_bytes_per_s = rate;
    if (domain_scale_up(platform, communicator_domain(communicator, 0)) == SCALE_UP_MESH &&
        shape->widest > 1) {
        shape->pair_bytes_per_s = rate / (platform->domain_gpus - 1);
        shape->local_bytes_per_s = shape->pair_bytes_per_s * (shape->widest - 1);
    }
    shape->copy_bytes_per_s =
        model->copy_ratio > 0 && shape->widest > 1
            ? model->copy_ratio * wire_bytes_per_s * tuning->scale_up_bandwidth
            : INFINITY;
    shape->local_latency_scale = tuning->scale_up_latency;
}

/* Between two ranks of one domain; 0 where each rank is alone in its own. */
static double local_wire_s(const Communicator *communicator, Router *router) {
    for (int index = 0; index < communicator->shape.domains; index++) {
        Domain domain = communicator_domain(communicator, index);
        if (domain.count > 1)
            return router_latency_s(router, domain.gpus[0], domain.gpus[domain.count - 1]);
    }
    return 0;
}

static int power_of_two_above(double count) {
    int power = 1;
    while (power < count * (1 - 1e-9))
        power *= 2;
    return power;
}

/* As NCCL 2.30 counts them (src/graph: search.cc, connect.cc and paths.cc). Its search finds a
 * channel for each 50 GB/s of a port, or 25 before Hopper. It doubles them, and doubles them again
 * where they are few and fast. A send gets one for each NIC or each 14 GB/s, halved until every
 * peer fits into one round, in which a channel serves eight. */
static void count_channels(const Platform *platform, double port_nics, GroupShape *shape) {
    enum { MOST_CHANNELS = 64, FEW_CHANNELS = 16, PEERS_PER_CHANNEL = 8 };
    double port_bytes_per_s = port_nics * platform->nic_bytes_per_s;
    bool is_fast = platform->devices[0].compute_capability >= 9;
    double channels = 2 * shape->ports * ceil(port_bytes_per_s / (is_fast ? 50e9 : 25e9) - 1e-9);
    if (port_bytes_per_s > 45e9 && is_fast && channels < FEW_CHANNELS)
        channels *= 2;
    shape->network_channels = fmin(fmax(channels, 2), MOST_CHANNELS);
    double wanted = fmax(fmax(port_nics, 1), port_bytes_per_s / 14e9);
    int rounds = (shape->ranks + PEERS_PER_CHANNEL - 1) / PEERS_PER_CHANNEL;
    shape->send_channels = power_of_two_above(fmin(wanted, MOST_CHANNELS));
    while (shape->send_channels > 1 &&
           shape->send_channels * rounds > power_of_two_above(shape->network_channels))
        shape->send_channels /= 2;
}

static int site_of_domain(const Communicator *communicator, const Fabric *fabric, int index) {
    int gpu = communicator_domain(communicator, index).gpus[0];
    int leaf = fabric_node_leaf(fabric, gpu / communicator->platform->gpus_per_node);
    return leaf < 0 ? 0 : fabric->vertices.items[leaf].site;
}

static bool can_reduce_in_network(const Communicator *communicator, const Fabric *fabric) {
    if (!communicator->platform->sharp)
        return false;
    for (int index = 1; index < communicator->shape.domains; index++)
        if (site_of_domain(communicator, fabric, index) != site_of_domain(communicator, fabric, 0))
            return false;
    return true;
}

static void measure_network(Communicator *communicator, Router *router, const Tuning *tuning) {
    const Platform *platform = communicator->platform;
    GroupShape *shape = &communicator->shape;
    double nics = (double)platform->nics_per_node / node_ports(platform);
    shape->port_bytes_per_s =
        nics * link_payload_bytes_per_s(&platform->links.network, platform->nic_bytes_per_s) *
        tuning->network_bandwidth;
    shape->network_latency_scale = tuning->network_latency;
    shape->sharp = can_reduce_in_network(communicator, router_fabric(router));
    count_channels(platform, nics, shape);
    for (int from = 0; from < shape->domains; from++) {
        int to = (from + 1) % shape->domains;
        double wire_s = router_latency_s(router, communicator_domain(communicator, from).gpus[0],
                                         communicator_domain(communicator, to).gpus[0]);
        shape->mean_wire_s += wire_s / shape->domains;
        shape->longest_wire_s = fmax(shape->longest_wire_s, wire_s);
    }
}

Communicator *communicator_new(Arena *arena, Router *router, const Tuning *tuning, const int *gpus,
                               int count, uint64_t key) {
    assert(count >= 2);
    const Platform *platform = router_fabric(router)->platform;
    Communicator *communicator = ARENA_NEW(arena, Communicator);
    communicator->platform = platform;
    communicator->key = key;
    communicator->gpus = gpus;
    communicator->members = sort_by_domain(arena, communicator->gpus, count, platform);
    GroupShape *shape = &communicator->shape;
    *shape = (GroupShape){.ranks = count, .narrowest = INT_MAX, .ports = INT_MAX, .switched = true};
    find_domains(arena, communicator);
    for (int domain = 0; domain < shape->domains; domain++)
        measure_domain(platform, communicator_domain(communicator, domain), shape);
    measure_local_rates(communicator, tuning);
    shape->local_wire_s = local_wire_s(communicator, router);
    if (shape->domains > 1)
        measure_network(communicator, router, tuning);
    return communicator;
}

void communicator_pair_nics(Communicator *communicator) {
    communicator->paired_nics = true;
}

Communicator communicator_moved(Arena *arena, const Communicator *model, const int *gpus,
                                uint64_t key) {
    Communicator moved = *model;
    moved.key = key;
    moved.gpus = gpus;
    moved.members = sort_by_domain(arena, gpus, model->shape.ranks, model->platform);
    if (model->shape.widest != model->shape.narrowest)
        find_domains(arena, &moved);
    return moved;
}

bool communicators_plan_alike(const Communicator *a, const Communicator *b) {
    _Static_assert(sizeof(GroupShape) == 10 * sizeof(int) + 10 * sizeof(double), "has no padding");
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): equal bits are what is meant
    return memcmp(&a->shape, &b->shape, sizeof a->shape) == 0;
}
