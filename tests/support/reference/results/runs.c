/* The results of `run`, by kind of workload, and of `replay`, `collective` and `export`. */
#include "tests/support/reference/results/keys.h"

static const Key layout[] = {
    {"tp", WHOLE, "GPUs that split each layer"},
    {"pp", WHOLE, "Pipeline stages"},
    {"vpp", WHOLE, "Chunks of layers in each stage"},
    {"cp", WHOLE, "GPUs that split each sequence"},
    {"ep", WHOLE, "GPUs that share out the experts"},
    {"expert_tp", WHOLE, "GPUs that split each expert"},
    {"dp", WHOLE, "Data-parallel replicas"},
    {"zero", WHOLE, "The ZeRO stage"},
    {"shard_group", WHOLE, "Ranks that ZeRO shards over"},
    {"micro_batch", WHOLE, "Sequences in a micro-batch"},
    {"micro_batches", WHOLE, "Micro-batches in a step, for each replica"},
    {"schedule", TEXT, "The pipeline's schedule"},
    {"order", TEXT, "The order of the ranks, the fastest-changing dimension first"},
    {"replica_sequences", LIST_OF | WHOLE | OPTIONAL, "With a weighted split: by replica"},
    {0},
};

static const Key stage_memory[] = {
    {"stage", WHOLE, "The pipeline stage, from 0"},
    {"peak_bytes", NUMBER, "The most that one of its GPUs holds at once"},
    {"weights_bytes", NUMBER, "Weights on one GPU"},
    {"gradients_bytes", NUMBER, "Gradients on one GPU"},
    {"optimizer_bytes", NUMBER, "Optimizer state on one GPU"},
    {"activations_bytes", NUMBER, "Activations on one GPU"},
    {"buffers_bytes", NUMBER, "Buffers and the runtime's own memory on one GPU"},
    {"host_bytes", NUMBER, "What each GPU offloads to its host"},
    {0},
};

static const Key room[] = {
    {"capacity_bytes", NUMBER, "The memory that the GPU has"},
    {"fits", TRUTH, "False only with --ignore-memory"},
    {0},
};

const Key training_memory_keys[] = {
    WITH(stage_memory),
    WITH(room),
    {"stages", LIST_OF | OBJECT, "The same for every stage", stage_memory},
    {0},
};

static const Key phase_rates[] = {
    {"tokens_per_s", NUMBER, "Tokens a second while in this phase"},
    {"energy_j", NUMBER, "Joules that all the GPUs use in this phase"},
    {"energy_j_per_token", NUMBER, "The same for each token"},
    {"mean_power_w", NUMBER, "Watts for each GPU in this phase"},
    {0},
};

static const Key training_phase[] = {
    {"time_s", NUMBER, "Seconds, as a mean over the ranks; the phases sum to the step"},
    WITH(phase_rates),
    {"utilisation", NUMBER, "The share of that time in which kernels run"},
    {"flops_utilisation", NUMBER, "Arithmetic done, as a share of the GPUs' peak"},
    {"peak_bytes", NUMBER, "The most that a GPU holds in this phase"},
    {0},
};

static const Key whole_run[] = {
    {"tokens", NUMBER, "Tokens to train on"},
    {"time_s", NUMBER, "Seconds to train on them, with the scenario's failures if it has any"},
    {"unbroken_time_s", NUMBER | OPTIONAL, "With failures: the seconds that it would take without"},
    {"interruptions", NUMBER | OPTIONAL, "With failures: how many stop it, on average"},
    {"gpu_hours", NUMBER, "That time in hours, times the GPUs"},
    {"energy_j", NUMBER, "Joules that the GPUs use"},
    {"cost_usd", NUMBER, "US dollars, at the hourly price of all the GPUs that it occupies"},
    {0},
};

static const Key mixed_device[] = {
    {"name", TEXT, "The device"},
    {"gpus", WHOLE, "GPUs of this device"},
    {"relative_speed", NUMBER, "Its speed on this job, as a share of the fastest device's"},
    {"weighted_sequences", NUMBER, "Sequences a step that a weighted split gives each"},
    {"lacks", LIST_OF | TEXT, "Precisions and kernels that another device has"},
    {0},
};

static const Key split[] = {
    {"gpus", WHOLE, "GPUs that take part"},
    {"step_time_s", NUMBER, "Seconds a step, split this way"},
    {"tokens_per_s", NUMBER, "Tokens a second, split this way"},
    {0},
};

static const Key mixed_devices[] = {
    {"devices", LIST_OF | OBJECT, "Each kind of GPU in the job", mixed_device},
    {"slowest", TEXT, "The slowest device"},
    {"even", OBJECT | OPTIONAL, "With the same share of the batch for each replica", split},
    {"weighted", OBJECT | OPTIONAL, "With shares that follow each replica's speed", split},
    {"without_slowest", OBJECT | OPTIONAL, "Without the slowest device's replicas", split},
    {"needed_for_memory", TRUTH | OPTIONAL, "The job does not fit without them"},
    {"worth_keeping", TRUTH | OPTIONAL, "The job needs them, or a weighted split gains by them"},
    {0},
};

static const Key model_run[] = {
    {"model", TEXT, "The model's name"},
    {"software", TEXT, "The software profile"},
    {"precision", TEXT, "The precision of the matrix products"},
    {"parameters", NUMBER, "The model's parameters"},
    {"mean_power_w", NUMBER, "Watts for each GPU"},
    {0},
};

static const Key training[] = {
    {"kind", TEXT, "A training step", NAMES("training")},
    WITH(step_keys),
    WITH(model_run),
    {"attention", TEXT, "The attention kernel"},
    {"recompute", TEXT, "What the backward pass computes again"},
    {"active_parameters", NUMBER, "Parameters that one token uses"},
    {"adapter_parameters", NUMBER | OPTIONAL, "With LoRA: the parameters that are trained"},
    {"optimizer", TEXT | OPTIONAL, "The optimizer, unless it is Adam"},
    {"mtp_layers", WHOLE | OPTIONAL,
     "Modules of multi-token prediction, which `parameters` leaves out"},
    {"seq_len", WHOLE, "Tokens in a sequence"},
    {"global_batch", WHOLE, "Sequences in a step"},
    {"tokens_per_step", NUMBER, "Tokens in a step"},
    {"layout", OBJECT, "How the job is spread over the GPUs", layout},
    {"tokens_per_s", NUMBER, "Tokens a second, over all the GPUs"},
    {"model_flops_per_step", NUMBER, "The model's FLOP in a step, without recomputation"},
    {"mfu", NUMBER, "Those FLOP a second, as a share of the GPUs' peak"},
    {"memory", OBJECT, "One GPU of the stage with the least room", training_memory_keys},
    {"phases", MAP_OF | OBJECT,
     "A wait counts in the phase that it holds up, and a pipeline's drain in backward",
     training_phase, NAMES("forward", "backward", "optimizer")},
    {"energy_j", NUMBER, "Joules that all the GPUs use in a step"},
    {"energy_j_per_token", NUMBER, "Joules for each token"},
    {"train", OBJECT | OPTIONAL, "The whole run, when the workload has train_tokens", whole_run},
    {"mixed_devices", OBJECT | OPTIONAL, "When the job has several kinds of GPU", mixed_devices},
    {0},
};

static const Key replica[] = {
    {"tp", WHOLE, "GPUs that split each layer of a replica"},
    {"pp", WHOLE, "Pipeline stages of a replica"},
    {"ep", WHOLE, "GPUs that share out a replica's experts"},
    {"expert_tp", WHOLE | OPTIONAL, "GPUs that split each expert"},
    {0},
};

static const Key pools[] = {
    {"prefill_replicas", WHOLE, "Replicas that read prompts"},
    {"decode_replicas", WHOLE, "Replicas that generate"},
    {"kv_transfer_s", NUMBER, "Seconds to move a request's cache between them, on average"},
    {"kv_transfer_bytes", NUMBER, "The mean size of that cache"},
    {0},
};

static const Key requests[] = {
    {"count", WHOLE, "Requests sent"},
    {"completed", WHOLE, "Requests answered"},
    {"rejected", WHOLE, "Requests too long to serve"},
    {"concurrency", WHOLE, "Clients that each wait for an answer; 0 for another kind of load"},
    {"rate_per_s", NUMBER, "Arrivals a second; 0 for another kind of load"},
    {"output_tokens", NUMBER, "Tokens in an answer, on average"},
    {"mean_running", NUMBER, "Requests being served, as a mean over time"},
    {"mean_waiting", NUMBER, "Requests in a queue, as a mean over time"},
    {0},
};

static const Key serving_phase[] = {
    {"time_s", NUMBER, "Seconds that one of its GPUs spends in this phase"},
    {"tokens", NUMBER, "Tokens processed in this phase"},
    WITH(phase_rates),
    {"compute_utilisation", NUMBER, "Arithmetic done, as a share of the GPUs' peak"},
    {"memory_utilisation", NUMBER, "Memory traffic, as a share of the GPUs' bandwidth"},
    {0},
};

const Key serving_memory_keys[] = {
    {"peak_bytes", NUMBER, "Weights, activations and the fullest cache"},
    WITH(room),
    {"usable_bytes", NUMBER, "The part of the memory that the engine takes"},
    {"weight_bytes", NUMBER, "Weights on one GPU"},
    {"activation_bytes", NUMBER, "Activations on one GPU"},
    {"runtime_bytes", NUMBER, "The CUDA context, graphs and the buffers of collectives; assumed"},
    {"cache_bytes", NUMBER, "The KV cache on one GPU, at its fullest"},
    {0},
};

static const Key cache[] = {
    {"capacity_bytes", NUMBER, "Room for the cache on one GPU"},
    {"bytes_per_token", NUMBER, "What a token takes of that room"},
    {"state_bytes", NUMBER, "What a request's recurrent state takes of it, whatever its length"},
    {"capacity_tokens", NUMBER, "Tokens that a replica can cache"},
    {"peak_use", NUMBER, "The share of the room in use, at the most"},
    {"mean_use", NUMBER, "The share of the room in use, on average"},
    {"limiting_share", NUMBER, "The share of the busy time in which the cache limits the batch"},
    {"preemptions", NUMBER, "Times that a running request was put back for want of room"},
    {"prefix_hit_share", NUMBER, "The share of prompt tokens that were cached already"},
    {"host_hit_share", NUMBER, "The share of prompt tokens whose cache came from the host"},
    {"host_loaded_bytes", NUMBER, "Loaded from the host to one GPU of each replica, in all"},
    {0},
};

static const Key serving[] = {
    {"kind", TEXT, "A fleet under a load", NAMES("serving")},
    WITH(model_run),
    {"parallel", OBJECT, "The layout of one replica", replica},
    {"replicas", WHOLE, "Copies of the model"},
    {"pools", OBJECT | OPTIONAL, "When prefill has replicas of its own", pools},
    {"ttft_s", OBJECT | OR_NULL, "Time to the first token; null under overload", latency_keys},
    {"itl_s", OBJECT | OR_NULL, "Time between tokens, over all tokens", latency_keys},
    {"tpot_s", OBJECT | OR_NULL, "A request's mean time between tokens", latency_keys},
    {"e2e_s", OBJECT | OR_NULL, "Time from arrival to the last token", latency_keys},
    {"output_tokens_per_s", NUMBER, "Tokens generated a second, by the whole fleet"},
    {"requests_per_s", NUMBER, "Requests answered a second"},
    {"usd_per_million_tokens", NUMBER, "US dollars for a million output tokens"},
    {"overloaded", TRUTH, "Requests arrive faster than the fleet can serve them"},
    {"capacity_requests_per_s", NUMBER | OPTIONAL, "For arrivals at a rate: the most it serves"},
    {"busy_s", MAP_OF | NUMBER, "The mean GPU's busy seconds, by what they wait on",
     NAMES("memory_bandwidth", "compute", "host", "tensor_parallel", "expert_parallel",
           "pipeline_transfer")},
    {"limiting_resource", TEXT, "A key of busy_s, kv_capacity, or communication between pools"},
    {"bottleneck", TEXT, "queueing when requests mostly wait, and else limiting_resource"},
    {"requests", OBJECT, "The load", requests},
    {"duration_s", NUMBER, "Seconds from the first arrival to the last answer"},
    {"mean_batch", NUMBER, "Requests in an iteration, as a mean over the busy time"},
    {"peak_batch", WHOLE, "The most requests in an iteration"},
    WITH(demand_keys),
    WITH(judgement_keys),
    {"meets_targets", TRUTH | OPTIONAL, "That share is at least targets.share"},
    {"phases", MAP_OF | OBJECT, "The work on prompts and on answers", serving_phase,
     NAMES("prefill", "decode")},
    {"energy_j_per_token", NUMBER, "Joules for each output token, idle time included"},
    {"memory", OBJECT, "One GPU of a replica", serving_memory_keys},
    {"cache", OBJECT, "The KV cache", cache},
    {0},
};

static const Key trace_file[] = {
    {"path", TEXT, "The trace's file or folder"},
    {"format", TEXT, "Its format"},
    {"files", WHOLE, "Ranks that it has a file for"},
    {"steps", WHOLE, "Steps with GPU work in it"},
    {"device", TEXT | OPTIONAL, "The GPU that it was recorded on, if it says"},
    {0},
};

static const Key communication[] = {
    {"exposed_s", NUMBER, "Seconds of communication that no kernel hides"},
    {"exposed_waiting_s", NUMBER, "The part of that spent waiting for peers"},
    {"behind_host_s", NUMBER,
     "The part of it that the breakdown counts as host, as the GPU would otherwise wait for the "
     "host"},
    {"overlapped_s", NUMBER, "Seconds of communication beside kernels"},
    {0},
};

static const Key gaps[] = {
    {"host_s", NUMBER, "Seconds idle, waiting for the host"},
    {"data_loader_s", NUMBER, "Seconds idle, waiting for the data loader"},
    {0},
};

static const Key copies[] = {
    {"pageable_s", NUMBER, "Seconds of copies with pageable memory"},
    {"pinned_s", NUMBER, "Seconds of copies with pinned memory"},
    {0},
};

static const Key replayed_times[] = {
    {"step_time_s", NUMBER, "Seconds that it takes in the replay"},
    {"recorded_step_time_s", NUMBER | OR_NULL, "Seconds that it took, if the trace says"},
    {0},
};

static const Key replayed_rank[] = {
    {"rank", WHOLE, "The rank in the replay"},
    {"recorded_rank", WHOLE, "The recorded rank whose work it does"},
    WITH(replayed_times),
    {"compute_s", NUMBER, "Seconds in which it runs kernels"},
    {"exposed_communication_s", NUMBER, "Seconds of its communication that no kernel hides"},
    {"waited_s", NUMBER, "Seconds that it waits for peers, with or without a kernel beside it"},
    {0},
};

static const Key replayed_step[] = {
    {"step", WHOLE | OR_NULL, "The number of a marked step"},
    WITH(replayed_times),
    {0},
};

static const Key critical_item[] = {
    {"name", TEXT, "The kernel, the copy or the collective"},
    {"count", WHOLE, "Its calls on the path"},
    {"time_s", NUMBER, "Their seconds on the path"},
    {0},
};

static const Key critical_collective[] = {
    WITH(critical_item),
    {"bytes", NUMBER | OPTIONAL, "The size of each call, if the trace says"},
    {"gpus", WHOLE | OPTIONAL, "The size of its group"},
    {0},
};

static const Key critical_path[] = {
    {"host_s", NUMBER, "Seconds of host work on the path"},
    {"kernels", LIST_OF | OBJECT, "The kernels and copies longest on it", critical_item},
    {"collectives", LIST_OF | OBJECT, "The collectives longest on it", critical_collective},
    {0},
};

static const Key spread[] = {
    {"min_s", NUMBER, "The shortest step"},
    {"median_s", NUMBER, "The median step"},
    {"max_s", NUMBER, "The longest step"},
    {"mean_s", NUMBER, "The mean step"},
    {"deviation_s", NUMBER, "Their standard deviation"},
    {0},
};

static const Key trace[] = {
    {"kind", TEXT, "A replayed trace", NAMES("trace")},
    WITH(step_keys),
    {"recorded_step_time_s", NUMBER | OR_NULL, "Seconds that the step took, if the trace says"},
    {"step", WHOLE | OR_NULL, "The step replayed; null for a trace with no markers"},
    {"recorded_gpus", WHOLE, "GPUs of the recorded job"},
    {"scaling", TEXT, "Whether the batch grows with the GPUs", NAMES("weak", "strong")},
    {"compute_time_factor", NUMBER, "What kernel times were multiplied by"},
    {"cuda_graphs", TRUTH, "The launches were replayed as CUDA graphs"},
    {"trace", OBJECT, "What was read", trace_file},
    {"as_recorded", TRUTH, "No platform, scenario, calibration or option changed the replay"},
    {"slowest_rank", WHOLE, "The rank with the longest step"},
    {"awaited_rank", WHOLE | OR_NULL, "The rank that the others wait for, if there is one"},
    {"compute_s", NUMBER, "Seconds in which the slowest rank runs kernels"},
    {"communication", OBJECT, "The slowest rank's collectives", communication},
    {"gaps", OBJECT, "The slowest rank's idle time", gaps},
    {"copies", OBJECT, "The slowest rank's copies to and from its host", copies},
    {"ranks", LIST_OF | OBJECT, "The step on each rank", replayed_rank},
    {"critical_path", OBJECT, "The chain of work that sets the step's time", critical_path},
    {"steps", LIST_OF | OBJECT | OPTIONAL, "With --step all: each step", replayed_step},
    {"spread", OBJECT | OPTIONAL, "With --step all: their times, in seconds", spread},
    {0},
};

static const Key tasks[] = {
    {"kind", TEXT, "A list of tasks", NAMES("tasks")},
    WITH(step_keys),
    {"samples_per_s", NUMBER | OPTIONAL, "Over all the GPUs, when the file has samples_per_gpu"},
    {0},
};

static const Key size[] = {
    {"bytes", NUMBER, "The size, as nccl-tests counts it"},
    {"time_s", NUMBER, "Seconds for one call"},
    {"algbw_bytes_per_s", NUMBER, "The size over the time"},
    {"busbw_bytes_per_s", NUMBER, "The bus bandwidth, as nccl-tests defines it"},
    {"algorithm", TEXT, "The algorithm used"},
    {"protocol", TEXT, "The protocol used"},
    {"limited_by", TEXT, "What sets the time",
     NAMES("link bandwidth", "link latency", "latency", "software")},
    {"limiting_link", TEXT | OR_NULL, "The link that does, if one does"},
    {"contention_s", NUMBER, "Seconds more than on a healthy, non-blocking fabric"},
    {0},
};

static const Key collective[] = {
    {"kind", TEXT, "A collective, whose sizes in turn make the step", NAMES("collective")},
    WITH(step_keys),
    {"results", LIST_OF | OBJECT, "Each size", size},
    {0},
};

const Key any_run_keys[] = {
    EITHER(training),   EITHER(serving),    EITHER(trace), EITHER(tasks),
    EITHER(collective), WITH(cluster_keys), {0},
};

const Key run_result[] = {WITH(format_keys), WITH(any_run_keys), {0}};
const Key replay_result[] = {WITH(format_keys), WITH(trace), WITH(cluster_keys), {0}};

static const Key size_beside_log[] = {
    WITH(size),
    {"measured_time_s", NUMBER | OPTIONAL, "Seconds in the log, if it has this size"},
    {"measured_busbw_bytes_per_s", NUMBER | OPTIONAL, "The bus bandwidth at that time"},
    {"error", NUMBER | OPTIONAL, "The simulated time over the measured one, less 1"},
    {0},
};

static const Key measured_log[] = {
    {"file", TEXT, "The log of nccl-tests"},
    {"device", TEXT, "The GPU that it names"},
    {"gpus", WHOLE, "Its GPUs; 0 when it does not say"},
    {"nodes", WHOLE, "Its nodes"},
    {"median_error_small", NUMBER | OR_NULL, "The median absolute error below 64 MiB"},
    {"median_error_large", NUMBER | OR_NULL, "The median absolute error from 64 MiB"},
    {0},
};

const Key collective_result[] = {
    WITH(head_keys),
    ASSUMPTIONS,
    {"op", TEXT, "The collective"},
    {"platform", TEXT, "The platform's name"},
    {"gpus", WHOLE, "GPUs of the allocation"},
    {"groups", WHOLE, "Collectives that run side by side"},
    {"gpus_per_node", WHOLE, "GPUs of each node that take part"},
    {"results", LIST_OF | OBJECT, "Each size", size_beside_log},
    {"network", OBJECT, "The load on the links at the last size", network_keys},
    {"measured", OBJECT | OPTIONAL, "With --measured", measured_log},
    {0},
};

static const Key export_figure[] = {
    {"name", TEXT, "Its key in the result of run, such as step_time_s"},
    {"workload", NUMBER, "As the workload is simulated"},
    {"exported", NUMBER | OR_NULL, "As the files are, when read back; null if they do not run"},
    {0},
};

const Key export_result[] = {
    WITH(head_keys),
    {"assumptions", TEXT | LIST_OF | OPTIONAL, "For chakra: the defaults that the times rest on"},
    {"kind", TEXT, "The kind of workload exported"},
    {"gpus", WHOLE, "The job's GPUs; for chakra each has a file"},
    {"to", TEXT, "The format"},
    {"files", TEXT | LIST_OF,
     "Their paths; for a framework, the first is the one that run reads back"},
    {"not_exported", TEXT | LIST_OF, "What the framework cannot express, a sentence each"},
    {"how_to_start", TEXT | OPTIONAL, "For a framework: what to run, and where"},
    {"figures", OBJECT | LIST_OF | OPTIONAL, "For a framework: what the differences come to",
     export_figure},
    {"platform", TEXT | OPTIONAL, "The platform that timed the nodes"},
    {"step_time_s", NUMBER | OPTIONAL, "For chakra: seconds that the exported step takes"},
    {"folder", TEXT, "Where the files are"},
    {"nodes", WHOLE | OPTIONAL, "Chakra nodes in all the files"},
    {"groups", WHOLE | OPTIONAL, "For chakra: communication groups"},
    {"bytes", NUMBER | OPTIONAL, "For chakra: the size of the files"},
    {0},
};
