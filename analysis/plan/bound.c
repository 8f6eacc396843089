/* Takes the very blocks that the step would run. Kernels count at the simulator's price on the
 * fastest device, traffic at the wire rate with no latency, and the pipeline fills and drains once.
 */
#include "analysis/plan/bound.h"

#include <math.h>

#include "base/random.h"
#include "sim/pricing/pricing.h"
#include "workloads/training/step/lowering.h"

static const double rounding_margin = 0.995;
static const double adam_bytes = 24; /* reads and writes the fp32 weight and two moments */

typedef struct {
    const Problem *problem;
    const Training *training;
    const Layout *layout;
} Subject;

/* Of one micro-batch. Work that is put off does not hold up the stage before. */
typedef struct {
    double forward_s, backward_s, put_off_s;
    double host_s;
} Passes;

typedef struct {
    Passes layers[MAX_LAYER_PIECES];
    Passes embedding, output;
} Costs;

static void add_passes(Passes *total, Passes more, int times) {
    total->forward_s += times * more.forward_s;
    total->backward_s += times * more.backward_s;
    total->put_off_s += times * more.put_off_s;
    total->host_s += times * more.host_s;
}

static double kernel_s(const Problem *problem, const Kernel *kernel) {
    double least = INFINITY;
    for (int i = 0; i < problem->platform.device_count; i++)
        least = fmin(least,
                     kernel_price(&problem->platform.devices[i], &problem->tuning, kernel).seconds);
    return least;
}

/* Every rank of a group takes in the others' shares of a buffer. The ranks are `stride` apart.
 * Those of one domain can pool their NICs, unless each wants different data. */
static double exchange_s(const Problem *problem, double bytes, int ranks, int stride, bool pooled) {
    const Platform *platform = &problem->platform;
    double together = fmin(ranks, ceil((double)platform->domain_gpus / stride));
    double nic_rate = platform->nic_bytes_per_s * problem->tuning.network_bandwidth *
                      platform->nics_per_node / platform->gpus_per_node;
    double port_rate = platform->scale_up_bytes_per_s * problem->tuning.scale_up_bandwidth +
                       (together < ranks ? nic_rate : 0);
    double inside_s = port_rate > 0 ? bytes * (1 - 1.0 / ranks) / port_rate : 0;
    double across_s = nic_rate > 0 ? bytes * (1 - together / ranks) / nic_rate : 0;
    return fmax(inside_s, pooled ? across_s / together : across_s);
}

static double collective_s(const Subject *subject, const Collective *collective) {
    const Parallel *parallel = &subject->training->parallel;
    int expert_tp = subject->layout->expert_tp, slot = collective->slot;
    int ranks = slot == SLOT_TENSOR    ? parallel->tp
                : slot == SLOT_CONTEXT ? parallel->cp
                : slot == SLOT_EXPERT  ? parallel->ep
                                       : expert_tp;
    return exchange_s(subject->problem, collective->bytes, ranks,
                      slot == SLOT_CONTEXT ? parallel->tp : 1,
                      collective->kind != COLLECTIVE_ALL_TO_ALL);
}

static double block_s(const Subject *subject, const Block *block) {
    double total = 0, hidden_s = 0; /* of the last collective, not yet matched by kernels */
    int beside = 0;
    for (size_t i = 0; block && i < block->ops.count; i++) {
        const Op *op = &block->ops.items[i];
        if (op->kind == OP_COLLECTIVE) {
            total += fmax(hidden_s, 0);
            hidden_s = collective_s(subject, &op->collective);
            beside = op->collective.overlapped_kernels;
            continue;
        }
        double seconds = op->kind == OP_DELAY ? op->delay_s * subject->problem->tuning.host_time
                                              : kernel_s(subject->problem, &op->kernel);
        total += seconds;
        hidden_s -= beside > 0 ? seconds : 0;
        beside -= op->kind == OP_KERNEL;
    }
    return total + fmax(hidden_s, 0);
}

static Passes piece_passes(const Subject *subject, Piece piece) {
    const Block *forward = piece.blocks[PASS_FORWARD], *backward = piece.blocks[PASS_BACKWARD];
    double backward_s = block_s(subject, backward), put_off_s = 0;
    if (subject->training->parallel.schedule >= SCHEDULE_ZERO_BUBBLE) {
        double input_s = block_s(subject, piece.blocks[PASS_INPUT_GRAD]);
        put_off_s =
            fmax(fmin(backward_s - input_s, block_s(subject, piece.blocks[PASS_WEIGHT_GRAD])), 0);
        backward_s = fmin(backward_s, input_s);
    }
    return (Passes){block_s(subject, forward), backward_s, put_off_s,
                    (forward->launches + (backward ? backward->launches : 0)) *
                        subject->training->software.launch_s * subject->problem->tuning.host_time};
}

static void price_pieces(const Subject *subject, Costs *costs) {
    const Training *training = subject->training;
    const Model *model = &training->model;
    const Platform *platform = &subject->problem->platform;
    Arena *scratch = arena_new();
    Setting setting = {.attention = training_attention(training, platform->devices)};
    Lowering lowering = {
        job_for_pieces(scratch, training, subject->layout, platform->domain_gpus, &setting),
        training, subject->layout, &setting};
    costs->embedding = piece_passes(subject, embedding_piece(&lowering, training->micro_batch));
    costs->output = piece_passes(subject, output_piece(&lowering, training->micro_batch));
    Recompute ends[] = {training->recompute, training_layer_recompute(training, model->layers)};
    for (int kind = 0; kind < model->kind_count; kind++)
        for (int i = 0; i < 1 + (ends[0] != ends[1]); i++)
            costs->layers[piece_index(kind, ends[i])] =
                piece_passes(subject, layer_piece(&lowering, kind, ends[i], training->micro_batch));
    arena_free(scratch);
}

static const Costs *costs_of(Bounds *bounds, const Subject *subject) {
    const Training *training = subject->training;
    const int shape[] = {training->parallel.tp,
                         training->parallel.cp,
                         training->parallel.ep,
                         training->micro_batch,
                         subject->layout->expert_tp,
                         training->recompute,
                         subject->layout->micro_batches > 1,
                         training_reduces_every_pass(training),
                         training->precision >= PRECISION_FP8 &&
                             training_gathers_every_pass(training)};
    uint64_t key = random_mix_bytes(0, shape, sizeof shape);
    Costs *costs = map_get(&bounds->costs, key);
    if (!costs) {
        costs = ARENA_NEW(bounds->arena, Costs);
        price_pieces(subject, costs);
        map_put(&bounds->costs, bounds->arena, key, costs);
    }
    return costs;
}

static Passes chunk_passes(const Training *training, const Costs *costs, Chunk chunk) {
    Passes total = chunk.embeds ? costs->embedding : (Passes){0};
    bool is_uniform =
        training->model.kind_count == 1 &&
        training_layer_recompute(training, chunk.layer_count - 1) == training->recompute;
    int stride = is_uniform ? chunk.layer_count : 1;
    for (int i = 0; i < chunk.layer_count; i += stride)
        add_passes(&total,
                   costs->layers[piece_index(training->model.kind_of[chunk.first_layer + i],
                                             training_layer_recompute(training, i))],
                   stride);
    if (chunk.predicts)
        add_passes(&total, costs->output, 1);
    return total;
}

/* A stage starts after one forward pass of the stages before it; and unless work is put off, they
 * each have a backward pass to make after it has ended. */
static double pipeline_s(const Subject *subject, const Costs *costs) {
    const Training *training = subject->training;
    Schedule schedule = training->parallel.schedule;
    double passes = (double)training->global_batch / subject->layout->dp / training->micro_batch;
    double longest = 0, ramp_s = 0;
    if (schedule == SCHEDULE_DUALPIPE)
        passes /= 2;
    for (int stage = 0; stage < training->parallel.pp; stage++) {
        Passes first = chunk_passes(training, costs, layout_chunk(training, stage, 0));
        Passes all = first;
        for (int chunk = 1; chunk < subject->layout->chunks; chunk++)
            add_passes(&all, chunk_passes(training, costs, layout_chunk(training, stage, chunk)),
                       1);
        double busy_s = passes * (all.forward_s + all.backward_s + all.put_off_s);
        longest = fmax(longest, fmax(ramp_s + busy_s, passes * all.host_s));
        if (schedule != SCHEDULE_DUALPIPE)
            ramp_s += first.forward_s + (schedule == SCHEDULE_ZERO_BUBBLE ? 0 : first.backward_s);
    }
    return longest;
}

/* The first micro-batch goes forward through every chunk and the last comes back through them, and
 * in between the last chunk works on the others. */
static double round_trip_s(const Subject *subject, const Costs *costs) {
    const Training *training = subject->training;
    if (training->parallel.schedule == SCHEDULE_DUALPIPE ||
        training->batch_split != BATCH_SPLIT_EVEN)
        return 0;
    Chunk whole = {.layer_count = training->model.layers, .embeds = true, .predicts = true};
    Chunk end = layout_chunk(training, training->parallel.pp - 1, training->parallel.vpp - 1);
    Passes all = chunk_passes(training, costs, whole);
    Passes last = chunk_passes(training, costs, end);
    return all.forward_s + all.backward_s +
           (subject->layout->micro_batches - 1) * (last.forward_s + last.backward_s);
}

static double update_s(const Subject *subject, Held held) {
    double parameters = updated_parameters(subject->training, subject->layout, held);
    if (subject->training->offload != OFFLOAD_NONE)
        return parameters / subject->training->host_optimizer_rate;
    Kernel update = kernel_moving(KERNEL_ELEMENTWISE, parameters * adam_bytes);
    return kernel_s(subject->problem, &update);
}

/* The first stage ends last, and then updates its weights. */
double step_lower_bound_s(Bounds *bounds, const Training *training, const Layout *layout) {
    const Parallel *parallel = &training->parallel;
    Subject subject = {bounds->problem, training, layout};
    Held held = weights_trained(training, weights_of_stage(training, layout, 0));
    int sharers = parallel->zero > 0 ? layout->shard_ranks : layout->dp * parallel->cp;
    int expert_sharers = parallel->zero > 0 ? layout->expert_shard_ranks : layout->expert_dp;
    double byte_s = exchange_s(bounds->problem, held.dense, sharers, parallel->tp, true) +
                    exchange_s(bounds->problem, held.expert, expert_sharers,
                               parallel->ep * layout->expert_tp, true);
    double passes = training->batch_split == BATCH_SPLIT_WEIGHTED ? 1 : layout->micro_batches;
    if (parallel->schedule == SCHEDULE_DUALPIPE) /* each of its two chunks takes half of them */
        passes /= 2;
    double reduce_s = byte_s * training_reduced_bytes(training) *
                      (training_reduces_every_pass(training) ? passes : 1);
    double gather_s = byte_s * precision_bytes(training_storage(training)) *
                      (training_gathers_every_pass(training) ? passes : 1);
    const Costs *costs = costs_of(bounds, &subject);
    double compute_s = fmax(pipeline_s(&subject, costs), round_trip_s(&subject, costs));
    if (!training->software.overlap_grad_reduce && parallel->pp == 1)
        compute_s += reduce_s;
    if (parallel->schedule < SCHEDULE_ZERO_BUBBLE)
        compute_s += update_s(&subject, held);
    return rounding_margin * fmax(compute_s, parallel->zero > 0 ? reduce_s + gather_s : reduce_s);
}
