/* Each importer on a small file whose answers can be counted by hand, and on faulty ones. */
#include "platforms/bisection.h"
#include "tests/support/check.h"
#include "tests/support/fabrics.h"
#include "tests/support/paths.h"
#include "tests/support/program.h"

static const Fabric *imported(Arena *arena, const char *name, const char *keys) {
    const char *path = source_path(arena, arena_printf(arena, "tests/fixtures/platforms/%s", name));
    return must_build(
        arena, arena_printf(arena, "{'import': '%s', 'links': {'ideal': true}, %s}", path, keys),
        1);
}

static double pair_bytes_per_s(Arena *arena, const Fabric *fabric, int from, int to) {
    Router *router = router_new(arena, fabric, &(RouterOptions){0});
    LinkLoads loads = {.arena = arena};
    assert_true(add_stream(router, from, to, &loads));
    return stream_bytes_per_s(router, &loads);
}

static double latency_s(Arena *arena, const Fabric *fabric, int from, int to) {
    return router_latency_s(router_new(arena, fabric, &(RouterOptions){0}), from, to);
}

static void slurm_trees_take_their_rates_from_the_platform(void **state) {
    const Fabric *fabric = imported(*state, "tree.conf",
                                    "'device': 'h200', 'nic_bandwidth': '200Gbps', "
                                    "'oversubscription': 3, 'pod_oversubscription': 2");
    assert_int_equal(fabric->node_count, 16);
    assert_string_equal(fabric->node_names[8], "gpu09");
    assert_int_equal(count_vertices(fabric, VERTEX_LEAF), 4);
    assert_int_equal(count_vertices(fabric, VERTEX_SPINE), 2);
    assert_int_equal(count_vertices(fabric, VERTEX_CORE), 1);
    assert_close(fabric_bisection_bytes_per_s(fabric), 64 * 25e9 / 6, 1e-9);
}

static void slurm_blocks_are_nvlink_domains(void **state) {
    const Fabric *fabric = imported(*state, "blocks.conf", "'base': 'gb200-nvl72'");
    assert_close(pair_bytes_per_s(*state, fabric, 0, 35), 900e9, 1e-9);
    assert_close(pair_bytes_per_s(*state, fabric, 35, 36), 50e9, 1e-9);
    assert_contains(fabric->warnings.items[1], "platform.topology");
}

static void every_listing_of_a_subnet_gives_the_same_fabric(void **state) {
    static const char *const files[] = {"ibnetdiscover.txt", "ibnetdiscover-ports.txt",
                                        "iblinkinfo.txt", "iblinkinfo-lines.txt"};
    for (size_t i = 0; i < 2 * COUNT_OF(files); i++) {
        const char *path = arena_printf(*state, "tests/fixtures/platforms/%s", files[i / 2]);
        const char *text = read_or_fail(*state, source_path(*state, path));
        /* Listed twice, a cable is still one. */
        path =
            scratch_file(*state, "subnet", arena_printf(*state, "%s%s", text, i % 2 ? text : ""));
        const char *keys = "'links': {'ideal': true}, 'device': 'h200', 'gpus_per_node': 3";
        const Fabric *fabric =
            must_build(*state, arena_printf(*state, "{'import': '%s', %s}", path, keys), 1);
        assert_int_equal(fabric->node_count, 4);
        assert_string_equal(fabric->node_names[2], "n10");
        assert_string_equal(fabric->vertices.items[fabric_node_leaf(fabric, 2)].name, "leaf-b");
        assert_int_equal(count_vertices(fabric, VERTEX_SPINE), 1);
        assert_null(fabric_nic_port(fabric, fabric_nic_vertex(fabric, 3, 0)));
        assert_close(pair_bytes_per_s(*state, fabric, 0, 9), 25e9, 1e-9);
        assert_close(fabric_bisection_bytes_per_s(fabric), 2 * 25e9, 1e-9);
    }
}

static void stray_lines_in_ibnetdiscover_are_counted_in_a_warning(void **state) {
    const char *path = scratch_file(*state, "stray.txt",
                                    "SW 1 1 0xa0 4x HDR - CA 10 1 0xe0 ( 'leaf' - 'n1 mlx5_0' )\n"
                                    "ibwarn: MAD timed out\nand again\n"
                                    "SW 1 2 0xA0 4x HDR - CA 11 1 0xe1 ( 'leaf' - 'n2 mlx5_0' )\n"
                                    "SW 1 3 0xa0 4x SDR 'leaf'\n"
                                    "CA 11 1 0xe1 4x HDR - SW 1 2 0xa0 ( 'n2 mlx5_0' - 'leaf' )\n"
                                    "root@head:~# exit\n```\n");
    const Fabric *fabric =
        must_build(*state, arena_printf(*state, "{'import': '%s', 'device': 'h200'}", path), 1);
    assert_int_equal(fabric->node_count, 2);
    assert_int_equal(count_vertices(fabric, VERTEX_LEAF), 1);
    assert_int_equal(fabric->warnings.count, 1);
    assert_contains(fabric->warnings.items[0], "skipped: 2, from line 2 on");
}

static const Fabric *from_text(Arena *arena, const char *text) {
    return must_build(arena,
                      arena_printf(arena,
                                   "{'import': '%s', 'device': 'h200', 'nic_bandwidth': '100Gbps'}",
                                   scratch_file(arena, "topology", text)),
                      1);
}

static void slurms_other_forms_give_the_same_tree(void **state) {
    static const char *const texts[] = {
        "SwitchName=a Level=0 LinkSpeed=1 Nodes=n[1-2]\nSwitchName=b Level=0 Nodes=n[3-5]\n"
        "SwitchName=top Level=1 LinkSpeed=1 Nodes=n[1-5] Switches=a,b\n",
        "```\nme@login:~$ scontrol show topology\nSwitchName=a Nodes=n[1-2]\nSwitchName=b "
        "Nodes=n[3-5]\n"
        "SwitchName=top Switches=a,b\n$\n```\n",
        "---\n- topology: none\n  cluster_default: true\n  flat: true\n"
        "- topology: ib\n  tree:\n    switches:\n    - {switch: top, children: 'a,b'}\n"
        "    - switch: a\n      nodes: n[1-2]\n    - switch: b\n      nodes: [n3, 'n[4-5]']\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const Fabric *fabric = from_text(*state, texts[i]);
        assert_int_equal(fabric->node_count, 5);
        assert_string_equal(fabric->vertices.items[fabric_node_leaf(fabric, 2)].name, "b");
        assert_int_equal(count_vertices(fabric, VERTEX_SPINE), 1);
    }
}

static void the_default_of_slurms_yaml_gives_uneven_domains(void **state) {
    const Fabric *fabric = imported(*state, "topology.yaml", "'base': 'gb200-nvl72'");
    assert_int_equal(fabric->node_count, 17 + 18);
    assert_close(pair_bytes_per_s(*state, fabric, 0, 67), 900e9, 1e-9);
    assert_close(pair_bytes_per_s(*state, fabric, 67, 68), 50e9, 1e-9);
    assert_close(pair_bytes_per_s(*state, fabric, 68, 139), 900e9, 1e-9);
}

static void a_pasted_matrix_counts_its_real_nics(void **state) {
    static const char *const texts[] = {
        "GPU0 is busy\n\tGPU0\tGPU1NIC0\tNIC1NIC2CPU Affinity\n"
        "GPU0X NV12PXB\tNODENODE0-31\nGPU1\tNV12 X \tSYSSYSPIX32-63\n",
        "GPU0 GPU1 mlx5_0 mlx5_1 CPU Affinity GPU NUMA ID GPU0 X NV12 PIX\nSYS 0-7 N/A GPU1 NV12 X "
        "SYS PIX 8-15 N/A",
        "| | GPU0 | GPU1 | NIC0 | NIC1 |\n|---|---|---|---|---|\n| GPU0 | X | NV12 | PIX | SYS |\n"
        "| GPU1 | NV12 | X | SYS | PIX |\n",
        "GPU0 GPU1 NIC0 NIC1 NIC2 NIC3 NIC4\nGPU0 X NV12 PIX PIX PIX PIX SYS\n"
        "GPU1 NV12 X SYS SYS SYS SYS PIX\n",
        "GPU0 GPU1 NIC0 NIC1 NIC2\nGPU0 X NV12 NODE NODE SYS\nGPU1 NV12 X SYS SYS NODE\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const Platform *platform = from_text(*state, texts[i])->platform;
        assert_int_equal(platform->gpus_per_node, 2);
        assert_int_equal(platform->nvlinks.per_gpu, 12);
        assert_int_equal(platform->nics_per_node, 2);
    }
}

static void a_matrix_of_pcie_alone_is_pointed_out(void **state) {
    const char *matrix = "GPU0 GPU1 CPU Affinity\nGPU0 X PIX 0-7\nGPU1 PIX X 0-7\n"
                         "  PIX  = Connection traversing at most a single PCIe bridge\n";
    assert_contains(from_text(*state, matrix)->warnings.items[0], "topo -mp");
    assert_int_equal(
        from_text(*state, arena_printf(*state, "%s  NV#  = Links\n", matrix))->warnings.count, 0);
}

static void adapters_find_their_host_without_a_space(void **state) {
    static const char *const names[] = {" mlx5_", ":mlx5_", "_mlx5_", "-HCA-", "/ib"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Text text = {.arena = *state};
        for (int port = 0; port < 4; port++)
            text_printf(&text, "SW 1 %d 0xa0 4x HDR - CA 1%d 1 0xe%d ( 'leaf' - 'gpu-%d%s%d' )\n",
                        port + 1, port, port, port / 2, names[i], port % 2);
        const Fabric *fabric = from_text(*state, text_chars(&text));
        assert_int_equal(fabric->node_count, 2);
        assert_string_equal(fabric->node_names[1], "gpu-1");
    }
}

static void loopbacks_and_service_hosts_are_no_part_of_the_cluster(void **state) {
    const char *path = source_path(*state, "tests/fixtures/platforms/services.xml");
    const cJSON *result = run_prerun_json(
        *state,
        "collective all-reduce --bytes 1GB --gpus 2 --platform %s --set platform.device=h200 --set "
        "platform.links.ideal=true",
        path);
    assert_close(json_number(result, "results.0.time_s"), 1e9 / 12.5e9, 1e-3);
    assert_contains(json_text(result, "warnings.0"), "files and 1 more");
    assert_close(imported(*state, "services.xml", "'device': 'h200'")->platform->nic_bytes_per_s,
                 12.5e9, 0);
}

static void simai_gives_rates_latencies_and_the_device(void **state) {
    const Fabric *fabric = imported(*state, "simai.txt", "'routing': 'ecmp'");
    assert_string_equal(fabric->platform->devices[0].name, "a100-80gb");
    assert_close(pair_bytes_per_s(*state, fabric, 0, 1), 300e9, 1e-9);
    assert_close(pair_bytes_per_s(*state, fabric, 0, 3), 12.5e9, 1e-9);
    assert_close(latency_s(*state, fabric, 0, 3), 6e-6, 1e-9);
}

static void another_nic_rate_scales_the_imported_network(void **state) {
    const Fabric *fabric = imported(*state, "simai.txt", "'nic_bandwidth': '400Gbps'");
    assert_close(pair_bytes_per_s(*state, fabric, 0, 3), 25e9, 1e-9);
    assert_contains(fabric->warnings.items[0], "multiplied by 2");
}

static void astra_dimensions_are_nodes_and_rings(void **state) {
    const Fabric *fabric = imported(*state, "astra.yml", "'device': 'h200'");
    assert_int_equal(fabric->gpu_count, 24);
    assert_close(pair_bytes_per_s(*state, fabric, 0, 3), 300e9, 1e-9);
    assert_close(latency_s(*state, fabric, 0, 3), 200e-9, 1e-9);
    assert_close(pair_bytes_per_s(*state, fabric, 0, 4), 25e9, 1e-9);
    assert_close(pair_bytes_per_s(*state, fabric, 0, 12), 50e9, 1e-9); /* both ways round */
    assert_close(latency_s(*state, fabric, 0, 12), 3e-6, 1e-9);
    assert_close(fabric_bisection_bytes_per_s(fabric), 4 * 2 * 25e9, 1e-9);
}

static void nvidia_smi_tells_which_gpus_are_bridged(void **state) {
    const Fabric *fabric = imported(*state, "bridged-topo.txt", "'device': 'rtx-a6000'");
    assert_int_equal(fabric->gpu_count, 4);
    assert_close(pair_bytes_per_s(*state, fabric, 0, 2), 56.25e9, 1e-9);
    assert_close(pair_bytes_per_s(*state, fabric, 0, 1), 32e9, 1e-9);
}

/* Two nodes of two GPUs, each under its own leaf, oversubscribed four times. */
static void a_file_written_in_format_1_still_opens(void **state) {
    const Fabric *fabric = imported(*state, "written-format-1.xml", "'routing': 'ecmp'");
    assert_close(pair_bytes_per_s(*state, fabric, 0, 1), 450e9, 1e-9);
    assert_close(pair_bytes_per_s(*state, fabric, 0, 2), 2 * 50e9 / 4, 1e-9);
}

static void faulty_files_are_refused_with_the_place(void **state) {
    static const char *const rows[][2] = {
        {"hello\n", "is not a platform"},
        {"SwitchName=a Nodes=n[1-2]\n", "platform.nic_bandwidth"},
        {"SwitchName=a Switches=b\nSwitchName=c Nodes=n1\n", "line 1: switch b is never defined"},
        {"SwitchName=a Switches=b\nSwitchName=b Switches=a\nSwitchName=c Nodes=n1\n", "loop"},
        {"SwitchName=a Nodes=n[1-2]\nBlockName=b Nodes=n[1-2]\n", "line 2: has both"},
        {"\tGPU0\tGPU1\nGPU0\tX\tOK\nGPU1\tOK\tX\n  CNS  = Chipset not supported\n", "topo -p2p"},
        {"== Weight between two GPUs ==\n GPU0 GPU1\nGPU0 0 15\nGPU1 15 0\n", "rocm-smi"},
        {"RingName=r Nodes=n[1-4]\n", "line 1: is a ring topology"},
        {"- topology: t\n  torus3d: {toruses: []}\n", "is a torus topology"},
        {"- topology: t\n  tree: {switches: [{switch: a, node: n1}]}\n", "\"node\" is not a key"},
        {"Switch: 0x1 s:\n 1 1[  ] ==( 4X 10.0 Gbps Active/ LinkUp)==> 2\n", "line 2"},
        {"GPU0 GPU1 NIC0\nGPU0 X NV2 PIX PIX\nGPU1 NV2 X SYS SYS\n", "line 2: GPU0 has more"},
        {"<platform version='3'><AS/></platform>", "version 3"},
        {"SwitchName=a Nodes=n[1-99999999]\n", "more than"},
        {"topology: [Ring]\nnpus_count: [4]\nbandwidth: [tbd]\nlatency: [1]\n",
         "line 3: bandwidth"},
        {"topology: [Ring, Ring]\nnpus_count: [4]\nbandwidth: [1]\nlatency: [1]\n", "npus_count"},
        {"topology: [Ring]\nnpus_count: [999999]\nbandwidth: [1]\nlatency: [1]\n",
         "limit of 16384"},
        {"3 2 1 0 2 A100\n2\n0 2 1Gbps 1us 0\n", "fewer than the 2 links"},
        {"3 2 1 0 1 A100\n2\n0 7 1Gbps 1us 0\n", "line 3"},
        {"GPU0 GPU1\nGPU0 X NV2\n", "a row for each GPU"},
        {"Switch 2 \"S-a\"\n[1] what\n", "line 2"},
        {"<platform><zone>", "well-formed"},
        {"<!DOCTYPE platform [<!ENTITY e 'x'>]><platform/>", "entities"},
        {"<platform><include file='other.xml'/></platform>", "not followed"},
        {"<platform><cluster radical='0-999999999' bw='1GBps'/></platform>",
         "more than 65536 hosts"},
        {"<platform><cluster radical='0-3' bw='fast'/></platform>", "not a bandwidth"},
        {"<platform><cluster radical='0-3' bw='1GBps' topology='TORUS' "
         "topo_parameters='9,9'/></platform>",
         "topo_parameters"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *path = scratch_file(*state, "faulty", rows[i][0]);
        Fabric fabric;
        Error err;
        assert_false(try_fabric(*state,
                                arena_printf(*state, "{'import': '%s', 'device': 'h200'}", path), 1,
                                &fabric, &err));
        assert_int_equal(err.status, STATUS_BAD_INPUT);
        assert_contains(err.message, rows[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(slurm_trees_take_their_rates_from_the_platform),
        ARENA_TEST(slurm_blocks_are_nvlink_domains),
        ARENA_TEST(every_listing_of_a_subnet_gives_the_same_fabric),
        ARENA_TEST(stray_lines_in_ibnetdiscover_are_counted_in_a_warning),
        ARENA_TEST(slurms_other_forms_give_the_same_tree),
        ARENA_TEST(the_default_of_slurms_yaml_gives_uneven_domains),
        ARENA_TEST(a_pasted_matrix_counts_its_real_nics),
        ARENA_TEST(a_matrix_of_pcie_alone_is_pointed_out),
        ARENA_TEST(adapters_find_their_host_without_a_space),
        ARENA_TEST(loopbacks_and_service_hosts_are_no_part_of_the_cluster),
        ARENA_TEST(simai_gives_rates_latencies_and_the_device),
        ARENA_TEST(another_nic_rate_scales_the_imported_network),
        ARENA_TEST(astra_dimensions_are_nodes_and_rings),
        ARENA_TEST(nvidia_smi_tells_which_gpus_are_bridged),
        ARENA_TEST(a_file_written_in_format_1_still_opens),
        ARENA_TEST(faulty_files_are_refused_with_the_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
