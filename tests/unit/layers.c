/* Serving, training and memory all follow a layer's operators. */
#include "tests/support/check.h"
#include "tests/support/program.h"
#include "tests/support/serving_workload.h"
#include "workloads/serving/memory.h"
#include "workloads/serving/pass/iteration.h"

enum { LAYERS = 3, HIDDEN = 1024, HEADS = 8, KV_HEADS = 2, HEAD_DIM = 128, TOKENS = 100 };
enum { VOCAB = 1000, MLP = 4 * HIDDEN, BF16_BYTES = 2 };

static const Device device = {
    .name = "test", .memory_bytes = 80e9, .peak_flops[PRECISION_BF16] = 1e15};

static ServingWorkload served(Arena *arena, const char *model_keys) {
    const char *text = arena_printf(arena,
                                    "{\"model\": {\"layers\": %d, \"hidden\": %d, \"heads\": %d, "
                                    "\"kv_heads\": %d, \"vocab\": %d, \"norm\": \"rms\", %s}}",
                                    LAYERS, HIDDEN, HEADS, KV_HEADS, VOCAB, model_keys);
    return serving_of(arena, text);
}

/* What the kernels of a class move in a prefill that ends no prompt, and so has no logits. */
static double prefill_bytes(Arena *arena, const ServingWorkload *workload, KernelClass kind) {
    StagePlan plan = stage_plan(arena, workload, workload->parallel, &device, (StageLinks){0}, 0);
    Job *job = job_new(arena, "test", 1, SERVING_SLOT_COUNT);
    StageProgram out = {.job = job, .program = program_new(job)};
    Batch batch = {.prompts = 1, .prompt_tokens = TOKENS, .prompt_scores = 5000, .iterations = 1};
    const Program *program = stage_lower(&plan, &batch, &(BatchLayers){0}, &out);
    double bytes = 0;
    for (int i = 0; i < program_task_count(program); i++) {
        const Task *task = program_task(program, i);
        for (size_t k = 0; k < task->block->ops.count; k++) {
            const Op *op = &task->block->ops.items[k];
            if (op->kind == OP_KERNEL && op->kernel.kind == kind)
                bytes += task->repeat * op->kernel.bytes;
        }
    }
    return bytes;
}

/* A norm reads and writes its input, and the residual too where it takes in that sum. */
static void serving_runs_each_norm_of_a_layer(void **state) {
    static const struct {
        const char *keys;
        int elements; /* of a token in a layer */
    } cases[] = {
        {"\"norms_per_layer\": 2", 8 * HIDDEN},
        {"\"norms_per_layer\": 4", 8 * HIDDEN + 2 * 2 * HIDDEN},
        {"\"qk_norm\": true", 8 * HIDDEN + 2 * (HEADS + KV_HEADS) * HEAD_DIM},
        {"\"parallel_block\": true, \"norms_per_layer\": 1", 4 * HIDDEN},
        {"\"parallel_block\": true, \"norms_per_layer\": 2", 4 * HIDDEN + 2 * HIDDEN},
        {"\"norms_per_layer\": 1", 4 * HIDDEN},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ServingWorkload workload = served(*state, cases[i].keys);
        assert_close(prefill_bytes(*state, &workload, KERNEL_NORM),
                     (double)LAYERS * TOKENS * cases[i].elements * BF16_BYTES, 1e-12);
    }
}

static void activations_are_those_of_the_mlps_that_a_model_has(void **state) {
    ServingWorkload workload =
        served(*state, "\"experts\": 8, \"experts_per_token\": 2, \"expert_ffn_hidden\": 256");
    double tokens = 8192, logits = 4.0 * VOCAB * 1024; /* vLLM's two limits on a batch */
    assert_close(serving_memory(&workload, workload.parallel, &device).activation_bytes,
                 tokens * BF16_BYTES * (4 * HIDDEN + 3 * 2 * 256) + logits, 1e-12);
}

enum { STATE = 5000 };

static void add_recurrent_mixer(Layer *layer) {
    layer_add(layer, (Operator){OPERATOR_PRODUCT, .inputs = HIDDEN, .width = HIDDEN});
    layer->cache.state_bytes = STATE * BF16_BYTES;
}

static void a_new_mixer_needs_no_change_in_those_who_read_it(void **state) {
    ServingWorkload workload = served(*state, "\"tied_embeddings\": true");
    LayerKind recurrent = {add_recurrent_mixer, add_dense_mlp, .count = LAYERS};
    workload.model.kinds = &recurrent;
    double matrices = LAYERS * HIDDEN * (HIDDEN + 2.0 * MLP) + VOCAB * HIDDEN;
    double parameters = matrices + (2 * LAYERS + 1) * HIDDEN;
    assert_close(model_parameters(&workload.model), parameters, 1e-12);
    assert_close(model_flops_per_token(&workload.model, TOKENS).products, 2 * matrices, 1e-12);
    ServingMemory memory = serving_memory(&workload, workload.parallel, &device);
    assert_close(memory.weight_bytes, parameters * BF16_BYTES, 1e-4); /* but for the last norm */
    assert_close(serving_sequence_bytes(&memory, TOKENS), LAYERS * STATE * BF16_BYTES, 1e-12);
    /* The activation is read and written. */
    assert_close(prefill_bytes(*state, &workload, KERNEL_ELEMENTWISE),
                 2.0 * LAYERS * TOKENS * MLP * BF16_BYTES, 1e-12);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(serving_runs_each_norm_of_a_layer),
        ARENA_TEST(activations_are_those_of_the_mlps_that_a_model_has),
        ARENA_TEST(a_new_mixer_needs_no_change_in_those_who_read_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
