#include "analysis/band/clusters.h"

#include <math.h>
#include <string.h>

#include "base/random.h"

/* A network is seldom much better than its data sheet, and often far worse. */
static const double fast_side_share = 0.35;
static const double best_bandwidth_excess = -0.25;
static const double jitter_spread = 0.5;

typedef struct {
    Luck *luck;
    const Calibration *calibration;
    const Response *points;
    size_t point_count;
    Excesses *draws;
} Clusters;

/* The logarithm of the time that a parameter governs; `score` is that of the parameter itself. */
static double log_time(const Calibration *calibration, TuningKey key, double score) {
    double slower =
        (inputs[key].is_speed ? -score : score) * tuning_prior_spread(&calibration->doubt, key);
    if (!inputs[key].needs_network)
        return slower;
    double unknown = calibration->covariance[key][key];
    if (slower < 0)
        slower *= 1 - (1 - fast_side_share) * unknown;
    return slower;
}

static void draw_tuning(const Clusters *clusters) {
    double factor[TUNING_COUNT][TUNING_COUNT];
    calibration_factor(clusters->calibration, factor);
    const double *normals[INPUT_TUNING_COUNT];
    for (int key = 0; key < INPUT_TUNING_COUNT; key++) {
        normals[key] = luck_normals(clusters->luck, LUCK_INPUT, key);
        for (size_t d = 0; d < clusters->luck->draw_count; d++) {
            double score = 0;
            for (int k = 0; k <= key; k++)
                score += factor[key][k] * normals[k][d];
            clusters->draws[d * clusters->point_count][key] =
                expm1(log_time(clusters->calibration, key, score));
        }
    }
}

static void draw_conditions(const Clusters *clusters) {
    const Doubt *doubt = &clusters->calibration->doubt;
    const double *jitter = luck_normals(clusters->luck, LUCK_INPUT, INPUT_JITTER);
    const double *placement = luck_normals(clusters->luck, LUCK_INPUT, INPUT_PLACEMENT);
    double fragmented_below = normal_quantile(fmin(fmax(doubt->fragmented_chance, 1e-9), 1 - 1e-9));
    for (size_t d = 0; d < clusters->luck->draw_count; d++) {
        Excesses *draw = &clusters->draws[d * clusters->point_count];
        draw[0][INPUT_JITTER] = doubt->jitter * exp(jitter_spread * jitter[d]);
        draw[0][INPUT_PLACEMENT] = placement[d] < fragmented_below;
        for (size_t p = 1; p < clusters->point_count; p++)
            memcpy(draw[p], draw[0], sizeof draw[0]);
    }
}

/* The largest of n exponential slowdowns is their mean times ln n plus a Gumbel variable. Each
 * count keeps the GPUs of the count before, and adds some. */
static void draw_slowest_gpu(const Clusters *clusters) {
    const Doubt *doubt = &clusters->calibration->doubt;
    const double *size = luck_normals(clusters->luck, LUCK_INPUT, INPUT_SLOW_GPU);
    for (size_t p = 0; p < clusters->point_count; p++) {
        const double *gumbels = luck_gumbels(clusters->luck, LUCK_SLOWEST_GPU, p);
        double log_added =
            log(fmax(clusters->points[p].gpus - (p > 0 ? clusters->points[p - 1].gpus : 0), 1));
        for (size_t d = 0; d < clusters->luck->draw_count; d++) {
            Excesses *draw = &clusters->draws[d * clusters->point_count];
            double mean = doubt->slow_gpu_tail * exp(doubt->error_spread * size[d]);
            draw[p][INPUT_SLOW_GPU] =
                fmax(p > 0 ? draw[p - 1][INPUT_SLOW_GPU] : 0, mean * (log_added + gumbels[d]));
        }
    }
}

/* Beyond two nodes, or beyond what a calibration measured, the bandwidth that a job reaches decays
 * (in half the clusters) and wanders with each doubling, and each new tier of switches may cost
 * some more. */
static void draw_bandwidth_drift(const Clusters *clusters, Arena *arena) {
    const Doubt *doubt = &clusters->calibration->doubt;
    const double *decay = luck_normals(clusters->luck, LUCK_DECAY, 0);
    double *drift = ARENA_ARRAY(arena, double, clusters->luck->draw_count);
    double known_gpus =
        fmax(2 * clusters->points[0].gpus_per_node, clusters->calibration->network_gpus);
    Reach known_reach = REACH_LEAF;
    for (size_t p = 0; p < clusters->point_count; p++) {
        const Response *point = &clusters->points[p];
        double doublings = fmax(log2(point->gpus / known_gpus), 0);
        double tiers = doublings > 0 ? fmax((double)point->reach - known_reach, 0) : 0;
        double walk = doubt->bandwidth_walk * sqrt(doublings);
        double tier_spread = doubt->tier_spread * sqrt(tiers);
        const double *step = luck_normals(clusters->luck, LUCK_BANDWIDTH_STEP, p);
        const double *tier = luck_normals(clusters->luck, LUCK_BANDWIDTH_TIER, point->reach);
        for (size_t d = 0; d < clusters->luck->draw_count; d++) {
            drift[d] += doubt->bandwidth_decay * fmax(decay[d], 0) * doublings + walk * step[d] +
                        tier_spread * fmax(tier[d], 0);
            double *excess =
                &clusters->draws[d * clusters->point_count + p][TUNING_NETWORK_BANDWIDTH];
            *excess = fmax((1 + *excess) * exp(fmin(drift[d], 10)) - 1, best_bandwidth_excess);
        }
        known_gpus = fmax(known_gpus, point->gpus);
        known_reach = point->reach > known_reach ? point->reach : known_reach;
    }
}

Excesses *clusters_draw(Arena *arena, Luck *luck, const Calibration *calibration,
                        const Response *points, size_t point_count) {
    Clusters clusters = {luck, calibration, points, point_count,
                         ARENA_ARRAY(arena, Excesses, luck->draw_count * point_count)};
    draw_tuning(&clusters);
    draw_conditions(&clusters);
    draw_slowest_gpu(&clusters);
    draw_bandwidth_drift(&clusters, arena);
    return clusters.draws;
}
