/* The heaviest routing there is: every pair of nodes, hashed onto its own paths. */
#include <stdio.h>

#include "tests/support/program.h"

static bool measure(Arena *arena, int queue_pairs) {
    ProgramRun run =
        run_prerun(arena,
                   "collective all-to-all --bytes 1GiB --platform dgx-h100 --gpus 2048 "
                   "--set platform.routing=ecmp --set platform.queue_pairs=%d",
                   queue_pairs);
    printf("all-to-all, 2048 GPUs, ECMP, %2d queue pairs: %.2f CPU-s, %.0f MB (target: 10 s, 1000 "
           "MB)\n%s",
           queue_pairs, run.cpu_s, run.peak_bytes / 1e6, run.err);
    return run.status == 0;
}

int main(void) {
    Arena *arena = arena_new();
    bool ok = measure(arena, 1) && measure(arena, 16);
    arena_free(arena);
    return !ok;
}
