/* Wiring a fabric and routing over it, as one small collective does. */
#include "tests/support/timing.h"

int main(void) {
    Arena *arena = arena_new();
    static const struct {
        int gpus, ports;
    } sizes[] = {{16, 64}, {4096, 64}, {131072, 128}, {1048576, 256}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        measure_once(
            arena, arena_printf(arena, "start and wire %d GPUs", sizes[i].gpus),
            arena_printf(arena,
                         "collective all-reduce --bytes 1GiB --gpus 16 --platform dgx-h100 "
                         "--set platform.nodes=%d --set platform.switch_ports=%d",
                         sizes[i].gpus / 8, sizes[i].ports));
    arena_free(arena);
    return 0;
}
