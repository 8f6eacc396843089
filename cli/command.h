/* A command is one file in cli/commands/: NAME.c defines `const Command NAME_command`. It turns
 * arguments into a JSON result; printing, --json, --html, --csv and --timeline are not its job. */
#pragma once

#include "base/text.h"
#include "reports/document.h"
#include "run/runner.h"

typedef struct {
    const char *name;  /* with its dashes */
    const char *value; /* its placeholder in the help, or NULL for a switch */
    bool repeats;
    const char *help;
} Flag;

/* The flags that many commands share, in sets. */
enum {
    FLAGS_PLATFORM = 1 << 0,   /* --platform, --set */
    FLAGS_GPUS = 1 << 1,       /* --gpus */
    FLAGS_SIMULATION = 1 << 2, /* --scenario, --calibration, --seed, --jobs, --detail,
                                  --ignore-memory */
    FLAGS_TIMELINE = 1 << 3,   /* --timeline */
    FLAGS_SWEEP = 1 << 4,      /* --shard, --meet, --resume */
};

typedef struct {
    const char *name;
    const char *value; /* "" for a switch */
} GivenFlag;

typedef struct Command Command;

typedef struct {
    Arena *arena;
    const Command *command;
    TextList arguments; /* what is not a flag, after the command's name */
    LIST(GivenFlag) flags;
    Runner runner;
} Invocation;

/* For the commands that cost a cluster; invocation_case reads it. */
#define PRICES_FLAG                                                                                \
    { "--prices", "FILE", false, "a price list, for all that a platform's own prices leave out" }

/* In `compare`, as the --calibration of a platform that has none. */
#define NO_CALIBRATION "none"

struct Command {
    const char *name;
    int position;      /* in the help */
    const char *usage; /* what follows `prerun NAME` */
    const char *summary;
    const char *example;              /* a whole command line, which the tests run */
    int min_arguments, max_arguments; /* a maximum below 0 means any number */
    unsigned shared_flags;
    const Flag *flags; /* ends with an empty row; one named like a shared flag replaces it */
    /* May be NULL. Turns the invocation into that of the command that this one stands for, which
     * then answers and reports in its place. */
    bool (*redirect)(Invocation *invocation, Error *err);
    /* Sets *result, started with result_new; or to NULL, when there is nothing to print. */
    bool (*answer)(const Invocation *invocation, cJSON **result, Error *err);
    /* NULL for a command whose result is printed as JSON in any case. */
    void (*report)(const cJSON *result, Document *document);
    const char *tables; /* those that the report may have, between spaces, as --csv names them */
};

extern const Command *const commands[]; /* NULL-terminated */

/* NULL when there is no such command. */
const Command *command_named(const char *name);
/* The commands in the order of the help, NULL-terminated. */
const Command **commands_in_order(Arena *arena);
/* All that the command takes: its own, the shared ones and those for output; ends as `flags` does.
 */
const Flag *command_flags(Arena *arena, const Command *command);

/* Reads the words that follow `prerun` on a command line, the command's name first. */
bool invocation_parse(Arena *arena, TextList words, Invocation *out, Error *err);
/* The words that ask the same question again, without the flags that cannot change its answer. */
TextList invocation_words(const Invocation *invocation);
/* The same as a shell line that starts with `prerun`. */
const char *invocation_line(const Invocation *invocation);

/* The command's result, with every number in it finite. */
bool invocation_answer(const Invocation *invocation, cJSON **result, Error *err);
/* The result as a report, for the renderers of reports/render.h. */
Document *invocation_report(const Invocation *invocation, const cJSON *result);

/* NULL when the flag was not given. */
const char *flag_value(const Invocation *invocation, const char *name);
TextList flag_values(const Invocation *invocation, const char *name);
/* These leave *out as it is when the flag was not given. */
bool flag_integer(const Invocation *invocation, const char *name, int min, int max, int *out,
                  Error *err);
bool flag_number(const Invocation *invocation, const char *name, double min, double max,
                 double *out, Error *err);

enum { MAX_FLAG_GPUS = 1 << 20, MAX_GPU_COUNTS = 256 };
typedef LIST(int) GpuCounts;
/* --gpus as a list, in the order given; bad input when it is missing. */
bool flag_gpu_counts(const Invocation *invocation, GpuCounts *out, Error *err);

/* The case that the shared flags describe, with every --set applied. `platform` is a --platform
 * value, or NULL for none. `gpus` is that of --gpus when it names one count, else 0. */
bool invocation_case(const Invocation *invocation, const char *workload, const char *platform,
                     Case *out, Error *err);
/* The same for a command that writes the workload itself; `workload` may be empty. */
bool invocation_case_from(const Invocation *invocation, Source workload, const char *platform,
                          Case *out, Error *err);
/* The first argument on --platform at --gpus, which must both be given, with one count. */
bool invocation_single_case(const Invocation *invocation, Case *out, Error *err);
/* Simulates one case, whose result is the command's. */
bool invocation_run(const Invocation *invocation, const Case *c, cJSON **result, Error *err);
