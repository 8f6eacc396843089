#include "workloads/import/import.h"

#include <string.h>

#include "base/files/text.h"
#include "workloads/import/readers.h"

enum { MAX_WORKLOAD_BYTES = 64 << 20 };

static bool deepspeed_try(Arena *arena, SettingsFile file, const cJSON **workload, Error *err) {
    return !deepspeed_recognise(file.json) ||
           deepspeed_read(arena, (Source){file.json, .file = file.path}, workload, err);
}

static bool megatron_try(Arena *arena, SettingsFile file, const cJSON **workload, Error *err) {
    cJSON *json = megatron_arguments(arena, arena_printf(arena, "%s", file.text));
    return !megatron_recognise(json) ||
           megatron_read(arena, (Source){json, .file = file.path}, workload, err);
}

/* Tried in this order. */
static const struct {
    const char *name;
    bool is_json;
    WorkloadReader *read;
} formats[] = {
    {"a DeepSpeed config", true, deepspeed_try},
    {"torchtitan's TOML", false, torchtitan_try},
    {"Megatron-LM's arguments", false, megatron_try},
};

const char *import_format_names(Arena *arena) {
    const char *names[COUNT_OF(formats) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        names[i] = formats[i].name;
    return names_text(arena, names);
}

bool import_megatron_table(Arena *arena, const char *path, char *text, Source *out, Error *err) {
    *out = (Source){.json = megatron_arguments(arena, text), .file = path};
    return megatron_read(arena, *out, &out->json, err);
}

static bool apply_comment(Arena *arena, const char *path, int line, const char *setting,
                          cJSON *workload, Error *err) {
    const char *equals = strchr(setting, '='), *where = arena_printf(arena, "line %d", line);
    if (!equals)
        return BAD_INPUT(err, path, where, "write # prerun: workload.KEY=VALUE, as --set takes it");
    const char *key = text_trimmed(arena, arena_text(arena, setting, (size_t)(equals - setting)));
    const char *text = text_trimmed(arena, equals + 1);
    cJSON *value;
    Error fault;
    bool is_json = json_parse(arena, text, path, &value, &fault);
    if (!is_json)
        value = json_adopt(arena, cJSON_CreateString(text));
    return ((is_json || (*text != '{' && *text != '[')) &&
            json_set(workload, key, value, &fault)) ||
           BAD_INPUT(err, path, where, "%s", error_reason(&fault));
}

/* A comment such as "# prerun: workload.seq_len=4096" says what the tool has no setting for. */
static bool apply_comments(Arena *arena, const char *text, Source *workload, Error *err) {
    static const char mark[] = "prerun: workload.";
    cJSON *changed = json_clone(arena, workload->json);
    workload->json = changed;
    char *rest = arena_printf(arena, "%s", text), *line;
    for (int number = 1; (line = next_line(&rest)); number++) {
        line += strspn(line, " \t");
        const char *words = line + strspn(line, "# \t");
        if (*line == '#' && text_starts_with(words, mark) &&
            !apply_comment(arena, workload->file, number, words + strlen(mark), changed, err))
            return false;
    }
    return true;
}

static bool is_json_text(const char *text) {
    return text[strspn(text, " \t\n")] == '{';
}

bool import_text(Arena *arena, const char *path, const char *text, Source *out, Error *err) {
    *out = (Source){.file = path};
    cJSON *json = NULL;
    Error unread; /* the caller's own reader will say what is wrong with it */
    if (is_json_text(text) && !json_parse(arena, text, path, &json, &unread))
        return true;
    for (size_t i = 0; i < COUNT_OF(formats) && !out->json; i++)
        if (formats[i].is_json == (json != NULL) &&
            !formats[i].read(arena, (SettingsFile){path, text, json}, &out->json, err))
            return false;
    return !out->json || apply_comments(arena, text, out, err);
}

/* A file past the limit may still be a workload of another kind, with a higher one. */
static bool looks_like_settings(Arena *arena, const char *path) {
    char *text;
    cJSON *json;
    Error unread;
    if (!file_read_text(arena, path, MAX_WORKLOAD_BYTES, &text, &unread))
        return false;
    if (!is_json_text(text))
        return true;
    return (strstr(text, "zero_optimization") || strstr(text, "batch_size")) &&
           json_parse(arena, text, path, &json, &unread) && deepspeed_recognise(json);
}

bool import_recognise(Arena *arena, const char *path, Source *out, Error *err) {
    *out = (Source){.file = path};
    char *text;
    Error unread;
    if (file_read_text(arena, path, MAX_SETTINGS_BYTES, &text, &unread))
        return import_text(arena, path, text, out, err);
    return !looks_like_settings(arena, path) ||
           BAD_INPUT(err, path, NULL,
                     "is past the limit of 1 MiB for another tool's settings; keep only the "
                     "settings");
}
