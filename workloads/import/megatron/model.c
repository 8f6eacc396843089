/* The model's shape, and how its experts are run. */
#include <math.h>
#include <string.h>

#include "base/files/path.h"
#include "base/units.h"
#include "workloads/import/known_models.h"
#include "workloads/import/megatron/parts.h"

/* Llama2Tokenizer reads any file of SentencePiece's, and Meta's is named tokenizer.model. */
static bool may_be_llamas(const char *path) {
    return strcasestr(path_name(path), "llama") || !text_ends_with(path, ".model") ||
           strcmp(path_name(path), "tokenizer.model") == 0;
}

/* That of the tokenizer's usual files; 0 when there is no telling. */
static double usual_vocabulary(Draft *draft, const char *tokenizer, bool encoder) {
    const cJSON *named =
        known_model_on_hub(draft->arena, json_text(draft->settings, "tokenizer-model")).model;
    const char *whose = "GPT-2";
    double vocab = 50257;
    Model model;
    if (named && model_parse(draft->arena, (Source){.json = named}, &model, &(Error){0})) {
        whose = model.name;
        vocab = model.vocab;
    } else if (encoder && strstr(json_text(draft->settings, "vocab-file"), "uncased")) {
        whose = "uncased BERT";
        vocab = 30522;
    } else if (strcasestr(tokenizer, "Llama2") &&
               may_be_llamas(json_text(draft->settings, "tokenizer-model"))) {
        whose = "Llama 2";
        vocab = 32000;
    } else if (encoder ||
               (*tokenizer ? !strcasestr(tokenizer, "GPT2BPE")
                           : arguments_have(draft->settings,
                                            "*tokenizer-type tokenizer-model tokenizer-name*"))) {
        return 0;
    }
    json_append_text(
        draft->assumed,
        "The arguments give no vocabulary size: %s's, unless workload.model.vocab is set.", whose);
    return vocab;
}

static void read_vocabulary(Draft *draft, bool encoder, double tp) {
    double multiple = fmax(argument_number(draft, "make-vocab-size-divisible-by", 128), 1) * tp;
    if (argument_switch(draft, "no-pad-vocab-size", false))
        multiple = 1;
    double extra = argument_number(draft, "vocab-extra-ids", 0);
    double vocab = argument_number(draft, "vocab-size", 0);
    const char *tokenizer = argument_text(draft, "tokenizer-type");
    double padded = argument_number(draft, "padded-vocab-size", 0);
    if (padded + vocab == 0)
        vocab = usual_vocabulary(draft, tokenizer ? tokenizer : "", encoder);
    if (padded + vocab == 0)
        draft_need(draft, "model.vocab");
    else
        draft_number(draft, "model.vocab",
                     padded > 0 ? padded : ceil((vocab + extra) / multiple) * multiple);
}

/* "4096,0", or "(4096, 0)" in the printed table: tokens to the left and to the right. */
static void read_window(Draft *draft) {
    const char *value = argument_text(draft, "window-size");
    double tokens;
    if (!value)
        return;
    if (!number_scan(value + (*value == '('), &tokens))
        argument_refuse(draft, "window-size", value, "a pair like 4096,0");
    else if (tokens > 0)
        draft_number(draft, "model.sliding_window", tokens);
    const char *listed = megatron_layer_list(
        draft->arena, json_text(draft->settings, "window-attn-skip-freq"), "AW");
    if (listed) {
        argument_text(draft, "window-attn-skip-freq");
        draft_text(draft, "model.mixer_pattern", listed);
    }
    double period = argument_number(draft, "window-attn-skip-freq", 0);
    double layers = json_number(draft->workload, "model.layers");
    if (period > 1 && layers > 0)
        draft_number(draft, "model.sliding_layers", layers - floor(layers / period));
}

static void read_attention_shape(Draft *draft) {
    argument_carry_needed(draft, "num-attention-heads", "model.heads");
    argument_carry(draft, "num-key-value-heads", "model.kv_heads");
    double groups = argument_number(draft, "num-query-groups", 1);
    if (argument_switch(draft, "group-query-attention", false))
        draft_number(draft, "model.kv_heads", groups);
    argument_carry(draft, "kv-channels", "model.head_dim");
    bool is_latent = argument_switch(draft, "multi-latent-attention", false);
    if (argument_switch(draft, "qk-layernorm", false) && !is_latent) /* latents always have norms */
        draft_flag(draft, "model.qk_norm", true);
    if (argument_switch(draft, "attention-output-gate", false))
        draft_text(draft, "model.attention_gate", "element");
    if (!is_latent)
        return;
    double rotary = argument_number(draft, "qk-pos-emb-head-dim", 64);
    argument_carry(draft, "q-lora-rank", "model.q_lora_rank");
    draft_number(draft, "model.kv_lora_rank", argument_number(draft, "kv-lora-rank", 32));
    draft_number(draft, "model.rope_head_dim", rotary);
    draft_number(draft, "model.head_dim", argument_number(draft, "qk-head-dim", 128) + rotary);
    draft_number(draft, "model.value_dim", argument_number(draft, "v-head-dim", 128));
}

static void read_expert_layers(Draft *draft) {
    const char *value = argument_text(draft, "moe-layer-freq");
    if (!value)
        return;
    double period;
    const char *rest = number_scan(value + (*value == '('), &period);
    const char *listed = megatron_layer_list(draft->arena, value, "DE");
    if (rest && *rest == '\0')
        draft_number(draft, "model.expert_period", period);
    else if (listed && !strstr(listed, "ED"))
        draft_number(draft, "model.dense_layers", (double)strspn(listed, "D"));
    else if (listed)
        draft_text(draft, "model.ffn_pattern", listed);
    else
        argument_refuse(draft, "moe-layer-freq", value, "a period or a pattern like [0]*3+[1]*58");
}

/* Experts are split as attention is, and every rank gathers every token, unless a flag says not. */
static void read_routing(Draft *draft) {
    double tp = fmax(json_number(draft->workload, "parallel.tp"), 1);
    draft_number(draft, "parallel.expert_tp",
                 argument_number(draft, "expert-tensor-parallel-size", tp));
    bool flex = strstr(json_text(draft->settings, "moe-token-dispatcher-type"), "flex");
    draft_flag(draft, "software.dispatch_by_node", flex);
    draft_flag(draft, "software.dispatch_by_gather",
               argument_is(draft, "moe-token-dispatcher-type", "allgather",
                           "allgather alltoall alltoall_seq flex", true));
    if (flex) {
        argument_text(draft, "moe-enable-deepep");
        argument_text(draft, "moe-flex-dispatcher-backend");
    }
    if (!argument_switch(draft, "moe-grouped-gemm", false)) /* a loop, as in the unfused profiles */
        draft_text(draft, "software.expert_launch_time", "72us");
    double capacity = argument_number(draft, "moe-expert-capacity-factor", 0);
    bool padded = argument_switch(draft, "moe-pad-expert-input-to-capacity", false) && capacity > 1;
    bool forced = argument_switch(draft, "moe-router-force-load-balancing", false);
    if (padded || forced || (capacity > 0 && capacity <= 1))
        draft_number(draft, "expert_imbalance", padded ? capacity : 1);
}

static void read_experts(Draft *draft) {
    double experts = argument_number(draft, "num-experts", 0);
    if (experts <= 1)
        return;
    draft_number(draft, "model.experts", experts);
    draft_number(draft, "model.experts_per_token",
                 argument_number(draft, "moe-router-topk", argument_number(draft, "topk", 2)));
    argument_carry(draft, "moe-ffn-hidden-size", "model.expert_ffn_hidden");
    argument_carry(draft, "moe-shared-expert-intermediate-size", "model.shared_ffn_hidden");
    if (argument_switch(draft, "residual-experts", false)) /* a dense MLP beside them */
        draft_number(draft, "model.shared_ffn_hidden",
                     json_at(draft->workload, "model.ffn_hidden")
                         ? json_number(draft->workload, "model.ffn_hidden")
                         : 4 * fmax(json_number(draft->workload, "model.hidden"), 0));
    argument_carry(draft, "moe-latent-size", "model.expert_hidden");
    if (!json_at(draft->workload, "model.ffn_pattern"))
        read_expert_layers(draft);
    read_routing(draft);
}

static void read_trimmings(Draft *draft) {
    draft_flag(draft, "model.tied_embeddings",
               !argument_switch(draft, "untie-embeddings-and-output-weights", false));
    draft_text(draft, "model.norm",
               argument_is(draft, "normalization", "rms", NULL, false) ? "rms" : "layer");
    bool biased = argument_switch(draft, "add-bias-linear",
                                  !argument_switch(draft, "disable-bias-linear", false));
    draft_flag(draft, "model.qkv_bias", argument_switch(draft, "add-qkv-bias", false) || biased);
    draft_flag(draft, "model.output_bias", biased);
    draft_flag(draft, "model.mlp_bias", biased);
    double positions = argument_carry(draft, "max-position-embeddings", "model.max_context");
    bool learned = argument_is(draft, "position-embedding-type", "learned", NULL, true);
    learned &= !argument_switch(draft, "use-rotary-position-embeddings", false);
    learned &= !argument_switch(draft, "no-position-embedding", false);
    learned &= argument_switch(draft, "add-position-embedding", true);
    if (learned && positions > 0)
        draft_number(draft, "model.learned_positions", positions);
}

void megatron_read_model(Draft *draft, const Arguments *arguments) {
    const char *named = argument_text(draft, "script"), *script = named ? named : "";
    bool encoder = strcasestr(script, "bert") ||
                   strcasestr(json_text(draft->settings, "tokenizer-type"), "bert");
    if (!json_at(draft->settings, "num-layers") && !json_at(draft->settings, "hidden-size")) {
        draft_need(draft, "model");
        if (json_number(draft->workload, "parallel.ep") > 1)
            read_routing(draft);
        return;
    }
    if (!megatron_is_hybrid(draft))
        argument_carry_needed(draft, "num-layers", "model.layers");
    double hidden = argument_carry_needed(draft, "hidden-size", "model.hidden");
    bool gated = argument_switch(draft, "swiglu", false);
    bool geglu = argument_switch(draft, "quick-geglu", false);
    geglu |= argument_text(draft, "glu-activation") != NULL; /* BigScience's fork */
    draft_flag(draft, "model.gated_mlp", gated || geglu);
    if (gated && hidden > 0)
        draft_number(draft, "model.ffn_hidden", floor(4 * hidden * 2 / 3 / 64) * 64);
    argument_carry(draft, "ffn-hidden-size", "model.ffn_hidden");
    read_attention_shape(draft);
    megatron_read_mixers(draft, script);
    read_window(draft);
    bool pads_by_tp = !open_flag(arguments, "tensor-model-parallel-size");
    read_vocabulary(draft, encoder,
                    pads_by_tp ? fmax(json_number(draft->workload, "parallel.tp"), 1) : 1);
    if (encoder)
        draft_flag(draft, "model.encoder_only", true);
    read_experts(draft);
    read_trimmings(draft);
}
