/* The fabric through time: each change of its faults starts an epoch, with new routes and a new
 * network. */
#pragma once

#include "sim/collectives/convoy.h"
#include "sim/network/network.h"
#include "sim/setup.h"

typedef struct Epochs Epochs;

/* Schedules `change` for each time that an epoch is to end; it must call epochs_advance. NULL, as
 * bad input, when the scenario names cables that the fabric lacks. */
Epochs *epochs_new(Arena *arena, Events *events, const Setup *setup, Event *change, Error *err);
/* The network must have no flow on it. It is freed, and its paths with it. Fails the simulation
 * after too many epochs. */
void epochs_advance(Epochs *epochs);

typedef struct {
    int number; /* from 1 */
    Network *network;
    Router *router;
    /* The same in every epoch. */
    Router *lasting_router; /* with only the faults that hold throughout */
    bool has_faults;
    bool ports_change; /* a fault on a scale-up link begins or ends during the run */
} Epoch;

/* It follows epochs_advance. */
const Epoch *epochs_present(const Epochs *epochs);

typedef struct {
    CollectiveKind kind;
    int pattern;
    Path *path; /* NULL while faults leave none */
} Route;

/* Sets the path on which the convoy moves in this epoch. False when no epoch will have one;
 * cut_gpus then has the two ends. */
bool epochs_route(Epochs *epochs, const Convoy *convoy, Route *route, int cut_gpus[2]);

/* For a fabric with no faults, before the first route. The second call replaces the present network
 * by one of few links (link_classes.h), on which only foreseen routes can be asked for. */
void epochs_foresee(Epochs *epochs, const Convoy *convoy, Route route);
void epochs_fold_links(Epochs *epochs, const int *port_owners);

/* Ends the last epoch, and fills the outcome's part about links and faults. */
void epochs_describe(Epochs *epochs, Arena *arena, Outcome *outcome);
