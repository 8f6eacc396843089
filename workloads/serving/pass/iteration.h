/* One pass of a batch through one pipeline stage, as a program. */
#pragma once

#include "sim/graph/graph.h"
#include "workloads/serving/workload.h"

enum { SLOT_STAGE, SLOT_TENSOR, SLOT_EXPERT, SERVING_SLOT_COUNT };

/* Sums over the requests of a batch. */
typedef struct {
    double prompts; /* those being prefilled */
    double prompt_tokens;
    double prompt_scores; /* query-key pairs of one head */
    double first_tokens;  /* prompts that end in this pass */
    double decoders;
    double context_tokens;
    double window_tokens; /* the same as sliding layers see it */
    double loaded_bytes;  /* of cache, from the host to the GPUs of one tensor rank */
    int iterations;       /* above 1 for a run of decode iterations at its mean context */
} Batch;

/* Consecutive layers of a model, sorted by kind. */
typedef struct {
    const Model *model;
    const Layer *layers[MAX_LAYER_KINDS];
    int kinds[MAX_LAYER_KINDS]; /* as the model numbers them */
    int counts[MAX_LAYER_KINDS];
    int kind_count;
} LayerStack;

/* The links under a pool's stages, as far as they decide which kernels the engine takes. */
typedef struct {
    int expert_domains; /* NVLink domains that a stage spans, at the most */
    bool spans_nodes;   /* a stage is wider than a node */
    /* Between the GPUs of a tensor-parallel group; 0 where they cannot read each other's memory. */
    double peer_bytes_per_s;
    double barrier_s;
} StageLinks;

/* What all the replicas of a pool have in common at one stage. */
typedef struct {
    const ServingWorkload *workload;
    ServingLayout layout;
    const Device *device;
    StageLinks links;
    Precision wide; /* of all but the layers' products */
    LayerStack layers;
    LayerStack draft; /* empty but on the last stage of a speculating replica */
    bool first, last;
} StagePlan;

StagePlan stage_plan(Arena *arena, const ServingWorkload *workload, ServingLayout layout,
                     const Device *device, StageLinks links, int stage);

/* What one stage of one replica refills for every batch. */
typedef struct {
    Job *job;
    Program *program;
    LIST(Block *) blocks;
    size_t blocks_used;
    int tasks;
    uint32_t passes;
    double launches; /* of the layers in the present program */
} StageProgram;

/* A layer of one kind, for one batch. */
typedef struct {
    Block *block;
    int parts; /* of the batch, that each run the block; 0 until it is lowered */
} LoweredLayer;

/* A batch's layers, by the model's kinds. They are the same at every stage, so the first stage that
 * has a kind lowers it for all. Empty when zeroed; a batch starts it afresh at stage 0. */
typedef struct {
    LoweredLayer kinds[MAX_LAYER_KINDS];
} BatchLayers;

const Program *stage_lower(const StagePlan *plan, const Batch *batch, BatchLayers *layers,
                           StageProgram *out);

/* With these shares of its prompts and of its decoders. */
Batch batch_part(const Batch *batch, double prompts, double decoders);
/* A batch with any prompt in it counts as prefill. */
Phase batch_phase(const Batch *batch);
/* What each GPU of a stage sends to the next one. */
double stage_output_bytes(const StagePlan *plan, const Batch *batch);
