/* What a comparison chooses for each case: its GPUs within a limit, its spares and its layout. */
#include <math.h>

#include "analysis/compare/study.h"
#include "analysis/plan/plan.h"
#include "run/changes.h"
#include "run/trial/goodput.h"
#include "workloads/training/divide.h"

/* A job that fills a limit seldom divides its batch, which may therefore grow by this share. */
static const double batch_slack = 0.25;

typedef struct {
    Study *study;
    const char *name;
    PreparedCase given;
    Error *err;
} Shaper;

/* One way to run the case. */
typedef struct {
    Case c;
    cJSON *set;
    const char *layout;
    int open_layouts;
    CaseResult result; /* with no run, unless it was simulated */
} Option;

bool study_is_limited(const Study *study) {
    return isfinite(study->comparison->power_limit_w) || isfinite(study->comparison->budget_usd);
}

/* A platform of fixed size has the nodes that it has, and a fleet does without a failed replica. */
static int spare_nodes_for(const PreparedCase *given, int gpus) {
    const Platform *platform = given->platform;
    const Failures *failures = &given->scenario->failures;
    if (!given->scenario->has_failures)
        return 0;
    if (failures->spare_nodes >= 0)
        return failures->spare_nodes;
    if (given->workload->serving || platform->nics_per_node == 0)
        return 0;
    int wanted = goodput_best_spare_nodes(failures, platform, gpus);
    if (platform->nodes == 0)
        return wanted;
    int domain_nodes = platform->domain_gpus / platform->gpus_per_node;
    int unused = platform->nodes / domain_nodes - exposure_of(failures, platform, gpus).domains;
    return (int)fmin(wanted, fmax(unused, 0) * domain_nodes);
}

/* Cannot run when what must be installed for that many GPUs is past a limit. */
static bool check_limits(const Shaper *shaper, int gpus, Error *err) {
    const Comparison *limits = shaper->study->comparison;
    const Platform *platform = shaper->given.platform;
    Arena *arena = shaper->study->arena;
    int spares = spare_nodes_for(&shaper->given, gpus);
    int installed = installed_gpus(platform, gpus, spares);
    Installation installation;
    if (!installation_build(platform, gpus, spares, shaper->given.scenario->power_cap_w,
                            &installation, err))
        return false;
    double watts = installation_facility_w(&installation);
    double usd = installation_capex_usd(&installation, &platform->ownership.prices);
    if (isnan(usd) && isfinite(limits->budget_usd))
        return BAD_INPUT(err, NULL, "--budget",
                         "a device of %s has no price; give platform.prices.gpu_usd",
                         platform->name);
    if (watts > limits->power_limit_w)
        return CANNOT_RUN(err,
                          "%d installed GPUs of %s draw up to %s, over the limit; raise --power",
                          installed, platform->name, quantity_text(arena, QUANTITY_POWER, watts));
    if (usd > limits->budget_usd)
        return CANNOT_RUN(err, "%d installed GPUs of %s cost $%s, over the budget; raise --budget",
                          installed, platform->name,
                          quantity_text(arena, QUANTITY_COUNT, round(usd)));
    return true;
}

/* The largest multiple of `unit`, up to `most`, within the limits; 0 when one unit is past them. */
static int most_gpus_within(const Shaper *shaper, int unit, int most) {
    Error ignored;
    int within = 0, past = 1;
    for (; past <= most / unit && check_limits(shaper, past * unit, &ignored); past *= 2)
        within = past;
    past = past > most / unit ? most / unit + 1 : past;
    while (past - within > 1) {
        int middle = (within + past) / 2;
        if (check_limits(shaper, middle * unit, &ignored))
            within = middle;
        else
            past = middle;
    }
    return within * unit;
}

static Option option_at(const Shaper *shaper, int gpus) {
    Option option = {shaper->given.c, .set = json_new_object(shaper->study->arena)};
    const Scenario *scenario = shaper->given.scenario;
    option.c.gpus = gpus;
    if (scenario->has_failures && scenario->failures.spare_nodes < 0)
        set_number(option.set, "scenario.failures.spare_nodes",
                   spare_nodes_for(&shaper->given, gpus));
    return option;
}

static bool check_varied_keys(const Shaper *shaper, const cJSON *set) {
    const Grid *grid = shaper->study->grid;
    for (size_t d = 1; d < grid->dimensions.count; d++)
        if (json_member(set, grid->dimensions.items[d].key) &&
            !names_match(grid->dimensions.items[d].key, "workload.global_batch"))
            return BAD_INPUT(shaper->err, "--vary", grid->dimensions.items[d].key,
                             "--replan chooses this for each case; leave out one of the two");
    return true;
}

/* Applies the option's set, and then that of its best layout if one is asked for. */
static bool complete(const Shaper *shaper, double slack, Option *option) {
    const Study *study = shaper->study;
    Leader leader;
    if (!case_with(study->arena, &option->c, option->set, &option->c, shaper->err))
        return false;
    if (!study->comparison->replan)
        return true;
    if (!plan_first_layout(
            study->runner, study->arena, &option->c,
            &(PlanOptions){.top = 1, .batch_slack = slack, .effort = study->comparison->effort},
            &leader, &option->open_layouts, shaper->err))
        return false;
    option->layout = leader.name;
    option->result = leader.result;
    set_merge(option->set, leader.set);
    return check_varied_keys(shaper, leader.set) &&
           case_with(study->arena, &option->c, leader.set, &option->c, shaper->err);
}

/* The batch with which the workload's own layout divides among the GPUs; 0 when none is near. */
static int batch_that_divides(const Training *given, int gpus) {
    const Parallel *parallel = &given->parallel;
    Training training = *given;
    Layout layout;
    if (training_divides(&training, gpus, &layout))
        return layout.global_batch;
    double round = (double)gpus / (parallel->tp * parallel->pp * parallel->cp) * given->micro_batch;
    for (int more = 0; more < 2 && given->global_batch > 0; more++) {
        double batch = (ceil(given->global_batch / round) + more) * round;
        training.global_batch = (int)batch;
        if (batch <= given->global_batch * (1 + batch_slack) &&
            training_divides(&training, gpus, &layout))
            return layout.global_batch;
    }
    return 0;
}

typedef LIST(Option) Options;

/* A job may get slower as it grows, so smaller counts are tried too. */
static void list_own_layouts(const Shaper *shaper, int most, Options *options) {
    static const double shares[] = {1, 0.75, 0.5};
    const Training *training = shaper->given.workload->training;
    const Platform *platform = shaper->given.platform;
    int step = platform->gpus_per_node, last = most + 1;
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        int top = options->count > 0 ? options->items->c.gpus : most;
        int gpus = (int)fmin(shares[i] * top, last - 1) / step * step;
        Error ignored;
        while (gpus > 0 && ((training && batch_that_divides(training, gpus) == 0) ||
                            !check_limits(shaper, gpus, &ignored)))
            gpus -= step;
        if (gpus <= 0)
            return;
        Option option = option_at(shaper, last = gpus);
        if (training && batch_that_divides(training, gpus) != training->global_batch)
            set_number(option.set, "workload.global_batch", batch_that_divides(training, gpus));
        *LIST_PUSH(shaper->study->arena, options) = option;
    }
}

/* The count that fills the limit to within a few percent, and rounder ones, which more layouts
 * divide. Where NVLink joins a rack, each is a number of its segments. */
static void list_round_counts(const Shaper *shaper, int most, Options *options) {
    static const int coarseness[] = {32, 8, 2};
    const Training *training = shaper->given.workload->training;
    const Platform *platform = shaper->given.platform;
    int segment = 1 << (int)log2(platform->domain_gpus);
    int least = segment % platform->gpus_per_node == 0 ? segment : platform->gpus_per_node;
    for (size_t i = 0; i < COUNT_OF(coarseness); i++) {
        int unit = least;
        while (2 * unit * coarseness[i] <= most)
            unit *= 2;
        int gpus = most_gpus_within(shaper, unit, most);
        if (gpus == 0 || (options->count > 0 && options->items[options->count - 1].c.gpus == gpus))
            continue;
        Option option = option_at(shaper, gpus);
        if (training->global_batch == 0)
            set_number(option.set, "workload.global_batch",
                       ceil((double)most / training->parallel.tp / training->parallel.cp) *
                           training->micro_batch);
        *LIST_PUSH(shaper->study->arena, options) = option;
    }
}

static int most_job_gpus(const Platform *platform) {
    return platform_most_gpus(platform) > 0 ? platform_most_gpus(platform) : MAX_FABRIC_GPUS;
}

/* A verdict "within the limit" is unfair to a platform that stops short of it. */
static void warn_if_outgrown(const Shaper *shaper, int most, int unit) {
    const Platform *platform = shaper->given.platform;
    Installation larger;
    Error ignored;
    if (most + unit > most_job_gpus(platform) ||
        !installation_build(platform, most + unit, 0, 0, &larger, &ignored))
        result_warn(shaper->study->result,
                    "%s: the platform grows no larger than %d GPUs, so its size and not the limit "
                    "sets what it gives.",
                    shaper->name, most);
}

/* A copy keeps to one NVLink domain, or to domains of its own, as the fleet that is simulated does.
 */
static void fill_with_fleets(const Shaper *shaper, int gpus, Row *row) {
    const Platform *platform = shaper->given.platform;
    int domain = platform->domain_gpus, largest = most_job_gpus(platform);
    int domains = (platform_occupied_gpus(platform, gpus) + domain - 1) / domain;
    int unit = (int)fmin(domains * domain, largest);
    int most = most_gpus_within(shaper, unit, largest);
    if (most < gpus)
        return;
    row->filled_gpus = most;
    row->copies = most / unit * (int)fmax(floor((double)unit / gpus), 1);
    warn_if_outgrown(shaper, most, unit);
}

static bool fill_limit(const Shaper *shaper, Option *best) {
    const Study *study = shaper->study;
    const Platform *platform = shaper->given.platform;
    Error *err = shaper->err;
    if (!check_limits(shaper, platform->gpus_per_node, err))
        return false;
    /* In whole domains first: a count that takes segments of them needs more than its neighbours.
     * A platform of fixed size is installed whole, even where it ends in a part of one. */
    int most = platform->nodes > 0
                   ? most_job_gpus(platform)
                   : most_gpus_within(shaper, platform->domain_gpus, most_job_gpus(platform));
    Options options = {0};
    if (study->comparison->replan && shaper->given.workload->training)
        list_round_counts(shaper, most, &options);
    else
        list_own_layouts(shaper, most, &options);
    (void)CANNOT_RUN(err,
                     "the limit holds %d GPUs of %s, and the workload's layout runs on no count "
                     "up to that; add --replan, or raise the limit",
                     most, platform->name);
    for (Option *option = options.items; option < options.items + options.count; option++) {
        bool runs = complete(shaper, batch_slack, option);
        Case quick = option->c;
        quick.skip_blame = true;
        if (runs && !option->result.run)
            runs = runner_run_case(study->runner, study->arena, &quick, &option->result, err);
        if (!runs && err->status == STATUS_FAILED)
            return false;
        if (runs &&
            (!best->result.run || work_per_s_of(&option->result) > work_per_s_of(&best->result)))
            *best = *option;
    }
    if (best->result.run)
        warn_if_outgrown(shaper, most, platform->domain_gpus);
    if (best->result.run && best->c.gpus < 0.8 * most)
        result_warn(study->result,
                    "%s: the limit holds %d GPUs, but the job uses %d. A larger "
                    "workload.global_batch%s may use more.",
                    shaper->name, most, best->c.gpus,
                    study->comparison->replan ? "" : ", or --replan,");
    return best->result.run;
}

static bool shape(const Shaper *shaper, Option *option, Row *row) {
    const PreparedCase *given = &shaper->given;
    bool limited = study_is_limited(shaper->study);
    int gpus = given->c.gpus;
    if (limited && gpus == 0 && given->workload->serving)
        return BAD_INPUT(shaper->err, NULL, "--gpus",
                         "is missing; give the GPUs of one fleet, as in --gpus 8, and the limit is "
                         "filled with copies of it");
    if (limited && gpus == 0)
        return fill_limit(shaper, option);
    if (gpus == 0)
        return BAD_INPUT(shaper->err, NULL, "--gpus",
                         "is missing; say how many, as in --gpus 64, or give --power or --budget");
    if (limited && !check_limits(shaper, gpus, shaper->err))
        return false;
    if (limited && given->workload->serving)
        fill_with_fleets(shaper, gpus, row);
    *option = option_at(shaper, gpus);
    return complete(shaper, 0, option) &&
           (!study_chooses_rate(shaper->study, given->workload->serving) ||
            study_load_fleet(shaper->study, &option->c, option->set, shaper->err));
}

bool study_shape_cases(Study *study, Error *err) {
    Arena *arena = study->arena;
    for (size_t i = 0; i < study->count; i++) {
        Row *row = &study->rows[i];
        Shaper shaper = {study, grid_case_name(arena, study->grid, i), .err = err};
        Option option = {0};
        row->copies = 1;
        if (case_prepare(study->runner->memo, &study->cases[i], &shaper.given, err) &&
            shape(&shaper, &option, row)) {
            study->cases[i] = option.c;
            row->set = option.set;
            row->layout = option.layout;
            row->open_layouts = option.open_layouts;
        } else if (err->status == STATUS_FAILED || names_match(err->file, "--vary")) {
            return false;
        } else {
            study->results[i] = (CaseResult){err->status, arena_printf(arena, "%s", err->message),
                                             arena_printf(arena, "%s", err->file),
                                             .key = arena_printf(arena, "%s", err->key)};
        }
    }
    return true;
}
