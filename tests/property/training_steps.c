/* Seeded random workloads: each is refused for a reason, or runs to the end doing all its work. */
#include <string.h>

#include "base/random.h"
#include "run/runner.h"
#include "tests/support/check.h"

enum { CASES = 160 };

static const struct {
    const char *key;
    const char *values[8]; /* NULL-terminated */
} choices[] = {
    {"software", {"megatron-2021", "megatron-2023", "megatron-core", "pytorch-fsdp", "deepspeed"}},
    {"model.layers", {"10", "13", "24"}},
    {"model.tied_embeddings", {"true", "false"}},
    {"parallel.tp", {"1", "2", "4"}},
    {"parallel.pp", {"1", "2", "4", "6"}},
    {"parallel.vpp", {"1", "1", "2"}},
    {"parallel.cp", {"1", "1", "2"}},
    {"parallel.zero", {"0", "1", "2", "3"}},
    {"parallel.shard_group", {"0", "0", "2"}},
    {"parallel.schedule", {"gpipe", "1f1b", "1f1b", "zero-bubble", "dualpipe"}},
    {"parallel.order", {"tp-cp-dp-pp", "tp-cp-pp-dp", "tp-pp-cp-dp", "tp-dp-cp-pp"}},
    {"parallel.sequence_parallel", {"true", "false"}},
    {"recompute", {"none", "selective", "full"}},
    {"recompute_modules", {"null", "layernorm,mlp", "moe,core_attn"}},
    {"recompute_method", {"uniform", "block"}},
    {"recompute_num_layers", {"1", "3"}},
    {"precision", {"bf16", "fp8", "tf32"}},
    {"offload", {"none", "none", "optimizer"}},
    {"mtp_layers", {"0", "0", "1"}},
    {"data_loader.batch_time", {"0s", "5ms"}},
};

static void set(Arena *arena, Case *c, const char *key, const char *value) {
    Error err;
    assert_ok(case_set(arena, c, key, value, &err), &err);
}

static void choose_model(Arena *arena, Random *random, Case *c) {
    bool experts = random_below(random, 3) == 0;
    set(arena, c, "workload.model",
        arena_printf(arena, "{\"hidden\": 1024, \"heads\": 8, \"vocab\": 32000%s}",
                     experts
                         ? ", \"experts\": 8, \"experts_per_token\": 2, \"expert_ffn_hidden\": 4096"
                         : ""));
    set(arena, c, "workload.parallel.expert_tp", experts && random_below(random, 2) ? "2" : "0");
    set(arena, c, "workload.parallel.ep",
        arena_printf(arena, "%d", experts ? 1 << random_below(random, 3) : 1));
}

static Case random_case(Arena *arena, Random *random) {
    Case c = {.workload = {json_new_object(arena), "job"},
              .platform = {json_new_object(arena), "cluster"},
              .ignore_memory = true,
              .skip_blame = true};
    set(arena, &c, "platform.device", "h100-80gb");
    set(arena, &c, "platform.nodes", "24");
    set(arena, &c, "workload.attention", "sdpa");
    choose_model(arena, random, &c);
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        size_t count = 1;
        while (choices[i].values[count])
            count++;
        set(arena, &c, arena_printf(arena, "workload.%s", choices[i].key),
            choices[i].values[random_below(random, count)]);
    }
    const cJSON *parallel = json_at(c.workload.json, "parallel");
    int dp = 1 << random_below(random, 3);
    c.gpus = dp * (int)(json_number(parallel, "tp") * json_number(parallel, "pp") *
                        json_number(parallel, "cp"));
    bool two_way = strcmp(json_text(parallel, "schedule"), "dualpipe") == 0;
    int micro_batches =
        (int)(two_way ? 12 + 2 * random_below(random, 3) : 1 + random_below(random, 15));
    set(arena, &c, "workload.global_batch", arena_printf(arena, "%d", dp * micro_batches));
    return c;
}

static void check_result(const cJSON *result) {
    double flops = 0, step_s = json_number(result, "step_time_s");
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_at(result, "phases"))
        flops += json_number(item, "flops_utilisation") * json_number(item, "time_s");
    /* No GPU beats its peak, and a kind of parallelism that is not in use costs nothing. */
    assert_between(json_number(result, "breakdown_s.compute"), json_number(result, "mfu") * step_s,
                   step_s);
    static const char *const causes[][2] = {{"layout.tp", "tensor_parallel"},
                                            {"layout.cp", "context_parallel"},
                                            {"layout.ep", "expert_parallel"},
                                            {"layout.pp", "pipeline_bubble"},
                                            {"layout.pp", "pipeline_transfer"}};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (json_number(result, causes[i][0]) == 1 &&
            (i > 0 || json_number(result, "layout.expert_tp") == 1))
            assert_between(json_number(json_at(result, "breakdown_s"), causes[i][1]), 0, 1e-9);
    /* Fused attention repeats its scores in the backward pass, and recomputation adds a third. */
    bool repeats = strcmp(json_text(result, "recompute"), "none") != 0;
    assert_between(flops / (json_number(result, "mfu") * step_s), 0.999, repeats ? 1.4 : 1.06);
}

static void every_valid_layout_finishes(void **state) {
    Random random = {.seed = 4};
    Case cases[CASES];
    CaseResult results[CASES];
    for (size_t i = 0; i < CASES; i++)
        cases[i] = random_case(*state, &random);
    Error err;
    assert_ok(runner_run(&(Runner){.jobs = 1}, *state, cases, CASES, results, &err), &err);
    int ran = 0;
    for (size_t i = 0; i < CASES; i++) {
        if (results[i].status == STATUS_BAD_INPUT)
            continue;
        if (results[i].status != STATUS_OK)
            fail_at(__FILE__, __LINE__, "%s\n%d GPUs: %s", results[i].message, cases[i].gpus,
                    json_print(*state, cases[i].workload.json, false));
        check_result(results[i].run->json);
        ran++;
    }
    assert_true(ran > CASES / 2);
}

/* Every link of a tier that is used carries `each` bytes: the busiest do, and so does their mean.
 * The LL128 protocol adds 8 bytes to each 120. */
static void check_tier(const cJSON *result, const char *tier, int links, double each) {
    const double least = 0.999 * each, most = 1.001 * each * 128 / 120;
    const cJSON *item = NULL;
    int found = 0;
    cJSON_ArrayForEach (item, json_at(result, "network.tiers"))
        if (strcmp(json_text(item, "tier"), tier) == 0) {
            assert_int_equal((int)json_number(item, "links"), links);
            assert_between(json_number(item, "bytes") / links, least, most);
        }
    cJSON_ArrayForEach (item, json_at(result, "network.links"))
        if (strcmp(json_text(item, "tier"), tier) == 0) {
            assert_between(json_number(item, "bytes"), least, most);
            found++;
        }
    assert_true(found > 0);
}

/* A ring of n ranks moves (n - 1) / n of the weights over each hop in each round, and a node's NICs
 * share that hop. A step has two rounds, or three under ZeRO 3 and where DeepSpeed all-reduces what
 * it then gathers. */
static void links_carry_the_bytes_of_the_algorithm(void **state) {
    static const char *const profiles[] = {
        "megatron-2021",   "megatron-2022", "megatron-2023", "megatron-core", "pytorch-fsdp",
        "pytorch-compile", "pytorch-ddp",   "transformers",  "deepspeed",     "deepspeed-2021"};
    enum { STAGES = 4, COUNT = STAGES * COUNT_OF(profiles) };
    Arena *arena = *state;
    Random random = {.seed = 17};
    Case cases[COUNT];
    CaseResult results[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        int tp = 1 << random_below(&random, 3), gpus = 8 * (2 + (int)random_below(&random, 3));
        Case *c = &cases[i];
        *c = (Case){.workload = {json_new_object(arena), "job"},
                    .platform = {json_new_object(arena), "cluster"},
                    .gpus = gpus,
                    .ignore_memory = true};
        set(arena, c, "platform.device", "h100-80gb");
        set(arena, c, "platform.nics_per_node", "8");
        set(arena, c, "workload.model",
            "{\"layers\": 4, \"hidden\": 8192, \"heads\": 64, \"vocab\": 32768}");
        set(arena, c, "workload.software", profiles[i / STAGES]);
        set(arena, c, "workload.software.grad_precision", "bf16");
        set(arena, c, "workload.software.all_reduce_algorithm", "ring");
        set(arena, c, "workload.parallel.zero", arena_printf(arena, "%zu", i % STAGES));
        set(arena, c, "workload.parallel.tp", arena_printf(arena, "%d", tp));
        set(arena, c, "workload.global_batch", arena_printf(arena, "%d", gpus / tp));
    }
    Error err;
    assert_ok(runner_run(&(Runner){.jobs = 1}, arena, cases, COUNT, results, &err), &err);
    for (size_t i = 0; i < COUNT; i++) {
        assert_int_equal(results[i].status, STATUS_OK);
        const cJSON *result = results[i].run->json;
        int gpus = cases[i].gpus;
        double tp = json_number(result, "layout.tp"), rounds = i % STAGES == 3 ? 3 : 2;
        rounds +=
            strcmp(profiles[i / STAGES], "deepspeed") == 0 && (i % STAGES == 1 || i % STAGES == 2);
        double bytes = rounds * 2 * json_number(result, "parameters") * (1 - tp / gpus);
        bool paired = tp > 1 && strstr(profiles[i / STAGES], "-202") &&
                      strcmp(profiles[i / STAGES], "megatron-2023") != 0;
        int nics = paired ? 4 : 8;
        check_tier(result, "nic", 2 * nics * gpus / 8, bytes / nics);
        if (tp == 1)
            check_tier(result, "scale_up", 2 * gpus, bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(every_valid_layout_finishes),
                                       ARENA_TEST(links_carry_the_bytes_of_the_algorithm)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
