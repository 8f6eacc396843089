/* Builds the fleet, and moves its batches through their stages as the simulator ends them. */
#include <math.h>

#include "workloads/serving/replica.h"

/* A stage whose layers' launches take this much of its time is waiting for the host. */
static const double launch_bound_share = 0.8;

static double now_s(const Fleet *fleet) {
    return session_now_s(fleet->session);
}

static uint64_t signal_tag(int kind, int index) {
    return (uint64_t)index * SIGNAL_KINDS + (uint64_t)kind;
}

/* A replica whose first stage is running looks for work when that ends. */
void replica_wake(Replica *replica, double at_s) {
    Fleet *fleet = replica->fleet;
    at_s = fmax(at_s, now_s(fleet));
    if (replica->stages[0].lane || replica->wake_s <= at_s)
        return;
    replica->wake_s = at_s;
    session_set_timer(fleet->session, at_s, signal_tag(SIGNAL_WAKE, replica->stages[0].ranks[0]));
}

static void run_stage(Replica *replica, Lane *lane) {
    Stage *stage = &replica->stages[lane->stage];
    stage->lane = lane;
    lane->ticket = 0;
    lane->stage_started_s = now_s(replica->fleet);
    session_run(replica->fleet->session, stage->ranks[0],
                stage_lower(&replica->pool->plans[lane->stage], &lane->batch, &stage->program));
}

static void start_batch(Replica *replica) {
    int lanes = replica->pool->layout.pp;
    for (int tried = 0; tried < lanes && !replica->stages[0].lane; tried++) {
        Lane *lane = &replica->lanes[replica->next_lane];
        replica->next_lane = (replica->next_lane + 1) % lanes;
        if (lane->busy || !scheduler_plan(replica, lane))
            continue;
        lane->busy = true;
        lane->stage = 0;
        lane->started_s = now_s(replica->fleet);
        run_stage(replica, lane);
    }
    const Request *next = replica->waiting.first;
    if (next && next->ready_s > now_s(replica->fleet))
        replica_wake(replica, next->ready_s);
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
    lane->stage_started_s = now_s(replica->fleet);
    session_transfer(
        replica->fleet->session, stage->ranks, stage[1].ranks,
        layout_stage_gpus(replica->pool->layout),
        stage_output_bytes(&replica->pool->plans[lane->stage], &lane->batch),
        signal_tag(SIGNAL_STAGE_INPUT, replica->stages[0].ranks[0] + (int)(lane - replica->lanes)));
    lane->stage++;
}

static double stage_gpu_s(const Replica *replica, const Lane *lane) {
    return (now_s(replica->fleet) - lane->stage_started_s) *
           layout_stage_gpus(replica->pool->layout);
}

static void count_stage(const Replica *replica, const Lane *lane) {
    Fleet *fleet = replica->fleet;
    FleetTotals *totals = &fleet->totals;
    const Stage *stage = &replica->stages[lane->stage];
    Phase phase = batch_phase(&lane->batch);
    double seconds = now_s(fleet) - lane->stage_started_s;
    (phase == PHASE_PREFILL ? &totals->prefill : &totals->decode)->gpu_s +=
        stage_gpu_s(replica, lane);
    if (stage->program.launches * fleet->workload->software.launch_s > launch_bound_share * seconds)
        totals->launch_bound_s += seconds;
    if (fleet->setup.with_spans && totals->spans.count < MOST_SPANS &&
        replica - replica->pool->replicas < SPANNED_REPLICAS)
        *LIST_PUSH(fleet->arena, &totals->spans) = (BatchSpan){
            stage->ranks[0],        lane->stage,           phase,       (int)lane->requests.count,
            lane->batch.iterations, lane->stage_started_s, now_s(fleet)};
}

static void on_done(void *state, Session *session, int rank) {
    (void)session;
    Fleet *fleet = state;
    Replica *replica = fleet->replica_of_rank[rank];
    ServingLayout layout = replica->pool->layout;
    int index = (rank - replica->stages[0].ranks[0]) / layout_stage_gpus(layout);
    Lane *lane = replica->stages[index].lane;
    count_stage(replica, lane);
    if (index + 1 < layout.pp) {
        send_onward(replica, lane);
    } else {
        tokens_deliver(replica, lane);
        lane->busy = false;
    }
    replica->stages[index].lane = NULL;
    feed_stage(replica, index);
    start_batch(replica);
}

static void receive_input(Fleet *fleet, int rank) {
    Replica *replica = fleet->replica_of_rank[rank];
    Lane *lane = &replica->lanes[rank - replica->stages[0].ranks[0]];
    fleet->totals.stage_transfer_gpu_s += stage_gpu_s(replica, lane);
    lane->ticket = ++fleet->tickets;
    feed_stage(replica, lane->stage);
}

static void on_signal(void *state, Session *session, uint64_t tag) {
    Fleet *fleet = state;
    int index = (int)(tag / SIGNAL_KINDS);
    switch (tag % SIGNAL_KINDS) {
    case SIGNAL_DEAL:
        dispatch_deal(fleet);
        break;
    case SIGNAL_WAKE: {
        Replica *replica = fleet->replica_of_rank[index];
        if (replica->wake_s <= session_now_s(session))
            replica->wake_s = INFINITY;
        start_batch(replica);
        break;
    }
    case SIGNAL_STAGE_INPUT:
        receive_input(fleet, index);
        break;
    default:
        dispatch_land(fleet, &fleet->requests[index]);
    }
}

static void on_start(void *state, Session *session) {
    Fleet *fleet = state;
    fleet->session = session;
    dispatch_deal(fleet);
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

static void build_replica(Fleet *fleet, Job *job, Pool *pool, int first_rank, Replica *replica) {
    ServingLayout layout = pool->layout;
    *replica = (Replica){.fleet = fleet,
                         .pool = pool,
                         .stages = ARENA_ARRAY(fleet->arena, Stage, layout.pp),
                         .lanes = ARENA_ARRAY(fleet->arena, Lane, layout.pp),
                         .cache.capacity_bytes =
                             pool->memory->cache_bytes * layout_attention_groups(layout),
                         .wake_s = INFINITY};
    for (int stage = 0; stage < layout.pp; stage++)
        build_stage(job, layout, stage, first_rank + stage * layout_stage_gpus(layout),
                    &replica->stages[stage]);
    for (int i = 0; i < layout_replica_gpus(layout); i++)
        fleet->replica_of_rank[first_rank + i] = replica;
}

/* The pool has its role, layout, memory and count. Returns the rank after its last. */
static int build_pool(Fleet *fleet, Job *job, Pool *pool, int first_rank) {
    const EngineSettings *settings = &fleet->workload->settings;
    int groups = layout_attention_groups(pool->layout);
    pool->max_batch = (int)fmin((double)settings->max_batch * groups, MAX_REQUESTS);
    pool->max_batch_tokens = settings->batching == BATCHING_STATIC
                                 ? INFINITY
                                 : (double)settings->max_batch_tokens * groups;
    pool->plans = ARENA_ARRAY(fleet->arena, StagePlan, pool->layout.pp);
    for (int stage = 0; stage < pool->layout.pp; stage++)
        pool->plans[stage] = stage_plan(fleet->workload, pool->layout, fleet->setup.device, stage);
    pool->loads = ARENA_ARRAY(fleet->arena, int, pool->count);
    pool->replicas = ARENA_ARRAY(fleet->arena, Replica, pool->count);
    for (int i = 0; i < pool->count; i++, first_rank += layout_replica_gpus(pool->layout))
        build_replica(fleet, job, pool, first_rank, &pool->replicas[i]);
    return first_rank;
}

/* The verified token, and each drafted one up to the first that is turned down. */
static double token_gain(const Speculation *speculation) {
    double gain = 1;
    for (int i = 0; i < speculation->draft_tokens; i++)
        gain = 1 + speculation->acceptance * gain;
    return gain;
}

static Request *new_requests(Arena *arena, const FleetSetup *setup) {
    Request *requests = ARENA_ARRAY(arena, Request, setup->request_count);
    for (int i = 0; i < setup->request_count; i++) {
        const RequestShape *shape = &setup->requests[i];
        requests[i] = (Request){.shape = shape,
                                .prompt_tokens = padded_prompt_tokens(setup->workload, shape),
                                .output_tokens = shape->output_tokens};
    }
    return requests;
}

Job *fleet_job(Arena *arena, const FleetSetup *setup, const FleetTotals **totals) {
    const ServingWorkload *workload = setup->workload;
    Job *job = job_new(arena, "serving", setup->gpus, SERVING_SLOT_COUNT);
    Fleet *fleet = ARENA_NEW(arena, Fleet);
    fleet->arena = arena;
    fleet->setup = *setup;
    fleet->workload = workload;
    fleet->driver = (Driver){fleet, on_start, on_done, on_signal};
    fleet->replica_of_rank = ARENA_ARRAY(arena, Replica *, setup->gpus);
    fleet->senders = ARENA_ARRAY(arena, int, setup->gpus);
    fleet->receivers = ARENA_ARRAY(arena, int, setup->gpus);
    fleet->requests = new_requests(arena, setup);
    fleet->token_gain = token_gain(&workload->speculative);
    fleet->prefill = (Pool){ROLE_PREFILL, workload->prefill_pool.parallel,
                            &fleet->setup.prefill_memory, .count = setup->replicas.prefill};
    fleet->decode = (Pool){workload->disaggregated ? ROLE_DECODE : ROLE_BOTH, workload->parallel,
                           &fleet->setup.decode_memory, .count = setup->replicas.decode};
    build_pool(fleet, job, &fleet->decode, build_pool(fleet, job, &fleet->prefill, 0));
    job->lockstep_slot = SLOT_STAGE;
    job->launch_s = workload->software.launch_s;
    job->driver = &fleet->driver;
    *totals = &fleet->totals;
    return job;
}
