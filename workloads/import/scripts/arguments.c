/* A command's words as flags and their values. */
#include "workloads/import/scripts/arguments.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/files/path.h"

enum {
    MAX_STRAYS = 16,
    MAX_FLAGS = 4096,
    MAX_OPEN_FLAGS = 128,
    MAX_NAME_BYTES = 128,
    MAX_VALUE_BYTES = 1 << 16
};

typedef struct {
    Arena *arena;
    const Framework *program;
    Arguments *out;
    const char *flag; /* the latest */
    bool may_be_absent;
    Text value;
    size_t value_count;
    bool lacks_arguments; /* a value that may matter is one of the script's */
    TextList strays;      /* unset variables among the flags */
} Scanner;

bool name_is_among(const char *name, const char *globs) {
    char glob[MAX_NAME_BYTES];
    while (globs && *(globs += strspn(globs, " "))) {
        size_t length = strcspn(globs, " ");
        *(char *)mempcpy(glob, globs, length) = '\0';
        if (fnmatch(glob + (*glob == '!'), name, 0) == 0)
            return *glob != '!';
        globs += length;
    }
    return false;
}

bool arguments_have(const cJSON *values, const char *globs) {
    for (const cJSON *item = values ? values->child : NULL; item; item = item->next)
        if (name_is_among(item->string, globs))
            return true;
    return false;
}

const OpenFlag *open_flag(const Arguments *arguments, const char *flag) {
    for (size_t i = 0; i < arguments->open.count; i++)
        if (strcmp(arguments->open.items[i].flag, flag) == 0)
            return &arguments->open.items[i];
    return NULL;
}

static void lose(Scanner *scanner, const char *what, const char *why) {
    if (!scanner->out->lost)
        scanner->out->lost = arena_printf(
            scanner->arena, "some flags cannot be known, at %.100s: %s; write them in its place",
            what, why);
}

static OpenFlag *leave_open(Scanner *scanner, const char *why) {
    Arguments *out = scanner->out;
    OpenFlag *open = (OpenFlag *)open_flag(out, scanner->flag);
    if (!open) {
        open = LIST_PUSH(scanner->arena, &out->open);
        *open = (OpenFlag){.flag = scanner->flag};
    }
    if (out->open.count > MAX_OPEN_FLAGS)
        lose(scanner, scanner->flag, "more flags than the limit of 128 are not settled");
    open->why = why;
    return open;
}

static void end_flag(Scanner *scanner) {
    if (!scanner->flag)
        return;
    if (cJSON_GetArraySize(scanner->out->values) == MAX_FLAGS)
        lose(scanner, scanner->flag, "there are more flags than the limit of 4096");
    else
        json_put(scanner->out->values, scanner->flag,
                 cJSON_CreateString(text_chars(&scanner->value)));
}

/* A doubted word where no value is due, or one named like a list of flags, may hold more flags. */
static bool may_hold_flags(const Scanner *scanner, ShellWord word) {
    static const char names[] =
        "*ARG* *OPTS* *OPTION* *FLAG* *EXTRA* *args* *opts* *option* *flag*";
    if (word.doubt == SHELL_KNOWN || word.doubt == SHELL_PERHAPS || *word.text != '$' ||
        (strchr(word.text, '/') && !text_ends_with(word.text, ")")))
        return false;
    if (!scanner->flag || name_is_among(scanner->flag, scanner->program->switches))
        return true;
    bool is_list = name_is_among(scanner->flag, scanner->program->lists);
    if (scanner->value_count == 0) /* a harmless flag may be a switch that is not listed */
        return !is_list && name_is_among(scanner->flag, scanner->program->harmless) &&
               name_is_among(word.text, names);
    return !is_list || name_is_among(word.text, names);
}

static void add_value(Scanner *scanner, ShellWord word) {
    if (!scanner->flag || scanner->value.length > MAX_VALUE_BYTES)
        return;
    bool is_with_flag = word.doubt == SHELL_PERHAPS && scanner->may_be_absent;
    if (word.doubt != SHELL_KNOWN && !is_with_flag &&
        !name_is_among(scanner->flag, scanner->program->harmless))
        leave_open(scanner, word.why)->of_value = true;
    scanner->lacks_arguments |= word.doubt == SHELL_UNSET && name_is_among(word.text, "$[1-9]*") &&
                                open_flag(scanner->out, scanner->flag);
    /* Quotes inside a variable are meant for an eval, which a file of settings leaves to another.
     */
    const char *text = word.text + strspn(word.text, "'\"");
    size_t length = strlen(text);
    while (length > 0 && strchr("'\"", text[length - 1]))
        length--;
    text_add(&scanner->value, scanner->value_count++ > 0 ? " " : "");
    text_add_bytes(&scanner->value, text, length);
}

static const char *flag_name(Arena *arena, ShellWord word) {
    size_t length = strcspn(word.text + 2, "= ");
    char *name =
        arena_text(arena, word.text + 2, length < MAX_NAME_BYTES ? length : MAX_NAME_BYTES);
    for (char *c = name; (c = strchr(c, '_'));)
        *c = '-';
    return name;
}

/* Of a flag that is given twice, the last counts. */
static void start_flag(Scanner *scanner, ShellWord word) {
    Arguments *out = scanner->out;
    end_flag(scanner);
    const char *flag = flag_name(scanner->arena, word);
    if (word.doubt != SHELL_KNOWN && strchr(flag, '$'))
        lose(scanner, word.text, word.why);
    const char *earlier = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(out->values, flag));
    scanner->flag = flag;
    scanner->may_be_absent = word.doubt == SHELL_PERHAPS;
    scanner->value = (Text){.arena = scanner->arena};
    scanner->value_count = 0;
    OpenFlag *open = (OpenFlag *)open_flag(out, flag);
    if (out->open.count > 0 && open && !scanner->may_be_absent)
        *open = out->open.items[--out->open.count];
    if (scanner->may_be_absent && !name_is_among(flag, scanner->program->harmless)) {
        open = leave_open(scanner, word.why);
        open->of_presence |= !earlier;
        open->of_value |= earlier && *earlier;
    }
    word.text += strcspn(word.text, "= ");
    if (*word.text++)
        add_value(scanner, word);
}

static bool is_flag(ShellWord word) {
    return text_starts_with(word.text, "--") &&
           (isalpha((unsigned char)word.text[2]) || word.text[2] == '$');
}

size_t first_mark_flag(Arena *arena, const Framework *program, ShellWords words) {
    for (size_t i = 0; i < words.count; i++)
        if (is_flag(words.items[i]) &&
            name_is_among(flag_name(arena, words.items[i]), program->marks))
            return i;
    return words.count;
}

/* The words before the program are its launcher's. Returns the place of the first after it. */
static size_t skip_launcher(Scanner *scanner, ShellWords words) {
    size_t mark = first_mark_flag(scanner->arena, scanner->program, words), found = 0;
    for (size_t i = 0; i < mark; i++) {
        const char *text = words.items[i].text;
        bool is_value = found > 0 && is_flag(words.items[i - 1]);
        if (text_ends_with(text, ".py") && *text != '-' && !is_value && !strchr(text, ' '))
            found = i + 1;
    }
    if (found > 0) {
        json_add_text(scanner->out->values, "script", "%s", path_name(words.items[found - 1].text));
        scanner->out->launcher = (ShellWords){words.items, found, found};
        return found;
    }
    size_t first = 0;
    while (first < words.count && !is_flag(words.items[first]))
        first++;
    return first;
}

/* A script that lacks its arguments has not chosen its flags either. */
static void note_strays(Scanner *scanner) {
    Arena *arena = scanner->arena;
    if (scanner->strays.count == 0)
        return;
    *LIST_PUSH(arena, &scanner->strays) = NULL;
    const char *names = names_text(arena, scanner->strays.items);
    if (scanner->lacks_arguments && !scanner->out->lost)
        scanner->out->lost = arena_printf(
            arena,
            "it needs its arguments, without which it does not set %s; give a file that "
            "holds the line you start it with, as in: bash SCRIPT ARGUMENTS",
            names);
    *LIST_PUSH(arena, &scanner->out->notes) =
        arena_printf(arena, "No flags are taken from %s, which the script does not set.", names);
}

/* "--bf16 --swiglu" in one pair of quotes is meant as two flags. */
static ShellWords with_flags_apart(Arena *arena, ShellWords words) {
    ShellWords apart = {0};
    for (size_t i = 0; i < words.count; i++) {
        ShellWord word = words.items[i];
        bool may_hold_more = is_flag(word) && word.text[strcspn(word.text, "= ")] == ' ';
        for (const char *next; may_hold_more && (next = strstr(word.text, " --"));
             word.text = next + 1)
            *LIST_PUSH(arena, &apart) = (ShellWord){
                text_trimmed(arena, arena_text(arena, word.text, (size_t)(next - word.text))),
                word.doubt, word.why};
        *LIST_PUSH(arena, &apart) = word;
    }
    return apart;
}

Arguments arguments_of_words(Arena *arena, const Framework *program, ShellWords words) {
    words = with_flags_apart(arena, words);
    Arguments out = {.values = json_new_object(arena)};
    Scanner scanner = {.arena = arena, .program = program, .out = &out};
    for (size_t i = skip_launcher(&scanner, words); i < words.count && !out.lost; i++) {
        ShellWord word = words.items[i];
        if (is_flag(word))
            start_flag(&scanner, word);
        else if (!may_hold_flags(&scanner, word))
            add_value(&scanner, word);
        else if (word.doubt != SHELL_UNSET)
            lose(&scanner, word.text, word.why);
        else if (scanner.strays.count < MAX_STRAYS)
            *LIST_PUSH(arena, &scanner.strays) = arena_printf(arena, "%.60s", word.text);
    }
    end_flag(&scanner);
    note_strays(&scanner);
    return out;
}
