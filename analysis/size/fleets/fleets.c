/* Runs the searches of all formats side by side: a round has one simulation for each. */
#include "analysis/size/fleets/fleets.h"

#include <math.h>

#include "analysis/size/fleets/loads.h"
#include "analysis/size/question.h"
#include "run/changes.h"

enum { MAX_GPUS = 1 << 14 };
static const double format_work = 1e7, fleet_work = 3e7;

typedef struct {
    const Runner *runner;
    Arena *arena;
    Case base;
    FleetSearch *searches;
    size_t count;
    Error *err;
} Sizing;

static bool attempt_case(const Sizing *sizing, Attempt *attempt, Case *out) {
    const Probe *probe = attempt->probe;
    attempt->set = json_clone(sizing->arena, probe->set);
    if (attempt->prefill_replicas > 0)
        set_number(attempt->set, "workload.prefill_pool.replicas", attempt->prefill_replicas);
    cJSON *set = json_clone(sizing->arena, attempt->set);
    bool alone = probe->checks_idle || (probe->scaled && attempt->prefill_replicas == 0 &&
                                        probe->workload->requests.concurrency > 0);
    int replicas = alone ? 1 : attempt->replicas, pool = attempt->prefill_replicas;
    if (attempt->slice > 0) {
        replicas = attempt->slice;
        pool = (int)ceil((double)pool * attempt->slice / attempt->replicas);
        load_set_slice(probe, (double)attempt->slice / attempt->replicas, set);
        if (pool > 0)
            set_number(set, "workload.prefill_pool.replicas", pool);
    } else if (probe->checks_idle) {
        load_set_idle(probe->workload, set);
    } else if (probe->scaled) {
        load_set_short(probe, alone ? attempt->replicas : 1, set);
    }
    if (!case_with(sizing->arena, &sizing->base, set, out, sizing->err))
        return false;
    out->gpus = probe_gpus(probe, replicas, pool);
    out->skip_blame = probe->checks_idle || probe->scaled; /* neither is ever the answer */
    return true;
}

static bool run_probes(const Sizing *sizing, Attempt (*choose)(const FleetSearch *)) {
    Attempt *attempts = ARENA_ARRAY(sizing->arena, Attempt, sizing->count);
    Case *cases = ARENA_ARRAY(sizing->arena, Case, sizing->count);
    CaseResult *results = ARENA_ARRAY(sizing->arena, CaseResult, sizing->count);
    for (;;) {
        size_t count = 0;
        for (size_t i = 0; i < sizing->count; i++) {
            attempts[i] = choose(&sizing->searches[i]);
            if (attempts[i].probe && !attempt_case(sizing, &attempts[i], &cases[count++]))
                return false;
        }
        if (count == 0)
            return true;
        if (!runner_run(sizing->runner, sizing->arena, cases, count, results, sizing->err))
            return false;
        for (size_t i = 0, k = 0; i < sizing->count; i++) {
            if (!attempts[i].probe)
                continue;
            if (!attempts[i].probe->checks_idle) /* those are few, and every search needs them */
                sizing->searches[i].work += case_work_done(&cases[k], &results[k]);
            fleet_search_note(&sizing->searches[i], attempts[i], results[k++]);
        }
    }
}

static bool prefill_case(const Sizing *sizing, const FleetSearch *search, const Probe *probe,
                         Case *out) {
    enum { BATCHES = 8 };
    ServingLayout layout = probe->replica.layout;
    double batch = ceil(replica_settings(search->job, layout).max_batch_tokens /
                        search->workload->requests.input.mean);
    cJSON *unloaded = json_clone(sizing->arena, probe->set);
    cJSON *prompts = json_new_object(sizing->arena);
    set_absent(unloaded, "workload.requests");
    load_set_prompts(search->workload,
                     BATCHES * fmin(batch, 1024) * layout.pp * layout_attention_groups(layout),
                     prompts);
    Case c = sizing->base;
    c.gpus = probe->replica.gpus;
    return case_with(sizing->arena, &c, unloaded, &c, sizing->err) &&
           case_with(sizing->arena, &c, prompts, out, sizing->err);
}

static bool add_pool_probes(const Sizing *sizing) {
    LIST(Case) cases = {0};
    LIST(Probe *) measured = {0};
    const FleetSearch *end = sizing->searches + sizing->count;
    for (const FleetSearch *search = sizing->searches; search < end; search++)
        for (size_t i = 0; i < search->probes.count; i++) {
            Probe *probe = search->probes.items[i];
            if (!fleet_search_wants_prefill_rate(search, probe))
                continue;
            *LIST_PUSH(sizing->arena, &measured) = probe;
            if (!prefill_case(sizing, search, probe, LIST_PUSH(sizing->arena, &cases)))
                return false;
        }
    CaseResult *results = ARENA_ARRAY(sizing->arena, CaseResult, cases.count);
    if (!runner_run(sizing->runner, sizing->arena, cases.items, cases.count, results, sizing->err))
        return false;
    for (size_t i = 0; i < measured.count; i++)
        measured.items[i]->prompts_per_s = results[i].run ? results[i].run->requests_per_s : 0;
    for (size_t i = 0; i < sizing->count; i++)
        fleet_search_add_pool_probes(&sizing->searches[i]);
    return true;
}

static bool are_twins(const PreparedCase *a, const PreparedCase *b) {
    const ServingWorkload *first = a->workload->serving, *second = b->workload->serving;
    bool alike = !first->as_stored && !second->as_stored &&
                 serving_weight_bytes(first->precision) == serving_weight_bytes(second->precision);
    for (int i = 0; i < a->platform->device_count; i++) {
        const double *peaks = a->platform->devices[i].peak_flops;
        alike &= peaks[first->precision] > 0 && peaks[first->precision] == peaks[second->precision];
    }
    return alike;
}

/* The first format of the same size and speed, as fp8 is for int8 on most GPUs; often itself. */
static const FleetSearch *first_twin(const Sizing *sizing, const FleetSearch *search) {
    const FleetSearch *twin = sizing->searches;
    while (twin < search && !are_twins(twin->job, search->job))
        twin++;
    return twin;
}

static void add_probes(const Sizing *sizing, void (*add)(FleetSearch *)) {
    for (FleetSearch *search = sizing->searches; search < sizing->searches + sizing->count;
         search++)
        if (first_twin(sizing, search) == search)
            add(search);
}

static bool search_formats(const Sizing *sizing) {
    /* Under a rate all layouts compete from the start. With clients, a single replica tells whether
     * a fleet without pools will do, so those come first, and the cheapest to simulate first. */
    bool has_rate = sizing->searches->workload->requests.rate_per_s > 0;
    add_probes(sizing, fleet_search_add_tensor_probes);
    if (!has_rate && !run_probes(sizing, fleet_search_next))
        return false;
    add_probes(sizing, fleet_search_add_expert_probes);
    return run_probes(sizing, has_rate ? fleet_search_next_idle : fleet_search_next) &&
           add_pool_probes(sizing) && run_probes(sizing, fleet_search_next_or_confirmation);
}

/* A twin's simulations would be the same in every figure, so it takes the first one's. */
static void fill_format(Arena *arena, const FleetSearch *search, Format *format) {
    const ServingWorkload *workload = format->job.workload->serving;
    format->best = fleet_search_best(search);
    format->untried = fleet_search_untried(search);
    format->reason = format->untried.count > 0
                         ? "no fleet was found within the limit on work; raise --effort"
                         : search->reason;
    if (!format->best.run || search->workload == workload)
        return;
    cJSON *set = json_clone(arena, format->best.set);
    set_text(set, "workload.precision", precision_names[workload->precision]);
    format->best.set = set;
}

bool fleets_search(const Runner *runner, Arena *arena, const Case *base, double effort,
                   Format *formats, size_t count, Error *err) {
    Sizing sizing = {runner, arena, *base, ARENA_ARRAY(arena, FleetSearch, count), count, err};
    sizing.base.most_work = effort * fleet_work;
    sizing.base.cut_failure = true;
    int most_gpus = size_most_gpus(formats->job.platform, MAX_GPUS);
    for (size_t i = 0; i < count; i++)
        sizing.searches[i] =
            fleet_search_start(arena, &formats[i].job, most_gpus, effort * format_work);
    if (!search_formats(&sizing))
        return false;
    for (size_t i = 0; i < count; i++)
        fill_format(arena, first_twin(&sizing, &sizing.searches[i]), &formats[i]);
    return true;
}
