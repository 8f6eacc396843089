#include "base/json/presets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/embedded.h"
#include "base/files/known.h"
#include "base/files/text.h"
#include "base/json/python.h"

enum { MAX_BASES = 16, MAX_KEYS = 1000, LONGEST_NAME = 127 };

const char *const preset_kinds[] = {"workloads", "models",   "platforms",
                                    "devices",   "software", NULL};

/* Whether the file is a preset of this kind; if so, writes its name. */
static bool name_of(const EmbeddedFile *file, const char *kind, char name[LONGEST_NAME + 1]) {
    const char *folder = strstr(file->path, "/presets/");
    if (!folder || !text_ends_with(folder, ".json"))
        return false;
    folder += strlen("/presets/");
    size_t kind_length = strlen(kind);
    if (strncmp(folder, kind, kind_length) != 0 || folder[kind_length] != '/')
        return false;
    const char *start = folder + kind_length + 1;
    snprintf(name, LONGEST_NAME + 1, "%.*s", (int)(strlen(start) - strlen(".json")), start);
    return true;
}

TextList preset_names(Arena *arena, const char *kind) {
    TextList names = {0};
    char name[LONGEST_NAME + 1];
    for (const EmbeddedFile *file = embedded_files; file->path; file++)
        if (name_of(file, kind, name))
            *LIST_PUSH(arena, &names) = arena_printf(arena, "%s", name);
    *LIST_PUSH(arena, &names) = NULL;
    names.count--;
    texts_sort(names);
    return names;
}

const char *preset_text(const char *kind, const char *name) {
    char known[LONGEST_NAME + 1];
    for (const EmbeddedFile *file = embedded_files; file->path; file++)
        if (name_of(file, kind, known) && names_match(known, name))
            return file->text;
    return NULL;
}

static const char *how_to_describe(const char *kind) {
    if (strcmp(kind, "devices") != 0 && strcmp(kind, "platforms") != 0)
        return "";
    return ".\nFor a GPU that `prerun list devices` lacks, give --platform a file with its memory, "
           "its memory bandwidth and its dense 16-bit TFLOP/s: {\"device\": {\"memory\": "
           "\"96GiB\", \"memory_bandwidth\": \"4TB/s\", \"tflops\": 989}}";
}

/* A device's name may stand for a platform. */
static const char *nearest_preset(Arena *arena, const char *kind, const char *name) {
    const char *own = nearest_name(name, preset_names(arena, kind).items);
    if (strcmp(kind, "platforms") != 0)
        return own;
    const char *device = nearest_name(name, preset_names(arena, "devices").items);
    return nearest_name(name, (const char *const[]){own, device, NULL});
}

static FileUse use_of(const char *kind) {
    static const FileUse uses[] = {FOR_WORKLOAD, FOR_MODEL, FOR_PLATFORM, FOR_DEVICE, FOR_SOFTWARE};
    int index = name_index(kind, preset_kinds);
    return index < 0 ? 0 : uses[index];
}

/* NULL when no preset has the name. */
static const char *kind_of_preset(const char *name) {
    const char *const *kind = preset_kinds;
    while (*kind && !preset_text(*kind, name))
        kind++;
    return *kind;
}

static bool load_named(Arena *arena, const char *kind, Source reference, Source *out, Error *err) {
    const char *name = text_trimmed(arena, reference.json->valuestring);
    const char *text = preset_text(kind, name);
    const char *path = path_beside(arena, reference.file, name);
    TextList names = preset_names(arena, kind);
    cJSON *json = NULL;
    if (text) {
        path = names.items[name_index(name, names.items)];
        if (!json_parse(arena, text, path, &json, err))
            return false;
    } else if (*name && path_exists(path)) {
        bool may_hold_config = use_of(kind) & (FOR_MODEL | FOR_WORKLOAD);
        if (!file_suits_as_json(path, use_of(kind), err) ||
            !(may_hold_config ? json_read_python : json_read)(arena, path, &json, err))
            return false;
    } else if (names.count == 0) {
        return BAD_SOURCE(err, reference, "there is no file %s; check the path", path);
    } else if (strchr(name, '/') || text_ends_with(name, ".json")) {
        return BAD_SOURCE(err, reference,
                          "there is no file %s; check the path, or see `prerun list %s`", path,
                          kind);
    } else if (kind_of_preset(name)) {
        return BAD_SOURCE(
            err, reference,
            "\"%.100s\" is one of the %s, not of the %s; did you mean \"%s\"? See `prerun list %s`",
            name, kind_of_preset(name), kind, nearest_preset(arena, kind, name), kind);
    } else {
        const char *nearest = nearest_preset(arena, kind, name);
        return BAD_SOURCE(err, reference,
                          "\"%.100s\" is neither a preset nor a file; did you mean \"%s\"? See "
                          "`prerun list %s`%s",
                          name, nearest, kind, how_to_describe(kind));
    }
    *out = (Source){.json = json, .file = path};
    return cJSON_IsObject(json) || BAD_SOURCE(err, *out, "must hold a JSON object, in braces");
}

/* A merged object has one file, so text that names a file beside the base is made absolute. */
static void anchor_paths(Arena *arena, cJSON *json, const char *file) {
    static const char *const notes[] = {"name", "description", "sources", "kind", NULL};
    static const char *const folders[] = {"model", "trace", "import", "path", "base", NULL};
    for (cJSON *child = json->child; child; child = child->next) {
        const char *key = child->string ? child->string : "";
        if (name_index(key, notes) >= 0)
            continue;
        anchor_paths(arena, child, file);
        const char *text = cJSON_GetStringValue(child);
        if (!text || !*text || !(strpbrk(text, "./") || name_index(key, folders) >= 0))
            continue;
        const char *path = path_beside(arena, file, text);
        if (!kind_of_preset(text) && path_exists(path))
            cJSON_SetValuestring(child, path_absolute(arena, path));
    }
}

/* Merging is quadratic in an object's keys. */
static bool has_too_many_keys(const cJSON *json) {
    if (!cJSON_IsObject(json))
        return false;
    bool too_many = cJSON_GetArraySize(json) > MAX_KEYS;
    for (const cJSON *member = json->child; member && !too_many; member = member->next)
        too_many = has_too_many_keys(member);
    return too_many;
}

static void lay_over(cJSON *under, const cJSON *over) {
    for (const cJSON *member = over->child; member; member = member->next) {
        cJSON *below = json_member(under, member->string);
        if (cJSON_IsObject(below) && cJSON_IsObject(member) && !json_member(member, "base"))
            lay_over(below, member);
        else
            json_add_copy(under, member->string, member);
    }
}

static bool resolve(Arena *arena, const char *kind, Source reference, int depth, Source *out,
                    Error *err) {
    if (!reference.json)
        return BAD_SOURCE(err, reference, "is missing; name a file or one of `prerun list %s`",
                          kind);
    if (cJSON_IsString(reference.json) && !load_named(arena, kind, reference, &reference, err))
        return false;
    if (!cJSON_IsObject(reference.json) && preset_names(arena, kind).count == 0)
        return BAD_SOURCE(err, reference, "must be an object or a file");
    if (!cJSON_IsObject(reference.json))
        return BAD_SOURCE(err, reference,
                          "must be an object, a file or a name from `prerun list %s`", kind);
    Source base = source_member(arena, reference, "base");
    *out = reference;
    if (!base.json)
        return true;
    if (depth == MAX_BASES)
        return BAD_SOURCE(err, base,
                          "leads back to itself, or through more than %d files; end the "
                          "chain at a preset or a complete file",
                          MAX_BASES);
    if (!resolve(arena, kind, base, depth + 1, &base, err))
        return false;
    if (has_too_many_keys(reference.json) || has_too_many_keys(base.json))
        return BAD_SOURCE(err, reference,
                          "an object has more than the limit of %d keys; remove some", MAX_KEYS);
    cJSON *merged = json_clone(arena, base.json);
    if (base.file && strchr(base.file, '/'))
        anchor_paths(arena, merged, base.file);
    lay_over(merged, reference.json);
    cJSON_Delete(cJSON_DetachItemViaPointer(merged, json_member(merged, "base")));
    out->json = merged;
    return true;
}

Source preset_reference(Arena *arena, const char *name) {
    return (Source){.json = json_adopt(arena, cJSON_CreateString(name))};
}

bool preset_resolve(Arena *arena, const char *kind, Source reference, Source *out, Error *err) {
    return resolve(arena, kind, reference, 0, out, err);
}
