#include "sim/network/epochs.h"

#include <assert.h>
#include <math.h>

#include "base/random.h"
#include "sim/collectives/communicator.h"
#include "sim/network/link_classes.h"
#include "sim/network/link_use.h"
#include "sim/network/transports/transport.h"
#include "sim/scenario/faults.h"

/* Every epoch routes afresh, so their number is limited by the fabric's size. */
enum { MOST_EPOCHS = 100000, MOST_CABLE_EPOCHS = 30000000 };

typedef struct {
    const Convoy *convoy;
    Route route;
    PickedPath *picked;
} Foreseen;

struct Epochs {
    Arena *arena;
    Events *events;
    const Setup *setup;
    Event *change;
    Faults *faults; /* NULL for a healthy fabric */
    bool faults_change;
    LinkTally *tally;
    bool fabric_mattered;

    Epoch present;
    Arena *present_arena;
    Router *healed_router; /* once every present fault that has an end has ended; made when asked */
    LinkLoads loads;

    LIST(Foreseen *) foreseen;
    Map foreseen_by_route;
    bool has_folded_links;
};

static Router *new_router(Arena *arena, const Epochs *epochs, bool lasting_only) {
    const Setup *setup = epochs->setup;
    RouterOptions options = {.seed = setup->seed, .non_blocking = setup->without_contention};
    if (epochs->faults)
        faults_describe(epochs->faults, arena, lasting_only, &options);
    return router_new(arena, setup->fabric, &options);
}

static NetworkOptions network_options(const Setup *setup) {
    NetworkOptions options = {.tuning = &setup->tuning,
                              .seed = setup->seed,
                              .watch_links = setup->watch_links,
                              .ask_for_lone_flows = setup->detail_rank};
    if (!setup->without_contention) {
        options.control = setup->fabric->platform->congestion_control;
        options.congestion = setup->scenario->congestion;
        options.background_load = setup->scenario->background_load;
    }
    return options;
}

static void open_epoch(Epochs *epochs) {
    Epoch *epoch = &epochs->present;
    Arena *arena = epochs->present_arena = arena_new();
    epochs->loads = (LinkLoads){.arena = arena};
    epochs->healed_router = NULL;
    epoch->number++;
    epoch->router =
        epochs->faults_change ? new_router(arena, epochs, false) : epoch->lasting_router;
    NetworkOptions options = network_options(epochs->setup);
    epoch->network = network_new(arena, epochs->events, epoch->router, &options);
    double next_s = epochs->faults_change ? faults_next_change_s(epochs->faults) : INFINITY;
    if (isfinite(next_s))
        events_schedule(epochs->events, epochs->change, next_s);
}

static void close_epoch(Epochs *epochs) {
    epochs->fabric_mattered |= network_fabric_mattered(epochs->present.network);
    if (epochs->setup->watch_links)
        link_tally_add(epochs->tally, epochs->present.network, epochs->present.router);
}

static void free_epoch(void *epochs) {
    arena_free(((Epochs *)epochs)->present_arena);
}

Epochs *epochs_new(Arena *arena, Events *events, const Setup *setup, Event *change, Error *err) {
    Epochs *epochs = ARENA_NEW(arena, Epochs);
    *epochs = (Epochs){arena, events, setup, .change = change};
    if (!setup->without_contention && !setup->without_faults &&
        !faults_new(arena, setup->scenario, setup->fabric, setup->seed, &epochs->faults, err))
        return NULL;
    epochs->faults_change = epochs->faults && faults_are_timed(epochs->faults, TIER_COUNT);
    epochs->present =
        (Epoch){.lasting_router = new_router(arena, epochs, true),
                .has_faults = epochs->faults != NULL,
                .ports_change = epochs->faults && faults_are_timed(epochs->faults, TIER_SCALE_UP)};
    epochs->tally = link_tally_new(arena, epochs->faults_change);
    open_epoch(epochs);
    arena_defer(arena, free_epoch, epochs);
    return epochs;
}

void epochs_advance(Epochs *epochs) {
    const Setup *setup = epochs->setup;
    double most = fmin(MOST_EPOCHS, MOST_CABLE_EPOCHS / (double)setup->fabric->cables.count);
    if (epochs->present.number > most) {
        Error err;
        error_write(&err, STATUS_BAD_INPUT, setup->scenario->source.file, "links",
                    "cables changed state %.0f times, the most for this fabric, before the job "
                    "ended; let fewer cables flap, or raise \"every\"",
                    most);
        events_fail(epochs->events, &err);
    }
    close_epoch(epochs);
    free_epoch(epochs);
    faults_advance(epochs->faults, epochs->events->now_s);
    open_epoch(epochs);
}

const Epoch *epochs_present(const Epochs *epochs) {
    return &epochs->present;
}

static bool load_links(const Convoy *convoy, const Route *route, Router *router, LinkLoads *loads,
                       int cut_gpus[2]) {
    link_loads_clear(loads);
    return convoy_route(convoy, route->kind, route->pattern, router, loads, cut_gpus);
}

typedef struct {
    const Convoy *convoy;
    Route route;
    Router *router;
} Traced;

static void trace_route(void *context, Turns *turns) {
    const Traced *traced = context;
    LinkLoads loads = {.arena = turns->arena, .turns = turns};
    int cut_gpus[2];
    load_links(traced->convoy, &traced->route, traced->router, &loads, cut_gpus);
}

/* Groups that move as one flow are still apart in two ways. Software holds each below the rate that
 * it could have alone, and each waits in the queues that the others keep. */
static void describe_one_group(Epochs *epochs, const Convoy *convoy, const Route *route) {
    Path *path = route->path;
    bool is_whole = convoy->others.count == 0 || path->ports_only;
    path->group_bytes_per_s = path->edge_bytes_per_s;
    for (Tier tier = 0; tier < TIER_COUNT; tier++)
        path->group_streams[tier] = is_whole ? INFINITY : 0;
    if (is_whole)
        return;
    Router *router = epochs->present.lasting_router;
    LinkLoads *loads = &epochs->loads;
    int cut_gpus[2];
    link_loads_clear(loads);
    collective_route(convoy->first, route->kind, route->pattern, router, loads, cut_gpus);
    path->group_bytes_per_s = network_edge_rate(epochs->present.network, router, loads);
    for (size_t i = 0; i < loads->links.count; i++) {
        int id = loads->links.items[i];
        float *most = &path->group_streams[router_link(router, id).tier];
        *most = fmaxf(*most, (float)loads->streams[id]);
    }
}

/* Over the epoch's loads. A stream of an all-to-all goes to every other domain, over a connection
 * to each. */
static void add_path(Epochs *epochs, const Convoy *convoy, Route *route,
                     void (*trace)(void *, Turns *), void *trace_context) {
    const Platform *platform = epochs->setup->fabric->platform;
    Path *path = route->path = network_add_path(epochs->present.network, &epochs->loads);
    path->round_trip_s = 2 * convoy->first->shape.longest_wire_s;
    describe_one_group(epochs, convoy, route);
    path->trace = trace;
    path->trace_context = trace_context;
    if (route->kind == COLLECTIVE_ALL_TO_ALL)
        path->connections_per_stream = fmax(1, convoy->first->shape.domains - 1);
    if (platform->routing == ROUTING_ECMP)
        path->connections_per_stream *= platform->queue_pairs;
}

static uint64_t route_key(const Convoy *convoy, const Route *route) {
    return random_mix((uintptr_t)convoy, convoy_route_number(route->kind, route->pattern));
}

bool epochs_route(Epochs *epochs, const Convoy *convoy, Route *route, int cut_gpus[2]) {
    if (epochs->has_folded_links) {
        const Foreseen *foreseen = map_get(&epochs->foreseen_by_route, route_key(convoy, route));
        assert(foreseen);
        picked_path_load(foreseen->picked, &epochs->loads);
        add_path(epochs, convoy, route, picked_path_trace, foreseen->picked);
        return true;
    }
    Traced traced = {convoy, *route, epochs->present.router};
    if (load_links(convoy, route, traced.router, &epochs->loads, cut_gpus)) {
        add_path(epochs, convoy, route, trace_route,
                 arena_copy(epochs->present_arena, &traced, 1, sizeof traced));
        return true;
    }
    route->path = NULL;
    if (!epochs->healed_router)
        epochs->healed_router = new_router(epochs->present_arena, epochs, true);
    return load_links(convoy, route, epochs->healed_router, &epochs->loads, cut_gpus);
}

void epochs_foresee(Epochs *epochs, const Convoy *convoy, Route route) {
    uint64_t key = route_key(convoy, &route);
    if (map_get(&epochs->foreseen_by_route, key))
        return;
    Foreseen *foreseen =
        arena_copy(epochs->arena, &(Foreseen){convoy, route, NULL}, 1, sizeof *foreseen);
    map_put(&epochs->foreseen_by_route, epochs->arena, key, foreseen);
    *LIST_PUSH(epochs->arena, &epochs->foreseen) = foreseen;
}

/* False when one has no path, which it reports itself when it starts. */
static bool route_foreseen(const Epochs *epochs, LinkClasses *classes) {
    for (size_t i = 0; i < epochs->foreseen.count; i++) {
        const Foreseen *foreseen = epochs->foreseen.items[i];
        int cut_gpus[2];
        if (!load_links(foreseen->convoy, &foreseen->route, epochs->present.router,
                        link_classes_open_path(classes), cut_gpus))
            return false;
        link_classes_close_path(classes);
    }
    return true;
}

void epochs_fold_links(Epochs *epochs, const int *port_owners) {
    Epoch *epoch = &epochs->present;
    NetworkOptions options = network_options(epochs->setup);
    const TransportModel *transport = transport_model(options.control);
    /* A flow alone has no victim to pause, and a report names the first few of links that tie. */
    ClassOptions wanted = {epoch->router, port_owners,
                           .with_turns =
                               transport && transport->pause_bytes && epochs->foreseen.count > 1,
                           .least_named = options.watch_links ? MOST_LINKS_LISTED : 0};
    Arena *scratch = arena_new();
    LinkClasses *classes = link_classes_new(scratch, &wanted);
    epochs->has_folded_links = route_foreseen(epochs, classes);
    if (epochs->has_folded_links) {
        PickedLinks picked = link_classes_pick(classes, epochs->present_arena);
        for (size_t i = 0; i < epochs->foreseen.count; i++)
            epochs->foreseen.items[i]->picked = &picked.paths[i];
        epoch->router = picked.router;
        link_tally_set_understudies(epochs->tally, picked.understudies);
        epoch->network =
            network_new(epochs->present_arena, epochs->events, epoch->router, &options);
    }
    arena_free(scratch);
}

void epochs_describe(Epochs *epochs, Arena *arena, Outcome *outcome) {
    close_epoch(epochs);
    outcome->fabric_mattered = epochs->fabric_mattered;
    if (epochs->setup->watch_links)
        link_tally_describe(epochs->tally, arena, outcome);
    if (epochs->faults)
        faults_mark(epochs->faults, arena, outcome);
}
