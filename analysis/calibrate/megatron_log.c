/* The step time in what Megatron-LM and Megatron-DeepSpeed print while they train. */
#include <math.h>
#include <string.h>

#include "analysis/band/quantiles.h"
#include "analysis/calibrate/evidence.h"
#include "base/file.h"
#include "base/units.h"

static const char iteration_label[] = "elapsed time per iteration";

/* Of the arguments that a log starts with, those that shape the step. */
static const struct {
    const char *argument;
    const char *path;
} arguments[] = {
    {"tensor_model_parallel_size", "workload.parallel.tp"},
    {"pipeline_model_parallel_size", "workload.parallel.pp"},
    {"context_parallel_size", "workload.parallel.cp"},
    {"expert_model_parallel_size", "workload.parallel.ep"},
    {"micro_batch_size", "workload.micro_batch"},
    {"seq_length", "workload.seq_len"},
};

/* Numbers are 0 where the log does not say. */
typedef struct {
    double gpus;
    double global_batch;
    double arguments[COUNT_OF(arguments)];
    LIST(double) times_s; /* since the batch last changed */
    int last_line;
} TrainingLog;

bool megatron_log_recognise(const char *text) {
    return strcasestr(text, iteration_label) != NULL;
}

/* After a label that stands as a word, and the dots or colon that follow it; NAN for none. */
static double number_after(const char *line, const char *label) {
    const char *at = strcasestr(line, label);
    if (!at || (at > line && !strchr(" \t:]|", at[-1])))
        return NAN;
    at += strlen(label);
    double value = NAN;
    size_t gap = strspn(at, " \t.:=");
    return gap > 0 && number_scan(at + gap, &value) ? value : NAN;
}

static void keep_if_given(double *kept, double value) {
    *kept = value > 0 ? value : *kept;
}

static void read_iteration(Arena *arena, const char *line, int number, TrainingLog *log) {
    double time_s = number_after(line, "elapsed time per iteration (ms)") / 1000;
    keep_if_given(&time_s, number_after(line, "elapsed time per iteration (s)"));
    if (!(time_s > 1e-9 && time_s < 1e9))
        return;
    double batch = number_after(line, "global batch size");
    if (batch > 0 && batch != log->global_batch)
        log->times_s.count = 0;
    keep_if_given(&log->global_batch, batch);
    *LIST_PUSH(arena, &log->times_s) = time_s;
    log->last_line = number;
}

static TrainingLog read_log(Arena *arena, char *text) {
    TrainingLog log = {0};
    int number = 0;
    for (char *line; (line = next_line(&text));) {
        number++;
        if (strcasestr(line, iteration_label)) {
            read_iteration(arena, line, number, &log);
            continue;
        }
        keep_if_given(&log.gpus, number_after(line, "using world size"));
        keep_if_given(&log.gpus, number_after(line, "world_size"));
        for (size_t i = 0; i < COUNT_OF(arguments); i++)
            keep_if_given(&log.arguments[i], number_after(line, arguments[i].argument));
    }
    return log;
}

bool evidence_read_megatron_log(Evidence *evidence, const char *path, char *text, Error *err) {
    Arena *arena = evidence->arena;
    TrainingLog log = read_log(arena, text);
    if (log.times_s.count < 2)
        return BAD_INPUT(err, path, NULL,
                         "it has %zu lines with \"%s\" at its last batch size, and the first "
                         "includes start-up; log at least two",
                         log.times_s.count, iteration_label);
    Measurement step = {.name = "step_time_s",
                        .path = "step_time_s",
                        .noise = STEP_NOISE,
                        .value = median_of(log.times_s.items + 1, log.times_s.count - 1),
                        .origin = {path, arena_printf(arena, "line %d", log.last_line)}};
    Case c;
    if (!evidence_workload_case(evidence, (int)fmin(log.gpus, INT32_MAX), (Origin){path, NULL}, &c,
                                err) ||
        (log.global_batch > 0 &&
         !case_set_number(arena, &c, "workload.global_batch", log.global_batch, err)))
        return false;
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        if (log.arguments[i] > 0 &&
            !case_set_number(arena, &c, arguments[i].path, log.arguments[i], err))
            return false;
    return evidence_add_experiment(evidence, EXPERIMENT_WORKLOAD, &c, step.origin, &step.experiment,
                                   err) &&
           evidence_add(evidence, step, err);
}
