/* Sets up the units of each job, with their channels and the ports that they watch. */
#include "sim/engine/state.h"

static void on_port(void *context, int gpu, int change) {
    const Engine *engine = context;
    Unit *unit = engine->units.items[engine->unit_of_gpu[gpu]];
    if (unit)
        unit_use_port(unit, change);
}

void crew_note_transfer(Crew *crew, int rank, int change) {
    Unit *unit = &crew->units[crew->parts.folding->unit_of_rank[rank]];
    if (unit->owns_nodes)
        unit_use_port(unit, change);
}

Engine *engine_new(Arena *arena, Events *events, const Setup *setup, Traffic *traffic) {
    Engine *engine = ARENA_NEW(arena, Engine);
    *engine = (Engine){.arena = arena, .events = events, .setup = setup, .traffic = traffic};
    *LIST_PUSH(arena, &engine->units) = NULL;
    if (traffic) {
        engine->unit_of_gpu = ARENA_ARRAY(arena, int, setup->fabric->gpu_count);
        traffic_watch_ports(traffic, on_port, engine);
    }
    return engine;
}

const int *engine_units_by_gpu(const Engine *engine) {
    return engine->unit_of_gpu;
}

/* Whether traffic between nodes meets no other but at its ends, and waits for nothing else. */
static bool fabric_is_clear(const Engine *engine) {
    const Setup *setup = engine->setup;
    const Platform *platform = setup_platform(setup);
    if (!platform || platform->network_import || platform->sites > 1 || platform->links.bare ||
        setup->scenario->congestion.queueing_delay_s > 0 || !platform->topology->non_blocking)
        return false;
    return setup->without_contention ||
           (traffic_is_even(engine->traffic) && !scenario_loads_network(setup->scenario) &&
            setup->neighbour_count == 0 && setup->scenario->background_load == 0 &&
            platform->oversubscription <= 1 && platform->pod_oversubscription <= 1);
}

/* Whole ones, in more than one domain. */
static bool fills_nodes(const Platform *platform, const int *gpus, Group members) {
    int node_gpus = platform->gpus_per_node, first = gpus[members.ranks[0]];
    bool spans = false;
    for (int i = 0; i < members.count; i++) {
        int gpu = gpus[members.ranks[i]];
        if (gpu / node_gpus != gpus[members.ranks[i - i % node_gpus]] / node_gpus)
            return false;
        spans |= platform_domain_start(platform, gpu) != platform_domain_start(platform, first);
    }
    return spans && members.count % node_gpus == 0;
}

/* A driver tells of its transfers, so its units can fuse collectives that cross nodes. */
static void give_nodes_to_units(const Engine *engine, Crew *crew) {
    const PlacedJob *placed = crew->parts.placed;
    if (!placed->job->driver || !fabric_is_clear(engine))
        return;
    for (Unit *unit = crew->units; unit < crew->units + crew->parts.folding->units.count; unit++) {
        unit->owns_nodes =
            fills_nodes(setup_platform(engine->setup), placed->gpus, unit->folded.members);
        for (int slot = 0; unit->owns_nodes && slot < placed->job->slot_count; slot++)
            if (unit->folded.bonds[slot] != NO_BOND)
                channel_own_nodes(crew->bonds[unit->folded.bonds[slot]].channel);
    }
}

Crew *crew_new(Engine *engine, CrewParts parts) {
    Arena *arena = engine->arena;
    const Setup *setup = engine->setup;
    const Job *job = parts.placed->job;
    const int *gpus = parts.placed->gpus;
    Crew *crew = ARENA_NEW(arena, Crew);
    *crew = (Crew){.parts = parts,
                   .queueing = queueing_new(arena, setup->fabric, &setup->tuning, job, gpus),
                   .launch_s = job->launch_s * setup->tuning.host_time,
                   .overlap_stretch = 1 + job->overlap_slowdown * setup->tuning.overlap_slowdown,
                   .units = ARENA_ARRAY(arena, Unit, parts.folding->units.count),
                   .bonds = ARENA_ARRAY(arena, Bond, parts.folding->bond_count)};
    int first_unit = (int)engine->units.count;
    for (size_t i = 0; i < parts.folding->units.count; i++) {
        *LIST_PUSH(arena, &engine->units) = &crew->units[i];
        FoldedUnit folded = parts.folding->units.items[i];
        crew->units[i] = (Unit){engine, crew, folded,
                                .speed = unit_speed_new(arena, parts.speeds, folded.members),
                                .most_queued = ARENA_ARRAY(arena, const int *, job->slot_count)};
    }
    for (int rank = 0; engine->traffic && rank < job->rank_count; rank++)
        if (!engine->unit_of_gpu[gpus[rank]])
            engine->unit_of_gpu[gpus[rank]] = first_unit + parts.folding->unit_of_rank[rank];
    for (size_t i = 0; i < parts.folding->bond_count; i++) {
        const FoldedBond *folded = &parts.folding->bonds[i];
        crew->bonds[i] = (Bond){.end.fire = on_collective_end, .unit_count = folded->unit_count};
        if (engine->traffic)
            crew->bonds[i].channel =
                channel_new(engine->traffic, parts.placed, folded->groups.items,
                            (int)folded->groups.count, false);
    }
    give_nodes_to_units(engine, crew);
    return crew;
}

Channel *crew_channel(const Crew *crew, int bond) {
    return crew->bonds[bond].channel;
}
