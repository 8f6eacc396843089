/* From the words of a command line to an Invocation, and back. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"

enum { MAX_JOBS = 1024 };

const Command *command_named(const char *name) {
    for (const Command *const *command = commands; *command; command++)
        if (names_match((*command)->name, name))
            return *command;
    return NULL;
}

static int compare_positions(const void *a, const void *b) {
    const Command *first = *(const Command *const *)a;
    const Command *second = *(const Command *const *)b;
    int order = first->position - second->position;
    return order ? order : strcmp(first->name, second->name);
}

const Command **commands_in_order(Arena *arena) {
    size_t count = 0;
    while (commands[count])
        count++;
    const Command **sorted = arena_copy(arena, commands, count + 1, sizeof *commands);
    qsort(sorted, count, sizeof *sorted, compare_positions);
    return sorted;
}

static bool unknown_command(Arena *arena, const char *name, Error *err) {
    TextList names = {0};
    for (const Command *const *command = commands; *command; command++)
        *LIST_PUSH(arena, &names) = (*command)->name;
    *LIST_PUSH(arena, &names) = NULL;
    if (name[0] == '-')
        return BAD_INPUT(err, NULL, name, "the command comes first; see `prerun --help`");
    return BAD_INPUT(err, NULL, NULL,
                     "\"%.60s\" is not a command; did you mean \"%s\"? See `prerun --help`", name,
                     nearest_name(name, names.items));
}

static bool find_flag(const Invocation *invocation, const Flag *flags, const char *name,
                      const Flag **out, Error *err) {
    TextList names = {0};
    for (*out = flags; (*out)->name; ++*out) {
        if (names_match((*out)->name, name))
            return true;
        *LIST_PUSH(invocation->arena, &names) = (*out)->name;
    }
    *LIST_PUSH(invocation->arena, &names) = NULL;
    const char *command = invocation->command->name;
    return BAD_INPUT(err, NULL, name,
                     "`%s` has no such option; did you mean %s? See `prerun %s --help`", command,
                     nearest_name(name, names.items), command);
}

/* Reads the flag at *index, and moves *index to the last word that it takes. */
static bool read_flag(Invocation *invocation, const Flag *flags, TextList words, size_t *index,
                      Error *err) {
    const char *word = words.items[*index];
    size_t length = strcspn(word, "=");
    const char *value = word[length] ? word + length + 1 : NULL;
    const Flag *flag;
    if (!find_flag(invocation, flags, arena_text(invocation->arena, word, length), &flag, err))
        return false;
    if (!flag->value && value)
        return BAD_INPUT(err, NULL, flag->name, "takes no value; write it alone");
    if (flag->value && !value && *index + 1 < words.count &&
        strncmp(words.items[*index + 1], "--", 2) != 0)
        value = words.items[++*index];
    if (flag->value && (!value || !*value))
        return BAD_INPUT(err, NULL, flag->name, "needs a value; write %s %s", flag->name,
                         flag->value);
    if (flag->value && !flag->repeats && flag_value(invocation, flag->name))
        return BAD_INPUT(err, NULL, flag->name, "is given twice; `%s` takes one",
                         invocation->command->name);
    *LIST_PUSH(invocation->arena, &invocation->flags) = (GivenFlag){flag->name, value ? value : ""};
    return true;
}

static bool check_argument_count(const Invocation *invocation, Error *err) {
    const Command *command = invocation->command;
    int count = (int)invocation->arguments.count;
    if (count < command->min_arguments)
        return BAD_INPUT(err, NULL, command->name, "an argument is missing; write it as in: %s",
                         command->example);
    if (command->max_arguments >= 0 && count > command->max_arguments)
        return BAD_INPUT(err, NULL, command->name,
                         "\"%.200s\" is one argument too many; write it as in: %s",
                         invocation->arguments.items[command->max_arguments], command->example);
    return true;
}

bool invocation_parse(Arena *arena, TextList words, Invocation *out, Error *err) {
    const char *name = words.count > 0 ? words.items[0] : "";
    *out = (Invocation){.arena = arena, .command = command_named(name)};
    out->runner.memo = arena_copy(arena, &(Memo){.arena = arena}, 1, sizeof(Memo));
    out->runner.cases_asked = ARENA_NEW(arena, size_t);
    if (!out->command)
        return unknown_command(arena, name, err);
    const Flag *flags = command_flags(arena, out->command);
    bool only_arguments = false;
    for (size_t i = 1; i < words.count; i++) {
        const char *word = words.items[i];
        if (only_arguments || word[0] != '-' || !word[1] || isdigit((unsigned char)word[1]))
            *LIST_PUSH(arena, &out->arguments) = word;
        else if (strcmp(word, "--") == 0)
            only_arguments = true;
        else if (!read_flag(out, flags, words, &i, err))
            return false;
    }
    return check_argument_count(out, err) &&
           flag_integer(out, "--jobs", 0, MAX_JOBS, &out->runner.jobs, err);
}

TextList invocation_words(const Invocation *invocation) {
    static const char *const left_out[] = {"--json",  "--html",   "--csv",  "--timeline", "--jobs",
                                           "--shard", "--resume", "--meet", NULL};
    Arena *arena = invocation->arena;
    TextList words = {0};
    *LIST_PUSH(arena, &words) = invocation->command->name;
    for (size_t i = 0; i < invocation->arguments.count; i++)
        *LIST_PUSH(arena, &words) = invocation->arguments.items[i];
    for (size_t i = 0; i < invocation->flags.count; i++) {
        GivenFlag flag = invocation->flags.items[i];
        if (name_index(flag.name, left_out) >= 0)
            continue;
        *LIST_PUSH(arena, &words) = flag.name;
        if (*flag.value)
            *LIST_PUSH(arena, &words) = flag.value;
    }
    return words;
}

const char *invocation_line(const Invocation *invocation) {
    TextList words = invocation_words(invocation);
    Text line = {.arena = invocation->arena};
    text_add(&line, "prerun");
    for (size_t i = 0; i < words.count; i++) {
        text_add(&line, " ");
        text_add_shell_word(&line, words.items[i]);
    }
    return text_chars(&line);
}
