/* Chooses a collective's algorithm and protocol, and finds all of its time that is not the links'.
 * Rates here are those of an idle, healthy fabric: they rank the candidates and size the pipeline,
 * while the links' real shares are the simulator's to find. */
#include <math.h>

#include "sim/collectives/demand.h"

static const char *const protocol_names[] = {"Simple", "LL128", "LL"};
static const double payload_shares[] = {1, 120.0 / 128, 4.0 / 8};

/* NCCL keeps to rings where in-switch reduction gains less, as on 4 H100s or 5 B200s. */
static const double least_nvls_gain = 1.07;
/* The most ranks of a domain that NCCL serves with SHARP but no NVLS (NCCL_MAX_DIRECT_ARITY + 1),
 * and with NVLS outside all-reduce (NCCL_MAX_NVLS_ARITY). */
enum { MOST_SHARP_RANKS = 8, MOST_NVLS_GATHER_RANKS = 32 };
/* LL's buffer is an eighth of Simple's, and half of it is flags. */
static const double ll_buffer_share = 1.0 / 16;
/* Of one all-to-all: those of 32768 GPUs, 8 a node. */
static const double most_connections = 0x1p27;

/* Small chunks each cost time and large ones leave the pipeline idle while it fills. At the best
 * size the loss grows as the root of the transfer, until chunks reach the size of the buffers. */
static double pipeline_loss_s(const LinkModel *model, double scale, double depth, double transfer_s,
                              double bytes_per_s) {
    if (transfer_s == 0)
        return 0;
    return fmin(sqrt(scale * model->chunk_s * depth * transfer_s),
                depth * model->fill_bytes / bytes_per_s);
}

/* What two overlapped times take beyond the longer one. The fourth-power mean follows a 1024-rank
 * ring through its knee (NVIDIA/nccl-tests issue 322). */
static double imperfect_overlap_s(double a_s, double b_s) {
    double longer_s = fmax(a_s, b_s);
    if (longer_s == 0)
        return 0;
    double ratio = fmin(a_s, b_s) / longer_s;
    return longer_s * (sqrt(sqrt(1 + ratio * ratio * ratio * ratio)) - 1);
}

typedef struct {
    CollectivePlan plan;
    double rank_s; /* the time by which candidates are ranked */
} Estimate;

/* The shortest transfer that kernels, channels and the protocol allow, whatever the links do. */
static double least_transfer_s(const Candidate *c, const Demand *demand, double bytes,
                               double local_s, double network_s) {
    double least_s = bytes * demand->copy_load / c->shape->copy_bytes_per_s;
    if (c->links->send_channel_bytes_per_s > 0)
        least_s = fmax(least_s, bytes / payload_shares[c->protocol] * demand->channel_load /
                                    c->links->send_channel_bytes_per_s);
    if (c->protocol != PROTOCOL_LL)
        return least_s;
    least_s = fmax(least_s, local_s / c->local->low_latency_share);
    return network_s > 0 ? fmax(least_s, network_s / c->links->network.low_latency_share) : least_s;
}

/* A channel sends no more than its buffer before the receiver frees it, a round trip later. */
static double round_trips_s(const Candidate *c, Pattern pattern, double connection_bytes) {
    double buffer_bytes =
        pattern == PATTERN_DIRECT ? c->links->send_buffer_bytes : c->links->channel_buffer_bytes;
    if (c->protocol == PROTOCOL_LL)
        buffer_bytes = fmin(buffer_bytes, ll_buffer_share * c->links->channel_buffer_bytes);
    if (buffer_bytes == 0)
        return 0;
    return fmax(connection_bytes / buffer_bytes - 1, 0) * 2 * c->shape->longest_wire_s;
}

static Estimate estimate(const Candidate *c, Pattern pattern, double bytes) {
    const GroupShape *shape = c->shape;
    const LinkModel *network = &c->links->network;
    Demand demand = demand_of(c, pattern);
    double local_s =
        demand.local_load > 0 ? bytes * demand.local_load / shape->local_bytes_per_s : 0;
    double network_s =
        demand.port_load > 0 ? bytes * demand.port_load / shape->port_bytes_per_s : 0;
    double busy_s = fmax(local_s, network_s);
    local_s /= demand.local_efficiency;
    network_s /= demand.network_efficiency;
    double links_s = fmax(local_s, network_s) / payload_shares[c->protocol];
    double waiting_s = round_trips_s(c, pattern, bytes * demand.connection_load);
    double kernels_s = least_transfer_s(c, &demand, bytes, local_s, network_s);
    double least_s = fmax(kernels_s, waiting_s);
    double transfer_s = fmax(links_s, least_s);
    double latency_s = c->local->launch_s * shape->local_latency_scale +
                       network->launch_s * shape->network_latency_scale + demand.serial_s +
                       imperfect_overlap_s(demand.overlapped_s, transfer_s) +
                       pipeline_loss_s(c->local, shape->local_latency_scale, demand.local_depth,
                                       local_s, shape->local_bytes_per_s) +
                       pipeline_loss_s(network, shape->network_latency_scale, demand.network_depth,
                                       network_s, shape->port_bytes_per_s);
    double stream_bytes = bytes * demand.stream_load / demand.streams / payload_shares[c->protocol];
    double floor_s = fmax(least_s, demand.overlapped_s);
    bool is_capped = floor_s > 0 && stream_bytes > 0;
    /* NCCL sees that a tree between two nodes sends half as much only where a switch joins their
     * GPUs: on Polaris, whose GPUs are meshed, it keeps to rings. */
    bool underrated = pattern == PATTERN_TREE && !shape->switched && shape->domains > 1;
    double rated_s = underrated ? network_s * 2 / tree_buffers_sent(shape->domains) : 0;
    return (Estimate){
        .plan = {.algorithm = demand.name,
                 .protocol = protocol_names[c->protocol],
                 .pattern = (int)pattern,
                 .latency_s = latency_s + (stream_bytes > 0 ? 0 : floor_s),
                 .stream_bytes = stream_bytes,
                 .max_stream_bytes_per_s = is_capped ? stream_bytes / floor_s : INFINITY,
                 .link_share = busy_s > 0 ? busy_s / fmax(local_s, network_s) : 1,
                 .waits_for_buffers = waiting_s > 0 && waiting_s >= fmax(transfer_s, floor_s),
                 .waits_for_kernels = kernels_s >= fmax(fmax(transfer_s, floor_s), latency_s),
                 .expected_s = latency_s + fmax(transfer_s, floor_s),
                 .idle_s = fmax(demand.overlapped_s - transfer_s, 0)},
        .rank_s = latency_s + fmax(fmax(transfer_s, rated_s), floor_s)};
}

static bool is_direct(CollectiveKind kind) {
    return kind == COLLECTIVE_ALL_TO_ALL || kind == COLLECTIVE_SEND_RECV || kind == COLLECTIVE_SEND;
}

static bool is_sharded(CollectiveKind kind) {
    return kind == COLLECTIVE_ALL_GATHER || kind == COLLECTIVE_REDUCE_SCATTER;
}

/* Between domains NCCL gathers with NVLS only together with SHARP, which gains no bandwidth. */
static bool nvls_serves(const Candidate *c) {
    return communicator_has_nvls(c->communicator) &&
           (c->kind == COLLECTIVE_ALL_REDUCE || (is_sharded(c->kind) && c->shape->domains == 1 &&
                                                 c->shape->ranks <= MOST_NVLS_GATHER_RANKS));
}

static bool sharp_serves(const Candidate *c) {
    return c->kind == COLLECTIVE_ALL_REDUCE && c->shape->sharp &&
           (communicator_has_nvls(c->communicator) || c->shape->widest <= MOST_SHARP_RANKS);
}

static bool nvls_is_worthwhile(const Candidate *c) {
    double width = c->shape->narrowest;
    return 2 * (width - 1) / (width + 1) * c->local->nvls_efficiency > least_nvls_gain;
}

static bool pattern_is_allowed(const Candidate *c, Pattern pattern, Algorithm algorithm) {
    bool automatic = algorithm == ALGORITHM_AUTO, reduces = c->kind == COLLECTIVE_ALL_REDUCE;
    if (is_direct(c->kind))
        return pattern == PATTERN_DIRECT;
    switch (pattern) {
    case PATTERN_RING:
        return automatic || algorithm == ALGORITHM_RING;
    case PATTERN_TREE:
        return reduces && (algorithm == ALGORITHM_TREE || (automatic && c->shape->domains > 1));
    case PATTERN_NVLS:
        return nvls_serves(c) &&
               (algorithm == ALGORITHM_NVLS || (automatic && nvls_is_worthwhile(c)));
    case PATTERN_SHARP:
        return sharp_serves(c) && (automatic || algorithm == ALGORITHM_SHARP);
    case PATTERN_PAT:
        return automatic && c->shape->widest == 1 && c->shape->ranks > 2 && is_sharded(c->kind);
    default:
        return false;
    }
}

static bool protocol_is_allowed(const Candidate *c, Pattern pattern, Protocol protocol) {
    if (protocol == PROTOCOL_SIMPLE)
        return true;
    if (pattern == PATTERN_NVLS || pattern == PATTERN_SHARP || pattern == PATTERN_PAT)
        return false;
    const LinkModel *network = c->shape->domains > 1 ? &c->links->network : c->local;
    if (protocol == PROTOCOL_LL)
        return c->local->low_latency_share > 0 && network->low_latency_share > 0;
    return pattern != PATTERN_DIRECT && c->local->ll128 && network->ll128;
}

static void use_protocol(Candidate *c, Protocol protocol) {
    double ratio = protocol == PROTOCOL_SIMPLE  ? c->links->simple_hop_ratio
                   : protocol == PROTOCOL_LL128 ? c->links->ll128_hop_ratio
                                                : 1;
    c->protocol = protocol;
    c->ring_step_s = ratio * c->links->network.ring_step_s * c->shape->network_latency_scale;
    c->local_hop_s =
        ratio * c->local->hop_s * c->shape->local_latency_scale + c->shape->local_wire_s;
    c->network_hop_s = ratio * c->links->network.hop_s * c->shape->network_latency_scale;
}

static const char *what_sharp_needs(const Candidate *c) {
    if (!c->communicator->platform->sharp)
        return "switches that reduce (--set platform.sharp=true)";
    return c->shape->domains == 1 ? "ranks in two or more NVLink domains"
           : !c->shape->sharp     ? "all its ranks on one site"
                                  : "NVLS, or at most 8 ranks in a node";
}

static bool refuse_algorithm(const Candidate *c, Algorithm algorithm, Error *err) {
    bool nvls_gather = algorithm == ALGORITHM_NVLS && is_sharded(c->kind);
    if (c->kind != COLLECTIVE_ALL_REDUCE && !nvls_gather)
        return CANNOT_RUN(err, "%s serves %s; use ring for %s, or leave the choice open",
                          algorithm_names[algorithm],
                          algorithm == ALGORITHM_NVLS ? "all-reduce, all-gather and reduce-scatter"
                                                      : "all-reduce only",
                          collective_names[c->kind]);
    const char *need =
        algorithm == ALGORITHM_SHARP ? what_sharp_needs(c)
        : communicator_has_nvls(c->communicator)
            ? "one NVLink domain of at most 32 ranks, except for all-reduce"
            : "an NVSwitch that reduces (Hopper or later) and at least two ranks on each";
    return CANNOT_RUN(err,
                      "%s needs %s; use ring%s, or leave out --algorithm, the task's `algorithm` "
                      "or workload.software.all_reduce_algorithm",
                      algorithm_names[algorithm], need, nvls_gather ? "" : " or tree");
}

static bool check_exchange_size(const GroupShape *shape, Error *err) {
    double connections =
        (double)shape->domains * shape->ranks * (shape->on_pcie ? shape->widest : 1);
    return connections <= most_connections ||
           CANNOT_RUN(
               err,
               "an all-to-all over %d GPUs has %.0f connections, and at most %.0f are simulated; "
               "use a smaller group",
               shape->ranks, connections, most_connections);
}

bool collective_plan(const Communicator *communicator, CollectiveKind kind, double bytes,
                     Algorithm algorithm, CollectivePlan *out, Error *err) {
    Candidate candidate = {.communicator = communicator,
                           .shape = &communicator->shape,
                           .links = &communicator->platform->links,
                           .local = communicator_local_model(communicator),
                           .kind = kind};
    if (kind == COLLECTIVE_ALL_TO_ALL && !check_exchange_size(candidate.shape, err))
        return false;
    Estimate best = {0};
    for (Pattern pattern = 0; pattern < PATTERN_COUNT; pattern++) {
        if (!pattern_is_allowed(&candidate, pattern, algorithm))
            continue;
        for (Protocol protocol = 0; protocol < PROTOCOL_COUNT; protocol++) {
            if (!protocol_is_allowed(&candidate, pattern, protocol))
                continue;
            use_protocol(&candidate, protocol);
            Estimate next = estimate(&candidate, pattern, bytes);
            if (!best.plan.algorithm || next.rank_s < best.rank_s)
                best = next;
        }
    }
    if (!best.plan.algorithm)
        return refuse_algorithm(&candidate, algorithm, err);
    *out = best.plan;
    return true;
}
