#include "run/doubt.h"

static const Field doubt_fields[] = {
    {FIELD(Doubt, bandwidth_spread, NUMBER), .fallback = "0.2", .min = 0.001, .max = 2,
     .help = "spread of the network bandwidth that a job reaches (from the errors on published "
             "collectives)"},
    {FIELD(Doubt, latency_spread, NUMBER), .fallback = "0.35", .min = 0.001, .max = 3,
     .help = "spread of the latency of a network hop (from the errors on published collectives)"},
    {FIELD(Doubt, hop_delay_spread, NUMBER), .fallback = "0.8", .min = 0.001, .max = 3,
     .help = "spread of the platform's hop_delay between machines (from the machines with "
             "published runs)"},
    {FIELD(Doubt, quiet_spread, NUMBER), .fallback = "1.6", .min = 0.001, .max = 4,
     .help = "the same below the default, on a machine that was not measured (fitted)"},
    {FIELD(Doubt, network_drift, NUMBER), .fallback = "0.28", .min = 0, .max = 1,
     .help = "share of the spreads of bandwidth and hop_delay that each doubling of the nodes "
             "draws afresh (fitted)"},
    {FIELD(Doubt, job_share, NUMBER), .fallback = "0.26", .min = 0, .max = 1,
     .help = "share of the network's three spreads that stays when the machine was measured with "
             "another job, or its hop_delay is stated (fitted)"},
    {FIELD(Doubt, slow_gpu_tail, NUMBER), .fallback = "0.005", .min = 0, .max = 0.1,
     .help =
         "mean of a GPU's lasting slowdown, taken as exponential: the slowest of N GPUs is about "
         "ln N times this (fitted)"},
    {FIELD(Doubt, jitter, NUMBER), .fallback = "0.01", .min = 0, .max = 0.2,
     .help = "typical jitter of a pass, when the scenario has none (a guess)"},
    {FIELD(Doubt, fragmented_chance, NUMBER), .fallback = "0.3", .min = 0, .max = 1,
     .help = "chance of a fragmented allocation, when the scenario names no placement (a guess)"},
    {FIELD(Doubt, level_error, NUMBER), .fallback = "0.07", .min = 0.001, .max = 1,
     .help = "error in step time that is common to all counts (fitted)"},
    {FIELD(Doubt, overhead_spread, NUMBER), .fallback = "0.3", .min = 0, .max = 2,
     .help = "spread of the time that a step pays once: gradient exchange, optimizer and host "
             "(fitted)"},
    {FIELD(Doubt, doubling_error, NUMBER), .fallback = "0.0098", .min = 0, .max = 0.5,
     .help = "error that each doubling of the GPUs adds (fitted)"},
    {FIELD(Doubt, run_noise, NUMBER), .fallback = "0.0042", .min = 0, .max = 0.5,
     .help = "difference between allocations of one size (fitted)"},
    {FIELD(Doubt, error_spread, NUMBER), .fallback = "0.5", .min = 0, .max = 2,
     .help = "spread, between clusters, of the size of slow_gpu_tail, level_error, doubling_error "
             "and run_noise (fitted)"},
};

const Schema doubt_schema = SCHEMA("band", Doubt, doubt_fields);
