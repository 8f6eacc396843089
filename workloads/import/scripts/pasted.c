/* Flags in text that is no script, where quotes, commas and brackets around them mean nothing. */
#include <string.h>

#include "base/files/text.h"
#include "workloads/import/scripts/arguments.h"

/* Takes off what a list in Python, JSON or YAML puts around a word. */
static char *bare_word(char *word) {
    char *flag = strstr(word, "--");
    if (flag && flag > word && strchr("=([", flag[-1]))
        word = flag;
    size_t length = strlen(word);
    int unclosed = 0;
    for (size_t i = 0; i < length; i++)
        unclosed += (strchr("([", word[i]) != NULL) - (strchr(")]", word[i]) != NULL);
    while (length > 0 &&
           (strchr(",:;", word[length - 1]) || (strchr(")]", word[length - 1]) && unclosed++ < 0)))
        word[--length] = '\0';
    return word;
}

static void drop_quotes_and_comment(char *line) {
    char *kept = line;
    for (const char *c = line; *c && !(*c == '#' && (c == line || strchr(" \t", c[-1]))); c++)
        if (!strchr("\"'\\`", *c))
            *kept++ = *c;
    *kept = '\0';
}

/* A line that starts with no flag goes on with the one before only while that lacks a value, or
 * holds a single word in lower case, as an item of a list does. */
static bool goes_on(ShellWords words, const char *first, const char *rest) {
    if (words.count > 0 && text_starts_with(words.items[words.count - 1].text, "--"))
        return !strpbrk(first, "=") && (strchr("0123456789", *first) || !rest[strspn(rest, " \t")]);
    return !first[strspn(first, "abcdefghijklmnopqrstuvwxyz_")] && !rest[strspn(rest, " \t")];
}

ShellWords pasted_words(Arena *arena, const char *text) {
    ShellWords words = {0};
    char *lines = arena_printf(arena, "%s", text), *rest;
    for (char *line; (line = next_line(&lines));) {
        drop_quotes_and_comment(line);
        bool is_taken = false;
        for (char *word = strtok_r(line, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
            bool is_key = text_ends_with(word, ":");
            word = bare_word(word);
            if (!*word || strcmp(word, "-") == 0)
                continue;
            is_taken = is_taken || text_starts_with(word, "--") || text_ends_with(word, ".py") ||
                       (!is_key && goes_on(words, word, rest));
            const char *why =
                strchr(word, '$') ? arena_printf(arena, "the file does not set %.60s", word) : NULL;
            if (is_taken)
                *LIST_PUSH(arena, &words) = (ShellWord){word, why ? SHELL_UNSET : SHELL_KNOWN, why};
        }
    }
    return words;
}
