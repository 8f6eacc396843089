/* What happens to the weights between the passes: gradients are summed, and weights updated. */
#include <math.h>

#include "workloads/training/step/lowering.h"

/* More than these are simulated as this many, which between them pay the delays of all. */
enum { MAX_COLLECTIVES_PER_BUCKET = 6 };

static void add_host_copy(const Lowering *lowering, Block *block, double bytes) {
    block_add_kernel(lowering->job, block, CAUSE_OPTIMIZER, kernel_moving(KERNEL_HOST_COPY, bytes));
}

typedef struct {
    const Lowering *lowering;
    int rank;
    const Bucket *bucket;
} Traffic;

/* Returns the bytes, or 0 where the rank has no such group. */
static double add_collectives(const Traffic *traffic, Block *block, CollectiveKind kind, Slot slot,
                              double bytes, double issued) {
    const Lowering *lowering = traffic->lowering;
    const Training *training = lowering->training;
    if (bytes == 0 || job_group_of(lowering->job, traffic->rank, (int)slot) < 0)
        return 0;
    int count = (int)fmax(1, fmin(issued, MAX_COLLECTIVES_PER_BUCKET));
    Collective collective = {
        .kind = kind, .slot = (int)slot, .bytes = bytes / count, .issued = issued / count};
    double host_rate = training->software.sharded_host_bytes_per_s;
    if (kind == COLLECTIVE_ALL_REDUCE)
        collective.algorithm = training->software.all_reduce_algorithm;
    else if (training->parallel.zero == 3 && host_rate > 0)
        block_add_delay(lowering->job, block, CAUSE_DATA_PARALLEL, bytes / host_rate);
    for (int i = 0; i < count; i++)
        block_add_collective(lowering->job, block, CAUSE_DATA_PARALLEL, collective);
    return bytes;
}

/* `slot` is SLOT_SHARD or SLOT_REPLICA, which for the experts are other ranks. */
static double add_traffic(const Traffic *traffic, Block *block, CollectiveKind kind, Slot slot,
                          Held held, double element_bytes) {
    Held issued = traffic->bucket->issued;
    double bytes =
        add_collectives(traffic, block, kind, slot, held.dense * element_bytes, issued.dense);
    return bytes + add_collectives(traffic, block, kind,
                                   slot == SLOT_REPLICA ? SLOT_EXPERT_REPLICA : SLOT_EXPERT_SHARD,
                                   held.expert * element_bytes, issued.expert);
}

/* Each reads and writes every byte. */
static void add_gradient_copies(const Lowering *lowering, Block *block, double bytes) {
    for (int i = 0; bytes > 0 && i < lowering->training->software.gradient_copies; i++)
        block_add_kernel(lowering->job, block, CAUSE_DATA_PARALLEL,
                         kernel_moving(KERNEL_ELEMENTWISE, 2 * bytes));
}

static const Block *unless_empty(const Block *block) {
    return block->ops.count ? block : NULL;
}

/* Short of ZeRO 3, frozen weights stay whole. */
static Held gathered_bytes(const Training *training, Weights weights) {
    if (training->parallel.zero < 3)
        weights = (Weights){.all = weights_trained(training, weights)};
    return weights_bytes(training, weights);
}

static Exchange exchange_of(const Lowering *lowering, int rank, const Bucket *bucket) {
    const Training *training = lowering->training;
    const Traffic traffic = {lowering, rank, bucket};
    double gradient = training_gradient_bytes(training), sent = training_reduced_bytes(training);
    Held gathered = gathered_bytes(training, bucket->weights);
    Held held = weights_trained(training, bucket->weights),
         shard = {held.dense / lowering->layout->shard_ranks,
                  held.expert / lowering->layout->expert_shard_ranks};

    Block *gather = block_new(lowering->job, "gather weights");
    if (training->offload == OFFLOAD_ALL)
        add_host_copy(lowering, gather, held_shard(lowering->layout, gathered));
    add_traffic(&traffic, gather, COLLECTIVE_ALL_GATHER, SLOT_SHARD, gathered, 1);

    Block *scatter = block_new(lowering->job, "scatter gradients");
    CollectiveKind kind =
        training_all_reduces_shards(training) ? COLLECTIVE_ALL_REDUCE : COLLECTIVE_REDUCE_SCATTER;
    double scattered = add_traffic(&traffic, scatter, kind, SLOT_SHARD, held, sent);
    add_gradient_copies(lowering, scatter, scattered);
    if (training->offload != OFFLOAD_NONE && training_reduces_every_pass(training))
        add_host_copy(lowering, scatter, held_total(shard) * gradient);

    Block *sum = block_new(lowering->job, "sum gradients");
    double summed = add_traffic(&traffic, sum, COLLECTIVE_ALL_REDUCE, SLOT_REPLICA, shard, sent);
    add_gradient_copies(lowering, sum, scattered > 0 ? 0 : summed);
    return (Exchange){unless_empty(gather), unless_empty(scatter), unless_empty(sum)};
}

/* The parameters that fill one of the framework's buckets. As in Megatron-LM, a pipeline splits
 * only its first chunk: the others' traffic has slack. */
static double bucket_parameters(const Lowering *lowering, Chunk chunk) {
    const Training *training = lowering->training;
    const TrainingSoftware *software = &training->software;
    if (training->parallel.zero == 3)
        return software->sharded_bucket_bytes / precision_bytes(training_storage(training));
    if (software->bucket_bytes == 0 || !chunk.embeds)
        return INFINITY;
    double ranks = (double)lowering->layout->dp * training->parallel.cp;
    return fmax(software->bucket_bytes, software->bucket_bytes_per_rank * ranks) /
           training_gradient_bytes(training);
}

/* A bucket takes whole matrices until it is full. Returns how many they fill, and leaves in *open
 * the parameters of the next. */
static double fill(double *open, double full, Matrices matrices) {
    double first = fmax(1, ceil((full - *open) / matrices.parameters));
    if (first > matrices.count) {
        *open += matrices.parameters * matrices.count;
        return 0;
    }
    double each = fmax(1, ceil(full / matrices.parameters));
    *open = fmod(matrices.count - first, each) * matrices.parameters;
    return 1 + floor((matrices.count - first) / each);
}

static bool held_equal(Held a, Held b) {
    return a.dense == b.dense && a.expert == b.expert;
}

/* Experts have buckets of their own, as they are reduced among other ranks. FSDP has none: it moves
 * whole layers. */
Buckets buckets_of(const Lowering *lowering, int rank, Chunk chunk, const Piece *const *pieces,
                   int count) {
    const Training *training = lowering->training;
    bool whole = training->parallel.zero >= 2 && training->software.sharded_bucket_bytes == 0;
    double full = bucket_parameters(lowering, chunk);
    Buckets buckets = {0};
    Bucket next = {0}, before = {.weights.all.dense = -1};
    Held open = {0};
    for (int i = 0; i < count; i++) {
        next.count++;
        weights_add(&next.weights, pieces[i]->weights, 1);
        for (size_t j = 0; j < pieces[i]->matrices.count; j++) {
            Matrices matrices = pieces[i]->matrices.items[j];
            *(matrices.expert ? &next.issued.expert : &next.issued.dense) +=
                fill(matrices.expert ? &open.expert : &open.dense, full, matrices);
        }
        if (i + 1 == count) {
            next.issued.dense += open.dense > 0;
            next.issued.expert += open.expert > 0;
        } else if (next.issued.dense + next.issued.expert == 0 && training->parallel.zero < 3) {
            continue;
        }
        if (whole)
            next.issued = (Held){1, 1};
        bool alike = held_equal(before.weights.all, next.weights.all) &&
                     held_equal(before.weights.adapters, next.weights.adapters) &&
                     held_equal(before.issued, next.issued);
        next.exchange = alike ? before.exchange : exchange_of(lowering, rank, &next);
        *LIST_PUSH(lowering->job->arena, &buckets) = before = next;
        next = (Bucket){.first = i + 1};
    }
    return buckets;
}

const Block *mirror_block(const Lowering *lowering, int stage) {
    const Training *training = lowering->training;
    const Parallel *p = &training->parallel;
    int mirror = p->pp - 1 - stage;
    Held held = {0};
    if (p->schedule == SCHEDULE_DUALPIPE) {
        held = weights_trained(training, weights_of_stage(training, lowering->layout,
                                                          stage < mirror ? stage : mirror));
    } else if (training_copies_embedding(training) && training->lora.rank == 0 &&
               (stage == 0 || mirror == 0)) {
        held.dense = model_logit_parameters(&training->model, p->tp);
    } else {
        return NULL;
    }
    Block *block = block_new(lowering->job, "sum gradients of shared weights");
    double bytes =
        updated_parameters(training, lowering->layout, held) * training_reduced_bytes(training);
    block_add_collective(
        lowering->job, block, CAUSE_PIPELINE_TRANSFER,
        (Collective){.kind = COLLECTIVE_ALL_REDUCE, .slot = SLOT_MIRROR, .bytes = bytes});
    return block;
}

static void add_offloaded_update(const Lowering *lowering, Block *block, double updated) {
    const Training *training = lowering->training;
    if (!training_reduces_every_pass(training))
        add_host_copy(lowering, block, updated * training_gradient_bytes(training));
    block_add_delay(lowering->job, block, CAUSE_OPTIMIZER, updated / training->host_optimizer_rate);
    if (training->offload != OFFLOAD_ALL)
        add_host_copy(lowering, block, updated * precision_bytes(training_storage(training)));
}

/* Fused Adam reads and writes 28 bytes a parameter. Casts and clipping bring that to the figures
 * below, and unfused Adam makes a pass for each of its operators. */
const Block *optimizer_block(const Lowering *lowering, int stage) {
    static const double update_bytes[] = {
        [FUSION_NONE] = 92, [FUSION_PARTIAL] = 52, [FUSION_FULL] = 46};
    const Training *training = lowering->training;
    Weights weights = weights_of_stage(training, lowering->layout, stage);
    Held held = weights_trained(training, weights);
    double updated = updated_parameters(training, lowering->layout, held);
    double cleared = training_reduces_every_pass(training) ? updated : held_total(held);
    double bytes = cleared * training_gradient_bytes(training);
    Block *block = block_new(lowering->job, "optimizer");
    if (training->offload == OFFLOAD_NONE)
        bytes += updated * update_bytes[training->software.fusion];
    else
        add_offloaded_update(lowering, block, updated);
    block_add_kernel(
        lowering->job, block, CAUSE_OPTIMIZER,
        kernel_moving(KERNEL_ELEMENTWISE, bytes * training->software.optimizer_traffic));
    /* The momentum comes from the host to be made orthogonal, and goes back. */
    if (training->optimizer == OPTIMIZER_MUON && training->offload != OFFLOAD_NONE)
        add_host_copy(lowering, block,
                      2 * updated_parameters(training, lowering->layout, weights.matrices) *
                          precision_bytes(training_storage(training)));
    if (training->optimizer == OPTIMIZER_MUON)
        add_orthogonalization(lowering, block, stage);
    if (training->software.step_overhead_s > 0)
        block_add_delay(lowering->job, block, CAUSE_HOST, training->software.step_overhead_s);
    return block;
}
