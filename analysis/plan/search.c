/* Branch and bound, in waves. Bounds alone decide what may be dropped. The order comes from a
 * guess: a layout's bound, stretched as much as that of the most similar layout simulated so far,
 * less an allowance that grows with the difference, so that unexplored families get their turn. */
#include "analysis/plan/search.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/changes.h"

static const double allowance_per_step = 0.025;

typedef struct {
    bool taken;
    double distance; /* to the nearest layout that has run */
    double stretch;  /* that one's step time over its bound */
    double crowding; /* from similar layouts in the wave being chosen */
} Prospect;

static double doublings(int a, int b) {
    return fabs(log2((double)a / b));
}

static double distance(const Candidate *a, const Candidate *b) {
    static const double zero_places[] = {0, 1, 2.5, 4};
    const Parallel *p = &a->parallel, *q = &b->parallel;
    return 1.5 * (doublings(p->tp, q->tp) + doublings(p->cp, q->cp) + doublings(p->ep, q->ep)) +
           doublings(p->pp, q->pp) + doublings(a->micro_batch, b->micro_batch) +
           0.5 * doublings(p->vpp, q->vpp) + fabs(zero_places[p->zero] - zero_places[q->zero]) +
           2 * (p->shard_group != q->shard_group) + 0.5 * (a->recompute != b->recompute) +
           2 * (a->offload != b->offload);
}

bool tried_prepare(Arena *arena, const Problem *problem, const Candidate *candidate, Tried *out,
                   Error *err) {
    *out = (Tried){.candidate = candidate, .set = candidate_set(arena, problem, candidate)};
    if (!case_with(arena, &problem->base, out->set, &out->c, err))
        return false;
    out->c.gpus = candidate->layout.gpus;
    out->c.skip_blame = true;
    return true;
}

bool tried_run(const Runner *runner, Arena *arena, Tried *tried, size_t count, Error *err) {
    Case *cases = ARENA_ARRAY(arena, Case, count);
    CaseResult *results = ARENA_ARRAY(arena, CaseResult, count);
    for (size_t i = 0; i < count; i++)
        cases[i] = tried[i].c;
    if (!runner_run(runner, arena, cases, count, results, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        tried[i].result = results[i];
        tried[i].step_s = results[i].json ? json_number(results[i].json, "step_time_s") : INFINITY;
    }
    return true;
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
    double
        trust; /* below 1 once a simulation has beaten its bound, as under a slow custom device */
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
static const Candidate *take_next(State *state, size_t leaders) {
    const Candidate *best = NULL;
    double best_guess = INFINITY;
    for (size_t i = 0; i < state->count; i++) {
        const Prospect *prospect = &state->prospects[i];
        double stretch = prospect->stretch * exp(-allowance_per_step * prospect->distance);
        double guess = pace(&state->candidates[i], state->candidates[i].bound_s) *
                       fmax(stretch, 1) * (1 + prospect->crowding);
        if (state->candidates[i].is_current)
            guess = 0;
        if (guess < best_guess && could_beat(state, i, leaders - 1)) {
            best = &state->candidates[i];
            best_guess = guess;
        }
    }
    if (!best)
        return NULL;
    state->prospects[best - state->candidates].taken = true;
    for (size_t i = 0; i < state->count; i++)
        state->prospects[i].crowding +=
            allowance_per_step / fmax(distance(&state->candidates[i], best), 0.5);
    return best;
}

static void learn(State *state, const Tried *tried) {
    double stretch = tried->result.json ? tried->step_s / tried->candidate->bound_s : 10;
    state->search->ran += tried->result.json != NULL;
    state->trust = fmin(state->trust, stretch);
    for (size_t i = 0; i < state->count; i++) {
        Prospect *prospect = &state->prospects[i];
        double apart = distance(&state->candidates[i], tried->candidate);
        prospect->crowding = 0;
        if (prospect->stretch == 0 || apart < prospect->distance ||
            (apart == prospect->distance && stretch < prospect->stretch)) {
            prospect->distance = apart;
            prospect->stretch = stretch;
        }
    }
}

static State start(Arena *arena, const Candidates *candidates, Search *search) {
    size_t count = candidates->fitting.count;
    *search = (Search){0};
    return (State){candidates->fitting.items, ARENA_ARRAY(arena, Prospect, count), count, 1,
                   search};
}

Shortlist search_shortlist(Arena *arena, const Candidates *candidates, size_t count) {
    Search search;
    State state = start(arena, candidates, &search);
    Shortlist picks = {0};
    for (const Candidate *next; picks.count < count && (next = take_next(&state, 1));)
        *LIST_PUSH(arena, &picks) = next;
    return picks;
}

bool search_layouts(const Runner *runner, Arena *arena, const Problem *problem,
                    const Candidates *candidates, Effort effort, Search *out, Error *err) {
    State state = start(arena, candidates, out);
    while (out->tried.count < effort.simulations) {
        Tried *wave = ARENA_ARRAY(arena, Tried, effort.wave);
        size_t size = 0;
        for (const Candidate *next; size < effort.wave &&
                                    out->tried.count + size < effort.simulations &&
                                    (next = take_next(&state, effort.leaders));)
            if (!tried_prepare(arena, problem, next, &wave[size++], err))
                return false;
        if (size == 0)
            break;
        if (!tried_run(runner, arena, wave, size, err))
            return false;
        for (size_t i = 0; i < size; i++) {
            *LIST_PUSH(arena, &out->tried) = wave[i];
            learn(&state, &wave[i]);
        }
        qsort(out->tried.items, out->tried.count, sizeof(Tried), by_pace);
    }
    for (size_t i = 0; i < state.count; i++)
        out->open += could_beat(&state, i, 0);
    return true;
}
