/* Which inputs of a switch hold the queue of one of its outputs, and how they share that output. */
#pragma once

#include "sim/network/state.h"

typedef struct Inputs Inputs;

/* Sums over the streams that come in by one link and wait for the output. */
typedef struct {
    int link;
    size_t flow_count;
    int alike; /* other inputs that it stands for */
    double streams;
    double queued_bytes; /* what they would queue here if there were room */
    double unsent_bytes; /* what has yet to get past this input */
    double fastest_bytes_per_s;
} Input;

/* It lasts until the next call. */
typedef struct {
    const Input *inputs;
    size_t input_count;
    double port_bytes;   /* what each of their ports holds before it is paused */
    double stream_bytes; /* the most that the senders let one stream queue */
} Backlog;

Inputs *inputs_new(Network *network);
/* A hint that a tree is about to grow upstream of the link. */
void inputs_prefetch(Inputs *inputs, int link);

/* False unless the link is full and holds back flows whose senders could go faster. Where ports
 * share it other than flows would, those flows get their `port_share`. */
bool inputs_of_congested(Inputs *inputs, int link, Backlog *out);
/* The same further upstream, for a link that is paused down to this rate for each stream. */
void inputs_of_paused(Inputs *inputs, int link, double bytes_per_s, double absorbed_bytes,
                      Backlog *backlog);
