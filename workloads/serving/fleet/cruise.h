/* The requests of a batch that only decode, and that each iteration treats alike. They are kept as
 * sums, so that an iteration costs the same to simulate however many they are. While a request
 * cruises, its tokens and its cache are not kept up in the Request. */
#pragma once

#include "workloads/serving/fleet/cache.h"

typedef struct {
    Request *request;
    double joined_at, ends_at; /* on the cruise's clock */
    bool within_window;
} Cruiser;

/* Empty when all but its pool and cache are zeroed. */
typedef struct {
    const Pool *pool;
    Cache *cache;
    LIST(Cruiser) heap;  /* the first to end comes first */
    double clock;        /* in tokens that each has been given */
    double last_token_s; /* of them all */
    double inverse_outputs;
    /* Those past the sliding window, and those within it. Their tokens are as of clock 0. */
    struct {
        double count, tokens;
    } parts[2];
} Cruise;

/* Takes a request that has its pages, and that had its last token when the others did. False if it
 * has yet to pass the sliding window. */
bool cruise_join(Cruise *cruise, Request *request);
/* Brings the Request up to date. */
void cruise_leave(Cruise *cruise, Request *request);

/* The request with the fewest tokens left, and how many those are; NULL and INFINITY for none. */
Request *cruise_first(const Cruise *cruise);
double cruise_fewest_left(const Cruise *cruise);

/* A batch of them alone. */
Batch cruise_batch(const Cruise *cruise);
/* Gives each of them that many tokens, fewer than any has left, and pages for those. */
void cruise_advance(Cruise *cruise, double tokens, double now_s);
