/* A replica's KV cache, in bytes on one GPU. A block of a shared prefix is held once, however many
 * requests use it, and afterwards lingers until newer pages have taken all the free room. A host
 * cache is written through, beside the kernels, so it holds the newest pages and for longer. */
#pragma once

#include "workloads/serving/fleet/pool.h"

typedef struct Cache Cache;

Cache *cache_new(const Pool *pool);
/* Takes what the request needs to start, and sets what is left to prefill. False if it cannot. */
bool cache_admit(Cache *cache, Request *request);
/* Whether requests take pages as they go, and may be preempted. */
bool cache_grows(const Cache *cache);
/* Gives each the pages for the tokens that it has now. */
void cache_grow(Cache *cache, Request *const *requests, size_t count);
/* What one more token takes, within a sliding window or past it. */
double cache_token_bytes(const Cache *cache, bool within_window);
/* Sets bytes aside for tokens to come; negative ones give them back. */
void cache_reserve(Cache *cache, double bytes);
void cache_release(Cache *cache, Request *request, double held_bytes);
/* The same for a request that is preempted, whose copy on the host may still serve it. */
void cache_evict(Cache *cache, Request *request);
double cache_free_bytes(const Cache *cache);
/* In use on one GPU of an attention group. */
double cache_bytes_per_gpu(const Cache *cache);

/* The tokens of a prompt once it is padded. */
int padded_prompt_tokens(const ServingWorkload *workload, const RequestShape *shape);
/* The cache that a request takes when it has this many tokens, with its part-filled last page. */
double request_cache_bytes(const FleetSetup *setup, const ServingMemory *memory, double tokens);
