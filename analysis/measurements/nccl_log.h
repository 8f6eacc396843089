/* Reads what nccl-tests and rccl-tests print, in their old and new layouts, or save as JSON. */
#pragma once

#include "base/text.h"
#include "sim/graph/graph.h"

typedef struct {
    double bytes;
    double time_s; /* out of place, or in place where that was a warm-up spike */
    int line;
} NcclRow;

/* One table. A log may hold several. */
typedef struct {
    int line; /* of its header */
    /* A bit for each CollectiveKind that the table may be: older logs do not name their test, and
     * then the columns, the bus bandwidth and the file's name tell. None for a test that is not
     * simulated, such as gather. */
    unsigned kinds;
    CollectiveKind kind; /* the likeliest of them */
    int gpus;            /* ranks of one communicator; 0 when the log does not list them all */
    int nodes;           /* that they are on */
    int groups;          /* communicators side by side, as NCCL_TESTS_SPLIT makes; else 1 */
    int group_run;       /* neighbouring GPUs that join one of them before the next gets any */
    int all_nodes;       /* of all of them */
    const char *device;  /* as printed; "" when it is not */
    LIST(NcclRow) rows;  /* at least one; those of size 0 are left out */
    double best_algbw, bus_ratio; /* of the fastest row: GB/s, and busbw over that */
} NcclTest;

typedef struct {
    LIST(NcclTest) tests; /* at least one */
    TextList warnings;
} NcclLog;

bool nccl_log_parse(Arena *arena, const char *path, char *rest, NcclLog *out, Error *err);
bool nccl_log_read(Arena *arena, const char *path, NcclLog *out, Error *err);

/* Whether the table's bus bandwidth is that of so many ranks; 0 stands for any count. */
bool nccl_test_allows(const NcclTest *test, CollectiveKind kind, int ranks);
/* Where it is not, a warning that says how many ranks it is of; else NULL. */
const char *nccl_test_doubt(Arena *arena, const char *path, const NcclTest *test,
                            CollectiveKind kind, int ranks);

/* Takes all-reduce, allreduce, all_reduce_perf_mpi and the like. */
bool collective_kind_named(const char *name, CollectiveKind *out);
