/* Layouts, schedules and memory, against closed forms. */
#include <string.h>

#include "tests/support/check.h"
#include "workloads/training/divide.h"
#include "workloads/training/schedule.h"

static bool parse(Arena *arena, const char *text, Training *out, Error *err) {
    cJSON *json = NULL;
    return json_parse(arena, text, "job.json", &json, err) &&
           training_parse(arena, (Source){json, "job.json", NULL}, out, err);
}

static Training training_of(Arena *arena, const char *text) {
    Training training;
    Error err;
    assert_ok(parse(arena, text, &training, &err), &err);
    return training;
}

static TrainingMemory memory_on(const Training *training, int gpus) {
    Layout layout;
    Error err;
    assert_ok(training_layout(training, gpus, &layout, &err), &err);
    return training_memory(training, &layout);
}

static void defaults_come_from_the_profile(void **state) {
    Training fsdp = training_of(*state, "{\"model\": \"gpt2\", \"software\": \"pytorch-fsdp\"}");
    Training old = training_of(*state, "{\"model\": \"gpt2\", \"software\": \"megatron-2021\"}");
    Training own =
        training_of(*state, "{\"model\": \"gpt2\", \"parallel\": {\"zero\": 0},"
                            "\"software\": {\"base\": \"pytorch-fsdp\", \"prefetch\": 3}}");
    assert_int_equal(fsdp.parallel.zero, 3);
    assert_int_equal(old.attention, ATTENTION_EAGER);
    assert_int_equal(own.parallel.zero, 0);
    assert_int_equal(own.software.prefetch, 3);
}

static void gradients_are_never_narrower_than_weights(void **state) {
    static const struct {
        const char *weights, *gradients;
        double bytes;
    } cases[] = {{"fp16", "auto", 2}, {"bf16", "auto", 4}, {"fp8", "auto", 4},
                 {"fp32", "auto", 4}, {"bf16", "bf16", 2}, {"fp8", "bf16", 2},
                 {"tf32", "fp16", 4}, {"fp16", "fp32", 4}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Training training =
            training_of(*state, arena_printf(*state,
                                             "{\"model\": \"gpt2\", \"precision\": \"%s\", "
                                             "\"software\": {\"grad_precision\": \"%s\"}}",
                                             cases[i].weights, cases[i].gradients));
        assert_close(training_gradient_bytes(&training), cases[i].bytes, 0);
    }
}

static void bad_layouts_name_the_remedy(void **state) {
    static const struct {
        const char *keys;
        int gpus;
        const char *says;
    } cases[] = {
        {"\"parallel\": {\"tp\": 8, \"pp\": 8}", 100, "use 64 or 128 GPUs"},
        {"\"parallel\": {\"tp\": 7}", 7, "96 heads; set parallel.tp to 1"},
        {"\"global_batch\": 100", 8, "set global_batch to 104"},
        {"\"parallel\": {\"ep\": 2}", 8, "no experts"},
        {"\"parallel\": {\"pp\": 50, \"vpp\": 2}", 50, "96 layers"},

        {"\"parallel\": {\"pp\": 3, \"schedule\": \"dualpipe\"}", 3, "even pp"},
        {"\"parallel\": {\"zero\": 3, \"shard_group\": 3}", 8, "set parallel.shard_group to 2"},
        {"\"parallel\": {\"pp\": 2, \"last_stage_layers\": 96}", 2, "last_stage_layers"},
        {"\"offload\": \"all\"", 8, "zero 3"},
        {"\"global_batch\": 60000000", 1, "limit"},
        {"\"software\": \"vllm\"", 1, "megatron-core"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Training training;
        Layout layout;
        Error err;
        const char *text = arena_printf(*state, "{\"model\": \"gpt3-175b\", %s}", cases[i].keys);
        assert_false(parse(*state, text, &training, &err) &&
                     training_layout(&training, cases[i].gpus, &layout, &err));
        assert_int_equal(err.status, STATUS_BAD_INPUT);
        assert_contains(err.message, cases[i].says);
    }
}

static void uneven_layers_spare_the_ends(void **state) {
    Training training =
        training_of(*state, "{\"model\": \"llama3-405b\", \"parallel\": {\"pp\": 8, \"vpp\": 8}}");
    for (int position = 0, next = 0; position < 64; position++) {
        Chunk chunk = layout_chunk(&training, position % 8, position / 8);
        assert_int_equal(chunk.first_layer, next);
        assert_int_equal(chunk.layer_count, position == 0 || position == 63 ? 1 : 2);
        next += chunk.layer_count;
    }
    training.parallel =
        (Parallel){.pp = 4, .vpp = 1, .first_stage_layers = 30, .last_stage_layers = 20};
    for (int stage = 0; stage < 4; stage++)
        assert_int_equal(layout_chunk(&training, stage, 0).layer_count,
                         ((int[]){30, 38, 38, 20})[stage]);
}

/* Rajbhandari et al., arXiv:1910.02054, figure 1. */
static void zero_shards_sixteen_bytes_a_parameter(void **state) {
    Training training =
        training_of(*state, "{\"model\": \"gpt3-6.7b\", \"software\": \"deepspeed\"}");
    const double bytes[] = {16, 4 + 12.0 / 64, 2 + 14.0 / 64, 16.0 / 64};
    for (int zero = 0; zero <= 3; zero++) {
        training.parallel.zero = zero;
        TrainingMemory memory = memory_on(&training, 64);
        assert_close(memory.weights + memory.gradients + memory.optimizer,
                     bytes[zero] * model_parameters(&training.model), 1e-9);
    }
}

/* Korthikanti et al., arXiv:2205.05198, table 2: the first stage holds all the layers' worth. */
static void activations_follow_the_published_formulas(void **state) {
    Training training =
        training_of(*state, "{\"model\": \"gpt3-175b\", \"software\": \"megatron-2021\", "
                            "\"global_batch\": 64, \"parallel\": {\"tp\": 8, \"pp\": 8}}");
    double sbh = 2048.0 * 12288 * 96, scores = 5.0 * 96 * 2048 / 12288;
    assert_close(memory_on(&training, 64).activations, sbh * (34 + scores) / 8, 0.01);
    training.parallel.sequence_parallel = false;
    assert_close(memory_on(&training, 64).activations, sbh * (10 + (24 + scores) / 8), 0.01);
    training.recompute = RECOMPUTE_SELECTIVE;
    assert_close(memory_on(&training, 64).activations, sbh * (10 + 24.0 / 8), 0.01);
    training.recompute = RECOMPUTE_FULL;
    assert_close(memory_on(&training, 64).activations, sbh * 2 + sbh / 96 * (8 + (24 + scores) / 8),
                 0.01);
}

/* A fused norm keeps its 16-bit input, beside the output that the next operator keeps. */
static void each_further_norm_keeps_its_input(void **state) {
    const char *format = "{\"model\": {\"base\": \"llama3-8b\", %s}}";
    Training plain = training_of(*state, "{\"model\": \"llama3-8b\"}");
    const char *const keys[] = {"\"norms_per_layer\": 4", "\"qk_norm\": true"};
    const double elements[] = {2 * 4096, (32 + 8) * 128};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        Training more = training_of(*state, arena_printf(*state, format, keys[i]));
        assert_close(memory_on(&more, 1).activations - memory_on(&plain, 1).activations,
                     32 * 2048 * 2 * elements[i], 1e-9);
    }
}

/* A weight gradient needs its product's input, so ZB-H1's last stage holds pp recomputed passes. */
static void recomputed_layers_stay_until_their_weight_gradients(void **state) {
    Training training = training_of(
        *state, "{\"model\": \"gpt3-175b\", \"software\": \"megatron-2021\", \"global_batch\": 64, "
                "\"recompute\": \"full\", \"parallel\": {\"tp\": 8, \"pp\": 8, "
                "\"schedule\": \"zero-bubble\"}}");
    assert_close(memory_on(&training, 64).activations, 2048.0 * 12288 * 96 * 34 / 8, 0.01);
}

static void flops_are_six_for_each_weight_and_half_the_square(void **state) {
    Training training = training_of(*state, "{\"model\": \"gpt3-175b\"}");
    double h = 12288;
    assert_close(training_flops_per_token(&training),
                 96 * (72 * h * h + 6 * 2048 * h) + 6 * 50257 * h, 1e-3);
}

static void check_passes(Arena *arena, const Parallel *parallel, int stage, int micro_batches) {
    PassList passes = schedule_passes(arena, parallel, stage, micro_batches);
    int done[PASS_KIND_COUNT] = {0}, most_held = 0;
    for (size_t i = 0; i < passes.count; i++) {
        done[passes.items[i].kind]++;
        int held = done[PASS_FORWARD] - done[PASS_BACKWARD] - done[PASS_WEIGHT_GRAD];
        most_held = held > most_held ? held : most_held;
        assert_true(done[PASS_WEIGHT_GRAD] <= done[PASS_INPUT_GRAD] && held >= 0);
    }
    assert_int_equal(done[PASS_FORWARD], micro_batches * parallel->vpp);
    assert_int_equal(done[PASS_BACKWARD] + done[PASS_WEIGHT_GRAD], done[PASS_FORWARD]);
    assert_int_equal(done[PASS_INPUT_GRAD], done[PASS_WEIGHT_GRAD]);
    assert_int_equal(most_held, schedule_in_flight(parallel, stage, micro_batches));
}

static void schedules_run_every_pass_and_hold_what_they_say(void **state) {
    for (Schedule schedule = 0; schedule <= SCHEDULE_DUALPIPE; schedule++)
        for (int pp = 2; pp <= 8; pp += 2)
            for (int vpp = 1; vpp <= (schedule == SCHEDULE_DUALPIPE ? 1 : 3); vpp++)
                for (int m = schedule == SCHEDULE_DUALPIPE ? 2 * pp : 2; m <= 24; m += 2)
                    for (int stage = 0; stage < pp; stage++)
                        check_passes(*state,
                                     &(Parallel){.pp = pp, .vpp = vpp, .schedule = schedule}, stage,
                                     m);
}

static void the_nearest_count_divides_and_fits(void **state) {
    Training training =
        training_of(*state, "{\"model\": \"llama3-70b\", \"global_batch\": 96, "
                            "\"recompute\": \"full\", \"software\": \"pytorch-fsdp\"}");
    assert_int_equal(training_nearest_gpus(&training, 20, -1, 0), 16);
    assert_int_equal(training_nearest_gpus(&training, 20, 1, 0), 24);
    assert_int_equal(training_nearest_gpus(&training, 97, 1, 0), 0);
    assert_int_equal(training_nearest_gpus(&training, 1, 1, 70e9), 24); /* 1129 GB of state */
}

static const char *memory_advice(Arena *arena, const Training *training, int gpus) {
    Device device = {.name = "a GPU", .memory_bytes = 85e9};
    Layout layout;
    Error err;
    assert_ok(training_layout(training, gpus, &layout, &err), &err);
    assert_false(training_check_memory(arena, training, &layout, &device,
                                       (Room){.capacity_bytes = device.memory_bytes}, &err));
    return arena_printf(arena, "%s", err.message);
}

/* Activations shrink with more GPUs only once a replica has a single micro-batch. */
static void a_far_larger_cluster_is_no_remedy(void **state) {
    Training training = training_of(
        *state, "{\"model\": \"qwen3-32b\", \"seq_len\": 6500, \"seq_len_spread\": 0.77, "
                "\"global_batch\": 8192, \"parallel\": {\"tp\": 4, \"pp\": 2}}");
    assert_int_equal(training_nearest_gpus(&training, 128, 1, 85e9), 8 * 8192);
    const char *advice = memory_advice(*state, &training, 128);
    assert_contains(advice, "recompute=full");
    assert_null(strstr(advice, "--gpus"));
    Error err;
    assert_false(
        training_layout_within(&training, 100, (Room){.capacity_bytes = 85e9}, &(Layout){0}, &err));
    assert_null(strstr(err.message, "65536"));
}

/* 70B parameters have 1129 GB of state, which 8 GPUs cannot hold however it is split. */
static void advice_leaves_out_what_does_not_help(void **state) {
    Training training = training_of(*state, "{\"model\": \"llama3-70b\", \"global_batch\": 256}");
    const char *advice = memory_advice(*state, &training, 8);
    assert_contains(advice, "offload=optimizer");
    assert_null(strstr(advice, "parallel.tp"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(defaults_come_from_the_profile),
        ARENA_TEST(gradients_are_never_narrower_than_weights),
        ARENA_TEST(bad_layouts_name_the_remedy),
        ARENA_TEST(uneven_layers_spare_the_ends),
        ARENA_TEST(zero_shards_sixteen_bytes_a_parameter),
        ARENA_TEST(activations_follow_the_published_formulas),
        ARENA_TEST(each_further_norm_keeps_its_input),
        ARENA_TEST(recomputed_layers_stay_until_their_weight_gradients),
        ARENA_TEST(flops_are_six_for_each_weight_and_half_the_square),
        ARENA_TEST(schedules_run_every_pass_and_hold_what_they_say),
        ARENA_TEST(the_nearest_count_divides_and_fits),
        ARENA_TEST(a_far_larger_cluster_is_no_remedy),
        ARENA_TEST(advice_leaves_out_what_does_not_help),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
