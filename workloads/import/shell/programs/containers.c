/* The environment inside a container, after the manuals of `docker run` and `apptainer exec`. */
#include <string.h>

#include "workloads/import/shell/machine.h"

/* The values of an option, given as NAME VALUE or NAME=VALUE before any shell that it starts. */
static TextList option_values(Shell *shell, TextList words, const char *names) {
    TextList values = {0};
    for (size_t i = 0; i < words.count && !word_is_among(words.items[i], " bash sh "); i++) {
        const char *word = words.items[i];
        size_t length = strcspn(word, "=");
        if (word_is_among(arena_text(shell->arena, word, length), names) &&
            (word[length] || i + 1 < words.count))
            *LIST_PUSH(shell->arena, &values) = word[length] ? word + length + 1 : words.items[++i];
    }
    return values;
}

/* A name alone hands on the host's value, and quotes are part of a value. */
static void pass_on(Shell *shell, const ShellState *host, const char *line) {
    const Value *value = line[identifier_length(line)] ? NULL : variable_in(host, line);
    if (value && value->is_exported)
        variable_put(shell, line, value);
    else
        variable_pass_on(shell, line);
}

/* Docker hands on nothing else of the host's environment. */
static void enter_docker(Shell *shell, TextList words) {
    ShellState host = state_copy(shell);
    forget_variables(shell);
    TextList files = option_values(shell, words, " --env-file ");
    for (size_t i = 0; i < files.count; i++) {
        const char *text = script_file(shell, files.items[i], NULL);
        if (!text)
            miss_settings(shell, "takes variables from",
                          marked_word(shell, files.items[i], NULL).text);
        else
            miss_settings_in(shell, text);
        TextList lines = split_fields(shell, text ? text : "", "\n");
        for (size_t j = 0; j < lines.count; j++)
            pass_on(shell, &host, lines.items[j] + strspn(lines.items[j], " \t"));
    }
    TextList given = option_values(shell, words, " -e --env ");
    for (size_t i = 0; i < given.count; i++)
        pass_on(shell, &host, given.items[i]);
}

/* Apptainer hands on the host's, and has a shell read the file. */
static void enter_apptainer(Shell *shell, TextList words) {
    TextList files = option_values(shell, words, " --env-file ");
    bool exported_all = shell->exports_all;
    shell->exports_all = true;
    for (size_t i = 0; i < files.count; i++)
        source_script(shell, files.items[i], (TextList){0});
    shell->exports_all = exported_all;
}

void container_enter(Shell *shell, const char *program, TextList words) {
    bool starts = false;
    for (size_t i = 0; i < words.count && i < 3; i++)
        starts |= word_is_among(words.items[i], " run exec ");
    if (starts)
        (word_is_among(program, " apptainer singularity ") ? enter_apptainer : enter_docker)(shell,
                                                                                             words);
}
