#include "analysis/band/response.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "analysis/band/shortening.h"
#include "base/units.h"

const Metric step_time_metric = {"step_time_s", RUN_FIGURE(step_time_s), false, 1, 1};
/* The errors cover the left-out 90th percentiles of docs/accuracy/serving.md, for dense models and
 * for those with experts. */
const Metric fleet_metrics[MAX_METRICS] = {
    [FLEET_RATE] = {"output_tokens_per_s", RUN_FIGURE(output_tokens_per_s), true, 2, 3.5},
    [FLEET_TTFT] = {"ttft_s", RUN_FIGURE(ttft_s.mean), false, 5, 6.5},
    [FLEET_ITL] = {"itl_s", RUN_FIGURE(itl_s.mean), false, 2, 3.5},
    [FLEET_E2E] = {"e2e_s", RUN_FIGURE(e2e_s.mean), false, 2, 3.5},
};

const char *const reach_words[] = {"the links inside a node", "the network", "the spine switches",
                                   "the core switches", "the links between sites"};

/* Runs of the design that vary no single input. */
enum { PROBE_BASE = INPUT_COUNT, PROBE_CORNER, PROBE_HOP_CORNER };
/* One corner slows the network's bandwidth and latency, each to CORNER_LEVEL. The other takes the
 * first slower level of its bandwidth and of the hop delay. */
enum { CORNER_LEVEL = 1, HOP_CORNER_LEVEL = 2 };

/* With less of the step to gain from the shortest hop delay, it counts as hidden already. */
static const double least_exposed = 0.005;

/* An overloaded server has no latency; a draw that overloads it stands for a tenfold one. */
static const double overload_change = 9;

typedef struct {
    size_t point;
    int input;
    double excess;
} Probe;

typedef struct {
    Arena *arena;
    LIST(Probe) probes;
    LIST(Case) cases;
} Plan;

double metric_log_cost(const Metric *metric, double value) {
    double logarithm = log(fmax(value, 1e-12));
    return metric->is_rate ? -logarithm : logarithm;
}

const char *metric_words(Arena *arena, const Metric *metric, double value) {
    if (metric->is_rate)
        return arena_printf(arena, "%s tokens/s", quantity_text(arena, QUANTITY_COUNT, value));
    return quantity_text(arena, QUANTITY_DURATION, value);
}

double breakdown_total_s(const double seconds[CAUSE_COUNT]) {
    double total = 0;
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        total += seconds[cause];
    return total;
}

static Response response_before_running(const PreparedCase *given) {
    const Platform *platform = given->platform;
    return (Response){
        .gpus = given->c.gpus,
        .gpus_per_node = platform && platform->gpus_per_node > 0 ? platform->gpus_per_node : 1,
        .reach = platform && given->c.gpus > platform->domain_gpus ? REACH_LEAF : REACH_NODE};
}

static double metric_value(const Design *design, size_t metric, const RunResult *run) {
    return (design->read_figure ? design->read_figure : run_figure)(run,
                                                                    design->metrics[metric].figure);
}

static void read_own(const Design *design, const RunResult *run, Response *out) {
    out->reach = run->has_network ? REACH_NODE : out->reach;
    for (int tier = TIER_NIC; tier < TIER_COUNT; tier++)
        if (run->network.tiers[tier].bytes > 0)
            out->reach = (Reach)(REACH_LEAF + tier - TIER_NIC);
    for (size_t m = 0; m < design->metric_count; m++) {
        double value = metric_value(design, m, run);
        out->lacks[m] = !(value > 0);
        out->log_cost[m] = metric_log_cost(&design->metrics[m], value);
    }
    memcpy(out->breakdown_s, run->breakdown_s, sizeof out->breakdown_s);
}

static Case *plan_probe(Plan *plan, const Case *c, Probe probe) {
    *LIST_PUSH(plan->arena, &plan->probes) = probe;
    Case *copy = LIST_PUSH(plan->arena, &plan->cases);
    *copy = *c;
    copy->skip_blame = true;
    copy->timeline = false;
    return copy;
}

static bool plan_corner(Plan *plan, const PreparedCase *given, size_t point, Error *err) {
    Case *corner = plan_probe(plan, &given->c, (Probe){point, PROBE_CORNER, 0});
    const int both[] = {TUNING_NETWORK_BANDWIDTH, TUNING_NETWORK_LATENCY};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        if (!input_apply(plan->arena, given, both[i], inputs[both[i]].levels[CORNER_LEVEL], corner,
                         err))
            return false;
    return true;
}

static const double *levels_of(const Design *design, int input) {
    return design->quick ? inputs[input].quick_levels : inputs[input].levels;
}

static bool plan_hop_corner(const Design *design, Plan *plan, const PreparedCase *given,
                            size_t point, Error *err) {
    Case *corner = plan_probe(plan, &given->c, (Probe){point, PROBE_HOP_CORNER, 0});
    return input_apply(plan->arena, given, TUNING_NETWORK_BANDWIDTH,
                       levels_of(design, TUNING_NETWORK_BANDWIDTH)[0], corner, err) &&
           input_apply(plan->arena, given, TUNING_HOP_DELAY,
                       levels_of(design, TUNING_HOP_DELAY)[HOP_CORNER_LEVEL], corner, err);
}

static bool plan_point(const Design *design, Plan *plan, const PreparedCase *given, size_t point,
                       bool networked, Error *err) {
    /* Probes skip blame, so their causes compare only with a run that skips it too. */
    if (!design->quick)
        plan_probe(plan, &given->c, (Probe){point, PROBE_BASE, 0});
    for (int input = 0; input < INPUT_COUNT; input++) {
        if (!input_is_uncertain(given, input) || (inputs[input].needs_network && !networked))
            continue;
        const double *levels = levels_of(design, input);
        for (int i = 0; i < MAX_LEVELS && levels[i] != 0; i++) {
            Case *probe = plan_probe(plan, &given->c, (Probe){point, input, levels[i]});
            if (!input_apply(plan->arena, given, input, levels[i], probe, err))
                return false;
        }
    }
    if (networked && input_is_uncertain(given, TUNING_HOP_DELAY) &&
        !plan_hop_corner(design, plan, given, point, err))
        return false;
    return design->quick || !networked || plan_corner(plan, given, point, err);
}

/* A figure that the case itself lacks is drawn as a constant, and never reported. */
static double cost_change(const Design *design, const Response *response, size_t metric,
                          const RunResult *run) {
    double value = metric_value(design, metric, run);
    if (response->lacks[metric])
        return 0;
    return value > 0 ? expm1(metric_log_cost(&design->metrics[metric], value) -
                             response->log_cost[metric])
                     : overload_change;
}

static void read_causes(int input, const RunResult *base, const RunResult *run, double *shares) {
    if (input >= INPUT_TUNING_COUNT) {
        shares[input == INPUT_PLACEMENT ? CAUSE_CONTENTION : CAUSE_STRAGGLER] = 1;
        return;
    }
    assert(base);
    double added = 0;
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        added += shares[cause] = fmax(run->breakdown_s[cause] - base->breakdown_s[cause], 0);
    for (int cause = 0; cause < CAUSE_COUNT && added > 0; cause++)
        shares[cause] /= added;
}

static void read_level(const Design *design, Probe probe, const RunResult *base,
                       const RunResult *run, Response *response) {
    InputResponse *input = &response->inputs[probe.input];
    input->excess[input->level_count] = probe.excess;
    for (size_t m = 0; m < design->metric_count; m++) {
        input->change[m][input->level_count] = cost_change(design, response, m, run);
        response->fragile[m] |= !response->lacks[m] && !(metric_value(design, m, run) > 0);
    }
    /* From a moderate level, or else from the first that shows. */
    bool moderate = input->level_count++ <= CORNER_LEVEL;
    if (probe.excess > 0 && (moderate || breakdown_total_s(input->causes) == 0))
        read_causes(probe.input, base, run, input->causes);
}

static void read_corner(const Design *design, const RunResult *run, Response *response) {
    for (size_t m = 0; m < design->metric_count; m++) {
        double bandwidth = response->inputs[TUNING_NETWORK_BANDWIDTH].change[m][CORNER_LEVEL];
        double latency = response->inputs[TUNING_NETWORK_LATENCY].change[m][CORNER_LEVEL];
        double saved = bandwidth + latency - cost_change(design, response, m, run);
        double lesser = fmin(bandwidth, latency);
        response->hidden[m] = lesser > 1e-3 ? fmin(fmax(saved / lesser, 0), 1) : 0.5;
    }
}

static void read_hop_corner(const Design *design, const RunResult *run, Response *response) {
    const InputResponse *bandwidth = &response->inputs[TUNING_NETWORK_BANDWIDTH];
    const InputResponse *delay = &response->inputs[TUNING_HOP_DELAY];
    response->uncovered_bandwidth = bandwidth->excess[0];
    response->uncovered_hop_delay = delay->excess[HOP_CORNER_LEVEL];
    for (size_t m = 0; m < design->metric_count; m++) {
        double apart = bandwidth->change[m][0] + delay->change[m][HOP_CORNER_LEVEL];
        response->uncovered[m] = fmax(cost_change(design, response, m, run) - apart, 0);
    }
}

static bool read_probes(const Design *design, const Plan *plan, const CaseResult *probed,
                        const CaseResult *results, Response *out, Error *err) {
    const RunResult *base = NULL;
    for (size_t i = 0; i < plan->probes.count; i++) {
        Probe probe = plan->probes.items[i];
        Response *response = &out[probe.point];
        if (i == 0 || plan->probes.items[i - 1].point != probe.point)
            base = results[probe.point].run;
        /* Other nodes may be cut off where the scenario's are not; that draw is left out. */
        if (probe.input == INPUT_PLACEMENT && probed[i].status == STATUS_CANNOT_RUN)
            continue;
        if (!probed[i].run) {
            error_write(err, probed[i].status, NULL, NULL, "%s (in a draw of the band on %d GPUs)",
                        probed[i].message, response->gpus);
            return false;
        }
        if (probe.input == PROBE_BASE)
            base = probed[i].run;
        else if (probe.input == PROBE_CORNER)
            read_corner(design, probed[i].run, response);
        else if (probe.input == PROBE_HOP_CORNER)
            read_hop_corner(design, probed[i].run, response);
        else
            read_level(design, probe, base, probed[i].run, response);
    }
    return true;
}

/* With a limit on its work, a case tells how much it took. */
static bool run_own(const Runner *runner, Arena *arena, const Case *cases, size_t count,
                    CaseResult *results, Error *err) {
    Case *counted = arena_copy(arena, cases, count, sizeof *cases);
    for (size_t i = 0; i < count; i++)
        counted[i].most_work = INFINITY;
    return runner_run(runner, arena, counted, count, results, err);
}

/* Jitter is drawn pass by pass, so a few micro-batches say little of it. */
static bool run_probes(const Runner *runner, const Plan *plan, const Shortening *of_points,
                       CaseResult *probed, Error *err) {
    Shortening *shortenings = ARENA_ARRAY(plan->arena, Shortening, plan->probes.count);
    for (size_t i = 0; i < plan->probes.count; i++)
        if (plan->probes.items[i].input != INPUT_JITTER)
            shortenings[i] = of_points[plan->probes.items[i].point];
    return shortened_run(runner, plan->arena, plan->cases.items, shortenings, plan->cases.count,
                         probed, err);
}

bool responses_simulate(const Design *design, Arena *arena, const Case *cases, size_t count,
                        CaseResult *results, Response *out, Error *err) {
    assert(design->metric_count <= MAX_METRICS);
    Plan plan = {.arena = arena};
    Shortening *shortenings = ARENA_ARRAY(arena, Shortening, count);
    if (!(design->has_results || run_own(design->runner, arena, cases, count, results, err)) ||
        !shortenings_find(design->runner, arena, results, count, shortenings, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        PreparedCase given;
        if (!results[i].run)
            continue;
        if (!case_prepare(design->runner->memo, &cases[i], &given, err))
            return false;
        out[i] = response_before_running(&given);
        if (!plan_point(design, &plan, &given, i, out[i].reach > REACH_NODE, err))
            return false;
        read_own(design, results[i].run, &out[i]);
    }
    CaseResult *probed = ARENA_ARRAY(arena, CaseResult, plan.cases.count);
    return run_probes(design->runner, &plan, shortenings, probed, err) &&
           read_probes(design, &plan, probed, results, out, err);
}

/* Straight between the levels and beyond them; an input never gains more than it speeds up. */
static double input_change(const InputResponse *input, size_t metric, double excess) {
    if (input->level_count == 0)
        return 0;
    /* The levels on the excess's side of 0, if there are any, from 0 outward. */
    int first = 0;
    while (input->excess[first] < 0)
        first++;
    int outward = excess < 0 && first > 0 ? -1 : 1, last = outward < 0 ? 0 : input->level_count - 1;
    int level = outward < 0 ? first - 1 : first;
    double from_excess = 0, from = 0;
    for (; level != last && outward * (excess - input->excess[level]) > 0; level += outward) {
        from_excess = input->excess[level];
        from = input->change[metric][level];
    }
    double to = input->change[metric][level];
    double change =
        from + (to - from) * (excess - from_excess) / (input->excess[level] - from_excess);
    if (outward > 0 && excess > input->excess[level])
        return fmax(change, to);
    return excess < 0 ? fmax(change, fmax(excess, -0.9)) : change;
}

/* Of the time that a shorter hop delay takes off the transfers, the part that the step does not
 * gain, since compute hides them by then. It is room for a slower network. */
static double spare_cover(const InputResponse *delay, size_t metric, double excess) {
    if (delay->level_count == 0 || excess >= 0 || delay->change[metric][0] > -least_exposed)
        return 0;
    double slope = delay->change[metric][HOP_CORNER_LEVEL] / delay->excess[HOP_CORNER_LEVEL];
    return fmax(input_change(delay, metric, excess) - slope * excess, 0);
}

/* A faster network saves at most the time that the step waits for it, less what a shorter hop delay
 * has saved. What the step still waits once compute hides the rest shrinks only in proportion. */
static double most_network_gain(const Response *response, size_t metric, const double *excess,
                                double saved) {
    const double *seconds = response->breakdown_s;
    double total = breakdown_total_s(seconds), waited = seconds[CAUSE_CONTENTION];
    if (!(total > 0))
        return INFINITY;
    for (int cause = CAUSE_TENSOR_PARALLEL; cause <= CAUSE_COMMUNICATION; cause++)
        waited += seconds[cause];
    waited /= total;
    const InputResponse *delay = &response->inputs[TUNING_HOP_DELAY];
    double until_hidden = -delay->change[metric][0];
    if (spare_cover(delay, metric, delay->excess[0]) > until_hidden / 2) {
        double faster = -fmin(excess[TUNING_NETWORK_BANDWIDTH], excess[TUNING_NETWORK_LATENCY]);
        waited = fmin(waited, until_hidden + faster * fmax(waited - until_hidden, 0));
    }
    return fmax(waited - saved, 0);
}

/* Bilinear up to the corner, by which the cover is used up. Where one of the two is faster, it can
 * at most hide all that the other costs. */
static double uncovered_change(const Response *response, size_t metric, const double *excess,
                               const double *changes) {
    if (response->uncovered[metric] == 0)
        return 0;
    double bandwidth = fmin(excess[TUNING_NETWORK_BANDWIDTH] / response->uncovered_bandwidth, 1);
    double delay = fmin(excess[TUNING_HOP_DELAY] / response->uncovered_hop_delay, 1);
    if (bandwidth <= 0 && delay <= 0)
        return 0;
    double slower = fmax(fmax(changes[TUNING_NETWORK_BANDWIDTH], changes[TUNING_HOP_DELAY]), 0);
    return fmax(response->uncovered[metric] * bandwidth * delay, -slower);
}

double response_terms(const Response *response, size_t metric, const double excess[INPUT_COUNT],
                      double terms[INPUT_COUNT]) {
    double changes[INPUT_COUNT];
    for (int input = 0; input < INPUT_COUNT; input++)
        changes[input] = input_change(&response->inputs[input], metric, excess[input]);
    double *bandwidth = &changes[TUNING_NETWORK_BANDWIDTH];
    double *latency = &changes[TUNING_NETWORK_LATENCY], *delay = &changes[TUNING_HOP_DELAY];
    double *lesser = *bandwidth < *latency ? bandwidth : latency;
    if (*lesser > 0)
        *lesser *= 1 - response->hidden[metric];
    double alone = *bandwidth + *latency, together = 0;
    if (alone < 0) /* a longer delay leaves more to save */
        together = fmax(alone, -most_network_gain(response, metric, excess, -*delay));
    else
        together = fmax(alone - spare_cover(&response->inputs[TUNING_HOP_DELAY], metric,
                                            excess[TUNING_HOP_DELAY]),
                        0);
    if (alone != 0) {
        *bandwidth *= together / alone;
        *latency *= together / alone;
    }
    *delay += uncovered_change(response, metric, excess, changes);
    /* Delays add as times, and share the logarithm of the whole in proportion. */
    double total = 0;
    for (int input = 0; input < INPUT_COUNT; input++)
        total += changes[input];
    double log_total = log1p(fmax(total, -0.9));
    double per_change = fabs(total) > 1e-9 ? log_total / total : 1;
    for (int input = 0; input < INPUT_COUNT; input++)
        terms[input] = changes[input] * per_change;
    return log_total;
}

bool response_feels(const Response *response, int input) {
    const InputResponse *to = &response->inputs[input];
    return to->level_count > 0 && fabs(to->change[0][to->level_count - 1]) > 0.001;
}
