/* Finds the arguments in a script, a list, or the table that Megatron-LM prints as it starts. */
#include <string.h>

#include "base/files/text.h"
#include "workloads/import/megatron/parts.h"

enum { MAX_ROWS = 4096 };

static const Examples examples[] = {
    {"*-dropout", {"0", "0.1"}},
    {"recompute-granularity", {"full", "selective"}},
    {"recompute-method activations-checkpoint-method", {"uniform", "block"}},
    {"recompute-modules", {"mlp", "moe"}},
    {"attention-backend", {"flash", "unfused"}},
    {"transformer-impl", {"transformer_engine", "local"}},
    {"cuda-graph-impl", {"none", "local"}},
    {"fp8-recipe", {"delayed", "mxfp8"}},
    {"*-dtype", {"fp32", "bf16"}},
    {"optimizer", {"adam", "muon"}},
    {"normalization", {"RMSNorm", "LayerNorm"}},
    {"position-embedding-type", {"rope", "learned_absolute"}},
    {"tokenizer-type", {"GPT2BPETokenizer", "HuggingFaceTokenizer"}},
    {"moe-token-dispatcher-type", {"allgather", "flex"}},
    {"mlp-type", {"standard", "residual"}},
    {"data-parallel-sharding-strategy", {"optim", "optim_grads_params"}},
    {"*-capacity-factor", {"1", "2"}},
    {"zero-stage flash-attention-version", {"2", "3"}},
    {"step-batch-size-schedule", {"0:2", "0:4"}},
    {"pipeline-model-parallel-layout", {"?", "?"}},
    {0},
};

const Framework megatron_program = {
    .tool = "Megatron-LM arguments",
    .software = "megatron-core",
    .marks = "num-layers hidden-size tensor-model-parallel-size pipeline-model-parallel-size "
             "micro-batch-size",
    .programs = "pretrain_gpt.py pretrain_bert.py pretrain_mamba.py pretrain_hybrid.py",
    .switches =
        "!*-type !num-* no-* use-* disable-* enable-* overlap-* add-* apply-* untie-* [bf][fp]16 "
        "swiglu squared-relu deepspeed finetune sequence-parallel group-query-attention "
        "qk-layernorm multi-latent-attention *-activations *-fusion *-overlap *-gemm "
        "log-*-tensorboard log-throughput log-params-norm mock-data manual-gc *-in-[bf][fp]?? "
        "deepspeed-activation-checkpointing",
    .lists = "*data-path *-data *-modules *-ranks spec",
    .harmless =
        /* What only looks so. */
    "!moe-router-force-* !*-mem-eff-path !*config-file !*-config-path !args-file !logits-* "
    /* Optimization. */
    "lr* *-lr *-lr-* *weight-decay* adam-* sgd-* lion-* muon-mom* muon-nest* muon-*scale* "
    "clip-grad "
    "*loss-scale* hysteresis *seed *init-method* *-init *initialization *-coeff* *epsilon *-eps "
    "*-scheduler *scaling-factor *mup* calculate-per-token-loss epochs "
    /* Checkpoints, logs and the run's course. */
    "save* load* *-save* *-load* *ckpt* pretrained-checkpoint universal-checkpoint finetune "
    "*-checkpoint-dir exit-* log-* *-log-* logging-* *-logging timing-* *tensorboard* *wandb* "
    "*one-logger* app-tag-* otel-* *profile* *eval-* *-eval *validation* *timeout* *resume* "
    "inprocess-* *ft-package ft-* *flight-recorder* rerun-mode *straggler* record-* *check-for-* "
    "manual-gc* reset-iteration *-barrier-* replication* "
    /* The launcher's, when the program is a module. */
    "nproc-per-node nnodes node-rank master-* rdzv-* standalone num-nodes num-gpus hostfile "
    /* Data. */
    "*-path *-dir *-file *-data data-impl split *dataloader* *dataset* *mmap* *tokenizer* "
    "tiktoken-* trust-remote-code chat-template eod-mask-loss reset-position-ids fim-* *-prob "
    "train-data-* return-data-index task "
    /* Numerics that cost nothing, and what picks no other kernel. */
    "*rotary-* *rope-scaling* rope-type yarn-* mscale* apply-layernorm-1p openai-gelu squared-relu "
    "*query-key-layer-scaling attention-softmax-in-fp32 fp8-amax-* fp8-margin fp8-interval "
    "moe-router-pre-softmax moe-router-score-function moe-router-*bias* moe-router-dtype "
    "moe-router-load-balancing-type moe-min-capacity create-moe-param-group kd-* *-teacher "
    "use-mcore-models enable-experimental distributed-backend local-rank *gloo* "
    "init-model-with-meta-device *rng-tracker deepspeed-activation-checkpointing deepspeed-config "
    "inference-* cross-entropy-fusion-impl",
    .examples = examples,
    .read = megatron_read_step,
};

/* "  tensor_model_parallel_size ......... 8", perhaps after a launcher's prefix. */
static bool take_table_row(Arena *arena, const char *line, cJSON *rows) {
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    const char *dots = strstr(line, " ..."), *start = dots;
    if (!dots)
        return false;
    while (start > line && strchr(letters, start[-1]))
        start--;
    const char *value = text_trimmed(arena, dots + strspn(dots, " ."));
    const char *before = arena_text(arena, line, (size_t)(start - line));
    if (start == dots || !*value || strpbrk(before, "\"'#") || strstr(before, "echo"))
        return false;
    char *flag = arena_text(arena, start, (size_t)(dots - start));
    for (char *c = flag; (c = strchr(c, '_'));)
        *c = '-';
    if (strcmp(value, "None") != 0 && cJSON_GetArraySize(rows) < MAX_ROWS)
        json_put(rows, flag, cJSON_CreateString(value));
    return true;
}

/* The table comes before the tokenizer, which prints the size that it settles on. */
static bool take_vocabulary(Arena *arena, const char *line, cJSON *rows) {
    static const char label[] = "dummy tokens (new size: ";
    const char *size = strstr(line, label);
    if (size)
        json_add_text(rows, "padded-vocab-size", "%s", text_trimmed(arena, size + strlen(label)));
    return size != NULL;
}

/* Leaves in *rest the other lines, each at its old place. */
static cJSON *table_rows(Arena *arena, const char *text, Text *rest) {
    cJSON *rows = json_new_object(arena);
    char *lines = arena_printf(arena, "%s", text);
    for (char *line; (line = next_line(&lines));) {
        bool is_row = take_table_row(arena, line, rows) || take_vocabulary(arena, line, rows);
        text_printf(rest, "%s\n", is_row ? "" : line);
    }
    return rows;
}

bool megatron_read(Arena *arena, Source values, const cJSON **workload, Error *err) {
    Arguments arguments = {.values = json_clone(arena, values.json), .has_defaults = true};
    return arguments_read(arena, &megatron_program, values.file, &arguments, workload, err);
}

cJSON *megatron_table(Arena *arena, const char *text) {
    return table_rows(arena, text, &(Text){.arena = arena});
}

bool megatron_try(Arena *arena, SettingsFile file, const cJSON **workload, Error *err) {
    Text rest = {.arena = arena};
    const cJSON *rows = table_rows(arena, file.text, &rest);
    if (arguments_have(rows, megatron_program.marks))
        return megatron_read(arena, (Source){rows, .file = file.path}, workload, err);
    Arguments arguments;
    file.text = text_chars(&rest);
    if (!arguments_find(arena, &megatron_program, file, &arguments, err))
        return false;
    if (!arguments.values)
        return true;
    for (const cJSON *row = rows->child; row; row = row->next)
        json_add_copy(arguments.values, row->string, row);
    return arguments_read(arena, &megatron_program, file.path, &arguments, workload, err);
}
