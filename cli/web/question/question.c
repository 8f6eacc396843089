#include "cli/web/question/question.h"

#include <string.h>

enum { LONGEST_VALUE = 400 };

typedef struct {
    const char *id, *name;
    FileRole role;
} NamedFile;

typedef struct {
    View view;
    FormTask task;
    Source values;
    LIST(NamedFile) files;
} Configuration;

static const Field file_fields[] = {
    {FIELD(NamedFile, id, TEXT), .required = true},
    {FIELD(NamedFile, name, TEXT), .required = true},
    {FIELD(NamedFile, role, CHOICE), .choices = role_names},
};
static const Schema file_schema = SCHEMA("file", NamedFile, file_fields);

static const Field configuration_fields[] = {
    {FIELD(Configuration, view, CHOICE), .fallback = "size", .choices = view_names},
    {FIELD(Configuration, task, CHOICE), .fallback = "training", .choices = form_task_names},
    {FIELD(Configuration, values, SOURCE)},
    {FIELD(Configuration, files, LIST), .schema = &file_schema},
};
static const Schema configuration_schema =
    SCHEMA("configuration", Configuration, configuration_fields);

const char **question_slot(const Question *question, const FormField *field) {
    return &question->values[field - question->form->fields.items];
}

static bool read_values(Source values, Question *question, Error *err) {
    Arena *arena = question->arena;
    if (values.json && !cJSON_IsObject(values.json))
        return BAD_SOURCE(err, values, "must be an object, with text for each field");
    const cJSON *value;
    cJSON_ArrayForEach (value, values.json) {
        const FormField *field = form_field(question->form, value->string);
        if (!field)
            return BAD_SOURCE(err, values, "the form has no field \"%.60s\"; leave it out",
                              value->string);
        if (!cJSON_IsString(value) || strlen(value->valuestring) > LONGEST_VALUE)
            return BAD_SOURCE(err, source_member(arena, values, value->string),
                              "must be text in quotes, of at most %d characters", LONGEST_VALUE);
        const char *text = text_trimmed(arena, value->valuestring);
        *question_slot(question, field) = *text ? text : NULL;
    }
    return true;
}

/* In format 1 the two tasks shared their layout's fields. */
static void migrate(Question *question) {
    FOR_EACH_FIELD (field, question->form)
        if (field->formerly && field->task == question->task && !*question_slot(question, field))
            *question_slot(question, field) =
                *question_slot(question, form_field(question->form, field->formerly));
}

static bool read_files(const Configuration *given, const Uploads *uploads, Question *question,
                       Error *err) {
    if (given->files.count > MAX_QUESTION_FILES)
        return BAD_INPUT(err, NULL, NULL, "the form takes up to %d files; remove some",
                         MAX_QUESTION_FILES);
    for (size_t i = 0; i < given->files.count; i++) {
        const Upload *file = uploads_find(uploads, given->files.items[i].id);
        if (file && question_file(question, file->name))
            return BAD_INPUT(err, NULL, NULL, "two files are called %s; remove one", file->name);
        if (file)
            *LIST_PUSH(question->arena, &question->files) = file;
        else
            *LIST_PUSH(question->arena, &question->lost_files) = given->files.items[i].name;
    }
    return true;
}

bool question_read(Arena *arena, const Form *form, const Uploads *uploads, const char *text,
                   Question *out, Error *err) {
    Configuration given = {0};
    cJSON *json;
    if (!json_parse(arena, text, "the configuration", &json, err) ||
        !fields_parse(arena, &configuration_schema, (Source){.json = json}, &given, err))
        return false;
    *out = (Question){arena,
                      form,
                      given.view,
                      given.task,
                      ARENA_ARRAY(arena, const char *, form->fields.count),
                      .machine = 1};
    if (!read_values(given.values, out, err))
        return false;
    if (!(json_given_number(json, "format") > 1))
        migrate(out);
    return read_files(&given, uploads, out, err);
}

Question question_copy(const Question *question) {
    Question copy = *question;
    copy.values = arena_copy(question->arena, question->values, question->form->fields.count,
                             sizeof *question->values);
    return copy;
}

static const char *typed(const Question *question, const FormField *field) {
    return *question_slot(question, field);
}

static bool is_typed_as(const Question *question, const FormField *field, const char *value) {
    return typed(question, field) && names_match(typed(question, field), value);
}

bool question_has_machine(const Question *question, int machine) {
    return machine <= 1 || machine == question->machine ||
           (question->view == VIEW_COMPARE &&
            (machine <= FEWEST_MACHINES ||
             typed(question, form_machine_field(question->form, "server", machine))));
}

/* A layout must suit the precision that the other view has. */
static bool is_in_view(const Question *question, const FormField *field) {
    bool is_precision =
        field->detail && field_is_in_section(field, "Job") && !field_is_of_layout(field);
    return field_is_in_view(field, question->view) ||
           (question->seeks_layout && (is_precision || field->machine > 1));
}

bool question_has_from_trace(const Question *question, const FormField *field) {
    return (!field_suits_trace(field) && question_is_of_trace(question)) ||
           (field_is_of_lengths(field) &&
            typed(question, form_field(question->form, "request_file")));
}

bool question_has(const Question *question, const FormField *field) {
    if ((field->task != ANY_TASK && field->task != question->task) ||
        !is_in_view(question, field) || !question_has_machine(question, field->machine))
        return false;
    if (question_has_from_trace(question, field))
        return false;
    if (field->type == TYPE_FILE)
        return typed(question, field) || files_count(question->files, field->takes) > 0;
    return strcmp(field->id, "model_base") != 0 ||
           is_typed_as(question, form_field(question->form, "model"), CUSTOM_OPTION);
}

const char *question_value(const Question *question, const FormField *field) {
    return typed(question, field) && question_has(question, field) ? typed(question, field) : NULL;
}

const char *question_chosen(const Question *question, const char *id) {
    return question_value(question, form_field(question->form, id));
}

bool question_is_on(const Question *question, const char *id) {
    const FormField *field = form_field(question->form, id);
    const char *value = typed(question, field) ? typed(question, field) : field->initial;
    return value && names_match(value, "true") && question_has(question, field);
}

static const FormField *by_task(const Question *question, const char *training,
                                const char *serving) {
    return form_field(question->form, question->task == TASK_TRAINING ? training : serving);
}

const FormField *question_job_field(const Question *question) {
    return by_task(question, "workload", "serving_workload");
}

const FormField *question_counts_field(const Question *question) {
    return question->view == VIEW_COMPARE ? form_field(question->form, "compare_gpus")
                                          : by_task(question, "gpus", "serving_gpus");
}

const FormField *question_points_field(const Question *question) {
    return by_task(question, "measured", "serving_measured");
}

const char *question_server(const Question *question) {
    static const char rival[] = "dgx-b200";
    const FormField *own = form_machine_field(question->form, "server", question->machine);
    if (typed(question, own))
        return typed(question, own);
    bool first_is_rival = is_typed_as(question, form_field(question->form, "server"), rival);
    return question->machine == 1 || first_is_rival ? own->initial : rival;
}

const char *question_model(const Question *question) {
    const char *model = question_chosen(question, "model");
    return model && names_match(model, CUSTOM_OPTION) ? question_chosen(question, "model_base")
                                                      : model;
}

const Upload *question_file(const Question *question, const char *name) {
    for (size_t i = 0; name && i < question->files.count; i++)
        if (strcmp(question->files.items[i]->name, name) == 0)
            return question->files.items[i];
    return NULL;
}

/* The last that was dropped. A log that tells of its job stands in when there is no other. */
static const Upload *last_job_file(const Question *question) {
    const Upload *job = NULL, *log = NULL;
    for (size_t i = 0; i < question->files.count; i++) {
        const Upload *file = question->files.items[i];
        if (file->task != question->task)
            continue;
        if (file->role == ROLE_JOB || (file->role == ROLE_TRACE && question->view != VIEW_SIZE))
            job = file;
        else if (cJSON_IsTrue(json_at(file->about, "tells_job")))
            log = file;
    }
    return job ? job : log;
}

const Upload *question_job_file(const Question *question) {
    const Upload *file = last_job_file(question);
    const FormField *field = question_job_field(question);
    bool gives_way = file && file->role != ROLE_TRACE && field_is_in_view(field, question->view) &&
                     typed(question, field) && !is_typed_as(question, field, SIZED_OPTION);
    return gives_way ? NULL : file;
}

bool question_is_of_trace(const Question *question) {
    const Upload *file = last_job_file(question);
    return file && file->role == ROLE_TRACE;
}
