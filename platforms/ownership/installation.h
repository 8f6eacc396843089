/* What must be installed for a job, what that costs and draws, and what an hour of it costs. */
#pragma once

#include "platforms/summary.h"

typedef struct {
    const Platform *platform;
    int gpus, nodes;
    int racks; /* of servers */
    FabricSummary network;
    double servers_usd;                  /* with their GPUs; NAN when a device has no price */
    double gpus_w, servers_w, network_w; /* rated; servers are without their GPUs */
} Installation;

/* The GPUs to buy for a job and its spare nodes: whole nodes and whole NVLink domains, or all of a
 * platform of fixed size. */
int installed_gpus(const Platform *platform, int job_gpus, int spare_nodes);

/* `power_cap_w` lowers each GPU's rating; 0 for none. */
Installation installation_of(const Fabric *fabric, const FabricSummary *network,
                             double power_cap_w);
/* The same, wiring first what a job and its spares need. */
bool installation_build(const Platform *platform, int job_gpus, int spare_nodes, double power_cap_w,
                        Installation *out, Error *err);

double installation_capex_usd(const Installation *installation, const Prices *prices);
/* At the meter, with everything at its rating. */
double installation_facility_w(const Installation *installation);

typedef struct {
    double depreciation, interest, electricity, space, support;
    double total;
} HourlyCost;

/* US dollars for an hour in which all the GPUs together draw `gpus_w` on average. */
HourlyCost installation_hourly_cost(const Installation *installation, const Prices *prices,
                                    double gpus_w);

/* Adds "installed_gpus", "racks", "capex_usd", "capex" and "power_w". */
void installation_describe(const Installation *installation, cJSON *result);
