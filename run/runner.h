/* Simulates cases on all cores: each loader is a process that wires a fabric, runs its cases in
 * turn, and goes on to another. The calling process never starts SimGrid. Results do not depend on
 * the number of jobs.
 */
#pragma once

#include "run/prepare.h"
#include "run/result.h"
#include "run/sweep/shards.h"

typedef struct {
    int jobs; /* 0: one for each core */
    /* Called in the asking process as cases finish, and ten times a second; may be NULL. With
     * `cases_asked` it counts all batches so far, so a search's total grows. */
    void (*on_progress)(void *context, size_t done, size_t total);
    void *progress_context;
    size_t *cases_asked; /* may be NULL */
    /* What the command has parsed so far. NULL will do for runner_run, but not for a question. */
    Memo *memo;
    Journal *journal; /* may be NULL, unless there is a shard */
    Shard *shard;     /* may be NULL */
} Runner;

typedef struct {
    Status status;
    const char *message;          /* why the case has no result */
    const char *file, *key;       /* as in an Error */
    const RunResult *run;         /* NULL unless the status is STATUS_OK */
    const PreparedCase *prepared; /* likewise */
    bool was_too_costly;          /* it gave up at its most_work */
} CaseResult;

/* Sets *err to the failure of a case that has no result, and is false. */
bool case_failure(const CaseResult *result, Error *err);

/* What a case with a most_work took of it. */
double case_work_done(const Case *c, const CaseResult *result);

/* Fills results[i] for cases[i], in the arena. A case that is bad input or cannot run says so in
 * its result; false means that the system failed. Hand over as many cases at once as possible. */
bool runner_run(const Runner *runner, Arena *arena, const Case *cases, size_t count,
                CaseResult *results, Error *err);

/* One case, whose failure is the caller's. */
bool runner_run_case(const Runner *runner, Arena *arena, const Case *c, CaseResult *out,
                     Error *err);
