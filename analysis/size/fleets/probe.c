#include "analysis/size/fleets/probe.h"

#include <math.h>

/* After so many aimed fleets, every other one halves the range, in case the aim is poor. */
enum { TRUSTED_REFINEMENTS = 3 };
/* An oversized fleet is costly to simulate, as it never batches its work. */
static const double longest_stride = 3;

int probe_gpus(const Probe *probe, int replicas, int prefill_replicas) {
    int pool_gpus = probe->prefiller ? prefill_replicas * probe->prefiller->replica.gpus : 0;
    return replicas * probe->replica.gpus + pool_gpus;
}

static bool has_rate(const Probe *probe) {
    return probe->workload->requests.rate_per_s > 0;
}

static double over_target(const Probe *probe, const RunResult *run, const char *key,
                          double target_s) {
    double share = probe->workload->targets.share;
    const char *quantile = share > 0.95 ? "p99" : share > 0.7 ? "p90" : "p50";
    return target_s > 0 ? json_number(json_at(run->json, key), quantile) / target_s : 0;
}

/* More replicas to decode do nothing for the first token. */
static LoadPoint point_of(const Probe *probe, const RunResult *run, double replicas) {
    const LatencyTargets *targets = &probe->workload->targets;
    double ttft_s = probe->prefill_replicas > 0 ? 0 : targets->ttft_s;
    return (LoadPoint){replicas,
                       {[LATENCY_TTFT] = over_target(probe, run, "ttft_s", ttft_s),
                        [LATENCY_ITL] = over_target(probe, run, "tpot_s", targets->itl_s),
                        [LATENCY_E2E] = over_target(probe, run, "e2e_s", targets->e2e_s)}};
}

/* The replicas at which the last latency meets its target, on lines through two points; 0 when they
 * tell nothing. With clients, a latency grows in a line with a replica's load. Under a rate its
 * inverse falls in one, as in a shared processor's T0 / (1 - load). */
static double crossing(const Probe *probe, LoadPoint light, LoadPoint heavy) {
    double replicas = 0;
    for (int i = 0; i < LATENCY_COUNT && heavy.replicas > 0 && light.replicas > heavy.replicas;
         i++) {
        double from = light.over_target[i], to = heavy.over_target[i];
        if (!(from > 0 && to > 1.001 * from))
            continue;
        double share =
            has_rate(probe) ? (1 / from - 1) / (1 / from - 1 / to) : (1 - from) / (to - from);
        double load = (1 - share) / light.replicas + share / heavy.replicas;
        replicas = fmax(replicas, load > 0 ? 1 / load : INFINITY);
    }
    return replicas;
}

static int next_below_passed(const Probe *probe, int low) {
    int high = probe->passed.replicas - 1;
    if (low > high)
        return 0;
    double aim = crossing(probe, probe->met, probe->missed);
    if (aim <= probe->failed)
        aim = crossing(probe, probe->idle, probe->met);
    bool halves = probe->refinements >= TRUSTED_REFINEMENTS && probe->refinements % 2 == 1;
    return aim == 0 || halves ? (low + high) / 2 : (int)fmin(fmax(ceil(aim), low), high);
}

static int next_above_failed(const Probe *probe, int low) {
    int clients = probe->workload->requests.concurrency;
    /* With a replica for every request, more of them are not the cure. */
    if (clients > 0 && probe->failed >= clients)
        return 0;
    /* The first token stays quick until very near capacity, so that is tried first. */
    LoadPoint full = {probe->full_replicas, {[LATENCY_ITL] = INFINITY, [LATENCY_E2E] = INFINITY}};
    double aim = probe->failed == 0 ? fmax(crossing(probe, probe->idle, full), full.replicas)
                                    : fmax(crossing(probe, probe->idle, probe->missed),
                                           crossing(probe, probe->missed, probe->missed_before));
    if (aim <= probe->failed && !has_rate(probe))
        aim = 2 * probe->failed;
    aim = fmin(aim, longest_stride * fmax(low, full.replicas));
    return (int)fmin(fmax(fmax(ceil(aim), floor((1 + probe->growth) * probe->failed)), low), 1e6);
}

int probe_next_replicas(const Probe *probe) {
    int low = (int)fmax(probe->least, probe->failed + 1);
    if (probe->abandoned)
        return 0;
    return probe->passed.run ? next_below_passed(probe, low) : next_above_failed(probe, low);
}

int probe_next_prefill_replicas(const Probe *probe) {
    int low = probe->prefill_failed + 1, high = probe->passed.prefill_replicas - 1;
    return probe->abandoned || probe->prefill_failed == 0 || low > high ? 0 : (low + high) / 2;
}

void probe_note_idle(Probe *probe, const RunResult *run) {
    const RequestPlan *load = &probe->workload->requests;
    probe->idle =
        point_of(probe, run, load->concurrency > 0 ? (double)load->concurrency : INFINITY);
    probe->lone_s = fmax(run->e2e_s.mean, 0);
    probe->full_replicas = fmax(load->rate_per_s / run->capacity_requests_per_s, 0);
}

void probe_note_pass(Probe *probe, SizedFleet fleet) {
    probe->refinements += probe->passed.run != NULL;
    probe->met = point_of(probe, fleet.run, fleet.replicas);
    probe->passed = fleet;
    probe->prefill_replicas = fleet.prefill_replicas;
}

void probe_note_failure(Probe *probe, int replicas, const RunResult *run) {
    probe->refinements += probe->passed.run != NULL;
    probe->missed_before = probe->missed;
    probe->missed = point_of(probe, run, replicas);
    probe->failed = replicas;
    probe->growth = fmin(2 * probe->growth, 1);
}

/* A replica's time for a request, less that for its prompt, is roughly its time to decode: within a
 * fifth for dense layouts. Under data-parallel attention prompts cost far more when mixed in. */
void probe_inherit(Probe *pooled, const Probe *plain) {
    const double least_decoding_share = 0.1, sure_share = 0.6;
    pooled->idle = plain->idle;
    pooled->lone_s = plain->lone_s;
    pooled->idle.over_target[LATENCY_TTFT] = 0;
    pooled->full_replicas = plain->full_replicas;
    if (plain->prompts_per_s == 0)
        return;
    double decoding =
        plain->full_replicas - plain->workload->requests.rate_per_s / plain->prompts_per_s;
    pooled->full_replicas = fmax(decoding, least_decoding_share * plain->full_replicas);
    if (decoding == pooled->full_replicas && layout_attention_groups(plain->replica.layout) == 1)
        pooled->least = (int)fmin(fmax(pooled->least, ceil(sure_share * decoding)), 1e6);
}
