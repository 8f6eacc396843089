/* The scripts that a script sources or starts, and the commands that it launches. */
#include <string.h>

#include "base/files/path.h"
#include "workloads/import/shell/machine.h"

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

const char *run_file(Shell *shell, const char *path, const char *text) {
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
    return word_is_among(path_name(path),
                         " activate conda.sh mamba.sh bashrc .bashrc .bash_profile .profile .zshrc "
                         "enable setvars.sh mpivars.sh setup-env.sh hpcx-init.sh ") ||
           text_starts_with(path, "/etc/") || text_starts_with(path, "/usr/") ||
           strstr(path, "/profile.d/") || strstr(path, "/init/");
}

void miss_settings(Shell *shell, const char *verb, const char *name) {
    shell->missed_file = text_as_utf8(shell->arena, arena_printf(shell->arena, "%.200s", name));
    shell_note(shell, "Line %d %s %s, which cannot be read here: what it sets is missing.",
               shell->line, verb, shell->missed_file);
}

void miss_settings_in(Shell *shell, const char *text) {
    if (*text != (char)MARK_BYTE || strlen(text_trimmed(shell->arena, text)) != MARK_BYTES)
        return;
    ShellWord word = marked_word(shell, text_trimmed(shell->arena, text), NULL);
    bool is_hook = strstr(word.text, "conda") || strstr(word.text, "mamba") ||
                   word_is_among(word.text, " $(pyenv) $(spack) $(ssh-agent) $(pixi) ");
    if (word.doubt == SHELL_UNKNOWN && !is_hook)
        miss_settings(shell, "takes settings from", word.text);
}

static Subshell start_child(Shell *shell, const char *name, TextList arguments) {
    Subshell outer = subshell_enter(shell);
    keep_only_exported(shell);
    shell->exports_all = shell->ignores_case = false;
    variable_set(shell, "0", name);
    variable_set_list(shell, "@", arguments);
    return outer;
}

static int run_other_file(Shell *shell, const char *path, const char *text) {
    for (size_t i = 0; i < shell->open_scripts.count; i++)
        if (strcmp(shell->open_scripts.items[i], path) == 0)
            return EXIT_UNKNOWN; /* a script that submits itself */
    const char *file = shell->file;
    int line = shell->line;
    shell->file = marked_word(shell, path, NULL).text;
    const char *fault = run_file(shell, path, text);
    if (fault && !sets_up_environment(path))
        shell_fail(shell, fault);
    shell->file = file;
    shell->line = line;
    return shell->status;
}

int source_script(Shell *shell, const char *path, TextList arguments) {
    const char *found, *text = script_file(shell, path, &found);
    if (!text) {
        const char *name = marked_word(shell, path, NULL).text;
        if (!sets_up_environment(name))
            miss_settings(shell, "sources", name);
        return EXIT_UNKNOWN;
    }
    miss_settings_in(shell, text);
    SavedList saved = {0};
    if (arguments.count > 0) {
        save_variable(shell, &saved, "@");
        variable_set_list(shell, "@", arguments);
    }
    int status = run_other_file(shell, found, text);
    restore_variables(shell, saved);
    return status;
}

/* `words` are its path and its arguments, and `job` is sbatch's options or NULL. False when there
 * is no such file. */
static bool start_script(Shell *shell, TextList words, const TextList *job, int *status) {
    const char *found, *text = script_file(shell, words.items[0], &found);
    if (!text)
        return false;
    Subshell outer = start_child(shell, found, texts_after(words, 1));
    slurm_start_job(shell, text, job);
    *status = run_other_file(shell, found, text);
    subshell_leave(shell, outer);
    return true;
}

static int start_text(Shell *shell, const char *text, TextList arguments, const TextList *job) {
    const char *fault, *input = shell->input;
    Subshell outer = start_child(shell, "bash", arguments);
    slurm_start_job(shell, text, job);
    shell->input = NULL;
    int status = run_shell_text(shell, text, &fault);
    shell->input = input;
    subshell_leave(shell, outer);
    if (fault)
        shell_fail(shell, arena_printf(shell->arena, "in the text given to a shell, %s", fault));
    return status;
}

/* What follows `bash`: options, then a text after -c, a file, or else nothing but its input. */
static bool start_shell(Shell *shell, TextList words, int *status) {
    bool has_text = false, takes_input = false;
    while (words.count > 0 && *words.items[0] && strchr("-+", *words.items[0])) {
        const char *letters = words.items[0][1] == '-' ? "" : words.items[0];
        has_text |= strchr(letters, 'c') != NULL;
        takes_input |= strchr(letters, 's') != NULL;
        words = texts_after(words, 1 + (strpbrk(letters, "oO") != NULL));
    }
    if (words.count > 0 && has_text)
        *status = start_text(shell, words.items[0], texts_after(words, 2), NULL);
    else if (words.count > 0 && !takes_input)
        return start_script(shell, words, NULL, status);
    else if (shell->input)
        *status = start_text(shell, shell->input, words, NULL);
    else
        return false;
    return true;
}

static bool submit_job(Shell *shell, TextList words, int *status) {
    const char *text = slurm_option(shell, words, " --wrap ");
    TextList script = slurm_after_options(shell, words);
    if (!text && script.count > 0)
        return start_script(shell, script, &words, status);
    text = text ? text : shell->input;
    if (text)
        *status = start_text(shell, text, (TextList){0}, &words);
    return text != NULL;
}

/* A launcher hands a word such as NAME=value to the environment, as env and `docker run -e` do.
 * The values of a Python program's flags are its own. */
static bool run_inner_script(Shell *shell, TextList words, int *status) {
    bool is_in_program = false;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *before = i > 0 ? words.items[i - 1] : "";
        TextList rest = texts_after(words, i + 1);
        is_in_program |= text_ends_with(before, ".py");
        if (is_in_program && text_starts_with(before, "--") && before[2])
            continue;
        if (strcmp(before, "--export") == 0 || text_starts_with(word, "--export=")) {
            slurm_export(shell, *word == '-' ? word + strlen("--export=") : word);
        } else if (assignment_length(word) > 0 || text_starts_with(word, "--env=")) {
            variable_pass_on(shell, *word == '-' ? word + strlen("--env=") : word);
        } else if (strcmp(path_name(word), "srun") == 0) {
            slurm_start_step(shell, rest);
        } else if (strcmp(path_name(word), "salloc") == 0) {
            slurm_start_job(shell, "", &rest);
        } else if (word_is_among(path_name(word),
                                 " docker nvidia-docker podman nerdctl apptainer singularity ")) {
            container_enter(shell, path_name(word), rest);
        } else if (strcmp(path_name(word), "sbatch") == 0) {
            return submit_job(shell, rest, status);
        } else if (word_is_among(path_name(word), " bash sh zsh ")) {
            return start_shell(shell, rest, status);
        } else if (word_is_among(words.items[0], " ssh pdsh ") && strchr(word, ' ') &&
                   strcmp(before, "-o") != 0) {
            start_text(shell, join_fields(shell, texts_after(words, i), " "), (TextList){0}, NULL);
            return false;
        } else if (text_ends_with(word, ".sh") &&
                   !word_is_among(words.items[0], " rm ls scp rsync git ln diff ") &&
                   start_script(shell, texts_after(words, i), NULL, status)) {
            return true;
        }
    }
    return false;
}

ShellCommand command_of(Shell *shell, TextList words) {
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
