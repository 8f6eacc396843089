/* Both sides of each limit of docs/limits.md on platforms. What is at a limit is read but not
 * wired, where wiring it would be slow; what is past one goes through the program. */
#include <unistd.h>

#include "tests/support/check.h"
#include "tests/support/fabrics.h"
#include "tests/support/program.h"

enum { SWITCHES = 65536, CABLES = 4194304, HOSTS = 65536, GPUS = 1048576, IN_A_NODE = 1024 };

static Platform accepted(Arena *arena, const char *keys) {
    Source source;
    Platform platform;
    Error err;
    assert_ok(platform_source(arena, scratch_file(arena, "at.json", keys), &source, &err), &err);
    assert_ok(platform_parse(arena, source, &platform, &err), &err);
    return platform;
}

static void refused(Arena *arena, const char *keys, int gpus, const char *limit) {
    ProgramRun run =
        run_prerun(arena, "platform %s --gpus %d", scratch_file(arena, "past.json", keys), gpus);
    assert_int_equal(run.status, 2);
    assert_contains(run.err, limit);
}

/* The keys of a platform that imports this text. */
static const char *importing(Arena *arena, const char *text) {
    return arena_printf(
        arena, "{\"device\": \"h100-80gb\", \"nic_bandwidth\": \"400Gbps\", \"import\": \"%s\"}",
        scratch_file(arena, "topology", text));
}

/* `before`, a number and `after`, for each number below count. */
static const char *numbered(Arena *arena, const char *before, int count, const char *after) {
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_printf(&text, "%s%d%s", before, i, after);
    return text_chars(&text);
}

/* Reading 256 MiB of real topology is slow, so the file is sparse: at the limit it is read whole,
 * and refused only for its zeros. */
static void a_topology_file_has_256_mib(void **state) {
    const char *keys = importing(*state, "SwitchName=s Nodes=a\n");
    const char *path = scratch_file(*state, "topology", NULL);
    assert_int_equal(truncate(path, 256 << 20), 0);
    refused(*state, keys, 8, "binary data");
    assert_int_equal(truncate(path, (256 << 20) + 1), 0);
    refused(*state, keys, 8, "larger than the limit");
}

static const char *slurm_switches(Arena *arena, int count) {
    return arena_printf(arena, "SwitchName=top Nodes=a\n%s\n# the end\n",
                        numbered(arena, "SwitchName=s", count - 1, "\n"));
}

static const char *subnet_switches(Arena *arena, int count) {
    return arena_printf(arena, "%s[1] \"H-a\"[1] # \"node mlx5_0\" lid 1 4xNDR\n",
                        numbered(arena, "Switch 1 \"S-", count, "\"\n"));
}

static const char *simai_switches(Arena *arena, int count) {
    Text text = {.arena = arena};
    text_printf(&text, "%d 1 0 %d 1\n", 1 + count, count);
    for (int id = 1; id <= count; id++)
        text_printf(&text, "%d ", id);
    text_add(&text, "\n0 1 400Gbps 1us 0\n");
    return text_chars(&text);
}

static const char *zone(Arena *arena, const char *routing, const char *members) {
    return arena_printf(
        arena, "<platform version=\"4.1\"><zone id=\"z\" routing=\"%s\">%s</zone></platform>",
        routing, members);
}

static const char *foreign_switches(Arena *arena, int count) {
    return zone(arena, "Dijkstra",
                arena_printf(arena, "<host id=\"a\" speed=\"1f\"/>%s",
                             numbered(arena, "<router id=\"r", count, "\"/>")));
}

static const char *own_switches(Arena *arena, int count) {
    return zone(
        arena, "DijkstraCache",
        arena_printf(arena,
                     "<prop id=\"prerun.wiring\" value=\"1\"/><prop id=\"prerun.platform\" "
                     "value='{\"nodes\": 1, \"gpus_per_node\": 1, \"nics_per_node\": 0}'/>%s<host "
                     "id=\"a\" speed=\"1f\"/>%s",
                     numbered(arena, "<prop id=\"prerun.router.r", count, "\" value=\"leaf 0\"/>"),
                     numbered(arena, "<router id=\"r", count, "\"/>")));
}

static void a_topology_file_has_65536_switches(void **state) {
    const char *(*const formats[])(Arena *, int) = {slurm_switches, subnet_switches, simai_switches,
                                                    foreign_switches, own_switches};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        assert_int_equal(accepted(*state, importing(*state, formats[i](*state, SWITCHES))).nodes,
                         1);
        refused(*state, importing(*state, formats[i](*state, SWITCHES + 1)), 1, "65536 switches");
    }
}

/* Four million lines are slow to read, so the SimAI file only announces them: at the limit it is
 * refused for ending early. */
static void a_topology_file_has_4194304_cables(void **state) {
    refused(*state, importing(*state, arena_printf(*state, "2 1 0 1 %d\n1\n", CABLES)), 1,
            "fewer than");
    refused(*state, importing(*state, arena_printf(*state, "2 1 0 1 %d\n1\n", CABLES + 1)), 1,
            "at most 4194304");
    /* 32 x 512 x 511 / 2 cables between NPUs, and 16,384 to the switches, make 4,202,496. */
    refused(*state,
            importing(*state, "topology: [FullyConnected, Switch]\nnpus_count: [512, "
                              "32]\nbandwidth: [1, 1]\nlatency: [1, 1]\n"),
            1, "4194304 cables");
}

static const char *cluster(Arena *arena, int hosts, const char *attributes, const char *beside) {
    return importing(
        arena, zone(arena, "Full",
                    arena_printf(arena,
                                 "<cluster id=\"c\" prefix=\"n\" suffix=\"\" radical=\"1-%d\" "
                                 "speed=\"1f\" bw=\"1GBps\" lat=\"0s\" %s/>%s",
                                 hosts, attributes, beside)));
}

static void foreign_xml_has_65536_hosts(void **state) {
    assert_int_equal(accepted(*state, cluster(*state, HOSTS, "", "")).nodes, HOSTS);
    refused(*state, cluster(*state, HOSTS + 1, "", ""), 1, "more than 65536 hosts");
}

static void foreign_xml_has_1048576_links(void **state) {
    static const struct {
        int hosts;
        const char *attributes;
    } full[] = {
        {1024, "topology=\"FAT_TREE\" topo_parameters=\"1;1024;32;32\""},
        {HOSTS, "topology=\"TORUS\" topo_parameters=\"2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2\""},
    };
    for (size_t i = 0; i < COUNT_OF(full); i++) {
        assert_int_equal(
            accepted(*state, cluster(*state, full[i].hosts, full[i].attributes, "")).nodes,
            full[i].hosts);
        refused(*state,
                cluster(*state, full[i].hosts, full[i].attributes,
                        "<link id=\"one\" bandwidth=\"1GBps\"/>"),
                1, "more than 1048576 links");
    }
}

static const char *zone_of_hosts(Arena *arena, const char *routing, int hosts) {
    return importing(
        arena, zone(arena, routing, numbered(arena, "<host id=\"h", hosts, "\" speed=\"1f\"/>")));
}

static void full_zones_have_8192_members_and_floyd_zones_1024(void **state) {
    assert_int_equal(accepted(*state, zone_of_hosts(*state, "Full", 8192)).nodes, 8192);
    refused(*state, zone_of_hosts(*state, "Full", 8193), 1, "at most 8192 members");
    assert_int_equal(accepted(*state, zone_of_hosts(*state, "Floyd", 1024)).nodes, 1024);
    refused(*state, zone_of_hosts(*state, "Floyd", 1025), 1, "at most 1024 members");
}

/* With no NICs there is no network to wire, which would take seconds. */
static void a_platform_has_1048576_gpus(void **state) {
    const Fabric *fabric = must_build(
        *state, "{'device': 'h100-80gb', 'nodes': 1024, 'gpus_per_node': 1024, 'nics_per_node': 0}",
        1);
    assert_int_equal(count_vertices(fabric, VERTEX_GPU), GPUS);
    refused(*state, "{\"device\": \"h100-80gb\"}", GPUS + 1, "1048576");
    /* 17 x 61,681 is one too many. */
    refused(*state, "{\"device\": \"h100-80gb\", \"nodes\": 61681, \"gpus_per_node\": 17}", 1,
            "1048576 GPUs");
}

static const char *node_of(Arena *arena, int gpus, int nics) {
    return arena_printf(arena,
                        "{\"device\": \"h100-80gb\", \"gpus_per_node\": %d, \"nics_per_node\": %d}",
                        gpus, nics);
}

static void a_node_has_1024_gpus_and_nics(void **state) {
    const Fabric *fabric = must_build(*state, node_of(*state, IN_A_NODE, IN_A_NODE), 2 * IN_A_NODE);
    assert_int_equal(fabric->node_count, 2);
    assert_int_equal(count_vertices(fabric, VERTEX_NIC), 2 * IN_A_NODE);
    refused(*state, node_of(*state, IN_A_NODE + 1, 1), 1, "1024");
    refused(*state, node_of(*state, 1, IN_A_NODE + 1), 1, "1024");
}

static const char *nvidia_smi(Arena *arena, int gpus, int nics) {
    Text text = {.arena = arena};
    text_printf(&text, "%s%s CPU Affinity\n", numbered(arena, " GPU", gpus, ""),
                numbered(arena, " NIC", nics, ""));
    for (int row = 0; row < gpus; row++) {
        text_printf(&text, "GPU%d", row);
        for (int column = 0; column < gpus + nics; column++)
            text_add(&text, column == row ? " X" : " PIX");
        text_add(&text, " 0-7\n");
    }
    return importing(arena, text_chars(&text));
}

static void so_has_an_imported_node(void **state) {
    Platform platform = accepted(*state, nvidia_smi(*state, IN_A_NODE, 1));
    assert_int_equal(platform.gpus_per_node, IN_A_NODE);
    assert_int_equal(platform.nics_per_node, 1);
    assert_int_equal(accepted(*state, nvidia_smi(*state, IN_A_NODE / 2, IN_A_NODE)).nics_per_node,
                     IN_A_NODE);
    refused(*state, nvidia_smi(*state, IN_A_NODE + 1, 1), 1, "limits of 1024");
    refused(*state, nvidia_smi(*state, 1, IN_A_NODE + 1), 1, "limits of 1024");
}

static const char *kinds_of_device(Arena *arena, int kinds) {
    return arena_printf(
        arena, "{\"device\": [%s\"h100-80gb\"]}",
        numbered(arena, "{\"base\": \"h100-80gb\", \"name\": \"kind", kinds - 1, "\"}, "));
}

static void a_platform_has_64_kinds_of_device(void **state) {
    assert_int_equal(accepted(*state, kinds_of_device(*state, 64)).device_count, 64);
    refused(*state, kinds_of_device(*state, 65), 1, "at most 64 kinds");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_topology_file_has_256_mib),
        ARENA_TEST(a_topology_file_has_65536_switches),
        ARENA_TEST(a_topology_file_has_4194304_cables),
        ARENA_TEST(foreign_xml_has_65536_hosts),
        ARENA_TEST(foreign_xml_has_1048576_links),
        ARENA_TEST(full_zones_have_8192_members_and_floyd_zones_1024),
        ARENA_TEST(a_platform_has_1048576_gpus),
        ARENA_TEST(a_node_has_1024_gpus_and_nics),
        ARENA_TEST(so_has_an_imported_node),
        ARENA_TEST(a_platform_has_64_kinds_of_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
