#include "workloads/training/divide.h"

enum {
    MAX_GPUS = 1 << 20,
    MAX_BATCH = 1 << 26,
    MAX_RANK_PASSES = 1 << 18,   /* micro-batches x chunks of one rank */
    MAX_REPLICA_TASKS = 1 << 21, /* micro-batches x the runs of layers that are each one task */
    MIN_EXPERT_SLICE = 2048,     /* narrower slices of an expert make poor products */
};

#define BAD_KEY(err, training, key, ...) BAD_INPUT(err, (training)->source.file, key, __VA_ARGS__)

/* The change of one number that mends a fault, though it may bring out another. */
typedef struct {
    const char *key; /* NULL when there is none */
    size_t offset;
    long long value;
} Fix;

#define FIXABLE(member, better, ...)                                                               \
    (*fix = (Fix){#member, offsetof(Training, member), better},                                    \
     BAD_KEY(err, training, #member, __VA_ARGS__))

static int divisor_below(int number, int limit) {
    int divisor = limit < number ? limit : number;
    while (divisor > 1 && number % divisor != 0)
        divisor--;
    return divisor;
}

static bool check_stage_layers(const Training *training, Fix *fix, Error *err) {
    const Parallel *p = &training->parallel;
    int layers = training->model.layers;
    int given = (p->first_stage_layers >= 0) + (p->last_stage_layers >= 0);
    int taken = (p->first_stage_layers > 0 ? p->first_stage_layers : 0) +
                (p->last_stage_layers > 0 ? p->last_stage_layers : 0);
    const char *key =
        p->first_stage_layers >= 0 ? "parallel.first_stage_layers" : "parallel.last_stage_layers";
    if (given && p->pp == 1)
        return BAD_KEY(err, training, key, "needs a pipeline; raise parallel.pp or leave it out");
    int others = p->pp - given;
    if (given && (layers - taken < others * p->vpp || (others == 0 && taken != layers)))
        return BAD_KEY(err, training, key,
                       "leaves %d of the %d layers for the other %d stages of %d chunks each; "
                       "change it so that every layer has a stage and every chunk a layer",
                       layers - taken, layers, others, p->vpp);
    /* The embedding and the loss may each have a chunk to themselves. */
    if (p->pp * p->vpp > layers + 2 && p->pp <= layers)
        return FIXABLE(parallel.vpp, layers / p->pp,
                       "pp %d x vpp %d makes %d chunks, but the model has %d layers", p->pp, p->vpp,
                       p->pp * p->vpp, layers);
    if (p->pp * p->vpp > layers + 2)
        return BAD_KEY(err, training, "parallel.pp",
                       "pp %d x vpp %d makes %d chunks, but the model has %d layers; lower pp",
                       p->pp, p->vpp, p->pp * p->vpp, layers);
    return true;
}

static bool check_schedule(const Training *training, Fix *fix, Error *err) {
    const Parallel *p = &training->parallel;
    if (p->vpp > 1 && p->pp == 1)
        return FIXABLE(parallel.vpp, 1, "%d chunks need a pipeline to interleave", p->vpp);
    if (p->schedule == SCHEDULE_DUALPIPE && (p->pp % 2 != 0 || p->vpp != 1))
        return BAD_KEY(err, training, "parallel.schedule",
                       "dualpipe needs an even pp and vpp 1, not pp %d and vpp %d; change them or "
                       "use 1f1b",
                       p->pp, p->vpp);
    if (training->batch_split == BATCH_SPLIT_WEIGHTED &&
        (training_experts_join_replicas(training) || p->schedule == SCHEDULE_DUALPIPE))
        return BAD_KEY(err, training, "batch_split",
                       "weighted cannot be combined with expert parallelism or dualpipe; use even");
    if (training->offload == OFFLOAD_ALL && p->zero != 3)
        return BAD_KEY(err, training, "offload",
                       "all needs parallel.zero 3; set that, or offload only the optimizer");
    return check_stage_layers(training, fix, err);
}

static bool check_model(const Training *training, int gpus, Fix *fix, Error *err) {
    const Parallel *p = &training->parallel;
    const Model *model = &training->model;
    if (model->heads % p->tp != 0)
        return FIXABLE(parallel.tp,
                       divisor_below(greatest_divisor(model->heads, gpus / (p->pp * p->cp)), p->tp),
                       "%d does not divide the model's %d heads", p->tp, model->heads);
    if (training->seq_len % p->cp != 0)
        return FIXABLE(
            parallel.cp,
            divisor_below(greatest_divisor(training->seq_len, gpus / (p->pp * p->tp)), p->cp),
            "%d does not divide seq_len %d", p->cp, training->seq_len);
    if (!model_check_split(model, p->tp, p->cp, p->pp,
                           (Source){.file = training->source.file, .key = "parallel"}, err))
        return false;
    if (p->ep > 1 && model->experts == 0)
        return FIXABLE(parallel.ep, 1, "the model has no experts");
    if (model->experts % p->ep != 0)
        return FIXABLE(parallel.ep, divisor_below(model->experts, p->ep),
                       "%d does not divide the model's %d experts", p->ep, model->experts);
    if (p->expert_tp > 0 && p->tp % p->expert_tp != 0 && model->experts == 0)
        return FIXABLE(parallel.expert_tp, 0, "the model has no experts");
    return check_schedule(training, fix, err);
}

/* Like layers make one task, unless each gathers its own weights or reduces its own gradients. */
bool training_check_passes(const Training *training, long long micro_batches, Error *err) {
    const Parallel *p = &training->parallel;
    const Model *model = &training->model;
    int chunks = p->schedule == SCHEDULE_DUALPIPE ? 2 : p->vpp;
    if (micro_batches * chunks > MAX_RANK_PASSES)
        return BAD_KEY(err, training, "global_batch",
                       "%lld micro-batches x %d chunks on one rank are past the limit of 262,144; "
                       "lower global_batch or raise micro_batch",
                       micro_batches, chunks);
    bool apart = training_reduces_every_pass(training) || model->runs > model->kind_count;
    int runs = apart ? model->layers : p->pp * p->vpp;
    if (micro_batches * runs > MAX_REPLICA_TASKS)
        return BAD_KEY(err, training, "global_batch",
                       "%lld micro-batches x %d %s in one replica are past the limit of 2,097,152; "
                       "lower global_batch or raise micro_batch",
                       micro_batches, runs, apart ? "layers" : "chunks");
    return true;
}

static bool divide_batch(const Training *training, Layout *layout, Fix *fix, Error *err) {
    const Parallel *p = &training->parallel;
    bool two_way = p->schedule == SCHEDULE_DUALPIPE;
    long long round = (long long)layout->dp * training->micro_batch;
    long long batch =
        training->global_batch ? training->global_batch : round * p->pp * (1 + two_way);
    long long count = (batch + round - 1) / round;
    bool weighted = training->batch_split == BATCH_SPLIT_WEIGHTED;
    if (weighted ? batch < layout->dp : batch % round != 0)
        return FIXABLE(global_batch, count * round,
                       "%lld does not divide among %d replicas in micro-batches of %d on %d GPUs",
                       batch, layout->dp, training->micro_batch, layout->gpus);
    if (two_way && (count % 2 != 0 || count < 2LL * p->pp))
        return FIXABLE(global_batch, round * (count < 2LL * p->pp ? 2LL * p->pp : count + 1),
                       "dualpipe needs an even number of micro-batches, at least 2 x pp, and this "
                       "gives %lld",
                       count);
    if (batch > 1 << 30)
        return BAD_KEY(err, training, "micro_batch",
                       "makes a batch past the limit of 2^30; lower it");
    layout->global_batch = (int)batch;
    layout->micro_batches = (int)count;
    return training_check_passes(training, count, err);
}

static int choose_expert_tp(const Training *training, int stage_ranks) {
    const Parallel *p = &training->parallel;
    if (p->expert_tp > 0)
        return p->expert_tp;
    bool wide = training->model.expert_ffn_hidden / p->tp >= MIN_EXPERT_SLICE;
    return p->ep == 1 || (wide && stage_ranks % (p->ep * p->tp) == 0) ? p->tp : 1;
}

static bool divide_weights(const Training *training, Layout *layout, Fix *fix, Error *err) {
    const Parallel *p = &training->parallel;
    int copies = layout->dp * p->cp, stage_ranks = copies * p->tp;
    int group = p->shard_group == 0 || p->shard_group > copies ? copies : p->shard_group;
    layout->shard_ranks = p->zero == 0 ? 1 : group;
    if (copies % layout->shard_ranks != 0)
        return FIXABLE(parallel.shard_group, divisor_below(copies, group),
                       "%d does not divide the %d data-parallel ranks of %d GPUs", group, copies,
                       layout->gpus);
    layout->expert_tp = choose_expert_tp(training, stage_ranks);
    if (stage_ranks % layout->expert_tp != 0)
        return FIXABLE(parallel.expert_tp, divisor_below(stage_ranks, layout->expert_tp),
                       "%d does not divide the %d ranks of a stage on %d GPUs", layout->expert_tp,
                       stage_ranks, layout->gpus);
    if (stage_ranks % (p->ep * layout->expert_tp) != 0)
        return FIXABLE(parallel.ep, greatest_divisor(stage_ranks / layout->expert_tp, p->ep),
                       "ep %d x expert_tp %d does not divide the %d ranks of a stage on %d GPUs",
                       p->ep, layout->expert_tp, stage_ranks, layout->gpus);
    layout->expert_dp = stage_ranks / (p->ep * layout->expert_tp);
    layout->expert_shard_ranks = layout->shard_ranks == copies && p->zero > 0
                                     ? layout->expert_dp
                                     : greatest_divisor(layout->expert_dp, layout->shard_ranks);
    return true;
}

static long long replica_gpus(const Parallel *p) {
    return (long long)p->tp * p->pp * p->cp;
}

static bool divide(const Training *training, int gpus, Layout *out, Fix *fix, Error *err) {
    const Parallel *p = &training->parallel;
    long long replica = replica_gpus(p);
    *fix = (Fix){0};
    if (!check_model(training, gpus, fix, err))
        return false;
    if (gpus < replica || gpus % replica != 0)
        return BAD_KEY(err, training, "parallel",
                       "%d GPUs are not a multiple of tp %d x pp %d x cp %d = %lld; change those",
                       gpus, p->tp, p->pp, p->cp, replica);
    *out = (Layout){.gpus = gpus,
                    .dp = (int)(gpus / replica),
                    .chunks = p->schedule == SCHEDULE_DUALPIPE ? 2 : p->vpp};
    return divide_batch(training, out, fix, err) && divide_weights(training, out, fix, err);
}

bool training_divides(const Training *training, int gpus, Layout *out) {
    Fix unused;
    Error ignored;
    return divide(training, gpus, out, &unused, &ignored);
}

static bool fits(const Training *training, const Layout *layout, double capacity_bytes) {
    return capacity_bytes <= 0 || training_memory(training, layout).peak <= capacity_bytes;
}

int training_nearest_gpus(const Training *training, int gpus, int direction,
                          double capacity_bytes) {
    enum { MAX_MEMORY_TRIES = 64 }; /* then only doublings are tried */
    Error ignored;
    if (!check_model(training, gpus, &(Fix){0}, &ignored))
        return 0;
    long long step = replica_gpus(&training->parallel);
    long long most = training->global_batch ? training->global_batch : MAX_GPUS;
    long long dp = direction > 0 ? (gpus + step - 1) / step : gpus / step;
    if (direction < 0 && dp > most)
        dp = most;
    for (int tries = 0; dp >= 1 && dp <= most && dp * step <= MAX_GPUS; dp += direction) {
        Layout layout;
        if ((tries >= MAX_MEMORY_TRIES && (dp & (dp - 1)) != 0) ||
            !training_divides(training, (int)(dp * step), &layout))
            continue;
        if (fits(training, &layout, capacity_bytes))
            return layout.gpus;
        tries++;
    }
    return 0;
}

/* Applies one fix after another, and names them only if the job then divides and fits. */
static bool advise_fixes(const Training *training, int gpus, double capacity_bytes, Error *err) {
    enum { MAX_FIXES = 8 };
    Training fixed = *training;
    Fix fixes[MAX_FIXES], next;
    int count = 0;
    Layout layout;
    Error ignored;
    for (int tries = 0; !divide(&fixed, gpus, &layout, &next, &ignored); tries++) {
        if (!next.key || next.value > MAX_BATCH || tries == MAX_FIXES)
            return false;
        *(int *)((char *)&fixed + next.offset) = (int)next.value;
        count -= count > 0 && fixes[count - 1].offset == next.offset;
        fixes[count++] = next;
    }
    if (count == 0 || !fits(&fixed, &layout, capacity_bytes))
        return false;
    if (count == 1) {
        error_append(err, "; set %s to %lld", fixes[0].key, fixes[0].value);
        return true;
    }
    error_append(err, "; add");
    for (int i = 0; i < count; i++)
        error_append(err, " --set workload.%s=%lld", fixes[i].key, fixes[i].value);
    return true;
}

/* The next count that divides and fits; 0 if it is so far off that the layout is what to change. */
static int advised_gpus_above(const Training *training, int gpus, Room room) {
    enum { MOST_GROWTH = 16 };
    int above = training_nearest_gpus(training, gpus, 1, room.capacity_bytes);
    bool is_far = above / MOST_GROWTH > training_nearest_gpus(training, gpus, 1, 0);
    return is_far || (room.most_gpus > 0 && above > room.most_gpus) ? 0 : above;
}

bool training_layout_within(const Training *training, int gpus, Room room, Layout *out,
                            Error *err) {
    Fix fix;
    if (divide(training, gpus, out, &fix, err))
        return true;
    bool advised = advise_fixes(training, gpus, room.capacity_bytes, err);
    int below = training_nearest_gpus(training, gpus, -1, room.capacity_bytes);
    int above = advised_gpus_above(training, gpus > 0 ? gpus : 1, room);
    const char *joint = advised || !fix.key ? ", or" : ";";
    if (below && above)
        error_append(err, "%s use %d or %d GPUs", joint, below, above);
    else if (below || above)
        error_append(err, "%s use %d GPUs", joint, below + above);
    else if (!advised && fix.key)
        error_append(err, "; no small change both divides and fits in memory: `prerun plan` "
                          "searches layouts, and `prerun size` counts GPUs");
    return false;
}

bool training_layout(const Training *training, int gpus, Layout *out, Error *err) {
    return training_layout_within(training, gpus, (Room){0}, out, err);
}
