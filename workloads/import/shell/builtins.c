/* The shell's own commands. Each gets all its words, with its name first. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "workloads/import/shell/machine.h"

/* The letters of the options after the name; *words is left with what follows them. */
static const char *take_options(Shell *shell, TextList *words) {
    Text letters = {.arena = shell->arena};
    for (*words = texts_after(*words, 1); words->count > 0 && words->items[0][0] == '-';
         *words = texts_after(*words, 1))
        text_add(&letters, words->items[0] + 1);
    return text_chars(&letters);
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

static void declare_one(Shell *shell, const char *word, const char *options, bool is_local) {
    const char *name = arena_text(shell->arena, word, identifier_length(word));
    size_t length = assignment_length(word);
    bool is_list = length > 0 && word[length] == '(';
    if (length > 0 && !is_list) /* before a local hides the variable that it may use */
        word = arena_printf(shell->arena, "%.*s%s", (int)length, word,
                            expand_text(shell, word + length, EXPAND_TEXT));
    if (is_local)
        save_variable(shell, shell->locals, name);
    if (is_local || strpbrk(options, "aAi")) {
        Value *value = variable_copy(shell, name);
        bool is_associative = strchr(options, 'A') != NULL;
        if ((is_local && !is_list) || (is_associative && !value->is_associative))
            *value = (Value){0};
        value->is_associative |= is_associative;
        value->is_array |= strpbrk(options, "aA") != NULL;
        value->is_integer |= strchr(options, 'i') != NULL;
        variable_put(shell, name, value);
    }
    if (length > 0)
        variable_assign(shell, word, !is_list);
    if (strchr(options, 'n')) /* a name for another variable, which is not followed */
        variable_set(shell, name, mark_of_output(shell, "declare -n"));
}

static int declare(Shell *shell, TextList words) {
    const char *command = words.items[0], *options = take_options(shell, &words);
    bool exports = strcmp(command, "export") == 0;
    bool is_local = shell->locals && !exports && *command != 'r' && !strchr(options, 'g');
    if (strpbrk(options, "fFp"))
        return EXIT_UNKNOWN;
    for (size_t i = 0; i < words.count; i++) {
        size_t length = identifier_length(words.items[i]);
        if (length == 0)
            continue;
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
    const char *fault;
    int status = run_shell_text(shell, join_fields(shell, texts_after(words, 1), " "), &fault);
    if (fault)
        shell_fail(shell, arena_printf(shell->arena, "in the text given to eval, %s", fault));
    return status;
}

static int source(Shell *shell, TextList words) {
    return words.count > 1 ? run_script(shell, words.items[1], texts_after(words, 2), true)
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

static const char *take_input(Shell *shell, bool whole) {
    if (!shell->input)
        return mark_of_output(shell, "read");
    size_t length = whole ? strlen(shell->input) : strcspn(shell->input, "\n");
    const char *line = arena_text(shell->arena, shell->input, length);
    shell_spend(shell, (double)length);
    if (!has_mark(line) || shell->input[length])
        shell->input += length + (shell->input[length] == '\n');
    return line;
}

static int read_line(Shell *shell, TextList words) {
    bool is_whole = false, is_list = false, is_over = shell->input && !*shell->input;
    bool by_lines = *words.items[0] == 'm' || strcmp(words.items[0], "readarray") == 0;
    for (words = texts_after(words, 1); words.count > 0 && *words.items[0] == '-';) {
        const char *option = words.items[0];
        is_whole |= strchr(option, 'd') != NULL;
        is_list |= strchr(option, 'a') != NULL;
        words = texts_after(words, 1 + (!by_lines && strchr("dpntu", option[strlen(option) - 1])));
    }
    const char *line = take_input(shell, is_whole || by_lines),
               *given = variable_text(shell, "IFS");
    const char *separators = by_lines ? "\n" : given ? given : " \t\n";
    TextList fields = split_fields(shell, line, separators);
    char joint[] = {*separators, '\0'};
    for (size_t i = 0; i < words.count; i++) {
        TextList own = texts_after(fields, i);
        own.count = i + 1 < words.count && own.count > 0 ? 1 : own.count;
        if (is_list || by_lines)
            variable_set_list(shell, words.items[i], fields);
        else if (words.count == 1)
            variable_set(shell, words.items[i], *joint ? text_trimmed(shell->arena, line) : line);
        else
            variable_set(shell, words.items[i],
                         has_mark(line) ? mark_like(shell, line) : join_fields(shell, own, joint));
    }
    if (is_over || is_whole)
        return EXIT_FALSE;
    return *line == (char)MARK_BYTE ? EXIT_UNKNOWN : EXIT_TRUE;
}

/* One option in each word. */
static int getopts(Shell *shell, TextList words) {
    const Value *given = variable_value(shell, "@");
    const char *place = variable_text(shell, "OPTIND");
    size_t index = place ? strtoul(place, NULL, 10) : 1;
    TextList rest = given && index > 0 ? texts_after(given->items, index - 1) : (TextList){0};
    if (!given)
        take_as_unset(shell, "1");
    if (words.count < 3 || rest.count == 0 || rest.items[0][0] != '-' ||
        !isalnum((unsigned char)rest.items[0][1])) {
        variable_set(shell, "OPTIND", arena_printf(shell->arena, "%zu", index));
        return EXIT_FALSE;
    }
    const char *option = rest.items[0], *known = strchr(words.items[1], option[1]);
    bool takes_next = known && known[1] == ':' && !option[2] && rest.count > 1;
    variable_set(shell, words.items[2], known ? arena_text(shell->arena, known, 1) : "?");
    variable_set(shell, "OPTARG", takes_next ? rest.items[1] : option + 2);
    variable_set(shell, "OPTIND", arena_printf(shell->arena, "%zu", index + 1 + takes_next));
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
        {" : true false trap wait ulimit umask shopt alias mkdir sleep chmod touch ", succeed},
        {" [ test ", test},
        {" export local declare typeset readonly ", declare},
        {" unset ", unset},
        {" set ", set},
        {" shift ", shift},
        {" exit return break continue ", leave},
        {" eval ", eval},
        {" source . ", source},
        {" exec command builtin ", pass_on},
        {" let ", let},
        {" cd pushd popd ", change_folder},
        {" read mapfile readarray ", read_line},
        {" getopts ", getopts},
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
