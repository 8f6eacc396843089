#include "cli/web/form.h"

#include <string.h>

#include "base/embedded.h"
#include "base/json/presets.h"
#include "platforms/platform.h"
#include "sim/scenario/scenario.h"
#include "workloads/serving/workload.h"
#include "workloads/training/workload.h"

static const char form_path[] = "cli/assets/form.json";

const char *const view_names[] = {"size", "scale", "compare", NULL};
const char *const form_task_names[] = {"training", "inference", NULL};
const char *const role_names[] = {"model",    "job",      "trace",       "platform",
                                  "network",  "node",     "calibration", "benchmark",
                                  "measured", "requests", NULL};
static const char *const type_names[] = {"number", "count",      "bytes",  "rate",   "duration",
                                         "power",  "gpu_counts", "points", "switch", "choice",
                                         "preset", "job",        "file",   NULL};

static const Field row_fields[] = {
    {FIELD(FormField, id, TEXT), .required = true},
    {FIELD(FormField, section, TEXT), .required = true},
    {FIELD(FormField, label, TEXT), .required = true},
    {FIELD(FormField, help, TEXT), .required = true},
    {FIELD(FormField, type, CHOICE), .required = true, .choices = type_names},
    {FIELD(FormField, flag, TEXT)},
    {FIELD(FormField, key, TEXT)},
    {FIELD(FormField, views, TEXT)},
    {FIELD(FormField, task, CHOICE), .choices = form_task_names},
    {FIELD(FormField, presets, TEXT)},
    {FIELD(FormField, takes, CHOICE), .choices = role_names},
    {FIELD(FormField, replaces, TEXT)},
    {FIELD(FormField, formerly, TEXT)},
    {FIELD(FormField, initial, TEXT)},
    {FIELD(FormField, hint, TEXT)},
    {FIELD(FormField, detail, FLAG)},
};
static const Schema row_schema = SCHEMA("form field", FormField, row_fields);

const cJSON *form_preset(Arena *arena, const char *kind, const char *name) {
    Source preset = preset_reference(arena, name);
    Error unused;
    /* Checked first, since any other name would be opened as a file. */
    bool known = preset_text(kind, name) != NULL;
    return known && preset_resolve(arena, kind, preset, &preset, &unused) ? preset.json : NULL;
}

static const Field *declared_field(const FormField *field) {
    const Schema *schema = text_starts_with(field->key, "platform.")   ? &platform_schema
                           : text_starts_with(field->key, "scenario.") ? &scenario_schema
                           : field->task == TASK_INFERENCE             ? &serving_schema
                                                                       : &training_schema;
    return field_at(schema, field->key + strcspn(field->key, ".") + 1);
}

bool form_knows_key(const char *path) {
    const Schema *const schemas[] = {&training_schema, &serving_schema, &platform_schema};
    for (size_t i = 0; i < COUNT_OF(schemas); i++)
        if (field_at(schemas[i], path))
            return true;
    return text_starts_with(path, "software.");
}

/* Workloads and software profiles each come in two sorts. */
static bool suits_task(Arena *arena, const FormField *field, const char *name) {
    if (field->type == TYPE_JOB)
        return strcmp(json_text(form_preset(arena, field->presets, name), "kind"),
                      field->task == TASK_TRAINING ? "training" : "serving") == 0;
    if (strcmp(field->presets, "software") == 0)
        return (json_at(form_preset(arena, field->presets, name), "grad_precision") != NULL) ==
               (field->task == TASK_TRAINING);
    return true;
}

static const char *const *candidates(Arena *arena, const FormField *field) {
    static const char *const truths[] = {"true", "false", NULL}, *const none[] = {NULL};
    if (field->presets)
        return preset_names(arena, field->presets).items;
    if (field->type < TYPE_SWITCH || field->type == TYPE_FILE)
        return none;
    return field->declared && field->declared->choices ? field->declared->choices : truths;
}

static void list_options(Arena *arena, FormField *field) {
    for (const char *const *name = candidates(arena, field); *name; name++)
        if (!field->presets || suits_task(arena, field, *name))
            *LIST_PUSH(arena, &field->options) = *name;
    if (field->type == TYPE_JOB)
        *LIST_PUSH(arena, &field->options) = SIZED_OPTION;
    if (field->type == TYPE_JOB || strcmp(field->id, "model") == 0)
        *LIST_PUSH(arena, &field->options) = CUSTOM_OPTION;
    *LIST_PUSH(arena, &field->options) = NULL;
    field->options.count--;
}

static bool read_row(Arena *arena, cJSON *row, FormField *field, Error *err) {
    *field = (FormField){.task = ANY_TASK, .takes = NO_ROLE};
    if (!fields_parse(arena, &row_schema, (Source){.json = row, .file = form_path}, field, err))
        return false;
    field->declared = field->key ? declared_field(field) : NULL;
    if (field->key && !field->declared)
        return FAILED(err, "%s: no input has the key %s", form_path, field->key);
    field->machine = field_is_in_section(field, "Server");
    list_options(arena, field);
    cJSON_AddNumberToObject(row, "machine", field->machine);
    cJSON *options = cJSON_AddArrayToObject(row, "options");
    for (size_t i = 0; i < field->options.count; i++)
        json_append_text(options, "%s", field->options.items[i]);
    return true;
}

static void add_machine(Arena *arena, Form *form, cJSON *rows, int machine) {
    for (size_t i = 0, count = form->fields.count; i < count; i++) {
        FormField copy = form->fields.items[i];
        if (copy.machine != 1 || !field_is_in_view(&copy, VIEW_COMPARE))
            continue;
        copy.id = arena_printf(arena, "%s_%d", copy.id, machine);
        copy.section = arena_printf(arena, "Machine %d", machine);
        copy.views = view_names[VIEW_COMPARE];
        copy.machine = machine;
        *LIST_PUSH(arena, &form->fields) = copy;
        cJSON *row = cJSON_Duplicate(cJSON_GetArrayItem(rows, (int)i), true);
        json_add_text(row, "id", "%s", copy.id);
        json_add_text(row, "section", "%s", copy.section);
        json_add_text(row, "views", "%s", copy.views);
        json_put_number(row, "machine", machine);
        cJSON_AddItemToArray(rows, row);
    }
}

static void add_presets(Arena *arena, cJSON *catalog) {
    cJSON *presets = cJSON_AddObjectToObject(catalog, "presets");
    for (const char *const *kind = preset_kinds; *kind; kind++) {
        cJSON *by_name = cJSON_AddObjectToObject(presets, *kind);
        for (const char *const *name = preset_names(arena, *kind).items; *name; name++)
            json_add_copy(by_name, *name, form_preset(arena, *kind, *name));
    }
}

bool form_load(Arena *arena, Form *out, Error *err) {
    cJSON *catalog, *row;
    *out = (Form){0};
    if (!json_parse(arena, embedded_text(form_path), form_path, &catalog, err))
        return false;
    cJSON_ArrayForEach (row, json_member(catalog, "fields"))
        if (!read_row(arena, row, LIST_PUSH(arena, &out->fields), err))
            return false;
    for (int machine = 2; machine <= MOST_MACHINES; machine++)
        add_machine(arena, out, json_member(catalog, "fields"), machine);
    add_presets(arena, catalog);
    out->catalog = json_print(arena, catalog, false);
    return true;
}

const FormField *form_field(const Form *form, const char *id) {
    FOR_EACH_FIELD (field, form)
        if (strcmp(field->id, id) == 0)
            return field;
    return NULL;
}

const FormField *form_machine_field(const Form *form, const char *id, int machine) {
    const FormField *first = form_field(form, id);
    FOR_EACH_FIELD (field, form)
        if (field->machine == machine && strcmp(field->label, first->label) == 0)
            return field;
    return first;
}

bool field_is_in_view(const FormField *field, View view) {
    return !field->views || strstr(field->views, view_names[view]);
}

bool field_is_in_section(const FormField *field, const char *section) {
    return strcmp(field->section, section) == 0;
}

bool field_is_of_layout(const FormField *field) {
    return field->detail && field_is_in_section(field, "Job") &&
           !field_is_in_view(field, VIEW_COMPARE);
}

bool field_is_of_lengths(const FormField *field) {
    return field_is_in_section(field, "Load") && text_ends_with(field->id, "put_tokens");
}

bool field_suits_trace(const FormField *field) {
    if (field->key)
        return !text_starts_with(field->key, "workload.");
    return field->type != TYPE_JOB && strcmp(field->id, "model_base") != 0 &&
           strcmp(field->id, "weak") != 0 && strcmp(field->id, "replan") != 0;
}
