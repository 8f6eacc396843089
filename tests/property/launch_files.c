/* A job that is exported to Megatron-LM or DeepSpeed and read back is the same job. */
#include <string.h>

#include "analysis/export/export.h"
#include "base/random.h"
#include "tests/support/check.h"
#include "tests/support/program.h"
#include "workloads/import/import.h"

enum { JOBS = 24, MOST_TRIES = 40 * JOBS };

typedef struct {
    const char *key, *values; /* between bars */
} Choice;

/* Each kind of layer that the targets have, with few layers. */
static const Choice shared[] = {
    {"model", "llama3-1b|gpt2|qwen2.5-7b|mixtral-8x7b|qwen3-30b-a3b|deepseek-v3|gpt-oss-20b|"
              "qwen3.5-27b|nemotron3-nano|bert-large"},
    {"model.layers", "8|13"},
    {"seq_len", "256|512"},
    {"micro_batch", "1|2"},
    {"parallel.zero", "1|1|2|3"},
    {"recompute", "none|full"},
    {"offload", "none|none|optimizer"},
    {"software.grad_precision", "bf16|fp32"},
    {"software.overlap_grad_reduce", "true"},
    {0},
};

static const Choice megatron[] = {
    {"software.base", "megatron-core"},
    {"parallel.tp", "1|2"},
    {"parallel.pp", "1|2|4"},
    {"parallel.vpp", "1|1|2"},
    {"parallel.cp", "1|1|2"},
    {"parallel.ep", "1|2|4"},
    {"parallel.zero", "0|1|1|2|3"},
    {"parallel.shard_group", "0|0|2"},
    {"precision", "bf16|bf16|fp16|fp8"},
    {"recompute", "none|selective|full"},
    {"recompute_modules", "null|layernorm,mlp"},
    {"recompute_method", "uniform|block"},
    {"attention", "flash|flash|eager|flash-2"},
    {"software.dispatch_by_node", "true|false"},
    {"software.bucket_size", "80MB|300MB"},
    {0},
};

static const Choice deepspeed[] = {
    {"software.base", "deepspeed"},
    {"parallel.tp", "1|1|2"},
    {"parallel.sequence_parallel", "false"},
    {"precision", "bf16|fp16|fp32"},
    {"software.reduce_precision", "same|fp32|bf16"},
    {"software.overlap_grad_reduce", "true|false"},
    {"software.all_reduce_buckets", "true|true|false"},
    {"software.bucket_size", "1GB|40MB"},
    {"software.sharded_bucket_size", "100MB|400MB"},
    {0},
};

static void set(Arena *arena, Case *c, const char *key, const char *value) {
    Error err;
    assert_ok(case_set(arena, c, key, value, &err), &err);
}

static void choose(Arena *arena, Random *random, const Choice *choices, Case *c) {
    for (; choices->key; choices++) {
        TextList values = {0};
        char *rest = arena_printf(arena, "%s", choices->values);
        do
            *LIST_PUSH(arena, &values) = strsep(&rest, "|");
        while (rest);
        set(arena, c, arena_printf(arena, "workload.%s", choices->key),
            values.items[random_below(random, values.count)]);
    }
}

static Case empty_case(Arena *arena) {
    Case c = {.workload = {json_new_object(arena), "job"},
              .platform = {json_new_object(arena), "cluster"},
              .gpus = 16,
              .ignore_memory = true,
              .skip_blame = true};
    set(arena, &c, "platform.device", "h100-80gb");
    set(arena, &c, "platform.nics_per_node", "1");
    return c;
}

/* Jobs that do not divide are drawn again, and so are the few that say what they could not export.
 */
static void check_target(Arena *arena, const LaunchTarget *target, const Choice *choices,
                         uint64_t seed) {
    Random random = {.seed = seed};
    Case cases[2 * JOBS];
    CaseResult results[2 * JOBS];
    size_t count = 0, partial = 0;
    Error err;
    for (int tries = 0; count < 2 * JOBS; tries++) {
        assert_true(tries < MOST_TRIES);
        Case c = empty_case(arena);
        choose(arena, &random, shared, &c);
        choose(arena, &random, choices, &c);
        set(arena, &c, "workload.global_batch", "32");
        Launch launch;
        if (!export_launch(&(Memo){.arena = arena}, &c, target, &launch, &err)) {
            assert_ok(err.status == STATUS_BAD_INPUT, &err);
            continue;
        }
        if (launch.not_exported.count > 0 &&
            !strstr(launch.not_exported.items[launch.not_exported.count - 1], "names no model")) {
            partial++;
            continue;
        }
        cases[count++] = c;
        LaunchFile first = launch.files.items[0];
        assert_ok(import_text(arena, first.name, text_chars(first.text), &c.workload, &err), &err);
        cases[count++] = c;
    }
    assert_true(partial < JOBS / 2);
    assert_ok(runner_run(&(Runner){.jobs = 1}, arena, cases, count, results, &err), &err);
    for (size_t i = 0; i < count; i += 2) {
        const char *job = json_print(arena, cases[i].workload.json, false);
        if (!results[i].run || !results[i + 1].run)
            fail_at(__FILE__, __LINE__, "%s\n%s", job, results[i + !!results[i].run].message);
        double ratio = results[i + 1].run->step_time_s / results[i].run->step_time_s;
        if (ratio < 0.99 || ratio > 1.01)
            fail_at(__FILE__, __LINE__, "%s\ncomes back %g times as long", job, ratio);
        assert_close(results[i + 1].run->memory.peak_bytes, results[i].run->memory.peak_bytes,
                     0.01);
    }
}

static void megatron_gets_the_same_job(void **state) {
    check_target(*state, &megatron_target, megatron, 1);
}

static void deepspeed_gets_the_same_job(void **state) {
    check_target(*state, &deepspeed_target, deepspeed, 2);
}

static void what_a_target_cannot_say_is_listed(void **state) {
    static const struct {
        const LaunchTarget *target;
        const char *key, *value, *listed;
    } rows[] = {
        {&megatron_target, "workload.parallel.schedule", "zero-bubble",
         "workload.parallel.schedule"},
        {&megatron_target, "workload.model", "gemma2-9b", "workload.model.norms_per_layer"},
        {&megatron_target, "workload.lora.rank", "8", "workload.lora.rank"},
        {&deepspeed_target, "workload.precision", "fp8", "workload.precision"},
        {&deepspeed_target, "workload.parallel.cp", "2", "workload.parallel.cp"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Case c = empty_case(*state);
        set(*state, &c, "workload.model", "llama3-1b");
        set(*state, &c, "workload.parallel.pp", "2");
        set(*state, &c, rows[i].key, rows[i].value);
        Launch launch;
        Error err;
        assert_ok(export_launch(&(Memo){.arena = *state}, &c, rows[i].target, &launch, &err), &err);
        Text all = {.arena = *state};
        for (size_t j = 0; j < launch.not_exported.count; j++)
            text_add(&all, launch.not_exported.items[j]);
        assert_contains(text_chars(&all), rows[i].listed);
    }
}

/* Bash runs each script, with a torchrun that only counts its calls. */
static void a_name_stays_text_in_the_scripts(void **state) {
    const LaunchTarget *targets[] = {&megatron_target, &deepspeed_target};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        Case c = empty_case(*state);
        set(*state, &c, "workload.model", "deepseek-v3");
        set(*state, &c, "workload.model.name", "\"a'\\\"\\necho OUT $(echo IN) `echo IN`\"");
        Launch launch;
        Error err;
        assert_ok(export_launch(&(Memo){.arena = *state}, &c, targets[i], &launch, &err), &err);
        const char *path = scratch_file(
            *state, "train.sh", text_chars(launch.files.items[launch.files.count - 1].text));
        ProgramRun run = run_shell(
            *state, "MASTER_ADDR=first bash -c 'torchrun() { echo started; }; source %s'", path);
        assert_string_equal(run.out, "started\n");
        assert_string_equal(run.err, "");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(megatron_gets_the_same_job),
        ARENA_TEST(deepspeed_gets_the_same_job),
        ARENA_TEST(what_a_target_cannot_say_is_listed),
        ARENA_TEST(a_name_stays_text_in_the_scripts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
