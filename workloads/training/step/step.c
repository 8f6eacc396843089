/* Each stage's program: its passes in the schedule's order, and the traffic around them. */
#include "workloads/training/step/step.h"

#include <math.h>

#include "base/map.h"
#include "workloads/training/step/lowering.h"

enum {
    STREAM_SHARD = 1,
    STREAM_REPLICA,
    STREAM_LOADER,
    STREAM_SEND, /* one for each lane */
    STREAM_RECEIVE = STREAM_SEND + LANE_COUNT,
    STREAM_BATCH_COPY = STREAM_RECEIVE + LANE_COUNT,
};

/* What one replica takes of the batch. */
typedef struct {
    int micro_batches;
    double sequences; /* in each, on average */
} Share;

/* The pieces of the model for one size of micro-batch: a layer's is made when first needed. */
typedef struct {
    Share share;
    Piece embedding, output;
    Piece layers[MAX_LAYER_PIECES];
} Pieces;

typedef struct {
    Chunk chunk;
    LIST(const Piece *) pieces;
    Buckets buckets;
    int micro_batches;
    int forwards_done, gradients_done;
} HeldChunk;

typedef struct {
    Arena *arena;
    const Lowering *lowering;
    const Training *training;
    Share share;
    Program *program;
    HeldChunk *chunks;
    const Block *sends[LANE_COUNT], *receives[LANE_COUNT];
    const Block *load, *copy_in;
    LIST(int) loads;

    Task pass;         /* what the tasks of the current pass have in common */
    int last;          /* on the main stream */
    LIST(int) awaited; /* by the next task on the main stream */
    LIST(int) users;   /* the last task to use each gathered bucket, in order */
    size_t first_user; /* of those that the next gather may run ahead of */
    const Bucket *unreduced;
    bool unreduced_is_final;
    int last_scatter, last_sum;
} Stage;

static void await(Stage *stage, int task) {
    if (task != NO_TASK)
        *LIST_PUSH(stage->arena, &stage->awaited) = task;
}

static void add_main(Stage *stage, const Block *block, int repeat) {
    if (!block)
        return;
    Task task = stage->pass;
    task.block = block;
    task.repeat = repeat;
    stage->last = program_add(stage->program, task);
    for (size_t i = 0; i < stage->awaited.count; i++)
        program_depend(stage->program, stage->last, stage->awaited.items[i]);
    stage->awaited.count = 0;
    stage->pass.after_sync = false;
}

static int add_beside(Stage *stage, const Block *block, int stream, int after) {
    Task task = {.block = block,
                 .stream = stream,
                 .phase = stage->pass.phase,
                 .micro_batch = stage->pass.micro_batch};
    int added = program_add(stage->program, task);
    program_depend(stage->program, added, after);
    return added;
}

/* Runs of equal layers make one task. */
static void add_pieces(Stage *stage, const HeldChunk *chunk, int first, int count, PassKind kind) {
    const Piece *const *piece =
        chunk->pieces.items + (kind == PASS_FORWARD ? first : first + count - 1);
    ptrdiff_t step = kind == PASS_FORWARD ? 1 : -1;
    for (int done = 0, run = 0; done < count; done += run) {
        for (run = 1; done + run < count && piece[(done + run) * step] == piece[done * step];)
            run++;
        add_main(stage, piece[done * step]->blocks[kind], run);
    }
}

/* Weights that stay for the whole step are all asked for at its start. Those that are freed after
 * each use are gathered only a few buckets ahead. */
static void add_gather(Stage *stage, const Bucket *bucket) {
    if (!bucket->exchange.gather)
        return;
    size_t ahead = (size_t)stage->training->software.prefetch, known = stage->users.count;
    size_t user = known > stage->first_user + ahead ? known - 1 - ahead : stage->first_user;
    int after = training_gathers_every_pass(stage->training) ? stage->users.items[user] : NO_TASK;
    await(stage, add_beside(stage, bucket->exchange.gather, STREAM_SHARD, after));
}

/* A bucket's reduction is issued after the next bucket's gather, which is needed sooner. */
static void reduce_pending(Stage *stage) {
    const Bucket *bucket = stage->unreduced;
    stage->unreduced = NULL;
    if (!bucket)
        return;
    int ready = stage->last;
    if (bucket->exchange.scatter)
        ready = stage->last_scatter =
            add_beside(stage, bucket->exchange.scatter, STREAM_SHARD, ready);
    if (bucket->exchange.sum && stage->unreduced_is_final)
        stage->last_sum = add_beside(stage, bucket->exchange.sum, STREAM_REPLICA, ready);
}

typedef struct {
    bool gathers, reduces, final;
} Duties;

static void add_buckets(Stage *stage, const HeldChunk *chunk, PassKind kind, Duties duties) {
    size_t count = chunk->buckets.count;
    for (size_t i = 0; i < count; i++) {
        const Bucket *bucket = &chunk->buckets.items[kind == PASS_FORWARD ? i : count - 1 - i];
        if (duties.gathers)
            add_gather(stage, bucket);
        reduce_pending(stage);
        add_pieces(stage, chunk, bucket->first, bucket->count, kind);
        if (duties.gathers)
            *LIST_PUSH(stage->arena, &stage->users) = stage->last;
        stage->unreduced = duties.reduces ? bucket : NULL;
        stage->unreduced_is_final = duties.final;
    }
    reduce_pending(stage);
}

static bool gathers_before_use(const Training *training) {
    return training->parallel.zero == 3 || training->software.overlap_param_gather;
}

static Duties duties_of(const Stage *stage, HeldChunk *chunk, PassKind kind) {
    const Training *training = stage->training;
    Duties duties = {.gathers = training_gathers_every_pass(training) && kind != PASS_WEIGHT_GRAD};
    if (kind == PASS_FORWARD && chunk->forwards_done++ == 0)
        duties.gathers = gathers_before_use(training) && training->parallel.zero > 0;
    if (kind == PASS_BACKWARD || kind == PASS_WEIGHT_GRAD) {
        duties.final = ++chunk->gradients_done == chunk->micro_batches;
        duties.reduces = duties.final || training_reduces_every_pass(training);
    }
    return duties;
}

static void add_exposed_reduction(Stage *stage, const HeldChunk *chunk, bool final) {
    for (size_t i = chunk->buckets.count; i-- > 0;) {
        add_main(stage, chunk->buckets.items[i].exchange.scatter, 1);
        add_main(stage, final ? chunk->buckets.items[i].exchange.sum : NULL, 1);
    }
}

/* Workers keep two batches each ahead, so the step starts on batches that the last one loaded, and
 * loads as many for the next. */
static void add_loading(Stage *stage) {
    const DataLoader *loader = &stage->training->data_loader;
    size_t ahead = 2 * (size_t)loader->workers;
    bool copies_ahead = stage->copy_in && loader->pinned_memory && ahead > 0;
    if (stage->load && ahead == 0) {
        add_main(stage, stage->load, 1);
        stage->pass.after_sync = true;
    } else if (stage->load || copies_ahead) {
        if (stage->loads.count >= ahead)
            await(stage, stage->loads.items[stage->loads.count - ahead]);
        int ready = stage->last;
        if (stage->load)
            ready = add_beside(stage, stage->load, STREAM_LOADER, ready);
        if (copies_ahead)
            ready = add_beside(stage, stage->copy_in, STREAM_BATCH_COPY, ready);
        *LIST_PUSH(stage->arena, &stage->loads) = ready;
    }
    if (!copies_ahead)
        add_main(stage, stage->copy_in, 1);
    stage->pass.after_sync |= !loader->pinned_memory;
}

static Lane lane_of(const Stage *stage, Pass pass) {
    bool mirrored = stage->training->parallel.schedule == SCHEDULE_DUALPIPE && pass.chunk == 1;
    return (mirrored ? LANE_MIRRORED_ACTIVATIONS : LANE_ACTIVATIONS) + (pass.kind != PASS_FORWARD);
}

/* The host waits for the GPU in each expert layer's forward pass, so it starts no pass ahead. */
static bool waits_for_token_counts(const Training *training) {
    return training->model.experts > 0 && !training->cuda_graphs &&
           training->software.expert_sync_s > 0;
}

static void start_pass(Stage *stage, Pass pass, const HeldChunk *chunk) {
    bool forward = pass.kind == PASS_FORWARD;
    stage->pass.phase = forward ? PHASE_FORWARD : PHASE_BACKWARD;
    stage->pass.micro_batch = pass.micro_batch;
    stage->pass.pass = 1 + 2 * (uint32_t)pass.micro_batch + !forward;
    stage->pass.after_sync |= waits_for_token_counts(stage->training);
    if (forward && chunk->chunk.embeds)
        add_loading(stage);
    if (forward && chunk->chunk.embeds && training_gathers_every_pass(stage->training)) {
        stage->first_user = stage->users.count; /* nothing is prefetched for the next micro-batch */
        *LIST_PUSH(stage->arena, &stage->users) = stage->last;
    }
    Lane lane = lane_of(stage, pass);
    if (pass.kind != PASS_WEIGHT_GRAD && !(forward ? chunk->chunk.embeds : chunk->chunk.predicts))
        await(stage, add_beside(stage, stage->receives[lane], STREAM_RECEIVE + (int)lane, NO_TASK));
}

static void send_result(Stage *stage, Pass pass, const HeldChunk *chunk) {
    bool forward = pass.kind == PASS_FORWARD;
    if (pass.kind == PASS_WEIGHT_GRAD || (forward ? chunk->chunk.predicts : chunk->chunk.embeds))
        return;
    Lane lane = lane_of(stage, pass);
    int send = add_beside(stage, stage->sends[lane], STREAM_SEND + (int)lane, stage->last);
    for (size_t i = 0; i < stage->awaited.count;
         i++) /* a chunk with no layers passes its input on */
        program_depend(stage->program, send, stage->awaited.items[i]);
    if (!training_overlaps_sends(stage->training)) {
        await(stage, send);
        stage->pass.after_sync = true;
    }
}

static void add_pass(Stage *stage, Pass pass) {
    HeldChunk *chunk = &stage->chunks[pass.chunk];
    Duties duties = duties_of(stage, chunk, pass.kind);
    bool exposed = duties.reduces && !stage->training->software.overlap_grad_reduce;
    duties.reduces &= !exposed;
    start_pass(stage, pass, chunk);
    if (duties.gathers || duties.reduces)
        add_buckets(stage, chunk, pass.kind, duties);
    else if (chunk->pieces.count > 0)
        add_pieces(stage, chunk, 0, (int)chunk->pieces.count, pass.kind);
    send_result(stage, pass, chunk);
    if (exposed && training_reduces_every_pass(stage->training))
        add_exposed_reduction(stage, chunk, duties.final);
}

static void add_update(Stage *stage, int index) {
    const Training *training = stage->training;
    int chunks = stage->lowering->layout->chunks;
    stage->pass = (Task){.phase = PHASE_BACKWARD, .micro_batch = stage->pass.micro_batch};
    await(stage, stage->last_scatter);
    await(stage, stage->last_sum);
    if (!training->software.overlap_grad_reduce && !training_reduces_every_pass(training))
        for (int i = 0; i < chunks; i++)
            add_exposed_reduction(stage, &stage->chunks[i], true);
    add_main(stage, mirror_block(stage->lowering, index), 1);
    stage->pass.phase = PHASE_OPTIMIZER;
    add_main(stage, optimizer_block(stage->lowering, index), 1);
    for (int i = 0; i < chunks && !gathers_before_use(training); i++)
        for (size_t j = 0; j < stage->chunks[i].buckets.count; j++)
            add_main(stage, stage->chunks[i].buckets.items[j].exchange.gather, 1);
}

static HeldChunk hold_chunk(const Lowering *lowering, Pieces *pieces, Chunk chunk, int rank) {
    Arena *arena = lowering->job->arena;
    bool two_way = lowering->training->parallel.schedule == SCHEDULE_DUALPIPE;
    HeldChunk held = {.chunk = chunk, .micro_batches = pieces->share.micro_batches / (1 + two_way)};
    if (chunk.embeds)
        *LIST_PUSH(arena, &held.pieces) = &pieces->embedding;
    for (int i = 0; i < chunk.layer_count; i++) {
        int kind = lowering->training->model.kind_of[chunk.first_layer + i];
        Recompute recompute = training_layer_recompute(lowering->training, i);
        Piece *piece = &pieces->layers[piece_index(kind, recompute)];
        if (!piece->blocks[PASS_FORWARD])
            *piece = layer_piece(lowering, kind, recompute, pieces->share.sequences);
        *LIST_PUSH(arena, &held.pieces) = piece;
    }
    if (chunk.predicts)
        *LIST_PUSH(arena, &held.pieces) = &pieces->output;
    held.buckets = buckets_of(lowering, rank, chunk, held.pieces.items, (int)held.pieces.count);
    return held;
}

/* Each tensor-parallel rank sends its own part of the hidden state. */
static const Block *transfer_block(const Stage *stage, const char *verb, int slot, int lane) {
    const Training *training = stage->training;
    double bytes = stage->share.sequences * training->seq_len *
                   model_stream_width(&training->model) *
                   precision_bytes(training_storage(training)) /
                   (training->parallel.tp * training->parallel.cp);
    const char *name =
        arena_printf(stage->arena, "%s %s", verb, lane % 2 ? "gradients" : "activations");
    Block *block = block_new(stage->lowering->job, name);
    block_add_collective(
        stage->lowering->job, block, CAUSE_PIPELINE_TRANSFER,
        (Collective){.kind = COLLECTIVE_SEND, .slot = slot + lane, .bytes = bytes});
    return block;
}

/* A copy from pageable memory goes through a staging buffer, at about half the rate, and blocks. */
static void make_loading(Stage *stage) {
    enum { TOKEN_AND_LABEL_BYTES = 16, STAGING_SLOWDOWN = 2 };
    const DataLoader *loader = &stage->training->data_loader;
    Job *job = stage->lowering->job;
    if (loader->batch_s > 0) {
        Block *load = block_new(job, "load a batch");
        double batches = stage->share.sequences / stage->training->micro_batch;
        block_add_delay(job, load, CAUSE_DATA_LOADER,
                        loader->batch_s * batches / fmax(1, loader->workers));
        stage->load = load;
    }
    /* Tokens alone are too few to matter, unless the host must wait for their copy. */
    if (!loader->pinned_memory || loader->sample_bytes > 0) {
        double sample = loader->sample_bytes > 0
                            ? loader->sample_bytes
                            : (double)stage->training->seq_len * TOKEN_AND_LABEL_BYTES;
        double slowdown = loader->pinned_memory ? 1 : STAGING_SLOWDOWN;
        Block *copy = block_new(job, "copy a batch");
        block_add_kernel(
            job, copy, CAUSE_DATA_LOADER,
            kernel_moving(KERNEL_HOST_COPY, slowdown * sample * stage->share.sequences));
        stage->copy_in = copy;
    }
}

/* The groups of the stage are like those of `rank`. */
static const Program *stage_program(const Lowering *lowering, Pieces *pieces, int index, int rank) {
    const Training *training = lowering->training;
    Arena *arena = lowering->job->arena;
    Stage stage = {.arena = arena,
                   .lowering = lowering,
                   .training = training,
                   .share = pieces->share,
                   .program = program_new(lowering->job),
                   .chunks = ARENA_ARRAY(arena, HeldChunk, (size_t)lowering->layout->chunks),
                   .pass.after_sync = true,
                   .last = NO_TASK,
                   .last_scatter = NO_TASK,
                   .last_sum = NO_TASK};
    *LIST_PUSH(arena, &stage.users) = NO_TASK;
    for (int i = 0; i < lowering->layout->chunks; i++)
        stage.chunks[i] = hold_chunk(lowering, pieces, layout_chunk(training, index, i), rank);
    int lanes =
        training->parallel.schedule == SCHEDULE_DUALPIPE ? LANE_COUNT : LANE_MIRRORED_ACTIVATIONS;
    for (int lane = 0; lane < lanes && training->parallel.pp > 1; lane++) {
        stage.sends[lane] = transfer_block(&stage, "send", SLOT_SEND, lane);
        stage.receives[lane] = transfer_block(&stage, "receive", SLOT_RECEIVE, lane);
    }
    make_loading(&stage);
    PassList passes = schedule_passes(arena, &training->parallel, index, stage.share.micro_batches);
    for (size_t i = 0; i < passes.count; i++)
        add_pass(&stage, passes.items[i]);
    add_update(&stage, index);
    return stage.program;
}

/* Replicas that meet after every micro-batch must all have as many, so theirs differ in size. */
static Share replica_share(const Lowering *lowering, int sequences, int most_sequences) {
    const Training *training = lowering->training;
    int counted = training_reduces_every_pass(training) ? most_sequences : sequences;
    int micro_batches = (counted + training->micro_batch - 1) / training->micro_batch;
    return (Share){micro_batches, (double)sequences / micro_batches};
}

/* One for each stage. */
static const Program **replica_programs(const Lowering *lowering, Share share) {
    const Training *training = lowering->training;
    const Program **programs =
        ARENA_ARRAY(lowering->job->arena, const Program *, (size_t)training->parallel.pp);
    Pieces pieces = {.share = share,
                     .embedding = embedding_piece(lowering, share.sequences),
                     .output = output_piece(lowering, share.sequences)};
    for (int stage = 0; stage < training->parallel.pp; stage++)
        programs[stage] = stage_program(lowering, &pieces, stage,
                                        layout_rank(training, lowering->layout, 0, 0, 0, stage));
    return programs;
}

static void give_programs(const Lowering *lowering, int replica, const Program *const *programs) {
    const Parallel *p = &lowering->training->parallel;
    for (int stage = 0; stage < p->pp; stage++)
        for (int place = 0; place < p->tp * p->cp; place++) {
            int rank = layout_rank(lowering->training, lowering->layout, place % p->tp,
                                   place / p->tp, replica, stage);
            lowering->job->programs[rank] = programs[stage];
            lowering->job->stages[rank] = stage;
        }
}

/* Returns the number of distinct shares. */
static size_t assign_programs(const Lowering *lowering) {
    const Layout *layout = lowering->layout;
    const int *given = lowering->setting->replica_sequences;
    int even = layout->global_batch / layout->dp, most = even;
    for (int replica = 0; given && replica < layout->dp; replica++)
        most = given[replica] > most ? given[replica] : most;
    Map by_sequences = {0};
    for (int replica = 0; replica < layout->dp; replica++) {
        int sequences = given ? given[replica] : even;
        const Program **programs = map_get(&by_sequences, (uint64_t)sequences);
        if (!programs) {
            programs = replica_programs(lowering, replica_share(lowering, sequences, most));
            map_put(&by_sequences, lowering->job->arena, (uint64_t)sequences, (void *)programs);
        }
        give_programs(lowering, replica, programs);
    }
    return by_sequences.count;
}

/* Products take time in proportion to a sequence's length, and attention to its square. */
static double length_jitter(const Training *training) {
    ForwardFlops flops = model_flops_per_token(&training->model, training->seq_len);
    double attention_share = 3 * flops.attention / training_flops_per_token(training);
    return training->seq_len_spread * (1 + attention_share) / sqrt(training->micro_batch);
}

Job *training_step(Arena *arena, const Training *training, const Layout *layout,
                   const Setting *setting) {
    Job *job = job_new(arena, training->model.name, layout->gpus, SLOT_COUNT);
    Lowering lowering = {job, training, layout, setting};
    bind_groups(&lowering);
    size_t shares = assign_programs(&lowering);
    job->lockstep_slot = training->parallel.tp > 1 ? SLOT_TENSOR : -1;
    if (training->parallel.cp > 1 || training_experts_join_replicas(training))
        job->wide_lockstep_slot = SLOT_LAYER;
    job->symmetric = training->parallel.pp == 1 && shares == 1;
    job->launch_s = training->software.launch_s;
    job->overlap_slowdown = training->software.overlap_slowdown;
    job->paired_nics = training->software.paired_nics;
    job->jitter = length_jitter(training);
    return job;
}
