/* A replica's KV cache, in bytes on one GPU. A block of a shared prefix is held once, however many
 * requests use it, and afterwards lingers until newer pages have taken all the free room. */
#include <math.h>

#include "workloads/serving/replica.h"

typedef struct {
    int users;
    double last_used; /* on the cache's clock */
} SharedBlock;

/* vLLM's watermark: the share of the cache that admission leaves for running requests to grow in.
 */
static const double growth_margin = 0.01;

int padded_prompt_tokens(const ServingWorkload *workload, const RequestShape *shape) {
    return shape->input_tokens > workload->pad_to_tokens ? shape->input_tokens
                                                         : workload->pad_to_tokens;
}

double request_cache_bytes(const FleetSetup *setup, const ServingMemory *memory, double tokens) {
    const ServingWorkload *workload = setup->workload;
    if (workload->settings.kv_cache == CACHE_CONTIGUOUS)
        return serving_sequence_bytes(memory, fmax(tokens, setup->contiguous_tokens));
    return serving_sequence_bytes(memory, tokens + 0.5 * (workload->software.page_tokens - 1));
}

bool cache_grows(const Replica *replica) {
    return replica->fleet->workload->settings.preemption && replica->pool->role == ROLE_BOTH;
}

static double block_bytes(const Replica *replica, const Request *request) {
    return request->shape->block_tokens * replica->pool->memory->full_token_bytes;
}

static double own_bytes(const Replica *replica, const Request *request, int shared_blocks) {
    bool reserves_output = !cache_grows(replica) && replica->pool->role != ROLE_PREFILL;
    double tokens =
        request->prompt_tokens + (reserves_output ? request->output_tokens : request->generated);
    return request_cache_bytes(&replica->fleet->setup, replica->pool->memory, tokens) -
           shared_blocks * block_bytes(replica, request);
}

/* Counts the leading blocks that need no prefill, and adds to *bytes those that nobody holds. */
static int look_up_prefix(const Replica *replica, const Request *request, int count,
                          double *bytes) {
    const Cache *cache = &replica->cache;
    double oldest_kept = cache->written_bytes - (cache->capacity_bytes - cache->used_bytes);
    int hits = 0;
    for (int i = 0; i < count; i++) {
        const SharedBlock *block = map_get(&cache->blocks, request->shape->blocks[i]);
        bool held = block && block->users > 0;
        hits += hits == i && (held || (block && block->last_used >= oldest_kept));
        *bytes += held ? 0 : block_bytes(replica, request);
    }
    return hits;
}

static void hold_prefix(Replica *replica, const Request *request) {
    Arena *arena = replica->fleet->arena;
    Cache *cache = &replica->cache;
    for (int i = 0; i < request->shared_blocks; i++) {
        SharedBlock *block = map_get(&cache->blocks, request->shape->blocks[i]);
        if (!block) {
            block = ARENA_NEW(arena, SharedBlock);
            map_put(&cache->blocks, arena, request->shape->blocks[i], block);
        }
        cache->used_bytes += block->users++ == 0 ? block_bytes(replica, request) : 0;
    }
}

bool cache_admit(Replica *replica, Request *request) {
    Cache *cache = &replica->cache;
    bool prefills = replica->pool->role != ROLE_DECODE;
    int blocks = prefills && replica->fleet->workload->settings.prefix_caching
                     ? request->shape->block_count
                     : 0;
    double own = own_bytes(replica, request, blocks);
    double bytes = own;
    int hits = look_up_prefix(replica, request, blocks, &bytes);
    double room = cache->capacity_bytes * (cache_grows(replica) ? 1 - growth_margin : 1);
    if (cache->used_bytes + bytes > room && cache->used_bytes >= 1)
        return false;
    request->held_bytes = own;
    cache->used_bytes += own;
    if (!prefills)
        return true;
    request->shared_blocks = blocks;
    hold_prefix(replica, request);
    int tokens = request->prompt_tokens + (int)request->generated;
    request->computed = (int)fmin(hits * request->shape->block_tokens, tokens - 1);
    request->to_prefill = tokens - request->computed;
    cache->written_bytes += (blocks - hits) * block_bytes(replica, request);
    if (request->generated == 0)
        replica->fleet->totals.cached_prompt_tokens += request->computed;
    return true;
}

void cache_grow(Replica *replica, Request *request) {
    double bytes = own_bytes(replica, request, request->shared_blocks);
    replica->cache.used_bytes += bytes - request->held_bytes;
    request->held_bytes = bytes;
}

void cache_release(Replica *replica, Request *request, double held_bytes) {
    Cache *cache = &replica->cache;
    cache->used_bytes -= held_bytes;
    cache->written_bytes += held_bytes;
    if (replica->pool->role == ROLE_DECODE)
        return;
    for (int i = 0; i < request->shared_blocks; i++) {
        SharedBlock *block = map_get(&cache->blocks, request->shape->blocks[i]);
        cache->used_bytes -= --block->users == 0 ? block_bytes(replica, request) : 0;
        block->last_used = cache->written_bytes;
    }
    request->shared_blocks = 0;
}
