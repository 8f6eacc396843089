/* The 90% band of one figure for each of a list of cases, from a small design of extra simulations
 * (about eight a case). Cases share their draws, so errors common to two of them cancel. */
#pragma once

#include "analysis/band/quantiles.h"
#include "analysis/band/response.h"

typedef struct Bands Bands;

/* `results` are those that the cases themselves gave; a case that failed costs nothing here, and
 * has a band of NAN. */
bool bands_simulate(const Runner *runner, Arena *arena, const Case *cases,
                    const CaseResult *results, size_t count, const Metric *metric, Bands **out,
                    Error *err);

/* Its middle is the case's own result. */
Band bands_of_case(const Bands *bands, size_t index);
/* The band of case a's figure over case b's, and the probability that a's is the better one. */
Band bands_of_ratio(const Bands *bands, size_t a, size_t b);
double bands_chance_better(const Bands *bands, size_t a, size_t b);
