#include "workloads/serving/software.h"

#include <string.h>

#include "base/json/presets.h"

const char *const batching_names[] = {"in-flight", "static", NULL};
const char *const cache_layout_names[] = {"paged", "contiguous", NULL};
const char *const dispatch_names[] = {"deepep", "high-throughput", "low-latency", "all-to-all",
                                      NULL};
const char *const when_names[] = {"never", "across-nodes", "always", NULL};
static const char *const basis_names[] = {"device", "weights-and-cache", "free", NULL};
static const char *const enforcement_names[] = {"soft", "rejects", "checked", NULL};

#define AS_GIVEN(text) text

static const Field tier_fields[] = {
    {FIELD_AS("from", MemoryTier, from_bytes, BYTES),
     .help = "the least device memory that it is for"},
    {FIELD(MemoryTier, except, TEXT), .help = "it is not for devices with this in their name"},
    {FIELD(MemoryTier, max_batch, INTEGER), .min = 1, .max = 65536,
     .help = "where neither the profile nor the workload gives one"},
    {FIELD(MemoryTier, max_batch_tokens, INTEGER), .required = true, .min = 1, .max = 1e7,
     .help = "where neither the profile nor the workload gives one"},
    {FIELD_AS("reserve", MemoryTier, reserve_bytes, BYTES),
     .help = "where neither gives a memory_share, it is what leaves this much of the device, "
             "with reserve_per_token and reserve_per_gpu"},
    {FIELD_AS("least_reserve", MemoryTier, least_reserve_bytes, BYTES),
     .help = "a floor under their sum"},
};
static const Schema tier_schema = SCHEMA("by_memory", MemoryTier, tier_fields);

static const Field software_fields[] = {
    {FIELD(ServingSoftware, name, TEXT), .fallback = "custom", .help = "what reports call it"},
    {FIELD(ServingSoftware, basis, TEXT),
     .fallback = "as its file gives them, and assumed where it does not",
     .help = "where its efficiencies and times come from, as the assumptions tell it"},
    SETTINGS_FIELDS(ServingSoftware, AS_GIVEN),
    {FIELD_AS("by_memory", ServingSoftware, tiers, LIST), .schema = &tier_schema,
     .help = "defaults that follow the device's memory; the last entry that it reaches holds"},
    {FIELD_AS("memory_share_of", ServingSoftware, share_basis, CHOICE), .fallback = "device",
     .choices = basis_names,
     .help = "device: weights, activations and cache get that share of the device; "
             "weights-and-cache: these get it, and activations the rest; free: the cache gets "
             "that share of what weights and activations leave"},
    {FIELD_AS("runtime_memory", ServingSoftware, runtime_bytes, BYTES), .is_fact = true,
     .fallback = "500MB", .max = 1e11,
     .help = "taken by the CUDA context before the engine looks; assumed"},
    {FIELD_AS("graph_memory", ServingSoftware, graph_bytes, BYTES), .is_fact = true,
     .fallback = "500MB", .max = 1e11,
     .help = "taken on each GPU by the captured CUDA graphs; assumed"},
    {FIELD_AS("collective_memory", ServingSoftware, collective_bytes, BYTES), .is_fact = true,
     .fallback = "400MB", .max = 1e11,
     .help = "taken on each GPU by the buffers of each of tp, pp and data-parallel "
             "attention that a replica uses; assumed"},
    {FIELD_AS("reserve_per_token", ServingSoftware, reserve_token_bytes, BYTES), .max = 1e9,
     .help = "added to a by_memory reserve for each of max_batch_tokens"},
    {FIELD_AS("reserve_per_gpu", ServingSoftware, reserve_gpu_bytes, BYTES), .max = 1e11,
     .help = "added to a by_memory reserve for each GPU of a replica"},
    {FIELD(ServingSoftware, checks_cache, FLAG), .fallback = "false",
     .help = "the engine starts only if its cache holds a request of max_seq_len"},
    {FIELD(ServingSoftware, token_limit, CHOICE), .fallback = "soft", .choices = enforcement_names,
     .help = "without chunked prefill, a prompt over max_batch_tokens runs whole (soft) or is "
             "rejected; if checked, the engine starts only if max_batch_tokens reaches max_batch "
             "and, without chunked prefill, max_seq_len"},
    {FIELD(ServingSoftware, context_limit, CHOICE), .fallback = "soft",
     .choices = enforcement_names,
     .help = "a request over the model's max_context runs (soft) or is rejected; if checked, the "
             "engine does not start with a larger max_seq_len"},
    {FIELD(ServingSoftware, cuts_output, FLAG), .fallback = "false",
     .help = "end an answer at the length limit; otherwise reject its request"},
    {FIELD(ServingSoftware, fused, FLAG), .fallback = "true",
     .help = "one product for q, k and v and one for gate and up, norms fused with residuals, and "
             "a cache written in place"},
    {FIELD(ServingSoftware, mixed_batches, FLAG), .fallback = "true",
     .help = "decode in the iterations that prefill; otherwise prefill goes first"},
    {FIELD(ServingSoftware, page_tokens, INTEGER), .fallback = "16", .min = 1, .max = 65536,
     .help = "tokens in a page of the cache"},
    {FIELD(ServingSoftware, graph_tokens, INTEGER), .max = 1e7,
     .help = "with CUDA graphs, a prefill of up to this many tokens launches only its attention "
             "and the graphs between; vLLM captures up to 512"},
    {FIELD_AS("launch", ServingSoftware, launch_s, DURATION), .is_fact = true, .fallback = "20us",
     .max = 0.01, .help = "host time for one kernel outside a CUDA graph"},
    {FIELD(ServingSoftware, extra_launches, NUMBER), .is_fact = true, .fallback = "0", .max = 1000,
     .help = "small kernels of a layer that cost the host a launch and the GPU next to nothing"},
    {FIELD_AS("expert_launch", ServingSoftware, expert_launch_s, DURATION), .is_fact = true,
     .fallback = "0s", .max = 0.1,
     .help = "further host time for a layer's experts outside a CUDA graph: sorting, quantising "
             "and choosing kernels"},
    {FIELD_AS("iteration_overhead", ServingSoftware, iteration_s, DURATION), .is_fact = true,
     .fallback = "500us", .max = 10, .help = "host time between iterations that the GPU waits for"},
    {FIELD_AS("sequence_overhead", ServingSoftware, sequence_s, DURATION), .is_fact = true,
     .fallback = "15us", .max = 1, .help = "what each request of the batch adds to that"},
    {FIELD_AS("request_overhead", ServingSoftware, request_s, DURATION), .is_fact = true,
     .fallback = "10ms", .max = 100, .help = "from the client to the scheduler: HTTP and queues"},
    {FIELD_AS("token_overhead", ServingSoftware, token_s, DURATION), .is_fact = true,
     .fallback = "0s", .max = 0.01,
     .help = "what each token of the prompt adds to that: parsing and tokenising"},
    {FIELD_AS("handover_overhead", ServingSoftware, handover_s, DURATION), .is_fact = true,
     .fallback = "100ms", .max = 100,
     .help = "between pools, beside the transfer: the router's second call, the exchange of "
             "addresses, and polling for the end"},
    {FIELD(ServingSoftware, gemm_efficiency, NUMBER), .is_fact = true, .fallback = "0.9",
     .min = 0.05, .max = 2,
     .help = "sustained rate of products over that of kernel benchmarks; none passes the peak"},
    {FIELD(ServingSoftware, expert_scalar_work, NUMBER), .is_fact = true, .fallback = "0", .max = 1,
     .help = "work outside the tensor cores for each FLOP of the experts' grouped products, which "
             "gathers rows and applies scales; it gains nothing from a narrower precision"},
    {FIELD_AS("expert_floor", ServingSoftware, expert_floor_s, DURATION), .is_fact = true,
     .fallback = "0s", .max = 0.01,
     .help = "GPU time of the small kernels that count, align and pad a layer's tokens by expert"},
    {FIELD(ServingSoftware, graph_floor, NUMBER), .is_fact = true, .fallback = "1", .min = 0.05,
     .max = 1,
     .help = "the share of a kernel's fixed time that is left in a CUDA graph, where it starts "
             "as the one before it ends"},
    {FIELD_AS("own_all_reduce", ServingSoftware, own_all_reduce_bytes, BYTES), .fallback = "8MiB",
     .max = 1e10,
     .help = "the largest all-reduce that the engine does with its own kernel, over "
             "NVLink or xGMI, in place of NCCL; the default is vLLM's"},
    {FIELD_AS("all_reduce_barrier", ServingSoftware, barrier_s, DURATION), .is_fact = true,
     .fallback = "4us", .min = 1e-7, .max = 1e-3,
     .help = "for the GPUs of that kernel to see each other's flags, which they do "
             "twice in its one-shot form and three times in its two-shot form"},
    {FIELD_AS("dispatch_overhead", ServingSoftware, dispatch_s, DURATION), .is_fact = true,
     .fallback = "20us", .max = 0.01,
     .help = "GPU time that each exchange of tokens between attention groups and "
             "experts takes beside its transfer: counts, packing and flags"},
};
const Schema serving_software_schema = SCHEMA("serving software", ServingSoftware, software_fields);

/* Serving and training profiles share one folder, where `transformers` is training's. */
static bool choose_preset(cJSON *reference, Source source, Error *err) {
    static const char *const engines[] = {"vllm", "tensorrt-llm", "sglang", "transformers-serving",
                                          NULL};
    cJSON *name = cJSON_IsObject(reference) ? json_member(reference, "base") : reference;
    if (!name || !cJSON_IsString(name))
        return true;
    if (names_match(name->valuestring, "transformers"))
        cJSON_SetValuestring(name, "transformers-serving");
    if (name_index(name->valuestring, engines) >= 0 || strpbrk(name->valuestring, "./"))
        return true;
    return BAD_SOURCE(err, source,
                      "\"%s\" is not a serving engine; use vllm, tensorrt-llm, sglang, "
                      "transformers or the path of a profile",
                      name->valuestring);
}

bool serving_software_resolve(Arena *arena, Source source, Source *out, Error *err) {
    cJSON *reference = source.json
                           ? json_clone(arena, source.json)
                           : json_adopt(arena, cJSON_CreateString(DEFAULT_SERVING_SOFTWARE));
    source.json = reference;
    return choose_preset(reference, source, err) &&
           preset_resolve(arena, "software", source, out, err);
}

bool serving_software_parse(Arena *arena, Source source, ServingSoftware *out, Error *err) {
    Source object;
    if (!serving_software_resolve(arena, source, &object, err))
        return false;
    out->states_batch = source_member(arena, object, "max_batch").json;
    out->states_batch_tokens = source_member(arena, object, "max_batch_tokens").json;
    out->states_share = source_member(arena, object, "memory_share").json;
    return fields_parse(arena, &serving_software_schema, object, out, err);
}
