/* A word as written becomes text or fields: "Shell Expansions" in bash's manual. File names are not
 * expanded. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "workloads/import/shell/machine.h"

enum { WORK_PER_FIELD = 96, WORK_PER_WRITTEN_BYTE = 8 };

typedef struct {
    Shell *shell;
    ExpandMode mode;
    TextList *fields;
    Text field;
    bool is_started; /* an empty field counts once it has quotes */
} Expansion;

/* Where a part of a word stands. The word of a ${NAME:-word} is split, like a value. */
typedef enum { BARE, IN_DEFAULT, IN_QUOTES } Place;

static void add_parts(Expansion *expansion, const char *at, Place place);

TextList split_fields(Shell *shell, const char *text, const char *separators) {
    TextList parts = {0};
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t length = strcspn(text, separators);
        if (!shell_spend(shell, (double)length + WORK_PER_FIELD))
            break;
        *LIST_PUSH(shell->arena, &parts) = arena_text(shell->arena, text, length);
        text += length;
    }
    return parts;
}

const char *join_fields(Shell *shell, TextList texts, const char *separator) {
    Text joined = {.arena = shell->arena};
    for (size_t i = 0;
         i < texts.count && shell_spend(shell, 2 * (double)strlen(texts.items[i]) + 2); i++) {
        text_add(&joined, i > 0 ? separator : "");
        text_add(&joined, texts.items[i]);
    }
    return text_chars(&joined);
}

const char *unescaped_text(Shell *shell, const char *text) {
    static const char letters[] = "ntr\\'\"", meanings[] = "\n\t\r\\'\"";
    Text plain = {.arena = shell->arena};
    for (; *text; text++) {
        if (text[0] == '\\' && text[1] == '0' && strspn(text + 2, "01234567") >= 2 &&
            !text_starts_with(text, "\\000")) {
            text_printf(&plain, "%c", (text[2] - '0') * 8 + text[3] - '0');
            text += 3;
            continue;
        }
        const char *letter = text[0] == '\\' && text[1] ? strchr(letters, text[1]) : NULL;
        text_add_bytes(&plain, letter ? &meanings[letter - letters] : text, 1);
        text += letter != NULL;
    }
    return text_chars(&plain);
}

static void end_field(Expansion *expansion) {
    Arena *arena = expansion->shell->arena;
    if ((expansion->is_started || expansion->field.length > 0) &&
        shell_spend(expansion->shell, WORK_PER_FIELD))
        *LIST_PUSH(arena, expansion->fields) = text_chars(&expansion->field);
    expansion->field = (Text){.arena = arena};
    expansion->is_started = false;
}

static void add_bytes(Expansion *expansion, const char *bytes, size_t length, bool is_quoted) {
    const char *special = expansion->mode == EXPAND_GLOB    ? "*?[]\\()"
                          : expansion->mode == EXPAND_REGEX ? "*?[\\().+^$|{"
                                                            : NULL;
    if (!shell_spend(expansion->shell, 2 * (double)length))
        return;
    expansion->is_started |= is_quoted;
    if (!is_quoted || !special) {
        text_add_bytes(&expansion->field, bytes, length);
        return;
    }
    for (size_t i = 0; i < length; i++) {
        text_add(&expansion->field, strchr(special, bytes[i]) ? "\\" : "");
        text_add_bytes(&expansion->field, bytes + i, 1);
    }
}

const char *field_separators(Shell *shell) {
    const char *given = variable_text(shell, "IFS");
    return given && !has_mark(given) ? given : " \t\n";
}

static void add_value(Expansion *expansion, const char *text, Place place) {
    Shell *shell = expansion->shell;
    if (shell->is_deciding)
        text = without_unset(shell, text);
    const char *separators =
        place != IN_QUOTES && expansion->mode == EXPAND_FIELDS ? field_separators(shell) : "";
    for (;;) {
        size_t length = strcspn(text, separators);
        add_bytes(expansion, text, length, place == IN_QUOTES);
        if (!text[length] || !shell_spend(shell, 1))
            return;
        expansion->is_started |= !isspace((unsigned char)text[length]);
        end_field(expansion);
        text += length + 1;
    }
}

static void add_parameter(Expansion *expansion, const char *text, Place place) {
    Shell *shell = expansion->shell;
    Parameter parameter = parameter_of(shell, text);
    if (parameter.word) {
        add_parts(expansion, parameter.word, place == IN_QUOTES ? IN_QUOTES : IN_DEFAULT);
    } else if (expansion->mode != EXPAND_FIELDS || (parameter.is_joined && place == IN_QUOTES)) {
        char separator[] = {parameter.is_joined ? *field_separators(shell) : ' ', '\0'};
        add_value(expansion, join_fields(shell, parameter.items, separator), place);
    } else {
        for (size_t i = 0; i < parameter.items.count; i++) {
            if (i > 0)
                end_field(expansion);
            add_value(expansion, parameter.items.items[i], place);
        }
    }
}

static const char *between(Shell *shell, const char *start, const char *end) {
    return arena_text(shell->arena, start, end > start ? (size_t)(end - start) : 0);
}

static const char *backquoted(Shell *shell, const char *at, const char *end) {
    Text commands = {.arena = shell->arena};
    for (; at < end; at++) {
        at += at[0] == '\\' && strchr("$`\\", at[1]);
        text_add_bytes(&commands, at, 1);
    }
    return text_chars(&commands);
}

static const char *computed(Shell *shell, const char *start, const char *end) {
    return shell_arithmetic(shell, expand_text(shell, between(shell, start, end), EXPAND_TEXT));
}

/* A part from `at` to `end` that starts with $ and a bracket, or with a backquote. */
static void add_substitution(Expansion *expansion, const char *at, const char *end, Place place) {
    Shell *shell = expansion->shell;
    if (at[0] == '`')
        add_value(expansion, output_of(shell, backquoted(shell, at + 1, end - 1)), place);
    else if (at[1] == '{')
        add_parameter(expansion, between(shell, at + 2, end - 1), place);
    else if (at[1] == '[')
        add_value(expansion, computed(shell, at + 2, end - 1), place);
    else if (at[2] == '(' && end[-2] == ')')
        add_value(expansion, computed(shell, at + 3, end - 2), place);
    else
        add_value(expansion, output_of(shell, between(shell, at + 2, end - 1)), place);
}

static void add_quotation(Expansion *expansion, const char *at, const char *end) {
    Shell *shell = expansion->shell;
    const char *inside = between(shell, at + 1 + (*at == '$'), end - 1);
    if (*at != '"') {
        inside = *at == '$' ? unescaped_text(shell, inside) : inside;
        add_bytes(expansion, inside, strlen(inside), true);
        return;
    }
    expansion->is_started |= !strchr(inside, '@'); /* "$@" may be no word at all */
    add_parts(expansion, inside, IN_QUOTES);
}

static void add_escape(Expansion *expansion, const char *at, Place place) {
    const char *escapable = expansion->mode == EXPAND_DOCUMENT ? "$`\\" : "$`\\\"";
    if (place == IN_QUOTES && !strchr(escapable, at[1]) && at[1] != '\n')
        add_bytes(expansion, at, 2, true);
    else if (at[1] && at[1] != '\n')
        add_bytes(expansion, at + 1, 1, true);
}

/* <(commands) names a file that holds their output. */
static void add_process(Expansion *expansion, const char *at, const char *end) {
    Shell *shell = expansion->shell;
    const char *path = arena_printf(shell->arena, "/pipe/%zu", shell->variables.count);
    if (*at == '<')
        script_file_store(
            shell, path,
            arena_printf(shell->arena, "%s\n", output_of(shell, between(shell, at + 2, end - 1))),
            false);
    add_bytes(expansion, path, strlen(path), true);
}

static void add_placeholder(Expansion *expansion, const char *at, const char *end) {
    Shell *shell = expansion->shell;
    const char *written = text_as_utf8(shell->arena, between(shell, at, end));
    add_bytes(expansion,
              mark_new(shell, SHELL_UNKNOWN, written,
                       arena_printf(shell->arena, "%s is still to be filled in", written)),
              MARK_BYTES, true);
}

/* Returns what follows the part. */
static const char *add_part(Expansion *expansion, const char *at, Place place) {
    Shell *shell = expansion->shell;
    Parser parser = parser_at(shell->arena, at, shell->line);
    bool is_quoted = place == IN_QUOTES;
    bool is_process = place == BARE && strchr("<>", *at) && at[1] == '(';
    size_t name = *at != '$'                                    ? 0
                  : at[1] && strchr("0123456789@*#?$!-", at[1]) ? 1
                                                                : identifier_length(at + 1);
    const char *end = is_process ? commands_end(&parser, at + 2) : part_end(&parser, at, is_quoted);
    if (parser.fault) {
        add_bytes(expansion, mark_like(shell, ""), MARK_BYTES, true);
    } else if (is_process) {
        add_process(expansion, at, end);
    } else if (name > 0) {
        add_parameter(expansion, between(shell, at + 1, end = at + 1 + name), place);
    } else if (*at == '\\') {
        add_escape(expansion, at, place);
    } else if (*at == '`' || (*at == '$' && end > at + 1 && at[1] != '\'')) {
        add_substitution(expansion, at, end, place);
    } else if (end > at + 1) {
        add_quotation(expansion, at, end);
    } else if (place == BARE && placeholder_length(at)) {
        add_placeholder(expansion, at, end = at + placeholder_length(at));
    } else if (place == IN_DEFAULT && isspace((unsigned char)*at)) {
        add_value(expansion, " ", place);
    } else if (*at != '"' || expansion->mode == EXPAND_DOCUMENT) {
        add_bytes(expansion, at, 1, is_quoted);
    }
    return end;
}

static void add_parts(Expansion *expansion, const char *at, Place place) {
    Shell *shell = expansion->shell;
    if (shell_descend(shell) && shell_spend(shell, WORK_PER_WRITTEN_BYTE * (double)strlen(at)))
        while (*at && !shell->has_failed)
            at = add_part(expansion, at, place);
    shell->depth--;
}

const char *expand_text(Shell *shell, const char *word, ExpandMode mode) {
    Expansion expansion = {shell, mode, .field.arena = shell->arena};
    add_parts(&expansion, word, mode == EXPAND_DOCUMENT ? IN_QUOTES : BARE);
    return text_chars(&expansion.field);
}

/* Of {1..4} or {a,b}, from the opening brace; none when it is neither. */
static TextList brace_choices(Shell *shell, const char *open, size_t length) {
    const char *inside = arena_text(shell->arena, open + 1, length);
    char *end;
    long first = strtol(inside, &end, 10), last = first, step = 1;
    bool counts = end > inside && text_starts_with(end, "..");
    if (counts)
        last = strtol(end + 2, &end, 10);
    if (counts && text_starts_with(end, ".."))
        step = strtol(end + 2, &end, 10);
    if (!counts || *end || step < 1 || length > 18)
        return strchr(inside, ',') ? split_fields(shell, inside, ",") : (TextList){0};
    TextList numbers = {0};
    for (long gone = 0; gone <= labs(last - first) && shell_spend(shell, WORK_PER_FIELD);
         gone += step)
        *LIST_PUSH(shell->arena, &numbers) =
            arena_printf(shell->arena, "%ld", last < first ? first - gone : first + gone);
    return numbers;
}

static bool expand_braces(Shell *shell, const char *word, TextList *fields) {
    Parser parser = parser_at(shell->arena, word, shell->line);
    for (const char *at = word; *at; at = part_end(&parser, at, false)) {
        size_t length = *at == '{' ? strcspn(at + 1, "{}'\"") : 0;
        if (length == 0 || at[length + 1] != '}')
            continue;
        TextList choices = brace_choices(shell, at, length);
        for (size_t i = 0; i < choices.count && !shell->has_failed; i++)
            expand_fields(shell,
                          arena_printf(shell->arena, "%.*s%s%s", (int)(at - word), word,
                                       choices.items[i], at + length + 2),
                          fields);
        if (choices.count > 0)
            return true;
    }
    return false;
}

void expand_fields(Shell *shell, const char *word, TextList *fields) {
    if (shell_descend(shell) && shell_spend(shell, (double)strlen(word)) &&
        !expand_braces(shell, word, fields)) {
        Expansion expansion = {shell, EXPAND_FIELDS, fields, .field.arena = shell->arena};
        add_parts(&expansion, word, BARE);
        end_field(&expansion);
    }
    shell->depth--;
}
