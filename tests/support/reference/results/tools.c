/* The results of `platform`, `calibrate`, `list` and `ui`, and the list of all results. */
#include "platforms/fabric.h"
#include "tests/support/reference/results/keys.h"

static const Key switches[] = {
    {"leaf", WHOLE, "Switches that NICs are cabled to"},
    {"spine", WHOLE, "Switches that join leaves"},
    {"core", WHOLE, "Switches that join spines"},
    {0},
};

static const Key capex[] = {
    {"servers_usd", NUMBER | OR_NULL, "The servers, with their GPUs"},
    {"network_usd", NUMBER, "Switches, transceivers and cables"},
    {"extras_usd", NUMBER | OR_NULL, "Storage, installation and licences"},
    {0},
};

static const Key power[] = {
    {"gpus", NUMBER, "The GPUs, at their limit or their cap"},
    {"servers", NUMBER, "The rest of the servers"},
    {"network", NUMBER, "Switches and transceivers"},
    {"facility", NUMBER, "At the meter: the sum of those three, times the PUE"},
    {0},
};

const Key term_keys[] = {
    {"key", TEXT, "The key that sets it"},
    {"what", TEXT, "What it is, in words"},
    {"value", NUMBER, "Its value"},
    {"unit", TEXT, "Its unit; empty for a ratio", NAMES("usd", "w", "share", "years", "")},
    {"assumed", TRUTH, "It is a default"},
    {"source", TEXT | OPTIONAL, "Where the default comes from"},
    {0},
};

const Key inventory_keys[] = {
    {"installed_gpus", WHOLE, "GPUs to buy: whole nodes and NVLink domains, with any spares"},
    {"racks", WHOLE, "Racks that their servers fill"},
    {"capex_usd", NUMBER | OR_NULL, "The capital cost; null when a device has no price"},
    {"capex", OBJECT, "Its parts, in US dollars", capex},
    {"power_w", OBJECT, "The power to provide for, in watts", power},
    {"switches", OBJECT, "The network's switches", switches},
    {"bought_leaves", WHOLE, "Leaves that are paid for: fewer, where rails share a switch"},
    {"cables", WHOLE, "Cables outside the nodes"},
    {"transceivers", WHOLE, "Two for each cable"},
    {"network_cost_usd", NUMBER, "The network's price, in US dollars"},
    {0},
};

static const Key bill_row[] = {
    {"item", TEXT, "What is bought"},
    {"count", NUMBER, "How many"},
    {"unit_usd", NUMBER, "US dollars for each"},
    {"usd", NUMBER, "US dollars for all"},
    {0},
};

static const Key cabled_tier[] = {
    {"tier", TEXT, "The level that the cables lead up to", .names = tier_names},
    {"cables", WHOLE, "Cables in this tier"},
    {"bytes_per_s", NUMBER, "Their rate together, each way"},
    {0},
};

static const Key node[] = {
    {"devices", LIST_OF | TEXT, "Its kinds of GPU"},
    {"gpus", WHOLE, "GPUs in a node"},
    {"scale_up", TEXT, "What joins its GPUs"},
    {"scale_up_bytes_per_s", NUMBER, "The rate of that for one GPU, each way"},
    {"domain_gpus", WHOLE, "GPUs that it joins, which may be of several nodes"},
    {"nics", WHOLE, "NICs in a node"},
    {"nic_bytes_per_s", NUMBER, "The rate of one NIC, each way"},
    {0},
};

const Key platform_result[] = {
    WITH(head_keys),
    ASSUMPTIONS,
    {"platform", TEXT, "The name of the platform described"},
    {"gpus", WHOLE, "GPUs that it was built for"},
    {"nodes", WHOLE, "Its nodes"},
    WITH(inventory_keys),
    {"bisection_bytes_per_s", NUMBER, "The rate at which half of the GPUs reach the other half"},
    {"bill", LIST_OF | OBJECT, "The parts of the network's price", bill_row},
    {"terms", LIST_OF | OBJECT, "The prices and ratings that were used", term_keys},
    {"tiers", LIST_OF | OBJECT, "The cables outside the nodes, by tier", cabled_tier},
    {"node", OBJECT, "One node", node},
    {"topology", TEXT, "The network's shape, or the format of its file"},
    {"transport", TEXT, "What carries data between nodes"},
    {"routing", TEXT, "How flows choose among paths"},
    {"switch_ports", WHOLE | OR_NULL, "Ports of a switch, where that is known"},
    {0},
};

static const Key parameter[] = {
    {"name", TEXT, "Its key under tuning"},
    {"before", NUMBER, "Its value before the fit, as a multiple of the preset"},
    {"after", NUMBER, "Its fitted value, likewise"},
    {"low", NUMBER, "The low end of its 90% range, widened to hold every rival"},
    {"high", NUMBER, "The high end, likewise"},
    {"spread_left", NUMBER, "The share of its prior spread that the data leave"},
    {"determined", TRUTH, "The data pin it"},
    {"measurement", TEXT | OPTIONAL, "If they do not: the cheapest measurement that would"},
    {0},
};

static const Key rival[] = {
    {"name", TEXT, "The parameter that it blames"},
    {"value", NUMBER, "That parameter's value in it, as a multiple of the preset"},
    {"instead_of", TEXT, "The parameter that the saved calibration blames"},
    {"measurement", TEXT, "The cheapest measurement that would tell the two apart"},
    {0},
};

static const Key residual[] = {
    {"file", TEXT, "The file that has the measurement"},
    {"name", TEXT, "What was measured, for people"},
    {"figure", TEXT, "Its key in the result of run, which gives the unit"},
    {"gpus", WHOLE, "GPUs of the measured run"},
    {"measured", NUMBER, "The measured value"},
    {"before", NUMBER, "The simulated value before the fit"},
    {"after", NUMBER, "The simulated value after it"},
    {"error_before", NUMBER, "Simulated over measured, less 1, before the fit"},
    {"error_after", NUMBER, "The same after it"},
    {0},
};

static const Key median_error[] = {
    {"before", NUMBER, "Before the fit"},
    {"after", NUMBER, "After the fit"},
    {0},
};

static const Key operator_class[] = {
    {"name", TEXT, "The class",
     NAMES("products", "attention", "pointwise", "optimizer", "launches")},
    {"recorded_s", NUMBER, "Its time on the mean recorded rank, less what overlap added"},
    {"before_s", NUMBER, "The workload's time for it, before calibration"},
    {"after_s", NUMBER, "The same once matched, before the fit to step times"},
    {0},
};

static const Key matched_trace[] = {
    {"path", TEXT, "The trace"},
    {"matched_share", NUMBER, "The share of its kernel time that matched the workload's operators"},
    {"unknown_s", NUMBER,
     "Seconds, on the mean recorded rank, of kernels whose names tell no class"},
    {"classes", LIST_OF | OBJECT, "Each class of operator, and the host's launches",
     operator_class},
    {"overlap_slowdown", NUMBER | OPTIONAL,
     "How much longer kernels took beside a collective, if the trace shows it"},
    {"step_overhead_s", NUMBER | OPTIONAL,
     "The GPU's idle time in a step, beyond what launches explain"},
    {0},
};

const Key calibrate_result[] = {
    WITH(head_keys),
    ASSUMPTIONS,
    {"parameters", LIST_OF | OBJECT, "Each parameter that is fitted", parameter},
    {"undetermined", LIST_OF | TEXT, "The names of those that the data do not pin"},
    {"rivals", LIST_OF | OBJECT, "Other causes that the data do not rule out, likeliest first",
     rival},
    {"trace", OBJECT | OPTIONAL, "With a trace and a training workload: how the two matched",
     matched_trace},
    {"implied_workload", OBJECT | OPTIONAL, "The workload that a trace's shapes imply"},
    {"residuals", LIST_OF | OBJECT, "Each measurement beside its simulation", residual},
    {"median_error", OBJECT, "The median absolute error, as a share", median_error},
    {"calibration", DOCUMENT, "What was written", NAMES("../calibration")},
    {"out", TEXT, "The file that it was written to"},
    {0},
};

static const Key preset[] = {
    {"name", TEXT, "What to give in place of a file"},
    {"description", TEXT, "What it is"},
    {0},
};

const Key list_result[] = {
    WITH(head_keys),
    {"workloads", LIST_OF | OBJECT | OPTIONAL, "The built-in workloads", preset},
    {"models", LIST_OF | OBJECT | OPTIONAL, "The built-in models", preset},
    {"platforms", LIST_OF | OBJECT | OPTIONAL, "The built-in platforms", preset},
    {"devices", LIST_OF | OBJECT | OPTIONAL, "The built-in devices", preset},
    {"software", LIST_OF | OBJECT | OPTIONAL, "The built-in software profiles", preset},
    {0},
};

const Key ui_result[] = {WITH(head_keys), {"url", TEXT, "Where the form is served"}, {0}};

const Key result_schemas[] = {
    {"run", OBJECT, "One configuration; kind tells which keys it has", run_result},
    {"replay", OBJECT, "A replayed trace", replay_result},
    {"collective", OBJECT, "One collective at each size", collective_result},
    {"export", OBJECT, "What was exported", export_result},
    {"scale", OBJECT, "Bands over GPU counts or loads, with the knee", scale_result},
    {"compare", OBJECT, "Cases side by side, with their costs", compare_result},
    {"stress", OBJECT, "The job on bad days", stress_result},
    {"advise", OBJECT, "Remedies, each simulated", advise_result},
    {"plan", OBJECT, "The best layouts", plan_result},
    {"size", OBJECT, "The fewest servers", size_result},
    {"platform", OBJECT, "A cluster's nodes, network and price", platform_result},
    {"calibrate", OBJECT, "A fit to measurements", calibrate_result},
    {"list", OBJECT, "The presets, of one kind or of all", list_result},
    {"ui", OBJECT, "Printed once the form is being served", ui_result},
    {"show", DOCUMENT, "A preset, as an input file",
     NAMES("../training", "../serving", "../model", "../platform", "../device",
           "../training-software", "../serving-software")},
    {"import", DOCUMENT, "A workload, as an input file",
     NAMES("../training", "../serving", "../tasks")},
    {"merge", DOCUMENT, "The result of the command that the shards ran",
     NAMES("scale", "compare", "stress", "plan")},
    {"shard", OBJECT, "What a sweep prints with --shard, for merge to read", shard_result},
    {"error", OBJECT, "What --json prints with any exit status but 0", error_result},
    {0},
};
