/* The files that `export --to` writes, run by bash with stand-ins for the frameworks. */
#include <string.h>
#include <sys/stat.h>

#include "analysis/export/export.h"
#include "base/text.h"
#include "tests/support/check.h"
#include "tests/support/program.h"

#define H100 "--platform dgx-h100"
#define FEW "--set workload.requests='{\"count\":4,\"output_tokens\":2}'"
#define ODD_NAME "it's $(echo X) `echo X`\n# \"x\""

/* Each stand-in prints its GPUs and arguments. The script is made to wait for all of them. */
static const char *started(Arena *arena, const char *script, const char *environment) {
    static const char *const names[] = {"vllm", "vllm-router", "python3", "torchrun"};
    const char *path = "";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        path = scratch_file(arena, names[i],
                            "#!/bin/sh\necho \"${CUDA_VISIBLE_DEVICES-all} ${0##*/} $*\"\n");
        chmod(path, 0755);
    }
    ProgramRun run = run_shell(arena,
                               "env -u CUDA_VISIBLE_DEVICES PATH=$(dirname %s):$PATH %s bash -c "
                               "'wait() { builtin wait; }; . %s' | sort",
                               path, environment, script);
    assert_string_equal(run.err, "");
    return run.out;
}

static int count_of(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void each_node_starts_its_own_servers(void **state) {
    const cJSON *result = run_prerun_json(
        *state,
        "export llama3-70b-serving " H100 " --gpus 24 " FEW " --set workload.parallel.pp=4 "
        "--set workload.prefill_pool='{\"replicas\":2,\"parallel\":{\"tp\":4}}' --to vllm --out %s",
        scratch_file(*state, "out", NULL));
    const char *script = json_text(result, "files.0");
    assert_null(json_at(result, "not_exported.0"));
    assert_contains(started(*state, script, "HOSTS='a b c' NODE_RANK=0"),
                    "--prefill http://c:8100 --prefill http://c:8140 --decode http://a:8100");
    const char *second = started(*state, script, "HOSTS='a b c' SLURM_NODEID=1");
    assert_contains(second, "--nnodes 2 --node-rank 1 --headless --master-addr a");
    assert_int_equal(count_of(second, "\n"), 1);
    const char *last = started(*state, script, "HOSTS='a b c' NODE_RANK=2");
    assert_contains(last, "0,1,2,3 vllm serve meta-llama/Llama-3.1-70B --host c --port 8100");
    assert_contains(last, "4,5,6,7 vllm serve meta-llama/Llama-3.1-70B --host c --port 8140");
    assert_int_equal(count_of(last, "kv_producer"), 2);
}

static void a_users_text_stays_text(void **state) {
    const char *folder = scratch_file(*state, ODD_NAME, NULL),
               *out = scratch_file(*state, "out", NULL);
    mkdir(folder, 0755);
    scratch_file(*state, ODD_NAME "/config.json",
                 "{\"model_type\": \"llama\", \"num_hidden_layers\": 2}");
    Text model = {.arena = *state};
    text_add_shell_word(&model, arena_printf(*state, "workload.model=%s", folder));
    const cJSON *result = run_prerun_json(
        *state, "export llama3-8b-chat " H100 " --gpus 1 " FEW " --set %s --to sglang --out %s",
        text_chars(&model), out);
    assert_true(json_number(result, "figures.0.exported") > 0);
    const char *line = started(*state, json_text(result, "files.0"), "");
    assert_contains(line, "/it's $(echo X) `echo X`\n");
    assert_contains(line, "# \"x\" --host 127.0.0.1");

    result = run_prerun_json(
        *state,
        "export llama3-8b " H100
        " --gpus 12 --set workload.global_batch=12 --set %s --to torchtitan --out %s",
        text_chars(&model), out);
    assert_close(json_number(result, "figures.0.exported"),
                 json_number(result, "figures.0.workload"), 0.1);
    assert_contains(json_text(result, "not_exported.0"), "no model of this shape");
    assert_contains(started(*state, json_text(result, "files.1"), "MASTER_ADDR=a NODE_RANK=1"),
                    "--nnodes 2 --node_rank 1 --nproc_per_node 4 --master_addr a");
}

static void an_export_replaces_no_one_elses_script(void **state) {
    const char *own = scratch_file(*state, "serve.sh", "vllm serve mine\n");
    ProgramRun run = run_prerun(
        *state, "export llama3-8b-chat " H100 " --gpus 1 " FEW " --to vllm --out $(dirname %s)",
        own);
    assert_int_equal(run.status, 2);
    assert_string_equal(read_or_fail(*state, own), "vllm serve mine\n");
    run = run_prerun(*state, "export llama3-8b " H100 " --gpus 8 --to vllm --out %s",
                     scratch_file(*state, "out", NULL));
    assert_int_equal(run.status, 2);
    assert_contains(run.err, "torchtitan");
}

static const cJSON *exported_winner(Arena *arena, const cJSON *result) {
    ProgramRun run =
        run_shell(arena, "cd $(dirname %s) && %s --json", scratch_file(arena, "here", NULL),
                  json_text(result, "export_command"));
    cJSON *exported;
    Error err;
    assert_int_equal(run.status, 0);
    assert_ok(json_parse(arena, run.out, "export", &exported, &err), &err);
    return exported;
}

static void plan_and_size_print_the_command_that_exports_their_winner(void **state) {
    const cJSON *plan =
        run_prerun_json(*state, "plan llama3-8b " H100 " --gpus 2 --top 1 --simulations 2 --set "
                                "workload.model.layers=2 --set workload.global_batch=4");
    const cJSON *exported = exported_winner(*state, plan);
    assert_string_equal(json_text(exported, "to"), "torchtitan");
    assert_close(json_number(exported, "figures.0.workload"),
                 json_number(plan, "layouts.0.step_time_s"), 1e-9);

    const cJSON *size =
        run_prerun_json(*state, "size --model gpt2 --inference --output-tokens 4 --gpu-memory 24GB "
                                "--sparse-tflops 200 --set workload.software=sglang");
    exported = exported_winner(*state, size);
    assert_string_equal(json_text(exported, "to"), "sglang");
    assert_close(json_number(exported, "figures.0.exported"),
                 json_number(size, "techniques.0.ttft_s.mean"), 0.01);
}

/* These files give a batch as accumulation steps, and the count of sharded copies for their size.
 */
static void the_winner_of_an_imported_job_is_exported_as_it_was_timed(void **state) {
    const char *const jobs[] = {
        arena_printf(*state, "%s --set workload.model=gpt2 --set workload.seq_len=128",
                     scratch_file(*state, "ds.json",
                                  "{\"train_micro_batch_size_per_gpu\": 1, \"bf16\": "
                                  "{\"enabled\": true}, \"gradient_accumulation_steps\": 4}")),
        scratch_file(*state, "job.sh",
                     "torchrun pretrain_gpt.py --num-layers 2 --hidden-size 4096 --bf16 "
                     "--num-attention-heads 32 --seq-length 512 --vocab-size 32000 "
                     "--micro-batch-size 1 --use-distributed-optimizer "
                     "--num-distributed-optimizer-instances 4\n")};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        const cJSON *plan = run_prerun_json(
            *state, "plan %s " H100 " --gpus 8 --top 1 --simulations 3 --seed 5 --scenario %s",
            jobs[i], scratch_file(*state, "day.json", "{\"jitter\": 0.1}"));
        assert_close(json_number(exported_winner(*state, plan), "figures.0.workload"),
                     json_number(plan, "layouts.0.step_time_s"), 1e-9);
    }
}

static void the_help_names_every_target(void **state) {
    const char *help = run_prerun(*state, "export --help").out;
    for (const LaunchTarget *const *target = launch_targets; *target; target++)
        assert_contains(help, (*target)->name);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(each_node_starts_its_own_servers),
        ARENA_TEST(a_users_text_stays_text),
        ARENA_TEST(an_export_replaces_no_one_elses_script),
        ARENA_TEST(plan_and_size_print_the_command_that_exports_their_winner),
        ARENA_TEST(the_winner_of_an_imported_job_is_exported_as_it_was_timed),
        ARENA_TEST(the_help_names_every_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
