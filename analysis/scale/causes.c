#include "analysis/scale/causes.h"

#include <math.h>
#include <string.h>

#include "analysis/band/quantiles.h"

/* A cause must cost this share of the step to be blamed for lost efficiency. */
static const double least_loss = 0.002;

typedef double Seconds[CAUSE_COUNT];

static double sum_of(const Seconds seconds) {
    double total = 0;
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        total += seconds[cause];
    return total;
}

/* The simulated breakdown, plus each input's delay where its simulations showed it to land. */
static void breakdown_of_draw(const Study *study, size_t draw, size_t point, Seconds seconds) {
    const Response *response = &study->responses[point];
    double terms[INPUT_COUNT];
    double total =
        response_terms(response, 0, ensemble_excesses(&study->ensemble, draw, point), terms);
    double seconds_per_term =
        sum_of(response->breakdown_s) * (fabs(total) > 1e-9 ? expm1(total) / total : 1);
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        seconds[cause] = response->breakdown_s[cause];
        for (int input = 0; input < INPUT_COUNT; input++)
            seconds[cause] +=
                seconds_per_term * terms[input] * response->inputs[input].causes[cause];
    }
}

static Seconds *breakdowns_at(const Study *study, size_t point) {
    Seconds *draws = ARENA_ARRAY(study->arena, Seconds, study->ensemble.draw_count);
    for (size_t d = 0; d < study->ensemble.draw_count; d++)
        breakdown_of_draw(study, d, point, draws[d]);
    return draws;
}

static void middle_of(const Study *study, Seconds *draws, Seconds middle) {
    const Ensemble *ensemble = &study->ensemble;
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        for (size_t d = 0; d < ensemble->draw_count; d++)
            ensemble->scratch[d] = draws[d][cause];
        middle[cause] = fmax(quantile_of(ensemble->scratch, ensemble->draw_count, 0.5), 0);
    }
}

/* The cause whose GPU-seconds for the same work grew most. */
static const char *largest_loss(const Study *study, size_t from, const Seconds before, size_t to,
                                const Seconds after) {
    const StudyPoint *small = &study->points[from], *large = &study->points[to];
    double ideal_ratio = large->work / small->work * small->gpus / large->gpus;
    const char *name = json_text(large->run, "bottleneck");
    double most = least_loss * sum_of(after);
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        double lost = after[cause] - before[cause] * ideal_ratio;
        if (lost > most) {
            most = lost;
            name = cause_names[cause];
        }
    }
    return name;
}

const char *cause_of_loss(const Study *study, size_t from, size_t to) {
    if (study->curve.metrics[0].is_rate)
        return json_text(study->points[to].run, "bottleneck");
    Seconds before, after;
    middle_of(study, breakdowns_at(study, from), before);
    middle_of(study, breakdowns_at(study, to), after);
    return largest_loss(study, from, before, to, after);
}

static void add_probabilities(const Study *study, size_t point, Seconds *first, Seconds *here,
                              cJSON *entry) {
    size_t draws = study->ensemble.draw_count;
    const char **names = ARENA_ARRAY(study->arena, const char *, draws);
    for (size_t d = 0; d < draws; d++)
        names[d] = largest_loss(study, study->first, first[d], point, here[d]);
    cJSON *chances = cJSON_AddObjectToObject(entry, "bottleneck_probabilities");
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        double count = 0;
        for (size_t d = 0; d < draws; d++)
            count += strcmp(names[d], cause_names[cause]) == 0;
        if (count > 0)
            cJSON_AddNumberToObject(chances, cause_names[cause], count / (double)draws);
    }
}

/* The first count's step time already holds its slow GPUs (see Curve.anchor), so `straggler` shows
 * what the scenario and the added GPUs bring. */
static void add_breakdown(const Study *study, size_t point, const Seconds first, Seconds here,
                          cJSON *entry) {
    const Response *anchor = &study->responses[study->first];
    double included =
        (first[CAUSE_STRAGGLER] - anchor->breakdown_s[CAUSE_STRAGGLER]) / sum_of(first);
    here[CAUSE_STRAGGLER] = fmax(here[CAUSE_STRAGGLER] - included * sum_of(here), 0);
    double stretch = ensemble_band(&study->ensemble, point, 0).mid / sum_of(here);
    cJSON *breakdown = cJSON_AddObjectToObject(entry, "breakdown_s");
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        if (here[cause] > 0 ||
            json_at(json_at(study->points[point].run, "breakdown_s"), cause_names[cause]))
            cJSON_AddNumberToObject(breakdown, cause_names[cause], here[cause] * stretch);
}

void scale_add_causes(const Study *study, size_t point, cJSON *entry) {
    if (study->curve.metrics[0].is_rate || sum_of(study->responses[point].breakdown_s) <= 0) {
        cJSON_AddStringToObject(entry, "bottleneck",
                                json_text(study->points[point].run, "bottleneck"));
        return;
    }
    Seconds *first = breakdowns_at(study, study->first), *here = breakdowns_at(study, point);
    Seconds first_middle, middle;
    middle_of(study, first, first_middle);
    middle_of(study, here, middle);
    cJSON_AddStringToObject(entry, "bottleneck",
                            largest_loss(study, study->first, first_middle, point, middle));
    add_probabilities(study, point, first, here, entry);
    add_breakdown(study, point, first_middle, middle, entry);
}
