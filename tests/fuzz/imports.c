/* Other tools' settings and launch scripts, as workloads. */
#include "tests/fuzz/support/harness.h"
#include "workloads/import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena *arena = arena_new();
    Source workload;
    Error err;
    if (import_text(arena, "/nonexistent/settings", arena_text(arena, (const char *)data, size),
                    &workload, &err) &&
        workload.json)
        import_complete(arena, &workload, 16, &(TextList){0}, &err);
    arena_free(arena);
    return 0;
}
