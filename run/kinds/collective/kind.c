/* One collective at one or more sizes, each run alone, as nccl-tests runs them. */
#include <math.h>

#include "run/trial/trial.h"
#include "sim/collectives/collective.h"

typedef struct {
    const CollectiveWorkload *workload;
    int rank_count; /* those that take part */
    int *ranks;     /* group by group */
} Benchmark;

static bool read_workload(Memo *memo, Source source, Workload *out, Error *err) {
    CollectiveWorkload *collective = ARENA_NEW(memo->arena, CollectiveWorkload);
    out->collective = collective;
    return collective_workload_parse(memo->arena, source, collective, err);
}

static int group_size(const Benchmark *benchmark) {
    return benchmark->rank_count / benchmark->workload->groups;
}

static bool choose_ranks(const Trial *trial, Benchmark *benchmark, Error *err) {
    int *taking_part = ARENA_ARRAY(trial->arena, int, trial->gpus);
    for (int rank = 0; rank < trial->gpus; rank++)
        if (!benchmark->workload->gpus_per_node ||
            rank % trial->platform->gpus_per_node < benchmark->workload->gpus_per_node)
            taking_part[benchmark->rank_count++] = rank;
    int count = benchmark->rank_count, groups = benchmark->workload->groups;
    if (count < 2)
        return BAD_INPUT(err, NULL, "--gpus", "a collective needs at least 2 GPUs");
    if (count % groups || count / groups < 2)
        return BAD_INPUT(err, trial->c->workload.file, "groups",
                         "%d GPUs do not make %d equal groups of 2 or more; change either", count,
                         groups);
    int run = benchmark->workload->group_run;
    if (group_size(benchmark) % run)
        return BAD_INPUT(err, trial->c->workload.file, "group_run",
                         "%d does not divide a group's %d GPUs; change either", run,
                         group_size(benchmark));
    benchmark->ranks = ARENA_ARRAY(trial->arena, int, count);
    for (int i = 0; i < count; i++)
        benchmark
            ->ranks[i / run % groups * group_size(benchmark) + i / run / groups * run + i % run] =
            taking_part[i];
    return true;
}

static bool open_benchmark(const Trial *trial, Benchmark *benchmark, Error *err) {
    *benchmark = (Benchmark){.workload = trial->workload->collective};
    if (!trial->platform)
        return BAD_INPUT(err, NULL, "--platform", "a collective needs one, such as dgx-h100");
    return choose_ranks(trial, benchmark, err);
}

static Job *build_job(const Trial *trial, const Benchmark *benchmark, const double *sizes,
                      size_t count) {
    Job *job = job_new(trial->arena, collective_names[benchmark->workload->op], trial->gpus, 1);
    Block *block = block_new(job, collective_names[benchmark->workload->op]);
    for (size_t i = 0; i < count; i++)
        block_add_collective(job, block, CAUSE_COMMUNICATION,
                             (Collective){.kind = benchmark->workload->op,
                                          .bytes = sizes[i],
                                          .algorithm = benchmark->workload->algorithm});
    Program *program = program_new(job);
    program_add(program, (Task){.block = block});
    for (int first = 0; first < benchmark->rank_count; first += group_size(benchmark))
        job_join(job, 0, benchmark->ranks + first, group_size(benchmark));
    for (int i = 0; i < benchmark->rank_count; i++)
        job->programs[benchmark->ranks[i]] = program;
    job->symmetric = group_size(benchmark) == trial->gpus;
    return job;
}

static bool lower(const Trial *trial, Job **job, cJSON *result, Error *err) {
    (void)result;
    Benchmark benchmark;
    if (!open_benchmark(trial, &benchmark, err))
        return false;
    *job = build_job(trial, &benchmark, benchmark.workload->sizes.items,
                     benchmark.workload->sizes.count);
    return true;
}

/* A bundle is as slow as the slowest cable of its tier. */
static double link_latency_s(const Fabric *fabric, Link link, const double *tier_latency_s) {
    return link.cable >= 0 ? fabric_cable(fabric, link.cable).latency_s : tier_latency_s[link.tier];
}

/* The first group's collective of one size, on the healthy fabric. */
typedef struct {
    Router *router;
    const Communicator *communicator;
    CollectiveKind op;
    CollectivePlan plan;
} FirstGroup;

static bool plan_first_group(const Trial *trial, const Benchmark *benchmark, double bytes,
                             FirstGroup *group, Error *err) {
    if (!group->communicator) {
        int *gpus = ARENA_ARRAY(trial->arena, int, group_size(benchmark));
        for (int i = 0; i < group_size(benchmark); i++)
            gpus[i] = trial->rank_gpus[benchmark->ranks[i]];
        group->op = benchmark->workload->op;
        group->router = router_new(trial->arena, trial->fabric, &(RouterOptions){0});
        group->communicator = communicator_new(trial->arena, group->router, &trial->tuning, gpus,
                                               group_size(benchmark), 0);
    }
    return collective_plan(group->communicator, group->op, bytes, benchmark->workload->algorithm,
                           &group->plan, err);
}

/* The longest link that the group crosses, if its delay alone is over `least_s`; else NULL. */
static const char *find_long_link(const Trial *trial, const FirstGroup *group, double least_s) {
    double tier_latency_s[TIER_COUNT] = {0}, longest_s = 0;
    for (size_t i = 0; i < trial->fabric->cables.count; i++) {
        const Cable cable = fabric_cable(trial->fabric, i);
        tier_latency_s[cable.tier] = fmax(tier_latency_s[cable.tier], cable.latency_s);
        longest_s = fmax(longest_s, cable.latency_s);
    }
    int cut_gpus[2], longest = -1;
    LinkLoads loads = {.arena = trial->arena};
    if (longest_s <= least_s ||
        !collective_route(group->communicator, group->op, group->plan.pattern, group->router,
                          &loads, cut_gpus))
        return NULL;
    for (size_t i = 0; i < loads.links.count; i++) {
        Link link = router_link(group->router, loads.links.items[i]);
        if (link_latency_s(trial->fabric, link, tier_latency_s) > least_s) {
            least_s = link_latency_s(trial->fabric, link, tier_latency_s);
            longest = loads.links.items[i];
        }
    }
    return longest < 0 ? NULL : router_link_name(group->router, longest, trial->arena);
}

static double busiest_link_s(const Outcome *outcome) {
    double busy_s = 0;
    for (size_t i = 0; i < outcome->links.count; i++)
        busy_s = fmax(busy_s, outcome->links.items[i].bytes / outcome->links.items[i].bytes_per_s);
    return busy_s;
}

/* Bandwidth limits a collective whose busiest link works, as hard as the algorithm can drive it,
 * for half of its time. Otherwise one long wire does, if it waits for round trips or a tenth of the
 * time is a single crossing; else latency at large. */
static void describe_limit(const Trial *trial, const Benchmark *benchmark, const FirstGroup *group,
                           const Outcome *outcome, cJSON *row) {
    bool waits = group->plan.waits_for_buffers && !outcome->last_limiting_link;
    bool by_bandwidth =
        !waits && busiest_link_s(outcome) >= group->plan.link_share * outcome->time_s / 2;
    const char *link = by_bandwidth
                           ? outcome->last_limiting_link
                           : find_long_link(trial, group, waits ? 0 : outcome->time_s / 10);
    if (by_bandwidth && benchmark->workload->groups > 1)
        link = outcome->links.items[0].name;
    json_add_text(row, "limited_by", "%s",
                  link ? (by_bandwidth ? "link bandwidth" : "link latency")
                  : by_bandwidth || group->plan.waits_for_kernels ? "software"
                                                                  : "latency");
    json_put(row, "limiting_link", link ? cJSON_CreateString(link) : cJSON_CreateNull());
}

static void describe_size(const Benchmark *benchmark, double bytes, const Outcome *outcome,
                          cJSON *row) {
    double algbw = bytes / outcome->time_s;
    JSON_ADD_NUMBERS(
        row, {"bytes", bytes}, {"time_s", outcome->time_s}, {"algbw_bytes_per_s", algbw},
        {"busbw_bytes_per_s", algbw * bus_factor(benchmark->workload->op, group_size(benchmark))});
    json_add_text(row, "algorithm", "%s", outcome->last_algorithm);
    json_add_text(row, "protocol", "%s", outcome->last_protocol);
}

/* As a step, the sizes run one after another; the links described are the last one's. */
static bool run(const Trial *trial, cJSON *result, Error *err) {
    Benchmark benchmark;
    if (!open_benchmark(trial, &benchmark, err))
        return false;
    cJSON *rows = cJSON_AddArrayToObject(result, "results");
    Outcome total = {0};
    FirstGroup group = {0};
    for (size_t i = 0; i < benchmark.workload->sizes.count; i++) {
        double bytes = benchmark.workload->sizes.items[i];
        const Job *job = build_job(trial, &benchmark, &bytes, 1);
        Outcome outcome;
        if (!trial_simulate(trial, job, false, &outcome, err))
            return false;
        cJSON *row = json_append_object(rows);
        describe_size(&benchmark, bytes, &outcome, row);
        if (!trial->c->skip_blame) {
            if (!plan_first_group(trial, &benchmark, bytes, &group, err))
                return false;
            describe_limit(trial, &benchmark, &group, &outcome, row);
            cJSON_AddNumberToObject(row, "contention_s", outcome.breakdown_s[CAUSE_CONTENTION]);
        }
        total.time_s += outcome.time_s;
        for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
            total.breakdown_s[cause] += outcome.breakdown_s[cause];
        if (i + 1 == benchmark.workload->sizes.count)
            trial_describe_cluster(trial, job, &outcome, result);
    }
    trial_describe_step(&total, result);
    return true;
}

const WorkloadKind collective_kind = {
    .id = KIND_COLLECTIVE, .name = "collective", .read = read_workload, .lower = lower, .run = run};
