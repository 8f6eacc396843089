/* One serving case on its way from the workload to the result. */
#pragma once

#include "run/trial/trial.h"
#include "workloads/serving/engine.h"
#include "workloads/serving/fleet/fleet.h"

/* The requests that the engine does not take as they come. */
typedef struct {
    int too_long; /* rejected by `limit` */
    TokenLimit limit;
    int uncached; /* rejected because the whole cache would not hold them */
    int cut;      /* served with a shorter answer */
} Intake;

typedef struct {
    Trial trial;
    ServingWorkload workload;
    FleetSetup setup;
    ServingMemory memory; /* of a decode replica, as it is even when the case ignores memory */
    bool fits;
    int requested;
    Intake intake;
    double capacity_per_s; /* requests; 0 when it was not probed */
    bool links_limit;      /* those between the pools set that capacity */
    const FleetTotals *totals;
    Outcome outcome;
} Service;

/* Fits the workload to the platform; everything but the requests. */
bool service_open(const Trial *trial, Service *service, cJSON *result, Error *err);

/* Sets the links of both pools in the setup. */
void service_survey_links(Service *service);

/* Draws `count` requests into `setup`, less those that are rejected. Cannot run when all are. */
bool service_draw(const Service *service, int count, FleetSetup *setup, Intake *intake, Error *err);

/* Sets the most requests a second that the fleet can serve, from one saturated replica of each pool
 * and the links between pools or, where GPUs differ, the saturated fleet; and how long a request
 * then stays. */
bool service_probe(Service *service, double *stay_s, Error *err);

void service_describe(const Service *service, cJSON *result);
/* Fills the tracks of the result's "timeline", if it has one. */
void service_add_tracks(const Service *service, cJSON *result);
void service_add_notes(const Service *service, bool overloaded, cJSON *result);
