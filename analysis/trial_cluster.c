/* What a run's result says of the cluster: its busiest links and its slowest ranks. */
#include <math.h>

#include "analysis/timeline.h"
#include "analysis/trial.h"

enum { PROFILE_POINTS = 20, FAULTS_NAMED = 8, SLOW_RANKS_NAMED = 5 };

static double share_of(double bytes, double bytes_per_s, double time_s) {
    return time_s > 0 ? fmin(1, bytes / (bytes_per_s * time_s)) : 0;
}

static void describe_link(const LinkUse *use, double time_s, cJSON *link) {
    cJSON_AddStringToObject(link, "name", use->name);
    cJSON_AddStringToObject(link, "tier", tier_names[use->tier]);
    cJSON_AddNumberToObject(link, "bytes", use->bytes);
    cJSON_AddNumberToObject(link, "bytes_per_s", use->bytes_per_s);
    cJSON_AddNumberToObject(link, "mean_share", share_of(use->bytes, use->bytes_per_s, time_s));
    cJSON_AddNumberToObject(link, "peak_share", fmin(1, use->peak_share));
    cJSON_AddNumberToObject(link, "saturated_s", use->saturated_s);
    cJSON *traffic = cJSON_AddArrayToObject(link, "traffic");
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        if (use->causes & 1U << cause)
            json_append_text(traffic, "%s", cause_names[cause]);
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
            exists = (int)trial->fabric->cables.items[cable].tier == tier &&
                     !trial->fabric->cables.items[cable].unlimited;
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
        cJSON_AddNumberToObject(tier, "bytes", use->bytes);
        cJSON_AddNumberToObject(tier, "links", use->links);
        cJSON_AddNumberToObject(tier, "mean_share",
                                share_of(use->bytes, use->bytes_per_s, outcome->time_s));
        cJSON_AddNumberToObject(tier, "peak_share", fmin(1, use->peak_share));
    }
    cJSON *links = cJSON_AddArrayToObject(network, "links");
    for (size_t i = 0; i < outcome->links.count; i++)
        describe_link(&outcome->links.items[i], outcome->time_s, json_append_object(links));
    describe_faults(trial, outcome, network, result);
}

/* The busiest link that can cause contention: one inside a node only if it is faulty. */
static const LinkUse *guilty_link(const Trial *trial, const Outcome *outcome) {
    bool fault_inside_node = false;
    for (size_t i = 0; i < trial->scenario->links.count; i++) {
        int tier = trial->scenario->links.items[i].tier - 1;
        fault_inside_node |= tier == TIER_SCALE_UP || tier == TIER_PCIE;
    }
    for (size_t i = 0; i < outcome->links.count; i++)
        if (outcome->links.items[i].tier >= TIER_NIC || fault_inside_node)
            return &outcome->links.items[i];
    return NULL;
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
    cJSON_AddNumberToObject(stragglers, "waiting_ranks", waiting);
    cJSON_AddNumberToObject(stragglers, "mean_wait_s", waiting > 0 ? waited_s / waiting : 0);
}

void trial_describe_cluster(const Trial *trial, const Job *job, const Outcome *outcome,
                            cJSON *result) {
    if (trial->fabric && !trial->c->skip_blame) {
        describe_network(trial, outcome, result);
        const LinkUse *guilty = guilty_link(trial, outcome);
        if (guilty && outcome->breakdown_s[CAUSE_CONTENTION] > 1e-3 * outcome->time_s)
            json_add_text(json_member(result, "network"), "guilty_link", "%s", guilty->name);
    }
    if (outcome->devices_differed && !trial->c->skip_blame && job->rank_count == trial->gpus)
        describe_stragglers(trial, outcome, result);
    if (job->driver &&
        (trial->scenario->gc_pauses.fraction > 0 || trial->scenario->sequence_spread > 0))
        result_warn(result,
                    "gc_pauses and sequence_spread describe a training step; they do not model a "
                    "server's pauses or its requests' lengths.");
    if (trial->c->timeline)
        timeline_describe(trial->arena, job, outcome, result);
}
