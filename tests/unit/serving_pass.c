/* What a serving pass asks of the experts and of the links, against closed forms. */
#include <math.h>

#include "base/random.h"
#include "tests/support/check.h"
#include "tests/support/program.h"
#include "tests/support/serving_workload.h"
#include "workloads/serving/engine.h"
#include "workloads/serving/memory.h"
#include "workloads/serving/pass/experts.h"

enum { HIDDEN = 1024, EXPERTS = 64, CHOSEN = 4, EXPERT_WIDTH = 256, RANKS = 16, NODES = 2 };

static const Device device = {.name = "test",
                              .memory_bytes = 80e9,
                              .multiprocessors = 100,
                              .peak_flops = {[PRECISION_BF16] = 1e15, [PRECISION_FP8] = 2e15}};

static ServingWorkload served(Arena *arena, const char *keys) {
    const char *text =
        arena_printf(arena,
                     "{\"model\": {\"layers\": 1, \"hidden\": %d, \"heads\": 8, \"vocab\": 1000, "
                     "\"gated_mlp\": true, \"mlp_bias\": false, "
                     "\"experts\": %d, \"experts_per_token\": %d, \"expert_ffn_hidden\": %d}, %s}",
                     HIDDEN, EXPERTS, CHOSEN, EXPERT_WIDTH, keys);
    return serving_of(arena, text);
}

static const Task *layer_task(Arena *arena, const ServingWorkload *workload, StageLinks links,
                              Batch batch) {
    StagePlan plan = stage_plan(arena, workload, workload->parallel, &device, links, 0);
    Job *job = job_new(arena, "test", 1, SERVING_SLOT_COUNT);
    StageProgram out = {.job = job, .program = program_new(job)};
    batch.iterations = 1;
    return program_task(stage_lower(&plan, &batch, &(BatchLayers){0}, &out), 0);
}

static Collective collective_of(const Task *task, int number) {
    for (size_t i = 0; i < task->block->ops.count; i++)
        if (task->block->ops.items[i].kind == OP_COLLECTIVE && number-- == 0)
            return task->block->ops.items[i].collective;
    fail();
    return (Collective){0};
}

static ExpertLoad load_of(const ServingWorkload *workload, double tokens) {
    StagePlan plan = {.workload = workload, .layout = workload->parallel};
    return experts_load(&(Pass){.plan = &plan, .model = &workload->model, .all_tokens = tokens});
}

static const Batch prompts = {
    .prompts = RANKS, .prompt_tokens = RANKS * 1000, .prompt_scores = 8e6};

static void a_prompt_token_goes_to_each_node_once_and_comes_back_wide(void **state) {
    ServingWorkload workload = served(
        *state,
        "\"precision\": \"fp8\", \"parallel\": {\"ep\": 16}, \"overlap_batches\": \"never\"");
    const Task *task =
        layer_task(*state, &workload, (StageLinks){.expert_domains = NODES}, prompts);
    double all_in_the_other = 32.0 / 64 * 31 / 63 * 30 / 62 * 29 / 61;
    double elements = 1000 * NODES * (1 - all_in_the_other) * HIDDEN;
    assert_close(collective_of(task, 0).bytes, elements * 132 / 128, 1e-9);
    assert_close(collective_of(task, 1).bytes, elements * 2, 1e-9);
}

static void a_decoded_token_goes_to_each_expert(void **state) {
    ServingWorkload workload = served(*state, "\"parallel\": {\"ep\": 16}, \"expert_skew\": 0");
    Batch batch = {.decoders = RANKS * 10, .context_tokens = RANKS * 1e4};
    const Task *task = layer_task(*state, &workload, (StageLinks){.expert_domains = NODES}, batch);
    assert_close(collective_of(task, 0).bytes,
                 load_of(&workload, batch.decoders).tokens * HIDDEN * 2, 1e-9);
}

static void halves_overlap_only_across_nodes_and_send_as_much(void **state) {
    ServingWorkload workload = served(*state, "\"parallel\": {\"ep\": 16}");
    const Task *near = layer_task(*state, &workload, (StageLinks){.expert_domains = 1}, prompts);
    const Task *halved =
        layer_task(*state, &workload, (StageLinks){.expert_domains = NODES}, prompts);
    workload.settings.overlap_batches = WHEN_NEVER;
    const Task *whole =
        layer_task(*state, &workload, (StageLinks){.expert_domains = NODES}, prompts);
    assert_int_equal(halved->repeat, 2);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(collective_of(near, i).overlapped_kernels, 0);
        assert_true(collective_of(halved, i).overlapped_kernels > 0);
        assert_close(2 * collective_of(halved, i).bytes, collective_of(whole, i).bytes, 1e-9);
    }
}

static void skew_reads_fewer_experts_and_redundancy_evens_the_ranks(void **state) {
    ServingWorkload alone = served(*state, "\"expert_skew\": 0");
    ServingWorkload spread = served(*state, "\"parallel\": {\"ep\": 16}"), balanced = spread;
    balanced.redundant_experts = RANKS;
    Random random = {.seed = 1};
    for (int i = 0; i < 200; i++) {
        double tokens = 2 + floor(300 * random_unit(&random));
        alone.expert_skew = 0;
        double even = EXPERTS * (1 - pow(1 - (double)CHOSEN / EXPERTS, tokens));
        assert_close(load_of(&alone, tokens).active, even, 1e-9);
        alone.expert_skew = spread.expert_skew = balanced.expert_skew =
            0.2 + 2 * random_unit(&random);
        assert_true(load_of(&alone, tokens).active < even);
        assert_close(load_of(&alone, 1).active, CHOSEN, 1e-9);
        assert_true(load_of(&balanced, 100 * tokens).excess >= 1);
        assert_true(load_of(&balanced, 100 * tokens).excess <
                    load_of(&spread, 100 * tokens).excess);
    }
    assert_close(serving_memory(&balanced, balanced.parallel, &device).weight_bytes -
                     serving_memory(&spread, spread.parallel, &device).weight_bytes,
                 2 * 3 * HIDDEN * EXPERT_WIDTH, 1e-9);
}

/* With an expert for each rank there is nothing to rearrange. */
static void a_balancer_cannot_split_an_expert(void **state) {
    for (int ep = 8; ep <= EXPERTS; ep *= 8) {
        ServingWorkload plain =
                            served(*state, arena_printf(*state, "\"parallel\": {\"ep\": %d}", ep)),
                        balanced = plain;
        balanced.settings.balance_experts = WHEN_ALWAYS;
        double gain = load_of(&plain, 1e5).tokens / load_of(&balanced, 1e5).tokens;
        if (ep == EXPERTS)
            assert_close(gain, 1, 0.001);
        else
            assert_true(gain > 1.1);
    }
}

static void sliced_experts_take_as_much_memory_and_every_token(void **state) {
    ServingWorkload whole = served(*state, "\"parallel\": {\"ep\": 16}"),
                    sliced = served(*state, "\"parallel\": {\"expert_tp\": 16}");
    assert_int_equal(layout_attention_groups(sliced.parallel), RANKS);
    assert_close(serving_memory(&sliced, sliced.parallel, &device).weight_bytes,
                 serving_memory(&whole, whole.parallel, &device).weight_bytes, 1e-9);
    const Task *task = layer_task(*state, &sliced, (StageLinks){.expert_domains = 1}, prompts);
    assert_close(collective_of(task, 0).bytes, prompts.prompt_tokens * HIDDEN * 2, 1e-9);
}

static void the_engine_sums_small_buffers_itself(void **state) {
    ServingWorkload workload = served(*state, "\"parallel\": {\"tp\": 8}");
    StageLinks links = {.peer_bytes_per_s = 1e11, .barrier_s = 5e-6};
    const double token_bytes = 2 * HIDDEN;
    const struct {
        double tokens, seconds;
    } sums[] = {{1, 10e-6 + 7 * token_bytes / 1e11},              /* one shot */
                {1000, 15e-6 + 1.75 * 1000 * token_bytes / 1e11}, /* two */
                {5000, 0}};                                       /* NCCL's */
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        Batch batch = {.decoders = sums[i].tokens, .context_tokens = 100 * sums[i].tokens};
        assert_close(collective_of(layer_task(*state, &workload, links, batch), 0).recorded_s,
                     sums[i].seconds, 1e-9);
    }
}

/* get_batch_defaults in vLLM's engine/arg_utils.py. */
static void vllm_takes_its_limits_from_the_gpu(void **state) {
    static const struct {
        Device device;
        int requests, tokens;
    } gpus[] = {{{.name = "h100-80gb", .memory_bytes = 85e9}, 1024, 8192},
                {{.name = "b200", .memory_bytes = 191e9}, 1024, 16384},
                {{.name = "a100-80gb", .memory_bytes = 85e9}, 256, 2048},
                {{.name = "l40s", .memory_bytes = 48e9}, 256, 2048}};
    ServingWorkload open = served(*state, "\"software\": \"vllm\""),
                    stated = served(*state, "\"max_batch\": 7");
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        EngineSettings settings = engine_settings(&open, open.parallel, &gpus[i].device);
        assert_int_equal(settings.max_batch, gpus[i].requests);
        assert_int_equal(settings.max_batch_tokens, gpus[i].tokens);
        assert_int_equal(engine_settings(&stated, stated.parallel, &gpus[i].device).max_batch, 7);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_prompt_token_goes_to_each_node_once_and_comes_back_wide),
        ARENA_TEST(a_decoded_token_goes_to_each_expert),
        ARENA_TEST(halves_overlap_only_across_nodes_and_send_as_much),
        ARENA_TEST(skew_reads_fewer_experts_and_redundancy_evens_the_ranks),
        ARENA_TEST(a_balancer_cannot_split_an_expert),
        ARENA_TEST(sliced_experts_take_as_much_memory_and_every_token),
        ARENA_TEST(the_engine_sums_small_buffers_itself),
        ARENA_TEST(vllm_takes_its_limits_from_the_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
