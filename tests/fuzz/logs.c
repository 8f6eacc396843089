/* The files that other programs write: measurements, request traces and launch settings. */
#include "analysis/measurements/formats.h"
#include "tests/fuzz/support/harness.h"
#include "workloads/import/import.h"
#include "workloads/serving/requests.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena *arena = arena_new();
    const char *path = harness_file(arena, data, size);
    Error err;
    nccl_log_read(arena, path, &(NcclLog){0}, &err);
    measurements_read(
        &(Measurements){arena, path, &training_kind, .result = result_new(arena), .gpus = 8}, &err);
    measurements_read(&(Measurements){arena, path, &serving_kind, .result = result_new(arena)},
                      &err);
    request_trace_read(arena, path, &(RequestTrace){0}, &err);
    Source workload = {0};
    if (import_recognise(arena, path, &workload, &err) && workload.json)
        import_complete(arena, &workload, 64, &(TextList){0}, &err);
    arena_free(arena);
    return 0;
}
