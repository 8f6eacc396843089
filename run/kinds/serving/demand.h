/* What a serving workload asks of a fleet, which every answer about it repeats. */
#pragma once

#include "workloads/serving/workload.h"

/* Adds "load", and "targets" if there are any. Returns whether there are. */
bool demand_describe(const ServingWorkload *workload, cJSON *result);
