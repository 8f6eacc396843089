/* Which of a script's commands launches the training program. */
#include <string.h>

#include "base/files/path.h"
#include "workloads/import/scripts/arguments.h"
#include "workloads/training/workload.h"

typedef struct {
    ShellWords words;
    const ShellCommand *command;
    int loose_line; /* the first that was joined to it */
} Candidate;

static bool has_mark_flag(Arena *arena, const Framework *program, ShellWords words) {
    return first_mark_flag(arena, program, words) < words.count;
}

static bool names_file(ShellWords words, const char *globs) {
    for (size_t i = 0; i < words.count; i++)
        if (name_is_among(path_name(words.items[i].text), globs))
            return true;
    return false;
}

/* Such a line has lost the backslash before it, or is part of a list of flags. */
static bool is_loose(const ShellCommand *command) {
    const char *first = command->words.items[0].text;
    return text_starts_with(first, "--") || !first[strspn(first, "0123456789.")] ||
           name_index(first, module_names) >= 0;
}

static void add_words(Arena *arena, ShellWords *words, ShellWords more) {
    for (size_t i = 0; i < more.count; i++)
        *LIST_PUSH(arena, words) = more.items[i];
}

/* The command at *next with the loose lines after it, which *next is moved past. */
static Candidate take_candidate(Arena *arena, const ShellScript *script, size_t *next) {
    Candidate candidate = {.command = &script->commands.items[(*next)++]};
    add_words(arena, &candidate.words, candidate.command->words);
    for (; *next < script->commands.count && is_loose(&script->commands.items[*next]); ++*next) {
        add_words(arena, &candidate.words, script->commands.items[*next].words);
        if (!candidate.loose_line)
            candidate.loose_line = script->commands.items[*next].line;
    }
    return candidate;
}

static bool same_words(ShellWords a, ShellWords b) {
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (strcmp(a.items[i].text, b.items[i].text) != 0)
            return false;
    return a.count == b.count;
}

/* 0 for a command that is no launch. A conversion takes the model's flags too, and ranks lower. */
static int rank_of(Arena *arena, const Framework *program, ShellWords words) {
    if (has_mark_flag(arena, program, words))
        return names_file(words, "*convert*.py *preprocess*.py *generat*.py *eval*.py") ? 1 : 2;
    return names_file(words, program->programs) &&
           names_file(words, "python* torchrun deepspeed *srun mpirun");
}

static Arguments first_launch(Arena *arena, const Framework *program, const ShellScript *script,
                              bool *is_whole) {
    Candidate best = {0};
    int best_rank = 0, others = 0;
    for (size_t next = 0; next < script->commands.count;) {
        Candidate candidate = take_candidate(arena, script, &next);
        int rank = rank_of(arena, program, candidate.words);
        others += rank > 0 && rank == best_rank && !same_words(best.words, candidate.words);
        if (rank > best_rank) {
            best = candidate;
            best_rank = rank;
            others = 0;
        }
    }
    bool is_list = !best.command || is_loose(best.command);
    *is_whole = !is_list && !best.loose_line;
    if (is_list)
        add_words(arena, &best.words, script->unused.words);
    if (is_list && !has_mark_flag(arena, program, best.words))
        return (Arguments){0};
    Arguments found = arguments_of_words(arena, program, best.words);
    found.command = best.command ? best.command : &script->unused;
    found.is_launch = !is_list;
    if (others > 0)
        *LIST_PUSH(arena, &found.notes) = arena_printf(
            arena, "The script %s %d more job%s after the one on line %d, which is the one read.",
            best.command->is_certain ? "launches" : "may launch", others, others > 1 ? "s" : "",
            best.command->line);
    if (!is_list && best.loose_line)
        *LIST_PUSH(arena, &found.notes) = arena_printf(
            arena,
            "The flags from line %d on are read, though bash ends the command before them: a "
            "comment, or a missing backslash, cuts it short.",
            best.loose_line);
    return found;
}

typedef enum { TEXT_OTHER, TEXT_FLAG_LIST, TEXT_SCRIPT } TextSort;

/* By how its lines start. */
static TextSort sort_of(const char *text) {
    static const char *const starts[] = {"#!", "if ", "case ", "for ", "source ", ". ", "export "};
    bool is_list = true;
    for (const char *line = text; *(line += strspn(line, " \t\n")); line += strcspn(line, "\n")) {
        size_t name =
            strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
        if (name > 0 && line[name] == '=' && line[name + 1] != '[')
            return TEXT_SCRIPT;
        for (size_t i = 0; i < COUNT_OF(starts); i++)
            if (text_starts_with(line, starts[i]))
                return TEXT_SCRIPT;
        is_list &= strchr("#-\"'", *line) != NULL;
    }
    return is_list ? TEXT_FLAG_LIST : TEXT_OTHER;
}

static bool refuse_idle(Arena *arena, const char *path, const ShellScript *script, Error *err) {
    error_write(
        err, STATUS_BAD_INPUT, path, NULL, "%s.",
        script->exit_line > 0
            ? arena_printf(arena, "exits on line %d, before it launches a job", script->exit_line)
            : "launches no job when it is followed");
    for (size_t i = 0; i < script->notes.count; i++)
        error_append(err, " %s", script->notes.items[i]);
    error_append(err,
                 " Give a file that holds the line you start it with, as in: NAME=value bash "
                 "%s ARGUMENTS",
                 path_name(path));
    return false;
}

bool arguments_find(Arena *arena, const Framework *program, SettingsFile file, Arguments *out,
                    Error *err) {
    *out = (Arguments){0};
    TextSort sort = file.json && !strstr(file.text, "#!") && text_ends_with(file.path, "ml")
                        ? TEXT_FLAG_LIST
                        : sort_of(file.text);
    ShellScript *script = ARENA_NEW(arena, ShellScript); /* *out points into it */
    Error fault;
    bool is_read =
        sort == TEXT_FLAG_LIST || shell_read(arena, file.path, file.text, script, &fault);
    bool is_whole = false;
    Arguments found = first_launch(arena, program, script, &is_whole);
    if (found.values && (is_read || (is_whole && sort == TEXT_SCRIPT))) {
        for (size_t i = 0; i < script->notes.count; i++)
            *LIST_PUSH(arena, &found.notes) = script->notes.items[i];
        if (!is_read)
            *LIST_PUSH(arena, &found.notes) =
                arena_printf(arena, "The script is read only up to %s.", fault.key);
        *out = found;
        return true;
    }
    ShellWords words = pasted_words(arena, file.text);
    if (!has_mark_flag(arena, program, words))
        return true;
    if (sort != TEXT_SCRIPT)
        *out = arguments_of_words(arena, program, words);
    else if (!is_read)
        *err = fault;
    return sort != TEXT_SCRIPT || (is_read && refuse_idle(arena, file.path, script, err));
}
