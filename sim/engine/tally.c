#include "sim/engine/tally.h"

#include <math.h>

#include "sim/events.h"
#include "sim/pricing/pricing.h"

struct Account {
    Tally *tally;
    Group members;
    const Device *device; /* NULL without a fabric */
    double communication_w;
    double main_end_s; /* of the last task on MAIN_STREAM */
    Phase last_phase;
    double work_s, work_by_cause_s[OP_CAUSE_COUNT];
    double kernel_s, nominal_kernel_s; /* on its own device, and on the fastest; unslowed */
};

struct Tally {
    Arena *arena, *outcome_arena;
    Outcome *outcome;
    const Speeds *speeds;
    const Folding *folding;
    PriceList *prices;
    bool with_spans;
    Account *accounts; /* by unit */
    Trail last_trail;
};

Tally *tally_new(Arena *arena, const Setup *setup, const Speeds *speeds, const Folding *folding,
                 PriceList *prices, Arena *outcome_arena, Outcome *outcome) {
    Tally *tally = ARENA_NEW(arena, Tally);
    *tally = (Tally){arena, outcome_arena, outcome ? outcome : ARENA_NEW(arena, Outcome), speeds,
                     folding, prices,
                     /* A driver's programs do not last, so their spans would name nothing. */
                     .with_spans = outcome && setup->with_spans && !speeds->job->driver,
                     .accounts = ARENA_ARRAY(arena, Account, folding->units.count),
                     .last_trail.span = -1};
    tally->outcome->devices_differed = speeds->vary || folding->fastest_device >= 0;
    tally->outcome->joined_unequal_ranks = folding->joins_unequal_ranks;
    for (size_t i = 0; i < folding->units.count; i++) {
        const FoldedUnit *unit = &folding->units.items[i];
        const Device *device = setup->fabric ? &setup_platform(setup)->devices[unit->device] : NULL;
        tally->accounts[i] = (Account){
            tally, unit->members, device,
            .communication_w = device ? communication_power_w(device, &setup->tuning) : 0};
    }
    return tally;
}

Account *tally_account(Tally *tally, int unit) {
    return &tally->accounts[unit];
}

void tally_prefetch(const Account *account) {
    prefetch(account, sizeof *account);
}

/* What a pipeline stage does for each micro-batch, and so what a bubble is made of. Waiting for
 * the host is not: a stage that idles lets its host get ahead. */
static bool is_stage_work(Cause cause) {
    return cause == CAUSE_COMPUTE || cause == CAUSE_TENSOR_PARALLEL ||
           cause == CAUSE_CONTEXT_PARALLEL || cause == CAUSE_EXPERT_PARALLEL;
}

void tally_time(TaskRun *run, Cause cause, double seconds) {
    Account *account = run->account;
    bool on_main = run->task->stream == MAIN_STREAM;
    if (on_main && is_stage_work(cause)) {
        run->trail.work_s[cause] += seconds;
        account->work_s += seconds;
        account->work_by_cause_s[cause] += seconds;
    } else {
        run->trail.other_s[cause] += seconds;
    }
    if (on_main)
        account->tally->outcome->busy_s[cause] += seconds * account->members.count;
}

static void tally_exposed(const TaskRun *run, double seconds) {
    const Account *account = run->account;
    if (run->task->stream == MAIN_STREAM)
        account->tally->outcome->phases[run->task->phase].energy_j +=
            account->communication_w * seconds * account->members.count;
}

void tally_collective(TaskRun *run, const Segment *segment, double moved_s, double hidden_s) {
    tally_time(run, segment->cause, moved_s - hidden_s);
    if (hidden_s > 0)
        tally_time(run, segment[1].cause, hidden_s);
    tally_exposed(run, moved_s - hidden_s);
}

void tally_rounds(TaskRun *run, const Round *round, int times) {
    for (int cause = 0; cause < OP_CAUSE_COUNT; cause++)
        if (round->by_cause_s[cause] != 0)
            tally_time(run, (Cause)cause, round->by_cause_s[cause] * times);
    tally_exposed(run, round->exposed_s * times);
}

static void tally_kernels(const TaskRun *run, PhaseTotals *phase) {
    Account *account = run->account;
    const PricedBlock *priced = run->priced;
    int fastest = account->tally->folding->fastest_device;
    const PricedBlock *nominal =
        fastest < 0 ? priced : block_price(account->tally->prices, run->task->block, fastest);
    double runs = (double)run->task->repeat * account->members.count;
    phase->kernel_s += priced->kernel_s * run->factor * runs;
    phase->memory_bound_s += priced->memory_bound_s * run->factor * runs;
    phase->host_copy_s += priced->host_copy_s * run->factor * runs;
    phase->power_capped_s += priced->power_capped_s * run->factor * runs;
    phase->flops += priced->flops * runs;
    phase->memory_bytes += priced->memory_bytes * runs;
    phase->energy_j += priced->energy_j * runs;
    account->kernel_s += priced->kernel_s * run->task->repeat;
    account->nominal_kernel_s += nominal->kernel_s * run->task->repeat;
}

void tally_task(TaskRun *run, double end_s) {
    Account *account = run->account;
    Outcome *outcome = account->tally->outcome;
    PhaseTotals *phase = &outcome->phases[run->task->phase];
    if (run->priced->kernel_s > 0)
        tally_kernels(run, phase);
    if (run->task->stream == MAIN_STREAM) {
        phase->time_s += (end_s - account->main_end_s) * account->members.count;
        account->main_end_s = end_s;
        account->last_phase = run->task->phase;
    }
    if (!account->tally->with_spans)
        return;
    *LIST_PUSH(account->tally->outcome_arena, &outcome->spans) =
        (Span){.rank = account->members.ranks[0],
               .task = run->number,
               .start_s = run->started_s,
               .waited_s = run->waited_s,
               .end_s = end_s,
               .released_by = run->trail.span};
    run->trail.span = (int)outcome->spans.count - 1;
}

void tally_program(Tally *tally, const Trail *trail) {
    tally->last_trail = *trail;
}

static void tally_ranks(const Tally *tally, Arena *arena, Outcome *outcome) {
    const Speeds *speeds = tally->speeds;
    int count = speeds->job->rank_count;
    outcome->rank_kernel_s = ARENA_ARRAY(arena, double, count);
    outcome->rank_slowdown = ARENA_ARRAY(arena, double, count);
    outcome->span_ranks = tally->with_spans ? ARENA_ARRAY(arena, int, count) : NULL;
    for (int rank = 0; rank < count; rank++) {
        const Account *unit = &tally->accounts[tally->folding->unit_of_rank[rank]];
        if (outcome->span_ranks)
            outcome->span_ranks[rank] = unit->members.ranks[0];
        double own_s = unit->kernel_s * speeds->lasting[rank];
        outcome->rank_kernel_s[rank] = own_s;
        outcome->rank_slowdown[rank] =
            unit->nominal_kernel_s > 0 ? own_s / unit->nominal_kernel_s : 1;
    }
}

static void tally_stages(const Tally *tally, Outcome *outcome) {
    const Job *job = tally->speeds->job;
    double *work_s = ARENA_ARRAY(tally->arena, double, job->rank_count);
    int *ranks = ARENA_ARRAY(tally->arena, int, job->rank_count);
    for (int rank = 0; rank < job->rank_count; rank++) {
        double own_s = tally->accounts[tally->folding->unit_of_rank[rank]].work_s;
        work_s[job->stages[rank]] += own_s;
        ranks[job->stages[rank]]++;
        outcome->mean_stage_s += own_s / job->rank_count;
    }
    for (int stage = 0; stage < job->rank_count; stage++)
        if (ranks[stage] > 0) {
            outcome->busiest_stage_s = fmax(outcome->busiest_stage_s, work_s[stage] / ranks[stage]);
            outcome->stage_count++;
        }
}

static void tally_slow_links(const Tally *tally, Outcome *outcome) {
    const Account *busiest = tally->accounts;
    double most_compute_s = 0;
    for (size_t i = 0; i < tally->folding->units.count; i++) {
        const Account *unit = &tally->accounts[i];
        busiest = unit->work_s > busiest->work_s ? unit : busiest;
        most_compute_s = fmax(most_compute_s, unit->work_by_cause_s[CAUSE_COMPUTE]);
    }
    double unevenness = ratio_or_zero(most_compute_s, outcome->stage_work_s[CAUSE_COMPUTE]);
    for (Cause cause = CAUSE_TENSOR_PARALLEL; cause <= CAUSE_EXPERT_PARALLEL; cause++)
        outcome->slow_links_s[cause] =
            fmax(0, busiest->work_by_cause_s[cause] -
                        fmax(unevenness, 1) * outcome->stage_work_s[cause]);
}

static void tally_phases(const Tally *tally, Outcome *outcome) {
    int count = tally->speeds->job->rank_count;
    double idle_w = 0;
    double limit_w = 0;
    for (size_t i = 0; i < tally->folding->units.count; i++) {
        const Account *unit = &tally->accounts[i];
        /* A stage that has updated early waits for the backward passes of the others. */
        bool drains = outcome->stage_count > 1 && unit->last_phase == PHASE_OPTIMIZER;
        outcome->phases[drains ? PHASE_BACKWARD : unit->last_phase].time_s +=
            (outcome->time_s - unit->main_end_s) * unit->members.count;
        if (unit->device) {
            idle_w += unit->device->idle_w * unit->members.count;
            limit_w += unit->device->tdp_w * unit->members.count;
        }
    }
    for (PhaseTotals *phase = outcome->phases; phase < outcome->phases + PHASE_COUNT; phase++) {
        phase->time_s /= count;
        phase->kernel_s /= count;
        phase->memory_bound_s /= count;
        phase->host_copy_s /= count;
        phase->power_capped_s /= count;
        phase->energy_j = fmin(phase->energy_j + idle_w * phase->time_s, limit_w * phase->time_s);
    }
}

void tally_close(Tally *tally, double end_s) {
    Outcome *outcome = tally->outcome;
    const Trail *trail = &tally->last_trail;
    outcome->time_s = end_s;
    for (int cause = 0; cause < OP_CAUSE_COUNT; cause++) {
        outcome->busy_s[cause] /= tally->speeds->job->rank_count;
        outcome->critical_s[cause] = trail->work_s[cause] + trail->other_s[cause];
        outcome->critical_work_s[cause] = trail->work_s[cause];
        outcome->stage_work_s[cause] = is_stage_work((Cause)cause) ? outcome->busy_s[cause] : 0;
    }
    for (int span = trail->span; span >= 0; span = outcome->spans.items[span].released_by)
        outcome->spans.items[span].critical = true;
    tally_ranks(tally, tally->outcome_arena, outcome);
    tally_stages(tally, outcome);
    tally_slow_links(tally, outcome);
    tally_phases(tally, outcome);
}
