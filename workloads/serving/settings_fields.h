/* The rows of EngineSettings, which software profiles and workloads both take. A profile's rows
 * have defaults and a workload's have none, so that it changes only what it names. */
#pragma once

#include "workloads/serving/workload.h"

extern const char *const batching_names[];
extern const char *const cache_layout_names[];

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
     .help = "cut prompts to fit max_batch_tokens; otherwise a longer prompt runs whole"},         \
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
    {SETTING(Type, memory_share, FIELD_NUMBER), .fallback = DEFAULT("0.9"), .min = 0.01, .max = 1, \
     .help = "the share of device memory that the engine may use; vLLM's default is 0.9"}
// clang-format on
