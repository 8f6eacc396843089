/* One configuration to simulate, as the JSON that a user would write. Every question that takes
 * many simulations copies a Case and changes keys, just as --set does. */
#pragma once

#include <stdint.h>

#include "base/json/json.h"

typedef struct {
    Source workload;
    Source platform; /* may be absent for a trace */
    Source scenario;
    Source calibration; /* its "tuning" member holds the keys of sim/scenario/tuning.h */
    int gpus;           /* 0 lets a trace or a list of tasks choose */
    uint64_t seed;
    bool detail_rank;
    bool ignore_memory;
    /* Leaves out the reruns that tell `straggler` and `contention` from the other causes. */
    bool skip_blame;
    /* A fleet that is sure to fail is cut short: past its capacity it serves only a few requests,
     * and a run of no given length takes no more once too many have missed their targets. */
    bool cut_failure;
    bool timeline; /* adds "timeline" to the result */
    /* For a case that a question tries on its own: it cannot run past this much Work (sim/setup.h),
     * and its result has the "work" that it took. 0 for neither. */
    double most_work;
} Case;

/* The key starts with workload, platform, scenario or calibration. The value is JSON, or else
 * plain text. The JSON that the Case held before is left untouched, so copies stay valid. */
bool case_set(Arena *arena, Case *c, const char *key, const char *value, Error *err);
bool case_set_json(Arena *arena, Case *c, const char *key, const cJSON *value, Error *err);
bool case_set_number(Arena *arena, Case *c, const char *key, double value, Error *err);

/* Hashes of the JSON and where it stands, but not of the files that it names. */
uint64_t source_digest(uint64_t key, Source source);
uint64_t case_digest(const Case *c);
