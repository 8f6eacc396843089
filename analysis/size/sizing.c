#include "analysis/size/sizing.h"

#include <math.h>

#include "analysis/plan/plan.h"
#include "analysis/size/question.h"

enum { MAX_GPUS = 1 << 17 };

Space sizing_mix(const Problem *problem, Offload most) {
    Space space = space_whole(problem);
    space.max_tp = (int)fmax(problem->platform.domain_gpus, 8);
    space.max_vpp = 4;
    space.min_offload = OFFLOAD_NONE;
    space.max_offload = most;
    return space;
}

int sizing_next_servers(int servers) {
    int step = 1;
    while (step * 64 <= servers)
        step *= 2;
    return (servers / step + 1) * step;
}

int sizing_most_servers(const Problem *problem, const Space *space) {
    const Platform *platform = &problem->platform;
    double replica = fmax(space->max_tp, 1) * fmax(space->max_pp, 1) * fmax(space->max_cp, 1);
    /* Without ZeRO, replicas save no memory: they only fill up the servers. */
    int replicas = space->max_zero > 0 ? problem->training.global_batch : platform->gpus_per_node;
    double gpus = fmin(replica * replicas, size_most_gpus(platform, MAX_GPUS));
    return (int)fmax(gpus / platform->gpus_per_node, 1);
}

int sizing_servers(const Problem *problem, int gpus) {
    int server_gpus = problem->platform.gpus_per_node;
    return (gpus + server_gpus - 1) / server_gpus;
}

void sizing_describe_absent(const char *reason, cJSON *row) {
    static const char *const keys[] = {"gpus",          "servers",         "peak_bytes",
                                       "micro_batches", "time_to_train_s", "energy_j",
                                       "cost_usd"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        cJSON_AddNullToObject(row, keys[i]);
    cJSON_AddStringToObject(row, "reason", reason);
}

static void describe_times(const Tried *tried, cJSON *row) {
    static const char *const keys[] = {"time_to_train_s", "energy_j", "cost_usd"};
    if (!tried->result.run) {
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            cJSON_AddNullToObject(row, keys[i]);
        json_add_text(row, "reason", "%s; raise --effort", tried->result.message);
        return;
    }
    JSON_ADD_NUMBERS(row, {"time_to_train_s", tried->train_s}, {"energy_j", tried->train_energy_j},
                     {"cost_usd", tried->train_usd}, {"step_time_s", tried->step_s},
                     {"mfu", tried->mfu});
    if (tried->candidate->few_micro_batches[0] > 0)
        cJSON_AddNumberToObject(row, "simulated_micro_batches",
                                tried->candidate->few_micro_batches[1]);
}

void sizing_describe_run(const Problem *problem, const Tried *tried, cJSON *row) {
    const Candidate *candidate = tried->candidate;
    const RunResult *run = tried->result.run;
    if (!run && !tried->result.was_too_costly) {
        sizing_describe_absent(tried->result.message, row);
        return;
    }
    int gpus = candidate->layout.gpus;
    bool is_whole = run && candidate->few_micro_batches[0] == 0;
    JSON_ADD_NUMBERS(row, {"gpus", gpus}, {"servers", sizing_servers(problem, gpus)},
                     {"peak_bytes", is_whole ? run->memory.peak_bytes : candidate->peak_bytes},
                     {"micro_batches", candidate->layout.micro_batches},
                     {"micro_batch", candidate->micro_batch},
                     {"global_batch", candidate->global_batch});
    describe_times(tried, row);
    bool tight = candidate->peak_bytes > problem->capacity_bytes * (1 - LOW_HEADROOM);
    json_add_text(row, "layout", "%s%s", candidate_name(problem->arena, candidate),
                  tight ? " (almost no memory to spare)" : "");
    json_add_copy(row, "set", tried->set);
}
