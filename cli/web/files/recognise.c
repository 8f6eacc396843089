#include "cli/web/files/recognise.h"

#include <errno.h>
#include <string.h>

#include "analysis/measurements/formats.h"
#include "base/files/known.h"
#include "base/files/text.h"
#include "base/json/presets.h"
#include "cli/web/files/summary.h"
#include "cli/web/question/wording.h"
#include "cli/web/reply.h"
#include "platforms/import/formats.h"
#include "platforms/import/import.h"
#include "run/prepare.h"
#include "workloads/import/import.h"

static const char usual_server[] = "dgx-h100";

/* Fills `about` when it succeeds. */
typedef bool Reader(const Summary *about, const char *path, Error *err);

#define NOT_THIS(err, path, what) BAD_INPUT(err, path, NULL, "holds no %s", what)

static void set_role(const Summary *about, FileRole role) {
    json_add_text(about->json, "role", "%s", role_names[role]);
}

static void set_task(const Summary *about, FormTask task) {
    json_add_text(about->json, "task", "%s", form_task_names[task]);
}

static bool prepare(Arena *arena, Case c, PreparedCase *out, Error *err) {
    return case_prepare(arena_copy(arena, &(Memo){.arena = arena}, 1, sizeof(Memo)), &c, out, err);
}

/* It is read when a question has all its ranks together. */
static bool read_trace(const Summary *about, const char *path, Error *err) {
    if (!recording_recognise(path) && strcmp(path, "comm_group.json") != 0)
        return NOT_THIS(err, path, "trace");
    set_role(about, ROLE_TRACE);
    set_task(about, TASK_TRAINING);
    return true;
}

static void note_job(const Summary *about, const cJSON *workload) {
    cJSON_AddTrueToObject(about->json, "tells_job");
    cJSON_AddBoolToObject(about->json, "tells_model", json_given(workload, "model") != NULL);
    summarise_job(about, workload);
}

static bool read_measurements(const Summary *about, const char *path, Error *err) {
    Measurements file = {.arena = about->arena, .path = path, .result = result_new(about->arena)};
    const Figure *figure = NULL;
    Source job;
    if (!measurements_read(&file, err))
        return false;
    for (size_t i = 0; i < file.runs.count && !figure; i++)
        figure = file.runs.items[i].readings.count > 0 ? file.runs.items[i].readings.items->figure
                                                       : NULL;
    bool is_benchmark = file.network.tests.count > 0 || file.probes.count > 0;
    if (!is_benchmark && !figure)
        return NOT_THIS(err, path, "measurement");
    set_role(about, is_benchmark ? ROLE_BENCHMARK : ROLE_MEASURED);
    summarise_measurements(about, &file);
    if (is_benchmark)
        return true;
    set_task(about, figure->part == OF_REQUESTS ? TASK_INFERENCE : TASK_TRAINING);
    if (import_recognise(about->arena, path, &job, &(Error){0}) && json_given(job.json, "model"))
        note_job(about, job.json);
    return true;
}

/* A table of benchmarks has lengths too, but also a count of GPUs. */
static bool take_requests(const Summary *about, const char *path, bool timed, Error *err) {
    RequestTrace trace;
    char *text;
    if (!request_trace_read(about->arena, path, &trace, err) ||
        !file_read_text(about->arena, path, MAX_UPLOAD_BYTES, &text, err))
        return false;
    if (trace.timed != timed || trace.rows.count < 2 ||
        strcasestr(arena_text(about->arena, text, strcspn(text, "}\n")), "gpus"))
        return BAD_INPUT(err, path, NULL,
                         "is no trace of requests, which has a row for each of two or more, and no "
                         "count of GPUs");
    set_role(about, ROLE_REQUESTS);
    set_task(about, TASK_INFERENCE);
    summarise_requests(about, &trace);
    return true;
}

/* Times of arrival make a table a trace, even where it also has each request's latency. */
static bool read_timed_requests(const Summary *about, const char *path, Error *err) {
    return take_requests(about, path, true, err);
}

static bool read_lengths(const Summary *about, const char *path, Error *err) {
    return take_requests(about, path, false, err);
}

/* Another tool's settings may be incomplete until the form has filled them in. */
static bool read_job(const Summary *about, const char *path, Error *err) {
    const WorkloadKind *kind;
    PreparedCase prepared;
    Case c = {0};
    if (!case_load_workload(about->arena, &c, path, err) ||
        !workload_kind(about->arena, c.workload, &kind, err) ||
        (!json_at(c.workload.json, "imported.needs.0") &&
         !prepare(about->arena, c, &prepared, err)))
        return false;
    if (kind->id != KIND_TRAINING && kind->id != KIND_SERVING)
        return BAD_INPUT(err, path, NULL,
                         "is a workload of the kind \"%s\"; the form takes training and serving "
                         "jobs, so give this one to the command line",
                         kind->name);
    set_role(about, ROLE_JOB);
    set_task(about, kind->id == KIND_TRAINING ? TASK_TRAINING : TASK_INFERENCE);
    note_job(about, c.workload.json);
    return true;
}

static bool read_model(const Summary *about, const char *path, Error *err) {
    Model model;
    if (!model_parse(about->arena, preset_reference(about->arena, path), &model, err))
        return false;
    set_role(about, ROLE_MODEL);
    summarise_model(about, &model);
    return true;
}

/* Most topologies name no GPU, and go under a server that the user chooses. */
static bool read_topology(const Summary *about, const char *path, Error *err) {
    Arena *arena = about->arena;
    PreparedCase prepared;
    Case c = {0};
    if (!case_set(arena, &c, "platform.device",
                  json_text(form_preset(arena, "platforms", usual_server), "device"), err) ||
        !case_set(arena, &c, "platform.nic_bandwidth", "400Gbps", err) ||
        !case_set(arena, &c, "platform.import", path, err) || !prepare(arena, c, &prepared, err))
        return false;
    const Platform *platform = prepared.platform;
    const Import *import =
        platform->network_import ? platform->network_import : platform->node_import;
    set_role(about, platform->network_import ? ROLE_NETWORK : ROLE_NODE);
    cJSON *set = cJSON_AddObjectToObject(about->json, "set");
    for (const cJSON *stated = import->defaults->child; stated; stated = stated->next)
        json_add_copy(set, arena_printf(arena, "platform.%s", stated->string), stated);
    summarise_topology(about, import);
    return true;
}

static bool read_platform(const Summary *about, const char *path, Error *err) {
    bool is_json = !import_wanted(about->arena, path);
    PreparedCase prepared;
    Case c = {0};
    if (!platform_source(about->arena, path, &c.platform, err) ||
        !prepare(about->arena, c, &prepared, err))
        return !is_json && read_topology(about, path, err);
    set_role(about, ROLE_PLATFORM);
    cJSON_AddBoolToObject(about->json, "is_json", is_json);
    if (!is_json) /* so that one of its figures can be changed */
        json_add_copy(cJSON_AddObjectToObject(about->json, "set"), "platform.device",
                      json_member(prepared.platform->source.json, "device"));
    summarise_platform(about, prepared.platform);
    return true;
}

static bool read_calibration(const Summary *about, const char *path, Error *err) {
    PreparedCase prepared;
    cJSON *json;
    if (!json_read(about->arena, path, &json, err) ||
        !prepare(about->arena, (Case){.calibration = {json, .file = path}}, &prepared, err))
        return false;
    if (!json_given(json, "tuning") && !json_given(json, "band"))
        return NOT_THIS(err, path, "calibration");
    set_role(about, ROLE_CALIBRATION);
    summarise_calibration(about, prepared.calibration);
    return true;
}

/* Tried in this order. */
static const struct {
    Reader *read;
    unsigned uses;
    const char *presets; /* that such a file may have as its base */
} readers[] = {
    {read_trace, FOR_TRACE, NULL},
    {read_timed_requests, 0, NULL},
    {read_measurements, FOR_MEASUREMENTS | FOR_NCCL_LOG, NULL},
    {read_job, FOR_WORKLOAD, "workloads"},
    {read_model, FOR_MODEL, "models"},
    {read_platform, FOR_PLATFORM, "platforms"},
    {read_calibration, FOR_CALIBRATION, NULL},
    {read_lengths, FOR_REQUESTS, NULL},
};

static bool refuse_unknown(Arena *arena, const KnownFormat *known, const char *path, Error *err) {
    char *text;
    cJSON *json = NULL;
    if (known && !known->uses)
        return refuse_format(known, path, 0, err);
    if (!file_read_text(arena, path, MAX_UPLOAD_BYTES, &text, err))
        return false;
    text += strspn(text, " \t\n");
    if (!*text)
        return BAD_INPUT(err, path, NULL, "is empty");
    if (*text == '{' && !json_parse(arena, text, path, &json, err))
        return false;
    if (json_given(json, "base"))
        return BAD_INPUT(err, path, NULL,
                         "its \"base\" is no preset, and the form follows no path inside a file; "
                         "write the two as one");
    return BAD_INPUT(err, path, NULL,
                     "is %s; the form takes a model's config, a launch script, a topology, a "
                     "benchmark's log, measured runs, a calibration or a trace",
                     known && !known->is_generic ? known->what : "of no format that prerun knows");
}

/* Users drop the kit's whole folder, with the scripts beside their results. */
static bool is_script_of_kit(Arena *arena, const char *path) {
    enum { LONGEST_SCRIPT = 1 << 16 };
    char *text;
    return text_ends_with(path, ".sbatch") &&
           file_read_text(arena, path, LONGEST_SCRIPT, &text, &(Error){0}) &&
           strstr(text, "\n# Written by prerun: see README.md");
}

static bool names_a_line(const Error *err) {
    return strstr(err->message, ": line ") != NULL;
}

/* When no reader takes it, the fault is the one found by the reader that it looks meant for. Of
 * two such, one that can name the line has understood more. */
static bool read_any(const Summary *about, const char *path, Error *err) {
    const KnownFormat *known = known_format_of_file(path, 0);
    cJSON *json = NULL;
    bool is_json = !recording_recognise(path) && json_read(about->arena, path, &json, &(Error){0});
    const char *base = is_json ? cJSON_GetStringValue(json_given(json, "base")) : NULL;
    bool has_fault = false;
    if (is_script_of_kit(about->arena, path))
        return BAD_INPUT(err, path, NULL,
                         "is one of the kit's scripts; drop the logs and tables that it leaves");
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        Error fault;
        if (readers[i].read(about, path, &fault))
            return true;
        bool is_meant = base ? readers[i].presets && preset_text(readers[i].presets, base)
                             : known && (known->uses & readers[i].uses);
        if (is_meant && (!has_fault || (!names_a_line(err) && names_a_line(&fault))))
            *err = fault;
        has_fault |= is_meant;
    }
    return !has_fault && refuse_unknown(about->arena, known, path, err);
}

static void put_in_forms_words(const Question *question, cJSON *sentences) {
    cJSON *item;
    cJSON_ArrayForEach (item, sentences)
        cJSON_SetValuestring(item, wording_about_file(question, item->valuestring));
}

static const char *refusal_of(const Question *question, const char *name, const Error *err) {
    static const char rule[] =
        "the form follows no path inside a file, so leave that out; a model, "
        "a topology or a trace of requests can be dropped beside it";
    if (strstr(err->message, "there is no file") || strstr(err->message, strerror(ENOENT)))
        return arena_printf(question->arena, "%s names another file; %s",
                            *err->key ? err->key : "it", rule);
    if (strpbrk(err->file, "./") && !text_starts_with(path_name(err->file), name))
        return arena_printf(question->arena, "it names %s; %s", path_name(err->file), rule);
    return wording_of_file(question, err);
}

unsigned file_recognise(Arena *arena, void *context, cJSON *body) {
    const Dropped *dropped = context;
    const Upload *upload = dropped->upload;
    const Question blank = {arena,
                            dropped->form,
                            VIEW_SCALE,
                            TASK_TRAINING,
                            ARENA_ARRAY(arena, const char *, dropped->form->fields.count),
                            .machine = 1};
    Summary about = {arena, dropped->form, json_new_object(arena)};
    cJSON *read = cJSON_AddArrayToObject(about.json, "read");
    cJSON *assumed = cJSON_AddArrayToObject(about.json, "assumed");
    Error err;
    if (!read_any(&about, upload->name, &err)) {
        cJSON *error = json_append_object(cJSON_AddArrayToObject(body, "errors"));
        cJSON_AddNullToObject(error, "field");
        json_add_text(error, "message", "%s", refusal_of(&blank, upload->name, &err));
        return MHD_HTTP_BAD_REQUEST;
    }
    put_in_forms_words(&blank, read);
    put_in_forms_words(&blank, assumed);
    cJSON_AddStringToObject(body, "id", upload->id);
    cJSON_AddStringToObject(body, "name", upload->name);
    json_add_members(body, about.json, "role task tells_job tells_model is_json set read assumed");
    return MHD_HTTP_OK;
}
