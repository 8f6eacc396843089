/* A request's way through the fleet: to a replica, from the prefill pool to the decode pool, and
 * out. Requests are dealt ahead of their arrival, as far as the routing allows, so that a replica
 * knows for how long it can decode undisturbed. */
#include "workloads/serving/fleet/fleet.h"

#include <limits.h>
#include <math.h>

#include "base/random.h"
#include "workloads/serving/fleet/cache.h"
#include "workloads/serving/fleet/handover.h"
#include "workloads/serving/fleet/replica.h"

enum { NO_REPLICA = -1 };

/* What has left one replica. */
typedef struct {
    int handovers, answers;
    double tokens, last_answer_s;
} Tally;

/* A pool with its replicas, as the router sees them. */
typedef struct {
    Pool pool;
    Replica **replicas;
    Scheduler **schedulers;
    int *loads;
    Tally *tallies;
    int turn;
} Side;

/* A request's cache on its way between the pools. */
typedef struct {
    int source, target;
    double source_bytes;
} Handover;

typedef struct {
    FleetSetup setup;
    const ServingWorkload *workload;
    Driver driver;
    Session *session;
    FleetTotals totals;
    Side prefill, decode;
    Request *requests;
    Handover *handovers; /* by request, with a prefill pool */
    HandoverRoute *route;
    Histogram *steady_itl; /* as it stood when the drain began */
    int dealt;             /* requests given to a replica so far */
    int admissions;
    double probe_start_s, probe_start_progress;
} Fleet;

static Side *entry_side(Fleet *fleet) {
    return fleet->prefill.pool.count > 0 ? &fleet->prefill : &fleet->decode;
}

/* Among `width` replicas from `first` on, round the pool; ties go to each in turn. */
static int least_loaded(const Side *side, int first, int width) {
    int best = first, least = INT_MAX;
    for (int tried = 0, offset = side->turn % width; tried < width && least > 0; tried++) {
        int index =
            first + offset < side->pool.count ? first + offset : first + offset - side->pool.count;
        if (side->loads[index] < least) {
            best = index;
            least = side->loads[index];
        }
        offset = offset + 1 < width ? offset + 1 : 0;
    }
    return best;
}

/* In a large fleet a prefill replica keeps connections to some of the decode pool only, in ranges
 * that overlap. The least loaded of so many is next to the least loaded of all. */
static int least_loaded_peer(const Fleet *fleet, int source) {
    enum { FEWEST_PEERS = 32, SOURCES_OF_EACH = 8 };
    long sources = fleet->prefill.pool.count, targets = fleet->decode.pool.count;
    long width = (SOURCES_OF_EACH * targets + sources - 1) / sources;
    width = width > FEWEST_PEERS ? width : FEWEST_PEERS;
    if (width >= targets)
        return least_loaded(&fleet->decode, 0, (int)targets);
    long first = source * targets / sources;
    return least_loaded(&fleet->decode, (int)first, (int)width);
}

static int choose(const Fleet *fleet, Side *side, const Request *request, int source) {
    const Pool *pool = &side->pool;
    Balance balance = fleet->workload->routing;
    const RequestShape *shape = request->shape;
    uint64_t key =
        random_mix(fleet->setup.seed ^ pool->role, (uint64_t)(request - fleet->requests));
    /* By the second block where there is one: the first is often a system prompt common to all. */
    if (balance == BALANCE_PREFIX && shape->block_count > 0 && pool->role != ROLE_DECODE)
        key = shape->block_count > 1 ? random_mix(0, shape->blocks[1]) : shape->blocks[0];
    int index = balance == BALANCE_ROUND_ROBIN ? side->turn : (int)(key % (uint64_t)pool->count);
    if (balance == BALANCE_LEAST_LOADED)
        index = source != NO_REPLICA ? least_loaded_peer(fleet, source)
                                     : least_loaded(side, 0, pool->count);
    side->turn = (index + 1) % pool->count;
    return index;
}

static void deal_next(Fleet *fleet, int replica, double arrival_s) {
    Side *side = entry_side(fleet);
    Request *request = &fleet->requests[fleet->dealt++];
    const ServingSoftware *software = &fleet->workload->software;
    double ready_s =
        arrival_s + software->request_s + software->token_s * request->shape->input_tokens;
    request->arrival_s = arrival_s;
    if (replica == NO_REPLICA)
        replica = choose(fleet, side, request, NO_REPLICA);
    if (side->pool.role == ROLE_DECODE)
        request->generated = fmin(1, request->output_tokens - 0.5);
    if (scheduler_enqueue(side->schedulers[replica], request, ready_s))
        replica_wake(side->replicas[replica], ready_s);
}

static void deal_due(Fleet *fleet) {
    const FleetSetup *setup = &fleet->setup;
    bool by_load =
        fleet->workload->routing == BALANCE_LEAST_LOADED && entry_side(fleet)->pool.count > 1;
    int count = setup->concurrency > 0 && setup->concurrency < setup->request_count
                    ? setup->concurrency
                    : setup->request_count;
    while (fleet->dealt < count) {
        double arrival_s = setup->requests[fleet->dealt].arrival_s;
        double due_s = arrival_s - fleet->workload->router_lag_s;
        if (by_load && due_s > session_now_s(fleet->session)) {
            session_set_timer(fleet->session, due_s, SIGNAL_DEAL);
            return;
        }
        deal_next(fleet, NO_REPLICA, arrival_s);
    }
}

/* In a closed loop, the replica that a request has just left is the least loaded. */
static bool clients_stay(const Fleet *fleet) {
    return !fleet->workload->disaggregated &&
           (fleet->workload->routing == BALANCE_LEAST_LOADED || fleet->decode.pool.count == 1);
}

static double horizon_s(const Pool *pool) {
    const Fleet *fleet = pool->dispatcher.fleet;
    const FleetSetup *setup = &fleet->setup;
    if (fleet->dealt == setup->request_count || (setup->concurrency > 0 && clients_stay(fleet)))
        return INFINITY;
    return fleet->workload->software.request_s + (setup->concurrency > 0
                                                      ? session_now_s(fleet->session)
                                                      : setup->requests[fleet->dealt].arrival_s);
}

static bool meets(double seconds, double target_s) {
    return target_s == 0 || seconds <= target_s;
}

static void measure(Fleet *fleet, const Request *request, double now_s) {
    FleetTotals *totals = &fleet->totals;
    const LatencyTargets *targets = &fleet->workload->targets;
    int gaps = request->output_tokens - 1;
    double ttft_s = request->first_token_s - request->arrival_s;
    double tpot_s = gaps > 0 ? (request->last_token_s - request->first_token_s) / gaps : 0;
    histogram_add(&totals->ttft, ttft_s, 1);
    histogram_add(&totals->tpot, tpot_s, gaps > 0);
    histogram_add(&totals->e2e, now_s - request->arrival_s, 1);
    totals->within_targets += meets(ttft_s, targets->ttft_s) && meets(tpot_s, targets->itl_s) &&
                              meets(now_s - request->arrival_s, targets->e2e_s);
    totals->measured_tokens += request->output_tokens;
}

/* The steady state lasts from the end of the first rounds until a client has no next request. */
static void record(Fleet *fleet, const Request *request, double now_s) {
    const FleetSetup *setup = &fleet->setup;
    FleetTotals *totals = &fleet->totals;
    int settled = SETTLING_ROUNDS * setup->concurrency;
    int drains = setup->request_count - setup->concurrency;
    if (!setup->steady || (totals->completed >= settled && totals->completed < drains))
        measure(fleet, request, now_s);
    if (setup->steady && totals->completed + 1 == settled)
        totals->itl = *fleet->steady_itl; /* still empty */
    if (setup->steady && totals->completed + 1 == drains)
        *fleet->steady_itl = totals->itl;
    totals->stay_s += now_s - request->arrival_s;
    long third = 3 * (request - fleet->requests) / fleet->setup.request_count;
    totals->waited_s += request->waited_s;
    totals->early_waited_s += third == 0 ? request->waited_s : 0;
    totals->late_waited_s += third == 2 ? request->waited_s : 0;
    totals->completed++;
    totals->end_s = now_s;
}

/* Replicas that never wait for a request are each timed to their own last answer, so that the one
 * that ends last does not make the others look slow. */
static void finish(Fleet *fleet) {
    const FleetSetup *setup = &fleet->setup;
    FleetTotals *totals = &fleet->totals;
    bool always_busy = setup->concurrency > 0 ? clients_stay(fleet)
                                              : fleet->workload->requests.rate_per_s == 0 &&
                                                    !fleet->workload->disaggregated;
    for (int i = 0; always_busy && i < fleet->decode.pool.count; i++) {
        const Tally *tally = &fleet->decode.tallies[i];
        totals->busy_requests_per_s +=
            tally->answers > 0 ? tally->answers / tally->last_answer_s : 0;
        totals->busy_tokens_per_s += tally->answers > 0 ? tally->tokens / tally->last_answer_s : 0;
    }
    if (setup->steady)
        totals->itl = *fleet->steady_itl;
    session_stop(fleet->session);
}

static void call_off_if_missed(Fleet *fleet) {
    FleetSetup *setup = &fleet->setup;
    FleetTotals *totals = &fleet->totals;
    double allowed = ceil((1 - fleet->workload->targets.share) * setup->request_count);
    if (!setup->stops_once_missed || totals->completed - totals->within_targets <= allowed)
        return;
    totals->called_off += setup->request_count - fleet->dealt;
    setup->request_count = fleet->dealt;
}

static void complete(Fleet *fleet, Side *side, int replica, Request *request) {
    double now_s = session_now_s(fleet->session);
    scheduler_release(side->schedulers[replica], request, request->held_bytes);
    record(fleet, request, now_s);
    call_off_if_missed(fleet);
    side->tallies[replica].answers++;
    side->tallies[replica].tokens += request->output_tokens;
    side->tallies[replica].last_answer_s = now_s;
    if (fleet->totals.completed == fleet->setup.request_count)
        finish(fleet);
    else if (fleet->setup.concurrency > 0 && fleet->dealt < fleet->setup.request_count)
        deal_next(fleet, clients_stay(fleet) ? replica : NO_REPLICA, now_s);
}

static void on_left(const Pool *pool, int replica, Request *request) {
    Fleet *fleet = pool->dispatcher.fleet;
    if (request->generated == request->output_tokens || fleet->decode.pool.count == 0) {
        complete(fleet, pool->role == ROLE_PREFILL ? &fleet->prefill : &fleet->decode, replica,
                 request);
        return;
    }
    int target = choose(fleet, &fleet->decode, request, replica);
    fleet->handovers[request - fleet->requests] = (Handover){replica, target, request->held_bytes};
    scheduler_enqueue(fleet->decode.schedulers[target], request, session_now_s(fleet->session));
    scheduler_pull(fleet->decode.schedulers[target]);
}

static void start_transfer(Fleet *fleet, int number) {
    Request *request = &fleet->requests[number];
    request->ready_s = session_now_s(fleet->session);
    Handover handover = fleet->handovers[number];
    int senders = layout_attention_groups(fleet->prefill.pool.layout);
    int receivers = layout_attention_groups(fleet->decode.pool.layout);
    /* A replica's attention groups take its requests in turn. */
    int from =
        handover.source * senders + fleet->prefill.tallies[handover.source].handovers++ % senders;
    int to = handover.target * receivers +
             fleet->decode.tallies[handover.target].handovers++ % receivers;
    double bytes = handover_bytes(fleet->workload, request->prompt_tokens);
    fleet->totals.handover_bytes += bytes;
    handover_start(fleet->route, fleet->session, from, to, bytes,
                   signal_tag(SIGNAL_HANDOVER, number));
}

static void land(Fleet *fleet, int number) {
    Request *request = &fleet->requests[number];
    Handover handover = fleet->handovers[number];
    double now_s = session_now_s(fleet->session);
    fleet->totals.handover_s += now_s - request->ready_s;
    /* The client hears from the decode replica alone. */
    request->first_token_s = request->last_token_s = now_s;
    scheduler_release(fleet->prefill.schedulers[handover.source], request, handover.source_bytes);
    scheduler_land(fleet->decode.schedulers[handover.target], request);
    replica_wake(fleet->prefill.replicas[handover.source], now_s);
    replica_wake(fleet->decode.replicas[handover.target], now_s);
}

static bool has_both_pools(const Fleet *fleet) {
    return fleet->prefill.pool.count > 0 && fleet->decode.pool.count > 0;
}

/* Equal requests come and go in waves, so prompts taken and answers given each count by the share
 * of the time that they take. Two pools each count a request as progress, so only prompts tell. */
static void mark_probe(Fleet *fleet) {
    double time_s = session_now_s(fleet->session);
    if (++fleet->admissions == fleet->setup.probe_from) {
        fleet->probe_start_s = time_s;
        fleet->probe_start_progress = fleet->totals.progress;
    } else if (fleet->admissions == fleet->setup.probe_to) {
        FleetTotals *totals = &fleet->totals;
        double prefill_share = has_both_pools(fleet)
                                   ? 1
                                   : ratio_or_zero(totals->prefill.gpu_s,
                                                   totals->prefill.gpu_s + totals->decode.gpu_s);
        double served = prefill_share * (fleet->setup.probe_to - fleet->setup.probe_from) +
                        (1 - prefill_share) * (totals->progress - fleet->probe_start_progress);
        totals->probe_requests_per_s = served / (time_s - fleet->probe_start_s);
        session_stop(fleet->session);
    }
}

static void on_admitted(const Pool *pool, int replica, Request *request) {
    Fleet *fleet = pool->dispatcher.fleet;
    bool was_preempted = request->generated > 0 && pool->role == ROLE_BOTH;
    if (!was_preempted && !(pool->role == ROLE_DECODE && has_both_pools(fleet)))
        mark_probe(fleet);
    if (pool->role != ROLE_DECODE)
        return;
    if (fleet->prefill.pool.count > 0)
        session_set_timer(fleet->session,
                          session_now_s(fleet->session) + fleet->workload->software.handover_s,
                          signal_tag(SIGNAL_CONNECTED, request - fleet->requests));
    else
        scheduler_land(fleet->decode.schedulers[replica], request);
}

static Replica *replica_of(const Fleet *fleet, int rank) {
    const Pool *decode = &fleet->decode.pool;
    bool decodes = rank >= decode->first_rank && rank < pool_first_rank(decode, decode->count);
    const Side *side = decodes ? &fleet->decode : &fleet->prefill;
    return side->replicas[(rank - side->pool.first_rank) / layout_replica_gpus(side->pool.layout)];
}

static void on_done(void *state, Session *session, int rank) {
    (void)session;
    replica_on_done(replica_of(state, rank), rank);
}

static void on_signal(void *state, Session *session, uint64_t tag) {
    (void)session;
    int kind = (int)(tag % SIGNAL_KINDS), number = (int)(tag / SIGNAL_KINDS);
    if (kind == SIGNAL_DEAL)
        deal_due(state);
    else if (kind == SIGNAL_CONNECTED)
        start_transfer(state, number);
    else if (kind == SIGNAL_HANDOVER)
        land(state, number);
    else
        replica_on_signal(replica_of(state, number), kind, number);
}

static void on_start(void *state, Session *session) {
    Fleet *fleet = state;
    fleet->session = fleet->prefill.pool.session = fleet->decode.pool.session = session;
    deal_due(fleet);
}

/* The verified token, and each drafted one up to the first that is turned down. */
static double token_gain(const Speculation *speculation) {
    double gain = 1;
    for (int i = 0; i < speculation->draft_tokens; i++)
        gain = 1 + speculation->acceptance * gain;
    return gain;
}

static void build_side(Fleet *fleet, Job *job, Role role) {
    const ServingWorkload *workload = fleet->workload;
    const FleetSetup *setup = &fleet->setup;
    bool prefills = role == ROLE_PREFILL;
    Side *side = prefills ? &fleet->prefill : &fleet->decode;
    Pool *pool = &side->pool;
    Arena *arena = job->arena;
    *pool = (Pool){.arena = arena,
                   .setup = setup,
                   .workload = workload,
                   .totals = &fleet->totals,
                   .dispatcher = {fleet, on_admitted, on_left, horizon_s},
                   .role = role,
                   .layout = prefills ? workload->prefill_pool.parallel : workload->parallel,
                   .memory = prefills ? &setup->prefill_memory : &setup->decode_memory,
                   .count = prefills ? setup->replicas.prefill : setup->replicas.decode,
                   .first_rank = prefills ? setup->replicas.first_prefill_rank
                                          : setup->replicas.first_decode_rank,
                   .token_gain = token_gain(&workload->speculative)};
    pool->plans = ARENA_ARRAY(arena, StagePlan, pool->layout.pp);
    for (int stage = 0; stage < pool->layout.pp; stage++)
        pool->plans[stage] =
            stage_plan(arena, workload, pool->layout, setup->device,
                       prefills ? setup->prefill_links : setup->decode_links, stage);
    side->loads = ARENA_ARRAY(arena, int, pool->count);
    side->tallies = ARENA_ARRAY(arena, Tally, pool->count);
    side->schedulers = ARENA_ARRAY(arena, Scheduler *, pool->count);
    side->replicas = ARENA_ARRAY(arena, Replica *, pool->count);
    for (int i = 0; i < pool->count; i++) {
        side->schedulers[i] = scheduler_new(pool, i, &side->loads[i]);
        side->replicas[i] = replica_new(pool, i, side->schedulers[i], job);
    }
}

static Request *new_requests(Arena *arena, const FleetSetup *setup) {
    Request *requests = ARENA_ARRAY(arena, Request, setup->request_count);
    for (int i = 0; i < setup->request_count; i++) {
        const RequestShape *shape = &setup->requests[i];
        requests[i] = (Request){.shape = shape,
                                .prompt_tokens = padded_prompt_tokens(setup->workload, shape),
                                .output_tokens = shape->output_tokens};
        /* Clients that have been at it for long are each at another point of their answer. */
        if (setup->steady && i < setup->concurrency)
            requests[i].output_tokens =
                (int)ceil(shape->output_tokens * (i + 1.0) / setup->concurrency);
    }
    return requests;
}

Job *fleet_job(Arena *arena, const FleetSetup *setup, const FleetTotals **totals) {
    const ServingWorkload *workload = setup->workload;
    Job *job = job_new(arena, "serving", setup->gpus, SERVING_SLOT_COUNT);
    Fleet *fleet = ARENA_NEW(arena, Fleet);
    fleet->setup = *setup;
    fleet->workload = workload;
    fleet->driver = (Driver){fleet, on_start, on_done, on_signal};
    fleet->route = handover_route_new(arena, &fleet->setup);
    if (setup->steady)
        fleet->steady_itl = ARENA_NEW(arena, Histogram);
    fleet->requests = new_requests(arena, setup);
    if (workload->disaggregated)
        fleet->handovers = ARENA_ARRAY(arena, Handover, setup->request_count);
    build_side(fleet, job, ROLE_PREFILL);
    build_side(fleet, job, workload->disaggregated ? ROLE_DECODE : ROLE_BOTH);
    job->lockstep_slot = SLOT_STAGE;
    job->launch_s = workload->software.launch_s;
    job->driver = &fleet->driver;
    *totals = &fleet->totals;
    return job;
}
