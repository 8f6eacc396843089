/* What a run's result says of the cluster: its busiest and congested links, and its slowest ranks.
 */
#include <math.h>

#include "run/notes.h"
#include "run/trial/origins.h"
#include "run/trial/timeline.h"
#include "run/trial/trial.h"

enum { PROFILE_POINTS = 20, FAULTS_NAMED = 8, SLOW_RANKS_NAMED = 5 };

static double share_of(double bytes, double bytes_per_s, double time_s) {
    return time_s > 0 ? fmin(1, bytes / (bytes_per_s * time_s)) : 0;
}

static void describe_end(LinkEnd end, const char *key, cJSON *link) {
    if (!end.name)
        return;
    cJSON *json = cJSON_AddObjectToObject(link, key);
    cJSON_AddStringToObject(json, "name", end.name);
    cJSON_AddStringToObject(json, "kind", vertex_kind_names[end.kind]);
}

static void name_link(const char *name, LinkEnds ends, cJSON *link) {
    cJSON_AddStringToObject(link, "name", name);
    describe_end(ends.from, "from", link);
    describe_end(ends.to, "to", link);
}

static cJSON *add_causes(cJSON *link, const char *key, unsigned causes) {
    cJSON *names = cJSON_AddArrayToObject(link, key);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        if (causes & 1U << cause)
            json_append_text(names, "%s", cause_names[cause]);
    return names;
}

static void describe_link(const LinkUse *use, double time_s, cJSON *link) {
    name_link(use->name, use->ends, link);
    cJSON_AddStringToObject(link, "tier", tier_names[use->tier]);
    JSON_ADD_NUMBERS(link, {"bytes", use->bytes}, {"bytes_per_s", use->bytes_per_s},
                     {"mean_share", share_of(use->bytes, use->bytes_per_s, time_s)},
                     {"peak_share", fmin(1, use->peak_share)}, {"saturated_s", use->saturated_s});
    cJSON *traffic = add_causes(link, "traffic", use->causes);
    if (use->neighbours)
        json_append_text(traffic, "other_traffic");
    cJSON *load = use->profile ? cJSON_AddArrayToObject(link, "load") : NULL;
    for (int point = 0; load && point < PROFILE_POINTS; point++) {
        double sum = 0;
        for (int slice = 0; slice < PROFILE_SLICES / PROFILE_POINTS; slice++)
            sum += use->profile[point * PROFILE_SLICES / PROFILE_POINTS + slice];
        cJSON_AddItemToArray(
            load,
            cJSON_CreateNumber(round(fabs(sum) * PROFILE_POINTS / PROFILE_SLICES * 1000) / 1000));
    }
}

static void add_losses(cJSON *json, const double lost_s[DELAY_COUNT]) {
    cJSON *losses = cJSON_AddObjectToObject(json, "lost_s");
    for (Delay kind = 0; kind < DELAY_COUNT; kind++)
        cJSON_AddNumberToObject(losses, delay_names[kind], lost_s[kind]);
}

static void describe_congested_link(const LinkUse *use, cJSON *link) {
    const Holdup *holdup = &use->holdup;
    name_link(use->name, use->ends, link);
    cJSON_AddStringToObject(link, "tier", tier_names[use->tier]);
    add_losses(link, holdup->lost_s);
    add_causes(link, "caused_by", holdup->culprits);
    if (holdup->neighbour)
        cJSON_AddStringToObject(link, "neighbour", holdup->neighbour);
    add_causes(link, "suffered", holdup->victims);
    cJSON *paused = cJSON_AddArrayToObject(link, "paused");
    for (int i = 0; i < holdup->paused_count; i++)
        name_link(holdup->paused[i].name, holdup->paused[i].ends, json_append_object(paused));
}

static void describe_congestion(const Trial *trial, const Job *job, const Outcome *outcome,
                                cJSON *network) {
    cJSON *congestion = cJSON_AddObjectToObject(network, "congestion");
    cJSON_AddStringToObject(congestion, "control",
                            congestion_control_names[trial->platform->congestion_control]);
    if (!job->driver)
        add_losses(congestion, outcome->contention_s);
    cJSON_AddNumberToObject(congestion, "link_count", outcome->congested_count);
    cJSON *links = cJSON_AddArrayToObject(congestion, "links");
    for (size_t i = 0; i < outcome->congested.count; i++)
        describe_congested_link(&outcome->congested.items[i], json_append_object(links));
}

static void describe_faults(const Trial *trial, const Outcome *outcome, cJSON *network,
                            cJSON *result) {
    if (trial->scenario->links.count + trial->scenario->dead_switches.count == 0)
        return;
    cJSON_AddNumberToObject(network, "faulty_link_count", (double)outcome->faulty_cables.count);
    cJSON *names = cJSON_AddArrayToObject(network, "faulty_links");
    for (size_t i = 0; i < outcome->faulty_cables.count && i < FAULTS_NAMED; i++)
        json_append_text(names, "%s", outcome->faulty_cables.items[i]);
    for (size_t i = 0; i < trial->scenario->links.count; i++) {
        int tier = trial->scenario->links.items[i].tier - 1;
        bool exists = tier < 0;
        for (size_t cable = 0; !exists && cable < trial->fabric->cables.count; cable++)
            exists = (int)fabric_cable(trial->fabric, cable).tier == tier &&
                     !fabric_cable(trial->fabric, cable).unlimited;
        if (!exists)
            result_warn(result,
                        "A fabric of %d GPUs has no %s links, so the scenario's fault there "
                        "changes nothing.",
                        trial->fabric->gpu_count, tier_names[tier]);
    }
}

static void describe_network(const Trial *trial, const Outcome *outcome, cJSON *result) {
    cJSON *network = cJSON_AddObjectToObject(result, "network");
    cJSON *tiers = cJSON_AddArrayToObject(network, "tiers");
    for (int i = 0; i < TIER_COUNT; i++) {
        const TierUse *use = &outcome->tiers[i];
        if (use->links == 0)
            continue;
        cJSON *tier = json_append_object(tiers);
        cJSON_AddStringToObject(tier, "tier", tier_names[i]);
        JSON_ADD_NUMBERS(tier, {"bytes", use->bytes}, {"links", use->links},
                         {"mean_share", share_of(use->bytes, use->bytes_per_s, outcome->time_s)},
                         {"peak_share", fmin(1, use->peak_share)});
    }
    cJSON *links = cJSON_AddArrayToObject(network, "links");
    for (size_t i = 0; i < outcome->links.count; i++)
        describe_link(&outcome->links.items[i], outcome->time_s, json_append_object(links));
    describe_faults(trial, outcome, network, result);
}

static const char *only_fault_name(const Scenario *scenario) {
    if (scenario->links.count + scenario->dead_switches.count != 1)
        return NULL;
    return scenario->links.count ? scenario->links.items[0].name
                                 : scenario->dead_switches.items[0].name;
}

/* A cut cable carries nothing, so it is not among the busiest. NULL when no one name will do. */
static const char *guilty_fault(const Scenario *scenario, const Outcome *outcome) {
    for (size_t i = 0; i < outcome->links.count; i++)
        if (outcome->links.items[i].faulty)
            return outcome->links.items[i].name;
    if (outcome->faulty_cables.count == 1)
        return outcome->faulty_cables.items[0];
    if (only_fault_name(scenario))
        return only_fault_name(scenario);
    for (size_t i = 0; i < outcome->links.count; i++)
        for (size_t fault = 0; fault < scenario->links.count; fault++)
            if ((int)outcome->links.items[i].tier == scenario->links.items[fault].tier - 1)
                return outcome->links.items[i].name;
    return NULL;
}

/* The fault that costs the time, or else the most congested link, or the busiest outside the nodes.
 */
static const char *guilty_link(const Scenario *scenario, const Outcome *outcome) {
    const char *name = outcome->faults_blamed ? guilty_fault(scenario, outcome) : NULL;
    if (!name && outcome->congested.count > 0)
        name = outcome->congested.items[0].name;
    for (size_t i = 0; !name && i < outcome->links.count; i++)
        if (outcome->links.items[i].tier >= TIER_NIC)
            name = outcome->links.items[i].name;
    return name;
}

static void describe_stragglers(const Trial *trial, const Outcome *outcome, cJSON *result) {
    cJSON *stragglers = cJSON_AddObjectToObject(result, "stragglers");
    cJSON *slowest = cJSON_AddArrayToObject(stragglers, "slowest");
    bool *named = ARENA_ARRAY(trial->arena, bool, trial->gpus);
    int guilty = 0;
    for (int place = 0; place < SLOW_RANKS_NAMED; place++) {
        int worst = -1;
        for (int rank = 0; rank < trial->gpus; rank++)
            if (!named[rank] &&
                (worst < 0 || outcome->rank_slowdown[rank] > outcome->rank_slowdown[worst]))
                worst = rank;
        if (worst < 0 || outcome->rank_slowdown[worst] < 1.0005)
            break;
        named[worst] = true;
        guilty = place == 0 ? worst : guilty;
        cJSON *entry = json_append_object(slowest);
        cJSON_AddNumberToObject(entry, "rank", worst);
        if (trial->fabric)
            cJSON_AddStringToObject(entry, "node",
                                    trial->fabric->node_names[trial->rank_gpus[worst] /
                                                              trial->platform->gpus_per_node]);
        cJSON_AddNumberToObject(entry, "slowdown", outcome->rank_slowdown[worst]);
    }
    /* A rank waited for it when it spent less time in kernels, yet could not finish the step. */
    int waiting = 0;
    double waited_s = 0;
    for (int rank = 0; rank < trial->gpus; rank++) {
        double saved_s = outcome->rank_kernel_s[rank] *
                         (outcome->rank_slowdown[guilty] / outcome->rank_slowdown[rank] - 1);
        waiting += saved_s > 1e-4 * outcome->time_s;
        waited_s += saved_s > 1e-4 * outcome->time_s ? saved_s : 0;
    }
    JSON_ADD_NUMBERS(stragglers, {"waiting_ranks", waiting},
                     {"mean_wait_s", waiting > 0 ? waited_s / waiting : 0});
}

static bool starts_too_late(const Scenario *scenario, double end_s) {
    bool late = (scenario->has_incast && scenario->incast.start_s > end_s) ||
                (scenario->has_checkpoint_burst && scenario->checkpoint_burst.start_s > end_s);
    for (size_t i = 0; i < scenario->links.count; i++)
        late |= scenario->links.items[i].start_s > end_s;
    for (size_t i = 0; i < scenario->dead_switches.count; i++)
        late |= scenario->dead_switches.items[i].start_s > end_s;
    for (size_t i = 0; i < scenario->neighbours.count; i++)
        late |= scenario->neighbours.items[i].start_s > end_s;
    return late;
}

/* A scenario that did nothing would otherwise read as one that the job withstands. */
static void warn_of_idle_keys(const Trial *trial, const Job *job, const Outcome *outcome,
                              cJSON *result) {
    const Scenario *scenario = trial->scenario;
    if (job->driver && (scenario->gc_pauses.fraction > 0 || scenario->sequence_spread > 0))
        result_warn(result,
                    "gc_pauses and sequence_spread describe a training step; they do not model a "
                    "server's pauses or its requests' lengths.");
    if (starts_too_late(scenario, outcome->time_s))
        result_warn(result,
                    "Part of the scenario starts after the job has ended, at %.3g s, and "
                    "so changes nothing; lower its \"start\".",
                    outcome->time_s);
    if (scenario->has_incast && trial->gpus <= trial->platform->gpus_per_node)
        result_warn(result, "The job sits on one node, so the incast has no senders.");
    if (scenario->slow_hosts.fraction > 0 && scenario->slow_hosts.slowdown > 1 &&
        !outcome->devices_differed)
        result_warn(result,
                    "This seed drew no slow host; try another --seed, or name \"stragglers\".");
}

void trial_describe_cluster(const Trial *trial, const Job *job, const Outcome *outcome,
                            cJSON *result) {
    if (trial->fabric && !trial->c->skip_blame) {
        describe_network(trial, outcome, result);
        describe_congestion(trial, job, outcome, json_member(result, "network"));
        const char *guilty = guilty_link(trial->scenario, outcome);
        if (guilty && outcome->breakdown_s[CAUSE_CONTENTION] > 1e-3 * outcome->time_s)
            json_add_text(json_member(result, "network"), "guilty_link", "%s", guilty);
    }
    if (outcome->devices_differed && !trial->c->skip_blame && job->rank_count == trial->gpus)
        describe_stragglers(trial, outcome, result);
    if (!trial->c->skip_blame)
        origins_describe(trial, job, outcome, result);
    if (outcome->joined_unequal_ranks)
        note_add(
            result, "assumptions", NOTE_GENERAL,
            "The ranks of each tensor-parallel group are simulated as one, though their speeds "
            "or paths differ. Under heavy contention that can make the step up to a tenth too "
            "slow; --detail rank keeps them apart, and takes longer");
    warn_of_idle_keys(trial, job, outcome, result);
    if (trial->c->timeline)
        timeline_describe(trial->arena, job, outcome, result);
}
