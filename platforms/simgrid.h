/* The bridge to SimGrid, whose engine is one per process. It aborts on a bad file, so call it only
 * in a process whose death can be reported, and on XML that was checked. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SIMGRID_PROLOGUE                                                                           \
    "<?xml version=\"1.0\"?>\n<!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">\n"

typedef struct SimgridLink SimgridLink;

/* Loads a platform from XML text. On failure, *why lives until the process ends. */
bool simgrid_load(const char *xml, size_t length, const char **why);

/* The loaded platform's hosts, sorted by name. */
size_t simgrid_host_count(void);
const char *simgrid_host_name(size_t host);

/* SimGrid's own route between two hosts; the list lives until the next call. False when there is
 * none. */
bool simgrid_route(size_t from_host, size_t to_host, SimgridLink *const **links, size_t *count,
                   double *latency_s);

/* The loaded platform's links, sorted by name; the list lives until the next call or route. */
SimgridLink *const *simgrid_links(size_t *count);

const char *simgrid_link_name(const SimgridLink *link);
double simgrid_link_bytes_per_s(const SimgridLink *link);
double simgrid_link_latency_s(const SimgridLink *link);
/* A FATPIPE link limits each flow alone instead of being shared. */
bool simgrid_link_is_shared(const SimgridLink *link);

typedef struct {
    int flow; /* numbered from 0 in each question */
    double streams;
} SimgridTerm;

/* On one link, the sum over the terms of streams x the flow's rate is at most bytes_per_s. No flow
 * has two terms. */
typedef struct {
    double bytes_per_s;
    const SimgridTerm *terms;
    size_t term_count;
} SimgridLoad;

/* Has SimGrid's max-min solver share these links among these flows, none of which gets more than
 * its limit. It needs no platform. */
void simgrid_share(const SimgridLoad *loads, size_t load_count, const double *limits,
                   size_t flow_count, double *rates);

#ifdef __cplusplus
}
#endif
