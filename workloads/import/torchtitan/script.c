/* A script that starts torchtitan: its TOML, with the keys that the command line changes. */
#include <string.h>

#include "base/files/path.h"
#include "base/json/toml.h"
#include "workloads/import/scripts/launcher.h"
#include "workloads/import/torchtitan/parts.h"

/* The index of the word after the program; 0 when the command starts another. */
static size_t after_program(ShellWords words) {
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i].text;
        if (strcmp(word, "torchtitan.train") == 0 || text_ends_with(word, "torchtitan/train.py") ||
            strcmp(path_name(word), "run_train.sh") == 0)
            return i + 1;
    }
    return 0;
}

/* --table.key VALUE, --table.key=VALUE, and the switches --table.key and --table.no_key. */
static cJSON *read_flags(Arena *arena, ShellWords words, size_t first) {
    cJSON *flags = json_new_object(arena);
    for (size_t i = first; i < words.count; i++) {
        if (!text_starts_with(words.items[i].text, "--"))
            continue;
        char *value = arena_printf(arena, "%s", words.items[i].text + strlen("--")),
             *key = strsep(&value, "=");
        bool is_settled = words.items[i].doubt != SHELL_PERHAPS;
        bool is_list = text_ends_with(key, "components") || text_ends_with(key, "converters") ||
                       text_ends_with(key, "fqns");
        while ((!value || is_list) && i + 1 < words.count &&
               !text_starts_with(words.items[i + 1].text, "--")) {
            value = arena_printf(arena, "%.1000s%s%s", value ? value : "", value ? "," : "",
                                 words.items[++i].text);
            is_settled &= words.items[i].doubt != SHELL_PERHAPS;
        }
        for (char *dash = key; (dash = strchr(dash, '-'));)
            *dash = '_';
        char *name = strrchr(key, '.');
        bool is_off = !value && name && text_starts_with(name, ".no_");
        if (is_off)
            memmove(name + 1, name + strlen(".no_"), strlen(name + strlen(".no_")) + 1);
        json_add_text(flags, key, "%s",
                      !is_settled ? "$?"
                      : value     ? value
                      : is_off    ? "false"
                                  : "true");
    }
    return flags;
}

static bool read_launch(Arena *arena, SettingsFile file, const ShellCommand *command, size_t first,
                        TextList notes, const cJSON **workload, Error *err) {
    cJSON *flags = read_flags(arena, command->words, first), *config;
    const char *line = arena_printf(arena, "line %d", command->line);
    const char *path = cJSON_GetStringValue(json_member(flags, "job.config_file"));
    path = path ? path : shell_environment(command, "CONFIG_FILE").text;
    if (!path)
        return BAD_INPUT(err, command->file, line,
                         "starts torchtitan without a TOML file, and a job that is configured in "
                         "Python is not read; write it as a workload (docs/training.md)");
    const char *text = shell_file_text(command, path, "\"$?\"");
    if (!text)
        return BAD_INPUT(err, command->file, line,
                         "%.200s holds the job's settings, and is not found; give prerun that file",
                         path);
    Source stated = {json_new_object(arena), .file = path};
    if (!toml_parse(arena, text, path, &config, err) ||
        !import_apply_comments(arena, text, &stated, err))
        return false;
    for (const cJSON *flag = flags->child; flag; flag = flag->next)
        if (!names_match(flag->string, "job.config_file") &&
            !json_set(config, flag->string, flag, err))
            return false;
    file.json = config;
    file.stated_model = file.stated_model ? file.stated_model : json_given(stated.json, "model");
    Source read = {.file = path};
    if (!torchtitan_read(arena, file, &read.json, err))
        return false;
    cJSON *imported = json_member(read.json, "imported");
    launcher_read(arena, command, (ShellWords){command->words.items, first, first}, imported);
    for (size_t i = 0; i < notes.count; i++)
        json_append_text(json_member(imported, "assumed"), "%s", notes.items[i]);
    if (!import_apply_comments(arena, text, &read, err))
        return false;
    *workload = read.json;
    return true;
}

bool torchtitan_script_try(Arena *arena, SettingsFile file, const cJSON **workload, Error *err) {
    if (!strstr(file.text, "torchtitan") &&
        !(strstr(file.text, "run_train.sh") && strstr(file.text, ".toml")))
        return true;
    ShellScript script;
    Error fault;
    bool is_whole = shell_read(arena, file.path, file.text, &script, &fault);
    for (size_t i = 0; i < script.commands.count; i++) {
        const ShellCommand *command = &script.commands.items[i];
        size_t first = after_program(command->words);
        const cJSON *read = NULL;
        if (first > 0 && !read_launch(arena, file, command, first, script.notes, &read, err))
            return false;
        if (read && *workload && !cJSON_Compare(read, *workload, true))
            return BAD_INPUT(err, command->file, arena_printf(arena, "line %d", command->line),
                             "starts a second job, unlike the first; keep one of them");
        *workload = read ? read : *workload;
    }
    if (is_whole || !(*workload || strstr(file.text, "torchtitan.train")))
        return true;
    *err = fault;
    return false;
}
