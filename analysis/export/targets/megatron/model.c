/* The model's shape as flags. */
#include <string.h>

#include "analysis/export/keys.h"
#include "analysis/export/targets/megatron/script.h"
#include "workloads/import/import.h"

typedef char LetterOf(const Model *model, int layer);

static const char *letters_of(Arena *arena, const Model *model, LetterOf *letter) {
    char *letters = ARENA_ARRAY(arena, char, (size_t)model->layers + 1);
    for (int layer = 0; layer < model->layers; layer++)
        letters[layer] = letter(model, layer);
    return letters;
}

/* A list in Python, with a 1 for each layer that has the letter. */
static void add_layer_list(Text *script, const char *flag, const char *letters, char letter) {
    Text list = {.arena = script->arena};
    for (const char *at = letters; *at;) {
        size_t run = 1;
        while (at[run] && (at[run] == letter) == (*at == letter))
            run++;
        text_printf(&list, "%s[%d]*%zu", at > letters ? "+" : "(", *at == letter, run);
        at += run;
    }
    text_add(&list, ")");
    script_add_quoted(script, flag, text_chars(&list));
}

bool megatron_writes_hybrid(const Model *model) {
    for (int layer = 0; layer < model->layers; layer++)
        if (model_mixer_letter(model, layer) != PART_ABSENT &&
            model_ffn_letter(model, layer) != PART_ABSENT)
            return false;
    return true;
}

static char hybrid_symbol(const Model *model, int layer) {
    char mixer = model_mixer_letter(model, layer);
    if (mixer == PART_ABSENT)
        return model_ffn_letter(model, layer) == FFN_EXPERTS ? 'E' : '-';
    if (mixer == MIXER_RECURRENT)
        return model->recurrence == RECURRENCE_GATED_DELTA ? 'G' : 'M';
    return '*';
}

static void write_hybrid_pattern(const Training *training, Text *script) {
    const Model *model = &training->model;
    const char *symbols = letters_of(script->arena, model, hybrid_symbol);
    int pp = training->parallel.pp;
    Text pattern = {.arena = script->arena};
    for (int i = 0; i < pp * training->parallel.vpp; i++) {
        Chunk chunk = layout_chunk(training, i % pp, i / pp);
        text_printf(&pattern, "%s%.*s", i > 0 ? "|" : "", chunk.layer_count,
                    symbols + chunk.first_layer);
    }
    for (int i = 0; i < training->mtp_layers; i++)
        text_add(&pattern, model->experts > 0 ? "/*E" : "/*-");
    script_add_quoted(script, "--hybrid-layer-pattern", text_chars(&pattern));
    script_add_flags(script,
                     "--spec megatron.core.models.hybrid.hybrid_layer_specs hybrid_stack_spec");
}

static void write_mixers(const Training *training, Text *script) {
    const Model *model = &training->model;
    const char *mixers = letters_of(script->arena, model, model_mixer_letter);
    bool hybrid = megatron_writes_hybrid(model), recurs = strchr(mixers, MIXER_RECURRENT) != NULL;
    if (hybrid)
        write_hybrid_pattern(training, script);
    if (recurs && model->recurrence == RECURRENCE_GATED_DELTA) {
        if (!hybrid) {
            script_add_flags(script, "--experimental-attention-variant gated_delta_net");
            add_layer_list(script, "--linear-attention-freq", mixers, MIXER_RECURRENT);
        }
        script_add_flags(script, "--linear-num-value-heads %d --linear-num-key-heads %d",
                         model->linear_heads, model->linear_key_heads);
        script_add_flags(
            script,
            "--linear-key-head-dim %d --linear-value-head-dim %d --linear-conv-kernel-dim %d",
            model->linear_key_dim, model->linear_value_dim, model->conv_kernel);
    } else if (recurs && hybrid) {
        script_add_flags(
            script,
            "--mamba-num-heads %d --mamba-num-groups %d --mamba-state-dim %d --mamba-head-dim %d",
            model->linear_heads, model->linear_key_heads, model->linear_key_dim,
            model->linear_value_dim);
    } else if (strchr(mixers, MIXER_SPARSE) && model->kv_lora_rank > 0) {
        script_add_flags(script, "--experimental-attention-variant dsa --no-rope-fusion");
        script_add_flags(script,
                         "--dsa-indexer-n-heads %d --dsa-indexer-head-dim %d --dsa-indexer-topk %d",
                         model->index_heads, model->index_head_dim, model->index_topk);
    } else if (strchr(mixers, MIXER_WINDOW)) {
        script_add_flags(script, "--window-size '%d,0'", model->sliding_window);
        if (strchr(mixers, MIXER_ATTENTION))
            add_layer_list(script, "--window-attn-skip-freq", mixers, MIXER_WINDOW);
    }
}

static void write_attention(const Model *model, Text *script) {
    script_add_flags(script, "--num-attention-heads %d", model->heads);
    if (model->kv_lora_rank > 0) {
        script_add_flags(script, "--multi-latent-attention --qk-layernorm --kv-lora-rank %d",
                         model->kv_lora_rank);
        if (model->q_lora_rank > 0)
            script_add_flags(script, "--q-lora-rank %d", model->q_lora_rank);
        script_add_flags(script, "--qk-head-dim %d --qk-pos-emb-head-dim %d --v-head-dim %d",
                         model->head_dim - model->rope_head_dim, model->rope_head_dim,
                         model->value_dim);
        return;
    }
    script_add_flags(script, "--kv-channels %d%s%s", model->head_dim,
                     model->qk_norm ? " --qk-layernorm" : "",
                     model->attention_gate == GATE_ELEMENT ? " --attention-output-gate" : "");
    if (model->kv_heads != model->heads)
        script_add_flags(script, "--group-query-attention --num-query-groups %d", model->kv_heads);
}

static void write_experts(const Model *model, Text *script) {
    const char *ffns = letters_of(script->arena, model, model_ffn_letter);
    script_add_flags(script, "--num-experts %d --moe-router-topk %d --moe-ffn-hidden-size %d%s",
                     model->experts, model->experts_per_token, model->expert_ffn_hidden,
                     model->experts_per_token == 1 ? " --moe-router-pre-softmax" : "");
    if (model->shared_ffn_hidden > 0)
        script_add_flags(script, "--moe-shared-expert-intermediate-size %d",
                         model->shared_ffn_hidden);
    if (model->expert_hidden > 0)
        script_add_flags(script, "--moe-latent-size %d", model->expert_hidden);
    if (strchr(ffns, FFN_DENSE) && !megatron_writes_hybrid(model))
        add_layer_list(script, "--moe-layer-freq", ffns, FFN_EXPERTS);
}

void megatron_write_model(const Training *training, Text *script) {
    const Model *model = &training->model;
    if (!megatron_writes_hybrid(model))
        script_add_flags(script, "--num-layers %d", model->layers);
    script_add_flags(script, "--hidden-size %d --ffn-hidden-size %d%s --normalization %s",
                     model->hidden, model->ffn_hidden, model->gated_mlp ? " --swiglu" : "",
                     model->norm == NORM_RMS ? "RMSNorm" : "LayerNorm");
    write_attention(model, script);
    write_mixers(training, script);
    if (model->experts > 0)
        write_experts(model, script);
    if (!model->mlp_bias)
        script_add_flags(script, "--disable-bias-linear%s",
                         model->qkv_bias ? " --add-qkv-bias" : "");
    if (!model->tied_embeddings)
        script_add_flags(script, "--untie-embeddings-and-output-weights");
    int positions = model->learned_positions > 0 ? model->learned_positions : model->max_context;
    script_add_flags(script, "--position-embedding-type %s --max-position-embeddings %d",
                     model->learned_positions > 0 ? "learned_absolute" : "rope",
                     positions > training->seq_len ? positions : training->seq_len);
    script_add_flags(
        script, "--vocab-size %d%s", model->vocab,
        model->vocab % (128 * training->parallel.tp) ? " --make-vocab-size-divisible-by 1" : "");
}

/* Layer by layer, since a pattern can be written in several ways. */
static cJSON *dimensions(Arena *arena, Model model, int tp) {
    const char *mixers = letters_of(arena, &model, model_mixer_letter);
    const char *ffns = letters_of(arena, &model, model_ffn_letter);
    model.mixer_pattern = mixers;
    model.ffn_pattern = ffns;
    model.name = model.mtp_pattern = NULL;
    model.dense_layers = model.expert_period = model.sliding_layers = 0;
    model.max_context = model.mtp_layers = 0;
    model.vocab = ceil_div(model.vocab, tp) * tp;
    return keys_json(arena, &model_schema, &model);
}

void megatron_compare_models(Launch *launch, const Text *script) {
    Arena *arena = launch->arena;
    Source workload;
    Model written;
    Error err; /* reading the whole job back will report it */
    if (!import_text(arena, "train.sh", text_chars(script), &workload, &err) ||
        !model_parse(arena, source_member(arena, workload, "model"), &written, &err))
        return;
    int tp = launch->training->parallel.tp;
    const cJSON *got = dimensions(arena, written, tp);
    for (const cJSON *item = dimensions(arena, launch->training->model, tp)->child; item;
         item = item->next)
        if (!cJSON_Compare(item, json_at(got, item->string), true))
            launch_omit(
                launch,
                "workload.model.%s is %s, and becomes %s: Megatron-LM's flags cannot say it.",
                item->string, json_print(arena, item, false),
                json_print(arena, json_at(got, item->string), false));
}
