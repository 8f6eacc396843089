#include "run/changes.h"

void set_number(cJSON *set, const char *key, double value) {
    json_put(set, key, cJSON_CreateNumber(value));
}

void set_text(cJSON *set, const char *key, const char *value) {
    json_put(set, key, cJSON_CreateString(value));
}

void set_flag(cJSON *set, const char *key, bool value) {
    json_put(set, key, cJSON_CreateBool(value));
}

void set_absent(cJSON *set, const char *key) {
    set_text(set, key, "null");
}

void set_merge(cJSON *set, const cJSON *more) {
    const cJSON *item;
    cJSON_ArrayForEach (item, more) {
        json_add_copy(set, item->string, item);
    }
}

bool case_with(Arena *arena, const Case *base, const cJSON *set, Case *out, Error *err) {
    *out = *base;
    const cJSON *item;
    cJSON_ArrayForEach (item, set) {
        const char *value = json_as_text(arena, item);
        if (!case_set(arena, out, item->string, value, err))
            return false;
    }
    return true;
}
