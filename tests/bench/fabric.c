/* Wiring a fabric, loading it into SimGrid and routing over it, as one small collective does. */
#include <stdio.h>

#include "tests/support/program.h"

static bool measure(Arena *arena, int gpus, int ports) {
    ProgramRun run = run_prerun(arena,
                                "collective all-reduce --bytes 1GiB --gpus 16 --platform dgx-h100 "
                                "--set platform.nodes=%d --set platform.switch_ports=%d",
                                gpus / 8, ports);
    printf("start, wire and load %6d GPUs: %.2f CPU-s, %.0f MB\n%s", gpus, run.cpu_s,
           run.peak_bytes / 1e6, run.err);
    return run.status == 0;
}

int main(void) {
    Arena *arena = arena_new();
    bool ok = measure(arena, 16, 64) && measure(arena, 4096, 64) && measure(arena, 131072, 128);
    arena_free(arena);
    return !ok;
}
