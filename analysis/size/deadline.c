/* The fewest servers that finish training in time. */
#include <math.h>

#include "analysis/size/sizing.h"
#include "base/units.h"

static const double hunt_work = 2e7;

/* Fewer servers than this would have to run above their peak rate. */
static double servers_at_peak(const Problem *problem, double deadline_s) {
    double peak = 0;
    for (int i = 0; i < problem->platform.device_count; i++)
        peak = fmax(peak, problem->platform.devices[i].peak_flops[problem->training.precision]);
    return training_flops_per_token(&problem->training) * problem->training.train_tokens /
           (deadline_s * peak * problem->platform.gpus_per_node);
}

typedef struct {
    const Problem *problem;
    Space space;
    double deadline_s;
    bool *simulated; /* by count of servers */
    double work_left;
    int untried_servers; /* the fewest for which the work ran out; 0 for none */
    /* The least of each that a simulation has shown. */
    double train_s, server_s, time_over_bound;
} Hunt;

static void leave_untried(Hunt *hunt, int servers) {
    if (hunt->untried_servers == 0 || servers < hunt->untried_servers)
        hunt->untried_servers = servers;
}

/* One that is in time, or else the fastest found; out->candidate stays NULL when every bound is too
 * long. */
static bool try_servers(Hunt *hunt, int servers, Tried *out) {
    const Problem *problem = hunt->problem;
    double sequence_s =
        hunt->deadline_s * problem->training.seq_len / problem->training.train_tokens;
    double stretch = isfinite(hunt->time_over_bound) ? 0.97 * hunt->time_over_bound : 1;
    hunt->space.longest_sequence_s = sequence_s / fmax(stretch, 1);
    Candidates all =
        space_candidates(problem, &hunt->space, servers * problem->platform.gpus_per_node);
    Effort effort = {
        .leaders = 1, .simulations = 6, .work = 5e4, .wave = 2, .enough_s = sequence_s};
    Search search;
    if (all.fitting.count == 0)
        return true;
    if (!search_layouts(problem, &all, effort, &search))
        return false;
    hunt->work_left -= search.work;
    if (search.too_costly > 0 && !(search.tried.items[0].train_s <= hunt->deadline_s))
        leave_untried(hunt, servers);
    *out = search.tried.items[0];
    hunt->simulated[servers] = true;
    hunt->train_s = fmin(hunt->train_s, out->train_s);
    hunt->server_s = fmin(hunt->server_s, out->train_s * servers);
    hunt->time_over_bound = fmin(hunt->time_over_bound, out->step_s / out->candidate->bound_s);
    return true;
}

/* Goes up to `most` servers, and sets *found at the first count that is in time. A count is passed
 * over when it would have to be 5% more efficient than the best seen so far; that allowance runs
 * out as misses add up, so that the search ends. */
static bool climb(Hunt *hunt, int most, Tried *found) {
    enum { MAX_MISSES = 12 };
    double least = servers_at_peak(hunt->problem, hunt->deadline_s);
    for (int servers = 1, misses = 0; servers <= most && misses < MAX_MISSES;
         servers = sizing_next_servers(servers)) {
        if (servers < least || hunt->simulated[servers] ||
            (isfinite(hunt->server_s) && servers < 0.95 * hunt->server_s / hunt->deadline_s))
            continue;
        if (hunt->work_left < 0) {
            leave_untried(hunt, servers);
            break;
        }
        Tried tried = {0};
        if (!try_servers(hunt, servers, &tried))
            return false;
        if (tried.candidate && tried.train_s <= hunt->deadline_s) {
            *found = tried;
            break;
        }
        if (tried.candidate && ++misses > MAX_MISSES / 2)
            least = servers * pow(1.1, misses - MAX_MISSES / 2.0);
    }
    return true;
}

/* A count that suits the model badly makes the next ones look hopeless. So after each success the
 * counts below it get another look, with what it has shown to be possible. */
bool sizing_meet_deadline(const Problem *problem, double deadline_s, double effort, cJSON *row) {
    Problem patient = *problem;
    patient.most_case_work = effort * hunt_work;
    Space space = sizing_mix(problem, OFFLOAD_NONE);
    space.batch_slack = problem->batch_may_grow ? LOOSE_BATCH_SLACK : 0;
    int most = sizing_most_servers(problem, &space);
    Hunt hunt = {&patient,
                 space,
                 deadline_s,
                 ARENA_ARRAY(problem->arena, bool, most + 1),
                 effort * hunt_work,
                 .train_s = INFINITY,
                 .server_s = INFINITY,
                 .time_over_bound = INFINITY};
    Tried best = {0};
    for (const Candidate *before = NULL;; before = best.candidate) {
        if (!climb(&hunt, most, &best))
            return false;
        if (best.candidate == before)
            break;
        most = sizing_servers(problem, best.candidate->layout.gpus) - 1;
    }
    cJSON_AddNumberToObject(row, "deadline_s", deadline_s);
    if (hunt.untried_servers > 0 && hunt.untried_servers <= most)
        cJSON_AddNumberToObject(row, "untried_from_servers", hunt.untried_servers);
    if (best.candidate) {
        sizing_describe_run(problem, &best, row);
        return true;
    }
    const char *nearest =
        isfinite(hunt.train_s)
            ? arena_printf(problem->arena, "; the nearest takes %s",
                           quantity_text(problem->arena, QUANTITY_DURATION, hunt.train_s))
            : "";
    sizing_describe_absent(
        arena_printf(problem->arena,
                     "no count of up to %d servers was found to meet it at this global "
                     "batch%s. Raise the batch, or allow more time",
                     most, nearest),
        row);
    return true;
}
