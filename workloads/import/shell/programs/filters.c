/* The programs that pick lines, fields or characters from a text, in their common forms. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "workloads/import/shell/machine.h"

static const char *known_input(const Shell *shell) {
    return shell->input && !has_mark(shell->input) ? shell->input : NULL;
}

const char *wc_output(Shell *shell, TextList arguments) {
    const char *text = known_input(shell);
    if (!text || arguments.count != 1 || !word_is_among(arguments.items[0], " -l -w "))
        return NULL;
    size_t count = 0;
    for (const char *c = text; *c; c++)
        count += *c == '\n';
    if (arguments.items[0][1] == 'w')
        count = split_fields(shell, text, " \t\n").count;
    return arena_printf(shell->arena, "%zu\n", count);
}

/* Spells out a-z and the classes of letters and spaces; NULL for another class. */
static const char *characters_of(Shell *shell, const char *set) {
    static const char *const classes[][2] = {
        {"[:lower:]", "a-z"}, {"[:upper:]", "A-Z"}, {"[:space:]", " \t\n\r"}, {"[:blank:]", " \t"}};
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        set = strcmp(set, classes[i][0]) == 0 ? classes[i][1] : set;
    if (has_mark(set) || strstr(set, "[:") || strlen(set) > 256)
        return NULL;
    Text all = {.arena = shell->arena};
    for (const char *at = unescaped_text(shell, set); *at; at++) {
        int first = (unsigned char)*at;
        at += at[1] == '-' && at[2] ? 2 : 0;
        for (int c = first; c <= (unsigned char)*at; c++)
            text_add_bytes(&all, &(char){(char)c}, 1);
    }
    return text_chars(&all);
}

const char *tr_output(Shell *shell, TextList arguments) {
    if (!shell->input || arguments.count != 2)
        return NULL;
    bool deletes = strcmp(arguments.items[0], "-d") == 0;
    if (!deletes && arguments.items[0][0] == '-' && arguments.items[0][1])
        return NULL;
    const char *from = characters_of(shell, arguments.items[deletes]);
    const char *to = characters_of(shell, arguments.items[1]);
    if (!from || !to || !*to ||
        !shell_spend(shell, (double)strlen(shell->input) * (1 + (double)strlen(from) / 8)))
        return NULL;
    Text out = {.arena = shell->arena};
    for (const char *c = shell->input; *c; c++) {
        const char *found = strchr(from, *c);
        if (!found || !deletes)
            text_add_bytes(&out, found ? to + strnlen(to + 1, (size_t)(found - from)) : c, 1);
    }
    return text_chars(&out);
}

/* Keeps the empty parts, which split_fields does not. */
static TextList parts_of(Shell *shell, const char *text, char separator) {
    TextList parts = {0};
    while (*text && shell_spend(shell, 64)) {
        const char *end = strchrnul(text, separator);
        *LIST_PUSH(shell->arena, &parts) = arena_text(shell->arena, text, (size_t)(end - text));
        text = end + (*end != '\0');
    }
    return parts;
}

/* Of the one file named, or else of the input. False when they are not known. */
static bool known_lines(Shell *shell, TextList paths, TextList *lines) {
    const char *text = paths.count == 1 ? script_file(shell, paths.items[0], NULL) : shell->input;
    if (paths.count > 1 || !text || has_mark(text) || !shell_spend(shell, (double)strlen(text)))
        return false;
    *lines = parts_of(shell, text, '\n');
    return true;
}

/* The value of an option written as -n1 or -n 1, which *arguments is moved past; else NULL. */
static const char *take_value(TextList *arguments, const char *option) {
    if (arguments->count == 0 || !text_starts_with(arguments->items[0], option))
        return NULL;
    const char *value = arguments->items[0] + strlen(option);
    bool is_apart = !*value && arguments->count > 1;
    value = is_apart ? arguments->items[1] : value;
    *arguments = texts_after(*arguments, 1 + is_apart);
    return value;
}

/* 0 for anything but a plain count. */
static size_t count_in(const char *text) {
    return text && !text[strspn(text, "0123456789")] ? strtoul(text, NULL, 10) : 0;
}

static const char *end_lines(Shell *shell, TextList arguments, bool are_last) {
    const char *given = take_value(&arguments, "-n");
    size_t count = count_in(given ? given : take_value(&arguments, "-"));
    TextList lines;
    if (count == 0 || !known_lines(shell, arguments, &lines))
        return NULL;
    if (count < lines.count) {
        lines = texts_after(lines, are_last ? lines.count - count : 0);
        lines.count = count;
    }
    return arena_printf(shell->arena, "%s%s", join_fields(shell, lines, "\n"),
                        lines.count > 0 ? "\n" : "");
}

const char *head_output(Shell *shell, TextList arguments) {
    return end_lines(shell, arguments, false);
}

const char *tail_output(Shell *shell, TextList arguments) {
    return end_lines(shell, arguments, true);
}

/* One field. */
const char *cut_output(Shell *shell, TextList arguments) {
    const char *delimiter = take_value(&arguments, "-d");
    size_t field = count_in(take_value(&arguments, "-f"));
    delimiter = delimiter ? delimiter : take_value(&arguments, "-d");
    TextList lines;
    if (!delimiter || strlen(delimiter) != 1 || field == 0 ||
        !known_lines(shell, arguments, &lines))
        return NULL;
    Text out = {.arena = shell->arena};
    for (size_t i = 0; i < lines.count; i++) {
        TextList fields = texts_after(parts_of(shell, lines.items[i], *delimiter), field - 1);
        text_printf(&out, "%s\n",
                    !strchr(lines.items[i], *delimiter) ? lines.items[i]
                    : fields.count > 0                  ? fields.items[0]
                                                        : "");
    }
    return text_chars(&out);
}

/* Under -q a match gives one empty line, since no output at all stands for failure. */
const char *grep_output(Shell *shell, TextList arguments) {
    const char *letters = take_option_letters(shell, &arguments);
    TextList lines;
    if (letters[strspn(letters, "vqE")] || arguments.count == 0 ||
        !known_lines(shell, texts_after(arguments, 1), &lines) ||
        !regex_select(shell, arguments.items[0], strchr(letters, 'E'), !strchr(letters, 'v'),
                      &lines))
        return NULL;
    return arena_printf(shell->arena, "%s%s",
                        strchr(letters, 'q') ? "" : join_fields(shell, lines, "\n"),
                        lines.count > 0 ? "\n" : "");
}

/* With no command, it puts the words on one line, without their quotes. */
const char *xargs_output(Shell *shell, TextList arguments) {
    const char *text = known_input(shell);
    if (!text || arguments.count > 0 || strchr(text, '\\'))
        return NULL;
    Text out = {.arena = shell->arena};
    char quote = '\0';
    for (text += strspn(text, " \t\n"); *text; text++) {
        if (quote ? *text == quote : strchr("'\"", *text) != NULL)
            quote = (char)(quote ? '\0' : *text);
        else if (quote || !isspace((unsigned char)*text))
            text_add_bytes(&out, text, 1);
        else if (text[1] && !isspace((unsigned char)text[1]))
            text_add(&out, " ");
    }
    text_add(&out, "\n");
    return text_chars(&out);
}
