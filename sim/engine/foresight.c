#include "sim/engine/foresight.h"

#include "base/map.h"
#include "base/random.h"

/* The different ones that a program has in one slot. */
typedef LIST(const Collective *) Collectives;

typedef struct {
    Arena *arena;
    const Job *job;
    Map by_program;            /* of Collectives, by slot */
    Map listed;                /* by program and collective */
    const Program **listed_by; /* by block: the last program that did */
} Lister;

static void list_block(Lister *lister, const Program *program, const Block *block,
                       Collectives *by_slot) {
    for (size_t i = 0; i < block->ops.count; i++) {
        const Collective *collective = &block->ops.items[i].collective;
        if (block->ops.items[i].kind != OP_COLLECTIVE || collective->recorded_s > 0)
            continue;
        uint64_t key = random_mix(random_mix((uintptr_t)program, collective->slot),
                                  collective->algorithm * COLLECTIVE_KIND_COUNT + collective->kind);
        key = random_mix_bytes(key, &collective->bytes, sizeof collective->bytes);
        if (map_get(&lister->listed, key))
            continue;
        map_put(&lister->listed, lister->arena, key, lister);
        *LIST_PUSH(lister->arena, &by_slot[collective->slot]) = collective;
    }
}

static const Collectives *collectives_by_slot(Lister *lister, const Program *program) {
    Collectives *by_slot = map_get(&lister->by_program, (uintptr_t)program);
    if (by_slot)
        return by_slot;
    by_slot = ARENA_ARRAY(lister->arena, Collectives, lister->job->slot_count);
    map_put(&lister->by_program, lister->arena, (uintptr_t)program, by_slot);
    for (int task = 0; task < program_task_count(program); task++) {
        const Block *block = program_task(program, task)->block;
        if (lister->listed_by[block->id] != program)
            list_block(lister, program, block, by_slot);
        lister->listed_by[block->id] = program;
    }
    return by_slot;
}

void foresee_collectives(const Job *job, const Folding *folding, const Crew *crew) {
    Arena *scratch = arena_new();
    Lister lister = {scratch, job,
                     .listed_by = ARENA_ARRAY(scratch, const Program *, job->blocks.count)};
    const Collectives **last_told = ARENA_ARRAY(scratch, const Collectives *, folding->bond_count);
    for (size_t number = 0; number < folding->units.count; number++) {
        const FoldedUnit *unit = &folding->units.items[number];
        const Program *program = job->programs[unit->members.ranks[0]];
        const Collectives *by_slot = program ? collectives_by_slot(&lister, program) : NULL;
        for (int slot = 0; by_slot && slot < job->slot_count; slot++) {
            int bond = unit->bonds[slot];
            if (bond == NO_BOND || last_told[bond] == &by_slot[slot])
                continue;
            last_told[bond] = &by_slot[slot];
            for (size_t i = 0; i < by_slot[slot].count; i++)
                channel_foresee(crew_channel(crew, bond), by_slot[slot].items[i]);
        }
    }
    arena_free(scratch);
}
