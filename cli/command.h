/* A command is one file in cli/commands/: NAME.c defines `const Command NAME_command`. It turns
 * arguments into a JSON result; printing, --json, --html, --csv and --timeline are not its job. */
#pragma once

#include "analysis/runner.h"
#include "base/text.h"
#include "reports/document.h"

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
    FLAGS_SWEEP = 1 << 4,      /* --shard, --resume */
};

typedef struct {
    const char *name;
    const char *value; /* "" for a switch */
} GivenFlag;

typedef struct {
    Arena *arena;
    TextList arguments; /* what is not a flag, after the command's name */
    LIST(GivenFlag) flags;
    Runner runner;
} Invocation;

typedef struct {
    const char *name;
    int position; /* in the help */
    const char *usage;
    const char *summary;
    const char *example; /* a whole command line, which the tests run */
    int min_arguments, max_arguments;
    unsigned shared_flags;
    const Flag *flags; /* ends with an empty row; one named like a shared flag replaces it */
    /* Sets *result, started with result_new. */
    bool (*answer)(const Invocation *invocation, cJSON **result, Error *err);
    /* NULL for a command whose result is printed as JSON in any case. */
    void (*report)(const cJSON *result, Document *document);
} Command;

extern const Command *const commands[]; /* NULL-terminated */

/* NULL when the flag was not given. */
const char *flag_value(const Invocation *invocation, const char *name);
TextList flag_values(const Invocation *invocation, const char *name);
/* These leave *out as it is when the flag was not given. */
bool flag_integer(const Invocation *invocation, const char *name, int min, int max, int *out,
                  Error *err);
bool flag_number(const Invocation *invocation, const char *name, double min, double max,
                 double *out, Error *err);

typedef LIST(int) GpuCounts;
/* --gpus as a list; bad input when it is missing. */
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
