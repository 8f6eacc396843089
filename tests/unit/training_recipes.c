/* LoRA, Muon, multi-token prediction, narrow precisions and routing, against closed forms. */
#include <math.h>

#include "analysis/plan/bound.h"
#include "base/json/presets.h"
#include "tests/support/check.h"
#include "workloads/training/divide.h"
#include "workloads/training/step/lowering.h"

/* Llama 3 8B. */
static const double hidden = 4096, mlp = 14336, kv = 1024, vocab = 128256, layers = 32;
static const double layer_matrices = 4096.0 * (2 * 4096 + 2 * 1024 + 3 * 14336);

static bool parse(Arena *arena, const char *model, const char *keys, Training *out, Error *err) {
    cJSON *json = NULL;
    return json_parse(arena, arena_printf(arena, "{\"model\": \"%s\", %s}", model, keys),
                      "job.json", &json, err) &&
           training_parse(arena, (Source){json, "job.json", NULL}, out, err);
}

static Lowering lower(Arena *arena, const char *model, int gpus, const char *keys) {
    Training *training = ARENA_NEW(arena, Training);
    Layout *layout = ARENA_NEW(arena, Layout);
    Setting *setting = ARENA_NEW(arena, Setting);
    int *rank_domains = ARENA_ARRAY(arena, int, gpus);
    for (int rank = 0; rank < gpus; rank++)
        rank_domains[rank] = rank / 8;
    *setting = (Setting){.rank_domains = rank_domains, .attention = ATTENTION_FLASH_2};
    Error err;
    assert_ok(parse(arena, model, keys, training, &err), &err);
    assert_ok(training_layout(training, gpus, layout, &err), &err);
    return (Lowering){training_step(arena, training, layout, setting), training, layout, setting};
}

static Lowering llama(Arena *arena, int gpus, const char *keys) {
    return lower(arena, "llama3-8b", gpus, keys);
}

static TrainingMemory memory_of(Lowering step) {
    return training_memory(step.training, step.layout);
}

typedef struct {
    double product_flops, narrow_flops, elementwise_bytes, host_bytes;
    double sent_bytes[CAUSE_COUNT];
} Work;

static Work work_of(Lowering step, int rank) {
    Work work = {0};
    const Program *program = step.job->programs[rank];
    for (int i = 0; i < program_task_count(program); i++) {
        const Task *task = program_task(program, i);
        double runs = fmax(task->repeat, 1);
        for (size_t j = 0; j < task->block->ops.count; j++) {
            const Op *op = &task->block->ops.items[j];
            if (op->kind == OP_COLLECTIVE)
                work.sent_bytes[op->cause] += runs * op->collective.bytes;
            if (op->kind == OP_KERNEL && op->kernel.kind == KERNEL_ELEMENTWISE &&
                op->cause == CAUSE_COMPUTE)
                work.elementwise_bytes += runs * op->kernel.bytes;
            if (op->kind == OP_KERNEL && op->kernel.kind == KERNEL_HOST_COPY)
                work.host_bytes += runs * op->kernel.bytes;
            if (op->kind != OP_KERNEL || op->kernel.kind != KERNEL_GEMM)
                continue;
            work.product_flops += runs * op->kernel.flops;
            if (op->kernel.precision == step.training->precision)
                work.narrow_flops += runs * op->kernel.flops;
        }
    }
    return work;
}

/* PEFT prints 41,943,040 trainable parameters for rank 16 on all of this model's linear layers. */
static void lora_trains_and_sends_only_its_adapters(void **state) {
    const double adapters = 41943040;
    Lowering step = llama(*state, 4, "\"lora\": {\"rank\": 16}, \"parallel\": {\"zero\": 0}");
    assert_close(memory_of(step).gradients, 2 * adapters, 1e-12);
    assert_close(memory_of(step).optimizer, 12 * adapters, 1e-12);
    assert_close(work_of(step, 0).sent_bytes[CAUSE_DATA_PARALLEL], 2 * adapters, 1e-12);
    double frozen = layers * layer_matrices + vocab * hidden;
    assert_close(work_of(step, 0).product_flops, 2048 * (4 * frozen + 6 * adapters), 1e-12);

    Lowering narrow = llama(*state, 1, "\"lora\": {\"rank\": 16, \"targets\": \"attention\"}");
    assert_close(memory_of(narrow).gradients, 2 * layers * 16 * (6 * hidden + 2 * kv), 1e-12);
}

static void qlora_packs_the_layers_and_gathers_them_packed(void **state) {
    const char *keys = "\"lora\": {\"rank\": 16, \"quantized\": true}, \"parallel\": {\"zero\": 3}";
    double packed = layers * layer_matrices, rest = 8030261248 - packed + 41943040;
    double bytes = packed * 4.127 / 8 + 2 * rest;
    assert_close(memory_of(llama(*state, 1, keys)).weights, bytes, 1e-12);
    assert_close(work_of(llama(*state, 4, keys), 0).sent_bytes[CAUSE_DATA_PARALLEL],
                 2 * bytes + 2 * 41943040, 1e-12);
}

static double newton_schulz_flops(double shorter, double longer) {
    return 5 * (4 * shorter * shorter * longer + 2 * pow(shorter, 3));
}

static void muon_keeps_one_moment_and_shares_out_its_matrices(void **state) {
    double layer_flops = newton_schulz_flops(hidden, hidden + 2 * kv) +
                         newton_schulz_flops(hidden, hidden) +
                         newton_schulz_flops(hidden, 2 * mlp) + newton_schulz_flops(hidden, mlp);
    for (int gpus = 4; gpus <= 256; gpus *= 64) {
        Lowering adam = llama(*state, gpus, "\"optimizer\": \"adam\"");
        Lowering muon = llama(*state, gpus, "\"optimizer\": \"muon\"");
        assert_close(memory_of(adam).optimizer - memory_of(muon).optimizer,
                     4 * layers * layer_matrices / gpus, 1e-12);
        assert_close(work_of(muon, 0).product_flops - work_of(adam, 0).product_flops,
                     fmax(layers * layer_flops / gpus, newton_schulz_flops(hidden, 2 * mlp)), 1e-9);
    }
    Lowering adam = llama(*state, 4, "\"offload\": \"optimizer\"");
    Lowering muon = llama(*state, 4, "\"offload\": \"optimizer\", \"optimizer\": \"muon\"");
    assert_close(work_of(muon, 0).host_bytes - work_of(adam, 0).host_bytes,
                 2 * 2 * layers * layer_matrices / 4, 1e-9);
}

static void
a_prediction_module_adds_a_layer_a_projection_and_logits_to_the_last_stage(void **state) {
    Lowering plain = llama(*state, 2, "\"parallel\": {\"pp\": 2}");
    Lowering more = llama(*state, 2, "\"parallel\": {\"pp\": 2}, \"mtp_layers\": 1");
    double added = layer_matrices + 2 * hidden * hidden + vocab * hidden;
    assert_close(work_of(more, 0).product_flops, work_of(plain, 0).product_flops, 0);
    assert_close(work_of(more, 1).product_flops - work_of(plain, 1).product_flops,
                 2 * 2048 * 6 * added, 1e-9);
    assert_close(training_stage_memory(more.training, more.layout, 1).weights -
                     training_stage_memory(plain.training, plain.layout, 1).weights,
                 2 * added, 1e-4);
    assert_close(training_flops_per_token(more.training) - training_flops_per_token(plain.training),
                 6 * added + 3 * 2 * 2048 * hidden, 1e-9);
}

static void narrow_precisions_cover_the_layers_but_not_the_logits(void **state) {
    static const char *const keys[] = {"\"precision\": \"mxfp8\"", "\"precision\": \"fp4\""};
    static const Precision precisions[] = {PRECISION_MXFP8, PRECISION_FP4};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        Lowering step = llama(*state, 1, keys[i]);
        assert_int_equal(step.training->precision, precisions[i]);
        assert_close(work_of(step, 0).narrow_flops, 2048 * 6 * layers * layer_matrices, 1e-12);
        assert_close(memory_of(step).weights, 2 * 8030261248.0, 1e-12);
    }
}

static void a_learned_router_is_as_uneven_as_published_and_less_so_on_fewer_ranks(void **state) {
    Training training = *lower(*state, "mixtral-8x7b", 1, "\"seq_len\": 128").training;
    training.model.experts = 64;
    training.model.experts_per_token = 6;
    double before = 0;
    for (training.parallel.ep = 1; training.parallel.ep <= 64; training.parallel.ep *= 2) {
        assert_true(training_busiest_load(&training) > before);
        before = training_busiest_load(&training);
    }
    assert_close(before, 1.52, 1e-12);
}

/* Each of the two ranks of an expert gets both ranks' tokens, and has half of its width. */
static void experts_may_be_split_further_than_attention(void **state) {
    const char *format = "\"expert_imbalance\": 1, \"parallel\": {\"ep\": 2, \"expert_tp\": %d}";
    Work whole = work_of(lower(*state, "mixtral-8x7b", 4, arena_printf(*state, format, 1)), 0);
    Work split = work_of(lower(*state, "mixtral-8x7b", 4, arena_printf(*state, format, 2)), 0);
    assert_close(split.product_flops, whole.product_flops, 1e-12);
    assert_close(split.sent_bytes[CAUSE_TENSOR_PARALLEL], 32 * 4 * (2 * 2 * 2048) * hidden * 2,
                 1e-12);
}

static void a_gathering_dispatcher_sends_every_token_to_every_rank(void **state) {
    Lowering step =
        lower(*state, "mixtral-8x7b", 8,
              "\"parallel\": {\"ep\": 8}, \"software\": {\"dispatch_by_gather\": true}");
    assert_close(work_of(step, 0).sent_bytes[CAUSE_EXPERT_PARALLEL], 32 * 4 * 8 * 2048 * hidden * 2,
                 1e-12);
}

/* Of one sequence of 1024 tokens on each of 8 GPUs, with no fitted factor. */
static double moved_bytes(Arena *arena, const char *model, const char *software, const char *keys) {
    const char *all = arena_printf(arena,
                                   "\"seq_len\": 1024, \"global_batch\": 8, \"software\": "
                                   "{\"base\": \"megatron-core\", \"pointwise_traffic\": 1%s}, %s",
                                   software, keys);
    return work_of(lower(arena, model, 8, all), 0).elementwise_bytes;
}

/* Mixtral's 2 copies of each token are read and written on the way in and out, in both passes. */
static void a_plain_all_to_all_is_sorted_again_for_several_experts(void **state) {
    const char *plain = ", \"dispatch_by_node\": false";
    const char *two = "\"parallel\": {\"ep\": 4}", *one = "\"parallel\": {\"ep\": 8}";
    assert_close(moved_bytes(*state, "mixtral-8x7b", plain, two) -
                     moved_bytes(*state, "mixtral-8x7b", "", two),
                 layers * 4 * 2 * (2 * 1024 * hidden * 2), 1e-9);
    assert_close(moved_bytes(*state, "mixtral-8x7b", plain, one),
                 moved_bytes(*state, "mixtral-8x7b", "", one), 1e-12);
}

/* Each weight is read in 2 bytes, and written in 1 by rows and in 1 by columns. */
static void gathered_weights_are_quantized_in_each_forward_pass(void **state) {
    double added[2];
    for (int i = 0; i < 2; i++) {
        const char *zero = arena_printf(*state, "\"parallel\": {\"zero\": %d}", 1 + 2 * i);
        added[i] = moved_bytes(*state, "llama3-8b", "",
                               arena_printf(*state, "\"precision\": \"fp8\", %s", zero)) -
                   moved_bytes(*state, "llama3-8b", "", zero);
    }
    assert_close(added[1] - added[0], 4 * layers * layer_matrices, 1e-9);
}

static void settings_that_would_be_ignored_are_refused(void **state) {
    static const char *const cases[][2] = {
        {"\"lora\": {\"quantized\": true}", "lora.rank"},
        {"\"lora\": {\"rank\": 8}, \"optimizer\": \"muon\"", "adam"},
        {"\"precision\": \"int8\"", "mxfp8"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Training training;
        Error err;
        assert_false(parse(*state, "gpt2", cases[i][0], &training, &err));
        assert_contains(err.message, cases[i][1]);
    }
}

static void a_plans_bound_does_not_charge_zero_2_for_zero_3s_quantizing(void **state) {
    Problem problem = {.tuning = neutral_tuning};
    Error err;
    assert_ok(platform_parse(*state, preset_reference(*state, "dgx-h100"), &problem.platform, &err),
              &err);
    Lowering two = llama(*state, 8, "\"precision\": \"fp8\", \"parallel\": {\"zero\": 2}");
    Lowering three = llama(*state, 8, "\"precision\": \"fp8\", \"parallel\": {\"zero\": 3}");
    Bounds fresh = {.arena = *state, .problem = &problem}, used = fresh;
    step_lower_bound_s(&used, three.training, three.layout);
    assert_close(step_lower_bound_s(&used, two.training, two.layout),
                 step_lower_bound_s(&fresh, two.training, two.layout), 0);
}

/* The largest of 100 normal draws is expected 2.508 deviations above their mean. */
static void memory_is_for_the_longest_sequence_of_the_batch(void **state) {
    TrainingMemory mixed = memory_of(
        llama(*state, 1, "\"global_batch\": 100, \"seq_len\": 4000, \"seq_len_spread\": 0.4"));
    TrainingMemory longest =
        memory_of(llama(*state, 1, "\"global_batch\": 100, \"seq_len\": 8013"));
    assert_close(mixed.activations, longest.activations, 0.005);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(lora_trains_and_sends_only_its_adapters),
        ARENA_TEST(qlora_packs_the_layers_and_gathers_them_packed),
        ARENA_TEST(muon_keeps_one_moment_and_shares_out_its_matrices),
        ARENA_TEST(a_prediction_module_adds_a_layer_a_projection_and_logits_to_the_last_stage),
        ARENA_TEST(narrow_precisions_cover_the_layers_but_not_the_logits),
        ARENA_TEST(a_learned_router_is_as_uneven_as_published_and_less_so_on_fewer_ranks),
        ARENA_TEST(experts_may_be_split_further_than_attention),
        ARENA_TEST(a_gathering_dispatcher_sends_every_token_to_every_rank),
        ARENA_TEST(a_plain_all_to_all_is_sorted_again_for_several_experts),
        ARENA_TEST(gathered_weights_are_quantized_in_each_forward_pass),
        ARENA_TEST(a_plans_bound_does_not_charge_zero_2_for_zero_3s_quantizing),
        ARENA_TEST(memory_is_for_the_longest_sequence_of_the_batch),
        ARENA_TEST(settings_that_would_be_ignored_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
