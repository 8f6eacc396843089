/* How each kind of workload scales, and the counts at which a training layout works. */
#include "analysis/scale/serving/fleet.h"
#include "run/kinds/training/setup.h"

enum { MAX_WEAK_TRIES = 100000 };

const char *const scale_grown_keys[] = {
    "workload.global_batch",   "workload.requests.rate_per_s",   "workload.requests.concurrency",
    "workload.requests.count", "workload.prefill_pool.replicas", NULL};

static double growth(const ScaleQuestion *question, int gpus) {
    return question->weak ? (double)gpus / question->counts[0] : 1;
}

/* A workload, and the count at which its batch holds. */
typedef struct {
    Training training;
    int gpus;
} Base;

/* The batch at a count under weak scaling; 0 when it is not a whole number of sequences. */
static int grown_batch(const Base *base, int gpus) {
    long sequences = (long)base->training.global_batch * gpus;
    if (sequences % base->gpus != 0 || sequences / base->gpus > INT32_MAX)
        return 0;
    return (int)(sequences / base->gpus);
}

static Room room_of(const ScaleQuestion *question) {
    const Platform *platform = question->first.platform;
    return platform ? training_room(platform, question->c.ignore_memory) : (Room){0};
}

/* A batch that was left out takes its default at the first count that divides, and is then held or
 * grown. */
static bool read_base(const ScaleQuestion *question, Base *out, Error *err) {
    *out = (Base){*question->first.workload->training, question->counts[0]};
    for (size_t i = 0; i < question->count_count && out->training.global_batch == 0; i++) {
        Layout layout;
        out->gpus = question->counts[i];
        if (training_layout_within(&out->training, out->gpus, room_of(question), &layout, err))
            out->training.global_batch = layout.global_batch;
    }
    return out->training.global_batch > 0;
}

static bool adapt_batch(Arena *arena, const ScaleQuestion *question, Case *c, double *work,
                        Error *err) {
    Base base;
    if (!read_base(question, &base, err))
        return false;
    int first_batch = base.training.global_batch;
    int batch = question->weak ? grown_batch(&base, c->gpus) : first_batch;
    *work = growth(question, c->gpus);
    if (batch == 0)
        return BAD_INPUT(err, c->workload.file, "global_batch",
                         "%d sequences on %d GPUs grow to %.6g on %d, which is not a whole batch; "
                         "start --gpus at another count, or change global_batch",
                         first_batch, base.gpus, (double)first_batch * c->gpus / base.gpus,
                         c->gpus);
    return case_set_number(arena, c, "workload.global_batch", batch, err);
}

static int nearest_count(const ScaleQuestion *question, int gpus, int direction) {
    Base base;
    Layout layout;
    if (!read_base(question, &base, &(Error){0})) /* no count divides, which adapt_batch reports */
        return 0;
    double capacity = room_of(question).capacity_bytes;
    if (!question->weak)
        return training_nearest_gpus(&base.training, gpus, direction, capacity);
    Training grown = base.training;
    for (int tries = 0; gpus > 0 && tries < MAX_WEAK_TRIES; tries++, gpus += direction) {
        grown.global_batch = grown_batch(&base, gpus);
        if (grown.global_batch > 0 && training_divides(&grown, gpus, &layout) &&
            (capacity == 0 || training_memory(&grown, &layout).peak <= capacity))
            return gpus;
    }
    return 0;
}

static bool adapt_ranks(Arena *arena, const ScaleQuestion *question, Case *c, double *work,
                        Error *err) {
    *work = growth(question, c->gpus);
    if (!question->weak || !question->rule->work)
        return true;
    const TraceKeys *keys = &question->first.workload->trace->keys;
    double batch = keys->global_batch > 0 ? keys->global_batch : keys->recorded_batch;
    return case_set_number(arena, c, "workload.global_batch", batch * *work, err);
}

static bool adapt_fleet(Arena *arena, const ScaleQuestion *question, Case *c, double *work,
                        Error *err) {
    *work = growth(question, c->gpus);
    return fleet_adapt(arena, question, 0, c, err);
}

const ScaleRule scale_rules[KIND_COUNT] = {
    [KIND_COLLECTIVE] = {&step_time_metric, 1, .adapt = adapt_ranks},
    [KIND_TASKS] = {&step_time_metric, 1, .adapt = adapt_ranks},
    [KIND_TRACE] = {&step_time_metric, 1, adapt_ranks, .work = "batch", .fixed_name = "strong"},
    [KIND_TRAINING] = {&step_time_metric, 1, adapt_batch, nearest_count, .work = "batch",
                       .fixed_name = "strong", .replans = true, .fitted = true},
    [KIND_SERVING] = {fleet_metrics, FLEET_ITL + 1, adapt_fleet, .work = "load",
                      .fixed_name = "fixed-load",
                      .simulated = "kernel times, batching, queueing and the KV cache",
                      .unmodeled = "tokenizer, gateway and client delays",
                      .if_slower = "slower points to a slow GPU, or to the front end",
                      .read_figure = fleet_figure, .run_keys = fleet_run_keys,
                      .busy_share = fleet_busy_share, .bound = fleet_bound,
                      .add_bound = fleet_add_offered, .sweep_load = fleet_sweep_load,
                      .finish = fleet_add_limits},
};

bool scale_prepare(ScaleQuestion *question, Error *err) {
    Case first = question->c;
    first.gpus = question->counts[0];
    if (!case_prepare(question->runner->memo, &first, &question->first, err))
        return false;
    const Workload *workload = question->first.workload;
    /* A trace that does not state its batch scales as a list of tasks does. */
    bool lacks_batch = workload->trace && workload->trace->keys.recorded_batch == 0;
    question->rule = &scale_rules[lacks_batch ? KIND_TASKS : workload->kind->id];
    question->weak |= !question->rule->work;
    question->scaling = question->weak ? "weak" : question->rule->fixed_name;
    return true;
}
