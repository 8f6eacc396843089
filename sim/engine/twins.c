#include "sim/engine/twins.h"

#include "base/map.h"
#include "base/random.h"

/* Colour refinement: a unit's colour is a hash of what it is, into which each round mixes the
 * colours of those that it meets. A difference travels one pipeline stage in a round. */
enum { MOST_ROUNDS = 256 };

/* A unit's part in a meeting, which is a bond, or a node whose NICs it shares with other units. */
typedef struct {
    int unit, meeting;
    int role; /* the slot, or the place in the node */
} Seat;

typedef struct {
    Arena *arena;
    const TwinSearch *search;
    const Folding *folding;
    LIST(Seat) seats;
    LIST(uint64_t) shapes; /* by meeting; the bonds come first */
    uint64_t *colours;     /* by unit */
} Refiner;

static uint64_t leaves_of_node(const Fabric *fabric, int node) {
    uint64_t leaves = 0;
    for (int nic = 0; nic < fabric->platform->nics_per_node; nic++) {
        const Port *port = fabric_nic_port(fabric, fabric_nic_vertex(fabric, node, nic));
        leaves = random_mix(leaves, port ? (uint64_t)port->peer : 0);
    }
    return leaves;
}

static uint64_t nature_of(const TwinSearch *search, const FoldedUnit *unit) {
    const Job *job = search->placed->job;
    uint64_t nature = random_mix((uintptr_t)job->programs[unit->members.ranks[0]], unit->device);
    for (int i = 0, last_node = -1; i < unit->members.count; i++) {
        int rank = unit->members.ranks[i];
        nature = random_mix_bytes(random_mix(nature, job->stages[rank]),
                                  &search->speeds->lasting[rank], sizeof(double));
        if (!search->fabric)
            continue;
        int gpu = search->placed->gpus[rank], node_gpus = search->fabric->platform->gpus_per_node;
        nature = random_mix(nature, gpu % node_gpus);
        if (search->leaves_matter && gpu / node_gpus != last_node)
            nature = random_mix(nature, leaves_of_node(search->fabric, gpu / node_gpus));
        last_node = gpu / node_gpus;
    }
    return nature;
}

/* Where a ring turns back, and where it leaves a node or a scale-up domain. */
static uint64_t mix_group(uint64_t shape, const TwinSearch *search, Group group) {
    shape = random_mix(shape, group.count);
    for (int i = 1; search->fabric && i < group.count; i++) {
        const Platform *platform = search->fabric->platform;
        int from = search->placed->gpus[group.ranks[i - 1]];
        int to = search->placed->gpus[group.ranks[i]];
        bool leaves_node = from / platform->gpus_per_node != to / platform->gpus_per_node;
        bool leaves_domain = leaves_node && platform_domain_start(platform, from) !=
                                                platform_domain_start(platform, to);
        shape = random_mix(shape, 4 * (group.ranks[i] < group.ranks[i - 1]) + 2 * leaves_domain +
                                      leaves_node);
    }
    return shape;
}

static void seat_in_bonds(Refiner *refiner) {
    const Folding *folding = refiner->folding;
    for (const FoldedBond *bond = folding->bonds; bond < folding->bonds + folding->bond_count;
         bond++) {
        uint64_t shape = 0;
        for (size_t i = 0; i < bond->groups.count; i++)
            shape = mix_group(shape, refiner->search, bond->groups.items[i]);
        *LIST_PUSH(refiner->arena, &refiner->shapes) = shape;
    }
    for (int unit = 0; unit < (int)folding->units.count; unit++)
        for (int slot = 0; slot < refiner->search->placed->job->slot_count; slot++) {
            int bond = folding->units.items[unit].bonds[slot];
            if (bond != NO_BOND)
                *LIST_PUSH(refiner->arena, &refiner->seats) = (Seat){unit, bond, slot};
        }
}

static void seat_in_nodes(Refiner *refiner) {
    const Fabric *fabric = refiner->search->fabric;
    const int *gpus = refiner->search->placed->gpus;
    int first_meeting = (int)refiner->shapes.count, node_gpus = fabric->platform->gpus_per_node;
    for (int node = 0; node < fabric->node_count; node++)
        *LIST_PUSH(refiner->arena, &refiner->shapes) = 0;
    for (int unit = 0; unit < (int)refiner->folding->units.count; unit++) {
        Group members = refiner->folding->units.items[unit].members;
        for (int i = 0, last_node = -1; i < members.count; i++) {
            int gpu = gpus[members.ranks[i]];
            if (gpu / node_gpus != last_node)
                *LIST_PUSH(refiner->arena, &refiner->seats) =
                    (Seat){unit, first_meeting + gpu / node_gpus, gpu % node_gpus};
            last_node = gpu / node_gpus;
        }
    }
}

/* `meetings` is room for their colours. */
static void refine(Refiner *refiner, uint64_t *meetings) {
    const Seat *seats = refiner->seats.items, *end = seats + refiner->seats.count;
    uint64_t *colours = refiner->colours;
    for (size_t i = 0; i < refiner->shapes.count; i++)
        meetings[i] = refiner->shapes.items[i];
    for (const Seat *seat = seats; seat < end; seat++)
        meetings[seat->meeting] =
            random_mix(meetings[seat->meeting], colours[seat->unit] + (uint64_t)seat->role);
    for (const Seat *seat = seats; seat < end; seat++)
        colours[seat->unit] =
            random_mix(colours[seat->unit], meetings[seat->meeting] + (uint64_t)seat->role);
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
    Refiner refiner = {scratch, search, folding, .colours = ARENA_ARRAY(scratch, uint64_t, units)};
    int *classes = ARENA_ARRAY(scratch, int, units);
    for (size_t unit = 0; unit < units; unit++)
        refiner.colours[unit] = nature_of(search, &folding->units.items[unit]);
    size_t count = number_classes(&refiner, classes);
    if (count > most_classes)
        return NULL;
    seat_in_bonds(&refiner);
    if (search->fabric)
        seat_in_nodes(&refiner);
    uint64_t *meetings = ARENA_ARRAY(scratch, uint64_t, refiner.shapes.count);
    for (int round = 0; round < MOST_ROUNDS && count <= most_classes; round++) {
        refine(&refiner, meetings);
        size_t before = count;
        count = number_classes(&refiner, classes);
        if (count == before)
            return classes;
    }
    return NULL;
}
