#include "tests/fuzz/support/harness.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void close_descriptor(void *descriptor) {
    close(*(int *)descriptor);
}

const char *harness_file(Arena *arena, const uint8_t *data, size_t size) {
    int *descriptor = ARENA_NEW(arena, int);
    *descriptor = memfd_create("input", MFD_CLOEXEC);
    if (*descriptor < 0 || write(*descriptor, data, size) != (ssize_t)size)
        abort();
    arena_defer(arena, close_descriptor, descriptor);
    return arena_printf(arena, "/proc/self/fd/%d", *descriptor);
}

Source harness_json(Arena *arena, const uint8_t *data, size_t size) {
    cJSON *json;
    Error err;
    bool parsed =
        json_parse(arena, arena_text(arena, (const char *)data, size), "input", &json, &err);
    return (Source){.json = parsed ? json : NULL, .file = "/nonexistent/input.json"};
}
