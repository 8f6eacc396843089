#include "analysis/export/export.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files/write.h"
#include "workloads/training/divide.h"

const LaunchTarget *const launch_targets[] = {
    &megatron_target, &torchtitan_target, &deepspeed_target, &vllm_target, &sglang_target, NULL};

/* "a, b or c": the targets of one kind, or all of them with KIND_COUNT. */
static const char *target_names(Arena *arena, KindId kind) {
    TextList names = {0};
    if (kind != KIND_SERVING)
        *LIST_PUSH(arena, &names) = "chakra";
    for (const LaunchTarget *const *target = launch_targets; *target; target++)
        if (kind == KIND_COUNT || (*target)->kind == kind)
            *LIST_PUSH(arena, &names) = (*target)->name;
    *LIST_PUSH(arena, &names) = NULL;
    return names_text(arena, names.items);
}

bool launch_target_named(Arena *arena, const char *name, const LaunchTarget **out, Error *err) {
    for (const LaunchTarget *const *target = launch_targets; *target; target++) {
        *out = *target;
        if (names_match((*target)->name, name))
            return true;
    }
    return BAD_INPUT(err, NULL, "--to", "\"%.60s\" is unknown; choose %s", name,
                     target_names(arena, KIND_COUNT));
}

const LaunchTarget *launch_target_for(const Workload *workload) {
    const char *profile =
        workload->training ? workload->training->software.name : workload->serving->software.name;
    const LaunchTarget *first = NULL;
    for (const LaunchTarget *const *target = launch_targets; *target; target++) {
        if ((*target)->kind != workload->kind->id)
            continue;
        if (name_index(profile, (*target)->profiles) >= 0)
            return *target;
        first = first ? first : *target;
    }
    return first;
}

bool export_launch(Memo *memo, const Case *c, const LaunchTarget *target, Launch *out, Error *err) {
    PreparedCase prepared;
    if (!case_prepare(memo, c, &prepared, err))
        return false;
    const Workload *workload = prepared.workload;
    const Platform *platform = prepared.platform;
    if (workload->kind->id != target->kind)
        return BAD_INPUT(err, NULL, "--to", "%s does not launch a %s workload; choose %s",
                         target->name, workload->kind->name,
                         target_names(memo->arena, workload->kind->id));
    if (!platform || c->gpus <= 0)
        return BAD_INPUT(err, NULL, NULL, "a launch needs a platform and a count of GPUs");
    int node_gpus = c->gpus < platform->gpus_per_node ? c->gpus : platform->gpus_per_node;
    *out = (Launch){.arena = memo->arena,
                    .target = target,
                    .platform = platform,
                    .device = &platform->devices[0],
                    .gpus = c->gpus,
                    .node_gpus = node_gpus,
                    .nodes = ceil_div(c->gpus, node_gpus),
                    .training = workload->training,
                    .serving = workload->serving};
    return (out->training ? training_layout(out->training, c->gpus, &out->layout, err)
                          : serving_count_replicas(out->serving, c->gpus, &out->replicas, err)) &&
           target->write(out, err);
}

typedef struct {
    const Launch *launch;
    FolderOutput output;
} Writing;

static const char *file_path(Arena *arena, const char *folder, const char *name) {
    return arena_printf(arena, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
}

static bool fill_folder(void *context, Text *reply, Error *err) {
    const Writing *writing = context;
    for (size_t i = 0; i < writing->launch->files.count; i++) {
        LaunchFile file = writing->launch->files.items[i];
        const char *path = file_path(reply->arena, writing->output.draft, file.name);
        struct stat status;
        if (!file_write(path, text_chars(file.text), file.text->length, err))
            return false;
        if (text_ends_with(file.name, ".sh") && stat(path, &status) == 0)
            chmod(path, status.st_mode | (status.st_mode & 0444) >> 2);
    }
    return true;
}

static bool is_launch_file(const char *name) {
    for (const LaunchTarget *const *target = launch_targets; *target; target++)
        for (const char *const *own = (*target)->file_names; *own; own++)
            if (strcmp(name, *own) == 0)
                return true;
    return false;
}

/* People give their own scripts these names too, so an earlier export is known by its mark.
 * Returns the file that has it, or NULL. It is no input, and is not opened as one. */
static const char *marked_file(Arena *arena, const char *folder) {
    for (const LaunchTarget *const *target = launch_targets; *target; target++)
        for (const char *const *name = (*target)->file_names; *name; name++) {
            const char *path = file_path(arena, folder, *name);
            struct stat status;
            FILE *file =
                stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "r") : NULL;
            if (!file)
                continue;
            char head[256];
            size_t length = fread(head, 1, sizeof head, file);
            fclose(file);
            if (memmem(head, length, LAUNCH_MARK, strlen(LAUNCH_MARK)))
                return *name;
        }
    return NULL;
}

static bool write_folder(const Launch *launch, const char *folder, Error *err) {
    const char *marked = marked_file(launch->arena, folder), *reply;
    Writing writing = {launch,
                       {.path = folder,
                        .is_own = is_launch_file,
                        .first_name = marked ? marked : LAUNCH_MARK,
                        .fill = fill_folder,
                        .context = &writing}};
    return folder_write(launch->arena, &writing.output, &reply, err);
}

static void add_figures(const RunResult *job, const RunResult *exported, cJSON *result) {
    static const RunFigure figures[] = {RUN_FIGURE(step_time_s), RUN_FIGURE(ttft_s.mean),
                                        RUN_FIGURE(itl_s.mean), RUN_FIGURE(output_tokens_per_s),
                                        RUN_FIGURE(memory.peak_bytes)};
    cJSON *rows = cJSON_AddArrayToObject(result, "figures");
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (!isfinite(run_figure(job, figures[i])))
            continue;
        cJSON *row = json_append_object(rows);
        json_add_text(row, "name", "%s", run_figure_path(figures[i]));
        json_put_number(row, "workload", run_figure(job, figures[i]));
        json_put_number(row, "exported", exported ? run_figure(exported, figures[i]) : NAN);
    }
}

/* The files are read back and simulated, so that the user sees what the differences come to. */
static bool add_read_back(const Runner *runner, Arena *arena, Case c, const RunResult *job,
                          cJSON *result, Error *err) {
    CaseResult back = {0};
    Error fault;
    if (!case_load_workload(arena, &c, json_text(result, "files.0"), &fault))
        back.message = fault.message;
    else if (!runner_run(runner, arena, &c, 1, &back, err))
        return false;
    if (!back.run)
        result_warn(result, "As exported, the job does not run: %s", back.message);
    add_figures(job, back.run, result);
    return true;
}

bool export_to_folder(const Runner *runner, Arena *arena, const Case *c, const LaunchTarget *target,
                      const char *folder, cJSON **result, Error *err) {
    Launch launch;
    Case plain = *c;
    plain.skip_blame = true;
    CaseResult job;
    if (!export_launch(&(Memo){.arena = arena}, c, target, &launch, err) ||
        !runner_run_case(runner, arena, &plain, &job, err) || !write_folder(&launch, folder, err))
        return false;
    *result = result_new(arena);
    result_adopt_warnings(*result, job.run);
    json_add_members(*result, job.run->json, "kind gpus platform");
    json_add_text(*result, "to", "%s", target->name);
    json_add_text(*result, "folder", "%s", folder);
    json_add_text(*result, "how_to_start", "%s", target->how_to_start);
    cJSON *files = cJSON_AddArrayToObject(*result, "files");
    for (size_t i = 0; i < launch.files.count; i++)
        json_append_text(files, "%s", file_path(arena, folder, launch.files.items[i].name));
    cJSON *omitted = cJSON_AddArrayToObject(*result, "not_exported");
    for (size_t i = 0; i < launch.not_exported.count; i++)
        json_append_text(omitted, "%s", launch.not_exported.items[i]);
    return add_read_back(runner, arena, plain, job.run, *result, err);
}
