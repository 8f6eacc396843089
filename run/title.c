#include "run/title.h"

const char *workload_title(Arena *arena, Source workload) {
    const char *const paths[] = {"path", "model", "model.name", "model.base"};
    const char *name = workload.file;
    for (size_t i = 0; i < COUNT_OF(paths) && !name; i++)
        name = cJSON_GetStringValue(json_given(workload.json, paths[i]));
    const char *kind = cJSON_GetStringValue(json_given(workload.json, "kind"));
    return name ? name : arena_printf(arena, "A %s job", kind ? kind : "training");
}
