#include "cli/winner.h"

#include "analysis/export/export.h"
#include "run/changes.h"

static void add_flag(Text *line, const char *name, const char *value) {
    text_printf(line, " %s%s", name, *value ? " " : "");
    if (*value)
        text_add_shell_word(line, value);
}

bool winner_add_export(const Invocation *invocation, const Case *c, const char *workload,
                       const char *platform, const cJSON *set, int gpus, cJSON *result,
                       Error *err) {
    static const char *const kept[] = {"--set", "--calibration", "--ignore-memory", NULL};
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
    text_add_shell_word(&line, workload);
    add_flag(&line, "--platform", platform);
    text_printf(&line, " --gpus %d", gpus);
    for (size_t i = 0; i < invocation->flags.count; i++) {
        GivenFlag flag = invocation->flags.items[i];
        /* A workload that is written out has its own changes in it. */
        bool is_in_it = workload[0] == '{' && invocation->arguments.count == 0 &&
                        text_starts_with(flag.value, "workload.");
        if (name_index(flag.name, kept) >= 0 && !is_in_it)
            add_flag(&line, flag.name, flag.value);
    }
    json_add_text(result, "export_command", "%s%s%s --to %s --out launch", text_chars(&line),
                  set && set->child ? " " : "", set_flags_text(arena, set),
                  launch_target_for(prepared.workload)->name);
    return true;
}
