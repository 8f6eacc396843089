/* The task graph: what each rank does, and in which order. Workloads and traces build it; the
 * simulator only reads it.
 *
 * A Job has ranks. Ranks with the same role share a Program: streams of Tasks that run in order,
 * with dependencies across streams. A Task runs a Block of operations some number of times. An
 * operation names its communicator by a slot, which each rank binds to a group of its own. */
#pragma once

#include <assert.h>

#include "sim/graph/kernel.h"

typedef enum {
    CAUSE_COMPUTE,
    CAUSE_OPTIMIZER,
    CAUSE_HOST,
    CAUSE_DATA_LOADER,
    CAUSE_TENSOR_PARALLEL,
    CAUSE_CONTEXT_PARALLEL,
    CAUSE_EXPERT_PARALLEL,
    CAUSE_DATA_PARALLEL,
    CAUSE_PIPELINE_TRANSFER,
    CAUSE_COMMUNICATION, /* of a kind that a trace does not tell */
    /* No operation has one of these: blame finds them. */
    CAUSE_PIPELINE_BUBBLE,
    CAUSE_STAGE_IMBALANCE,
    CAUSE_CONTENTION,
    CAUSE_STRAGGLER,
    CAUSE_GARBAGE_COLLECTION,
    CAUSE_COUNT,
} Cause;
extern const char *const cause_names[];

typedef enum {
    PHASE_FORWARD,
    PHASE_BACKWARD,
    PHASE_OPTIMIZER,
    PHASE_PREFILL,
    PHASE_DECODE,
    PHASE_COUNT,
} Phase;
extern const char *const phase_names[];

typedef enum {
    COLLECTIVE_ALL_REDUCE,
    COLLECTIVE_ALL_GATHER,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_ALL_TO_ALL,
    COLLECTIVE_BROADCAST, /* from the group's first rank */
    COLLECTIVE_SEND_RECV, /* every rank to the next, round the group */
    COLLECTIVE_SEND,      /* a group of two: the first sends, the second receives */
    COLLECTIVE_KIND_COUNT,
} CollectiveKind;
extern const char *const collective_names[];
/* Bus bandwidth over bytes / time, as nccl-tests defines it; 0 where a lone rank sends nothing. */
double bus_factor(CollectiveKind kind, int ranks);

typedef enum {
    ALGORITHM_AUTO,
    ALGORITHM_RING,
    ALGORITHM_TREE,
    ALGORITHM_NVLS,
    ALGORITHM_SHARP
} Algorithm;
extern const char *const algorithm_names[];

/* It starts when every rank of the group has reached it, and ends for all of them at once. Ranks
 * match the collectives of a group in order, and must agree on kind and size. */
typedef struct {
    CollectiveKind kind;
    int slot;
    double bytes; /* nccl-tests' size */
    Algorithm algorithm;
    /* How many of a running job's data-parallel collectives it stands for, which share its bytes
     * and each pay the platform's hop delay; 0 for any other collective. */
    double issued;
    double recorded_s;      /* above 0: takes this long, and stays off the fabric */
    int overlapped_kernels; /* this many kernels after it in the block run while it does */
} Collective;

typedef enum { OP_KERNEL, OP_COLLECTIVE, OP_DELAY } OpKind;

typedef struct {
    OpKind kind;
    Cause cause;
    union {
        Kernel kernel;
        Collective collective;
        double delay_s; /* work off the GPU, which slow GPUs and overlap do not stretch */
    };
} Op;

typedef struct {
    const char *name;
    int id;
    unsigned revision;
    LIST(Op) ops;
    /* What the host issues for one run. Adding a kernel or a collective counts one; add more for
     * what the framework launches unfused, or set fewer for a CUDA graph. */
    double launches;
} Block;

/* An input may have 1024 streams on a rank; the rest are for its host's work. */
enum { MAIN_STREAM = 0, MAX_STREAMS = 1280, NO_TASK = -1 };

typedef struct {
    const Block *block;
    int repeat; /* 0 means once */
    int stream; /* small numbers; compute belongs on MAIN_STREAM */
    Phase phase;
    /* Tasks with one pass number share each rank's draw of jitter: number every forward and
     * backward pass of a micro-batch, from 1. 0 draws none. */
    uint32_t pass;
    int micro_batch;
    /* The host waited for the GPU just before this task, so it has launched nothing ahead. */
    bool after_sync;
} Task;

typedef struct Program Program;
typedef struct Driver Driver;
typedef struct Job Job;

typedef struct {
    int *ranks;
    int count;
} Group;

/* How many scale-up domains hold its ranks. */
int group_domain_count(Group group, const int *rank_domains);

struct Job {
    Arena *arena;
    const char *name;
    int rank_count;
    int slot_count;
    const Program **programs; /* by rank; NULL does nothing */
    int *stages;              /* by rank: its pipeline stage, for blame; all 0 without a pipeline */
    LIST(Group) groups;
    int *bound_groups; /* see job_group_of */
    LIST(Block *) blocks;

    /* Ranks of a group in this slot share a program and meet in every layer, so the simulator may
     * run them as one. -1 for none. */
    int lockstep_slot;
    /* The same for a wider group, of whole lockstep groups that work on different tokens but still
     * meet in every layer, as under context or expert parallelism. No operation need use it. */
    int wide_lockstep_slot;
    /* All ranks share one program with no COLLECTIVE_SEND, and work alike, so the simulator may
     * run them all as one while nothing tells them apart. */
    bool symmetric;
    bool paired_nics; /* its groups choose their NICs as communicator_pair_nics says */

    double launch_s;           /* host time for each launch of a block on MAIN_STREAM */
    double overlap_slowdown;   /* 0.1: kernels take 10% longer while another stream's collective
                                  moves data; sends slow nothing */
    double jitter;             /* the job's own variation between passes, added to a scenario's */
    const double *rank_speeds; /* by rank, or NULL: the job's own multiplier on kernel speed */
    const Driver *driver;      /* NULL unless work is chosen during the run: see driver.h */
};

Job *job_new(Arena *arena, const char *name, int rank_count, int slot_count);

/* A new group of ranks in ring order; the list is copied. */
int job_add_group(Job *job, const int *ranks, int count);
void job_bind(Job *job, int rank, int slot, int group);
/* Adds a group and binds all its ranks to it in one slot. */
void job_join(Job *job, int slot, const int *ranks, int count);

/* Slot by slot, and 0 for no group, so that the memory of a slot that is not used is never touched.
 */
static inline size_t job_binding(const Job *job, int rank, int slot) {
    assert(rank >= 0 && rank < job->rank_count && slot >= 0 && slot < job->slot_count);
    return (size_t)slot * (size_t)job->rank_count + (size_t)rank;
}

/* -1 where the rank has none. */
static inline int job_group_of(const Job *job, int rank, int slot) {
    return job->bound_groups[job_binding(job, rank, slot)] - 1;
}

Block *block_new(Job *job, const char *name);
void block_add_kernel(Job *job, Block *block, Cause cause, Kernel kernel);
void block_add_collective(Job *job, Block *block, Cause cause, Collective collective);
void block_add_delay(Job *job, Block *block, Cause cause, double seconds);
/* Empties a block that no rank is running, so that a driver can fill it again. */
void block_clear(Block *block);

Program *program_new(Job *job);
/* Appends a task to its stream and returns its number, counted from 0 over all streams. As in
 * NCCL, it also waits for the last task added before it that uses one of its slots. */
int program_add(Program *program, Task task);
/* `task` starts only after `earlier` has ended. Either may be added first; NO_TASK is ignored. */
void program_depend(Program *program, int task, int earlier);
/* Empties a program that no rank is running. */
void program_clear(Program *program);

int program_task_count(const Program *program);
const Task *program_task(const Program *program, int task);
/* Walks what a task waits for on top of its stream's order. Start with *cursor at 0; NO_TASK ends
 * the walk. */
int program_next_dependency(const Program *program, int task, int *cursor);
