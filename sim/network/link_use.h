/* What each link carried, gathered over the networks of a simulation's epochs. */
#pragma once

#include "sim/network/link_classes.h"
#include "sim/network/network.h"

/* Of the congested ones, or of one tier. */
enum { MOST_LINKS_LISTED = 5 };

typedef struct LinkTally LinkTally;

/* With `has_epochs` several networks may be added, and their links are matched by name. Otherwise
 * there is one, which must last until it has been described. */
LinkTally *link_tally_new(Arena *arena, bool has_epochs);
/* Lists may name these beside the links that they are like. Only without epochs. */
void link_tally_set_understudies(LinkTally *tally, Understudies understudies);
void link_tally_add(LinkTally *tally, Network *network, const Router *router);

/* Fills the outcome's tiers and links. */
void link_tally_describe(LinkTally *tally, Arena *arena, Outcome *outcome);
