#include "cli/web/question/wording.h"

#include <ctype.h>
#include <string.h>

#include "sim/graph/graph.h"
#include "sim/scenario/tuning.h"

bool wording_names(Arena *arena, const char *word, const FormField *field) {
    return (field->flag && strcmp(field->flag, word) == 0) ||
           (field->key && text_ends_with(arena_printf(arena, ".%s", field->key),
                                         arena_printf(arena, ".%s", word)));
}

static size_t word_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("_.-", text[length])))
        length++;
    while (length > 0 && text[length - 1] == '.')
        length--;
    return length;
}

static bool is_whole_key(const char *word) {
    static const char *const roots[] = {"workload.", "platform.", "scenario.", "calibration."};
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        if (text_starts_with(word, roots[i]))
            return true;
    return false;
}

/* Keys that are plain words, such as `layers`, read well as they are. */
static bool is_jargon(const char *word) {
    static const char *const short_keys[] = {"tp", "pp", "vpp", "cp", "ep", NULL};
    const char *dot = strchr(word, '.');
    return text_starts_with(word, "--") || strchr(word, '_') || name_index(word, short_keys) >= 0 ||
           (dot && dot > word && islower((unsigned char)dot[-1]) && islower((unsigned char)dot[1]));
}

bool wording_mentions(Arena *arena, const char *message, const FormField *field) {
    for (size_t length; *message; message += length ? length : 1) {
        length = word_length(message);
        const char *word = arena_text(arena, message, length);
        if (is_jargon(word) && wording_names(arena, word, field))
            return true;
    }
    return false;
}

static const char *label_for(const Question *question, const char *word) {
    FOR_EACH_FIELD (field, question->form)
        if (question_has(question, field) && wording_names(question->arena, word, field))
            return field->label;
    return NULL;
}

static bool is_files_name(const Question *question, const char *word) {
    const char *dot = strrchr(word, '.');
    return question_file(question, word) || (dot && strcmp(dot, ".json") == 0);
}

static const char *spelt_out(Arena *arena, const char *word) {
    const char *start = is_whole_key(word) ? strchr(word, '.') + 1 : word + strspn(word, "-");
    char *plain = arena_printf(arena, "%s", start);
    for (char *c = plain; (c = strpbrk(c, "_."));)
        *c = ' ';
    return plain;
}

static bool is_own_flag(Arena *arena, const char *word) {
    for (const char *const *view = view_names; *view && text_starts_with(word, "--"); view++)
        for (const Flag *flag = command_flags(arena, command_named(*view)); flag->name; flag++)
            if (strcmp(flag->name, word) == 0)
                return true;
    return false;
}

/* An error has only our own words. A file has its own keys and flags, and a report holds other
 * tools' and the user's names. */
typedef enum { OF_ERROR, OF_FILE, OF_REPORT } Matter;

typedef struct {
    const Question *question;
    Matter matter;
    Text clause;
    bool is_for_command_line;
    int settings;
} Rewriter;

static bool is_cause(const char *word) {
    static const char *const of_fleets[] = {"memory_bandwidth", "kv_capacity", NULL};
    return name_index(word, cause_names) >= 0 || name_index(word, of_fleets) >= 0;
}

/* A layout, as in "tp=2 micro_batch=4", reads best as it is. */
static bool is_ours(const Rewriter *rewriter, const char *word, const char *rest) {
    if (rewriter->matter == OF_ERROR)
        return is_jargon(word);
    if (rewriter->matter == OF_FILE || is_whole_key(word))
        return is_whole_key(word);
    if (*rest == '=' && strchr(text_chars(&rewriter->clause), '='))
        return false;
    return is_own_flag(rewriter->question->arena, word) ||
           (strpbrk(word, "_.") &&
            (form_knows_key(word) || is_cause(word) || label_for(rewriter->question, word)));
}

/* Of a word that has no field. A report also names keys just to say what it assumed of them. */
static bool asks_for_command_line(const Rewriter *rewriter, const char *word) {
    const char *before = text_chars(&rewriter->clause);
    return rewriter->matter != OF_REPORT || text_starts_with(word, "--") ||
           rewriter->settings > 0 || text_ends_with(before, "set ") ||
           text_ends_with(before, "raise ") || (is_whole_key(word) && strcmp(before, "; ") == 0);
}

static bool is_tuning_key(const char *word) {
    for (TuningKey key = 0; key < TUNING_COUNT; key++)
        if (strcmp(word, tuning_keys[key]) == 0)
            return true;
    return false;
}

/* Returns what follows the word. */
static const char *add_word(Rewriter *rewriter, const char *text, size_t length) {
    const Question *question = rewriter->question;
    const char *word = arena_text(question->arena, text, length), *rest = text + length;
    if (strcmp(word, "--set") == 0) {
        rewriter->is_for_command_line |= !is_whole_key(rest + strspn(rest, " "));
        text_add(&rewriter->clause, rewriter->settings++ > 0 ? "and " : "");
        return rest + strspn(rest, " ");
    }
    if (!is_ours(rewriter, word, rest) || is_files_name(question, word)) {
        text_add(&rewriter->clause, is_tuning_key(word) ? spelt_out(question->arena, word) : word);
        return rest;
    }
    const char *label =
        rewriter->matter == OF_REPORT && is_cause(word) ? NULL : label_for(question, word);
    rewriter->is_for_command_line |= !label && asks_for_command_line(rewriter, word);
    bool has_value = *rest == '=' || (*rest == ' ' && isdigit((unsigned char)rest[1]));
    if (label && rewriter->settings > 0 && text_starts_with(word, "--"))
        text_add(&rewriter->clause, "and ");
    if (label && !has_value)
        text_printf(&rewriter->clause, "“%s”", label);
    else
        text_add(&rewriter->clause, label ? label : spelt_out(question->arena, word));
    text_add(&rewriter->clause, *rest == '=' ? " " : "");
    return rest + (*rest == '=');
}

/* Brackets that only name the key, the command or the manual's page for what was just said. */
static bool starts_aside(const Rewriter *rewriter, const char *text) {
    if (!text_starts_with(text, " (") || !strchr(text, ')'))
        return false;
    const char *word = arena_text(rewriter->question->arena, text + 2, word_length(text + 2));
    return is_whole_key(word) || is_own_flag(rewriter->question->arena, word) ||
           text_starts_with(text + 2, "`prerun") || text_starts_with(text + 2, "docs/");
}

/* Commands for which the form has a way of its own. */
static const char *const phrases[][2] = {
    {"scale --kit", "the benchmark kit"},
    {"`prerun size --inference`", "the first view"},
    {"`prerun size`", "the first view"},
    {"`prerun calibrate` reads the logs", "Drop the logs on this form"},
    {", or one count in --gpus", ""},
};

/* Returns what follows the piece: a word, the user's own text in quotes, or one character. */
static const char *add_piece(Rewriter *rewriter, const char *text) {
    const char *closing = *text == '"' ? strchr(text + 1, '"') : NULL;
    if (starts_aside(rewriter, text))
        return strchr(text, ')') + 1;
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (text_starts_with(text, phrases[i][0])) {
            text_add(&rewriter->clause, phrases[i][1]);
            return text + strlen(phrases[i][0]);
        }
    if (text_starts_with(text, "add --set ")) {
        text_add(&rewriter->clause, "use");
        return text + strlen("add");
    }
    if (word_length(text) > 0)
        return add_word(rewriter, text, word_length(text));
    size_t length = closing ? (size_t)(closing + 1 - text) : 1;
    rewriter->is_for_command_line |= text_starts_with(text, "`prerun");
    text_add_bytes(&rewriter->clause, text, *text == '`' ? 0 : length);
    return text + length;
}

static bool starts_clause(const char *text) {
    static const char *const marks[] = {
        "; ", ". ", ".\n", "\n", ", or --set", ", or set ", ", or give it to `", ", as in --"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (text_starts_with(text, marks[i]))
            return true;
    return !*text || strcmp(text, ".") == 0;
}

/* The first clause says what is wrong, and always stays. */
static const char *rewritten(const Question *question, const char *message, Matter matter) {
    Text plain = {.arena = question->arena};
    while (*message) {
        Rewriter rewriter = {question, matter, .clause = {.arena = question->arena}};
        do
            message = add_piece(&rewriter, message);
        while (!starts_clause(message));
        if (plain.length == 0 || !rewriter.is_for_command_line)
            text_add(&plain, text_chars(&rewriter.clause));
    }
    return text_chars(&plain);
}

bool wording_lacks_subject(Arena *arena, const char *reason) {
    static const char *const verbs[] = {"is",     "must",  "has",    "holds",    "needs",
                                        "leaves", "makes", "cannot", "declares", NULL};
    return name_index(arena_text(arena, reason, strcspn(reason, " ")), verbs) >= 0;
}

const char *wording_plain(const Question *question, const char *message) {
    return rewritten(question, message, OF_ERROR);
}

const char *wording_about_file(const Question *question, const char *message) {
    return rewritten(question, message, OF_FILE);
}

const char *wording_in_report(const Question *question, const char *prose) {
    return rewritten(question, prose, OF_REPORT);
}

const char *wording_of_file(const Question *question, const Error *err) {
    const char *reason = wording_about_file(question, error_reason(err));
    return *err->key
               ? arena_printf(question->arena, "%s: %s", err->key, reason)
               : arena_printf(question->arena, "%s%s",
                              wording_lacks_subject(question->arena, reason) ? "it " : "", reason);
}
