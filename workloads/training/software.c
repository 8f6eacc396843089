#include "workloads/training/software.h"

#include "base/json/presets.h"

static const char *const fusion_names[] = {"none", "partial", "full", NULL};
static const char *const keep_names[] = {"never", "pipeline", "always", NULL};
static const char *const fuse_names[] = {"never", "sequence-parallel", "always", NULL};
static const char *const gradient_names[] = {"fp32", "tf32", "fp16", "bf16", "auto", NULL};
static const char *const wire_names[] = {"same", "fp32", "fp16", "bf16", NULL};

static const Field software_fields[] = {
    {FIELD(TrainingSoftware, name, TEXT), .fallback = "custom",
     .help = "what reports call the stack"},
    {FIELD(TrainingSoftware, basis, TEXT),
     .fallback = "as its file gives them, and assumed where it does not",
     .help = "where its efficiencies and times come from, as the assumptions tell it"},
    {FIELD(TrainingSoftware, zero, INTEGER), .fallback = "0", .max = 3,
     .help = "the ZeRO stage of a workload that names none"},
    {FIELD(TrainingSoftware, attention, CHOICE), .fallback = "flash", .choices = attention_names,
     .help = "the attention kernel of a workload that names none"},
    {FIELD(TrainingSoftware, cuda_graphs, FLAG), .fallback = "false",
     .help = "whether a workload that does not say uses CUDA graphs"},
    {FIELD(TrainingSoftware, flash_attention, INTEGER), .fallback = "3", .min = 2, .max = 3,
     .help = "the newest FlashAttention in the stack, which `flash` does not go beyond"},
    {FIELD(TrainingSoftware, fusion, CHOICE), .fallback = "partial", .choices = fusion_names,
     .help = "none: a kernel for each operator; partial: fused norms, softmax and activations; "
             "full: also the loss and gradient accumulation"},
    {FIELD(TrainingSoftware, fuse_accumulation, CHOICE), .fallback = "never", .choices = fuse_names,
     .help = "short of full fusion, when a weight gradient's product also adds it to those before"},
    {FIELD(TrainingSoftware, dropout, FLAG), .fallback = "false",
     .help = "dropout on attention scores and residuals"},
    {FIELD(TrainingSoftware, selective_pointwise, FLAG), .fallback = "false",
     .help = "selective recomputation repeats norms, activations and latent projections, as "
             "PyTorch's does; otherwise it repeats attention's core, as Megatron-LM's does"},
    {FIELD(TrainingSoftware, selective_products, FLAG), .fallback = "false",
     .help = "selective recomputation repeats those and every other product, as torchtitan's does"},
    {FIELD(TrainingSoftware, grad_precision, CHOICE), .fallback = "bf16", .choices = gradient_names,
     .help = "in which gradients are accumulated; auto is fp16 beside fp16 weights, else fp32"},
    {FIELD(TrainingSoftware, reduce_precision, CHOICE), .fallback = "same", .choices = wire_names,
     .help = "in which gradients are sent to be summed; by default as they are accumulated"},
    {FIELD(TrainingSoftware, autocast, FLAG), .fallback = "false",
     .help = "the weights are held in fp32 with no master copy, and 16-bit copies of those in use "
             "beside them, as under torch.autocast"},
    {FIELD_AS("bucket_size", TrainingSoftware, bucket_bytes, BYTES), .fallback = "0",
     .help = "gradients reduced together, in whole matrices, such as 25MiB; 0 for all at once"},
    {FIELD_AS("bucket_size_per_rank", TrainingSoftware, bucket_bytes_per_rank, BYTES),
     .fallback = "0", .help = "buckets grow to at least this much for each data-parallel rank"},
    {FIELD_AS("sharded_bucket_size", TrainingSoftware, sharded_bucket_bytes, BYTES),
     .fallback = "0",
     .help = "under ZeRO 3, weights gathered together, in whole matrices; 0 for a whole layer"},
    {FIELD_AS("sharded_host_rate", TrainingSoftware, sharded_host_bytes_per_s, RATE),
     .is_fact = true, .min = 1e6, .max = 1e19,
     .help = "under ZeRO 3, how fast the stack's own code readies what it gathers or scatters, "
             "which caps those collectives on any network; by default it takes no time"},
    {FIELD(TrainingSoftware, all_reduce_buckets, FLAG), .fallback = "false",
     .help =
         "under ZeRO 1 and 2, every rank gets the whole sum of a bucket and keeps its share, as "
         "in DeepSpeed: twice the traffic of a reduce-scatter"},
    {FIELD(TrainingSoftware, gradient_copies, INTEGER), .fallback = "0", .max = 16,
     .help = "kernels that read and write all the gradients around their reduction, as to flatten "
             "them, divide them and copy them back"},
    {FIELD(TrainingSoftware, paired_nics, FLAG), .fallback = "false",
     .help = "two neighbouring GPUs in different groups both send through the first one's NIC, as "
             "under early NCCL releases where they share a PCIe switch"},
    {FIELD(TrainingSoftware, overlap_grad_reduce, FLAG), .fallback = "false",
     .help = "buckets are reduced beside the backward pass"},
    {FIELD(TrainingSoftware, overlap_param_gather, FLAG), .fallback = "false",
     .help = "under ZeRO 1 and 2, updated weights are gathered beside the next forward pass"},
    {FIELD(TrainingSoftware, prefetch, INTEGER), .fallback = "1", .max = MAX_PREFETCH,
     .help = "layers or buckets of weights that are gathered ahead of their use"},
    {FIELD(TrainingSoftware, keep_gathered, CHOICE), .fallback = "never", .choices = keep_names,
     .help = "when ZeRO 2 and 3 gather and reduce once a step instead of for each micro-batch, at "
             "the cost of holding whole weights and gradients"},
    {FIELD(TrainingSoftware, all_reduce_algorithm, CHOICE), .fallback = "auto",
     .choices = algorithm_names, .help = "for gradients; auto chooses as NCCL does"},
    {FIELD(TrainingSoftware, overlap_pipeline, FLAG), .fallback = "false",
     .help = "a stage goes on computing while its output is sent"},
    {FIELD(TrainingSoftware, overlap_plain_1f1b, FLAG), .fallback = "true",
     .help = "overlap_pipeline also holds for 1f1b with vpp 1, which in Megatron-LM it does not"},
    {FIELD(TrainingSoftware, overlap_tp_backward, FLAG), .fallback = "false",
     .help = "the tensor-parallel sum of an input gradient runs beside the weight gradient"},
    {FIELD(TrainingSoftware, overlap_tp, NUMBER), .fallback = "0", .max = 1,
     .help = "with sequence parallelism, the share of each gather and scatter that runs beside its "
             "product"},
    {FIELD(TrainingSoftware, overlap_experts, FLAG), .fallback = "false",
     .help = "dispatch and combine run beside another micro-batch's work; DualPipe always does"},
    {FIELD(TrainingSoftware, dispatch_by_node, FLAG), .fallback = "false",
     .help = "a token is sent once to each node that it visits, or within "
             "a node to each GPU, as in DeepEP"},
    {FIELD(TrainingSoftware, dispatch_by_gather, FLAG), .fallback = "false",
     .help = "every expert-parallel rank gathers every token, as in Megatron-LM's allgather "
             "dispatcher; it overrides dispatch_by_node"},
    {FIELD(TrainingSoftware, gemm_efficiency, NUMBER), .is_fact = true, .fallback = "1", .min = 0.1,
     .max = 2,
     .help = "rate of products over a whole step, against that of one product timed alone"},
    {FIELD(TrainingSoftware, fp8_efficiency, NUMBER), .is_fact = true, .fallback = "1", .min = 0.1,
     .max = 2, .help = "a further factor on fp8, mxfp8 and fp4 products, for their scaling"},
    {FIELD(TrainingSoftware, attention_efficiency, NUMBER), .is_fact = true, .fallback = "1",
     .min = 0.1, .max = 2,
     .help = "speed of the stack's attention, against the kernels that the device was fitted to"},
    {FIELD(TrainingSoftware, pointwise_traffic, NUMBER), .is_fact = true, .fallback = "1",
     .min = 0.1, .max = 10,
     .help = "bytes that norms, activations and copies move, over the count for the fusion level"},
    {FIELD(TrainingSoftware, optimizer_traffic, NUMBER), .is_fact = true, .fallback = "1",
     .min = 0.1, .max = 10,
     .help = "bytes that the optimizer moves, over the count for the fusion level"},
    {FIELD(TrainingSoftware, overlap_slowdown, NUMBER), .is_fact = true, .fallback = "0.1",
     .max = 2, .help = "how much longer kernels take while a collective shares the GPU"},
    {FIELD_AS("launch_time", TrainingSoftware, launch_s, DURATION), .is_fact = true,
     .fallback = "10us", .max = 1,
     .help = "host time for each kernel, with the framework's dispatch"},
    {FIELD_AS("expert_launch_time", TrainingSoftware, expert_launch_s, DURATION), .is_fact = true,
     .fallback = "0", .max = 1,
     .help =
         "host time for each expert in each product of a layer, as they are launched one by one"},
    {FIELD_AS("routing_time", TrainingSoftware, routing_s, DURATION), .is_fact = true,
     .fallback = "0", .max = 1,
     .help = "host time in each pass of an expert layer for the router's and the dispatcher's own "
             "code, however many experts a GPU has"},
    {FIELD_AS("expert_sync_time", TrainingSoftware, expert_sync_s, DURATION), .is_fact = true,
     .fallback = "0", .max = 1,
     .help =
         "GPU idle time in each pass of an expert layer, while the host reads the token counts"},
    {FIELD_AS("step_overhead", TrainingSoftware, step_overhead_s, DURATION), .is_fact = true,
     .fallback = "0", .max = 3600,
     .help = "GPU idle time in each step: the gradient norm, logging and the loop itself"},
};

const Schema training_software_schema =
    SCHEMA("Training software profile", TrainingSoftware, software_fields);

bool training_software_parse(Arena *arena, Source source, TrainingSoftware *out, Error *err) {
    cJSON fallback = {.type = cJSON_String, .valuestring = DEFAULT_TRAINING_SOFTWARE};
    if (!source.json)
        source.json = &fallback;
    Source profile;
    if (!preset_resolve(arena, "software", source, &profile, err))
        return false;
    if (cJSON_IsString(source.json) && !json_at(profile.json, "fusion") &&
        preset_text("software", source.json->valuestring))
        return BAD_SOURCE(err, source,
                          "%s is a serving stack; train with megatron-core, pytorch-fsdp, "
                          "transformers or another that `prerun list software` shows",
                          source.json->valuestring);
    *out = (TrainingSoftware){0};
    return fields_parse(arena, &training_software_schema, profile, out, err);
}
