/* How a script parses its own arguments: bash's getopts, and util-linux's getopt. */
#include <stdlib.h>
#include <string.h>

#include "workloads/import/shell/machine.h"

/* Beside OPTIND, bash keeps the place within a word such as -abc. No script can name this one. */
static const char letters_taken[] = "-letters";

static size_t number_held(Shell *shell, const char *name, size_t fallback) {
    const char *text = variable_text(shell, name);
    return text && *text ? strtoul(text, NULL, 10) : fallback;
}

static void hold_place(Shell *shell, size_t index, size_t taken) {
    variable_set(shell, "OPTIND", arena_printf(shell->arena, "%zu", index));
    variable_set(shell, letters_taken, arena_printf(shell->arena, "%zu", taken));
}

int run_getopts(Shell *shell, TextList words) {
    const Value *given = variable_value(shell, "@");
    if (!given)
        take_as_unset(shell, "1");
    TextList all = words.count > 3 ? texts_after(words, 3) : given ? given->items : (TextList){0};
    size_t index = number_held(shell, "OPTIND", 1), taken = number_held(shell, letters_taken, 0);
    TextList rest = texts_after(all, index - 1);
    const char *word = rest.count > 0 ? rest.items[0] : "";
    if (words.count < 3 || *word != '-' || strlen(word) < taken + 2 || strcmp(word, "--") == 0) {
        hold_place(shell, index + (strcmp(word, "--") == 0), 0);
        return EXIT_FALSE;
    }
    const char *letter = word + 1 + taken;
    const char *known = *letter == ':' ? NULL : strchr(words.items[1], *letter);
    bool has_value = known && known[1] == ':';
    bool takes_next = has_value && !letter[1] && rest.count > 1;
    variable_set(shell, words.items[2],
                 has_mark(word) && !has_value ? mark_like(shell, word)
                 : known                      ? arena_text(shell->arena, known, 1)
                                              : "?");
    variable_set(shell, "OPTARG", takes_next ? rest.items[1] : has_value ? letter + 1 : "");
    if (has_value || !letter[1] || has_mark(word))
        hold_place(shell, index + 1 + takes_next, 0);
    else
        hold_place(shell, index, taken + 1);
    return EXIT_TRUE;
}

typedef struct {
    Shell *shell;
    const char *letters;
    Text names; /* each between commas */
    TextList rest;
    Text options;
} Getopt;

static const char *take_word(Getopt *getopt) {
    const char *word = getopt->rest.count > 0 ? getopt->rest.items[0] : NULL;
    getopt->rest = texts_after(getopt->rest, 1);
    return word;
}

/* Always in quotes, as getopt writes it. */
static bool add_value(Text *text, const char *value) {
    if (value && !strchr(value, '\''))
        text_printf(text, " '%s'", value);
    return value && !strchr(value, '\'');
}

static bool add_long_option(Getopt *getopt, const char *word) {
    Arena *arena = getopt->shell->arena;
    int length = (int)strcspn(word, "=");
    const char *names = text_chars(&getopt->names);
    text_printf(&getopt->options, " --%.*s", length, word);
    if (strstr(names, arena_printf(arena, ",%.*s:,", length, word)))
        return add_value(&getopt->options, word[length] ? word + length + 1 : take_word(getopt));
    return strstr(names, arena_printf(arena, ",%s,", word)) != NULL;
}

static bool add_short_options(Getopt *getopt, const char *letter) {
    for (; *letter; letter++) {
        const char *known = strchr(getopt->letters, *letter);
        if (!known || text_starts_with(known + 1, "::"))
            return false;
        text_printf(&getopt->options, " -%c", *letter);
        if (known[1] == ':')
            return add_value(&getopt->options, letter[1] ? letter + 1 : take_word(getopt));
    }
    return true;
}

/* getopt's own options, up to the "--" that ends them. */
static bool take_description(Getopt *getopt) {
    for (const char *word; (word = take_word(getopt)) && strcmp(word, "--") != 0;) {
        size_t length = strcspn(word, "=");
        const char *name = arena_text(getopt->shell->arena, word, length);
        const char *value = word[length] ? word + length + 1 : take_word(getopt);
        if (value && word_is_among(name, " -o --options "))
            getopt->letters = value;
        else if (value && word_is_among(name, " -l --long --longoptions "))
            text_printf(&getopt->names, ",%s,", value);
        else if (!word_is_among(name, " -n --name "))
            return false;
    }
    return getopt->letters != NULL;
}

const char *getopt_output(Shell *shell, TextList arguments) {
    Getopt getopt = {shell, NULL, {.arena = shell->arena}, arguments, {.arena = shell->arena}};
    Text others = {.arena = shell->arena};
    if (!take_description(&getopt))
        return NULL;
    if (!variable_value(shell, "@"))
        take_as_unset(shell, "1");
    bool are_over = false;
    for (const char *word; (word = take_word(&getopt));) {
        bool is_option = !are_over && word[0] == '-' && word[1];
        if (!shell_spend(shell, (double)(getopt.names.length + strlen(getopt.letters)) *
                                    (1 + (double)strlen(word) / 16)))
            return NULL;
        if (is_option && strcmp(word, "--") == 0)
            are_over = true;
        else if (!(!is_option       ? add_value(&others, word)
                   : word[1] == '-' ? add_long_option(&getopt, word + 2)
                                    : add_short_options(&getopt, word + 1)))
            return NULL;
    }
    return arena_printf(shell->arena, "%s --%s\n", text_chars(&getopt.options),
                        text_chars(&others));
}
