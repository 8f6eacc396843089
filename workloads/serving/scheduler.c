/* Chooses a replica's next batch, first come first served. */
#include <math.h>

#include "workloads/serving/replica.h"

enum { SHORT_RUN = 8 };

/* A run of decode iterations is priced at its mean context, and so is kept to this share of it.
 * In a decode pool, where requests join a run late, it is kept to this share of an answer too. */
static const double run_share = 0.1;

static double now_s(const Replica *replica) {
    return session_now_s(replica->fleet->session);
}

static bool is_ready(const Replica *replica, const Request *request) {
    return request && request->ready_s <= now_s(replica);
}

static void mark_probe(Fleet *fleet) {
    double time_s = session_now_s(fleet->session);
    if (++fleet->admissions == fleet->setup.probe_from) {
        fleet->probe_start_s = time_s;
        fleet->probe_start_progress = fleet->progress;
    } else if (fleet->admissions == fleet->setup.probe_to) {
        fleet->totals.probe_requests_per_s =
            (fleet->progress - fleet->probe_start_progress) / (time_s - fleet->probe_start_s);
        session_stop(fleet->session);
    }
}

Request *scheduler_admit(Replica *replica, Lane *lane) {
    Request *request = replica->waiting.first;
    if (!is_ready(replica, request) || replica->admitted >= replica->pool->max_batch)
        return NULL;
    bool preempted = request->generated > 0 && replica->pool->role == ROLE_BOTH;
    if (!cache_admit(replica, request)) {
        lane->cache_short = true;
        return NULL;
    }
    queue_pop(&replica->waiting);
    dispatch_count_waiting(replica, -1);
    replica->admitted++;
    request->waited_s += now_s(replica) - request->ready_s;
    if (!preempted)
        mark_probe(replica->fleet);
    return request;
}

/* A pipeline's batches share the requests evenly. */
static size_t lane_limit(const Replica *replica) {
    const Pool *pool = replica->pool;
    if (pool->layout.pp == 1)
        return (size_t)pool->max_batch;
    int present = replica->admitted;
    for (const Request *request = replica->waiting.first;
         is_ready(replica, request) && present < pool->max_batch; request = request->next)
        present++;
    return (size_t)((present + pool->layout.pp - 1) / pool->layout.pp);
}

static double iteration_growth_bytes(const Replica *replica, double decoders) {
    const ServingMemory *memory = replica->pool->memory;
    return decoders * replica->fleet->token_gain *
           (memory->full_token_bytes + memory->sliding_token_bytes);
}

/* Sends the newest requests back to the queue until the others can each take a step. */
static bool preempt(Replica *replica, Lane *lane) {
    const Cache *cache = &replica->cache;
    size_t before = lane->requests.count;
    while (cache_grows(replica) && lane->requests.count > 0 && replica->admitted > 1 &&
           cache->used_bytes + iteration_growth_bytes(replica, (double)lane->requests.count) >
               cache->capacity_bytes) {
        Request *request = lane->requests.items[--lane->requests.count];
        cache_release(replica, request, request->held_bytes);
        request->ready_s = now_s(replica);
        queue_push_front(&replica->waiting, request);
        dispatch_count_waiting(replica, 1);
        replica->admitted--;
        replica->fleet->totals.preemptions++;
    }
    return lane->requests.count < before;
}

static void add_chunk(const Replica *replica, Batch *batch, Request *request, double budget) {
    const ServingWorkload *workload = replica->fleet->workload;
    request->chunk = workload->settings.chunked_prefill ? (int)fmin(request->to_prefill, budget)
                                                        : request->to_prefill;
    double chunk = request->chunk;
    batch->prompts++;
    batch->prompt_tokens += chunk;
    batch->prompt_scores +=
        chunk * (request->computed + (workload->model.encoder_only ? chunk : chunk / 2));
    batch->first_tokens += request->chunk == request->to_prefill;
}

/* Counts the decoders, and returns the fewest tokens that one of them has left. */
static double add_decoders(const Replica *replica, Lane *lane) {
    double window = replica->pool->memory->window;
    double fewest_left = INFINITY;
    Batch batch = {0};
    for (size_t i = 0; i < lane->requests.count; i++) {
        const Request *request = lane->requests.items[i];
        if (request->to_prefill > 0)
            continue;
        double context = request->prompt_tokens + request->generated;
        double left = request->output_tokens - request->generated;
        batch.decoders++;
        batch.context_tokens += context;
        batch.window_tokens += context < window ? context : window;
        fewest_left = left > 0 && left < fewest_left ? left : fewest_left;
    }
    lane->batch = batch;
    return fewest_left;
}

static void add_prompts(Replica *replica, Lane *lane, bool may_admit) {
    const ServingWorkload *workload = replica->fleet->workload;
    Batch *batch = &lane->batch;
    double budget = replica->pool->max_batch_tokens;
    if (workload->software.mixed_batches)
        budget -= batch->decoders * (1 + workload->speculative.draft_tokens);
    double unfinished = (double)lane->requests.count - batch->decoders;
    for (size_t i = lane->requests.count; unfinished > 0 && budget - batch->prompt_tokens >= 1;)
        if (lane->requests.items[--i]->to_prefill > 0) {
            add_chunk(replica, batch, lane->requests.items[i], budget - batch->prompt_tokens);
            unfinished--;
        }
    size_t limit = may_admit ? lane_limit(replica) : 0;
    while (lane->requests.count < limit && replica->waiting.first) {
        double left = budget - batch->prompt_tokens;
        bool whole = !workload->settings.chunked_prefill && batch->prompts > 0;
        Request *request = left >= (whole ? replica->waiting.first->prompt_tokens : 1)
                               ? scheduler_admit(replica, lane)
                               : NULL;
        if (!request)
            break;
        *LIST_PUSH(replica->fleet->arena, &lane->requests) = request;
        add_chunk(replica, batch, request, left);
    }
    if (batch->prompts > 0 && !workload->software.mixed_batches)
        batch->decoders = batch->context_tokens = batch->window_tokens = 0;
}

static void pad_to_longest(const Replica *replica, Lane *lane) {
    int longest = 0;
    for (size_t i = 0; i < lane->requests.count; i++)
        longest = (int)fmax(longest, lane->requests.items[i]->prompt_tokens);
    lane->batch = (Batch){0};
    for (size_t i = 0; i < lane->requests.count; i++) {
        Request *request = lane->requests.items[i];
        request->prompt_tokens = request->to_prefill = longest;
        add_chunk(replica, &lane->batch, request, INFINITY);
    }
}

static void join_landed(Replica *replica, Lane *lane) {
    dispatch_pull(replica);
    size_t limit = lane_limit(replica);
    while (replica->landed.first && lane->requests.count < limit) {
        Request *request = queue_pop(&replica->landed);
        tokens_catch_up(replica, lane, request);
        *LIST_PUSH(replica->fleet->arena, &lane->requests) = request;
    }
}

/* How many iterations start before a new request can join, judged by the last ones. */
static double iterations_to_arrival(const Replica *replica, const Batch *batch) {
    const Fleet *fleet = replica->fleet;
    const Request *next = replica->waiting.first;
    if (replica->pool->role == ROLE_DECODE)
        return replica->last_iteration_s > 0 ? run_share * fleet->workload->requests.output.mean
                                             : 1;
    if (fleet->workload->settings.batching == BATCHING_STATIC || is_ready(replica, next) ||
        replica->admitted >= replica->pool->max_batch)
        return INFINITY; /* only a request that ends can let another in */
    double horizon_s = next ? next->ready_s : dispatch_horizon_s(replica);
    if (isinf(horizon_s) || replica->last_iteration_s == 0)
        return isinf(horizon_s) ? INFINITY : 1;
    const Batch *last = &replica->last_decode;
    double growth = fmax(
        1, fmax(batch->decoders / last->decoders, batch->context_tokens / last->context_tokens));
    return 1 + (horizon_s - now_s(replica)) /
                   (replica->last_iteration_s * growth * (1 + run_share / 2));
}

/* Decode iterations in which no request can come, end or be preempted run as one program. */
static int run_length(const Replica *replica, const Batch *batch, double fewest_left) {
    const Fleet *fleet = replica->fleet;
    if (batch->prompts > 0 || replica->pool->layout.pp > 1)
        return 1;
    double mean_context = batch->context_tokens / batch->decoders;
    double length = fmin(ceil(fewest_left / fleet->token_gain - 1e-9),
                         fmax(SHORT_RUN, run_share * mean_context) / fleet->token_gain);
    if (cache_grows(replica))
        length = fmin(length, (replica->cache.capacity_bytes - replica->cache.used_bytes) /
                                  iteration_growth_bytes(replica, batch->decoders));
    return (int)fmax(
        1, fmin(fmin(length, fleet->setup.longest_run), iterations_to_arrival(replica, batch)));
}

static void extend_to_run(Replica *replica, Lane *lane, int iterations) {
    Batch *batch = &lane->batch;
    batch->iterations = iterations;
    if (cache_grows(replica)) {
        lane->reserved_bytes = iterations * iteration_growth_bytes(replica, batch->decoders);
        replica->cache.used_bytes += lane->reserved_bytes;
    }
    /* Debts are paid a request at a time, so that no iteration looks much slower than it is. */
    double paid = lane->owed_decoders > 0
                      ? fmin(1, fmax(1, 0.05 * batch->decoders) * iterations / lane->owed_decoders)
                      : 0;
    double added = batch->decoders * replica->fleet->token_gain * (iterations - 1) / 2 +
                   paid * lane->owed_context_tokens / iterations;
    batch->decoders += paid * lane->owed_decoders / iterations;
    batch->context_tokens += added;
    batch->window_tokens =
        fmin(batch->window_tokens + added, batch->decoders * replica->pool->memory->window);
    lane->owed_decoders *= 1 - paid;
    lane->owed_context_tokens *= 1 - paid;
}

bool scheduler_plan(Replica *replica, Lane *lane) {
    const EngineSettings *settings = &replica->fleet->workload->settings;
    bool is_static = settings->batching == BATCHING_STATIC;
    bool closed = is_static && lane->requests.count > 0;
    bool preempted = preempt(replica, lane);
    lane->cache_short = preempted || (closed && lane->cache_short);
    if (replica->pool->role == ROLE_DECODE)
        join_landed(replica, lane);
    double fewest_left = add_decoders(replica, lane);
    if (replica->pool->role != ROLE_DECODE && !closed)
        add_prompts(replica, lane, !preempted);
    if (lane->batch.prompts + lane->batch.decoders == 0)
        return false;
    if (is_static && settings->pad_batch && lane->batch.prompts > 0)
        pad_to_longest(replica, lane);
    /* After a preemption the queue is tried again at the very next iteration. */
    extend_to_run(replica, lane, preempted ? 1 : run_length(replica, &lane->batch, fewest_left));
    return true;
}
