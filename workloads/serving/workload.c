#include "workloads/serving/workload.h"

#include <math.h>

static const char *const balance_names[] = {"least-loaded", "round-robin", "random", "prefix",
                                            NULL};

#define FROM_PROFILE(text) NULL

static const Field layout_fields[] = {
    {FIELD(ServingLayout, tp, INTEGER), .fallback = "1", .min = 1, .max = 1024,
     .help = "GPUs that share each matrix"},
    {FIELD(ServingLayout, pp, INTEGER), .fallback = "1", .min = 1, .max = 256,
     .help = "pipeline stages, with as many batches in flight"},
    {FIELD(ServingLayout, ep, INTEGER), .fallback = "1", .min = 1, .max = 1024,
     .help = "groups that the experts are dealt to; past tp it widens the replica, and attention "
             "runs data-parallel"},
    {FIELD(ServingLayout, expert_tp, INTEGER), .min = 1, .max = 64,
     .help = "GPUs that share each expert, so that a stage has ep times as many; by default tp "
             "over ep, or 1"},
};
static const Schema layout_schema = SCHEMA("serving parallel", ServingLayout, layout_fields);

static const Field pool_fields[] = {
    {FIELD(PrefillPool, replicas, INTEGER), .min = 1, .max = 1e6,
     .help = "replicas that only prefill; the other GPUs decode"},
    {FIELD(PrefillPool, share, NUMBER), .fallback = "0.5", .min = 0.001, .max = 0.999,
     .help = "without `replicas`: the share of the GPUs that prefill, to the nearest replica"},
    {FIELD(PrefillPool, parallel, OBJECT), .schema = &layout_schema,
     .help = "the layout of a prefill replica; by default the workload's"},
};
static const Schema pool_schema = SCHEMA("prefill_pool", PrefillPool, pool_fields);

static const Field speculation_fields[] = {
    {FIELD(Speculation, draft_tokens, INTEGER), .fallback = "3", .max = 64,
     .help = "tokens drafted for each verifying pass"},
    {FIELD(Speculation, acceptance, NUMBER), .is_fact = true, .fallback = "0.7", .max = 1,
     .help = "the chance that a drafted token is kept, given that those before it were"},
    {FIELD_AS("draft_model", Speculation, draft_source, SOURCE), .schema = &model_schema,
     .help = "the model that drafts; by default one more layer of the served model"},
};
static const Schema speculation_schema = SCHEMA("speculative", Speculation, speculation_fields);

static const Field target_fields[] = {
    {FIELD_AS("ttft", LatencyTargets, ttft_s, DURATION), .help = "time to the first token"},
    {FIELD_AS("itl", LatencyTargets, itl_s, DURATION),
     .help = "a request's mean time between tokens"},
    {FIELD_AS("e2e", LatencyTargets, e2e_s, DURATION), .help = "time to the last token"},
    {FIELD(LatencyTargets, share, NUMBER), .fallback = "0.9", .min = 0.01, .max = 1,
     .help = "the share of requests that must meet them all"},
};
static const Schema target_schema = SCHEMA("targets", LatencyTargets, target_fields);

static const Field workload_fields[] = {
    {FIELD(ServingWorkload, kind, TEXT), .help = "serving"},
    {FIELD_AS("model", ServingWorkload, model_source, SOURCE), .required = true,
     .schema = &model_schema, .help = "a preset, a Hugging Face config.json or an object"},
    {FIELD(ServingWorkload, precision, CHOICE), .fallback = "bf16", .choices = precision_names,
     .help = "of the weights; left out, that of a quantised checkpoint, or fp16 on a device "
             "without bf16"},
    {FIELD(ServingWorkload, expert_precision, CHOICE), .choices = precision_names,
     .help = "of the routed experts' weights, where it differs"},
    {FIELD(ServingWorkload, kv_precision, CHOICE), .fallback = "bf16", .choices = precision_names,
     .help = "of the cache"},
    {FIELD(ServingWorkload, parallel, OBJECT), .schema = &layout_schema,
     .help = "the layout of one replica; further GPUs make more replicas"},
    {FIELD_AS("software", ServingWorkload, software_source, SOURCE),
     .schema = &serving_software_schema,
     .help = "vllm (the default), tensorrt-llm, sglang or transformers; it sets the defaults of "
             "the keys from batching to memory_share"},
    {FIELD(ServingWorkload, requests, OBJECT), .schema = &request_plan_schema,
     .help = "the load on the whole fleet"},
    SETTINGS_FIELDS(ServingWorkload, FROM_PROFILE),
    {FIELD(ServingWorkload, max_seq_len, INTEGER), .max = 2e7,
     .help = "the most tokens of a request, in and out, which a contiguous cache gives to each; "
             "by default the most that the engine starts with"},
    {FIELD(ServingWorkload, pad_to_tokens, INTEGER), .max = MAX_REQUEST_TOKENS,
     .help = "pad shorter prompts to this length"},
    {FIELD(ServingWorkload, expert_skew, NUMBER), .is_fact = true, .fallback = "0.84", .max = 4,
     .help = "the standard deviation of the experts' popularity over its mean; 0 is even. The "
             "default is fitted to published benchmarks"},
    {FIELD(ServingWorkload, redundant_experts, INTEGER), .max = 4096,
     .help = "further copies of a layer's busiest experts, with which a balancer evens the load "
             "under expert parallelism"},
    {FIELD_AS("host_cache", ServingWorkload, host_cache_bytes, BYTES), .max = 1e15,
     .help = "host memory, for each GPU, that keeps a copy of the newest cache, so that prefixes "
             "and preempted requests are loaded instead of computed again"},
    {FIELD(ServingWorkload, routing, CHOICE), .fallback = "least-loaded", .choices = balance_names,
     .help = "how requests are dealt to replicas"},
    {FIELD_AS("router_lag", ServingWorkload, router_lag_s, DURATION), .is_fact = true,
     .fallback = "250ms", .max = 60,
     .help = "how late a least-loaded router learns that a request has ended"},
    {FIELD(ServingWorkload, prefill_pool, OBJECT), .schema = &pool_schema,
     .help = "if given, prefill and decode run on separate replicas"},
    {FIELD(ServingWorkload, speculative, OBJECT), .schema = &speculation_schema,
     .help = "if given, speculative decoding"},
    {FIELD(ServingWorkload, targets, OBJECT), .schema = &target_schema,
     .help = "latency targets, for the share of requests that meet them"},
};
const Schema serving_schema = SCHEMA("serving workload", ServingWorkload, workload_fields);

static bool check_layout(Source source, ServingLayout layout, const Model *model, Error *err) {
    if (model->heads % layout.tp != 0)
        return BAD_SOURCE(err, source, "tp %d does not divide the %d heads; choose a tp that does",
                          layout.tp, model->heads);
    if (layout.pp > model->layers)
        return BAD_SOURCE(err, source, "pp %d is more than the %d layers; lower it", layout.pp,
                          model->layers);
    if (layout.ep > 1 && model->experts == 0)
        return BAD_SOURCE(err, source, "ep is %d but the model has no experts; set it to 1",
                          layout.ep);
    if (layout.ep > 1 && layout.ep > model->experts)
        return BAD_SOURCE(err, source, "ep %d is more than the %d experts; lower it", layout.ep,
                          model->experts);
    if (layout.expert_tp > 1 && model->experts == 0)
        return BAD_SOURCE(err, source, "expert_tp is %d but the model has no experts; remove it",
                          layout.expert_tp);
    if (layout.expert_tp > 0 && model->experts > 0 && layout.ep * layout.expert_tp % layout.tp != 0)
        return BAD_SOURCE(err, source,
                          "ep %d times expert_tp %d must be a multiple of tp %d, since the experts "
                          "are on the same GPUs as attention; change one, or remove expert_tp",
                          layout.ep, layout.expert_tp, layout.tp);
    if (layout.expert_tp == 0 && layout.ep % layout.tp != 0 && layout.tp % layout.ep != 0)
        return BAD_SOURCE(err, source, "make one of tp %d and ep %d a multiple of the other",
                          layout.tp, layout.ep);
    return model_check_split(model, layout.tp, 1, layout.pp, source, err);
}

static bool read_pools(Arena *arena, ServingWorkload *w, Error *err) {
    Source pool = source_member(arena, w->source, "prefill_pool");
    Source pool_layout = source_member(arena, pool, "parallel");
    w->disaggregated = pool.json != NULL;
    if (!pool_layout.json)
        w->prefill_pool.parallel = w->parallel;
    if (w->disaggregated && (w->model.encoder_only || w->settings.batching == BATCHING_STATIC))
        return BAD_SOURCE(err, pool,
                          "separate pools need a decoder and in-flight batching; "
                          "remove the key, or set batching to in-flight");
    return check_layout(source_member(arena, w->source, "parallel"), w->parallel, &w->model, err) &&
           check_layout(pool_layout, w->prefill_pool.parallel, &w->model, err);
}

static bool read_speculation(Arena *arena, ServingWorkload *w, Error *err) {
    Speculation *speculation = &w->speculative;
    Source source = source_member(arena, w->source, "speculative");
    if (!source.json)
        speculation->draft_tokens = 0;
    if (speculation->draft_tokens > 0 && w->model.encoder_only)
        return BAD_SOURCE(err, source, "an encoder generates no tokens; remove the key");
    if (speculation->draft_source.json)
        return model_parse(arena, speculation->draft_source, &speculation->draft, err) &&
               (!speculation->draft.encoder_only ||
                BAD_SOURCE(err, speculation->draft_source,
                           "an encoder cannot draft; choose a decoder"));
    speculation->draft = model_draft(&w->model);
    return true;
}

static void settle_settings(ServingWorkload *w) {
    EngineSettings *settings = &w->settings;
    w->states_batch = json_given(w->source.json, "max_batch") != NULL;

    w->software.states_batch |= w->states_batch;
    w->software.states_batch_tokens |= json_given(w->source.json, "max_batch_tokens") != NULL;
    w->software.states_share |= json_given(w->source.json, "memory_share") != NULL;

    /* A prefix's recurrent state is lost unless it is saved, which engines do only when told. */
    if (w->model.linear_heads > 0 && !json_given(w->source.json, "prefix_caching"))
        settings->prefix_caching = false;
    if (settings->batching == BATCHING_STATIC || w->model.encoder_only)
        settings->chunked_prefill = settings->preemption = settings->prefix_caching = false;
    if (settings->kv_cache == CACHE_CONTIGUOUS)
        settings->preemption = settings->prefix_caching = false;
}

/* A quantised checkpoint is served as it is stored, unless the workload says otherwise. */
static void settle_precisions(ServingWorkload *w) {
    const Quantization *stored = &w->model.quantization;
    w->states_experts = json_given(w->source.json, "expert_precision") != NULL;
    w->as_stored = stored->stated && !json_given(w->source.json, "precision");
    w->states_cache = json_given(w->source.json, "kv_precision") != NULL;
    if (w->as_stored)
        w->precision = stored->dense;
    if (stored->fp8_cache && !w->states_cache) {
        w->kv_precision = PRECISION_FP8;
        w->states_cache = true;
    }
}

WeightFormat serving_weight_format(const ServingWorkload *workload, const Operator *product) {
    Precision wide = serving_wide_precision(workload);
    if (product->part == PART_EXPERT && workload->states_experts)
        return (WeightFormat){.precision = workload->expert_precision};
    if (product->part != PART_DENSE && product->part != PART_EXPERT)
        return (WeightFormat){.precision = wide};
    if (!workload->as_stored)
        return (WeightFormat){.precision = workload->precision};
    WeightFormat format = operator_format(product);
    format.precision = format.precision == PRECISION_BF16 ? wide : format.precision;
    return format;
}

bool serving_parse(Memo *memo, Source source, ServingWorkload *out, Error *err) {
    Arena *arena = memo->arena;
    *out = (ServingWorkload){.source = source};
    if (!serving_software_parse(arena, source_member(arena, source, "software"), &out->software,
                                err))
        return false;
    out->settings = out->software.settings;
    if (!fields_parse(arena, &serving_schema, source, out, err) ||
        !model_parse(arena, out->model_source, &out->model, err) ||
        !request_plan_complete(memo, source_member(arena, source, "requests"),
                               out->model.encoder_only, &out->requests, err) ||
        !read_pools(arena, out, err) || !read_speculation(arena, out, err))
        return false;
    settle_settings(out);
    settle_precisions(out);
    return true;
}

/* The number of prefill replicas nearest to `wanted` that leaves whole decode replicas; 0 if none.
 */
static int nearest_split(int gpus, int prefill_gpus, int decode_gpus, double wanted) {
    int best = 0;
    for (int count = 1; count <= (gpus - decode_gpus) / prefill_gpus; count++)
        if ((gpus - count * prefill_gpus) % decode_gpus == 0 &&
            (best == 0 || fabs(count - wanted) < fabs(best - wanted)))
            best = count;
    return best;
}

bool serving_count_replicas(const ServingWorkload *workload, int gpus, ReplicaCounts *out,
                            Error *err) {
    int size = layout_replica_gpus(workload->parallel);
    if (!workload->disaggregated) {
        *out = (ReplicaCounts){.decode = gpus / size};
        return (gpus > 0 && gpus % size == 0) ||
               BAD_INPUT(err, workload->source.file, "parallel",
                         "a replica takes %d GPUs, which does not divide %d; use --gpus %d, or "
                         "change workload.parallel",
                         size, gpus, (gpus / size + 1) * size);
    }
    const PrefillPool *pool = &workload->prefill_pool;
    int prefill_size = layout_replica_gpus(pool->parallel);
    double wanted = pool->replicas > 0 ? pool->replicas : pool->share * gpus / prefill_size;
    int prefill = nearest_split(gpus, prefill_size, size, wanted);
    if (prefill == 0 || (pool->replicas > 0 && prefill != pool->replicas)) {
        double pool_gpus = fmax(round(wanted), 1) * prefill_size;
        return BAD_INPUT(err, workload->source.file, "prefill_pool",
                         "%d GPUs less %.0f that prefill do not make whole decode replicas of %d; "
                         "use --gpus %.0f, or change the pool",
                         gpus, pool_gpus, size,
                         pool_gpus + size * fmax(ceil((gpus - pool_gpus) / size), 1));
    }
    int prefill_gpus = prefill * prefill_size, decode_gpus = gpus - prefill_gpus;
    /* Prefill takes the first ranks, unless that would lay decode replicas across nodes' edges. */
    bool decode_first = prefill_gpus % size != 0 && decode_gpus % prefill_size == 0;
    *out = (ReplicaCounts){prefill, decode_gpus / size, decode_first ? decode_gpus : 0,
                           decode_first ? 0 : prefill_gpus};
    return true;
}
