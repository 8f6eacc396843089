/* What a finished batch does to its requests and to the fleet's totals. */
#include <math.h>

#include "workloads/serving/replica.h"

typedef struct {
    Replica *replica;
    const Batch *batch;
    double now_s;
    double iteration_s;
    /* Gaps between tokens come in long stretches of equal ones, which are recorded together. */
    double gap_s, gap_tokens;
    double run_tokens; /* those of a run's later iterations */
    double tokens;
} Delivery;

static void record_gap(Delivery *delivery, double gap_s, double tokens) {
    if (gap_s != delivery->gap_s) {
        histogram_add(&delivery->replica->fleet->totals.itl, delivery->gap_s, delivery->gap_tokens);
        delivery->gap_s = gap_s;
        delivery->gap_tokens = 0;
    }
    delivery->gap_tokens += tokens;
}

static void give(Delivery *delivery, Request *request, double tokens) {
    Fleet *fleet = delivery->replica->fleet;
    request->generated += tokens;
    if (request->generated > request->output_tokens - 1e-6)
        request->generated = request->output_tokens;
    request->last_token_s = delivery->now_s;
    delivery->tokens += tokens;
    fleet->progress +=
        delivery->replica->pool->role == ROLE_PREFILL ? 1 : tokens / request->output_tokens;
    if (cache_grows(delivery->replica))
        cache_grow(delivery->replica, request);
}

static void deliver_decoded(Delivery *delivery, Request *request) {
    double gain = delivery->replica->fleet->token_gain;
    int later = delivery->batch->iterations - 1;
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

static void close_delivery(const Delivery *delivery) {
    Fleet *fleet = delivery->replica->fleet;
    histogram_add(&fleet->totals.itl, delivery->gap_s, delivery->gap_tokens);
    histogram_add(&fleet->totals.itl, delivery->iteration_s / fleet->token_gain,
                  delivery->run_tokens);
    fleet->totals.output_tokens += delivery->tokens;
}

static void count_batch(Replica *replica, const Lane *lane, const Delivery *delivery) {
    FleetTotals *totals = &replica->fleet->totals;
    const Batch *batch = &lane->batch;
    const Cache *cache = &replica->cache;
    double seconds = delivery->now_s - lane->started_s;
    double bytes = fmin(cache->used_bytes, cache->capacity_bytes) /
                   layout_attention_groups(replica->pool->layout);
    totals->prefill.tokens += batch->prompt_tokens;
    totals->batch_s += seconds;
    totals->request_batch_s += seconds * (double)lane->requests.count;
    totals->cache_short_s += lane->cache_short ? seconds : 0;
    totals->peak_batch = (int)fmax(totals->peak_batch, replica->admitted);
    if (replica->pool->role != ROLE_PREFILL) {
        totals->cache_s += seconds;
        totals->cache_byte_s += seconds * bytes;
        totals->peak_cache_bytes = fmax(totals->peak_cache_bytes, bytes);
    }
    if (batch_phase(batch) == PHASE_DECODE) {
        totals->decode.tokens += delivery->tokens;
        replica->last_decode = *batch;
        replica->last_iteration_s = delivery->iteration_s;
        replica->last_run_end_s = delivery->now_s;
    }
}

static void remove_finished(Replica *replica, Lane *lane, size_t finished) {
    bool is_static = replica->fleet->workload->settings.batching == BATCHING_STATIC;
    bool hands_over = replica->pool->role == ROLE_PREFILL;
    if (!hands_over && finished < (is_static ? lane->requests.count : 1))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < lane->requests.count; i++) {
        Request *request = lane->requests.items[i];
        if (request->generated == request->output_tokens)
            dispatch_complete(replica, request);
        else if (hands_over && request->to_prefill == 0)
            dispatch_hand_over(replica, request);
        else
            lane->requests.items[kept++] = request;
    }
    lane->requests.count = kept;
}

void tokens_deliver(Replica *replica, Lane *lane) {
    Fleet *fleet = replica->fleet;
    Delivery delivery = {replica, &lane->batch, .now_s = session_now_s(fleet->session)};
    delivery.iteration_s = (delivery.now_s - lane->started_s) / lane->batch.iterations;
    replica->cache.used_bytes -= lane->reserved_bytes;
    lane->reserved_bytes = 0;
    size_t finished = 0;
    for (size_t i = 0; i < lane->requests.count; i++) {
        Request *request = lane->requests.items[i];
        if (request->chunk > 0)
            deliver_prefilled(&delivery, request);
        else if (request->to_prefill == 0 && lane->batch.decoders > 0)
            deliver_decoded(&delivery, request);
        finished += request->generated == request->output_tokens;
    }
    close_delivery(&delivery);
    count_batch(replica, lane, &delivery);
    remove_finished(replica, lane, finished);
}

void tokens_catch_up(Replica *replica, Lane *lane, Request *request) {
    Fleet *fleet = replica->fleet;
    double now_s = session_now_s(fleet->session);
    if (replica->last_run_end_s != now_s || replica->last_decode.iterations <= 1)
        return;
    double missed =
        fmin(floor((now_s - request->ready_s) / replica->last_iteration_s),
             ceil((request->output_tokens - request->generated) / fleet->token_gain) - 2);
    Batch run = {.iterations = (int)fmin(missed, replica->last_decode.iterations - 1)};
    if (run.iterations < 1)
        return;
    Delivery delivery = {replica, &run, .now_s = now_s, .iteration_s = replica->last_iteration_s};
    deliver_decoded(&delivery, request);
    close_delivery(&delivery);
    fleet->totals.decode.tokens += delivery.tokens;
    fleet->totals.request_batch_s += run.iterations * delivery.iteration_s;
    lane->owed_decoders += run.iterations;
    lane->owed_context_tokens += (double)run.iterations * request->prompt_tokens;
}
