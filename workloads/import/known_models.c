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

/* The words of the name's last part, each after a '-', less those that say who
 * made it or how it was tuned or stored. */
static const char *shape_words(Arena *arena, const char *name, const char **precision) {
    static const char *const passed_over[] = {
        "meta",  "nvidia",    "instruct", "chat", "it",   "base",     "hf",  "bf16", "dynamic",
        "block", "quantized", "0324",     "0528", "0905", "terminus", "exp", NULL};
    static const char *const stored[][2] = {
        {"fp8", "fp8"},   {"fp4", "fp4"},   {"nvfp4", "fp4"},  {"mxfp4", "fp4"}, {"awq", "int4"},
        {"gptq", "int4"}, {"int4", "int4"}, {"w4a16", "int4"}, {"int8", "int8"}, {"w8a8", "int8"}};
    char *path = arena_printf(arena, "%.400s", name), *last = path;
    for (char *part; (part = strtok_r(path, "/", &path));)
        last = part;
    Text words = {.arena = arena};
    for (char *word; (word = strtok_r(last, "-_", &last));) {
        bool kept = name_index(word, passed_over) < 0;
        for (size_t i = 0; i < COUNT_OF(stored); i++)
            if (names_match(word, stored[i][0])) {
                *precision = stored[i][1];
                kept = false;
            }
        if (kept)
            text_printf(&words, "-%s", word);
    }
    return text_chars(&words);
}

HubModel known_model_on_hub(Arena *arena, const char *name) {
    HubModel found = {0};
    const char *wanted = shape_words(arena, name, &found.precision), *unused;
    for (const cJSON *entry = first_entry(arena); entry && !found.model; entry = entry->next)
        for (const cJSON *hub = json_at(entry, "hub.0"); hub; hub = hub->next)
            if (strcasecmp(shape_words(arena, hub->valuestring, &unused), wanted) == 0) {
                found.model = json_at(entry, "model");
                if (!found.precision && !strcasestr(name, "bf16")) {
                    found.precision = cJSON_GetStringValue(json_at(entry, "precision"));
                    found.expert_precision =
                        cJSON_GetStringValue(json_at(entry, "expert_precision"));
                }
            }
    return found;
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
