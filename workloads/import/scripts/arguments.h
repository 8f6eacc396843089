/* The --flags that a training program is given, from a launch script or from pasted text. */
#pragma once

#include "workloads/import/draft.h"
#include "workloads/import/readers.h"
#include "workloads/import/shell/shell.h"

/* A flag whose value, or whose presence, the script does not settle. */
typedef struct {
    const char *flag, *why;
    bool of_value, of_presence;
} OpenFlag;

typedef struct {
    /* From each name, with dashes between its words and none before, to its values between
     * spaces; "" for a switch. "script" is the program's file name. NULL when none was found. */
    cJSON *values;
    LIST(OpenFlag) open;
    bool has_defaults;           /* they are a printed table, with the flags that no one gave */
    bool is_launch;              /* they are a whole command's, and no mere list */
    const ShellCommand *command; /* NULL for pasted text */
    ShellWords launcher;         /* up to the program's file; none when it is not named */
    TextList notes;
    const char *lost; /* why some flags cannot be known at all, and the remedy */
} Arguments;

/* Two values that a flag may have. */
typedef struct {
    const char *flags, *values[2];
} Examples;

/* A program's flags. Each list holds globs between spaces; one after "!" excepts names from those
 * that follow. */
typedef struct {
    const char *tool, *software;
    const char *marks;        /* a command with one of these launches it */
    const char *programs;     /* and so does one that names such a file */
    const char *switches;     /* which take no value */
    const char *lists;        /* which take several */
    const char *harmless;     /* which bear on no step */
    const Examples *examples; /* for flags that take no whole number; ends in an empty row */
    /* Takes from draft->settings each flag that it reads. */
    void (*read)(Draft *draft, const Arguments *arguments);
} Framework;

bool name_is_among(const char *name, const char *globs);
bool arguments_have(const cJSON *values, const char *globs);
const OpenFlag *open_flag(const Arguments *arguments, const char *flag);

/* arguments.c */
Arguments arguments_of_words(Arena *arena, const Framework *program, ShellWords words);
/* The place of the first of the program's marks; the count of words when there is none. */
size_t first_mark_flag(Arena *arena, const Framework *program, ShellWords words);
/* pasted.c: the words of a list of flags that is no script, as from YAML, Python or a web page. */
ShellWords pasted_words(Arena *arena, const char *text);
/* launches.c: out->values stays NULL when the file does not launch the program. */
bool arguments_find(Arena *arena, const Framework *program, SettingsFile file, Arguments *out,
                    Error *err);
/* open_flags.c: the workload, which asks for each key that rests on an open flag. */
bool arguments_read(Arena *arena, const Framework *program, const char *file,
                    const Arguments *arguments, const cJSON **workload, Error *err);

/* trainer.c: the DeepSpeed config at a path, or written in its place; NULL when it cannot be had.
 */
cJSON *deepspeed_config_named(Draft *draft, const Arguments *arguments, const char *path);
