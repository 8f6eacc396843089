/* The list of ranks above an nccl-tests table, and the layout that it shows. */
#pragma once

#include "analysis/measurements/nccl/words.h"
#include "analysis/measurements/nccl_log.h"
#include "base/map.h"

enum { MAX_LISTED_RANKS = 1 << 20 };

typedef struct {
    int rank;
    int colour; /* names its group, and may be any number */
    int host;   /* numbered as they first appear */
} ListedRank;

/* Empty when zeroed. */
typedef struct {
    LIST(ListedRank) ranks;
    Map hosts, seen;
    const char *device;
    bool repeats; /* several processes each ran a test of their own */
    Map gpu_uses; /* how often each GPU of each host name is listed */
} RankList;

bool is_rank_line(const Words *words);
void rank_list_add(RankList *list, Arena *arena, const Words *words);

/* Sets the test's GPUs, nodes, groups and device. Gives what keeps it from being simulated, or
 * NULL. */
const char *rank_list_describe(const RankList *list, Arena *arena, NcclTest *test);
