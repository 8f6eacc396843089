#include "workloads/serving/fleet/replica.h"

#include <math.h>

/* A stage whose layers' launches take this much of its time is waiting for the host. */
static const double launch_bound_share = 0.8;

typedef struct {
    const Batch *batch; /* NULL when none is in flight */
    BatchLayers layers;
    int requests;
    int stage;
    uint64_t ticket; /* above 0 while it waits for that stage */
    double stage_started_s;
} Lane;

typedef struct {
    StageProgram program;
    const int *ranks;
    Lane *lane; /* NULL when idle */
} Stage;

struct Replica {
    const Pool *pool;
    int number;
    Scheduler *scheduler;
    Stage *stages;
    Lane *lanes; /* as many as stages */
    int next_lane;
    uint64_t tickets;
    double wake_s;
};

static double now_s(const Replica *replica) {
    return session_now_s(replica->pool->session);
}

/* A replica whose first stage is running looks for work when that ends. */
void replica_wake(Replica *replica, double at_s) {
    at_s = fmax(at_s, now_s(replica));
    if (replica->stages[0].lane || replica->wake_s <= at_s)
        return;
    replica->wake_s = at_s;
    session_set_timer(replica->pool->session, at_s,
                      signal_tag(SIGNAL_WAKE, replica->stages[0].ranks[0]));
}

static void run_stage(Replica *replica, Lane *lane) {
    Stage *stage = &replica->stages[lane->stage];
    stage->lane = lane;
    lane->ticket = 0;
    lane->stage_started_s = now_s(replica);
    session_run(replica->pool->session, stage->ranks[0],
                stage_lower(&replica->pool->plans[lane->stage], lane->batch, &lane->layers,
                            &stage->program));
}

static void start_batch(Replica *replica) {
    int lanes = replica->pool->layout.pp;
    for (int tried = 0; tried < lanes && !replica->stages[0].lane; tried++) {
        int number = replica->next_lane;
        Lane *lane = &replica->lanes[number];
        replica->next_lane = (number + 1) % lanes;
        if (lane->batch)
            continue;
        lane->batch = scheduler_plan(replica->scheduler, number, &lane->requests);
        if (!lane->batch)
            continue;
        lane->stage = 0;
        run_stage(replica, lane);
    }
    double ready_s = scheduler_next_ready_s(replica->scheduler);
    if (ready_s > now_s(replica))
        replica_wake(replica, ready_s);
}

static void feed_stage(Replica *replica, int stage) {
    Lane *first = NULL;
    for (Lane *lane = replica->lanes; lane < replica->lanes + replica->pool->layout.pp; lane++)
        if (lane->ticket > 0 && lane->stage == stage && (!first || lane->ticket < first->ticket))
            first = lane;
    if (first && !replica->stages[stage].lane)
        run_stage(replica, first);
}

/* The tag names the lane by the rank that lies as far into the replica. */
static void send_onward(Replica *replica, Lane *lane) {
    const Stage *stage = &replica->stages[lane->stage];
    lane->stage_started_s = now_s(replica);
    session_transfer(
        replica->pool->session, stage->ranks, stage[1].ranks,
        layout_stage_gpus(replica->pool->layout),
        stage_output_bytes(&replica->pool->plans[lane->stage], lane->batch),
        signal_tag(SIGNAL_STAGE_INPUT, replica->stages[0].ranks[0] + (lane - replica->lanes)));
    lane->stage++;
}

static double stage_gpu_s(const Replica *replica, const Lane *lane) {
    return (now_s(replica) - lane->stage_started_s) * layout_stage_gpus(replica->pool->layout);
}

static void count_stage(const Replica *replica, const Lane *lane) {
    const Pool *pool = replica->pool;
    FleetTotals *totals = pool->totals;
    const Stage *stage = &replica->stages[lane->stage];
    Phase phase = batch_phase(lane->batch);
    double seconds = now_s(replica) - lane->stage_started_s;
    (phase == PHASE_PREFILL ? &totals->prefill : &totals->decode)->gpu_s +=
        stage_gpu_s(replica, lane);
    if (stage->program.launches * pool->workload->software.launch_s > launch_bound_share * seconds)
        totals->launch_bound_s += seconds;
    if (pool->setup->with_spans && totals->spans.count < MOST_SPANS &&
        replica->number < SPANNED_REPLICAS)
        *LIST_PUSH(pool->arena, &totals->spans) = (BatchSpan){
            stage->ranks[0],         lane->stage,           phase,         lane->requests,
            lane->batch->iterations, lane->stage_started_s, now_s(replica)};
}

void replica_on_done(Replica *replica, int rank) {
    ServingLayout layout = replica->pool->layout;
    int index = (rank - replica->stages[0].ranks[0]) / layout_stage_gpus(layout);
    Lane *lane = replica->stages[index].lane;
    count_stage(replica, lane);
    if (index + 1 < layout.pp) {
        send_onward(replica, lane);
    } else {
        scheduler_finish(replica->scheduler, (int)(lane - replica->lanes));
        lane->batch = NULL;
    }
    replica->stages[index].lane = NULL;
    feed_stage(replica, index);
    start_batch(replica);
}

void replica_on_signal(Replica *replica, int kind, int rank) {
    if (kind == SIGNAL_WAKE) {
        if (replica->wake_s <= now_s(replica))
            replica->wake_s = INFINITY;
        start_batch(replica);
        return;
    }
    Lane *lane = &replica->lanes[rank - replica->stages[0].ranks[0]];
    replica->pool->totals->stage_transfer_gpu_s += stage_gpu_s(replica, lane);
    lane->ticket = ++replica->tickets;
    feed_stage(replica, lane->stage);
}

static void build_stage(Job *job, ServingLayout layout, int number, int first_rank, Stage *stage) {
    int gpus = layout_stage_gpus(layout);
    int *ranks = ARENA_ARRAY(job->arena, int, gpus);
    for (int i = 0; i < gpus; i++) {
        ranks[i] = first_rank + i;
        job->stages[ranks[i]] = number;
    }
    *stage = (Stage){.program = {.job = job, .program = program_new(job)}, .ranks = ranks};
    job_join(job, SLOT_STAGE, ranks, gpus);
    for (int first = 0; first < gpus; first += layout.tp)
        job_join(job, SLOT_TENSOR, ranks + first, layout.tp);
    if (gpus > layout.tp)
        job_join(job, SLOT_EXPERT, ranks, gpus);
}

Replica *replica_new(const Pool *pool, int number, Scheduler *scheduler, Job *job) {
    ServingLayout layout = pool->layout;
    Replica *replica = ARENA_NEW(pool->arena, Replica);
    *replica = (Replica){.pool = pool,
                         .number = number,
                         .scheduler = scheduler,
                         .stages = ARENA_ARRAY(pool->arena, Stage, layout.pp),
                         .lanes = ARENA_ARRAY(pool->arena, Lane, layout.pp),
                         .wake_s = INFINITY};
    for (int stage = 0; stage < layout.pp; stage++)
        build_stage(job, layout, stage,
                    pool_first_rank(pool, number) + stage * layout_stage_gpus(layout),
                    &replica->stages[stage]);
    return replica;
}
