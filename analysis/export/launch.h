/* A framework that jobs are exported to is a file of targets/ and a row in export.c. It writes its
 * files in memory, from a Launch. */
#pragma once

#include "run/kind.h"
#include "workloads/training/layout.h"

/* In the first lines of each file that can hold a comment. */
#define LAUNCH_MARK "Written by prerun export"

typedef struct {
    const char *name;
    Text *text;
} LaunchFile;

typedef struct LaunchTarget LaunchTarget;

typedef struct {
    Arena *arena;
    const LaunchTarget *target;
    const Platform *platform;
    const Device *device;       /* of the first GPU */
    int gpus, node_gpus, nodes; /* the last node may have fewer than node_gpus */
    /* That of the target's kind; the other is NULL. */
    const Training *training;
    const ServingWorkload *serving;
    Layout layout;          /* of training */
    ReplicaCounts replicas; /* of serving */

    LIST(LaunchFile) files; /* the first is the one that `prerun run` reads back */
    TextList not_exported;
    cJSON *facts; /* if set, it gets the facts in place of the first file's comments */
} Launch;

struct LaunchTarget {
    const char *name;  /* as --to gives it */
    const char *title; /* as its makers write it */
    KindId kind;
    const char *const *profiles;   /* the software profiles that stand for it; ends in NULL */
    const char *const *file_names; /* all that it may write, ending in NULL; the first, always */
    const char *how_to_start;      /* a sentence for the report */
    bool (*write)(Launch *launch, Error *err);
};

extern const LaunchTarget deepspeed_target, megatron_target, torchtitan_target, vllm_target,
    sglang_target;

/* A new, empty file. A name that ends in .sh is written as executable. */
Text *launch_file(Launch *launch, const char *name);
/* The same with a comment that says what the job is, and in a .sh file bash's first lines. */
Text *launch_commented_file(Launch *launch, const char *name);

/* A sentence for `not_exported`. */
void launch_omit(Launch *launch, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Adds "# prerun: workload.KEY=VALUE": a fact that the target has no setting for, and that prerun
 * reads back. It changes nothing of what is launched. */
void launch_add_fact(Text *file, const char *key, const cJSON *value);
/* The model as the value of a workload's key, for a file in any folder. */
const cJSON *launch_model_json(Arena *arena, Source source, const Model *model);

/* Adds the lines of a script that each node runs, up to "torchrun OPTIONS \" and the indent of the
 * next line, where the program and its arguments go. */
void launch_add_torchrun(const Launch *launch, Text *script);

/* Why a key comes back with another value: it ends "workload.KEY is A, and becomes B: ". */
typedef struct {
    const char *key;
    const char *words; /* NULL when the two values mean the same for this job */
} LaunchReason;

/* read_back.c, for a target whose first file is whole in itself and takes # comments. Reads that
 * file as `prerun run` would, and compares each key with the job's. Those that describe the world
 * and not the launch, such as the load, are added to the file as facts, and the others to
 * `not_exported`. `reasons` end in an empty row. */
bool launch_read_back(Launch *launch, const LaunchReason *reasons, Error *err);
