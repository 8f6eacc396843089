#include "workloads/serving/fleet/cache.h"

#include <math.h>

#include "base/map.h"

typedef struct {
    int users;
    double last_used; /* on the cache's clock */
} SharedBlock;

struct Cache {
    const Pool *pool;
    double capacity_bytes, used_bytes;
    double host_bytes;
    Map blocks;           /* shared prefix blocks, by id */
    double written_bytes; /* ever; the clock by which unused blocks age */
};

/* vLLM's watermark: the share of the cache that admission leaves for running requests to grow in.
 */
static const double growth_margin = 0.01;

int padded_prompt_tokens(const ServingWorkload *workload, const RequestShape *shape) {
    return shape->input_tokens > workload->pad_to_tokens ? shape->input_tokens
                                                         : workload->pad_to_tokens;
}

/* A request holds room for its tokens and the spare ones, or for the least if those are more. */
typedef struct {
    double spare_tokens, least_tokens;
} Paging;

static Paging paging_of(const FleetSetup *setup) {
    const ServingWorkload *workload = setup->workload;
    if (workload->settings.kv_cache == CACHE_CONTIGUOUS)
        return (Paging){.least_tokens = setup->contiguous_tokens};
    return (Paging){.spare_tokens = 0.5 * (workload->software.page_tokens - 1)};
}

static double paged_bytes(Paging paging, const ServingMemory *memory, double tokens) {
    tokens += paging.spare_tokens;
    return serving_sequence_bytes(memory,
                                  tokens > paging.least_tokens ? tokens : paging.least_tokens);
}

double request_cache_bytes(const FleetSetup *setup, const ServingMemory *memory, double tokens) {
    return paged_bytes(paging_of(setup), memory, tokens);
}

Cache *cache_new(const Pool *pool) {
    Cache *cache = ARENA_NEW(pool->arena, Cache);
    cache->pool = pool;
    cache->capacity_bytes = pool->memory->cache_bytes * layout_attention_groups(pool->layout);
    cache->host_bytes = pool->workload->host_cache_bytes * layout_attention_groups(pool->layout);
    return cache;
}

double cache_free_bytes(const Cache *cache) {
    return cache->capacity_bytes - cache->used_bytes;
}

double cache_bytes_per_gpu(const Cache *cache) {
    return fmin(cache->used_bytes, cache->capacity_bytes) /
           layout_attention_groups(cache->pool->layout);
}

void cache_reserve(Cache *cache, double bytes) {
    cache->used_bytes += bytes;
}

bool cache_grows(const Cache *cache) {
    return cache->pool->workload->settings.preemption && cache->pool->role == ROLE_BOTH;
}

static double block_bytes(const Cache *cache, const Request *request) {
    return request->shape->block_tokens * cache->pool->memory->full_token_bytes;
}

static double own_bytes(const Cache *cache, const Request *request, int shared_blocks) {
    bool reserves_output = !cache_grows(cache) && cache->pool->role != ROLE_PREFILL;
    double tokens =
        request->prompt_tokens + (reserves_output ? request->output_tokens : request->generated);
    return request_cache_bytes(cache->pool->setup, cache->pool->memory, tokens) -
           shared_blocks * block_bytes(cache, request);
}

/* The host also has a copy of the pages in use. */
static bool is_on_host(const Cache *cache, double last_used) {
    return cache->host_bytes > 0 &&
           cache->written_bytes - last_used + cache->used_bytes <= cache->host_bytes;
}

/* Leading blocks of a prefix that need no prefill. */
typedef struct {
    int on_device, anywhere;
} Hits;

/* Adds to *bytes the blocks that nobody holds. */
static Hits look_up_prefix(const Cache *cache, const Request *request, int count, double *bytes) {
    double oldest_kept = cache->written_bytes - cache_free_bytes(cache);
    Hits hits = {0};
    for (int i = 0; i < count; i++) {
        const SharedBlock *block = map_get(&cache->blocks, request->shape->blocks[i]);
        bool held = block && block->users > 0;
        bool kept = held || (block && block->last_used >= oldest_kept);
        hits.on_device += hits.on_device == i && kept;
        hits.anywhere +=
            hits.anywhere == i && (kept || (block && is_on_host(cache, block->last_used)));
        *bytes += held ? 0 : block_bytes(cache, request);
    }
    return hits;
}

/* Sets what is left to prefill, and what must be loaded first. */
static void resume(const Cache *cache, Request *request, Hits hits) {
    FleetTotals *totals = cache->pool->totals;
    const ServingMemory *memory = cache->pool->memory;
    int tokens = request->prompt_tokens + (int)request->generated;
    double block_tokens = request->shape->block_tokens;
    double saved = is_on_host(cache, request->saved_at) ? request->saved_tokens : 0;
    double on_device = fmin(hits.on_device * block_tokens, tokens - 1);
    request->computed = (int)fmin(fmax(hits.anywhere * block_tokens, saved), tokens - 1);
    request->to_prefill = tokens - request->computed;
    request->loaded_bytes = request->computed > on_device
                                ? serving_sequence_bytes(memory, request->computed - on_device)
                                : 0;
    totals->loaded_bytes += request->loaded_bytes;
    if (request->generated > 0)
        return;
    totals->cached_prompt_tokens += request->computed;
    totals->loaded_prompt_tokens += request->computed - on_device;
}

static void hold_prefix(Cache *cache, const Request *request) {
    Arena *arena = cache->pool->arena;
    for (int i = 0; i < request->shared_blocks; i++) {
        SharedBlock *block = map_get(&cache->blocks, request->shape->blocks[i]);
        if (!block) {
            block = ARENA_NEW(arena, SharedBlock);
            map_put(&cache->blocks, arena, request->shape->blocks[i], block);
        }
        cache->used_bytes += block->users++ == 0 ? block_bytes(cache, request) : 0;
    }
}

bool cache_admit(Cache *cache, Request *request) {
    bool prefills = cache->pool->role != ROLE_DECODE;
    int blocks = prefills && cache->pool->workload->settings.prefix_caching
                     ? request->shape->block_count
                     : 0;
    double own = own_bytes(cache, request, blocks);
    double bytes = own;
    Hits hits = look_up_prefix(cache, request, blocks, &bytes);
    double room = cache->capacity_bytes * (cache_grows(cache) ? 1 - growth_margin : 1);
    if (cache->used_bytes + bytes > room && cache->used_bytes >= 1)
        return false;
    if (prefills)
        resume(cache, request, hits);
    request->held_bytes = own;
    cache->used_bytes += own;
    if (!prefills)
        return true;
    request->shared_blocks = blocks;
    hold_prefix(cache, request);
    cache->written_bytes += (blocks - hits.on_device) * block_bytes(cache, request);
    return true;
}

void cache_grow(Cache *cache, Request *const *requests, size_t count) {
    const Paging paging = paging_of(cache->pool->setup);
    const ServingMemory memory = *cache->pool->memory;
    double used_bytes = cache->used_bytes;
    for (size_t i = 0; i < count; i++) {
        Request *request = requests[i];
        double bytes = paged_bytes(paging, &memory, request->prompt_tokens + request->generated);
        if (request->shared_blocks > 0)
            bytes -= request->shared_blocks * block_bytes(cache, request);
        used_bytes += bytes - request->held_bytes;
        request->held_bytes = bytes;
    }
    cache->used_bytes = used_bytes;
}

double cache_token_bytes(const Cache *cache, bool within_window) {
    const ServingMemory *memory = cache->pool->memory;
    if (!cache_grows(cache) || cache->pool->workload->settings.kv_cache == CACHE_CONTIGUOUS)
        return 0;
    return memory->full_token_bytes + (within_window ? memory->sliding_token_bytes : 0);
}

void cache_release(Cache *cache, Request *request, double held_bytes) {
    cache->used_bytes -= held_bytes;
    cache->written_bytes += held_bytes;
    if (cache->pool->role == ROLE_DECODE)
        return;
    for (int i = 0; i < request->shared_blocks; i++) {
        SharedBlock *block = map_get(&cache->blocks, request->shape->blocks[i]);
        cache->used_bytes -= --block->users == 0 ? block_bytes(cache, request) : 0;
        block->last_used = cache->written_bytes;
    }
    request->shared_blocks = 0;
}

void cache_evict(Cache *cache, Request *request) {
    cache_release(cache, request, request->held_bytes);
    request->saved_tokens = request->to_prefill > 0
                                ? request->computed
                                : request->prompt_tokens + (int)request->generated;
    request->saved_at = cache->written_bytes;
}
