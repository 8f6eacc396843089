#include "sim/engine/round.h"

#include <math.h>
#include <string.h>

Round *rounds_find(Rounds *rounds, const Block *block) {
    for (size_t i = 0; i < ROUNDS_KEPT; i++)
        if (rounds->keys[i].block == block && rounds->keys[i].revision == block->revision)
            return &rounds->kept[i];
    return NULL;
}

Round *rounds_begin(Rounds *rounds, const Block *block) {
    size_t place = rounds->count++ % ROUNDS_KEPT;
    rounds->keys[place].block = block;
    rounds->keys[place].revision = block->revision;
    Round *round = &rounds->kept[place];
    round->factor = NAN;
    round->is_private = true;
    round->segments.count = round->collectives.count = 0;
    return round;
}

static bool are_equal(const Segment *a, const Segment *b) {
    const Collective *left = a->collective, *right = b->collective;
    return a->cause == b->cause && left->kind == right->kind && left->slot == right->slot &&
           left->bytes == right->bytes && left->algorithm == right->algorithm &&
           left->recorded_s == right->recorded_s;
}

void round_add(Round *round, Arena *arena, const PricedBlock *priced, double collective_s,
               Channel *channel) {
    enum { MOST_COMPARED = 8 };
    const Segment *segments = priced->segments.items;
    size_t added = round->segments.count;
    *LIST_PUSH(arena, &round->segments) = (TimedSegment){collective_s, 0};
    round->is_private = collective_s >= 0;
    if (!segments[added].collective)
        return;
    for (size_t i = 0; i < round->collectives.count && i < MOST_COMPARED; i++)
        if (are_equal(&segments[round->collectives.items[i].segment], &segments[added])) {
            round->collectives.items[i].count++;
            return;
        }
    *LIST_PUSH(arena, &round->collectives) = (Repeat){added, 1, channel};
}

double segment_hidden_s(const PricedBlock *priced, const Segment *segment, double moved_s,
                        double factor, double stretch) {
    if (segment + 1 == priced->segments.items + priced->segments.count || !segment[1].overlapped)
        return 0;
    return fmin(segment[1].seconds * factor, moved_s / stretch);
}

void round_time(Round *round, const PricedBlock *priced, double factor, double stretch) {
    if (round->factor == factor)
        return;
    round->factor = factor;
    round->seconds = round->exposed_s = 0;
    memset(round->by_cause_s, 0, sizeof round->by_cause_s);
    double hidden_s = 0;
    for (size_t i = 0; i < priced->segments.count; i++) {
        const Segment *segment = &priced->segments.items[i];
        TimedSegment *timed = &round->segments.items[i];
        if (segment->kind == OP_COLLECTIVE) {
            timed->hidden_s = segment_hidden_s(priced, segment, timed->seconds, factor, stretch);
            round->exposed_s += timed->seconds - timed->hidden_s;
        } else {
            timed->seconds =
                segment->kind == OP_DELAY ? segment->seconds : segment->seconds * factor - hidden_s;
        }
        round->by_cause_s[segment->cause] += timed->seconds + hidden_s - timed->hidden_s;
        round->seconds += timed->seconds;
        hidden_s = timed->hidden_s;
    }
}
