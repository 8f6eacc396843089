/* The load that a benchmark states, as keys of a serving workload. */
#pragma once

#include "analysis/measurements/benchmarks/benchmark.h"

/* Gives the run its `requests`, and the settings that bring them about. `place` is for notes. */
bool benchmark_add_load(const Measurements *file, const Benchmark *benchmark, const char *place,
                        MeasuredRun *run, Error *err);

/* For a question that keeps the workload's requests: bad input when the run's were others. */
bool benchmark_check_requests(const Measurements *file, const MeasuredRun *run,
                              const Workload *workload, Error *err);

/* Those of a serving workload. One that replays a trace states no load. */
StatedRequests benchmark_requests_of(const Workload *workload);
