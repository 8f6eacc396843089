/* A software profile: what a training stack fuses and overlaps, and how near to the device's best
 * it comes. Each member is a key of workload.software. */
#pragma once

#include "sim/graph/graph.h"

#define DEFAULT_TRAINING_SOFTWARE "megatron-core"

typedef enum {
    FUSION_NONE,    /* one kernel for each operator, as eager PyTorch runs a model */
    FUSION_PARTIAL, /* hand-fused norms, softmax and activations */
    FUSION_FULL,    /* Transformer Engine or a compiler: also the loss and gradient accumulation */
} Fusion;

/* When a weight gradient's product also adds it to those before. FUSION_FULL always does. */
typedef enum { FUSE_NEVER, FUSE_WITH_SEQUENCE_PARALLEL, FUSE_ALWAYS } FuseAccumulation;

typedef enum {
    GRADIENTS_FP32,
    GRADIENTS_TF32,
    GRADIENTS_FP16,
    GRADIENTS_BF16,
    GRADIENTS_AUTO, /* as Megatron-LM has them: fp16 beside fp16 weights, else fp32 */
} GradientPrecision;

typedef enum { WIRE_AS_HELD, WIRE_FP32, WIRE_FP16, WIRE_BF16 } WirePrecision;

/* When ZeRO 2 and 3 gather and reduce once a step, and so hold whole weights and gradients. */
typedef enum { KEEP_NEVER, KEEP_IN_PIPELINE, KEEP_ALWAYS } KeepGathered;

enum { MAX_PREFETCH = 8 };

typedef struct {
    const char *name, *basis;

    /* Defaults for the workload's keys of the same names. */
    int zero;
    Attention attention;
    bool cuda_graphs;

    int flash_attention; /* the newest FlashAttention in the stack */
    Fusion fusion;
    FuseAccumulation fuse_accumulation;
    bool dropout;
    bool selective_pointwise, selective_products;
    GradientPrecision grad_precision;
    WirePrecision reduce_precision;
    bool autocast;

    double bucket_bytes; /* key bucket_size; 0 for one bucket */
    double bucket_bytes_per_rank;
    double sharded_bucket_bytes;     /* key sharded_bucket_size; 0 for a whole layer */
    double sharded_host_bytes_per_s; /* key sharded_host_rate; 0 when it takes no time */
    bool all_reduce_buckets;
    int gradient_copies;
    bool paired_nics;
    bool overlap_grad_reduce;
    bool overlap_param_gather;
    int prefetch; /* layers gathered ahead under ZeRO 3 */
    bool overlap_pipeline, overlap_plain_1f1b;
    bool overlap_tp_backward;
    double overlap_tp; /* the share of tensor-parallel traffic that runs beside its product */
    bool overlap_experts;
    bool dispatch_by_node;
    bool dispatch_by_gather;
    KeepGathered keep_gathered;
    Algorithm all_reduce_algorithm; /* of the gradients */

    double gemm_efficiency;
    double fp8_efficiency;
    double attention_efficiency;
    double pointwise_traffic, optimizer_traffic;
    double overlap_slowdown;
    double launch_s;
    double expert_launch_s;
    double routing_s;
    double expert_sync_s;
    double step_overhead_s;
} TrainingSoftware;

extern const Schema training_software_schema;

/* From a preset's name, a file or an object; megatron-core when the source is absent. */
bool training_software_parse(Arena *arena, Source source, TrainingSoftware *out, Error *err);
