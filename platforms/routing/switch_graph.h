/* Shortest paths between switches. Twins, which are switches with the same neighbours, share their
 * tables, so a Clos of any size needs one table a pod. Switches are named by their vertices. */
#pragma once

#include "platforms/fabric.h"

enum { UNREACHABLE = 0 };

/* One of a hop's parallel cables. */
typedef struct {
    int hop;
    int lane;
    int peer;
} Lane;

typedef struct {
    const Lane *items;
    int count;
} Lanes;

/* The way to a leaf, or to any twin of it. */
typedef struct {
    int site;
    int *hops;         /* by class of twins; UNREACHABLE where there is no path */
    double *latency_s; /* by class of twins */
    Lanes *next;       /* by switch, once asked for */
} Destination;

typedef struct {
    Arena *arena;
    const Fabric *fabric;
    const int *cut_count;       /* NULL for none */
    int *twin_class;            /* by switch */
    LIST(int) class_switches;   /* one of each class */
    Destination **destinations; /* by class, once asked for */
} SwitchGraph;

SwitchGraph *switch_graph_new(Arena *arena, const Fabric *fabric, const int *cut_count);

static inline int live_cables(const Fabric *fabric, const int *cut_count, int cable) {
    int live = fabric_cable(fabric, cable).count - (cut_count ? cut_count[cable] : 0);
    return live > 0 ? live : 0;
}

static inline int twin_class_of(const SwitchGraph *graph, int vertex) {
    return graph->twin_class[vertex - graph->fabric->first_switch];
}

Destination *switch_graph_destination(SwitchGraph *graph, int leaf);

/* From any switch but the destination itself. */
static inline int switch_graph_hops(const SwitchGraph *graph, const Destination *destination,
                                    int from) {
    return destination->hops[twin_class_of(graph, from)];
}

/* The live cables that lead one hop nearer, from a switch two or more hops away. */
Lanes switch_graph_next(SwitchGraph *graph, Destination *destination, int from);
