/* The main job: the scaling report of GPT-3 175B from 512 to 4096 GPUs. */
#include <stdio.h>

#include "tests/support/program.h"

int main(void) {
    Arena *arena = arena_new();
    ProgramRun run =
        run_prerun(arena, "scale gpt3-175b --platform dgx-h100 --gpus 512,1024,2048,4096 --jobs 2");
    printf("scale, gpt3-175b, 512 to 4096 GPUs: %.1f s on two cores, %.1f CPU-s, %.0f MB (target: "
           "10 s)\n%s",
           run.wall_s, run.cpu_s, run.peak_bytes / 1e6, run.err);
    arena_free(arena);
    return run.status;
}
