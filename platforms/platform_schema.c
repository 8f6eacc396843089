#include "platforms/platform_keys.h"

const char *const transport_names[] = {"infiniband", "roce", "efa", "slingshot", "tcp", NULL};
const char *const routing_names[] = {"adaptive", "ecmp", "static", NULL};
const char *const topology_names[] = {"fat-tree",    "rail-optimized", "rail-only",
                                      "multi-plane", "dragonfly",      NULL};

#define PRICE(member)                                                                              \
    .key = #member, .kind = FIELD_NUMBER, .offset = offsetof(Prices, member), .max = 1e9

static const Field price_fields[] = {
    {PRICE(switch_port_usd), .help =
                                 "a switch's price over its ports, used or not; by default 1130 "
                                 "at 400Gbps, and in proportion to nic_bandwidth"},
    {PRICE(transceiver_usd),
     .help = "one end of a cable; by default 250 at 400Gbps, in proportion"},
    {PRICE(cable_usd), .help = "one cable without its transceivers; by default 50"},
    {PRICE(nic_usd), .help = "one NIC; by default 0, as it comes with the server"},
};
static const Schema price_schema = SCHEMA("prices", Prices, price_fields);

static const Field group_fields[] = {
    {.key = "device",
     .kind = FIELD_SOURCE,
     .offset = offsetof(NodeGroupKeys, device),
     .required = true,
     .schema = &device_schema,
     .help = "as the platform's device"},
    {.key = "nodes",
     .kind = FIELD_INTEGER,
     .offset = offsetof(NodeGroupKeys, nodes),
     .min = 1,
     .max = MAX_FABRIC_GPUS,
     .help = "how many; left out of the last group, all the rest"},
};
static const Schema group_schema = SCHEMA("node group", NodeGroupKeys, group_fields);

#define OWN(name, type, member)                                                                    \
    .key = (name), .kind = (type), .offset = offsetof(PlatformKeys, member)
#define KEY(name, type, member) OWN(name, type, platform.member)
#define RATE_RANGE .min = 1e3, .max = 1e19

static const Field platform_fields[] = {
    {KEY("name", FIELD_TEXT, name), .help = "what reports call it; by default its file's name"},
    {OWN("device", FIELD_SOURCE, device), .schema = &device_schema,
     .help = "a device's name or file, an object, or a list with one entry per GPU of a node"},
    {OWN("node_groups", FIELD_LIST, node_groups), .schema = &group_schema,
     .help = "runs of nodes with different devices, in order; nodes after them take `device`"},
    {KEY("gpus_per_node", FIELD_INTEGER, gpus_per_node), .min = 1, .max = MAX_NODE_GPUS,
     .help = "by default 8; 4 for a device with a wider NVLink domain; or a device list's length"},
    {KEY("nodes", FIELD_INTEGER, nodes), .max = MAX_FABRIC_GPUS,
     .help = "fixes the cluster's size; by default as many as the job needs"},
    {KEY("scale_up", FIELD_CHOICE, scale_up), .choices = scale_up_names,
     .help = "how a node's GPUs are joined; by default as the device says"},
    {KEY("scale_up_bandwidth", FIELD_RATE, scale_up_bytes_per_s), RATE_RANGE,
     .help = "one direction, all of a GPU's links together; by default the device's"},
    {KEY("domain_gpus", FIELD_INTEGER, domain_gpus), .min = 1, .max = MAX_FABRIC_GPUS,
     .help = "GPUs that one NVSwitch domain joins, in whole nodes; by default the device's"},
    {KEY("pcie_bandwidth", FIELD_RATE, pcie_bytes_per_s), RATE_RANGE,
     .help = "one GPU's PCIe port, one direction; by default the device's, and taken to keep up "
             "with the NICs of a node that has NVSwitch or a mesh"},
    {KEY("nics_per_node", FIELD_INTEGER, nics_per_node), .max = MAX_NODE_NICS,
     .help = "by default one per GPU; 0 for a machine on its own"},
    {KEY("nic_bandwidth", FIELD_RATE, nic_bytes_per_s), .max = 1e19,
     .help = "one NIC and every switch port, one direction; by default the fastest of 400, 200 "
             "and 100Gbps that the device's PCIe carries"},
    {KEY("transport", FIELD_CHOICE, transport), .choices = transport_names,
     .fallback = "infiniband", .help = "sets the network's efficiency and latencies"},
    {KEY("topology", FIELD_CHOICE, topology), .choices = topology_names, .fallback = "fat-tree",
     .help = "how the switches are wired"},
    {KEY("switch_ports", FIELD_INTEGER, switch_ports), .min = 2, .max = 65536,
     .help = "ports of every switch; by default 64, doubled until the cluster can be wired"},
    {KEY("oversubscription", FIELD_NUMBER, oversubscription), .fallback = "1", .min = 0.25,
     .max = 1024, .help = "a leaf's bandwidth towards its nodes over that of its uplinks"},
    {KEY("leaf_nodes", FIELD_INTEGER, leaf_nodes), .max = MAX_FABRIC_GPUS,
     .help = "nodes under one leaf; by default as many as its ports allow"},
    {KEY("pod_nodes", FIELD_INTEGER, pod_nodes), .max = MAX_FABRIC_GPUS,
     .help = "nodes that share spines, or a dragonfly's group; by default as the ports allow"},
    {KEY("pod_oversubscription", FIELD_NUMBER, pod_oversubscription), .fallback = "1", .min = 0.25,
     .max = 1024, .help = "the bandwidth of a pod's leaf uplinks over that which leaves the pod"},
    {KEY("rails", FIELD_INTEGER, rails), .min = 1, .max = MAX_NODE_NICS,
     .help = "groups of a node's NICs that go to separate leaves; by default one per GPU that has "
             "a NIC, and at most 8 on nodes of over 16 GPUs"},
    {KEY("planes", FIELD_INTEGER, planes), .min = 1, .max = MAX_NODE_NICS,
     .help = "separate networks of a multi-plane fabric; by default one per rail"},
    {KEY("sites", FIELD_INTEGER, sites), .fallback = "1", .min = 1, .max = 16,
     .help = "splits the nodes evenly over sites, each pair joined by one link"},
    {KEY("site_bandwidth", FIELD_RATE, site_bytes_per_s), RATE_RANGE,
     .help = "the link between two sites, one direction; required with sites"},
    {KEY("site_latency", FIELD_DURATION, site_latency_s), .max = 100,
     .help = "its one-way delay, about 5us for each km of fibre; required with sites"},
    {KEY("routing", FIELD_CHOICE, routing), .choices = routing_names, .fallback = "adaptive",
     .help = "adaptive sprays over all shortest paths, ecmp hashes each queue pair onto one, and "
             "static picks one by destination"},
    {KEY("queue_pairs", FIELD_INTEGER, queue_pairs), .fallback = "1", .min = 1, .max = 128,
     .help = "parts of a connection that ECMP hashes apart, as NCCL_IB_QPS_PER_CONNECTION"},
    {OWN("links", FIELD_SOURCE, links), .schema = &link_models_schema,
     .help =
         "how near each type of link comes to its wire rate; {\"ideal\": true} for all the way"},
    {KEY("link_latency", FIELD_DURATION, link_latency_s), .max = 100,
     .help = "one network cable and the switch behind it; by default 0.45us, and 1us on Ethernet"},
    {KEY("scale_up_latency", FIELD_DURATION, scale_up_latency_s), .max = 100,
     .help = "one link inside a node; by default 0, as the fitted links.scale_up.hop covers it"},
    {KEY("prices", FIELD_OBJECT, prices), .schema = &price_schema,
     .help = "in US dollars; the defaults reproduce Table 3 of arXiv 2505.09343 within 3%"},
    {OWN("import", FIELD_PATH, import_path),
     .help = "the network as a file: SimGrid XML, ibnetdiscover output, Slurm topology.conf, SimAI "
             "topology text or ASTRA-sim network YAML"},
    {OWN("node_import", FIELD_PATH, node_import_path),
     .help = "the inside of a node, as `nvidia-smi topo -m` prints it"},
};
const Schema platform_schema = SCHEMA("platform", PlatformKeys, platform_fields);
