/* prerun beside Calculon, on one step of GPT-3. CALCULON is the absolute path of its source tree,
 * and CALCULON_PYTHON a Python with NumPy, pandas and psutil, by default python3. Without CALCULON
 * only prerun's side is timed. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "tests/support/paths.h"
#include "tests/support/timing.h"

#define STEP "run gpt3-175b --platform dgx-h100 --gpus 4096 --json"

enum { REPEATS = 5 };

/* The layout of the preset gpt3-175b. Calculon has no fused attention, whose nearest is to
 * recompute attention alone. */
static const char execution[] =
    "{\"num_procs\":4096,\"tensor_par\":8,\"pipeline_par\":8,\"data_par\":64,\"tensor_par_net\":0,"
    "\"pipeline_par_net\":1,\"data_par_net\":1,\"batch_size\":1536,\"microbatch_size\":1,"
    "\"datatype\":\"float16\",\"fused_activation\":true,\"attention_type\":\"multihead\","
    "\"activation_recompute\":\"attn_only\",\"pipeline_interleaving\":1,\"optimizer_sharding\":"
    "true,"
    "\"tensor_par_comm_type\":\"rs_ag\",\"tensor_par_overlap\":\"none\",\"seq_par_ag_redo\":false,"
    "\"data_par_overlap\":true,\"weight_offload\":false,\"activations_offload\":false,"
    "\"optimizer_offload\":false,\"training\":true}";

static void print_side(Arena *arena, const char *name, ProgramRun run, double start_cpu_s,
                       const char *json, const char *key) {
    cJSON *result;
    Error err;
    or_exit(json_parse(arena, json, name, &result, &err), &err);
    print_cost(name, run,
               arena_printf(arena, "%.1f start-ups; predicts %.4g s", run.cpu_s / start_cpu_s,
                            json_number(result, key)));
}

static void time_calculon(Arena *arena, const char *tree, double start_cpu_s) {
    const char *python = getenv("CALCULON_PYTHON"),
               *stats = scratch_file(arena, "stats.json", NULL);
    Text line = {.arena = arena};
    text_add(&line, "cd ");
    text_add_shell_word(&line, tree);
    text_add(&line, " && PYTHONPATH=. ");
    text_add_shell_word(&line, python ? python : "python3");
    text_printf(&line, " bin/calculon llm models/gpt3-175B.json %s systems/h100_80g_nvl8.json %s",
                scratch_file(arena, "execution.json", execution), stats);
    ProgramRun run = timed_line(arena, REPEATS, text_chars(&line));
    print_side(arena, "Calculon", run, start_cpu_s, read_or_fail(arena, stats), "total_time");
}

int main(void) {
    static const char *const steps[][2] = {
        {"prerun", STEP},
        {"prerun, ECMP on random nodes",
         STEP " --set platform.routing=ecmp --set scenario.placement=random"}};
    Arena *arena = arena_new();
    const char *tree = getenv("CALCULON");
    double start_cpu_s = timed_run(arena, 9, "list devices").cpu_s;
    if (tree)
        time_calculon(arena, tree, start_cpu_s);
    else
        puts("CALCULON is not set, so there is nothing to compare with.");
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        ProgramRun run = timed_run(arena, REPEATS, steps[i][1]);
        print_side(arena, steps[i][0], run, start_cpu_s, run.out, "step_time_s");
    }
    arena_free(arena);
    return 0;
}
