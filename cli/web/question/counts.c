#include "cli/web/question/counts.h"

#include <math.h>
#include <string.h>

#include "analysis/plan/space.h"
#include "cli/web/question/blame.h"
#include "cli/web/question/values.h"
#include "platforms/fabric.h"
#include "run/changes.h"
#include "run/kinds/training/setup.h"

enum {
    USUAL_FIRST_GPUS = 8,
    MANY_GPUS = 256, /* from here the suggested counts double, and below it they grow fourfold */
    MOST_STEPS = 4096,
    MOST_EXPLAINED = 3,
};

static const char micro_batch_key[] = "workload.micro_batch";

/* A job whose batch or load holds at `first` GPUs, or at any count while that is 0. */
typedef struct {
    const Question *question;
    const FormJob *job;
    PreparedCase prepared;
    int first;
    Room room;
    bool weak, replans;
    double accumulation_steps; /* of a file whose micro-batch follows from the count; else 0 */
} Scaling;

/* A dropped file gave NICs to a server that had none. */
static bool lacks_nic_speed(const Platform *platform) {
    return (platform->node_import || platform->network_import) && platform->nics_per_node > 0 &&
           !platform_has(platform, "nic_bandwidth");
}

/* By the job, the form or the user. */
static bool is_given(const Question *question, const FormJob *job, const char *id) {
    return json_given(job->json, id) || question_chosen(question, id) ||
           cJSON_GetObjectItem(job->set, form_field(question->form, id)->key);
}

static bool scaling_from(const Question *question, const FormJob *job, int first, Scaling *out,
                         Error *err) {
    *out = (Scaling){question, job, .first = first, .weak = question_is_on(question, "weak"),
                     .replans = question_is_on(question, "replan")};
    if (!question_prepare(question, job, first, &out->prepared, err))
        return false;
    if (is_given(question, job, "global_batch") && !is_given(question, job, "micro_batch"))
        out->accumulation_steps = json_number(job->json, "imported.accumulation_steps");
    out->room = training_room(out->prepared.platform, false);
    if (lacks_nic_speed(out->prepared.platform))
        out->room.most_gpus = out->prepared.platform->gpus_per_node;
    out->room.most_gpus = out->room.most_gpus > 0 ? out->room.most_gpus : MAX_FLAG_GPUS;
    return true;
}

static bool fits_any_layout(const Question *question, const Case *c) {
    Problem problem;
    Error ignored;
    if (!problem_read(&question->runner, question->arena, c, result_new(question->arena), &problem,
                      &ignored))
        return false;
    Space space = space_whole(&problem);
    int most = platform_most_gpus(&problem.platform);
    return (most == 0 || c->gpus <= most) && space_any(&problem, &space, c->gpus).fitting.count > 0;
}

bool counts_fit_any_layout(const Question *question, const FormJob *job, int gpus) {
    Case c;
    return question_case(question, job, gpus, &c, &(Error){0}) && fits_any_layout(question, &c);
}

static int copy_gpus(const Scaling *scaling) {
    const Workload *workload = scaling->prepared.workload;
    if (workload->serving)
        return layout_replica_gpus(workload->serving->parallel);
    if (!workload->training || scaling->replans)
        return 1;
    const Parallel *p = &workload->training->parallel;
    return (int)fmin((double)p->tp * p->pp * p->cp, MAX_FLAG_GPUS + 1);
}

typedef enum { RUNS, TOO_MANY, PART_OF_A_COPY, UNDIVIDED, TOO_LARGE, NO_LAYOUT } Verdict;

/* As `scale` has it: a batch that was left out takes its default at the first count. */
static double batch_on(const Scaling *scaling, int gpus) {
    const Training *training = scaling->prepared.workload->training;
    Layout first;
    double batch = training->global_batch;
    if (scaling->first > 0 && batch == 0 && training_divides(training, scaling->first, &first))
        batch = first.global_batch;
    return scaling->weak && scaling->first > 0 ? batch * gpus / scaling->first : batch;
}

static Verdict judge_training(const Scaling *scaling, int gpus) {
    Training training = *scaling->prepared.workload->training;
    double batch = batch_on(scaling, gpus);
    Layout layout;
    if (batch != floor(batch) || batch > 1 << 26)
        return UNDIVIDED;
    training.global_batch = (int)batch;
    if (scaling->replans) {
        Case c = scaling->prepared.c;
        c.gpus = gpus;
        bool has_batch = batch == 0 || case_set_number(scaling->question->arena, &c,
                                                       "workload.global_batch", batch, &(Error){0});
        return has_batch && fits_any_layout(scaling->question, &c) ? RUNS : NO_LAYOUT;
    }
    if (scaling->accumulation_steps > 0) {
        double size = batch * copy_gpus(scaling) / (gpus * scaling->accumulation_steps);
        if (size != floor(size) || size < 1 || size > batch)
            return UNDIVIDED;
        training.micro_batch = (int)size;
    }
    if (!training_divides(&training, gpus, &layout))
        return UNDIVIDED;
    return training_memory(&training, &layout).peak <= scaling->room.capacity_bytes ? RUNS
                                                                                    : TOO_LARGE;
}

/* A pool for prefill grows with the fleet. */
static Verdict judge_serving(const Scaling *scaling, int gpus) {
    ServingWorkload serving = *scaling->prepared.workload->serving;
    int *prefill = &serving.prefill_pool.replicas;
    if (*prefill > 0 && scaling->first > 0)
        *prefill = (int)fmax(round((double)*prefill * gpus / scaling->first), 1);
    return serving_count_replicas(&serving, gpus, &(ReplicaCounts){0}, &(Error){0}) ? RUNS
                                                                                    : UNDIVIDED;
}

static bool has_pools(const Scaling *scaling) {
    const ServingWorkload *serving = scaling->prepared.workload->serving;
    return serving && serving->disaggregated;
}

static Verdict judge(const Scaling *scaling, int gpus) {
    const Workload *workload = scaling->prepared.workload;
    if (gpus > scaling->room.most_gpus)
        return TOO_MANY;
    if (gpus % copy_gpus(scaling) != 0 && !has_pools(scaling))
        return PART_OF_A_COPY;
    return workload->training  ? judge_training(scaling, gpus)
           : workload->serving ? judge_serving(scaling, gpus)
                               : RUNS;
}

/* Down when direction is -1, and up when it is 1; 0 for none. */
static int nearest(const Scaling *scaling, int gpus, int direction) {
    const Workload *workload = scaling->prepared.workload;
    int most = scaling->room.most_gpus;
    gpus = direction < 0 && gpus > most ? most : gpus;
    if (workload->training && !scaling->replans && !(scaling->weak && scaling->first > 0) &&
        !(scaling->accumulation_steps > 0)) {
        Training training = *workload->training;
        training.global_batch = (int)batch_on(scaling, gpus);
        int found = training_nearest_gpus(&training, gpus, direction, scaling->room.capacity_bytes);
        return found <= most ? found : 0;
    }
    if (scaling->replans) { /* a search is dear, so only powers of two are tried */
        int power = 1 << (int)(direction > 0 ? ceil(log2(gpus)) : floor(log2(gpus)));
        for (; power >= 1 && power <= most; power = direction > 0 ? 2 * power : power / 2)
            if (judge(scaling, power) == RUNS)
                return power;
        return 0;
    }
    int step = has_pools(scaling) ? 1 : copy_gpus(scaling);
    gpus = (direction > 0 ? gpus + step - 1 : gpus) / step * step;
    for (int i = 0; i < MOST_STEPS && gpus >= 1 && gpus <= most; i++, gpus += direction * step)
        if (judge(scaling, gpus) == RUNS)
            return gpus;
    return 0;
}

static bool explain_none(const Scaling *scaling, Error *err) {
    const FormField *job = question_job_field(scaling->question);
    const Training *training = scaling->prepared.workload->training;
    Arena *arena = scaling->question->arena;
    int most = scaling->room.most_gpus;
    Layout layout;
    if (copy_gpus(scaling) > most)
        return FAULT_AT(err, STATUS_CANNOT_RUN, job,
                        "one copy of the model takes %d GPUs, and this server has only %d",
                        copy_gpus(scaling), most);
    if (!training || scaling->replans)
        return FAULT_AT(err, STATUS_CANNOT_RUN, job,
                        "no layout of it fits on any count of these GPUs");
    int widest = training_nearest_gpus(training, most, -1, 0);
    /* Its advice is best at a round count, unless that is the fault. */
    int round_gpus = 1 << (int)ceil(log2(fmax(copy_gpus(scaling), USUAL_FIRST_GPUS)));
    if (!training_layout_within(training, widest ? widest : round_gpus, scaling->room, &layout,
                                err) &&
        (strcmp(err->key, "parallel") != 0 ||
         !training_layout_within(training, copy_gpus(scaling), scaling->room, &layout, err)))
        return false;
    return FAULT_AT(err, STATUS_CANNOT_RUN, job,
                    "this layout runs out of memory on any count: even on %d GPUs each needs %s, "
                    "and has %s",
                    layout.gpus,
                    quantity_text(arena, QUANTITY_BYTES, training_memory(training, &layout).peak),
                    quantity_text(arena, QUANTITY_BYTES, scaling->room.capacity_bytes));
}

bool devices_suit_job(const PreparedCase *prepared, Error *err) {
    const Training *training = prepared->workload->training;
    for (int i = 0; training && i < prepared->platform->device_count; i++)
        if (!training_check_device(training, &prepared->platform->devices[i], err))
            return false;
    return true;
}

bool counts_exist(const Question *question, const void *job, Error *err) {
    Scaling scaling;
    if (!scaling_from(question, job, 0, &scaling, err))
        return false;
    return devices_suit_job(&scaling.prepared, err) &&
           (nearest(&scaling, 1, 1) > 0 || explain_none(&scaling, err));
}

/* The presets' switches join more GPUs than are ever suggested, and wiring is dear. */
static bool can_be_wired(const Scaling *scaling, int gpus) {
    const Question *question = scaling->question;
    return !question_file(question, question_server(question)) ||
           fabric_build(question->arena, scaling->prepared.platform, gpus, &(Fabric){0},
                        &(Error){0});
}

static GpuCounts counts_from(const Scaling *any, int least) {
    GpuCounts counts = {0};
    Scaling scaling;
    int first = nearest(any, least, 1);
    if (first == 0 || !scaling_from(any->question, any->job, first, &scaling, &(Error){0}))
        return counts;
    int ratio = first >= MANY_GPUS || scaling.prepared.workload->serving ? 2 : 4;
    const int further[] = {first, nearest(&scaling, first * ratio, -1),
                           nearest(&scaling, first * ratio * ratio, -1)};
    for (size_t i = 0; i < COUNT_OF(further); i++)
        if (further[i] >= first && (i == 0 || can_be_wired(&scaling, further[i])))
            counts_add(any->question->arena, &counts, further[i]);
    return counts;
}

GpuCounts counts_suggest(const Question *question, const FormJob *job) {
    Scaling any;
    if (!scaling_from(question, job, 0, &any, &(Error){0}))
        return (GpuCounts){0};
    const Workload *workload = any.prepared.workload;
    int least = job->sized_gpus      ? job->sized_gpus
                : job->written_gpus  ? job->written_gpus
                : workload->own_gpus ? workload->own_gpus
                : workload->training ? USUAL_FIRST_GPUS
                                     : 1;
    GpuCounts counts = counts_from(&any, least);
    /* A sized fleet carries its load on no fewer GPUs, and a file's batch may follow from its own.
     */
    if (counts.count >= 2 || ((workload->serving || job->written_gpus) && counts.count == 1))
        return counts;
    /* A recording may be all communication, which takes no time on one GPU. */
    GpuCounts smaller = counts_from(&any, workload->trace ? 2 : 1);
    return smaller.count > counts.count ? smaller : counts;
}

void counts_note_only_one(const Question *question, const FormJob *job, int gpus) {
    Scaling scaling;
    if (scaling_from(question, job, gpus, &scaling, &(Error){0}) &&
        scaling.prepared.workload->training && judge(&scaling, 2 * gpus) == UNDIVIDED)
        caution(question, form_field(question->form, "global_batch"),
                "it is too small to share among more than %d GPUs; raise it, or tick “%s”", gpus,
                form_field(question->form, "weak")->label);
}

static const char *reason_for(const Scaling *scaling, int gpus) {
    Arena *arena = scaling->question->arena;
    switch (judge(scaling, gpus)) {
    case TOO_MANY:
        if (lacks_nic_speed(scaling->prepared.platform))
            return "a second server needs a “NIC speed”";
        return arena_printf(arena, "this server has only %d", scaling->room.most_gpus);
    case PART_OF_A_COPY:
        return arena_printf(arena, "each copy of the model takes %d", copy_gpus(scaling));
    case TOO_LARGE:
        return "it does not fit in their memory";
    case NO_LAYOUT:
        return "no layout divides and fits";
    default:
        return scaling->prepared.workload->serving
                   ? "they do not make whole replicas"
                   : "its batch or layout does not divide among them";
    }
}

typedef struct {
    Text message;
    GpuCounts mended;
    int bad;
} Review;

static void review_count(const Scaling *scaling, int gpus, Review *review) {
    Arena *arena = scaling->question->arena;
    if (judge(scaling, gpus) == RUNS) {
        counts_add(arena, &review->mended, gpus);
        return;
    }
    int below = nearest(scaling, gpus, -1), above = nearest(scaling, gpus, 1);
    int closer = !below || (above && above - gpus <= gpus - below) ? above : below;
    if (closer >= scaling->first && closer > 0)
        counts_add(arena, &review->mended, closer);
    if (++review->bad > MOST_EXPLAINED)
        return;
    text_printf(&review->message, "%s%d GPU%s cannot run this job: %s.", review->bad > 1 ? " " : "",
                gpus, gpus == 1 ? "" : "s", reason_for(scaling, gpus));
    if (below && above)
        text_printf(&review->message, " The nearest that can are %d and %d.", below, above);
    else if (closer)
        text_printf(&review->message, " The nearest that can is %d.", closer);
}

/* The later counts are judged by the first, as it stands after mending. */
static Review review_of(const Question *question, const FormJob *job, GpuCounts counts) {
    Review review = {.message = {.arena = question->arena}};
    for (size_t i = 0; i < counts.count; i++) {
        Scaling scaling;
        int first = review.mended.count > 0 ? review.mended.items[0] : 0;
        if (scaling_from(question, job, first, &scaling, &(Error){0}))
            review_count(&scaling, counts.items[i], &review);
    }
    return review;
}

static bool suggests_micro_batch(const Question *question, const FormJob *job) {
    return cJSON_GetObjectItem(job->set, micro_batch_key) &&
           !question_chosen(question, "micro_batch");
}

/* A suggested micro-batch would come down for other counts, so it rules none out. */
bool counts_review(const Question *question, const FormJob *job, GpuCounts counts) {
    FormJob supple = *job;
    supple.set = json_clone(question->arena, job->set);
    if (suggests_micro_batch(question, job))
        set_number(supple.set, micro_batch_key, 1);
    Review review = review_of(question, &supple, counts);
    if (review.bad == 0)
        return true;
    if (review.bad > MOST_EXPLAINED)
        text_printf(&review.message, " Nor can %d more of these counts.",
                    review.bad - MOST_EXPLAINED);
    bool some_run = (size_t)review.bad < counts.count;
    cJSON *entry = (some_run ? caution : complain)(question, question_counts_field(question), "%s",
                                                   text_chars(&review.message));
    if (review.mended.count > 0)
        json_add_text(entry, "remedy", "%s", counts_text(question->arena, review.mended, ", "));
    return some_run;
}

/* More is better: how many of the user's counts run, or else how far the suggested ones reach. */
static int reach_of(const Question *question, const FormJob *job) {
    const char *typed = question_value(question, question_counts_field(question));
    if (typed)
        return -review_of(question, job, values_counts(question->arena, typed)).bad;
    GpuCounts counts = counts_suggest(question, job);
    return counts.count > 0 ? counts.items[counts.count - 1] : 0;
}

bool counts_lower_micro_batch(const Question *question, FormJob *job) {
    if (!suggests_micro_batch(question, job))
        return false;
    int sized = cJSON_GetObjectItem(job->set, micro_batch_key)->valueint, best = sized,
        best_reach = reach_of(question, job);
    for (int size = sized / 2; size >= 1; size--) {
        if (sized % size != 0)
            continue;
        set_number(job->set, micro_batch_key, size);
        int reach = reach_of(question, job);
        best = reach > best_reach ? size : best;
        best_reach = reach > best_reach ? reach : best_reach;
    }
    set_number(job->set, micro_batch_key, best);
    return best < sized;
}
