/* What topologies and importers build a Fabric with. Nodes are wired first, then the network. */
#pragma once

#include "base/map.h"
#include "platforms/fabric.h"

typedef struct FabricWiring {
    Arena *arena;
    Fabric *fabric;
    const Platform *platform;
    int ports; /* of every switch */
    /* The nodes to wire: all of them, or one site's. */
    int first_node, node_count;
    int site;
    LIST(int) top; /* that site's top tier of switches, where links to other sites start */
    int numbered[VERTEX_GATEWAY + 1]; /* switches named so far, by kind */
    Map merged;                       /* the cables of wiring_merge, by their ends */
} Wiring;

static inline int divide_up(int count, int divisor) {
    return (count + divisor - 1) / divisor;
}

/* `prefix`, `word` and `number` run together, as in node3.gpu5; a negative number is left out. */
const char *wiring_name(Wiring *wiring, const char *prefix, const char *word, int number);

int wiring_add_vertex(Wiring *wiring, VertexKind kind, int node, const char *name);
/* A NULL name numbers it: leaf0, leaf1 and so on. */
int wiring_add_switch(Wiring *wiring, VertexKind kind, const char *name);

/* `count` network cables at the platform's rate and latency, for the caller to adjust and add. */
Cable wiring_network_cable(const Wiring *wiring, Tier tier, int lower, int upper, int count);
/* Adds a cable between two vertices that have none yet. */
void wiring_add(Wiring *wiring, Cable cable);
/* The same where they may have one from an earlier call: it grows, at their mean rate. */
void wiring_merge(Wiring *wiring, Cable cable);
/* Cables a node's NIC to a leaf. */
void wiring_attach(Wiring *wiring, int node, int nic, int leaf);

/* Lists every vertex's ports, once all the cables are there. */
void wiring_finish(Wiring *wiring);
