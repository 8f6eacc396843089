/* A serving engine's profile: its defaults, its rules and its costs on the host. */
#pragma once

#include "base/json/fields.h"
#include "sim/graph/kernel.h"

#define DEFAULT_SERVING_SOFTWARE "vllm"

typedef enum { BATCHING_IN_FLIGHT, BATCHING_STATIC } Batching;
typedef enum { CACHE_PAGED, CACHE_CONTIGUOUS } CacheLayout;
typedef enum {
    DISPATCH_DEEPEP,
    DISPATCH_HIGH_THROUGHPUT,
    DISPATCH_LOW_LATENCY,
    DISPATCH_ALL_TO_ALL,
} Dispatch;
typedef enum { WHEN_NEVER, WHEN_ACROSS_NODES, WHEN_ALWAYS } When;
typedef enum { SHARE_OF_DEVICE, SHARE_WITHOUT_ACTIVATIONS, SHARE_OF_FREE } ShareBasis;
/* What an engine does about a limit. One that checks it at the start also rejects requests. */
typedef enum { LIMIT_SOFT, LIMIT_REJECTS, LIMIT_CHECKED } Enforcement;

/* What a software profile sets by default, and a workload may change under the same keys. */
typedef struct {
    Batching batching;
    int max_batch;
    int max_batch_tokens;
    bool chunked_prefill;
    CacheLayout kv_cache;
    bool preemption;
    bool prefix_caching;
    bool pad_batch;
    bool cuda_graphs;
    Attention attention;
    bool schedules_ahead;
    int poll_iterations, gather_iterations;
    Dispatch dispatch;
    When overlap_batches, balance_experts;
    double memory_share;
} EngineSettings;

/* An engine's defaults on devices of at least some memory. */
typedef struct {
    double from_bytes;
    const char *except;
    int max_batch, max_batch_tokens;
    double reserve_bytes, least_reserve_bytes;
} MemoryTier;

typedef struct {
    const char *name, *basis;
    EngineSettings settings;
    bool states_batch, states_batch_tokens, states_share; /* so that no tier replaces them */
    LIST(MemoryTier) tiers;
    ShareBasis share_basis;
    double runtime_bytes, graph_bytes, collective_bytes;
    double reserve_token_bytes, reserve_gpu_bytes;
    bool checks_cache;
    Enforcement token_limit, context_limit;
    bool cuts_output;
    bool fused;
    bool mixed_batches;
    int page_tokens;
    int graph_tokens;
    double launch_s;
    double extra_launches;
    double expert_launch_s;
    double iteration_s;
    double sequence_s;
    double request_s, token_s;
    double gemm_efficiency;
    double expert_scalar_work;
    double graph_floor;
    double own_all_reduce_bytes, barrier_s;
    double expert_floor_s, dispatch_s, handover_s;
} ServingSoftware;

extern const Schema serving_software_schema;

/* `source` may be left out, for vllm. The first gives the profile as an object, with its base. */
bool serving_software_resolve(Arena *arena, Source source, Source *out, Error *err);
bool serving_software_parse(Arena *arena, Source source, ServingSoftware *out, Error *err);

/* The rows of EngineSettings, which software profiles and workloads both take. A profile's rows
 * have defaults and a workload's have none, so that it changes only what it names. */
extern const char *const batching_names[];
extern const char *const cache_layout_names[];
extern const char *const dispatch_names[];
extern const char *const when_names[];

#define SETTING(Type, member, field_kind)                                                          \
    .key = #member, .kind = (field_kind), .offset = offsetof(Type, settings.member)

// clang-format off
#define SETTINGS_FIELDS(Type, DEFAULT)                                                             \
    {SETTING(Type, batching, FIELD_CHOICE), .fallback = DEFAULT("in-flight"),                      \
     .choices = batching_names,                                                                    \
     .help = "whether requests join a running batch, or wait for all of it to end"},               \
    {SETTING(Type, max_batch, FIELD_INTEGER), .fallback = DEFAULT("1024"), .min = 1, .max = 65536, \
     .help = "the most requests that a replica runs at once, for each attention group"},           \
    {SETTING(Type, max_batch_tokens, FIELD_INTEGER), .fallback = DEFAULT("2048"), .min = 1,        \
     .max = 1e7, .help = "the most tokens in one in-flight iteration, for each attention group"},  \
    {SETTING(Type, chunked_prefill, FIELD_FLAG), .fallback = DEFAULT("true"),                      \
     .help = "cut prompts to fit max_batch_tokens; without it, see the profile's token_limit"},    \
    {SETTING(Type, kv_cache, FIELD_CHOICE), .fallback = DEFAULT("paged"),                          \
     .choices = cache_layout_names,                                                                \
     .help = "pages as a request needs them, or max_seq_len tokens for every request"},            \
    {SETTING(Type, preemption, FIELD_FLAG), .fallback = DEFAULT("true"),                           \
     .help = "admit on the prompt's pages, and recompute the newest request when the cache "       \
             "fills; otherwise reserve pages for the output too"},                                 \
    {SETTING(Type, prefix_caching, FIELD_FLAG), .fallback = DEFAULT("true"),                       \
     .help = "reuse the pages of a shared prefix"},                                                \
    {SETTING(Type, pad_batch, FIELD_FLAG), .fallback = DEFAULT("false"),                           \
     .help = "pad the prompts of a static batch to the longest"},                                  \
    {SETTING(Type, cuda_graphs, FIELD_FLAG), .fallback = DEFAULT("true"),                          \
     .help = "launch a decode iteration, or an encoder's pass, as one graph"},                     \
    {SETTING(Type, attention, FIELD_CHOICE), .fallback = DEFAULT("flash"),                         \
     .choices = attention_names, .help = "the attention kernel"},                                  \
    {SETTING(Type, schedules_ahead, FIELD_FLAG), .fallback = DEFAULT("false"),                     \
     .help = "pick each batch while the one before it runs, so that a new request waits one "      \
             "iteration more"},                                                                    \
    {SETTING(Type, poll_iterations, FIELD_INTEGER), .fallback = DEFAULT("1"), .min = 1,            \
     .max = 1000, .help = "decode iterations between the scheduler's looks for new requests"},     \
    {SETTING(Type, gather_iterations, FIELD_INTEGER), .fallback = DEFAULT("0"), .max = 1000,       \
     .help = "the most decode iterations for which prompts are held back, until they fill a "      \
             "batch or every attention group has one"},                                            \
    {SETTING(Type, dispatch, FIELD_CHOICE), .fallback = DEFAULT("deepep"),                         \
     .choices = dispatch_names,                                                                    \
     .help = "how tokens reach their experts when ep exceeds tp; deepep takes its "                \
             "high-throughput mode for prompts and its low-latency mode for decoding"},            \
    {SETTING(Type, overlap_batches, FIELD_CHOICE), .fallback = DEFAULT("never"),                   \
     .choices = when_names,                                                                        \
     .help = "when ep exceeds tp, run a batch as two halves, each computing while the other's "    \
             "tokens travel; across-nodes does so where they cross the network"},                  \
    {SETTING(Type, balance_experts, FIELD_CHOICE), .fallback = DEFAULT("across-nodes"),            \
     .choices = when_names,                                                                        \
     .help = "place experts on GPUs by their load, as EPLB does; across-nodes does so in a "       \
             "stage wider than a node, or with redundant_experts"},                                \
    {SETTING(Type, memory_share, FIELD_NUMBER), .fallback = DEFAULT("0.9"), .min = 0.01, .max = 1, \
     .help = "the engine's memory fraction; the profile's memory_share_of says of what"}
// clang-format on
