/* Pauses in a lossless network. The queue of a congested output lies in the buffers of the inputs
 * that feed it. An input that is full pauses its link, and all the flows on that link then wait in
 * one line, wherever they are bound: none is faster than those that cause the pause. Their queue
 * fills the inputs of the switch before, so a tree of paused links grows upstream.
 *
 * Trees follow from the fair rates alone, so they do not depend on the order of events. */
#pragma once

#include "sim/network/state.h"

typedef struct Pauses Pauses;

Pauses *pauses_new(Network *network);
/* The flow has started, or been given another fair rate. */
void pauses_notice(Pauses *pauses, const Flow *flow);
/* The flow has stopped. */
void pauses_release(Pauses *pauses, Flow *flow);
/* Grows again the trees that those changes touch, and repaces their flows. */
void pauses_settle(Pauses *pauses);
/* A hint that a tree may soon reach the link. */
void pauses_prefetch(const Pauses *pauses, int link);
