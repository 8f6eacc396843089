#include "run/trial/goodput.h"

#include <math.h>

#include "base/random.h"

/* Runs are repeated until about this many failures are seen, and cut short beyond it. */
#define FAILURES_SAMPLED 20000.0
enum { MOST_RUNS = 4000 };

static const double thousand_days_s = 86400.0 * 1000;

static int domain_nodes_of(const Platform *platform) {
    return platform ? platform->domain_gpus / platform->gpus_per_node : 1;
}

Exposure exposure_of(const Failures *failures, const Platform *platform, int gpus) {
    int node_gpus = platform ? platform->gpus_per_node : 8,
        domain_nodes = domain_nodes_of(platform);
    double nics_per_gpu = platform ? (double)platform->nics_per_node / node_gpus : 1;
    int nodes = (gpus + node_gpus - 1) / node_gpus;
    int occupied = platform ? platform_occupied_gpus(platform, gpus) : gpus;
    int domains = (int)ceil((double)occupied / node_gpus / domain_nodes);
    Exposure exposure = {nodes,
                         domains,
                         domain_nodes - (nodes + domains - 1) / domains,
                         failures->spare_nodes < 0 ? -1 : failures->spare_nodes / domain_nodes,
                         failures->per_thousand_node_days,
                         failures->per_thousand_domain_days};
    bool from_parts = isnan(failures->per_thousand_node_days);
    if (from_parts)
        exposure.per_thousand_node_days =
            failures->per_thousand_host_days +
            (failures->per_thousand_gpu_days + nics_per_gpu * failures->per_thousand_nic_days) *
                gpus / nodes;
    if (domain_nodes == 1)
        exposure.per_thousand_domain_days = 0;
    else if (isnan(exposure.per_thousand_domain_days))
        exposure.per_thousand_domain_days =
            from_parts ? failures->per_thousand_nic_days * platform->domain_gpus : 0;
    return exposure;
}

static double mean_time_between_failures_s(Exposure exposure) {
    return thousand_days_s / (exposure.per_thousand_node_days * exposure.nodes +
                              exposure.per_thousand_domain_days * exposure.domains);
}

/* Means over many runs. The shares of the wall clock sum to 1. */
typedef struct {
    double goodput;
    double checkpoint_share, lost_work_share, restart_share, spare_wait_share;
    double interruptions;
} Goodput;

/* The times at which things are back from repair, the earliest first. */
typedef LIST(double) Repairs;

/* Between a restart and the next failure, or the end of the run. */
typedef struct {
    double seconds;
    bool fails;
} Stretch;

/* Of many runs. Checkpoints change none of it, so every interval is tried on the same one. */
typedef struct {
    const Failures *failures;
    Exposure exposure;
    double end_s;
    double between_s;
    int run;
    Repairs domains_back;
    Repairs *nodes_back; /* by domain; they hold for the run that `runs_seen` has */
    int *runs_seen;
    Arena *arena;
    LIST(Stretch) stretches;
    Goodput seconds; /* all but those of the stretches */
} History;

/* Work that no checkpoint saved is lost, unless the run ends first. */
static void work_for(Goodput *seconds, Stretch stretch, double interval_s, double checkpoint_s) {
    double cycle_s = interval_s + checkpoint_s;
    if (interval_s == 0) {
        seconds->goodput += stretch.seconds;
        return;
    }
    double cycles = floor(stretch.seconds / cycle_s), left_s = stretch.seconds - cycles * cycle_s;
    double unsaved_s = left_s < interval_s ? left_s : interval_s;
    seconds->goodput += cycles * interval_s + (stretch.fails ? 0 : unsaved_s);
    seconds->lost_work_share += stretch.fails ? unsaved_s : 0;
    seconds->checkpoint_share += stretch.seconds - cycles * interval_s - unsaved_s;
}

/* Adds a repair, and gives the time from which at most `spares` are still away. */
static double add_repair(Arena *arena, Repairs *repairs, double back_s, int spares) {
    size_t at = repairs->count;
    *LIST_PUSH(arena, repairs) = back_s;
    for (; at > 0 && repairs->items[at - 1] > back_s; at--)
        repairs->items[at] = repairs->items[at - 1];
    repairs->items[at] = back_s;
    return repairs->count > (size_t)spares ? repairs->items[repairs->count - 1 - spares] : 0;
}

/* When the job next has all its nodes, after a failure now. A domain that has failed, or has run
 * out of free nodes, gives way to a spare one. */
static double recover(History *history, Random *random, double now_s) {
    Exposure exposure = history->exposure;
    if (exposure.spare_domains < 0)
        return now_s;
    double back_s = now_s + history->failures->repair_s;
    double node_share =
        exposure.per_thousand_node_days * exposure.nodes * history->between_s / thousand_days_s;
    Repairs *nodes_back = NULL;
    if (exposure.free_nodes > 0 && random_unit(random) < node_share) {
        uint64_t domain = random_below(random, exposure.domains);
        nodes_back = &history->nodes_back[domain];
        if (history->runs_seen[domain] != history->run)
            nodes_back->count = 0;
        history->runs_seen[domain] = history->run;
        back_s = add_repair(history->arena, nodes_back, back_s, exposure.free_nodes);
        if (back_s <= now_s)
            return now_s;
    }
    double whole_s =
        add_repair(history->arena, &history->domains_back, back_s, exposure.spare_domains);
    if (nodes_back && whole_s < back_s)
        nodes_back->count = 0;
    return fmax(now_s, whole_s);
}

/* A job that waits for a node is stopped, and so does not fail again meanwhile. */
static void live_one_run(History *history, Random *random) {
    history->domains_back.count = 0;
    double restart_s = 0;
    for (double now_s = 0; now_s < history->end_s;) {
        double healthy_s = random_exponential(random, history->between_s);
        bool fails = now_s + healthy_s < history->end_s;
        double span_s = fails ? healthy_s : history->end_s - now_s;
        history->seconds.restart_share += fmin(span_s, restart_s);
        *LIST_PUSH(history->arena, &history->stretches) =
            (Stretch){fmax(0, span_s - restart_s), fails};
        if (!fails)
            return;
        history->seconds.interruptions++;
        double whole_again_s = fmin(history->end_s, recover(history, random, now_s + span_s));
        history->seconds.spare_wait_share += whole_again_s - (now_s + span_s);
        now_s = whole_again_s;
        restart_s = history->failures->restart_s;
    }
}

static History live_runs(Arena *arena, const Failures *failures, Exposure exposure, uint64_t seed) {
    double between_s = mean_time_between_failures_s(exposure);
    History history = {.failures = failures,
                       .exposure = exposure,
                       .between_s = between_s,
                       .end_s = fmin(failures->run_s, FAILURES_SAMPLED * between_s),
                       .arena = arena};
    int runs = (int)fmin(MOST_RUNS, ceil(FAILURES_SAMPLED * between_s / history.end_s));
    history.nodes_back = ARENA_ARRAY(history.arena, Repairs, exposure.domains);
    history.runs_seen = ARENA_ARRAY(history.arena, int, exposure.domains);
    for (; history.run < runs; history.run++)
        live_one_run(&history, &(Random){.seed = random_mix(seed, history.run)});
    return history;
}

/* `interval_s` is the useful time between checkpoints; 0 for work that needs none. */
static Goodput goodput_in(const History *history, double interval_s) {
    const Failures *failures = history->failures;
    Goodput seconds = history->seconds, *sum = &seconds;
    for (size_t i = 0; i < history->stretches.count; i++)
        work_for(sum, history->stretches.items[i], interval_s, failures->checkpoint_s);
    double wall_s = history->end_s * history->run;
    return (Goodput){.goodput = sum->goodput / wall_s,
                     .checkpoint_share = sum->checkpoint_share / wall_s,
                     .lost_work_share = sum->lost_work_share / wall_s,
                     .restart_share = sum->restart_share / wall_s,
                     .spare_wait_share = sum->spare_wait_share / wall_s,
                     .interruptions = sum->interruptions * failures->run_s / wall_s};
}

static double in_whole_steps_s(double seconds, double step_s) {
    return fmax(1, round(seconds / step_s)) * step_s;
}

/* Goodput has one peak, so the search narrows on it. */
static double best_interval_s(const History *history, double step_s) {
    double low = log(step_s);
    double high = log(fmax(step_s, fmin(history->failures->run_s, 4 * history->between_s)));
    while (high - low > 0.05) {
        double third = (high - low) / 3;
        double shorter = goodput_in(history, exp(low + third)).goodput;
        double longer = goodput_in(history, exp(high - third)).goodput;
        if (shorter < longer)
            low += third;
        else
            high -= third;
    }
    return in_whole_steps_s(exp((low + high) / 2), step_s);
}

/* The share of the time for which more than `spares` are in repair, when `load` would be on average
 * and none fails meanwhile, from that share with one spare fewer: Erlang's loss formula. */
static double next_shortage_share(double load, int spares, double with_one_fewer) {
    return load * with_one_fewer / (spares + 1 + load * with_one_fewer);
}

static double shortage_share(double load, int spares) {
    double share = 1;
    for (int held = 0; held <= spares; held++)
        share = next_shortage_share(load, held, share);
    return share;
}

int goodput_best_spare_nodes(const Failures *failures, const Platform *platform, int gpus) {
    Exposure exposure = exposure_of(failures, platform, gpus);
    double repair = failures->repair_s / thousand_days_s;
    double nodes_away = exposure.per_thousand_node_days * exposure.nodes * repair;
    double domains_away = exposure.per_thousand_domain_days * exposure.domains * repair;
    double exhausted = shortage_share(nodes_away / exposure.domains, exposure.free_nodes);
    domains_away += exposure.free_nodes > 0 ? exposure.domains * exhausted : nodes_away;
    int best = 0;
    double most = 0, shortage = 1;
    for (int spares = 0; spares <= exposure.domains; spares++) {
        shortage = next_shortage_share(domains_away, spares, shortage);
        double work = (1 - shortage) / (exposure.domains + spares);
        best = work > most ? spares : best;
        most = fmax(most, work);
    }
    return best * domain_nodes_of(platform);
}

static void warn_of_spares(const Failures *failures, const Platform *platform, cJSON *result) {
    int domain_nodes = domain_nodes_of(platform);
    if (failures->spare_nodes > 0 && failures->spare_nodes % domain_nodes != 0)
        result_warn(result,
                    "A spare node in another NVLink domain cannot stand in, so spare_nodes counts "
                    "only in whole domains of %d: here %d.",
                    domain_nodes, failures->spare_nodes / domain_nodes);
}

void goodput_describe(const Failures *failures, const Platform *platform, int gpus, int replicas,
                      uint64_t seed, cJSON *result) {
    Exposure exposure = exposure_of(failures, platform, (gpus + replicas - 1) / replicas);
    Exposure whole = exposure_of(failures, platform, gpus);
    double between_s = mean_time_between_failures_s(whole);
    double all_over_one =
        isfinite(between_s) ? mean_time_between_failures_s(exposure) / between_s : 0;
    warn_of_spares(failures, platform, result);
    double step_s = json_number(result, "step_time_s");
    Arena *scratch = arena_new();
    History history = live_runs(scratch, failures, exposure, seed);
    double best_s = step_s > 0 ? best_interval_s(&history, step_s) : 0;
    double interval_s = best_s > 0 && failures->checkpoint_interval_s > 0
                            ? in_whole_steps_s(failures->checkpoint_interval_s, step_s)
                            : best_s;
    Goodput run = goodput_in(&history, interval_s), best = goodput_in(&history, best_s);
    arena_free(scratch);
    cJSON_AddNumberToObject(result, "goodput", run.goodput);
    cJSON *details = cJSON_AddObjectToObject(result, "failures");
    JSON_ADD_NUMBERS(details, {"duration_s", failures->run_s},
                     {"per_thousand_node_days", whole.per_thousand_node_days},
                     {"per_thousand_domain_days", whole.per_thousand_domain_days},
                     {"interruptions", run.interruptions * all_over_one},
                     {"checkpoint_time_s", failures->checkpoint_s},
                     {"restart_time_s", failures->restart_s}, {"checkpoint_interval_s", interval_s},
                     {"best_checkpoint_interval_s", best_s}, {"best_goodput", best.goodput});
    if (domain_nodes_of(platform) > 1)
        JSON_ADD_NUMBERS(details, {"domains", whole.domains}, {"free_nodes", whole.free_nodes});
    if (whole.spare_domains >= 0)
        cJSON_AddNumberToObject(details, "spare_nodes",
                                whole.spare_domains * domain_nodes_of(platform));
    JSON_ADD_NUMBERS(cJSON_AddObjectToObject(details, "lost_share"),
                     {"checkpoints", run.checkpoint_share}, {"lost_work", run.lost_work_share},
                     {"restarts", run.restart_share}, {"waiting_for_spares", run.spare_wait_share});
}
