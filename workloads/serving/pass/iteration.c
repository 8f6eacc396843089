#include "workloads/serving/pass/iteration.h"

#include <math.h>

#include "workloads/serving/pass/experts.h"

/* Of a layer in piecewise graphs: the write to the cache, attention, and the graph after them. */
enum { PIECEWISE_LAUNCHES = 3 };

static LayerStack stack_of(Arena *arena, const Model *model, ServingLayout layout, int first,
                           int end) {
    LayerStack stack = {.model = model};
    int *counts[MAX_LAYER_KINDS] = {0};
    for (int i = first; i < end; i++) {
        int kind = model->kind_of[i];
        if (!counts[kind]) {
            Layer *layer = ARENA_NEW(arena, Layer);
            layout_build_layer(layout, model, kind, layer);
            stack.layers[stack.kind_count] = layer;
            stack.kinds[stack.kind_count] = kind;
            counts[kind] = &stack.counts[stack.kind_count++];
        }
        ++*counts[kind];
    }
    return stack;
}

StagePlan stage_plan(Arena *arena, const ServingWorkload *workload, ServingLayout layout,
                     const Device *device, StageLinks links, int stage) {
    const Model *model = &workload->model;
    StagePlan plan = {.workload = workload,
                      .layout = layout,
                      .device = device,
                      .links = links,
                      .wide = serving_wide_precision(workload),
                      .layers =
                          stack_of(arena, model, layout, layout_first_layer(layout, model, stage),
                                   layout_first_layer(layout, model, stage + 1)),
                      .first = stage == 0,
                      .last = stage == layout.pp - 1};

    const Speculation *speculation = &workload->speculative;
    if (plan.last && speculation->draft_tokens > 0)
        plan.draft = stack_of(arena, &speculation->draft, layout, 0, speculation->draft.layers);
    return plan;
}

static void add_activation(const Pass *pass, double elements) {
    if (!pass->software->fused && pass->model->gated_mlp)
        pass_add_moving(pass, KERNEL_ELEMENTWISE, 2 * elements);
    pass_add_moving(pass, KERNEL_ELEMENTWISE, (pass->model->gated_mlp ? 3 : 2) * elements);
}

/* A fused norm takes in the residual sum before it, if there is one. Unfused, that sum is a kernel
 * of its own, and RMSNorm is several passes in fp32. */
static void add_norm(const Pass *pass, double elements, bool after_residual) {
    bool fused = pass->software->fused;
    if (!fused && after_residual)
        pass_add_moving(pass, KERNEL_ELEMENTWISE, 3 * elements);
    double passes = fused ? 2 + 2 * after_residual : pass->model->norm == NORM_RMS ? 12 : 2;
    pass_add_moving(pass, KERNEL_NORM, passes * elements);
}

/* A layer's last residual goes with the first norm of the next. */
static void add_residual(const Pass *pass, const Layer *layer, const Operator *op) {
    if (layer->tp > 1)
        pass_add_all_reduce(pass, pass->tokens * op->width * pass->element);
    if (op + 1 < layer->end && op[1].kind != OPERATOR_NORM)
        pass_add_moving(pass, KERNEL_ELEMENTWISE, 3 * pass->tokens * op->width);
}

static AttentionShape attention_shape(const Operator *op, double sequences, double queries,
                                      double keys) {
    AttentionShape shape = op->shape;
    shape.sequences = sequences;
    shape.queries = queries;
    shape.keys = keys;
    return shape;
}

static void add_eager_attention(const Pass *pass, const AttentionShape *shape) {
    double batch = shape->sequences * shape->heads;
    double keys = 8 * ceil(shape->keys / 8);
    Precision wide = pass->plan->wide;
    pass_add_kernel(pass, kernel_gemm(wide, shape->queries, keys, shape->head_dim, batch));
    pass_add_moving(pass, KERNEL_ELEMENTWISE, 2 * batch * shape->queries * keys);
    pass_add_moving(pass, KERNEL_NORM, 2 * batch * shape->queries * keys);
    pass_add_kernel(pass, kernel_gemm(wide, shape->queries, shape->value_dim, keys, batch));
}

/* Prompts of many lengths become equal ones with as many tokens and scores. */
static TokenSpan prompt_span(const Pass *pass) {
    const Batch *share = &pass->share;
    double queries = share->prompt_tokens / share->prompts;
    double keys =
        share->prompt_scores / share->prompt_tokens + (pass->model->encoder_only ? 0 : queries / 2);
    return (TokenSpan){.sequences = share->prompts, .queries = queries, .keys = keys};
}

static void add_span(const Pass *pass, const Operator *op, TokenSpan span) {
    span.precision = pass->plan->wide;
    span.cache_precision = pass->plan->workload->kv_precision;
    span.attention = pass->plan->workload->settings.attention;
    OperatorWork work;
    operator_work(op, &span, &work);
    for (int i = 0; i < work.kernel_count; i++)
        pass_add_kernel(pass, work.kernels[i]);
}

static void add_own_work(const Pass *pass, const Operator *op) {
    const Batch *share = &pass->share;
    if (share->prompts > 0)
        add_span(pass, op, prompt_span(pass));
    if (share->decoders > 0)
        add_span(pass, op,
                 (TokenSpan){.sequences = share->decoders,
                             .queries = pass->queries,
                             .keys = share->context_tokens / share->decoders,
                             .decoding = true});
}

static void add_prefill_attention(const Pass *pass, const Operator *op) {
    const EngineSettings *settings = &pass->plan->workload->settings;
    bool encoder = pass->model->encoder_only;
    TokenSpan span = prompt_span(pass);
    AttentionShape shape = attention_shape(op, span.sequences, span.queries, span.keys);
    if (settings->attention == ATTENTION_EAGER) {
        add_eager_attention(pass, &shape);
        return;
    }
    Kernel kernel = kernel_attention(pass->plan->wide, settings->attention, &shape, false);
    kernel.paged = settings->kv_cache == CACHE_PAGED && !encoder;
    pass_add_kernel(pass, kernel);
}

static void add_decode_attention(const Pass *pass, const Operator *op) {
    const ServingWorkload *workload = pass->plan->workload;
    const Batch *share = &pass->share;
    double keys = op->shape.window > 0 ? share->window_tokens : share->context_tokens;
    AttentionShape shape =
        attention_shape(op, share->decoders, pass->queries, keys / share->decoders);
    shape.window = 0; /* `keys` has it already */
    double cached = keys * op->cached;
    if (!pass->software->fused) /* appending a token copies the whole cache */
        pass_add_moving(pass, KERNEL_ELEMENTWISE, 2 * cached);
    if (workload->settings.attention == ATTENTION_EAGER) {
        add_eager_attention(pass, &shape);
        return;
    }
    shape.head_dim = op->cached_head_dim;
    shape.value_dim = op->cached_value_dim;
    Kernel kernel = kernel_attention_decode(pass->plan->wide, &shape);
    kernel.attention = workload->settings.attention;
    kernel.bytes = cached * precision_bytes(workload->kv_precision) +
                   pass->element * 2 * kernel.batch * kernel.m * kernel.k;
    pass_add_kernel(pass, kernel);
}

/* Latent attention norms its two latents, and joins the rotary part to each head. A decoder takes
 * its heads' results out of the latent space in a product apart from that which took its queries
 * in, whose weights are counted already. */
static void add_latent_steps(const Pass *pass, const Operator *op) {
    const AttentionShape *shape = &op->shape;
    pass_add_moving(pass, KERNEL_NORM, 2 * pass->tokens * op->cached);
    pass_add_moving(pass, KERNEL_NORM, 2 * pass->tokens * pass->model->q_lora_rank);
    pass_add_moving(pass, KERNEL_ELEMENTWISE, 2 * pass->tokens * shape->heads * shape->head_dim);
    if (pass->share.decoders > 0)
        pass_add_moving(pass, KERNEL_ELEMENTWISE,
                        pass->share.decoders * shape->heads *
                            (op->cached_head_dim + op->cached_value_dim));
}

static void add_attention(const Pass *pass, const Operator *op) {
    if (!pass->model->encoder_only) /* rotary positions and the write to the cache */
        pass_add_moving(pass, KERNEL_ELEMENTWISE, 2 * pass->tokens * op->width);
    if (op->cached_head_dim != op->shape.head_dim)
        add_latent_steps(pass, op);
    if (pass->share.prompts > 0)
        add_prefill_attention(pass, op);
    if (pass->share.decoders > 0)
        add_decode_attention(pass, op);
}

static void add_layer(const Pass *pass, const Layer *layer) {
    ExpertLoad experts = layer->parameters[PART_EXPERT] > 0 ? experts_load(pass) : (ExpertLoad){0};
    for (const Operator *op = layer->operators; op < layer->end; op++) {
        bool routed = op->part == PART_EXPERT;
        double elements = (routed ? experts.tokens : pass->tokens) * op->width;
        switch (op->kind) {
        case OPERATOR_PRODUCT:
            pass_add_product(pass, op, routed ? experts.tokens / experts.active : pass->tokens,
                             routed ? experts.active : 1);
            break;
        case OPERATOR_ATTENTION:
            add_attention(pass, op);
            break;
        case OPERATOR_OWN:
            add_own_work(pass, op);
            break;
        case OPERATOR_NORM:
            add_norm(pass, elements, op == layer->operators || op[-1].edge == EDGE_EXIT);
            break;
        case OPERATOR_HEAD_NORM:
            for (int parts = pass_kernels_of(pass, op), part = 0; part < parts; part++)
                add_norm(pass, elements / parts, false);
            break;
        case OPERATOR_ACTIVATION:
            add_activation(pass, elements);
            break;
        case OPERATOR_RESIDUAL:
            if (op->edge == EDGE_EXIT)
                add_residual(pass, layer, op);
            break;
        case OPERATOR_ROUTING:
            pass_add_moving(pass, KERNEL_NORM, 2 * elements);
            break;
        case OPERATOR_DISPATCH:
        case OPERATOR_COMBINE:
            experts_add_exchange(pass, op, experts);
            break;
        default: /* rotary positions go with the write to the cache */
            break;
        }
    }

    pass->block->launches += pass->software->extra_launches;
    if (pass->halved)
        experts_overlap(pass);
    if (pass_is_piecewise(pass))
        pass->block->launches = PIECEWISE_LAUNCHES;
}

/* The logits of `rows` tokens, gathered and sampled. */
static void add_head(const Pass *pass, double rows) {
    int tp = pass->plan->layout.tp;
    double logits = rows * pass->model->vocab, hidden = pass->model->hidden;
    pass_add_moving(pass, KERNEL_NORM, 2 * rows * hidden);
    pass_add_logits(pass, rows);
    if (tp > 1)
        pass_add_collective(pass, CAUSE_TENSOR_PARALLEL, COLLECTIVE_ALL_GATHER, SLOT_TENSOR,
                            2 * logits);
    pass_add_moving(pass, KERNEL_NORM, 4 * logits);
}

static void open_block(Pass *pass) {
    StageProgram *out = pass->out;
    if (out->blocks_used == out->blocks.count)
        *LIST_PUSH(out->job->arena, &out->blocks) = block_new(out->job, "iteration");
    pass->block = out->blocks.items[out->blocks_used++];
    block_clear(pass->block);
}

static void close_block(Pass *pass, int times) {
    if (pass->graphed)
        pass->block->launches = 0;
    Task task = pass->task;
    task.block = pass->block;
    task.repeat *= times;
    task.after_sync = pass->out->tasks++ == 0;
    program_add(pass->out->program, task);
}

/* Into the open block. Returns the parts of the batch. */
static int lower_layer(const Pass *pass, const Layer *layer) {
    Pass part = *pass;
    int parts = layer->parameters[PART_EXPERT] > 0 && experts_halve(&part) ? 2 : 1;
    add_layer(&part, layer);
    return parts;
}

/* The same, or opens the block that an earlier stage filled. */
static int open_shared_layer(Pass *pass, const Layer *layer, LoweredLayer *lowered) {
    if (!lowered->block)
        lowered->block = block_new(pass->out->job, "iteration");
    pass->block = lowered->block;
    if (lowered->parts == 0) {
        block_clear(pass->block);
        lowered->parts = lower_layer(pass, layer);
    }
    return lowered->parts;
}

/* Leaves the block of the head open. `shared` is NULL for a draft, which one stage runs. */
static void add_stack(Pass *pass, const LayerStack *stack, BatchLayers *shared, double logit_rows,
                      int times) {
    pass->model = stack->model;
    for (int i = 0; i < stack->kind_count; i++) {
        const Layer *layer = stack->layers[i];
        if (!shared)
            open_block(pass);
        int parts = shared ? open_shared_layer(pass, layer, &shared->kinds[stack->kinds[i]])
                           : lower_layer(pass, layer);
        int repeat = times * parts * stack->counts[i];
        close_block(pass, repeat);
        pass->out->launches += pass->block->launches * repeat * pass->task.repeat;
    }
    open_block(pass);
    if (pass->plan->last && logit_rows > 0 && !pass->model->encoder_only)
        add_head(pass, logit_rows);
}

Batch batch_part(const Batch *batch, double prompts, double decoders) {
    return (Batch){.prompts = batch->prompts * prompts,
                   .prompt_tokens = batch->prompt_tokens * prompts,
                   .prompt_scores = batch->prompt_scores * prompts,
                   .first_tokens = batch->first_tokens * prompts,
                   .loaded_bytes = batch->loaded_bytes * prompts,
                   .decoders = batch->decoders * decoders,
                   .context_tokens = batch->context_tokens * decoders,
                   .window_tokens = batch->window_tokens * decoders};
}

/* A request belongs to one attention group, so the busiest has a whole number of them, or as much
 * of them as its limit on tokens lets in. */
static Batch group_share(const StagePlan *plan, const Batch *batch) {
    const EngineSettings *settings = &plan->workload->settings;
    int groups = layout_attention_groups(plan->layout);
    if (groups == 1)
        return *batch;
    double prompts = batch->prompts > 0 ? ceil(batch->prompts / groups) / batch->prompts : 0;
    double decoders = batch->decoders > 0 ? ceil(batch->decoders / groups) / batch->decoders : 0;
    if (batch->prompts > groups && settings->batching == BATCHING_IN_FLIGHT)
        prompts =
            fmin(prompts, fmax(settings->max_batch_tokens / batch->prompt_tokens, 1.0 / groups));
    return batch_part(batch, prompts, decoders);
}

static void count_tokens(Pass *pass, const Batch *batch, int queries) {
    pass->queries = queries;
    pass->tokens = pass->share.prompt_tokens + pass->share.decoders * queries;
    pass->all_tokens = batch->prompt_tokens + batch->decoders * queries;
}

/* The draft reads each prompt once, beside its first token, and then runs on alone. */
static void add_drafting(Pass *pass, const Batch *batch) {
    int steps = pass->plan->workload->speculative.draft_tokens;
    count_tokens(pass, batch, 1);
    if (batch->prompts > 0) {
        add_stack(pass, &pass->plan->draft, NULL, pass->share.decoders, 1);
        close_block(pass, 1);
        steps--;
    }
    pass->share.prompts = pass->share.prompt_tokens = 0;
    count_tokens(pass, &(Batch){.decoders = batch->decoders}, 1);
    if (batch->decoders > 0 && steps > 0) {
        add_stack(pass, &pass->plan->draft, NULL, pass->share.decoders, steps);
        close_block(pass, steps);
    }
}

/* The host reads the sampled tokens and prepares the next batch. */
static void add_scheduler(const Pass *pass) {
    const ServingSoftware *software = pass->software;
    double seconds = pass->graphed ? software->launch_s : 0;
    if (pass->plan->last)
        seconds += software->iteration_s +
                   software->sequence_s * (pass->share.prompts + pass->share.decoders);
    block_add_delay(pass->out->job, pass->block, CAUSE_HOST, seconds);
}

Phase batch_phase(const Batch *batch) {
    return batch->prompts > 0 ? PHASE_PREFILL : PHASE_DECODE;
}

const Program *stage_lower(const StagePlan *plan, const Batch *batch, BatchLayers *layers,
                           StageProgram *out) {
    const ServingWorkload *workload = plan->workload;
    Pass pass = {
        .plan = plan,
        .software = &workload->software,
        .element = precision_bytes(plan->wide),
        .out = out,
        .share = group_share(plan, batch),
        .free_share = 1,
        .task = {.repeat = batch->iterations, .phase = batch_phase(batch), .pass = ++out->passes},
        .graphed = workload->settings.cuda_graphs &&
                   (batch->prompts == 0 || workload->model.encoder_only)};
    program_clear(out->program);
    out->blocks_used = 0;
    out->tasks = 0;
    out->launches = 0;
    for (int kind = 0; plan->first && kind < workload->model.kind_count; kind++)
        layers->kinds[kind].parts = 0;
    count_tokens(&pass, batch, 1 + workload->speculative.draft_tokens);
    if (batch->loaded_bytes > 0) {
        open_block(&pass);
        pass_add_kernel(&pass, kernel_moving(KERNEL_HOST_COPY, pass.share.loaded_bytes));
        close_block(&pass, 1);
    }
    add_stack(&pass, &plan->layers, layers,
              pass.share.first_tokens + pass.share.decoders * pass.queries, 1);
    add_scheduler(&pass);
    close_block(&pass, 1);
    if (plan->draft.kind_count > 0)
        add_drafting(&pass, batch);
    return out->program;
}

double stage_output_bytes(const StagePlan *plan, const Batch *batch) {
    double tokens =
        batch->prompt_tokens + batch->decoders * (1 + plan->workload->speculative.draft_tokens);
    return tokens * model_stream_width(&plan->workload->model) * precision_bytes(plan->wide) /
           layout_stage_gpus(plan->layout);
}
