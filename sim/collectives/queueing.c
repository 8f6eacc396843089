#include "sim/collectives/queueing.h"

#include <math.h>

#include "base/map.h"
#include "base/random.h"
#include "sim/collectives/collective.h"

/* A step has the same few collectives thousands of times. */
enum { RECENT_IDLINGS = 32 };

typedef struct {
    uint64_t key;
    double idle_s;
} Idling;

struct Queueing {
    Arena *arena;
    const Fabric *fabric;
    const Tuning *tuning;
    const Job *job;
    const int *gpus;
    double hop_delay_s; /* 0 when nothing waits */
    int *rank_domains;  /* NULL until a group's are counted */
    int *domains;       /* by group: how many it spans, or 0 until that is asked */
    Router *router;     /* NULL until a collective waits */
    Map communicators;  /* one stands for the groups of as many ranks and domains */
    Idling recent[RECENT_IDLINGS];
};

Queueing *queueing_new(Arena *arena, const Fabric *fabric, const Tuning *tuning, const Job *job,
                       const int *gpus) {
    Queueing *queueing = ARENA_NEW(arena, Queueing);
    *queueing = (Queueing){arena, fabric, tuning,
                           job,   gpus,   .domains = ARENA_ARRAY(arena, int, job->groups.count)};
    if (fabric && !fabric->platform->links.ideal)
        queueing->hop_delay_s = fabric->platform->hop_delay_s * tuning->hop_delay;
    return queueing;
}

/* A large all-reduce takes a tree, up and down, each of whose levels waits for two children and
 * crosses the upper switches. */
static double hops(CollectiveKind kind, int domains) {
    enum { HOPS_PER_TREE_LEVEL = 4 };
    double ring = domains - 1;
    return kind == COLLECTIVE_ALL_REDUCE ? fmin(ring, 2 * log2(domains) * HOPS_PER_TREE_LEVEL)
                                         : ring;
}

/* The delay was found in collectives that fill the path. One that does not fill the buffer of a
 * single NCCL channel (NCCL_BUFFSIZE) pays in proportion, so that the reduction of a loss or a norm
 * keeps the latency that nccl-tests measure. */
static double full_collectives(const Collective *collective) {
    enum { CHANNEL_BUFFER_BYTES = 4 << 20 };
    return fmin(collective->issued, collective->bytes / CHANNEL_BUFFER_BYTES);
}

static int domains_of(Queueing *queueing, int group) {
    int *domains = &queueing->domains[group];
    if (!queueing->rank_domains)
        queueing->rank_domains = platform_domain_starts(queueing->arena, queueing->fabric->platform,
                                                        queueing->gpus, queueing->job->rank_count);
    if (*domains == 0)
        *domains = group_domain_count(queueing->job->groups.items[group], queueing->rank_domains);
    return *domains;
}

static double hops_paid(Queueing *queueing, int rank, const Collective *collective) {
    if (collective->issued == 0 || !queueing->fabric || queueing->fabric->platform->links.ideal)
        return 0;
    int group = job_group_of(queueing->job, rank, collective->slot);
    return group < 0
               ? 0
               : hops(collective->kind, domains_of(queueing, group)) * full_collectives(collective);
}

static const Communicator *communicator_like(Queueing *queueing, int group) {
    Arena *arena = queueing->arena;
    Group members = queueing->job->groups.items[group];
    uint64_t key = random_mix((uint64_t)members.count, (uint64_t)domains_of(queueing, group));
    Communicator *communicator = map_get(&queueing->communicators, key);
    if (communicator)
        return communicator;
    if (!queueing->router)
        queueing->router = router_new(arena, queueing->fabric, &(RouterOptions){0});
    int *gpus = ARENA_ARRAY(arena, int, members.count);
    for (int i = 0; i < members.count; i++)
        gpus[i] = queueing->gpus[members.ranks[i]];
    communicator =
        communicator_new(arena, queueing->router, queueing->tuning, gpus, members.count, key);
    map_put(&queueing->communicators, arena, key, communicator);
    return communicator;
}

/* A long ring of small chunks leaves its links idle while each step waits for the one before. Data
 * that is held up at a node uses that time first. */
static double idle_s(Queueing *queueing, int group, const Collective *collective) {
    const Communicator *communicator = communicator_like(queueing, group);
    uint64_t key = random_mix((uintptr_t)communicator,
                              collective->algorithm * COLLECTIVE_KIND_COUNT + collective->kind);
    key = random_mix_bytes(key, &collective->bytes, sizeof collective->bytes);
    Idling *recent = &queueing->recent[key % RECENT_IDLINGS];
    if (recent->key == key)
        return recent->idle_s;
    CollectivePlan plan;
    Error unplanned; /* the collective itself reports it */
    bool planned = collective_plan(communicator, collective->kind, collective->bytes,
                                   collective->algorithm, &plan, &unplanned);
    *recent = (Idling){key, planned ? plan.idle_s : 0};
    return recent->idle_s;
}

double queueing_wait_s(Queueing *queueing, int rank, const Collective *collective) {
    double wait_s = hops_paid(queueing, rank, collective) * queueing->hop_delay_s;
    if (wait_s == 0)
        return 0;
    int group = job_group_of(queueing->job, rank, collective->slot);
    return fmax(wait_s - idle_s(queueing, group, collective), 0);
}

const int *queueing_most_queued(Queueing *queueing, Group among, const Collective *collective) {
    const int *most = among.ranks;
    for (const int *rank = among.ranks + 1; rank < among.ranks + among.count; rank++)
        if (hops_paid(queueing, *rank, collective) > hops_paid(queueing, *most, collective))
            most = rank;
    return most;
}

QueueingTotal queueing_total(Queueing *queueing, int rank) {
    const Program *program = queueing->job->programs[rank];
    QueueingTotal total = {0};
    for (int number = 0; program && number < program_task_count(program); number++) {
        const Task *task = program_task(program, number);
        for (size_t i = 0; i < task->block->ops.count; i++) {
            const Op *op = &task->block->ops.items[i];
            if (op->kind != OP_COLLECTIVE)
                continue;
            total.hops += task->repeat * hops_paid(queueing, rank, &op->collective);
            total.wait_s += task->repeat * queueing_wait_s(queueing, rank, &op->collective);
        }
    }
    return total;
}
