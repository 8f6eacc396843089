/* How the model is cut over the GPUs. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "workloads/import/megatron/parts.h"
#include "workloads/training/layout.h"

static bool is_spread_so(const Training *training, const int *layers) {
    const Parallel *p = &training->parallel;
    for (int i = 0; i < p->pp * p->vpp; i++)
        if (layout_chunk(training, i % p->pp, i / p->pp).layer_count != layers[i])
            return false;
    return true;
}

/* A workload gives the layers of the first stage and of the last, and spreads the others. */
void megatron_read_chunks(Draft *draft, const char *flag, const int *layers, int count) {
    double stages = fmax(json_number(draft->workload, "parallel.pp"), 1);
    if (fmod(count, floor(stages)) != 0) {
        draft_refuse(draft, arena_printf(draft->arena, "--%s", flag),
                     "its %d parts do not go evenly onto %.0f stages; correct it", count, stages);
        return;
    }
    Training training = {.parallel = {.pp = (int)stages,
                                      .vpp = count / (int)stages,
                                      .first_stage_layers = -1,
                                      .last_stage_layers = -1}};
    Parallel *p = &training.parallel;
    int first = 0, last = 0;
    for (int i = 0; i < count; i++) {
        training.model.layers += layers[i];
        first += i % p->pp == 0 ? layers[i] : 0;
        last += i % p->pp == p->pp - 1 ? layers[i] : 0;
    }
    draft_number(draft, "parallel.vpp", p->vpp);
    if (p->pp == 1 || is_spread_so(&training, layers))
        return;
    double given = strtod(json_text(draft->settings, "num-layers"), NULL);
    bool ends_fit = (given == 0 || given == training.model.layers) &&
                    training.model.layers - first - last >= (p->pp - 2) * p->vpp;
    if (ends_fit) {
        draft_number(draft, "parallel.first_stage_layers", p->first_stage_layers = first);
        draft_number(draft, "parallel.last_stage_layers", p->last_stage_layers = last);
    }
    if (!is_spread_so(&training, layers))
        json_append_text(draft->assumed,
                         "--%s gives the number of chunks%s; the %slayers are spread evenly.", flag,
                         ends_fit ? ", and the layers of the first and the last stage" : "",
                         ends_fit ? "other " : "");
}

static void read_layout(Draft *draft) {
    static const char flag[] = "pipeline-model-parallel-layout";
    const char *given = argument_text(draft, flag);
    const char *layout = given ? megatron_layout(draft->arena, given) : NULL;
    if (given && !layout)
        argument_refuse(draft, flag, given, "a layout such as Et*3|(tt|)*29,m|L");
    if (!layout)
        return;
    int *layers = ARENA_ARRAY(draft->arena, int, strlen(layout) + 1), count = 1;
    for (const char *c = layout; *c; c++) {
        count += *c == '|';
        layers[count - 1] += *c == 't';
    }
    megatron_read_chunks(draft, flag, layers, count);
}

/* The embedding and the loss may each take the place of a layer. An even spread already leaves the
 * last chunk short, and then the first. */
static void read_stages(Draft *draft, double stages) {
    argument_carry(draft, "num-virtual-stages-per-pipeline-rank", "parallel.vpp");
    bool embedding = argument_switch(draft, "account-for-embedding-in-pipeline-split", false);
    bool loss = argument_switch(draft, "account-for-loss-in-pipeline-split", false);
    bool apart = argument_switch(draft, "standalone-embedding-stage", false) && stages > 1;
    double layers = strtod(json_text(draft->settings, "num-layers"), NULL);
    bool has_layers = layers > 0 && layers < 1e6;
    double places = (layers + embedding + loss) / (stages - apart);
    if (apart || (embedding && !loss && stages > 1 && has_layers))
        draft_number(draft, "parallel.first_stage_layers", apart ? 0 : ceil(places) - 1);
    argument_carry(draft, "decoder-first-pipeline-num-layers", "parallel.first_stage_layers");
    argument_carry(draft, "decoder-last-pipeline-num-layers", "parallel.last_stage_layers");
    double chunk_layers = argument_number(draft, "num-layers-per-virtual-pipeline-stage", 0);
    if (chunk_layers > 0 && has_layers)
        draft_number(draft, "parallel.vpp", ceil(places / chunk_layers));
    else if (chunk_layers > 0)
        draft_need(draft, "parallel.vpp");
    if (json_at(draft->settings, "virtual-pipeline-model-parallel-size") &&
        strchr(json_text(draft->settings, "pipeline-model-parallel-layout"), '['))
        argument_text(draft, "pipeline-model-parallel-layout");
    argument_carry(draft, "virtual-pipeline-model-parallel-size", "parallel.vpp");
    read_layout(draft);
}

static int fsdp_stage(Draft *draft) {
    static const char *const strategies[] = {"no_shard", "optim", "optim_grads",
                                             "optim_grads_params", NULL};
    const char *strategy = argument_text(draft, "data-parallel-sharding-strategy");
    int stage = strategy ? name_index(strategy, strategies) : 3;
    if (stage < 0)
        argument_refuse(draft, "data-parallel-sharding-strategy", strategy,
                        names_text(draft->arena, strategies));
    return stage;
}

/* Either FSDP turns on the overlaps that its stage needs: see megatron_fsdp.py. */
static void read_sharding(Draft *draft) {
    bool own_fsdp = argument_switch(draft, "use-custom-fsdp", false);
    own_fsdp |= argument_switch(draft, "use-megatron-fsdp", false);
    bool torch_fsdp = argument_switch(draft, "use-torch-fsdp2", false);
    int stage = argument_switch(draft, "use-distributed-optimizer", false);
    if (torch_fsdp)
        stage = argument_switch(draft, "torch-fsdp2-no-reshard-after-forward", false) ? 2 : 3;
    else if (own_fsdp)
        stage = fsdp_stage(draft);
    draft_number(draft, "parallel.zero", stage);
    draft_flag(draft, "software.overlap_grad_reduce",
               argument_switch(draft, "overlap-grad-reduce", false) || stage >= 2);
    draft_flag(draft, "software.overlap_param_gather",
               argument_switch(draft, "overlap-param-gather", false) || stage == 3 || torch_fsdp);
    double instances = argument_number(draft, "num-distributed-optimizer-instances", 1);
    if (instances > 1 && stage > 0)
        cJSON_AddNumberToObject(draft->imported, "shard_groups", instances);
    if (argument_switch(draft, "optimizer-cpu-offload", false))
        draft_text(draft, "offload", "optimizer");
}

void megatron_read_parallelism(Draft *draft) {
    double tp = argument_carry(draft, "tensor-model-parallel-size", "parallel.tp");
    double stages = fmax(argument_carry(draft, "pipeline-model-parallel-size", "parallel.pp"), 1);
    argument_carry(draft, "context-parallel-size", "parallel.cp");
    argument_carry(draft, "expert-model-parallel-size", "parallel.ep");
    read_stages(draft, stages);
    draft_flag(draft, "parallel.sequence_parallel",
               argument_switch(draft, "sequence-parallel", false) && tp > 1);
    if (argument_switch(draft, "use-tp-pp-dp-mapping", false))
        draft_text(draft, "parallel.order", "tp-cp-pp-dp");
    read_sharding(draft);
}
