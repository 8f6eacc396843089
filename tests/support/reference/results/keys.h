/* The keys of each command's result, from which schemas/results/ is written. A new key is one row
 * here, and a command in tests/e2e/results.c that gives it. */
#pragma once

#include "base/text.h"

enum {
    NUMBER = 1,
    WHOLE,
    TEXT, /* one of `names`, if it has any */
    TRUTH,
    OBJECT,   /* with `keys`; one with none may hold anything */
    NOTHING,  /* always null */
    DOCUMENT, /* as in one of the schemas in `names`, such as "../scenario" */
    TYPE_MASK = 0xf,

    LIST_OF = 1 << 4,
    MAP_OF = 1 << 5, /* an object of such values, under some of `names` or else under any keys */
    OR_NULL = 1 << 6,
    OPTIONAL = 1 << 7,

    /* Rows that stand for the rows of another table. */
    SPLICE = 1 << 8,
    ALTERNATIVE = 1 << 9, /* an object has the keys of just one of its table's alternatives */
};

typedef struct Key {
    const char *name;
    unsigned type;
    const char *meaning;
    const struct Key *keys;   /* ends with an empty row */
    const char *const *names; /* NULL-terminated */
} Key;

/* clang-format off */
#define WITH(table) {.type = SPLICE, .keys = (table)}
#define EITHER(table) {.type = ALTERNATIVE, .keys = (table)}
#define NAMES(...) .names = (const char *const[]){__VA_ARGS__, NULL}

#define SET(meaning, how) {"set", OBJECT | (how), meaning ", as the keys and values of --set"}
#define BAND(name, how, meaning) {name, OBJECT | (how), meaning, band_keys}
#define ASSUMPTIONS {"assumptions", LIST_OF | TEXT, "The defaults that matter, in words"}
/* clang-format on */

/* parts.c: what several results share. */
extern const Key format_keys[], head_keys[], band_keys[], latency_keys[], demand_keys[],
    judgement_keys[], skipped_keys[], network_keys[], cluster_keys[], step_keys[], error_result[],
    shard_result[];

/* runs.c: `any_run_keys` has one alternative for each kind of workload. */
extern const Key any_run_keys[], training_memory_keys[], serving_memory_keys[], run_result[],
    replay_result[], export_result[], collective_result[];

/* scale.c */
extern const Key scale_result[];

/* decisions.c */
extern const Key compare_result[], stress_result[], advise_result[], plan_result[], size_result[];

/* tools.c */
extern const Key inventory_keys[], term_keys[], platform_result[], calibrate_result[],
    list_result[], ui_result[];

/* A row for each file of schemas/results/: every command, "error" and "shard". */
extern const Key result_schemas[];

const char *reference_result_schema(Arena *arena, const Key *result);
