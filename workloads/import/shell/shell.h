/* A launch script as the commands that bash would start. Nothing is run, and nothing is written.
 *
 * The script is read as if started from its own folder, with no arguments and an empty environment.
 * What only the cluster knows, such as a program's output, is marked as unknown wherever it ends
 * up. When a condition rests on such a thing, both branches are followed, and what they disagree on
 * becomes unknown. `eval`, `bash -c` behind any launcher, and other scripts are followed. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* From the least doubt to the most. */
typedef enum {
    SHELL_KNOWN,
    SHELL_UNSET,   /* it holds a variable that the script does not set: empty, unless exported */
    SHELL_MISSED,  /* the same, but a sourced file that could not be read may set it */
    SHELL_PERHAPS, /* its text is known, but not whether it is there */
    SHELL_UNKNOWN, /* part of it could be any text, or several words */
} ShellDoubt;

typedef struct {
    const char *text; /* a part that is not known stands as $NAME, $(program) or the like */
    ShellDoubt doubt;
    const char *why; /* NULL when known; else a clause, such as "the script does not set $TP" */
} ShellWord;

typedef LIST(ShellWord) ShellWords;
typedef struct ShellState ShellState;

typedef struct {
    ShellWords words; /* at least one; launchers such as srun and torchrun are among them */
    const char *file;
    int line;
    bool is_certain; /* false inside a branch that may not be taken */
    const ShellState *state;
} ShellCommand;

typedef struct {
    LIST(ShellCommand)
    commands; /* in order, without the shell's own and the likes of cat and sed */
    /* The variables that hold --flags and that nothing used, as in a file of settings alone. */
    ShellCommand unused;
    TextList
        notes; /* sentences for the user: what was taken as unset, and which files were missed */
    int exit_line; /* of the `exit` that ended it; 0 when none did */
} ShellScript;

/* Other files are looked for around `path`, through base/files/use.h; none is when `path` is NULL
 * or a stream. A syntax error, or work past the limits, is bad input that names the line; *out then
 * holds what was launched before it. All of *out lives as long as the arena. */
bool shell_read(Arena *arena, const char *path, const char *text, ShellScript *out, Error *err);

/* A variable of the command's environment; its text is NULL when the script exports none. */
ShellWord shell_environment(const ShellCommand *command, const char *name);

/* The text of the file that a word of the command names: what the script wrote there before, or
 * else what is on disk. Each unknown part of it becomes `stand_in`. NULL when there is none. */
const char *shell_file_text(const ShellCommand *command, const char *path, const char *stand_in);
