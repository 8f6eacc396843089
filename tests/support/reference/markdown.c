#include <string.h>

#include "cli/help.h"
#include "tests/support/reference/reference.h"

static const char introduction[] =
    "# Reference\n\n"
    "`./dev docs` writes this page from the tables that parse the command line and the files.\n"
    "[Inputs](inputs.md) covers units, presets and `--set`; [Results](results.md) covers "
    "`--json`.\n\n"
    "| Exit status | Meaning |\n|---|---|\n"
    "| 0 | A result, with every number finite |\n"
    "| 1 | The program or the system failed |\n"
    "| 2 | Bad input: the message names the file, the key or line, and the remedy |\n"
    "| 3 | Valid input that cannot run: the message says why, and what would work |\n";

static const char *cell(Arena *arena, const char *chars) {
    Text text = {.arena = arena};
    for (; chars && *chars; chars++)
        text_printf(&text, "%s%c", strchr("|<*", *chars) ? "\\" : "",
                    *chars == '\n' ? ' ' : *chars);
    return text_chars(&text);
}

static void add_flag(Text *page, const Flag *flag) {
    text_printf(page, "| `%s` | %s%s |\n", cell(page->arena, flag_usage(page->arena, flag)),
                cell(page->arena, flag->help), flag->repeats ? " (may be repeated)" : "");
}

static void add_command(Text *page, const Command *command) {
    Arena *arena = page->arena;
    text_printf(page, "\n### %s\n\n%s\n\n```text\n%s\n%s\n```\n", command->name, command->summary,
                command_usage(arena, command), command->example);
    const Flag *flag = command_flags(arena, command);
    if (command->flags && command->flags->name) {
        text_add(page, "\n| Option | Meaning |\n|---|---|\n");
        for (const Flag *own = command->flags; own->name; own++, flag++)
            add_flag(page, own);
    }
    text_add(page, "\nShared options:");
    for (; flag->name; flag++)
        text_printf(page, " `%s`%s", flag->name, flag[1].name ? "," : ".\n");
}

static const char *values_of(Arena *arena, const Field *field) {
    static const char *const kinds[] = {[FIELD_FLAG] = "true or false",
                                        [FIELD_INTEGER] = "whole number",
                                        [FIELD_COUNT] = "count",
                                        [FIELD_NUMBER] = "number",
                                        [FIELD_BYTES] = "size",
                                        [FIELD_RATE] = "rate",
                                        [FIELD_DURATION] = "time",
                                        [FIELD_FLOPS] = "FLOP/s",
                                        [FIELD_TEXT] = "text",
                                        [FIELD_PATH] = "path",
                                        [FIELD_OBJECT] = "object",
                                        [FIELD_LIST] = "list",
                                        [FIELD_SOURCE] = ""};
    if (field->kind == FIELD_CHOICE)
        return names_text(arena, field->choices);
    const char *range = field_range_text(arena, field);
    return arena_printf(arena, "%s%s%s", kinds[field->kind], *range ? ", " : "", range);
}

typedef struct {
    const Schema *schema;
    const char *place;
} Described;

typedef struct {
    Text page;
    LIST(Described) described;
} Writer;

/* Where the schema's keys are listed already; NULL when they are not yet. */
static const char *place_of(const Writer *writer, const Schema *schema) {
    for (size_t i = 0; i < writer->described.count; i++)
        if (writer->described.items[i].schema == schema)
            return writer->described.items[i].place;
    return NULL;
}

static void add_keys(Writer *writer, const char *input, const Schema *schema, const char *prefix) {
    Arena *arena = writer->page.arena;
    for (const Field *field = schema->fields; field < schema->fields + schema->field_count;
         field++) {
        const char *key = arena_printf(arena, "%s%s", prefix, field->key);
        const char *elsewhere = field->schema ? place_of(writer, field->schema) : NULL;
        text_printf(
            &writer->page, "| `%s` | %s | %s | %s |\n", key,
            elsewhere ? arena_printf(arena, "keys as in %s", elsewhere) : values_of(arena, field),
            field->required ? "required" : cell(arena, field->fallback), cell(arena, field->help));
        if (!field->schema || elsewhere)
            continue;
        *LIST_PUSH(arena, &writer->described) =
            (Described){field->schema, arena_printf(arena, "`%s` of %s", key, input)};
        add_keys(writer, input, field->schema,
                 arena_printf(arena, "%s.%s", key, field->kind == FIELD_LIST ? "N." : ""));
    }
}

static void add_inputs(Writer *writer) {
    Arena *arena = writer->page.arena;
    Inputs inputs = reference_inputs(arena);
    for (const Input *input = inputs.items; input < inputs.items + inputs.count; input++)
        *LIST_PUSH(arena, &writer->described) = (Described){
            input->schema, arena_printf(arena, "[%s](#%s-file)", input->name, input->name)};
    text_add(&writer->page, "\n## Keys\n");
    for (const Input *input = inputs.items; input < inputs.items + inputs.count; input++) {
        text_printf(&writer->page,
                    "\n### %s file\n\nSchema: [%s.schema.json](../schemas/%s.schema.json)\n\n"
                    "| Key | Values | Default | Meaning |\n|---|---|---|---|\n",
                    input->name, input->name, input->name);
        add_keys(writer, input->name, input->schema, "");
    }
}

const char *reference_markdown(Arena *arena) {
    Writer writer = {.page = {.arena = arena}};
    text_add(&writer.page, introduction);
    text_add(&writer.page, "\n## Shared options\n\n| Option | Meaning |\n|---|---|\n");
    for (const Flag *flag = command_flags(arena, &(Command){.shared_flags = ~0U}); flag->name;
         flag++)
        add_flag(&writer.page, flag);
    text_add(&writer.page, "\n## Commands\n");
    for (const Command **command = commands_in_order(arena); *command; command++)
        add_command(&writer.page, *command);
    add_inputs(&writer);
    return text_chars(&writer.page);
}
