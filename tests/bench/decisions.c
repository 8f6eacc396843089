/* `size`, `plan` and `compare --replan`, on two cores, and what four shards leave to `merge`. A
 * start-up is the CPU time of `prerun list devices`. */
#include "tests/support/timing.h"

static void measure_shards(Arena *arena, const char *sweep) {
    const char *part = scratch_file(arena, "part", NULL);
    ProgramRun shards = timed_line(
        arena, 1,
        arena_printf(arena,
                     "for i in 0 1 2 3; do prerun %s --jobs 1 --shard $i/4 > %s-$i & done; wait",
                     sweep, part));
    ProgramRun merge = timed_run(arena, 1, arena_printf(arena, "merge %s-?", part));
    print_cost(arena_printf(arena, "merge of four shards of %s", sweep), merge,
               arena_printf(arena, "%.1f%% of the whole",
                            100 * merge.cpu_s / (merge.cpu_s + shards.cpu_s)));
}

int main(void) {
    Arena *arena = arena_new();
    static const char *const questions[] = {
        "size --model llama3-8b --platform dgx-h100",
        "size --model llama3-70b --platform dgx-h100",
        "size --model gpt3-175b --platform dgx-a100 --global-batch 1536",
        "size --model gpt3-175b --platform dgx-a100 --global-batch 1536 --deadline 30d",
        "size --model llama3-8b --platform dgx-h100 --inference --rate 200 --ttft 500ms",
        "size --model llama3-405b --platform dgx-h100",
        "size --model deepseek-v3 --platform dgx-h100",
        "size --model llama3-70b --platform dgx-h100 --inference --concurrency 256 --itl 30ms",
        "size --model llama3-70b --platform dgx-h100 --inference --rate 100 --ttft 500ms --itl "
        "30ms",
        "size --model '{\"base\":\"llama3-8b\",\"layers\":1000}' --platform dgx-h100",
        "size --model layers=2000,hidden=65536,heads=512,vocab=128000 --platform dgx-h100",
        "compare examples/purchase/deepseek.json --platform gb200-nvl72 --platform dgx-b200 --gpus "
        "256 --replan",
        "plan deepseek-v3 --platform dgx-b200 --gpus 2048 --top 1",
        "plan gpt3-175b --platform dgx-h100 --gpus 4096",
    };
    double start_cpu_s = timed_run(arena, 9, "list devices").cpu_s;
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        ProgramRun run = timed_run(arena, 1, arena_printf(arena, "%s --jobs 2", questions[i]));
        print_cost(questions[i], run,
                   arena_printf(arena, "%.0f start-ups", run.cpu_s / start_cpu_s));
    }
    measure_shards(arena, "plan gpt3-175b --platform dgx-h100 --gpus 4096");
    measure_shards(
        arena,
        "compare gpt3-175b --platform dgx-h100 --gpus 4096 --vary platform.oversubscription=1,2,4");
    arena_free(arena);
    return 0;
}
