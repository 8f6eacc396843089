#include "analysis/measurements/possible.h"

#include <math.h>

#include "base/units.h"
#include "workloads/training/divide.h"

/* Sensors read a little over the limit at times, and idle power is known only roughly. */
static const double power_allowance = 1.1, idle_allowance = 0.25;

static const char *const remedy =
    "check the unit, the GPU count, the batch, and that the timer waits for the GPU to finish";

typedef struct {
    Arena *arena;
    const PreparedCase *prepared;
    Device device; /* the best of each rate in the platform */
    Origin origin;
} Claim;

static Device best_device(const Platform *platform) {
    Device best = platform->devices[0];
    for (int i = 1; i < platform->device_count; i++) {
        const Device *device = &platform->devices[i];
        best.tdp_w = fmax(best.tdp_w, device->tdp_w);
        best.idle_w = fmin(best.idle_w, device->idle_w);
        best.memory_bytes_per_s = fmax(best.memory_bytes_per_s, device->memory_bytes_per_s);
        for (int precision = 0; precision < PRECISION_COUNT; precision++)
            best.peak_flops[precision] =
                fmax(best.peak_flops[precision], device->peak_flops[precision]);
    }
    return best;
}

static bool check_arithmetic(const Claim *claim, const char *lead, double tokens_per_s,
                             double flops_per_token, int gpus, double peak, Error *err) {
    double needed = tokens_per_s * flops_per_token / gpus;
    if (needed <= peak || peak <= 0)
        return true;
    return BAD_MEASUREMENT(
        err, claim->origin,
        "impossible: %s%.0f tokens/s, which at %.4g GFLOP a token on %d GPU%s needs %s "
        "each, %.1f times the peak of %s (%s); %s",
        lead, tokens_per_s, flops_per_token / 1e9, gpus, gpus == 1 ? "" : "s",
        quantity_text(claim->arena, QUANTITY_FLOPS, needed), needed / peak, claim->device.name,
        quantity_text(claim->arena, QUANTITY_FLOPS, peak), remedy);
}

/* `lead` says what moves the bytes, and in how long. */
static bool check_traffic(const Claim *claim, const char *lead, double bytes, int gpus,
                          double time_s, const char *advice, Error *err) {
    double needed = bytes / gpus / time_s, peak = claim->device.memory_bytes_per_s;
    if (needed <= peak)
        return true;
    return BAD_MEASUREMENT(
        err, claim->origin,
        "impossible: %s on %d GPU%s at %s each, %.1f times the memory bandwidth of %s "
        "(%s); %s",
        lead, gpus, gpus == 1 ? "" : "s", quantity_text(claim->arena, QUANTITY_RATE, needed),
        needed / peak, claim->device.name, quantity_text(claim->arena, QUANTITY_RATE, peak),
        advice);
}

/* The arithmetic takes some time even at the peak rate, and the GPU draws at least idle power. */
static bool check_energy(const Claim *claim, double energy_j, double flops, double peak,
                         Error *err) {
    double least_s = peak > 0 ? flops / peak : 0;
    if (energy_j >= idle_allowance * claim->device.idle_w * least_s)
        return true;
    return BAD_MEASUREMENT(
        err, claim->origin,
        "impossible: %.3g J is less than the %.3g J that %s draws at its idle %.0f W "
        "in the %s that this work takes at its peak; give joules, for all the GPUs",
        energy_j, claim->device.idle_w * least_s, claim->device.name, claim->device.idle_w,
        quantity_text(claim->arena, QUANTITY_DURATION, least_s));
}

/* Whatever the optimizer, it reads each gradient, and reads and writes each weight. */
static bool check_optimizer(const Claim *claim, const Training *training, double time_s,
                            Error *err) {
    double bytes =
        3 * model_parameters(&training->model) * precision_bytes(training_storage(training));
    const char *lead =
        arena_printf(claim->arena, "an optimizer step of %s moves %s of weights and gradients",
                     quantity_text(claim->arena, QUANTITY_DURATION, time_s),
                     quantity_text(claim->arena, QUANTITY_BYTES, bytes));
    return training->offload != OFFLOAD_NONE ||
           check_traffic(claim, lead, bytes, claim->prepared->c.gpus, time_s, remedy, err);
}

double measured_step_tokens(const PreparedCase *prepared) {
    const Training *training = prepared->workload->training;
    Layout layout;
    Error reported_by_its_run;
    return training && training_layout(training, prepared->c.gpus, &layout, &reported_by_its_run)
               ? (double)layout.global_batch * training->seq_len
               : NAN;
}

static bool check_training(const Claim *claim, const Figure *figure, double value, Error *err) {
    static const struct {
        const char *name;
        double thirds; /* of a step's arithmetic */
    } passes[] = {[OF_WHOLE] = {"a step", 3},
                  [OF_FORWARD] = {"a forward pass", 1},
                  [OF_BACKWARD] = {"a backward pass", 2}};
    const Training *training = claim->prepared->workload->training;
    double tokens = measured_step_tokens(claim->prepared);
    if (isnan(tokens) || figure->part == OF_REQUESTS)
        return true;
    double time_s = figure->type == FIGURE_RATE ? tokens / value : value;
    if (figure->part == OF_OPTIMIZER)
        return figure->type == FIGURE_ENERGY || check_optimizer(claim, training, time_s, err);
    double flops_per_token = training_flops_per_token(training) * passes[figure->part].thirds / 3;
    double peak = claim->device.peak_flops[training->precision];
    if (figure->type == FIGURE_ENERGY) /* the whole's is that of one token */
        return check_energy(claim, value, flops_per_token * (figure->part == OF_WHOLE ? 1 : tokens),
                            peak, err);
    const char *lead = arena_printf(claim->arena, "%s of %s is ", passes[figure->part].name,
                                    quantity_text(claim->arena, QUANTITY_DURATION, time_s));
    return check_arithmetic(claim, lead, tokens / time_s, flops_per_token, claim->prepared->c.gpus,
                            peak, err);
}

static double weights_met(const ServingWorkload *serving) {
    return model_active_parameters(&serving->model) -
           model_embedding_parameters(&serving->model, 1);
}

/* Every token waits for one read of the weights that it meets, spread over a stage's GPUs. */
static bool check_latency(const Claim *claim, const ServingWorkload *serving, const char *lead,
                          double time_s, Error *err) {
    double bytes = weights_met(serving) * precision_bytes(serving->precision);
    lead = arena_printf(claim->arena, "%sa token in %s reads %s of weights", lead,
                        quantity_text(claim->arena, QUANTITY_DURATION, time_s),
                        quantity_text(claim->arena, QUANTITY_BYTES, bytes));
    return check_traffic(claim, lead, bytes, layout_stage_gpus(serving->parallel),
                         time_s * (1 + serving->speculative.draft_tokens),
                         "check the unit, the load, the precision and tp", err);
}

/* 1, the least there can be, where lengths vary. */
static double sure_tokens(const RequestPlan *requests, Lengths lengths) {
    return requests->trace_path || lengths.stddev > 0 ? 1 : fmax(lengths.mean, 1);
}

/* Only a prompt's last token needs logits, and a cached prefix needs nothing. */
static bool check_prompt(const Claim *claim, const ServingWorkload *serving, double time_s,
                         double peak, Error *err) {
    const RequestPlan *requests = &serving->requests;
    double tokens = sure_tokens(requests, requests->input) - requests->shared_prefix_tokens;
    double weights = weights_met(serving) - model_embedding_parameters(&serving->model, 1);
    const char *lead = arena_printf(claim->arena, "a prompt of %.0f tokens in %s is ", tokens,
                                    quantity_text(claim->arena, QUANTITY_DURATION, time_s));
    ServingLayout replica =
        serving->disaggregated ? serving->prefill_pool.parallel : serving->parallel;
    return check_arithmetic(claim, lead, tokens / time_s, 2 * fmax(weights, 0),
                            layout_replica_gpus(replica), peak, err);
}

static bool check_serving(const Claim *claim, const Figure *figure, double value, Error *err) {
    const ServingWorkload *serving = claim->prepared->workload->serving;
    const RequestPlan *requests = &serving->requests;
    double peak = fmax(claim->device.peak_flops[serving->precision],
                       claim->device.peak_flops[PRECISION_FP16]);
    double flops_per_token = 2 * weights_met(serving);
    if (figure->in_run == RUN_FIGURE(itl_s.mean))
        return check_latency(claim, serving, "", value, err);
    if (figure->in_run == RUN_FIGURE(ttft_s.mean))
        return check_latency(claim, serving, "", value, err) &&
               check_prompt(claim, serving, value, peak, err);
    if (figure->in_run == RUN_FIGURE(e2e_s.mean)) {
        double tokens = serving->model.encoder_only ? 1 : sure_tokens(requests, requests->output);
        return check_latency(claim, serving,
                             arena_printf(claim->arena, "with %.0f in a reply, ", tokens),
                             value / tokens, err);
    }
    if (figure->in_run == RUN_FIGURE(energy_j_per_token))
        return check_energy(claim, value, flops_per_token, peak, err);
    if (figure->in_run != RUN_FIGURE(output_tokens_per_s))
        return true;
    const char *lead = arena_printf(claim->arena, "at %.0f tokens/s and a concurrency of %d, ",
                                    value, requests->concurrency);
    return check_arithmetic(claim, "", value, flops_per_token, claim->prepared->c.gpus, peak,
                            err) &&
           (requests->concurrency == 0 || serving->model.encoder_only ||
            check_latency(claim, serving, lead, requests->concurrency / value, err));
}

static bool check_power(const Claim *claim, double watts, Error *err) {
    const Device *device = &claim->device;
    if (watts < idle_allowance * device->idle_w)
        return BAD_MEASUREMENT(
            err, claim->origin,
            "impossible: %.3g W is far below the %.0f W that %s draws when idle; give "
            "the mean power of one GPU, in watts",
            watts, device->idle_w, device->name);
    if (device->tdp_w <= 0 || watts <= power_allowance * device->tdp_w)
        return true;
    return BAD_MEASUREMENT(
        err, claim->origin,
        "impossible: %.0f W is %.1f times the %.0f W limit of %s; give the mean power "
        "of one GPU, in watts",
        watts, watts / device->tdp_w, device->tdp_w, device->name);
}

/* A kind with no row has no work that we can count. */
static bool (*const checks[KIND_COUNT])(const Claim *, const Figure *, double, Error *) = {
    [KIND_SERVING] = check_serving, [KIND_TRAINING] = check_training};

bool measurement_is_possible(Arena *arena, const PreparedCase *prepared, Reading reading,
                             Origin origin, Error *err) {
    if (!prepared->platform || prepared->platform->device_count == 0)
        return true;
    Claim claim = {arena, prepared, best_device(prepared->platform), origin};
    KindId kind = prepared->workload->kind->id;
    if (reading.figure->type == FIGURE_POWER)
        return check_power(&claim, reading.value, err);
    return !checks[kind] || checks[kind](&claim, reading.figure, reading.value, err);
}

void measured_check_model(const Measurements *file, const MeasuredRun *run,
                          const Workload *workload) {
    if (!run->model || !workload->training)
        return;
    const Model *model = &workload->training->model;
    double parameters = json_given_number(run->model, "parameters");
    if (parameters > 0 && fabs(model_parameters(model) / parameters - 1) > 0.1)
        result_warn(file->result,
                    "%s is the log of another model than the workload's (%.3g parameters, not "
                    "%.3g), and the fit takes the difference for the cluster's speed.",
                    file->path, parameters, model_parameters(model));
    if (run->shards_gradients && workload->training->parallel.zero < 2)
        result_warn(file->result,
                    "%s ran under FSDP, but the workload does not; set workload.parallel.zero=3.",
                    file->path);
    if (run->recomputes && workload->training->recompute == RECOMPUTE_NONE)
        result_warn(file->result,
                    "%s ran with activation checkpointing, but the workload does not; set "
                    "workload.recompute.",
                    file->path);
    if (run->never_recomputes && workload->training->recompute != RECOMPUTE_NONE)
        result_warn(file->result,
                    "%s shows no activation checkpointing, but the workload has it; set "
                    "workload.recompute=none.",
                    file->path);
    const JsonNumber sizes[] = {
        {"layers", model->layers}, {"hidden", model->hidden}, {"experts", model->experts}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        double logged = json_given_number(run->model, sizes[i].key);
        if (logged > 0 && logged != sizes[i].value)
            result_warn(file->result,
                        "%s is the log of another model than the workload's (%s: %.0f, not %.0f), "
                        "and the fit takes the difference for the cluster's speed.",
                        file->path, sizes[i].key, logged, sizes[i].value);
    }
}
