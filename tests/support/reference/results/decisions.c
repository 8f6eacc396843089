/* The results of `compare`, `stress`, `advise`, `plan` and `size`. */
#include "platforms/congestion.h"
#include "sim/graph/graph.h"
#include "tests/support/reference/results/keys.h"

static const Key varied[] = {
    {"key", TEXT, "platform, or a key of --vary"},
    {"label", TEXT, "Its short form, as in the cases' names"},
    {0},
};

static const Key tco_parts[] = {
    {"depreciation", NUMBER | OR_NULL, "The capital cost, spread evenly over its life"},
    {"interest", NUMBER | OR_NULL, "The cost of that capital"},
    {"electricity", NUMBER, "At the mean draw, with cooling"},
    {"space", NUMBER, "The data centre's rent"},
    {"support", NUMBER | OR_NULL, "Service and hands on site"},
    {0},
};

static const Key scattered_case[] = {
    {"over_packed", NUMBER | OR_NULL,
     "Its time for the same work over that when packed, in the first draw; null if it cannot run"},
    {"least_over_packed", NUMBER | OR_NULL, "The least of that in any draw"},
    {"most_over_packed", NUMBER | OR_NULL, "The most"},
    {"slowdown", NUMBER | OR_NULL, "Its time over that of the fastest scattered case"},
    {"cost_ratio", NUMBER | OR_NULL, "Its cost for the same work over the least, when scattered"},
    {0},
};

static const Key compared_case[] = {
    {"name", TEXT, "The settings that tell this case apart"},
    {"settings", MAP_OF | TEXT, "The value of each key that varies"},
    WITH(any_run_keys),
    SET("What was chosen for it: with --replan its layout, and any batch, spares or rate",
        OPTIONAL),
    {"layout_name", TEXT | OPTIONAL, "With --replan: that layout, in words"},
    {"open_layouts", WHOLE | OPTIONAL, "Layouts that were neither simulated nor ruled out"},
    {"fleets", WHOLE,
     "Copies of a serving fleet that fill the limit; else 1. Costs are of them all"},
    WITH(inventory_keys),
    {"paid_share", NUMBER, "One over the number of such jobs that what is installed holds"},
    {"useful_tokens_per_s", NUMBER | OR_NULL, "Tokens a second of all copies, times the goodput"},
    {"tco_usd_per_hour", NUMBER | OR_NULL, "The cost of owning that share for an hour"},
    {"tco_parts_usd_per_hour", OBJECT, "Its parts", tco_parts},
    {"tco_usd_per_million_tokens", NUMBER | OR_NULL, "That cost for a million useful tokens"},
    {"tco_usd_per_step", NUMBER | OR_NULL, "That cost for a useful step"},
    {"tco_usd_per_run", NUMBER | OR_NULL, "That cost for the workload's train_tokens"},
    {"cost_ratio", NUMBER | OR_NULL, "Its cost for the same work, over that of the best value"},
    BAND("cost_ratio_band", OPTIONAL,
         "Its band, from draws that the two share; prices count as exact"),
    {"best_value", TRUTH, "It does the work for least, among those that keep up with their load"},
    {"tied_in_cost", TRUTH, "It cannot be told from that case in cost"},
    {"tied_in_speed", TRUTH, "It cannot be told from the fastest case in speed"},
    {"scattered", OBJECT | OPTIONAL, "The same case on scattered nodes", scattered_case},
    {"usd_per_run", NUMBER | OR_NULL,
     "The rent, with the network's, for the workload's train_tokens"},
    {"gpu_usd_per_hour", NUMBER | OR_NULL,
     "The rent of the GPUs that it occupies; null when a device has none"},
    {"network_usd_per_hour", NUMBER, "The job's share of the network's price, over its life"},
    {"usd_per_hour", NUMBER | OR_NULL, "The sum of those two"},
    {"usd_per_token", NUMBER | OR_NULL, "US dollars for a useful token, for work that has tokens"},
    {"usd_per_step", NUMBER | OR_NULL, "US dollars for a useful step, for work that has steps"},
    {"slowdown", NUMBER | OR_NULL,
     "Time for the same work, over the fastest case's; null under overload"},
    {"within_tolerance", TRUTH, "It is within the tolerance of the fastest"},
    {"fastest", TRUTH, "It is the fastest"},
    {"cheapest", TRUTH, "Its usd_per_hour is the least among those within the tolerance"},
    BAND("band", OPTIONAL, "The band of the metric, unless --no-band"),
    BAND("slowdown_band", OPTIONAL, "The band of the slowdown, likewise"),
    {0},
};

static const Key no_difference[] = {
    {"key", TEXT, "The one key in which two cases differ"},
    {"case", TEXT, "The name of one"},
    {"same_as", TEXT, "The name of the other"},
    {"why", TEXT, "Why they are equally fast"},
    {0},
};

static const Key flip[] = {
    {"lever", TEXT, "What is moved",
     NAMES("gpu_price", "infiniband_price", "ethernet_price", "electricity", "space",
           "depreciation")},
    {"device", TEXT | OPTIONAL, "Whose price gpu_price is: the best value's"},
    {"now", NUMBER, "Its value; for a network, the price of a port"},
    {"unit", TEXT, "Its unit", NAMES("usd", "years")},
    {"factor", NUMBER | OR_NULL,
     "The multiple of it at which another case is the best value; null for none from 1/4 to 4"},
    {"winner", TEXT | OPTIONAL, "That case"},
    {0},
};

static const Key placement_flip[] = {
    {"faster_packed", TEXT, "The case that is faster when packed"},
    {"faster_scattered", TEXT, "The one that is faster in every scattered draw"},
    {0},
};

static const Key scattered[] = {
    {"draws", WHOLE, "Draws of the nodes, with seeds from --seed up"},
    {"fastest", TEXT, "The fastest case: the packed one, unless another leads in every draw"},
    {"best_value", TEXT | OR_NULL, "The one that does the work for least, likewise"},
    {"flips", LIST_OF | OBJECT, "Up to 32 pairs whose order changes", placement_flip},
    {0},
};

static const Key benchmark[] = {
    {"case", TEXT, "On which to run it"},
    {"test", TEXT, "What to run", NAMES("job", "all-reduce", "all-to-all")},
    {"gpus", WHOLE, "On how many GPUs; a collective's nodes are scattered over the fabric"},
    {"bytes", NUMBER | OPTIONAL, "A collective's size"},
    {"figure", TEXT, "What to read, which gives the unit"},
    {"expected", NUMBER, "Its simulated value"},
    BAND("band", OPTIONAL, "Its band"),
    {"break_even", NUMBER | OPTIONAL, "The value at which the best value costs what the next does"},
    {0},
};

const Key compare_result[] = {
    WITH(head_keys),
    ASSUMPTIONS,
    {"workload", TEXT, "The name of the workload compared"},
    {"metric", TEXT, "The key of a case that is compared",
     NAMES("step_time_s", "output_tokens_per_s", "e2e_s.mean")},
    {"tolerance", NUMBER, "How much slower a case may be and still be chosen, as a share"},
    {"network_years", NUMBER, "Years that the network's price is spread over"},
    {"varied", LIST_OF | OBJECT, "What tells the cases apart", varied},
    {"cases", LIST_OF | OBJECT, "Each case that runs, with all the keys of its run", compared_case},
    {"skipped", LIST_OF | OBJECT, "The cases that cannot run", skipped_keys},
    {"fastest", TEXT, "The name of the fastest case"},
    {"cheapest", TEXT, "The name of the cheapest case within the tolerance"},
    {"power_limit_w", NUMBER | OR_NULL, "That of --power"},
    {"budget_usd", NUMBER | OR_NULL, "That of --budget"},
    {"replanned", TRUTH, "Each case has its own best layout"},
    {"one_layout", TRUTH, "Unlike machines share one layout, so the verdict is only that layout's"},
    {"one_bill", TRUTH, "Every case runs on what costs the same, so the report is about speed"},
    {"cost_basis", TEXT, "Which cost the best value is by", NAMES("own", "rent")},
    {"best_value", TEXT | OR_NULL, "The name of the case that does the work for least"},
    {"runner_up", TEXT | OR_NULL, "The name of the next"},
    {"best_value_otherwise", TEXT | OPTIONAL, "The best value by the other of the two costs"},
    {"flips", LIST_OF | OBJECT, "How far each price is from changing the best value", flip},
    {"scattered", OBJECT | OPTIONAL, "Where fabrics differ and placement was left open", scattered},
    {"benchmarks", LIST_OF | OBJECT, "What to have measured on the leading cases", benchmark},
    {"terms", LIST_OF | OBJECT, "The prices and ratings of all the cases", term_keys},
    {"no_difference", LIST_OF | OBJECT, "Pairs of cases that are equally fast", no_difference},
    {0},
};

static const Key tolerated[] = {
    {"text", TEXT, "That setting in words; yes or no for a case with nothing to turn"},
    {"value", NUMBER | OR_NULL | OPTIONAL, "That setting; null when even the mildest is too much"},
    {"limit_found", TRUTH | OPTIONAL, "A harsher setting was tried, and was too much"},
    {0},
};

static const Key bad_day[] = {
    {"name", TEXT, "The kind of bad day"},
    {"slowdown", NUMBER, "The time of a step or a request, over that on a good day"},
    {"what", TEXT, "How bad it is, in words"},
    {"scenario", DOCUMENT, "The same, to give to --scenario", NAMES("../scenario")},
    {"step_time_s", NUMBER | OPTIONAL, "Seconds a step on that day"},
    {"cause", TEXT | OPTIONAL, "The cause that grew most", .names = cause_names},
    {"culprit", TEXT | OPTIONAL, "The rank or the link to blame"},
    {"tolerance", OBJECT, "The worst setting tried that adds at most allowed_loss", tolerated},
    {"source", TEXT, "Where its severity comes from"},
    {0},
};

static const Key transport_case[] = {
    {"name", TEXT, "The scenario as given, the same with other buffers, or a bad day"},
    {"time_s", MAP_OF | NUMBER, "Seconds of a step or a request under credits, dcqcn and nscc",
     .names = congestion_control_names},
    {"best", LIST_OF | TEXT, "Those within allowed_loss of the fastest",
     .names = congestion_control_names},
    {0},
};

static const Key transport_margin[] = {
    {"fastest", TEXT, "The fastest in the scenario as given", .names = congestion_control_names},
    {"next", TEXT, "The next fastest", .names = congestion_control_names},
    {"holds_at_incast_loss", NUMBER,
     "The highest incast_loss tried on the fastest alone that left it within allowed_loss of the "
     "next"},
    {"fails_at_incast_loss", NUMBER | OPTIONAL, "The lowest that did not"},
    {0},
};

static const Key transports[] = {
    {"cases", LIST_OF | OBJECT, "The scenario as given comes first", transport_case},
    {"margin", OBJECT | OPTIONAL, "When links are congested as given: how wrong the model may be",
     transport_margin},
    {0},
};

const Key stress_result[] = {
    WITH(head_keys),
    {"baseline", OBJECT, "The run on a good day, with failures", run_result},
    {"goodput", NUMBER, "The share of the wall clock that failures leave useful"},
    {"allowed_loss", NUMBER, "The time added that counts as tolerated, as a share"},
    {"cases", LIST_OF | OBJECT, "The bad days, the worst first", bad_day},
    {"transports", OBJECT | OPTIONAL,
     "For a job on several nodes: InfiniBand, RoCE and Ultra Ethernet compared", transports},
    {"skipped", LIST_OF | OBJECT, "The bad days that have no time", skipped_keys},
    {0},
};

static const Key either_memory[] = {EITHER(training_memory_keys), EITHER(serving_memory_keys), {0}};

static const Key advised_baseline[] = {
    {"step_time_s", NUMBER | OPTIONAL, "Seconds a step, as given"},
    {"breakdown_s", MAP_OF | NUMBER | OPTIONAL, "Those seconds by cause", .names = cause_names},
    {"tokens_per_s", NUMBER | OPTIONAL, "Training: tokens a second, as given"},
    {"output_tokens_per_s", NUMBER | OPTIONAL, "Serving: tokens generated a second, as given"},
    {"e2e_s", OBJECT | OR_NULL | OPTIONAL, "Serving: a request's time, as given", latency_keys},
    {"memory", OBJECT | OPTIONAL, "One GPU's memory, as given", either_memory},
    {0},
};

static const Key change[] = {
    {"name", TEXT, "The change, in words"},
    SET("The change", 0),
    {0},
};

static const Key gain[] = {
    WITH(change),
    {"speedup", NUMBER, "The throughput with it, over that without"},
    {0},
};

static const Key remedy[] = {
    WITH(gain),
    {"latency_speedup", NUMBER | OPTIONAL, "Serving: a request's time without it, over that with"},
    {"caveat", TEXT, "What else it changes or needs, in words"},
    {"has_caveat", TRUTH, "False when the caveat only says that there is none"},
    {"needs_hardware", TRUTH, "It is a purchase"},
    {"changes_results", TRUTH, "It changes convergence or accuracy"},
    {"acts_on_bottleneck", TRUTH, "It works on the bottleneck's cause"},
    {0},
};

static const Key failed_change[] = {
    WITH(change),
    {"reason", TEXT, "Why the job cannot run with it"},
    {0},
};

const Key advise_result[] = {
    WITH(head_keys),
    ASSUMPTIONS,
    {"kind", TEXT, "The kind of workload advised on"},
    {"bottleneck", TEXT, "The bottleneck of the job as given"},
    {"baseline", OBJECT, "The job as given", advised_baseline},
    {"remedies", LIST_OF | OBJECT, "The changes that raise throughput, the best first", remedy},
    {"latency_remedies", LIST_OF | OBJECT | OPTIONAL,
     "For a fleet that keeps up: those that only cut latency", remedy},
    {"together", OBJECT | OPTIONAL, "The best mix of settings that leave results alone", gain},
    {"would_not_help", LIST_OF | OBJECT, "The changes that gain too little, or lose", remedy},
    {"skipped", LIST_OF | OBJECT, "The changes that cannot run", failed_change},
    {0},
};

static const Key fleet_figures[] = {
    {"output_tokens_per_s", NUMBER | OPTIONAL, "Serving: tokens that it generates a second"},
    {"ttft_s", OBJECT | OR_NULL | OPTIONAL, "Serving: its time to the first token", latency_keys},
    {"itl_s", OBJECT | OR_NULL | OPTIONAL, "Serving: its time between tokens", latency_keys},
    WITH(judgement_keys),
    {0},
};

static const Key leader[] = {
    {"name", TEXT, "The layout, in words"},
    SET("The layout", 0),
    {"step_time_s", NUMBER | OR_NULL, "Seconds a step; for serving, mean seconds between tokens"},
    {"tokens_per_s", NUMBER | OPTIONAL, "Training: its tokens a second"},
    {"mfu", NUMBER | OPTIONAL, "Training: its MFU"},
    WITH(fleet_figures),
    {"capacity_requests_per_s", NUMBER | OPTIONAL, "Serving: the most that it serves a second"},
    {"peak_bytes", NUMBER, "The most that one of its GPUs holds"},
    {"headroom_bytes", NUMBER, "The memory that this leaves free"},
    BAND("band", 0, "The band of its step time; for serving, of its output tokens a second"),
    {"chance_beats_first", NUMBER | OPTIONAL, "The chance that it really beats the first"},
    {"tied", TRUTH, "It has at least a 10% chance of that"},
    {0},
};

static const Key training_search[] = {
    {"too_large", WHOLE, "Layouts that do not fit in memory"},
    {"fitting", WHOLE, "Layouts that do"},
    {"screened", WHOLE, "Layouts first tried with fewer replicas or micro-batches"},
    {"simulated", WHOLE, "Layouts simulated in full"},
    {"ruled_out", WHOLE, "Layouts whose lower bound, or whose screened time, is too slow"},
    {"open", WHOLE, "Layouts neither simulated nor ruled out"},
    {0},
};

static const Key current_layout[] = {
    {"name", TEXT, "The workload's own layout, in words"},
    {"step_time_s", NUMBER, "Its seconds a step"},
    {0},
};

static const Key training_plan[] = {
    {"kind", TEXT, "Layouts for training", NAMES("training")},
    {"global_batch", WHOLE, "Sequences in a step, in every layout"},
    {"search", OBJECT, "How far the search went", training_search},
    {"current", OBJECT | OPTIONAL, "The workload as given, if it runs", current_layout},
    {"skipped", LIST_OF | OBJECT, "Layouts that were tried and could not run", skipped_keys},
    {0},
};

static const Key serving_search[] = {
    {"simulated", WHOLE, "Configurations simulated"},
    {"within_targets", WHOLE, "Those that carry the load within its targets"},
    {0},
};

static const Key serving_plan[] = {
    {"kind", TEXT, "Layouts for serving", NAMES("serving")},
    {"search", OBJECT, "What the search tried", serving_search},
    WITH(demand_keys),
    {0},
};

const Key plan_result[] = {
    WITH(head_keys),
    ASSUMPTIONS,
    EITHER(training_plan),
    EITHER(serving_plan),
    {"gpus", WHOLE, "GPUs planned for"},
    {"model", TEXT, "The model planned for"},
    {"layouts", LIST_OF | OBJECT, "The leading layouts, the best first", leader},
    {"export_command", TEXT, "The shell line that writes the first layout's launch files"},
    {"tied_leaders", WHOLE, "Layouts that cannot be told from the first, with the first"},
    {"capacity_bytes", NUMBER, "The memory of one GPU"},
    {0},
};

static const Key server[] = {
    {"device", TEXT, "Its kind of GPU"},
    {"gpus", WHOLE, "GPUs in a server"},
    {"memory_bytes", NUMBER, "The memory of each"},
    {"dense_flops", NUMBER, "The peak of each, in FLOP/s without sparsity"},
    {0},
};

static const Key unoptimised_memory[] = {
    {"weights_bytes", NUMBER, "All the weights"},
    {"gradients_bytes", NUMBER, "All the gradients"},
    {"optimizer_bytes", NUMBER, "All the optimizer's state"},
    {"activations_bytes", NUMBER, "The activations of one sequence"},
    {"buffers_bytes", NUMBER, "Buffers and the runtime's own memory"},
    {"total_bytes", NUMBER, "The most that is held at once"},
    {0},
};

static const Key fleet[] = {
    {"gpus", WHOLE | OR_NULL, "The fewest GPUs; null when no number will do"},
    {"servers", WHOLE | OR_NULL, "The servers that hold them"},
    {"peak_bytes", NUMBER | OR_NULL, "The most that a GPU holds, or would at least need"},
    {"reason", TEXT | OPTIONAL, "Why no number will do, or why it was not timed"},
    {"layout", TEXT | OPTIONAL, "The layout on those GPUs, in words"},
    SET("The layout on those GPUs", OPTIONAL),
    {0},
};

static const Key training_fleet[] = {
    WITH(fleet),
    {"micro_batches", WHOLE | OR_NULL, "Micro-batches a step, for each replica"},
    {"micro_batch", WHOLE | OPTIONAL, "Sequences in each"},
    {"global_batch", WHOLE | OPTIONAL, "Sequences a step, which may be rounded to divide"},
    {"time_to_train_s", NUMBER | OR_NULL, "Seconds to train on the dataset"},
    {"energy_j", NUMBER | OR_NULL, "Joules that the GPUs use for it"},
    {"cost_usd", NUMBER | OR_NULL, "US dollars for it"},
    {"step_time_s", NUMBER | OPTIONAL, "Seconds a step on those GPUs"},
    {"mfu", NUMBER | OPTIONAL, "The MFU on those GPUs"},
    {0},
};

static const Key technique[] = {
    {"name", TEXT, "The technique"},
    {"meaning", TEXT, "What it does, in words"},
    {"is_mix", TRUTH, "It is the best mix of the others"},
    {"may_offload", TRUTH, "It may keep state in the hosts' memory"},
    {"needs_recompute", TRUTH | OPTIONAL, "It fits only with recomputation added"},
    {"servers_with_another_batch", WHOLE | OPTIONAL, "Fewer that a slightly larger batch fits on"},
    {"simulated_micro_batches", WHOLE | OPTIONAL,
     "When fewer than all: its times are extrapolated from so many"},
    WITH(training_fleet),
    {0},
};

static const Key deadline[] = {
    {"deadline_s", NUMBER, "Seconds allowed"},
    {"untried_from_servers", WHOLE | OPTIONAL, "The fewest that the limit on work left open"},
    WITH(training_fleet),
    {0},
};

static const Key training_size[] = {
    {"kind", TEXT, "Servers for training", NAMES("training")},
    {"workload", DOCUMENT, "The job, to which a row's set applies", NAMES("../training")},
    {"unoptimised_memory", OBJECT | OPTIONAL, "What one GPU would need alone", unoptimised_memory},
    {"techniques", LIST_OF | OBJECT, "Each way to make the job fit", technique},
    {"deadline", OBJECT | OPTIONAL, "With --deadline: the fewest servers that meet it", deadline},
    {0},
};

static const Key precision[] = {
    {"name", TEXT, "The precision of the weights"},
    {"weights_bytes", NUMBER, "All the weights, at this precision"},
    {"cache_bytes_per_token", NUMBER, "KV cache for one token"},
    {"cache_bytes_per_request", NUMBER, "KV cache for one request"},
    {"cache_bytes", NUMBER | OPTIONAL, "KV cache for the requests in flight, if that is given"},
    {"untried", LIST_OF | TEXT | OPTIONAL, "Layouts that the limit on work left open"},
    {"micro_batches", NOTHING, "Only training has them"},
    {"time_to_train_s", NOTHING, "Only training has one"},
    WITH(fleet),
    {"replicas", WHOLE | OPTIONAL, "Copies of the model on those GPUs"},
    WITH(fleet_figures),
    {"energy_j_per_token", NUMBER | OPTIONAL, "Joules for each output token on those GPUs"},
    {"usd_per_hour", NUMBER | OPTIONAL, "US dollars an hour for those GPUs"},
    {0},
};

static const Key serving_size[] = {
    {"kind", TEXT, "Servers for serving, with --inference", NAMES("serving")},
    {"workload", DOCUMENT, "The load, to which a row's set applies", NAMES("../serving")},
    WITH(demand_keys),
    {"techniques", LIST_OF | OBJECT, "Each precision", precision},
    {0},
};

const Key size_result[] = {
    WITH(head_keys),
    ASSUMPTIONS,
    {"model", TEXT, "The model sized for"},
    {"parameters", NUMBER, "Its parameters"},
    {"active_parameters", NUMBER, "Those that one token uses"},
    {"server", OBJECT, "The server that is counted", server},
    {"export_command", TEXT | OPTIONAL,
     "The shell line that writes the launch files of the fleet that the report leads with, if one "
     "fits"},
    EITHER(training_size),
    EITHER(serving_size),
    {0},
};
