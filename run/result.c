#include "run/result.h"

#include <math.h>

#define NUMBER(member) #member, RUN_NUMBER, offsetof(RunResult, member)

const RunKey run_keys[] = {
    {"bottleneck", RUN_TEXT, offsetof(RunResult, bottleneck)},
    {NUMBER(goodput)},
    {NUMBER(energy_j_per_token)},
    {NUMBER(mean_power_w)},
    {NUMBER(memory.peak_bytes)},
    {NUMBER(memory.capacity_bytes)},
    {"memory.fits", RUN_FALSE, offsetof(RunResult, overflows)},
    {NUMBER(step_time_s)},
    {NUMBER(recorded_step_time_s)},
    {NUMBER(tokens_per_s)},
    {NUMBER(mfu)},
    {NUMBER(phases.forward.time_s)},
    {NUMBER(phases.forward.tokens_per_s)},
    {NUMBER(phases.forward.energy_j)},
    {NUMBER(phases.forward.mean_power_w)},
    {NUMBER(phases.backward.time_s)},
    {NUMBER(phases.backward.tokens_per_s)},
    {NUMBER(phases.backward.energy_j)},
    {NUMBER(phases.backward.mean_power_w)},
    {NUMBER(phases.optimizer.time_s)},
    {NUMBER(phases.optimizer.tokens_per_s)},
    {NUMBER(phases.optimizer.energy_j)},
    {NUMBER(phases.optimizer.mean_power_w)},
    {NUMBER(train.time_s)},
    {NUMBER(train.energy_j)},
    {NUMBER(train.cost_usd)},
    {NUMBER(ttft_s.mean)},
    {NUMBER(itl_s.mean)},
    {NUMBER(e2e_s.mean)},
    {NUMBER(output_tokens_per_s)},
    {NUMBER(requests_per_s)},
    {NUMBER(capacity_requests_per_s)},
    {NUMBER(replicas)},
    {NUMBER(duration_s)},
    {NUMBER(mean_batch)},
    {NUMBER(within_targets)},
    {"overloaded", RUN_TRUE, offsetof(RunResult, overloaded)},
    {"meets_targets", RUN_TRUE, offsetof(RunResult, meets_targets)},
    {"meets_targets", RUN_FALSE, offsetof(RunResult, misses_targets)},
    {NUMBER(requests.rejected)},
    {NUMBER(requests.concurrency)},
    {NUMBER(requests.rate_per_s)},
    {NUMBER(requests.output_tokens)},
    {"network.guilty_link", RUN_TEXT, offsetof(RunResult, network.guilty_link)},
    {"network.congestion.link_count", RUN_NUMBER, offsetof(RunResult, network.congested_links)},
    {NUMBER(stragglers.waiting_ranks)},
    {"stragglers.slowest.0.rank", RUN_NUMBER, offsetof(RunResult, stragglers.slowest_rank)},
    {"stragglers.slowest.0.slowdown", RUN_NUMBER, offsetof(RunResult, stragglers.slowest_slowdown)},
    {0},
};

double run_figure(const RunResult *run, RunFigure figure) {
    return *(const double *)((const char *)run + figure);
}

const char *run_figure_path(RunFigure figure) {
    const RunKey *key = run_keys;
    while (key->path && key->offset != figure)
        key++;
    return key->path;
}

static void read_key(const RunKey *key, RunResult *run) {
    void *member = (char *)run + key->offset;
    if (key->type == RUN_NUMBER)
        *(double *)member = json_number(run->json, key->path);
    else if (key->type == RUN_TEXT)
        *(const char **)member = json_text(run->json, key->path);
    else
        *(bool *)member =
            (key->type == RUN_TRUE ? cJSON_IsTrue : cJSON_IsFalse)(json_at(run->json, key->path));
}

static void read_tiers(const cJSON *network, TierResult tiers[TIER_COUNT]) {
    const cJSON *item;
    for (int tier = 0; tier < TIER_COUNT; tier++)
        tiers[tier].link_bytes_per_s = NAN;
    cJSON_ArrayForEach (item, json_at(network, "tiers"))
        tiers[name_index(json_text(item, "tier"), tier_names)] =
            (TierResult){json_number(item, "bytes"), json_number(item, "mean_share"),
                         json_number(item, "peak_share"), NAN};
    cJSON_ArrayForEach (item, json_at(network, "links")) {
        double *rate = &tiers[name_index(json_text(item, "tier"), tier_names)].link_bytes_per_s;
        *rate = isnan(*rate) ? json_number(item, "bytes_per_s") : *rate;
    }
}

const RunResult *run_result_read(Arena *arena, cJSON *json) {
    RunResult *run = ARENA_NEW(arena, RunResult);
    run->json = json;
    notes_take(arena, json, &run->warnings, &run->assumptions);
    for (const RunKey *key = run_keys; key->path; key++)
        read_key(key, run);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        run->breakdown_s[cause] =
            fmax(json_number(json_at(json, "breakdown_s"), cause_names[cause]), 0);
    const cJSON *size;
    cJSON_ArrayForEach (size, json_at(json, "results"))
        *LIST_PUSH(arena, &run->sizes) =
            (SizeResult){json_number(size, "bytes"), json_number(size, "time_s")};
    run->has_network = json_at(json, "network") != NULL;
    read_tiers(json_at(json, "network"), run->network.tiers);
    return run;
}

void result_adopt_warnings(cJSON *result, const RunResult *run) {
    for (size_t i = 0; i < run->warnings.count; i++)
        result_warn(result, "%s", run->warnings.items[i].text);
}

void result_adopt_assumptions(cJSON *result, const RunResult *run) {
    cJSON *list = cJSON_AddArrayToObject(result, "assumptions");
    for (size_t i = 0; i < run->assumptions.count; i++)
        if (run->assumptions.items[i].code != NOTE_WHOLE_RUN)
            json_append_text(list, "%s", run->assumptions.items[i].text);
}
