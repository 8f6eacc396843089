/* A script from start to end: its limits, and what is reported of it. */
#include <ctype.h>
#include <string.h>

#include "base/files/path.h"
#include "workloads/import/shell/machine.h"

enum { MAX_WORK = 64 << 20, MAX_DEPTH = 4 * MAX_SHELL_NESTING, MAX_NOTES = 16, MAX_NAMES = 12 };

void shell_fail(Shell *shell, const char *fault) {
    if (!shell->has_failed)
        error_write(shell->err, STATUS_BAD_INPUT, shell->file,
                    arena_printf(shell->arena, "line %d", shell->line),
                    "%s; correct the script, or give only the command that it launches",
                    text_as_utf8(shell->arena, fault));
    shell->has_failed = true;
}

bool shell_spend(Shell *shell, double work) {
    shell->work += work;
    if (shell->work > MAX_WORK)
        shell_fail(shell,
                   "following it is past the limit of about 100,000 commands or 30 MB of text");
    return !shell->has_failed;
}

bool shell_descend(Shell *shell) {
    if (++shell->depth > MAX_DEPTH)
        shell_fail(shell, "its calls and brackets are past the limit of about 100 levels");
    return !shell->has_failed;
}

void shell_note(Shell *shell, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *note = text_as_utf8(shell->arena, arena_vprintf(shell->arena, format, args));
    va_end(args);
    TextList *notes = &shell->script->notes;
    for (size_t i = 0; i < notes->count; i++)
        if (strcmp(notes->items[i], note) == 0)
            return;
    if (notes->count < MAX_NOTES)
        *LIST_PUSH(shell->arena, notes) = note;
}

bool word_is_among(const char *word, const char *names) {
    size_t length = strlen(word);
    for (const char *at = names; length > 0 && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ')
            return !strchr(word, ' ');
    return false;
}

void shell_print(Shell *shell, const char *text) {
    if (shell->output && shell_spend(shell, 2 * (double)strlen(text)))
        text_add(shell->output, text);
}

static ShellCommand unused_words(Shell *shell) {
    TextList words = {0};
    for (size_t slot = 0; slot < shell->variables.count; slot++) {
        const Variable *variable = shell->variables.items[slot];
        const Value *value = variable_in(&shell->state, variable->name);
        if (!value || variable->is_used || !identifier_length(variable->name))
            continue;
        const char *text = join_fields(shell, without_gaps(shell, value), " ");
        TextList lines = split_fields(shell, strstr(text, "--") ? text : "", "\n");
        for (size_t i = 0; i < lines.count; i++) {
            TextList own = split_fields(shell, lines.items[i], " \t");
            for (size_t j = 0; j < own.count && *own.items[j] != '#'; j++)
                *LIST_PUSH(shell->arena, &words) = own.items[j];
        }
    }
    return command_of(shell, words);
}

static void note_unset(Shell *shell) {
    Text names = {.arena = shell->arena};
    bool wants_arguments = false;
    size_t count = 0;
    for (size_t i = 0; i < shell->taken_as_unset.count; i++) {
        const char *name = shell->taken_as_unset.items[i];
        if (isdigit((unsigned char)*name))
            wants_arguments = true;
        else if (++count <= MAX_NAMES)
            text_printf(&names, "%s$%.60s", count > 1 ? ", " : "", name);
    }
    if (count > MAX_NAMES)
        text_printf(&names, " and %zu more", count - MAX_NAMES);
    if (wants_arguments || count > 0)
        shell_note(shell, "The script is read as started with %s%s%s%s.",
                   wants_arguments ? "no arguments" : "", wants_arguments && count ? ", and " : "",
                   text_chars(&names), count ? " unset" : "");
}

bool shell_read(Arena *arena, const char *path, const char *text, ShellScript *out, Error *err) {
    Shell *shell = ARENA_NEW(arena, Shell);
    *out = (ShellScript){0};
    *shell = (Shell){.arena = arena, .script = out, .err = err, .file = path, .state.shell = shell};
    bool has_folder = path && !path_is_stream(path);
    const char *script = has_folder ? path_from_here(shell, path_absolute(arena, path)) : "/script";
    const char *folder = arena_text(arena, script, (size_t)(path_name(script) - 1 - script));
    shell->folder = has_folder ? folder : NULL;
    variable_set_exported(shell, "PWD", *folder ? folder : "/");
    variable_set(shell, "0", script);
    slurm_start_job(shell, text, NULL);
    const char *fault = run_file(shell, script, text);
    if (fault)
        shell_fail(shell, fault);
    out->exit_line = shell->flow == FLOW_EXIT ? shell->exit_line : 0;
    out->unused = unused_words(shell);
    note_unset(shell);
    bool is_read = !shell->has_failed;
    /* What is asked later gets a budget of its own, and reports to no one. */
    shell->err = ARENA_NEW(arena, Error);
    shell->has_failed = false;
    shell->work = 0;
    return is_read;
}

ShellWord shell_environment(const ShellCommand *command, const char *name) {
    const Value *value = variable_in(command->state, name);
    if (!value || !value->is_exported || value->items.count == 0 || !value->items.items[0])
        return (ShellWord){0};
    return marked_word(command->state->shell, value->items.items[0], NULL);
}

const char *shell_file_text(const ShellCommand *command, const char *path, const char *stand_in) {
    Shell *shell = command->state->shell;
    shell->state = *command->state;
    const char *text = script_file(shell, path, NULL);
    return text ? marked_word(shell, text, stand_in).text : NULL;
}
