/* Under a rate, an idle replica tells its latency and its capacity, and so how large a fleet it may
 * need: the most promising layout goes first, and each of the others then needs one simulation, of
 * the largest fleet that would be a gain. With clients, the layouts go in the order added. */
#include "analysis/size/fleets/search.h"

#include <limits.h>
#include <math.h>

#include "analysis/size/fleets/loads.h"
#include "run/changes.h"

enum { MAX_REPLICA_GPUS = 512, RULED_OUT = 1 << 20 };
/* A search that has found nothing goes on for so many times its work. */
enum { OVERRUN = 10 };

FleetSearch fleet_search_start(Arena *arena, const PreparedCase *job, int most_gpus,
                               double most_work) {
    Replicas replicas = replicas_that_fit(arena, job, (int)fmin(most_gpus, MAX_REPLICA_GPUS));
    return (FleetSearch){arena,
                         job,
                         job->workload->serving,
                         most_gpus,
                         most_work,
                         replicas,
                         .reason = replicas.count == 0
                                       ? "the weights and one request fit in no layout"
                                       : "no fleet carries the load within the targets"};
}

static bool has_rate(const FleetSearch *search) {
    return search->workload->requests.rate_per_s > 0;
}

static bool may_scale(const FleetSearch *search) {
    return load_may_shorten(search->workload) && !search->job->c.scenario.json;
}

static Probe *add_probe(FleetSearch *search, Replica replica) {
    const ServingWorkload *workload = search->workload;
    const RequestPlan *load = &workload->requests;
    const LatencyTargets *targets = &workload->targets;
    ServingLayout layout = replica.layout;
    cJSON *set = json_new_object(search->arena);
    if (!workload->as_stored)
        set_text(set, "workload.precision", precision_names[workload->precision]);
    replica_set(set, workload, layout);
    double held = fmin(replica.requests, (double)replica_settings(search->job, layout).max_batch *
                                             layout.pp * layout_attention_groups(layout));
    bool has_targets = targets->ttft_s > 0 || targets->itl_s > 0 || targets->e2e_s > 0;
    Probe *probe = *LIST_PUSH(search->arena, &search->probes) = ARENA_NEW(search->arena, Probe);
    *probe =
        (Probe){.workload = workload,
                .replica = replica,
                .set = set,
                .checks_idle = !workload->disaggregated &&
                               (has_targets || (load->rate_per_s > 0 && !load->trace_path)),
                .scaled = has_targets && may_scale(search),
                .growth = first_growth,
                .least = (int)fmax(ceil(load->concurrency / held), 1 + workload->disaggregated)};
    return probe;
}

/* Data-parallel attention with the narrowest tp that fits, over a few numbers of GPUs. */
void fleet_search_add_expert_probes(FleetSearch *search) {
    Replicas replicas = search->replicas;
    enum { EXPERT_WIDTHS = 4 };
    int least_tp = INT_MAX, added = 0;
    for (size_t i = 0; i < replicas.count; i++)
        if (replicas.items[i].layout.pp == 1 &&
            layout_attention_groups(replicas.items[i].layout) > 1)
            least_tp = (int)fmin(least_tp, replicas.items[i].layout.tp);
    for (size_t i = 0; i < replicas.count && added < EXPERT_WIDTHS; i++) {
        ServingLayout layout = replicas.items[i].layout;
        if (layout.pp > 1 || layout.tp != least_tp || layout.ep <= layout.tp)
            continue;
        add_probe(search, replicas.items[i]);
        added++;
    }
}

/* Each tp without a pipeline, or else a node's worth of tp with the shallowest one. */
void fleet_search_add_tensor_probes(FleetSearch *search) {
    Replicas replicas = search->replicas;
    int widest = 0, last_tp = 0, first_pp = 0;
    for (size_t i = 0; i < replicas.count; i++)
        widest = (int)fmax(widest, replicas.items[i].layout.tp);
    for (size_t i = 0; i < replicas.count; i++) {
        ServingLayout layout = replicas.items[i].layout;
        /* Weights that only just fit leave little cache, so one stage more may be cheaper. */
        bool one_deeper = layout.tp == last_tp && layout.pp == first_pp + 1 && first_pp > 1;
        if (layout.ep > 1 || (layout.tp <= last_tp && !one_deeper) ||
            (layout.pp > 1 && layout.tp < fmin(widest, 8)))
            continue;
        first_pp = one_deeper ? first_pp : layout.pp;
        last_tp = layout.tp;
        add_probe(search, replicas.items[i]);
    }
}

static bool is_better(const SizedFleet *a, const SizedFleet *b) {
    if (a->gpus != b->gpus)
        return a->gpus < b->gpus;
    if ((a->prefill_replicas > 0) != (b->prefill_replicas > 0))
        return a->prefill_replicas == 0;
    return a->run->e2e_s.mean < b->run->e2e_s.mean;
}

/* NULL until one has passed. */
static Probe *best_probe(const FleetSearch *search) {
    Probe *best = NULL;
    for (size_t i = 0; i < search->probes.count; i++) {
        Probe *probe = search->probes.items[i];
        if (probe->passed.run && (!best || is_better(&probe->passed, &best->passed)))
            best = probe;
    }
    return best;
}

SizedFleet fleet_search_best(const FleetSearch *search) {
    const Probe *best = best_probe(search);
    return best ? best->passed : (SizedFleet){0};
}

static void give_pool(Probe *probe, PoolChoice pool) {
    ServingLayout layout = pool.prefiller->replica.layout;
    set_number(probe->set, "workload.prefill_pool.parallel.tp", layout.tp);
    set_number(probe->set, "workload.prefill_pool.parallel.pp", layout.pp);
    set_number(probe->set, "workload.prefill_pool.parallel.ep", layout.ep);
    probe->prefiller = pool.prefiller;
    probe->prefill_replicas = pool.replicas;
    probe->prefill_failed = 0;
}

static void add_pool_beside(FleetSearch *search, const Probe *plain) {
    if (!search->first_pool.prefiller || plain->abandoned)
        return;
    Probe *probe = add_probe(search, plain->replica);
    give_pool(probe, search->first_pool);
    probe->checks_idle = false;
    probe->scaled = may_scale(search);
    probe_inherit(probe, plain);
}

/* The prompts a second that a prefill pool is first sized for; 0 where no pool can save GPUs, as
 * for clients with no target, who need only room in the cache. */
static double pool_load_per_s(const FleetSearch *search) {
    const double busy_share = 0.9;
    const ServingWorkload *workload = search->workload;
    const RequestPlan *load = &workload->requests;
    const RunResult *without_pool = fleet_search_best(search).run;
    if (workload->disaggregated || workload->model.encoder_only || load->trace_path ||
        workload->settings.batching == BATCHING_STATIC)
        return 0;
    if (load->rate_per_s > 0)
        return load->rate_per_s / busy_share;
    if (!without_pool)
        return 0;
    if (workload->targets.itl_s > 0)
        return busy_share * load->concurrency / (load->output.mean * workload->targets.itl_s);
    bool has_targets = workload->targets.ttft_s > 0 || workload->targets.e2e_s > 0;
    return has_targets ? busy_share * load->concurrency / without_pool->e2e_s.mean : 0;
}

static int most_gainful_gpus(const FleetSearch *search) {
    const Probe *best = best_probe(search);
    return best ? best->passed.gpus - 1 : search->most_gpus;
}

bool fleet_search_wants_prefill_rate(const FleetSearch *search, const Probe *probe) {
    return pool_load_per_s(search) > 0 && probe->replica.gpus <= most_gainful_gpus(search) &&
           !(has_rate(search) && probe->checks_idle);
}

/* The layout that the prompts need fewest GPUs of, among those that take at most that share of the
 * target for a lone one. */
static PoolChoice choose_pool(const FleetSearch *search, double most_of_target) {
    double per_s = pool_load_per_s(search), fewest_gpus = most_gainful_gpus(search) + 1;
    PoolChoice pool = {0};
    for (size_t i = 0; i < search->probes.count; i++) {
        const Probe *probe = search->probes.items[i];
        double replicas = fmax(ceil(per_s / probe->prompts_per_s), 1);
        if (probe->prompts_per_s == 0 || replicas * probe->replica.gpus >= fewest_gpus ||
            probe->idle.over_target[LATENCY_TTFT] > most_of_target ||
            replica_spare_experts(&search->workload->model, probe->replica.layout) > 0)
            continue;
        pool = (PoolChoice){probe, (int)replicas};
        fewest_gpus = replicas * probe->replica.gpus;
    }
    return pool;
}

/* A pool for prefill keeps prompts and other requests' tokens from stalling each other, so it can
 * save GPUs under any target. Decoding is tried in every layout, since the best without a pool
 * depends on the targets. */
void fleet_search_add_pool_probes(FleetSearch *search) {
    const Model *model = &search->workload->model;
    const Probe *best = best_probe(search);
    size_t plain_count = search->probes.count;
    search->first_pool = choose_pool(search, 1);
    for (size_t i = 0; i < plain_count; i++) {
        const Probe *probe = search->probes.items[i];
        /* Pipelines are slow to simulate, and wide experts span the same nodes. */
        bool has_better =
            best && probe != best && probe->replica.layout.pp > 1 && model->experts > 0;
        if (!has_better && !(has_rate(search) && probe->checks_idle))
            add_pool_beside(search, probe);
    }
}

/* What the probe would simulate next, among the fleets that would be a gain. */
static Attempt attempt_of(const FleetSearch *search, Probe *probe) {
    const Probe *best = best_probe(search);
    int pool = probe->prefill_replicas, replicas = probe_next_replicas(probe);
    bool wins_ties = best && best->prefill_replicas > 0 && pool == 0;
    int most =
        (most_gainful_gpus(search) + wins_ties - probe_gpus(probe, 0, pool)) / probe->replica.gpus;
    if (probe->checks_idle && has_rate(search) && most > 0)
        return (Attempt){probe, .replicas = 1};
    /* If the largest fleet that would be a gain fails, the others do. */
    if (replicas > 0 && most >= probe->least && most > probe->failed)
        return (Attempt){probe, (best && probe != best) || replicas > most ? most : replicas,
                         .prefill_replicas = pool};
    if (probe == best && probe_next_prefill_replicas(probe) > 0)
        return (Attempt){probe, probe->passed.replicas,
                         .prefill_replicas = probe_next_prefill_replicas(probe)};
    return (Attempt){0};
}

/* In GPUs. A probe that has begun keeps its turn while it is not far behind. */
static double promise_of(const Probe *probe) {
    const double head_start = 0.8;
    bool has_begun = probe->failed > 0 || probe->prefill_failed > 0;
    return (has_begun ? head_start : 1) *
           probe_gpus(probe, probe_next_replicas(probe), probe->prefill_replicas);
}

/* Most fleets that are tried before one of their layout passes are far too slow between tokens,
 * which a few of their replicas show as well as all. */
static Attempt slice_first(Attempt attempt) {
    const Probe *probe = attempt.probe;
    if (probe && probe->scaled && !probe->checks_idle && !probe->passed.run &&
        probe->workload->targets.itl_s > 0 && probe->sliced != attempt.replicas)
        attempt.slice = load_slice_replicas(probe, attempt.replicas);
    return attempt;
}

Attempt fleet_search_next(const FleetSearch *search) {
    Probe *best = best_probe(search);
    if (search->work > search->most_work * (best ? 1 : OVERRUN))
        return (Attempt){0};
    if (best && attempt_of(search, best).probe)
        return attempt_of(search, best);
    Attempt next = {0};
    for (size_t i = 0; i < search->probes.count; i++) {
        Attempt attempt = attempt_of(search, search->probes.items[i]);
        if (attempt.probe && (!next.probe || (has_rate(search) &&
                                              promise_of(attempt.probe) < promise_of(next.probe))))
            next = attempt;
    }
    return slice_first(next);
}

Attempt fleet_search_next_idle(const FleetSearch *search) {
    Attempt next = fleet_search_next(search);
    return next.probe && next.probe->checks_idle ? next : (Attempt){0};
}

Attempt fleet_search_next_or_confirmation(const FleetSearch *search) {
    Attempt next = fleet_search_next(search);
    Probe *best = best_probe(search);
    if (next.probe || !best || !best->scaled)
        return next;
    best->scaled = false;
    return (Attempt){best, best->passed.replicas, best->passed.prefill_replicas, .confirms = true};
}

TextList fleet_search_untried(const FleetSearch *search) {
    TextList untried = {0};
    for (size_t i = 0; i < search->probes.count; i++) {
        Probe *probe = search->probes.items[i];
        int replicas = (int)fmax(probe->least, probe->failed + 1);
        int gpus = probe_gpus(probe, replicas, probe->prefill_replicas);
        if (probe->too_costly ? gpus <= most_gainful_gpus(search)
                              : attempt_of(search, probe).probe != NULL)
            *LIST_PUSH(search->arena, &untried) = arena_printf(
                search->arena, "%s%s", replica_name(search->arena, probe->replica.layout),
                probe->prefill_replicas > 0 ? " beside a pool for prefill" : "");
    }
    return untried;
}

static bool keeps_clients_waiting(const ServingWorkload *workload, const RunResult *run) {
    return workload->requests.concurrency > 0 && workload->targets.ttft_s == 0 &&
           workload->targets.itl_s > 0 &&
           LEAST_POOL_PACE * run->e2e_s.mean >
               workload->requests.output.mean * workload->targets.itl_s;
}

/* Whether a fleet with pools failed although it decodes fast enough. Beside late first tokens, a
 * near miss between tokens may be the chance of a run that was cut short. */
static bool lacks_prefill(const ServingWorkload *workload, const RunResult *run) {
    const double near_miss = 1.02;
    const LatencyTargets *targets = &workload->targets;
    bool is_late = targets->ttft_s > 0 && json_number(run->json, "ttft_s.p90") > targets->ttft_s;
    double itl_s = targets->itl_s > 0 ? targets->itl_s * (is_late ? near_miss : 1) : INFINITY;
    return !run->overloaded && json_number(run->json, "tpot_s.p90") <= itl_s &&
           json_number(run->json, "cache.limiting_share") < 0.25;
}

/* Whether most first tokens are late although few can have waited, as all take as long or the pool
 * could take twice the load. Unless it has passed before, the pool's layout is then too slow. */
static bool prefills_too_slowly(const Probe *probe, int pool, const RunResult *run) {
    const LatencyTargets *targets = &probe->workload->targets;
    double rate_per_s = probe->workload->requests.rate_per_s;
    double median_s = json_number(run->json, "ttft_s.p50");
    return probe->met.replicas == 0 && rate_per_s > 0 && targets->ttft_s > 0 &&
           targets->share > 0.5 && median_s > targets->ttft_s &&
           (json_number(run->json, "ttft_s.p90") < 1.01 * median_s ||
            pool * probe->prefiller->prompts_per_s >= 2 * rate_per_s);
}

/* With a layout that is clearly quicker, if there is one. Other probes keep theirs, since the
 * cache's way to the layout that decodes is part of the wait. */
static void replace_pool(const FleetSearch *search, Probe *probe) {
    const double quicker = 0.9;
    PoolChoice pool =
        choose_pool(search, quicker * probe->prefiller->idle.over_target[LATENCY_TTFT]);
    if (pool.prefiller)
        give_pool(probe, pool);
    else
        probe->abandoned = true;
}

/* A fleet says how much it can take. Another takes as much for each replica, unless a scenario or a
 * pool's share tells them apart. Beside a pool for prefill, more replicas take no more for each. */
static void note_capacity(const FleetSearch *search, Probe *probe, int replicas,
                          const RunResult *run) {
    double fleets = search->workload->requests.rate_per_s / run->capacity_requests_per_s;
    bool pooled = probe->prefill_replicas > 0;
    double margin =
        search->job->c.scenario.json || search->workload->disaggregated || pooled ? 0.97 : 0.999;
    if (isfinite(fleets) && (!pooled || run->overloaded))
        probe->least = (int)fmin(fmax(probe->least, ceil(margin * fleets * replicas)), RULED_OUT);
}

/* Under data-parallel attention one group's prompt stalls all, and the more groups, the more often.
 * So where the time between tokens rules out one width, only pools can save the wider ones. */
static void rule_out_wider(const FleetSearch *search, const Probe *probe, const RunResult *run) {
    double target_s = search->workload->targets.itl_s;
    if (target_s == 0 || !best_probe(search) ||
        layout_attention_groups(probe->replica.layout) == 1 ||
        !(json_number(run->json, "tpot_s.p90") > target_s))
        return;
    for (size_t i = 0; i < search->probes.count; i++) {
        Probe *other = search->probes.items[i];
        if (other->prefill_replicas == 0 && other->replica.layout.ep > probe->replica.layout.ep)
            other->least = RULED_OUT;
    }
}

/* How large a pool the prompts need hardly depends on the layout that decodes. */
static void share_pool_size(const FleetSearch *search, const Probe *passer) {
    for (size_t i = 0; i < search->probes.count; i++) {
        Probe *other = search->probes.items[i];
        if (!other->prefiller || !passer->prefiller || other->passed.run)
            continue;
        if (other->prefiller != passer->prefiller &&
            probe_gpus(other, 0, other->prefill_replicas) >=
                probe_gpus(passer, 0, passer->prefill_replicas))
            give_pool(other, (PoolChoice){passer->prefiller, passer->prefill_replicas});
        if (other->prefiller == passer->prefiller &&
            other->prefill_failed < passer->prefill_replicas) {
            other->prefill_replicas = passer->prefill_replicas;
            other->prefill_failed = (int)fmax(other->prefill_failed, passer->prefill_failed);
        }
    }
}

static void note_idle(FleetSearch *search, Probe *probe, const RunResult *run) {
    probe->checks_idle = false;
    probe->abandoned = !serving_result_is_good(run);
    note_capacity(search, probe, 1, run);
    probe_note_idle(probe, run);
    if (has_rate(search))
        add_pool_beside(search, probe);
}

static void note_small_pool(const FleetSearch *search, Attempt attempt, const RunResult *run) {
    int pool = attempt.prefill_replicas;
    if (prefills_too_slowly(attempt.probe, pool, run)) {
        replace_pool(search, attempt.probe);
        return;
    }
    double growth = attempt.confirms ? first_growth : 0.2;
    attempt.probe->prefill_failed = pool;
    attempt.probe->prefill_replicas = (int)ceil((1 + growth) * pool);
}

static void note_fleet(const FleetSearch *search, Attempt attempt, const RunResult *run) {
    Probe *probe = attempt.probe;
    int pool = attempt.prefill_replicas;
    bool trims_pool = probe->passed.run && attempt.replicas == probe->passed.replicas;
    if (!trims_pool)
        note_capacity(search, probe, attempt.replicas, run);
    if (serving_result_is_good(run) &&
        !(pool > 0 && keeps_clients_waiting(search->workload, run))) {
        Replica prefill = probe->prefiller ? probe->prefiller->replica : (Replica){0};
        probe_note_pass(probe,
                        (SizedFleet){probe->replica, prefill, attempt.replicas, pool,
                                     probe_gpus(probe, attempt.replicas, pool), attempt.set, run});
        share_pool_size(search, probe);
    } else if (trims_pool) {
        probe->prefill_failed = pool;
    } else if (pool > 0 && lacks_prefill(search->workload, run)) {
        note_small_pool(search, attempt, run);
    } else {
        probe_note_failure(probe, attempt.replicas, run);
        if (pool == 0 && !attempt.confirms && !probe->passed.run)
            rule_out_wider(search, probe, run);
    }
}

/* A slice's load is less even than its fleet's, so only a wide miss by most requests counts. */
static void note_slice(const FleetSearch *search, Attempt attempt, const RunResult *run) {
    const double sure_miss = 1.1;
    if (!run ||
        !(json_number(run->json, "tpot_s.p50") > sure_miss * search->workload->targets.itl_s)) {
        attempt.probe->sliced = attempt.replicas;
        return;
    }
    probe_note_failure(attempt.probe, attempt.replicas, run);
    if (attempt.prefill_replicas == 0)
        rule_out_wider(search, attempt.probe, run);
}

void fleet_search_note(FleetSearch *search, Attempt attempt, CaseResult result) {
    Probe *probe = attempt.probe;
    const RunResult *run = result.run;
    if (attempt.confirms) { /* what the short runs missed by says nothing of the whole */
        probe->passed = (SizedFleet){0};
        probe->missed = probe->missed_before = (LoadPoint){0};
        probe->growth = first_growth;
        probe->least = attempt.replicas;
        probe->full_replicas = 0;
    }
    if (attempt.slice > 0) {
        note_slice(search, attempt, run);
    } else if (!run || run->requests.rejected > 0) { /* however many replicas there are */
        search->reason =
            run ? "the engine rejects the longest requests; `prerun run` names the limit"
                : result.message;
        probe->abandoned = true;
        probe->checks_idle = false;
        probe->too_costly = result.was_too_costly;
    } else if (probe->checks_idle) {
        note_idle(search, probe, run);
    } else {
        note_fleet(search, attempt, run);
    }
}
