/* ${NAME} with its operators: "Shell Parameter Expansion" in bash's manual. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "workloads/import/shell/machine.h"

typedef struct {
    const char *name;
    const Value *value;
    TextList items;    /* none when it is unset */
    bool is_all;       /* by @ or * */
    bool is_joined;    /* by * */
    bool is_inherited; /* unset, unless the environment or the script's caller sets it */
} Reference;

static TextList only(Shell *shell, const char *text) {
    TextList list = {0};
    *LIST_PUSH(shell->arena, &list) = text;
    return list;
}

static const char *count_text(Shell *shell, size_t count) {
    return arena_printf(shell->arena, "%zu", count);
}

/* The C library takes exponential time over extended patterns. */
bool glob_is_unknown(const char *pattern) {
    for (const char *at = pattern; *at; at += 1 + (at[0] == '\\' && at[1]))
        if (strchr("@!+*?", *at) && at[1] == '(')
            return true;
    return has_mark(pattern);
}

bool glob_matches(Shell *shell, const char *pattern, const char *text) {
    return shell_spend(shell, 16 + (double)strlen(text) * (1 + (double)strlen(pattern) / 8)) &&
           fnmatch(pattern, text, 0) == 0;
}

static void select_items(Shell *shell, Reference *reference, const char *key) {
    const Value *value = reference->value;
    if (!value)
        return;
    long index = reference->is_all || !key ? 0 : item_index(shell, value, key);
    if (index < 0) {
        reference->items = only(shell, mark_like(shell, key));
        return;
    }
    size_t end = reference->is_all ? value->items.count : (size_t)index + 1;
    for (size_t i = (size_t)index; i < end && i < value->items.count && shell_spend(shell, 16); i++)
        if (value->items.items[i])
            *LIST_PUSH(shell->arena, &reference->items) = value->items.items[i];
}

static Reference special_reference(Shell *shell, const char *name) {
    Reference reference = {.name = name, .value = variable_value(shell, "@")};
    reference.is_inherited = !reference.value;
    if (*name == '?') {
        reference.items =
            only(shell, shell->status == EXIT_UNKNOWN ? mark_of_output(shell, "a program")
                                                      : count_text(shell, (size_t)shell->status));
    } else if (*name == '#') {
        if (reference.is_inherited)
            take_as_unset(shell, "1");
        reference.items =
            only(shell, count_text(shell, reference.value ? reference.value->items.count : 0));
    } else if (isdigit((unsigned char)*name)) {
        select_items(shell, &reference, arena_printf(shell->arena, "10#%s-1", name));
    } else {
        reference.is_all = true;
        reference.is_joined = *name == '*';
        select_items(shell, &reference, NULL);
    }
    return reference;
}

/* Reads NAME or NAME[KEY], and moves *at past it. */
static Reference take_reference(Shell *shell, const char **at) {
    const char *start = *at;
    size_t length = identifier_length(start) + strspn(start, "0123456789");
    length += length == 0 && *start;
    const char *name = arena_text(shell->arena, start, length), *key = NULL;
    *at += length;
    if (*name && strchr("123456789@*#?", *name))
        return special_reference(shell, name);
    if (**at == '[') {
        Parser parser = parser_at(shell->arena, *at, shell->line);
        const char *open = *at + 1;
        *at = pair_end(&parser, open, '[', ']');
        key = parser.fault ? "" : arena_text(shell->arena, open, (size_t)(*at - 1 - open));
    }
    Reference reference = {.name = name, .value = variable_value(shell, name)};
    reference.is_inherited = !reference.value;
    reference.is_joined = key && strcmp(key, "*") == 0;
    reference.is_all = reference.is_joined || (key && strcmp(key, "@") == 0);
    select_items(shell, &reference,
                 key && !reference.is_all ? expand_text(shell, key, EXPAND_TEXT) : NULL);
    return reference;
}

static TextList items_or_mark(Shell *shell, const Reference *reference) {
    if (reference->items.count > 0)
        return reference->items;
    if (reference->is_inherited && !strchr("@*", *reference->name))
        return only(shell, mark_of_unset(shell, reference->name));
    return reference->is_all ? reference->items : only(shell, "");
}

static const char *length_of(Shell *shell, const Reference *reference) {
    const char *text = join_fields(shell, reference->items, "");
    if (reference->is_all ? marked_word(shell, text, NULL).doubt >= SHELL_PERHAPS
                          : has_mark(text = without_unset(shell, text)))
        return mark_like(shell, text);
    return count_text(shell, reference->is_all ? reference->items.count : strlen(text));
}

static TextList keys_of(Shell *shell, const Value *value) {
    TextList keys = {0};
    for (size_t i = 0; value && i < value->items.count && shell_spend(shell, 32); i++)
        if (value->items.items[i])
            *LIST_PUSH(shell->arena, &keys) =
                value->is_associative ? value->keys.items[i] : count_text(shell, i);
    return keys;
}

/* ${NAME:-word} and its kin. */
static Parameter with_default(Shell *shell, const Reference *reference, const char *sign) {
    bool or_empty = *sign == ':';
    sign += or_empty;
    Parameter own = {items_or_mark(shell, reference), reference->is_joined, NULL};
    if (*sign == '?')
        return own;
    const char *text = join_fields(shell, own.items, " ");
    int is_lacking = marked_is_empty(shell, text);
    if (!or_empty && reference->items.count > 0)
        is_lacking = EXIT_FALSE;
    if (*sign == '+' && is_lacking == EXIT_UNKNOWN)
        return (Parameter){
            .items =
                only(shell, merge_texts(shell, expand_text(shell, sign + 1, EXPAND_TEXT), ""))};
    if (*sign == '+')
        return (Parameter){.word = is_lacking == EXIT_TRUE ? "" : sign + 1};
    bool is_missed =
        is_lacking == EXIT_UNKNOWN && marked_word(shell, text, NULL).doubt == SHELL_MISSED;
    if (is_lacking != EXIT_TRUE && !is_missed)
        return own;
    if (*sign == '-' && !is_missed)
        return (Parameter){.word = sign + 1};
    const char *fallback = expand_text(shell, sign + 1, EXPAND_TEXT);
    text = is_missed ? default_after_miss(shell, text, fallback) : fallback;
    if (*sign == '=')
        variable_set(shell, reference->name, text);
    return (Parameter){.items = only(shell, text)};
}

static bool part_matches(Shell *shell, const char *pattern, char *text, size_t length) {
    char kept = text[length];
    text[length] = '\0';
    bool matches = glob_matches(shell, pattern, text);
    text[length] = kept;
    return matches;
}

/* The length of the start, or of the end, that matches; -1 when none does. */
static long matched_length(Shell *shell, const char *pattern, char *text, bool at_end,
                           bool longest) {
    size_t length = strlen(text), literal = strlen(pattern);
    if (!strpbrk(pattern, "*?[\\"))
        return literal <= length &&
                       !strncmp(at_end ? text + length - literal : text, pattern, literal)
                   ? (long)literal
                   : -1;
    for (size_t i = 0; i <= length && !shell->has_failed; i++) {
        size_t part = longest ? length - i : i;
        if (at_end ? glob_matches(shell, pattern, text + length - part)
                   : part_matches(shell, pattern, text, part))
            return (long)part;
    }
    return -1;
}

static const char *trimmed(Shell *shell, char *text, const char *sign) {
    bool at_end = *sign == '%', longest = sign[1] == sign[0];
    const char *pattern = expand_text(shell, sign + 1 + longest, EXPAND_GLOB);
    if (glob_is_unknown(pattern))
        return mark_like(shell, pattern);
    long length = matched_length(shell, pattern, text, at_end, longest);
    if (length > 0 && at_end)
        text[strlen(text) - (size_t)length] = '\0';
    return length > 0 && !at_end ? text + length : text;
}

/* Cuts a text at the first separator that is not quoted, and returns what follows; NULL for none.
 */
static char *cut_at(Shell *shell, char *text, char separator) {
    Parser parser = parser_at(shell->arena, text, shell->line);
    const char *at = text;
    while (*at && *at != separator)
        at = part_end(&parser, at, false);
    if (!*at)
        return NULL;
    text[at - text] = '\0';
    return text + (at - text) + 1;
}

static const char *replaced(Shell *shell, char *text, const char *sign) {
    char form = sign[1] && strchr("/#%", sign[1]) ? sign[1] : '\0';
    char *written = arena_printf(shell->arena, "%s", sign + 1 + (form != '\0'));
    const char *by = cut_at(shell, written, '/'),
               *pattern = expand_text(shell, written, EXPAND_GLOB);
    by = by ? expand_text(shell, by, EXPAND_TEXT) : "";
    if (glob_is_unknown(pattern))
        return mark_like(shell, pattern);
    if (form == '#' || form == '%') {
        long length = matched_length(shell, pattern, text, form == '%', true);
        if (length < 0)
            return text;
        return form == '#'
                   ? arena_printf(shell->arena, "%s%s", by, text + length)
                   : arena_printf(shell->arena, "%.*s%s", (int)(strlen(text) - length), text, by);
    }
    /* A pattern with no star matches no more than its own length. */
    size_t reach = strchr(pattern, '*') ? SIZE_MAX : strlen(pattern);
    Text out = {.arena = shell->arena};
    for (bool done = false; *text && shell_spend(shell, 2 * (double)strlen(by) + 2);) {
        size_t length = done ? 0 : strnlen(text, reach);
        while (length > 0 && !part_matches(shell, pattern, text, length))
            length--;
        text_add_bytes(&out, length > 0 ? by : text, length > 0 ? strlen(by) : 1);
        text += length > 0 ? length : 1;
        done |= length > 0 && form != '/';
    }
    return text_chars(&out);
}

static const char *with_case(char *text, const char *sign) {
    for (char *c = text; *c && (c == text || sign[1] == sign[0]); c++)
        *c = (char)(*sign == '^' ? toupper((unsigned char)*c) : tolower((unsigned char)*c));
    return text;
}

static const char *edited(Shell *shell, const char *item, const char *sign) {
    if (!shell_spend(shell, 2 * (double)strlen(item)))
        return "";
    char *text = arena_printf(shell->arena, "%s", item);
    if (*sign == '#' || *sign == '%')
        return trimmed(shell, text, sign);
    if (*sign == '/')
        return replaced(shell, text, sign);
    if (*sign == '^' || *sign == ',')
        return with_case(text, sign);
    if (strcmp(sign, "@Q") != 0)
        return mark_like(shell, text);
    Text quoted = {.arena = shell->arena};
    text_add_shell_word(&quoted, text);
    return text_chars(&quoted);
}

static long clamped(long value, long low, long high) {
    return value < low ? low : value > high ? high : value;
}

/* ${NAME:start:length}, of a text or of a list. */
static TextList sliced(Shell *shell, const Reference *reference, const char *bounds) {
    char *first = arena_printf(shell->arena, "%s", bounds);
    const char *second = cut_at(shell, first, ':');
    const char *from = shell_arithmetic(shell, expand_text(shell, first, EXPAND_TEXT));
    const char *count =
        second ? shell_arithmetic(shell, expand_text(shell, second, EXPAND_TEXT)) : "";
    TextList items = items_or_mark(shell, reference);
    const char *text = reference->is_all ? "" : items.items[0];
    if (has_mark(from) || has_mark(count) || has_mark(text))
        return only(shell,
                    mark_like(shell, arena_printf(shell->arena, "%s%s%s", from, count, text)));
    long size = (long)(reference->is_all ? items.count : strlen(text));
    long start = strtol(from, NULL, 10), length = second ? strtol(count, NULL, 10) : size;
    start -= start > 0 && strchr("@*", *reference->name); /* arguments count from 1 */
    start = clamped(start < 0 ? size + start : start, 0, size);
    length = clamped(length < 0 ? size - start + length : length, 0, size - start);
    if (!reference->is_all)
        return only(shell, arena_text(shell->arena, text + start, (size_t)length));
    items = texts_after(items, (size_t)start);
    items.count = items.capacity = (size_t)length;
    return items;
}

Parameter parameter_of(Shell *shell, const char *text) {
    char prefix = *text && strchr("#!", *text) && text[1] ? *text++ : '\0';
    Reference reference = take_reference(shell, &text);
    if (prefix == '#')
        return (Parameter){.items = only(shell, length_of(shell, &reference))};
    if (prefix == '!' && reference.is_all)
        return (Parameter){keys_of(shell, reference.value), reference.is_joined, NULL};
    if (prefix == '!') {
        const char *name = join_fields(shell, items_or_mark(shell, &reference), "");
        if (has_mark(name))
            return (Parameter){.items = only(shell, mark_like(shell, name))};
        reference = take_reference(shell, &name);
    }
    if (text[*text == ':'] && strchr("-=+?", text[*text == ':']))
        return with_default(shell, &reference, text);
    if (*text == ':')
        return (Parameter){sliced(shell, &reference, text + 1), reference.is_joined, NULL};
    TextList items = items_or_mark(shell, &reference);
    for (size_t i = 0; *text && i < items.count; i++)
        items.items[i] = edited(shell, items.items[i], text);
    return (Parameter){items, reference.is_joined, NULL};
}
