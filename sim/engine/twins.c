#include "sim/engine/twins.h"

#include <string.h>

#include "base/map.h"
#include "base/random.h"

/* Colour refinement: a unit's colour is a hash of what it is, into which each round mixes the
 * colours of those that it meets. A difference travels one pipeline stage in a round. */
enum { MOST_ROUNDS = 256 };

typedef struct {
    Arena *arena;
    const TwinSearch *search;
    const Folding *folding;
    uint64_t *shapes, *bond_colours;  /* by bond */
    uint64_t *colours, *next_colours; /* by unit */
    int *unit_of_gpu;                 /* plus 1 */
    bool rails_are_alike;
} Refiner;

static uint64_t leaf_of(const Fabric *fabric, int node, int nic) {
    const Port *port =
        nic < 0 ? NULL : fabric_nic_port(fabric, fabric_nic_vertex(fabric, node, nic));
    return port ? (uint64_t)port->peer : 0;
}

static uint64_t leaves_of(const Fabric *fabric, int node) {
    uint64_t leaves = 0;
    for (int nic = 0; nic < fabric->platform->nics_per_node; nic++)
        leaves = random_mix(leaves, leaf_of(fabric, node, nic));
    return leaves;
}

static uint64_t nature_of(const TwinSearch *search, const FoldedUnit *unit) {
    const Job *job = search->placed->job;
    int leader = unit->members.ranks[0];
    uint64_t nature = random_mix(random_mix((uintptr_t)job->programs[leader], unit->device),
                                 random_mix(job->stages[leader], unit->members.count));
    for (int i = 0, last_node = -1; i < unit->members.count; i++) {
        int rank = unit->members.ranks[i];
        if (search->speeds->vary)
            nature = random_mix_bytes(nature, &search->speeds->lasting[rank], sizeof(double));
        if (!search->leaves_matter)
            continue;
        int node = search->placed->gpus[rank] / search->fabric->platform->gpus_per_node;
        if (node != last_node)
            nature = random_mix(nature, leaves_of(search->fabric, node));
        last_node = node;
    }
    return nature;
}

/* Where a group leaves a node, a scale-up domain or a rail. */
static uint64_t mix_group(uint64_t shape, const TwinSearch *search, Group group) {
    shape = random_mix(shape, 2 * group.count + (group.ranks[0] > group.ranks[group.count - 1]));
    for (int i = 1; search->fabric && i < group.count; i++) {
        const Platform *platform = search->fabric->platform;
        int from = search->placed->gpus[group.ranks[i - 1]];
        int to = search->placed->gpus[group.ranks[i]];
        if (from / platform->gpus_per_node == to / platform->gpus_per_node)
            continue;
        bool leaves_domain =
            platform_domain_start(platform, from) != platform_domain_start(platform, to);
        bool leaves_rail = leaves_domain && (to - from) % platform->gpus_per_node != 0;
        shape = random_mix(shape, 4 * i + 2 * leaves_domain + leaves_rail);
    }
    return shape;
}

static void describe_meetings(Refiner *refiner) {
    const TwinSearch *search = refiner->search;
    const Folding *folding = refiner->folding;
    refiner->shapes = ARENA_ARRAY(refiner->arena, uint64_t, folding->bond_count);
    refiner->bond_colours = ARENA_ARRAY(refiner->arena, uint64_t, folding->bond_count);
    for (size_t bond = 0; bond < folding->bond_count; bond++)
        for (size_t i = 0; i < folding->bonds[bond].groups.count; i++)
            refiner->shapes[bond] =
                mix_group(refiner->shapes[bond], search, folding->bonds[bond].groups.items[i]);
    if (!search->fabric)
        return;
    refiner->unit_of_gpu = ARENA_ARRAY(refiner->arena, int, search->fabric->gpu_count);
    for (int rank = 0; rank < search->placed->job->rank_count; rank++)
        refiner->unit_of_gpu[search->placed->gpus[rank]] = folding->unit_of_rank[rank] + 1;
}

static void meet_in_bonds(Refiner *refiner) {
    const Folding *folding = refiner->folding;
    int slots = refiner->search->placed->job->slot_count;
    uint64_t *colours = refiner->colours, *bond_colours = refiner->bond_colours;
    memcpy(bond_colours, refiner->shapes, folding->bond_count * sizeof *bond_colours);
    for (size_t unit = 0; unit < folding->units.count; unit++)
        for (int slot = 0; slot < slots; slot++) {
            int bond = folding->units.items[unit].bonds[slot];
            if (bond != NO_BOND)
                bond_colours[bond] = random_mix(bond_colours[bond], colours[unit] + (uint64_t)slot);
        }
    for (size_t unit = 0; unit < folding->units.count; unit++)
        for (int slot = 0; slot < slots; slot++) {
            int bond = folding->units.items[unit].bonds[slot];
            if (bond != NO_BOND)
                colours[unit] = random_mix(colours[unit], bond_colours[bond] + (uint64_t)slot);
        }
}

static uint64_t colour_on(const Refiner *refiner, int gpu) {
    return refiner->unit_of_gpu[gpu] ? refiner->colours[refiner->unit_of_gpu[gpu] - 1] : 0;
}

/* Rails carry the same until some node's GPUs differ. */
static void tell_rails_apart(Refiner *refiner) {
    const Fabric *fabric = refiner->search->fabric;
    const Platform *platform = fabric->platform;
    for (int gpu = 0; gpu < fabric->gpu_count; gpu++)
        if (refiner->unit_of_gpu[gpu])
            refiner->next_colours[refiner->unit_of_gpu[gpu] - 1] +=
                random_mix(0, leaf_of(fabric, gpu / platform->gpus_per_node,
                                      platform_own_nic(platform, gpu, 0)));
    refiner->rails_are_alike = false;
}

/* A node's GPUs share NICs. Unless they all do the same, it matters who sits where. The marks are
 * added up, so that the order of a unit's nodes does not count. */
static void meet_in_nodes(Refiner *refiner) {
    const Fabric *fabric = refiner->search->fabric;
    int node_gpus = fabric->platform->gpus_per_node;
    size_t bytes = refiner->folding->units.count * sizeof *refiner->colours;
    memcpy(refiner->next_colours, refiner->colours, bytes);
    for (int first = 0; first + node_gpus <= fabric->gpu_count; first += node_gpus) {
        int alike = 1;
        while (alike < node_gpus && colour_on(refiner, first + alike) == colour_on(refiner, first))
            alike++;
        if (alike == node_gpus)
            continue;
        if (refiner->rails_are_alike && refiner->search->leaves_matter)
            tell_rails_apart(refiner);
        uint64_t node_colour = 0;
        for (int place = 0; place < node_gpus; place++)
            node_colour = random_mix(node_colour, colour_on(refiner, first + place));
        for (int place = 0; place < node_gpus; place++)
            if (refiner->unit_of_gpu[first + place])
                refiner->next_colours[refiner->unit_of_gpu[first + place] - 1] +=
                    random_mix(node_colour, place);
    }
    memcpy(refiner->colours, refiner->next_colours, bytes);
}

/* Returns how many there are. */
static size_t number_classes(const Refiner *refiner, int *classes) {
    Arena *scratch = arena_new();
    Map firsts = {0};
    for (size_t unit = 0; unit < refiner->folding->units.count; unit++) {
        const int *first = map_get(&firsts, refiner->colours[unit]);
        classes[unit] = first ? *first : (int)firsts.count;
        if (!first)
            map_put(&firsts, scratch, refiner->colours[unit], &classes[unit]);
    }
    arena_free(scratch);
    return firsts.count;
}

const int *find_twins(Arena *scratch, const TwinSearch *search, const Folding *folding) {
    size_t units = folding->units.count, most_classes = units * 3 / 4;
    Refiner refiner = {scratch,
                       search,
                       folding,
                       .rails_are_alike = true,
                       .colours = ARENA_ARRAY(scratch, uint64_t, units),
                       .next_colours = ARENA_ARRAY(scratch, uint64_t, units)};
    int *classes = ARENA_ARRAY(scratch, int, units);
    for (size_t unit = 0; unit < units; unit++)
        refiner.colours[unit] = nature_of(search, &folding->units.items[unit]);
    size_t count = number_classes(&refiner, classes);
    if (count > most_classes)
        return NULL;
    describe_meetings(&refiner);
    for (int round = 0; round < MOST_ROUNDS && count <= most_classes; round++) {
        meet_in_bonds(&refiner);
        if (search->fabric)
            meet_in_nodes(&refiner);
        size_t before = count;
        count = number_classes(&refiner, classes);
        if (count == before)
            return classes;
    }
    return NULL;
}
