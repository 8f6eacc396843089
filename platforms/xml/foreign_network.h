/* The links and routes of a SimGrid file that prerun did not write, which only SimGrid knows. */
#pragma once

#include "base/map.h"
#include "platforms/fabric.h"

typedef struct {
    const char *name;
    int cable;          /* the two halves of a split-duplex link share one */
    double bytes_per_s; /* at the wire rate */
    double latency_s;
    bool shared; /* false when it limits each flow alone */
} ForeignLink;

struct ForeignNetwork {
    const size_t *hosts; /* by node: the bridge's number for it */
    int host_count;
    LIST(ForeignLink) links;
    Map numbers; /* from SimGrid's link to its index in `links` */
};

typedef LIST(int) ForeignRoute;

/* Bad input, in SimGrid's words: those of its exception, or the last before it aborted. */
bool foreign_network_refused(Arena *arena, const char *path, const char *why, Error *err);

/* Lists the links between two nodes in *route; false when the file neither gives nor implies a
 * route. */
bool foreign_network_route(const ForeignNetwork *network, int from_node, int to_node, Arena *arena,
                           ForeignRoute *route, double *latency_s);
