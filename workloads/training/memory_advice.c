/* What to tell the owner of a job that does not fit: changes that were checked to fit. */
#include "workloads/training/divide.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"

/* Each takes one more step towards less memory, and is false when there is none left. */
typedef bool Step(Training *training);

static bool shard_more(Training *training) {
    Parallel *p = &training->parallel;
    if (p->zero > 0 && p->shard_group != 0)
        p->shard_group = 0;
    else if (p->zero < 3)
        p->zero++;
    else
        return false;
    return true;
}

static bool recompute_more(Training *training) {
    if (training->recompute == RECOMPUTE_FULL && training->recompute_method == RECOMPUTE_BLOCK &&
        2 * training->recompute_num_layers < training->model.layers) {
        training->recompute_num_layers *= 2;
        return true;
    }
    bool narrowed =
        training->recompute_method == RECOMPUTE_BLOCK || training->recompute_num_layers > 1;
    if (training->recompute == RECOMPUTE_FULL && !narrowed)
        return false;
    training->recompute += training->recompute < RECOMPUTE_FULL;
    training_recompute_each_layer(training);
    return true;
}

static bool shrink_micro_batch(Training *training) {
    if (training->micro_batch == 1)
        return false;
    training->micro_batch = training->micro_batch % 2 == 0 ? training->micro_batch / 2 : 1;
    return true;
}

static bool widen_tensors(Training *training) {
    training->parallel.tp *= 2;
    return training->parallel.tp <= 8;
}

static bool deepen_pipeline(Training *training) {
    training->parallel.pp *= 2;
    return training->parallel.pp <= training->model.layers;
}

static bool split_context(Training *training) {
    training->parallel.cp *= 2;
    return training->parallel.cp <= 64;
}

static bool offload_more(Training *training) {
    if (training->offload == (training->parallel.zero == 3 ? OFFLOAD_ALL : OFFLOAD_OPTIMIZER))
        return false;
    training->offload++;
    return true;
}

typedef struct {
    const Training *original;
    int gpus;
    Room room;
    Text found;
} Search;

static void add_size(Text *text, const char *key, int before, int after) {
    if (before != after)
        text_printf(text, " --set workload.%s=%d", key, after);
}

static void add_choice(Text *text, const char *key, const char *const *names, int before,
                       int after) {
    if (before != after)
        text_printf(text, " --set workload.%s=%s", key, names[after]);
}

static void add_changes(Text *text, const Training *before, const Training *after) {
    const Parallel *was = &before->parallel, *is = &after->parallel;
    text_add(text, "\n ");
    if (was->zero != is->zero)
        text_printf(text, " ZeRO %d,", is->zero);
    add_size(text, "parallel.zero", was->zero, is->zero);
    add_size(text, "parallel.shard_group", was->shard_group, is->shard_group);
    add_size(text, "parallel.tp", was->tp, is->tp);
    add_size(text, "parallel.pp", was->pp, is->pp);
    if (was->pp == 1 && is->pp > 1 && json_given_number(before->source.json, "parallel.vpp") > 1)
        text_add(text, " --set workload.parallel.vpp=1"); /* which did nothing without a pipeline */
    add_size(text, "parallel.cp", was->cp, is->cp);
    add_size(text, "micro_batch", before->micro_batch, after->micro_batch);
    add_choice(text, "recompute", recompute_names, before->recompute, after->recompute);
    add_choice(text, "recompute_method", recompute_method_names, before->recompute_method,
               after->recompute_method);
    add_size(text, "recompute_num_layers", before->recompute_num_layers,
             after->recompute_num_layers);
    add_choice(text, "offload", offload_names, before->offload, after->offload);
}

/* Repeats a step until the job fits, and gives what it then needs; INFINITY if it does not divide.
 * Steps that save nothing are taken back. */
static double repeat_until_it_fits(const Search *search, Training *training, Step *step) {
    Layout layout;
    if (!training_divides(training, search->gpus, &layout))
        return INFINITY;
    double least = training_memory(training, &layout).peak;
    for (Training tried = *training; least > search->room.capacity_bytes && step(&tried);) {
        if (!training_divides(&tried, search->gpus, &layout))
            continue;
        TrainingMemory memory = training_memory(&tried, &layout);
        if (step == offload_more && memory.host > typical_host_bytes_per_gpu)
            continue;
        if (memory.peak < least || (step == shard_more && memory.peak == least)) {
            least = memory.peak;
            *training = tried;
        }
    }
    return least;
}

/* In the order in which a person would try them. */
static Step *const steps[] = {shrink_micro_batch, shard_more,    recompute_more, widen_tensors,
                              deepen_pipeline,    split_context, offload_more};

/* Takes in turn the steps whose bits are set. Returns whether the job then fits. */
static bool take_steps(const Search *search, unsigned chosen, Training *out, double *peak_bytes) {
    *out = *search->original;
    *peak_bytes = INFINITY;
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (chosen >> i & 1)
            *peak_bytes = repeat_until_it_fits(search, out, steps[i]);
    return *peak_bytes <= search->room.capacity_bytes;
}

static void offer_if_it_fits(Search *search, unsigned chosen) {
    Training changed;
    double peak_bytes;
    if (!take_steps(search, chosen, &changed, &peak_bytes))
        return;
    add_changes(&search->found, search->original, &changed);
    text_printf(&search->found, " (%s)",
                quantity_text(search->found.arena, QUANTITY_BYTES, peak_bytes));
}

/* Each step alone, or else all together but the drastic ones that can be done without. */
static void find_changes(Search *search) {
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        offer_if_it_fits(search, 1U << i);
    if (search->found.length > 0)
        return;
    unsigned chosen = (1U << COUNT_OF(steps)) - 1;
    for (size_t i = COUNT_OF(steps) - 1; steps[i] != recompute_more; i--)
        if (take_steps(search, chosen & ~(1U << i), &(Training){0}, &(double){0}))
            chosen &= ~(1U << i);
    offer_if_it_fits(search, chosen);
}

/* More GPUs as they are, or else with everything sharded and recomputed. Where the present ones can
 * do, nobody would ask for many times as many. */
static void find_count(Search *search) {
    enum { MOST_GROWTH = 4 };
    Training training = *search->original;
    int gpus = training_nearest_gpus(&training, search->gpus, 1, search->room.capacity_bytes);
    bool is_far = gpus == 0 || gpus > (double)MOST_GROWTH * search->gpus;
    if (is_far && search->found.length > 0)
        return;
    if (is_far) {
        training.parallel.zero = 3;
        training.parallel.shard_group = 0;
        training.recompute = RECOMPUTE_FULL;
        training_recompute_each_layer(&training);
        training.micro_batch = 1;
        gpus = training_nearest_gpus(&training, search->gpus, 1, search->room.capacity_bytes);
    }
    if (gpus == 0 || (search->room.most_gpus > 0 && gpus > search->room.most_gpus))
        return;
    add_changes(&search->found, search->original, &training);
    text_printf(&search->found, " --gpus %d", gpus);
}

bool training_check_memory(Arena *arena, const Training *training, const Layout *layout,
                           const Device *device, Room room, Error *err) {
    TrainingMemory memory = training_memory(training, layout);
    if (memory.peak <= device->memory_bytes)
        return true;
    Search search = {training, layout->gpus, room, {.arena = arena}};
    find_changes(&search);
    find_count(&search);
    return CANNOT_RUN(
        err,
        "out of memory: %s needs %s on each GPU%s, and %s has %s (weights %s, gradients %s, "
        "optimizer %s, activations %s, buffers %s). %s%s",
        training->model.name, quantity_text(arena, QUANTITY_BYTES, memory.peak),
        training->parallel.pp > 1 ? arena_printf(arena, " of stage %d", memory.stage) : "",
        device->name, quantity_text(arena, QUANTITY_BYTES, device->memory_bytes),
        quantity_text(arena, QUANTITY_BYTES, memory.weights),
        quantity_text(arena, QUANTITY_BYTES, memory.gradients),
        quantity_text(arena, QUANTITY_BYTES, memory.optimizer),
        quantity_text(arena, QUANTITY_BYTES, memory.activations),
        quantity_text(arena, QUANTITY_BYTES, memory.buffers),
        search.found.length ? "Each of these would fit:"
                            : "It needs more GPUs with ZeRO 3 or more tensor, pipeline or context "
                              "parallelism: `prerun size` counts them",
        text_chars(&search.found));
}
