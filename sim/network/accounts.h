/* What each link of a network has carried, for whom, and when. Changes of rate are only noted as
 * they come. They are added up at the end, for the few links that a report needs, or for all links
 * when there are too many to keep. */
#pragma once

#include "sim/network/state.h"

typedef struct Accounts Accounts;

Accounts *accounts_new(Arena *arena, const Network *network);
/* Only when links are watched. */
void accounts_change_rate(Accounts *accounts, Track *track, double change_bytes_per_s);
