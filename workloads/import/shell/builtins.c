/* The shell's own commands. Each gets all its words, with its name first. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "workloads/import/shell/machine.h"

const char *take_option_letters(Shell *shell, TextList *words) {
    Text letters = {.arena = shell->arena};
    for (; words->count > 0 && words->items[0][0] == '-'; *words = texts_after(*words, 1))
        text_add(&letters, words->items[0] + 1);
    return text_chars(&letters);
}

static const char *take_options(Shell *shell, TextList *words) {
    *words = texts_after(*words, 1);
    return take_option_letters(shell, words);
}

static int succeed(Shell *shell, TextList words) {
    (void)shell;
    return strcmp(words.items[0], "false") == 0 ? EXIT_FALSE : EXIT_TRUE;
}

static int test(Shell *shell, TextList words) {
    bool has_brackets = strcmp(words.items[0], "[") == 0;
    if (has_brackets && strcmp(words.items[--words.count], "]") != 0)
        return EXIT_FALSE;
    return run_test(shell, texts_after(words, 1), false);
}

bool is_declaration(const char *command) {
    return strcmp(command, "export") == 0 || strcmp(command, "local") == 0 ||
           strcmp(command, "declare") == 0 || strcmp(command, "typeset") == 0 ||
           strcmp(command, "readonly") == 0;
}

const char *requoted(Shell *shell, const char *word) {
    size_t length = assignment_length(word);
    if (length == 0)
        return word;
    Text written = {.arena = shell->arena};
    text_add_bytes(&written, word, length);
    text_add_shell_word(&written, word + length);
    return text_chars(&written);
}

/* A name that stands for no plain variable is not followed. */
static void declare_name(Shell *shell, const char *name, const char *target) {
    Value *value = ARENA_NEW(shell->arena, Value);
    *LIST_PUSH(shell->arena, &value->items) = mark_of_output(shell, "declare -n");
    if (*target && !target[identifier_length(target)] && strcmp(name, target) != 0)
        value->target = target;
    variable_replace(shell, name, value);
}

static void declare_one(Shell *shell, const char *word, const char *options, bool is_local) {
    const char *name = arena_text(shell->arena, word, identifier_length(word));
    size_t length = assignment_length(word);
    bool is_list = length > 0 && word[length] == '(';
    if (length > 0 && !is_list) /* before a local hides the variable that it may use */
        word = arena_printf(shell->arena, "%.*s%s", (int)length, word,
                            expand_text(shell, word + length, EXPAND_TEXT));
    if (is_local)
        save_variable(shell, shell->locals, name);
    if (strchr(options, 'n')) {
        declare_name(shell, name, length > 0 ? word + length : "");
        return;
    }
    const Value *outer = variable_in(&shell->state, name);
    if (is_local && outer && outer->target)
        variable_replace(shell, name, NULL);
    if (is_local || strpbrk(options, "aAilu")) {
        Value *value = variable_copy(shell, name);
        bool is_associative = strchr(options, 'A') != NULL;
        if ((is_local && !is_list) || (is_associative && !value->is_associative))
            *value = (Value){0};
        value->is_associative |= is_associative;
        value->is_array |= strpbrk(options, "aA") != NULL;
        value->is_integer |= strchr(options, 'i') != NULL;
        if (strpbrk(options, "lu"))
            value->recase = strchr(options, 'l') ? tolower : toupper;
        variable_put(shell, name, value);
    }
    if (length > 0)
        variable_assign(shell, word, !is_list);
}

static int declare(Shell *shell, TextList words) {
    const char *command = words.items[0], *options = take_options(shell, &words);
    bool exports = strcmp(command, "export") == 0;
    bool is_local = shell->locals && !exports && *command != 'r' && !strchr(options, 'g');
    if (strpbrk(options, "fFp"))
        return EXIT_UNKNOWN;
    for (size_t i = 0; i < words.count; i++) {
        size_t length = identifier_length(words.items[i]);
        if (length == 0) {
            miss_settings_in(shell, words.items[i]);
            continue;
        }
        declare_one(shell, words.items[i], exports ? "" : options, is_local);
        if (exports || strchr(options, 'x'))
            export_variable(shell, arena_text(shell->arena, words.items[i], length));
    }
    return EXIT_TRUE;
}

static int unset(Shell *shell, TextList words) {
    if (strchr(take_options(shell, &words), 'f'))
        return EXIT_TRUE;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *open = word + identifier_length(word);
        const char *name = arena_text(shell->arena, word, (size_t)(open - word));
        Value *value = variable_copy(shell, name);
        long index = *open != '['
                         ? -1
                         : item_index(shell, value,
                                      arena_text(shell->arena, open + 1, strcspn(open + 1, "]")));
        if (*open != '[')
            *value = (Value){0};
        else if (index >= 0 && (size_t)index < value->items.count)
            value->items.items[index] = NULL;
        shell->changes += *open == '[';
        variable_put(shell, name, value);
    }
    return EXIT_TRUE;
}

static int set(Shell *shell, TextList words) {
    for (size_t i = 1; i < words.count; i++) {
        const char *word = words.items[i];
        bool is_option = *word == '-' || *word == '+', ends_options = strcmp(word, "--") == 0;
        if (ends_options || !is_option) {
            variable_set_list(shell, "@", texts_after(words, i + ends_options));
            break;
        }
        i += strchr(word, 'o') != NULL;
        if (strchr(word, 'a') || (i < words.count && strcmp(words.items[i], "allexport") == 0))
            shell->exports_all = *word == '-';
    }
    return EXIT_TRUE;
}

static int shopt(Shell *shell, TextList words) {
    const char *options = take_options(shell, &words);
    for (size_t i = 0; i < words.count && strpbrk(options, "su"); i++)
        if (strcmp(words.items[i], "nocasematch") == 0)
            shell->ignores_case = strchr(options, 's') != NULL;
    return EXIT_TRUE;
}

static int number_given(TextList words, int fallback) {
    return words.count > 1 ? (int)(strtol(words.items[1], NULL, 10) & 0xff) : fallback;
}

static int shift(Shell *shell, TextList words) {
    const Value *arguments = variable_value(shell, "@");
    size_t count = (size_t)number_given(words, 1);
    if (!arguments || count > arguments->items.count)
        return EXIT_FALSE;
    variable_set_list(shell, "@", texts_after(arguments->items, count));
    return EXIT_TRUE;
}

/* A script that stops for want of an argument or a variable is read on, as if it had them. */
static int leave(Shell *shell, TextList words) {
    char letter = *words.items[0];
    if (letter == 'b' || letter == 'c') {
        shell->flow = letter == 'b' ? FLOW_BREAK : FLOW_CONTINUE;
        shell->loops_to_leave = number_given(words, 1);
        return EXIT_TRUE;
    }
    int status = words.count > 1 && has_mark(words.items[1]) ? EXIT_UNKNOWN
                                                             : number_given(words, shell->status);
    bool may_want_input = status > EXIT_TRUE && shell->taken_as_unset.count > 0 && !shell->doubts;
    if (letter == 'r') {
        shell->flow = FLOW_RETURN;
    } else if (shell->guards > 0 || may_want_input) {
        shell_note(shell,
                   "The exit on line %d is passed over, as if the script had what it asks for.",
                   shell->line);
    } else {
        shell->flow = FLOW_EXIT;
        shell->exit_line = shell->line;
    }
    return status;
}

static int eval(Shell *shell, TextList words) {
    const char *fault, *text = join_fields(shell, texts_after(words, 1), " ");
    miss_settings_in(shell, text);
    int status = run_shell_text(shell, text, &fault);
    if (fault)
        shell_fail(shell, arena_printf(shell->arena, "in the text given to eval, %s", fault));
    return status;
}

static int source(Shell *shell, TextList words) {
    return words.count > 1 ? source_script(shell, words.items[1], texts_after(words, 2))
                           : EXIT_FALSE;
}

static int pass_on(Shell *shell, TextList words) {
    const char *name = words.items[0];
    if (strpbrk(take_options(shell, &words), "vV")) {
        shell_print(shell, mark_of_output(shell, name));
        return EXIT_UNKNOWN;
    }
    int status = EXIT_UNKNOWN;
    if (shell_descend(shell) && words.count > 0 && !run_builtin(shell, words, &status) &&
        !run_utility(shell, words, &status))
        status = shell_launch(shell, words);
    shell->depth--;
    if (words.count > 0 && strcmp(name, "exec") == 0 && shell->guards == 0)
        shell->flow = FLOW_EXIT;
    return status;
}

static int let(Shell *shell, TextList words) {
    const char *number = shell_arithmetic(shell, join_fields(shell, texts_after(words, 1), ","));
    return has_mark(number) ? EXIT_UNKNOWN : strcmp(number, "0") == 0;
}

static int change_folder(Shell *shell, TextList words) {
    bool goes_back = strcmp(words.items[0], "popd") == 0 ||
                     (words.count == 2 && strcmp(words.items[1], "-") == 0);
    take_options(shell, &words);
    const char *here = path_from_here(shell, ".");
    const char *path = goes_back     ? variable_text(shell, "OLDPWD")
                       : words.count ? words.items[0]
                                     : NULL;
    variable_set(shell, "PWD", path ? path_from_here(shell, path) : mark_of_unset(shell, "HOME"));
    variable_set(shell, "OLDPWD", here);
    return EXIT_TRUE;
}

/* Up to the delimiter; with none, all of it. *is_over says that the input ended first. */
static const char *take_input(Shell *shell, char delimiter, bool *is_over) {
    *is_over = !delimiter;
    if (!shell->input)
        return mark_of_output(shell, "read");
    const char *end = strchrnul(shell->input, delimiter);
    const char *line = arena_text(shell->arena, shell->input, (size_t)(end - shell->input));
    shell_spend(shell, (double)(end - shell->input));
    *is_over |= !*end && !has_mark(line);
    if (!has_mark(line) || *end)
        shell->input = end + (*end != '\0');
    return line;
}

static const char *past_blanks(const char *at, const char *separators) {
    while (isspace((unsigned char)*at) && strchr(separators, *at))
        at++;
    return at;
}

/* Two separators in a row, unless they are blanks, have an empty field between them. */
static const char *take_field(Shell *shell, const char **at, const char *separators) {
    size_t length = strcspn(*at, separators);
    const char *field = arena_text(shell->arena, *at, length);
    *at = past_blanks(*at + length, separators);
    if (**at && strchr(separators, **at))
        *at = past_blanks(*at + 1, separators);
    return field;
}

/* The last name gets the rest of the line. */
static void assign_fields(Shell *shell, TextList names, const char *line, bool is_list) {
    const char *separators = field_separators(shell), *at = past_blanks(line, separators);
    TextList fields = {0};
    while (is_list && *at && shell_spend(shell, 64))
        *LIST_PUSH(shell->arena, &fields) = take_field(shell, &at, separators);
    for (size_t i = 0; i < names.count; i++) {
        const char *rest = at, *field = take_field(shell, &at, separators);
        if (i + 1 == names.count && *at)
            field = strchr(separators, ' ') ? text_trimmed(shell->arena, rest) : rest;
        if (is_list)
            variable_set_list(shell, names.items[i], fields);
        else
            variable_set(shell, names.items[i],
                         has_mark(line) && names.count > 1 ? mark_like(shell, line) : field);
    }
}

static int read_line(Shell *shell, TextList words) {
    bool is_list = false, is_over;
    char delimiter = '\n';
    for (words = texts_after(words, 1); words.count > 0 && *words.items[0] == '-';) {
        const char *option = words.items[0], *valued = option + strcspn(option, "dpntu");
        bool takes_next = *valued && !valued[1] && words.count > 1;
        is_list |= strcspn(option, "a") < (size_t)(valued - option);
        if (*valued == 'd')
            delimiter = *(takes_next ? words.items[1] : valued + 1);
        words = texts_after(words, takes_next ? 2 : 1);
    }
    const char *line = take_input(shell, delimiter, &is_over);
    if (words.count == 0)
        variable_set(shell, "REPLY", line);
    assign_fields(shell, words, line, is_list);
    return is_over ? EXIT_FALSE : *line == (char)MARK_BYTE ? EXIT_UNKNOWN : EXIT_TRUE;
}

static int read_lines(Shell *shell, TextList words) {
    bool is_over;
    take_options(shell, &words);
    variable_set_list(shell, words.count > 0 ? words.items[words.count - 1] : "MAPFILE",
                      split_fields(shell, take_input(shell, '\0', &is_over), "\n"));
    return EXIT_TRUE;
}

static int echo(Shell *shell, TextList words) {
    bool escapes = false, ends_line = true;
    for (words = texts_after(words, 1); words.count > 0; words = texts_after(words, 1)) {
        const char *word = words.items[0];
        if (word[0] != '-' || !word[1] || word[1 + strspn(word + 1, "neE")])
            break;
        escapes |= strchr(word, 'e') != NULL;
        ends_line &= !strchr(word, 'n');
    }
    const char *text = join_fields(shell, words, " ");
    shell_print(shell, escapes ? unescaped_text(shell, text) : text);
    shell_print(shell, ends_line ? "\n" : "");
    return EXIT_TRUE;
}

/* %s, %d, %b and %q, with no widths. Returns what follows the conversion. */
static const char *add_conversion(Shell *shell, Text *out, const char *at, const char *argument) {
    const char *letter = at + 1 + strspn(at + 1, "-+ #.0123456789");
    bool is_whole = !argument[strspn(argument, "-0123456789")];
    if (letter > at + 1 || !*letter || !strchr(is_whole ? "sbqd" : "sbq", *letter))
        text_add(out, mark_of_output(shell, "printf"));
    else if (*letter == 'q')
        text_add_shell_word(out, argument);
    else
        text_add(out, *letter == 'b' ? unescaped_text(shell, argument) : argument);
    return letter + (*letter != '\0');
}

static int print_formatted(Shell *shell, TextList words) {
    bool assigns = words.count > 2 && strcmp(words.items[1], "-v") == 0;
    const char *name = assigns ? words.items[2] : "";
    words = texts_after(words, assigns ? 3 : 1);
    if (words.count > 0 && strcmp(words.items[0], "--") == 0)
        words = texts_after(words, 1);
    const char *format = words.count > 0 ? unescaped_text(shell, words.items[0]) : "";
    Text out = {.arena = shell->arena};
    TextList rest = texts_after(words, 1);
    size_t before;
    do {
        before = rest.count;
        for (const char *at = format; *at;) {
            if (*at == '%' && at[1] != '%') {
                at = add_conversion(shell, &out, at, rest.count > 0 ? rest.items[0] : "");
                rest = texts_after(rest, 1);
            } else {
                text_add_bytes(&out, at, 1);
                at += 1 + (*at == '%');
            }
        }
    } while (rest.count > 0 && rest.count < before &&
             shell_spend(shell, 2 * (double)strlen(format)));
    if (assigns)
        variable_set(shell, name, text_chars(&out));
    else
        shell_print(shell, text_chars(&out));
    return EXIT_TRUE;
}

bool run_builtin(Shell *shell, TextList words, int *status) {
    static const struct {
        const char *names; /* between spaces */
        int (*run)(Shell *shell, TextList words);
    } builtins[] = {
        {" : true false trap wait ulimit umask alias mkdir sleep chmod touch ", succeed},
        {" [ test ", test},
        {" export local declare typeset readonly ", declare},
        {" unset ", unset},
        {" set ", set},
        {" shopt ", shopt},
        {" shift ", shift},
        {" exit return break continue ", leave},
        {" eval ", eval},
        {" source . ", source},
        {" exec command builtin ", pass_on},
        {" let ", let},
        {" cd pushd popd ", change_folder},
        {" read ", read_line},
        {" mapfile readarray ", read_lines},
        {" getopts ", run_getopts},
        {" echo ", echo},
        {" printf ", print_formatted},
    };
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        if (word_is_among(words.items[0], builtins[i].names)) {
            *status = builtins[i].run(shell, words);
            return true;
        }
    }
    return false;
}
