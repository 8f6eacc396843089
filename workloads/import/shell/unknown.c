/* Marks for what cannot be known, and what two branches make of a text between them. */
#include <ctype.h>
#include <string.h>

#include "base/random.h"
#include "workloads/import/shell/machine.h"

enum { DIGIT_BASE = 0x80, DIGITS = 64, MAX_CAUSES = DIGITS * DIGITS };

static const ShellWord lost_cause = {"?", SHELL_UNKNOWN, "the script does not settle it"};

const char *mark_new(Shell *shell, ShellDoubt doubt, const char *written, const char *why) {
    uint64_t key = random_mix_text(random_mix_text(doubt, written), why);
    char *mark = map_get(&shell->marks_by_cause, key);
    if (mark)
        return mark;
    size_t index = shell->causes.count;
    if (index + 1 < MAX_CAUSES)
        *LIST_PUSH(shell->arena, &shell->causes) = (ShellWord){written, doubt, why};
    mark = arena_printf(shell->arena, "%c%c%c", MARK_BYTE, (int)(DIGIT_BASE + index / DIGITS),
                        (int)(DIGIT_BASE + index % DIGITS));
    map_put(&shell->marks_by_cause, shell->arena, key, mark);
    return mark;
}

static const char *next_mark(const char *text) {
    return strchr(text, MARK_BYTE);
}

bool has_mark(const char *text) {
    return next_mark(text) != NULL;
}

/* Moves *mark past it. A pattern may have cut it short. */
static ShellWord take_cause(const Shell *shell, const char **mark) {
    const unsigned char *bytes = (const unsigned char *)(*mark)++;
    if (bytes[1] < DIGIT_BASE || bytes[2] < DIGIT_BASE)
        return lost_cause;
    *mark += MARK_BYTES - 1;
    size_t index = (size_t)(bytes[1] - DIGIT_BASE) * DIGITS + bytes[2] - DIGIT_BASE;
    return index < shell->causes.count ? shell->causes.items[index] : lost_cause;
}

const char *mark_of_unset(Shell *shell, const char *name) {
    static const char *const always_set[] = {"HOME",    "HOSTNAME", "USER", "RANDOM", "UID", "PATH",
                                             "SECONDS", "OSTYPE",   "$",    "!",      "-"};
    Arena *arena = shell->arena;
    const char *written = arena_printf(arena, "$%.60s", name);
    for (size_t i = 0; i < COUNT_OF(always_set); i++)
        if (strcmp(name, always_set[i]) == 0)
            return mark_new(shell, SHELL_UNKNOWN, written,
                            arena_printf(arena, "%s is known only when the script runs", written));
    if (isdigit((unsigned char)*name))
        return mark_new(shell, SHELL_UNSET, written,
                        arena_printf(arena, "%s is an argument of the script", written));
    if (shell->missed_file)
        return mark_new(shell, SHELL_MISSED, written,
                        arena_printf(arena, "%s may come from %s, which cannot be read here",
                                     written, shell->missed_file));
    return mark_new(shell, SHELL_UNSET, written,
                    arena_printf(arena, "the script does not set %s", written));
}

const char *mark_of_output(Shell *shell, const char *program) {
    const char *name = marked_word(shell, program, NULL).text;
    return mark_new(
        shell, SHELL_UNKNOWN, arena_printf(shell->arena, "$(%.60s)", name),
        arena_printf(shell->arena, "it comes from running %.60s on line %d", name, shell->line));
}

const char *mark_like(Shell *shell, const char *text) {
    ShellWord word = marked_word(shell, text, NULL);
    return mark_new(shell, SHELL_UNKNOWN, "$(...)", word.why ? word.why : lost_cause.why);
}

void take_as_unset(Shell *shell, const char *name) {
    shell->leanings++;
    TextList *names = &shell->taken_as_unset;
    shell_spend(shell, (double)names->count);
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return;
    *LIST_PUSH(shell->arena, names) = name;
}

const char *without_unset(Shell *shell, const char *text) {
    if (!has_mark(text) || !shell_spend(shell, (double)strlen(text)))
        return text;
    Text kept = {.arena = shell->arena};
    for (const char *mark; (mark = next_mark(text));) {
        text_add_bytes(&kept, text, (size_t)(mark - text));
        text = mark;
        ShellWord cause = take_cause(shell, &text);
        if (cause.doubt == SHELL_UNSET)
            take_as_unset(shell, cause.text + 1);
        else
            text_add_bytes(&kept, mark, (size_t)(text - mark));
    }
    text_add(&kept, text);
    return text_chars(&kept);
}

int marked_is_empty(Shell *shell, const char *text) {
    text = without_unset(shell, text);
    if (!*text)
        return EXIT_TRUE;
    while (*text == (char)MARK_BYTE)
        if (take_cause(shell, &text).doubt == SHELL_PERHAPS)
            return EXIT_UNKNOWN;
    return *text ? EXIT_FALSE : EXIT_UNKNOWN;
}

ShellWord marked_word(Shell *shell, const char *text, const char *stand_in) {
    ShellWord word = {0};
    Text shown = {.arena = shell->arena};
    for (const char *mark; (mark = next_mark(text));) {
        text_add_bytes(&shown, text, (size_t)(mark - text));
        text = mark;
        ShellWord cause = take_cause(shell, &text);
        text_add(&shown, stand_in ? stand_in : cause.text);
        if (cause.doubt > word.doubt)
            word = cause;
    }
    text_add(&shown, text);
    shell_spend(shell, 2 * (double)shown.length + 64);
    word.text = text_as_utf8(shell->arena, text_chars(&shown));
    return word;
}

static const char *mark_of_branch(Shell *shell, ShellDoubt doubt) {
    return mark_new(shell, doubt, doubt == SHELL_PERHAPS ? "" : "$(...)",
                    arena_printf(shell->arena,
                                 "it depends on the condition on line %d, which only a run settles",
                                 shell->line));
}

/* Each word gets a mark of its own, since the text may be split later. */
static const char *doubted_text(Shell *shell, const char *text, const char *mark) {
    Text doubted = {.arena = shell->arena};
    shell_spend(shell, 4 * (double)strlen(text) + 64);
    for (const char *c = text; *c && !shell->has_failed; c++) {
        if (!isspace((unsigned char)*c) && (c == text || isspace((unsigned char)c[-1])))
            text_add(&doubted, mark);
        text_add_bytes(&doubted, c, 1);
    }
    return text_chars(&doubted);
}

static void add_doubted(Shell *shell, TextList *list, const char *const *items, size_t count) {
    const char *mark = mark_of_branch(shell, SHELL_PERHAPS);
    for (size_t i = 0; i < count && !shell->has_failed; i++)
        *LIST_PUSH(shell->arena, list) = doubted_text(shell, items[i], mark);
}

const char *default_after_miss(Shell *shell, const char *missed, const char *fallback) {
    const char *why = marked_word(shell, missed, NULL).why;
    return *fallback ? doubted_text(shell, fallback, mark_new(shell, SHELL_PERHAPS, "", why))
                     : missed;
}

/* What the two start and end with stays known, as when one branch adds a flag to many. */
TextList merge_lists(Shell *shell, TextList a, TextList b) {
    size_t fewest = a.count < b.count ? a.count : b.count, head = 0, tail = 0;
    while (head < fewest && strcmp(a.items[head], b.items[head]) == 0)
        head++;
    while (head + tail < fewest &&
           strcmp(a.items[a.count - 1 - tail], b.items[b.count - 1 - tail]) == 0)
        tail++;
    TextList merged = {0};
    for (size_t i = 0; i < head; i++)
        *LIST_PUSH(shell->arena, &merged) = a.items[i];
    size_t only_a = a.count - head - tail, only_b = b.count - head - tail;
    if (only_a == 1 && only_b == 1 && !strstr(a.items[head], "--") &&
        !strstr(b.items[head], "--")) {
        *LIST_PUSH(shell->arena, &merged) = mark_of_branch(shell, SHELL_UNKNOWN);
    } else {
        add_doubted(shell, &merged, texts_after(a, head).items, only_a);
        add_doubted(shell, &merged, texts_after(b, head).items, only_b);
    }
    for (size_t i = a.count - tail; i < a.count; i++)
        *LIST_PUSH(shell->arena, &merged) = a.items[i];
    return merged;
}

const char *merge_texts(Shell *shell, const char *a, const char *b) {
    if (strcmp(a, b) == 0)
        return a;
    return join_fields(
        shell, merge_lists(shell, split_fields(shell, a, " \t"), split_fields(shell, b, " \t")),
        " ");
}
