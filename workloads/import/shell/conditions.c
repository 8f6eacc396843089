/* [ ... ], [[ ... ]] and the patterns of a case, each true, false or not known. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "workloads/import/shell/machine.h"

typedef struct {
    Shell *shell;
    TextList words; /* those left; between double brackets they are still as written */
    bool is_double, is_faulty;
    bool is_settled; /* bash would not get to the rest */
} Test;

static const char *const comparisons[] = {
    "-lt", "-eq", "-gt", "-ge", "-ne", "-le", "=", "==", "!=", "=~", "<", ">", "-nt", "-ot", "-ef"};

static int take_alternatives(Test *test);
static int take_term(Test *test);

static int status_of(bool holds) {
    return holds ? EXIT_TRUE : EXIT_FALSE;
}

int status_negated(int status) {
    return status == EXIT_UNKNOWN ? status : status_of(status != EXIT_TRUE);
}

static int both(int a, int b) {
    if (a > EXIT_TRUE || b > EXIT_TRUE)
        return EXIT_FALSE;
    return a == b ? a : EXIT_UNKNOWN;
}

static int either(int a, int b) {
    return status_negated(both(status_negated(a), status_negated(b)));
}

static bool take(Test *test, const char *word) {
    bool found = test->words.count > 0 && strcmp(test->words.items[0], word) == 0;
    test->words = texts_after(test->words, found);
    return found;
}

static const char *take_text(Test *test, ExpandMode mode) {
    test->is_faulty |= test->words.count == 0;
    const char *word = test->words.count > 0 ? test->words.items[0] : "";
    test->words = texts_after(test->words, 1);
    return test->is_double ? expand_text(test->shell, word, mode) : word;
}

static const char *folded(Shell *shell, const char *text) {
    char *copy = shell->ignores_case ? arena_printf(shell->arena, "%s", text) : NULL;
    for (char *c = copy; c && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return copy ? copy : text;
}

static int matches(Shell *shell, const char *text, const char *pattern) {
    if (strcmp(pattern, "*") == 0)
        return EXIT_TRUE;
    if (has_mark(text) || glob_is_unknown(pattern))
        return EXIT_UNKNOWN;
    return status_of(glob_matches(shell, folded(shell, pattern), folded(shell, text)));
}

/* The first three signs hold for less, equal and greater, and the next three deny them. */
static int compare_numbers(Test *test, const char *left, size_t sign, const char *right) {
    const char *texts[] = {left, right};
    long long numbers[2];
    for (int i = 0; i < 2; i++) {
        const char *text = test->is_double ? shell_arithmetic(test->shell, texts[i]) : texts[i];
        char *end;
        if (has_mark(text))
            return EXIT_UNKNOWN;
        numbers[i] = strtoll(text, &end, 10);
        test->is_faulty |= end == text || end[strspn(end, " ")];
    }
    size_t order = (size_t)(numbers[0] >= numbers[1]) + (numbers[0] > numbers[1]);
    return status_of((order == sign % 3) == (sign < 3));
}

static int take_comparison(Test *test, size_t index) {
    const char *sign = comparisons[index], *left = take_text(test, EXPAND_TEXT);
    take(test, sign);
    if (index < 6)
        return compare_numbers(test, left, index, take_text(test, EXPAND_TEXT));
    if (strcmp(sign, "=~") == 0) {
        TextList groups = {0};
        int status = regex_match(test->shell, take_text(test, EXPAND_REGEX), left, &groups);
        if (!test->is_settled)
            variable_set_list(test->shell, "BASH_REMATCH", groups);
        return status;
    }
    if (test->is_double && strchr(sign, '=')) {
        int status = matches(test->shell, left, take_text(test, EXPAND_GLOB));
        return *sign == '!' ? status_negated(status) : status;
    }
    const char *right = take_text(test, EXPAND_TEXT);
    if (has_mark(left) || has_mark(right) || *sign == '-')
        return EXIT_UNKNOWN;
    int order = strcmp(left, right);
    return status_of(*sign == '<'   ? order < 0
                     : *sign == '>' ? order > 0
                                    : (order == 0) == (*sign == '='));
}

/* The cluster's files are not those of this machine. Only settings beside the script count. */
static int test_file(Shell *shell, char letter, const char *path) {
    static const char *const endings[] = {".sh", ".bash", ".env", ".inc", ".conf", ".cfg", ".json"};
    if (!*path)
        return EXIT_FALSE;
    for (size_t i = 0; i < COUNT_OF(endings) && strchr("efrs", letter); i++)
        if (text_ends_with(path, endings[i]) && script_file(shell, path, NULL))
            return EXIT_TRUE;
    return EXIT_UNKNOWN;
}

static int take_unary(Test *test) {
    Shell *shell = test->shell;
    char letter = test->words.items[0][1];
    test->words = texts_after(test->words, 1);
    const char *text = take_text(test, EXPAND_TEXT);
    if (letter == 'v' && !variable_value(shell, text))
        take_as_unset(shell, text);
    if (letter == 'v')
        return status_of(variable_text(shell, text) != NULL);
    if (letter == 'z' || letter == 'n')
        return letter == 'z' ? marked_is_empty(shell, text)
                             : status_negated(marked_is_empty(shell, text));
    return test_file(shell, letter, text);
}

static int take_primary(Test *test) {
    TextList words = test->words;
    for (size_t i = 0; words.count >= 3 && i < COUNT_OF(comparisons); i++)
        if (strcmp(words.items[1], comparisons[i]) == 0)
            return take_comparison(test, i);
    if (words.count >= 2 && take(test, "!"))
        return status_negated(take_term(test));
    if (words.count >= 2 && take(test, "(")) {
        int status = take_alternatives(test);
        test->is_faulty |= !take(test, ")");
        return status;
    }
    if (words.count >= 2 && words.items[0][0] == '-' && strlen(words.items[0]) == 2)
        return take_unary(test);
    return status_negated(marked_is_empty(test->shell, take_text(test, EXPAND_TEXT)));
}

static int take_term(Test *test) {
    int status = shell_descend(test->shell) ? take_primary(test) : EXIT_UNKNOWN;
    test->shell->depth--;
    return status;
}

static int take_alternatives(Test *test) {
    int status = EXIT_FALSE;
    bool was_settled = test->is_settled;
    do {
        test->is_settled = was_settled || status == EXIT_TRUE;
        int all = take_term(test);
        while (take(test, test->is_double ? "&&" : "-a")) {
            test->is_settled |= all == EXIT_FALSE;
            all = both(all, take_term(test));
        }
        status = either(status, all);
    } while (take(test, test->is_double ? "||" : "-o"));
    test->is_settled = was_settled;
    return status;
}

int run_test(Shell *shell, TextList words, bool is_double) {
    Test test = {shell, words, is_double, false, false};
    int status = take_alternatives(&test);
    if (!test.is_faulty && test.words.count == 0)
        return status;
    return has_mark(join_fields(shell, words, "")) ? EXIT_UNKNOWN : EXIT_FALSE;
}

int run_match(Shell *shell, TextList words) {
    const char *subject = expand_text(shell, words.items[0], EXPAND_TEXT);
    int status = EXIT_FALSE;
    for (size_t i = 1; i < words.count; i++)
        status = either(status,
                        matches(shell, subject, expand_text(shell, words.items[i], EXPAND_GLOB)));
    return status;
}
