/* A request's way through the fleet: to a replica, from the prefill pool to the decode pool, and
 * out. Requests are dealt ahead of their arrival, as far as the routing allows, so that a replica
 * knows for how long it can decode undisturbed. */
#include <limits.h>
#include <math.h>

#include "base/random.h"
#include "workloads/serving/replica.h"

void queue_push(Queue *queue, Request *request) {
    request->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = request;
    queue->last = request;
}

void queue_push_front(Queue *queue, Request *request) {
    request->next = queue->first;
    queue->last = queue->first ? queue->last : request;
    queue->first = request;
}

Request *queue_pop(Queue *queue) {
    Request *request = queue->first;
    queue->first = request->next;
    return request;
}

static Pool *entry_pool(Fleet *fleet) {
    return fleet->prefill.count > 0 ? &fleet->prefill : &fleet->decode;
}

static int *load_of(const Replica *replica) {
    return &replica->pool->loads[replica - replica->pool->replicas];
}

/* A waiting request weighs more than a running one, as in vLLM's data-parallel router. Otherwise a
 * replica that ends a batch of equal requests draws every arrival until it has as many again. */
void dispatch_count_waiting(Replica *replica, int change) {
    enum { WAITING_WEIGHT = 4 };
    *load_of(replica) += (WAITING_WEIGHT - 1) * change;
}

static void assign(Replica *replica, Request *request, double ready_s) {
    request->ready_s = ready_s;
    ++*load_of(replica);
    dispatch_count_waiting(replica, 1);
    queue_push(&replica->waiting, request);
}

/* Among `width` replicas from `first` on, round the pool; ties go to each in turn. */
static int least_loaded(const Pool *pool, int first, int width) {
    int best = first, least = INT_MAX;
    for (int tried = 0, offset = pool->turn % width; tried < width && least > 0; tried++) {
        int index = first + offset < pool->count ? first + offset : first + offset - pool->count;
        if (pool->loads[index] < least) {
            best = index;
            least = pool->loads[index];
        }
        offset = offset + 1 < width ? offset + 1 : 0;
    }
    return best;
}

/* In a large fleet a prefill replica keeps connections to some of the decode pool only, in ranges
 * that overlap. The least loaded of so many is next to the least loaded of all. */
static int least_loaded_peer(const Fleet *fleet, const Replica *source) {
    enum { FEWEST_PEERS = 32, SOURCES_OF_EACH = 8 };
    long sources = fleet->prefill.count, targets = fleet->decode.count;
    long width = (SOURCES_OF_EACH * targets + sources - 1) / sources;
    width = width > FEWEST_PEERS ? width : FEWEST_PEERS;
    if (width >= targets)
        return least_loaded(&fleet->decode, 0, (int)targets);
    long first = (source - fleet->prefill.replicas) * targets / sources;
    return least_loaded(&fleet->decode, (int)first, (int)width);
}

static Replica *choose(const Fleet *fleet, Pool *pool, const Request *request, Balance balance) {
    const RequestShape *shape = request->shape;
    uint64_t key =
        random_mix(fleet->setup.seed ^ pool->role, (uint64_t)(request - fleet->requests));
    /* By the second block where there is one: the first is often a system prompt common to all. */
    if (balance == BALANCE_PREFIX && shape->block_count > 0 && pool->role != ROLE_DECODE)
        key = shape->block_count > 1 ? random_mix(0, shape->blocks[1]) : shape->blocks[0];
    int index = balance == BALANCE_ROUND_ROBIN ? pool->turn : (int)(key % (uint64_t)pool->count);
    if (balance == BALANCE_LEAST_LOADED)
        index = request->prefill_replica ? least_loaded_peer(fleet, request->prefill_replica)
                                         : least_loaded(pool, 0, pool->count);
    pool->turn = (index + 1) % pool->count;
    return &pool->replicas[index];
}

static void enqueue(Replica *replica, Request *request, double ready_s) {
    assign(replica, request, ready_s);
    if (replica->waiting.first == request)
        replica_wake(replica, ready_s);
}

static void deal_next(Fleet *fleet, Replica *replica, double arrival_s) {
    Request *request = &fleet->requests[fleet->dealt++];
    request->arrival_s = arrival_s;
    if (!replica)
        replica = choose(fleet, entry_pool(fleet), request, fleet->workload->routing);
    if (replica->pool->role == ROLE_DECODE)
        request->generated = fmin(1, request->output_tokens - 0.5);
    enqueue(replica, request, arrival_s + fleet->workload->software.request_s);
}

void dispatch_deal(Fleet *fleet) {
    const FleetSetup *setup = &fleet->setup;
    bool by_load = fleet->workload->routing == BALANCE_LEAST_LOADED && entry_pool(fleet)->count > 1;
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
        deal_next(fleet, NULL, arrival_s);
    }
}

/* In a closed loop, the replica that a request has just left is the least loaded. */
static bool clients_stay(const Fleet *fleet) {
    return !fleet->workload->disaggregated &&
           (fleet->workload->routing == BALANCE_LEAST_LOADED || fleet->decode.count == 1);
}

double dispatch_horizon_s(const Replica *replica) {
    const Fleet *fleet = replica->fleet;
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

static void record(Fleet *fleet, const Request *request, double now_s) {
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
    long third = 3 * (request - fleet->requests) / fleet->setup.request_count;
    totals->waited_s += request->waited_s;
    totals->early_waited_s += third == 0 ? request->waited_s : 0;
    totals->late_waited_s += third == 2 ? request->waited_s : 0;
    totals->completed++;
    totals->end_s = now_s;
}

void dispatch_complete(Replica *replica, Request *request) {
    Fleet *fleet = replica->fleet;
    double now_s = session_now_s(fleet->session);
    cache_release(replica, request, request->held_bytes);
    replica->admitted--;
    --*load_of(replica);
    record(fleet, request, now_s);
    if (fleet->totals.completed == fleet->setup.request_count)
        session_stop(fleet->session);
    else if (fleet->setup.concurrency > 0 && fleet->dealt < fleet->setup.request_count)
        deal_next(fleet, clients_stay(fleet) ? replica : NULL, now_s);
}

void dispatch_hand_over(Replica *replica, Request *request) {
    Fleet *fleet = replica->fleet;
    if (fleet->decode.count == 0) {
        dispatch_complete(replica, request);
        return;
    }
    replica->admitted--;
    --*load_of(replica);
    request->prefill_replica = replica;
    request->source_bytes = request->held_bytes;
    Replica *target = choose(fleet, &fleet->decode, request, fleet->workload->routing);
    assign(target, request, session_now_s(fleet->session));
    dispatch_pull(target);
}

/* The GPU at a place among those that hold one request's cache: tp of them in every stage. */
static int holder(const Replica *replica, int place, int places, long request_number) {
    ServingLayout layout = replica->pool->layout;
    int index = (int)((long)place * layout.tp * layout.pp / places);
    int group = (int)(request_number % layout_attention_groups(layout));
    return replica->stages[index / layout.tp].ranks[group * layout.tp + index % layout.tp];
}

static void start_transfer(Fleet *fleet, const Request *request) {
    const ServingWorkload *workload = fleet->workload;
    ServingLayout source = fleet->prefill.layout, target = fleet->decode.layout;
    int places = (int)fmax(source.tp * source.pp, target.tp * target.pp);
    long number = request - fleet->requests;
    for (int place = 0; place < places; place++) {
        fleet->senders[place] = holder(request->prefill_replica, place, places, number);
        fleet->receivers[place] = holder(request->decode_replica, place, places, number);
    }
    double bytes = model_kv_sequence_elements(&workload->model, target.tp, request->prompt_tokens) *
                   target.tp * precision_bytes(workload->kv_precision);
    fleet->totals.handover_bytes += bytes;
    session_transfer(fleet->session, fleet->senders, fleet->receivers, places, bytes / places,
                     (uint64_t)number * SIGNAL_KINDS + SIGNAL_HANDOVER);
}

void dispatch_pull(Replica *replica) {
    Fleet *fleet = replica->fleet;
    for (Request *request; (request = scheduler_admit(replica, &replica->lanes[0]));) {
        request->decode_replica = replica;
        request->ready_s = session_now_s(fleet->session);
        if (request->prefill_replica)
            start_transfer(fleet, request);
        else
            queue_push(&replica->landed, request);
    }
}

void dispatch_land(Fleet *fleet, Request *request) {
    double now_s = session_now_s(fleet->session);
    fleet->totals.handover_s += now_s - request->ready_s;
    request->ready_s = now_s;
    cache_release(request->prefill_replica, request, request->source_bytes);
    queue_push(&request->decode_replica->landed, request);
    replica_wake(request->prefill_replica, now_s);
    replica_wake(request->decode_replica, now_s);
}
