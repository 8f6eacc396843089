#include "sim/simulate.h"

#include <math.h>

#include "base/map.h"
#include "base/random.h"
#include "sim/engine/foresight.h"
#include "sim/graph/driver.h"

typedef struct {
    Arena *arena;
    const Setup *setup;
    Events events;
    Traffic *traffic; /* NULL without a fabric */
    Engine *engine;
    LIST(Session *) sessions;
} Simulation;

/* Pairs of ranks that a driver's transfers go between. */
typedef struct {
    Channel *channel;
    const Group *pairs;
    int count;
} Conduit;

/* A driver's timer, or the end of its transfer. */
typedef struct Signal {
    Event event;
    Session *session;
    uint64_t tag;
    const Conduit *conduit; /* NULL for a timer */
    struct Signal *next_free;
} Signal;

/* What a driver's session_run asked of a unit. */
typedef struct {
    int given_to_rank, units_awaited;
} Errand;

struct Session {
    Simulation *simulation;
    const PlacedJob *placed;
    bool is_main;
    Speeds speeds;
    Folding folding;
    Tally *tally;
    Crew *crew;
    Event start;
    double started_s; /* a neighbour's present step */
    Errand *errands;  /* by unit */
    int units_running, signals_pending;
    Signal *free_signals;
    Map conduits; /* by their ranks */
};

static void run_unit(Session *session, int unit, const Program *program) {
    session->units_running++;
    crew_start(session->crew, unit, program);
}

static void on_start(Event *event) {
    Session *session = OWNER_OF(event, Session, start);
    const Job *job = session->placed->job;
    session->started_s = session_now_s(session);
    if (job->driver)
        job->driver->start(job->driver->state, session);
    for (int unit = 0; !job->driver && unit < (int)session->folding.units.count; unit++) {
        const Program *program = job->programs[session->folding.units.items[unit].members.ranks[0]];
        if (program)
            run_unit(session, unit, program);
    }
}

static void on_unit_done(void *context, int unit) {
    Session *session = context;
    const Driver *driver = session->placed->job->driver;
    session->units_running--;
    if (driver) {
        int rank = session->errands[unit].given_to_rank;
        if (--session->errands[session->folding.unit_of_rank[rank]].units_awaited == 0)
            driver->on_done(driver->state, session, rank);
    } else if (!session->is_main && session->units_running == 0) {
        /* A neighbour repeats its step, though not so often that it stalls the simulation. */
        events_schedule(&session->simulation->events, &session->start,
                        fmax(session_now_s(session), session->started_s + 1e-3));
    }
}

/* `outcome` is NULL for a neighbour, whose devices the scenario leaves alone. */
static Session *open_session(Simulation *simulation, const PlacedJob *placed, Arena *outcome_arena,
                             Outcome *outcome) {
    Arena *arena = simulation->arena;
    const Setup *setup = simulation->setup;
    const Platform *platform = setup_platform(setup);
    bool is_main = outcome != NULL, is_nominal = is_main && setup->without_stragglers;
    Session *session = ARENA_NEW(arena, Session);
    *session = (Session){.simulation = simulation,
                         .placed = placed,
                         .is_main = is_main,
                         .start.fire = on_start,
                         .speeds = speeds_new(arena, placed->job, is_main ? setup->scenario : NULL,
                                              is_nominal, platform ? platform->gpus_per_node : 8,
                                              setup->seed)};
    session->folding = fold_job(arena, setup, placed, &session->speeds,
                                !simulation->traffic || traffic_is_even(simulation->traffic));
    const Folding *folding = &session->folding;
    PriceList *prices =
        price_list_new(arena, (Pricing){.platform = platform,
                                        .tuning = &setup->tuning,
                                        .power_cap_w = is_main ? setup->scenario->power_cap_w : 0,
                                        .only_device = is_nominal ? folding->fastest_device : -1});
    session->errands = ARENA_ARRAY(arena, Errand, folding->units.count);
    session->tally =
        tally_new(arena, setup, &session->speeds, folding, prices, outcome_arena, outcome);
    session->crew =
        crew_new(simulation->engine, (CrewParts){placed, folding, &session->speeds, prices,
                                                 session->tally, on_unit_done, session});
    *LIST_PUSH(arena, &simulation->sessions) = session;
    return session;
}

/* Links fare alike where ranks do, so they are looked for only when units are this wide. */
enum { LEAST_RANKS_PER_UNIT = 4 };

static bool may_fold_links(const Simulation *simulation) {
    const Platform *platform = setup_platform(simulation->setup);
    if (!platform || platform->network_import || !traffic_is_even(simulation->traffic))
        return false;
    for (size_t i = 0; i < simulation->sessions.count; i++)
        if (simulation->sessions.items[i]->placed->job->driver)
            return false;
    const Session *job = simulation->sessions.items[0];
    return (size_t)job->placed->job->rank_count >= LEAST_RANKS_PER_UNIT * job->folding.units.count;
}

static void fold_links(const Simulation *simulation) {
    for (size_t i = 0; i < simulation->sessions.count; i++) {
        const Session *session = simulation->sessions.items[i];
        foresee_collectives(session->placed->job, &session->folding, session->crew);
    }
    traffic_fold_links(simulation->traffic, engine_units_by_gpu(simulation->engine));
}

static bool is_over(const Session *job) {
    return job->simulation->events.stopped || job->units_running + job->signals_pending == 0;
}

/* With no event left, the job is stuck whatever its streams say. */
static bool check_progress(const Session *job, bool has_events, Error *err) {
    Arena *scratch = arena_new();
    Waits waits = crew_waits(job->crew, scratch);
    bool moves = has_events && (job->signals_pending > 0 || !is_deadlock(waits));
    if (!moves)
        explain_deadlock(scratch, job->placed->job, &job->folding, waits, session_now_s(job), err);
    arena_free(scratch);
    return moves;
}

static double work_of(const Events *events, uint64_t fired) {
    enum { LINKS_PER_EVENT = 100 };
    return (double)(fired + events->shares_found) + (double)events->links_crossed / LINKS_PER_EVENT;
}

static bool run(Simulation *simulation, Session *job, Error *err) {
    Events *events = &simulation->events;
    Work *work = simulation->setup->work ? simulation->setup->work : &(Work){0};
    double work_before = work->done;
    on_start(&job->start);
    engine_finish_instant(simulation->engine);
    for (uint64_t fired = 1, check_at = 1 << 16; !is_over(job); fired++) {
        if (simulation->traffic && !events_due_now(events))
            traffic_settle(simulation->traffic);
        work->done = work_before + work_of(events, fired);
        if (work->most > 0 && work->done > work->most)
            return CANNOT_RUN(err, WORK_SPENT);
        if (!events_fire_next(events))
            return check_progress(job, false, err);
        engine_finish_instant(simulation->engine);
        /* Neighbours and flapping links never run out of events, so a deadlock is looked for too.
         */
        if (fired == check_at) {
            check_at *= 2;
            if (!is_over(job) && !check_progress(job, true, err))
                return false;
        }
    }
    if (!events->failed && !isfinite(events->now_s))
        return CANNOT_RUN(err, "the step never ends: check the rates of devices and links");
    return !events->failed;
}

static bool simulate_in(Arena *scratch, Arena *arena, const Setup *setup, Outcome *out,
                        Error *err) {
    Simulation simulation = {scratch, setup, .events = {.arena = scratch, .err = err}};
    if (setup->fabric && !traffic_new(scratch, &simulation.events, setup, &simulation.traffic, err))
        return false;
    simulation.engine = engine_new(scratch, &simulation.events, setup, simulation.traffic);
    Session *job = open_session(&simulation, &setup->main, arena, out);
    for (size_t i = 0; i < setup->neighbour_count && !setup->without_contention; i++) {
        Session *neighbour = open_session(&simulation, &setup->neighbours[i], NULL, NULL);
        events_schedule(&simulation.events, &neighbour->start, setup->neighbours[i].start_s);
    }
    if (may_fold_links(&simulation))
        fold_links(&simulation);
    if (!run(&simulation, job, err))
        return false;
    tally_close(job->tally, simulation.events.now_s);
    if (simulation.traffic)
        traffic_describe(simulation.traffic, arena, out);
    return true;
}

bool simulate(Arena *arena, const Setup *setup, Outcome *out, Error *err) {
    Arena *scratch = arena_new();
    *out = (Outcome){0};
    bool finished = simulate_in(scratch, arena, setup, out, err);
    arena_free(scratch);
    return finished;
}

/* What a driver may ask: see sim/graph/driver.h. */

double session_now_s(const Session *session) {
    return session->simulation->events.now_s;
}

void session_run(Session *session, int rank, const Program *program) {
    const Job *job = session->placed->job;
    const int *unit_of_rank = session->folding.unit_of_rank;
    bool is_folded = session->folding.units.items[unit_of_rank[rank]].members.count > 1;
    int id = job->lockstep_slot >= 0 ? job_group_of(job, rank, job->lockstep_slot) : -1;
    Group group = id >= 0 && !is_folded ? job->groups.items[id] : (Group){&rank, 1};
    session->errands[unit_of_rank[rank]].units_awaited = group.count;
    for (int i = 0; i < group.count; i++) {
        session->errands[unit_of_rank[group.ranks[i]]].given_to_rank = rank;
        run_unit(session, unit_of_rank[group.ranks[i]], program);
    }
}

static void note_transfer(const Session *session, const Conduit *conduit, int change) {
    for (int i = 0; conduit && i < conduit->count; i++)
        for (int end = 0; end < 2; end++)
            crew_note_transfer(session->crew, conduit->pairs[i].ranks[end], change);
}

static void on_signal(Event *event) {
    Signal *signal = OWNER_OF(event, Signal, event);
    Session *session = signal->session;
    const Driver *driver = session->placed->job->driver;
    note_transfer(session, signal->conduit, -1);
    signal->next_free = session->free_signals;
    session->free_signals = signal;
    session->signals_pending--;
    driver->on_signal(driver->state, session, signal->tag);
}

static Event *new_signal(Session *session, uint64_t tag, const Conduit *conduit) {
    Signal *signal = session->free_signals;
    if (signal)
        session->free_signals = signal->next_free;
    else
        signal = ARENA_NEW(session->simulation->arena, Signal);
    *signal = (Signal){.event.fire = on_signal, .session = session, .tag = tag, .conduit = conduit};
    session->signals_pending++;
    return &signal->event;
}

void session_set_timer(Session *session, double at_s, uint64_t tag) {
    events_schedule(&session->simulation->events, new_signal(session, tag, NULL),
                    fmax(at_s, session_now_s(session)));
}

void session_transfer(Session *session, const int *from_ranks, const int *to_ranks, int count,
                      double bytes, uint64_t tag) {
    Arena *arena = session->simulation->arena;
    size_t length = (size_t)count * sizeof(int);
    uint64_t key = random_mix_bytes(random_mix_bytes(0, from_ranks, length), to_ranks, length);
    Conduit *conduit = map_get(&session->conduits, key);
    if (!conduit) {
        Group *pairs = ARENA_ARRAY(arena, Group, count);
        for (int i = 0; i < count; i++)
            pairs[i] =
                (Group){arena_copy(arena, (int[]){from_ranks[i], to_ranks[i]}, 2, sizeof(int)), 2};
        Channel *channel = channel_new(session->simulation->traffic, session->placed, pairs, count,
                                       !session->is_main);
        conduit = arena_copy(arena, &(Conduit){channel, pairs, count}, 1, sizeof *conduit);
        map_put(&session->conduits, arena, key, conduit);
    }
    note_transfer(session, conduit, +1);
    channel_start(conduit->channel, &(Collective){.kind = COLLECTIVE_SEND, .bytes = bytes},
                  CAUSE_COMMUNICATION, 0, new_signal(session, tag, conduit));
}

void session_stop(Session *session) {
    session->simulation->events.stopped |= session->is_main;
}
