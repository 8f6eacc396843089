#include "run/trial/origins.h"

#include <stdlib.h>

/* A cause with less of the step than this needs no explaining. */
static const double least_share = 1e-3;

static void add_origin(cJSON *result, Cause cause, const char *origin, const char *what) {
    cJSON *list = json_member(result, "origins");
    cJSON *row = json_append_object(list ? list : cJSON_AddArrayToObject(result, "origins"));
    cJSON_AddStringToObject(row, "cause", cause_names[cause]);
    cJSON_AddStringToObject(row, "origin", origin);
    cJSON_AddStringToObject(row, "what", what);
}

static bool has_slow_rank(const Scenario *scenario) {
    for (size_t i = 0; i < scenario->stragglers.count; i++)
        if (scenario->stragglers.items[i].slowdown > 1)
            return true;
    return false;
}

static void add_scenario_keys(const Trial *trial, const Job *job, const Outcome *outcome,
                              cJSON *result) {
    const Scenario *s = trial->scenario;
    const Congestion *congestion = &s->congestion;
    const struct {
        bool present;
        Cause cause;
        const char *origin, *what;
    } rows[] = {
        {has_slow_rank(s), CAUSE_STRAGGLER, "scenario.stragglers",
         "ranks that are slow throughout"},
        {s->slow_hosts.fraction > 0, CAUSE_STRAGGLER, "scenario.slow_hosts", "slow hosts"},
        {s->speed_spread > 0, CAUSE_STRAGGLER, "scenario.speed_spread",
         "lasting differences in the GPUs' speeds"},
        {s->jitter > 0, CAUSE_STRAGGLER, "scenario.jitter", "jitter from one pass to the next"},
        {s->sequence_spread > 0, CAUSE_STRAGGLER, "scenario.sequence_spread",
         "sequences of uneven length, not a slow GPU"},
        {job->jitter > 0, CAUSE_STRAGGLER, "workload.seq_len_spread",
         "sequences of uneven length, not a slow GPU"},
        {trial->platform && trial->platform->device_count > 1, CAUSE_STRAGGLER, "platform.device",
         "GPUs of different kinds"},
        {s->gc_pauses.fraction > 0, CAUSE_GARBAGE_COLLECTION, "scenario.gc_pauses",
         "hosts that stop to collect garbage while their GPUs idle"},
        {outcome->faulty_cables.count > 0 && s->links.count > 0, CAUSE_CONTENTION, "scenario.links",
         "faulty links"},
        {s->dead_switches.count > 0, CAUSE_CONTENTION, "scenario.dead_switches", "dead switches"},
        {s->placement != PLACEMENT_PACKED, CAUSE_CONTENTION, "scenario.placement",
         "nodes that are not packed together"},
        {s->nodes != NULL, CAUSE_CONTENTION, "scenario.nodes", "the nodes that the job was given"},
        {s->routing >= 0, CAUSE_CONTENTION, "scenario.routing", "the routing"},
        {s->background_load > 0, CAUSE_CONTENTION, "scenario.background_load",
         "other tenants' load on the switches"},
        {s->neighbours.count > 0, CAUSE_CONTENTION, "scenario.neighbours", "neighbouring jobs"},
        {s->has_checkpoint_burst, CAUSE_CONTENTION, "scenario.checkpoint_burst",
         "a checkpoint being written"},
        {s->has_incast, CAUSE_CONTENTION, "scenario.incast", "an incast"},
        {congestion->incast_loss + congestion->pause_spread + congestion->queueing_delay_s > 0,
         CAUSE_CONTENTION, "scenario.congestion", "the scenario's congestion"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].present && outcome->breakdown_s[rows[i].cause] > least_share * outcome->time_s)
            add_origin(result, rows[i].cause, rows[i].origin, rows[i].what);
}

static void add_power_cap(const Trial *trial, const Outcome *outcome, cJSON *result) {
    double kernel_s = 0, capped_s = 0;
    for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
        kernel_s += outcome->phases[phase].kernel_s;
        capped_s += outcome->phases[phase].power_capped_s;
    }
    if (capped_s > 0)
        add_origin(
            result, CAUSE_COMPUTE, "scenario.power_cap_w",
            arena_printf(trial->arena,
                         "a power cap of %g W on every GPU, which makes kernels %.1f%% longer",
                         trial->scenario->power_cap_w, 100 * capped_s / (kernel_s - capped_s)));
    else if (trial->scenario->power_cap_w > 0)
        result_warn(result,
                    "No kernel is known to draw over %g W, so the power cap changes nothing.",
                    trial->scenario->power_cap_w);
}

/* The slot of the first rank's collectives of that cause; -1 when it has none. */
static int slot_of(const Job *job, Cause cause) {
    const Program *program = job->programs[0];
    for (int task = 0; program && task < program_task_count(program); task++) {
        const Block *block = program_task(program, task)->block;
        for (size_t i = 0; i < block->ops.count; i++)
            if (block->ops.items[i].kind == OP_COLLECTIVE && block->ops.items[i].cause == cause)
                return block->ops.items[i].collective.slot;
    }
    return -1;
}

/* Its ranks are near enough to each other for one domain to hold them, and yet none does. */
static bool straddles(const Trial *trial, Group group) {
    int first = platform_domain_start(trial->platform, trial->rank_gpus[group.ranks[0]]);
    bool apart = false;
    for (int i = 1; i < group.count; i++)
        apart |= platform_domain_start(trial->platform, trial->rank_gpus[group.ranks[i]]) != first;
    return apart &&
           abs(group.ranks[group.count - 1] - group.ranks[0]) < trial->platform->domain_gpus;
}

static void add_boundaries(const Trial *trial, const Job *job, Cause cause, cJSON *result) {
    const Platform *platform = trial->platform;
    int slot = slot_of(job, cause), groups = 0, split = 0;
    for (int rank = 0; slot >= 0 && rank < job->rank_count; rank++) {
        int group = job_group_of(job, rank, slot);
        if (group < 0 || job->groups.items[group].ranks[0] != rank)
            continue;
        groups++;
        split += straddles(trial, job->groups.items[group]);
    }
    if (split > 0)
        add_origin(
            result, cause, "platform.domain_gpus",
            arena_printf(trial->arena,
                         "%d of its %d groups straddling a %s boundary, where they leave NVLink "
                         "for the network",
                         split, groups,
                         platform->domain_gpus > platform->gpus_per_node ? "rack" : "node"));
}

void origins_describe(const Trial *trial, const Job *job, const Outcome *outcome, cJSON *result) {
    add_power_cap(trial, outcome, result);
    if (job->driver)
        return;
    add_scenario_keys(trial, job, outcome, result);
    bool has_domains = trial->platform && trial->platform->scale_up != SCALE_UP_PCIE &&
                       job->rank_count == trial->gpus;
    for (Cause cause = CAUSE_TENSOR_PARALLEL; has_domains && cause <= CAUSE_EXPERT_PARALLEL;
         cause++)
        if (outcome->breakdown_s[cause] > least_share * outcome->time_s)
            add_boundaries(trial, job, cause, result);
}
