/* The result of `run` for a training step. */
#include <math.h>

#include "run/kinds/training/setup.h"
#include "run/notes.h"
#include "workloads/training/memory.h"

static double step_tokens(const TrainingSetup *setup) {
    return (double)setup->layout.global_batch * setup->training.seq_len;
}

static double peak_flops(const TrainingSetup *setup) {
    double total = 0;
    for (int rank = 0; rank < setup->trial->gpus; rank++)
        total += trial_device(setup->trial, rank)->peak_flops[setup->training.precision];
    return total;
}

static void describe_recipe(const Training *training, cJSON *result) {
    if (training->optimizer == OPTIMIZER_MUON)
        cJSON_AddStringToObject(result, "optimizer", "muon");
    if (training->mtp_layers > 0)
        cJSON_AddNumberToObject(result, "mtp_layers", training->mtp_layers);
    if (training->lora.rank == 0)
        return;
    Training whole = *training;
    whole.parallel = (Parallel){.tp = 1,
                                .pp = 1,
                                .vpp = 1,
                                .cp = 1,
                                .ep = 1,
                                .first_stage_layers = -1,
                                .last_stage_layers = -1};
    Weights weights = weights_of_stage(&whole, &(Layout){.chunks = 1, .expert_tp = 1}, 0);
    cJSON_AddNumberToObject(result, "adapter_parameters", held_total(weights.adapters));
}

static void describe_job(const TrainingSetup *setup, cJSON *result) {
    const Training *training = &setup->training;
    const Parallel *p = &training->parallel;
    const Layout *layout = &setup->layout;
    cJSON_AddStringToObject(result, "model", training->model.name);
    cJSON_AddStringToObject(result, "software", training->software.name);
    cJSON_AddStringToObject(result, "precision", precision_names[training->precision]);
    cJSON_AddStringToObject(result, "attention", attention_names[setup->setting.attention]);
    cJSON_AddStringToObject(result, "recompute", recompute_names[training->recompute]);
    JSON_ADD_NUMBERS(result, {"parameters", model_parameters(&training->model)},
                     {"active_parameters", model_active_parameters(&training->model)},
                     {"seq_len", training->seq_len}, {"global_batch", layout->global_batch},
                     {"tokens_per_step", step_tokens(setup)});
    describe_recipe(training, result);
    cJSON *sizes = cJSON_AddObjectToObject(result, "layout");
    JSON_ADD_NUMBERS(sizes, {"tp", p->tp}, {"pp", p->pp}, {"vpp", p->vpp}, {"cp", p->cp},
                     {"ep", p->ep}, {"expert_tp", layout->expert_tp}, {"dp", layout->dp},
                     {"zero", p->zero}, {"shard_group", layout->shard_ranks},
                     {"micro_batch", training->micro_batch},
                     {"micro_batches", layout->micro_batches});
    cJSON_AddStringToObject(sizes, "schedule", schedule_names[p->schedule]);
    cJSON_AddStringToObject(sizes, "order", rank_order_names[p->order]);
    if (setup->setting.replica_sequences)
        json_put(sizes, "replica_sequences",
                 cJSON_CreateIntArray(setup->setting.replica_sequences, layout->dp));
}

static void add_memory_parts(cJSON *object, const TrainingMemory *memory) {
    JSON_ADD_NUMBERS(object, {"stage", memory->stage}, {"peak_bytes", memory->peak},
                     {"weights_bytes", memory->weights}, {"gradients_bytes", memory->gradients},
                     {"optimizer_bytes", memory->optimizer},
                     {"activations_bytes", memory->activations}, {"buffers_bytes", memory->buffers},
                     {"host_bytes", memory->host});
}

static TrainingMemory describe_memory(const TrainingSetup *setup, cJSON *result) {
    int tightest = 0;
    double capacity = training_tightest(setup, &tightest)->memory_bytes;
    TrainingMemory memory = training_stage_memory(&setup->training, &setup->layout, tightest);
    cJSON *object = cJSON_AddObjectToObject(result, "memory");
    add_memory_parts(object, &memory);
    cJSON_AddNumberToObject(object, "capacity_bytes", capacity);
    cJSON_AddBoolToObject(object, "fits", memory.peak <= capacity);
    cJSON *stages = cJSON_AddArrayToObject(object, "stages");
    for (int stage = 0; stage < setup->training.parallel.pp; stage++) {
        TrainingMemory of_stage = training_stage_memory(&setup->training, &setup->layout, stage);
        add_memory_parts(json_append_object(stages), &of_stage);
    }
    return memory;
}

/* Returns their energy. */
static double describe_phases(const TrainingSetup *setup, const Outcome *outcome,
                              const TrainingMemory *memory, cJSON *result) {
    cJSON *phases = cJSON_AddObjectToObject(result, "phases");
    double energy_j = 0, tokens = step_tokens(setup);
    for (Phase phase = PHASE_FORWARD; phase <= PHASE_OPTIMIZER; phase++) {
        const PhaseTotals *totals = &outcome->phases[phase];
        JSON_ADD_NUMBERS(
            cJSON_AddObjectToObject(phases, phase_names[phase]), {"time_s", totals->time_s},
            {"tokens_per_s", ratio_or_zero(tokens, totals->time_s)}, {"energy_j", totals->energy_j},
            {"energy_j_per_token", totals->energy_j / tokens},
            {"mean_power_w", ratio_or_zero(totals->energy_j, totals->time_s * setup->layout.gpus)},
            {"utilisation",
             ratio_or_zero(fmax(totals->kernel_s - totals->host_copy_s, 0), totals->time_s)},
            {"flops_utilisation", ratio_or_zero(totals->flops, totals->time_s * peak_flops(setup))},
            {"peak_bytes", memory->phase_peaks[phase]});
        energy_j += totals->energy_j;
    }
    return energy_j;
}

static void describe_whole_run(const TrainingSetup *setup, double step_s, double energy_j,
                               cJSON *result) {
    double steps = setup->training.train_tokens / step_tokens(setup);
    if (steps == 0)
        return;
    double hours = steps * step_s / 3600;
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(result, "train"),
                     {"tokens", setup->training.train_tokens}, {"time_s", steps * step_s},
                     {"gpu_hours", hours * setup->layout.gpus}, {"energy_j", steps * energy_j},
                     {"cost_usd", hours * trial_usd_per_hour(setup->trial)});
}

static void assume(const Training *training, cJSON *list, const char *key, const char *value) {
    if (!json_given(training->source.json, key))
        json_append_text(list, "%s is %s, by default", key, value);
}

static void assume_of_experts(const TrainingSetup *setup, cJSON *list) {
    enum { MANY_EXPERTS = 16 }; /* on one GPU: beyond it, launching them can set the pace */
    const Training *training = &setup->training;
    const TrainingSoftware *software = &training->software;
    Arena *arena = setup->trial->arena;
    int held_experts = training->model.experts / training->parallel.ep;
    if (held_experts > MANY_EXPERTS && software->expert_launch_s > 0)
        json_append_text(
            list,
            "The host launches each of a GPU's %d experts in turn; for a stack with one "
            "grouped kernel, set software.expert_launch_time to 0",
            held_experts);
    if (training->parallel.ep == 1)
        return;
    if (training->parallel.tp > 1)
        assume(training, list, "parallel.expert_tp",
               arena_printf(arena, "%d", setup->layout.expert_tp));
    if (training->expert_imbalance == 0)
        json_append_text(list,
                         "expert_imbalance is %.2f, as a router trained with an auxiliary loss "
                         "leaves it; set it to 1 if routing is forced to balance",
                         training_busiest_load(training));
    if (!software->dispatch_by_gather)
        assume(training, list, "software.dispatch_by_node",
               software->dispatch_by_node ? "true (DeepEP)" : "false (a plain all-to-all)");
}

static void assume_of_recipe(const Training *training, cJSON *list) {
    if (training->lora.rank > 0)
        assume(training, list, "lora.targets", "all");
    if (training->lora.rank > 0 || training->optimizer == OPTIMIZER_MUON ||
        training->mtp_layers > 0 || training->precision > PRECISION_FP8)
        json_append_text(list, "The cost of LoRA, Muon, multi-token prediction, mxfp8 and fp4 is "
                               "counted from their operators; no measured run has checked it");
    const Model *model = &training->model;
    if (model->linear_heads > 0 || model->index_heads > 0 || model->output_groups > 0)
        json_append_text(list, "Recurrent, sparse and compressed layers are assumed to run fused "
                               "kernels; no measured run has checked their times");
}

static void describe_assumptions(const TrainingSetup *setup, cJSON *result) {
    const Training *training = &setup->training;
    const Parallel *p = &training->parallel;
    Arena *arena = setup->trial->arena;
    cJSON *list = json_member(result, "assumptions");
    if (!list)
        list = cJSON_AddArrayToObject(result, "assumptions");
    note_software(list, training->software.name, training->software.basis);
    assume(training, list, "software", training->software.name);
    assume(training, list, "seq_len", arena_printf(arena, "%d", training->seq_len));
    assume(training, list, "global_batch", arena_printf(arena, "%d", setup->layout.global_batch));
    assume(training, list, "micro_batch", "1");
    assume(training, list, "precision", precision_names[training->precision]);
    assume(training, list, "attention", attention_names[setup->setting.attention]);
    assume(training, list, "recompute", recompute_names[training->recompute]);
    assume(training, list, "parallel.zero", arena_printf(arena, "%d", p->zero));
    if (p->tp > 1)
        assume(training, list, "parallel.sequence_parallel", "true");
    if (training->software.grad_precision == GRADIENTS_BF16 &&
        training_gradient_bytes(training) == 2)
        assume(training, list, "software.grad_precision",
               precision_names[training_storage(training)]);
    assume_of_experts(setup, list);
    assume_of_recipe(training, list);
    if (training->seq_len_spread > 0)
        json_append_text(list, "The sequences' lengths are one draw, which --seed changes; rates "
                               "count their mean");
    double longest = training_longest_sequence(training, &setup->layout);
    if (longest > training->seq_len)
        json_append_text(
            list, "Memory is counted for sequences of %.0f tokens, the longest to expect among %d",
            longest, setup->layout.global_batch);
    if (training->recompute == RECOMPUTE_SELECTIVE && !training->modules_source.json &&
        training_selective_modules(training) == MODULE_CORE_ATTENTION)
        json_append_text(list, "recompute_modules is core_attn, by default%s",
                         training->attention == ATTENTION_EAGER
                             ? ""
                             : ", which frees no memory under fused attention");
    if (training->attention == ATTENTION_FLASH && training->software.flash_attention == 2 &&
        trial_device(setup->trial, 0)->flash_attention > 2)
        json_append_text(list,
                         "flash is FlashAttention 2, the newest in %s; name a later one to use it",
                         training->software.name);
    if (training->train_tokens > 0)
        note_add(result, "assumptions", NOTE_WHOLE_RUN,
                 "The whole run %s, and a GPU-hour costs $%.2f (platform.device.usd_per_hour)",
                 setup->trial->scenario->has_failures ? "counts the scenario's failures"
                                                      : "has no failures or checkpoints",
                 trial_usd_per_hour(setup->trial) / setup->layout.gpus);
}

void training_describe(const TrainingSetup *setup, const Outcome *outcome, cJSON *result) {
    double tokens = step_tokens(setup), step_s = outcome->time_s;
    double flops = tokens * training_flops_per_token(&setup->training);
    describe_job(setup, result);
    trial_describe_step(outcome, result);
    JSON_ADD_NUMBERS(result, {"tokens_per_s", tokens / step_s}, {"model_flops_per_step", flops},
                     {"mfu", flops / (step_s * peak_flops(setup))});
    TrainingMemory memory = describe_memory(setup, result);
    double energy_j = describe_phases(setup, outcome, &memory, result);
    JSON_ADD_NUMBERS(result, {"energy_j", energy_j}, {"energy_j_per_token", energy_j / tokens},
                     {"mean_power_w", energy_j / (step_s * setup->layout.gpus)});
    describe_whole_run(setup, step_s, energy_j, result);
    describe_assumptions(setup, result);
}
