/* `size` and `plan`, on two cores. */
#include <stdio.h>

#include "tests/support/program.h"

int main(void) {
    static const struct {
        const char *line;
        double target_s;
    } questions[] = {
        {"size --model llama3-8b --platform dgx-h100", 2},
        {"size --model llama3-70b --platform dgx-h100", 2},
        {"size --model gpt3-175b --platform dgx-a100 --global-batch 1536", 2},
        {"size --model gpt3-175b --platform dgx-a100 --global-batch 1536 --deadline 30d", 2},
        {"size --model llama3-8b --platform dgx-h100 --inference --rate 200 --ttft 500ms", 2},
        {"size --model llama3-405b --platform dgx-h100", 2},
        {"size --model deepseek-v3 --platform dgx-h100", 2},
        {"size --model llama3-70b --platform dgx-h100 --inference --concurrency 256 --itl 30ms", 2},
        {"plan gpt3-175b --platform dgx-h100 --gpus 4096", 60},
    };
    Arena *arena = arena_new();
    int failures = 0;
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        ProgramRun run = run_prerun(arena, "%s --jobs 2", questions[i].line);
        printf("%s: %.2f s, %.2f CPU-s, %.0f MB (target: %.0f s)\n%s", questions[i].line,
               run.wall_s, run.cpu_s, run.peak_bytes / 1e6, questions[i].target_s, run.err);
        failures += run.status != 0;
    }
    arena_free(arena);
    return failures > 0;
}
