/* Where a replayed step's time went, rank by rank, from the spans of its simulation. */
#pragma once

#include "base/json/json.h"
#include "sim/outcome.h"
#include "traces/lowering.h"

typedef struct {
    int rank;
    int last_span; /* to end; -1 for none */
    double step_s; /* from its own start */
    double breakdown_s[CAUSE_COUNT];
    double kernel_s;  /* this and the rest: time in which at least one ran */
    double comm_s;    /* with the waiting */
    double waited_s;  /* for peers */
    double exposed_s; /* of comm_s, with no kernel beside it */
    double exposed_wait_s;
    double pinned_s, pageable_s;
    double host_gap_s, loader_gap_s; /* the GPU had nothing to do */
} RankAccount;

typedef struct {
    const Recording *recording;
    const Step *step;
    const RankLayout *layout;
    const Lowered *lowered;
    const Outcome *outcome;
} Replayed;

typedef struct {
    LIST(RankAccount) ranks; /* those recorded, and the others that were simulated apart */
    const RankAccount *slowest;
    const RankAccount *awaited; /* it waited least for its peers; NULL when none waited */
    double behind_host_s;       /* of the slowest's exposed communication: it would save nothing */
} Accounts;

Accounts replay_accounts(Arena *arena, const Replayed *replayed);

/* The slowest rank's step, with what the simulator's reruns charge to slow GPUs and contention. */
Outcome replay_outcome(const Replayed *replayed, const Accounts *accounts);

/* Adds "time_s", "communication", "gaps", "copies", "ranks" and the like: see docs/replay.md. */
void replay_describe_ranks(const Replayed *replayed, const Accounts *accounts, cJSON *result);

/* Adds "critical_path" {"kernels", "collectives"}: the chain of work that ends the slowest rank. */
void replay_describe_critical_path(Arena *arena, const Replayed *replayed,
                                   const RankAccount *slowest, cJSON *result);
