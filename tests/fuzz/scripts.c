/* Launch scripts, with no files around them. */
#include <assert.h>
#include <string.h>

#include "tests/fuzz/support/harness.h"
#include "workloads/import/shell/shell.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena *arena = arena_new();
    ShellScript script;
    Error err;
    shell_read(arena, NULL, text_as_utf8(arena, arena_text(arena, (const char *)data, size)),
               &script, &err);
    for (size_t i = 0; i < script.commands.count; i++) {
        const ShellCommand *command = &script.commands.items[i];
        ShellWord last = command->words.items[command->words.count - 1];
        assert((last.doubt == SHELL_KNOWN) == (last.why == NULL));
        assert(strcmp(last.text, text_as_utf8(arena, last.text)) == 0);
        shell_environment(command, last.text);
        shell_file_text(command, last.text, "0");
    }
    arena_free(arena);
    return 0;
}
