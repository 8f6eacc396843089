/* What the replicas of one pool have in common, and the requests that pass through them. */
#pragma once

#include <sys/queue.h>

#include "sim/graph/driver.h"
#include "workloads/serving/fleet/setup.h"
#include "workloads/serving/pass/iteration.h"

typedef struct Request {
    double generated; /* fractional under speculation, which yields its expected tokens */
    double last_token_s;
    double held_bytes; /* of the cache, apart from shared blocks */
    int prompt_tokens, output_tokens;
    int computed;   /* tokens that its prefill has behind it */
    int to_prefill; /* and still before it */
    int chunk;      /* those of them in the batch under way */
    int shared_blocks;
    int cruise_place;    /* counted from 1; 0 unless it cruises */
    double loaded_bytes; /* that must come from the host before its next chunk runs */
    int saved_tokens;    /* of its cache when it was last preempted, */
    double saved_at;     /* and the cache's clock then */
    const RequestShape *shape;
    STAILQ_ENTRY(Request) queue;
    TAILQ_ENTRY(Request) in_lane;
    double arrival_s;
    double ready_s; /* since when it has been in its present queue */
    double waited_s;
    double first_token_s;
} Request;

typedef enum { ROLE_BOTH, ROLE_PREFILL, ROLE_DECODE } Role;

/* How a replica, by its number in the pool, reports to the fleet. */
typedef struct Pool Pool;
typedef struct {
    void *fleet;
    void (*admitted)(const Pool *pool, int replica, Request *request);
    /* With its answer, or from a prefill pool with its first token. It still holds its cache. */
    void (*left)(const Pool *pool, int replica, Request *request);
    /* The earliest that a request not yet dealt could be ready at a replica. */
    double (*horizon_s)(const Pool *pool);
} Dispatcher;

/* Fixed once the session has started. */
struct Pool {
    Arena *arena;
    Session *session;
    const FleetSetup *setup;
    const ServingWorkload *workload;
    FleetTotals *totals;
    Dispatcher dispatcher;
    Role role;
    ServingLayout layout;
    const ServingMemory *memory;
    int count, first_rank;
    StagePlan *plans;  /* by stage */
    double token_gain; /* tokens that one decode iteration gives a request */
};

static inline int pool_first_rank(const Pool *pool, int replica) {
    return pool->first_rank + replica * layout_replica_gpus(pool->layout);
}
