/* Flags: vllm/engine/arg_utils.py, and those of vllm-router. The limits whose defaults change
 * between releases and GPUs are always written. */
#include <math.h>

#include "analysis/export/fleet.h"
#include "workloads/import/serving/commands.h"
#include "workloads/serving/memory.h"

enum { DEFAULT_GRAPH_TOKENS = 512 };

/* vLLM gives each GPU experts of its own, or a slice of every one. */
static bool spreads_experts(const Launch *launch, const LaunchPool *pool) {
    return pool->layout.ep > 1 && pool->stage_gpus <= launch->serving->model.experts;
}

static void add_layout(const Launch *launch, const LaunchPool *pool, Text *command) {
    command_add(command, "--tensor-parallel-size %d", pool->layout.tp);
    if (pool->layout.pp > 1)
        command_add(command, "--pipeline-parallel-size %d", pool->layout.pp);
    if (pool->groups * pool->server_replicas > 1)
        command_add(command, "--data-parallel-size %d", pool->groups * pool->server_replicas);
    if (!spreads_experts(launch, pool))
        return;
    command_add(command, "--enable-expert-parallel");
    if (pool->groups > 1)
        command_add(command, "--all2all-backend %s%s",
                    pool->dispatch == DISPATCH_ALL_TO_ALL        ? "allgather_reducescatter"
                    : pool->dispatch == DISPATCH_HIGH_THROUGHPUT ? "deepep_high_throughput"
                                                                 : "deepep_low_latency",
                    pool->overlaps && pool->dispatch != DISPATCH_ALL_TO_ALL ? " --enable-dbo" : "");
    if (pool->balances)
        command_add(command, "--enable-eplb --eplb-config.num_redundant_experts %d",
                    launch_even_redundant_experts(launch, pool->stage_gpus));
}

/* DeepEP's low-latency buffers hold a whole batch for each expert, so a pool that only decodes gets
 * no more tokens than it can use. */
static int low_latency_tokens(Launch *launch, const LaunchPool *pool, int requests, int tokens) {
    const ServingWorkload *workload = launch->serving;
    if (pool->groups == 1 || !spreads_experts(launch, pool) ||
        pool->dispatch == DISPATCH_ALL_TO_ALL || pool->dispatch == DISPATCH_HIGH_THROUGHPUT)
        return tokens;
    if (pool->role == POOL_DECODE && workload->settings.chunked_prefill)
        tokens = (int)fmin(tokens, requests * (1.0 + workload->speculative.draft_tokens));
    if (tokens > VLLM_LOW_LATENCY_TOKENS)
        launch_omit(launch,
                    "Recent releases of vLLM size DeepEP's low-latency buffers for a batch's %d "
                    "tokens, and that memory is not simulated. If a server does not start, lower "
                    "workload.max_batch and workload.max_batch_tokens to vLLM's own default, %d.",
                    tokens, VLLM_LOW_LATENCY_TOKENS);
    return tokens;
}

/* vLLM starts only if a batch's tokens reach its requests and, without chunks, the longest request;
 * and only if its cache holds that request. */
static void add_limits(Launch *launch, const LaunchPool *pool, Text *command) {
    const ServingWorkload *workload = launch->serving;
    EngineSettings settings = launch_engine_settings(launch, workload);
    int requests = settings.max_batch, tokens = settings.max_batch_tokens,
        length = workload->max_seq_len;
    if (tokens < requests && workload->software.states_batch_tokens)
        requests = tokens;
    if (!settings.chunked_prefill && !workload->software.states_batch_tokens && tokens < length)
        tokens = length;
    if (workload->speculative.draft_source.json && requests > tokens / 2)
        requests = ceil_div(tokens, 2); /* it keeps a token of each request for the draft model */
    bool limits_tokens =
        settings.chunked_prefill || workload->software.states_batch_tokens || length > 0 ||
        (workload->model.max_context > 0 && workload->model.max_context < requests);
    if (!settings.chunked_prefill && limits_tokens && (length == 0 || length > tokens) &&
        (workload->model.max_context == 0 || workload->model.max_context > tokens))
        length = tokens;
    command_add(command, "--max-num-seqs %d", requests);
    if (limits_tokens)
        command_add(
            command, "--max-num-batched-tokens %d",
            low_latency_tokens(launch, pool, requests, tokens > requests ? tokens : requests));
    ServingMemory memory = serving_memory(workload, pool->layout, launch->device);
    if (length > 0)
        command_add(command, "--max-model-len %d", length);
    else if (serving_sequence_tokens(&memory, memory.spare_bytes) <
             1.1 * workload->model.max_context)
        command_add(command, "--max-model-len auto");
    command_add(command, "--gpu-memory-utilization %.4g",
                workload->software.share_basis == SHARE_OF_DEVICE ? settings.memory_share : 0.9);
    if (workload->host_cache_bytes > 0)
        command_add(command, "--kv-offloading-size %.6g",
                    workload->host_cache_bytes * pool->layout.tp / (1 << 30));
}

static void add_switches(const Launch *launch, Text *command) {
    const ServingWorkload *workload = launch->serving;
    const EngineSettings *settings = &workload->settings;
    if (!workload->model.encoder_only)
        command_add(command, "--%senable-chunked-prefill --%senable-prefix-caching",
                    settings->chunked_prefill ? "" : "no-", settings->prefix_caching ? "" : "no-");
    if (!settings->schedules_ahead)
        command_add(command, "--no-async-scheduling");
    if (!settings->cuda_graphs)
        command_add(command, "--enforce-eager");
    if (workload->software.own_all_reduce_bytes == 0)
        command_add(command, "--disable-custom-all-reduce");
    if (workload->software.page_tokens > 16 && workload->software.page_tokens % 16 == 0)
        command_add(command, "--block-size %d", workload->software.page_tokens);
    if (settings->cuda_graphs && workload->software.graph_tokens > 0 &&
        workload->software.graph_tokens != DEFAULT_GRAPH_TOKENS)
        command_add(command, "--max-cudagraph-capture-size %d", workload->software.graph_tokens);
    if (workload->speculative.draft_tokens == 0)
        return;
    command_add(command, "--speculative-config.num_speculative_tokens %d",
                workload->speculative.draft_tokens);
    if (launch_drafts_itself(launch))
        command_add(command, "--speculative-config.method mtp");
    else
        command_add(command,
                    "--speculative-config.method %s --speculative-config.model \"$DRAFT_MODEL\"",
                    workload->speculative.draft_source.json ? "draft_model" : "eagle3");
}

static void add_server(Launch *launch, const LaunchPool *pool, int parts, int part_gpus,
                       Text *command) {
    if (parts > 1)
        text_add(command, "headless=()\n((part == 0)) || headless=(--headless)\n");
    if (pool->role != POOL_WHOLE)
        text_add(command,
                 "VLLM_NIXL_SIDE_CHANNEL_HOST=" FLEET_HOST " \\\n"
                 "VLLM_NIXL_SIDE_CHANNEL_PORT=$((5600 + 400 * (first % GPUS_PER_NODE))) \\\n");
    if (part_gpus < launch->platform->gpus_per_node && part_gpus < launch->gpus)
        text_printf(command, "CUDA_VISIBLE_DEVICES=$(seq -s , \"$slot\" $((slot + %d))) \\\n",
                    part_gpus - 1);
    text_add(command, "vllm serve \"$MODEL\" --host " FLEET_HOST " --port \"$port\"");
    if (parts > 1) {
        command_add(command, "--nnodes %d --node-rank \"$part\" \"${headless[@]}\"", parts);
        command_add(command, "--master-addr \"" FLEET_FIRST_HOST
                             "\" --master-port $((29501 + first %% GPUS_PER_NODE))");
    }
    if (pool->role != POOL_WHOLE)
        command_add(
            command,
            "--kv-transfer-config '{\"kv_connector\": \"NixlConnector\", \"kv_role\": \"%s\"}'",
            pool->role == POOL_PREFILL ? "kv_producer" : "kv_consumer");
    add_layout(launch, pool, command);
    command_add_precisions(launch, command);
    add_limits(launch, pool, command);
    add_switches(launch, command);
}

static const LaunchReason reasons[] = {
    {"parallel", "vLLM gives each GPU experts of its own, or a slice of every one"},
    {"prefill_pool.parallel", "vLLM gives each GPU experts of its own, or a slice of every one"},
    {"dispatch",
     "a vLLM server has one of DeepEP's modes, and only with experts of each GPU's own"},
    {"overlap_batches", "vLLM overlaps batches only with DeepEP"},
    {"redundant_experts",
     "vLLM copies experts only as it balances them, and gives each GPU as many"},
    {"cuda_graphs", "vLLM has none under DeepEP's high-throughput mode"},
    {"max_batch",
     "vLLM needs max_batch_tokens to reach max_batch, and with a draft model to pass it"},
    {"max_batch_tokens",
     "vLLM needs it to reach max_batch and, without chunks, the longest request"},
    {"max_seq_len", "without chunks, vLLM needs max_batch_tokens to reach it"},
    {"memory_share", "each engine means something else by it"},
    {"kv_precision", "the cache has the activations' precision, or fp8"},
    {"attention", "vLLM chooses the kernel"},
    {0},
};

/* vLLM itself deals requests to the least loaded replica of a model without experts. */
static bool write_vllm(Launch *launch, Error *err) {
    const ServingWorkload *workload = launch->serving;
    LaunchPools pools = launch_pools(launch, workload);
    LaunchPool *pool = &pools.items[0];
    int replica_gpus = layout_replica_gpus(pool->layout);
    bool even = launch->gpus % launch->node_gpus == 0 &&
                (launch->node_gpus % replica_gpus == 0 || replica_gpus % launch->node_gpus == 0);
    if (pools.count == 1 && workload->model.experts == 0 &&
        workload->routing == BALANCE_LEAST_LOADED && even) {
        pool->server_replicas = pool->servers;
        pool->servers = 1;
    }
    bool has_stages = workload->parallel.pp > 1 || workload->prefill_pool.parallel.pp > 1;
    if (has_stages && (workload->speculative.draft_tokens > 0 || workload->model.encoder_only))
        launch_omit(launch,
                    "vLLM has no pipeline for most models that %s, and then does not start. If so, "
                    "set workload.parallel.pp to 1.",
                    workload->model.encoder_only ? "only encode" : "draft");
    launch_write_fleet(
        launch, pools,
        &(FleetEngine){"vllm-router", "--vllm-pd-disaggregation", "", false, add_server});
    return launch_read_back(launch, reasons, err);
}

const LaunchTarget vllm_target = {
    .name = "vllm",
    .title = "vLLM",
    .kind = KIND_SERVING,
    .profiles = (const char *const[]){"vllm", NULL},
    .file_names = (const char *const[]){"serve.sh", NULL},
    .how_to_start = "Run serve.sh on each node; its first lines say what to set. It may need "
                    "vllm-router, and pools need NIXL.",
    .write = write_vllm,
};
