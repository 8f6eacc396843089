/* What the two training questions of `size` share: what fits, and what meets a deadline. */
#pragma once

#include "analysis/plan/search.h"

/* The share by which a batch that is not pinned may grow, so that it divides. */
#define LOOSE_BATCH_SLACK 0.1

/* Any mix of techniques but fp8, offloading at most so much. */
Space sizing_mix(const Problem *problem, Offload most);

/* The counts worth trying: every one up to 64 servers, then 32 for each doubling. */
int sizing_next_servers(int servers);
int sizing_most_servers(const Problem *problem, const Space *space);
int sizing_servers(const Problem *problem, int gpus);

/* The keys of a technique's row: its figures, or nulls and the reason. */
void sizing_describe_run(const Problem *problem, const Tried *tried, cJSON *row);
void sizing_describe_absent(const char *reason, cJSON *row);

bool sizing_meet_deadline(const Problem *problem, double deadline_s, double effort, cJSON *row);
