/* Hybrid stacks, linear attention and sparse attention. Names and defaults: TransformerConfig and
 * the layer allocation of NVIDIA's Megatron-LM. */
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "workloads/import/megatron/parts.h"

enum { MAX_PERIOD = 4096 };

bool megatron_is_hybrid(const Draft *draft) {
    return json_at(draft->settings, "hybrid-layer-pattern") ||
           json_at(draft->settings, "hybrid-override-pattern");
}

static void read_mamba(Draft *draft) {
    double width = fmax(argument_number(draft, "mamba-head-dim", 64), 1);
    double heads = floor(2 * json_number(draft->workload, "model.hidden") / width);
    draft_text(draft, "model.recurrence", "mamba2");
    if (heads > 0 && !json_at(draft->settings, "mamba-num-heads"))
        draft_number(draft, "model.linear_heads", heads);
    else
        argument_carry_needed(draft, "mamba-num-heads", "model.linear_heads");
    draft_number(draft, "model.linear_key_heads", argument_number(draft, "mamba-num-groups", 8));
    draft_number(draft, "model.linear_key_dim", argument_number(draft, "mamba-state-dim", 128));
    draft_number(draft, "model.linear_value_dim", width);
    draft_number(draft, "model.conv_kernel", 4);
}

static void read_delta_net(Draft *draft) {
    draft_text(draft, "model.recurrence", "gated-delta");
    draft_number(draft, "model.linear_heads", argument_number(draft, "linear-num-value-heads", 32));
    draft_number(draft, "model.linear_key_heads",
                 argument_number(draft, "linear-num-key-heads", 16));
    draft_number(draft, "model.linear_key_dim", argument_number(draft, "linear-key-head-dim", 128));
    draft_number(draft, "model.linear_value_dim",
                 argument_number(draft, "linear-value-head-dim", 128));
    draft_number(draft, "model.conv_kernel", argument_number(draft, "linear-conv-kernel-dim", 4));
}

/* Each "/" starts a prediction module, which must be attention and then a feed-forward part. */
static bool read_modules(Draft *draft, const char *text) {
    int count = 0;
    for (; text_starts_with(text, "/*E") || text_starts_with(text, "/*-"); text += 3, count++)
        draft_text(draft, "model.mtp_pattern", text[2] == 'E' ? "AE" : "AD");
    if (count > 0) {
        draft_number(draft, "model.mtp_layers", count);
        draft_number(draft, "mtp_layers", count);
    }
    return *text == '\0';
}

static void read_cuts(Draft *draft, const char *flag, const char *pattern, size_t length) {
    int *layers = ARENA_ARRAY(draft->arena, int, length + 1), count = 1;
    for (size_t i = 0; i < length; i++) {
        count += pattern[i] == '|';
        layers[count - 1] += pattern[i] != '|';
    }
    megatron_read_chunks(draft, flag, layers, count);
}

/* A layer is one part: M Mamba-2, G gated DeltaNet, * attention, - an MLP or E experts. */
static void read_pattern(Draft *draft) {
    static const char symbols[] = "MG*-E", mixer_letters[] = "MMA--", ffn_letters[] = "---DE";
    const char *flag = json_at(draft->settings, "hybrid-layer-pattern") ? "hybrid-layer-pattern"
                                                                        : "hybrid-override-pattern";
    const char *pattern = argument_text(draft, flag);
    size_t length = strspn(pattern, "MG*-E|");
    char *mixers = ARENA_ARRAY(draft->arena, char, length + 1);
    char *ffns = ARENA_ARRAY(draft->arena, char, length + 1);
    int layers = 0;
    for (const char *c = pattern; c < pattern + length; c++) {
        if (*c == '|')
            continue;
        ptrdiff_t symbol = strchr(symbols, *c) - symbols;
        mixers[layers] = mixer_letters[symbol];
        ffns[layers++] = ffn_letters[symbol];
    }
    bool mamba = memchr(pattern, 'M', length), delta = memchr(pattern, 'G', length);
    if (layers == 0 || (mamba && delta) || !read_modules(draft, pattern + length))
        argument_refuse(draft, flag, pattern,
                        "a pattern of *, -, E and either M or G, with any modules as /*E or /*-");
    else if (argument_number(draft, "num-layers", layers) != layers)
        draft_refuse(draft, "--num-layers", "--%s has %d layers; make them agree", flag, layers);
    else if ((size_t)layers < length)
        read_cuts(draft, flag, pattern, length);
    draft_number(draft, "model.layers", layers);
    draft_text(draft, "model.mixer_pattern", mixers);
    draft_text(draft, "model.ffn_pattern", ffns);
    if (mamba)
        read_mamba(draft);
    if (delta)
        read_delta_net(draft);
    argument_text(draft, "is-hybrid-model");
    argument_text(draft, "spec");
}

/* One layer in so many has full attention, and by default none has. */
static void read_linear_attention(Draft *draft) {
    const char *listed = megatron_layer_list(
        draft->arena, json_text(draft->settings, "linear-attention-freq"), "AM");
    if (listed) {
        argument_text(draft, "linear-attention-freq");
        draft_text(draft, "model.mixer_pattern", listed);
        if (strchr(listed, 'M'))
            read_delta_net(draft);
        return;
    }
    double period = argument_number(draft, "linear-attention-freq", 0);
    if (period > MAX_PERIOD || period != floor(period)) {
        draft_refuse(draft, "--linear-attention-freq",
                     "must be a whole number up to %d; correct it", MAX_PERIOD);
        return;
    }
    if (period == 1)
        return;
    size_t linear = period > 0 ? (size_t)period - 1 : 1;
    char *pattern = memset(ARENA_ARRAY(draft->arena, char, linear + 2), 'M', linear);
    pattern[linear] = period > 0 ? 'A' : '\0';
    draft_text(draft, "model.mixer_pattern", pattern);
    read_delta_net(draft);
}

static void read_sparse_attention(Draft *draft) {
    draft_text(draft, "model.mixer_pattern", "S");
    argument_carry_needed(draft, "dsa-indexer-n-heads", "model.index_heads");
    argument_carry_needed(draft, "dsa-indexer-head-dim", "model.index_head_dim");
    argument_carry_needed(draft, "dsa-indexer-topk", "model.index_topk");
}

/* Flags of a hybrid stack that leave the order of its layers to Megatron-LM. */
static void refuse_unlisted_layers(Draft *draft, const char *script) {
    const char *where = strstr(script, "mamba") || strstr(script, "hybrid") ? script : NULL;
    if (argument_switch(draft, "is-hybrid-model", false))
        where = "--is-hybrid-model";
    if (argument_number(draft, "hybrid-attention-ratio", 0) > 0)
        where = "--hybrid-attention-ratio";
    if (where)
        draft_refuse(draft, where,
                     "the order of the layers is not given; add --hybrid-layer-pattern");
    else if (json_at(draft->settings, "linear-attention-freq"))
        draft_refuse(
            draft, "--linear-attention-freq",
            "the kind of linear attention is not given; add --experimental-attention-variant");
}

void megatron_read_mixers(Draft *draft, const char *script) {
    if (megatron_is_hybrid(draft)) {
        read_pattern(draft);
        return;
    }
    const char *variant = argument_text(draft, "experimental-attention-variant");
    if (!variant)
        refuse_unlisted_layers(draft, script);
    else if (names_match(variant, "gated_delta_net") || names_match(variant, "gdn"))
        read_linear_attention(draft);
    else if (names_match(variant, "dsa"))
        read_sparse_attention(draft);
    else
        argument_refuse(draft, "experimental-attention-variant", variant,
                        "one that prerun models (gated_delta_net, gdn or dsa)");
}
