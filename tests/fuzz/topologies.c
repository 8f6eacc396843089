/* Other tools' topology files, wired and routed. */
#include "platforms/bisection.h"
#include "tests/fuzz/support/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { MOST_NODES = 256 };
    Arena *arena = arena_new();
    cJSON *json = json_new_object(arena);
    json_add_text(json, "import", "%s", harness_file(arena, data, size));
    json_add_text(json, "device", "h100-80gb");
    json_add_text(json, "nic_bandwidth", "400Gbps");
    Platform platform;
    Fabric fabric;
    Error err;
    if (platform_parse(arena, (Source){.json = json}, &platform, &err) &&
        platform.nodes <= MOST_NODES && fabric_build(arena, &platform, 1, &fabric, &err) &&
        !fabric_is_foreign(&fabric))
        fabric_bisection_bytes_per_s(&fabric);
    arena_free(arena);
    return 0;
}
