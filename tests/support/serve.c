#include "tests/support/serve.h"

#include <string.h>

const char *serving_file(Arena *arena, const char *keys) {
    char *text = arena_printf(arena, "{'kind': 'serving', %s}", keys);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return scratch_file(arena, "serving.json", text);
}

const cJSON *serve(Arena *arena, const char *keys, const char *options) {
    return run_prerun_json(arena, "run %s %s", serving_file(arena, keys), options);
}
