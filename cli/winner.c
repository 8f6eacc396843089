#include "cli/winner.h"

#include "analysis/export/export.h"
#include "base/files/path.h"
#include "base/json/presets.h"
#include "run/changes.h"

static void add_flag(Text *line, const char *name, const char *value) {
    text_printf(line, " %s%s", name, *value ? " " : "");
    if (*value)
        text_add_shell_word(line, value);
}

/* A pipe or a descriptor, as the Python package passes, is gone when the command is pasted. */
static void add_input(Text *line, const char *name, const char *argument, Source read) {
    if (!path_is_stream(argument)) {
        add_flag(line, name, argument);
        return;
    }
    text_printf(line, " %s <(printf %%s ", name);
    text_add_shell_word(line, json_print(line->arena, read.json, false));
    text_add(line, ")");
}

static const char *written_out(Arena *arena, Source workload) {
    cJSON *json = json_clone(arena, workload.json);
    Source model = source_member(arena, workload, "model");
    if (cJSON_IsString(model.json) && path_is_stream(model.json->valuestring) &&
        preset_resolve(arena, "models", model, &model, &(Error){0}))
        json_add_copy(json, "model", model.json);
    return json_print(arena, json, false);
}

bool winner_add_export(const Invocation *invocation, const Case *c, const char *workload,
                       const char *platform, const cJSON *set, int gpus, cJSON *result,
                       Error *err) {
    static const char *const kept[] = {"--set", "--seed", "--ignore-memory", NULL};
    Arena *arena = invocation->arena;
    Case winner;
    PreparedCase prepared;
    if (!case_with(arena, c, set, &winner, err))
        return false;
    winner.gpus = gpus;
    if (!case_prepare(invocation->runner.memo, &winner, &prepared, err))
        return false;
    Text line = {.arena = arena};
    text_add(&line, "prerun export ");
    bool is_written_out = !workload || path_is_stream(workload);
    text_add_shell_word(&line, is_written_out ? written_out(arena, c->workload) : workload);
    add_input(&line, "--platform", platform, c->platform);
    text_printf(&line, " --gpus %d", gpus);
    for (size_t i = 0; i < invocation->flags.count; i++) {
        GivenFlag flag = invocation->flags.items[i];
        bool is_in_it = is_written_out && text_starts_with(flag.value, "workload.");
        if (names_match(flag.name, "--calibration"))
            add_input(&line, flag.name, flag.value, c->calibration);
        else if (names_match(flag.name, "--scenario"))
            add_input(&line, flag.name, flag.value, c->scenario);
        else if (name_index(flag.name, kept) >= 0 && !is_in_it)
            add_flag(&line, flag.name, flag.value);
    }
    json_add_text(result, "export_command", "%s%s%s --to %s --out launch", text_chars(&line),
                  set && set->child ? " " : "", set_flags_text(arena, set),
                  launch_target_for(prepared.workload)->name);
    return true;
}
