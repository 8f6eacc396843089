/* The result of `scale`: over GPU counts, or with --load over loads. */
#include "sim/graph/graph.h"
#include "tests/support/reference/results/keys.h"

static const Key metric_bands[] = {
    BAND("efficiency", 0,
         "Work for each GPU, or each unit of load, over that at the first point; idle replicas "
         "count as lost"),
    BAND("step_time_s", OPTIONAL, "Seconds a step"),
    BAND("output_tokens_per_s", OPTIONAL, "Serving: tokens generated a second"),
    BAND("ttft_s", OPTIONAL | OR_NULL,
         "Serving: mean seconds to the first token; null under overload"),
    BAND("itl_s", OPTIONAL | OR_NULL, "Serving: mean seconds between tokens, likewise"),
    {0},
};

static const Key any_point[] = {
    {"gpus", WHOLE, "The point's GPUs"},
    WITH(metric_bands),
    {"knee_probability", NUMBER, "The chance that the knee is here"},
    {"bottleneck", TEXT,
     "The cause that has grown most since the first point; for serving, the run's"},
    {"replicas", WHOLE | OPTIONAL, "Serving: copies of the model"},
    {"overloaded", TRUTH | OPTIONAL, "Serving: the simulated fleet does not keep up"},
    {"mean_batch", NUMBER | OPTIONAL, "Serving: requests in an iteration"},
    WITH(judgement_keys),
    {"meets_targets", TRUTH | OPTIONAL, "Serving: that share is enough"},
    {"energy_j_per_token", NUMBER | OPTIONAL, "Serving: joules for each output token"},
    {0},
};

static const Key count_point[] = {
    WITH(any_point),
    {"mfu", NUMBER | OPTIONAL, "Training: the MFU at the estimated step time"},
    {"tokens_per_s", NUMBER | OPTIONAL, "Training: tokens a second at the estimated step time"},
    {"offered_tokens_per_s", NUMBER | OPTIONAL, "Serving: output tokens asked for a second"},
    {"busy_share", NUMBER | OPTIONAL, "Serving: the share of the replicas that have a request"},
    {"tied_with", TEXT | OPTIONAL, "A cause that has grown nearly as much as the bottleneck"},
    {"bottleneck_probabilities", MAP_OF | NUMBER | OPTIONAL,
     "The chance that each cause is the bottleneck", .names = cause_names},
    {"breakdown_s", MAP_OF | NUMBER | OPTIONAL, "Seconds of the estimated step, by cause",
     .names = cause_names},
    {"unexplained_s", NUMBER | OPTIONAL, "Seconds of the step that no simulated cause explains"},
    SET("With --replan: the fastest layout", OPTIONAL),
    {"open_layouts", WHOLE | OPTIONAL, "With --replan: layouts neither simulated nor ruled out"},
    {"speedup", NUMBER | OPTIONAL, "With --replan: its speed over the workload's own layout's"},
    {0},
};

static const Key knee_chance[] = {
    {"gpus", WHOLE, "A count after the first"},
    {"probability", NUMBER, "The chance that the knee is at it"},
    {0},
};

static const Key count_knee[] = {
    {"gpus", WHOLE | OR_NULL,
     "The likeliest first count whose doubling costs over 10% of efficiency"},
    {"quiet_gpus", WHOLE | OR_NULL, "The knee with hop_delay at the low end of its 90% range"},
    {"noisy_gpus", WHOLE | OR_NULL, "The knee with hop_delay at the high end"},
    {"measurement", TEXT | OPTIONAL, "Where those two differ: the cheapest that tells them apart"},
    {"last_good_gpus", WHOLE, "The count before it, or the last when there is no knee"},
    {"probability", NUMBER, "The chance of this knee, or of none"},
    {"cause", TEXT, "The cause that grows most there"},
    {"tied_with", TEXT | OPTIONAL, "A cause that grows nearly as much"},
    {"probability_in_range", NUMBER, "The chance of a knee at any count"},
    {"probabilities", LIST_OF | OBJECT, "The chance at each count", knee_chance},
    {0},
};

static const Key any_benchmark[] = {
    {"gpus", WHOLE, "GPUs to run it on"},
    {"why", TEXT, "What it would settle"},
    {"gpu_hours", NUMBER, "What it costs"},
    {"script", TEXT | OPTIONAL, "With --kit: the path of the Slurm script that runs it"},
    {0},
};

static const Key expected[] = {
    WITH(metric_bands),
    {"offered_tokens_per_s", NUMBER | OPTIONAL, "Serving: what a fleet that keeps up will show"},
    {0},
};

static const Key count_benchmark[] = {
    WITH(any_benchmark),
    {"half_width_after", NUMBER, "The last count's half-width after this and those before it"},
    SET("What to change in the workload for it", 0),
    {"expected", OBJECT, "What it should measure", expected},
    {"if_outside", TEXT, "What a measurement outside that would mean"},
    {0},
};

static const Key tolerance[] = {
    {"asked", NUMBER, "--tolerance"},
    {"now", NUMBER, "Before the benchmarks"},
    {"after", NUMBER, "After them"},
    {0},
};

static const Key any_measurement[] = {
    {"metric", TEXT, "The key beside this one that has the measured value"},
    {"output_tokens_per_s", NUMBER | OPTIONAL, "Measured tokens a second"},
    {"ttft_s", NUMBER | OPTIONAL, "Measured seconds to the first token"},
    {"itl_s", NUMBER | OPTIONAL, "Measured seconds between tokens"},
    BAND("expected", 0, "What was expected before this measurement"),
    {0},
};

static const Key count_measurement[] = {
    {"gpus", WHOLE, "GPUs that it was measured on"},
    WITH(any_measurement),
    {"step_time_s", NUMBER | OPTIONAL, "Measured seconds a step"},
    {"efficiency", NUMBER | OPTIONAL, "For the first metric: the efficiency that it implies"},
    {"surprise", TRUTH, "It is far outside what was expected"},
    {"likely_causes", LIST_OF | TEXT | OPTIONAL, "For a surprise: what would explain it"},
    {0},
};

static const Key doubtful_input[] = {
    {"input", TEXT, "The key of something in doubt"},
    {"name", TEXT, "The same in words"},
    {0},
};

static const Key width_driver[] = {
    WITH(doubtful_input),
    {"share", NUMBER, "Its share of the doubt in the last count's efficiency"},
    {"share_of_level", NUMBER, "Its share of the doubt in the last count's speed"},
    {"measurement", TEXT, "The cheapest measurement that pins it"},
    {0},
};

static const Key assumed_range[] = {
    WITH(doubtful_input),
    {"range", TEXT, "Its 90% range or its fitted value, in words"},
    {"low", NUMBER, "The low end: a multiple of the preset, or a share for noise"},
    {"high", NUMBER, "The high end, likewise"},
    {"fitted", TRUTH | OPTIONAL, "It is one value, fitted to published runs unless you set it"},
    {0},
};

static const Key skipped_count[] = {
    {"gpus", WHOLE, "A count that cannot run"},
    {"reason", TEXT, "Why it cannot"},
    {"nearest_gpus", WHOLE | OPTIONAL, "Without --load: the nearest count that can"},
    {0},
};

static const Key fixed_layout[] = {
    {"points", LIST_OF | OBJECT, "The listed counts that it runs on", count_point},
    {"knee", OBJECT, "Its knee", count_knee},
    {0},
};

static const Key over_counts[] = {
    {"scaling", TEXT, "How the work follows the GPUs", NAMES("strong", "weak", "fixed-load")},
    {"metrics", LIST_OF | TEXT, "The keys of a point that have bands, beside efficiency"},
    {"points", LIST_OF | OBJECT, "Each count of --gpus that runs", count_point},
    {"doublings", LIST_OF | OBJECT, "Counts between those, added to place the knee", count_point},
    {"knee", OBJECT, "Where more GPUs start to give markedly less", count_knee},
    {"validate", LIST_OF | OBJECT, "The benchmarks worth running", count_benchmark},
    {"skip_gpus", LIST_OF | WHOLE, "Counts on which the job need not be run"},
    {"tolerance", OBJECT, "Half the width of the last count's band, as a share", tolerance},
    {"measured", LIST_OF | OBJECT, "The points of --measured", count_measurement},
    {"width_drivers", LIST_OF | OBJECT, "What makes the band wide, largest first", width_driver},
    {"simulated", LIST_OF | TEXT, "The effects that the simulation has, in words"},
    {"assumed", LIST_OF | OBJECT, "The ranges that the band draws from, and fitted values",
     assumed_range},
    {"band_basis", TEXT, "Where those ranges come from"},
    {"fixed_layout", OBJECT | OPTIONAL, "With --replan: the workload's own layout", fixed_layout},
    {0},
};

static const Key load_point[] = {
    WITH(any_point),
    {"load", NUMBER, "The point's load, in load_unit"},
    BAND("e2e_s", OR_NULL, "Mean seconds from arrival to the last token; null under overload"),
    {"overload_probability", NUMBER, "The chance that a real fleet does not keep up"},
    {0},
};

static const Key load_knee[] = {
    {"gpus", WHOLE | OR_NULL, "The fleet's GPUs; null when it has no knee"},
    {"load", NUMBER | OR_NULL,
     "The first load that overloads it, or adds more to latency than to throughput"},
    {"last_good_load", NUMBER | OR_NULL, "The load before it; null when there is none"},
    {"probability", NUMBER, "The chance of a knee at this load, or of none"},
    {"cause", TEXT | OR_NULL, "The bottleneck at that load"},
    {0},
};

static const Key load_benchmark[] = {
    WITH(any_benchmark),
    {"load", NUMBER, "The load to run it at"},
    {0},
};

static const Key load_measurement[] = {
    {"load", NUMBER, "The load that it was measured at"},
    WITH(any_measurement),
    {"e2e_s", NUMBER | OPTIONAL, "Measured seconds from arrival to the last token"},
    {0},
};

static const Key over_loads[] = {
    {"scaling", TEXT, "With --load", NAMES("load")},
    {"load_unit", TEXT, "What a load counts", NAMES("requests/s", "clients")},
    {"points", LIST_OF | OBJECT, "Each load at each count", load_point},
    {"knees", LIST_OF | OBJECT, "The knee at each count", load_knee},
    {"knee", OBJECT, "The knee at the last count", load_knee},
    {"validate", LIST_OF | OBJECT, "The loads worth a benchmark", load_benchmark},
    {"measured", LIST_OF | OBJECT | OPTIONAL, "With --measured: its points", load_measurement},
    {0},
};

static const Key max_rate[] = {
    {"gpus", WHOLE, "The fleet's GPUs"},
    BAND("rate_per_s", 0,
         "Requests a second; the ends are for GPUs and hosts 20% slower and faster"),
    {0},
};

static const Key kit_job[] = {
    {"script", TEXT, "The path of its Slurm script"},
    {"kind", TEXT, "nccl-tests, the probe or the workload itself", NAMES("nccl", "probe", "job")},
    {"gpus", WHOLE, "The GPUs that it runs on"},
    {"nodes", WHOLE, "The nodes that it asks for"},
    {"gpu_hours", NUMBER, "Its simulated cost, with an assumed start-up"},
    {"why", TEXT, "What it tells"},
    {0},
};

static const Key kit[] = {
    {"folder", TEXT, "--kit"},
    {"jobs", LIST_OF | OBJECT, "The jobs that it holds", kit_job},
    {"gpu_hours", NUMBER, "The cost of them all"},
    {0},
};

const Key scale_result[] = {
    WITH(head_keys),
    ASSUMPTIONS,
    {"workload", TEXT, "The name of the workload scaled"},
    {"platform", TEXT | OPTIONAL, "The name of the platform scaled on"},
    EITHER(over_counts),
    EITHER(over_loads),
    {"unmodeled", LIST_OF | TEXT, "What only a real run can show, in words"},
    {"skipped", LIST_OF | OBJECT, "The counts that cannot run", skipped_count},
    {"kit", OBJECT | OPTIONAL, "With --kit: the benchmarks that were written", kit},
    WITH(demand_keys),
    {"max_rates", LIST_OF | OBJECT | OPTIONAL, "The highest rate that meets them", max_rate},
    {"max_rate_per_s", NUMBER | OPTIONAL, "Its estimate at the last count, in requests a second"},
    {0},
};
