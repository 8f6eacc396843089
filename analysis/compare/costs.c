/* What each case gets done, and what it costs to own and to rent. */
#include <math.h>
#include <stdlib.h>

#include "analysis/compare/study.h"
#include "base/json/presets.h"
#include "run/trial/whole_run.h"

static const double hours_per_year = 365 * 24;

static double goodput_of(const RunResult *run) {
    return isnan(run->goodput) ? 1 : run->goodput;
}

/* NAN for work that has no tokens, such as a trace. */
static double tokens_per_s(const RunResult *run) {
    return fmax(run->output_tokens_per_s, run->tokens_per_s) * goodput_of(run);
}

/* In any unit. Each GPU of a list of tasks, or of a trace with no batch, brings its own work. */
static double work_of_step(const PreparedCase *prepared) {
    const TaskWorkload *tasks = prepared->workload->tasks;
    const TraceWorkload *trace = prepared->workload->trace;
    if (trace && trace->keys.recorded_batch > 0)
        return trace->keys.global_batch > 0 ? trace->keys.global_batch : trace->keys.recorded_batch;
    if (tasks && tasks->samples_per_gpu > 0)
        return prepared->c.gpus * tasks->samples_per_gpu;
    return tasks || trace ? prepared->c.gpus : 1;
}

/* Work rather than steps, since cases may differ in their batch. */
double work_per_s_of(const CaseResult *result) {
    const RunResult *run = result->run;
    return isnan(tokens_per_s(run))
               ? work_of_step(result->prepared) * goodput_of(run) / run->step_time_s
               : tokens_per_s(run);
}

double speed_of(const Metric *metric, const CaseResult *result) {
    const RunResult *run = result->run;
    if (metric != &fleet_metrics[FLEET_E2E])
        return work_per_s_of(result);
    return run->overloaded ? 0 : goodput_of(run) / run->e2e_s.mean;
}

double study_usd_per_hour(const Study *study, size_t index) {
    const Row *row = &study->rows[index];
    return study->rents ? row->rent_usd_per_hour : row->own_usd_per_hour;
}

static double gpus_usd_per_hour(const Platform *platform, int gpus) {
    double usd_per_hour = 0;
    for (int gpu = 0; gpu < gpus; gpu++) {
        double price = platform->devices[platform_device_index(platform, gpu)].usd_per_hour;
        usd_per_hour += price > 0 ? price : NAN;
    }
    return usd_per_hour;
}

/* A job pays for its nodes' share of the network, spread over the years. */
static void add_rent(const Study *study, const CaseResult *result, int rented, Row *row) {
    const Installation *installation = &row->installation;
    const Platform *platform = installation->platform;
    double share = fmin(ceil((double)rented / platform->gpus_per_node) / installation->nodes, 1);
    double devices = gpus_usd_per_hour(platform, rented);
    row->network_usd_per_hour = installation->network.network_cost_usd * share /
                                (study->comparison->network_years * hours_per_year);
    row->rent_usd_per_hour = devices + row->network_usd_per_hour;
    double usd_per_s = row->rent_usd_per_hour / 3600 / row->copies;
    json_put_number(row->json, "gpu_usd_per_hour", devices);
    json_put_number(row->json, "network_usd_per_hour", row->network_usd_per_hour);
    json_put_number(row->json, "usd_per_hour", row->rent_usd_per_hour);
    json_put_number(row->json, "usd_per_token", usd_per_s / tokens_per_s(result->run));
    json_put_number(row->json, "usd_per_step",
                    usd_per_s * result->run->step_time_s / goodput_of(result->run));
    json_put_number(row->json, "usd_per_run", usd_per_s * result->run->train.time_s);
    if (isnan(usd_per_s))
        result_warn(study->result, "a device has no price, so cases are costed by their network "
                                   "alone; give one with --set platform.device.usd_per_hour=X");
}

/* The job's GPUs draw what was simulated while they work, and all others idle. */
static double drawn_gpus_w(const Installation *installation, const RunResult *run,
                           double busy_gpus) {
    const Platform *platform = installation->platform;
    double idle_w = platform->devices->idle_w;
    double busy_w = run->mean_power_w > 0 ? run->mean_power_w
                                          : platform->ownership.power.load_share *
                                                installation->gpus_w / installation->gpus;
    return idle_w * installation->gpus + (busy_w - idle_w) * busy_gpus * goodput_of(run);
}

static void add_ownership(const CaseResult *result, Row *row) {
    const RunResult *run = result->run;
    const Installation *installation = &row->installation;
    HourlyCost cost = installation_hourly_cost(
        installation, &installation->platform->ownership.prices, row->drawn_gpus_w);
    double hourly = row->own_usd_per_hour = cost.total * row->share;
    cJSON_AddNumberToObject(row->json, "paid_share", row->share);
    json_put_number(row->json, "tco_usd_per_hour", hourly);
    cJSON *parts = cJSON_AddObjectToObject(row->json, "tco_parts_usd_per_hour");
    json_put_number(parts, "depreciation", cost.depreciation * row->share);
    json_put_number(parts, "interest", cost.interest * row->share);
    json_put_number(parts, "electricity", cost.electricity * row->share);
    json_put_number(parts, "space", cost.space * row->share);
    json_put_number(parts, "support", cost.support * row->share);
    double tokens = row->copies * tokens_per_s(run);
    json_put_number(row->json, "useful_tokens_per_s", tokens);
    json_put_number(row->json, "tco_usd_per_million_tokens", 1e6 * hourly / 3600 / tokens);
    json_put_number(row->json, "tco_usd_per_step",
                    hourly / 3600 * run->step_time_s / goodput_of(run));
    json_put_number(row->json, "tco_usd_per_run", hourly / 3600 * run->train.time_s);
}

/* A device that is no preset has the rent of the schema's default, until the user gives one. */
static bool rent_is_given(Arena *arena, const Device *device) {
    const char *text = preset_text("devices", device->name);
    cJSON *preset;
    Error unused;
    if (text && json_parse(arena, text, device->name, &preset, &unused))
        return device->usd_per_hour != json_number(preset, "usd_per_hour");
    for (size_t i = 0; i < device_schema.field_count; i++)
        if (names_match(device_schema.fields[i].key, "usd_per_hour"))
            return device->usd_per_hour != strtod(device_schema.fields[i].fallback, NULL);
    return false;
}

/* Someone who states an hourly price, and no price to buy, is asking what it costs to rent. */
bool study_is_about_rent(const Study *study) {
    bool rent_given = false;
    for (size_t i = 0; i < study->count; i++) {
        const Platform *platform =
            study->results[i].run ? study->results[i].prepared->platform : NULL;
        if (platform && platform->ownership.prices.gpus_are_quoted)
            return false;
        for (int d = 0; platform && d < platform->device_count; d++)
            rent_given |= rent_is_given(study->arena, &platform->devices[d]);
    }
    return rent_given && !study_is_limited(study);
}

static bool are_equal(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

/* Without the GPUs' draw, which follows the work. */
static double standing_usd_per_hour(const Study *study, const Row *row) {
    const Installation *installation = &row->installation;
    if (study->rents)
        return row->rent_usd_per_hour;
    return installation_hourly_cost(installation, &installation->platform->ownership.prices, 0)
               .total *
           row->share;
}

bool study_has_one_bill(const Study *study) {
    const Row *first = &study->rows[study->fastest];
    const Installation *one = &first->installation;
    size_t same = 0;
    for (const Row *row = study->rows; row < study->rows + study->count; row++) {
        const Installation *other = &row->installation;
        if (!row->json)
            continue;
        if (other->gpus != one->gpus || row->share != first->share ||
            !names_match(other->platform->devices->name, one->platform->devices->name) ||
            installation_facility_w(other) != installation_facility_w(one) ||
            other->network.network_cost_usd != one->network.network_cost_usd ||
            !are_equal(standing_usd_per_hour(study, row), standing_usd_per_hour(study, first)))
            return false;
        same++;
    }
    return same > 1 && !study_is_limited(study);
}

bool study_add_costs(Study *study, size_t index, Error *err) {
    const CaseResult *result = &study->results[index];
    const Platform *platform = result->prepared->platform;
    const Scenario *scenario = result->prepared->scenario;
    Row *row = &study->rows[index];
    int gpus = row->copies * result->prepared->c.gpus;
    int taken = row->filled_gpus > 0 ? row->filled_gpus : gpus;
    int spares = scenario->has_failures ? (int)fmax(scenario->failures.spare_nodes, 0) : 0;
    if (!installation_build(platform, taken, spares, scenario->power_cap_w, &row->installation,
                            err))
        return false;
    /* As many such jobs as the installation holds share its cost. */
    int rented = rented_gpus(platform, scenario, taken);
    if (spares > 0 && rented > row->installation.gpus)
        result_warn(study->result,
                    "%s: the platform has no room for its spare nodes, so the cost to own leaves "
                    "them out; raise platform.nodes.",
                    row->name);
    double jobs = fmax(floor((double)row->installation.gpus / rented), 1);
    row->share = 1 / jobs;
    row->work_per_s = row->copies * work_per_s_of(result);
    row->drawn_gpus_w = drawn_gpus_w(&row->installation, result->run, jobs * gpus);
    fabric_summary_add_counts(&row->installation.network, row->json);
    json_put_number(row->json, "network_cost_usd", row->installation.network.network_cost_usd);
    installation_describe(&row->installation, row->json);
    add_rent(study, result, rented, row);
    add_ownership(result, row);
    ownership_add_terms(&platform->ownership, json_member(study->result, "terms"));
    if (platform->ownership.warning)
        result_warn(study->result, "%s", platform->ownership.warning);
    return true;
}
