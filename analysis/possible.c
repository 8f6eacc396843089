#include "analysis/possible.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "platforms/platform.h"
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
    const char *what = training_figures[figure].what;
    double share = training_figures[figure].share;
    double tokens = (double)layout.global_batch * training.seq_len;
    double time_s =
        text_ends_with(training_figures[figure].path, "_per_s") ? tokens / value : value;
    double tokens_per_s = tokens / time_s;
    double flops_per_token = share * training_flops_per_token(&training);
    double needed = tokens_per_s * flops_per_token / claim->c->gpus;
    double peak = claim->device.peak_flops[training.precision];
    if (needed <= peak || peak <= 0)
        return true;
    return BAD_INPUT(err, claim->origin.file, claim->origin.where,
                     "impossible: %s of %s is %.0f tokens/s; x %.3g GFLOP a token / %d GPU%s = %s "
                     "each, %.1f times the %s peak of %s (%s); %s",
                     what, quantity_text(claim->arena, QUANTITY_DURATION, time_s), tokens_per_s,
                     flops_per_token / 1e9, claim->c->gpus, claim->c->gpus == 1 ? "" : "s",
                     quantity_text(claim->arena, QUANTITY_FLOPS, needed), needed / peak,
                     precision_names[training.precision], claim->device.name,
                     quantity_text(claim->arena, QUANTITY_FLOPS, peak), remedy);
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
    if (strcmp(case_kind_name(c), "training") != 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(training_figures); i++)
        if (strcmp(path, training_figures[i].path) == 0)
            return check_training(&claim, i, value, err);
    return true;
}
