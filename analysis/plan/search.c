/* Branch and bound, in waves. Bounds alone decide what may be dropped. The order comes from a
 * guess: a layout's bound, stretched as much as that of the most similar layout simulated so far,
 * less an allowance that grows with the difference, so that unexplored families get their turn. */
#include "analysis/plan/search.h"

#include <math.h>
#include <stdlib.h>

static const double allowance_per_step = 0.025;
/* When a few costly layouts have used up the work, some that each take this share of it still run,
 * or whole families would go untried. */
static const double cheap_share = 0.02;
enum { CHEAP_SIMULATIONS = 12 };
/* Transfers are known beforehand, but are not all of the Work. A search ends when that is so many
 * times its allowance. */
static const double work_per_transfer = 8;
enum { LARGE_JOB_GPUS = 512, SAMPLE = 4 };
static const double costly_work = 5e4;

enum { AXES = 9 };

typedef struct {
    double place[AXES]; /* in steps, of which a doubling of the pipeline is one */
    int shard_group;
    bool taken;
    double distance; /* to the nearest layout that has run */
    double stretch;  /* that one's step time over its guess */
    double crowding; /* from similar layouts in the wave being chosen */
} Prospect;

static Prospect prospect_of(const Candidate *candidate) {
    static const double zero_places[] = {0, 1, 2.5, 4};
    const Parallel *p = &candidate->parallel;
    return (Prospect){.place = {1.5 * log2(p->tp), 1.5 * log2(p->cp), 1.5 * log2(p->ep),
                                log2(p->pp), log2(candidate->micro_batch), 0.5 * log2(p->vpp),
                                zero_places[p->zero], 0.5 * candidate->recompute,
                                2.0 * candidate->offload},
                      .shard_group = p->shard_group,
                      .taken = candidate->is_outrun};
}

static double distance(const Prospect *a, const Prospect *b) {
    double steps = 2 * (a->shard_group != b->shard_group);
    for (int axis = 0; axis < AXES; axis++)
        steps += fabs(a->place[axis] - b->place[axis]);
    return steps;
}

/* Batches may differ a little, so layouts are compared by the time for one sequence. */
static double pace(const Candidate *candidate, double step_s) {
    return step_s / candidate->global_batch;
}

static int by_pace(const void *left, const void *right) {
    const Tried *a = left, *b = right;
    double a_s = pace(a->candidate, a->step_s), b_s = pace(b->candidate, b->step_s);
    if (a_s != b_s)
        return a_s < b_s ? -1 : 1;
    return (a->candidate > b->candidate) - (a->candidate < b->candidate);
}

typedef struct {
    const Candidate *candidates;
    Prospect *prospects;
    size_t count;
    double thrift;   /* how much slower a layout is deemed for each transfer that it would cost */
    double work;     /* transfers so far, besides that on the workload's own layout */
    int cheap_taken; /* since it ran out */
    double trust;    /* below 1 once a simulation has beaten its bound, as a custom device may */
    Search *search;
} State;

static bool could_beat(const State *state, size_t index, size_t place) {
    const Candidate *candidate = &state->candidates[index];
    if (state->prospects[index].taken || place >= state->search->ran)
        return !state->prospects[index].taken;
    const Tried *rival = &state->search->tried.items[place];
    return pace(candidate, candidate->bound_s * state->trust) <
           pace(rival->candidate, rival->step_s);
}

/* The most promising layout that could still be a leader; NULL when there is none. */
static const Candidate *take_next(State *state, size_t leaders, double most_work) {
    const Candidate *best = NULL;
    double best_guess = INFINITY;
    for (size_t i = 0; i < state->count; i++) {
        const Prospect *prospect = &state->prospects[i];
        if (!could_beat(state, i, leaders - 1) ||
            candidate_transfers(&state->candidates[i]) > most_work)
            continue;
        double stretch = prospect->stretch * exp(-allowance_per_step * prospect->distance);
        double guess =
            pace(&state->candidates[i], state->candidates[i].guess_s) * fmax(stretch, 1) *
            (1 + prospect->crowding + state->thrift * candidate_transfers(&state->candidates[i]));
        if (state->candidates[i].is_current)
            guess = 0;
        if (guess < best_guess) {
            best = &state->candidates[i];
            best_guess = guess;
        }
    }
    if (!best)
        return NULL;
    Prospect *taken = &state->prospects[best - state->candidates];
    taken->taken = true;
    state->work += best->is_current ? 0 : candidate_transfers(best);
    for (size_t i = 0; i < state->count; i++) {
        double apart = distance(&state->prospects[i], taken);
        state->prospects[i].crowding += allowance_per_step / (apart > 0.5 ? apart : 0.5);
    }
    return best;
}

static void learn(State *state, const Tried *tried) {
    double stretch = tried->result.run ? tried->step_s / tried->candidate->guess_s : 10;
    state->search->ran += tried->result.run != NULL;
    state->search->work += tried->work;
    if (tried->candidate->shrink == 1 && tried->candidate->few_micro_batches[0] == 0)
        state->trust = fmin(state->trust, tried->step_s / tried->candidate->bound_s);
    for (size_t i = 0; i < state->count; i++) {
        Prospect *prospect = &state->prospects[i];
        double apart = distance(prospect, &state->prospects[tried->candidate - state->candidates]);
        prospect->crowding = 0;
        if (prospect->stretch == 0 || apart < prospect->distance ||
            (apart == prospect->distance && stretch < prospect->stretch)) {
            prospect->distance = apart;
            prospect->stretch = stretch;
        }
    }
}

/* A layout that would take all the work allowed must promise a gain of 5%. */
static State start(Arena *arena, const Candidates *candidates, double work, Search *search) {
    size_t count = candidates->fitting.count;
    *search = (Search){0};
    Prospect *prospects = ARENA_ARRAY(arena, Prospect, count);
    for (size_t i = 0; i < count; i++)
        prospects[i] = prospect_of(&candidates->fitting.items[i]);
    return (State){candidates->fitting.items,
                   prospects,
                   count,
                   .thrift = work > 0 ? 0.05 / work : 0,
                   .trust = 1,
                   .search = search};
}

Shortlist search_shortlist(Arena *arena, const Candidates *candidates, size_t count) {
    static const double quick_work = 30000;
    Search search;
    State state = start(arena, candidates, quick_work, &search);
    Shortlist picks = {0};
    for (const Candidate *next; picks.count < count && (next = take_next(&state, 1, INFINITY));)
        *LIST_PUSH(arena, &picks) = next;
    return picks;
}

static const Candidate *take_affordable(State *state, Effort effort) {
    if (state->search->tried.count >= effort.simulations ||
        (effort.work > 0 && state->search->work > work_per_transfer * effort.work))
        return NULL;
    if (effort.work == 0 || state->work < effort.work)
        return take_next(state, effort.leaders, INFINITY);
    return state->cheap_taken++ < CHEAP_SIMULATIONS
               ? take_next(state, effort.leaders, cheap_share * effort.work)
               : NULL;
}

/* Starting a wave costs more than a few small cases do, so the waves of a long search of those
 * grow. */
static size_t next_wave(const Search *search, Effort effort) {
    static const double small_work = 1e4, growth = 0.25;
    double tried = (double)search->tried.count;
    return (size_t)fmax((double)effort.wave,
                        search->work < small_work * tried ? growth * tried : 0);
}

bool search_layouts(const Problem *problem, const Candidates *candidates, Effort effort,
                    Search *out) {
    State state = start(problem->arena, candidates, effort.work, out);
    /* The first wave is the largest, as it surveys the space. */
    for (size_t wave = effort.wave * effort.leaders;; wave = next_wave(out, effort)) {
        size_t first = out->tried.count;
        for (const Candidate *next;
             out->tried.count < first + wave && (next = take_affordable(&state, effort));)
            if (!tried_prepare(problem, next, LIST_PUSH(problem->arena, &out->tried)))
                return false;
        if (out->tried.count == first)
            break;
        if (!tried_run(problem, out->tried.items + first, out->tried.count - first))
            return false;
        for (size_t i = first; i < out->tried.count; i++)
            learn(&state, &out->tried.items[i]);
        qsort(out->tried.items, out->tried.count, sizeof(Tried), by_pace);
        if (pace(out->tried.items->candidate, out->tried.items->step_s) <= effort.enough_s)
            break;
    }
    for (size_t i = out->ran; i < out->tried.count; i++)
        if (out->tried.items[i].result.was_too_costly) {
            out->too_costly++;
            state.prospects[out->tried.items[i].candidate - state.candidates].taken = false;
        }
    for (size_t i = 0; i < state.count; i++)
        out->open += could_beat(&state, i, 0);
    return true;
}

/* Enough replicas stay for their traffic to be nearly all there, and to cross several nodes. */
static int most_shrink(const Problem *problem, const Candidate *candidate) {
    const Parallel *parallel = &candidate->parallel;
    for (int replicas = 8; replicas < candidate->layout.dp; replicas++) {
        int copies = replicas * parallel->cp, stage_ranks = copies * parallel->tp;
        if (candidate->layout.dp % replicas == 0 &&
            stage_ranks >= 4 * problem->platform.domain_gpus &&
            stage_ranks % (parallel->ep * candidate->layout.expert_tp) == 0 &&
            (parallel->shard_group == 0 || copies % parallel->shard_group == 0))
            return candidate->layout.dp / replicas;
    }
    return 1;
}

static bool is_costly_by_layers(const Problem *problem, const Candidate *candidate) {
    return candidate_work(problem, candidate) - candidate_transfers(candidate) > costly_work;
}

bool search_needs_screen(const Problem *problem, const Candidates *candidates) {
    if (problem->base.gpus > HUGE_JOB_GPUS) /* a few replicas say little of rings so long */
        return false;
    Shortlist sample = search_shortlist(problem->arena, candidates, SAMPLE);
    bool costly = problem->base.gpus > LARGE_JOB_GPUS;
    for (size_t i = 0; i < sample.count; i++) {
        Candidate shortened = *sample.items[i];
        candidate_cut_short(problem, &shortened);
        costly |=
            is_costly_by_layers(problem, sample.items[i]) && shortened.few_micro_batches[0] > 0;
    }
    return costly;
}

/* Whether its screened time is that of the whole layout, which it could also afford to simulate. */
static bool is_sure(const Problem *problem, const Tried *tried) {
    const Candidate *candidate = tried->candidate;
    const int *few = candidate->few_micro_batches;
    double growth = few[0] > 0 ? (double)candidate->layout.micro_batches / (few[0] + few[1]) : 1;
    return candidate->shrink == 1 && 1.1 * growth * tried->work < problem->most_case_work;
}

/* Marks the layouts that enough others are sure to beat, and counts the rest of those screened. */
static size_t mark_outrun(const Problem *problem, const Search *search, size_t leaders,
                          Candidate *all) {
    static const double short_steps_miss = 0.002; /* twice the most that was seen */
    double slowest_leader_s = INFINITY;
    size_t sure = 0, outrun = 0;
    for (const Tried *tried = search->tried.items; tried < search->tried.items + search->ran;
         tried++) {
        Candidate *candidate = &all[tried->candidate - all];
        double pace_s = pace(candidate, tried->step_s);
        double miss_s = candidate->few_micro_batches[0] > 0 ? short_steps_miss * pace_s : 0;
        candidate->is_outrun =
            candidate->shrink == 1 && !candidate->is_current && pace_s - miss_s > slowest_leader_s;
        outrun += candidate->is_outrun;
        if (is_sure(problem, tried) && ++sure == leaders)
            slowest_leader_s = pace_s + miss_s;
    }
    return sure >= leaders ? search->ran - outrun : SIZE_MAX;
}

bool search_screen(const Problem *problem, Candidates *candidates, Effort effort, Screening *out) {
    static const double unscreened_stretch = 10; /* puts them after all that were screened */
    Candidate *all = candidates->fitting.items;
    for (size_t i = 0; i < candidates->fitting.count; i++) {
        if (all[i].parallel.pp > 1 && problem->base.gpus > LARGE_JOB_GPUS)
            all[i].shrink = most_shrink(problem, &all[i]);
        if (candidate_work(problem, &all[i]) > costly_work)
            candidate_cut_short(problem, &all[i]);
    }
    Search search;
    if (!search_layouts(problem, candidates, effort, &search))
        return false;
    *out = (Screening){search.tried.count, mark_outrun(problem, &search, effort.leaders, all)};
    for (size_t i = 0; i < candidates->fitting.count; i++) {
        all[i].shrink = 1;
        all[i].few_micro_batches[0] = all[i].few_micro_batches[1] = 0;
        all[i].guess_s *= unscreened_stretch;
    }
    for (size_t i = 0; i < search.ran; i++)
        all[search.tried.items[i].candidate - all].guess_s = search.tried.items[i].step_s;
    return true;
}
