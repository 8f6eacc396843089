/* A script from start to end: its limits, the scripts that it starts, and what it launches. */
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

static void set_exported(Shell *shell, const char *name, const char *text) {
    variable_set(shell, name, text);
    export_variable(shell, name);
}

/* The whole number that an #SBATCH line gives to an option; NULL when none does. */
static const char *batch_option(Shell *shell, const char *text, const char *option) {
    for (const char *at = text; (at = strstr(at, "#SBATCH")); at += strcspn(at, "\n")) {
        if (at > text && at[-1] != '\n')
            continue;
        TextList words =
            split_fields(shell, arena_text(shell->arena, at, strcspn(at, "\n")), " \t=");
        for (size_t i = 1; i + 1 < words.count && *words.items[i] != '#'; i++)
            if (word_is_among(words.items[i], option) &&
                !words.items[i + 1][strspn(words.items[i + 1], "0123456789")])
                return words.items[i + 1];
    }
    return NULL;
}

static void set_slurm_variables(Shell *shell, const char *text) {
    static const char *const variables[][2] = {{"SLURM_NNODES", " --nodes -N "},
                                               {"SLURM_JOB_NUM_NODES", " --nodes -N "},
                                               {"SLURM_NTASKS", " --ntasks -n "},
                                               {"SLURM_NTASKS_PER_NODE", " --ntasks-per-node "},
                                               {"SLURM_GPUS_PER_NODE", " --gpus-per-node "},
                                               {"SLURM_GPUS_ON_NODE", " --gpus-per-node "}};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *number = batch_option(shell, text, variables[i][1]);
        if (number)
            set_exported(shell, variables[i][0], number);
    }
    if (strstr(text, "#SBATCH"))
        set_exported(shell, "SLURM_SUBMIT_DIR", path_from_here(shell, "."));
}

/* A paste leaves them after a backslash, or after the mark that ends a here-document. */
static const char *without_trailing_spaces(Shell *shell, const char *text) {
    char *trimmed = arena_printf(shell->arena, "%s", text), *kept = trimmed;
    for (; *text; text++) {
        while (*text == '\n' && kept > trimmed && strchr(" \t", kept[-1]))
            kept--;
        *kept++ = *text;
    }
    *kept = '\0';
    return trimmed;
}

/* Returns a syntax error, with shell->line left at it; NULL when there is none. */
static const char *run_file(Shell *shell, const char *path, const char *text) {
    const char *fault;
    size_t departures = shell->departures.count;
    SavedList saved = {0};
    save_variable(shell, &saved, "BASH_SOURCE");
    variable_set(shell, "BASH_SOURCE", path);
    *LIST_PUSH(shell->arena, &shell->open_scripts) = path;
    shell->line = 1;
    shell->status = run_shell_text(shell, without_trailing_spaces(shell, text), &fault);
    flow_arrive(shell, FLOW_RETURN, departures);
    shell->open_scripts.count--;
    restore_variables(shell, saved);
    return fault;
}

/* These set paths for programs, and no flags. */
static bool sets_up_environment(const char *path) {
    static const char *const signs[] = {"activate", "conda", "bashrc", "profile", "zshrc",
                                        "/opt/",    "/etc/", "/usr/",  "setvars", "spack"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(path, signs[i]))
            return true;
    return false;
}

static int miss_script(Shell *shell, const char *path, bool is_sourced) {
    const char *name = arena_printf(shell->arena, "%.200s", marked_word(shell, path, NULL).text);
    if (is_sourced && !sets_up_environment(name)) {
        shell->missed_file = text_as_utf8(shell->arena, name);
        shell_note(shell, "Line %d sources %s, which cannot be read here: what it sets is missing.",
                   shell->line, name);
    }
    return EXIT_UNKNOWN;
}

static Subshell start_child(Shell *shell, const char *name, TextList arguments) {
    Subshell outer = subshell_enter(shell);
    keep_only_exported(shell);
    shell->exports_all = false;
    variable_set(shell, "0", name);
    variable_set_list(shell, "@", arguments);
    return outer;
}

int run_script(Shell *shell, const char *path, TextList arguments, bool is_sourced) {
    const char *found, *text = script_file(shell, path, &found), *file = shell->file;
    if (!text)
        return miss_script(shell, path, is_sourced);
    for (size_t i = 0; i < shell->open_scripts.count; i++)
        if (strcmp(shell->open_scripts.items[i], found) == 0)
            return EXIT_UNKNOWN; /* a script that submits itself */
    int line = shell->line;
    SavedList saved = {0};
    Subshell outer = is_sourced ? (Subshell){0} : start_child(shell, found, arguments);
    if (is_sourced && arguments.count > 0) {
        save_variable(shell, &saved, "@");
        variable_set_list(shell, "@", arguments);
    }
    if (!is_sourced)
        set_slurm_variables(shell, text);
    shell->file = marked_word(shell, found, NULL).text;
    const char *fault = run_file(shell, found, text);
    if (fault && !sets_up_environment(found))
        shell_fail(shell, fault);
    restore_variables(shell, saved);
    if (!is_sourced)
        subshell_leave(shell, outer);
    shell->file = file;
    shell->line = line;
    return shell->status;
}

static int run_child(Shell *shell, const char *text, TextList arguments) {
    const char *fault, *input = shell->input;
    Subshell outer = start_child(shell, "bash", arguments);
    set_slurm_variables(shell, text);
    shell->input = NULL;
    int status = run_shell_text(shell, text, &fault);
    shell->input = input;
    subshell_leave(shell, outer);
    if (fault)
        shell_fail(shell, arena_printf(shell->arena, "in the text given to a shell, %s", fault));
    return status;
}

/* What follows `bash` or `sbatch`: -c or --wrap and a text, a file, or else its input. */
static bool run_shell_arguments(Shell *shell, TextList words, int *status) {
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (text_starts_with(word, "--wrap")) {
            const char *next = i + 1 < words.count ? words.items[i + 1] : "";
            *status =
                run_child(shell, strchr(word, '=') ? strchr(word, '=') + 1 : next, (TextList){0});
            return true;
        }
        if (word[0] == '-' && word[1] != '-' && strchr(word, 'c') && i + 1 < words.count) {
            *status = run_child(shell, words.items[i + 1], texts_after(words, i + 3));
            return true;
        }
        if (*word != '-' && script_file(shell, word, NULL)) {
            *status = run_script(shell, word, texts_after(words, i + 1), false);
            return true;
        }
    }
    if (shell->input)
        *status = run_child(shell, shell->input, (TextList){0});
    return shell->input != NULL;
}

/* A launcher hands a word such as NAME=value to the environment, as env and `docker run -e` do. */
static bool run_inner_script(Shell *shell, TextList words, int *status) {
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        TextList rest = texts_after(words, i + 1);
        if (assignment_length(word) > 0) {
            variable_assign(shell, word, true);
            export_variable(shell, arena_text(shell->arena, word, identifier_length(word)));
        } else if (word_is_among(path_name(word), " bash sh zsh sbatch ")) {
            return run_shell_arguments(shell, rest, status);
        } else if (text_ends_with(word, ".sh") && script_file(shell, word, NULL) &&
                   (i == 0 ||
                    !word_is_among(words.items[0], " rm ls scp rsync git ln diff grep "))) {
            *status = run_script(shell, word, rest, false);
            return true;
        } else if (word_is_among(words.items[0], " ssh pdsh ") && strchr(word, ' ')) {
            run_child(shell, join_fields(shell, texts_after(words, i), " "), (TextList){0});
            return false;
        }
    }
    return false;
}

static ShellCommand command_of(Shell *shell, TextList words) {
    ShellCommand command = {.file = shell->file, .line = shell->line, .is_certain = !shell->doubts};
    for (size_t i = 0; i < words.count; i++)
        *LIST_PUSH(shell->arena, &command.words) = marked_word(shell, words.items[i], NULL);
    ShellState state = state_copy(shell);
    command.state = arena_copy(shell->arena, &state, 1, sizeof state);
    return command;
}

int shell_launch(Shell *shell, TextList words) {
    int status = EXIT_UNKNOWN;
    Subshell outer = subshell_enter(shell);
    if (!run_inner_script(shell, words, &status)) {
        ShellCommand command = command_of(shell, words);
        if (!shell->has_failed)
            *LIST_PUSH(shell->arena, &shell->script->commands) = command;
        shell_print(shell, mark_of_output(shell, words.items[0]));
    }
    subshell_leave(shell, outer);
    return status;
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
    set_exported(shell, "PWD", *folder ? folder : "/");
    variable_set(shell, "0", script);
    set_slurm_variables(shell, text);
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
