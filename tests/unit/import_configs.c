/* torchtitan's TOML, NeMo's and Accelerate's YAML, and SimAI's text. Expected values follow each
 * tool's own rules. */
#include <string.h>

#include "base/json/toml.h"
#include "base/json/yaml.h"
#include "tests/support/check.h"
#include "tests/support/imports.h"
#include "tests/support/paths.h"
#include "tests/support/program.h"
#include "workloads/import/known_models.h"

#define TITAN "[model]\nname = 'llama3'\nflavor = '8B'\n"
#define SCRIPT_FACTS "model=llama3-8b seq_len=2048 micro_batch=2"

static const char *fixture(Arena *arena, const char *name) {
    return read_or_fail(arena,
                        source_path(arena, arena_printf(arena, "tests/fixtures/imports/%s", name)));
}

static const cJSON *titan(Arena *arena, const char *rest, int gpus) {
    return import_on(arena, "job.toml", arena_printf(arena, TITAN "%s", rest), gpus, "");
}

static double parameters_of(Arena *arena, const cJSON *model_json) {
    Model model;
    Error err;
    assert_ok(model_parse(arena, (Source){.json = model_json}, &model, &err), &err);
    return model_parameters(&model);
}

static void torchtitan_takes_its_own_defaults(void **state) {
    assert_keys(*state, titan(*state, "", 4),
                "model=llama3-8b seq_len=2048 micro_batch=8 global_batch=32 parallel.zero=3 "
                "recompute=full recompute_method=block recompute_num_layers=16 "
                "software.base=pytorch-fsdp software.grad_precision=fp32");
}

/* 32 layers and 2 for the ends make 9, 9, 8 and 8. */
static void torchtitan_deals_layers_and_batches_as_its_pipeline_does(void **state) {
    const cJSON *workload = import_on(*state, "job", fixture(*state, "titan.toml"), 32, "");
    assert_keys(*state, workload,
                "precision=fp8 micro_batch=2 global_batch=64 parallel.shard_group=4 "
                "parallel.last_stage_layers=7 recompute=selective "
                "train_tokens=26214400 software.base=pytorch-compile");
    assert_contains(json_text(workload, "warnings"), "optimizer.lr");
    assert_keys(
        *state,
        titan(
            *state,
            "[parallelism]\npipeline_parallel_degree = 3\npipeline_parallel_layers_per_stage = 4\n"
            "pipeline_parallel_schedule = 'InterleavedZeroBubble'",
            6),
        "parallel.vpp=3 parallel.schedule=zero-bubble");
    workload =
        titan(*state,
              "[training]\nglobal_batch_size = 64\n[parallelism]\npipeline_parallel_degree = 2", 4);
    assert_contains(json_text(workload, "warnings"), "4 times in a step");
}

static void torchtitan_loses_mixed_precision_when_nothing_is_sharded(void **state) {
    const char *split = "[parallelism]\ntensor_parallel_degree = 8";
    assert_keys(*state, titan(*state, split, 8), "precision=fp32");
    assert_keys(*state, titan(*state, split, 16), "precision=");
    assert_keys(*state, titan(*state, "", 1), "precision=");
}

static void torchtitans_earlier_names_are_read(void **state) {
    assert_keys(
        *state,
        titan(
            *state,
            "[training]\nbatch_size = '4'\ncompile = true\ntensor_parallel_degree = 2\n"
            "[experimental]\npipeline_parallel_degree = 2\npipeline_parallel_microbatches = 2\n"
            "pipeline_parallel_split_points = ['layers.20']\n[float8]\nenable_float8_linear = true",
            8),
        "micro_batch=2 global_batch=8 parallel.tp=2 parallel.first_stage_layers=20 "
        "precision=fp8 software.base=pytorch-compile");
}

static void torchtitans_first_names_and_its_forks_keys_are_not_lost(void **state) {
    assert_keys(*state,
                titan(*state, "[training]\ndata_parallel_type = 'ddp'\nfp8_linear = 'dynamic'", 8),
                "parallel.zero=0 precision=fp8");
    const cJSON *workload =
        titan(*state, "n_layers = 2\n[training]\ngradient_accumulation_steps = 4\nmax_norm = 1", 2);
    assert_keys(*state, workload, "micro_batch=8 global_batch=64");
    assert_contains(json_text(workload, "warnings"), "without model.n_layers, which may change");
}

static void a_torchtitan_script_changes_keys_of_its_toml(void **state) {
    const char *path = scratch_file(*state, "train.sh", NULL);
    scratch_file(*state, "job.toml",
                 "# prerun: workload.seq_len_spread=0.1\n" TITAN "[compile]\nenable = true");
    assert_keys(
        *state,
        import_on(*state, path,
                  "CONFIG_FILE=job.toml ./run_train.sh --training.seq-len=512 --compile.no_enable "
                  "--parallelism.tensor_parallel_degree $((2 * 2)) --training.steps $STEPS",
                  8, ""),
        "seq_len=512 software.base=pytorch-fsdp parallel.tp=4 seq_len_spread=0.1");
    assert_contains(import_refusal(*state, path, "torchrun -m torchtitan.train --module llama3", 8),
                    "configured in Python");
}

static void what_a_toml_lacks_is_asked_for_and_a_fault_named(void **state) {
    static const char *const rows[][2] = {
        {"[model]\nflavor = 'mine'", "--set workload.model="},
        {TITAN "[activation_checkpoint]\nmode = 'memory_budget'", "--set workload.recompute="},
        {TITAN "[training]\nseq_len = 0", "training.seq_len"},
        {TITAN "[training]\nseq_len = nan", "training.seq_len"},
        {TITAN "[training]\nseq_len 4096", "line 5: not valid TOML"},
        {TITAN "[parallelism]\ndata_parallel_replicate_degree = 3", "3 sharded copies"},
        {TITAN "# prerun: workload.lora", "line 4"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_contains(import_refusal(*state, "job.toml", rows[i][0], 8), rows[i][1]);
    assert_keys(*state,
                import_on(*state, "job.toml",
                          "# prerun: workload.model=gpt2\n[model]\nflavor = 'mine'", 8, ""),
                "model=gpt2");
}

/* The makers' figures. */
static void flavors_and_hub_names_have_their_published_sizes(void **state) {
    static const struct {
        const char *name, *flavor;
        double parameters;
    } rows[] = {{"llama4", "17bx16e", 108e9},  {"llama4", "17bx128e", 400e9},
                {"qwen3", "0.6B", 0.6e9},      {"qwen3", "1.7B", 1.72e9},
                {"qwen3", "14B", 14.8e9},      {"deepseek_v3", "16B", 15.7e9},
                {"deepseek_v3", "236B", 236e9}};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_close(
            parameters_of(*state, known_model_of_flavor(*state, rows[i].name, rows[i].flavor)),
            rows[i].parameters, 0.01);
    HubModel hub = known_model_on_hub(*state, "/models/Meta-Llama-3.1-70B-Instruct-FP8/");
    assert_close(parameters_of(*state, hub.model), 70.6e9, 0.01);
    assert_string_equal(hub.precision, "fp8");
    assert_null(known_model_on_hub(*state, "deepseek-ai/DeepSeek-R1-Distill-Qwen-7B").model);
}

static void nemo_is_read_with_its_interpolations(void **state) {
    const cJSON *workload = import_on(*state, "job", fixture(*state, "nemo.yaml"), 8, "");
    assert_keys(
        *state, workload,
        "seq_len=2048 micro_batch=2 global_batch=64 precision=bf16 parallel.tp=2 parallel.pp=2 "
        "parallel.vpp=3 parallel.zero=1 parallel.sequence_parallel=true recompute=none "
        "software.grad_precision=bf16 software.overlap_grad_reduce=true "
        "software.overlap_param_gather=false train_tokens=131072000");
    double layer = 1024 * (1024 + 2 * 256 + 1024) + 3 * 1024 * 3072 + 2 * 1024;
    assert_close(parameters_of(*state, json_at(workload, "model")),
                 12 * layer + 2 * 128256 * 1024 + 1024, 1e-12);
    assert_contains(json_text(workload, "warnings"), "model.seed");
    assert_contains(json_text(workload, "warnings"), "written for 16 GPUs");
}

static void what_nemo_leaves_open_is_asked_for(void **state) {
    const char *text =
        "trainer: {precision: 16}\nmodel:\n  num_layers: 4\n  hidden_size: 1024\n"
        "  num_attention_heads: 8\n  encoder_seq_length: ${oc.env:LENGTH}\n"
        "  global_batch_size: ???\n  tensor_model_parallel_size: ${.tensor_model_parallel_size}\n";
    static const char *const keys[] = {"seq_len", "micro_batch", "global_batch", "parallel.tp",
                                       "model.vocab"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_contains(import_refusal(*state, "job.yaml", text, 8),
                        arena_printf(*state, "--set workload.%s=", keys[i]));
    assert_keys(*state,
                import_on(*state, "job.yaml", text, 8,
                          "seq_len=64 micro_batch=1 global_batch=8 parallel.tp=1 model.vocab=100"),
                "precision=fp16 model.layers=4");
    assert_contains(import_refusal(*state, "job.yaml",
                                   "model: {micro_batch_size: 1, encoder: {num_layers: 2}}", 8),
                    "single stack");
    assert_contains(import_refusal(*state, "job.yaml", "model:\n\tnum_layers: 2", 8),
                    "line 2: not valid YAML");
}

static void nemo_fine_tunes_with_adapters_and_passes_cores_keys_on(void **state) {
    assert_keys(
        *state,
        import_on(*state, "job.yaml",
                  "peft:\n  trainer: {precision: bf16}\n  model:\n    micro_batch_size: 1\n"
                  "    global_batch_size: 8\n    fp8: true\n    "
                  "activations_checkpoint_granularity: selective\n"
                  "    recompute_modules: [mlp]\n"
                  "    peft: {peft_scheme: lora, lora_tuning: {adapter_dim: 16}}\n"
                  "    data: {train_ds: {max_seq_length: 512}}\n",
                  8, "model=llama3-8b"),
        "lora.rank=16 lora.targets=attention seq_len=512 precision=fp8 recompute_modules.0=mlp");
}

#define NEMO "trainer: {precision: bf16}\nmodel:\n  micro_batch_size: 1\n  global_batch_size: 8\n"
#define SHAPE "model=llama3-8b seq_len=512"

static void nemos_details_of_what_is_off_turn_nothing_on(void **state) {
    assert_keys(*state,
                import_on(*state, "job.yaml",
                          NEMO "  fp8: False\n  fp8_hybrid: True\n  fp8_e4m3: True\n"
                               "  activations_checkpoint_granularity: null\n"
                               "  activations_checkpoint_method: uniform\n",
                          8, SHAPE),
                "precision=bf16 recompute=none");
}

static void nemo_routes_the_experts_of_a_model_that_it_only_names(void **state) {
    assert_keys(*state,
                import_on(*state, "job.yaml",
                          NEMO "  expert_model_parallel_size: 4\n  tensor_model_parallel_size: 2\n",
                          8, "model=mixtral-8x7b seq_len=512"),
                "parallel.expert_tp=2 software.dispatch_by_node=false");
}

#define WHOLE                                                                                      \
    NEMO "  num_layers: 4\n  hidden_size: 512\n  num_attention_heads: 8\n"                         \
         "  encoder_seq_length: 128\n  override_vocab_size: 1024\n"

static void nemo_1_builds_the_model_that_its_keys_describe(void **state) {
    static const char *const rows[][2] = {
        {"", "attention=eager model.encoder_only="},
        {"  mcore_gpt: true", "attention=flash"},
        {"  mcore_bert: true", "attention=flash model.encoder_only=true"},
        {"  hybrid_override_pattern: M-*-\n  mamba_ssm_ngroups: 2", "model.linear_key_heads=2"},
        {"  window_size: 64\n  interleaved_attn_pattern: [3, 1]", "model.sliding_layers=3"},
        {"  window_size: [64, 0]\n  _target_: a.Gemma2ModelProvider", "model.sliding_layers=2"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_keys(
            *state,
            import_on(*state, "job.yaml", arena_printf(*state, WHOLE "%s", rows[i][0]), 8, ""),
            rows[i][1]);
    static const char *const refused[][2] = {
        {WHOLE "  hybrid_override_pattern: null\n  mamba_ssm_ngroups: 8", "Mamba layers"},
        {NEMO "  data: {seq_length_dec: 128}", "single stack"},
        {NEMO "  num_layers: 4\n  hidden_size: 512\n  tokenizer: {library: sentencepiece, type: "
              "GPT2BPETokenizer}",
         "--set workload.model.vocab="},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_contains(import_refusal(*state, "job.yaml", refused[i][0], 8), refused[i][1]);
    const cJSON *unfused = import_on(*state, "job.yaml", WHOLE "  apply_rope_fusion: off", 8, "");
    assert_contains(json_text(unfused, "warnings"), "simulated as on: apply_rope_fusion");
}

static void what_nemo_inherits_is_asked_for(void **state) {
    const char *refusal = import_refusal(
        *state, "job.yaml", "defaults: [base, _self_]\n" WHOLE "  num_query_groups: null", 8);
    assert_contains(refusal, "--set workload.parallel.tp=");
    assert_contains(refusal, "--set workload.model.gated_mlp=");
    assert_null(strstr(refusal, "kv_heads"));
    assert_keys(*state,
                import_on(*state, "job.yaml",
                          "defaults: [_self_, optional tp_overlap@model.cfg: h100]\n" WHOLE, 8, ""),
                "model.layers=4");
    assert_contains(import_refusal(*state, "job.yaml",
                                   "pretrained_checkpoint: {restore_from_path: a}\n" NEMO, 8),
                    "--set workload.parallel.pp=");
}

static void what_follows_an_open_tp_is_kept(void **state) {
    const char *text = WHOLE "  tensor_model_parallel_size: ???\n  sequence_parallel: true\n";
    assert_keys(*state, import_on(*state, "job.yaml", text, 8, "parallel.tp=2"),
                "parallel.sequence_parallel=true");
    assert_contains(
        import_refusal(*state, "job.yaml", arena_printf(*state, "%s  num_moe_experts: 8", text), 8),
        "--set workload.parallel.expert_tp=");
}

static void nemo_aligners_pairs_count_twice(void **state) {
    const cJSON *workload = import_on(*state, "job.yaml",
                                      "trainer: {precision: bf16, dpo: {max_epochs: 1}}\n"
                                      "model: {micro_batch_size: 1, global_batch_size: 8}",
                                      8, SHAPE);
    assert_keys(*state, workload, "micro_batch=2 global_batch=16");
    assert_contains(json_text(workload, "warnings"), "reference model");
}

static void nemo_takes_a_variables_default_and_asks_without_one(void **state) {
    const cJSON *workload =
        import_on(*state, "job.yaml",
                  NEMO "  tensor_model_parallel_size: ${oc.decode:${oc.env:TP,2}}\n"
                       "  sequence_parallel: ${oc.decode:${oc.env:SP,False}}\n"
                       "  fp8: ${oc.env:FP8,False}\n  seed: ${oc.env:SEED}\n",
                  8, SHAPE);
    assert_keys(*state, workload, "parallel.tp=2 parallel.sequence_parallel=false precision=bf16");
    assert_contains(json_text(workload, "warnings"), "taken at its default");
    const char *refusal =
        import_refusal(*state, "job.yaml",
                       NEMO "  tensor_model_parallel_size: 2\n  fp8: ${oc.env:F}\n"
                            "  sequence_parallel: ${oc.env:SP}\n",
                       8);
    assert_contains(refusal, "--set workload.parallel.sequence_parallel=");
    assert_contains(refusal, "--set workload.precision=");
}

static void megatron_bridges_sections_win_over_its_model(void **state) {
    assert_keys(
        *state,
        import_on(*state, "run_config.yaml",
                  "train: {global_batch_size: 8, micro_batch_size: 1}\n"
                  "dataset: {sequence_length: 1024}\nmixed_precision: bf16_with_mxfp8_mixed\n"
                  "comm_overlap: {overlap_grad_reduce: true}\n"
                  "ddp: {overlap_grad_reduce: false, num_distributed_optimizer_instances: 2}\n"
                  "optimizer: {use_distributed_optimizer: true}\ntokenizer: {vocab_size: 1024}\n"
                  "model:\n  {num_layers: 4, hidden_size: 512, num_attention_heads: 8,\n"
                  "   seq_length: 131072, pipeline_model_parallel_size: 2,\n"
                  "   attention_backend: {_args_: [3]}, pipeline_model_parallel_layout:\n"
                  "     [[embedding, decoder], [decoder, decoder, decoder, loss]]}\n",
                  8, ""),
        "seq_len=1024 precision=mxfp8 software.overlap_grad_reduce=true parallel.zero=1 "
        "parallel.shard_group=2 model.vocab=1024 attention=eager parallel.first_stage_layers=1");
}

static void a_nemo_2_recipe_gives_all_but_its_class(void **state) {
    const char *recipe =
        "data: {seq_length: 8192, global_batch_size: 128, micro_batch_size: 1}\n"
        "model: {config: {_target_: nemo.collections.llm.gpt.model.llama.Llama3Config8B}}\n"
        "optim: {config: {optimizer: adam, use_distributed_optimizer: true}}\n"
        "trainer:\n"
        "  callbacks: [{_target_: a.Timing}, {_target_: a.MegatronCommOverlapCallback,\n"
        "              overlap_param_gather: true}]\n"
        "  plugins: {precision: bf16-mixed, fp8: hybrid, grad_reduce_in_fp32: false}\n"
        "  strategy: {context_parallel_size: 2, fsdp: null, ddp: {grad_reduce_in_fp32: true,\n"
        "             data_parallel_sharding_strategy: optim_grads_params}}\n";
    assert_contains(import_refusal(*state, "recipe.yaml", recipe, 8), "--set workload.model=");
    assert_keys(*state, import_on(*state, "recipe.yaml", recipe, 8, "model=llama3-8b"),
                "seq_len=8192 global_batch=128 precision=fp8 parallel.cp=2 parallel.zero=1 "
                "software.grad_precision=bf16 software.overlap_param_gather=true "
                "software.overlap_grad_reduce=true software.bucket_size=268.435456MB");
}

static void a_torchtitan_script_may_leave_values_open(void **state) {
#define RUN_TRAIN "echo '[model]\nflavor = \"8B\"' > j.toml\nCONFIG_FILE=j.toml ./run_train.sh "
    assert_keys(*state,
                import_on(*state, "train.sh",
                          RUN_TRAIN
                          "--parallelism.data-parallel-shard-degree $(nproc) --compile.enable "
                          "--compile.components loss model",
                          8, ""),
                "parallel.zero=3 software.base=pytorch-compile");
    assert_contains(
        import_refusal(*state, "train.sh", RUN_TRAIN "--training.local_batch_size $(x)", 8),
        "--set workload.micro_batch=");
    assert_contains(
        import_refusal(*state, "train.sh", RUN_TRAIN "--training.global_batch_size $(x)", 8),
        "--set workload.global_batch=");
    assert_contains(
        import_refusal(*state, "train.sh", ". lost.sh\n" RUN_TRAIN "--training.seq_len ${S:-8}", 8),
        "--set workload.seq_len=");
    assert_contains(
        json_text(import_on(*state, "train.sh", ". lost.sh\n" RUN_TRAIN, 8, ""), "warnings"),
        "lost.sh");
}

static void accelerate_gives_the_sharding_and_asks_for_the_scripts_part(void **state) {
    const char *text = fixture(*state, "accelerate.yaml");
    assert_contains(import_refusal(*state, "config", text, 16),
                    "--set workload.model=PRESET_OR_CONFIG --set workload.seq_len=N --set "
                    "workload.global_batch=N");
    assert_keys(
        *state, import_on(*state, "config", text, 16, SCRIPT_FACTS),
        "parallel.zero=3 parallel.shard_group=8 recompute=full precision=bf16 global_batch=32");
    static const char *const rows[][2] = {
        {"FSDP\nmixed_precision: no\nfsdp_config: {fsdp_sharding_strategy: 2}",
         "parallel.zero=2 precision=fp32"},
        {"FSDP\nmixed_precision: fp8\nfsdp_config: {fsdp_version: 2, fsdp_reshard_after_forward: "
         "false}",
         "parallel.zero=2 precision=fp8"},
        {"FSDP\nfp16: true\ndynamo_backend: INDUCTOR\nfsdp_config: {sharding_strategy: 2, "
         "offload_params: true, activation_checkpointing: true}",
         "precision=fp16 parallel.zero=2 offload=optimizer recompute=full "
         "software.base=pytorch-compile"},
        {"FSDP\nmixed_precision: bf16\nfsdp_config: {fsdp_reshard_after_forward: SHARD_GRAD_OP}",
         "parallel.zero=3"},
        {"FSDP\nmixed_precision: bf16\nparallelism_config: {parallelism_config_tp_size: 2}",
         "parallel.tp=2 parallel.sequence_parallel=false global_batch=8"},
        {"DEEPSPEED\nmixed_precision: bf16\nparallelism_config: {parallelism_config_sp_size: 4, "
         "parallelism_config_dp_replicate_size: 2}",
         "parallel.cp=4 parallel.shard_group= global_batch=4"},
        {"MULTI_GPU\nmixed_precision: fp16\ndynamo_config: {dynamo_backend: INDUCTOR}",
         "parallel.zero=0 software.base=pytorch-compile software.grad_precision=fp32"},
        {"DEEPSPEED\nmixed_precision: bf16\ndeepspeed_config: {gradient_accumulation_steps: 4, "
         "offload_optimizer_device: cpu}",
         "parallel.zero=2 offload=optimizer global_batch=64 precision=bf16 "
         "software.base=deepspeed"},
        {"MEGATRON_LM\nmixed_precision: bf16\nmegatron_lm_config: {megatron_lm_pp_degree: 2, "
         "megatron_lm_num_micro_batches: 4}",
         "parallel.pp=2 global_batch=32 software.base=megatron-core"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_keys(*state,
                    import_on(*state, "config",
                              arena_printf(*state, "distributed_type: %s", rows[i][0]), 8,
                              SCRIPT_FACTS),
                    rows[i][1]);
    assert_contains(import_refusal(*state, "config", "distributed_type: DEEPSPEED", 8),
                    "workload.precision");
}

static void accelerate_names_the_keys_that_it_does_not_know(void **state) {
    const cJSON *workload =
        import_on(*state, "config",
                  "distributed_type: FSDP\nmixed_precision: bf16\n"
                  "rdzv_backend: c10d\nfsdp_config: {fsdp_ignored_modules: mlp}",
                  8, SCRIPT_FACTS);
    assert_contains(json_text(workload, "warnings"),
                    "without fsdp_config.fsdp_ignored_modules, which may change");
}

static void accelerate_follows_its_deepspeed_file(void **state) {
    const char *text =
        "distributed_type: DEEPSPEED\ndeepspeed_config: {deepspeed_config_file: configs/ds.json}";
    const char *path = scratch_file(*state, "config.yaml", NULL);
    assert_contains(import_refusal(*state, path, text, 8), "configs/ds.json");
    scratch_file(*state, "ds.json",
                 "{\"zero_optimization\": {\"stage\": 3}, \"fp16\": {\"enabled\": true}}");
    assert_keys(*state, import_on(*state, path, text, 8, SCRIPT_FACTS),
                "parallel.zero=3 precision=fp16 global_batch=16");
}

static void accelerate_fills_in_only_what_deepspeed_leaves_open(void **state) {
    static const char *const rows[][3] = {
        {"'no'", "\"bf16\": {\"enabled\": true}, // a note", "precision=bf16"},
        {"'no'", "\"torch_autocast\": {\"enabled\": true}", "precision=fp16"},
        {"fp16", "\"bf16\": {\"enabled\": \"auto\"}, \"fp16\": {\"enabled\": \"auto\"}",
         "precision=fp16"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        scratch_file(
            *state, "zero.json",
            arena_printf(*state, "{\"zero_optimization\": {\"stage\": 2}, %s\n}", rows[i][1]));
        const char *text = arena_printf(*state,
                                        "distributed_type: DEEPSPEED\nmixed_precision: %s\n"
                                        "deepspeed_config: {deepspeed_config_file: zero.json}",
                                        rows[i][0]);
        const cJSON *workload = import_on(*state, scratch_file(*state, "a.yaml", NULL), text, 8,
                                          SHAPE " global_batch=8");
        assert_keys(*state, workload, rows[i][2]);
        assert_null(strstr(json_text(workload, "warnings"), "workload.precision"));
    }
}

static void an_open_deepspeed_batch_is_not_taken_for_one_pass(void **state) {
    const char *script = "cat >c.json <<EOF\n{\"train_batch_size\": $(x), "
                         "\"train_micro_batch_size_per_gpu\": 2}\nEOF\n"
                         "deepspeed sft.py --deepspeed c.json";
    assert_contains(import_refusal(*state, "train.sh", script, 8), "--set workload.global_batch=");
}

static void simai_rows_become_tasks_in_its_groups(void **state) {
    assert_keys(
        *state, import_on(*state, "job.txt", fixture(*state, "simai.txt"), 8, ""),
        "gpus=8 tasks.0.compute=1000000ns tasks.1.collective=all-reduce tasks.1.group_size=2 "
        "tasks.1.group_stride=1 tasks.3.collective=all-to-all tasks.3.group_size=2 "
        "tasks.3.group_stride=2 tasks.8.stream=gradients tasks.8.group_stride=4 "
        "tasks.8.group_size=");
    assert_contains(
        import_refusal(*state, "job.txt", "DATA\n2\na -1 1 NONE 0 1 NONE 0 1 NONE 0 1", 8),
        "1 of its 2 rows");
    assert_contains(
        import_refusal(*state, "job.txt", "DATA\n1\na -1 1 SUM 0 1 NONE 0 1 NONE 0 1", 8),
        "line 3");
    assert_keys(*state,
                import_on(*state, "job.txt",
                          "HYBRID_TRANSFORMER model_parallel_NPU_group: 4\n1\n"
                          "a -1 0 BROADCAST 64 1 NONE 0 1 NONE 0 1",
                          8, ""),
                "tasks.0.collective=broadcast tasks.0.group_size=4");
    assert_contains(import_refusal(*state, "job.txt", "HYBRID_DLRM\n1\n", 8), "HYBRID_DLRM");
}

/* Three rows of 1 + 2 + 4 ms, two of them run forward again, and a bubble of (2 - 1) / (2 x 1). */
static void simai_times_add_up_with_recomputation_and_the_bubble(void **state) {
#define ROW "block -1 1000000 NONE 0 2000000 NONE 0 4000000 NONE 0 0\n"
    const char *path = scratch_file(
        *state, "job.txt",
        "HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: 1 ep: 1 pp: 2 vpp: 1 ga: 2 "
        "all_gpus: 2 checkpoints: 1 0 checkpoint_initiates: 1 2\n3\n" ROW ROW ROW);
    const cJSON *run = run_prerun_json(*state, "run %s --platform dgx-h100 --gpus 2", path);
    assert_close(json_number(run, "step_time_s"), 0.023 * 1.5, 1e-6);
}

static void yaml_expands_its_aliases_within_limits(void **state) {
    cJSON *json;
    Error err;
    assert_ok(yaml_to_json(*state, "a: &a {x: 1_000, y: off}\nb: {<<: *a, y: '1', z: ~}", "f",
                           &json, &err),
              &err);
    assert_keys(*state, json, "a.y=false b.x=1000 b.y=1 b.z=null");
    Text laughs = {.arena = *state}, deep = {.arena = *state}, dotted = {.arena = *state};
    text_add(&laughs, "a0: &a0 [1, 1]\n");
    for (int i = 1; i < 40; i++)
        text_printf(&laughs, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    for (int i = 0; i < 20000; i++) {
        text_add(&deep, "[");
        text_add(&dotted, "a.");
    }
    assert_false(yaml_to_json(*state, text_chars(&laughs), "f", &json, &err));
    assert_contains(err.message, "limit");
    assert_false(yaml_to_json(*state, text_chars(&deep), "f", &json, &err));
    assert_false(
        toml_parse(*state, arena_printf(*state, "%sa = 1", text_chars(&dotted)), "f", &json, &err));
    assert_contains(err.message, "limit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(torchtitan_takes_its_own_defaults),
        ARENA_TEST(torchtitan_deals_layers_and_batches_as_its_pipeline_does),
        ARENA_TEST(torchtitan_loses_mixed_precision_when_nothing_is_sharded),
        ARENA_TEST(torchtitans_earlier_names_are_read),
        ARENA_TEST(torchtitans_first_names_and_its_forks_keys_are_not_lost),
        ARENA_TEST(a_torchtitan_script_changes_keys_of_its_toml),
        ARENA_TEST(what_a_toml_lacks_is_asked_for_and_a_fault_named),
        ARENA_TEST(flavors_and_hub_names_have_their_published_sizes),
        ARENA_TEST(nemo_is_read_with_its_interpolations),
        ARENA_TEST(what_nemo_leaves_open_is_asked_for),
        ARENA_TEST(nemo_fine_tunes_with_adapters_and_passes_cores_keys_on),
        ARENA_TEST(nemos_details_of_what_is_off_turn_nothing_on),
        ARENA_TEST(nemo_routes_the_experts_of_a_model_that_it_only_names),
        ARENA_TEST(accelerate_fills_in_only_what_deepspeed_leaves_open),
        ARENA_TEST(nemo_1_builds_the_model_that_its_keys_describe),
        ARENA_TEST(what_nemo_inherits_is_asked_for),
        ARENA_TEST(what_follows_an_open_tp_is_kept),
        ARENA_TEST(nemo_aligners_pairs_count_twice),
        ARENA_TEST(nemo_takes_a_variables_default_and_asks_without_one),
        ARENA_TEST(megatron_bridges_sections_win_over_its_model),
        ARENA_TEST(a_nemo_2_recipe_gives_all_but_its_class),
        ARENA_TEST(a_torchtitan_script_may_leave_values_open),
        ARENA_TEST(accelerate_gives_the_sharding_and_asks_for_the_scripts_part),
        ARENA_TEST(accelerate_follows_its_deepspeed_file),
        ARENA_TEST(accelerate_names_the_keys_that_it_does_not_know),
        ARENA_TEST(an_open_deepspeed_batch_is_not_taken_for_one_pass),
        ARENA_TEST(simai_rows_become_tasks_in_its_groups),
        ARENA_TEST(simai_times_add_up_with_recomputation_and_the_bubble),
        ARENA_TEST(yaml_expands_its_aliases_within_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
