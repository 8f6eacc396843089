#include "workloads/serving/fleet/scheduler.h"

#include <math.h>

#include "workloads/serving/fleet/cruise.h"

enum { SHORT_RUN = 8 };
/* A waiting request weighs more than a running one, as in vLLM's data-parallel router. Otherwise a
 * replica that ends a batch of equal requests draws every arrival until it has as many again. */
enum { WAITING_WEIGHT = 4 };

/* A run of decode iterations is priced at its mean context, and so is kept to this share of it.
 * In a decode pool, where requests join a run late, it is kept to this share of an answer too. */
static const double run_share = 0.1;
/* Of max_batch_tokens, what gathered prompts must reach to count as a full batch. */
static const double full_share = 0.9;

typedef struct {
    TAILQ_HEAD(LaneOrder, Request) all; /* the newest last */
    Cruise cruise;
    LIST(Request *) requests; /* those that do not cruise */
    Batch batch;
    double started_s;
    double reserved_bytes; /* for the tokens that the batch will add */
    bool cache_short;
    /* Work owed for requests that joined the last run of iterations after it began. */
    double owed_decoders, owed_context_tokens;
} Lane;

struct Scheduler {
    const Pool *pool;
    int number;
    int *load;
    int max_batch;
    double max_batch_tokens;
    Lane *lanes;
    STAILQ_HEAD(, Request) waiting, landed; /* `landed` have their cache from the prefill pool */
    int admitted;
    Cache *cache;
    /* The last batch that only decoded, and how long each of its iterations took. */
    Batch last_decode;
    double last_iteration_s;
    double last_run_end_s;
    /* Requests that were ready at this time are known to the scheduler. */
    double polled_s;
    int unpolled; /* decode iterations since it last looked */
    int gathered; /* those for which it has held prompts back */
};

Scheduler *scheduler_new(const Pool *pool, int replica, int *load) {
    const EngineSettings *settings = &pool->workload->settings;
    double groups = layout_attention_groups(pool->layout);
    Scheduler *scheduler = ARENA_NEW(pool->arena, Scheduler);
    *scheduler = (Scheduler){.pool = pool,
                             .number = replica,
                             .load = load,
                             .max_batch = (int)fmin(settings->max_batch * groups, MAX_REQUESTS),
                             .max_batch_tokens = settings->batching == BATCHING_STATIC
                                                     ? INFINITY
                                                     : settings->max_batch_tokens * groups,
                             .lanes = ARENA_ARRAY(pool->arena, Lane, pool->layout.pp),
                             .cache = cache_new(pool)};
    STAILQ_INIT(&scheduler->waiting);
    STAILQ_INIT(&scheduler->landed);
    for (Lane *lane = scheduler->lanes; lane < scheduler->lanes + pool->layout.pp; lane++) {
        TAILQ_INIT(&lane->all);
        lane->cruise = (Cruise){.pool = pool, .cache = scheduler->cache};
    }
    return scheduler;
}

bool scheduler_enqueue(Scheduler *scheduler, Request *request, double ready_s) {
    request->ready_s = ready_s;
    *scheduler->load += WAITING_WEIGHT;
    STAILQ_INSERT_TAIL(&scheduler->waiting, request, queue);
    return STAILQ_FIRST(&scheduler->waiting) == request;
}

double scheduler_next_ready_s(const Scheduler *scheduler) {
    return STAILQ_EMPTY(&scheduler->waiting) ? 0 : STAILQ_FIRST(&scheduler->waiting)->ready_s;
}

static double now_s(const Scheduler *scheduler) {
    return session_now_s(scheduler->pool->session);
}

static bool is_ready(const Scheduler *scheduler, const Request *request) {
    return request && request->ready_s <= scheduler->polled_s;
}

/* After a batch. An engine looks at its queue after each prefill, and each poll_iterations that
 * decode; one that schedules ahead looked as the last iteration began. */
static void poll(Scheduler *scheduler, const Batch *batch, double iteration_s) {
    const EngineSettings *settings = &scheduler->pool->workload->settings;
    int since = scheduler->unpolled + batch->iterations;
    bool looked = batch->prompts > 0 || since >= settings->poll_iterations;
    scheduler->unpolled = batch->prompts > 0 ? 0 : since % settings->poll_iterations;
    if (looked)
        scheduler->polled_s =
            fmax(scheduler->polled_s, now_s(scheduler) - iteration_s * (scheduler->unpolled +
                                                                        settings->schedules_ahead));
}

/* A replica with nothing to run waits on its queue. A pipeline's stages look in turn, and a decode
 * pool takes its requests beside its iterations. */
static bool sees_at_once(const Scheduler *scheduler) {
    const Pool *pool = scheduler->pool;
    return scheduler->admitted == 0 || pool->layout.pp > 1 || pool->role == ROLE_DECODE;
}

static size_t lane_size(const Lane *lane) {
    return lane->requests.count + lane->cruise.heap.count;
}

static void lane_add(const Scheduler *scheduler, Lane *lane, Request *request) {
    TAILQ_INSERT_TAIL(&lane->all, request, in_lane);
    *LIST_PUSH(scheduler->pool->arena, &lane->requests) = request;
}

static Request *lane_take_newest(Lane *lane) {
    Request *newest = TAILQ_LAST(&lane->all, LaneOrder);
    TAILQ_REMOVE(&lane->all, newest, in_lane);
    if (newest->cruise_place > 0) {
        cruise_leave(&lane->cruise, newest);
        return newest;
    }
    Request **at = &lane->requests.items[--lane->requests.count];
    for (Request *moved = *at; moved != newest;) {
        Request *earlier = *--at;
        *at = moved;
        moved = earlier;
    }
    return newest;
}

/* Moves the first waiting request in, if there is room. */
static Request *admit(Scheduler *scheduler, Lane *lane) {
    Request *request = STAILQ_FIRST(&scheduler->waiting);
    if (!is_ready(scheduler, request) || scheduler->admitted >= scheduler->max_batch)
        return NULL;
    if (!cache_admit(scheduler->cache, request)) {
        lane->cache_short = true;
        return NULL;
    }
    STAILQ_REMOVE_HEAD(&scheduler->waiting, queue);
    *scheduler->load -= WAITING_WEIGHT - 1;
    scheduler->admitted++;
    request->waited_s += now_s(scheduler) - request->ready_s;
    scheduler->pool->dispatcher.admitted(scheduler->pool, scheduler->number, request);
    return request;
}

/* A pipeline's batches share the requests evenly. */
static size_t lane_limit(const Scheduler *scheduler) {
    const Pool *pool = scheduler->pool;
    if (pool->layout.pp == 1)
        return (size_t)scheduler->max_batch;
    int present = scheduler->admitted;
    for (const Request *request = STAILQ_FIRST(&scheduler->waiting);
         is_ready(scheduler, request) && present < scheduler->max_batch;
         request = STAILQ_NEXT(request, queue))
        present++;
    return (size_t)((present + pool->layout.pp - 1) / pool->layout.pp);
}

static double iteration_growth_bytes(const Scheduler *scheduler, double decoders) {
    const ServingMemory *memory = scheduler->pool->memory;
    return decoders * scheduler->pool->token_gain *
           (memory->full_token_bytes + memory->sliding_token_bytes);
}

/* Sends the newest requests back to the queue until the others can each take a step. */
static bool preempt(Scheduler *scheduler, Lane *lane) {
    size_t before = lane_size(lane);
    while (cache_grows(scheduler->cache) && lane_size(lane) > 0 && scheduler->admitted > 1 &&
           iteration_growth_bytes(scheduler, (double)lane_size(lane)) >
               cache_free_bytes(scheduler->cache)) {
        Request *request = lane_take_newest(lane);
        cache_evict(scheduler->cache, request);
        request->ready_s = scheduler->polled_s = now_s(scheduler);
        STAILQ_INSERT_HEAD(&scheduler->waiting, request, queue);
        *scheduler->load += WAITING_WEIGHT - 1;
        scheduler->admitted--;
        scheduler->pool->totals->preemptions++;
    }
    return lane_size(lane) < before;
}

static void add_chunk(const Scheduler *scheduler, Batch *batch, Request *request, double budget) {
    const ServingWorkload *workload = scheduler->pool->workload;
    budget = fmin(budget, workload->settings.max_batch_tokens); /* of its one attention group */
    request->chunk = workload->settings.chunked_prefill ? (int)fmin(request->to_prefill, budget)
                                                        : request->to_prefill;
    batch->loaded_bytes += request->loaded_bytes;
    request->loaded_bytes = 0;
    double chunk = request->chunk;
    batch->prompts++;
    batch->prompt_tokens += chunk;
    batch->prompt_scores +=
        chunk * (request->computed + (workload->model.encoder_only ? chunk : chunk / 2));
    batch->first_tokens += request->chunk == request->to_prefill;
}

/* Counts the decoders, and returns the fewest tokens that one of them has left. */
static double add_decoders(const Scheduler *scheduler, Lane *lane) {
    double window = scheduler->pool->memory->window;
    double fewest_left = cruise_fewest_left(&lane->cruise);
    Batch batch = cruise_batch(&lane->cruise);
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

/* TensorRT-LLM's batch_wait_timeout_iters, and the timeout_iters of its attention_dp_config. */
static bool keeps_gathering(const Scheduler *scheduler, const Lane *lane) {
    const Pool *pool = scheduler->pool;
    if (scheduler->gathered >= pool->workload->settings.gather_iterations || pool->layout.pp > 1 ||
        lane->batch.decoders == 0)
        return false;
    int groups = layout_attention_groups(pool->layout), prompts = 0;
    double tokens = 0;
    for (const Request *request = STAILQ_FIRST(&scheduler->waiting); is_ready(scheduler, request);
         request = STAILQ_NEXT(request, queue)) {
        tokens += request->prompt_tokens;
        if (groups > 1 ? ++prompts == groups : tokens >= full_share * scheduler->max_batch_tokens)
            return false;
    }
    return tokens > 0;
}

static void add_prompts(Scheduler *scheduler, Lane *lane, bool may_admit) {
    const ServingWorkload *workload = scheduler->pool->workload;
    Batch *batch = &lane->batch;
    double budget = scheduler->max_batch_tokens;
    if (workload->software.mixed_batches)
        budget -= batch->decoders * (1 + workload->speculative.draft_tokens);
    double unfinished = (double)lane_size(lane) - batch->decoders;
    for (size_t i = lane->requests.count; unfinished > 0 && budget - batch->prompt_tokens >= 1;)
        if (lane->requests.items[--i]->to_prefill > 0) {
            add_chunk(scheduler, batch, lane->requests.items[i], budget - batch->prompt_tokens);
            unfinished--;
        }
    size_t limit = may_admit ? lane_limit(scheduler) : 0;
    while (lane_size(lane) < limit && STAILQ_FIRST(&scheduler->waiting)) {
        double left = budget - batch->prompt_tokens;
        bool whole = !workload->settings.chunked_prefill && batch->prompts > 0;
        Request *request = left >= (whole ? STAILQ_FIRST(&scheduler->waiting)->prompt_tokens : 1)
                               ? admit(scheduler, lane)
                               : NULL;
        if (!request)
            break;
        lane_add(scheduler, lane, request);
        add_chunk(scheduler, batch, request, left);
    }
    if (batch->prompts > 0 && !workload->software.mixed_batches)
        batch->decoders = batch->context_tokens = batch->window_tokens = 0;
}

static void pad_to_longest(const Scheduler *scheduler, Lane *lane) {
    int longest = 0;
    for (size_t i = 0; i < lane->requests.count; i++)
        longest = (int)fmax(longest, lane->requests.items[i]->prompt_tokens);
    lane->batch = (Batch){0};
    for (size_t i = 0; i < lane->requests.count; i++) {
        Request *request = lane->requests.items[i];
        request->prompt_tokens = request->to_prefill = longest;
        add_chunk(scheduler, &lane->batch, request, INFINITY);
    }
}

/* The tokens of finished iterations, as they are handed out. */
typedef struct {
    Histogram *itl;
    bool hands_over;
    double gain;
    int later; /* iterations after the first */
    double now_s;
    double iteration_s;
    /* Gaps between tokens come in long stretches of equal ones, which are recorded together. */
    double gap_s, gap_tokens;
    double run_tokens; /* those of a run's later iterations */
    double tokens;
    double progress; /* that of the totals */
    int answers;
} Delivery;

static inline void record_gap(Delivery *delivery, double gap_s, double tokens) {
    if (gap_s != delivery->gap_s) {
        histogram_add(delivery->itl, delivery->gap_s, delivery->gap_tokens);
        delivery->gap_s = gap_s;
        delivery->gap_tokens = 0;
    }
    delivery->gap_tokens += tokens;
}

static inline void give(Delivery *delivery, Request *request, double tokens) {
    request->generated += tokens;
    if (request->generated > request->output_tokens - 1e-6) {
        request->generated = request->output_tokens;
        delivery->answers++;
    }
    request->last_token_s = delivery->now_s;
    delivery->tokens += tokens;
    delivery->progress += delivery->hands_over ? 1 : tokens / request->output_tokens;
}

static void deliver_decoded(Delivery *delivery, Request *request) {
    double gain = delivery->gain;
    int later = delivery->later;
    double left = request->output_tokens - request->generated;
    if (left <= 0)
        return; /* it only pads a static batch */
    double tokens = left < gain * (later + 1) ? left : gain * (later + 1);
    double first = tokens < gain ? tokens : gain;
    double waited_s = delivery->now_s - request->last_token_s - later * delivery->iteration_s;
    if (tokens < gain * (later + 1) && later > 0) { /* a last step that speculation overshot */
        record_gap(delivery, (delivery->now_s - request->last_token_s) / tokens, tokens);
    } else {
        record_gap(delivery, waited_s / first, first);
        delivery->run_tokens += tokens - first;
    }
    give(delivery, request, tokens);
}

static void deliver_prefilled(Delivery *delivery, Request *request) {
    request->computed += request->chunk;
    request->to_prefill -= request->chunk;
    request->chunk = 0;
    if (request->to_prefill > 0)
        return;
    double tokens = fmin(1, request->output_tokens - request->generated);
    if (request->generated == 0)
        request->first_token_s = delivery->now_s;
    else
        record_gap(delivery, (delivery->now_s - request->last_token_s) / tokens, tokens);
    give(delivery, request, tokens);
}

static void deliver_cruising(Delivery *delivery, Cruise *cruise) {
    double count = (double)cruise->heap.count, gain = delivery->gain;
    double tokens = gain * (delivery->later + 1);
    double waited_s =
        delivery->now_s - cruise->last_token_s - delivery->later * delivery->iteration_s;
    record_gap(delivery, waited_s / gain, count * gain);
    delivery->run_tokens += count * (tokens - gain);
    delivery->tokens += count * tokens;
    delivery->progress += tokens * cruise->inverse_outputs;
    cruise_advance(cruise, tokens, delivery->now_s);
}

/* `batch` has just run its iterations, of `iteration_s` each. `cruise` may be NULL. */
static Delivery deliver(const Scheduler *scheduler, const Batch *batch, double iteration_s,
                        Cruise *cruise, Request *const *requests, size_t count) {
    const Pool *pool = scheduler->pool;
    FleetTotals *totals = pool->totals;
    Delivery delivery = {&totals->itl,
                         pool->role == ROLE_PREFILL,
                         pool->token_gain,
                         batch->iterations - 1,
                         now_s(scheduler),
                         iteration_s,
                         .progress = totals->progress};
    bool decodes = batch->decoders > 0;
    if (decodes && cruise && cruise->heap.count > 0)
        deliver_cruising(&delivery, cruise);
    for (size_t i = 0; i < count; i++)
        if (requests[i]->chunk > 0)
            deliver_prefilled(&delivery, requests[i]);
        else if (requests[i]->to_prefill == 0 && decodes)
            deliver_decoded(&delivery, requests[i]);
    if (cache_grows(scheduler->cache))
        cache_grow(scheduler->cache, requests, count);
    histogram_add(&totals->itl, delivery.gap_s, delivery.gap_tokens);
    histogram_add(&totals->itl, iteration_s / pool->token_gain, delivery.run_tokens);
    totals->output_tokens += delivery.tokens;
    totals->progress = delivery.progress;
    return delivery;
}

void scheduler_pull(Scheduler *scheduler) {
    scheduler->polled_s = now_s(scheduler);
    while (admit(scheduler, &scheduler->lanes[0]))
        continue;
}

void scheduler_land(Scheduler *scheduler, Request *request) {
    request->ready_s = now_s(scheduler);
    STAILQ_INSERT_TAIL(&scheduler->landed, request, queue);
}

/* Gives a request from the prefill pool the iterations of the last run that it came in time for. */
static void catch_up(Scheduler *scheduler, Lane *lane, Request *request) {
    const Pool *pool = scheduler->pool;
    double iteration_s = scheduler->last_iteration_s;
    if (scheduler->last_run_end_s != now_s(scheduler) || scheduler->last_decode.iterations <= 1)
        return;
    double missed =
        fmin(floor((now_s(scheduler) - request->ready_s) / iteration_s),
             ceil((request->output_tokens - request->generated) / pool->token_gain) - 2);
    Batch run = {.decoders = 1,
                 .iterations = (int)fmin(missed, scheduler->last_decode.iterations - 1)};
    if (run.iterations < 1)
        return;
    pool->totals->decode.tokens += deliver(scheduler, &run, iteration_s, NULL, &request, 1).tokens;
    pool->totals->request_batch_s += run.iterations * iteration_s;
    lane->owed_decoders += run.iterations;
    lane->owed_context_tokens += (double)run.iterations * request->prompt_tokens;
}

static void join_landed(Scheduler *scheduler, Lane *lane) {
    scheduler_pull(scheduler);
    size_t limit = lane_limit(scheduler);
    while (STAILQ_FIRST(&scheduler->landed) && lane_size(lane) < limit) {
        Request *request = STAILQ_FIRST(&scheduler->landed);
        STAILQ_REMOVE_HEAD(&scheduler->landed, queue);
        catch_up(scheduler, lane, request);
        lane_add(scheduler, lane, request);
    }
}

/* How many iterations start before a new request can join, judged by the last ones. */
static double iterations_to_arrival(const Scheduler *scheduler, const Batch *batch) {
    const Pool *pool = scheduler->pool;
    const Request *next = STAILQ_FIRST(&scheduler->waiting);
    if (scheduler->pool->role == ROLE_DECODE)
        return scheduler->last_iteration_s > 0 ? run_share * pool->workload->requests.output.mean
                                               : 1;
    if (pool->workload->settings.batching == BATCHING_STATIC || is_ready(scheduler, next) ||
        scheduler->admitted >= scheduler->max_batch)
        return INFINITY; /* only a request that ends can let another in */
    double horizon_s = next ? next->ready_s : pool->dispatcher.horizon_s(pool);
    if (horizon_s <= now_s(scheduler) && next) /* it is there, but not yet seen */
        return pool->workload->settings.poll_iterations - scheduler->unpolled;
    if (isinf(horizon_s) || scheduler->last_iteration_s == 0)
        return isinf(horizon_s) ? INFINITY : 1;
    const Batch *last = &scheduler->last_decode;
    double growth = fmax(
        1, fmax(batch->decoders / last->decoders, batch->context_tokens / last->context_tokens));
    return 1 + (horizon_s - now_s(scheduler)) /
                   (scheduler->last_iteration_s * growth * (1 + run_share / 2));
}

/* Decode iterations in which no request can come, end or be preempted run as one program. */
static int run_length(const Scheduler *scheduler, const Batch *batch, double fewest_left) {
    const Pool *pool = scheduler->pool;
    if (batch->prompts > 0 || scheduler->pool->layout.pp > 1)
        return 1;
    double mean_context = batch->context_tokens / batch->decoders;
    double length = fmin(ceil(fewest_left / pool->token_gain - 1e-9),
                         fmax(SHORT_RUN, run_share * mean_context) / pool->token_gain);
    if (cache_grows(scheduler->cache) && iteration_growth_bytes(scheduler, 1) > 0)
        length = fmin(length, cache_free_bytes(scheduler->cache) /
                                  iteration_growth_bytes(scheduler, batch->decoders));
    return (int)fmax(
        1, fmin(fmin(length, pool->setup->longest_run), iterations_to_arrival(scheduler, batch)));
}

static void extend_to_run(Scheduler *scheduler, Lane *lane, int iterations) {
    Batch *batch = &lane->batch;
    batch->iterations = iterations;
    if (cache_grows(scheduler->cache)) {
        lane->reserved_bytes = iterations * iteration_growth_bytes(scheduler, batch->decoders);
        cache_reserve(scheduler->cache, lane->reserved_bytes);
    }
    /* Debts are paid a request at a time, so that no iteration looks much slower than it is. */
    double paid = lane->owed_decoders > 0
                      ? fmin(1, fmax(1, 0.05 * batch->decoders) * iterations / lane->owed_decoders)
                      : 0;
    double added = batch->decoders * scheduler->pool->token_gain * (iterations - 1) / 2 +
                   paid * lane->owed_context_tokens / iterations;
    batch->decoders += paid * lane->owed_decoders / iterations;
    batch->context_tokens += added;
    batch->window_tokens =
        fmin(batch->window_tokens + added, batch->decoders * scheduler->pool->memory->window);
    lane->owed_decoders *= 1 - paid;
    lane->owed_context_tokens *= 1 - paid;
}

const Batch *scheduler_plan(Scheduler *scheduler, int lane_number, int *requests) {
    Lane *lane = &scheduler->lanes[lane_number];
    const EngineSettings *settings = &scheduler->pool->workload->settings;
    bool is_static = settings->batching == BATCHING_STATIC;
    bool closed = is_static && lane->requests.count > 0;
    if (sees_at_once(scheduler))
        scheduler->polled_s = now_s(scheduler);
    bool preempted = preempt(scheduler, lane);
    lane->cache_short = preempted || (closed && lane->cache_short);
    if (scheduler->pool->role == ROLE_DECODE)
        join_landed(scheduler, lane);
    double fewest_left = add_decoders(scheduler, lane);
    bool gathers = scheduler->pool->role == ROLE_BOTH && keeps_gathering(scheduler, lane);
    if (scheduler->pool->role != ROLE_DECODE && !closed)
        add_prompts(scheduler, lane, !preempted && !gathers);
    scheduler->gathered = lane->batch.prompts > 0 ? 0 : scheduler->gathered + gathers;
    if (lane->batch.prompts + lane->batch.decoders == 0)
        return NULL;
    if (is_static && settings->pad_batch && lane->batch.prompts > 0)
        pad_to_longest(scheduler, lane);
    /* After a preemption the queue is tried again at the very next iteration. */
    extend_to_run(scheduler, lane,
                  preempted || gathers ? 1 : run_length(scheduler, &lane->batch, fewest_left));
    lane->started_s = now_s(scheduler);
    *requests = (int)lane_size(lane);
    return &lane->batch;
}

static void count_batch(Scheduler *scheduler, const Lane *lane, double tokens) {
    FleetTotals *totals = scheduler->pool->totals;
    const Batch *batch = &lane->batch;
    double seconds = now_s(scheduler) - lane->started_s;
    double bytes = cache_bytes_per_gpu(scheduler->cache);
    totals->prefill.tokens += batch->prompt_tokens;
    totals->batch_s += seconds;
    totals->request_batch_s += seconds * (double)lane_size(lane);
    totals->cache_short_s += lane->cache_short ? seconds : 0;
    totals->peak_batch = (int)fmax(totals->peak_batch, scheduler->admitted);
    if (scheduler->pool->role != ROLE_PREFILL) {
        totals->cache_s += seconds;
        totals->cache_byte_s += seconds * bytes;
        totals->peak_cache_bytes = fmax(totals->peak_cache_bytes, bytes);
    }
    if (batch_phase(batch) == PHASE_DECODE) {
        totals->decode.tokens += tokens;
        scheduler->last_decode = *batch;
        scheduler->last_iteration_s = seconds / batch->iterations;
        scheduler->last_run_end_s = now_s(scheduler);
    }
}

static bool is_answered(const Request *request) {
    return request->generated == request->output_tokens;
}

static void remove_finished(Scheduler *scheduler, Lane *lane) {
    size_t finished = 0, kept = 0;
    for (size_t i = 0; i < lane->requests.count; i++)
        finished += is_answered(lane->requests.items[i]);
    bool is_static = scheduler->pool->workload->settings.batching == BATCHING_STATIC;
    bool hands_over = scheduler->pool->role == ROLE_PREFILL;
    if (!hands_over && finished < (is_static ? lane->requests.count : 1))
        return;
    for (size_t i = 0; i < lane->requests.count; i++) {
        Request *request = lane->requests.items[i];
        if (is_answered(request) || (hands_over && request->to_prefill == 0)) {
            TAILQ_REMOVE(&lane->all, request, in_lane);
            scheduler->admitted--;
            --*scheduler->load;
            scheduler->pool->dispatcher.left(scheduler->pool, scheduler->number, request);
        } else {
            lane->requests.items[kept++] = request;
        }
    }
    lane->requests.count = kept;
}

/* Those that the batch may have answered. */
static void end_cruises(const Scheduler *scheduler, Lane *lane) {
    double tokens = scheduler->pool->token_gain * lane->batch.iterations;
    while (lane->batch.decoders > 0 && cruise_fewest_left(&lane->cruise) < tokens + 1e-3) {
        Request *request = cruise_first(&lane->cruise);
        cruise_leave(&lane->cruise, request);
        *LIST_PUSH(scheduler->pool->arena, &lane->requests) = request;
    }
}

/* After a batch that gave a token to all that decode. A static batch keeps those that have ended,
 * and --detail rank takes no shortcut. */
static void begin_cruises(const Scheduler *scheduler, Lane *lane) {
    const Pool *pool = scheduler->pool;
    if (lane->batch.decoders == 0 || pool->setup->longest_run == 1 ||
        pool->workload->settings.batching == BATCHING_STATIC)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < lane->requests.count; i++) {
        Request *request = lane->requests.items[i];
        if (request->to_prefill > 0 || !cruise_join(&lane->cruise, request))
            lane->requests.items[kept++] = request;
    }
    lane->requests.count = kept;
}

void scheduler_finish(Scheduler *scheduler, int lane_number) {
    Lane *lane = &scheduler->lanes[lane_number];
    double iteration_s = (now_s(scheduler) - lane->started_s) / lane->batch.iterations;
    cache_reserve(scheduler->cache, -lane->reserved_bytes);
    lane->reserved_bytes = 0;
    end_cruises(scheduler, lane);
    Delivery given = deliver(scheduler, &lane->batch, iteration_s, &lane->cruise,
                             lane->requests.items, lane->requests.count);
    count_batch(scheduler, lane, given.tokens);
    poll(scheduler, &lane->batch, iteration_s);
    if (given.answers > 0 || given.hands_over)
        remove_finished(scheduler, lane);
    begin_cruises(scheduler, lane);
}

void scheduler_release(Scheduler *scheduler, Request *request, double held_bytes) {
    cache_release(scheduler->cache, request, held_bytes);
}
