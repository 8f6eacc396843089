#include "cli/web/question/job.h"

#include <math.h>
#include <string.h>

#include "cli/web/question/blame.h"
#include "cli/web/question/counts.h"
#include "cli/web/question/values.h"
#include "cli/web/question/wording.h"
#include "run/changes.h"

enum { USUAL_BATCH = 1024, USUAL_SEQUENCE = 2048 };

static bool load(const Question *question, const char *argument, FormJob *out, Error *err) {
    Case c;
    if (!case_load_workload(question->arena, &c, argument, err))
        return false;
    *out = (FormJob){argument, c.workload.json, .set = json_new_object(question->arena)};
    return true;
}

static bool load_plain(const Question *question, FormJob *out, Error *err) {
    bool trains = question->task == TASK_TRAINING;
    return load(question, trains ? "{\"kind\":\"training\"}" : "{\"kind\":\"serving\"}", out, err);
}

/* With an edited model, the report must not bear the job's name. */
static bool load_ready(const Question *question, const char *name, FormJob *out, Error *err) {
    Arena *arena = question->arena;
    if (!load(question,
              model_is_edited(question) ? arena_printf(arena, "{\"base\":\"%s\"}", name) : name,
              out, err))
        return false;
    out->title = name;
    out->note = json_text(out->json, "description");
    const char *model = question_model(question), *own = json_text(out->json, "model");
    return !question_chosen(question, "model") || (model && strcmp(model, own) == 0) ||
           FAULT_AT(err, STATUS_BAD_INPUT, form_field(question->form, "model"),
                    "the job is made for %s; choose that model, or another job", own);
}

/* A DeepSpeed config, for one, does not say how long a sequence is. Where a file's layout is kept
 * and counts the accumulation steps, either batch follows from the other. */
static void suggest_need(const Question *question, const char *key, bool is_sized, FormJob *job) {
    bool follows = !is_sized && question->view == VIEW_SCALE &&
                   json_at(job->json, "imported.accumulation_steps");
    bool is_global = strcmp(key, "global_batch") == 0;
    if (strcmp(key, "seq_len") == 0)
        set_number(job->set, "workload.seq_len", USUAL_SEQUENCE);
    else if (is_global && !follows)
        set_number(job->set, "workload.global_batch", USUAL_BATCH);
    else if (!is_sized && (is_global ? !question_chosen(question, "global_batch") &&
                                           !json_given(job->json, "micro_batch")
                                     : strcmp(key, "micro_batch") == 0))
        set_number(job->set, "workload.micro_batch", 1);
}

static bool load_file(const Question *question, const Upload *file, bool is_sized, FormJob *out,
                      Error *err) {
    bool is_folder = file->role == ROLE_TRACE && files_count(question->files, ROLE_TRACE) > 1;
    if (!load(question, is_folder ? TRACE_FOLDER : file->name, out, err))
        return false;
    out->title = out->argument;
    out->note = "The job, with its layout, as the file has it";
    double gpus = json_number(out->json, "imported.gpus");
    out->written_gpus = gpus >= 1 && gpus <= MAX_FLAG_GPUS ? (int)gpus : 0;
    const cJSON *need;
    cJSON_ArrayForEach (need, json_at(out->json, "imported.needs"))
        suggest_need(question, json_text(need, ""), is_sized, out);
    return true;
}

static void suggest_members(Arena *arena, const cJSON *object, const char *path, cJSON *set) {
    static const char *const left_out[] = {"kind",
                                           "format",
                                           "description",
                                           "sources",
                                           "$schema",
                                           "imported",
                                           "parallel",
                                           "micro_batch",
                                           "offload",
                                           "prefill_pool",
                                           "recompute",
                                           "batch_split",
                                           "recompute_method",
                                           "recompute_num_layers",
                                           "recompute_modules",
                                           NULL};
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        const char *key = arena_printf(arena, "%s.%s", path, member->string);
        if (names_match(member->string, "requests") || names_match(member->string, "targets"))
            suggest_members(arena, member, key, set);
        else if (name_index(member->string, left_out) < 0)
            json_add_copy(set, key, member);
    }
}

/* `size` takes no workload, but any key of one. */
static bool without_layout(const Question *question, const FormJob *job, FormJob *out, Error *err) {
    FormJob whole = *job;
    if (!load_plain(question, out, err))
        return false;
    suggest_members(question->arena, whole.json, "workload", out->set);
    set_merge(out->set, whole.set);
    return true;
}

static bool job_is_chosen_as(const Question *question, const char *option) {
    const char *choice = question_value(question, question_job_field(question));
    return choice && strcmp(choice, option) == 0;
}

bool job_given(const Question *question, FormJob *out, Error *err) {
    const Upload *file = question_job_file(question);
    const char *choice = question_value(question, question_job_field(question));
    bool is_sized = question->view == VIEW_SIZE || job_is_chosen_as(question, SIZED_OPTION);
    if (file)
        return load_file(question, file, is_sized, out, err) &&
               (!is_sized || without_layout(question, out, out, err));
    if (choice && !is_sized && !job_is_chosen_as(question, CUSTOM_OPTION))
        return load_ready(question, choice, out, err);
    if (!load_plain(question, out, err))
        return false;
    if (question->task == TASK_TRAINING && job_is_chosen_as(question, CUSTOM_OPTION))
        set_number(out->set, "workload.global_batch", USUAL_BATCH);
    return true;
}

void job_adopt_defaults(const Question *question, const cJSON *result, FormJob *job) {
    FOR_EACH_FIELD (field, question->form) {
        bool is_of_job = field->key && text_starts_with(field->key, "workload.") &&
                         !field_is_in_section(field, "Model") && question_has(question, field);
        const cJSON *value = is_of_job ? json_at(result, field->key) : NULL;
        bool is_default = cJSON_IsString(value) && field->declared->fallback &&
                          strcmp(json_text(value, ""), field->declared->fallback) == 0;
        if (value && !is_default && !question_value(question, field))
            json_add_copy(job->set, field->key, value);
    }
}

/* The row that the first view highlights, unless the user has chosen another precision. */
static const cJSON *leading_row(const Question *question, const cJSON *result) {
    const char *weights = question_chosen(question, "weights");
    const cJSON *row, *found = NULL;
    if (json_number(result, "deadline.gpus") > 0)
        return json_at(result, "deadline");
    cJSON_ArrayForEach (row, json_at(result, "techniques")) {
        bool leads = question->task == TASK_TRAINING
                         ? cJSON_IsTrue(json_at(row, "is_mix"))
                         : !found || (weights && strcmp(weights, json_text(row, "name")) == 0);
        if (leads && json_number(row, "gpus") > 0)
            found = row;
    }
    return found;
}

/* Its complaints, which may be of fields that this view lacks, are kept apart. */
static bool ask_size(const Question *question, const FormJob *job, cJSON **result,
                     Findings *findings) {
    Arena *arena = question->arena;
    Question sizing = question_copy(question);
    Invocation invocation;
    FormJob bare;
    Error err;
    *findings = (Findings){.errors = json_adopt(arena, cJSON_CreateArray())};
    sizing.findings = findings;
    sizing.view = VIEW_SIZE;
    sizing.seeks_layout = true;
    values_check(&sizing);
    return !has_complaints(&sizing) &&
           ((without_layout(&sizing, job, &bare, &err) &&
             question_run(&sizing, "Finding a layout", question_words(&sizing, &bare), &invocation,
                          result, &err)) ||
            blame_error(&sizing, &err));
}

static bool pass_on(const Question *question, const Findings *findings) {
    const cJSON *entry;
    cJSON_ArrayForEach (entry, findings->errors) {
        const FormField *field = form_field(question->form, json_text(entry, "field"));
        if (field && !question_has(question, field))
            complain(question, question_job_field(question),
                     "the layout comes from the first view, where %s is wrong: %s", field->label,
                     json_text(entry, "message"));
        else
            cJSON_AddItemToArray(question->findings->errors, cJSON_Duplicate(entry, true));
    }
    question->findings->status = findings->status;
    return false;
}

int job_fewest_gpus(const Question *question, const FormJob *job) {
    cJSON *result = NULL;
    Findings findings;
    const cJSON *row =
        ask_size(question, job, &result, &findings) ? leading_row(question, result) : NULL;
    return row ? (int)json_number(row, "gpus") : 0;
}

static bool refuse_unsized(const Question *question, const cJSON *result) {
    const cJSON *rows = json_at(result, "techniques");
    int last = question->task == TASK_TRAINING ? cJSON_GetArraySize(rows) - 1 : 0;
    const char *reason = json_text(cJSON_GetArrayItem(rows, last), "reason");
    question->findings->status = STATUS_CANNOT_RUN;
    if (blame_unsized(question, result, complain))
        return false;
    complain(question, question_job_field(question),
             "the first view finds no layout for this model on this server: %s",
             wording_plain(question, reason));
    return false;
}

/* A group of one GPU goes without saying. */
static void adopt_layout(const cJSON *row, FormJob *job) {
    const cJSON *item;
    cJSON_ArrayForEach (item, json_at(row, "set"))
        if (!(text_starts_with(item->string, "workload.parallel.") &&
              text_ends_with(item->string, "p") && item->valuedouble == 1 &&
              !text_ends_with(item->string, "_tp")))
            json_add_copy(job->set, item->string, item);
    job->sized_gpus = (int)json_number(row, "gpus");
}

static bool size_job(const Question *question, FormJob *job) {
    cJSON *result = NULL;
    Findings findings;
    if (!ask_size(question, job, &result, &findings))
        return pass_on(question, &findings);
    job_adopt_defaults(question, result, job);
    job->title = SIZED_OPTION;
    if (question->view == VIEW_COMPARE)
        return true;
    const cJSON *row = leading_row(question, result);
    if (!row)
        return refuse_unsized(question, result);
    adopt_layout(row, job);
    bool lowered = counts_lower_micro_batch(question, job);
    job->note =
        arena_printf(question->arena, "The first view finds %s%s%s", json_text(row, "layout"),
                     row == json_at(result, "deadline") ? " for your deadline"
                     : json_at(row, "judged")           ? " for the latency targets there"
                                                        : "",
                     lowered ? "; a smaller micro-batch lets it run on more GPUs" : "");
    return true;
}

/* Serving takes none, since that would bring a load of its own. */
static bool find_ready(const Question *question, FormJob *out) {
    const FormField *field = question_job_field(question);
    const char *model = question_chosen(question, "model")
                            ? question_model(question)
                            : form_field(question->form, "model")->initial;
    for (size_t i = 0; model && question->task == TASK_TRAINING && i < field->options.count; i++) {
        const char *name = field->options.items[i];
        if (strcmp(json_text(form_preset(question->arena, "workloads", name), "model"), model) == 0)
            return load_ready(question, name, out, &(Error){0});
    }
    return false;
}

/* No one would split a layer across a network, as a published job might have to on smaller servers.
 */
static bool suits_server(const Question *question, const FormJob *job) {
    PreparedCase prepared;
    return question_prepare(question, job, 0, &prepared, &(Error){0}) &&
           prepared.workload->training->parallel.tp <= prepared.platform->domain_gpus &&
           counts_exist(question, job, &(Error){0});
}

/* As it is, or with the user's changes to its layout: then a fault is theirs to see. */
static bool ready_job_runs(const Question *question, const FormJob *job) {
    Question unchanged = question_copy(question);
    FOR_EACH_FIELD (field, question->form)
        if (field_is_of_layout(field))
            *question_slot(&unchanged, field) = NULL;
    return suits_server(&unchanged, job) || suits_server(question, job);
}

static bool is_open(const Question *question) {
    return !question_value(question, question_job_field(question)) && !question_job_file(question);
}

bool job_laid_out(const Question *question, FormJob *out) {
    Error err;
    if (is_open(question) && find_ready(question, out) && ready_job_runs(question, out))
        return true;
    if (!job_given(question, out, &err))
        return blame_error(question, &err);
    return !(is_open(question) || job_is_chosen_as(question, SIZED_OPTION)) ||
           size_job(question, out);
}

static bool runs_on_every_device(const Question *question, const FormJob *job) {
    Question on = *question;
    PreparedCase prepared;
    Error ignored;
    for (on.machine = 1; on.machine <= MOST_MACHINES; on.machine++)
        if (question_has_machine(question, on.machine) &&
            !(question_prepare(&on, job, 0, &prepared, &ignored) &&
              devices_suit_job(&prepared, &ignored)))
            return false;
    return true;
}

/* The batch and the precision that `size` would assume, without its search. */
static bool suggest_usual_training(const Question *question, FormJob *job, Error *err) {
    PreparedCase prepared;
    if (!question_prepare(question, job, 0, &prepared, err))
        return false;
    int context = prepared.workload->training->model.max_context;
    if (!cJSON_GetObjectItem(job->set, "workload.seq_len"))
        set_number(job->set, "workload.seq_len",
                   context ? fmin(context, USUAL_SEQUENCE) : USUAL_SEQUENCE);
    if (!cJSON_GetObjectItem(job->set, "workload.global_batch"))
        set_number(job->set, "workload.global_batch", USUAL_BATCH);
    if (!runs_on_every_device(question, job))
        set_text(job->set, "workload.precision", precision_names[PRECISION_FP16]);
    job->title = SIZED_OPTION;
    return true;
}

bool job_to_compare(const Question *question, FormJob *out) {
    Error err;
    if (is_open(question) && find_ready(question, out) && runs_on_every_device(question, out))
        return true;
    if (!job_given(question, out, &err))
        return blame_error(question, &err);
    if (!is_open(question) && !job_is_chosen_as(question, SIZED_OPTION))
        return true;
    if (question->task == TASK_INFERENCE)
        return size_job(question, out);
    return suggest_usual_training(question, out, &err) || blame_error(question, &err);
}
