/* What is installed, what it draws and what it costs to own. */
#include <math.h>

#include "base/text.h"
#include "tests/support/check.h"
#include "tests/support/program.h"

#define SMALL                                                                                      \
    "compare qwen3-4b --set workload.model.layers=4 --no-band --set workload.global_batch=128 "

static void segments_of_64_occupy_racks_of_72(void **state) {
    const cJSON *result = run_prerun_json(*state, "platform gb200-nvl72 --gpus 2048");
    assert_close(json_number(result, "installed_gpus"), 2304, 0);
    assert_close(json_number(result, "nodes"), 576, 0);
    assert_close(json_number(result, "racks"), 32, 0);
    assert_close(json_number(result, "power_w.gpus") + json_number(result, "power_w.servers"),
                 32 * 120e3, 0.005);
    assert_close(json_number(run_prerun_json(*state, "platform gb200-nvl72 --gpus 144"), "racks"),
                 2, 0);
}

/* At full bisection a NIC takes three ports and two cables, however small the cluster. */
static void a_small_cluster_buys_no_empty_leaves(void **state) {
    for (int gpus = 64; gpus <= 256; gpus *= 2)
        assert_close(json_number(run_prerun_json(*state, "platform dgx-h100 --gpus %d", gpus),
                                 "network_cost_usd"),
                     gpus * (3 * 1130 + 2 * (2 * 250 + 50)), 1e-12);
    assert_close(
        json_number(run_prerun_json(*state, "platform dgx-h100 --gpus 264"), "bought_leaves"),
        8 + 1, 0);
#define TWO_NODES "platform dgx-h100 --gpus 16"
    const cJSON *shared = run_prerun_json(*state, TWO_NODES);
    assert_close(json_number(shared, "bill.0.count"), 2 * 64, 0);
    assert_close(json_number(shared, "power_w.network"), 2 * 64 * 12 + 64 * 9, 1e-12);
    assert_close(
        json_number(run_prerun_json(*state, TWO_NODES " --set platform.rails=8"), "bill.0.count"),
        9 * 64, 0);
}

static void a_rack_s_limit_never_joins_two_nvlink_domains(void **state) {
#define RACK_LIMIT "platform gb200-nvl72 --gpus 2048 --set platform.power.rack_w="
    assert_close(json_number(run_prerun_json(*state, RACK_LIMIT "200000"), "racks"), 32, 0);
    assert_close(json_number(run_prerun_json(*state, RACK_LIMIT "66000"), "racks"), 64, 0);
}

static void a_quote_may_have_cents_and_a_dollar_sign(void **state) {
    const cJSON *result = run_prerun_json(
        *state, "platform gb200-nvl72 --gpus 72 --set 'platform.prices.gpu_usd=$43055.56'");
    assert_close(json_number(result, "capex.servers_usd"), 72 * 43055.56, 1e-12);
}

static void idle_gpus_are_paid_for(void **state) {
#define RACKS                                                                                      \
    "qwen3-4b --platform gb200-nvl72 --gpus 128 --set workload.global_batch=128 --set "            \
    "workload.train_tokens=1B --set platform.device.usd_per_hour=5"
    const cJSON *run = run_prerun_json(*state, "run " RACKS);
    assert_close(json_number(run, "train.cost_usd"),
                 144 * 5 * json_number(run, "train.time_s") / 3600, 1e-9);
    const cJSON *result = run_prerun_json(*state, "compare --no-band " RACKS);
    assert_close(json_number(result, "cases.0.installed_gpus"), 144, 0);
    assert_close(json_number(result, "cases.0.gpu_usd_per_hour"), 144 * 5, 1e-12);
    assert_string_equal(json_text(result, "cost_basis"), "rent");
    assert_close(json_number(result, "cases.0.usd_per_run"),
                 (144 * 5 + json_number(result, "cases.0.network_cost_usd") / (4 * 8760)) *
                     json_number(run, "train.time_s") / 3600,
                 1e-9);
}

static void servers_draw_what_their_makers_rate_them_at(void **state) {
    const struct {
        const char *platform;
        double watts;
    } servers[] = {{"dgx-h100", 10200}, {"dgx-b200", 14300}};
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        const cJSON *power =
            json_at(run_prerun_json(*state, "platform %s --gpus 64 --set platform.prices.pue=1.2",
                                    servers[i].platform),
                    "power_w");
        double servers_w = json_number(power, "gpus") + json_number(power, "servers");
        assert_close(servers_w, 8 * servers[i].watts, 0.02);
        assert_close(json_number(power, "facility"),
                     1.2 * (servers_w + json_number(power, "network")), 1e-12);
    }
}

/* SemiAnalysis's H200 server: $361,255 in all and 10.93 kW give $1.15 of capital and $0.44 of
 * running costs for each GPU-hour. Its network is folded into the server here. */
static void a_published_cost_of_ownership_is_reproduced(void **state) {
    const cJSON *c =
        json_at(run_prerun_json(
                    *state, "compare examples/resnet50.json --platform dgx-h200 --gpus 8 "
                            "--no-band --set platform.prices.gpu_usd=45157 --set "
                            "platform.prices.extras_share=0 --set platform.power.server_w=5330"),
                "cases.0");
    const cJSON *parts = json_at(c, "tco_parts_usd_per_hour");
    assert_close((json_number(parts, "depreciation") + json_number(parts, "interest")) / 8, 1.15,
                 0.005);
    assert_close(json_number(c, "tco_usd_per_hour") / 8, 1.59, 0.03);
}

static void a_price_list_serves_every_case(void **state) {
    const char *list = scratch_file(
        *state, "quotes.json",
        "\xef\xbb\xbf{\"gpu_usd\": {\"H100-80GB\": \"30k\"}, \"extras_share\": 0,\r\n"
        "\"infiniband\": {\"switch_port_usd\": 10, \"transceiver_usd\": 0, \"cable_usd\": 0},"
        "\"ethernet\": {\"switch_port_usd\": 1, \"transceiver_usd\": 0, \"cable_usd\": 0},"
        "\"depreciation_years\": 5, \"interest_rate\": 0, \"support_share\": \"2%\","
        "\"electricity_usd_per_kwh\": 0, \"space_usd_per_kw_month\": 0}");
    const cJSON *result = run_prerun_json(
        *state,
        SMALL "--platform dgx-h100 --gpus 16 --set platform.topology=fat-tree --vary "
              "platform.transport=infiniband,roce --prices %s",
        list);
    assert_close(json_number(result, "cases.0.capex_usd"), 16 * 30000 + 64 * 10, 1e-12);
    assert_close(json_number(result, "cases.1.capex_usd"), 16 * 30000 + 64 * 1, 1e-12);
    double hourly = (16 * 30000 + 640) * (1 / 5.0 + 0.02) / 8760;
    assert_close(json_number(result, "cases.0.tco_usd_per_hour"), hourly, 1e-12);
    assert_close(json_number(result, "cases.0.tco_usd_per_million_tokens"),
                 1e6 * hourly / 3600 / json_number(result, "cases.0.tokens_per_s"), 1e-12);
    const cJSON *term;
    int assumed = 0;
    cJSON_ArrayForEach (term, json_at(result, "terms")) {
        const char *key = json_text(term, "key");
        bool left_out =
            names_match(key, "platform.prices.pue") || !text_starts_with(key, "platform.prices");
        assert_int_equal(cJSON_IsTrue(json_at(term, "assumed")), left_out);
        assumed += left_out;
    }
    assert_true(assumed > 0);
    assert_contains(
        json_text(run_prerun_json(*state, "platform dgx-b200 --gpus 8 --prices %s", list),
                  "warnings.0"),
        "no price for \"b200\"");
}

static void ethernet_has_prices_of_its_own(void **state) {
    const cJSON *result = run_prerun_json(
        *state, SMALL "--platform dgx-h100 --gpus 16 --vary platform.transport=infiniband,roce");
    assert_true(json_number(result, "cases.1.network_cost_usd") <
                json_number(result, "cases.0.network_cost_usd"));
}

static void failures_lengthen_the_whole_run(void **state) {
#define WHOLE "run qwen3-4b --platform dgx-h100 --gpus 8 --set workload.train_tokens=100B "
    const cJSON *calm = run_prerun_json(*state, WHOLE);
    const cJSON *failing =
        run_prerun_json(*state, WHOLE "--set scenario.failures.per_thousand_node_days=2000 --set "
                                      "scenario.failures.spare_nodes=2");
    double goodput = json_number(failing, "goodput");
    assert_between(goodput, 0.3, 0.95);
    assert_close(json_number(failing, "train.time_s"), json_number(calm, "train.time_s") / goodput,
                 1e-9);
    assert_close(json_number(failing, "train.cost_usd"),
                 3 * json_number(calm, "train.cost_usd") / goodput, 1e-9);
    assert_between(json_number(failing, "train.energy_j") / json_number(calm, "train.energy_j"),
                   1.001, 1 / goodput);
}

static void spares_that_a_platform_has_no_room_for_are_told(void **state) {
    const cJSON *result =
        run_prerun_json(*state, SMALL "--platform dgx-h100 --gpus 8 --set platform.nodes=1 --set "
                                      "scenario.failures.spare_nodes=2");
    assert_contains(json_text(result, "warnings.0"), "no room for its spare nodes");
}

static void a_failure_stops_one_replica_of_a_fleet(void **state) {
#define FLEET "run llama3-8b-chat --platform dgx-h100 --set scenario.failures.spare_nodes=0 --gpus "
    const cJSON *one = run_prerun_json(*state, FLEET "1"),
                *many = run_prerun_json(*state, FLEET "16");
    assert_close(json_number(many, "goodput"), json_number(one, "goodput"), 1e-9);
    assert_true(json_number(one, "goodput") < 1);
}

static void mistakes_are_explained(void **state) {
    const char *list = scratch_file(*state, "list.json", "{\"pue\": \"n/a\"}");
    assert_contains(run_prerun(*state, "platform dgx-h100 --gpus 8 --prices %s", list).err,
                    "list.json: pue");
    static const struct {
        const char *arguments, *message;
    } mistakes[] = {
        {"--prices missing.json", "no file"},
        {"--set platform.prices=3", "an object or a file"},
        {"--set platform.prices.gpu_usd=30,000", "comma"},
        {"--set platform.prices.gpu_usd=0", "out of range"},
        {"--set platform.prices.gpu_usd=-1", "out of range"},
        {"--set platform.prices.gpu_usd=nan", "not a price"},
        {"--set platform.prices.gpu_usd.b200=n/a", "not a price"},
        {"--set platform.prices.pue=0.9", "from 1 to 10"},
        {"--set platform.prices.electricity_usd_per_kwh=87", "out of range"},
        {"--set platform.prices.ethernet.port_usd=1", "switch_port_usd"},
        {"--set scenario.failures.per_thousand_node_days=1 --set "
         "scenario.failures.per_thousand_gpu_days=1",
         "the parts or the whole"},
        {"--set scenario.failures.spare_nodes=1000000", "lower scenario.failures.spare_nodes"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        ProgramRun run =
            run_prerun(*state, SMALL "--platform dgx-h100 --gpus 8 %s", mistakes[i].arguments);
        assert_contains(run.err, mistakes[i].message);
        assert_int_equal(run.status, 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(segments_of_64_occupy_racks_of_72),
        ARENA_TEST(a_small_cluster_buys_no_empty_leaves),
        ARENA_TEST(a_rack_s_limit_never_joins_two_nvlink_domains),
        ARENA_TEST(a_quote_may_have_cents_and_a_dollar_sign),
        ARENA_TEST(spares_that_a_platform_has_no_room_for_are_told),
        ARENA_TEST(idle_gpus_are_paid_for),
        ARENA_TEST(servers_draw_what_their_makers_rate_them_at),
        ARENA_TEST(a_published_cost_of_ownership_is_reproduced),
        ARENA_TEST(a_price_list_serves_every_case),
        ARENA_TEST(ethernet_has_prices_of_its_own),
        ARENA_TEST(failures_lengthen_the_whole_run),
        ARENA_TEST(a_failure_stops_one_replica_of_a_fleet),
        ARENA_TEST(mistakes_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
