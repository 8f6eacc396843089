#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/files/use.h"
#include "cli/help.h"
#include "cli/output.h"
#include "cli/progress.h"

static bool has_flag(TextList words, const char *flag) {
    for (size_t i = 0; i < words.count && strcmp(words.items[i], "--") != 0; i++)
        if (names_match(words.items[i], flag))
            return true;
    return false;
}

static bool asks_for_help(TextList words) {
    return has_flag(words, "--help") || has_flag(words, "-h") ||
           strcmp(words.items[0], "help") == 0;
}

static const char *help_asked_for(Arena *arena, TextList words) {
    for (size_t i = 0; i < words.count; i++)
        if (command_named(words.items[i]))
            return help_for_command(arena, command_named(words.items[i]));
    return help_overview(arena);
}

static const char *last_words(const Invocation *invocation) {
    return flag_value(invocation, "--resume")
               ? "prerun: stopped; the same command goes on from the cases that had finished\n"
               : "prerun: stopped\n";
}

static bool run_command(const Invocation *asked, Error *err) {
    Invocation invocation = *asked;
    if ((asked->command->redirect && !asked->command->redirect(&invocation, err)) ||
        !output_reserve(asked, invocation.command, err))
        return false;
    bool ends = invocation.command != command_named("ui");
    Progress *progress = ends ? progress_start(&invocation.runner, last_words(asked)) : NULL;
    cJSON *result;
    bool answered = invocation_answer(&invocation, &result, err);
    progress_stop(progress);
    return outputs_are_clear(err) && answered &&
           (!result || output_result(asked, &invocation, result, err));
}

static bool run_words(Arena *arena, TextList words, Error *err) {
    if (words.count == 0) {
        fputs(help_overview(arena), stderr);
        return BAD_INPUT(err, NULL, NULL, "name a command");
    }
    if (asks_for_help(words))
        return output_text(help_asked_for(arena, words), err);
    if (strcmp(words.items[0], "--version") == 0)
        return output_text("prerun " PRERUN_VERSION "\n", err);
    Invocation invocation;
    return invocation_parse(arena, words, &invocation, err) && run_command(&invocation, err);
}

int main(int argc, char **argv) {
    /* A closed pipe and a full quota become failed writes, which are cleaned up after. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    Arena *arena = arena_new();
    TextList words = {0};
    for (int i = 1; i < argc; i++)
        *LIST_PUSH(arena, &words) = argv[i];
    Error err = {.status = STATUS_FAILED};
    bool ok = run_words(arena, words, &err);
    if (!ok)
        output_error(arena, &err, has_flag(words, "--json"));
    arena_free(arena);
    return ok ? STATUS_OK : (int)err.status;
}
