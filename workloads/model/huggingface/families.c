/* The traits and defaults follow the configuration and modelling files of transformers 5.17, and
 * the makers' own for the families that it lacks. A family without defaults must state its sizes.
 */
#include <string.h>

#include "workloads/model/huggingface/reader.h"

#define GATED .gated_mlp = true
#define TIED .tied_embeddings = true
#define BIASED .qkv_bias = true, .output_bias = true, .mlp_bias = true
#define LAYER_NORM .norm = NORM_LAYER
#define PARALLEL .parallel_block = true, .norms_per_layer = 1
#define QK_NORM .qk_norm = true

#define STACK(layers, hidden, heads, vocab)                                                        \
    "num_hidden_layers=" #layers " hidden_size=" #hidden " num_attention_heads=" #heads            \
    " vocab_size=" #vocab " "
#define SIZES(layers, hidden, heads, mlp, vocab, context)                                          \
    STACK(layers, hidden, heads, vocab)                                                            \
    "intermediate_size=" #mlp " max_position_embeddings=" #context " "
#define KV(heads) "num_key_value_heads=" #heads " "
#define GROUPED(heads, width) KV(heads) "head_dim=" #width " "
#define ROUTED(experts, chosen) "num_experts=" #experts " num_experts_per_tok=" #chosen " "
#define FINE(experts, chosen, width, shared, dense)                                                \
    ROUTED(experts, chosen)                                                                        \
    "moe_intermediate_size=" #width " n_shared_experts=" #shared " first_k_dense_replace=" #dense  \
    " "
#define LATENT(kv, q, plain, rotary, value)                                                        \
    "kv_lora_rank=" #kv " q_lora_rank=" #q " qk_nope_head_dim=" #plain                             \
    " qk_rope_head_dim=" #rotary " v_head_dim=" #value " "
#define INDEXER(heads, keys) "index_n_heads=" #heads " index_head_dim=128 index_topk=" #keys " "
#define WINDOW(tokens, period) "sliding_window=" #tokens " sliding_window_pattern=" #period " "
#define QWEN_WINDOW(full) "use_sliding_window=0 sliding_window=4096 max_window_layers=" #full " "
#define DELTA_NET                                                                                  \
    "full_attention_interval=4 linear_conv_kernel_dim=4 linear_key_head_dim=128 "                  \
    "linear_value_head_dim=128 linear_num_key_heads=16 linear_num_value_heads=32 "
#define QWEN_HYBRID                                                                                \
    .traits = {GATED, QK_NORM, .attention_gate = GATE_ELEMENT,                                     \
               .recurrence = RECURRENCE_GATED_DELTA},                                              \
    .recurrent = true
#define ONLY_RECURRENT .mixer = MIXER_RECURRENT, .recurrent = true, .only_recurrent = true
#define MAMBA2 "mamba_n_heads=128 mamba_n_groups=1 mamba_d_state=256 mamba_d_conv=4 "
#define LLAMA SIZES(32, 4096, 32, 11008, 32000, 2048)
#define MISTRAL SIZES(32, 4096, 32, 14336, 32000, 131072) KV(8)
#define OLMO SIZES(32, 4096, 32, 11008, 50304, 2048)
#define DEEPSEEK_V3 FINE(256, 8, 2048, 1, 3) LATENT(512, 1536, 128, 64, 128)

// clang-format off
static const Family families[] = {
    /* Dense decoders. */
    {"llama llava granite", LLAMA, .traits = {GATED}},
    {"internlm2 internlm3 deepseek", "", .traits = {GATED}},
    {"mistral ministral", MISTRAL "sliding_window=4096", .traits = {GATED}},
    {"ministral3", SIZES(34, 4096, 32, 14336, 131072, 262144) GROUPED(8, 128), .traits = {GATED}},
    {"qwen2 mimo", SIZES(32, 4096, 32, 22016, 151936, 32768) KV(32) QWEN_WINDOW(28), .traits = {GATED, .qkv_bias = true}},
    {"qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text",
     SIZES(80, 8192, 64, 29568, 152064, 32768) KV(8) QWEN_WINDOW(80), .traits = {GATED, .qkv_bias = true}},
    {"qwen3", SIZES(32, 4096, 32, 22016, 151936, 32768) GROUPED(32, 128) QWEN_WINDOW(28), .traits = {GATED, QK_NORM}},
    {"qwen3_vl qwen3_vl_text", SIZES(32, 4096, 32, 22016, 151936, 128000) GROUPED(32, 128), .traits = {GATED, QK_NORM}},
    {"olmo", OLMO, .traits = {GATED}},
    {"olmo2", OLMO, .traits = {GATED, QK_NORM}},
    {"olmo3", OLMO WINDOW(4096, 4), .traits = {GATED, QK_NORM}},
    {"phi3 phi3_v", SIZES(32, 3072, 32, 8192, 32064, 4096), .traits = {GATED}},
    {"bitnet", SIZES(30, 2560, 20, 6912, 128256, 2048) KV(5), .traits = {GATED}},
    {"glm4", SIZES(40, 4096, 32, 13696, 151552, 131072) GROUPED(2, 128), .traits = {GATED, .qkv_bias = true, .norms_per_layer = 4}},
    {"glm4v glm4v_text", SIZES(40, 4096, 32, 13696, 151552, 32768) KV(2), .traits = {GATED, .qkv_bias = true, .norms_per_layer = 4}},
    {"glm", SIZES(40, 4096, 32, 13696, 151552, 131072) GROUPED(2, 128), .traits = {GATED, .qkv_bias = true}},
    {"chatglm", "", .traits = {GATED}},
    {"seed_oss", SIZES(64, 4096, 80, 27648, 155136, 524288) GROUPED(8, 128), .traits = {GATED, .qkv_bias = true}},
    {"smollm3", SIZES(36, 2048, 16, 11008, 128256, 32768) KV(4) "use_sliding_window=0", .traits = {GATED, TIED}},
    {"exaone4", SIZES(32, 4096, 32, 16384, 102400, 2048) KV(32) WINDOW(4096, 4), .traits = {GATED, QK_NORM}},
    {"minicpm3", SIZES(62, 2560, 40, 6400, 73448, 32768) "kv_lora_rank=256 q_lora_rank=768 qk_nope_head_dim=64 qk_rope_head_dim=32", .traits = {GATED, TIED}},
    {"gemma", SIZES(28, 3072, 16, 24576, 256000, 8192) GROUPED(16, 256), .traits = {GATED, TIED}},
    {"gemma2", SIZES(26, 2304, 8, 9216, 256000, 8192) GROUPED(4, 256) WINDOW(4096, 2), .traits = {GATED, TIED, .norms_per_layer = 4}},
    {"gemma3 gemma3_text", SIZES(26, 2304, 8, 9216, 262208, 131072) GROUPED(4, 256) WINDOW(4096, 6),
     .traits = {GATED, TIED, QK_NORM, .norms_per_layer = 4}},
    {"gemma4 gemma4_text", SIZES(30, 2304, 8, 9216, 262144, 131072) GROUPED(4, 256) WINDOW(512, 6)
     "global_head_dim=512 hidden_size_per_layer_input=256 enable_moe_block=0", .traits = {GATED, TIED, QK_NORM, .norms_per_layer = 4}},
    {"gemma4_unified gemma4_unified_text", SIZES(30, 2304, 8, 9216, 262144, 262144) GROUPED(4, 256) WINDOW(1024, 6) "global_head_dim=512",
     .traits = {GATED, TIED, QK_NORM, .norms_per_layer = 4}},
    {"muse_glimmer muse_glimmer_text", SIZES(52, 6656, 32, 19968, 202048, 131072) GROUPED(2, 128) WINDOW(2048, 4),
     .traits = {GATED, QK_NORM, .attention_gate = GATE_ELEMENT, .norms_per_layer = 4}},
    {"cohere", SIZES(40, 8192, 64, 22528, 256000, 8192), .traits = {GATED, TIED, PARALLEL}},
    {"cohere2", SIZES(40, 8192, 64, 22528, 256000, 8192) WINDOW(4096, 4), .traits = {GATED, TIED, PARALLEL}},
    {"stablelm", SIZES(32, 2560, 32, 6912, 50304, 4096) KV(32), .traits = {GATED, LAYER_NORM}},
    {"nemotron", SIZES(32, 6144, 48, 24576, 256000, 4096), .traits = {LAYER_NORM}},
    {"nemotron-nas", "", .traits = {GATED}},
    {"arcee", SIZES(32, 2560, 32, 18432, 32000, 4096), .traits = {.norm = NORM_RMS}},
    {"apertus", SIZES(32, 4096, 32, 14336, 131072, 65536), .traits = {.norm = NORM_RMS}},
    {"persimmon", SIZES(36, 4096, 64, 16384, 262144, 16384), .traits = {LAYER_NORM, BIASED, QK_NORM}},
    {"starcoder2", SIZES(30, 3072, 24, 12288, 49152, 4096) KV(2), .traits = {LAYER_NORM, BIASED, TIED}},
    {"phi", SIZES(24, 2048, 32, 8192, 51200, 2048), .traits = {LAYER_NORM, BIASED, PARALLEL}},
    {"gptj codegen", STACK(28, 4096, 16, 50400) "n_positions=2048", .traits = {LAYER_NORM, PARALLEL, .mlp_bias = true}, .four_times_wide = true},
    {"gpt_neox", SIZES(44, 6144, 64, 24576, 50432, 2048), .traits = {LAYER_NORM, BIASED, .parallel_block = true}},
    {"gpt2", STACK(12, 768, 12, 50257) "n_positions=1024", .traits = {LAYER_NORM, BIASED, TIED}, .learned_positions = true, .four_times_wide = true},
    {"gpt_bigcode", STACK(12, 768, 12, 50257) "n_positions=1024 multi_query=1", .traits = {LAYER_NORM, BIASED, TIED},
     .learned_positions = true, .four_times_wide = true},
    {"opt", SIZES(12, 768, 12, 3072, 50272, 2048), .traits = {LAYER_NORM, BIASED, TIED}, .learned_positions = true},
    {"bloom", STACK(2, 64, 8, 250880), .traits = {LAYER_NORM, BIASED, TIED}, .four_times_wide = true},
    {"falcon", STACK(32, 4544, 71, 65024) "max_position_embeddings=2048 multi_query=1",
     .traits = {LAYER_NORM, TIED, .parallel_block = true}, .four_times_wide = true},
    {"RefinedWeb RefinedWebModel", "", .traits = {LAYER_NORM, TIED, .parallel_block = true}, .four_times_wide = true},
    {"mpt", STACK(24, 2048, 16, 50368) "max_seq_len=2048", .traits = {TIED}, .four_times_wide = true},

    /* Encoders. */
    {"bert", SIZES(12, 768, 12, 3072, 30522, 512), .traits = {LAYER_NORM, BIASED, TIED, .encoder_only = true}, .learned_positions = true},
    {"roberta", SIZES(12, 768, 12, 3072, 50265, 512), .traits = {LAYER_NORM, BIASED, TIED, .encoder_only = true}, .learned_positions = true},
    {"xlm-roberta megatron-bert", "", .traits = {LAYER_NORM, BIASED, TIED, .encoder_only = true}, .learned_positions = true},

    /* Mixtures of experts. */
    {"mixtral", MISTRAL ROUTED(8, 2), .traits = {GATED}},
    {"phimoe", SIZES(32, 4096, 32, 6400, 32064, 131072) KV(8) ROUTED(16, 2), .traits = {GATED}},
    {"olmoe", SIZES(16, 2048, 16, 2048, 50304, 4096) ROUTED(64, 8), .traits = {GATED}},
    {"granitemoe granitemoeshared", LLAMA ROUTED(8, 2), .traits = {GATED}},
    {"dbrx", "", .traits = {GATED, LAYER_NORM}},
    {"qwen2_moe", SIZES(24, 2048, 16, 5632, 151936, 32768) KV(16) QWEN_WINDOW(28) FINE(60, 4, 1408, 1, 0)
     "shared_expert_intermediate_size=5632", .traits = {GATED, .qkv_bias = true}},
    {"qwen3_moe", SIZES(24, 2048, 32, 6144, 151936, 32768) KV(4) QWEN_WINDOW(0) FINE(128, 8, 768, 0, 0), .traits = {GATED, QK_NORM}},
    {"qwen3_vl_moe qwen3_vl_moe_text qwen3_omni_moe_text", SIZES(24, 2048, 16, 5632, 151936, 128000) KV(16) FINE(60, 4, 1408, 0, 0), .traits = {GATED, QK_NORM}},
    {"llama4 llama4_text", SIZES(48, 5120, 40, 8192, 202048, 131072) GROUPED(8, 128) ROUTED(16, 1) WINDOW(8192, 4)
     "intermediate_size_mlp=16384 n_shared_experts=1", .traits = {GATED}},
    {"gpt_oss", SIZES(36, 2880, 64, 2880, 201088, 131072) GROUPED(8, 64) ROUTED(128, 4) WINDOW(128, 2), .traits = {GATED, BIASED}},
    {"glm4_moe glm4v_moe_text", SIZES(46, 4096, 96, 10944, 151552, 131072) KV(8) FINE(128, 8, 1408, 1, 1), .traits = {GATED}},
    {"solar_open", STACK(48, 4096, 64, 196608) GROUPED(8, 128) FINE(128, 8, 1280, 1, 0) "max_position_embeddings=131072", .traits = {GATED}},
    {"ernie4_5_moe", SIZES(28, 2560, 20, 12288, 103424, 131072) KV(4) FINE(64, 6, 1536, 2, 1), .traits = {GATED, TIED}},
    {"hunyuan_v1_moe", SIZES(32, 4096, 32, 11008, 290943, 2048) "n_shared_experts=1", .traits = {GATED, QK_NORM}},
    {"hy_v3", SIZES(80, 4096, 64, 13312, 120832, 131072) GROUPED(8, 128) FINE(192, 8, 1536, 1, 1), .traits = {GATED, QK_NORM}},
    {"dots1", SIZES(62, 4608, 32, 10944, 152064, 2048) KV(32) "moe_intermediate_size=1408 sliding_window=4096 max_window_layers=62", .traits = {GATED, QK_NORM}},
    {"exaone_moe", SIZES(32, 4096, 32, 16384, 102400, 2048) KV(32) WINDOW(4096, 4) FINE(64, 8, 1024, 1, 1), .traits = {GATED, QK_NORM}},
    {"afmoe", SIZES(32, 2048, 16, 6144, 200192, 16384) "head_dim=128 " WINDOW(1024, 4) FINE(64, 6, 1408, 2, 1),
     .traits = {GATED, QK_NORM, .attention_gate = GATE_ELEMENT, .norms_per_layer = 4}},
    {"minimax_m2", SIZES(62, 3072, 48, 1536, 200064, 196608) GROUPED(8, 128) ROUTED(256, 8), .traits = {GATED, QK_NORM}},
    {"mimo_v2_flash", SIZES(48, 4096, 64, 16384, 152576, 131072) GROUPED(4, 192) "v_head_dim=128 " WINDOW(128, 6) FINE(256, 8, 2048, 0, 1), .traits = {GATED}},
    {"step3p5 step3p7", SIZES(45, 4096, 64, 11264, 128815, 128000) GROUPED(8, 128) FINE(288, 8, 1280, 1, 3) "share_expert_dim=1280 sliding_window_pattern=1",
     .traits = {GATED, QK_NORM, .attention_gate = GATE_HEAD}},

    /* Latent attention. */
    {"deepseek_v2", SIZES(32, 4096, 32, 11008, 102400, 2048) LATENT(512, 1536, 128, 64, 128)
     "n_routed_experts=64 n_shared_experts=2 moe_intermediate_size=1407", .traits = {GATED}},
    {"deepseek_v3 kimi_k2 kimi_k25", SIZES(61, 7168, 128, 18432, 129280, 4096) DEEPSEEK_V3, .traits = {GATED}},
    {"glm4_moe_lite", SIZES(47, 2048, 20, 10240, 154880, 202752) FINE(64, 4, 1536, 1, 1) LATENT(512, 768, 192, 64, 256), .traits = {GATED}},
    {"mistral4", SIZES(36, 4096, 32, 12288, 131072, 1048576) FINE(128, 4, 2048, 1, 0) LATENT(256, 1024, 64, 64, 128), .traits = {GATED}},

    /* Sparse attention. */
    {"deepseek_v32", SIZES(61, 7168, 128, 18432, 129280, 163840) DEEPSEEK_V3 INDEXER(64, 2048), .traits = {GATED}},
    {"glm_moe_dsa", SIZES(78, 6144, 64, 12288, 154880, 202752) FINE(256, 8, 2048, 1, 3) LATENT(512, 2048, 192, 64, 256) INDEXER(32, 2048), .traits = {GATED}},
    {"glm5_next glm5_next_text", SIZES(45, 4096, 64, 12288, 154880, 1048576) FINE(288, 8, 2048, 1, 3) LATENT(512, 1536, 256, 0, 256) INDEXER(32, 2048)
     "index_kpool=16 hc_mult=4 full_attention_interval=4 linear_num_heads=64 linear_head_dim=128 linear_conv_kernel_dim=4",
     .traits = {GATED, .recurrence = RECURRENCE_KDA}, .recurrent = true},
    {"deepseek_v4 deepseek_ref", STACK(43, 4096, 64, 129280) GROUPED(1, 512) FINE(256, 6, 2048, 1, 0) INDEXER(64, 512)
     "max_position_embeddings=1048576 sliding_window=128 q_lora_rank=1024 o_groups=8 o_lora_rank=1024 hc_mult=4",
     .traits = {GATED, QK_NORM}, .mixer = MIXER_COMPRESSED},
    {"minimax_m3 minimax_m3_vl minimax_m3_vl_text", SIZES(60, 6144, 64, 3072, 200064, 524288) GROUPED(4, 128) ROUTED(128, 4)
     "dense_intermediate_size=12288 shared_intermediate_size=3072 index_n_heads=4 index_head_dim=128 index_block_size=128 index_topk_blocks=16",
     .traits = {GATED, QK_NORM}},

    /* Linear attention. */
    {"qwen3_next", SIZES(48, 2048, 16, 5632, 151936, 32768) GROUPED(2, 256) DELTA_NET FINE(512, 10, 512, 1, 0)
     "shared_expert_intermediate_size=512", QWEN_HYBRID},
    {"qwen3_5 qwen3_5_text", SIZES(32, 4096, 16, 12288, 248320, 32768) GROUPED(4, 256) DELTA_NET, QWEN_HYBRID},
    {"qwen3_5_moe qwen3_5_moe_text", STACK(40, 2048, 16, 248320) GROUPED(2, 256) DELTA_NET FINE(256, 8, 512, 1, 0)
     "shared_expert_intermediate_size=512 max_position_embeddings=32768", QWEN_HYBRID},
    {"olmo_hybrid", SIZES(32, 3840, 30, 11008, 100352, 65536) "full_attention_interval=4 linear_conv_kernel_dim=4",
     .traits = {GATED, QK_NORM, .recurrence = RECURRENCE_GATED_DELTA}, .recurrent = true},
    {"kimi_linear kimi_k3", SIZES(27, 2304, 32, 9216, 163840, 1048576) FINE(256, 8, 1024, 1, 1) LATENT(512, 0, 128, 64, 128)
     "full_attention_interval=4 linear_num_heads=32 linear_head_dim=128 linear_conv_kernel_dim=4",
     .traits = {GATED, .recurrence = RECURRENCE_KDA}, .recurrent = true},
    {"minimax minimax_text_01 minimax_m1", MISTRAL ROUTED(8, 2) "attn_layer_period=2", .traits = {GATED, .recurrence = RECURRENCE_LIGHTNING}, .recurrent = true},

    /* State-space layers and convolutions. */
    {"nemotron_h", "hidden_size=4096 num_attention_heads=32 vocab_size=131072 intermediate_size=21504 max_position_embeddings=4096 "
     GROUPED(8, 128) FINE(8, 2, 7688, 1, 0) "moe_shared_expert_intermediate_size=7688 hybrid_override_pattern=ME*- "
     "mamba_num_heads=128 mamba_head_dim=64 n_groups=8 ssm_state_size=128 conv_kernel=4",
     .traits = {.norm = NORM_RMS}, .recurrent = true, .one_part_layers = true},
    {"bamba", SIZES(32, 4096, 32, 14336, 128000, 262144) KV(8) MAMBA2, .traits = {GATED}, .mixer = MIXER_RECURRENT, .recurrent = true},
    {"granitemoehybrid", LLAMA ROUTED(8, 2) MAMBA2 "shared_intermediate_size=1024", .traits = {GATED}, .mixer = MIXER_RECURRENT, .recurrent = true},
    {"falcon_h1", SIZES(32, 4096, 32, 14336, 128000, 8192) KV(8) MAMBA2 "mamba_d_ssm=1024", .traits = {GATED}, .mixer = MIXER_BOTH, .recurrent = true},
    {"mamba2", "num_hidden_layers=64 hidden_size=4096 vocab_size=32768 num_heads=128 head_dim=64 n_groups=8 state_size=128 conv_kernel=4",
     .traits = {.norm = NORM_RMS}, ONLY_RECURRENT},
    {"mamba falcon_mamba", "num_hidden_layers=32 hidden_size=768 vocab_size=50280 state_size=16 conv_kernel=4",
     .traits = {TIED, .recurrence = RECURRENCE_MAMBA}, ONLY_RECURRENT},
    /* The checkpoints of the mamba_ssm package have no model_type: these are their names for a layer. */
    {"Mamba2", "ssm_cfg.d_state=128 ssm_cfg.headdim=64 ssm_cfg.ngroups=1 ssm_cfg.d_conv=4", .traits = {TIED}, ONLY_RECURRENT},
    {"Mamba1", "ssm_cfg.d_state=16 ssm_cfg.d_conv=4", .traits = {TIED, .recurrence = RECURRENCE_MAMBA}, ONLY_RECURRENT},
    {"jamba", SIZES(32, 4096, 32, 14336, 65536, 262144) KV(8) ROUTED(16, 2)
     "expert_layer_period=2 expert_layer_offset=1 attn_layer_period=8 attn_layer_offset=4 mamba_d_state=16 mamba_d_conv=4",
     .traits = {GATED, .recurrence = RECURRENCE_MAMBA}, .recurrent = true},
    {"lfm2", SIZES(32, 2560, 32, 12288, 65536, 128000) KV(8) "conv_L_cache=3 block_auto_adjust_ff_dim=1",
     .traits = {GATED, TIED, QK_NORM, .recurrence = RECURRENCE_CONVOLUTION}, .recurrent = true},
    {"lfm2_moe", SIZES(32, 2048, 32, 7168, 65536, 128000) KV(8) FINE(32, 4, 1792, 0, 2) "conv_L_cache=3",
     .traits = {GATED, TIED, QK_NORM, .recurrence = RECURRENCE_CONVOLUTION}, .recurrent = true},
};
// clang-format on

bool huggingface_family(const char *model_type, Family *out) {
    *out = (Family){.defaults = ""};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (matches_word(families[i].model_types, model_type, true))
            *out = families[i];
    return out->model_types != NULL;
}

cJSON *family_defaults(Arena *arena, const Family *family) {
    cJSON *defaults = json_new_object(arena);
    char *rest = arena_printf(arena, "%s", family->defaults);
    for (char *key = strsep(&rest, "="); rest; key = strsep(&rest, "="))
        cJSON_AddStringToObject(defaults, key, strsep(&rest, " "));
    return defaults;
}
