/* The programs that scripts compute with, in their common forms. Each returns its output, or NULL
 * for a form that is not known here. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/files/path.h"
#include "workloads/import/shell/machine.h"

static const char *line_of(Shell *shell, const char *text) {
    return text ? arena_printf(shell->arena, "%s\n", text) : NULL;
}

static const char *cat(Shell *shell, TextList arguments) {
    TextList texts = {0};
    for (size_t i = 0; i < arguments.count; i++) {
        const char *path = arguments.items[i];
        const char *text = *path == '-' ? shell->input : script_file_or_mark(shell, path);
        if (!text || (*path == '-' && path[1]))
            return NULL;
        *LIST_PUSH(shell->arena, &texts) = text;
    }
    return arguments.count > 0 ? join_fields(shell, texts, "") : shell->input;
}

static const char *tee(Shell *shell, TextList arguments) {
    bool appends = arguments.count > 0 && strcmp(arguments.items[0], "-a") == 0;
    for (size_t i = appends; shell->input && i < arguments.count; i++)
        script_file_store(shell, arguments.items[i], shell->input, appends);
    return shell->input;
}

static const char *copy(Shell *shell, TextList arguments) {
    arguments = texts_after(arguments, arguments.count == 3 && *arguments.items[0] == '-');
    if (arguments.count == 2)
        script_file_store(shell, arguments.items[1], script_file_or_mark(shell, arguments.items[0]),
                          false);
    return "";
}

static const char *sed(Shell *shell, TextList arguments) {
    TextList scripts = {0}, paths = {0};
    bool in_place = false, is_extended = false, is_known = true;
    for (size_t i = 0; i < arguments.count; i++) {
        const char *word = arguments.items[i];
        size_t extended = *word == '-' ? strspn(word + 1, "Er") : 0;
        const char *letter = *word == '-' ? word + 1 + extended : "";
        bool edits = *letter == 'i' || text_starts_with(word, "--in-place");
        in_place |= edits || (*word == '-' && word[1] != '-' && strchr(word, 'i'));
        is_extended |= extended > 0;
        if (!*word) /* the suffix that BSD's -i takes */
            continue;
        if (strcmp(letter, "e") == 0 && i + 1 < arguments.count)
            *LIST_PUSH(shell->arena, &scripts) = arguments.items[++i];
        else if (*word == '-')
            is_known &= edits || (extended > 0 && !*letter);
        else if (scripts.count == 0)
            *LIST_PUSH(shell->arena, &scripts) = word;
        else
            *LIST_PUSH(shell->arena, &paths) = word;
    }
    const char *script = join_fields(shell, scripts, "\n");
    for (size_t i = 0; in_place && i < paths.count; i++) {
        const char *text = script_file_or_mark(shell, paths.items[i]);
        text = is_known ? sed_apply(shell, script, is_extended, text) : NULL;
        script_file_store(shell, paths.items[i], text ? text : mark_of_output(shell, "sed"), false);
    }
    const char *text = in_place ? "" : cat(shell, paths);
    return text && is_known ? sed_apply(shell, script, is_extended, text) : NULL;
}

static const char *envsubst(Shell *shell, TextList arguments) {
    if (!shell->input || arguments.count > 0 || strpbrk(shell->input, "`(\\"))
        return NULL;
    Subshell outer = subshell_enter(shell);
    keep_only_exported(shell);
    const char *text = expand_text(shell, shell->input, EXPAND_DOCUMENT);
    subshell_leave(shell, outer);
    return text;
}

static const char *last_of(TextList arguments) {
    return arguments.count > 0 ? arguments.items[arguments.count - 1] : ".";
}

static const char *real_path(Shell *shell, TextList arguments) {
    const char *path = last_of(arguments);
    return line_of(shell, path_from_here(shell, *path == '-' ? "." : path));
}

static const char *folder_name(Shell *shell, TextList arguments) {
    const char *path = last_of(arguments), *name = path_name(path);
    if (has_mark(name) || !*name)
        return line_of(shell, arena_printf(shell->arena, "%s/..", path));
    size_t length = (size_t)(name - path);
    return line_of(shell, length ? arena_text(shell->arena, path, length - (length > 1)) : ".");
}

static const char *base_name(Shell *shell, TextList arguments) {
    arguments = texts_after(arguments, arguments.count > 0 && !strcmp(arguments.items[0], "--"));
    if (arguments.count == 0)
        return NULL;
    const char *name = last_of(split_fields(shell, arguments.items[0], "/"));
    const char *ending = arguments.count > 1 ? arguments.items[1] : "";
    size_t length = strlen(name) - (text_ends_with(name, ending) ? strlen(ending) : 0);
    return line_of(shell, arena_text(shell->arena, name, length));
}

/* Whole numbers with the given signs between them, which every calculator reads alike. */
static const char *calculated(Shell *shell, const char *text, const char *signs) {
    if (has_mark(text))
        return line_of(shell, mark_like(shell, text));
    const char *allowed = arena_printf(shell->arena, "0123456789 \n()%s", signs);
    for (const char *zero = text; (zero = strchr(zero, '0')); zero++) /* octal only to bash */
        if (isdigit((unsigned char)zero[1]) && (zero == text || !isdigit((unsigned char)zero[-1])))
            return NULL;
    return text[strspn(text, allowed)] ? NULL : line_of(shell, shell_arithmetic(shell, text));
}

static const char *expr(Shell *shell, TextList arguments) {
    return calculated(shell, join_fields(shell, arguments, " "), "+-*/%");
}

static const char *bc(Shell *shell, TextList arguments) {
    if (!shell->input)
        return NULL;
    return calculated(shell, shell->input, arguments.count == 0 ? "+-*/%<>=" : "+-*<>=");
}

/* awk 'BEGIN { print 2 * 3 }' */
static const char *awk(Shell *shell, TextList arguments) {
    TextList words = split_fields(shell, join_fields(shell, arguments, " "), " {};");
    if (words.count < 3 || strcmp(words.items[0], "BEGIN") != 0 ||
        strcmp(words.items[1], "print") != 0)
        return NULL;
    return calculated(shell, join_fields(shell, texts_after(words, 2), " "), "+-*");
}

static const char *seq(Shell *shell, TextList arguments) {
    long numbers[3];
    size_t count = arguments.count;
    for (size_t i = 0; i < count; i++) {
        char *end;
        if (i == COUNT_OF(numbers) || strlen(arguments.items[i]) > 12)
            return NULL;
        numbers[i] = strtol(arguments.items[i], &end, 10);
        if (*end)
            return NULL;
    }
    if (count == 0)
        return NULL;
    long step = count == 3 ? numbers[1] : 1, last = numbers[count - 1];
    Text out = {.arena = shell->arena};
    for (long number = count > 1 ? numbers[0] : 1;
         (step > 0 ? number <= last : number >= last) && shell_spend(shell, 64); number += step)
        text_printf(&out, "%ld\n", number);
    return text_chars(&out);
}

bool run_utility(Shell *shell, TextList words, int *status) {
    static const struct {
        const char *names; /* between spaces */
        const char *(*output)(Shell *shell, TextList arguments);
    } utilities[] = {{" cat ", cat},
                     {" tee ", tee},
                     {" cp mv ", copy},
                     {" sed ", sed},
                     {" envsubst ", envsubst},
                     {" pwd realpath readlink ", real_path},
                     {" dirname ", folder_name},
                     {" basename ", base_name},
                     {" expr ", expr},
                     {" bc ", bc},
                     {" awk ", awk},
                     {" seq ", seq},
                     {" wc ", wc_output},
                     {" tr ", tr_output},
                     {" head ", head_output},
                     {" tail ", tail_output},
                     {" cut ", cut_output},
                     {" grep ", grep_output},
                     {" xargs ", xargs_output},
                     {" getopt ", getopt_output}};
    const char *name = path_name(words.items[0]);
    if (strcmp(name, "xargs") == 0 && words.count > 1) /* then it is a launcher */
        return false;
    for (size_t i = 0; i < COUNT_OF(utilities); i++) {
        if (!word_is_among(name, utilities[i].names))
            continue;
        shell_spend(shell, shell->input ? (double)strlen(shell->input) : 0);
        const char *output = utilities[i].output(shell, texts_after(words, 1));
        const char *unread = shell->input && has_mark(shell->input) ? shell->input : NULL;
        shell_print(shell, output   ? output
                           : unread ? mark_like(shell, unread)
                                    : mark_of_output(shell, name));
        bool finds_nothing = output && !*output && strcmp(name, "grep") == 0;
        *status = !output || has_mark(output) ? EXIT_UNKNOWN
                  : finds_nothing             ? EXIT_FALSE
                                              : EXIT_TRUE;
        return true;
    }
    return false;
}
