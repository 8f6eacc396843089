#include "analysis/advise/advise.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/advise/proposals.h"

static const double least_gain = 1.01;
/* Random arrivals make a served load's figures noisier. */
static const double least_capped_gain = 1.05;
/* A cause with a smaller share of the step is not worth a remedy. */
static const double least_share = 0.01;

/* The remedies that are a kind's own; those of the cluster are for all. */
static bool (*const proposers[KIND_COUNT])(Advisor *, Error *) = {
    [KIND_SERVING] = propose_for_serving,
    [KIND_TRACE] = propose_for_trace,
    [KIND_TRAINING] = propose_for_training,
};

static unsigned bottleneck_of(const RunResult *run) {
    static const char *const of_fleets[] = {"memory_bandwidth", "kv_capacity", "queueing", NULL};
    int cause = name_index(run->bottleneck, cause_names);
    int own = name_index(run->bottleneck, of_fleets);
    return cause >= 0 ? 1u << cause : own >= 0 ? (unsigned)ON_MEMORY_RATE << own : 0;
}

/* A remedy is tried if it has one of these. With no step to break down, all are. */
static unsigned traits_worth_trying(const RunResult *baseline) {
    unsigned traits = isnan(baseline->step_time_s) ? ~0u : OBVIOUS;
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        if (baseline->breakdown_s[cause] >= least_share * baseline->step_time_s)
            traits |= 1u << cause;
    return traits;
}

/* By the first rate of work that the baseline has, or else by the step time. */
static double speedup(const RunResult *run, const RunResult *baseline) {
    static const RunFigure rates[] = {RUN_FIGURE(tokens_per_s), RUN_FIGURE(output_tokens_per_s),
                                      RUN_FIGURE(requests_per_s)};
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        if (run_figure(baseline, rates[i]) > 0)
            return run_figure(run, rates[i]) / run_figure(baseline, rates[i]);
    return baseline->step_time_s / run->step_time_s;
}

typedef struct {
    const Proposal *proposal;
    const RunResult *run;   /* NULL when it is skipped */
    const char *reason;     /* why it is */
    double speedup;         /* 0 when it is skipped */
    double latency_speedup; /* of serving's mean request; NAN otherwise */
} Verdict;

typedef LIST(Verdict) Verdicts;

/* A load that arrives at a fixed rate caps the throughput, so only latency can improve. */
static bool is_capped_by_load(const RunResult *baseline) {
    return !isnan(baseline->capacity_requests_per_s) && !baseline->overloaded;
}

static int by_gain(const void *left, const void *right) {
    const Verdict *a = left, *b = right;
    if (a->speedup != b->speedup)
        return a->speedup > b->speedup ? -1 : 1;
    return a->proposal < b->proposal ? -1 : 1;
}

static void judge(Verdict *verdict, const CaseResult *result, const RunResult *baseline) {
    const RunResult *run = result->run;
    if (!run || run->requests.rejected > baseline->requests.rejected) {
        verdict->reason = run ? "it rejects requests that are now served" : result->message;
        return;
    }
    verdict->run = run;
    verdict->speedup = speedup(run, baseline);
    verdict->latency_speedup = baseline->e2e_s.mean / run->e2e_s.mean;
}

/* The best first, and only the best of those that share a name. */
static void rank(Verdicts *verdicts) {
    size_t kept = 0;
    if (verdicts->count > 0)
        qsort(verdicts->items, verdicts->count, sizeof(Verdict), by_gain);
    for (size_t i = 0; i < verdicts->count; i++) {
        bool seen = false;
        for (size_t k = 0; k < kept; k++)
            seen |=
                strcmp(verdicts->items[k].proposal->name, verdicts->items[i].proposal->name) == 0;
        if (!seen)
            verdicts->items[kept++] = verdicts->items[i];
    }
    verdicts->count = kept;
}

static bool simulate_and_rank(const Runner *runner, const Advisor *advisor, Verdicts *verdicts,
                              Error *err) {
    Arena *arena = advisor->arena;
    Case *cases = ARENA_ARRAY(arena, Case, verdicts->count), base = advisor->job->c;
    CaseResult *results = ARENA_ARRAY(arena, CaseResult, verdicts->count);
    base.skip_blame = true;
    /* --ignore-memory excuses only a job that did not fit to begin with. */
    base.ignore_memory &= advisor->baseline->overflows;
    for (size_t i = 0; i < verdicts->count; i++)
        if (!case_with(arena, &base, verdicts->items[i].proposal->set, &cases[i], err))
            return false;
    if (!runner_run(runner, arena, cases, verdicts->count, results, err))
        return false;
    for (size_t i = 0; i < verdicts->count; i++)
        judge(&verdicts->items[i], &results[i], advisor->baseline);
    rank(verdicts);
    return true;
}

static int by_latency(const void *left, const void *right) {
    const Verdict *a = left, *b = right;
    if (a->latency_speedup != b->latency_speedup)
        return a->latency_speedup > b->latency_speedup ? -1 : 1;
    return by_gain(left, right);
}

static void describe_verdict(const Verdict *verdict, const RunResult *baseline, cJSON *row) {
    const Proposal *proposal = verdict->proposal;
    cJSON_AddStringToObject(row, "name", proposal->name);
    json_add_copy(row, "set", proposal->set);
    if (!verdict->run) {
        cJSON_AddStringToObject(row, "reason", verdict->reason);
        return;
    }
    cJSON_AddNumberToObject(row, "speedup", verdict->speedup);
    if (isfinite(verdict->latency_speedup))
        cJSON_AddNumberToObject(row, "latency_speedup", verdict->latency_speedup);
    bool overflows = verdict->run->overflows;
    bool late = baseline->meets_targets && verdict->run->misses_targets;
    json_add_text(row, "caveat", "%s%s%s", proposal->caveat ? proposal->caveat : "None.",
                  overflows ? " It does not fit in memory." : "",
                  late ? " It misses the latency targets." : "");
    cJSON_AddBoolToObject(row, "has_caveat", proposal->caveat || overflows || late);
    cJSON_AddBoolToObject(row, "needs_hardware", proposal->traits & PURCHASE);
    cJSON_AddBoolToObject(row, "changes_results", proposal->traits & ALTERS);
    cJSON_AddBoolToObject(row, "acts_on_bottleneck", proposal->traits & bottleneck_of(baseline));
}

static void describe_verdicts(Arena *arena, Verdicts verdicts, const RunResult *baseline,
                              cJSON *result) {
    cJSON *remedies = cJSON_AddArrayToObject(result, "remedies");
    cJSON *no_help = cJSON_AddArrayToObject(result, "would_not_help");
    cJSON *skipped = cJSON_AddArrayToObject(result, "skipped");
    bool capped = is_capped_by_load(baseline);
    Verdicts quicker = {0};
    for (size_t i = 0; i < verdicts.count; i++) {
        const Verdict *verdict = &verdicts.items[i];
        bool helps = verdict->speedup >= (capped ? least_capped_gain : least_gain);
        if (!helps && capped && verdict->latency_speedup >= least_capped_gain)
            *LIST_PUSH(arena, &quicker) = *verdict;
        else
            describe_verdict(verdict, baseline,
                             json_append_object(helps          ? remedies
                                                : verdict->run ? no_help
                                                               : skipped));
    }
    if (quicker.count == 0)
        return;
    qsort(quicker.items, quicker.count, sizeof(Verdict), by_latency);
    cJSON *rows = cJSON_AddArrayToObject(result, "latency_remedies");
    for (size_t i = 0; i < quicker.count; i++)
        describe_verdict(&quicker.items[i], baseline, json_append_object(rows));
}

static bool shares_a_key(const cJSON *set, const cJSON *other) {
    const cJSON *item;
    cJSON_ArrayForEach (item, other) {
        if (cJSON_GetObjectItemCaseSensitive(set, item->string))
            return true;
    }
    return false;
}

/* Gains do not add up, so the harmless software remedies are also simulated together: the best two,
 * the best three and so on, of which the fastest is reported. */
static bool describe_together(const Runner *runner, const Advisor *advisor, Verdicts verdicts,
                              cJSON *result, Error *err) {
    Arena *arena = advisor->arena;
    Proposal *unions = ARENA_ARRAY(arena, Proposal, verdicts.count), *last = NULL;
    Verdicts tries = {0};
    double best_alone = 1;
    for (size_t i = 0; i < verdicts.count && verdicts.items[i].speedup >= least_gain; i++) {
        const Proposal *next = verdicts.items[i].proposal;
        if ((next->traits & (PURCHASE | ALTERS)) || (last && shares_a_key(last->set, next->set)))
            continue;
        unions[i] =
            (Proposal){last ? arena_printf(arena, "%s; %s", last->name, next->name) : next->name,
                       .set = json_new_object(arena)};
        set_merge(unions[i].set, last ? last->set : NULL);
        set_merge(unions[i].set, next->set);
        if (last)
            *LIST_PUSH(arena, &tries) = (Verdict){.proposal = &unions[i]};
        best_alone = fmax(best_alone, verdicts.items[i].speedup);
        last = &unions[i];
    }
    if (!simulate_and_rank(runner, advisor, &tries, err))
        return false;
    if (tries.count == 0 || tries.items[0].speedup < best_alone * least_gain)
        return true;
    cJSON *row = cJSON_AddObjectToObject(result, "together");
    cJSON_AddStringToObject(row, "name", tries.items[0].proposal->name);
    json_add_copy(row, "set", tries.items[0].proposal->set);
    cJSON_AddNumberToObject(row, "speedup", tries.items[0].speedup);
    return true;
}

bool advise(const Runner *runner, Arena *arena, const Case *c, cJSON *result, Error *err) {
    CaseResult own;
    if (!runner_run_case(runner, arena, c, &own, err))
        return false;
    const RunResult *baseline = own.run;
    const WorkloadKind *kind = own.prepared->workload->kind;
    Advisor advisor = {.arena = arena, .job = own.prepared, .baseline = baseline};
    if (proposers[kind->id] && !proposers[kind->id](&advisor, err))
        return false;
    propose_for_cluster(&advisor);
    Verdicts verdicts = {0};
    for (size_t i = 0; i < advisor.proposals.count; i++)
        if (advisor.proposals.items[i].traits & traits_worth_trying(baseline))
            *LIST_PUSH(arena, &verdicts) = (Verdict){.proposal = &advisor.proposals.items[i]};
    if (!simulate_and_rank(runner, &advisor, &verdicts, err))
        return false;

    cJSON_AddStringToObject(result, "kind", kind->name);
    cJSON_AddStringToObject(result, "bottleneck", baseline->bottleneck);
    json_add_members(cJSON_AddObjectToObject(result, "baseline"), baseline->json,
                     "step_time_s tokens_per_s output_tokens_per_s e2e_s breakdown_s memory");
    result_adopt_warnings(result, baseline);
    result_adopt_assumptions(result, baseline);
    describe_verdicts(arena, verdicts, baseline, result);
    if (!is_capped_by_load(baseline))
        return describe_together(runner, &advisor, verdicts, result, err);
    result_warn(result, "The fleet keeps up with its load, so no remedy can raise its "
                        "throughput much: look at their latency.");
    return true;
}
