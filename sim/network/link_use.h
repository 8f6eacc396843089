/* What each link carried, gathered over the networks of a simulation's epochs. */
#pragma once

#include "sim/network/network.h"

enum { LINKS_KEPT_PER_TIER = 4 };

typedef struct LinkTally LinkTally;

/* With `has_epochs` several networks may be added, and their links are matched by name. Otherwise
 * there is one, which must last until it has been described. */
LinkTally *link_tally_new(Arena *arena, bool has_epochs);
void link_tally_add(LinkTally *tally, Network *network, const Router *router);

/* Fills the outcome's tiers and links. */
void link_tally_describe(LinkTally *tally, Arena *arena, Outcome *outcome);
