#include "analysis/plan/space.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "analysis/plan/bound.h"
#include "base/text.h"
#include "run/changes.h"
#include "workloads/import/import.h"
#include "workloads/training/divide.h"

enum { MIN_CONTEXT_TOKENS = 256 }; /* on one rank, below which splitting a sequence never pays */

bool problem_read(const Runner *runner, Arena *arena, const Case *c, cJSON *result, Problem *out,
                  Error *err) {
    PreparedCase job;
    if (!case_prepare(runner->memo, c, &job, err))
        return false;
    for (size_t i = 0; i < job.workload->warnings.count; i++)
        result_warn(result, "%s", job.workload->warnings.items[i]);
    *out = (Problem){runner,
                     arena,
                     err,
                     *c,
                     *job.workload->training,
                     *job.platform,
                     job.calibration->tuning,
                     .capacity_bytes = INFINITY,
                     .most_case_work = INFINITY};
    out->base.workload = out->training.source; /* an imported one, as the plain one that it means */
    out->base.ignore_memory = false;
    if (import_needs_gpus(c->workload))
        out->imported = c->workload;
    out->training.scenario_spread = job.scenario->sequence_spread;
    for (int i = 0; i < out->platform.device_count; i++) {
        if (!training_check_device(&out->training, &out->platform.devices[i], err))
            return false;
        out->capacity_bytes = fmin(out->capacity_bytes, out->platform.devices[i].memory_bytes);
    }
    return true;
}

Space space_whole(const Problem *problem) {
    return (Space){.max_tp = 64,
                   .max_pp = 256,
                   .max_vpp = 16,
                   .max_cp = 256,
                   .max_ep = 4096,
                   .max_zero = 3,
                   .max_recompute = RECOMPUTE_FULL,
                   .min_offload = problem->training.offload,
                   .max_offload = problem->training.offload};
}

typedef struct {
    const Problem *problem;
    const Space *space;
    int gpus;
    bool first_only;
    Training training; /* changed as the walk goes */
    Bounds bounds;
    Candidates found;
} Walk;

static Walk walk_start(const Problem *problem, const Space *space, int gpus, bool first_only) {
    return (Walk){problem,
                  space,
                  gpus,
                  first_only,
                  problem->training,
                  .bounds = {.arena = problem->arena, .problem = problem}};
}

static bool is_done(const Walk *walk) {
    return walk->first_only && walk->found.fitting.count > 0;
}

static bool fits_the_host(const Walk *walk, const Layout *layout) {
    double limit_bytes = walk->problem->host_bytes_per_gpu;
    if (limit_bytes == 0 || walk->training.offload == OFFLOAD_NONE)
        return true;
    for (int stage = 0; stage < walk->training.parallel.pp; stage++)
        if (training_stage_memory(&walk->training, layout, stage).host > limit_bytes)
            return false;
    return true;
}

/* The first stage alone weeds out most of what is too large. */
static bool fits(Walk *walk, const Layout *layout, double *peak_bytes) {
    double capacity_bytes = walk->problem->capacity_bytes;
    *peak_bytes = training_stage_memory(&walk->training, layout, 0).peak;
    if (*peak_bytes <= capacity_bytes && walk->training.parallel.pp > 1)
        *peak_bytes = training_memory(&walk->training, layout).peak;
    if (*peak_bytes > capacity_bytes) {
        if (walk->found.least_bytes == 0 || *peak_bytes < walk->found.least_bytes)
            walk->found.least_bytes = *peak_bytes;
        return false;
    }
    bool host_fits = fits_the_host(walk, layout);
    walk->found.host_limited |= !host_fits;
    return host_fits;
}

static void add_candidate(Walk *walk, const Layout *layout, double peak_bytes) {
    const Training *training = &walk->training;
    double bound_s = walk->first_only ? 0 : step_lower_bound_s(&walk->bounds, training, layout);
    if (walk->space->longest_sequence_s > 0 &&
        bound_s > walk->space->longest_sequence_s * training->global_batch)
        return;
    *LIST_PUSH(walk->problem->arena, &walk->found.fitting) =
        (Candidate){.parallel = training->parallel,
                    .micro_batch = training->micro_batch,
                    .global_batch = training->global_batch,
                    .recompute = training->recompute,
                    .recompute_method = training->recompute_method,
                    .recompute_num_layers = training->recompute_num_layers,
                    .offload = training->offload,
                    .precision = training->precision,
                    .layout = *layout,
                    .peak_bytes = peak_bytes,
                    .bound_s = bound_s,
                    .guess_s = bound_s,
                    .shrink = 1};
}

typedef enum { TRY_FITS, TRY_TOO_LARGE, TRY_INVALID } Try;

/* A bound is cheaper than the memory of every stage. The first stage alone weeds out most of what
 * is too large, whose layers would otherwise be priced for nothing. */
static bool is_too_slow(Walk *walk, const Layout *layout) {
    Training *training = &walk->training;
    if (walk->space->longest_sequence_s == 0)
        return false;
    training->recompute = walk->space->max_recompute;
    if (training_stage_memory(training, layout, 0).peak > walk->problem->capacity_bytes)
        return false;
    training->recompute = walk->space->min_recompute;
    return step_lower_bound_s(&walk->bounds, training, layout) >
           walk->space->longest_sequence_s * training->global_batch;
}

static Try try_savings(Walk *walk) {
    const Space *space = walk->space;
    Training *training = &walk->training;
    Layout layout;
    training->offload = space->min_offload;
    if (!training_divides(training, walk->gpus, &layout) || is_too_slow(walk, &layout))
        return TRY_INVALID;
    Offload most = space->max_offload == OFFLOAD_ALL && training->parallel.zero < 3
                       ? OFFLOAD_OPTIMIZER
                       : space->max_offload;
    Recompute lightest = walk->first_only ? space->max_recompute : space->min_recompute;
    for (; training->offload <= most; training->offload++) {
        for (training->recompute = lightest; training->recompute <= space->max_recompute;
             training->recompute++) {
            double peak_bytes;
            if (fits(walk, &layout, &peak_bytes)) {
                add_candidate(walk, &layout, peak_bytes);
                return TRY_FITS;
            }
        }
    }
    training->recompute = space->max_recompute;
    walk->found.too_large++;
    return TRY_TOO_LARGE;
}

/* A larger micro-batch needs more memory, so the first that does not fit ends the walk. */
static void walk_micro_batches(Walk *walk, int replica_batch) {
    for (int size = 1; size <= replica_batch && !is_done(walk); size++) {
        if (replica_batch % size != 0)
            continue;
        walk->training.micro_batch = size;
        if (try_savings(walk) == TRY_TOO_LARGE)
            return;
    }
}

static void walk_sharding(Walk *walk, int replicas) {
    Parallel *parallel = &walk->training.parallel;
    int copies = replicas * parallel->cp;
    int node_copies = walk->problem->platform.domain_gpus / parallel->tp;
    int replica_batch = (walk->training.global_batch + replicas - 1) / replicas;
    bool nothing_to_shard = copies == 1 && walk->space->max_offload == OFFLOAD_NONE;
    int max_zero = nothing_to_shard ? walk->space->min_zero : walk->space->max_zero;
    for (parallel->zero = walk->space->min_zero; parallel->zero <= max_zero; parallel->zero++) {
        parallel->shard_group = 0;
        walk_micro_batches(walk, replica_batch);
        bool is_mix = walk->space->min_zero < walk->space->max_zero;
        if (is_mix && parallel->zero == 3 && node_copies > 1 && node_copies < copies &&
            copies % node_copies == 0) {
            parallel->shard_group = node_copies;
            walk_micro_batches(walk, replica_batch);
        }
    }
}

static void walk_chunks_and_experts(Walk *walk, int replicas) {
    Parallel *parallel = &walk->training.parallel;
    const Model *model = &walk->training.model;
    int stage_ranks = walk->gpus / parallel->pp;
    bool interleaves = parallel->pp > 1 && parallel->schedule != SCHEDULE_DUALPIPE;
    int max_vpp = interleaves ? (int)fmax(walk->space->max_vpp, 1) : 1;
    int max_ep = (int)fmax(fmin(walk->space->max_ep, model->experts), 1);
    for (int vpp = 1; vpp <= max_vpp && parallel->pp * vpp <= model->layers + 2; vpp++) {
        int chunks = parallel->pp * vpp;
        bool even = model->layers % chunks == 0 || (model->layers + 2) % chunks == 0;
        if (!even && vpp != 1 && vpp != 2 && vpp != 4)
            continue;
        parallel->vpp = vpp;
        for (parallel->ep = 1; parallel->ep <= max_ep; parallel->ep++)
            if (model->experts % parallel->ep == 0 && stage_ranks % parallel->ep == 0)
                walk_sharding(walk, replicas);
    }
}

static void walk_replica(Walk *walk) {
    const Training *given = &walk->problem->training;
    Training *training = &walk->training;
    const Parallel *parallel = &training->parallel;
    int replicas = walk->gpus / (parallel->tp * parallel->pp * parallel->cp);
    int batch = given->global_batch;
    training->global_batch = given->batch_split == BATCH_SPLIT_WEIGHTED
                                 ? batch
                                 : (batch + replicas - 1) / replicas * replicas;
    if (training->global_batch > batch * (1 + walk->space->batch_slack) || replicas > batch)
        return;
    bool same_stages = parallel->pp == given->parallel.pp;
    training->parallel.first_stage_layers = same_stages ? given->parallel.first_stage_layers : -1;
    training->parallel.last_stage_layers = same_stages ? given->parallel.last_stage_layers : -1;
    walk_chunks_and_experts(walk, replicas);
}

static void walk_stages(Walk *walk) {
    const Space *space = walk->space;
    Parallel *parallel = &walk->training.parallel;
    int ranks = walk->gpus / (parallel->tp * parallel->cp);
    int max_pp = (int)fmin(fmax(space->max_pp, 1), walk->training.model.layers);
    for (parallel->pp = (int)fmax(space->min_pp, 1); parallel->pp <= max_pp; parallel->pp++)
        if (ranks % parallel->pp == 0)
            walk_replica(walk);
}

static Candidates walk_space(const Problem *problem, const Space *space, int gpus,
                             bool first_only) {
    Walk walk = walk_start(problem, space, gpus, first_only);
    Parallel *parallel = &walk.training.parallel;
    parallel->expert_tp = 0;
    training_recompute_each_layer(&walk.training);
    if (space->fp8 && walk.training.precision < PRECISION_FP8)
        walk.training.precision = PRECISION_FP8;
    int seq_len = walk.training.seq_len;
    for (int tp = (int)fmax(space->min_tp, 1); tp <= fmax(space->max_tp, 1); tp++) {
        if (gpus % tp != 0 || walk.training.model.heads % tp != 0)
            continue;
        for (int cp = 1; cp <= fmax(space->max_cp, 1) && gpus % (tp * cp) == 0; cp *= 2) {
            if (cp > 1 && (seq_len % cp != 0 || seq_len / cp < MIN_CONTEXT_TOKENS))
                break;
            parallel->tp = tp;
            parallel->cp = cp;
            walk_stages(&walk);
        }
    }
    return walk.found;
}

Candidates space_candidates(const Problem *problem, const Space *space, int gpus) {
    return walk_space(problem, space, gpus, false);
}

Candidates space_any(const Problem *problem, const Space *space, int gpus) {
    return walk_space(problem, space, gpus, true);
}

bool space_mark_current(const Problem *problem, int gpus, Candidates *candidates) {
    Walk walk = walk_start(problem, &(Space){0}, gpus, false);
    Arena *arena = problem->arena;
    Layout layout;
    double peak_bytes;
    if (!training_divides(&walk.training, gpus, &layout) || !fits(&walk, &layout, &peak_bytes))
        return false;
    add_candidate(&walk, &layout, peak_bytes);
    assert(walk.found.fitting.items);
    Candidate current = walk.found.fitting.items[0];
    current.is_current = true;
    for (size_t i = 0; i < candidates->fitting.count; i++) {
        Candidate *other = &candidates->fitting.items[i];
        if (other->bound_s == current.bound_s &&
            strcmp(candidate_name(arena, other), candidate_name(arena, &current)) == 0) {
            *other = current;
            return true;
        }
    }
    *LIST_PUSH(arena, &candidates->fitting) = current;
    return true;
}

/* An imported workload derives some keys from its layout, as the batch from its accumulation steps.
 * Those that would come out otherwise under the candidate's layout are stated. */
static void state_derived_keys(const Problem *problem, const Candidate *candidate, cJSON *set) {
    if (!json_given(problem->imported.json, "global_batch"))
        set_number(set, "workload.global_batch", candidate->global_batch);
    Case c = {.workload = problem->imported, .gpus = candidate->layout.gpus};
    PreparedCase prepared;
    Error err;
    const Training *derived = case_with(problem->arena, &c, set, &c, &err) &&
                                      case_prepare(problem->runner->memo, &c, &prepared, &err)
                                  ? prepared.workload->training
                                  : NULL;
    if (!derived || derived->parallel.shard_group != candidate->parallel.shard_group)
        set_number(set, "workload.parallel.shard_group", candidate->parallel.shard_group);
    if (!derived || derived->precision != candidate->precision)
        set_text(set, "workload.precision", precision_names[candidate->precision]);
    if (candidate->recompute == RECOMPUTE_FULL &&
        (!derived || derived->recompute_method != candidate->recompute_method ||
         derived->recompute_num_layers != candidate->recompute_num_layers)) {
        set_text(set, "workload.recompute_method",
                 recompute_method_names[candidate->recompute_method]);
        set_number(set, "workload.recompute_num_layers", candidate->recompute_num_layers);
    }
}

cJSON *candidate_set(const Problem *problem, const Candidate *candidate) {
    static const char *const offloads[] = {"none", "optimizer", "all"};
    const Training *given = &problem->training;
    const Parallel *parallel = &candidate->parallel;
    cJSON *set = json_new_object(problem->arena);
    JSON_ADD_NUMBERS(
        set, {"workload.parallel.tp", parallel->tp}, {"workload.parallel.pp", parallel->pp},
        {"workload.parallel.vpp", parallel->vpp}, {"workload.parallel.cp", parallel->cp},
        {"workload.parallel.ep", parallel->ep}, {"workload.parallel.zero", parallel->zero},
        {"workload.micro_batch", candidate->micro_batch});
    set_text(set, "workload.recompute", recompute_names[candidate->recompute]);
    if (given->modules_source.json && candidate->recompute != RECOMPUTE_SELECTIVE)
        set_absent(set, "workload.recompute_modules");
    if (candidate->recompute_method != given->recompute_method)
        set_absent(set, "workload.recompute_method");
    if (candidate->recompute_num_layers != given->recompute_num_layers)
        set_absent(set, "workload.recompute_num_layers");
    if (parallel->shard_group != given->parallel.shard_group)
        set_number(set, "workload.parallel.shard_group", parallel->shard_group);
    if (parallel->expert_tp != given->parallel.expert_tp)
        set_number(set, "workload.parallel.expert_tp", parallel->expert_tp);
    if (parallel->first_stage_layers != given->parallel.first_stage_layers)
        set_absent(set, "workload.parallel.first_stage_layers");
    if (parallel->last_stage_layers != given->parallel.last_stage_layers)
        set_absent(set, "workload.parallel.last_stage_layers");
    if (candidate->offload != given->offload)
        set_text(set, "workload.offload", offloads[candidate->offload]);
    if (candidate->precision != given->precision)
        set_text(set, "workload.precision", precision_names[candidate->precision]);
    if (problem->fixes_batch || candidate->global_batch != given->global_batch)
        set_number(set, "workload.global_batch", candidate->global_batch);
    if (problem->imported.json)
        state_derived_keys(problem, candidate, set);
    return set;
}

const char *candidate_name(Arena *arena, const Candidate *candidate) {
    const Parallel *parallel = &candidate->parallel;
    const struct {
        const char *name;
        int size;
    } sizes[] = {{"tp", parallel->tp}, {"pp", parallel->pp}, {"vpp", parallel->vpp},
                 {"cp", parallel->cp}, {"ep", parallel->ep}, {"dp", candidate->layout.dp}};
    Text text = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i].size > 1)
            text_printf(&text, "%s %d, ", sizes[i].name, sizes[i].size);
    if (parallel->zero > 0)
        text_printf(&text, "ZeRO-%d%s, ", parallel->zero,
                    parallel->shard_group ? arena_printf(arena, " in %ds", parallel->shard_group)
                                          : "");
    text_printf(&text, "micro-batch %d", candidate->micro_batch);
    if (candidate->recompute != RECOMPUTE_NONE)
        text_printf(&text, ", %s recompute", recompute_names[candidate->recompute]);
    if (candidate->recompute == RECOMPUTE_FULL &&
        (candidate->recompute_method == RECOMPUTE_BLOCK || candidate->recompute_num_layers > 1))
        text_printf(&text, " (%s %d)", recompute_method_names[candidate->recompute_method],
                    candidate->recompute_num_layers);
    if (candidate->offload != OFFLOAD_NONE)
        text_add(&text,
                 candidate->offload == OFFLOAD_ALL ? ", all offloaded" : ", optimizer offloaded");
    return text_chars(&text);
}
