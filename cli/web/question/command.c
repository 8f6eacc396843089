#include "cli/web/question/command.h"

#include <stdlib.h>
#include <string.h>

#include "cli/web/errand.h"
#include "run/changes.h"

static const char model_key[] = "workload.model", load_key[] = "workload.requests";

bool model_is_edited(const Question *question) {
    FOR_EACH_FIELD (field, question->form)
        if (field->detail && field->key && field_is_in_section(field, "Model") &&
            question_value(question, field))
            return true;
    return false;
}

static const cJSON *jobs_own(const FormJob *job, const char *key) {
    const cJSON *suggested = cJSON_GetObjectItem(job->set, key);
    return suggested ? suggested : json_given(job->json, key + strlen("workload."));
}

/* First of all, since its dimensions go on top of it. */
static void set_model(const Question *question, const FormJob *job, cJSON *set) {
    const FormField *field = form_field(question->form, "model");
    const cJSON *own = jobs_own(job, model_key);
    const char *name = question_model(question), *own_name = cJSON_GetStringValue(own);
    if (!question_has(question, field))
        return;
    if (!question_value(question, field))
        name = own ? own_name : field->initial;
    bool is_own = !question_value(question, field) || (name && own_name && !strcmp(name, own_name));
    if (own && is_own && cJSON_GetObjectItem(job->set, model_key))
        json_add_copy(set, model_key, own);
    else if (own ? !is_own : name != NULL)
        set_text(set, model_key, name ? name : "{}");
    if (model_is_edited(question) && (name || is_own))
        json_add_text(set, "workload.model.name", "%s (edited)", name ? name : "the job's model");
}

static void set_field(const Question *question, const FormJob *job, const FormField *field,
                      cJSON *set) {
    const char *replaced =
        field->replaces ? form_field(question->form, field->replaces)->key : NULL;
    set_text(set, field->key, question_value(question, field));
    if (replaced && jobs_own(job, replaced) && !question_chosen(question, "request_file"))
        set_absent(set, replaced);
}

/* All but those of the machine. A trace of requests leaves nothing of the job's own load. */
static cJSON *job_settings(const Question *question, const FormJob *job) {
    cJSON *set = json_new_object(question->arena);
    const cJSON *suggested;
    bool replaces_load = question_chosen(question, "request_file") != NULL;
    set_model(question, job, set);
    if (replaces_load && jobs_own(job, load_key))
        set_absent(set, load_key);
    cJSON_ArrayForEach (suggested, job->set)
        if (strcmp(suggested->string, model_key) != 0 &&
            !(replaces_load && text_starts_with(suggested->string, load_key)))
            json_add_copy(set, suggested->string, suggested);
    FOR_EACH_FIELD (field, question->form)
        if (field->key && field->machine == 0 && strcmp(field->key, model_key) != 0 &&
            question_value(question, field))
            set_field(question, job, field, set);
    return set;
}

static const char *machines_value(const Question *question, const char *id) {
    return question_value(question, form_machine_field(question->form, id, question->machine));
}

/* What a topology states comes before the preset, whose NIC would otherwise rescale its cables. */
cJSON *machine_settings(const Question *question) {
    cJSON *set = json_new_object(question->arena);
    const char *const files[] = {"server", "network_file", "node_file"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const Upload *file = question_file(question, machines_value(question, files[i]));
        set_merge(set, file ? json_at(file->about, "set") : NULL);
    }
    FOR_EACH_FIELD (field, question->form)
        if (field->key && field->machine == question->machine && question_value(question, field))
            set_text(set, field->key, question_value(question, field));
    const char *sparse = machines_value(question, "sparse_tflops");
    double tflops;
    if (sparse && !machines_value(question, "tflops") &&
        quantity_parse(QUANTITY_NUMBER, sparse, NULL, NULL, &tflops, &(Error){0}))
        set_number(set, "platform.device.tflops", tflops / 2);
    return set;
}

bool question_case(const Question *question, const FormJob *job, int gpus, Case *out, Error *err) {
    Arena *arena = question->arena;
    Case c = {.workload = {job->json, .file = job->argument[0] == '{' ? NULL : job->argument},
              .gpus = gpus,
              .seed = 1};
    return platform_source(arena, question_server(question), &c.platform, err) &&
           case_with(arena, &c, machine_settings(question), &c, err) &&
           case_with(arena, &c, job_settings(question, job), out, err);
}

bool question_prepare(const Question *question, const FormJob *job, int gpus, PreparedCase *out,
                      Error *err) {
    Case c;
    return question_case(question, job, gpus, &c, err) &&
           case_prepare(question->runner.memo, &c, out, err);
}

void words_add(Arena *arena, TextList *words, const char *flag, const char *value) {
    *LIST_PUSH(arena, words) = flag;
    if (value)
        *LIST_PUSH(arena, words) = value;
}

/* Only `size` has flags for keys. */
static void add_settings(const Question *question, const cJSON *set, TextList *words) {
    Arena *arena = question->arena;
    bool takes_flags = strcmp(words->items[0], view_names[VIEW_SIZE]) == 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, set) {
        const char *value = json_as_text(arena, item);
        const char *flag = NULL;
        FOR_EACH_FIELD (field, question->form)
            if (takes_flags && field->key && strcmp(field->key, item->string) == 0 &&
                (question_value(question, field) || strcmp(field->key, model_key) == 0))
                flag = field->flag;
        words_add(arena, words, flag ? flag : "--set",
                  flag ? value : arena_printf(arena, "%s=%s", item->string, value));
    }
}

void words_add_machine(const Question *question, TextList *words) {
    words_add(question->arena, words, "--platform", question_server(question));
    add_settings(question, machine_settings(question), words);
}

static void add_flags(const Question *question, TextList *words) {
    FOR_EACH_FIELD (field, question->form) {
        if (field->key || !field->flag || field == question_counts_field(question))
            continue;
        if (field->type == TYPE_SWITCH && question_is_on(question, field->id))
            words_add(question->arena, words, field->flag, NULL);
        else if (field->type < TYPE_GPU_COUNTS && question_value(question, field))
            words_add(question->arena, words, field->flag, question_value(question, field));
    }
}

TextList question_words(const Question *question, const FormJob *job) {
    Arena *arena = question->arena;
    TextList words = {0};
    words_add(arena, &words, view_names[question->view],
              question->view == VIEW_SIZE ? NULL : job->argument);
    add_settings(question, job_settings(question, job), &words);
    if (question->view != VIEW_COMPARE)
        words_add_machine(question, &words);
    add_flags(question, &words);
    if (question->view == VIEW_SIZE && question->task == TASK_INFERENCE)
        words_add(arena, &words, "--inference", NULL);
    if (question->view != VIEW_COMPARE && question->calibrations[question->machine])
        words_add(arena, &words, "--calibration", question->calibrations[question->machine]);
    return words;
}

typedef struct {
    const char *stage;
    size_t done, total;
} Told;

static void tell(const Told *told) {
    cJSON *news = cJSON_CreateObject(), *progress = cJSON_AddObjectToObject(news, "progress");
    cJSON_AddStringToObject(progress, "stage", told->stage);
    JSON_ADD_NUMBERS(progress, {"done", told->done}, {"total", told->total});
    errand_tell(news);
    cJSON_Delete(news);
}

static void note_progress(void *context, size_t done, size_t total) {
    Told *told = context;
    if (done == told->done && total == told->total)
        return;
    *told = (Told){told->stage, done, total};
    tell(told);
}

bool question_run(const Question *question, const char *stage, TextList words,
                  Invocation *invocation, cJSON **result, Error *err) {
    Told *told = arena_copy(question->arena, &(Told){.stage = stage}, 1, sizeof(Told));
    tell(told);
    if (!invocation_parse(question->arena, words, invocation, err))
        return false;
    invocation->runner.memo = question->runner.memo;
    invocation->runner.on_progress = note_progress;
    invocation->runner.progress_context = told;
    invocation->runner.cases_asked = ARENA_NEW(question->arena, size_t);
    return invocation_answer(invocation, result, err);
}
