#include "workloads/import/import.h"

#include <string.h>

#include "base/files/known.h"
#include "base/files/text.h"
#include "cli/command.h"

static bool answer(const Invocation *invocation, cJSON **result, Error *err) {
    Arena *arena = invocation->arena;
    const char *path = invocation->arguments.items[0];
    char *text;
    Source workload;
    Case c;
    if (!file_read_text(arena, path, MAX_IMPORT_BYTES, &text, err) ||
        !import_text(arena, path, text, &workload, err))
        return false;
    cJSON *unused;
    if (!workload.json && !file_suits(path, FOR_WORKLOAD, err))
        return false;
    if (!workload.json && text[strspn(text, " \t\n")] == '{' &&
        !json_parse(arena, text, path, &unused, err))
        return false;
    if (!workload.json)
        return BAD_INPUT(err, path, NULL, "holds no settings that prerun reads; give %s",
                         import_format_names(arena));
    if (!invocation_case_from(invocation, workload, NULL, &c, err))
        return false;
    *result = json_clone(arena, c.workload.json);
    return true;
}

static const Flag flags[] = {
    {"--set", "KEY=VALUE", true, "supply or change a key, such as workload.model=llama3-8b"},
    {0},
};

const Command import_command = {
    .name = "import",
    .position = 125,
    .usage = "FILE [--set KEY=VALUE]...",
    .summary = "A framework's config or launch script as a workload, with what was ignored",
    .example = "prerun import examples/megatron-args.sh",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags = flags,
    .answer = answer,
};
