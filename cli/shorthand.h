/* Flags that stand for one --set each, so that common questions read plainly. */
#pragma once

#include "base/units.h"
#include "cli/command.h"

typedef struct {
    const char *flag;
    const char *key;
    Quantity quantity;
} Shorthand;

/* Applies those that were given; a bad value is blamed on its flag. The list ends with an empty
 * row. */
bool shorthands_apply(const Invocation *invocation, const Shorthand *shorthands, Case *c,
                      Error *err);

/* A quantity above 0. Leaves *out as it is when the flag was not given. */
bool flag_quantity(const Invocation *invocation, const char *name, Quantity quantity, double *out,
                   Error *err);

#define EFFORT_FLAG                                                                                \
    { "--effort", "N", false, "multiplies the limits on simulated work; 1 by default" }
bool flag_effort(const Invocation *invocation, double *out, Error *err);

/* --ttft and --itl. */
extern const Shorthand latency_shorthands[];
#define LATENCY_FLAGS                                                                              \
    {"--ttft", "TIME", false, "serving: the target for the first token, such as 500ms"}, {         \
        "--itl", "TIME", false, "serving: the target between tokens, such as 30ms"                 \
    }
