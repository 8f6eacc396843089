/* Flags and defaults: python/sglang/srt/server_args.py. */
#include <math.h>
#include <string.h>

#include "workloads/import/serving/server.h"
#include "workloads/serving/software.h"

enum { DEFAULT_PREFILL_TOKENS = 16384, SPECULATING_REQUESTS = 48 };

/* For a flag that has "auto" among its choices. */
static bool is_open(Draft *draft, const char *flag, const char *key) {
    return !names_match(json_text(draft->settings, flag), "auto") &&
           setting_is_open(draft, flag, key);
}

static void read_experts(Server *server, const char *backend, double ep, double groups) {
    Draft *draft = &server->draft;
    static const char *const modes[] = {"auto", "normal", "low_latency", NULL};
    if (*backend && (groups == 1 || !text_starts_with(backend, "deepep")))
        json_append_text(draft->assumed, "--moe-a2a-backend %.60s is simulated as %s.", backend,
                         groups > 1 ? "DeepEP"
                                    : "an all-reduce after the experts, since attention is not "
                                      "data-parallel");
    if (groups == 1 && *backend && !server->only_prefills &&
        names_match(json_text(draft->settings, "--deepep-mode"), "normal"))
        draft_flag(draft, "cuda_graphs", false);
    if (groups > 1) {
        int mode = is_open(draft, "--deepep-mode", "dispatch")
                       ? 0
                       : setting_choice(draft, "--deepep-mode", modes, 0);
        server_write_dispatch(server, dispatch_names[*backend ? mode : DISPATCH_ALL_TO_ALL]);
        draft_text(draft, "overlap_batches",
                   server_switch(draft, "--enable-two-batch-overlap", "overlap_batches") ? "always"
                                                                                         : "never");
    }
    if (ep == 1)
        return;
    bool placed = setting_in_force(setting_take(draft, "--init-expert-location"), "trivial");
    draft_text(draft, "balance_experts",
               server_switch(draft, "--enable-eplb", "balance_experts") || placed ? "always"
                                                                                  : "never");
    server_carry_number(draft, "--ep-num-redundant-experts", "redundant_experts");
}

/* --tp-size counts a whole stage, and --attn-dp-size cuts it into groups, which are returned.
 * --dp-size counts replicas, or with --enable-dp-attention those groups. A dispatch library gives
 * each GPU experts of its own. */
static double read_layout(Server *server) {
    Draft *draft = &server->draft;
    double stage = fmax(server_count(draft, "--tp-size", "parallel.tp"), 1);
    double pp = fmax(server_count(draft, "--pp-size", "parallel.pp"), 1);
    double ep = fmax(server_count(draft, "--ep-size", "parallel.ep"), 1);
    bool cuts = server_switch(draft, "--enable-dp-attention", "parallel.tp");
    if (!cuts && strchr(json_text(draft->settings, "--dp-size"), '$'))
        setting_take(draft, "--dp-size");
    double dp = fmax(server_count(draft, "--dp-size", "parallel.tp"), 1);
    double groups = server_count(draft, "--attn-dp-size", "parallel.tp");
    if (groups <= 1) {
        groups = cuts ? dp : 1;
        dp /= groups;
    }
    const char *backend = setting_is_open(draft, "--moe-a2a-backend", "parallel.ep")
                              ? ""
                              : setting_text(draft, "--moe-a2a-backend", "none");
    backend = server_switch(draft, "--enable-deepep-moe", "parallel.ep") ? "deepep"
              : names_match(backend, "none")                             ? ""
                                                                         : backend;
    if (server_switch(draft, "--enable-ep-moe", "parallel.ep") || *backend)
        ep = stage;
    stage = json_at(draft->needs, "0") ? fmax(stage, fmax(groups, ep)) : stage;
    if (fmod(stage, groups) != 0 || fmod(stage, ep) != 0)
        draft_refuse(
            draft, "--tp-size",
            "%.0f is not a multiple of its %.0f attention groups and of --ep-size; make it one",
            stage, groups);
    bool dense = server_experts(server) == 0;
    server->replicas = dense ? dp * groups : dp;
    server_write_layout(draft, stage / groups, pp, dense ? 1 : ep, dense ? stage / groups : stage);
    if (!dense)
        read_experts(server, backend, ep, groups);
    else if (groups > 1)
        json_append_text(draft->assumed, "Data-parallel attention on a model without experts is "
                                         "simulated as whole replicas: the real cache is larger.");
    if (server->replicas > 1)
        server_write_routing(draft,
                             setting_text(draft, "--router-policy",
                                          setting_text(draft, "--load-balance-method", "auto")));
    return groups;
}

/* Its default chunk follows the GPU, and is shared out among the groups too. */
static void share_default_chunk(Draft *draft, double groups) {
    Source profile;
    if (!serving_software_resolve(draft->arena,
                                  (Source){.json = json_at(draft->workload, "software")}, &profile,
                                  draft->err))
        return;
    cJSON *software = json_member(draft->workload, "software"), *tier;
    json_add_copy(software, "by_memory", json_at(profile.json, "by_memory"));
    cJSON_ArrayForEach (tier, json_member(software, "by_memory"))
        json_put_number(tier, "max_batch_tokens",
                        fmax(floor(json_number(tier, "max_batch_tokens") / groups), 1));
}

/* The groups share the limits that the flags give. */
static void read_limits(Draft *draft, double groups) {
    double requests = server_count(draft, "--max-running-requests", "max_batch");
    if (requests == 0 && json_at(draft->workload, "speculative")) {
        requests = SPECULATING_REQUESTS;
        json_append_text(draft->assumed,
                         "Under speculation SGLang runs only %d requests at once, unless "
                         "--max-running-requests says otherwise.",
                         SPECULATING_REQUESTS);
    }
    if (requests > 0)
        draft_number(draft, "max_batch", fmax(floor(requests / groups), 1));
    double most = server_count(draft, "--max-prefill-tokens", "max_batch_tokens");
    if (json_given_number(draft->settings, "--chunked-prefill-size") <= 0 &&
        setting_take(draft, "--chunked-prefill-size")) {
        draft_flag(draft, "chunked_prefill", false);
        draft_number(draft, "max_batch_tokens", most > 0 ? most : DEFAULT_PREFILL_TOKENS);
    } else if (json_given(draft->settings, "--chunked-prefill-size")) {
        double chunk = server_count(draft, "--chunked-prefill-size", "max_batch_tokens");
        draft_number(draft, "max_batch_tokens", fmax(floor(chunk / groups), 1));
    } else if (groups > 1) {
        share_default_chunk(draft, groups);
    }
    double tokens = json_number(draft->workload, "max_batch_tokens");
    if (most > 0 && most < (tokens > 0 ? tokens : DEFAULT_PREFILL_TOKENS))
        json_append_text(
            draft->assumed,
            "--max-prefill-tokens (%.0f) also limits a batch of several prompts, and "
            "is not simulated. If yours are shorter, set workload.max_batch_tokens to it.",
            most);
    server_carry_count(draft, "--context-length", "max_seq_len");
    server_carry_count(draft, "--page-size", "software.page_tokens");
    server_carry_count(draft, "--scheduler-recv-interval", "poll_iterations");
    server_carry_number(draft, "--mem-fraction-static", "memory_share");
    if (!server_switch(draft, "--enable-hierarchical-cache", "host_cache"))
        return;
    double gigabytes = setting_is_open(draft, "--hicache-size", "host_cache")
                           ? 0
                           : setting_count(draft, "--hicache-size", 0, 0);
    if (gigabytes > 0)
        draft_text(draft, "host_cache", arena_printf(draft->arena, "%.0fGB", gigabytes));
    else
        draft_need(draft, "host_cache");
}

static void read_switches(Draft *draft) {
    draft_flag(draft, "prefix_caching",
               !server_switch(draft, "--disable-radix-cache", "prefix_caching"));
    setting_rename(draft, "--cuda-graph-config.decode.backend", "--cuda-graph-backend-decode");
    bool no_graphs =
        !setting_is_open(draft, "--cuda-graph-backend-decode", "cuda_graphs") &&
        names_match(setting_text(draft, "--cuda-graph-backend-decode", ""), "disabled");
    no_graphs |= server_switch(draft, "--disable-decode-cuda-graph", "cuda_graphs");
    if (server_switch(draft, "--disable-cuda-graph", "cuda_graphs") || no_graphs)
        draft_flag(draft, "cuda_graphs", false);
    if (server_switch(draft, "--disable-overlap-schedule", "schedules_ahead"))
        draft_flag(draft, "schedules_ahead", false);
    if (server_switch(draft, "--enable-mixed-chunk", "software.mixed_batches"))
        draft_flag(draft, "software.mixed_batches", true);
    if (json_at(draft->workload, "software.mixed_batches") &&
        json_at(draft->workload, "speculative"))
        json_append_text(
            draft->assumed,
            "Many releases of SGLang pass over --enable-mixed-chunk under speculation. If its log "
            "says so, set workload.software.mixed_batches to false.");
    if (server_switch(draft, "--disable-custom-all-reduce", "software.own_all_reduce"))
        draft_text(draft, "software.own_all_reduce", "0");
}

/* The tokens that are verified count the one that the drafts follow. */
static void read_speculation(Server *server) {
    Draft *draft = &server->draft;
    const char *key = "speculative.draft_tokens";
    const char *method = setting_is_open(draft, "--speculative-algorithm", key)
                             ? NULL
                             : setting_text(draft, "--speculative-algorithm", NULL);
    if (!method || names_match(method, "none"))
        return;
    double steps = server_count(draft, "--speculative-num-steps", key);
    double verified = server_count(draft, "--speculative-num-draft-tokens", key);
    static const char *const in_one_step[] = {"dflash", "dspark", "ngram", NULL};
    if (name_index(method, in_one_step) >= 0)
        steps = 0;
    if (steps == 0 && verified == 0)
        draft_need(draft, key);
    server_write_speculation(server, steps > 0 ? steps : verified - 1, method,
                             "--speculative-draft-model-path");
}

static const char other_kernels[] = "the kernels are taken to be those of SGLang's defaults";

static const Caveat caveats[] = {
    {"--max-total-tokens", NULL, "lower workload.memory_share until the cache holds that many"},
    {"--speculative-eagle-topk", "1", "drafts are taken to be one chain"},
    {"--attn-cp-size", "1", "long prompts are really prefilled faster"},
    {"--enable-prefill-cp", NULL, "long prompts are really prefilled faster"},
    {"--dcp-size", "1", "the real cache holds more requests"},
    {"--dwdp-size", "1", "tokens are taken to travel to the experts"},
    {"--disable-hybrid-swa-memory", NULL, "the real cache holds fewer requests"},
    {"--prefill-decode-interval", NULL, "waiting prompts always go first"},
    {"--mamba-ssm-dtype", NULL, "set workload.model.state_precision"},
    {"--moe-dp-size", "1", "each expert is taken to be held once"},
    {"--cpu-offload-gb", NULL, "the real server needs less memory, and is much slower"},
    {"--offload-group-size", "-1", "the real server needs less memory, and is much slower"},
    {"--kt-weight-path", NULL, "the real experts are on the host, and much slower"},
    {"--enable-hisparse", NULL, "the real cache holds more requests"},
    {"--enable-lmcache", NULL, "workload.host_cache is the nearest thing"},
    {"--max-mamba-cache-size", NULL, "set workload.max_batch to the requests that it allows"},
    {"--mamba-full-memory-ratio", NULL, "states and pages are taken to share one pool"},
    {"--swa-full-tokens-ratio", NULL, "all layers are taken to share one pool"},
    {"--max-queued-requests", NULL, "no request is turned away"},
    {"--pp-max-micro-batch-size", NULL, "only workload.max_batch limits a batch"},
    {"--enable-dynamic-chunking", NULL, "every chunk has the same size"},
    {"--enable-pdmux", NULL, "prefill and decoding take turns"},
    {"--dllm-algorithm", NULL, "tokens are taken to be generated one by one"},
    {"--encoder-only", NULL, "a server that only encodes images is taken for one that generates"},
    {"--is-embedding", NULL, "for a model that only embeds, ask for one output token"},
    {"--lora-paths", NULL, "the real server is slower"},
    {"--enable-lora", NULL, "the real server is slower"},
    {"--json-model-override-args", NULL, "make the same changes under workload.model"},
    {"--torchao-config", NULL, "set workload.precision"},
    {"--schedule-policy", "fcfs", "requests are served in order"},
    {"--enable-prefill-delayer", NULL, "workload.gather_iterations is the nearest thing"},
    {"--prefill-max-requests", NULL, "only its tokens limit a batch of prompts"},
    {"--num-continuous-decode-steps", "1", "workload.poll_iterations is the nearest thing"},
    {"--cuda-graph-max-bs", NULL, "larger batches are really slower"},
    {"--cuda-graph-bs", NULL, "larger batches are really slower"},
    {"--enable-deterministic-inference", NULL, "the real server is slower"},
    {"--enable-single-batch-overlap", NULL, "the real server is faster"},
    {"--enable-torch-compile", NULL, other_kernels},
    {"--attention-backend", "fa3", other_kernels},
    {"--prefill-attention-backend", "fa3", other_kernels},
    {"--decode-attention-backend", "fa3", other_kernels},
    {"--model-impl", "auto", other_kernels},
    {"--moe-runner-backend", "auto", other_kernels},
};

void sglang_read_server(Server *server) {
    Draft *draft = &server->draft;
    server_read_model(server, "--model-path", "model");
    server_read_precisions(server);
    double groups = read_layout(server);
    read_speculation(server);
    read_limits(draft, groups);
    read_switches(draft);
    settings_warn(draft, caveats, COUNT_OF(caveats));
}
