#include "cli/web/question/settle.h"

#include "cli/web/question/blame.h"
#include "cli/web/question/counts.h"
#include "cli/web/question/evidence.h"
#include "cli/web/question/hints.h"
#include "cli/web/question/job.h"
#include "cli/web/question/machines.h"
#include "cli/web/question/values.h"

static bool inputs_hold(const Question *question, const void *context, Error *err) {
    (void)context;
    Question on = *question;
    PreparedCase prepared;
    FormJob job;
    if (!job_given(question, &job, err))
        return false;
    for (on.machine = 1; on.machine <= MOST_MACHINES; on.machine++)
        if (question_has_machine(question, on.machine) &&
            !question_prepare(&on, &job, 0, &prepared, err))
            return false;
    return true;
}

static bool check_inputs(Question *question, FormJob *job) {
    values_check(question);
    hints_start(question);
    blame_check(question, inputs_hold, NULL, NULL);
    if (job_given(question, job, &(Error){0}))
        hints_add(question, job, false, 0);
    if (question->view == VIEW_COMPARE && !has_complaints(question))
        machines_check_differ(question);
    hints_tell(question);
    return !has_complaints(question);
}

/* A curve or a comparison takes hundreds of simulations, and a model that spans many nodes is
 * simulated layer by layer. No model built has a third of these layers. */
static bool check_model_size(const Question *question, const FormJob *job) {
    enum { MOST_LARGE_LAYERS = 400 };
    static const double large_parameters = 5e11;
    PreparedCase prepared;
    if (question->view == VIEW_SIZE || !question_prepare(question, job, 0, &prepared, &(Error){0}))
        return true;
    const Workload *workload = prepared.workload;
    const Model *model = workload->training  ? &workload->training->model
                         : workload->serving ? &workload->serving->model
                                             : NULL;
    if (!model || model->layers <= MOST_LARGE_LAYERS || model_parameters(model) <= large_parameters)
        return true;
    question->findings->status = STATUS_CANNOT_RUN;
    complain(
        question,
        form_field(question->form, question_chosen(question, "layers") ? "layers" : "model"),
        "a model so deep and so large takes too long to simulate in this view; give it at most %d "
        "layers, or count its servers in the first view",
        MOST_LARGE_LAYERS);
    return false;
}

static bool settle_scaling(Question *question, Settled *out) {
    Arena *arena = question->arena;
    const FormField *field = question_counts_field(question);
    const char *typed = question_value(question, field), *points;
    Error err;
    if (!job_laid_out(question, &out->job))
        return false;
    bool runs = blame_check(question, counts_exist, &out->job, question_job_field(question));
    GpuCounts suggested = counts_suggest(question, &out->job);
    GpuCounts counts = typed ? values_counts(arena, typed) : suggested;
    hints_add(question, &out->job, true, counts.count > 0 ? counts.items[0] : 0);
    hints_suggest(question, field, counts_text(arena, suggested, ", "));
    if (!runs || !counts_review(question, &out->job, counts))
        return false;
    if (!typed && counts.count == 1)
        counts_note_only_one(question, &out->job, counts.items[0]);
    bool grows = question->task == TASK_TRAINING ? question_is_on(question, "weak")
                                                 : !question_is_on(question, "fixed_load");
    out->scaling = (ScaleQuestion){.runner = &question->runner,
                                   .counts = counts.items,
                                   .count_count = counts.count,
                                   .weak = grows};
    if (!question_case(question, &out->job, 0, &out->scaling.c, &err) ||
        !scale_prepare(&out->scaling, &err) ||
        !evidence_points(question, &out->scaling, &out->before, &points, &err))
        return blame_error(question, &err);
    if (points && question_is_on(question, "replan")) {
        complain(question, form_field(question->form, "replan"),
                 "measurements belong to one layout; untick this, or take them away");
        return false;
    }
    out->words = question_words(question, &out->job);
    words_add(arena, &out->words, "--gpus", counts_text(arena, counts, ","));
    if (points)
        words_add(arena, &out->words, "--measured", points);
    return true;
}

/* Serving fills a limit with copies of one fleet, and so still needs a count. */
static bool settle_comparison(const Question *question, Settled *out) {
    Arena *arena = question->arena;
    const FormField *field = question_counts_field(question);
    const char *typed = question_value(question, field);
    bool fills_limit = question->task == TASK_TRAINING &&
                       (question_chosen(question, "power") || question_chosen(question, "budget"));
    Error err;
    if (!job_to_compare(question, &out->job))
        return false;
    int gpus = typed         ? values_counts(arena, typed).items[0]
               : fills_limit ? 0
                             : machines_suggest_gpus(question, &out->job);
    hints_add(question, &out->job, true, gpus);
    if (!typed)
        hints_suggest(question, field,
                      gpus ? arena_printf(arena, "%d", gpus) : "all that the limit allows");
    if (gpus && !machines_review_gpus(question, &out->job, gpus))
        return false;
    out->words = question_words(question, &out->job);
    if (!machines_add_words(question, &out->words, &err))
        return blame_error(question, &err);
    if (gpus)
        words_add(arena, &out->words, "--gpus", arena_printf(arena, "%d", gpus));
    if (!question_is_of_trace(question))
        words_add(arena, &out->words, "--replan", NULL);
    return true;
}

bool question_settle(Arena *arena, Question *question, Settled *out) {
    Findings findings = {.errors = json_adopt(arena, cJSON_CreateArray()),
                         .cautions = json_adopt(arena, cJSON_CreateArray()),
                         .form = json_new_object(arena)};
    Error err;
    question->findings = arena_copy(arena, &findings, 1, sizeof findings);
    question->runner.memo = arena_copy(arena, &(Memo){.arena = arena}, 1, sizeof(Memo));
    *out = (Settled){.before = {.arena = arena}};
    if (!check_inputs(question, &out->job) || !check_model_size(question, &out->job))
        return false;
    if (!evidence_calibrate(question, &out->before, &err))
        return blame_error(question, &err);
    if (question->view == VIEW_SIZE)
        out->words = question_words(question, &out->job);
    else if (!(question->view == VIEW_SCALE ? settle_scaling(question, out)
                                            : settle_comparison(question, out)))
        return false;
    hints_tell(question);
    return true;
}
