/* Serving is searched one choice at a time: the replica's layout first, then the batch limits and
 * the pools of the best few. */
#include <math.h>
#include <stdlib.h>

#include "analysis/plan/leaders.h"
#include "analysis/plan/replicas.h"
#include "run/changes.h"
#include "run/kinds/serving/demand.h"

enum { REFINED_LAYOUTS = 3, MAX_PIPELINE_DEPTHS = 2 };

typedef struct {
    Leader leader;
    ServingLayout layout;
    size_t number;
} Option;

typedef struct {
    const Runner *runner;
    Arena *arena;
    PreparedCase job;
    const ServingWorkload *workload;
    Replicas replicas; /* that fit */
    LIST(Option) options;
    size_t simulated;
    Error *err;
} Planner;

/* The option's set, for the caller to add to. */
static cJSON *add_option(Planner *planner, const char *name, const cJSON *from,
                         ServingLayout layout) {
    cJSON *set = json_new_object(planner->arena);
    size_t number = planner->options.count;
    set_merge(set, from);
    *LIST_PUSH(planner->arena, &planner->options) =
        (Option){{.name = name, .set = set}, layout, number};
    return set;
}

/* An open loop delivers its offered load with any layout that keeps up; what differs is how much
 * more it could take. */
static double merit(const RunResult *run) {
    return isnan(run->capacity_requests_per_s) ? run->output_tokens_per_s
                                               : run->capacity_requests_per_s;
}

/* Above 0 when a is the better. Rejecting long requests flatters every other figure. */
static double lead(const RunResult *a, const RunResult *b) {
    if (!a || !b)
        return !b - !a;
    bool good = serving_result_is_good(a);
    const double leads[] = {good - serving_result_is_good(b),
                            b->requests.rejected - a->requests.rejected,
                            good ? 0 : a->within_targets - b->within_targets, merit(a) - merit(b)};
    for (size_t i = 0; i < COUNT_OF(leads); i++)
        if (fabs(leads[i]) > 0)
            return leads[i];
    return 0;
}

static int by_merit(const void *left, const void *right) {
    const Option *a = left, *b = right;
    double ahead = lead(a->leader.result.run, b->leader.result.run);
    return ahead > 0 || (ahead == 0 && a->number < b->number) ? -1 : 1;
}

static bool simulate_new_options(Planner *planner) {
    Option *fresh = planner->options.items + planner->simulated;
    size_t count = planner->options.count - planner->simulated;
    Case *cases = ARENA_ARRAY(planner->arena, Case, count);
    CaseResult *results = ARENA_ARRAY(planner->arena, CaseResult, count);
    for (size_t i = 0; i < count; i++)
        if (!case_with(planner->arena, &planner->job.c, fresh[i].leader.set, &cases[i],
                       planner->err))
            return false;
    if (!runner_run(planner->runner, planner->arena, cases, count, results, planner->err))
        return false;
    for (size_t i = 0; i < count; i++)
        fresh[i].leader.result = results[i];
    planner->simulated = planner->options.count;
    qsort(planner->options.items, planner->options.count, sizeof(Option), by_merit);
    return true;
}

/* A pipeline deeper than memory needs only adds latency, so each tp and ep keeps its shallowest. */
static void add_layouts(Planner *planner, Replicas replicas) {
    Arena *arena = planner->arena;
    int gpus = planner->job.c.gpus;
    for (size_t i = 0; i < replicas.count; i++) {
        ServingLayout layout = replicas.items[i].layout;
        int shallower = 0;
        for (size_t k = 0; k < planner->options.count; k++) {
            ServingLayout other = planner->options.items[k].layout;
            shallower += other.tp == layout.tp && other.ep == layout.ep;
        }
        if (gpus % replicas.items[i].gpus != 0 || shallower >= MAX_PIPELINE_DEPTHS)
            continue;
        const char *name = arena_printf(arena, "%d x (%s)", gpus / replicas.items[i].gpus,
                                        replica_name(arena, layout));
        cJSON *set = add_option(planner, name, NULL, layout);
        replica_set(set, planner->workload, layout);
        if (planner->workload->disaggregated)
            set_absent(set, "workload.prefill_pool");
    }
}

static void add_limit(Planner *planner, Option from, const char *key, int value) {
    Arena *arena = planner->arena;
    const char *name = arena_printf(arena, "%s, %s %d", from.leader.name, key, value);
    set_number(add_option(planner, name, from.leader.set, from.layout),
               arena_printf(arena, "workload.%s", key), value);
}

/* A lower limit shortens each token's wait; a higher one helps only if the limit is being met. */
static void add_batch_limits(Planner *planner, Option from) {
    double batch = from.leader.result.run->mean_batch;
    int limit = replica_settings(&planner->job, from.layout).max_batch;
    for (int larger = 2 * limit; batch > limit / 2.0 && larger <= fmin(16 * limit, 65536);
         larger *= 2)
        add_limit(planner, from, "max_batch", larger);
    if (serving_result_is_good(from.leader.result.run) || !(batch >= 2))
        return;
    int most = 1 << (int)log2(batch);
    for (int smaller = most; smaller >= 1 && smaller * 8 >= most; smaller /= 2)
        if (smaller < limit)
            add_limit(planner, from, "max_batch", smaller);
}

/* Decoding gains from spreading the experts wide, and prefill from keeping them near. */
static void add_narrow_prefill(Planner *planner, Option from, int prefill_gpus) {
    for (size_t i = 0; i < planner->replicas.count; i++) {
        Replica narrow = planner->replicas.items[i];
        if (narrow.gpus >= layout_replica_gpus(from.layout) || narrow.layout.pp > 1 ||
            layout_attention_groups(narrow.layout) == 1 || prefill_gpus % narrow.gpus != 0)
            continue;
        int replicas = prefill_gpus / narrow.gpus;
        const char *name =
            arena_printf(planner->arena, "%d x (%s), and %d x (%s) for prefill",
                         (planner->job.c.gpus - prefill_gpus) / layout_replica_gpus(from.layout),
                         replica_name(planner->arena, from.layout), replicas,
                         replica_name(planner->arena, narrow.layout));
        JSON_ADD_NUMBERS(add_option(planner, name, from.leader.set, from.layout),
                         {"workload.prefill_pool.replicas", replicas},
                         {"workload.prefill_pool.parallel.tp", narrow.layout.tp},
                         {"workload.prefill_pool.parallel.ep", narrow.layout.ep});
        return;
    }
}

static void add_pools(Planner *planner, Option from) {
    static const double shares[] = {0.125, 0.25, 0.375, 0.5, 0.625, 0.75};
    int replicas = planner->job.c.gpus / layout_replica_gpus(from.layout), last = 0;
    for (size_t i = 0; i < COUNT_OF(shares) && !planner->workload->model.encoder_only; i++) {
        int prefill = (int)lround(shares[i] * replicas);
        if (prefill == last || prefill >= replicas)
            continue;
        const char *name =
            arena_printf(planner->arena, "%s, %d of them for prefill", from.leader.name, prefill);
        cJSON *set = add_option(planner, name, from.leader.set, from.layout);
        set_number(set, "workload.prefill_pool.replicas", prefill);
        add_narrow_prefill(planner, from, prefill * layout_replica_gpus(from.layout));
        last = prefill;
    }
}

static void add_tokens_and_pools(Planner *planner, Option from) {
    EngineSettings own = replica_settings(&planner->job, from.layout);
    for (int tokens = 128; tokens <= (own.max_batch_tokens > 2048 ? 32768 : 8192); tokens *= 4)
        if (tokens != own.max_batch_tokens && own.batching != BATCHING_STATIC)
            add_limit(planner, from, "max_batch_tokens", tokens);
    add_pools(planner, from);
    /* One more expert on each GPU lets a balancer even their load. */
    if (layout_attention_groups(from.layout) > 1 && planner->workload->redundant_experts == 0 &&
        replica_spare_experts(&planner->workload->model, from.layout) == 0)
        add_limit(planner, from, "redundant_experts", from.layout.ep);
}

static bool refine(Planner *planner, size_t count, void (*add_variants)(Planner *, Option)) {
    for (size_t i = 0; i < count && i < planner->simulated; i++)
        if (planner->options.items[i].leader.result.run)
            add_variants(planner, planner->options.items[i]);
    return simulate_new_options(planner);
}

static bool refuse(const Planner *planner) {
    const Leader *nearest = &planner->options.items[0].leader;
    const RunResult *run = nearest->result.run;
    if (!run)
        return case_failure(&nearest->result, planner->err);
    const char *fault = run->overloaded ? "cannot keep up with the load"
                        : run->requests.rejected > 0
                            ? "has no room for the longest requests"
                            : arena_printf(planner->arena, "has %.0f%% of requests within them",
                                           100 * run->within_targets);
    return CANNOT_RUN(planner->err,
                      "no layout on %d GPUs carries the load within its targets: the nearest, %s, "
                      "%s. Use more GPUs (`prerun size --inference` counts them), a lower "
                      "precision, a lighter load or looser targets",
                      planner->job.c.gpus, nearest->name, fault);
}

/* A limit that is never reached gives the same run again, which is listed once. */
static void list_runners_up(const Planner *planner, size_t top, Leaders *leaders, cJSON *result) {
    size_t good = 1;
    for (; good < planner->options.count; good++) {
        const Leader *leader = &planner->options.items[good].leader;
        if (!serving_result_is_good(leader->result.run))
            break;
        if (leaders->count < top &&
            merit(leader->result.run) != merit(leaders->items[leaders->count - 1].result.run))
            *LIST_PUSH(planner->arena, leaders) = *leader;
    }
    cJSON_AddStringToObject(result, "model", planner->workload->model.name);
    demand_describe(planner->workload, result);
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, "search"),
                     {"simulated", planner->options.count}, {"within_targets", good});
}

bool plan_serving(const Runner *runner, Arena *arena, const Case *c, const PlanOptions *options,
                  Leaders *out, cJSON *result, Error *err) {
    Planner planner = {.runner = runner, .arena = arena, .err = err};
    if (!case_prepare(runner->memo, c, &planner.job, err))
        return false;
    planner.job.c.ignore_memory = false;
    planner.workload = planner.job.workload->serving;
    planner.replicas = replicas_that_fit(arena, &planner.job, c->gpus);
    add_layouts(&planner, planner.replicas);
    if (planner.options.count == 0)
        return CANNOT_RUN(
            err,
            "out of memory: no layout that uses every GPU (%d) holds %s and one "
            "request%s. Use more GPUs or a lower precision: `prerun size "
            "--inference` counts them",
            c->gpus, planner.workload->model.name,
            planner.workload->max_seq_len > 0 ? ", of up to workload.max_seq_len tokens" : "");
    if (planner.workload->disaggregated)
        add_option(&planner, "the workload's own pools", NULL, planner.workload->parallel);
    size_t refined = options ? REFINED_LAYOUTS : 1;
    if (!simulate_new_options(&planner) || !refine(&planner, refined, add_tokens_and_pools) ||
        !refine(&planner, refined, add_batch_limits))
        return false;
    const Leader *best = &planner.options.items[0].leader;
    if (options ? !serving_result_is_good(best->result.run) : !best->result.run)
        return refuse(&planner);
    *LIST_PUSH(arena, out) = *best;
    if (options)
        list_runners_up(&planner, options->top, out, result);
    return true;
}
