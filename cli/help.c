#include "cli/help.h"

#include <string.h>

#include "reports/render.h"

const char *command_usage(Arena *arena, const Command *command) {
    const char *usage = command->usage ? command->usage : "";
    size_t length = strlen(command->name);
    bool named =
        strncmp(usage, command->name, length) == 0 && (usage[length] == ' ' || !usage[length]);
    return text_trimmed(
        arena, arena_printf(arena, "prerun %s %s", command->name, usage + (named ? length : 0)));
}

const char *flag_usage(Arena *arena, const Flag *flag) {
    return flag->value ? arena_printf(arena, "%s %s", flag->name, flag->value) : flag->name;
}

const char *help_overview(Arena *arena) {
    Document *document = document_new(arena);
    document_title(document,
                   "prerun predicts how a job scales on a GPU cluster, before you allocate it.");
    document_paragraph(document, "Usage: prerun COMMAND [ARGUMENTS] [OPTIONS]");
    document_heading(document, "Commands");
    for (const Command **command = commands_in_order(arena); *command; command++)
        document_fact(document, (*command)->name, "%s", (*command)->summary);
    document_heading(document, "Examples");
    for (const Command **command = commands_in_order(arena); *command; command++)
        document_code(document, "%s", (*command)->example);
    document_paragraph(document,
                       "`prerun COMMAND --help` lists a command's options. Every command "
                       "takes --json, --html FILE and --csv FILE. Exit status: 0 a result, "
                       "1 a failure, 2 bad input, 3 valid input that cannot run.");
    return document_text(document, false);
}

const char *help_for_command(Arena *arena, const Command *command) {
    Document *document = document_new(arena);
    document_title(document, "Usage: %s", command_usage(arena, command));
    document_paragraph(document, "%s", command->summary);
    document_heading(document, "Options");
    for (const Flag *flag = command_flags(arena, command); flag->name; flag++)
        document_fact(document, flag_usage(arena, flag), "%s%s", flag->help,
                      flag->repeats ? " (may be repeated)" : "");
    document_heading(document, "Example");
    document_code(document, "%s", command->example);
    return document_text(document, false);
}
