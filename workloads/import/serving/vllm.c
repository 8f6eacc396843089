/* Flags and defaults: vllm/engine/arg_utils.py and vllm/config/. */
#include <math.h>
#include <string.h>

#include "workloads/import/serving/server.h"

enum { LEAST_DEFAULT_REQUESTS = 256 };

static void carry_switch(Draft *draft, const char *flag, const char *key) {
    if (json_given(draft->settings, flag))
        draft_flag(draft, key, server_switch(draft, flag, key));
}

static void read_dispatch(Server *server, bool spreads) {
    Draft *draft = &server->draft;
    const char *exported = shell_environment(server->command, "VLLM_ALL2ALL_BACKEND").text;
    const char *backend = setting_text(draft, "--all2all-backend", exported ? exported : "");
    if (strchr(backend, '$'))
        draft_need(draft, "dispatch");
    bool is_low_latency =
        spreads && (strstr(backend, "low_latency") || names_match(backend, "pplx") ||
                    names_match(backend, "nixl_ep"));
    const char *mode = is_low_latency                                  ? "low-latency"
                       : spreads && strstr(backend, "high_throughput") ? "high-throughput"
                                                                       : "all-to-all";
    server_write_dispatch(server, mode);
    if (spreads && *backend && !strstr(backend, "deepep_") && !strchr(backend, '$') &&
        !names_match(backend, "allgather_reducescatter"))
        json_append_text(draft->assumed,
                         "--all2all-backend %.60s is simulated as the dispatch %s, unless "
                         "workload.dispatch is set.",
                         backend, mode);
    draft_text(draft, "overlap_batches",
               server_switch(draft, "--enable-dbo", "overlap_batches") ? "always" : "never");
}

/* Data-parallel ranks are replicas of a dense model. They share a model's experts: each has its own
 * with --enable-expert-parallel, and without it a slice of every one. */
static void read_layout(Server *server) {
    Draft *draft = &server->draft;
    double tp = fmax(server_count(draft, "--tensor-parallel-size", "parallel.tp"), 1);
    double pp = fmax(server_count(draft, "--pipeline-parallel-size", "parallel.pp"), 1);
    int experts = server_experts(server);
    bool spreads = server_switch(draft, "--enable-expert-parallel", "parallel.ep") && experts != 0;
    bool shares = spreads || experts > 0;
    if (!shares && strchr(json_text(draft->settings, "--data-parallel-size"), '$'))
        setting_take(draft, "--data-parallel-size");
    double dp = fmax(
        server_count(draft, "--data-parallel-size", spreads ? "parallel.ep" : "parallel.expert_tp"),
        1);
    server->replicas = shares ? 1 : dp;
    server_write_layout(draft, tp, pp, spreads ? tp * dp : 1, shares ? tp * dp : tp);
    if (!shares && experts < 0 && dp > 1)
        json_append_text(draft->assumed,
                         "The data-parallel ranks are taken as replicas. If the model has experts, "
                         "they share them: set workload.parallel.expert_tp to %.0f.",
                         tp * dp);
    if (shares && dp > 1)
        read_dispatch(server, spreads);
    if (!spreads || tp * dp == 1)
        return;
    draft_text(draft, "balance_experts",
               server_switch(draft, "--enable-eplb", "balance_experts") ? "always" : "never");
    server_carry_number(draft, "--eplb-config.num_redundant_experts", "redundant_experts");
}

/* Without --max-num-seqs, a batch has no more requests than tokens. */
static void read_batch(Draft *draft) {
    double requests = server_count(draft, "--max-num-seqs", "max_batch");
    double tokens = server_count(draft, "--max-num-batched-tokens", "max_batch_tokens");
    if (tokens == 0 && requests <= VLLM_LOW_LATENCY_TOKENS &&
        names_match(json_text(draft->workload, "dispatch"), "low-latency"))
        tokens = VLLM_LOW_LATENCY_TOKENS;
    if (requests == 0 && tokens <= LEAST_DEFAULT_REQUESTS)
        requests = tokens;
    if (requests > 0)
        draft_number(draft, "max_batch", requests);
    if (tokens > 0)
        draft_number(draft, "max_batch_tokens", tokens);
}

static void read_limits(Draft *draft) {
    read_batch(draft);
    if (names_match(json_text(draft->settings, "--max-model-len"), "auto") ||
        json_given_number(draft->settings, "--max-model-len") == -1)
        setting_take(draft, "--max-model-len");
    server_carry_count(draft, "--max-model-len", "max_seq_len");
    server_carry_count(draft, "--block-size", "software.page_tokens");
    server_carry_number(draft, "--gpu-memory-utilization", "memory_share");
    if (setting_take(draft, "--kv-cache-memory-bytes") ||
        setting_take(draft, "--num-gpu-blocks-override"))
        draft_need(draft, "memory_share");
    const char *flag = "--kv-offloading-size"; /* over the tensor-parallel ranks */
    double gib = setting_is_open(draft, flag, "host_cache") ? 0 : setting_number(draft, flag, 0);
    if (gib > 0)
        draft_text(draft, "host_cache",
                   arena_printf(draft->arena, "%.9gGiB",
                                gib / json_number(draft->workload, "parallel.tp")));
}

static void read_switches(Draft *draft) {
    carry_switch(draft, "--enable-chunked-prefill", "chunked_prefill");
    carry_switch(draft, "--enable-prefix-caching", "prefix_caching");
    carry_switch(draft, "--async-scheduling", "schedules_ahead");
    setting_rename(draft, "--compilation-config.max_cudagraph_capture_size",
                   "--max-cudagraph-capture-size");
    server_carry_count(draft, "--max-cudagraph-capture-size", "software.graph_tokens");
    const char *mode = json_text(draft->settings, "--compilation-config.cudagraph_mode");
    bool no_graphs = names_match(mode, "none");
    if (names_match(mode, "full_decode_only"))
        draft_number(draft, "software.graph_tokens", 0);
    no_graphs |= json_given_number(draft->settings, "--optimization-level") == 0 &&
                 setting_take(draft, "--optimization-level");
    no_graphs |= server_switch(draft, "-O0", "cuda_graphs");
    if (server_switch(draft, "--enforce-eager", "cuda_graphs") || no_graphs)
        draft_flag(draft, "cuda_graphs", false);
    if (server_switch(draft, "--disable-custom-all-reduce", "software.own_all_reduce"))
        draft_text(draft, "software.own_all_reduce", "0");
}

static void read_speculation(Server *server) {
    Draft *draft = &server->draft;
    if (setting_is_open(draft, "--speculative-config", "speculative.draft_tokens") ||
        !json_given(draft->settings, "--speculative-config"))
        return;
    const char *model = json_text(draft->settings, "--speculative-config.model");
    bool is_head =
        strcasestr(model, "eagle") || strcasestr(model, "mtp") || strcasestr(model, "ngram");
    const char *method =
        setting_text(draft, "--speculative-config.method", is_head ? model : "draft_model");
    double tokens = server_count(draft, "--speculative-config.num_speculative_tokens",
                                 "speculative.draft_tokens");
    if (tokens == 0)
        draft_need(draft, "speculative.draft_tokens");
    server_write_speculation(server, tokens, method, "--speculative-config.model");
}

static const char other_kernels[] = "the kernels are taken to be those of vLLM's defaults";

static const Caveat caveats[] = {
    {"--decode-context-parallel-size", "1", "the real cache holds more requests"},
    {"--prefill-context-parallel-size", "1", "its GPUs are taken as further replicas"},
    {"--cpu-offload-gb", NULL, "the real server needs less memory, and is much slower"},
    {"--offload-group-size", NULL, "the real server needs less memory, and is much slower"},
    {"--enable-lora", NULL, "the real server is slower"},
    {"--hf-config-path", NULL, "set workload.model to that config"},
    {"--hf-overrides", NULL, "make the same changes under workload.model"},
    {"--rope-scaling", NULL, "set workload.model.max_context to the longer context"},
    {"--disable-sliding-window", NULL, "set workload.max_seq_len to the window"},
    {"--long-prefill-token-threshold", NULL, "one prompt may fill a whole batch"},
    {"--max-num-partial-prefills", "1", "prompts are prefilled one after another"},
    {"--scheduler-cls", NULL, "the scheduler is taken to be vLLM's own"},
    {"--ubatch-size", NULL, "workload.overlap_batches is the nearest thing"},
    {"--cudagraph-capture-sizes", NULL, "set workload.software.graph_tokens to the largest"},
    {"--kv-sharing-fast-prefill", NULL, "prompts are really prefilled faster"},
    {"--mamba-cache-dtype", "auto", "set workload.model.state_precision"},
    {"--convert", "auto", "for a model that only embeds, ask for one output token"},
    {"--scheduling-policy", "fcfs", "requests are served in order"},
    {"--performance-mode", "balanced",
     "set workload.max_batch and workload.max_batch_tokens from the log"},
    {"--kv-cache-dtype-skip-layers", NULL, "the real cache holds fewer requests"},
    {"--mamba-ssm-cache-dtype", "auto", "set workload.model.state_precision"},
    {"--disable-hybrid-kv-cache-manager", NULL, "the real cache holds fewer requests"},
    {"--num-scheduler-steps", "1", "workload.poll_iterations is the nearest thing"},
    {"--quantization-config", NULL, "set workload.precision"},
    {"--runner", "generate", "for a model that only embeds, ask for one output token"},
    {"--task", "generate", "for a model that only embeds, ask for one output token"},
    {"--attention-backend", "FLASH_ATTN", other_kernels},
    {"--moe-backend", "auto", other_kernels},
    {"--linear-backend", "auto", other_kernels},
    {"--kernel-config", NULL, other_kernels},
    {"--model-impl", "auto", other_kernels},
    {"--compilation-config", NULL, other_kernels},
};

void vllm_read_server(Server *server) {
    Draft *draft = &server->draft;
    server_read_model(server, "--model", "model");
    server_read_precisions(server);
    read_layout(server);
    read_limits(draft);
    read_switches(draft);
    read_speculation(server);
    settings_warn(draft, caveats, COUNT_OF(caveats));
}
