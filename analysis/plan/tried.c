#include "analysis/plan/tried.h"

#include <math.h>

#include "run/changes.h"
#include "sim/simulate.h"

/* A case whose guess is so many times its limit is not started, as its graph alone is costly. */
static const double hopeless_work = 2;

static int simulated_micro_batches(const Candidate *candidate) {
    const int *few = candidate->few_micro_batches;
    return few[0] > 0 ? few[0] + few[1] : candidate->layout.micro_batches;
}

/* A huge job is affordable only as far as its replicas run as twins, and then costs most to place
 * and route. Where they do not, the limit on one case's work stops it. */
double candidate_transfers(const Candidate *candidate) {
    enum { HUGE_JOB_REPLICAS = 16, GPUS_PER_TRANSFER = 8 };
    const Parallel *parallel = &candidate->parallel;
    double gpus = (double)candidate->layout.gpus / candidate->shrink, routing = 0;
    if (gpus > HUGE_JOB_GPUS) {
        routing = gpus / GPUS_PER_TRANSFER;
        gpus *= fmin((double)HUGE_JOB_REPLICAS * candidate->shrink / candidate->layout.dp, 1);
    }
    double units = parallel->pp > 1 ? gpus / parallel->tp : 1;
    return routing + 2 * units * simulated_micro_batches(candidate) * candidate->layout.chunks *
                         (1 + (parallel->cp > 1) + (parallel->ep > 1));
}

/* Events for one layer and micro-batch, counted on Llama 3: traffic for shards runs beside every
 * layer, and splits it at each of the layer's own collectives. So does a tensor-parallel group that
 * spans nodes. */
double candidate_work(const Problem *problem, const Candidate *candidate) {
    enum { PLAIN_LAYER_EVENTS = 11, SPLIT_LAYER_EVENTS = 60 };
    const Parallel *parallel = &candidate->parallel;
    bool is_split = parallel->tp * parallel->cp * parallel->ep > 1;
    double events = parallel->zero < 2 ? 0 : is_split ? SPLIT_LAYER_EVENTS : PLAIN_LAYER_EVENTS;
    if (parallel->tp > problem->platform.domain_gpus)
        events = SPLIT_LAYER_EVENTS;
    return candidate_transfers(candidate) +
           events * problem->training.model.layers * simulated_micro_batches(candidate);
}

/* Two and three rounds of the pipeline show its steady state. One that never fills has none, and
 * each micro-batch adds the time of its slowest stage. */
void candidate_cut_short(const Problem *problem, Candidate *candidate) {
    enum { UNFILLED_ROUND = 4 };
    const Parallel *parallel = &candidate->parallel;
    int all = candidate->layout.micro_batches;
    bool never_fills =
        all <= parallel->pp && parallel->vpp == 1 && parallel->schedule == SCHEDULE_1F1B;
    int round = never_fills ? UNFILLED_ROUND : parallel->pp;
    if (problem->training.batch_split == BATCH_SPLIT_EVEN && 2 * (2 + 3) * round <= all) {
        candidate->few_micro_batches[0] = 2 * round;
        candidate->few_micro_batches[1] = 3 * round;
    }
}

static bool set_micro_batches(const Problem *problem, const Candidate *candidate, int count,
                              Case *c) {
    double batch = (double)candidate->global_batch * count / candidate->layout.micro_batches;
    return case_set_number(problem->arena, c, "workload.global_batch",
                           ceil(batch / candidate->shrink), problem->err);
}

bool tried_prepare(const Problem *problem, const Candidate *candidate, Tried *out) {
    *out = (Tried){.candidate = candidate, .set = candidate_set(problem, candidate)};
    if (!case_with(problem->arena, &problem->base, out->set, &out->c, problem->err))
        return false;
    out->c.gpus = candidate->layout.gpus / candidate->shrink;
    out->c.skip_blame = true;
    out->c.most_work = problem->most_case_work;
    if (candidate->shrink > 1) {
        out->c.ignore_memory = true;   /* its shards are larger than they will be */
        out->c.scenario = (Source){0}; /* which may name ranks that it lacks */
    }
    int few = candidate->few_micro_batches[1];
    return (candidate->shrink == 1 && few == 0) ||
           set_micro_batches(problem, candidate, few > 0 ? few : candidate->layout.micro_batches,
                             &out->c);
}

typedef LIST(Case) Cases;

static size_t place_of(Arena *arena, Cases *cases, const Case *c) {
    for (size_t i = 0; i < cases->count; i++)
        if (cases->items[i].gpus == c->gpus &&
            cJSON_Compare(cases->items[i].workload.json, c->workload.json, true))
            return i;
    *LIST_PUSH(arena, cases) = *c;
    return cases->count - 1;
}

static void read_figures(Tried *tried) {
    const RunResult *run = tried->result.run;
    tried->step_s = tried->train_s = INFINITY;
    if (!run)
        return;
    tried->step_s = run->step_time_s;
    tried->mfu = run->mfu;
    tried->train_s = run->train.time_s;
    tried->train_energy_j = run->train.energy_j;
    tried->train_usd = run->train.cost_usd;
}

/* A run's totals are those of its step, times steps that fall as the micro-batches rise. */
static void extend_figures(Tried *tried, const RunResult *shorter) {
    const int *few = tried->candidate->few_micro_batches;
    double all = tried->candidate->layout.micro_batches, reach = (all - few[1]) / (few[1] - few[0]);
    double step_s = tried->step_s + reach * fmax(tried->step_s - shorter->step_time_s, 0);
    double slowing = step_s / all / (tried->step_s / few[1]);
    double energy = tried->train_energy_j * few[1];
    tried->step_s = step_s;
    tried->mfu /= slowing;
    tried->train_s *= slowing;
    tried->train_usd *= slowing;
    tried->train_energy_j = (energy + reach * (energy - shorter->train.energy_j * few[0])) / all;
}

typedef struct {
    bool is_hopeless;
    size_t own, shorter;
} Placing;

static void read_results(Tried *tried, Placing placing, const CaseResult *results) {
    bool is_short = tried->candidate->few_micro_batches[0] > 0;
    const CaseResult *shorter = &results[placing.shorter];
    if (placing.is_hopeless) {
        tried->result =
            (CaseResult){STATUS_CANNOT_RUN, .message = WORK_SPENT, .was_too_costly = true};
    } else {
        tried->result = is_short && !shorter->run ? *shorter : results[placing.own];
        tried->work = case_work_done(&tried->c, &results[placing.own]) +
                      (is_short ? case_work_done(&tried->c, shorter) : 0);
    }
    read_figures(tried);
    if (is_short && tried->result.run)
        extend_figures(tried, shorter->run);
}

bool tried_run(const Problem *problem, Tried *tried, size_t count) {
    Arena *arena = problem->arena;
    Placing *placings = ARENA_ARRAY(arena, Placing, count);
    Cases cases = {0};
    for (size_t i = 0; i < count; i++) {
        const Candidate *candidate = tried[i].candidate;
        Case shorter = tried[i].c;
        placings[i].is_hopeless =
            candidate_transfers(candidate) > hopeless_work * shorter.most_work;
        if (placings[i].is_hopeless)
            continue;
        placings[i].own = place_of(arena, &cases, &tried[i].c);
        if (candidate->few_micro_batches[0] == 0)
            continue;
        if (!set_micro_batches(problem, candidate, candidate->few_micro_batches[0], &shorter))
            return false;
        placings[i].shorter = place_of(arena, &cases, &shorter);
    }
    CaseResult *results = ARENA_ARRAY(arena, CaseResult, cases.count + 1);
    if (!runner_run(problem->runner, arena, cases.items, cases.count, results, problem->err))
        return false;
    for (size_t i = 0; i < count; i++)
        read_results(&tried[i], placings[i], results);
    return true;
}
