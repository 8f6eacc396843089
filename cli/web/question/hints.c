#include "cli/web/question/hints.h"

#include <math.h>
#include <string.h>

#include "analysis/export/export.h"
#include "analysis/export/keys.h"
#include "analysis/size/question.h"
#include "cli/web/errand.h"
#include "cli/web/files/summary.h"
#include "cli/web/question/blame.h"
#include "cli/web/question/machines.h"
#include "cli/web/question/parts.h"
#include "cli/web/question/wording.h"

static cJSON *part(const Question *question, const char *name) {
    return json_member(question->findings->form, name);
}

void hints_suggest(const Question *question, const FormField *field, const char *text) {
    if (text && question_has(question, field))
        json_add_text(part(question, "suggested"), field->id, "%s", text);
}

static void note(const Question *question, const FormField *field, const char *text) {
    if (text && *text)
        json_add_text(part(question, "notes"), field->id, "%s", text);
}

static void start_files(const Question *question, cJSON *files) {
    for (size_t i = 0; i < question->files.count; i++) {
        const Upload *file = question->files.items[i];
        cJSON *entry = cJSON_AddObjectToObject(files, file->name);
        json_add_members(entry, file->about, "read assumed");
        if (file_unused_for(question, file))
            json_add_text(entry, "unused", "%s", file_unused_for(question, file));
    }
}

void hints_start(const Question *question) {
    cJSON *form = question->findings->form;
    cJSON_AddObjectToObject(form, "suggested");
    cJSON_AddObjectToObject(form, "notes");
    cJSON_AddObjectToObject(form, "machines");
    cJSON_AddObjectToObject(form, "reasons");
    cJSON *absent = cJSON_AddArrayToObject(form, "absent");
    FOR_EACH_FIELD (field, question->form)
        if (question_has_from_trace(question, field))
            json_append_text(absent, "%s", field->id);
    start_files(question, cJSON_AddObjectToObject(form, "files"));
    cJSON_AddObjectToObject(form, "launches");
}

static cJSON *file_list(const Question *question, const Upload *file, const char *name) {
    return cJSON_GetObjectItem(
        cJSON_GetObjectItemCaseSensitive(part(question, "files"), file->name), name);
}

void hints_add_warnings(const Question *question, const Upload *file, const cJSON *result) {
    const cJSON *item;
    cJSON_ArrayForEach (item, json_at(result, "warnings"))
        json_append_text(file_list(question, file, "assumed"), "%s",
                         wording_about_file(question, item->valuestring));
}

void hints_add_fit(const Question *question, const Upload *log, const cJSON *result) {
    Text found = {.arena = question->arena};
    const cJSON *item;
    cJSON_ArrayForEach (item, json_at(result, "parameters"))
        if (cJSON_IsTrue(json_at(item, "determined")))
            text_printf(&found, "%s%s x%.2f", found.length > 0 ? ", " : "",
                        wording_plain(question, json_text(item, "name")),
                        json_number(item, "after"));
    json_append_text(file_list(question, log, "read"), "The benchmarks settle %s",
                     found.length > 0 ? text_chars(&found) : "no figure alone, but narrow several");
    json_append_text(file_list(question, log, "assumed"), "They ran on the server chosen here, %s",
                     question_server(question));
    hints_add_warnings(question, log, result);
    cJSON_ArrayForEach (item, json_at(result, "warnings"))
        if (strstr(item->valuestring, "but the platform has"))
            caution(question, form_machine_field(question->form, "server", question->machine), "%s",
                    wording_about_file(question, item->valuestring));
}

static const char *figure_text(Arena *arena, double value) {
    return isfinite(value) ? arena_printf(arena, "%.10g", value) : NULL;
}

static const char *network_text(Arena *arena, const Platform *platform) {
    if (platform->nics_per_node == 0)
        return "none";
    return arena_printf(arena, "%d x %g Gbps %s (%s), %s%s", platform->nics_per_node,
                        platform->nic_bytes_per_s * 8e-9, transport_names[platform->transport],
                        congestion_control_names[platform->congestion_control],
                        platform->network_import ? "wired as in its file"
                                                 : platform->topology->name,
                        platform->oversubscription == 1
                            ? ""
                            : arena_printf(arena, ", %g:1", platform->oversubscription));
}

static void add_machine(const Question *on, const Platform *platform) {
    Arena *arena = on->arena;
    const Device *device = platform->devices;
    const struct {
        const char *id, *text;
    } rows[] = {
        {"server", question_server(on)},
        {"device", device->name},
        {"gpus_per_server", figure_text(arena, platform->gpus_per_node)},
        {"gpu_memory", quantity_text(arena, QUANTITY_BYTES, device->memory_bytes)},
        {"memory_bandwidth", quantity_text(arena, QUANTITY_RATE, device->memory_bytes_per_s)},
        {"tflops", figure_text(arena, device->peak_flops[size_native_precision(platform)] * 1e-12)},
        {"usd_per_hour", figure_text(arena, device->usd_per_hour)},
        {"gpu_usd", figure_text(arena, round(platform->ownership.prices.gpu_usd[0]))},
        {"nics", figure_text(arena, platform->nics_per_node)},
        {"nic_bandwidth", arena_printf(arena, "%gGbps", platform->nic_bytes_per_s * 8e-9)},
        {"transport", transport_names[platform->transport]},
        {"topology", platform->network_import ? "as in the file" : platform->topology->name},
        {"oversubscription", figure_text(arena, platform->oversubscription)},
        {"routing", routing_names[platform->routing]},
        {"congestion_control", congestion_control_names[platform->congestion_control]},
        {"electricity", figure_text(arena, platform->ownership.prices.electricity_usd_per_kwh)},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        hints_suggest(on, form_machine_field(on->form, rows[i].id, on->machine), rows[i].text);
    const char *network = network_text(arena, platform);
    const char *described = json_text(platform->source.json, "description");
    if (machine_settings(on)->child || !*described)
        described = arena_printf(
            arena, "%s, with %s%s each; network: %s", summary_of_gpus(arena, platform),
            platform->device_count > 1 ? "at least " : "",
            quantity_text(arena, QUANTITY_BYTES, platform_least_memory_bytes(platform)), network);
    note(on, form_machine_field(on->form, "server", on->machine), described);
    json_add_text(part(on, "machines"), machine_name(on), "%s", network);
}

static const char *lengths_text(Arena *arena, const Lengths *lengths) {
    return arena_printf(arena, "%s%.0f", lengths->min == lengths->max ? "" : "about ",
                        lengths->mean);
}

/* The workload as it was understood, with every default in place. */
static cJSON *workload_keys(Arena *arena, const Workload *workload, const Model *model) {
    const Training *training = workload->training;
    const ServingWorkload *serving = workload->serving;
    cJSON *keys = training ? keys_json(arena, &training_schema, training)
                           : keys_json(arena, &serving_schema, serving);
    json_add_copy(keys, "model", keys_json(arena, &model_schema, model));
    json_add_text(keys, "software", "%s",
                  training ? training->software.name : serving->software.name);
    if (serving) {
        cJSON *requests = json_member(keys, "requests");
        json_add_text(requests, "input_tokens", "%s",
                      lengths_text(arena, &serving->requests.input));
        json_add_text(requests, "output_tokens", "%s",
                      lengths_text(arena, &serving->requests.output));
    }
    return keys;
}

/* A 0 that means "none" is left to the field's own hint. */
static const char *value_text(Arena *arena, const FormField *field, const cJSON *value) {
    double number;
    if (!value || cJSON_IsObject(value))
        return NULL;
    const char *text = json_as_text(arena, value);
    if (!field_is_numeric(field->declared) ||
        !quantity_parse(field_quantity(field->declared), text, NULL, "value_s", &number,
                        &(Error){0}))
        return text;
    if (number == 0 && (field->hint || field->replaces))
        return field->hint ? field->hint : "";
    return field->declared->kind == FIELD_COUNT || field->declared->kind == FIELD_DURATION
               ? quantity_text(arena, field_quantity(field->declared), number)
               : text;
}

static void add_model_note(const Question *question, const FormJob *job, const Model *model) {
    Arena *arena = question->arena;
    const FormField *field = form_field(question->form, "model");
    const cJSON *own = json_given(job->json, "model");
    own = own ? own : cJSON_GetObjectItem(job->set, "workload.model");
    const char *suggested = !own                  ? field->initial
                            : cJSON_IsString(own) ? own->valuestring
                                                  : "the job's own";
    hints_suggest(question, field, suggested);
    const char *name = question_value(question, field) ? question_model(question) : suggested;
    const cJSON *preset =
        name && !model_is_edited(question) ? form_preset(arena, "models", name) : NULL;
    note(question, field,
         preset ? json_text(preset, "description")
                : arena_printf(arena, "%s, %s parameters", model->name,
                               quantity_text(arena, QUANTITY_COUNT, model_parameters(model))));
}

static void add_trace(const Question *question, const TraceWorkload *trace) {
    const Recording *recording = &trace->recording;
    const Upload *file = question_job_file(question);
    json_append_text(file_list(question, file, "read"), "%s: %zu of %d rank%s, %d step%s%s%s",
                     recording->format->name, recording->ranks.count, recording->world_size,
                     recording->world_size == 1 ? "" : "s", recording->step_count,
                     recording->step_count == 1 ? "" : "s", recording->device.name ? ", on " : "",
                     recording->device.name ? recording->device.name : "");
    cJSON *assumed = file_list(question, file, "assumed");
    json_append_text(assumed, "Each GPU keeps the work that was recorded, whatever their number");
    const TextList notes[] = {recording->assumptions, recording->warnings};
    for (size_t list = 0; list < COUNT_OF(notes); list++)
        for (size_t i = 0; i < notes[list].count; i++)
            json_append_text(assumed, "%s", wording_about_file(question, notes[list].items[i]));
}

static void add_requests(const Question *question, const RequestPlan *load) {
    const RequestTrace *trace = &load->trace;
    bool has_times = trace->timed && trace->rows.items[trace->rows.count - 1].arrival_s > 0;
    const char *pace = question_chosen(question, "concurrency") ? "sent by the clients below"
                       : !question_chosen(question, "rate")
                           ? (has_times ? "at its own times" : "all at once")
                       : has_times ? "with its times stretched to the rate below"
                                   : "at random times, at the rate below";
    note(question, form_field(question->form, "request_file"),
         arena_printf(question->arena, "Its requests, %s", pace));
    if (load->rate_per_s > 0)
        hints_suggest(question, form_field(question->form, "rate"),
                      quantity_text(question->arena, QUANTITY_NUMBER, load->rate_per_s));
    else if (load->concurrency == 0)
        caution(question, form_field(question->form, "rate"),
                "the trace has no times, so all its requests come at once; type a rate, or a "
                "concurrency");
}

/* A sized layout follows the counts and the benchmarks, so it may not be the one that was run. */
static void add_measured_layout(const Question *question, const FormJob *job) {
    Text layout = {.arena = question->arena};
    FOR_EACH_FIELD (field, question->form)
        if (field->key && field_is_in_section(field, "Job") && question_has(question, field) &&
            !question_value(question, field) && cJSON_GetObjectItem(job->set, field->key))
            text_printf(&layout, "%s%s %s", layout.length > 0 ? ", " : "", field->label,
                        json_text(part(question, "suggested"), field->id));
    if (layout.length == 0)
        return;
    const char *text = arena_printf(question->arena,
                                    "They are taken as runs with the suggested %s. If yours "
                                    "differed, type that under Job details",
                                    text_chars(&layout));
    if (question_value(question, question_points_field(question)))
        note(question, question_points_field(question), text);
    for (size_t i = 0; i < question->files.count; i++) {
        const Upload *file = question->files.items[i];
        if (file->role == ROLE_MEASURED && !file_unused_for(question, file))
            json_append_text(file_list(question, file, "assumed"), "%s", text);
    }
}

/* The job's own framework comes first. */
static void add_launches(const Question *question, KindId kind, const char *software) {
    for (int is_own = 1; is_own >= 0; is_own--)
        for (const LaunchTarget *const *target = launch_targets; *target; target++)
            if ((*target)->kind == kind &&
                (name_index(software, (*target)->profiles) >= 0) == is_own)
                json_add_text(part(question, "launches"), (*target)->name, "%s", (*target)->title);
}

void hints_add(const Question *question, const FormJob *job, bool is_settled, int gpus) {
    Arena *arena = question->arena;
    Question on = *question;
    PreparedCase prepared = {0};
    for (on.machine = MOST_MACHINES; on.machine >= 1; on.machine--)
        if (question_has_machine(question, on.machine) &&
            question_prepare(&on, job, gpus, &prepared, &(Error){0}))
            add_machine(&on, prepared.platform);
    const Workload *workload = prepared.workload;
    if (workload && workload->trace && !is_settled)
        add_trace(question, workload->trace);
    if (!workload || !(workload->training || workload->serving))
        return;
    const Model *model =
        workload->training ? &workload->training->model : &workload->serving->model;
    const cJSON *keys = workload_keys(arena, workload, model);
    FOR_EACH_FIELD (field, question->form)
        if (field->key && text_starts_with(field->key, "workload.") &&
            (is_settled || field_is_in_section(field, "Model")))
            hints_suggest(
                question, field,
                value_text(arena, field, json_at(keys, field->key + strlen("workload."))));
    add_model_note(question, job, model);
    if (is_settled && question_chosen(question, "request_file"))
        add_requests(question, &workload->serving->requests);
    const char *weights = cJSON_GetStringValue(cJSON_GetObjectItem(job->set, "workload.precision"));
    if (!is_settled && question->view == VIEW_SIZE && workload->serving && weights)
        json_append_text(file_list(question, question_job_file(question), "assumed"),
                         "Its weights may change: this view leads with the widest that fit, and "
                         "has a row for %s",
                         weights);
    if (is_settled && job->sized_gpus > 0)
        add_measured_layout(question, job);
    if (is_settled && question->view == VIEW_SCALE)
        add_launches(question, workload->kind->id, json_text(keys, "software"));
    if (is_settled) {
        hints_suggest(question, question_job_field(question), job->title);
        note(question, question_job_field(question), job->note);
    }
}

void hints_tell(const Question *question) {
    cJSON *news = json_new_object(question->arena);
    json_add_copy(news, "form", question->findings->form);
    errand_tell(news);
}
