#include <string.h>

#include "tests/support/check.h"
#include "tests/support/program.h"

#define SMALL_MODEL "--set workload.model=gpt2 --set workload.seq_len=128"

static const cJSON *imported(Arena *arena, const char *text) {
    return run_prerun_json(arena, "import %s", scratch_file(arena, "settings", text));
}

static void megatron_arguments_run_as_they_are(void **state) {
    const cJSON *run =
        run_prerun_json(*state, "run examples/megatron-args.sh --platform dgx-h100 --gpus 8");
    assert_close(json_number(run, "parameters"), 8030261248, 1e-12);
    assert_close(json_number(run, "layout.tp"), 2, 0);
    assert_close(json_number(run, "layout.zero"), 1, 0);
    assert_contains(json_print(*state, json_at(run, "warnings"), false), "--clip-grad");

    const char *saved = scratch_file(*state, "saved.json",
                                     run_prerun(*state, "import examples/megatron-args.sh").out);
    const cJSON *again = run_prerun_json(*state, "run %s --platform dgx-h100 --gpus 8", saved);
    assert_close(json_number(again, "step_time_s"), json_number(run, "step_time_s"), 0);
}

static void a_script_may_use_variables_quotes_and_comments(void **state) {
    const cJSON *workload = imported(
        *state,
        "export LAYERS=96\r\nPP=${PP:-8}\r\n# --swiglu\r\nARGS=\"--num-layers=$LAYERS "
        "--hidden-size '12288' \\\r\n"
        "  --num-attention-heads 96 --pipeline-model-parallel-size ${PP} --fp16 # --bf16\r\n"
        "  --num-layers-per-virtual-pipeline-stage 4 --seq-length 2048 --recompute-granularity "
        "full\"\r\n");
    assert_close(json_number(workload, "model.layers"), 96, 0);
    assert_close(json_number(workload, "parallel.vpp"), 3, 0);
    assert_true(cJSON_IsFalse(json_at(workload, "model.gated_mlp")));
    assert_string_equal(json_text(workload, "precision"), "fp16");
    assert_string_equal(json_text(workload, "recompute"), "full");
    assert_contains(json_text(workload, "imported.assumed.0"), "vocabulary");
}

static void the_table_that_megatron_prints_is_read(void **state) {
    const cJSON *workload = imported(*state, "------ arguments ------\n  num_layers ........ 24\n"
                                             "  hidden_size ....... 1024\n  swiglu ........ False\n"
                                             "  num_experts ....... None\n  bf16 ...... True\n"
                                             "  add_bias_linear ... False\n");
    assert_close(json_number(workload, "model.hidden"), 1024, 0);
    assert_true(cJSON_IsFalse(json_at(workload, "model.gated_mlp")));
    assert_true(cJSON_IsFalse(json_at(workload, "model.mlp_bias")));
    assert_string_equal(json_text(workload, "precision"), "bf16");
}

static void what_megatron_implies_is_carried_over(void **state) {
    const cJSON *workload =
        imported(*state, "--num-layers 8 --vocab-size 99 --bf16 --window-size 128,0 "
                         "--window-attn-skip-freq 2 --recompute-granularity full "
                         "--recompute-method block --recompute-num-layers 3");
    assert_string_equal(json_text(workload, "software.grad_precision"), "fp32");
    assert_close(json_number(workload, "model.sliding_window"), 128, 0);
    assert_close(json_number(workload, "model.sliding_layers"), 4, 0);
    assert_string_equal(json_text(workload, "recompute_method"), "block");
    assert_close(json_number(workload, "recompute_num_layers"), 3, 0);
}

static void layouts_and_sharding_are_carried_over(void **state) {
    static const struct {
        const char *text, *path;
        double value;
    } cases[] = {
        {"--use-megatron-fsdp", "parallel.zero", 3},
        {"--use-megatron-fsdp --data-parallel-sharding-strategy optim_grads", "parallel.zero", 2},
        /* DeepSeek-V3's layout has 1 + 29 + 2 chunks. */
        {"--pipeline-model-parallel-size 16 --pipeline-model-parallel-layout 'Et*3|(tt|)*29,m|L'",
         "parallel.vpp", 2},
        {"\n virtual_pipeline_model_parallel_size ... 3", "parallel.vpp", 3},
        {"--num-experts 8 --moe-layer-freq '([0]*3+[1]*5)'", "model.dense_layers", 3},
        {"\n num_experts ... [8]\n moe_layer_freq ... [0, 0, 1, 1]", "model.dense_layers", 2},
        {"\n > padded vocab (size: 32001) with 127 dummy tokens (new size: 32128)", "model.vocab",
         32128},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const cJSON *workload =
            imported(*state, arena_printf(*state, "--num-layers 64 %s\n", cases[i].text));
        assert_close(json_number(workload, cases[i].path), cases[i].value, 0);
    }
}

static void experts_and_recipes_take_megatrons_defaults(void **state) {
    const char *base = "--num-layers 8 --num-experts 8 --tensor-model-parallel-size 4 --bf16";
    const cJSON *plain = imported(*state, base);
    assert_close(json_number(plain, "parallel.expert_tp"), 4, 0);
    assert_true(cJSON_IsTrue(json_at(plain, "software.dispatch_by_gather")));
    assert_null(json_at(plain, "expert_imbalance"));
    const cJSON *tuned =
        imported(*state, arena_printf(*state,
                                      "%s --expert-tensor-parallel-size 8 "
                                      "--moe-token-dispatcher-type alltoall --mtp-num-layers 2 "
                                      "--moe-router-force-load-balancing --optimizer muon "
                                      "--fp8-format e4m3 --fp8-recipe mxfp8",
                                      base));
    assert_close(json_number(tuned, "parallel.expert_tp"), 8, 0);
    assert_true(cJSON_IsFalse(json_at(tuned, "software.dispatch_by_gather")));
    assert_true(cJSON_IsFalse(json_at(tuned, "software.dispatch_by_node")));
    assert_close(json_number(tuned, "expert_imbalance"), 1, 0);
    assert_close(json_number(tuned, "mtp_layers"), 2, 0);
    assert_string_equal(json_text(tuned, "optimizer"), "muon");
    assert_string_equal(json_text(tuned, "precision"), "mxfp8");
}

static void another_architecture_never_passes_for_a_gpt(void **state) {
    const cJSON *bert = imported(*state, "torchrun pretrain_bert.py --num-layers 24");
    assert_true(cJSON_IsTrue(json_at(bert, "model.encoder_only")));
    assert_null(json_at(bert, "model.vocab"));
    assert_contains(json_text(imported(*state, "--num-layers 8 --vocab-size 64 --optimizer lion"),
                              "imported.assumed.0"),
                    "--optimizer");
    static const char *const refused[][2] = {
        {"python /src/pretrain_mamba.py", "pretrain_mamba.py"},
        {"--hybrid-layer-pattern M-M*", "--hybrid-layer-pattern"},
        {"--hybrid-layer-pattern M-G*M-M*", "either M or G"},
        {"--hybrid-layer-pattern M-M*M-M*/MM", "modules"},
        {"--experimental-attention-variant gdn2", "gdn2"},
        {"--experimental-attention-variant gdn --linear-attention-freq [1,2]*4", "not a number"},
        {"--num-experts 8 --moe-layer-freq [0,2]*4", "--moe-layer-freq"},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        const char *text = arena_printf(*state, "%s --num-layers 8", refused[i][0]);
        ProgramRun run = run_prerun(*state, "import %s", scratch_file(*state, "job.sh", text));
        assert_int_equal(run.status, 2);
        assert_contains(run.err, refused[i][1]);
    }
}

/* The flags of Nemotron 3 Nano, Qwen3.5-27B and DeepSeek-V3.2, against their presets. */
static void hybrid_and_sparse_stacks_are_the_models_that_their_configs_give(void **state) {
    static const char *const jobs[][2] = {
        {"nemotron3-nano",
         "pretrain_mamba.py --hybrid-override-pattern "
         "'MEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEMEM*EMEMEMEME' "
         "--hidden-size 2688 --num-attention-heads 32 --group-query-attention --num-query-groups 2 "
         "--kv-channels 128 "
         "--mamba-num-heads 64 --num-experts 128 --moe-router-topk 6 --moe-ffn-hidden-size 1856 "
         "--moe-shared-expert-intermediate-size 3712 --vocab-size 131072"},
        {"qwen3.5-27b", "--num-layers 64 --hidden-size 5120 --ffn-hidden-size 17408 --swiglu "
                        "--num-attention-heads 24 "
                        "--group-query-attention --num-query-groups 4 --kv-channels 256 "
                        "--qk-layernorm --attention-output-gate "
                        "--experimental-attention-variant gated_delta_net --linear-attention-freq "
                        "4 --linear-num-value-heads 48 "
                        "--vocab-size 248320"},
        {"deepseek-v3.2",
         "--num-layers 61 --hidden-size 7168 --ffn-hidden-size 18432 --swiglu "
         "--num-attention-heads 128 "
         "--multi-latent-attention --q-lora-rank 1536 --kv-lora-rank 512 --num-experts 256 "
         "--moe-router-topk 8 "
         "--moe-ffn-hidden-size 2048 --moe-shared-expert-intermediate-size 2048 --moe-layer-freq "
         "[0]*3+[1]*58 "
         "--experimental-attention-variant dsa --dsa-indexer-n-heads 64 --dsa-indexer-head-dim 128 "
         "--dsa-indexer-topk 2048 --vocab-size 129280"},
    };
    const char *on = "--platform dgx-h100 --gpus 1 --ignore-memory";
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        const char *text =
            arena_printf(*state,
                         "%s --normalization RMSNorm --disable-bias-linear --bf16 --seq-length 512 "
                         "--untie-embeddings-and-output-weights --position-embedding-type none",
                         jobs[i][1]);
        const cJSON *script =
            run_prerun_json(*state, "run %s %s", scratch_file(*state, "job.sh", text), on);
        const cJSON *preset =
            run_prerun_json(*state, "run qwen3-4b --set workload.model=%s %s", jobs[i][0], on);
        assert_close(json_number(script, "parameters"), json_number(preset, "parameters"), 1e-9);
    }
    assert_contains(
        json_print(*state, imported(*state, "--num-layers 2 --hybrid-layer-pattern M-"), false),
        "model.linear_heads");
    const cJSON *cut = imported(*state, "--hidden-size 64 --pipeline-model-parallel-size 2 "
                                        "--hybrid-layer-pattern 'M-|M-|*-|M-/*-'");
    assert_string_equal(json_text(cut, "model.mixer_pattern"), "M-M-A-M-");
    assert_string_equal(json_text(cut, "model.ffn_pattern"), "-D-D-D-D");
    assert_close(json_number(cut, "parallel.vpp"), 2, 0);
    assert_close(json_number(cut, "mtp_layers"), 1, 0);
}

static void a_value_that_the_script_does_not_settle_is_asked_for(void **state) {
    const char *line = arena_printf(
        *state, "run %s --platform dgx-h100 --gpus 1",
        scratch_file(*state, "job.sh",
                     "N=$(wc -l <hosts)\npython pretrain_gpt.py --num-layers $N --hidden-size 64 "
                     "--num-attention-heads 2 --seq-length 64 --lr $1"));
    ProgramRun run = run_prerun(*state, "%s", line);
    assert_int_equal(run.status, 2);
    assert_contains(run.err, "add --set workload.model.layers=N\n");
    assert_contains(run.err, "--num-layers is not settled");
    assert_int_equal(run_prerun(*state, "%s --set workload.model.layers=2", line).status, 0);
}

/* Llama 3 8B has 16.06 GB of 16-bit gradients. A ring over n ranks passes (n - 1)/n of them through
 * each link for a reduce-scatter, and twice that for an all-reduce. */
static void deepspeed_all_reduces_its_buckets_in_the_type_that_it_is_told(void **state) {
    static const struct {
        const char *keys;
        double
            passes; /* of 16-bit weights' worth over a link, with the one gather of the weights */
    } cases[] = {
        {"'zero_optimization': {'stage': 2}", 2 * 4 + 1},
        {"'zero_optimization': {'stage': 2, 'use_multi_rank_bucket_allreduce': false}", 4 + 1},
        {"'zero_optimization': {'stage': 1}", 2 + 1},
        {"'zero_optimization': {'stage': 1}, 'communication_data_type': 'fp32'", 4 + 1},
        {"'zero_optimization': {'stage': 1}, 'data_types': {'grad_accum_dtype': 'fp32'}", 2 + 1},
    };
    double pass_s = 0;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *config =
            arena_printf(*state,
                         "{'train_micro_batch_size_per_gpu': 1, 'bf16': {'enabled': true}, "
                         "'gradient_accumulation_steps': 4, %s}",
                         cases[i].keys);
        for (char *c = config; (c = strchr(c, '\''));)
            *c = '"';
        const cJSON *run = run_prerun_json(
            *state,
            "run %s --platform dgx-h100 --gpus 8 --ignore-memory --set workload.model=llama3-8b "
            "--set workload.seq_len=16 --set platform.gpus_per_node=1 --set "
            "platform.nics_per_node=1 "
            "--set platform.nic_bandwidth=1Gbps",
            scratch_file(*state, "ds.json", config));
        pass_s = i == 0 ? json_number(run, "step_time_s") / cases[0].passes : pass_s;
        assert_close(json_number(run, "step_time_s"), cases[i].passes * pass_s, 0.02);
        if (i >= 2)
            assert_close(json_number(run, "memory.gradients_bytes"), i == 4 ? 32.12e9 : 16.06e9,
                         1e-3);
    }
    assert_between(pass_s, 16.06e9 * 7 / 8 / 125e6, 1.25 * 16.06e9 * 7 / 8 / 125e6);
}

static void megatron_overlaps_sends_only_when_interleaved(void **state) {
    for (int chunks = 1; chunks <= 2; chunks++) {
        double step_s[2];
        for (int off = 0; off <= 1; off++) {
            const char *text =
                arena_printf(*state,
                             "--num-layers 8 --hidden-size 2048 --num-attention-heads 16 "
                             "--seq-length 2048 --bf16 "
                             "--global-batch-size 8 --pipeline-model-parallel-size 2 "
                             "--num-virtual-stages-per-pipeline-rank %d %s",
                             chunks, off ? "--no-overlap-p2p-communication" : "");
            step_s[off] = json_number(
                run_prerun_json(
                    *state,
                    "run %s --platform ethernet-100g --gpus 16 --set workload.global_batch=64",
                    scratch_file(*state, "job.sh", text)),
                "step_time_s");
        }
        assert_true(chunks == 1 ? step_s[0] == step_s[1] : step_s[0] < step_s[1]);
    }
}

static void a_deepspeed_config_asks_for_what_it_lacks(void **state) {
    const char *line = "run examples/deepspeed-zero3.json --platform dgx-h100 --gpus 16";
    ProgramRun bare = run_prerun(*state, "%s", line);
    assert_int_equal(bare.status, 2);
    assert_contains(bare.err, "--set workload.model=");
    assert_contains(bare.err, "--set workload.seq_len=");

    const cJSON *run = run_prerun_json(*state, "%s " SMALL_MODEL, line);
    assert_close(json_number(run, "global_batch"), 2 * 4 * 16, 0);
    assert_close(json_number(run, "layout.zero"), 3, 0);
    assert_contains(json_print(*state, json_at(run, "warnings"), false), "gradient_clipping");
}

static void a_deepspeed_config_hides_nothing_that_changes_the_step(void **state) {
    static const struct {
        const char *keys, *says;
        int status;
    } cases[] = {
        {"\"train_micro_batch_size_per_gpu\": 2, \"gradient_accumulation_steps\": 4",
         "only on 2 data-parallel ranks", 0},
        {"\"zero_optimization\": {\"stage\": 3, \"zero_hpz_partition_size\": 8}",
         "zero_hpz_partition_size is not simulated", 0},
        {"\"zero_optimization\": {\"stage\": 3, \"offload_param\": {\"device\": \"cpu\"}}",
         "optimizer on the host too", 0},
        {"\"communication_data_type\": \"bfp16\"", "step_time_s", 0},
        {"\"communication_data_type\": \"int8\"", "communication_data_type", 2},
        {"\"zero_optimization\": {\"offload_optimizer\": {\"device\": \"gpu\"}}", "nvme", 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *config = arena_printf(*state, "{\"train_batch_size\": 16, %s}", cases[i].keys);
        ProgramRun run =
            run_prerun(*state, "run %s --platform dgx-h100 --gpus 4 --json " SMALL_MODEL,
                       scratch_file(*state, "ds.json", config));
        assert_int_equal(run.status, cases[i].status);
        assert_contains(run.status ? run.err : run.out, cases[i].says);
    }
}

/* 2 sequences x 4 accumulation steps x 16 replicas, held as the GPUs double or grown with them. */
static void an_imported_workload_scales(void **state) {
    for (int weak = 0; weak <= 1; weak++) {
        const cJSON *point = json_at(
            run_prerun_json(*state,
                            "scale examples/deepspeed-zero3.json --platform dgx-h100 --quick "
                            "--gpus 16,32 %s " SMALL_MODEL,
                            weak ? "--weak" : ""),
            "points.1");
        assert_close(json_number(point, "tokens_per_s") * json_number(point, "step_time_s.mid"),
                     (1 + weak) * 128 * 128, 1e-9);
    }
}

static void real_deepspeed_configs_run(void **state) {
    static const struct {
        const char *name;
        int zero, micro_batch;
    } samples[] = {{"zero1-fp16", 1, 32},
                   {"zero2-auto", 2, 1},
                   {"zero3-auto", 3, 1},
                   {"zero3-offload-auto", 3, 1}};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        const char *path = shared_or_skip(
            *state, arena_printf(*state, "samples/deepspeed/%s.json", samples[i].name));
        const cJSON *run = run_prerun_json(
            *state,
            "run %s --platform dgx-h100 --gpus 8 --set workload.global_batch=256 " SMALL_MODEL,
            path);
        assert_close(json_number(run, "layout.zero"), samples[i].zero, 0);
        assert_close(json_number(run, "layout.micro_batch"), samples[i].micro_batch, 0);
    }
}

/* Inputs written after public reports, with the values that their README gives. */
static void reported_cases_come_out_right(void **state) {
#define H100S(count) "--platform dgx-h100 --gpus " #count
    static const struct {
        const char *name, *flags, *key;
        double value;
    } cases[] = {
        {"megatron-selective.sh", H100S(8), "memory.peak_bytes", 92e9},
        {"megatron-recompute-norms-only.sh", H100S(8), "memory.peak_bytes", 88.6e9},
        {"megatron-block.sh", H100S(8), "memory.peak_bytes", 100e9},
        {"megatron-fsdp.sh", H100S(16), "step_time_s", 1.71},
        {"megatron-expert-tp-above-tp.sh", H100S(8), "layout.expert_tp", 2},
        {"gb200-offload.json", "--platform gb200-nvl72 --gpus 8", "step_time_s", 23.1},
        {"deepspeed-zero2.json",
         "--platform ethernet-100g --gpus 64 --set workload.model=llama3-8b --set "
         "workload.seq_len=2048",
         "step_time_s", 70},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *path = shared_or_skip(*state, arena_printf(*state, "cases/%s", cases[i].name));
        const cJSON *run =
            run_prerun_json(*state, "run %s %s --ignore-memory", path, cases[i].flags);
        assert_close(json_number(run, cases[i].key), cases[i].value, 0.04);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(megatron_arguments_run_as_they_are),
        ARENA_TEST(a_script_may_use_variables_quotes_and_comments),
        ARENA_TEST(the_table_that_megatron_prints_is_read),
        ARENA_TEST(what_megatron_implies_is_carried_over),
        ARENA_TEST(layouts_and_sharding_are_carried_over),
        ARENA_TEST(experts_and_recipes_take_megatrons_defaults),
        ARENA_TEST(another_architecture_never_passes_for_a_gpt),
        ARENA_TEST(hybrid_and_sparse_stacks_are_the_models_that_their_configs_give),
        ARENA_TEST(a_value_that_the_script_does_not_settle_is_asked_for),
        ARENA_TEST(deepspeed_all_reduces_its_buckets_in_the_type_that_it_is_told),
        ARENA_TEST(megatron_overlaps_sends_only_when_interleaved),
        ARENA_TEST(a_deepspeed_config_asks_for_what_it_lacks),
        ARENA_TEST(a_deepspeed_config_hides_nothing_that_changes_the_step),
        ARENA_TEST(an_imported_workload_scales),
        ARENA_TEST(real_deepspeed_configs_run),
        ARENA_TEST(reported_cases_come_out_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
