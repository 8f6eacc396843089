#include "analysis/possible.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "platforms/platform.h"
#include "workloads/serving/workload.h"
#include "workloads/training/layout.h"

/* Sensors read a little over the limit at times. */
static const double power_allowance = 1.1;

static const char *const remedy =
    "check the unit, the GPU count, the batch, and that the timer waits for the GPU to finish";

typedef struct {
    Arena *arena;
    const Case *c;
    Device device; /* the best of each rate in the platform */
    Origin origin;
} Claim;

static Device best_device(const Platform *platform) {
    Device best = platform->devices[0];
    for (int i = 1; i < platform->device_count; i++) {
        const Device *device = &platform->devices[i];
        best.tdp_w = fmax(best.tdp_w, device->tdp_w);
        best.memory_bytes_per_s = fmax(best.memory_bytes_per_s, device->memory_bytes_per_s);
        for (int precision = 0; precision < PRECISION_COUNT; precision++)
            best.peak_flops[precision] =
                fmax(best.peak_flops[precision], device->peak_flops[precision]);
    }
    return best;
}

static bool check_arithmetic(const Claim *claim, const char *lead, double tokens_per_s,
                             double flops_per_token, double peak, Error *err) {
    int gpus = claim->c->gpus;
    double needed = tokens_per_s * flops_per_token / gpus;
    if (needed <= peak || peak <= 0)
        return true;
    return BAD_INPUT(
        err, claim->origin.file, claim->origin.where,
        "impossible: %s%.0f tokens/s, which at %.4g GFLOP a token on %d GPU%s needs %s "
        "each, %.1f times the peak of %s (%s); %s",
        lead, tokens_per_s, flops_per_token / 1e9, gpus, gpus == 1 ? "" : "s",
        quantity_text(claim->arena, QUANTITY_FLOPS, needed), needed / peak, claim->device.name,
        quantity_text(claim->arena, QUANTITY_FLOPS, peak), remedy);
}

/* A figure of a training step, and the part of the step's arithmetic that it covers. */
static const struct {
    const char *path;
    const char *what;
    double share;
} training_figures[] = {
    {"step_time_s", "a step", 1},
    {"tokens_per_s", "a step", 1},
    {"phases.forward.time_s", "a forward pass", 1.0 / 3},
    {"phases.forward.tokens_per_s", "a forward pass", 1.0 / 3},
    {"phases.backward.time_s", "a backward pass", 2.0 / 3},
    {"phases.backward.tokens_per_s", "a backward pass", 2.0 / 3},
};

static bool check_training(const Claim *claim, size_t figure, double value, Error *err) {
    Training training;
    Layout layout;
    Error ignored; /* the runner reports a workload that does not read or divide */
    if (!training_parse(claim->arena, claim->c->workload, &training, &ignored) ||
        !training_layout(&training, claim->c->gpus, &layout, &ignored))
        return true;
    double tokens = (double)layout.global_batch * training.seq_len;
    double time_s =
        text_ends_with(training_figures[figure].path, "_per_s") ? tokens / value : value;
    const char *lead = arena_printf(claim->arena, "%s of %s is ", training_figures[figure].what,
                                    quantity_text(claim->arena, QUANTITY_DURATION, time_s));
    return check_arithmetic(claim, lead, tokens / time_s,
                            training_figures[figure].share * training_flops_per_token(&training),
                            claim->device.peak_flops[training.precision], err);
}

/* Every token waits for one read of the weights that it meets, spread over a stage's GPUs. */
static bool check_latency(const Claim *claim, const ServingWorkload *serving, double time_s,
                          Error *err) {
    double parameters =
        model_active_parameters(&serving->model) - model_embedding_parameters(&serving->model, 1);
    double bytes = parameters * precision_bytes(serving->precision);
    int gpus = layout_stage_gpus(serving->parallel);
    double needed = bytes / gpus / time_s / (1 + serving->speculative.draft_tokens);
    double peak = claim->device.memory_bytes_per_s;
    if (needed <= peak)
        return true;
    return BAD_INPUT(
        err, claim->origin.file, claim->origin.where,
        "impossible: a token in %s reads %s of weights on %d GPU%s at %s each, %.1f times "
        "the memory bandwidth of %s (%s); check the unit, the precision and tp",
        quantity_text(claim->arena, QUANTITY_DURATION, time_s),
        quantity_text(claim->arena, QUANTITY_BYTES, bytes), gpus, gpus == 1 ? "" : "s",
        quantity_text(claim->arena, QUANTITY_RATE, needed), needed / peak, claim->device.name,
        quantity_text(claim->arena, QUANTITY_RATE, peak));
}

static bool check_serving(const Claim *claim, const char *path, double value, Error *err) {
    ServingWorkload serving;
    Error ignored; /* the runner reports a workload that does not read */
    if (!serving_parse(claim->arena, claim->c->workload, &serving, &ignored))
        return true;
    if (text_ends_with(path, "_s.mean"))
        return check_latency(claim, &serving, value, err);
    double peak =
        fmax(claim->device.peak_flops[serving.precision], claim->device.peak_flops[PRECISION_FP16]);
    double flops_per_token = 2 * (model_active_parameters(&serving.model) -
                                  model_embedding_parameters(&serving.model, 1));
    return strcmp(path, "output_tokens_per_s") != 0 ||
           check_arithmetic(claim, "", value, flops_per_token, peak, err);
}

static bool check_power(const Claim *claim, double watts, Error *err) {
    double limit = claim->device.tdp_w;
    if (limit <= 0 || watts <= power_allowance * limit)
        return true;
    return BAD_INPUT(err, claim->origin.file, claim->origin.where,
                     "impossible: %.0f W is %.1f times the %.0f W limit of %s; give the mean power "
                     "of one GPU, in watts",
                     watts, watts / limit, limit, claim->device.name);
}

bool measurement_is_possible(Arena *arena, const Case *c, const char *path, double value,
                             Origin origin, Error *err) {
    Platform platform = {0};
    if (c->platform.json && !platform_parse(arena, c->platform, &platform, err))
        return false;
    if (platform.device_count == 0)
        return true;
    Claim claim = {arena, c, best_device(&platform), origin};
    if (text_ends_with(path, "power_w"))
        return check_power(&claim, value, err);
    if (strcmp(case_kind_name(c), "serving") == 0)
        return check_serving(&claim, path, value, err);
    if (strcmp(case_kind_name(c), "training") != 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(training_figures); i++)
        if (strcmp(path, training_figures[i].path) == 0)
            return check_training(&claim, i, value, err);
    return true;
}
