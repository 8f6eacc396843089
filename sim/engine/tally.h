/* Keeps the accounts of a job: time by cause and phase, work, energy and spans. */
#pragma once

#include "sim/engine/folding.h"
#include "sim/engine/round.h"
#include "sim/outcome.h"

enum { OP_CAUSE_COUNT = CAUSE_PIPELINE_BUBBLE };

/* The critical path up to a moment: whatever is released inherits the trail of what released it. */
typedef struct {
    double work_s[OP_CAUSE_COUNT]; /* a stage's own work on MAIN_STREAM */
    double other_s[OP_CAUSE_COUNT];
    int span; /* the last to end on it; -1 for none */
} Trail;

typedef struct Tally Tally;
typedef struct Account Account; /* of one unit */

/* The task that a stream is running. */
typedef struct {
    Account *account;
    int number; /* in its program */
    const Task *task;
    const PricedBlock *priced;
    double factor; /* on its kernel times */
    double started_s;
    double waited_s; /* for peers */
    Trail trail;
} TaskRun;

/* Adds to *outcome, whose lists go in `outcome_arena`. With NULL, as for a neighbour, the accounts
 * are thrown away. */
Tally *tally_new(Arena *arena, const Setup *setup, const Speeds *speeds, const Folding *folding,
                 PriceList *prices, Arena *outcome_arena, Outcome *outcome);
Account *tally_account(Tally *tally, int unit);
/* A hint that it is about to be used. */
void tally_prefetch(const Account *account);

void tally_time(TaskRun *run, Cause cause, double seconds);
/* It moved data for `moved_s`, and the next segment's kernels ran for `hidden_s`. */
void tally_collective(TaskRun *run, const Segment *segment, double moved_s, double hidden_s);
void tally_rounds(TaskRun *run, const Round *round, int times);
void tally_task(TaskRun *run, double end_s);
/* The last program to end gives the critical path. */
void tally_program(Tally *tally, const Trail *trail);

/* Completes the outcome, but for its breakdown and its part about the network. */
void tally_close(Tally *tally, double end_s);
