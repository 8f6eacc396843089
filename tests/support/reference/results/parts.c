#include "platforms/fabric.h"
#include "sim/graph/graph.h"
#include "sim/outcome.h"
#include "tests/support/reference/results/keys.h"

const Key format_keys[] = {{"format", WHOLE, "The version of this layout: 1"}, {0}};

const Key head_keys[] = {
    WITH(format_keys),
    {"warnings", LIST_OF | TEXT, "What to know before relying on the result, in words"},
    {0},
};

const Key band_keys[] = {
    {"low", NUMBER, "The 5th percentile"},
    {"mid", NUMBER, "The estimate"},
    {"high", NUMBER, "The 95th percentile"},
    {0},
};

const Key latency_keys[] = {
    {"mean", NUMBER, "The mean, in seconds"},
    {"p50", NUMBER, "The median, in seconds"},
    {"p90", NUMBER, "The 90th percentile, in seconds"},
    {"p99", NUMBER, "The 99th percentile, in seconds"},
    {0},
};

static const Key load[] = {
    {"rate_per_s", NUMBER, "Requests that arrive each second; 0 when they come in another way"},
    {"concurrency", WHOLE, "Clients that each wait for an answer; 0 when there are none"},
    {"input_tokens", NUMBER, "The mean length of a prompt"},
    {"output_tokens", NUMBER, "The mean length of an answer"},
    {0},
};

static const Key targets[] = {
    {"ttft_s", NUMBER | OPTIONAL, "The most seconds to the first token"},
    {"itl_s", NUMBER | OPTIONAL, "The most seconds between tokens, as a request's mean"},
    {"e2e_s", NUMBER | OPTIONAL, "The most seconds to the last token"},
    {"share", NUMBER, "The share of requests that must meet them"},
    {0},
};

const Key demand_keys[] = {
    {"load", OBJECT | OPTIONAL, "Serving: the load, as the workload gives it", load},
    {"targets", OBJECT | OPTIONAL, "Serving: the latency targets, if there are any", targets},
    {0},
};

static const Key judged[] = {
    {"ttft_s", NUMBER, "Seconds to the first token"},
    {"itl_s", NUMBER, "Seconds between tokens, as a request's mean"},
    {"e2e_s", NUMBER, "Seconds to the last token"},
    {0},
};

const Key judgement_keys[] = {
    {"judged", OBJECT | OPTIONAL,
     "With targets, unless overloaded: what targets.share of the served requests stay within",
     judged},
    {"within_targets", NUMBER | OPTIONAL, "With targets: the share of requests that meet them"},
    {0},
};

const Key skipped_keys[] = {
    {"name", TEXT, "The case that has no result"},
    {"reason", TEXT, "Why it has none"},
    {0},
};

const Key step_keys[] = {
    {"step_time_s", NUMBER, "Seconds from the first task's start to the last one's end"},
    {"breakdown_s", MAP_OF | NUMBER, "Seconds by cause, which sum to the step",
     .names = cause_names},
    {"bottleneck", TEXT, "The largest cause but compute, or compute when no other reaches 5%",
     .names = cause_names},
    {0},
};

static const Key tier[] = {
    {"tier", TEXT, "The level of the fabric", .names = tier_names},
    {"bytes", NUMBER, "Bytes carried, summed over its links"},
    {"links", WHOLE, "Links that carried anything, counting each direction"},
    {"mean_share", NUMBER, "Their mean load, as a share of their capacity"},
    {"peak_share", NUMBER, "The highest load that any of them reached, as a share"},
    {0},
};

static const Key link_end[] = {
    {"name", TEXT, "A device or a switch, or a set of switches such as \"spines\""},
    {"kind", TEXT, "What it is; inside is an NVSwitch, a PCIe switch or a CPU",
     .names = vertex_kind_names},
    {0},
};

static const Key link[] = {
    {"name", TEXT, "One direction of a cable, or of all that adaptive routing spreads over"},
    {"from", OBJECT | OPTIONAL, "Where it starts; not for a SimGrid file with its own routes",
     link_end},
    {"to", OBJECT | OPTIONAL, "Where it ends, likewise", link_end},
    {"tier", TEXT, "Its level in the fabric", .names = tier_names},
    {"bytes", NUMBER, "Bytes that it carried"},
    {"bytes_per_s", NUMBER, "Its capacity for payload, in bytes a second"},
    {"mean_share", NUMBER, "Its mean load, as a share of that capacity"},
    {"peak_share", NUMBER, "Its load at its busiest moment, as a share"},
    {"saturated_s", NUMBER, "Seconds for which it was full"},
    {"traffic", LIST_OF | TEXT, "The causes whose traffic crossed it, and other_traffic"},
    {"load", LIST_OF | NUMBER | OPTIONAL,
     "Its mean load in 20 slices of the time, unless it changed too often to keep"},
    {0},
};

static const Key paused_link[] = {
    {"name", TEXT, "One direction of a cable, or of a bundle of them"},
    {"from", OBJECT | OPTIONAL, "Where it starts", link_end},
    {"to", OBJECT | OPTIONAL, "Where it ends", link_end},
    {0},
};

static const Key congested_link[] = {
    WITH(paused_link),
    {"tier", TEXT, "Its level in the fabric", .names = tier_names},
    {"lost_s", MAP_OF | NUMBER,
     "Seconds that it cost the transfers of the worst-hit group, hidden by compute or not",
     .names = delay_names},
    {"caused_by", LIST_OF | TEXT, "The job's own traffic that crowded it", .names = cause_names},
    {"neighbour", TEXT | OPTIONAL, "The other job or burst that crowded it most"},
    {"suffered", LIST_OF | TEXT, "The job's traffic that it held back, there or upstream",
     .names = cause_names},
    {"paused", LIST_OF | OBJECT, "The first few links upstream on which its pauses held the job",
     paused_link},
    {0},
};

static const Key congestion[] = {
    {"control", TEXT, "The congestion control that was simulated",
     .names = congestion_control_names},
    {"lost_s", MAP_OF | NUMBER | OPTIONAL,
     "Not for serving: the step's contention, split by how transfers lost their time",
     .names = delay_names},
    {"link_count", WHOLE,
     "Links that held the job's transfers back for over 0.1% of the time; 0 when nothing was "
     "congested"},
    {"links", LIST_OF | OBJECT, "The worst few of them, the worst first", congested_link},
    {0},
};

const Key network_keys[] = {
    {"tiers", LIST_OF | OBJECT, "Each tier that carried anything", tier},
    {"links", LIST_OF | OBJECT, "The few busiest links of each tier, the busiest first", link},
    {"congestion", OBJECT, "Where traffic was held back, by whom, and how", congestion},
    {"guilty_link", TEXT | OPTIONAL,
     "When contention costs over 0.1%: the faulty link to blame, or else the most congested"},
    {"faulty_link_count", WHOLE | OPTIONAL, "Cables that the scenario harmed"},
    {"faulty_links", LIST_OF | TEXT | OPTIONAL, "The names of the first few"},
    {0},
};

static const Key slow_rank[] = {
    {"rank", WHOLE, "The slow rank"},
    {"node", TEXT | OPTIONAL, "Its node, when there is a platform"},
    {"slowdown", NUMBER, "Its compute time and pauses, as a multiple of a nominal GPU's"},
    {0},
};

static const Key stragglers[] = {
    {"slowest", LIST_OF | OBJECT, "The few slowest ranks; jitter alone names none", slow_rank},
    {"waiting_ranks", WHOLE, "Ranks that wait for the slowest"},
    {"mean_wait_s", NUMBER, "Seconds that such a rank waits, on average"},
    {0},
};

static const Key origin[] = {
    {"cause", TEXT, "The cause of breakdown_s that it adds to", .names = cause_names},
    {"origin", TEXT, "The key of the input that brings it"},
    {"what", TEXT, "What it is, in words"},
    {0},
};

static const Key lost_share[] = {
    {"checkpoints", NUMBER, "To writing checkpoints"},
    {"lost_work", NUMBER, "To work done again after a failure"},
    {"restarts", NUMBER, "To restarting"},
    {"waiting_for_spares", NUMBER, "To waiting for a repair, with no spare node"},
    {0},
};

static const Key failures[] = {
    {"duration_s", NUMBER, "The length of the run that failures are drawn for, in seconds"},
    {"per_thousand_node_days", NUMBER, "The rate at which its nodes fail"},
    {"per_thousand_domain_days", NUMBER, "The rate at which whole NVLink domains fail"},
    {"domains", WHOLE | OPTIONAL, "Where NVLink joins several nodes: the domains that it runs on"},
    {"free_nodes", WHOLE | OPTIONAL, "The nodes in each of those that can stand in"},
    {"spare_nodes", WHOLE | OPTIONAL, "Spares besides those; absent when there is always one"},
    {"interruptions", NUMBER, "Failures that stop the job or one of its replicas, on average"},
    {"checkpoint_time_s", NUMBER, "Seconds to write a checkpoint"},
    {"restart_time_s", NUMBER, "Seconds to restart"},
    {"checkpoint_interval_s", NUMBER, "Seconds between checkpoints; 0 when there are none"},
    {"best_checkpoint_interval_s", NUMBER, "The interval that loses least, in seconds"},
    {"best_goodput", NUMBER, "The goodput at that interval"},
    {"lost_share", OBJECT, "The shares of the wall clock that are lost", lost_share},
    {0},
};

const Key cluster_keys[] = {
    {"gpus", WHOLE, "GPUs simulated"},
    {"platform", TEXT | OPTIONAL, "The platform's name; a trace may be replayed without one"},
    {"warnings", LIST_OF | TEXT, "What to know before relying on this run, in words"},
    ASSUMPTIONS,
    {"network", OBJECT | OPTIONAL, "The load on the links, when there is a platform", network_keys},
    {"stragglers", OBJECT | OPTIONAL, "When the GPUs differ in speed", stragglers},
    {"origins", LIST_OF | OBJECT | OPTIONAL, "What lies behind the causes that cost time", origin},
    {"goodput", NUMBER | OPTIONAL, "With failures: the share of the wall clock that is useful"},
    {"failures", OBJECT | OPTIONAL, "When the scenario has failures", failures},
    {0},
};

static const Key error[] = {
    {"status", WHOLE, "The exit status: 1 a failure, 2 bad input, 3 valid input that cannot run"},
    {"message", TEXT, "The message that standard error also has"},
    {"file", TEXT | OR_NULL, "The file or the preset at fault"},
    {"key", TEXT | OR_NULL, "The key, the line or the option at fault"},
    {0},
};

const Key error_result[] = {WITH(format_keys), {"error", OBJECT, "What went wrong", error}, {0}};

static const Key shard_answer[] = {
    {"files", LIST_OF | TEXT, "The files that it rests on"},
    {"result", TEXT, "The result, as JSON"},
    {"seal", TEXT, "A hash of both, by which merge knows that they are unchanged"},
    {0},
};

const Key shard_result[] = {
    WITH(head_keys),
    {"version", TEXT, "The build of prerun that ran it"},
    {"shard", WHOLE, "I of --shard I/N"},
    {"shards", WHOLE, "N of --shard I/N"},
    {"question", LIST_OF | TEXT, "The words of the command, which merge asks again"},
    {"inputs", TEXT, "A hash of the files that the command read"},
    {"cases", LIST_OF | TEXT, "The finished cases, in a form that only merge reads"},
    {"answer", OBJECT | OPTIONAL, "The sweep's result, in a shard that came to its end",
     shard_answer},
    {0},
};
