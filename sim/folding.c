/* Decides which ranks run as one, and joins the groups that those units meet in. */
#include "sim/engine.h"

/* Counted once for each rank; they take about a tenth of a second. */
enum { MOST_UNFOLDED_COLLECTIVES = 300000 };

static int device_of(const Session *session, int rank) {
    const Setup *setup = session->engine->setup;
    if (!setup->fabric)
        return 0;
    const Platform *platform = setup->fabric->platform;
    return platform_device_index(platform, session->gpus[rank]);
}

static bool alike(const Session *session, const int *ranks, int count) {
    const Job *job = session->job;
    for (int i = 1; i < count; i++)
        if (job->programs[ranks[i]] != job->programs[ranks[0]] ||
            device_of(session, ranks[i]) != device_of(session, ranks[0]))
            return false;
    return true;
}

/* Whether the fabric treats all groups of one shape alike. */
static bool is_undisturbed(const Session *session) {
    const Setup *setup = session->engine->setup;
    return !setup->fabric || setup->without_contention ||
           (traffic_is_even(session->engine->traffic) &&
            setup->scenario->placement == PLACEMENT_PACKED && !setup->scenario->nodes &&
            setup->neighbour_count == 0);
}

/* Whether no group can get ahead of another in the same slot. */
static bool groups_keep_pace(const Session *session) {
    const Job *job = session->job;
    if (is_undisturbed(session))
        return true;
    for (size_t i = 0; i < job->groups.count; i++)
        if (job->groups.items[i].count > 1 && job->groups.items[i].count < job->rank_count)
            return false;
    return true;
}

static bool spans_domains(const Session *session, int rank, int slot) {
    const Fabric *fabric = session->engine->setup->fabric;
    int id = job_group_of(session->job, rank, slot);
    if (!fabric || id < 0)
        return false;
    const Group *group = &session->job->groups.items[id];
    int domain_gpus = fabric->platform->domain_gpus;
    return session->gpus[group->ranks[0]] / domain_gpus !=
           session->gpus[group->ranks[group->count - 1]] / domain_gpus;
}

/* Folding makes a group's ranks wait for each other at every task. That is close to the truth
 * unless they also exchange data with others inside each layer, where a fast rank on a good path
 * gets ahead and out of the slow one's way. Such a job is left unfolded while that is cheap. */
static bool is_better_unfolded(const Session *session) {
    const Job *job = session->job;
    double operations = 0;
    bool exchanges = false;
    if (job->driver || (!session->speeds.vary && is_undisturbed(session)))
        return false;
    for (int rank = 0; rank < job->rank_count; rank++)
        for (int i = 0; job->programs[rank] && i < program_task_count(job->programs[rank]); i++) {
            const Task *task = program_task(job->programs[rank], i);
            for (const Op *op = task->block->ops.items;
                 op < task->block->ops.items + task->block->ops.count; op++) {
                if (op->kind != OP_COLLECTIVE)
                    continue;
                operations += task->repeat;
                exchanges |= op->cause == CAUSE_CONTEXT_PARALLEL ||
                             op->cause == CAUSE_EXPERT_PARALLEL ||
                             (op->cause == CAUSE_TENSOR_PARALLEL &&
                              spans_domains(session, rank, op->collective.slot));
            }
            if (operations > MOST_UNFOLDED_COLLECTIVES)
                return false;
        }
    return exchanges;
}

static void add_unit(Session *session, const int *ranks, int count) {
    Engine *engine = session->engine;
    Unit *unit = &session->units[session->unit_count];
    *unit = (Unit){.session = session,
                   .ranks = ranks,
                   .rank_count = count,
                   .device = device_of(session, ranks[0]),
                   .bonds = ARENA_ARRAY(engine->arena, Bond *, session->job->slot_count),
                   .speed = unit_speed_new(engine->arena, &session->speeds, ranks, count)};
    for (int i = 0; i < count; i++) {
        session->unit_of_rank[ranks[i]] = session->unit_count;
        if (engine->unit_of_gpu && !engine->unit_of_gpu[session->gpus[ranks[i]]])
            engine->unit_of_gpu[session->gpus[ranks[i]]] = unit;
    }
    session->unit_count++;
}

static void form_units(Session *session) {
    const Job *job = session->job;
    Arena *arena = session->engine->arena;
    bool may_fold = !session->engine->setup->detail_rank && !is_better_unfolded(session);
    int *ranks = ARENA_ARRAY(arena, int, job->rank_count);
    for (int rank = 0; rank < job->rank_count; rank++)
        ranks[rank] = rank;
    session->units = ARENA_ARRAY(arena, Unit, job->rank_count);
    session->unit_of_rank = ARENA_ARRAY(arena, int, job->rank_count);
    if (may_fold && job->symmetric && !session->speeds.vary &&
        alike(session, ranks, job->rank_count) && groups_keep_pace(session)) {
        add_unit(session, ranks, job->rank_count);
        return;
    }
    /* Uneven work is drawn for each lockstep group, so it tells those of a wide one apart. */
    bool even_work = session->speeds.job_jitter == 0 && session->speeds.sequence_spread == 0;
    int slots[] = {even_work && is_undisturbed(session) ? job->wide_lockstep_slot : -1,
                   job->lockstep_slot};
    bool *placed = ARENA_ARRAY(arena, bool, job->rank_count);
    for (int rank = 0; rank < job->rank_count; rank++) {
        if (placed[rank])
            continue;
        Group unit = {&ranks[rank], 1};
        for (size_t i = 0; may_fold && i < COUNT_OF(slots) && unit.count == 1; i++) {
            int id = slots[i] >= 0 ? job_group_of(job, rank, slots[i]) : -1;
            if (id >= 0 && alike(session, job->groups.items[id].ranks, job->groups.items[id].count))
                unit = job->groups.items[id];
        }
        add_unit(session, unit.ranks, unit.count);
        for (int i = 0; i < unit.count; i++)
            placed[unit.ranks[i]] = true;
    }
}

static int root_of(int *parents, int group) {
    while (parents[group] != group)
        group = parents[group] = parents[parents[group]];
    return group;
}

/* A rank's group in a slot, or -1 when it has no peer there. */
static int peered_group(const Job *job, int rank, int slot) {
    int group = job_group_of(job, rank, slot);
    return group >= 0 && job->groups.items[group].count > 1 ? group : -1;
}

/* By group: the lowest group of those that it is joined with. */
static int *join_groups(const Session *session) {
    const Job *job = session->job;
    int *parents = ARENA_ARRAY(session->engine->arena, int, job->groups.count);
    for (size_t i = 0; i < job->groups.count; i++)
        parents[i] = (int)i;
    for (int rank = 0; rank < job->rank_count; rank++) {
        int leader = session->units[session->unit_of_rank[rank]].ranks[0];
        for (int slot = 0; slot < job->slot_count && rank != leader; slot++) {
            int own = peered_group(job, rank, slot);
            int leaders = peered_group(job, leader, slot);
            if (own < 0 || leaders < 0)
                continue;
            int a = root_of(parents, own);
            int b = root_of(parents, leaders);
            parents[a > b ? a : b] = a > b ? b : a;
        }
    }
    for (size_t i = 0; i < job->groups.count; i++)
        parents[i] = root_of(parents, (int)i);
    return parents;
}

typedef LIST(Group) Groups;

static Bond *new_bond(Session *session, int first_group, Groups groups, int *last_bond_of_unit) {
    Engine *engine = session->engine;
    Bond *bond = ARENA_NEW(engine->arena, Bond);
    *bond = (Bond){.session = session, .first_group = first_group};
    if (engine->traffic)
        bond->channel =
            channel_new(engine->traffic, session->placed, groups.items, (int)groups.count, false);
    for (const Group *group = groups.items; group < groups.items + groups.count; group++)
        for (int i = 0; i < group->count; i++) {
            int *last = &last_bond_of_unit[session->unit_of_rank[group->ranks[i]]];
            bond->unit_count += *last != first_group + 1;
            *last = first_group + 1;
        }
    return bond;
}

static void form_bonds(Session *session) {
    const Job *job = session->job;
    Arena *arena = session->engine->arena;
    const int *roots = join_groups(session);
    Groups *members = ARENA_ARRAY(arena, Groups, job->groups.count);
    for (size_t i = 0; i < job->groups.count; i++)
        *LIST_PUSH(arena, &members[roots[i]]) = job->groups.items[i];
    Bond **bonds = ARENA_ARRAY(arena, Bond *, job->groups.count);
    int *last_bond_of_unit = ARENA_ARRAY(arena, int, session->unit_count);
    for (Unit *unit = session->units; unit < session->units + session->unit_count; unit++)
        for (int slot = 0; slot < job->slot_count; slot++) {
            int group = peered_group(job, unit->ranks[0], slot);
            if (group < 0)
                continue;
            int root = roots[group];
            if (!bonds[root])
                bonds[root] = new_bond(session, group, members[root], last_bond_of_unit);
            unit->bonds[slot] = bonds[root];
        }
}

void session_fold(Session *session) {
    form_units(session);
    form_bonds(session);
}
