#include <math.h>

#include "analysis/advise/proposals.h"
#include "base/units.h"
#include "workloads/training/divide.h"

static const char larger_batch[] = "Changes convergence: the global batch grows, and the learning "
                                   "rate must follow. The gain is in tokens a second.";

static void offer_overlap(Advisor *advisor, const Training *training) {
    const TrainingSoftware *software = &training->software;
    int zero = training->parallel.zero;
    bool gathers_once = zero == 1 || zero == 2;
    if (software->overlap_grad_reduce && software->bucket_bytes > 0 &&
        (!gathers_once || software->overlap_param_gather) && (zero < 3 || software->prefetch > 0))
        return;
    cJSON *set =
        offer(advisor, "overlap gradient and weight traffic with compute",
              ON_DP | ON_CONTENTION | OBVIOUS, "Needs a little memory for buffers in flight.");
    set_flag(set, "workload.software.overlap_grad_reduce", true);
    if (software->bucket_bytes == 0)
        set_text(set, "workload.software.bucket_size", "100MB");
    if (gathers_once)
        set_flag(set, "workload.software.overlap_param_gather", true);
    if (zero > 0 && software->prefetch == 0)
        set_number(set, "workload.software.prefetch", 1);
}

static void offer_accumulation(Advisor *advisor, const Training *training, const Layout *layout) {
    static const char name[] = "gradient accumulation over 4 times the batch";
    double batch = 4.0 * layout->global_batch;
    bool every_pass = training_reduces_every_pass(training);
    if (training->parallel.pp == 1)
        set_number(
            offer(advisor, name, ON_DP | ON_OPTIMIZER | ON_CONTENTION | ALTERS, larger_batch),
            "workload.global_batch", batch);
    if (every_pass) {
        cJSON *set = offer(advisor, name, ON_DP | ON_CONTENTION | ALTERS, larger_batch);
        set_number(set, "workload.global_batch", batch);
        set_text(set, "workload.software.keep_gathered", "always");
    }
    if (every_pass && layout->micro_batches > 1)
        set_text(offer(advisor, "accumulate gradients locally, and synchronise once a step",
                       ON_DP | ON_CONTENTION, "Holds whole weights and gradients on each GPU."),
                 "workload.software.keep_gathered", "always");
}

static void offer_sharding(Advisor *advisor, const Training *training, const Layout *layout) {
    const Parallel *parallel = &training->parallel;
    int node_ranks = advisor->job->platform->domain_gpus / parallel->tp;
    for (int zero = 0; zero < parallel->zero; zero++)
        set_number(
            offer(advisor, "a lower ZeRO stage", ON_DP | ON_CONTENTION, "Needs more memory."),
            "workload.parallel.zero", zero);
    for (int zero = parallel->zero + 1; zero <= 3; zero++)
        set_number(
            offer(advisor, "a higher ZeRO stage", ON_OPTIMIZER, "Checkpoints become sharded."),
            "workload.parallel.zero", zero);
    for (int nodes = 1; nodes <= 16 && parallel->zero > 0 && node_ranks > 1; nodes *= 4) {
        int group = node_ranks * nodes;
        if (group < layout->shard_ranks && layout->dp * parallel->cp % group == 0)
            set_number(
                offer(advisor,
                      "hierarchical sharding (HSDP): shard nearby, all-reduce between groups",
                      ON_DP | ON_CONTENTION, "Needs more memory."),
                "workload.parallel.shard_group", group);
    }
    if (training->software.all_reduce_algorithm != ALGORITHM_TREE &&
        layout->shard_ranks < layout->dp * parallel->cp &&
        layout->gpus > advisor->job->platform->domain_gpus)
        set_text(offer(advisor, "hierarchical all-reduce: within nodes, then a tree between them",
                       ON_DP | ON_CONTENTION | OBVIOUS, "NCCL_ALGO=Tree."),
                 "workload.software.all_reduce_algorithm", "tree");
}

static void offer_data_parallel(Advisor *advisor, const Training *training, const Layout *layout) {
    if (layout->dp * training->parallel.cp == 1)
        return;
    offer_overlap(advisor, training);
    offer_sharding(advisor, training, layout);
    if (training_gradient_bytes(training) > precision_bytes(training_storage(training)))
        set_text(offer(advisor, "16-bit gradients", ON_DP | ON_CONTENTION | ALTERS,
                       "Changes accuracy: sums of many gradients lose precision."),
                 "workload.software.grad_precision", precision_names[training_storage(training)]);
}

/* A batch that the workload does not state follows the layout, and would change with the remedy. */
static void hold_batch(const Advisor *advisor, const Training *training, cJSON *set) {
    if (!json_given(advisor->job->c.workload.json, "global_batch"))
        set_number(set, "workload.global_batch", training->global_batch);
}

static void offer_micro_batches(Advisor *advisor, const Training *training, const Layout *layout) {
    int size = training->micro_batch, count = layout->micro_batches;
    for (int factor = 2; factor <= 16; factor++) {
        bool usual = factor == 3 || (factor & (factor - 1)) == 0;
        if (usual && count % factor == 0) {
            cJSON *set =
                offer(advisor, "larger micro-batches", ON_COMPUTE | ON_HOST | ON_DP | ON_TP,
                      "Needs more memory for activations.");
            set_number(set, "workload.micro_batch", size * factor);
            hold_batch(advisor, training, set);
            if (training->data_loader.batch_s > 0) /* it is the time for a micro-batch */
                set_text(set, "workload.data_loader.batch_time",
                         quantity_exact_text(advisor->arena, QUANTITY_DURATION,
                                             training->data_loader.batch_s * factor));
        }
        if (usual && size % factor == 0 && training->parallel.pp > 1) {
            cJSON *set = offer(advisor, "more micro-batches, each smaller", ON_BUBBLE,
                               "Smaller products run less efficiently.");
            set_number(set, "workload.micro_batch", (double)size / factor);
            hold_batch(advisor, training, set);
        }
    }
}

static void offer_pipeline(Advisor *advisor, const Training *training, const Layout *layout) {
    const Parallel *parallel = &training->parallel;
    if (parallel->pp == 1)
        return;
    set_number(offer(advisor, "more micro-batches, from 4 times the batch",
                     ON_BUBBLE | ON_DP | ON_OPTIMIZER | ALTERS, larger_batch),
               "workload.global_batch", 4.0 * layout->global_batch);
    Training changed = *training;
    for (int factor = 2; factor <= 4; factor++) {
        changed.parallel.vpp = parallel->vpp * factor;
        if (training_divides(&changed, layout->gpus, &(Layout){0}))
            set_number(offer(advisor, "interleave the pipeline", ON_BUBBLE,
                             "More pipeline traffic, and more activations in memory."),
                       "workload.parallel.vpp", changed.parallel.vpp);
    }
    if (parallel->schedule < SCHEDULE_ZERO_BUBBLE)
        set_text(offer(advisor, "a zero-bubble schedule", ON_BUBBLE,
                       "The stack must compute weight gradients apart from input gradients."),
                 "workload.parallel.schedule", "zero-bubble");
    if (!training->software.overlap_pipeline)
        set_flag(offer(advisor, "overlap pipeline sends with compute", ON_PP, NULL),
                 "workload.software.overlap_pipeline", true);
    int even = training->model.layers / parallel->pp;
    for (int fewer = 1; fewer <= 3 && fewer < even; fewer++)
        set_number(offer(advisor, "fewer layers on the last stage, which has the loss",
                         ON_IMBALANCE, "The other stages need more memory."),
                   "workload.parallel.last_stage_layers", even - fewer);
}

static void offer_resize(Advisor *advisor, Training changed, const char *name, unsigned causes) {
    const Parallel *was = &advisor->job->workload->training->parallel, *is = &changed.parallel;
    if (is->tp < 1 || is->pp < 1 || is->cp < 1 || is->ep < 1)
        return;
    if (is->pp == 1)
        changed.parallel.vpp = 1;
    if (is->pp != was->pp) /* the end stages' layers were chosen for that many stages */
        changed.parallel.first_stage_layers = changed.parallel.last_stage_layers = -1;
    if (!training_divides(&changed, advisor->job->c.gpus, &(Layout){0}))
        return;
    cJSON *set = offer(advisor, name, causes,
                       "Changes the memory needed; `prerun plan` searches all layouts.");
    const struct {
        const char *key;
        int before, after;
    } sizes[] = {{"workload.parallel.tp", was->tp, is->tp},
                 {"workload.parallel.pp", was->pp, is->pp},
                 {"workload.parallel.vpp", was->vpp, is->vpp},
                 {"workload.parallel.cp", was->cp, is->cp},
                 {"workload.parallel.ep", was->ep, is->ep}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i].before != sizes[i].after)
            set_number(set, sizes[i].key, sizes[i].after);
    if (is->first_stage_layers != was->first_stage_layers)
        set_absent(set, "workload.parallel.first_stage_layers");
    if (is->last_stage_layers != was->last_stage_layers)
        set_absent(set, "workload.parallel.last_stage_layers");
    hold_batch(advisor, &changed, set);
}

static void offer_layouts(Advisor *advisor, const Training *training) {
    Training tp = *training, pp = tp, cp = tp, ep = tp, deeper = tp;
    tp.parallel.tp /= 2;
    pp.parallel.pp /= 2;
    cp.parallel.cp /= 2;
    ep.parallel.ep /= 2;
    deeper.parallel.pp *= 2;
    offer_resize(advisor, tp, "less tensor parallelism", ON_TP | ON_HOST);
    offer_resize(advisor, pp, "fewer pipeline stages", ON_BUBBLE | ON_PP | ON_IMBALANCE);
    offer_resize(advisor, cp, "less context parallelism", ON_CP);
    offer_resize(advisor, ep, "less expert parallelism", ON_EP);
    offer_resize(advisor, deeper, "more pipeline stages, for fewer replicas", ON_DP);
    deeper.parallel.tp /= 2;
    offer_resize(advisor, deeper, "pipeline stages in place of tensor parallelism", ON_TP);
    for (RankOrder order = 0; rank_order_names[order]; order++)
        if (order != training->parallel.order && training->parallel.pp * training->parallel.cp > 1)
            set_text(offer(advisor, "another rank order", ON_CONTENTION | ON_DP | ON_PP, NULL),
                     "workload.parallel.order", rank_order_names[order]);
}

static void offer_model_parallel(Advisor *advisor, const Training *training,
                                 const TrainingSoftware *modern) {
    const TrainingSoftware *software = &training->software;
    if (training->parallel.tp > 1 &&
        (software->overlap_tp == 0 || !training->parallel.sequence_parallel)) {
        cJSON *set = offer(advisor, "overlap tensor-parallel traffic with its products", ON_TP,
                           "Needs sequence parallelism and Transformer Engine's user buffers.");
        set_flag(set, "workload.parallel.sequence_parallel", true);
        set_number(set, "workload.software.overlap_tp", modern->overlap_tp);
    }
    if (training->parallel.ep == 1)
        return;
    if (!software->overlap_experts)
        set_flag(offer(advisor, "overlap expert traffic with another micro-batch", ON_EP,
                       "Holds two micro-batches in memory."),
                 "workload.software.overlap_experts", true);
    if (software->dispatch_by_gather)
        set_flag(offer(advisor, "send tokens only to their experts (all-to-all)",
                       ON_EP | ON_CONTENTION, NULL),
                 "workload.software.dispatch_by_gather", false);
    else if (!software->dispatch_by_node)
        set_flag(offer(advisor, "dispatch tokens once for each node (DeepEP)",
                       ON_EP | ON_CONTENTION, "Needs RDMA and NVLink."),
                 "workload.software.dispatch_by_node", true);
    if (training_busiest_load(training) > 1)
        set_number(offer(advisor, "balance the routing", ON_EP | ON_COMPUTE | ALTERS,
                         "Changes convergence, and perfect balance is the limit of the gain."),
                   "workload.expert_imbalance", 1);
}

static void offer_kernels(Advisor *advisor, const Training *training) {
    const Platform *platform = advisor->job->platform;
    if (training->software.fusion != FUSION_FULL)
        set_text(offer(advisor, "kernel fusion", ON_HOST | ON_COMPUTE,
                       "Needs torch.compile or Transformer Engine, and time to compile."),
                 "workload.software.fusion", "full");
    if (!training->cuda_graphs)
        set_flag(offer(advisor, "CUDA graphs", ON_HOST | OBVIOUS,
                       training->model.experts > 0
                           ? "Shapes must be the same in every step, so each expert needs a fixed "
                             "capacity, with tokens dropped or padded."
                           : "Shapes must be the same in every step."),
                 "workload.cuda_graphs", true);
    if (training->attention != ATTENTION_FLASH)
        set_text(offer(advisor, "the best fused attention", ON_COMPUTE | ON_HOST, NULL),
                 "workload.attention", platform->devices->flash_attention >= 2 ? "flash" : "sdpa");
    for (Recompute less = RECOMPUTE_NONE; less < training->recompute; less++)
        set_text(offer(advisor, "recompute less", ON_COMPUTE, "Needs more memory for activations."),
                 "workload.recompute", recompute_names[less]);
    if (training->offload != OFFLOAD_NONE)
        set_text(offer(advisor, "no offloading", ON_OPTIMIZER, "Needs more memory."),
                 "workload.offload", "none");
    if (training->precision < PRECISION_FP16)
        set_text(offer(advisor, "16-bit mixed precision", ON_COMPUTE | ON_DP | ALTERS,
                       "Changes accuracy."),
                 "workload.precision",
                 platform_has_precision(platform, PRECISION_BF16) ? "bf16" : "fp16");
    else if (training->precision < PRECISION_FP8 && platform_has_precision(platform, PRECISION_FP8))
        set_text(offer(advisor, "fp8 products", ON_COMPUTE | ALTERS | OBVIOUS,
                       "Changes accuracy and may change convergence."),
                 "workload.precision", "fp8");
}

static void offer_input(Advisor *advisor, const Training *training, const Layout *layout) {
    const DataLoader *loader = &training->data_loader;
    /* Enough that together they prepare a micro-batch while the GPU computes one. */
    double pass_s = advisor->baseline->breakdown_s[CAUSE_COMPUTE] / layout->micro_batches;
    double workers = fmin(fmax(ceil(1.25 * loader->batch_s / pass_s), 2), 32);
    if (loader->batch_s > 0 && workers > loader->workers)
        set_number(offer(advisor, "more data-loader workers", ON_LOADER | OBVIOUS,
                         "Needs a CPU core for each worker of each GPU."),
                   "workload.data_loader.workers", workers);
    if (!loader->pinned_memory)
        set_flag(offer(advisor, "pinned memory for the data loader", ON_LOADER | OBVIOUS,
                       "Locks some host memory."),
                 "workload.data_loader.pinned_memory", true);
    if (training->seq_len_spread > 0)
        set_number(offer(advisor, "pack sequences to equal lengths", ON_STRAGGLER,
                         "Perfect packing is the limit of the gain."),
                   "workload.seq_len_spread", 0);
    if (training->batch_split == BATCH_SPLIT_EVEN && layout->dp > 1 &&
        advisor->job->platform->device_count > 1)
        set_text(offer(advisor, "a weighted batch split, with more for the faster GPUs",
                       ON_STRAGGLER | OBVIOUS,
                       "Gradients must be weighted by each replica's share."),
                 "workload.batch_split", "weighted");
}

bool propose_for_training(Advisor *advisor, Error *err) {
    Training training = *advisor->job->workload->training;
    TrainingSoftware modern; /* the default stack */
    Layout layout;
    if (!training_layout(&training, advisor->job->c.gpus, &layout, err) ||
        !training_software_parse(advisor->arena, (Source){0}, &modern, err))
        return false;
    training.global_batch = layout.global_batch;
    offer_data_parallel(advisor, &training, &layout);
    offer_accumulation(advisor, &training, &layout);
    offer_micro_batches(advisor, &training, &layout);
    offer_pipeline(advisor, &training, &layout);
    offer_layouts(advisor, &training);
    offer_model_parallel(advisor, &training, &modern);
    offer_kernels(advisor, &training);
    offer_input(advisor, &training, &layout);
    return true;
}
