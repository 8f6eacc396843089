#include "workloads/import/import.h"

#include <string.h>

#include "base/files/known.h"
#include "base/files/text.h"
#include "base/json/yaml.h"
#include "workloads/import/kubernetes.h"
#include "workloads/import/readers.h"

enum { MAX_SETTINGS_BYTES = 1 << 20 };

static bool deepspeed_try(Arena *arena, SettingsFile file, const cJSON **workload, Error *err) {
    return !deepspeed_recognise(file.json) ||
           deepspeed_read(arena, (Source){file.json, .file = file.path}, workload, err);
}

/* A command inside another tool's YAML must not be read as a script, which would lose the flags on
 * its later lines. */
static bool refuse_other_yaml(Arena *arena, SettingsFile file, const cJSON **workload, Error *err) {
    (void)arena, (void)workload;
    const KnownFormat *format = known_format(file.path, file.text, strlen(file.text), 0);
    return !format || format->uses || format->is_generic ||
           refuse_format(format, file.path, FOR_WORKLOAD, err);
}

typedef enum { SYNTAX_TEXT, SYNTAX_JSON, SYNTAX_YAML } Syntax;

/* Tried in this order. */
static const struct {
    const char *name; /* NULL for a row that only refuses */
    Syntax syntax;
    WorkloadReader *read;
    bool may_be_large;
} formats[] = {
    {"a DeepSpeed config", SYNTAX_JSON, deepspeed_try, false},
    {"SimAI's workload text", SYNTAX_TEXT, simai_try, true},
    {"Accelerate's YAML", SYNTAX_YAML, accelerate_try, false},
    {"NeMo's YAML", SYNTAX_YAML, nemo_try, false},
    {NULL, SYNTAX_YAML, refuse_other_yaml, false},
    {"torchtitan's TOML", SYNTAX_TEXT, torchtitan_try, false},
    {"a script that starts torchtitan", SYNTAX_TEXT, torchtitan_script_try, false},
    {"a script that starts vLLM or SGLang", SYNTAX_TEXT, serving_script_try, false},
    {"Megatron-LM's arguments", SYNTAX_TEXT, megatron_try, false},
    {"a script that hands a DeepSpeed config to a trainer", SYNTAX_TEXT, trainer_try, false},
};

const char *import_format_names(Arena *arena) {
    const char *names[COUNT_OF(formats) + 1] = {0};
    for (size_t i = 0, count = 0; i < COUNT_OF(formats); i++)
        if (formats[i].name)
            names[count++] = formats[i].name;
    return names_text(arena, names);
}

bool import_megatron_table(Arena *arena, const char *path, char *text, Source *out, Error *err) {
    *out = (Source){.json = megatron_table(arena, text), .file = path};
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

bool import_apply_comments(Arena *arena, const char *text, Source *workload, Error *err) {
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

/* Any other JSON is a workload of our own, whose reader will say what is wrong with it. */
static bool parse_json(Arena *arena, const char *text, cJSON **out) {
    return (strstr(text, "zero_optimization") || strstr(text, "batch_size") ||
            strstr(text, "distributed_type")) &&
           (*out = deepspeed_parse(arena, text)) && !json_member(*out, "kind");
}

/* *out stays NULL for a text that is no YAML mapping, and is not named as one. */
static bool parse_yaml(Arena *arena, const char *path, const char *text, cJSON **out, Error *err) {
    bool is_named = text_ends_with(path, ".yaml") || text_ends_with(path, ".yml");
    cJSON *json = NULL;
    if (!yaml_to_json(arena, text, path, &json, is_named ? err : &(Error){0}))
        return !is_named;
    *out = cJSON_IsObject(json) ? json : NULL;
    return true;
}

/* Its files look like DeepSpeed's, and hold the model and the layout too. */
static bool is_for_gpt_neox(const char *text) {
    return (strstr(text, "\"pipe_parallel_size\":") || strstr(text, "\"pipe-parallel-size\":") ||
            strstr(text, "\"pos_emb\":") || strstr(text, "\"pos-emb\":"));
}

static bool read_settings(Arena *arena, const char *path, const char *text, bool may_be_yaml,
                          Source *out, Error *err) {
    bool is_json = text[strspn(text, " \t\n")] == '{', is_large = strlen(text) > MAX_SETTINGS_BYTES;
    is_json |= !is_large && deepspeed_recognise(deepspeed_parse(arena, text)); /* after a comment */
    cJSON *json = NULL;
    if (is_json && !parse_json(arena, text, &json))
        return true;
    if (may_be_yaml && !is_json && !is_large && !parse_yaml(arena, path, text, &json, err))
        return false;
    Source stated = {json_new_object(arena), .file = path};
    if (!is_json)
        import_apply_comments(arena, text, &stated,
                              &(Error){0}); /* its faults count once it is recognised */
    for (size_t i = 0; i < COUNT_OF(formats) && !out->json; i++) {
        /* JSON is YAML too, and Accelerate saves either. */
        bool suits = formats[i].syntax == SYNTAX_YAML
                         ? json != NULL
                         : is_json == (formats[i].syntax == SYNTAX_JSON);
        if (suits && (!is_large || formats[i].may_be_large) &&
            !formats[i].read(arena,
                             (SettingsFile){path, text, json, json_given(stated.json, "model")},
                             &out->json, err))
            return false;
    }
    if (out->json)
        return import_apply_comments(arena, text, out, err);
    return !is_large || (is_json && !deepspeed_recognise(json)) ||
           BAD_INPUT(err, path, NULL,
                     "is past the limit of 1 MiB for another tool's settings; keep only the "
                     "settings");
}

/* Each container is started once, so the servers of a pool are not counted. */
static bool read_manifest(Arena *arena, const char *path, const char *text, Source *out,
                          Error *err) {
    Manifest manifest;
    if (!manifest_read(arena, path, text, &manifest, err))
        return false;
    Error fault = {0};
    const char *script = text_chars(&manifest.script);
    if (!read_settings(arena, path, script, false, out, &fault))
        return BAD_INPUT(err, path, "in the commands of this Kubernetes manifest", "%s",
                         error_reason(&fault));
    if (!out->json)
        return BAD_INPUT(err, path, NULL,
                         "is a Kubernetes manifest in which no container starts vLLM, SGLang, "
                         "Megatron-LM, torchtitan or DeepSpeed; give the script or the config that "
                         "its image holds");
    cJSON *imported = json_member(out->json, "imported");
    if (!cJSON_IsArray(json_member(imported, "needs")))
        return true; /* a comment has replaced it */
    if (manifest.gpus > 0)
        json_put_number(imported, "gpus", manifest.gpus);
    if (manifest.has_copies && json_at(out->json, "prefill_pool")) {
        cJSON_DeleteItemFromObjectCaseSensitive(json_member(out->json, "prefill_pool"), "replicas");
        json_append_text(json_member(imported, "needs"), "prefill_pool.replicas");
    }
    return import_apply_comments(arena, text, out, err);
}

bool import_text(Arena *arena, const char *path, const char *text, Source *out, Error *err) {
    *out = (Source){.file = path};
    if (strlen(text) <= MAX_SETTINGS_BYTES && manifest_recognise(text))
        return read_manifest(arena, path, text, out, err);
    if (is_for_gpt_neox(text))
        return BAD_INPUT(err, path, NULL,
                         "is a config of GPT-NeoX, which prerun does not read; write the job as a "
                         "workload (docs/training.md)");
    return read_settings(arena, path, text, true, out, err);
}

bool import_recognise(Arena *arena, const char *path, Source *out, Error *err) {
    *out = (Source){.file = path};
    char *text;
    Error unread; /* the caller's own reader will say it again */
    return !file_read_text(arena, path, MAX_IMPORT_BYTES, &text, &unread) ||
           import_text(arena, path, text, out, err);
}
