/* What engine.c sets up and streams.c runs. */
#pragma once

#include "sim/collectives/queueing.h"
#include "sim/engine/engine.h"

typedef enum {
    STREAM_IDLE, /* between tasks: done, or waiting for another stream */
    STREAM_RUNNABLE,
    STREAM_COMPUTING,
    STREAM_DELAYED,
    STREAM_QUEUED,  /* at the nodes that its next collective crosses */
    STREAM_MEETING, /* in a collective, or waiting for its peers to reach it */
    STREAM_FUSED,   /* running a whole task as one event */
    STREAM_ON_HOST, /* which has paused, or has not launched the whole task yet */
} StreamState;

typedef struct Unit Unit;

typedef struct Stream {
    Event event;
    Unit *unit;
    StreamState state;
    int index;
    int tasks_done;
    int round, segment;
    double since_s;    /* the present state */
    double left_s;     /* of the segment, at since_s, before any stretch */
    double stretch;    /* from overlapping collectives */
    double hidden_s;   /* of the next kernels, which ran beside the last collective */
    double launched_s; /* when the host has issued the whole task */
    struct Stream *next_waiter;
    TaskRun run;
} Stream;

struct Unit {
    Engine *engine;
    Crew *crew;
    FoldedUnit folded;
    UnitSpeed speed;
    const int **most_queued; /* by slot: see queued_s */
    Rounds *rounds;          /* NULL until it first tries to fuse */
    const Round *fused;      /* that its main stream is running, when it is fused */
    const Program *program;
    Stream *streams;
    int *awaited_tasks; /* by stream: that of another, while it is idle; NO_TASK for none */
    int stream_count, stream_capacity;
    int tasks_left;
    int overlapping; /* collectives of other streams that slow its kernels now */
    Cause overlap_cause;
    bool needs_retiming;
    bool owns_nodes; /* nothing but its driver's transfers can meet its traffic between them */
    int port_users;  /* transfers on its scale-up ports now, or on the NICs of nodes that it owns */
    double host_s;   /* when the host has issued all that it was given */
};

typedef struct {
    Event end;
    Channel *channel; /* NULL without a fabric */
    int unit_count, arrived;
    Stream *waiters; /* the latest first */
    double started_s;
} Bond;

struct Crew {
    CrewParts parts;
    Queueing *queueing;
    double launch_s, overlap_stretch;
    Unit *units;
    Bond *bonds;
};

struct Engine {
    Arena *arena;
    Events *events;
    const Setup *setup;
    Traffic *traffic;
    LIST(Unit *) units; /* of all crews; the first is NULL, for no unit */
    int *unit_of_gpu;
    LIST(Stream *) ready; /* streams that can go on at this instant */
    LIST(Unit *) units_done;
    LIST(Unit *) units_to_retime;
};

/* A transfer begins (+1) or ceases (-1) to use one of its ports. */
void unit_use_port(Unit *unit, int change);
/* Fires a Bond's `end`. */
void on_collective_end(Event *event);
