#include "sim/engine/folding.h"

#include "base/sets.h"
#include "sim/engine/twins.h"

/* Counted once for each rank; they take about a tenth of a second. */
enum { MOST_UNFOLDED_COLLECTIVES = 300000 };

typedef struct {
    Arena *arena, *scratch;
    const Setup *setup;
    const Platform *platform; /* NULL without a fabric */
    const Job *job;
    const int *gpus;
    const Speeds *speeds;
    bool is_undisturbed; /* the fabric treats all groups of one shape alike */
    bool joins_unequal_ranks;
    Folding out;
} Folder;

static int device_of(const Folder *folder, int rank) {
    return folder->platform ? platform_device_index(folder->platform, folder->gpus[rank]) : 0;
}

static bool alike(const Folder *folder, const int *ranks, int count) {
    const Job *job = folder->job;
    for (int i = 1; i < count; i++)
        if (job->programs[ranks[i]] != job->programs[ranks[0]] ||
            device_of(folder, ranks[i]) != device_of(folder, ranks[0]))
            return false;
    return true;
}

/* Whether no group can get ahead of another in the same slot. */
static bool groups_keep_pace(const Folder *folder) {
    const Job *job = folder->job;
    if (folder->is_undisturbed)
        return true;
    for (size_t i = 0; i < job->groups.count; i++)
        if (job->groups.items[i].count > 1 && job->groups.items[i].count < job->rank_count)
            return false;
    return true;
}

static bool spans_domains(const Folder *folder, int rank, int slot) {
    int id = job_group_of(folder->job, rank, slot);
    if (!folder->platform || id < 0)
        return false;
    const Group *group = &folder->job->groups.items[id];
    return platform_domain_start(folder->platform, folder->gpus[group->ranks[0]]) !=
           platform_domain_start(folder->platform, folder->gpus[group->ranks[group->count - 1]]);
}

static bool gpus_share_nics(const Folder *folder) {
    const Platform *platform = folder->platform;
    return platform && platform->nics_per_node < platform->gpus_per_node &&
           platform_domain_start(platform, folder->setup->fabric->gpu_count - 1) > 0;
}

/* Folding makes a group's ranks wait for each other at every task. That is close to the truth
 * unless they also exchange data with others inside each layer, where a fast rank on a good path
 * gets ahead and out of the slow one's way, or unless a fast rank shares its NIC with a slow one.
 * Such a job is left unfolded unless that `is_costly`. */
static bool is_better_unfolded(const Folder *folder, bool *is_costly) {
    const Job *job = folder->job;
    double operations = 0;
    bool exchanges = folder->speeds->vary && gpus_share_nics(folder);
    if (job->driver || (!folder->speeds->vary && folder->is_undisturbed))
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
                              spans_domains(folder, rank, op->collective.slot));
            }
            if ((*is_costly = operations > MOST_UNFOLDED_COLLECTIVES))
                return exchanges;
        }
    return exchanges;
}

static void add_unit(Folder *folder, Group members) {
    for (int i = 0; i < members.count; i++)
        folder->out.unit_of_rank[members.ranks[i]] = (int)folder->out.units.count;
    *LIST_PUSH(folder->arena, &folder->out.units) =
        (FoldedUnit){members, device_of(folder, members.ranks[0]),
                     ARENA_ARRAY(folder->arena, int, folder->job->slot_count)};
}

static Group slot_group(const Job *job, int rank, int slot) {
    int id = slot >= 0 ? job_group_of(job, rank, slot) : -1;
    return id >= 0 ? job->groups.items[id] : (Group){0};
}

/* Whether some group takes more ranks from one wide lockstep group than from another, as shards of
 * three do from pairs. The ranks of a wide group then do not all wait for the same peers. */
static bool cuts_wide_groups_unevenly(const Job *job) {
    int slot = job->wide_lockstep_slot;
    if (slot_group(job, 0, slot).count <= slot_group(job, 0, job->lockstep_slot).count)
        return false;
    for (const Group *group = job->groups.items; group < job->groups.items + job->groups.count;
         group++)
        for (int i = 1, start = 0, first_run = 0; i <= group->count; i++) {
            if (i < group->count && job_group_of(job, group->ranks[i], slot) ==
                                        job_group_of(job, group->ranks[start], slot))
                continue;
            if (first_run > 0 && i - start != first_run)
                return true;
            first_run = i - start;
            start = i;
        }
    return false;
}

/* Each rank joins the widest of these that is alike: the whole job, its wide lockstep group, its
 * lockstep group. */
static void find_units(Folder *folder) {
    const Job *job = folder->job;
    Arena *arena = folder->arena;
    bool is_costly = false;
    bool is_inexact = !folder->setup->detail_rank && is_better_unfolded(folder, &is_costly);
    bool may_fold = !folder->setup->detail_rank && (!is_inexact || is_costly);
    int *ranks = ARENA_ARRAY(arena, int, job->rank_count);
    bool *placed = ARENA_ARRAY(folder->scratch, bool, job->rank_count);
    for (int rank = 0; rank < job->rank_count; rank++)
        ranks[rank] = rank;
    bool as_one = job->symmetric && !folder->speeds->vary && groups_keep_pace(folder);
    /* Uneven work is drawn for each lockstep group, so it tells those of a wide one apart. */
    bool wide = folder->speeds->job_jitter == 0 && folder->speeds->sequence_spread == 0 &&
                folder->is_undisturbed && !cuts_wide_groups_unevenly(job);
    for (int rank = 0; rank < job->rank_count; rank++) {
        if (placed[rank])
            continue;
        Group choices[] = {{ranks, as_one ? job->rank_count : 0},
                           slot_group(job, rank, wide ? job->wide_lockstep_slot : -1),
                           slot_group(job, rank, job->lockstep_slot)};
        Group unit = {&ranks[rank], 1};
        for (const Group *choice = choices;
             may_fold && unit.count == 1 && choice < choices + COUNT_OF(choices); choice++)
            if (choice->count > 1 && choice->ranks[0] == rank &&
                alike(folder, choice->ranks, choice->count))
                unit = *choice;
        add_unit(folder, unit);
        folder->joins_unequal_ranks |= is_inexact && !as_one && unit.count > 1;
        for (int i = 0; i < unit.count; i++)
            placed[unit.ranks[i]] = true;
    }
}

/* A rank's group in a slot, or -1 when it has no peer there. */
static int peered_group(const Job *job, int rank, int slot) {
    int group = job_group_of(job, rank, slot);
    return group >= 0 && job->groups.items[group].count > 1 ? group : -1;
}

/* Joins the groups that the ranks of one unit have in one slot. */
static Sets join_groups(const Folder *folder) {
    const Job *job = folder->job;
    Sets joined = sets_new(folder->scratch, (int)job->groups.count);
    for (size_t unit = 0; unit < folder->out.units.count; unit++) {
        Group members = folder->out.units.items[unit].members;
        for (int slot = 0; slot < job->slot_count && members.count > 1; slot++) {
            int leaders = peered_group(job, members.ranks[0], slot), last = leaders;
            for (int i = 1; i < members.count && leaders >= 0; i++) {
                int own = peered_group(job, members.ranks[i], slot);
                if (own >= 0 && own != last)
                    sets_join(&joined, last = own, leaders);
            }
        }
    }
    return joined;
}

static void count_units_of_bonds(Arena *arena, Folding *folding) {
    size_t *counted_in = ARENA_ARRAY(arena, size_t, folding->units.count); /* the bond, plus 1 */
    for (size_t number = 0; number < folding->bond_count; number++) {
        FoldedBond *bond = &folding->bonds[number];
        for (size_t group = 0; group < bond->groups.count; group++)
            for (int i = 0; i < bond->groups.items[group].count; i++) {
                int unit = folding->unit_of_rank[bond->groups.items[group].ranks[i]];
                bond->unit_count += counted_in[unit] != number + 1;
                counted_in[unit] = number + 1;
            }
    }
}

static void find_bonds(Folder *folder) {
    const Job *job = folder->job;
    Folding *out = &folder->out;
    Sets joined = join_groups(folder);
    int *bond_of_group = ARENA_ARRAY(folder->scratch, int, job->groups.count);
    out->bonds = ARENA_ARRAY(folder->arena, FoldedBond, joined.count);
    for (int group = 0; group < (int)job->groups.count; group++) {
        int lowest = sets_lowest(&joined, group);
        bond_of_group[group] = lowest == group ? (int)out->bond_count++ : bond_of_group[lowest];
        FoldedBond *bond = &out->bonds[bond_of_group[group]];
        *LIST_PUSH(folder->arena, &bond->groups) = job->groups.items[group];
    }
    for (size_t unit = 0; unit < out->units.count; unit++)
        for (int slot = 0; slot < job->slot_count; slot++) {
            int group = peered_group(job, out->units.items[unit].members.ranks[0], slot);
            out->units.items[unit].bonds[slot] = group < 0 ? NO_BOND : bond_of_group[group];
        }
    count_units_of_bonds(folder->scratch, out);
}

static bool may_have_twins(const Folder *folder, bool is_even) {
    const Setup *setup = folder->setup;
    if (setup->detail_rank || folder->job->driver || speeds_are_drawn_by_pass(folder->speeds))
        return false;
    return !folder->platform || setup->without_contention ||
           (is_even && !folder->platform->network_import && setup->neighbour_count == 0);
}

/* They do not where no link between switches can fill. */
static bool leaves_matter(const Folder *folder) {
    const Setup *setup = folder->setup;
    const Platform *platform = folder->platform;
    if (!platform || platform->sites > 1 || setup->without_contention)
        return platform && platform->sites > 1;
    return !platform->topology->non_blocking || platform->oversubscription > 1 ||
           platform->pod_oversubscription > 1 || setup->scenario->background_load > 0 ||
           !folder->is_undisturbed || folder->speeds->vary;
}

static void add_classes(Folder *folder, const Folding *apart, const int *classes) {
    Group *joined = ARENA_ARRAY(folder->scratch, Group, apart->units.count);
    for (size_t unit = 0; unit < apart->units.count; unit++)
        joined[classes[unit]].count += apart->units.items[unit].members.count;
    for (int rank = 0; rank < folder->job->rank_count; rank++) {
        Group *members = &joined[classes[apart->unit_of_rank[rank]]];
        if (!members->ranks)
            *members = (Group){.ranks = ARENA_ARRAY(folder->arena, int, members->count)};
        members->ranks[members->count++] = rank;
    }
    for (size_t i = 0; i < apart->units.count && joined[i].count > 0; i++)
        add_unit(folder, joined[i]);
}

/* As when like ranks send to each other round a ring: as one unit, they would send to themselves.
 */
static bool confuses_bonds(const Folder *folder, const Folding *apart) {
    int *last_apart = ARENA_ARRAY(folder->scratch, int, folder->out.bond_count);
    for (size_t unit = 0; unit < apart->units.count; unit++) {
        const FoldedUnit *own = &apart->units.items[unit];
        const int *joined =
            folder->out.units.items[folder->out.unit_of_rank[own->members.ranks[0]]].bonds;
        for (int slot = 0; slot < folder->job->slot_count; slot++)
            if (joined[slot] != NO_BOND)
                last_apart[joined[slot]] = own->bonds[slot];
        for (int slot = 0; slot < folder->job->slot_count; slot++)
            if (joined[slot] != NO_BOND && last_apart[joined[slot]] != own->bonds[slot])
                return true;
    }
    return false;
}

/* True when it has replaced the folding by one that needs nothing of the old. */
static bool join_twins(Folder *folder, const PlacedJob *placed, Arena *arena) {
    const Folding apart = folder->out;
    TwinSearch search = {placed, folder->setup->fabric, folder->speeds, leaves_matter(folder)};
    const int *classes = find_twins(folder->scratch, &search, &apart);
    if (!classes)
        return false;
    folder->arena = arena;
    folder->out = (Folding){.unit_of_rank = ARENA_ARRAY(arena, int, folder->job->rank_count)};
    add_classes(folder, &apart, classes);
    find_bonds(folder);
    if (!confuses_bonds(folder, &apart))
        return true;
    folder->out = apart;
    return false;
}

static int fastest_of_mixed_devices(const Folder *folder) {
    const FoldedUnit *units = folder->out.units.items;
    int fastest = device_of(folder, 0);
    bool mixed = false;
    for (size_t i = 1; folder->platform && i < folder->out.units.count; i++) {
        const Device *devices = folder->platform->devices;
        mixed |= units[i].device != units[0].device;
        if (devices[units[i].device].peak_flops[PRECISION_FP16] >
            devices[fastest].peak_flops[PRECISION_FP16])
            fastest = units[i].device;
    }
    return mixed ? fastest : -1;
}

static void free_folding(void *arena) {
    arena_free(arena);
}

Folding fold_job(Arena *arena, const Setup *setup, const PlacedJob *placed, const Speeds *speeds,
                 bool is_even) {
    Arena *first_arena = arena_new();
    Folder folder = {
        first_arena, arena_new(),
        setup,       setup_platform(setup),
        placed->job, placed->gpus,
        speeds,      .out.unit_of_rank = ARENA_ARRAY(first_arena, int, placed->job->rank_count)};
    folder.is_undisturbed = !setup->fabric || setup->without_contention ||
                            (is_even && setup->scenario->placement == PLACEMENT_PACKED &&
                             !setup->scenario->nodes && setup->neighbour_count == 0);
    find_units(&folder);
    find_bonds(&folder);
    if (may_have_twins(&folder, is_even) && join_twins(&folder, placed, arena))
        arena_free(first_arena);
    else
        arena_defer(arena, free_folding, first_arena);
    folder.out.fastest_device = fastest_of_mixed_devices(&folder);
    folder.out.joins_unequal_ranks = folder.joins_unequal_ranks;
    arena_free(folder.scratch);
    return folder.out;
}
