/* Accounts of the time that the job's transfers lose, by the congested link that is to blame. */
#pragma once

#include "sim/network/state.h"

typedef struct Delays Delays;

Delays *delays_new(Arena *arena);
/* Books the time since the flow's since_s, and notes what slows it at its new rate. */
void delays_change_rate(Delays *delays, Flow *flow, double bytes_per_s);
/* Finds the links that hold back the flows whose rates have changed. Rates must be settled. */
void delays_settle(Delays *delays);
/* Where the pauses of several congested links hold a flow to one rate, note each of them, once it
 * has that rate. */
void delays_forget_pauses(const Flow *flow);
void delays_note_pause(Delays *delays, const Flow *flow, int root, int paused_link);
/* The flow meets a queue this long. Call it before that enters its `queued_s`. */
void delays_note_queue(Delays *delays, const Flow *flow, int link, double seconds);
/* Charges the wait of its last byte to the links with the longest queue. */
void delays_add_queueing(Delays *delays, Flow *flow, double seconds);
/* Fills the part of a link's use that tells of delays. */
void delays_describe(const Delays *delays, int link, LinkUse *use);
