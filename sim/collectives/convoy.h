/* Groups of ranks that have one shape, and move as one flow. Only the first keeps a communicator,
 * as a large job has millions of groups. */
#pragma once

#include "sim/collectives/collective.h"

/* All that it points to must outlive its convoys. */
typedef struct {
    const Group *groups;
    int count;
    const int *rank_gpus;
    bool paired_nics; /* as communicator_pair_nics says */
} PlacedGroups;

typedef struct {
    const Communicator *first; /* its plans are those of all */
    const PlacedGroups *placed;
    LIST(int) others; /* among the groups */
} Convoy;

typedef LIST(Convoy) Convoys;

/* In the order of their first groups. Unless `together`, each group is a convoy of its own. */
Convoys convoys_form(Arena *arena, Router *router, const Tuning *tuning, const PlacedGroups *placed,
                     bool together);

/* As collective_route, for all its groups. */
bool convoy_route(const Convoy *convoy, CollectiveKind kind, int pattern, Router *router,
                  LinkLoads *loads, int cut_gpus[2]);

/* Equal for the collectives that load a convoy's links alike. */
int convoy_route_number(CollectiveKind kind, int pattern);
