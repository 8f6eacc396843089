/* A job that is exported with nothing left out reads back as the same job. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/export/export.h"
#include "base/random.h"
#include "tests/support/check.h"
#include "workloads/import/import.h"

enum { DRAWS = 400, LEAST_DRAWS = 30, TRAINING_JOBS = 14, SERVING_JOBS = 10 };

typedef struct {
    const char *key;
    const char *values; /* between spaces; "-" leaves the key out */
} Axis;

/* NULL for "-". */
static const char *drawn_value(Arena *arena, Random *random, const char *values) {
    size_t count = 1;
    for (const char *c = values; *c; c++)
        count += *c == ' ';
    for (size_t skipped = random_below(random, count); skipped > 0; skipped--)
        values += strcspn(values, " ") + 1;
    const char *word = arena_text(arena, values, strcspn(values, " "));
    return strcmp(word, "-") == 0 ? NULL : word;
}

static Case drawn_case(Arena *arena, Random *random, const Axis *axes, const char *counts) {
    Case c = {.seed = 1, .skip_blame = true, .ignore_memory = true};
    Error err;
    assert_ok(platform_source(arena, "dgx-h200", &c.platform, &err), &err);
    for (const Axis *axis = axes; axis->key; axis++) {
        const char *value = drawn_value(arena, random, axis->values);
        assert_ok(!value || case_set(arena, &c, arena_printf(arena, "workload.%s", axis->key),
                                     value, &err),
                  &err);
    }
    c.gpus = (int)strtol(drawn_value(arena, random, counts), NULL, 10);
    return c;
}

/* A missing checkpoint or flavor is the user's to supply, and changes nothing of the job. */
static bool is_whole(const Launch *launch) {
    for (size_t i = 0; i < launch->not_exported.count; i++)
        if (text_starts_with(launch->not_exported.items[i], "workload.") &&
            strstr(launch->not_exported.items[i], " becomes "))
            return false;
    return true;
}

/* Every draw that divides must export and read back; the first whole ones are simulated too. */
static void check_round_trips(Arena *arena, const LaunchTarget *target, const Axis *axes,
                              const char *counts, size_t jobs, uint64_t seed) {
    Runner runner = {.jobs = 1,
                     .memo = arena_copy(arena, &(Memo){.arena = arena}, 1, sizeof(Memo))};
    Random random = {seed, 0};
    LIST(Case) cases = {0};
    Error err;
    for (int draw = 0; draw < LEAST_DRAWS || (draw < DRAWS && cases.count < 2 * jobs); draw++) {
        Case c = drawn_case(arena, &random, axes, counts);
        Launch launch;
        if (!export_launch(runner.memo, &c, target, &launch, &err)) {
            assert_ok(err.status == STATUS_BAD_INPUT, &err);
            continue;
        }
        if (!is_whole(&launch) || cases.count == 2 * jobs)
            continue;
        *LIST_PUSH(arena, &cases) = c;
        assert_ok(import_text(arena, launch.files.items[0].name,
                              text_chars(launch.files.items[0].text), &c.workload, &err),
                  &err);
        *LIST_PUSH(arena, &cases) = c;
    }
    assert_int_equal(cases.count, 2 * jobs);
    CaseResult *results = ARENA_ARRAY(arena, CaseResult, cases.count);
    assert_ok(runner_run(&runner, arena, cases.items, cases.count, results, &err), &err);
    static const RunFigure figures[] = {RUN_FIGURE(step_time_s), RUN_FIGURE(ttft_s.mean),
                                        RUN_FIGURE(itl_s.mean), RUN_FIGURE(output_tokens_per_s),
                                        RUN_FIGURE(memory.peak_bytes)};
    for (size_t i = 0; i < cases.count; i += 2) {
        const char *job = json_print(arena, cases.items[i].workload.json, false);
        if (!results[i].run || !results[i + 1].run)
            fail_msg("%s: %s", job, results[results[i].run ? i + 1 : i].message);
        for (size_t k = 0; k < COUNT_OF(figures); k++) {
            double given = run_figure(results[i].run, figures[k]),
                   back = run_figure(results[i + 1].run, figures[k]);
            if (isnan(given) != isnan(back) || fabs(back - given) > 0.01 * given)
                fail_msg("%s on %d GPUs: %s is %g, and reads back as %g", job, cases.items[i].gpus,
                         run_figure_path(figures[k]), given, back);
        }
    }
}

static void torchtitan_jobs_read_back(void **state) {
    static const Axis axes[] = {
        {"model.base", "llama3-8b qwen3-30b-a3b mixtral-8x7b"},
        {"model.layers", "- 8 11"},
        {"software.base", "pytorch-compile"},
        {"software.gemm_efficiency", "- 0.7"},
        {"seq_len", "1024 4096"},
        {"micro_batch", "1 2"},
        {"global_batch", "- 32"},
        {"precision", "bf16 bf16 fp8 fp32"},
        {"parallel.tp", "1 2"},
        {"parallel.pp", "1 2 4"},
        {"parallel.vpp", "1 2"},
        {"parallel.cp", "1 1 2"},
        {"parallel.ep", "1 1 2"},
        {"parallel.zero", "0 1 2 3 3"},
        {"parallel.shard_group", "- 2"},
        {"parallel.schedule", "1f1b gpipe zero-bubble"},
        {"recompute", "none selective full"},
        {"recompute_method", "uniform block"},
        {"seq_len_spread", "- - 0.2"},
        {"train_tokens", "- 1B"},
        {0},
    };
    check_round_trips(*state, &torchtitan_target, axes, "4 8 16", TRAINING_JOBS, 1);
}

static void check_fleets(Arena *arena, const LaunchTarget *target, bool experts, uint64_t seed) {
    const Axis axes[] = {
        {"kind", "serving"},
        {"software", target->name},
        {"model", experts ? "qwen3-30b-a3b gpt-oss-20b" : "llama3-8b qwen3-4b gpt3-6.7b"},
        {"precision", "- fp8 int4"},
        {"kv_precision", "- fp8"},
        {"parallel.tp", "1 2 4"},
        {"parallel.pp", "1 1 2"},
        {"parallel.ep", experts ? "1 4 8 16" : "-"},
        {"parallel.expert_tp", experts ? "- - 2" : "-"},
        {"dispatch", experts ? "- low-latency all-to-all" : "-"},
        {"redundant_experts", experts ? "- 16" : "-"},
        {"expert_skew", experts ? "- 0" : "-"},
        {"prefill_pool", "- {\"replicas\":1} {\"share\":0.4,\"parallel\":{\"tp\":2}}"},
        {"max_batch", "- 4"},
        {"max_batch_tokens", "- 512"},
        {"memory_share", "- 0.75"},
        {"cuda_graphs", "- false"},
        {"prefix_caching", "- false"},
        {"schedules_ahead", "- false"},
        {"software.graph_tokens", target == &vllm_target ? "- 1024" : "-"},
        {"routing", "- - round-robin prefix"},
        {"speculative", "- - {\"acceptance\":0.5} {\"draft_model\":\"llama3-1b\"}"},
        {"requests",
         "{\"count\":16,\"input_tokens\":700,\"output_tokens\":6,\"shared_prefix_tokens\":256}"},
        {0},
    };
    check_round_trips(arena, target, axes, "2 8 12 16 32", SERVING_JOBS / 2, seed);
}

static void vllm_fleets_read_back(void **state) {
    check_fleets(*state, &vllm_target, false, 2);
    check_fleets(*state, &vllm_target, true, 3);
}

static void sglang_fleets_read_back(void **state) {
    check_fleets(*state, &sglang_target, false, 4);
    check_fleets(*state, &sglang_target, true, 5);
}

static void what_would_not_start_is_listed(void **state) {
    static const Axis pipeline[] = {{"model", "qwen3-8b"}, {"parallel.pp", "2"}, {0}};
    static const Axis experts[] = {
        {"kind", "serving"}, {"model", "qwen3-30b-a3b"}, {"parallel.ep", "8"}, {0}};
    static const struct {
        const LaunchTarget *target;
        const Axis *axes;
        const char *listed;
    } rows[] = {{&torchtitan_target, pipeline, "has no pipeline with qwen3"},
                {&vllm_target, experts, "low-latency buffers"},
                {&sglang_target, experts, "becomes sglang"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Case c = drawn_case(*state, &(Random){1, 0}, rows[i].axes, "8");
        Launch launch;
        Error err;
        assert_ok(export_launch(&(Memo){.arena = *state}, &c, rows[i].target, &launch, &err), &err);
        Text all = {.arena = *state};
        for (size_t j = 0; j < launch.not_exported.count; j++)
            text_add(&all, launch.not_exported.items[j]);
        assert_contains(text_chars(&all), rows[i].listed);
    }
}

/* Each row keeps a rule by which the engine refuses to start. `settings` are between spaces, and
 * `text` is in the script or among what is not exported, or after "!" in neither. */
static void an_export_keeps_the_engines_rules(void **state) {
#define WIDE "model=qwen3-30b-a3b parallel.ep=8 "
#define DISPATCH "SGLANG_DEEPEP_NUM_MAX_DISPATCH_TOKENS_PER_RANK="
    static const struct {
        const LaunchTarget *target;
        const char *settings, *text;
    } rows[] = {
        {&sglang_target, WIDE "max_batch=128", "!" DISPATCH},
        {&sglang_target, WIDE "max_batch=100 speculative.draft_tokens=2", DISPATCH "384 "},
        {&sglang_target, WIDE "max_batch=2048", "--max-running-requests 8192 "},
        {&sglang_target, WIDE "dispatch=low-latency", "--chunked-prefill-size 8192 "},
        {&sglang_target, WIDE "redundant_experts=3", "--ep-num-redundant-experts 8 "},
        {&sglang_target, WIDE "speculative.draft_model=qwen3-4b", "!--speculative"},
        {&sglang_target, "model=qwen3-8b parallel.pp=2 speculative.draft_tokens=2", "!DRAFT_MODEL"},
        {&sglang_target, "model=deepseek-v3.2 max_batch_tokens=3000", "prefill-size 3008 "},
        {&sglang_target, "model=qwen3-8b host_cache=9GB prefill_pool.replicas=1",
         "--hicache-size 9 \"$@\" &\n    fi\ndone\n\n# Decode"},
        {&sglang_target, "model=qwen3-8b host_cache=9GB prefill_pool.replicas=1",
         "!--hicache-size 9 \"$@\" &\n    fi\ndone\n\nroutes"},
        {&sglang_target, "model=nemotron3-nano parallel.tp=8 parallel.ep=2", "an ep of 1 or 8"},
        {&vllm_target, WIDE "redundant_experts=3", "num_redundant_experts 8 "},
        {&vllm_target, WIDE "dispatch=high-throughput", "cuda_graphs is true, and becomes false"},
        {&vllm_target, WIDE "chunked_prefill=false max_seq_len=512", "--max-num-batched-tokens"},
        {&vllm_target, "model=qwen3-8b speculative.draft_model=qwen3-4b max_batch_tokens=512",
         "--max-num-seqs 256 "},
        {&vllm_target, "model=qwen3-8b speculative.draft_model=llama3-1b", "same vocabulary"},
        {&vllm_target, "model=qwen3-8b parallel.pp=2 speculative.draft_tokens=2", "no pipeline"},
    };
    Arena *arena = *state;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const Axis axes[] = {{"kind", "serving"}, {"software", rows[i].target->name}, {0}};
        Case c = drawn_case(arena, &(Random){1, 0}, axes, "8");
        Error err;
        char *rest = arena_printf(arena, "%s", rows[i].settings);
        for (char *value; (value = strsep(&rest, " "));) {
            const char *key = arena_printf(arena, "workload.%s", strsep(&value, "="));
            assert_ok(case_set(arena, &c, key, value, &err), &err);
        }
        Launch launch;
        assert_ok(export_launch(&(Memo){.arena = arena}, &c, rows[i].target, &launch, &err), &err);
        Text *all = launch.files.items[0].text;
        for (size_t j = 0; j < launch.not_exported.count; j++)
            text_add(all, launch.not_exported.items[j]);
        bool is_absent = *rows[i].text == '!';
        if (is_absent == (strstr(text_chars(all), rows[i].text + is_absent) != NULL))
            fail_msg("%s: %s\n%s", rows[i].settings, rows[i].text, text_chars(all));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(torchtitan_jobs_read_back),      ARENA_TEST(vllm_fleets_read_back),
        ARENA_TEST(what_would_not_start_is_listed), ARENA_TEST(an_export_keeps_the_engines_rules),
        ARENA_TEST(sglang_fleets_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
