#include "platforms/link_defaults.h"

#include <math.h>

#include "platforms/platform.h"

#define LINK_FIELD(name, field_kind, member)                                                       \
    .key = (name), .kind = (field_kind), .offset = offsetof(LinkModel, member)

static const Field link_fields[] = {
    {LINK_FIELD("efficiency", FIELD_NUMBER, efficiency), .min = 0.001, .max = 1,
     .help = "share of the wire rate that a long ring collective reaches"},
    {LINK_FIELD("max_bandwidth", FIELD_RATE, max_bytes_per_s),
     .help = "the most that the host moves through one link, as with TCP sockets; 0 for no limit"},
    {LINK_FIELD("launch", FIELD_DURATION, launch_s), .max = 1,
     .help = "time that any collective over this link takes to start and end"},
    {LINK_FIELD("hop", FIELD_DURATION, hop_s), .max = 1,
     .help = "software latency of one hop with the LL protocol, on top of the cables' own"},
    {LINK_FIELD("peer", FIELD_DURATION, peer_s), .max = 1,
     .help = "time to post the message to each peer of an all-to-all"},
    {LINK_FIELD("chunk", FIELD_DURATION, chunk_s), .max = 1,
     .help = "cost of cutting a message into chunks: a transfer of time T through a pipeline of "
             "depth D loses sqrt(chunk x D x T)"},
    {LINK_FIELD("fill", FIELD_BYTES, fill_bytes), .max = 1e12,
     .help = "buffers of one pipeline stage, whose filling bounds that loss"},
    {LINK_FIELD("ll_share", FIELD_NUMBER, low_latency_share), .min = 0.001, .max = 0.5,
     .help = "share of the full rate that the LL protocol reaches"},
    {LINK_FIELD("ll128", FIELD_FLAG, ll128), .help = "whether the LL128 protocol may be used"},
    {LINK_FIELD("all_to_all_efficiency", FIELD_NUMBER, all_to_all_efficiency), .min = 0.01,
     .max = 1, .help = "share of a ring's rate that direct transfers to many peers reach"},
    {LINK_FIELD("nvls_efficiency", FIELD_NUMBER, nvls_efficiency), .max = 1,
     .help = "share of a ring's rate that in-switch reduction reaches; 0 where there is none"},
    {LINK_FIELD("copy_ratio", FIELD_NUMBER, copy_ratio), .max = 100,
     .help = "rate at which a collective's kernel handles data, its own share included, over the "
             "wire rate; 0 for no limit"},
};
static const Schema link_schema = SCHEMA("link model", LinkModel, link_fields);

#define MODELS_FIELD(name, field_kind, member)                                                     \
    .key = (name), .kind = (field_kind), .offset = offsetof(LinkModels, member)

static const Field models_fields[] = {
    {MODELS_FIELD("scale_up", FIELD_OBJECT, scale_up), .schema = &link_schema,
     .help = "NVLink or xGMI; the defaults follow the device, and are fitted to nccl-tests runs"},
    {MODELS_FIELD("pcie", FIELD_OBJECT, pcie), .schema = &link_schema,
     .help = "PCIe between the GPUs of a node"},
    {MODELS_FIELD("network", FIELD_OBJECT, network), .schema = &link_schema,
     .help = "NICs and switches; the defaults follow the transport"},
    {MODELS_FIELD("ll128_hop_ratio", FIELD_NUMBER, ll128_hop_ratio), .min = 1, .max = 100,
     .help = "hop latency of the LL128 protocol over that of LL"},
    {MODELS_FIELD("simple_hop_ratio", FIELD_NUMBER, simple_hop_ratio), .min = 1, .max = 100,
     .help = "hop latency of the Simple protocol over that of LL"},
    {MODELS_FIELD("ring_pace_hops", FIELD_NUMBER, ring_pace_hops), .max = 100,
     .help = "time of one step of a long ring, in network hops: each step waits for a credit"},
    {MODELS_FIELD("tree_efficiency", FIELD_NUMBER, tree_efficiency), .min = 0.01, .max = 1,
     .help = "share of a ring's link rate that a tree reaches"},
    {MODELS_FIELD("nvls_hops", FIELD_NUMBER, nvls_hops), .max = 1000,
     .help = "latency of in-switch reduction, in scale-up hops"},
    {MODELS_FIELD("send_channel_bandwidth", FIELD_RATE, send_channel_bytes_per_s),
     .help = "rate of one send channel over the network; 0 for no limit"},
    {MODELS_FIELD("peer_to_peer", FIELD_FLAG, peer_to_peer),
     .help = "false where GPUs on PCIe must copy through host memory, as stock GeForce cards do"},
    {MODELS_FIELD("ideal", FIELD_FLAG, ideal),
     .help = "true for links with no latency and full efficiency, to compare with a textbook"},
};
const Schema link_models_schema = SCHEMA("links", LinkModels, models_fields);

/* The tables below are the output of tests/validation/fit_collectives.c; see
 * docs/accuracy/collectives.md for the measurements, and for which figures they do not settle. */

/* clang-format off */
/*                                 efficiency, max, launch, hop, peer, chunk, fill, LL, LL128, all-to-all, NVLS, copy */
static const LinkModel nvlink3 = {0.785, 0, 7.5e-6, 1.0e-6, 0.5e-6, 35e-6, 55e6, 0.4, true, 0.97, 0, 1.15};
static const LinkModel nvlink4 = {0.812, 0, 4.6e-6, 0.78e-6, 0.3e-6, 14e-6, 55e6, 0.4, true, 0.96, 0.85, 1.2};
static const LinkModel nvlink5 = {0.757, 0, 7.6e-6, 1.25e-6, 0.3e-6, 8e-6, 55e6, 0.4, true, 0.9, 0.79, 1.0};
static const LinkModel xgmi = {0.705, 0, 7e-6, 0.5e-6, 0.5e-6, 25e-6, 20e6, 0.4, true, 0.96, 0, 0};
static const LinkModel pcie = {0.64, 0, 4e-6, 1.6e-6, 1.5e-6, 40e-6, 1e6, 0.3, false, 1, 0, 0};

static const LinkModel transports[] = {
    [TRANSPORT_INFINIBAND] = {0.975, 0, 0, 4e-6, 1.5e-6, 150e-6, 5e6, 0.2, true, 0.94, 0, 0},
    [TRANSPORT_ROCE] = {0.975, 0, 0, 4e-6, 1.5e-6, 150e-6, 5e6, 0.2, true, 0.94, 0, 0},
    [TRANSPORT_EFA] = {0.95, 0, 20e-6, 20e-6, 5e-6, 400e-6, 5e6, 0.2, false, 0.9, 0, 0},
    [TRANSPORT_SLINGSHOT] = {0.74, 0, 0, 4e-6, 10e-6, 600e-6, 3e6, 0.1, false, 0.5, 0, 0},
    [TRANSPORT_TCP] = {0.9, 4.5e9, 0, 20e-6, 15e-6, 900e-6, 3e6, 0.2, false, 0.9, 0, 0},
};

static const LinkModels library_defaults = {
    .ll128_hop_ratio = 1.3, .simple_hop_ratio = 3, .ring_pace_hops = 1.8,
    .tree_efficiency = 0.9, .nvls_hops = 28, .send_channel_bytes_per_s = 12.5e9,
    .peer_to_peer = true,
};
/* clang-format on */

/* Eight RTX 4090s reach 14.5 GB/s through host memory and 20.6 with peer-to-peer. */
static const double host_copy_share = 0.70;

static LinkModel scale_up_defaults(const Platform *platform) {
    double capability = platform->devices[0].compute_capability;
    if (capability == 0)
        return xgmi;
    LinkModel model = capability >= 10 ? nvlink5 : capability >= 9 ? nvlink4 : nvlink3;
    if (platform->scale_up != SCALE_UP_NVSWITCH)
        model.nvls_efficiency = 0;
    return model;
}

static LinkModel ideal_link(LinkModel real) {
    return (LinkModel){.efficiency = 1,
                       .low_latency_share = 0.5,
                       .ll128 = real.ll128,
                       .all_to_all_efficiency = 1,
                       .nvls_efficiency = real.nvls_efficiency > 0};
}

static LinkModels ideal_links(LinkModels models) {
    models.scale_up = ideal_link(models.scale_up);
    models.pcie = ideal_link(models.pcie);
    models.network = ideal_link(models.network);
    models.tree_efficiency = 1;
    models.send_channel_bytes_per_s = 0;
    return models;
}

bool link_models_parse(Arena *arena, Source links, const Platform *platform, LinkModels *out,
                       Error *err) {
    LinkModels models = library_defaults;
    models.scale_up = scale_up_defaults(platform);
    models.pcie = pcie;
    models.network = transports[platform->transport];
    if (cJSON_IsTrue(json_at(links.json, "ideal")))
        models = ideal_links(models);
    if (!fields_parse(arena, &link_models_schema, links, &models, err))
        return false;
    if (!models.peer_to_peer)
        models.pcie.efficiency *= host_copy_share;
    if (platform->scale_up == SCALE_UP_PCIE)
        models.scale_up = models.pcie;
    *out = models;
    return true;
}

double link_payload_bytes_per_s(const LinkModel *model, double wire_bytes_per_s) {
    double bytes_per_s = model->efficiency * wire_bytes_per_s;
    return model->max_bytes_per_s > 0 ? fmin(bytes_per_s, model->max_bytes_per_s) : bytes_per_s;
}
