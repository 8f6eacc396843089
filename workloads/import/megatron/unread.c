/* Arguments that change the work in ways that a workload cannot say. */
#include <string.h>

#include "base/units.h"
#include "workloads/import/megatron/parts.h"

typedef struct {
    const char *flags; /* globs */
    const char *usual; /* globs for the values that change nothing, besides 0 and False */
    const char *words;
} Limit;

static const char one_stack[] = "only a single stack of layers is modelled";
static const char less_memory[] = "the real step needs less memory";

static const Limit refusals[] = {
    {"decoder-num-layers retro-add-retriever", NULL, one_stack},
    {"heterogeneous-layers-config-*", NULL, "layers of several widths are not read"},
    {"enable-mhc-connections", NULL, "hyper-connections are not read"},
    {"dsa-indexer-topk-freq", "1", "layers that share an indexer are not read"},
    {"vision-pretraining", NULL, "image models are not read"},
    {"yaml-cfg", NULL, "the settings in that file are not read"},
};

static const Limit caveats[] = {
    {"mtp-use-repeated-layer cpu-offloading-num-layers fine-grained-activation-offloading "
     "distribute-*-activations partition-activations checkpoint-in-cpu *-fpdt* moe-paged-stash "
     "fp[48]-param-gather enable-full-sharding-in-hsdp",
     NULL, less_memory},
    {"outer-dp-sharding-strategy", "no_shard", less_memory},
    {"main-params-dtype exp-avg*-dtype megatron-fsdp-main-params-dtype", "*32",
     "the real optimizer state is smaller"},
    {"optimizer-offload-fraction", "1 1.0", "the real step is faster, and needs more GPU memory"},
    {"*-num-weight-shards", "1", "the real step gathers weights, and needs less memory"},
    {"muon-num-ns-steps", "5", "Muon is taken to make five steps"},
    {"first-last-layers-bf16 fp32-residual-connection no-fp8-wgrad", NULL,
     "the real step is a little slower"},
    {"deterministic-mode batch-invariant-mode", NULL, "the real step is slower"},
    {"cp-comm-type", "p2p ??p2p??", "context parallelism is simulated as a ring"},
    {"hybrid-context-parallel", NULL, "every sequence is split over all context-parallel ranks"},
    {"ddp-num-buckets", NULL, "set workload.software.bucket_size"},
    {"use-sharp", NULL, "set platform.sharp"},
    {"reset-attention-mask dataloader-inter-document-masking", NULL,
     "attention spans whole sequences, so the real step may be faster"},
    {"random-ltd data-efficiency-curriculum-learning", NULL,
     "early steps see fewer tokens than the one simulated"},
    {"kd mos", NULL, "the teacher's forward pass and its weights are left out"},
    {"vision-model-type", NULL, "only the language model is counted"},
    {"freeze-all-layers freeze-LM", NULL, "all weights are taken to be trained"},
    {"perform-rl-step", NULL, "the rollouts are left out"},
    {"use-checkpoint-args use-mp-args-from-checkpoint-args", NULL,
     "settings in the checkpoint may replace those read here"},
    {"skip-train inference", NULL, "the step is one of training"},
};

static bool is_in_force(const char *value, const char *usual) {
    double number;
    return !names_match(value, "false") && !(number_scan(value, &number) && number == 0) &&
           !name_is_among(value, usual);
}

/* Takes the limit's flags out of the arguments. Returns those in force, or "". */
static const char *take_limit(Draft *draft, const Limit *limit) {
    Text flags = {.arena = draft->arena};
    for (const cJSON *item = draft->settings->child, *next; item; item = next) {
        next = item->next;
        if (name_is_among(item->string, limit->flags) &&
            is_in_force(argument_text(draft, item->string), limit->usual))
            text_printf(&flags, "%s--%s", flags.length ? " with " : "", item->string);
    }
    return text_chars(&flags);
}

/* Such a program may take the model from its checkpoint, and be given -1 for the required flags. */
static void note_other_program(Draft *draft, const char *script) {
    json_append_text(draft->assumed,
                     "%.100s does not train: what is simulated is a training step of its model.",
                     script);
    for (const cJSON *item = draft->settings->child, *next; item; item = next) {
        next = item->next;
        if (strcmp(item->valuestring, "-1") == 0)
            argument_text(draft, item->string);
    }
}

void megatron_check_limits(Draft *draft) {
    const char *script = json_text(draft->settings, "script");
    const char *remedy = "write a workload with the model's config.json (docs/models.md), or "
                         "describe the job as tasks (docs/tasks.md)";
    if (name_is_among(script,
                      "t5* *[!a-z]t5* *[!a-z]mt5* pretrain_ict* pretrain_retro* pretrain_vision*"))
        draft_refuse(draft, script, "%s; %s", one_stack, remedy);
    if (name_is_among(script, "*eval* *generat* *analyze* *convert* *preprocess* *infer* *server*"))
        note_other_program(draft, script);
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        const char *flags = take_limit(draft, &refusals[i]);
        if (*flags)
            draft_refuse(draft, flags, "%s; %s", refusals[i].words, remedy);
    }
    for (size_t i = 0; i < COUNT_OF(caveats); i++) {
        const char *flags = take_limit(draft, &caveats[i]);
        if (*flags)
            json_append_text(draft->assumed, "%s is not simulated: %s.", flags, caveats[i].words);
    }
}
