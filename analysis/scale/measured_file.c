#include "analysis/scale/measured_file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/measurements/benchmarks/load.h"
#include "analysis/measurements/formats.h"
#include "analysis/measurements/possible.h"

/* Repeats whose middle half spans more than this ratio are not one measurement. */
static const double repeat_ratio = 1.1;

typedef struct {
    Arena *arena;
    const ScaleQuestion *question;
    Measurements file;
    Case scaled; /* at the count of the last row that had a setting */
    bool scales;
} Reader;

static const Case *scale_to(Reader *reader, int gpus) {
    const ScaleQuestion *question = reader->question;
    Case *c = &reader->scaled;
    if (c->gpus != gpus) {
        double work = 1;
        Error ignored; /* the study reports a count that cannot run */
        *c = question->c;
        c->gpus = gpus;
        reader->scales = question->rule->adapt(reader->arena, question, c, &work, &ignored);
    }
    return c;
}

/* What `scale` simulates for the key at this count; NULL when the inputs leave it to a default. */
static const cJSON *simulated_setting(Reader *reader, const char *key, int gpus) {
    const Case *c = scale_to(reader, gpus);
    const Source *input = key[0] == 'w'   ? &c->workload
                          : key[0] == 'p' ? &c->platform
                                          : &c->scenario;
    return reader->scales ? json_given(input->json, strchr(key, '.') + 1) : NULL;
}

/* A row of another batch or layout would pass for a fault of the cluster. */
static bool check_setting(Reader *reader, const MeasuredRun *run, const Cell *cell, Error *err) {
    const cJSON *simulated = simulated_setting(reader, cell->set_key, run->gpus);
    double expected = json_given_number(simulated, "");
    if (isnan(expected) || isnan(cell->number)) {
        const char *written = simulated ? json_print(reader->arena, simulated, false) : "null";
        const char *choice = cJSON_GetStringValue(simulated);
        if (strcmp(written, cell->text) != 0 && !(choice && names_match(choice, cell->text)))
            column_warn_unused(&reader->file, cell->column);
        return true;
    }
    return fabs(cell->number - expected) <= 0.01 * fabs(cell->number) ||
           BAD_MEASUREMENT(err, run->origin,
                           "%s is %g, but %s scaling has %g on %d GPUs; check --weak and %s, or "
                           "give runs of other settings to `prerun calibrate`",
                           cell->column, cell->number, reader->question->scaling, expected,
                           run->gpus, cell->set_key);
}

/* A throughput of training stands for the time of the step that is simulated at its count. */
static double metric_value(Reader *reader, const MeasuredRun *run, const char *key) {
    double value = measured_value(run, key), tokens_per_s = measured_value(run, "tokens_per_s");
    PreparedCase prepared;
    if (value > 0 || tokens_per_s == 0 ||
        !case_prepare(reader->question->runner->memo, scale_to(reader, run->gpus), &prepared,
                      &(Error){0}))
        return value;
    return measured_step_tokens(&prepared) / tokens_per_s;
}

static bool add_run(Reader *reader, const MeasuredRun *run, MeasuredList *out, Error *err) {
    const ScaleRule *rule = reader->question->rule;
    if (run->gpus == 0)
        return BAD_MEASUREMENT(err, run->origin,
                               "it does not say how many GPUs ran; add gpus to it, or a line such "
                               "as \"gpus: 8\" above printed output");
    if (run->readings.count == 0) {
        result_warn(reader->file.result, "%s: rows with no measurement are passed over.",
                    run->origin.file);
        return true;
    }
    for (size_t m = 0; m < rule->metric_count; m++) {
        double value = metric_value(reader, run, rule->metrics[m].key);
        if (value > 0)
            *LIST_PUSH(reader->arena, out) = (Measured){run->gpus, m, value, run->origin.where};
    }
    for (size_t i = 0; i < run->settings.count; i++)
        if (!check_setting(reader, run, &run->settings.items[i], err))
            return false;
    return true;
}

static int compare_figures(const void *a, const void *b) {
    const Measured *x = a, *y = b;
    if (x->at != y->at)
        return x->at > y->at ? 1 : -1;
    if (x->metric != y->metric)
        return x->metric > y->metric ? 1 : -1;
    return (x->value > y->value) - (x->value < y->value);
}

static void warn_of_scatter(const Reader *reader, const MeasuredList *measured) {
    Arena *arena = reader->arena;
    Measured *sorted = arena_copy(arena, measured->items, measured->count, sizeof *sorted);
    qsort(sorted, measured->count, sizeof *sorted, compare_figures);
    for (size_t start = 0, end = 0; start < measured->count; start = end) {
        while (end < measured->count && sorted[end].at == sorted[start].at &&
               sorted[end].metric == sorted[start].metric)
            end++;
        size_t quarter = (end - start) / 4;
        double low = sorted[start + quarter].value, high = sorted[end - 1 - quarter].value;
        const Metric *metric = &reader->question->rule->metrics[sorted[start].metric];
        if (high > repeat_ratio * low)
            result_warn(reader->file.result,
                        "%s: the repeats on %.0f GPUs run from %s to %s, and the band trusts their "
                        "median. Leave out warm-up steps, or measure again.",
                        reader->question->measured_path, sorted[start].at,
                        metric_words(arena, metric, low), metric_words(arena, metric, high));
    }
}

bool scale_read_measured(Arena *arena, const ScaleQuestion *question, MeasuredList *out,
                         cJSON *result, Error *err) {
    const ScaleRule *rule = question->rule;
    *out = (MeasuredList){0};
    if (!question->measured_path)
        return true;
    const Workload *workload = question->first.workload;
    const char **wanted = ARENA_ARRAY(arena, const char *, rule->metric_count + 3);
    wanted[0] = "gpus";
    for (size_t m = 0; m < rule->metric_count; m++)
        wanted[m + 1] = rule->metrics[m].key;
    wanted[rule->metric_count + 1] = workload->training ? "tokens_per_s" : NULL;
    Reader reader = {.arena = arena,
                     .question = question,
                     .file = {arena, question->measured_path, workload->kind, wanted,
                              .result = result,
                              .gpus = question->count_count == 1 ? question->counts[0] : 0}};
    if (!measurements_read(&reader.file, err))
        return false;
    for (size_t i = 0; i < reader.file.runs.count; i++) {
        measured_check_model(&reader.file, &reader.file.runs.items[i], workload);
        if (!benchmark_check_requests(&reader.file, &reader.file.runs.items[i], workload, err) ||
            !add_run(&reader, &reader.file.runs.items[i], out, err))
            return false;
    }
    if (out->count == 0)
        return BAD_INPUT(err, question->measured_path, NULL,
                         "there is no measurement; give rows under the header gpus,%s", wanted[1]);
    warn_of_scatter(&reader, out);
    return true;
}

/* Of each metric, only the measurement that claims the most needs checking. */
bool scale_check_measured(Arena *arena, const ScaleQuestion *question, const Case *c,
                          const MeasuredList *measured, Error *err) {
    for (size_t m = 0; m < question->rule->metric_count; m++) {
        const Metric *metric = &question->rule->metrics[m];
        const Measured *best = NULL;
        for (const Measured *one = measured->items; one && one < measured->items + measured->count;
             one++)
            if (one->at == c->gpus && one->metric == m &&
                (!best || (one->value > best->value) == metric->is_rate))
                best = one;
        if (!best)
            continue;
        PreparedCase prepared;
        Reading reading = {figure_named(metric->key), best->value};
        Origin origin = {question->measured_path, best->where};
        if (!case_prepare(question->runner->memo, c, &prepared, err) ||
            !measurement_is_possible(arena, &prepared, reading, origin, err))
            return false;
    }
    return true;
}
