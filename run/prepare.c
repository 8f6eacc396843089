#include "run/prepare.h"

#include "base/files/path.h"
#include "base/files/use.h"
#include "base/json/presets.h"
#include "base/json/python.h"
#include "base/random.h"
#include "run/migration.h"
#include "sim/scenario/placement.h"
#include "workloads/import/import.h"

static const WorkloadKind *const workload_kinds[] = {&collective_kind, &serving_kind,  &tasks_kind,
                                                     &trace_kind,      &training_kind, NULL};

static const char *kind_name(const cJSON *workload) {
    const char *name = cJSON_GetStringValue(json_member(workload, "kind"));
    return name ? name : "training";
}

bool workload_kind(Arena *arena, Source workload, const WorkloadKind **out, Error *err) {
    TextList names = {0};
    for (const WorkloadKind *const *kind = workload_kinds; *kind; kind++) {
        *out = *kind;
        if (names_match((*kind)->name, kind_name(workload.json)))
            return true;
        *LIST_PUSH(arena, &names) = (*kind)->name;
    }
    *LIST_PUSH(arena, &names) = NULL;
    return BAD_SOURCE(err, source_member(arena, workload, "kind"),
                      "\"%.60s\" is unknown; choose %s", kind_name(workload.json),
                      names_text(arena, names.items));
}

static bool recognise_file(Arena *arena, const char *path, Source *out, Error *err) {
    if (!recording_recognise(path))
        return import_recognise(arena, path, out, err);
    *out = trace_workload_at(arena, path);
    return true;
}

bool case_load_workload(Arena *arena, Case *c, const char *argument, Error *err) {
    c->workload = (Source){0};
    if (argument[0] == '{' && !path_exists(argument)) {
        cJSON *written;
        return json_parse_python(arena, argument, "workload", &written, err) &&
               preset_resolve(arena, "workloads", (Source){.json = written}, &c->workload, err);
    }
    if (!preset_text("workloads", argument) && path_exists(argument) &&
        !recognise_file(arena, argument, &c->workload, err))
        return false;
    return c->workload.json ||
           preset_resolve(arena, "workloads", preset_reference(arena, argument), &c->workload, err);
}

typedef enum { INPUT_WORKLOAD, INPUT_PLATFORM, INPUT_SCENARIO, INPUT_CALIBRATION } InputKind;

/* Loose keys, as `--set` leaves them, change the default profile and do not replace it. */
static void keep_default_software(Arena *arena, Source *workload, const char *preset) {
    const cJSON *given = json_given(workload->json, "software");
    if (!preset || !cJSON_IsObject(given) || json_member(given, "base") ||
        json_member(given, "name") || json_member(given, "format"))
        return;
    cJSON *based = json_clone(arena, workload->json);
    cJSON_AddStringToObject(json_member(based, "software"), "base", preset);
    workload->json = based;
}

static bool parse_workload(Memo *memo, Source source, int gpus, Workload *out, Error *err) {
    if (!import_complete(memo->arena, &source, gpus, &out->warnings, err) ||
        !workload_kind(memo->arena, source, &out->kind, err))
        return false;
    keep_default_software(memo->arena, &source, out->kind->default_software);
    return migrate_workload(memo->arena, &source, out, err) &&
           out->kind->read(memo, source, out, err);
}

/* NULL on failure. What is parsed points into its source, so that is kept as long. */
static const void *parse_input(Memo *memo, InputKind kind, Source given, int gpus, Error *err) {
    Arena *arena = memo->arena;
    Source source = {given.json ? json_clone(arena, given.json) : NULL,
                     given.file ? arena_printf(arena, "%s", given.file) : NULL,
                     given.key ? arena_printf(arena, "%s", given.key) : NULL};
    static const size_t sizes[] = {sizeof(Workload), sizeof(Platform), sizeof(Scenario),
                                   sizeof(Calibration)};
    void *input = arena_alloc(arena, 1, sizes[kind]);
    if (kind == INPUT_CALIBRATION)
        drop_old_ranges(source.json);
    bool parsed = kind == INPUT_WORKLOAD   ? parse_workload(memo, source, gpus, input, err)
                  : kind == INPUT_PLATFORM ? platform_parse(arena, source, input, err)
                  : kind == INPUT_SCENARIO
                      ? scenario_parse(arena, source, input, err)
                      : calibration_parse(arena, migrate_calibration(arena, source), input, err);
    return parsed ? input : NULL;
}

static const void *input_of(Memo *memo, InputKind kind, Source source, int gpus, Error *err) {
    uint64_t key = random_mix(source_digest(kind, source), (uint64_t)gpus);
    size_t since = inputs_opened();
    const void *input = memo_find(memo, key);
    if (!input && (input = parse_input(memo, kind, source, gpus, err)))
        memo_keep(memo, key, input, since);
    return input;
}

static const Workload *workload_of(Memo *memo, Source source, int gpus, Error *err) {
    return input_of(memo, INPUT_WORKLOAD, source, import_needs_gpus(source) ? gpus : 0, err);
}

/* A neighbour that names no workload runs the case's own. */
static bool prepare_neighbours(Memo *memo, PreparedCase *out, Error *err) {
    size_t count = out->scenario->neighbours.count;
    const Workload **workloads = ARENA_ARRAY(memo->arena, const Workload *, count);
    out->neighbours = workloads;
    for (size_t i = 0; i < count; i++) {
        const Neighbour *neighbour = &out->scenario->neighbours.items[i];
        Source source = out->c.workload;
        if ((neighbour->workload.json &&
             !preset_resolve(memo->arena, "workloads", neighbour->workload, &source, err)) ||
            !(workloads[i] =
                  workload_of(memo, source, neighbour_gpu_count(neighbour, out->c.gpus), err))) {
            error_prefix(err, "a neighbour");
            return false;
        }
    }
    return true;
}

/* Layout, depth, batch and sequence length may change: the stack and its kernels stay the same. */
const char *case_job_digest(Arena *arena, const PreparedCase *prepared) {
    const Workload *workload = prepared->workload;
    const Model *model = workload->training  ? &workload->training->model
                         : workload->serving ? &workload->serving->model
                                             : NULL;
    if (!model)
        return calibration_digest(arena, prepared->c.workload.json);
    return arena_printf(arena, "%s, hidden %d, %d heads, %d experts", workload->kind->name,
                        model->hidden, model->heads, model->experts);
}

static bool prepare_calibration(Memo *memo, PreparedCase *out, Error *err) {
    const Calibration *given = input_of(memo, INPUT_CALIBRATION, out->c.calibration, 0, err);
    out->calibration = given;
    if (!given || !given->job.digest || !out->workload ||
        !calibration_is_of_another_job(given, case_job_digest(memo->arena, out)))
        return given != NULL;
    Calibration *of_machine = arena_copy(memo->arena, given, 1, sizeof *given);
    calibration_drop_job(of_machine);
    out->calibration = of_machine;
    out->other_job = given->job.digest;
    return true;
}

const Workload *workload_on_stack(Arena *arena, const Workload *workload,
                                  const StackTuning *stack) {
    if (!workload || !workload->training || !stack_is_learnt(stack))
        return workload;
    Workload *changed = arena_copy(arena, workload, 1, sizeof *workload);
    Training *training = arena_copy(arena, workload->training, 1, sizeof *training);
    training->software.pointwise_traffic *= stack->pointwise_traffic;
    training->software.optimizer_traffic *= stack->optimizer_traffic;
    if (stack->step_overhead_s >= 0)
        training->software.step_overhead_s = stack->step_overhead_s;
    changed->training = training;
    return changed;
}

/* Nobody lays a stage of a replica across two racks. Kept, since cases share a fabric only when
 * they point to one Platform. */
static const Platform *with_whole_stages(Memo *memo, const Platform *platform,
                                         const ServingWorkload *serving) {
    if (!serving || platform->domain_gpus == platform->gpus_per_node)
        return platform;
    int stage_gpus = layout_stage_gpus(serving->parallel);
    int prefill_gpus = layout_stage_gpus(serving->prefill_pool.parallel);
    if (serving->disaggregated && prefill_gpus > stage_gpus)
        stage_gpus = prefill_gpus;
    uint64_t key = random_mix(random_mix_text((uintptr_t)platform, "stage"), (uint64_t)stage_gpus);
    const Platform *known = memo_find(memo, key);
    if (known)
        return known;
    Platform *copy = arena_copy(memo->arena, platform, 1, sizeof *copy);
    copy->group_gpus = stage_gpus;
    return memo_keep(memo, key, copy, inputs_opened());
}

bool case_prepare(Memo *memo, const Case *c, PreparedCase *out, Error *err) {
    *out = (PreparedCase){.c = *c};
    if (c->workload.json && !(out->workload = workload_of(memo, c->workload, c->gpus, err)))
        return false;
    if (out->workload && c->gpus == 0)
        out->c.gpus = out->workload->own_gpus;
    if (c->platform.json && !(out->platform = input_of(memo, INPUT_PLATFORM, c->platform, 0, err)))
        return false;
    if (out->platform && out->workload)
        out->platform = with_whole_stages(
            memo, migrate_platform(memo, out->platform, out->workload), out->workload->serving);
    if (!(out->scenario = input_of(memo, INPUT_SCENARIO, c->scenario, 0, err)) ||
        !prepare_calibration(memo, out, err))
        return false;
    out->workload = workload_on_stack(memo->arena, out->workload, &out->calibration->job.stack);
    return !out->workload || out->c.gpus == 0 || prepare_neighbours(memo, out, err);
}
