/* Each technique is a corner of the layout space. Memory finds the fewest servers on which it
 * fits; the simulator then times its most promising layouts there. */
#include <math.h>

#include "analysis/plan/plan.h"
#include "analysis/size/question.h"
#include "analysis/size/size.h"
#include "analysis/size/sizing.h"
#include "base/units.h"
#include "run/changes.h"
#include "workloads/training/divide.h"

enum { DEFAULT_BATCH = 1024 };
static const double default_tokens = 300e9;

/* The layouts that are simulated of a mix; any other technique gets one. */
enum { MIX_SIMULATIONS = 3 };
/* A layout that may take more than the first is timed with few micro-batches, if it can be. */
static const double most_whole_work = 5e5, most_case_work = 2.5e6;

typedef struct {
    const char *name;
    const char *meaning;
    Space space;
    bool may_recompute; /* if it fits on no count without */
    bool is_mix;
    cJSON *row;
    size_t first, count; /* its layouts, in the batch */
} Technique;

typedef struct {
    int gpus; /* 0 when it cannot fit */
    double least_bytes;
    bool host_limited;
} Fit;

static bool fits_on(const Problem *problem, const Space *space, int gpus, Fit *fit) {
    Candidates found = space_any(problem, space, gpus);
    if (found.least_bytes > 0 && (fit->least_bytes == 0 || found.least_bytes < fit->least_bytes))
        fit->least_bytes = found.least_bytes;
    fit->host_limited |= found.host_limited;
    fit->gpus = found.fitting.count > 0 ? gpus : 0;
    return fit->gpus > 0;
}

/* Whole servers; part of one only when the batch or the model does not divide over all of it. */
static Fit fewest_gpus(const Problem *problem, const Space *space) {
    int server_gpus = problem->platform.gpus_per_node;
    Fit fit = {0};
    for (int gpus = server_gpus; gpus >= 1; gpus--)
        if (fits_on(problem, space, gpus, &fit))
            return fit;
    for (int servers = 2; servers <= sizing_most_servers(problem, space);
         servers = sizing_next_servers(servers))
        if (fits_on(problem, space, servers * server_gpus, &fit))
            break;
    return fit;
}

/* A batch that the user gave is kept exactly, unless nothing fits with it. */
static Fit fit_technique(const Problem *problem, Space *space, int *loose_gpus) {
    space->batch_slack = LOOSE_BATCH_SLACK;
    Fit loose = fewest_gpus(problem, space);
    *loose_gpus = loose.gpus;
    if (problem->batch_may_grow || loose.gpus == 0)
        return loose;
    space->batch_slack = 0;
    Fit exact = fewest_gpus(problem, space);
    if (exact.gpus > 0)
        return exact;
    space->batch_slack = LOOSE_BATCH_SLACK;
    return loose;
}

static void describe_misfit(const Problem *problem, const Fit *fit, cJSON *row) {
    Arena *arena = problem->arena;
    const char *reason = "the model and the batch do not divide this way";
    if (fit->host_limited)
        reason = "the hosts have too little memory to offload to";
    else if (fit->least_bytes > 0)
        reason = arena_printf(arena, "needs at least %s on each GPU, which has %s",
                              quantity_text(arena, QUANTITY_BYTES, fit->least_bytes),
                              quantity_text(arena, QUANTITY_BYTES, problem->capacity_bytes));
    sizing_describe_absent(reason, row);
    if (fit->least_bytes > 0 && !fit->host_limited)
        json_put(row, "peak_bytes", cJSON_CreateNumber(fit->least_bytes));
}

typedef LIST(Tried) Batch;

/* A layout at the very edge of memory is chosen only when no other fits on those GPUs. */
static Candidates roomy_candidates(const Problem *problem, const Space *space, int gpus) {
    Problem careful = *problem;
    careful.capacity_bytes *= 1 - LOW_HEADROOM;
    Candidates roomy = space_candidates(&careful, space, gpus);
    return roomy.fitting.count > 0 ? roomy : space_candidates(problem, space, gpus);
}

static bool queue_technique(const Problem *problem, Technique *technique, Batch *batch) {
    cJSON *row = technique->row;
    cJSON_AddStringToObject(row, "name", technique->name);
    cJSON_AddStringToObject(row, "meaning", technique->meaning);
    if (technique->space.fp8 && !platform_has_precision(&problem->platform, PRECISION_FP8)) {
        sizing_describe_absent("the device has no fp8", row);
        return true;
    }
    if (technique->space.fp8 && problem->training.precision > PRECISION_FP8) {
        sizing_describe_absent(arena_printf(problem->arena, "the other rows already use %s",
                                            precision_names[problem->training.precision]),
                               row);
        return true;
    }
    int loose_gpus;
    Fit fit = fit_technique(problem, &technique->space, &loose_gpus);
    if (fit.gpus == 0 && technique->may_recompute) {
        technique->space.max_recompute = RECOMPUTE_FULL;
        fit = fit_technique(problem, &technique->space, &loose_gpus);
        cJSON_AddBoolToObject(row, "needs_recompute", fit.gpus > 0);
    }
    if (fit.gpus == 0) {
        describe_misfit(problem, &fit, row);
        return true;
    }
    if (sizing_servers(problem, loose_gpus) < sizing_servers(problem, fit.gpus))
        cJSON_AddNumberToObject(row, "servers_with_another_batch",
                                sizing_servers(problem, loose_gpus));
    Candidates all = roomy_candidates(problem, &technique->space, fit.gpus);
    Shortlist picks =
        search_shortlist(problem->arena, &all, technique->is_mix ? MIX_SIMULATIONS : 1);
    technique->first = batch->count;
    technique->count = picks.count;
    for (size_t i = 0; i < picks.count; i++) {
        Candidate *pick = arena_copy(problem->arena, picks.items[i], 1, sizeof *pick);
        if (candidate_work(problem, pick) / most_whole_work >
            problem->most_case_work / most_case_work)
            candidate_cut_short(problem, pick);
        if (!tried_prepare(problem, pick, LIST_PUSH(problem->arena, batch)))
            return false;
    }
    return true;
}

/* A mix may use whatever another technique found on the same GPUs, if it leaves as much room. */
static const Tried *fastest(const Problem *problem, const Batch *batch,
                            const Technique *technique) {
    const Tried *best = &batch->items[technique->first];
    double roomy_bytes = problem->capacity_bytes * (1 - LOW_HEADROOM);
    double most_bytes = best->candidate->peak_bytes > roomy_bytes ? INFINITY : roomy_bytes;
    for (size_t i = 0; i < batch->count; i++) {
        const Tried *other = &batch->items[i];
        bool own = i >= technique->first && i < technique->first + technique->count;
        bool allowed = technique->is_mix && other->c.gpus == best->c.gpus &&
                       other->candidate->precision == best->candidate->precision &&
                       other->candidate->peak_bytes <= most_bytes &&
                       other->candidate->offload <= technique->space.max_offload;
        if ((own || allowed) && other->train_s < best->train_s)
            best = other;
    }
    return best;
}

static bool size_techniques(const Problem *problem, Technique *techniques, size_t count,
                            cJSON *result) {
    cJSON *rows = cJSON_AddArrayToObject(result, "techniques");
    Batch batch = {0};
    for (Technique *technique = techniques; technique < techniques + count; technique++) {
        technique->row = json_append_object(rows);
        if (!queue_technique(problem, technique, &batch))
            return false;
        cJSON_AddBoolToObject(technique->row, "is_mix", technique->is_mix);
        cJSON_AddBoolToObject(technique->row, "may_offload",
                              technique->space.max_offload > OFFLOAD_NONE);
    }
    if (!tried_run(problem, batch.items, batch.count))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (techniques[i].count == 0)
            continue;
        const Tried *best = fastest(problem, &batch, &techniques[i]);
        if (best->result.status == STATUS_BAD_INPUT)
            return case_failure(&best->result, problem->err);
        sizing_describe_run(problem, best, techniques[i].row);
        if (i == count - 1 && best->result.run)
            result_adopt_warnings(result, best->result.run);
    }
    return true;
}

/* The warnings of the last stand for all. */
static bool size_each_technique(const Problem *problem, cJSON *result) {
    int tp = (int)fmax(problem->platform.domain_gpus, 8), pp = problem->training.model.layers;
    const Recompute full = RECOMPUTE_FULL;
    Technique techniques[] = {
        {"data parallel", "every GPU holds everything", .space = {0}},
        {"ZeRO-1", "shards the optimizer state", .space = {.min_zero = 1, .max_zero = 1},
         .may_recompute = true},
        {"ZeRO-2", "shards the gradients too", .space = {.min_zero = 2, .max_zero = 2},
         .may_recompute = true},
        {"ZeRO-3", "shards the weights too (FSDP)", .space = {.min_zero = 3, .max_zero = 3},
         .may_recompute = true},
        {"recompute", "data parallel, repeating each layer's forward pass",
         .space = {.min_recompute = full, .max_recompute = full}},
        {"ZeRO-3 + recompute", "both of them",
         .space = {.min_zero = 3, .max_zero = 3, .min_recompute = full, .max_recompute = full}},
        {"tensor parallel", "splits each layer", .space = {.min_tp = 2, .max_tp = tp},
         .may_recompute = true},
        {"pipeline parallel", "splits the stack of layers", .space = {.min_pp = 2, .max_pp = pp},
         .may_recompute = true},
        {"tensor + pipeline", "both of them",
         .space = {.min_tp = 2, .max_tp = tp, .min_pp = 2, .max_pp = pp}, .may_recompute = true},
        {"offload", "ZeRO-3 with the optimizer in host memory, recomputing if it must",
         .space = {.min_zero = 3,
                   .max_zero = 3,
                   .max_recompute = full,
                   .min_offload = OFFLOAD_OPTIMIZER,
                   .max_offload = OFFLOAD_ALL}},
        {"fp8", "ZeRO-3 with 8-bit products, recomputing if it must",
         .space = {.min_zero = 3, .max_zero = 3, .max_recompute = full, .fp8 = true}},
        {"best mix", "the fewest servers by any mix of these but fp8, and the fastest mix there",
         sizing_mix(problem, OFFLOAD_ALL), .is_mix = true},
        {"best mix, no offload", "the same, with everything on the GPUs",
         sizing_mix(problem, OFFLOAD_NONE), .is_mix = true},
    };
    return size_techniques(problem, techniques, COUNT_OF(techniques), result);
}

/* One GPU with a whole copy, and one sequence at a time. */
static void describe_plain_memory(const Problem *problem, cJSON *result) {
    Training plain = problem->training;
    plain.parallel = (Parallel){.tp = 1,
                                .pp = 1,
                                .vpp = 1,
                                .cp = 1,
                                .ep = 1,
                                .schedule = SCHEDULE_1F1B,
                                .first_stage_layers = -1,
                                .last_stage_layers = -1};
    plain.global_batch = plain.micro_batch = 1;
    plain.recompute = RECOMPUTE_NONE;
    plain.offload = OFFLOAD_NONE;
    Layout layout;
    if (!training_divides(&plain, 1, &layout))
        return;
    TrainingMemory memory = training_memory(&plain, &layout);
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, "unoptimised_memory"),
                     {"weights_bytes", memory.weights}, {"gradients_bytes", memory.gradients},
                     {"optimizer_bytes", memory.optimizer},
                     {"activations_bytes", memory.activations}, {"buffers_bytes", memory.buffers},
                     {"total_bytes", memory.peak});
}

/* Puts what the user left out into the workload, so that the result's workload is complete. */
static bool fill_defaults(Memo *memo, Arena *arena, const Case *c, cJSON *assumptions, Case *out,
                          Error *err) {
    PreparedCase given;
    if (!size_prepare(memo, c, &training_kind, &given, err))
        return false;
    int context = given.workload->training->model.max_context;
    cJSON *set = json_new_object(arena);
    size_default(arena, c, "train_tokens", "--tokens", default_tokens, set, assumptions);
    size_default(arena, c, "seq_len", "--seq-len", context ? fmin(context, 2048) : 2048, set,
                 assumptions);
    size_default(arena, c, "global_batch", "--global-batch", DEFAULT_BATCH, set, assumptions);
    if (!json_given(c->workload.json, "precision"))
        set_text(set, "workload.precision", precision_names[size_native_precision(given.platform)]);
    return case_with(arena, c, set, out, err);
}

static const char *recipe_name(const Training *training) {
    if (training->lora.rank > 0)
        return training->lora.quantized ? "QLoRA with Adam" : "LoRA with Adam";
    return training->optimizer == OPTIMIZER_MUON ? "Muon" : "Adam";
}

bool size_training(const Runner *runner, Arena *arena, const Case *c,
                   const TrainingSizeOptions *options, cJSON *result, Error *err) {
    cJSON *assumptions = cJSON_AddArrayToObject(result, "assumptions");
    Case filled;
    Problem problem;
    if (!fill_defaults(runner->memo, arena, c, assumptions, &filled, err) ||
        !problem_read(runner, arena, &filled, result, &problem, err))
        return false;
    const Training *training = &problem.training;
    int server_gpus = problem.platform.gpus_per_node;
    if (training->train_tokens < 1)
        return BAD_INPUT(err, NULL, "--tokens",
                         "give a dataset of at least one token, such as 300B");
    problem.most_case_work = options->effort * most_case_work;
    problem.batch_may_grow = !json_given(c->workload.json, "global_batch");
    problem.host_bytes_per_gpu = options->host_memory_bytes > 0
                                     ? options->host_memory_bytes / server_gpus
                                     : typical_host_bytes_per_gpu;
    json_append_text(
        assumptions,
        "%s in %s under %s, running without a failure or a pause. A host "
        "has %s to offload to (--host-memory).",
        recipe_name(training), precision_names[training->precision], training->software.name,
        quantity_text(arena, QUANTITY_BYTES, problem.host_bytes_per_gpu * server_gpus));
    cJSON_AddStringToObject(result, "kind", training_kind.name);
    note_software(assumptions, training->software.name, training->software.basis);
    size_describe_question(arena, &filled, &training->model, &problem.platform, assumptions,
                           result);
    describe_plain_memory(&problem, result);
    return size_each_technique(&problem, result) &&
           (options->deadline_s == 0 ||
            sizing_meet_deadline(&problem, options->deadline_s, options->effort,
                                 cJSON_AddObjectToObject(result, "deadline")));
}
