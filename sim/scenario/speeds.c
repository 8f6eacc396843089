#include "sim/scenario/speeds.h"

#include <math.h>

#include "base/random.h"

enum { DRAW_HOST = 1, DRAW_SPREAD, DRAW_JITTER, DRAW_JOB_JITTER, DRAW_SEQUENCE, DRAW_PAUSE };

static uint64_t draw_key(const Speeds *speeds, int purpose, int who) {
    return random_mix(random_mix(speeds->seed, purpose), who);
}

/* A normal multiplier around 1, which no draw takes to 0. */
static double spread_factor(double deviation, uint64_t key) {
    return deviation > 0 ? fmax(0.05, 1 + deviation * normal_quantile(random_unit_of(key))) : 1;
}

static void number_replicas(Arena *arena, Speeds *speeds) {
    const Job *job = speeds->job;
    int *groups_in_stage = ARENA_ARRAY(arena, int, job->rank_count);
    for (int rank = 0; rank < job->rank_count; rank++) {
        int group = job->lockstep_slot < 0 ? -1 : job_group_of(job, rank, job->lockstep_slot);
        speeds->leader[rank] = group < 0 ? rank : job->groups.items[group].ranks[0];
        if (speeds->leader[rank] == rank)
            speeds->replica[rank] = groups_in_stage[job->stages[rank]]++;
    }
    for (int rank = 0; rank < job->rank_count; rank++)
        speeds->replica[rank] = speeds->replica[speeds->leader[rank]];
}

static void apply_scenario(Speeds *speeds, const Scenario *scenario, int gpus_per_node) {
    for (int rank = 0; rank < speeds->job->rank_count; rank++) {
        double host_draw = random_unit_of(draw_key(speeds, DRAW_HOST, rank / gpus_per_node));
        if (host_draw < scenario->slow_hosts.fraction)
            speeds->lasting[rank] *= scenario->slow_hosts.slowdown;
        speeds->lasting[rank] *=
            spread_factor(scenario->speed_spread, draw_key(speeds, DRAW_SPREAD, rank));
    }
    for (size_t i = 0; i < scenario->stragglers.count; i++)
        speeds->lasting[scenario->stragglers.items[i].rank] *=
            scenario->stragglers.items[i].slowdown;
    speeds->jitter = scenario->jitter;
    speeds->sequence_spread = scenario->sequence_spread;
    speeds->pauses = scenario->gc_pauses;
}

Speeds speeds_new(Arena *arena, const Job *job, const Scenario *scenario, bool nominal,
                  int gpus_per_node, uint64_t seed) {
    Speeds speeds = {.job = job,
                     .seed = seed,
                     .lasting = ARENA_ARRAY(arena, double, job->rank_count),
                     .leader = ARENA_ARRAY(arena, int, job->rank_count),
                     .replica = ARENA_ARRAY(arena, int, job->rank_count),
                     .job_jitter = nominal ? 0 : job->jitter};
    number_replicas(arena, &speeds);
    for (int rank = 0; rank < job->rank_count; rank++)
        speeds.lasting[rank] = job->rank_speeds && !nominal ? 1 / job->rank_speeds[rank] : 1;
    if (scenario && !nominal)
        apply_scenario(&speeds, scenario, gpus_per_node);
    speeds.vary = speeds_are_drawn_by_pass(&speeds);
    for (int rank = 0; rank < job->rank_count; rank++)
        speeds.vary |= speeds.lasting[rank] != 1;
    return speeds;
}

static bool can_pause(const Task *task) {
    return task->stream == MAIN_STREAM && task->phase == PHASE_FORWARD;
}

int speeds_paused_task(const Speeds *speeds, int rank) {
    const Program *program = speeds->job->programs[rank];
    if (!program || speeds->pauses.fraction == 0)
        return NO_TASK;
    Random random = {.seed = draw_key(speeds, DRAW_PAUSE, rank)};
    if (random_unit(&random) >= speeds->pauses.fraction)
        return NO_TASK;
    int chosen = NO_TASK;
    uint64_t seen = 0;
    for (int task = 0; task < program_task_count(program); task++)
        if (can_pause(program_task(program, task)) && random_below(&random, ++seen) == 0)
            chosen = task;
    return chosen;
}

UnitSpeed unit_speed_new(Arena *arena, const Speeds *speeds, Group members) {
    UnitSpeed unit = {speeds, members, .alike = true};
    const int *ranks = members.ranks;
    for (int i = 0; i < members.count; i++) {
        unit.lasting = fmax(unit.lasting, speeds->lasting[ranks[i]]);
        unit.alike &= speeds->lasting[ranks[i]] == speeds->lasting[ranks[0]];
        int paused_task = speeds_paused_task(speeds, ranks[i]);
        if (paused_task != NO_TASK)
            *LIST_PUSH(arena, &unit.paused_tasks) = paused_task;
    }
    return unit;
}

static double slowest_factor(const UnitSpeed *unit, uint32_t pass) {
    const Speeds *speeds = unit->speeds;
    const int *ranks = unit->members.ranks;
    if (speeds->jitter == 0)
        return unit->lasting;
    uint64_t pass_key = draw_key(speeds, DRAW_JITTER, (int)pass);
    uint64_t highest_key = 0;
    double slowest = 0;
    for (int i = 0; i < unit->members.count; i++) {
        uint64_t key = random_mix(pass_key, ranks[i]);
        if (unit->alike) /* the highest key is the slowest draw */
            highest_key = key > highest_key ? key : highest_key;
        else
            slowest = fmax(slowest, speeds->lasting[ranks[i]] * spread_factor(speeds->jitter, key));
    }
    return unit->alike ? unit->lasting * spread_factor(speeds->jitter, highest_key) : slowest;
}

double unit_speed_factor(UnitSpeed *unit, const Task *task) {
    const Speeds *speeds = unit->speeds;
    if (task->pass == 0 || !speeds->vary)
        return unit->lasting;
    if (task->pass != unit->pass) {
        int rank = unit->members.ranks[0];
        uint64_t own =
            random_mix(draw_key(speeds, DRAW_JOB_JITTER, speeds->leader[rank]), task->pass);
        uint64_t batch =
            random_mix(draw_key(speeds, DRAW_SEQUENCE, speeds->replica[rank]), task->micro_batch);
        unit->pass = task->pass;
        unit->pass_factor = slowest_factor(unit, task->pass) *
                            spread_factor(speeds->job_jitter, own) *
                            spread_factor(speeds->sequence_spread, batch);
    }
    return unit->pass_factor;
}
