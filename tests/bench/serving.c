/* Many requests on one replica, and a large fleet with separate pools at 70% of its capacity. */
#include <stdio.h>

#include "tests/support/program.h"

static bool measure(Arena *arena, const char *name, const char *arguments, double target_s) {
    ProgramRun run = run_prerun(arena, "run %s --platform dgx-h100", arguments);
    printf("serving, %s: %.2f CPU-s, %.0f MB (target: %.0f s)\n%s", name, run.cpu_s,
           run.peak_bytes / 1e6, target_s, run.err);
    return run.status == 0;
}

int main(void) {
    Arena *arena = arena_new();
    bool ok = measure(arena, "100,000 requests on one replica",
                      "llama3-8b-chat --gpus 1 --set workload.requests.count=100000", 5) &&
              measure(arena, "ten minutes of 4096 GPUs in two pools, 1.8 million requests",
                      "examples/serving-pools.json --gpus 4096 --set "
                      "workload.requests.rate_per_s=3000 --set workload.requests.duration=600s",
                      60);
    arena_free(arena);
    return !ok;
}
