/* What recomputation and uneven lengths do to memory and time, against counts made by hand. */
#include <string.h>

#include "tests/support/check.h"
#include "tests/support/program.h"

/* Llama 3 8B with a vocabulary too small for its logits to matter. */
#define DENSE                                                                                      \
    "--num-layers 32 --hidden-size 4096 --ffn-hidden-size 14336 --num-attention-heads 32 "         \
    "--group-query-attention --num-query-groups 8 --swiglu --vocab-size 128 --hidden-dropout 0 "   \
    "--bf16 --seq-length 8192 --micro-batch-size 1 --global-batch-size 1 "
#define EXPERTS                                                                                    \
    DENSE "--num-experts 8 --moe-router-topk 2 --moe-ffn-hidden-size 2048 "                        \
          "--moe-shared-expert-intermediate-size 1024 "
#define LATENT DENSE "--multi-latent-attention --q-lora-rank 512 --kv-lora-rank 512 "
#define SELECTIVE "--recompute-granularity selective "
#define FULL "--recompute-granularity full "

enum { TOKENS = 8192, LAYERS = 32, HIDDEN = 4096, FFN = 14336 };
/* Two residuals, two norms, attention's output, q, k and v, and three vectors of the MLP. */
enum { LAYER_ELEMENTS = 5 * HIDDEN + (HIDDEN + 2 * 1024) + 3 * FFN };

static const cJSON *run_arguments(Arena *arena, const char *arguments, int gpus) {
    return run_prerun_json(arena, "run %s --platform dgx-h100 --gpus %d --ignore-memory",
                           scratch_file(arena, "job.sh", arguments), gpus);
}

/* What a token has left when the forward pass ends, in 16-bit elements. */
static double kept_elements(const cJSON *run) {
    double others =
        json_number(run, "memory.peak_bytes") - json_number(run, "memory.activations_bytes");
    return (json_number(run, "phases.forward.peak_bytes") - others) / TOKENS / 2;
}

static double backward_flops(const cJSON *run) {
    return json_number(run, "phases.backward.flops_utilisation") *
           json_number(run, "phases.backward.time_s") * 989e12;
}

static void each_module_frees_what_it_makes_and_repeats_its_work(void **state) {
    static const struct {
        const char *model, *flags;
        double freed_elements, repeated_flops; /* for a token in a layer */
    } cases[] = {
        {DENSE, SELECTIVE, 0, 2.0 * TOKENS * HIDDEN},
        {DENSE, FULL "--recompute-activations", 0, 2.0 * TOKENS * HIDDEN},
        {DENSE, SELECTIVE "--recompute-modules layernorm", 2 * HIDDEN, 0},
        {DENSE, SELECTIVE "--recompute-modules mlp", 3 * FFN, 6.0 * HIDDEN * FFN},
        {DENSE, SELECTIVE "--recompute-modules mlp \\\n layernorm\necho done", 2 * HIDDEN + 3 * FFN,
         6.0 * HIDDEN * FFN},
        {DENSE, SELECTIVE "\n recompute_modules ..... ['layernorm', 'moe']", 2 * HIDDEN, 0},
        {EXPERTS, SELECTIVE "--recompute-modules mlp", 0, 0},
        {EXPERTS, SELECTIVE "--recompute-modules moe_act", 2 * 2048, 0},
        {EXPERTS, SELECTIVE "--recompute-modules shared_experts", 3 * 1024, 6.0 * HIDDEN * 1024},
        {EXPERTS, "--moe-layer-recompute --recompute-modules moe_act",
         8 + 2 * HIDDEN + 3 * (2 * 2048 + 1024), 6.0 * HIDDEN * (2 * 2048 + 1024)},
        {LATENT, SELECTIVE "--recompute-modules mla_up_proj", 32 * (192 + 256),
         2.0 * 512 * 32 * (192 + 256)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const cJSON *plain = run_arguments(*state, cases[i].model, 1);
        const cJSON *run =
            run_arguments(*state, arena_printf(*state, "%s%s", cases[i].model, cases[i].flags), 1);
        double flops = (backward_flops(run) - backward_flops(plain)) / TOKENS / LAYERS;
        assert_close(1 + (kept_elements(plain) - kept_elements(run)) / LAYERS,
                     1 + cases[i].freed_elements, 1e-6);
        assert_close(1e6 + flops, 1e6 + cases[i].repeated_flops, 0.01);
    }
}

static void blocks_and_groups_keep_and_repeat_their_own_layers(void **state) {
    const double forward_flops = 2.0 * HIDDEN * (2 * HIDDEN + 2048 + 3 * FFN + TOKENS);
    static const struct {
        const char *flags;
        double inputs, whole_layers, repeated_layers; /* at the peak; in the step */
    } cases[] = {
        {FULL "--recompute-method uniform --recompute-num-layers 1", 31, 1, 32},
        {FULL "--recompute-method uniform --recompute-num-layers 4", 7, 4, 32},
        {"--checkpoint-activations --checkpoint-num-layers 4", 7, 4, 32},
        {FULL "--recompute-method block --recompute-num-layers 2", 2, 30, 2},
        {FULL "--recompute-method block --recompute-num-layers 99", 31, 1, 32},
        {FULL "--recompute-method block --recompute-num-layers 0", 0, 32, 0},
    };
    double plain_flops = backward_flops(run_arguments(*state, DENSE, 1));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const cJSON *run =
            run_arguments(*state, arena_printf(*state, DENSE "%s", cases[i].flags), 1);
        assert_close(json_number(run, "memory.activations_bytes") / TOKENS / 2,
                     cases[i].inputs * HIDDEN + cases[i].whole_layers * LAYER_ELEMENTS, 1e-3);
        assert_close(backward_flops(run),
                     plain_flops + cases[i].repeated_layers * TOKENS * forward_flops, 1e-3);
    }
}

static void a_block_counts_in_each_chunk_of_a_pipeline(void **state) {
    const cJSON *run = run_arguments(
        *state,
        DENSE FULL "--recompute-method block --recompute-num-layers 3 "
                   "--pipeline-model-parallel-size 2 --num-layers-per-virtual-pipeline-stage 8",
        2);
    assert_close(json_number(run, "memory.stages.0.activations_bytes") / TOKENS / 2,
                 2 * (3 * HIDDEN + 5 * LAYER_ELEMENTS), 1e-9);
}

static void a_mistaken_module_is_refused_or_named(void **state) {
    const char *job =
        "run qwen3-4b --platform dgx-h100 --gpus 8 --set workload.recompute=selective";
    ProgramRun typo = run_prerun(*state, "%s --set workload.recompute_modules=mlp,layernrom", job);
    assert_int_equal(typo.status, 2);
    assert_contains(typo.err, "layernrom");
    const cJSON *run =
        run_prerun_json(*state, "%s --set 'workload.recompute_modules=[\"moe\"]'", job);
    assert_contains(json_print(*state, json_at(run, "warnings"), false), "does not have");
}

static void a_method_that_cannot_be_read_is_refused(void **state) {
    static const struct {
        const char *flag, *remedy;
    } cases[] = {{"--recompute-method $METHOD", "--set workload.recompute_method=NAME"},
                 {"--recompute-method blok", "uniform block"},
                 {"--attention-backend $1", "--set workload.attention=NAME"},
                 {"--normalization $NORM", "--set workload.model.norm=NAME"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *flag = cases[i].flag;
        const char *script =
            arena_printf(*state,
                         "python $HERE/pretrain_gpt.py --num-layers 2 --hidden-size 256 "
                         "--num-attention-heads 4 --recompute-granularity full %s\n",
                         flag);
        ProgramRun run = run_prerun(*state, "run %s --platform dgx-h100 --gpus 8",
                                    scratch_file(*state, "job.sh", script));
        assert_int_equal(run.status, 2);
        assert_contains(run.err, arena_text(*state, flag, strcspn(flag, " ")));
        assert_contains(run.err, cases[i].remedy);
    }
}

/* Adam's 12 bytes for each of 70 billion parameters are over 400 GB for each of two GPUs. */
static void offloading_minds_the_memory_of_the_host(void **state) {
    const char *job =
        "run '{\"model\": \"llama3-70b\", \"global_batch\": 2, \"seq_len\": 512, "
        "\"recompute\": \"full\", \"parallel\": {\"zero\": 3}}' --platform dgx-h100 --gpus 2";
    ProgramRun refused = run_prerun(*state, "%s", job);
    assert_int_equal(refused.status, 3);
    assert_null(strstr(refused.err, "workload.offload"));
    assert_contains(
        run_prerun(*state, "%s --set workload.offload=optimizer --ignore-memory --json", job).out,
        "of host memory for each GPU");
}

/* The largest of 100 standard normal values is 2.508 on average. */
static void memory_is_for_the_longest_sequence(void **state) {
    const char *job =
        "run '{\"model\": \"llama3-1b\", \"global_batch\": 100}' --platform dgx-h100 --gpus 1";
    static const char *const keys[] = {"workload.seq_len_spread", "scenario.sequence_spread"};
    double even = json_number(run_prerun_json(*state, "%s", job), "memory.activations_bytes");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_close(json_number(run_prerun_json(*state, "%s --set %s=0.5", job, keys[i]),
                                 "memory.activations_bytes"),
                     even * (1 + 0.5 * 2.508), 0.005);
}

static void a_card_has_less_than_its_marketed_memory(void **state) {
    ProgramRun run = run_prerun(
        *state, "run '{\"model\": \"llama3-1b\", \"software\": \"transformers\", \"attention\": "
                "\"sdpa\", \"seq_len\": 3200, \"micro_batch\": 3}' --platform l40s --gpus 1");
    assert_int_equal(run.status, 3);
    assert_contains(run.err, "out of memory");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(each_module_frees_what_it_makes_and_repeats_its_work),
        ARENA_TEST(blocks_and_groups_keep_and_repeat_their_own_layers),
        ARENA_TEST(a_block_counts_in_each_chunk_of_a_pipeline),
        ARENA_TEST(a_mistaken_module_is_refused_or_named),
        ARENA_TEST(a_method_that_cannot_be_read_is_refused),
        ARENA_TEST(offloading_minds_the_memory_of_the_host),
        ARENA_TEST(memory_is_for_the_longest_sequence),
        ARENA_TEST(a_card_has_less_than_its_marketed_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
