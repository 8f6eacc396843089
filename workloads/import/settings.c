#include "workloads/import/settings.h"

#include <math.h>
#include <string.h>

#include "base/units.h"
#include "workloads/import/scripts/arguments.h"

enum { MAX_UNKNOWN_KEYS = 40 };

const cJSON *setting_take(Draft *draft, const char *path) {
    const char *dot = strrchr(path, '.');
    cJSON *parent = dot ? (cJSON *)json_given(draft->settings,
                                              arena_text(draft->arena, path, (size_t)(dot - path)))
                        : draft->settings;
    cJSON *value = json_member(parent, dot ? dot + 1 : path);
    if (value)
        json_adopt(draft->arena, cJSON_DetachItemViaPointer(parent, value));
    return cJSON_IsNull(value) ? NULL : value;
}

void setting_replace(Draft *draft, const char *old_path, const char *path) {
    const cJSON *value = setting_take(draft, old_path);
    Error err;
    if (value && !json_set(draft->settings, path, value, &err))
        draft_refuse(draft, path, "%s", error_reason(&err));
}

void setting_rename(Draft *draft, const char *old_path, const char *path) {
    if (!json_given(draft->settings, path))
        setting_replace(draft, old_path, path);
}

static const char *written(Arena *arena, const cJSON *value) {
    return cJSON_IsString(value) ? text_trimmed(arena, value->valuestring)
                                 : json_print(arena, value, false);
}

double setting_number(Draft *draft, const char *path, double fallback) {
    const cJSON *value = setting_take(draft, path);
    if (!value)
        return fallback;
    double number;
    const char *text = written(draft->arena, value), *rest = number_scan(text, &number);
    if (rest && !*rest)
        return number;
    draft_refuse(draft, path, "\"%.60s\" is not a number; write one", text);
    return fallback;
}

double setting_count(Draft *draft, const char *path, double min, double fallback) {
    double count = setting_number(draft, path, NAN);
    if (count >= min && count <= 1e15 && count == floor(count))
        return count;
    if (!isnan(count))
        draft_refuse(draft, path, "%g will not do; give a whole number from %g to 10^15", count,
                     min);
    return fallback;
}

bool setting_switch(Draft *draft, const char *path, bool fallback) {
    static const char *const names[] = {"false", "true", "no", "yes", "0", "1", NULL};
    const cJSON *value = setting_take(draft, path);
    int index = value ? name_index(written(draft->arena, value), names) : fallback;
    if (index < 0)
        draft_refuse(draft, path, "give true or false");
    return index % 2 == 1;
}

const char *setting_text(Draft *draft, const char *path, const char *fallback) {
    const cJSON *value = setting_take(draft, path);
    return value ? written(draft->arena, value) : fallback;
}

int setting_choice(Draft *draft, const char *path, const char *const *names, int fallback) {
    const char *text = setting_text(draft, path, NULL);
    int index = text ? name_index(text, names) : fallback;
    if (!text || index >= 0)
        return index;
    draft_refuse(draft, path, "\"%.60s\" is unknown; choose %s", text,
                 names_text(draft->arena, names));
    return fallback;
}

bool setting_is_open(Draft *draft, const char *path, const char *key) {
    const char *text = cJSON_GetStringValue(json_given(draft->settings, path));
    if (!text || (strcmp(text, "???") != 0 && !strchr(text, '$') && !names_match(text, "auto")))
        return false;
    setting_take(draft, path);
    draft_need(draft, key);
    return true;
}

double setting_carry(Draft *draft, const char *path, const char *key) {
    double count = setting_is_open(draft, path, key) ? 0 : setting_count(draft, path, 1, 0);
    if (count > 0)
        draft_number(draft, key, count);
    return count;
}

double setting_carry_needed(Draft *draft, const char *path, const char *key) {
    if (!json_given(draft->settings, path))
        draft_need(draft, key);
    return setting_carry(draft, path, key);
}

bool setting_in_force(const cJSON *value, const char *usual) {
    if (!value || cJSON_IsNull(value))
        return false;
    Arena *scratch = arena_new();
    const char *text = written(scratch, value);
    static const char *const blanks[] = {"false", "0", "", "[]", "{}", "none", NULL};
    bool in_force = usual ? !names_match(text, usual) : name_index(text, blanks) < 0;
    arena_free(scratch);
    return in_force;
}

void settings_warn(Draft *draft, const Caveat *caveats, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const cJSON *value = setting_take(draft, caveats[i].path);
        if (setting_in_force(value, caveats[i].usual))
            json_append_text(draft->assumed, "%s (%.60s) is not simulated: %s.", caveats[i].path,
                             written(draft->arena, value), caveats[i].words);
    }
}

static void list_unread(Draft *draft, const cJSON *object, const char *prefix, const char *harmless,
                        TextList *unknown) {
    for (const cJSON *item = object->child; item; item = item->next) {
        const char *path = arena_printf(draft->arena, "%.400s%.200s", prefix, item->string);
        if (cJSON_IsObject(item))
            list_unread(draft, item, arena_printf(draft->arena, "%s.", path), harmless, unknown);
        else if (unknown->count < MAX_UNKNOWN_KEYS && !name_is_among(path, harmless) &&
                 setting_in_force(item, NULL))
            *LIST_PUSH(draft->arena, unknown) = path;
        else if (!cJSON_IsNull(item))
            json_append_text(draft->ignored, "%s", path);
    }
}

bool settings_finish(Draft *draft, const char *harmless, const cJSON **workload) {
    TextList unknown = {0};
    list_unread(draft, draft->settings, "", harmless, &unknown);
    if (unknown.count > 0) {
        *LIST_PUSH(draft->arena, &unknown) = NULL;
        json_append_text(draft->assumed, "The step is simulated without %s, which may change it.",
                         names_text(draft->arena, unknown.items));
    }
    *workload = draft->workload;
    return !draft->failed;
}
