/* The fewest servers that finish training in time. */
#include <math.h>

#include "analysis/size/sizing.h"
#include "base/units.h"

static double least_train_s(const Sizing *sizing, const Candidates *candidates) {
    double least = INFINITY;
    for (size_t i = 0; i < candidates->fitting.count; i++) {
        const Candidate *candidate = &candidates->fitting.items[i];
        least = fmin(least, candidate->bound_s / candidate->global_batch);
    }
    return least * sizing->tokens / sizing->problem.training.seq_len;
}

/* Fewer servers than this would have to run above their peak rate. */
static double servers_at_peak(const Sizing *sizing, double deadline_s) {
    const Problem *problem = &sizing->problem;
    double peak = 0;
    for (int i = 0; i < problem->platform.device_count; i++)
        peak = fmax(peak, problem->platform.devices[i].peak_flops[problem->training.precision]);
    return training_flops_per_token(&problem->training) * sizing->tokens /
           (deadline_s * peak * problem->platform.gpus_per_node);
}

/* The fastest found on one count; out->candidate stays NULL when every bound is too long. */
static bool try_servers(Sizing *sizing, const Space *space, int servers, double longest_bound_s,
                        Tried *out) {
    static const Effort effort = {.leaders = 1, .simulations = 6, .work = 5e4, .wave = 2};
    Space in_time = *space;
    in_time.longest_sequence_s =
        longest_bound_s * sizing->problem.training.seq_len / sizing->tokens;
    Candidates all = space_candidates(sizing->arena, &sizing->problem, &in_time,
                                      servers * sizing->problem.platform.gpus_per_node);
    Search search;
    *out = (Tried){0};
    if (least_train_s(sizing, &all) > longest_bound_s)
        return true;
    if (!search_layouts(sizing->runner, sizing->arena, &sizing->problem, &all, effort, &search,
                        sizing->err))
        return false;
    *out = search.tried.items[0];
    return true;
}

/* Counts go upwards. One is passed over when it would have to be 5% more efficient than the best
 * seen so far; that allowance runs out as misses add up, so that the search ends. */
bool sizing_meet_deadline(Sizing *sizing, double deadline_s, cJSON *row) {
    enum { MAX_MISSES = 12 };
    Space space = sizing_mix(&sizing->problem, OFFLOAD_NONE);
    space.batch_slack = sizing->batch_is_given ? 0 : LOOSE_BATCH_SLACK;
    double needed = servers_at_peak(sizing, deadline_s), server_s = INFINITY, fastest_s = INFINITY;
    double tightest = INFINITY; /* the least that a simulation has exceeded its bound by */
    int misses = 0;
    cJSON_AddNumberToObject(row, "deadline_s", deadline_s);
    for (int servers = 1; servers <= sizing_most_servers(sizing, &space) && misses < MAX_MISSES;
         servers = sizing_next_servers(servers)) {
        Tried tried = {0};
        double longest_bound_s = deadline_s / (isfinite(tightest) ? fmax(0.98 * tightest, 1) : 1);
        if (servers >= needed && !try_servers(sizing, &space, servers, longest_bound_s, &tried))
            return false;
        if (!tried.candidate)
            continue;
        if (sizing_train_s(&tried) <= deadline_s) {
            sizing_describe_run(sizing, &tried, row);
            return true;
        }
        tightest = fmin(tightest, tried.step_s / tried.candidate->bound_s);
        fastest_s = fmin(fastest_s, sizing_train_s(&tried));
        server_s = fmin(server_s, sizing_train_s(&tried) * servers);
        needed = 0.95 * server_s / deadline_s;
        if (++misses > MAX_MISSES / 2)
            needed = fmax(needed, servers * pow(1.1, misses - MAX_MISSES / 2.0));
    }
    const char *nearest =
        isfinite(fastest_s)
            ? arena_printf(sizing->arena, "; the nearest takes %s",
                           quantity_text(sizing->arena, QUANTITY_DURATION, fastest_s))
            : "";
    sizing_describe_absent(
        arena_printf(sizing->arena,
                     "no count of up to %d servers was found to meet it at this global "
                     "batch%s. Raise the batch, or allow more time",
                     sizing_most_servers(sizing, &space), nearest),
        row);
    return true;
}
