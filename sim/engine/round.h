/* One round of a block on a unit that has its ports to itself: how long each segment takes. A unit
 * runs the same few blocks over and over, so it remembers them. */
#pragma once

#include "sim/network/traffic.h"
#include "sim/pricing/segments.h"

typedef struct {
    double seconds;  /* from its start to the next one's */
    double hidden_s; /* what a collective hides of the kernels after it */
} TimedSegment;

/* Equal collectives of a round, by the first of them. */
typedef struct {
    size_t segment;
    int count;
    Channel *channel; /* NULL where it puts nothing on links */
} Repeat;

typedef struct {
    bool is_private; /* no other unit can observe it; the rest is unset otherwise */
    double factor;   /* on the kernels' times */
    LIST(TimedSegment) segments;
    LIST(Repeat) collectives;
    double seconds;
    double by_cause_s[CAUSE_PIPELINE_BUBBLE]; /* what is hidden counts under the kernels' cause */
    double exposed_s;                         /* of its collectives */
} Round;

enum { ROUNDS_KEPT = 6 };

/* Empty when zeroed. */
typedef struct {
    struct {
        const Block *block;
        unsigned revision;
    } keys[ROUNDS_KEPT]; /* apart, so that a search reads little */
    Round kept[ROUNDS_KEPT];
    size_t count; /* ever begun */
} Rounds;

/* NULL unless the block, as it is now, is remembered. */
Round *rounds_find(Rounds *rounds, const Block *block);
/* Takes the place of the oldest. The caller adds its segments in turn, until one is not private. */
Round *rounds_begin(Rounds *rounds, const Block *block);
/* `collective_s` is 0 for a segment that is no collective, and below 0 for one that others can
 * observe. `channel` is as in Repeat. */
void round_add(Round *round, Arena *arena, const PricedBlock *priced, double collective_s,
               Channel *channel);

/* Works out the rest for kernels that take `factor` times their price, and `stretch` times that
 * beside a collective. */
void round_time(Round *round, const PricedBlock *priced, double factor, double stretch);

/* How much of the kernels after a collective segment runs while it moves data for `moved_s`. */
double segment_hidden_s(const PricedBlock *priced, const Segment *segment, double moved_s,
                        double factor, double stretch);
