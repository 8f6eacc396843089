#include "analysis/band/doubt.h"

#define RANGE(member, value, least, most, text)                                                    \
    {                                                                                              \
        .key = #member, .kind = FIELD_NUMBER, .offset = offsetof(Doubt, member),                   \
        .fallback = (value), .min = (least), .max = (most), .help = (text)                         \
    }

static const Field doubt_fields[] = {
    RANGE(bandwidth_spread, "0.3", 0.001, 2,
          "spread of the network bandwidth reached on two nodes, on the slow side (fitted)"),
    RANGE(bandwidth_decay, "0.04", 0, 1,
          "typical share of that bandwidth lost with each doubling of the nodes (fitted)"),
    RANGE(bandwidth_walk, "0.1", 0, 1, "spread that each doubling adds to it (assumed)"),
    RANGE(tier_spread, "0.15", 0, 2,
          "spread that each further tier of switches adds to it (assumed)"),
    RANGE(latency_median, "1.5", 0.1, 100,
          "latency of a network hop in a busy job, over that in a benchmark (fitted)"),
    RANGE(latency_spread, "0.8", 0.001, 3, "spread of that latency, on the slow side (fitted)"),
    RANGE(slow_gpu_tail, "0.007", 0, 0.1,
          "mean of a GPU's lasting slowdown, taken as exponential: the slowest of N GPUs is about "
          "ln N times this (fitted)"),
    RANGE(jitter, "0.01", 0, 0.2, "typical jitter of a pass, when the scenario has none (assumed)"),
    RANGE(fragmented_chance, "0.3", 0, 1,
          "chance of a fragmented allocation, when the scenario names no placement (assumed)"),
    RANGE(level_error, "0.08", 0.001, 1,
          "error in step time that is common to all counts (fitted)"),
    RANGE(overhead_error, "0.2", 0, 2,
          "relative error of the time that is not compute, and of its growth (fitted)"),
    RANGE(doubling_error, "0.005", 0, 0.5, "error that each doubling of the GPUs adds (fitted)"),
    RANGE(tier_error, "0.005", 0, 0.5,
          "error added by the second node and by each further tier of switches (assumed)"),
    RANGE(run_noise, "0.003", 0, 0.5, "difference between allocations of one size (assumed)"),
    RANGE(error_spread, "0.7", 0, 2,
          "spread, between clusters, of the size of the last three and of slow_gpu_tail (assumed)"),
};

const Schema doubt_schema = SCHEMA("band", Doubt, doubt_fields);
