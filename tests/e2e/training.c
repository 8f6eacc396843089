/* Each mechanism of a training step, through the program. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "tests/support/check.h"
#include "tests/support/program.h"

#define EQUAL_STAGES "tests/fixtures/training/equal-stages.json --ignore-memory"
#define FREE_NETWORK " --platform tests/fixtures/training/free-network.json"
#define DENSE EQUAL_STAGES " --platform dgx-h100"
#define SMALL "qwen3-4b --platform dgx-h100 --ignore-memory"
#define EXPERTS "mixtral-8x7b --platform dgx-h100 --ignore-memory --set workload.global_batch=64"

/* `keys` are KEY=VALUE under workload, between spaces. */
static const cJSON *run_with(Arena *arena, const char *job, int gpus, const char *keys) {
    Text sets = {.arena = arena};
    for (size_t length = 0; *keys; keys += length + (keys[length] == ' ')) {
        length = strcspn(keys, " ");
        text_printf(&sets, " --set workload.%.*s", (int)length, keys);
    }
    return run_prerun_json(arena, "run %s --gpus %d%s", job, gpus, text_chars(&sets));
}

static double figure(Arena *arena, const char *job, int gpus, const char *keys, const char *path) {
    return json_number(run_with(arena, job, gpus, keys), path);
}

static double passes_s(const cJSON *result) {
    return json_number(result, "step_time_s") - json_number(result, "breakdown_s.optimizer");
}

static double bubble_share(Arena *arena, int pp, int vpp, int micro_batches, const char *schedule) {
    const cJSON *result = run_with(
        arena, EQUAL_STAGES FREE_NETWORK, pp,
        arena_printf(arena, "parallel.pp=%d parallel.vpp=%d global_batch=%d parallel.schedule=%s",
                     pp, vpp, micro_batches, schedule));
    return json_number(result, "breakdown_s.pipeline_bubble") / passes_s(result);
}

static void the_bubble_is_what_dependencies_leave_idle(void **state) {
    static const int cases[][3] = {{4, 1, 8},  {8, 1, 3}, {4, 2, 8},
                                   {4, 3, 12}, {2, 6, 4}, {12, 2, 24}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int p = cases[i][0], v = cases[i][1], m = cases[i][2];
        assert_close(bubble_share(*state, p, v, m, "1f1b"), (p - 1.0) / (m * v + p - 1), 0.02);
        assert_close(bubble_share(*state, p, v, m, "gpipe"), (p - 1.0) / (m * v + p - 1), 0.02);
    }
}

/* With three equal parts of a pass, the idle time is (p-1)(F+B+W) for 1F1B and (p-1)(F+B-W) for
 * ZB-H1, or a little more, as attention has no W. DualPipe's is at most (p/2-1)(F+2B-W), and at
 * least the (p/2-1)F that the middle waits at the start. */
static void parted_backward_passes_shrink_the_bubble(void **state) {
    double plain = bubble_share(*state, 8, 1, 16, "1f1b");
    double zero_bubble = bubble_share(*state, 8, 1, 16, "zero-bubble");
    double dualpipe = bubble_share(*state, 8, 1, 16, "dualpipe");
    assert_between(zero_bubble / (1 - zero_bubble) / (plain / (1 - plain)), 1.0 / 3, 0.5);
    assert_between(dualpipe / (1 - dualpipe) / (plain / (1 - plain)), 3.0 / 21, 6.0 / 21);
}

static double gradient_sum_s(Arena *arena, int tp, int nics, const char *keys) {
    return figure(
        arena,
        arena_printf(arena, DENSE " --set platform.hop_delay=0 --set platform.nics_per_node=%d",
                     nics),
        16,
        arena_printf(arena,
                     "global_batch=16 parallel.tp=%d parallel.zero=0 software=megatron-2021 "
                     "software.gradient_copies=0 %s",
                     tp, keys),
        "breakdown_s.data_parallel");
}

/* Two nodes exchange 12 h^2 fp32 gradients a layer over their NICs of 50 GB/s, which reach about
 * 96% of that. One ring of 16 sends 2 x 15/16 of them, at 80% of NVLink's 450 GB/s at worst. */
static void only_groups_that_split_a_pair_crowd_its_nic(void **state) {
    const double bytes = 4 * 24 * 12 * 8192.0 * 8192, nic_s = bytes / 50e9;
    const char *paired = "software.paired_nics=true";
    assert_between(gradient_sum_s(*state, 8, 8, "software.paired_nics=false"), nic_s / 8,
                   nic_s / 8 / 0.9);
    assert_between(gradient_sum_s(*state, 8, 8, paired), nic_s / 4, nic_s / 4 / 0.9);
    assert_between(gradient_sum_s(*state, 8, 1, paired), nic_s, nic_s / 0.9);
    assert_between(gradient_sum_s(*state, 1, 8, paired), nic_s / 8,
                   2 * 15.0 / 16 * bytes / (0.8 * 450e9));
}

/* Each reads and writes a rank's gradients, at 60 to 100% of the memory's 3350 GB/s. */
static void gradient_copies_take_the_time_of_their_memory_traffic(void **state) {
    const double copy_s = 2 * 4 * 24 * 12 * 8192.0 * 8192 / 8 / 3350e9;
    assert_between(gradient_sum_s(*state, 8, 8, "software.gradient_copies=3") -
                       gradient_sum_s(*state, 8, 8, "software.gradient_copies=0"),
                   3 * copy_s, 3 * copy_s / 0.6);
}

/* Two gathers and a scatter of 16-bit weights, with nothing to hide them. */
static void the_hosts_rate_caps_sharded_traffic(void **state) {
    const double capped_s = 3 * 2 * 24 * 12 * 8192.0 * 8192 / 1e9;
    assert_between(figure(*state, DENSE, 16,
                          "global_batch=16 parallel.zero=3 software.sharded_host_rate=1GB/s "
                          "software.grad_precision=bf16",
                          "step_time_s"),
                   capped_s, 1.03 * capped_s);
}

/* On four nodes a ring has three hops, and nothing hides the collectives. */
static double delays_paid(Arena *arena, const char *job, const char *keys) {
    const char *exposed =
        arena_printf(arena,
                     "global_batch=32 software.prefetch=0 software.overlap_grad_reduce=false "
                     "software.bucket_size_per_rank=0 software.grad_precision=bf16 %s",
                     keys);
    double seconds[2];
    for (int ms = 1; ms <= 2; ms++)
        seconds[ms - 1] =
            figure(arena, arena_printf(arena, "%s --set platform.hop_delay=%dms", job, ms), 32,
                   exposed, "step_time_s");
    return (seconds[1] - seconds[0]) / 3e-3;
}

/* Each of 24 layers has matrices of 3, 1, 4 and 4 h^2, and h^2 weights take 134 MB. */
static void each_bucket_of_whole_matrices_pays_the_delay_once(void **state) {
    assert_close(delays_paid(*state, DENSE, "parallel.zero=0 software.bucket_size=0"), 1, 0.01);
    assert_between(delays_paid(*state, DENSE, "parallel.zero=0 software.bucket_size=25MB"),
                   24 * 4 - 0.01, 24 * 4 + 2);
    assert_close(delays_paid(*state, DENSE, "parallel.zero=0 software.bucket_size=1600MB"), 24,
                 0.05);
    assert_between(delays_paid(*state, DENSE, "parallel.zero=0 software.bucket_size=6400MB"),
                   6 - 0.01, 7.01);
    assert_between(delays_paid(*state, DENSE, "parallel.zero=3 software.sharded_bucket_size=100MB"),
                   3 * 24 * 4 - 0.01, 3 * (24 * 4 + 2));
}

/* In each of 32 layers, 8 experts of two matrices each, and two matrices of attention. */
static void many_buckets_in_a_layer_lose_no_delay(void **state) {
    double paid = delays_paid(
        *state, EXPERTS,
        "parallel.tp=1 parallel.pp=1 parallel.ep=1 parallel.zero=0 software.bucket_size=25MB");
    assert_between(paid, 32 * 18, 32 * 18 + 3);
}

static double dispatched_share(Arena *arena, int ep) {
    double seconds[2];
    for (int merged = 0; merged < 2; merged++)
        seconds[merged] =
            figure(arena, EXPERTS, 8,
                   arena_printf(arena,
                                "expert_imbalance=1 seq_len=262144 parallel.tp=1 parallel.pp=1 "
                                "parallel.ep=%d software.dispatch_by_node=%s",
                                ep, merged ? "true" : "false"),
                   "breakdown_s.expert_parallel");
    return seconds[1] / seconds[0];
}

/* The second of a token's two experts shares the first's GPU with a chance of 3 in 7, or of none.
 */
static void a_token_goes_once_to_each_gpu(void **state) {
    assert_close(dispatched_share(*state, 2), 1 - 3.0 / 7 / 2, 0.01);
    assert_close(dispatched_share(*state, 8), 1, 1e-9);
}

static void each_change_moves_its_own_figure(void **state) {
    static const struct {
        const char *job;
        int gpus;
        const char *path, *lower, *higher;
    } cases[] = {
        {DENSE, 8, "step_time_s", "precision=fp8", "precision=bf16"},
        {DENSE, 8, "step_time_s", "precision=bf16", "precision=tf32"},
        {DENSE, 8, "step_time_s", "precision=tf32 attention=sdpa", "precision=fp32 attention=sdpa"},
        {DENSE, 8, "step_time_s", "attention=flash-3", "attention=flash-2"},
        {DENSE, 8, "step_time_s", "attention=sdpa", "attention=eager"},
        {DENSE, 8, "step_time_s", "seq_len=32768 model.sliding_window=1024", "seq_len=32768"},
        {DENSE, 8, "step_time_s", "model.kv_heads=8", ""},
        {DENSE, 8, "step_time_s", "recompute=selective", "recompute=full"},
        {DENSE, 8, "step_time_s",
         "seq_len=1024 software.fusion=partial software.fuse_accumulation=always",
         "seq_len=1024 software.fusion=partial software.fuse_accumulation=never"},
        {DENSE, 8, "memory.activations_bytes", "recompute=full", "recompute=selective"},
        {DENSE, 8, "memory.activations_bytes", "parallel.cp=4", ""},
        {DENSE, 16, "breakdown_s.context_parallel", "", "parallel.cp=16"},
        {DENSE, 8, "breakdown_s.tensor_parallel", "parallel.tp=8",
         "parallel.tp=8 software.overlap_tp=0"},
        {DENSE, 16, "breakdown_s.data_parallel", "", "software.overlap_grad_reduce=false"},
        {DENSE, 16, "step_time_s", "parallel.zero=3", "parallel.zero=3 software.prefetch=0"},
        {DENSE " --set platform.nics_per_node=1", 16, "step_time_s",
         "global_batch=64 parallel.zero=3 parallel.shard_group=8",
         "global_batch=64 parallel.zero=3"},
        {DENSE " --set platform.nics_per_node=1", 16, "breakdown_s.data_parallel", "parallel.pp=2",
         "parallel.pp=2 parallel.order=tp-cp-pp-dp"},
        {DENSE, 4, "breakdown_s.stage_imbalance", "parallel.pp=4",
         "parallel.pp=4 parallel.last_stage_layers=9"},
        {SMALL, 1, "memory.peak_bytes", "offload=optimizer", ""},
        {SMALL, 1, "breakdown_s.optimizer", "", "offload=optimizer"},
        {SMALL, 1, "step_time_s", "seq_len=64 cuda_graphs=true", "seq_len=64"},
        {SMALL, 1, "step_time_s", "software.fusion=full", ""},
        {SMALL, 1, "breakdown_s.data_loader", "", "data_loader.pinned_memory=false"},
        {SMALL, 8, "step_time_s", "", "seq_len_spread=0.3"},
        {EXPERTS, 32, "breakdown_s.expert_parallel", "", "expert_imbalance=1.5"},
        {EXPERTS, 32, "breakdown_s.expert_parallel", "software.overlap_experts=true", ""},
        {EXPERTS, 32, "memory.weights_bytes", "parallel.tp=2", "parallel.tp=2 parallel.ep=2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double lower = figure(*state, cases[i].job, cases[i].gpus, cases[i].lower, cases[i].path);
        double higher = figure(*state, cases[i].job, cases[i].gpus, cases[i].higher, cases[i].path);
        if (!(lower * 1.02 < higher))
            fail_at(__FILE__, __LINE__, "%s is %g with \"%s\" and %g with \"%s\"", cases[i].path,
                    lower, cases[i].lower, higher, cases[i].higher);
    }
}

static void uneven_lengths_are_said_to_be_one_draw(void **state) {
    const cJSON *run = run_with(*state, SMALL, 1, "seq_len_spread=0.3");
    assert_contains(json_print(*state, json_at(run, "assumptions"), false), "--seed");
}

static void small_work_is_launch_bound(void **state) {
    assert_string_equal(json_text(run_with(*state, SMALL, 1, "seq_len=64"), "bottleneck"), "host");
}

static void a_slow_loader_sets_the_pace(void **state) {
    const cJSON *starved =
        run_with(*state, SMALL, 1, "data_loader.batch_time=2s data_loader.workers=4");
    assert_string_equal(json_text(starved, "bottleneck"), "data_loader");
    assert_close(json_number(starved, "step_time_s"), 64 * 2.0 / 4, 0.01);
    double fed_s = figure(*state, SMALL, 1, "", "step_time_s");
    assert_close(figure(*state, SMALL, 1, "data_loader.batch_time=20ms", "step_time_s"), fed_s,
                 0.001);
    assert_close(
        figure(*state, SMALL, 1, "data_loader.batch_time=1s data_loader.workers=0", "step_time_s"),
        fed_s + 64, 0.02);
}

static void large_samples_are_paced_by_the_link_to_the_host(void **state) {
    const double wire_s = 64 * 20e9 / 64e9; /* 64 sequences over PCIe 5 */
    const cJSON *run = run_with(*state, SMALL, 1, "data_loader.sample_size=20GB");
    assert_string_equal(json_text(run, "bottleneck"), "data_loader");
    assert_between(json_number(run, "step_time_s"), wire_s, 1.4 * wire_s);
    assert_close(figure(*state, SMALL, 1, "data_loader.sample_size=100MB", "step_time_s"),
                 figure(*state, SMALL, 1, "", "step_time_s"), 0.001);
}

/* Two of eight experts take every token: four times the mean. */
static void imbalance_stops_at_the_worst_routing(void **state) {
    const cJSON *beyond = run_with(*state, EXPERTS, 32, "expert_imbalance=8");
    assert_close(json_number(beyond, "step_time_s"),
                 figure(*state, EXPERTS, 32, "expert_imbalance=4", "step_time_s"), 0);
    assert_contains(json_print(*state, json_at(beyond, "warnings"), false), "simulated as 4");
    const cJSON *dense = run_with(*state, SMALL, 2, "parallel.tp=2 parallel.expert_tp=2");
    assert_contains(json_print(*state, json_at(dense, "warnings"), false), "has no experts");
}

static void many_experts_on_a_gpu_are_said_to_be_launched_in_turn(void **state) {
    const char *job = "qwen3-4b --platform dgx-h100 --ignore-memory --set workload.global_batch=8 "
                      "--set workload.model=qwen3-30b-a3b";
    for (int ep = 1; ep <= 8; ep *= 8) {
        const cJSON *run = run_with(*state, job, 8, arena_printf(*state, "parallel.ep=%d", ep));
        const char *said = json_print(*state, json_at(run, "assumptions"), false);
        assert_int_equal(strstr(said, "set software.expert_launch_time") != NULL, ep == 1);
    }
}

static void profile_defaults_follow_keys_however_they_are_written(void **state) {
    const char *job = "run '{\"model\": \"llama3-8b\", \"software\": \"pytorch-fsdp\", "
                      "\"parallel\": {%s}}' --platform dgx-h200 --gpus 8 --ignore-memory";
    assert_int_equal(json_number(run_prerun_json(*state, job, "\"ZeRO\": 2"), "layout.zero"), 2);
    assert_int_equal(json_number(run_prerun_json(*state, job, "\"zero\": null"), "layout.zero"), 3);
}

static void copies_to_the_host_do_not_keep_a_gpu_busy(void **state) {
    const cJSON *result = run_with(*state, SMALL, 1, "parallel.zero=2 offload=optimizer");
    const cJSON *phase = NULL;
    cJSON_ArrayForEach (phase, json_at(result, "phases")) {
        assert_between(json_number(phase, "utilisation"), 0, 1 + 1e-9);
    }
}

static void phases_and_memory_follow_the_closed_forms(void **state) {
    const cJSON *result = run_with(*state, "gpt3-175b --platform dgx-h100", 64, "global_batch=16");
    double time_s = 0, tokens = 16 * 2048;
    const cJSON *phase = NULL;
    cJSON_ArrayForEach (phase, json_at(result, "phases")) {
        time_s += json_number(phase, "time_s");
        assert_between(json_number(phase, "mean_power_w"), 60, 700);
        assert_between(json_number(phase, "utilisation"), 0.01, 1);
    }
    /* The first stage has 12 layers and the embedding, cut 8 ways, and holds 8 passes of 32 sbh. */
    double h = 12288, parameters = (12 * 12 * h * h + 50257 * h) / 8 + 2048 * h;
    assert_close(json_number(result, "memory.peak_bytes"),
                 (2 + 2 + 12) * parameters + 8 * 12 * 32 * 2048 * h / 8 + 1e9, 0.002);
    assert_between(json_number(result, "energy_j_per_token"), 64 * 85 * time_s / tokens,
                   64 * 700 * time_s / tokens);
    assert_close(time_s, json_number(result, "step_time_s"), 1e-6);
    assert_close(json_number(result, "mfu"), 6 * 175e9 * tokens / (time_s * 64 * 989e12), 0.02);
    assert_close(json_number(result, "train.time_s"), 300e9 / tokens * time_s, 1e-6);
}

static void what_is_said_to_fit_does(void **state) {
    const char *job = "run qwen3-4b --platform a100-80gb --gpus 8 --set workload.model=llama2-13b";
    ProgramRun refused = run_prerun(*state, "%s", job);
    assert_int_equal(refused.status, 3);
    assert_contains(refused.err, "ZeRO");
    const char *advice = strstr(refused.err, "--set workload.parallel.zero");
    assert_non_null(advice);
    assert_int_equal(run_prerun(*state, "%s %.*s", job, (int)strcspn(advice, "(\n"), advice).status,
                     0);
}

static void flash_attention_gives_way_to_sdpa_in_32_bits(void **state) {
    double sdpa_s = figure(*state, DENSE, 8, "precision=tf32 attention=sdpa", "step_time_s");
    assert_close(figure(*state, DENSE, 8, "precision=tf32 attention=flash", "step_time_s"), sdpa_s,
                 1e-9);
    const cJSON *named = run_with(*state, DENSE, 8, "precision=tf32 attention=flash-3");
    assert_close(json_number(named, "step_time_s"), sdpa_s, 1e-9);
    assert_contains(json_print(*state, json_at(named, "warnings"), false), "no 32-bit kernels");
}

static void the_older_card_limits_precision_and_attention(void **state) {
    const char *job = "run examples/fine-tune.json --platform examples/workstation.json --gpus 3";
    ProgramRun bf16 = run_prerun(*state, "%s --set workload.precision=bf16", job);
    ProgramRun flash = run_prerun(*state, "%s --set workload.attention=flash-2", job);
    assert_int_equal(bf16.status, 3);
    assert_contains(bf16.err, "rtx-8000");
    assert_int_equal(flash.status, 3);
    assert_contains(flash.err, "rtx-8000");
    ProgramRun report = run_prerun(*state, "%s", job);
    assert_contains(report.out, "worth keeping");
    assert_contains(report.out, "bf16");
}

static void mixed_devices_give_3r_evenly_and_2_plus_r_weighted(void **state) {
    const char *job =
        EQUAL_STAGES FREE_NETWORK " --set workload.global_batch=600 --set platform.device=";
    double fast = figure(*state, arena_printf(*state, "%sh100-80gb", job), 1, "attention=flash-2",
                         "tokens_per_s");
    double r = figure(*state, arena_printf(*state, "%sa100-80gb", job), 1, "attention=flash-2",
                      "tokens_per_s") /
               fast;
    const char *mixed =
        arena_printf(*state, "%s'[\"h100-80gb\",\"a100-80gb\",\"h100-80gb\"]'", job);
    for (int zero = 0; zero <= 3; zero += 3) {
        const cJSON *even =
            run_with(*state, mixed, 3, arena_printf(*state, "parallel.zero=%d", zero));
        const cJSON *weighted = run_with(
            *state, mixed, 3, arena_printf(*state, "parallel.zero=%d batch_split=weighted", zero));
        assert_close(json_number(even, "tokens_per_s") / fast, 3 * r, 0.01);
        assert_close(json_number(weighted, "tokens_per_s") / fast, 2 + r, zero ? 0.04 : 0.01);
        assert_close(json_number(even, "mixed_devices.weighted.tokens_per_s"),
                     json_number(weighted, "tokens_per_s"), 1e-6);
        assert_close(json_number(even, "mixed_devices.without_slowest.tokens_per_s") / fast, 2,
                     0.01);
        assert_true(cJSON_IsTrue(json_at(even, "mixed_devices.worth_keeping")));
    }
}

static void a_key_of_the_default_profile_changes_nothing_else(void **state) {
    const char *job =
        scratch_file(*state, "job.json", "{\"model\": \"gpt2\", \"global_batch\": 8}");
    const char *line = arena_printf(*state, "run %s --platform dgx-h100 --gpus 8", job);
    /* A dense model routes nothing. */
    const cJSON *changed =
        run_prerun_json(*state, "%s --set workload.software.routing_time=1s", line);
    assert_string_equal(json_text(changed, "software"), "megatron-core");
    assert_close(json_number(changed, "step_time_s"),
                 json_number(run_prerun_json(*state, "%s", line), "step_time_s"), 1e-12);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_key_of_the_default_profile_changes_nothing_else),
        ARENA_TEST(the_bubble_is_what_dependencies_leave_idle),
        ARENA_TEST(parted_backward_passes_shrink_the_bubble),
        ARENA_TEST(only_groups_that_split_a_pair_crowd_its_nic),
        ARENA_TEST(gradient_copies_take_the_time_of_their_memory_traffic),
        ARENA_TEST(the_hosts_rate_caps_sharded_traffic),
        ARENA_TEST(each_bucket_of_whole_matrices_pays_the_delay_once),
        ARENA_TEST(many_buckets_in_a_layer_lose_no_delay),
        ARENA_TEST(a_token_goes_once_to_each_gpu),
        ARENA_TEST(each_change_moves_its_own_figure),
        ARENA_TEST(uneven_lengths_are_said_to_be_one_draw),
        ARENA_TEST(small_work_is_launch_bound),
        ARENA_TEST(a_slow_loader_sets_the_pace),
        ARENA_TEST(large_samples_are_paced_by_the_link_to_the_host),
        ARENA_TEST(imbalance_stops_at_the_worst_routing),
        ARENA_TEST(many_experts_on_a_gpu_are_said_to_be_launched_in_turn),
        ARENA_TEST(profile_defaults_follow_keys_however_they_are_written),
        ARENA_TEST(copies_to_the_host_do_not_keep_a_gpu_busy),
        ARENA_TEST(phases_and_memory_follow_the_closed_forms),
        ARENA_TEST(what_is_said_to_fit_does),
        ARENA_TEST(flash_attention_gives_way_to_sdpa_in_32_bits),
        ARENA_TEST(the_older_card_limits_precision_and_attention),
        ARENA_TEST(mixed_devices_give_3r_evenly_and_2_plus_r_weighted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
