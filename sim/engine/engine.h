/* Runs programs on units. */
#pragma once

#include "sim/engine/deadlock.h"
#include "sim/engine/tally.h"
#include "sim/network/traffic.h"

typedef struct Engine Engine;
typedef struct Crew Crew; /* the units of one job */

/* All of these must outlive the crew. */
typedef struct {
    const PlacedJob *placed;
    const Folding *folding;
    const Speeds *speeds;
    PriceList *prices;
    Tally *tally;
    /* A unit's program has ended, and no stream is left that can go on at this instant. */
    void (*on_done)(void *context, int unit);
    void *context;
} CrewParts;

/* `traffic` is NULL without a fabric. */
Engine *engine_new(Arena *arena, Events *events, const Setup *setup, Traffic *traffic);
/* A number for the unit on each GPU, among those of all crews. Needs a fabric. */
const int *engine_units_by_gpu(const Engine *engine);
/* Does all that takes no time. Call it after every event. */
void engine_finish_instant(Engine *engine);

Crew *crew_new(Engine *engine, CrewParts parts);
/* NULL without a fabric. */
Channel *crew_channel(const Crew *crew, int bond);
/* A transfer of the job's driver begins (+1) or ceases (-1) to have an end at that rank. */
void crew_note_transfer(Crew *crew, int rank, int change);
/* The unit must be idle. */
void crew_start(Crew *crew, int unit, const Program *program);
/* Its streams that have tasks left, unit by unit. */
Waits crew_waits(const Crew *crew, Arena *arena);
