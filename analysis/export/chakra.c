/* One step of any workload that has a task graph, as Chakra files. */
#include <math.h>

#include "analysis/export/export.h"
#include "base/files/write.h"
#include "base/random.h"
#include "run/prepare.h"
#include "run/worker.h"
#include "sim/pricing/pricing.h"
#include "traces/chakra/export.h"

typedef struct {
    PreparedCase prepared;
    FolderOutput output;
} Request;

typedef struct {
    const Trial *trial;
    const Job *job;
    const Outcome *outcome;
    Queueing *queueing;
    Map spans;       /* by rank and task */
    Map alone_times; /* by collective */
    Error *err;
    bool failed;
} Timing;

static double kernel_seconds(void *context, int rank, const Kernel *kernel) {
    const Trial *trial = ((const Timing *)context)->trial;
    return kernel_price(trial_device(trial, rank), &trial->tuning, kernel).seconds;
}

static double queue_seconds(void *context, int rank, const Collective *collective) {
    return queueing_wait_s(((const Timing *)context)->queueing, rank, collective);
}

static uint64_t collective_key(const Op *op) {
    const Collective *collective = &op->collective;
    uint64_t key = random_mix(random_mix(op->cause, collective->kind), collective->algorithm);
    return random_mix_bytes(
        random_mix(key, collective->kind == COLLECTIVE_SEND ? 0 : collective->slot),
        &collective->bytes, sizeof collective->bytes);
}

/* The program's collectives that are like this one, once in each slot and all at once. */
static const Program *probe_program(Job *probe, const Program *program, uint64_t key) {
    Program *alone = program_new(probe);
    bool *used = ARENA_ARRAY(probe->arena, bool, (size_t)probe->slot_count);
    for (int task = 0, streams = 0; program && task < program_task_count(program); task++) {
        const Block *block = program_task(program, task)->block;
        for (size_t i = 0; i < block->ops.count; i++) {
            const Op *op = &block->ops.items[i];
            if (op->kind != OP_COLLECTIVE || used[op->collective.slot] || collective_key(op) != key)
                continue;
            used[op->collective.slot] = true;
            Block *own = block_new(probe, block->name);
            Collective unqueued = op->collective;
            unqueued.issued = 0;
            block_add_collective(probe, own, op->cause, unqueued);
            program_add(alone, (Task){.block = own, .stream = streams++ % MAX_STREAMS});
        }
    }
    return alone;
}

/* Simulates the collective in all the groups that have it, with nothing else running. */
static double alone_seconds(Timing *timing, const Op *op) {
    Trial trial = *timing->trial;
    trial.arena = arena_new();
    const Job *job = timing->job;
    Job *probe = job_new(trial.arena, job->name, job->rank_count, job->slot_count);
    probe->groups = job->groups;
    probe->bound_groups = job->bound_groups;
    Map programs = {0};
    for (int rank = 0; rank < job->rank_count; rank++) {
        uint64_t address = (uintptr_t)job->programs[rank];
        if (!map_get(&programs, address))
            map_put(&programs, trial.arena, address,
                    (void *)probe_program(probe, job->programs[rank], collective_key(op)));
        probe->programs[rank] = map_get(&programs, address);
    }
    Outcome outcome = {0};
    timing->failed = timing->failed || !trial_simulate(&trial, probe, false, &outcome, timing->err);
    arena_free(trial.arena);
    return outcome.time_s;
}

/* A collective that is a task of its own has its time in the simulated step. */
static double collective_seconds(void *context, int rank, int number, const Op *op) {
    Timing *timing = context;
    const Task *task = program_task(timing->job->programs[rank], number);
    const Span *span = map_get(
        &timing->spans, random_mix((uint64_t)timing->outcome->span_ranks[rank], (uint64_t)number));
    if (op->collective.recorded_s > 0)
        return op->collective.recorded_s;
    if (span && task->stream != MAIN_STREAM && task->block->ops.count == 1 &&
        queue_seconds(timing, rank, &op->collective) == 0)
        return (span->end_s - span->start_s - span->waited_s) / task->repeat;
    double *seconds = map_get(&timing->alone_times, collective_key(op));
    if (!seconds) {
        seconds = ARENA_NEW(timing->trial->arena, double);
        *seconds = alone_seconds(timing, op);
        map_put(&timing->alone_times, timing->trial->arena, collective_key(op), seconds);
    }
    return *seconds;
}

static void index_spans(Timing *timing) {
    Arena *arena = timing->trial->arena;
    for (size_t i = 0; i < timing->outcome->spans.count; i++) {
        Span *span = &timing->outcome->spans.items[i];
        map_put(&timing->spans, arena, random_mix((uint64_t)span->rank, (uint64_t)span->task),
                span);
    }
}

/* As in a replay, each rank's step counts from its own start. */
static double step_seconds(Arena *arena, const Job *job, const Outcome *outcome) {
    double *starts_s = ARENA_ARRAY(arena, double, (size_t)job->rank_count);
    double longest_s = 0;
    bool starts_differ = false;
    for (size_t i = 0; i < outcome->spans.count; i++) {
        const Span *span = &outcome->spans.items[i];
        if (is_late_start(program_task(job->programs[span->rank], span->task))) {
            starts_s[span->rank] = span->end_s;
            starts_differ = true;
        }
    }
    for (size_t i = 0; i < outcome->spans.count; i++) {
        const Span *span = &outcome->spans.items[i];
        longest_s = fmax(longest_s, span->end_s - starts_s[span->rank]);
    }
    return starts_differ ? longest_s : outcome->time_s;
}

static void list_files(const char *folder, int ranks, cJSON *result) {
    const char *slash = text_ends_with(folder, "/") ? "" : "/";
    json_add_text(result, "to", "chakra");
    json_add_text(result, "folder", "%s", folder);
    cJSON *files = cJSON_AddArrayToObject(result, "files");
    for (int rank = 0; rank < ranks; rank++)
        json_append_text(files, "%s%sstep.%d.et", folder, slash, rank);
    json_append_text(files, "%s%scomm_group.json", folder, slash);
    cJSON_AddArrayToObject(result, "not_exported");
}

static bool write_step(const Trial *trial, const FolderOutput *output, cJSON *result, Error *err) {
    Job *job;
    Outcome outcome;
    if (!trial->workload->kind->lower(trial, &job, result, err) ||
        !trial_simulate(trial, job, true, &outcome, err))
        return false;
    Timing timing = {.trial = trial,
                     .job = job,
                     .outcome = &outcome,
                     .queueing = trial_queueing(trial, job),
                     .err = err};
    index_spans(&timing);
    ExportTimes times = {kernel_seconds,
                         collective_seconds,
                         queue_seconds,
                         &timing,
                         trial_device(trial, 0)->name,
                         workload_pays_hop_delay(trial->workload),
                         trial->tuning.host_time,
                         trial->tuning.overlap_slowdown};
    ExportTotals totals;
    if (!chakra_export(trial->arena, job, &times, output->draft, &totals, err) || timing.failed)
        return false;
    cJSON_AddNumberToObject(result, "step_time_s", step_seconds(trial->arena, job, &outcome));
    list_files(output->path, job->rank_count, result);
    JSON_ADD_NUMBERS(result, {"nodes", totals.nodes}, {"groups", totals.groups},
                     {"bytes", totals.bytes});
    return true;
}

static bool work(void *context, Text *reply, Error *err) {
    const Request *request = context;
    const Fabric *fabric;
    Trial trial;
    cJSON *result;
    if (!case_load_fabric(reply->arena, &request->prepared, &fabric, err) ||
        !trial_open(reply->arena, &request->prepared, fabric, &trial, &result, err) ||
        !write_step(&trial, &request->output, result, err))
        return false;
    trial_close(&trial, &request->prepared, result);
    text_add(reply, json_print(reply->arena, result, false));
    return true;
}

bool export_chakra(Arena *arena, const Case *c, const char *folder, cJSON **result, Error *err) {
    Request request = {.output = {.path = folder,
                                  .is_own = chakra_is_exported,
                                  .first_name = "step.0.et",
                                  .fill = work,
                                  .context = &request}};
    if (!case_prepare(&(Memo){.arena = arena}, c, &request.prepared, err))
        return false;
    request.prepared.c.skip_blame = true;
    if (!request.prepared.workload->kind->lower)
        return BAD_SOURCE(err, c->workload,
                          "a %s workload chooses its work as it runs, so it has no fixed graph; "
                          "add --to vllm or --to sglang, or export a training workload, a list of "
                          "tasks or a trace",
                          request.prepared.workload->kind->name);
    const char *reply;
    return folder_write(arena, &request.output, &reply, err) &&
           json_parse(arena, reply, folder, result, err);
}
