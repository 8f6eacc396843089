/* A training workload as its user wrote it, with the defaults filled in. Each member is a key of
 * the file, under its own name unless a comment gives another. */
#pragma once

#include "workloads/model/model.h"
#include "workloads/training/software.h"

typedef enum { SCHEDULE_GPIPE, SCHEDULE_1F1B, SCHEDULE_ZERO_BUBBLE, SCHEDULE_DUALPIPE } Schedule;
/* What a backward pass computes again, so that the forward pass need not keep it. Names and rules
 * are those of Megatron-LM: megatron/core/transformer/transformer_config.py, and recompute.py. */
typedef enum { RECOMPUTE_NONE, RECOMPUTE_SELECTIVE, RECOMPUTE_FULL } Recompute;
typedef enum { RECOMPUTE_UNIFORM, RECOMPUTE_BLOCK } RecomputeMethod;
typedef enum { OFFLOAD_NONE, OFFLOAD_OPTIMIZER, OFFLOAD_ALL } Offload;
typedef enum { OPTIMIZER_ADAM, OPTIMIZER_MUON } Optimizer;
typedef enum { LORA_ALL, LORA_ATTENTION } LoraTargets;
typedef enum { BATCH_SPLIT_EVEN, BATCH_SPLIT_WEIGHTED } BatchSplit;
/* From the dimension whose ranks are neighbours to the one whose ranks are furthest apart. */
typedef enum {
    ORDER_TP_CP_DP_PP,
    ORDER_TP_CP_PP_DP,
    ORDER_TP_PP_CP_DP,
    ORDER_TP_DP_CP_PP,
} RankOrder;

extern const char *const schedule_names[], *const rank_order_names[], *const offload_names[];
extern const char *const recompute_names[], *const recompute_method_names[], *const module_names[];

typedef struct {
    int tp, pp, vpp, cp, ep;
    int expert_tp; /* 0 leaves the choice to training_layout */
    int zero;
    int shard_group;
    bool sequence_parallel;
    Schedule schedule;
    RankOrder order;
    int first_stage_layers, last_stage_layers; /* -1 when left out */
} Parallel;

typedef struct {
    double batch_s; /* key batch_time: one worker's time for one micro-batch */
    int workers;
    bool pinned_memory;
    double sample_bytes; /* key sample_size */
} DataLoader;

typedef struct {
    int rank; /* 0 when all the weights are trained */
    LoraTargets targets;
    bool quantized;
} Lora;

typedef struct {
    Source source; /* for messages */
    const char *kind;
    Source model_source, software_source, modules_source;
    Model model;
    TrainingSoftware software;
    int seq_len;
    int global_batch; /* 0 when left out: the Layout has the one in force */
    int micro_batch;
    int precision_choice; /* key precision */
    Precision precision;
    Optimizer optimizer;
    Lora lora;
    int mtp_layers;
    Parallel parallel;
    Recompute recompute;
    Modules recompute_modules; /* as given: training_selective_modules has those in force */
    RecomputeMethod recompute_method;
    int recompute_num_layers;
    Attention attention;
    bool cuda_graphs;
    Offload offload;
    double host_optimizer_rate; /* parameters a second that one rank's CPU cores update */
    BatchSplit batch_split;
    DataLoader data_loader;
    double expert_imbalance; /* 0 when left out: training_busiest_load has the one in force */
    double seq_len_spread;   /* relative standard deviation of the sequences' lengths */
    double scenario_spread;  /* no key: the scenario's sequence_spread, which callers fill in */
    double train_tokens;     /* 0 when left out */
} Training;

extern const Schema training_schema;

/* Checks all that does not depend on the GPUs. */
bool training_parse(Arena *arena, Source source, Training *out, Error *err);

/* Cannot run when the device lacks the precision or the attention kernel. */
bool training_check_device(const Training *training, const Device *device, Error *err);

/* The kernel that the workload's `attention` stands for on a device; never ATTENTION_FLASH. */
Attention training_attention(const Training *training, const Device *device);

/* What selective recomputation repeats: the workload's modules, or else its stack's. */
Modules training_selective_modules(const Training *training);
/* How a chunk's layer is recomputed, counting from the chunk's first. */
Recompute training_layer_recompute(const Training *training, int layer_in_chunk);
/* Takes away what narrows full recomputation to some layers, or to groups of them. */
void training_recompute_each_layer(Training *training);

/* The ranks that share the residual stream. */
static inline int training_sequence_ranks(const Training *training) {
    return training->parallel.sequence_parallel ? training->parallel.tp : 1;
}

/* The precision of weights and activations, which stay in 16 bits around narrower products. */
Precision training_storage(const Training *training);
/* Of one gradient as it is held, and as it is sent. */
double training_gradient_bytes(const Training *training);
double training_reduced_bytes(const Training *training);

/* The busiest rank's routed tokens over the mean: `expert_imbalance`, or that of a learned router,
 * but no more than routing can give one rank. */
double training_busiest_load(const Training *training);

/* Whether an expert layer has traffic between tensor-parallel groups. */
bool training_experts_join_replicas(const Training *training);

/* In standard deviations above the mean. */
double expected_largest_deviation(double draws);

/* Gradients are reduced and scattered after every micro-batch; weights are gathered for every
 * pass. Otherwise each happens once a step. */
bool training_reduces_every_pass(const Training *training);
bool training_gathers_every_pass(const Training *training);

/* Under ZeRO, gradients are all-reduced where they could be reduced and scattered. */
bool training_all_reduces_shards(const Training *training);
/* A stage goes on computing while its output is sent. */
bool training_overlaps_sends(const Training *training);

/* Forward and backward, without recomputation and with half the square for causal attention.
 * Frozen weights have no gradient, and their adapters' few FLOPs are not counted. */
double training_flops_per_token(const Training *training);
