/* A layout as a simulated case. A step's time grows in a line with its micro-batches, so a step
 * that is costly to simulate can be told from two that have few. */
#pragma once

#include "analysis/plan/space.h"

/* Past so many, even a job whose ranks all run as one takes a good part of a second to simulate. */
enum { HUGE_JOB_GPUS = 1 << 16 };

typedef struct {
    const Candidate *candidate;
    cJSON *set;
    /* For a candidate that is cut short, these are of the longer of its two runs. */
    Case c;
    CaseResult result;
    double work; /* that it took to simulate */
    /* Of the candidate as it is. The times are INFINITY when it could not run. */
    double step_s, mfu;
    double train_s, train_energy_j, train_usd;
} Tried;

/* Roughly the transfers between stages that its simulation makes. Without a pipeline, the simulator
 * runs all ranks as one. */
double candidate_transfers(const Candidate *candidate);
/* Those, and what traffic between nodes adds in every layer: a guess at its Work. */
double candidate_work(const Problem *problem, const Candidate *candidate);
/* Has it simulated with few micro-batches, if that at least halves the work. */
void candidate_cut_short(const Problem *problem, Candidate *candidate);

/* The candidate as a case that is yet to run. */
bool tried_prepare(const Problem *problem, const Candidate *candidate, Tried *out);
/* Simulates them as one batch, and repeats only once. */
bool tried_run(const Problem *problem, Tried *tried, size_t count);
