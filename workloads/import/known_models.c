#include "workloads/import/known_models.h"

#include <assert.h>
#include <string.h>

#include "base/embedded.h"

static const cJSON *first_entry(Arena *arena) {
    const char *path = "workloads/import/assets/known-models.json";
    cJSON *json;
    Error err;
    bool parsed = json_parse(arena, embedded_text(path), path, &json, &err);
    assert(parsed);
    return json_at(json, "models.0");
}

const cJSON *known_model_of_flavor(Arena *arena, const char *name, const char *flavor) {
    const char *wanted = arena_printf(arena, "%s %s", name, flavor);
    for (const cJSON *entry = first_entry(arena); entry; entry = entry->next)
        if (names_match(json_text(entry, "torchtitan"), wanted))
            return json_at(entry, "model");
    return NULL;
}

/* Layers may be listed in a pattern or counted, so what they add up to is compared. */
static bool have_one_shape(const Model *a, const Model *b) {
    enum { LONG_SEQUENCE = 1 << 20 };
    return a->layers == b->layers && a->hidden == b->hidden && a->heads == b->heads &&
           a->vocab == b->vocab && a->encoder_only == b->encoder_only &&
           a->parallel_block == b->parallel_block && model_parameters(a) == model_parameters(b) &&
           model_active_parameters(a) == model_active_parameters(b) &&
           model_flops_per_token(a, LONG_SEQUENCE).attention ==
               model_flops_per_token(b, LONG_SEQUENCE).attention;
}

ModelNames known_model_names(Arena *arena, const Model *model) {
    for (const cJSON *entry = first_entry(arena); entry; entry = entry->next) {
        Model known;
        Error err;
        bool parsed = model_parse(arena, (Source){.json = json_at(entry, "model")}, &known, &err);
        assert(parsed);
        if (!have_one_shape(&known, model))
            continue;
        const char *titan = json_text(entry, "torchtitan"), *space = strchr(titan, ' ');
        return (ModelNames){cJSON_GetStringValue(json_at(entry, "hub.0")),
                            space ? arena_text(arena, titan, (size_t)(space - titan)) : NULL,
                            space ? space + 1 : NULL};
    }
    return (ModelNames){0};
}
