/* Hugging Face configs of hybrid, sparse and quantised models. */
#include <glob.h>
#include <string.h>

#include "base/json/presets.h"
#include "base/json/python.h"
#include "tests/support/check.h"
#include "tests/support/program.h"
#include "workloads/model/model.h"

/* The text has ' for each ". */
static bool parse(Arena *arena, const char *text, Model *model, Error *err) {
    char *copy = arena_printf(arena, "%s", text);
    for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    cJSON *json;
    return json_parse_python(arena, copy, "test", &json, err) &&
           model_parse(arena, (Source){.json = json, .file = "test"}, model, err);
}

static Model family(Arena *arena, const char *type, const char *keys) {
    Model model;
    Error err;
    const char *text =
        arena_printf(arena, "{'model_type': '%s'%s%s}", type, *keys ? ", " : "", keys);
    assert_ok(parse(arena, text, &model, &err), &err);
    return model;
}

static const char *letters_of(Arena *arena, const Model *model,
                              char (*letter)(const Model *, int)) {
    char *letters = ARENA_ARRAY(arena, char, model->layers + 1);
    for (int layer = 0; layer < model->layers; layer++)
        letters[layer] = letter(model, layer);
    return letters;
}

/* The makers' figures. Gemma's is of its language model, and Nemotron Nano's name rounds down. */
static void this_years_configs_have_their_published_sizes(void **state) {
    static const struct {
        const char *name;
        double parameters;
    } sizes[] = {
        {"DeepSeek-V3.2", 671e9},
        {"DeepSeek-V4-Flash", 284e9},
        {"Kimi-K3", 2.8e12},
        {"MiMo-V2-Flash", 309e9},
        {"MiniMax-M2.7", 230e9},
        {"NVIDIA-Nemotron-3-Nano-30B-A3B-BF16", 31.6e9},
        {"NVIDIA-Nemotron-3-Super-120B-A12B-FP8", 120e9},
        {"Qwen3.5-27B", 27e9},
        {"Qwen3.5-35B-A3B", 35e9},
        {"gemma-4-26B-A4B", 25.2e9},
    };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *file = arena_printf(*state, "samples/hf-configs-2026/%s.json", sizes[i].name);
        Model model;
        Error err;
        assert_ok(model_parse(*state, preset_reference(*state, shared_or_skip(*state, file)),
                              &model, &err),
                  &err);
        assert_close(model_parameters(&model), sizes[i].parameters, 0.01);
    }
}

static void presets_are_the_models_of_their_configs(void **state) {
    static const char *const pairs[][2] = {
        {"deepseek-v3.2", "DeepSeek-V3.2"},
        {"qwen3.5-27b", "Qwen3.5-27B"},
        {"qwen3.5-35b-a3b", "Qwen3.5-35B-A3B"},
        {"nemotron3-nano", "NVIDIA-Nemotron-3-Nano-30B-A3B-BF16"},
        {"nemotron3-super", "NVIDIA-Nemotron-3-Super-120B-A12B-FP8"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        const char *file = arena_printf(*state, "samples/hf-configs-2026/%s.json", pairs[i][1]);
        Model preset, config;
        Error err;
        assert_ok(model_parse(*state, preset_reference(*state, pairs[i][0]), &preset, &err) &&
                      model_parse(*state, preset_reference(*state, shared_or_skip(*state, file)),
                                  &config, &err),
                  &err);
        assert_close(model_parameters(&preset), model_parameters(&config), 1e-9);
        assert_close(model_sequence_cache_bytes(&preset, 2, 5000, PRECISION_BF16),
                     model_sequence_cache_bytes(&config, 2, 5000, PRECISION_BF16), 1e-9);
        assert_int_equal(preset.mtp_layers, config.mtp_layers);
    }
}

/* What transformers 5.17 builds from a config with nothing but its model_type. */
static void a_familys_defaults_give_the_model_that_transformers_builds(void **state) {
    static const struct {
        const char *type;
        double parameters;
    } sizes[] = {
        {"deepseek_v32", 671877929216},
        {"deepseek_v4", 284325869015},
        {"glm_moe_dsa", 743911199232},
        {"minimax_m3_vl_text", 447186441216},
        {"qwen3_next", 79674391296},
        {"qwen3_5_text", 8953803264},
        {"olmo_hybrid", 7430870688},
        {"kimi_linear", 49133074464},
        {"minimax", 47373946880},
        {"nemotron_h", 1968355712},
        {"bamba", 9992765440},
        {"granitemoehybrid", 38601064448},
        {"falcon_h1", 8514961408},
        {"mamba", 159308544},
        {"mamba2", 7285403648},
        {"jamba", 51570323328},
        {"lfm2", 2705497600},
        {"gemma4_text", 5077177856},
        {"mimo_v2_flash", 308778768832},
        {"afmoe", 19232600000},
        {"llama4_text", 107769861120},
        {"gemma4_unified_text", 3010758400},
        {"glm", 9399951360},
        {"glm4v_text", 9400279040},
        {"glm5_next_text", 313326816766},
        {"muse_glimmer_text", 27854780928},
    };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        Model model = family(*state, sizes[i].type, "");
        assert_close(model_parameters(&model), sizes[i].parameters, 1e-4);
        assert_contains(model.caveat, "defaults");
    }
}

/* The checkpoints' sizes: state-spaces/mamba2-2.7b and mamba-2.8b, and GLM-4-9B. */
static void configs_with_keys_of_their_own_have_their_published_sizes(void **state) {
    static const struct {
        const char *config;
        double parameters;
    } sizes[] = {
        {"{'d_model': 2560, 'd_intermediate': 0, 'n_layer': 64, 'vocab_size': 50277, 'ssm_cfg': "
         "{'layer': 'Mamba2'}, 'attn_layer_idx': [], 'attn_cfg': {}, 'tie_embeddings': true}",
         2.70e9},
        {"{'d_model': 2560, 'n_layer': 64, 'vocab_size': 50277, 'ssm_cfg': {}}", 2.77e9},
        {"{'model_type': 'chatglm', 'num_layers': 40, 'hidden_size': 4096, 'ffn_hidden_size': "
         "13696, "
         "'num_attention_heads': 32, 'kv_channels': 128, 'multi_query_attention': true, "
         "'multi_query_group_num': 2, 'padded_vocab_size': 151552}",
         9.40e9},
    };
    Model model;
    Error err;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(parse(*state, sizes[i].config, &model, &err), &err);
        assert_close(model_parameters(&model), sizes[i].parameters, 0.002);
    }
    assert_false(parse(
        *state,
        "{'d_model': 64, 'n_layer': 4, 'vocab_size': 8, 'ssm_cfg': {}, 'attn_layer_idx': [1]}",
        &model, &err));
    assert_contains(err.message, "attention and MLPs");
}

static void attention_both_ways_makes_an_encoder(void **state) {
    assert_true(family(*state, "gemma3_text", "'use_bidirectional_attention': true").encoder_only);
    assert_true(family(*state, "gemma4_text", "'use_bidirectional_attention': 'all'").encoder_only);
    assert_true(family(*state, "qwen2", "'is_causal': false").encoder_only);
    assert_false(
        family(*state, "gemma4_text", "'use_bidirectional_attention': 'vision'").encoder_only);
}

static void a_wrapper_may_decide_the_tying_and_name_a_tower(void **state) {
    assert_false(family(*state, "qwen3_vl_moe",
                        "'tie_word_embeddings': false, 'text_config': {'model_type': "
                        "'qwen3_vl_moe_text', 'tie_word_embeddings': true}")
                     .tied_embeddings);
    assert_contains(family(*state, "llava", "'mm_vision_tower': 'clip'").caveat, "vision tower");
}

static void absent_keys_take_the_familys_values_and_null_does_not(void **state) {
    assert_int_equal(family(*state, "mistral", "").sliding_window, 4096);
    assert_int_equal(family(*state, "mistral", "'sliding_window': null").sliding_window, 0);
    assert_int_equal(family(*state, "qwen2", "'sliding_window': 512").sliding_window, 0);
    Model deepseek = family(*state, "deepseek_v3", "'n_routed_experts': 256");
    assert_close(model_parameters(&deepseek), 671e9, 0.001);
    Model llava =
        family(*state, "llava", "'text_config': {'model_type': 'llama'}, 'vision_config': {}");
    assert_close(model_parameters(&llava), 6.74e9, 0.001);
    assert_contains(llava.caveat, "not its vision tower");
}

static void values_are_read_as_python_and_people_write_them(void **state) {
    Model model =
        family(*state, "llama",
               "'hidden_size': '2048', 'num_hidden_layers': 4.0, 'tie_word_embeddings': 'true', "
               "'limit': [-Infinity, Infinity, NaN], 'note': 'NaN \\' Infinity'");
    assert_true(model.hidden == 2048 && model.layers == 4 && model.tied_embeddings);
    model = family(*state, "llama", "'Num-Key-Value-Heads': 8, 'attention_bias': 'true'");
    assert_true(model.kv_heads == 8 && model.output_bias);
    Error err;
    assert_false(parse(*state, "{'model_type': 'llama', 'hidden_size': Infinity}", &model, &err));
    assert_contains(err.message, "hidden_size");
}

static void quote_values(Arena *arena, cJSON *parent) {
    for (cJSON *item = parent->child; item; item = item->next) {
        quote_values(arena, item);
        if (!cJSON_IsNumber(item) && !cJSON_IsBool(item))
            continue;
        item->valuestring = (char *)json_print(arena, item, false);
        item->type = cJSON_String | cJSON_IsReference;
    }
}

static void check_quoted(Arena *arena, cJSON *config) {
    Model plain, quoted;
    Error err;
    assert_ok(model_parse(arena, (Source){.json = config}, &plain, &err), &err);
    quote_values(arena, config);
    assert_ok(model_parse(arena, (Source){.json = config}, &quoted, &err), &err);
    assert_close(model_parameters(&quoted), model_parameters(&plain), 0);
    assert_close(model_sequence_cache_bytes(&quoted, 1, 50000, PRECISION_BF16),
                 model_sequence_cache_bytes(&plain, 1, 50000, PRECISION_BF16), 0);
    assert_int_equal(quoted.quantization.experts, plain.quantization.experts);
    assert_string_equal(quoted.caveat ? quoted.caveat : "", plain.caveat ? plain.caveat : "");
}

static void quotes_around_every_value_change_nothing(void **state) {
    cJSON *config;
    Error err;
    assert_true(
        json_parse(*state,
                   "{\"tie_word_embeddings\": true, \"text_config\": {\"model_type\": \"llama\", "
                   "\"num_hidden_layers\": 2, \"intermediate_size\": [512, 512], \"auto_map\": {}, "
                   "\"moe_on\": false}, "
                   "\"quantization_config\": {\"load_in_4bit\": true}}",
                   "test", &config, &err));
    check_quoted(*state, config);
    glob_t files;
    assert_int_equal(
        glob(arena_printf(*state, "%s/hf-configs*/*.json", shared_or_skip(*state, "samples")), 0,
             NULL, &files),
        0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        assert_ok(json_read_python(*state, files.gl_pathv[i], &config, &err), &err);
        check_quoted(*state, config);
    }
    globfree(&files);
}

static void each_way_of_listing_layers_is_followed(void **state) {
    static const char *const cases[][4] = {
        {"minimax_m2", "'attn_type_list': [1, 1, 1, 1]", "AAAA", "EEEE"},
        {"minimax", "'attn_type_list': [0, 0, 0, 1]", "MMMA", "EEEE"},
        {"nemotron_h", "'hybrid_override_pattern': 'M*E-'", "MA--", "--ED"},
        {"nemotron_h", "'layers_block_type': ['moe', 'mamba', 'mlp', 'attention']", "-M-A", "E-D-"},
        {"qwen3_next", "'full_attention_interval': 2, 'mlp_only_layers': [2]", "MAMA", "EEDE"},
        {"kimi_linear", "'linear_attn_config': {'kda_layers': [2, 3, 4], 'full_attn_layers': [1]}",
         "AMMM", "DEEE"},
        {"mimo_v2_flash", "'hybrid_layer_pattern': [0, 1, 0, 1], 'moe_layer_freq': [1, 0, 0, 1]",
         "AWAW", "EDDE"},
        {"deepseek_v4", "'compress_ratios': [0, 4, 128, 4, 0]", "WSCS", "EEEE"},
        {"glm_moe_dsa", "'indexer_types': ['full', 'shared', 'shared', 'full']", "SRRS", "DDDE"},
        {"glm_moe_dsa", "'index_topk_freq': 2", "SSRS", "DDDE"},
        {"minimax_m3", "'sparse_attention_config': {'sparse_attention_freq': [0, 1, 1, 1]}", "ASSS",
         "EEEE"},
        {"jamba", "'attn_layer_period': 4, 'attn_layer_offset': 2", "MMAM", "DEDE"},
        {"bamba", "'attn_layer_indices': [1]", "MAMM", "DDDD"},
        {"step3p5", "'moe_layers_enum': '1,2'", "AAAA", "DEED"},
        {"qwen2", "'use_sliding_window': true, 'max_window_layers': 3", "AAAW", "DDDD"},
        {"qwen2_moe", "'use_sliding_window': true, 'max_window_layers': 2", "WAAA", "EEEE"},
        {"llama4_text", "'no_rope_layers': [0, 1, 1, 1]", "AWWW", "EEEE"},
        {"llama4_text", "'no_rope_layers': [], 'no_rope_layer_interval': 2", "WAWA", "EEEE"},
        {"gemma4_text", "'sliding_window': 8", "WWWA", "DDDD"},
        {"glm5_next_text", "'index_kpool': 4", "MMMS", "DDDE"},
        {"mamba2", "'expand': 2", "MMMM", "----"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Model model = family(*state, cases[i][0],
                             arena_printf(*state, "'num_hidden_layers': 4, %s", cases[i][1]));
        assert_string_equal(letters_of(*state, &model, model_mixer_letter), cases[i][2]);
        assert_string_equal(letters_of(*state, &model, model_ffn_letter), cases[i][3]);
    }
}

static void a_count_replaces_the_list_of_a_base(void **state) {
    const char *path = scratch_file(*state, "config.json", "{\"model_type\": \"gpt_oss\"}");
    static const char *const cases[][2] = {{"'layers': 3", "WAW"},
                                           {"'layers': 3, 'sliding_window': 0", "AAA"},
                                           {"'layers': 3, 'sliding_layers': 2", "WWA"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Model model;
        Error err;
        assert_ok(parse(*state, arena_printf(*state, "{'base': '%s', %s}", path, cases[i][0]),
                        &model, &err),
                  &err);
        assert_string_equal(letters_of(*state, &model, model_mixer_letter), cases[i][1]);
    }
}

static void a_checkpoints_formats_are_read_by_group(void **state) {
    static const struct {
        const char *config;
        Precision attention, shared, experts;
        bool weights_only;
    } cases[] = {
        {"'quant_method': 'fp8', 'modules_to_not_convert': ['model.layers.3.mlp.gate', 'lm_head']",
         PRECISION_FP8, PRECISION_FP8, PRECISION_FP8, false},
        {"'quant_method': 'quark', 'exclude': ['*self_attn*'], 'global_quant_config': {'weight': "
         "{'dtype': 'fp8_e4m3'}, 'input_tensors': {'dtype': 'fp8_e4m3'}}",
         PRECISION_BF16, PRECISION_FP8, PRECISION_FP8, false},
        {"'global_quant_config': {'weight': {'dtype': 'fp4'}}, 'layer_quant_config': "
         "{'*self_attn*': {'weight': {'dtype': 'fp8_e4m3'}}}",
         PRECISION_FP8, PRECISION_FP4, PRECISION_FP4, true},
        {"'quant_method': 'auto-round', 'bits': 4, 'data_type': 'nv_fp', 'act_bits': 4",
         PRECISION_FP4, PRECISION_FP4, PRECISION_FP4, false},
        {"'quantization': {'quant_algo': 'FP8'}", PRECISION_FP8, PRECISION_FP8, PRECISION_FP8,
         false},
        {"'quant_method': 'awq', 'bits': 4", PRECISION_INT4, PRECISION_INT4, PRECISION_INT4, true},
        {"'quant_method': 'mxfp4', 'modules_to_not_convert': ['model.layers.*.self_attn']",
         PRECISION_BF16, PRECISION_FP4, PRECISION_FP4, true},
        {"'config_groups': {'g': {'weights': {'num_bits': 8, 'type': 'int'}, 'input_activations': "
         "{}}}, 'ignore': ['re:.*shared_experts.*', 'model.layers.0.self_attn*']",
         PRECISION_INT8, PRECISION_BF16, PRECISION_INT8, false},
        {"'quant_method': 'fp8', 'quantized_layers': {'layers.3.ffn.experts': {'quant_algo': "
         "'NVFP4'}}",
         PRECISION_FP8, PRECISION_FP8, PRECISION_FP4, false},
        {"'config_groups': {'a': {'targets': ['re:.*self_attn.(q|k|v|o)_proj'], 'weights': "
         "{'num_bits': 8, 'type': 'float'}}, 'b': {'targets': ['re:.*mlp.experts.*_proj$'], "
         "'weights': {'num_bits': 4, 'type': 'int'}}}",
         PRECISION_FP8, PRECISION_BF16, PRECISION_INT4, true},
        {"'config_groups': {'a': {'targets': ['re:.*down_proj'], 'weights': {'num_bits': 8}}, "
         "'b': {'targets': ['Linear'], 'weights': {'num_bits': 4}}}",
         PRECISION_INT4, PRECISION_INT8, PRECISION_INT8, true},
        {"'quant_method': 'gptq', 'bits': 4, 'dynamic': {'-:.*attn.*': {}, '-:.*shared_expert.*': "
         "{}}",
         PRECISION_BF16, PRECISION_BF16, PRECISION_INT4, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Model model =
            family(*state, "deepseek_v3",
                   arena_printf(*state, "'num_hidden_layers': 4, 'quantization_config': {%s}",
                                cases[i].config));
        const WeightFormat *groups = model.quantization.groups;
        assert_true(model.quantization.stated);
        assert_int_equal(groups[WEIGHTS_ATTENTION].precision, cases[i].attention);
        assert_int_equal(groups[WEIGHTS_SHARED].precision, cases[i].shared);
        assert_int_equal(groups[WEIGHTS_EXPERTS].precision, cases[i].experts);
        assert_int_equal(groups[WEIGHTS_EXPERTS].weights_only, cases[i].weights_only);
    }
    Model odd =
        family(*state, "llama", "'quantization_config': {'quant_method': 'gptq', 'bits': 3}");
    assert_false(odd.quantization.stated);
    assert_contains(odd.caveat, "quantization_config");
    odd = family(*state, "llama",
                 "'quantization_config': {'config_groups': {'a': {'targets': ['Other'], 'weights': "
                 "{'num_bits': 4}}}}");
    assert_false(odd.quantization.stated);
    assert_contains(odd.caveat, "quantization_config");
}

static void model_optimizers_file_is_found_beside_the_config(void **state) {
    const char *path = scratch_file(*state, "config.json", "{\"model_type\": \"llama\"}");
    scratch_file(
        *state, "hf_quant_config.json",
        "{\"quantization\": {\"quant_algo\": \"NVFP4\", \"kv_cache_quant_algo\": \"FP8\"}}");
    Model model;
    Error err;
    assert_ok(model_parse(*state, preset_reference(*state, path), &model, &err), &err);
    assert_int_equal(model.quantization.groups[WEIGHTS_MLP].precision, PRECISION_FP4);
    assert_true(model.quantization.fp8_cache);
}

/* As in vLLM's config/model.py. */
static void scaled_positions_lengthen_the_context(void **state) {
    static const struct {
        const char *type, *rope;
        int context;
    } rows[] = {
        {"qwen2", "'type': 'yarn', 'factor': 4, 'original_max_position_embeddings': 512", 2048},
        {"qwen2", "'type': 'yarn', 'factor': 4, 'original_max_position_embeddings': 250", 1000},
        {"llama", "'rope_type': 'linear', 'factor': '2.0'", 2000},
        {"llama", "'rope_type': 'llama3', 'factor': 8", 1000},
        {"gemma3_text", "'rope_type': 'linear', 'factor': 8", 1000},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *keys = arena_printf(
            *state, "'max_position_embeddings': 1000, 'rope_scaling': {%s}", rows[i].rope);
        assert_int_equal(family(*state, rows[i].type, keys).max_context, rows[i].context);
    }
}

static void phi_3_vision_is_its_language_model(void **state) {
    Model wrapped = family(*state, "phi3_v", "'img_processor': {'image_dim_out': 1024}");
    assert_close(model_parameters(&wrapped), 3.82e9, 0.001);
    assert_contains(wrapped.caveat, "vision tower");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(scaled_positions_lengthen_the_context),
        ARENA_TEST(phi_3_vision_is_its_language_model),
        ARENA_TEST(this_years_configs_have_their_published_sizes),
        ARENA_TEST(presets_are_the_models_of_their_configs),
        ARENA_TEST(a_familys_defaults_give_the_model_that_transformers_builds),
        ARENA_TEST(configs_with_keys_of_their_own_have_their_published_sizes),
        ARENA_TEST(attention_both_ways_makes_an_encoder),
        ARENA_TEST(a_wrapper_may_decide_the_tying_and_name_a_tower),
        ARENA_TEST(absent_keys_take_the_familys_values_and_null_does_not),
        ARENA_TEST(values_are_read_as_python_and_people_write_them),
        ARENA_TEST(quotes_around_every_value_change_nothing),
        ARENA_TEST(each_way_of_listing_layers_is_followed),
        ARENA_TEST(a_count_replaces_the_list_of_a_base),
        ARENA_TEST(a_checkpoints_formats_are_read_by_group),
        ARENA_TEST(model_optimizers_file_is_found_beside_the_config),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
