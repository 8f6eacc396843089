/* Every key of a platform. */
#include "platforms/keys/keys.h"
#include "platforms/topologies/table.h"

const char *const topology_names[] = {TOPOLOGIES(TOPOLOGY_NAME) NULL};

static const Field group_fields[] = {
    {FIELD(NodeGroupKeys, device, SOURCE), .required = true, .schema = &device_schema,
     .help = "as the platform's device"},
    {FIELD(NodeGroupKeys, nodes, INTEGER), .min = 1, .max = MAX_FABRIC_GPUS,
     .help = "how many; left out of the last group, all the rest"},
};
static const Schema group_schema = SCHEMA("node group", NodeGroupKeys, group_fields);

static const Field platform_fields[] = {
    {FIELD_AS("name", PlatformKeys, platform.name, TEXT),
     .help = "what reports call it; by default its file's name"},
    {FIELD(PlatformKeys, device, SOURCE), .schema = &device_schema,
     .help = "a device's name or file, an object, or a list with one entry per GPU of a node"},
    {FIELD(PlatformKeys, node_groups, LIST), .schema = &group_schema,
     .help = "runs of nodes with different devices, in order; nodes after them take `device`"},
    {FIELD_AS("gpus_per_node", PlatformKeys, platform.gpus_per_node, INTEGER), .min = 1,
     .max = MAX_NODE_GPUS,
     .help = "by default 8; 4 for a device with a wider NVLink domain; or a device list's length"},
    {FIELD_AS("nodes", PlatformKeys, platform.nodes, INTEGER), .max = MAX_FABRIC_GPUS,
     .help = "fixes the cluster's size; by default as many as the job needs"},
    {FIELD_AS("scale_up", PlatformKeys, platform.scale_up, CHOICE), .choices = scale_up_names,
     .help = "how a node's GPUs are joined; by default as the device says"},
    {FIELD_AS("scale_up_bandwidth", PlatformKeys, platform.scale_up_bytes_per_s, RATE), .min = 1e3,
     .max = 1e19, .help = "one direction, all of a GPU's links together; by default the device's"},
    {FIELD_AS("domain_gpus", PlatformKeys, platform.domain_gpus, INTEGER), .min = 1,
     .max = MAX_FABRIC_GPUS,
     .help = "GPUs that one NVSwitch domain joins, in whole nodes; by default the device's"},
    {FIELD(PlatformKeys, domain_nodes, SOURCE),
     .help = "a list of the nodes in each NVSwitch domain, such as [18, 17], where they differ; "
             "it fixes the cluster's size"},
    {FIELD_AS("socket_bandwidth", PlatformKeys, platform.socket_bytes_per_s, RATE), .min = 1e3,
     .max = 1e19,
     .help = "the link between the CPUs of a node_import, one direction, as the wire rate of a "
             "PCIe port that would carry as much; by default that of one GPU's port"},
    {FIELD_AS("pcie_bandwidth", PlatformKeys, platform.pcie_bytes_per_s, RATE), .min = 1e3,
     .max = 1e19,
     .help = "one GPU's PCIe port, one direction; by default the device's, and taken to keep up "
             "with the NICs of a node that has NVSwitch or a mesh"},
    {FIELD_AS("nics_per_node", PlatformKeys, platform.nics_per_node, INTEGER), .max = MAX_NODE_NICS,
     .help = "by default one per GPU; 0 for a machine on its own"},
    {FIELD_AS("nic_bandwidth", PlatformKeys, platform.nic_bytes_per_s, RATE), .max = 1e19,
     .help = "one NIC and every switch port, one direction; by default the fastest of 400, 200 "
             "and 100Gbps that the device's PCIe carries"},
    {FIELD_AS("transport", PlatformKeys, platform.transport, CHOICE), .choices = transport_names,
     .fallback = "infiniband", .help = "sets the network's efficiency and latencies"},
    {FIELD_AS("hop_delay", PlatformKeys, platform.hop_delay_s, DURATION), .max = 1,
     .help = "what each node that a data-parallel collective crosses adds to it in a running job; "
             "by default the time in which one NIC sends 3 MB (fitted across machines)"},
    {FIELD(PlatformKeys, topology, CHOICE), .choices = topology_names, .fallback = "fat-tree",
     .help = "how the switches are wired"},
    {FIELD_AS("switch_ports", PlatformKeys, platform.switch_ports, INTEGER), .min = 2, .max = 65536,
     .help = "ports of every switch; by default 64, doubled until the cluster can be wired"},
    {FIELD_AS("oversubscription", PlatformKeys, platform.oversubscription, NUMBER), .fallback = "1",
     .min = 0.25, .max = 1024,
     .help = "a leaf's bandwidth towards its nodes over that of its uplinks"},
    {FIELD_AS("leaf_nodes", PlatformKeys, platform.leaf_nodes, INTEGER), .max = MAX_FABRIC_GPUS,
     .help = "nodes under one leaf; by default as many as its ports allow"},
    {FIELD_AS("pod_nodes", PlatformKeys, platform.pod_nodes, INTEGER), .max = MAX_FABRIC_GPUS,
     .help = "nodes that share spines, or a dragonfly's group; by default as the ports allow"},
    {FIELD_AS("pod_oversubscription", PlatformKeys, platform.pod_oversubscription, NUMBER),
     .fallback = "1", .min = 0.25, .max = 1024,
     .help = "the bandwidth of a pod's leaf uplinks over that which leaves the pod"},
    {FIELD_AS("rails", PlatformKeys, platform.rails, INTEGER), .min = 1, .max = MAX_NODE_NICS,
     .help = "groups of a node's NICs that go to separate leaves; by default one per GPU that has "
             "a NIC, and at most 8 on nodes of over 16 GPUs"},
    {FIELD_AS("planes", PlatformKeys, platform.planes, INTEGER), .min = 1, .max = MAX_NODE_NICS,
     .help = "separate networks of a multi-plane fabric; by default one per rail"},
    {FIELD_AS("sites", PlatformKeys, platform.sites, INTEGER), .fallback = "1", .min = 1, .max = 16,
     .help = "splits the nodes evenly over sites, each pair joined by one link"},
    {FIELD_AS("site_bandwidth", PlatformKeys, platform.site_bytes_per_s, RATE), .min = 1e3,
     .max = 1e19, .help = "the link between two sites, one direction; required with sites"},
    {FIELD_AS("site_latency", PlatformKeys, platform.site_latency_s, DURATION), .max = 100,
     .help = "its one-way delay, about 5us for each km of fibre; required with sites"},
    {FIELD_AS("routing", PlatformKeys, platform.routing, CHOICE), .choices = routing_names,
     .fallback = "adaptive",
     .help =
         "adaptive steers packets over all shortest paths by load, spray sends each down one at "
         "random, ecmp hashes each queue pair onto one, and static picks one by destination"},
    {FIELD_AS("queue_pairs", PlatformKeys, platform.queue_pairs, INTEGER), .fallback = "1",
     .min = 1, .max = 128,
     .help = "parts of a connection that ecmp and spray hash apart, as NCCL_IB_QPS_PER_CONNECTION"},
    {FIELD_AS("congestion_control", PlatformKeys, platform.congestion_control, CHOICE),
     .choices = congestion_control_names,
     .help = "fair is ideal sharing, credits InfiniBand's, pfc pauses alone, dcqcn rate cuts with "
             "pauses, and nscc Ultra Ethernet's; by default credits on infiniband, dcqcn on roce, "
             "nscc on efa, and otherwise fair"},
    {FIELD_AS("switch_buffer", PlatformKeys, platform.switch_buffer_bytes, BYTES),
     .fallback = "32MiB", .min = 1e4, .max = 1e12,
     .help = "packet memory of one switch, which fills before it pauses its senders"},
    {FIELD_AS("sharp", PlatformKeys, platform.sharp, FLAG),
     .help = "true where InfiniBand's switches do the sums of an all-reduce (SHARP)"},
    {FIELD(PlatformKeys, links, SOURCE), .schema = &link_models_schema,
     .help =
         "how near each type of link comes to its wire rate; {\"ideal\": true} for all the way"},
    {FIELD_AS("link_latency", PlatformKeys, platform.link_latency_s, DURATION), .max = 100,
     .help = "one network cable and the switch behind it; by default 0.45us, and 1us on Ethernet"},
    {FIELD_AS("scale_up_latency", PlatformKeys, platform.scale_up_latency_s, DURATION), .max = 100,
     .help = "one link inside a node; by default 0, as the fitted links.scale_up.hop covers it"},
    {FIELD(PlatformKeys, prices, SOURCE), .schema = &prices_schema,
     .help = "a price list in US dollars, as an object or a file; docs/ownership.md has the "
             "defaults' sources"},
    {FIELD(PlatformKeys, power, SOURCE), .schema = &power_schema,
     .help = "the rated power of all but the GPUs, in watts"},
    {FIELD_AS("import", PlatformKeys, import_path, PATH),
     .help = "the network as a file: SimGrid XML, ibnetdiscover or iblinkinfo output, a Slurm "
             "topology, SimAI "
             "topology text or ASTRA-sim network YAML"},
    {FIELD_AS("node_import", PlatformKeys, node_import_path, PATH),
     .help = "the inside of a node, as `nvidia-smi topo -m` prints it"},
};
const Schema platform_schema = SCHEMA("platform", PlatformKeys, platform_fields);
