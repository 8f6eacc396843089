#include "platforms/ownership/installation.h"

#include <math.h>

static const double hours_per_year = 365 * 24;
/* Servers of two units each fill a rack before small GPUs reach its power. */
enum { MOST_RACK_NODES = 20 };

int installed_gpus(const Platform *platform, int job_gpus, int spare_nodes) {
    if (platform->nodes > 0)
        return platform->nodes * platform->gpus_per_node;
    double wanted = platform_occupied_gpus(platform, job_gpus);
    double domains = ceil(wanted / platform->domain_gpus);
    if (platform->nics_per_node > 0)
        domains += floor((double)spare_nodes * platform->gpus_per_node / platform->domain_gpus);
    return (int)fmin(domains * platform->domain_gpus, fmax(wanted, MAX_FABRIC_GPUS));
}

/* An NVLink domain of several nodes shares its rack with no other, whatever the rack may draw. */
static int count_racks(const Installation *installation) {
    const Platform *platform = installation->platform;
    double rack_w = platform->ownership.power.rack_w;
    double node_w = (installation->gpus_w + installation->servers_w) / installation->nodes;
    double rack_nodes =
        isnan(rack_w) ? INFINITY : fmin(fmax(floor(rack_w / node_w), 1), MOST_RACK_NODES);
    if (platform->domain_gpus == platform->gpus_per_node)
        return (int)ceil(installation->nodes / rack_nodes);
    int racks = 0, filled = 0;
    for (int gpu = 0; gpu < installation->gpus; gpu += platform->gpus_per_node, filled++)
        if (platform_domain_start(platform, gpu) == gpu || filled >= rack_nodes) {
            racks++;
            filled = 0;
        }
    return racks;
}

Installation installation_of(const Fabric *fabric, const FabricSummary *network,
                             double power_cap_w) {
    const Platform *platform = fabric->platform;
    const PowerRatings *power = &platform->ownership.power;
    Installation installation = {platform,
                                 fabric->gpu_count,
                                 fabric->node_count,
                                 .network = *network,
                                 .servers_w = fabric->node_count * power->server_w,
                                 .network_w = network->ports * power->switch_port_w +
                                              2 * network->cables * power->transceiver_w};
    for (int gpu = 0; gpu < fabric->gpu_count; gpu++) {
        int device = platform_device_index(platform, gpu);
        installation.servers_usd += platform->ownership.prices.gpu_usd[device];
        installation.gpus_w +=
            fmin(platform->devices[device].tdp_w, power_cap_w > 0 ? power_cap_w : INFINITY);
    }
    installation.racks = count_racks(&installation);
    return installation;
}

bool installation_build(const Platform *platform, int job_gpus, int spare_nodes, double power_cap_w,
                        Installation *out, Error *err) {
    int gpus = (int)fmax(installed_gpus(platform, job_gpus, spare_nodes), job_gpus);
    Arena *scratch = arena_new();
    Fabric fabric;
    FabricSummary network;
    bool built = fabric_build(scratch, platform, gpus, &fabric, err) &&
                 fabric_summarise(scratch, &fabric, &network, err);
    if (built)
        *out = installation_of(&fabric, &network, power_cap_w);
    else if (gpus > installed_gpus(platform, job_gpus, 0) && spare_nodes > 0)
        error_append(err, "; or lower scenario.failures.spare_nodes, whose %d nodes are wired too",
                     spare_nodes);
    arena_free(scratch);
    return built;
}

double installation_capex_usd(const Installation *installation, const Prices *prices) {
    return installation->servers_usd * (1 + prices->extras_share) +
           installation->network.network_cost_usd;
}

static double rated_w(const Installation *installation) {
    return installation->gpus_w + installation->servers_w + installation->network_w;
}

double installation_facility_w(const Installation *installation) {
    return rated_w(installation) * installation->platform->ownership.prices.pue;
}

/* The equal monthly payments that repay a dollar with its interest, for a year. */
static double yearly_repayment(const Prices *prices) {
    double monthly_rate = prices->interest_rate / 12, months = 12 * prices->depreciation_years;
    return monthly_rate > 0 ? -12 * monthly_rate / expm1(-months * log1p(monthly_rate))
                            : 1 / prices->depreciation_years;
}

HourlyCost installation_hourly_cost(const Installation *installation, const Prices *prices,
                                    double gpus_w) {
    double hourly_capital = installation_capex_usd(installation, prices) / hours_per_year;
    double mean_w = gpus_w + installation->platform->ownership.power.load_share *
                                 (installation->servers_w + installation->network_w);
    HourlyCost cost = {
        .depreciation = hourly_capital / prices->depreciation_years,
        .interest = hourly_capital * (yearly_repayment(prices) - 1 / prices->depreciation_years),
        .electricity = mean_w / 1000 * prices->pue * prices->electricity_usd_per_kwh,
        .space =
            rated_w(installation) / 1000 * prices->space_usd_per_kw_month * 12 / hours_per_year,
        .support = hourly_capital * prices->support_share};
    cost.total = cost.depreciation + cost.interest + cost.electricity + cost.space + cost.support;
    return cost;
}

void installation_describe(const Installation *installation, cJSON *result) {
    const Prices *prices = &installation->platform->ownership.prices;
    JSON_ADD_NUMBERS(result, {"installed_gpus", installation->gpus},
                     {"racks", installation->racks});
    json_put_number(result, "capex_usd", installation_capex_usd(installation, prices));
    cJSON *parts = cJSON_AddObjectToObject(result, "capex");
    json_put_number(parts, "servers_usd", installation->servers_usd);
    json_put_number(parts, "network_usd", installation->network.network_cost_usd);
    json_put_number(parts, "extras_usd", installation->servers_usd * prices->extras_share);
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, "power_w"), {"gpus", installation->gpus_w},
                     {"servers", installation->servers_w}, {"network", installation->network_w},
                     {"facility", installation_facility_w(installation)});
}
