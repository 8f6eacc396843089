/* How a checkpoint stores its matrices: transformers' quantization_config, or the file that
 * NVIDIA's Model Optimizer leaves beside the config. A group of matrices has the format of most
 * layers. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/files/path.h"
#include "workloads/model/huggingface/reader.h"

/* PRECISION_COUNT stands for a format that is not understood. */
static const WeightFormat wide = {PRECISION_BF16, false}, unknown = {PRECISION_COUNT, false};

static WeightFormat of_bits(double bits, bool floating, bool weights_only) {
    if (bits != 4 && bits != 8)
        return unknown;
    Precision four = floating ? PRECISION_FP4 : PRECISION_INT4;
    return (WeightFormat){bits == 4  ? four
                          : floating ? PRECISION_FP8
                                     : PRECISION_INT8,
                          weights_only};
}

/* From a name such as "fp8", "NVFP4", "W4A16_AWQ" or "MXFP8". */
static WeightFormat of_name(const char *name) {
    bool weights_only = strcasestr(name, "a16") || strcasestr(name, "mxfp4");
    if (strcasestr(name, "fp4"))
        return of_bits(4, true, weights_only);
    if (strcasestr(name, "w4") || strcasestr(name, "int4"))
        return of_bits(4, false, true);
    if (strcasestr(name, "fp8"))
        return of_bits(8, true, weights_only);
    return strcasestr(name, "w8") || strcasestr(name, "int8") ? of_bits(8, false, weights_only)
                                                              : unknown;
}

static WeightFormat of_scheme(const cJSON *scheme) {
    return of_bits(config_number(json_at(scheme, "weights.num_bits")),
                   !strcmp(json_text(scheme, "weights.type"), "float"),
                   !cJSON_IsObject(json_at(scheme, "input_activations")));
}

/* A scheme of compressed-tensors is for a class of modules, or for those that it names. */
static bool is_general(const cJSON *scheme) {
    const cJSON *targets = json_at(scheme, "targets"), *target;
    cJSON_ArrayForEach (target, targets)
        if (cJSON_IsString(target) && !strcmp(target->valuestring, "Linear"))
            return true;
    return cJSON_GetArraySize(targets) == 0;
}

/* AMD's Quark names a type for the weights, and another for the inputs if it narrows them. */
static WeightFormat of_quark(const cJSON *scheme) {
    WeightFormat format = of_name(json_text(scheme, "weight.dtype"));
    format.weights_only = !json_given(scheme, "input_tensors");
    return format;
}

static WeightFormat main_format(const cJSON *config) {
    const char *method = json_text(config, "quant_method");
    const cJSON *schemes = json_at(config, "config_groups"), *scheme;
    if (json_given(config, "global_quant_config"))
        return of_quark(json_at(config, "global_quant_config"));
    WeightFormat named = of_name(method);
    if (named.precision == PRECISION_COUNT)
        named = of_name(json_text(config, "quant_algo"));
    if (named.precision != PRECISION_COUNT)
        return named;
    if (json_at(config, "quantized_layers"))
        return wide;
    cJSON_ArrayForEach (scheme, schemes)
        if (is_general(scheme))
            return of_scheme(scheme);
    if (schemes && schemes->child)
        return wide;
    if (cJSON_IsTrue(json_at(config, "load_in_4bit")) ||
        cJSON_IsTrue(json_at(config, "load_in_8bit")))
        return of_bits(cJSON_IsTrue(json_at(config, "load_in_4bit")) ? 4 : 8, false, true);
    const cJSON *bits =
        json_at(config, "bits") ? json_at(config, "bits") : json_at(config, "w_bit");
    return of_bits(config_number(bits), strstr(json_text(config, "data_type"), "fp") != NULL,
                   !(config_number(json_at(config, "act_bits")) <= 8)); /* AutoRound's two keys */
}

static bool ends_in(const char *name, const char *module) {
    const char *found = strstr(name, module);
    if (!found)
        return false;
    const char *rest = found + strlen(module) + strspn(found + strlen(module), "s.*$\\");
    return !*rest || matches_word("proj _proj proj$ _proj$", rest, true);
}

/* The groups that a module's name, or a pattern for names, stands for, as bits. A group counts as
 * named when its whole module or its output matrix is. */
static unsigned groups_named(const char *name) {
    bool projects = matches_word("o_proj o)_proj o]_proj", name, false);
    bool output = projects || matches_word("out_proj down .w2", name, false);
    if (matches_word("mtp vis audio indexer", name, false))
        return 0;
    if (matches_word("shared_expert shared_mlp", name, false))
        return output || ends_in(name, "shared_expert") ? 1U << WEIGHTS_SHARED : 0;
    if (strstr(name, "experts"))
        return output || ends_in(name, "experts") ? 1U << WEIGHTS_EXPERTS : 0;
    if (matches_word("linear_attn mamba mixer.out_proj", name, false))
        return output || ends_in(name, "attn") || ends_in(name, "mamba") ? 1U << WEIGHTS_RECURRENT
                                                                         : 0;
    bool any_mixer = matches_word("self_attn *attn", name, false); /* Kimi's are all self_attn */
    if (ends_in(name, "attn") || projects)
        return 1U << WEIGHTS_ATTENTION | (any_mixer ? 1U << WEIGHTS_RECURRENT : 0);
    if (strstr(name, "*down") || text_starts_with(name, "down"))
        return 1U << WEIGHTS_MLP | 1U << WEIGHTS_SHARED | 1U << WEIGHTS_EXPERTS;
    if (ends_in(name, "mlp")) /* Gemma 4's stands beside its experts */
        return 1U << WEIGHTS_MLP | 1U << WEIGHTS_SHARED;
    return output ? 1U << WEIGHTS_MLP : 0;
}

static bool has_group(const Reader *reader, int layer, WeightGroup group) {
    char mixer = reader->mixers[layer], ffn = reader->ffns[layer];
    if (group == WEIGHTS_ATTENTION)
        return mixer != MIXER_RECURRENT && mixer != PART_ABSENT;
    if (group == WEIGHTS_RECURRENT)
        return mixer == MIXER_RECURRENT || mixer == MIXER_BOTH;
    return ffn == (group == WEIGHTS_MLP ? FFN_DENSE : FFN_EXPERTS);
}

/* A row of formats for each layer. */
typedef WeightFormat LayerFormats[WEIGHT_GROUP_COUNT];

/* A name without a layer's number stands for all layers. */
static void set_named(const Reader *reader, LayerFormats *layers, const char *name,
                      WeightFormat format) {
    const char *number = strstr(name, "layers.");
    unsigned groups = groups_named(name);
    if (is_family(reader, "qwen3_next qwen3_5 qwen3_5_text qwen3_5_moe qwen3_5_moe_text") &&
        strstr(name, "self_attn"))
        groups &= ~(1U << WEIGHTS_RECURRENT);
    long first = 0, last = reader->model->layers - 1;
    if (number && isdigit((unsigned char)number[strlen("layers.")]))
        first = last = strtol(number + strlen("layers."), NULL, 10);
    for (long layer = first; groups && layer <= last && layer < reader->model->layers; layer++)
        for (int group = 0; group < WEIGHT_GROUP_COUNT; group++)
            if (groups >> group & 1)
                layers[layer][group] = format;
}

/* False when a scheme names nothing that is understood. */
static bool read_schemes(const Reader *reader, const cJSON *config, LayerFormats *layers) {
    const cJSON *scheme, *target;
    cJSON_ArrayForEach (scheme, json_at(config, "config_groups")) {
        if (is_general(scheme))
            continue;
        unsigned named = 0;
        cJSON_ArrayForEach (target, json_at(scheme, "targets")) {
            const char *name = cJSON_IsString(target) ? target->valuestring : "";
            named |= groups_named(name);
            set_named(reader, layers, name, of_scheme(scheme));
        }
        if (!named)
            return false;
    }
    return true;
}

static void read_exceptions(const Reader *reader, const cJSON *config, LayerFormats *layers) {
    const cJSON *listed = json_at(config, "quantized_layers"), *item;
    /* With such a list, the others name what Model Optimizer left as it found it. */
    for (const char *const *key = KEYS("modules_to_not_convert", "ignore", "exclude_modules",
                                       "exclude", "ignored_layers", "llm_int8_skip_modules");
         *key && !listed; key++)
        cJSON_ArrayForEach (item, json_at(config, *key))
            if (cJSON_IsString(item))
                set_named(reader, layers, item->valuestring, wide);
    cJSON_ArrayForEach (item, json_at(config, "dynamic")) /* GPTQModel's */
        if (item->string && text_starts_with(item->string, "-:"))
            set_named(reader, layers, item->string, wide);
    cJSON_ArrayForEach (item, json_at(config, "layer_quant_config"))
        if (item->string)
            set_named(reader, layers, item->string, of_quark(item));
    cJSON_ArrayForEach (item, listed)
        if (item->string)
            set_named(reader, layers, item->string, of_name(json_text(item, "quant_algo")));
}

static WeightFormat commonest(const Reader *reader, LayerFormats *layers, WeightGroup group,
                              WeightFormat best) {
    int counts[PRECISION_COUNT + 1] = {0};
    for (int layer = 0; layer < reader->model->layers; layer++) {
        WeightFormat own = layers[layer][group];
        if (has_group(reader, layer, group) && ++counts[own.precision] >= counts[best.precision])
            best = own;
    }
    return best;
}

static const cJSON *find_config(Reader *reader, Source outer) {
    static const char ending[] = "config.json";
    const cJSON *config = take(reader, KEYS("quantization_config", "compression_config"));
    if (!config)
        config = json_at(outer.json, "quantization_config");
    if (cJSON_IsObject(json_at(config, "quantization"))) /* Model Optimizer's file, pasted whole */
        config = json_at(config, "quantization");
    if (cJSON_IsObject(config) || !outer.file || !text_ends_with(outer.file, ending))
        return config;
    const char *path = arena_printf(reader->arena, "%.*shf_quant_%s",
                                    (int)(strlen(outer.file) - strlen(ending)), outer.file, ending);
    cJSON *beside = NULL;
    if (!reader->failed && path_exists(path) &&
        !json_read(reader->arena, path, &beside, reader->err))
        reader->failed = true;
    return json_at(beside, "quantization");
}

static bool has_fp8_cache(const cJSON *config) {
    return strcasestr(json_text(config, "kv_cache_quant_algo"), "fp8") ||
           strcasestr(json_text(config, "kv_cache_scheme"), "fp8") ||
           config_number(json_at(config, "kv_cache_scheme.num_bits")) == 8;
}

void read_quantization(Reader *reader, Source outer) {
    const cJSON *config = find_config(reader, outer);
    bool fp4_experts = !strcmp(take_text(reader, KEYS("expert_dtype")), "fp4");
    if (reader->failed || !cJSON_IsObject(config) || !config->child)
        return;
    WeightFormat usual = main_format(config);
    LayerFormats *layers = ARENA_ARRAY(reader->arena, LayerFormats, reader->model->layers);
    for (int layer = 0; layer < reader->model->layers; layer++)
        for (int group = 0; group < WEIGHT_GROUP_COUNT; group++)
            layers[layer][group] =
                fp4_experts && group == WEIGHTS_EXPERTS ? of_name("mxfp4") : usual;
    bool understood = json_at(config, "quantized_layers") || read_schemes(reader, config, layers);
    read_exceptions(reader, config, layers);
    Quantization found = {.stated = true, .fp8_cache = has_fp8_cache(config)};
    for (WeightGroup group = 0; group < WEIGHT_GROUP_COUNT; group++) {
        WeightFormat format = commonest(reader, layers, group, usual);
        if (!understood || format.precision == PRECISION_COUNT) {
            add_caveat(reader, "its quantization_config is not one of 4 or 8 bits that prerun "
                               "knows, so its weights count in the workload's precision");
            return;
        }
        found.groups[group] = format;
    }
    bool routed = reader->model->experts > 0;
    found.experts = found.groups[routed ? WEIGHTS_EXPERTS : WEIGHTS_MLP].precision;
    found.weights_only = found.groups[routed ? WEIGHTS_EXPERTS : WEIGHTS_MLP].weights_only;
    found.dense = found.groups[routed ? WEIGHTS_ATTENTION : WEIGHTS_MLP].precision;
    reader->model->quantization = found;
}
