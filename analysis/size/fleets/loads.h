/* The loads that stand in for the user's while a search looks around. Each is written into a set of
 * changes to the case. */
#pragma once

#include "analysis/size/fleets/probe.h"

/* A few requests, one at a time. Under a rate, the result has the replica's capacity too. */
void load_set_idle(const ServingWorkload *workload, cJSON *set);

/* Whether the load has no length of its own, so that a shorter run can stand for it. */
bool load_may_shorten(const ServingWorkload *workload);
/* Clients are shared out among that many replicas, of which the case then has one. */
void load_set_short(const Probe *probe, int replicas, cJSON *set);

/* The few of so many replicas that can show a fleet under a rate to be far too slow; 0 where they
 * would save little. */
int load_slice_replicas(const Probe *probe, int replicas);
/* A share of the short run's rate, for as long. */
void load_set_slice(const Probe *probe, double share, cJSON *set);

/* That many prompts at once, with no answers. The case must have no requests of its own left. */
void load_set_prompts(const ServingWorkload *workload, double count, cJSON *set);
