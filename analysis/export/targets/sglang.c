/* Flags: python/sglang/srt/server_args.py, and those of its router. The limits whose defaults
 * change between releases and GPUs are always written. */
#include <math.h>

#include "analysis/export/fleet.h"

/* The tokens that a GPU may send at once in DeepEP's low-latency mode: srt/environ.py and
 * srt/layers/moe/token_dispatcher/deepep.py. */
enum { DEFAULT_DISPATCH_TOKENS = 128, MAX_DISPATCH_TOKENS = 1024, KERNEL_PAGE_TOKENS = 64 };

/* DeepEP gives each GPU experts of its own. */
static bool uses_deepep(const LaunchPool *pool) {
    return pool->groups > 1 && pool->layout.ep == pool->stage_gpus &&
           pool->dispatch != DISPATCH_ALL_TO_ALL;
}

/* SGLang does not in a pipeline, nor with a draft model beside data-parallel attention. Its pools
 * must agree. */
static bool speculates(const ServingWorkload *workload) {
    ServingLayout layouts[] = {workload->parallel, workload->prefill_pool.parallel};
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].pp > 1 ||
            (workload->speculative.draft_source.json && layout_attention_groups(layouts[i]) > 1))
            return false;
    return workload->speculative.draft_tokens > 0;
}

/* The kernels of sparse attention and of Blackwell have pages of their own. */
static int page_tokens_of(const Launch *launch) {
    bool is_forced =
        launch->serving->model.index_heads > 0 || launch->device->compute_capability >= 10;
    return is_forced ? KERNEL_PAGE_TOKENS : 1;
}

typedef struct {
    EngineSettings settings;
    int dispatch_tokens; /* 0 without DeepEP's low-latency mode */
} Limits;

/* A chunk is of whole pages, and a batch that is sent with low latency fits DeepEP's buffers. */
static Limits limits_of(const Launch *launch, const LaunchPool *pool) {
    const ServingWorkload *workload = launch->serving;
    EngineSettings settings = launch_engine_settings(launch, workload);
    int page = page_tokens_of(launch), tp = pool->layout.tp;
    if (settings.chunked_prefill)
        settings.max_batch_tokens = ceil_div(settings.max_batch_tokens, page) * page;
    if (!uses_deepep(pool) || pool->dispatch == DISPATCH_HIGH_THROUGHPUT)
        return (Limits){settings, 0};
    int verified = speculates(workload) ? workload->speculative.draft_tokens + 1 : 1, tokens = 0;
    if (pool->role != POOL_PREFILL) {
        settings.max_batch =
            (int)fmin(settings.max_batch, floor((double)MAX_DISPATCH_TOKENS * tp / verified));
        tokens = settings.max_batch * verified;
    }
    if (pool->role != POOL_DECODE && pool->dispatch == DISPATCH_LOW_LATENCY) {
        settings.max_batch_tokens = (int)fmin(settings.max_batch_tokens, MAX_DISPATCH_TOKENS * tp);
        settings.chunked_prefill = true;
        tokens = (int)fmax(tokens, settings.max_batch_tokens);
    }
    return (Limits){settings,
                    ceil_div(tokens, DEFAULT_DISPATCH_TOKENS * tp) * DEFAULT_DISPATCH_TOKENS};
}

static void add_dispatch_buffers(Launch *launch, const LaunchPool *pool, Text *command) {
    int tokens = limits_of(launch, pool).dispatch_tokens;
    if (tokens <= DEFAULT_DISPATCH_TOKENS)
        return;
    text_printf(command, "SGLANG_DEEPEP_NUM_MAX_DISPATCH_TOKENS_PER_RANK=%d \\\n", tokens);
    launch_omit(launch,
                "SGLang sizes DeepEP's low-latency buffers for a GPU's %d tokens, and that memory "
                "is not simulated. If a server does not start, lower workload.%s.",
                tokens,
                pool->role != POOL_DECODE && pool->dispatch == DISPATCH_LOW_LATENCY
                    ? "max_batch_tokens"
                    : "max_batch");
}

static void add_layout(const Launch *launch, const LaunchPool *pool, Text *command) {
    static const char *const modes[] = {[DISPATCH_DEEPEP] = "auto",
                                        [DISPATCH_HIGH_THROUGHPUT] = "normal",
                                        [DISPATCH_LOW_LATENCY] = "low_latency"};
    command_add(command, "--tp-size %d", pool->stage_gpus);
    if (pool->layout.pp > 1)
        command_add(command, "--pp-size %d", pool->layout.pp);
    if (pool->server_replicas > 1)
        command_add(command, "--dp-size %d --load-balance-method %s", pool->server_replicas,
                    launch->serving->routing == BALANCE_ROUND_ROBIN ? "round_robin"
                                                                    : "total_requests");
    if (pool->groups > 1)
        command_add(command, "--dp-size %d --enable-dp-attention --enable-dp-lm-head",
                    pool->groups);
    if (pool->layout.ep > 1)
        command_add(command, "--ep-size %d", pool->layout.ep);
    if (uses_deepep(pool))
        command_add(command, "--moe-a2a-backend deepep --deepep-mode %s%s%s", modes[pool->dispatch],
                    pool->layout.tp == 1 ? " --moe-dense-tp-size 1" : "",
                    pool->overlaps ? " --enable-two-batch-overlap" : "");
    if (pool->balances)
        command_add(command, "--enable-eplb");
    int redundant = launch_even_redundant_experts(launch, pool->layout.ep);
    if (pool->layout.ep > 1 && redundant > 0)
        command_add(command, "--ep-num-redundant-experts %d", redundant);
}

/* Attention groups share the limits that the flags give. SGLang derives its memory fraction from
 * the whole chunk, which is then too large to leave to it. */
static void add_limits(const Launch *launch, const LaunchPool *pool, Text *command) {
    const ServingWorkload *workload = launch->serving;
    EngineSettings settings = limits_of(launch, pool).settings;
    command_add(command, "--max-running-requests %.0f", (double)settings.max_batch * pool->groups);
    command_add(command, "--chunked-prefill-size %.0f",
                settings.chunked_prefill ? (double)settings.max_batch_tokens * pool->groups : -1);
    if (!settings.chunked_prefill || settings.max_batch_tokens > 16384)
        command_add(command, "--max-prefill-tokens %d", settings.max_batch_tokens);
    if (workload->max_seq_len > 0)
        command_add(command, "--context-length %d", workload->max_seq_len);
    bool has_groups = layout_attention_groups(workload->parallel) > 1 ||
                      layout_attention_groups(workload->prefill_pool.parallel) > 1;
    bool means_the_same = workload->software.share_basis == SHARE_WITHOUT_ACTIVATIONS;
    if (has_groups || (means_the_same && workload->software.states_share))
        command_add(command, "--mem-fraction-static %.4g",
                    means_the_same ? settings.memory_share : fmin(settings.memory_share, 0.8));
    if (workload->host_cache_bytes > 0 && settings.prefix_caching && pool->role != POOL_DECODE)
        command_add(command, "--enable-hierarchical-cache --hicache-size %.0f",
                    fmax(round(workload->host_cache_bytes / 1e9), 1));
}

static void add_switches(const Launch *launch, const LaunchPool *pool, Text *command) {
    const ServingWorkload *workload = launch->serving;
    const EngineSettings *settings = &workload->settings;
    const struct {
        bool on;
        const char *flag;
    } switches[] = {
        {workload->model.encoder_only, "--is-embedding"},
        {!settings->prefix_caching, "--disable-radix-cache"},
        {!settings->schedules_ahead, "--disable-overlap-schedule"},
        {!settings->cuda_graphs, "--disable-cuda-graph"},
        {workload->software.mixed_batches && settings->chunked_prefill, "--enable-mixed-chunk"},
        {workload->software.own_all_reduce_bytes == 0, "--disable-custom-all-reduce"},
    };
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (switches[i].on)
            command_add(command, "%s", switches[i].flag);
    if (settings->poll_iterations > 1)
        command_add(command, "--scheduler-recv-interval %d", settings->poll_iterations);
    if (workload->software.page_tokens > 1 &&
        limits_of(launch, pool).settings.max_batch_tokens % workload->software.page_tokens == 0)
        command_add(command, "--page-size %d", workload->software.page_tokens);
}

static void add_speculation(const Launch *launch, Text *command) {
    const Speculation *speculation = &launch->serving->speculative;
    if (!speculates(launch->serving))
        return;
    if (launch_drafts_itself(launch))
        command_add(command, "--speculative-algorithm EAGLE");
    else
        command_add(command,
                    "--speculative-algorithm %s --speculative-draft-model-path \"$DRAFT_MODEL\"",
                    speculation->draft_source.json ? "STANDALONE" : "EAGLE3");
    command_add(
        command,
        "--speculative-num-steps %d --speculative-eagle-topk 1 --speculative-num-draft-tokens %d",
        speculation->draft_tokens, speculation->draft_tokens + 1);
}

#define BOOTSTRAP_PORT "$((8998 + first % GPUS_PER_NODE))"

static void add_server(Launch *launch, const LaunchPool *pool, int parts, int part_gpus,
                       Text *command) {
    add_dispatch_buffers(launch, pool, command);
    text_add(command, "python3 -m sglang.launch_server --model-path \"$MODEL\"");
    command_add(command, "--host " FLEET_HOST " --port \"$port\"%s",
                part_gpus < launch->node_gpus ? " --base-gpu-id \"$slot\"" : "");
    if (parts > 1) {
        command_add(command, "--nnodes %d --node-rank \"$part\"", parts);
        command_add(command, "--dist-init-addr \"" FLEET_FIRST_HOST
                             ":$((20000 + 100 * (first %% GPUS_PER_NODE)))\"");
    }
    if (pool->role == POOL_PREFILL)
        command_add(command, "--disaggregation-mode prefill --disaggregation-bootstrap-port %s",
                    BOOTSTRAP_PORT);
    else if (pool->role == POOL_DECODE)
        command_add(command, "--disaggregation-mode decode");
    add_layout(launch, pool, command);
    command_add_precisions(launch, command);
    add_limits(launch, pool, command);
    add_switches(launch, pool, command);
    add_speculation(launch, command);
}

static const char low_latency[] = "DeepEP's low-latency mode takes 1024 tokens a GPU";

static const LaunchReason reasons[] = {
    {"dispatch", "SGLang has DeepEP only with experts of each GPU's own"},
    {"overlap_batches", "SGLang overlaps batches only with DeepEP"},
    {"cuda_graphs", "SGLang has none under DeepEP's high-throughput mode"},
    {"redundant_experts", "SGLang gives each GPU as many experts"},
    {"max_batch", low_latency},
    {"max_batch_tokens",
     "a chunk is of whole pages, and DeepEP's low-latency mode takes 1024 tokens a GPU"},
    {"chunked_prefill", low_latency},
    {"speculative", "SGLang does not speculate in a pipeline, nor with a draft model beside "
                    "data-parallel attention"},
    {"host_cache", "SGLang takes whole gigabytes, and only with prefix caching"},
    {"memory_share", "each engine means something else by it"},
    {"kv_precision", "the cache has the activations' precision, or fp8"},
    {"attention", "SGLang chooses the kernel"},
    {0},
};

/* Within one node, SGLang itself deals requests to replicas. */
static bool write_sglang(Launch *launch, Error *err) {
    const ServingWorkload *workload = launch->serving;
    LaunchPools pools = launch_pools(launch, workload);
    LaunchPool *pool = &pools.items[0];
    if (pools.count == 1 && launch->nodes == 1 && pool->groups == 1 &&
        workload->routing <= BALANCE_ROUND_ROBIN) {
        pool->server_replicas = pool->servers;
        pool->servers = 1;
    }
    for (int i = 0; i < pools.count; i++)
        if (!workload->model.gated_mlp && pools.items[i].layout.ep > 1 &&
            pools.items[i].layout.ep < pools.items[i].stage_gpus)
            launch_omit(
                launch,
                "SGLang's kernels for experts without a gate, such as Nemotron's, need an "
                "ep of 1 or %d. Change it, or give the servers another --moe-runner-backend.",
                pools.items[i].stage_gpus);
    launch_write_fleet(launch, pools,
                       &(FleetEngine){"python3 -m sglang_router.launch_router",
                                      "--pd-disaggregation", " " BOOTSTRAP_PORT,
                                      !speculates(workload), add_server});
    return launch_read_back(launch, reasons, err);
}

const LaunchTarget sglang_target = {
    .name = "sglang",
    .title = "SGLang",
    .kind = KIND_SERVING,
    .profiles = (const char *const[]){"sglang", NULL},
    .file_names = (const char *const[]){"serve.sh", NULL},
    .how_to_start = "Run serve.sh on each node; its first lines say what to set. It may need "
                    "sglang-router, and pools need Mooncake.",
    .write = write_sglang,
};
