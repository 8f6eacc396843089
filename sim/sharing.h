/* Has SimGrid share crowded links among their flows, and keeps each question small:
 * - a link with room for all its flows at their own rates can hold none back, and is left out;
 * - flows that no chain of crowded links joins are solved apart;
 * - of links that carry the same flows in the same proportions, only the tightest counts;
 * - the answer to a question that was asked before is remembered. */
#pragma once

#include "sim/network.h"

Sharing *sharing_new(Network *network);

/* Sets the rate of every flow that these links can affect. */
void sharing_settle(Sharing *sharing, const int *links, size_t link_count);

/* SimGrid's rate for one flow on all the links of a path, at most path->bytes_per_s. */
double sharing_rate_alone(Sharing *sharing, const Path *path);
