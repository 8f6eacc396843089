/* Regular expressions: sed's substitutions, with which scripts fill in templates, grep and =~. */
#include <ctype.h>
#include <regex.h>
#include <string.h>

#include "workloads/import/shell/machine.h"

enum { MAX_PATTERN_BYTES = 256, MAX_REPEATS = 8, GROUPS = 10, WORK_PER_PATTERN = 20000 };

/* The C library takes exponential time or memory over counts, back-references and nested repeats.
 */
static bool compile(Shell *shell, regex_t *regex, const char *pattern, int flags) {
    bool is_extended = flags & REG_EXTENDED;
    int repeats = 0;
    for (const char *c = pattern; *c; c++) {
        bool is_escaped = c[0] == '\\' && c[1];
        c += is_escaped;
        if ((is_escaped && isdigit((unsigned char)*c)) || (*c == '{' && is_escaped != is_extended))
            return false;
        repeats += strchr("*+?", *c) != NULL;
        if (strchr("*+?", *c) && c > pattern &&
            strchr("*+?", c[-1 - (is_escaped && c > pattern + 1)]))
            return false;
    }
    return repeats <= MAX_REPEATS && strlen(pattern) <= MAX_PATTERN_BYTES && !has_mark(pattern) &&
           shell_spend(shell, WORK_PER_PATTERN) && regcomp(regex, pattern, flags) == 0;
}

/* A search may start again from each byte, and the C library is slower still on long lines. */
static bool search(Shell *shell, const regex_t *regex, const char *text, int flags,
                   regmatch_t *groups) {
    double length = (double)strlen(text);
    return shell_spend(shell, 64 + length * (1 + length / 16) * (1 + length / 1024)) &&
           regexec(regex, text, GROUPS, groups, flags) == 0;
}

static const char *group_text(Shell *shell, const char *text, regmatch_t group) {
    if (group.rm_so < 0 || !shell_spend(shell, group.rm_eo - group.rm_so))
        return "";
    return arena_text(shell->arena, text + group.rm_so, (size_t)(group.rm_eo - group.rm_so));
}

int regex_match(Shell *shell, const char *pattern, const char *text, TextList *groups) {
    regex_t regex;
    regmatch_t found[GROUPS];
    if (has_mark(text) ||
        !compile(shell, &regex, pattern, REG_EXTENDED | (shell->ignores_case ? REG_ICASE : 0))) {
        for (size_t i = 0; i < GROUPS; i++)
            *LIST_PUSH(shell->arena, groups) = mark_like(shell, text);
        return EXIT_UNKNOWN;
    }
    bool matches = search(shell, &regex, text, 0, found);
    for (size_t i = 0; matches && i <= regex.re_nsub && i < GROUPS; i++)
        *LIST_PUSH(shell->arena, groups) = group_text(shell, text, found[i]);
    regfree(&regex);
    return matches ? EXIT_TRUE : EXIT_FALSE;
}

bool regex_select(Shell *shell, const char *pattern, bool is_extended, bool wanted,
                  TextList *lines) {
    regex_t regex;
    regmatch_t found[GROUPS];
    if (!compile(shell, &regex, pattern, is_extended ? REG_EXTENDED : 0))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < lines->count; i++)
        if (search(shell, &regex, lines->items[i], 0, found) == wanted)
            lines->items[kept++] = lines->items[i];
    lines->count = kept;
    regfree(&regex);
    return true;
}

typedef struct {
    regex_t regex;
    const char *by;
    bool is_global;
} Substitution;

static void add_replacement(Shell *shell, Text *out, const char *by, const char *line,
                            const regmatch_t *groups) {
    for (const char *c = by; *c && shell_spend(shell, 2); c++) {
        bool is_escaped = c[0] == '\\' && c[1];
        c += is_escaped;
        if (is_escaped ? isdigit((unsigned char)*c) : *c == '&')
            text_add(out, group_text(shell, line, groups[is_escaped ? *c - '0' : 0]));
        else
            text_add_bytes(out, is_escaped && *c == 'n' ? "\n" : c, 1);
    }
}

static void add_line(Shell *shell, Text *out, const Substitution *change, const char *line) {
    regmatch_t groups[GROUPS];
    for (int flags = 0; search(shell, &change->regex, line, flags, groups); flags = REG_NOTBOL) {
        text_add_bytes(out, line, (size_t)groups[0].rm_so);
        add_replacement(shell, out, change->by, line, groups);
        line += groups[0].rm_eo;
        if (!change->is_global || !*line)
            break;
        if (groups[0].rm_eo == groups[0].rm_so)
            text_add_bytes(out, line++, 1);
    }
    text_add(out, line);
}

static const char *substituted(Shell *shell, const Substitution *change, const char *text) {
    Text out = {.arena = shell->arena};
    while (*text && !shell->has_failed) {
        size_t length = strcspn(text, "\n");
        add_line(shell, &out, change, arena_text(shell->arena, text, length));
        text_add(&out, text[length] ? "\n" : "");
        text += length + (text[length] == '\n');
    }
    return text_chars(&out);
}

/* Up to the next delimiter, which *script is moved past; NULL when there is none. */
static const char *take_delimited(Shell *shell, const char **script, char delimiter) {
    Text part = {.arena = shell->arena};
    const char *c = *script;
    for (; *c && *c != delimiter; c++) {
        if (c[0] == '\\' && c[1] && *++c != delimiter)
            text_add(&part, "\\");
        text_add_bytes(&part, c, 1);
    }
    *script = c + (*c != '\0');
    return *c ? text_chars(&part) : NULL;
}

const char *sed_apply(Shell *shell, const char *script, bool is_extended, const char *text) {
    while (*(script += strspn(script, " \n;"))) {
        if (script[0] != 's' || !script[1])
            return NULL;
        char delimiter = script[1];
        script += 2;
        const char *pattern = take_delimited(shell, &script, delimiter);
        Substitution change = {.by = take_delimited(shell, &script, delimiter)};
        change.is_global = *script == 'g';
        script += change.is_global;
        if (!pattern || !change.by || !strchr(" \n;", *script) ||
            !compile(shell, &change.regex, pattern, is_extended ? REG_EXTENDED : 0))
            return NULL;
        text = substituted(shell, &change, text);
        regfree(&change.regex);
    }
    return text;
}
