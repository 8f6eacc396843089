/* Links that must fare alike: they have one capacity, the same paths load them equally, and like
 * links feed them. Given all the paths that a simulation will use, this picks a few links of each
 * class, and the network is shown only those. A flow over a million links then costs as much as one
 * over a dozen. */
#pragma once

#include "platforms/router.h"

typedef struct {
    Router *router;
    /* By GPU: links of a scale-up port are alike only where this is equal. */
    const int *port_owners;
    bool with_turns; /* pauses may travel from a link to those that feed it */
    int least_named; /* of each class that has as many, for reports to list */
} ClassOptions;

typedef struct LinkClasses LinkClasses;

/* What grows with the fabric goes in `scratch`, and is not needed after link_classes_pick. */
LinkClasses *link_classes_new(Arena *scratch, const ClassOptions *options);

/* Route a path into the loads that the first call gives, and then make the second. Paths are
 * numbered from 0. */
LinkLoads *link_classes_open_path(LinkClasses *classes);
void link_classes_close_path(LinkClasses *classes);

typedef struct {
    int link;
    float streams;
} PickedCrossing;

typedef struct {
    LIST(PickedCrossing) crossings;
    LIST(Turn) turns;
} PickedPath;

/* A link that the network is not shown, and that fares as the one shown does. */
typedef struct {
    int link, shown_link;
} Understudy;

/* The shown input of a shown link may be wired to another link of that class. This is the input of
 * its kind that is wired to the shown link itself. */
typedef struct {
    int link, shown_link, fed_link;
} WiredInput;

/* Links that only reports need. */
typedef struct {
    LIST(Understudy) alike;
    LIST(WiredInput) inputs;
} Understudies;

typedef struct {
    Router *router; /* it numbers the picked links, and routes nothing */
    PickedPath *paths;
    Understudies understudies;
} PickedLinks;

PickedLinks link_classes_pick(LinkClasses *classes, Arena *arena);

void picked_path_load(const PickedPath *path, LinkLoads *loads);
/* As a Path's `trace`, with a PickedPath for its context. */
void picked_path_trace(void *path, Turns *turns);
