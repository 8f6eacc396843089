#include "run/case.h"

#include <string.h>

#include "base/json/python.h"
#include "base/random.h"
#include "base/text.h"
#include "run/migration.h"

static const char *const input_names[] = {"workload", "platform", "scenario", "calibration", NULL};

bool case_set_json(Arena *arena, Case *c, const char *key, const cJSON *value, Error *err) {
    Source *inputs[] = {&c->workload, &c->platform, &c->scenario, &c->calibration};
    const char *dot = strchr(key, '.');
    int index = dot ? name_index(arena_text(arena, key, (size_t)(dot - key)), input_names) : -1;
    if (index < 0 || !dot[1])
        return BAD_INPUT(err, "--set", key,
                         "a key starts with %s and a dot, as in workload.parallel.tp",
                         names_text(arena, input_names));
    Source *input = inputs[index];
    /* First, or a new network_latency would pass for a saved one, and change the hop delay too. */
    if (input == &c->calibration)
        *input = migrate_calibration(arena, *input);
    cJSON *changed = input->json ? json_clone(arena, input->json) : json_new_object(arena);
    if (!json_set(changed, dot + 1, value, err))
        return false;
    if (!input->json)
        *input = (Source){.file = "--set", .key = input_names[index]};
    input->json = changed;
    return true;
}

bool case_set(Arena *arena, Case *c, const char *key, const char *value, Error *err) {
    cJSON *json;
    bool may_hold_config = names_match(key, "workload.model");
    if ((may_hold_config ? json_parse_python : json_parse)(
            arena, value, arena_printf(arena, "--set %s", key), &json, err))
        return case_set_json(arena, c, key, json, err);
    if (value[0] == '{' || value[0] == '[')
        return false;
    return case_set_json(arena, c, key, json_adopt(arena, cJSON_CreateString(value)), err);
}

bool case_set_number(Arena *arena, Case *c, const char *key, double value, Error *err) {
    return case_set_json(arena, c, key, json_adopt(arena, cJSON_CreateNumber(value)), err);
}

static uint64_t json_digest(uint64_t key, const cJSON *json) {
    Arena *scratch = arena_new();
    key = random_mix_text(key, json ? json_print(scratch, json, false) : "");
    arena_free(scratch);
    return key;
}

uint64_t source_digest(uint64_t key, Source source) {
    key = random_mix_text(json_digest(key, source.json), source.file ? source.file : "");
    return random_mix_text(key, source.key ? source.key : "");
}

uint64_t case_digest(const Case *c) {
    const Source inputs[] = {c->workload, c->platform, c->scenario, c->calibration};
    uint64_t key = c->seed;
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        key = source_digest(key, inputs[i]);
    double settings[] = {c->gpus,     c->detail_rank, c->ignore_memory, c->skip_blame,
                         c->timeline, c->most_work,   c->cut_failure};
    return random_mix_bytes(key, settings, sizeof settings);
}
