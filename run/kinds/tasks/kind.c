#include "workloads/tasks/tasks.h"

#include "run/trial/trial.h"

static bool read_workload(Memo *memo, Source source, Workload *out, Error *err) {
    TaskWorkload *tasks = ARENA_NEW(memo->arena, TaskWorkload);
    if (!tasks_parse(memo->arena, source, tasks, err))
        return false;
    out->tasks = tasks;
    out->own_gpus = tasks->gpus > 0 ? tasks->gpus : tasks->highest_rank + 1;
    return true;
}

static void warn_of_idle_ranks(const Job *job, cJSON *result) {
    int idle = 0;
    for (int rank = 0; rank < job->rank_count; rank++)
        idle += job->programs[rank] == NULL;
    if (idle > 0)
        result_warn(result, "%d of the %d GPUs have no task.", idle, job->rank_count);
}

static void warn_of_idle_algorithms(const TaskWorkload *workload, cJSON *result) {
    for (size_t i = 0; i < workload->tasks.count; i++) {
        const TaskEntry *task = &workload->tasks.items[i];
        if (task->algorithm != ALGORITHM_AUTO &&
            (task->collective == COLLECTIVE_ALL_TO_ALL || task->collective == COLLECTIVE_SEND_RECV))
            result_warn(result, "`algorithm` changes nothing in %s: it is always direct transfers.",
                        collective_names[task->collective]);
    }
}

static bool lower(const Trial *trial, Job **job, cJSON *result, Error *err) {
    if (!tasks_lower(trial->arena, trial->workload->tasks, trial->gpus, job, err))
        return false;
    warn_of_idle_ranks(*job, result);
    warn_of_idle_algorithms(trial->workload->tasks, result);
    return true;
}

static bool run(const Trial *trial, cJSON *result, Error *err) {
    const TaskWorkload *workload = trial->workload->tasks;
    Job *job;
    Outcome outcome;
    if (!lower(trial, &job, result, err) || !trial_simulate(trial, job, false, &outcome, err))
        return false;
    if (outcome.time_s < 1e-15) /* less would overflow the rates */
        return BAD_SOURCE(err, workload->tasks_source,
                          "no task takes any time on %d GPU(s); add compute, or more GPUs",
                          trial->gpus);
    trial_describe_step(&outcome, result);
    if (workload->samples_per_gpu > 0)
        cJSON_AddNumberToObject(result, "samples_per_s",
                                workload->samples_per_gpu * trial->gpus / outcome.time_s);
    trial_describe_cluster(trial, job, &outcome, result);
    return true;
}

const WorkloadKind tasks_kind = {
    .id = KIND_TASKS, .name = "tasks", .read = read_workload, .lower = lower, .run = run};
