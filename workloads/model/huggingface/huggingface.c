#include "workloads/model/huggingface/huggingface.h"

#include <ctype.h>
#include <string.h>

#include "base/units.h"
#include "workloads/model/huggingface/reader.h"

#define TIED_KEYS KEYS("tie_word_embeddings", "tie_embedding", "tie_embeddings")

/* Scaled rotary positions reach further, as vLLM works it out. Gemma 3 states the scaled length,
 * and so do the types of scaling that are not listed. */
static int scaled_context(Reader *reader, int stated) {
    const cJSON *rope = take(reader, KEYS("rope_scaling", "rope_parameters"));
    const char *type = json_text(rope, json_given(rope, "rope_type") ? "rope_type" : "type");
    double original = config_number(json_at(rope, "original_max_position_embeddings"));
    double scaled = config_number(json_at(rope, "factor")) *
                    (!strcmp(type, "yarn") && original > 0 ? original : stated);
    if (!matches_word("yarn linear dynamic", type, true) || strstr(reader->model_type, "gemma3"))
        return stated;
    return stated > 0 && scaled > stated && scaled <= TOKENS ? (int)scaled : stated;
}

static void read_stack(Reader *reader, Model *model) {
    model->hidden =
        take_needed(reader, KEYS("hidden_size", "n_embd", "n_embed", "d_model"), WIDTH, 0);
    model->vocab = take_needed(
        reader, is_family(reader, "chatglm") ? KEYS("padded_vocab_size") : KEYS("vocab_size"),
        1 << 26, 0);
    model->max_context = take_integer(reader,
                                      KEYS("max_position_embeddings", "n_positions", "max_seq_len",
                                           "seq_length", "model_max_length"),
                                      TOKENS, 0);
    if (reader->family.learned_positions)
        model->learned_positions = model->max_context;
    model->max_context = scaled_context(reader, model->max_context);
    model->tied_embeddings = take_flag(reader, TIED_KEYS, model->tied_embeddings);
    model->parallel_block =
        take_flag(reader, KEYS("use_parallel_residual", "parallel_attn"), model->parallel_block);
    if (take_integer(reader, KEYS("word_embed_proj_dim", "embedding_size"), WIDTH, model->hidden) !=
        model->hidden)
        refuse(reader, "hidden_size", "its embeddings have another width than its layers");
    model->residual_streams = take_integer(reader, KEYS("hc_mult"), 64, 1);
    model->residual_block = take_integer(reader, KEYS("attn_res_block_size"), LAYERS, 0);
    if (is_family(reader, "gemma4 gemma4_text"))
        model->layer_embedding =
            take_integer(reader, KEYS("hidden_size_per_layer_input"), WIDTH, 0);
}

/* MiMo's and Step's modules are lighter than their layers: a window and a dense MLP. */
static void read_prediction(Reader *reader, Model *model) {
    model->mtp_layers =
        take_integer(reader,
                     KEYS("num_nextn_predict_layers", "num_mtp_layers", "mtp_num_hidden_layers",
                          "mtp_num_layers", "num_mtp_modules"),
                     64, 0);
    take(reader, KEYS("mtp_hybrid_override_pattern", "mtp_layers_block_type", "mtp_layer_types",
                      "mtp_mlp_layer_types"));
    if (is_family(reader, "mimo_v2_flash step3p5 step3p7") && has_mixer(reader, "W"))
        model->mtp_pattern = "WD";
}

/* A model of embeddings may attend both ways. A reward model or a classifier has a few scores in
 * place of the logits. */
static void read_head(Reader *reader, Model *model) {
    const cJSON *both_ways = take(reader, KEYS("use_bidirectional_attention"));
    if (cJSON_IsTrue(both_ways) ||
        !strcmp(take_text(reader, KEYS("use_bidirectional_attention")), "all") ||
        !take_flag(reader, KEYS("is_causal"), true))
        model->encoder_only = true;
    const char *name =
        cJSON_GetStringValue(cJSON_GetArrayItem(take(reader, KEYS("architectures")), 0));
    if (!name)
        return;
    model->encoder_only |= strstr(name, "ForMaskedLM") != NULL;
    if (strstr(name, "Classification") || strstr(name, "QuestionAnswering") ||
        strstr(name, "Reward")) {
        model->tied_embeddings = true;
        add_caveat(reader, "it has no output matrix, but its times include one's logits");
    }
}

/* Counts are kept where they say the same as the letters, since they follow a change of `layers`.
 */
static void settle_patterns(const Reader *reader, Model *model) {
    const char *mixers = reader->mixers, *ffns = reader->ffns;
    if (mixers[strspn(mixers, "A")] && (mixers[strspn(mixers, "W")] || model->output_groups > 0))
        model->mixer_pattern = mixers;
    const char *first = strchr(ffns, FFN_EXPERTS),
               *second = first ? strchr(first + 1, FFN_EXPERTS) : NULL;
    Model counted = *model;
    counted.dense_layers = first ? (int)(first - ffns) : 0;
    counted.expert_period = second ? (int)(second - first) : 1;
    for (int layer = 0; layer < model->layers; layer++)
        if (model_ffn_letter(&counted, layer) != ffns[layer]) {
            model->ffn_pattern = ffns;
            return;
        }
    *model = counted;
}

/* DBRX and MPT keep some of their keys in sections, which have a model_type of their own. */
static void copy_keys(Reader *reader, const cJSON *object) {
    const cJSON *item;
    cJSON_ArrayForEach (item, object) {
        if (!item->string)
            continue;
        if (!strcmp(item->string, "attn_config") || !strcmp(item->string, "ffn_config"))
            copy_keys(reader, item);
        else if (object == reader->source.json || strcmp(item->string, "model_type") != 0)
            json_add_copy(reader->unread, item->string, item);
    }
}

/* A multimodal config wraps the language model's. */
static Source language_model(Arena *arena, Source config) {
    for (const char *const *key =
             KEYS("text_config", "llm_config", "language_config", "thinker_config");
         *key; key++)
        if (cJSON_IsObject(json_member(config.json, *key)))
            return language_model(arena, source_member(arena, config, *key));
    return config;
}

bool huggingface_recognise(const cJSON *object) {
    for (const char *const *key = KEYS("model_type", "architectures", "text_config", "ssm_cfg");
         *key; key++)
        if (json_member(object, *key))
            return true;
    return cJSON_HasObjectItem(object, "hidden_size") &&
           cJSON_HasObjectItem(object, "num_hidden_layers");
}

/* A wrapper's name and its tying hold for a language model that does not state its own. */
static void find_family(Reader *reader, const cJSON *outer) {
    const char *type = take_text(reader, KEYS("model_type"));
    if (!*type)
        type = json_text(outer, "model_type");
    if (!*type && take(reader, KEYS("ssm_cfg"))) {
        open_section(reader, "ssm_cfg");
        type = take_text(reader, KEYS("ssm_cfg.layer"));
        type = *type ? type : "Mamba1";
    }
    reader->model_type = *type ? type : "unnamed";
    reader->known = huggingface_family(reader->model_type, &reader->family);
    reader->defaults = family_defaults(reader->arena, &reader->family);
    const cJSON *tied = json_at(outer, "tie_word_embeddings");
    if (!cJSON_IsBool(tied))
        return;
    json_add_copy(reader->defaults, "tie_word_embeddings", tied);
    if (is_family(reader, "qwen3_vl_moe_text")) /* its own is saved as true, and not used */
        cJSON_DeleteItemFromObject(reader->unread, "tie_word_embeddings");
}

static void note_towers(Reader *reader, const cJSON *outer) {
    bool vision = cJSON_IsObject(json_at(outer, "vision_config")) ||
                  *json_text(outer, "mm_vision_tower") ||
                  take(reader, KEYS("img_processor", "embd_layer")),
         audio = cJSON_IsObject(json_at(outer, "audio_config"));
    if (vision || audio || outer != reader->source.json)
        add_caveat(reader, "only its language model is counted, not its %s",
                   vision && audio ? "vision and audio towers"
                   : vision        ? "vision tower"
                   : audio         ? "audio tower"
                                   : "other towers");
}

static void start_model(Reader *reader, const cJSON *outer, Model *model) {
    const char *name = model->name;
    *model = reader->family.traits;
    model->name = name;
    model->expert_period = 1;
    if (model->norms_per_layer == 0)
        model->norms_per_layer = 2;
    note_towers(reader, outer);
    if (!reader->known)
        add_caveat(reader,
                   "\"%.60s\" is not a known family, so it is read by its keys as a Llama-like "
                   "decoder; check the parameter count",
                   reader->model_type);
}

/* Takes the quotes off numbers and truth values, and the capitals off keys, at every depth. */
static void tidy(cJSON *parent) {
    for (cJSON *item = parent->child; item; item = item->next) {
        for (char *c = item->string; c && *c; c++)
            *c = (char)tolower((unsigned char)*c);
        tidy(item);
        if (!cJSON_IsString(item))
            continue;
        double number = 0;
        const char *rest = number_scan(item->valuestring + strspn(item->valuestring, " "), &number);
        int truth = name_index(item->valuestring, KEYS("false", "true"));
        if (truth >= 0 || (rest && !rest[strspn(rest, " ")])) {
            item->type = truth < 0 ? cJSON_Number : truth ? cJSON_True : cJSON_False;
            item->valuedouble = number;
        }
    }
}

bool huggingface_read(Arena *arena, Source config, Model *model, Error *err) {
    cJSON *tidied = json_clone(arena, config.json);
    tidy(tidied);
    config.json = tidied;
    Reader reader = {.arena = arena,
                     .source = language_model(arena, config),
                     .unread = json_new_object(arena),
                     .taken = json_new_object(arena),
                     .model = model,
                     .assumed = {.arena = arena},
                     .err = err};
    copy_keys(&reader, reader.source.json);
    find_family(&reader, config.json);
    start_model(&reader, config.json, model);

    read_layers(&reader);
    read_stack(&reader, model);
    read_head(&reader, model);
    read_attention(&reader);
    read_recurrence(&reader);
    read_feed_forward(&reader);
    read_prediction(&reader, model);
    read_quantization(&reader, config);
    /* A foreign structure is the better explanation of a missing key, so it gets the last word. */
    bool incomplete = reader.failed;
    reader.failed = reader.known && incomplete;
    check_unread_structure(&reader);
    if (incomplete)
        return false;
    check_unread_keys(&reader);
    if (!reader.known && !take(&reader, TIED_KEYS))
        refuse(&reader, "tie_word_embeddings",
               "the family is unknown, and so is its default for this key; add it, true or false");
    if (reader.assumed.length > 0)
        add_caveat(&reader, "it leaves sizes to its family's defaults (%s)",
                   text_chars(&reader.assumed));
    settle_patterns(&reader, model);
    return !reader.failed;
}
