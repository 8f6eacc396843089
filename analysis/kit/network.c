/* The jobs that measure the machine: nccl-tests, and the probe. */
#include <math.h>

#include "analysis/collective/collective.h"
#include "analysis/kit/jobs.h"
#include "analysis/measurements/probe_log.h"
#include "analysis/scale/knee.h"

enum { WARM_UP_STEPS = 5, PROBE_STEPS = 30, NCCL_ITERATIONS = 20 };
/* Assumed: importing PyTorch from a shared file system, and connecting the ranks. */
static const double probe_start_up_s = 120, nccl_start_up_s = 30;
/* The sizes reach at least to where bandwidth shows. Gathers between nodes start where each rank
 * still has a share. */
static const double least_top_bytes = 256 << 20, most_top_bytes = 8.0 * (1 << 30);
static const double first_bytes = 1 << 10, first_network_bytes = 64 << 10;

static const char *const nccl_programs[COLLECTIVE_KIND_COUNT] = {
    [COLLECTIVE_ALL_REDUCE] = "all_reduce",         [COLLECTIVE_ALL_GATHER] = "all_gather",
    [COLLECTIVE_REDUCE_SCATTER] = "reduce_scatter", [COLLECTIVE_ALL_TO_ALL] = "alltoall",
    [COLLECTIVE_BROADCAST] = "broadcast",           [COLLECTIVE_SEND_RECV] = "sendrecv"};

/* What a job asks of the network. */
typedef struct {
    bool uses[COLLECTIVE_KIND_COUNT];
    double message_bytes; /* its largest */
    int gpus;             /* that talk to each other */
    bool has_replicas_in_step;
} Demand;

static Demand training_demand(const Training *training, int gpus) {
    const Parallel *parallel = &training->parallel;
    const TrainingSoftware *software = &training->software;
    double bytes = model_parameters(&training->model) * training_reduced_bytes(training) /
                   parallel->tp / (parallel->zero == 3 ? training->model.layers : parallel->pp);
    double replicas = (double)gpus / parallel->tp / parallel->pp;
    if (parallel->zero < 3 && software->bucket_bytes > 0)
        bytes =
            fmin(bytes, fmax(software->bucket_bytes, replicas * software->bucket_bytes_per_rank));
    bool all_reduces = parallel->zero == 0 || training_all_reduces_shards(training);
    return (Demand){.uses = {[COLLECTIVE_ALL_REDUCE] = all_reduces,
                             [COLLECTIVE_ALL_GATHER] = parallel->zero > 0,
                             [COLLECTIVE_REDUCE_SCATTER] = !all_reduces,
                             [COLLECTIVE_ALL_TO_ALL] = parallel->ep > 1},
                    .message_bytes = bytes,
                    .gpus = gpus,
                    .has_replicas_in_step = true};
}

static Demand demand_of(const Workload *workload, int gpus) {
    if (workload->training)
        return training_demand(workload->training, gpus);
    Demand demand = {.uses[COLLECTIVE_ALL_REDUCE] = true, .message_bytes = 1 << 30, .gpus = gpus};
    if (workload->serving) {
        demand.uses[COLLECTIVE_ALL_TO_ALL] =
            workload->serving->parallel.ep > 1 ||
            layout_attention_groups(workload->serving->parallel) > 1;
        demand.message_bytes = 0;
        demand.gpus = layout_replica_gpus(workload->serving->parallel);
    } else if (workload->collective) {
        demand.uses[workload->collective->op] = true;
    } else {
        demand.uses[COLLECTIVE_ALL_GATHER] = demand.has_replicas_in_step = true;
    }
    return demand;
}

static KitJob job_on(Kit *kit, KitKind kind, int nodes, int gpus_per_node) {
    return (KitJob){.kind = kind,
                    .name = arena_printf(kit->arena, "%s-%d-node%s", kit_kind_names[kind], nodes,
                                         nodes == 1 ? "" : "s"),
                    .gpus = nodes * gpus_per_node,
                    .nodes = nodes,
                    .blanks = json_new_object(kit->arena)};
}

/* A scenario is about the user's own job, and may name ranks that these do not have. */
static bool simulate(const Kit *kit, Source workload, int gpus, CaseResult *out, Error *err) {
    Case c = kit->question->c;
    c.workload = workload;
    c.scenario = (Source){0};
    c.gpus = gpus;
    c.skip_blame = c.ignore_memory = true;
    return runner_run_case(kit->question->runner, kit->arena, &c, out, err);
}

/* nccl-tests keeps two buffers of the largest size. */
static double top_bytes(const Platform *platform, double message_bytes) {
    double bytes = least_top_bytes;
    double room = platform->device_count > 0 ? platform->devices->memory_bytes / 4 : INFINITY;
    while (bytes < message_bytes && 2 * bytes <= fmin(most_top_bytes, room))
        bytes *= 2;
    return bytes;
}

static bool add_nccl_tests(Kit *kit, const Demand *demand, int nodes, int gpus_per_node,
                           Error *err) {
    Arena *arena = kit->arena;
    KitJob job = job_on(kit, KIT_NCCL, nodes, gpus_per_node);
    double first = nodes > 1 ? first_network_bytes : first_bytes;
    double top = top_bytes(kit->question->first.platform, demand->message_bytes);
    CollectiveQuestion asked = {.groups = 1};
    for (int doublings = 0; ldexp(first, doublings) <= top; doublings++)
        *LIST_PUSH(arena, &asked.sizes) = ldexp(first, doublings);
    Text tests = {.arena = arena};
    for (; asked.op < COLLECTIVE_KIND_COUNT; asked.op++) {
        CaseResult ran;
        if (!demand->uses[asked.op])
            continue;
        if (!simulate(kit, collective_workload_of(arena, &asked, job.name), job.gpus, &ran, err))
            return false;
        job.time_s += nccl_start_up_s;
        /* Each size runs in place and out of place. */
        for (size_t i = 0; i < ran.run->sizes.count; i++)
            job.time_s += 2 * (WARM_UP_STEPS + NCCL_ITERATIONS) * ran.run->sizes.items[i].time_s;
        text_printf(&tests, "%s%s", tests.length > 0 ? " " : "", nccl_programs[asked.op]);
    }
    json_add_text(job.blanks, "tests", "%s", text_chars(&tests));
    json_add_text(job.blanks, "arguments", "-b %.0fK -e %.0fM -f 2 -g 1 -c 0 -w %d -n %d",
                  first / (1 << 10), top / (1 << 20), WARM_UP_STEPS, NCCL_ITERATIONS);
    job.why = nodes > 1 ? "the network's bandwidth and latency" : "the links inside a node";
    *LIST_PUSH(arena, &kit->jobs) = job;
    return true;
}

/* Takes layers out of *shape until it fits. The probe keeps room for all the gathered weights,
 * which the simulated job does not. */
static bool simulate_probe(const Kit *kit, ProbeShape *shape, int gpus, CaseResult *out,
                           Error *err) {
    for (; shape->layers > 0; shape->layers /= 2) {
        if (!simulate(kit, probe_workload(kit->arena, shape, "the probe"), gpus, out, err))
            return false;
        double gathered_bytes = 2 * model_parameters(&out->prepared->workload->training->model);
        if (out->run->memory.peak_bytes + gathered_bytes <= out->run->memory.capacity_bytes)
            return true;
    }
    return CANNOT_RUN(err, "it does not fit in the GPUs' memory");
}

static bool add_probe(Kit *kit, ProbeShape *shape, int nodes, int gpus_per_node, const char *why,
                      Error *err) {
    KitJob job = job_on(kit, KIT_PROBE, nodes, gpus_per_node);
    CaseResult ran;
    if (!simulate_probe(kit, shape, job.gpus, &ran, err))
        return false;
    job.time_s = probe_start_up_s + (WARM_UP_STEPS + PROBE_STEPS) * ran.run->step_time_s;
    job.why = why;
    json_add_text(job.blanks, "arguments",
                  "--layers %d --hidden %d --heads %d --vocab %d --seq-len %d --warm-up %d "
                  "--steps %d",
                  shape->layers, shape->hidden, shape->heads, shape->vocab, shape->seq_len,
                  WARM_UP_STEPS, PROBE_STEPS);
    *LIST_PUSH(kit->arena, &kit->jobs) = job;
    return true;
}

/* The smaller run comes first, since it needs the most memory and both have one shape. */
static bool add_probes(Kit *kit, int nodes, int gpus_per_node, Error *err) {
    const Platform *platform = kit->question->first.platform;
    bool has_bf16 = platform->device_count > 0 && platform->devices->peak_flops[PRECISION_BF16] > 0;
    bool has_flash = platform->device_count > 0 && platform->devices->flash_attention > 0;
    ProbeShape shape = {.layers = 32, /* and so 2.8B parameters */
                        .hidden = 2560,
                        .heads = 20,
                        .vocab = 51200,
                        .seq_len = 2048,
                        .precision = has_bf16 ? "bf16" : "fp16",
                        .attention = has_flash ? "flash" : "sdpa"};
    Error why;
    if (add_probe(kit, &shape, nodes >= 4 ? 2 : 1, gpus_per_node,
                  "a running job's speed on few nodes", &why) &&
        (nodes == 1 || add_probe(kit, &shape, nodes, gpus_per_node,
                                 "what each further node costs a running job", &why)))
        return true;
    if (why.status == STATUS_FAILED) {
        *err = why;
        return false;
    }
    result_warn(kit->result, "The kit lacks the probe: %s", error_reason(&why));
    return true;
}

bool kit_add_network_jobs(Kit *kit, int most_gpus, Error *err) {
    const PreparedCase *prepared = &kit->question->first;
    Demand demand = demand_of(prepared->workload, most_gpus);
    Demand in_node = {.uses[COLLECTIVE_ALL_REDUCE] = true, .message_bytes = demand.message_bytes};
    int gpus_per_node = (int)fmin(prepared->platform->gpus_per_node, demand.gpus);
    int nodes = (int)fmin(demand.gpus, PROBE_MOST_NODES * gpus_per_node) / gpus_per_node;
    return (gpus_per_node == 1 ||
            add_nccl_tests(kit, nodes > 1 ? &in_node : &demand, 1, gpus_per_node, err)) &&
           (nodes == 1 || add_nccl_tests(kit, &demand, nodes, gpus_per_node, err)) &&
           (demand.gpus == 1 || !demand.has_replicas_in_step ||
            add_probes(kit, nodes, gpus_per_node, err));
}
