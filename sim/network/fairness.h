/* Keeps the fair rates max-min fair as flows come and go: every flow moves as if alone, or is the
 * fastest on a full link, its bottleneck.
 *
 * SimGrid is asked about few links: the bottlenecks that a change reaches, and for each flow that
 * may speed up or is new, the link that looks tightest. Links that its answer overfills are added,
 * and it is asked again. An answer that fits all the other links is the one that the whole network
 * would get. */
#pragma once

#include "sim/network/state.h"

typedef struct Fairness Fairness;

Fairness *fairness_new(Arena *arena, Network *network);
/* The flow does not fit on its links, or its own limit has changed. */
void fairness_unsettle(Fairness *fairness, Flow *flow);
/* The link has more room for the flows that it holds back. */
void fairness_relieve(Fairness *fairness, int link);
/* The flow is stopping. */
void fairness_release(Fairness *fairness, Flow *flow);
/* Sets the fair rate of every flow that those changes affect. */
void fairness_settle(Fairness *fairness);
