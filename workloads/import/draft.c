#include "workloads/import/draft.h"

#include <assert.h>
#include <string.h>

Draft draft_start(Arena *arena, Source settings, const char *tool, const char *software,
                  Error *err) {
    Draft draft = {.arena = arena, .file = settings.file, .err = err};
    draft.settings = json_clone(arena, settings.json);
    draft.workload = json_new_object(arena);
    draft_text(&draft, "kind", "training");
    draft.imported = cJSON_AddObjectToObject(draft.workload, "imported");
    cJSON_AddStringToObject(draft.imported, "from", tool);
    draft.ignored = cJSON_AddArrayToObject(draft.imported, "ignored");
    draft.assumed = cJSON_AddArrayToObject(draft.imported, "assumed");
    draft.needs = cJSON_AddArrayToObject(draft.imported, "needs");
    if (software)
        draft_text(&draft, "software.base", software);
    return draft;
}

static void put(Draft *draft, const char *path, cJSON *value) {
    Error err;
    bool placed = json_set(draft->workload, path, json_adopt(draft->arena, value), &err);
    assert(placed);
}

void draft_number(Draft *draft, const char *path, double value) {
    put(draft, path, cJSON_CreateNumber(value));
}

void draft_text(Draft *draft, const char *path, const char *text) {
    put(draft, path, cJSON_CreateString(text));
}

void draft_flag(Draft *draft, const char *path, bool value) {
    put(draft, path, cJSON_CreateBool(value));
}

void draft_drop(Draft *draft, const char *path) {
    const char *dot = strrchr(path, '.');
    const cJSON *parent =
        dot ? json_at(draft->workload, arena_text(draft->arena, path, (size_t)(dot - path)))
            : draft->workload;
    cJSON_DeleteItemFromObjectCaseSensitive((cJSON *)parent, dot ? dot + 1 : path);
}

void draft_refuse(Draft *draft, const char *where, const char *format, ...) {
    if (draft->failed)
        return;
    va_list args;
    va_start(args, format);
    error_write(draft->err, STATUS_BAD_INPUT, draft->file, where, "%s",
                arena_vprintf(draft->arena, format, args));
    va_end(args);
    draft->failed = true;
}

bool draft_is_needed(const Draft *draft, const char *key) {
    const cJSON *need;
    cJSON_ArrayForEach (need, draft->needs)
        if (strcmp(need->valuestring, key) == 0)
            return true;
    return false;
}

void draft_need(Draft *draft, const char *key) {
    if (!draft_is_needed(draft, key))
        json_append_text(draft->needs, "%s", key);
}

void draft_forget_met_needs(Draft *draft) {
    for (cJSON *need = draft->needs->child, *next; need; need = next) {
        next = need->next;
        if (json_given(draft->workload, need->valuestring))
            cJSON_Delete(cJSON_DetachItemViaPointer(draft->needs, need));
    }
}

static void fill_gaps(cJSON *own, const cJSON *other) {
    for (const cJSON *item = other->child; item; item = item->next) {
        cJSON *kept = cJSON_GetObjectItemCaseSensitive(own, item->string);
        if (!kept)
            json_add_copy(own, item->string, item);
        else if (cJSON_IsObject(kept) && cJSON_IsObject(item))
            fill_gaps(kept, item);
    }
}

void draft_lay_over(Draft *draft, const cJSON *other) {
    cJSON *rest = json_clone(draft->arena, other);
    const cJSON *item;
    cJSON_ArrayForEach (item, draft->needs) {
        const char *dot = strchr(item->valuestring, '.');
        cJSON *parent = dot ? json_member(rest, arena_text(draft->arena, item->valuestring,
                                                           (size_t)(dot - item->valuestring)))
                            : rest;
        cJSON_DeleteItemFromObjectCaseSensitive(parent, dot ? dot + 1 : item->valuestring);
    }
    fill_gaps(draft->workload, rest);
    cJSON_ArrayForEach (item, json_at(other, "imported.needs"))
        draft_need(draft, item->valuestring);
    cJSON_ArrayForEach (item, json_at(other, "imported.assumed"))
        json_append_text(draft->assumed, "%s", item->valuestring);
}
