/* The step time in what Megatron-LM and Megatron-DeepSpeed print while they train. */
#include <math.h>
#include <string.h>

#include "analysis/band/quantiles.h"
#include "analysis/measurements/formats.h"
#include "base/files/signs.h"
#include "base/files/text.h"
#include "base/units.h"
#include "workloads/import/import.h"

enum { MAX_TABLE_BYTES = 1 << 20 };

/* Of the arguments that a log starts with, those that shape the step. */
static const struct {
    const char *argument;
    const char *column;
} arguments[] = {
    {"tensor_model_parallel_size", "tp"}, {"pipeline_model_parallel_size", "pp"},
    {"context_parallel_size", "cp"},      {"expert_model_parallel_size", "ep"},
    {"micro_batch_size", "micro_batch"},  {"seq_length", "seq_len"},
};

/* Rows of the printed table whose meaning the importer knows, and the keys that each settles. A key
 * that the importer leaves out has its default in the job that ran, whatever the workload says. */
static const struct {
    const char *row;
    const char *keys[4];
    bool has_no_default; /* so the workload's stands if it is left out */
} settings[] = {
    {"virtual_pipeline_model_parallel_size", .keys = {"parallel.vpp"}},
    {"sequence_parallel", .keys = {"parallel.sequence_parallel"}},
    {"recompute_granularity",
     .keys = {"recompute", "recompute_modules", "recompute_method", "recompute_num_layers"}},
    {"checkpoint_activations",
     .keys = {"recompute", "recompute_modules", "recompute_method", "recompute_num_layers"}},
    {"bf16", .keys = {"precision"}},
    {"decoder_first_pipeline_num_layers",
     .keys = {"parallel.first_stage_layers", "parallel.last_stage_layers"}},
    {"optimizer_cpu_offload", .keys = {"offload"}},
    {"optimizer", .keys = {"optimizer"}},
    {"use_distributed_optimizer", .keys = {"parallel.zero"}, .has_no_default = true},
    {"expert_tensor_parallel_size", .keys = {"parallel.expert_tp"}, .has_no_default = true},
    {"overlap_grad_reduce", .keys = {"software.overlap_grad_reduce"}, .has_no_default = true},
    {"overlap_param_gather", .keys = {"software.overlap_param_gather"}, .has_no_default = true},
};

/* Libraries print numbers of their own by the same names, so the job's table has the last word. */
typedef struct {
    double value;
    bool is_final;
} Stated;

/* One start of the job. Numbers are 0 where the log does not say. */
typedef struct {
    Stated gpus, arguments[COUNT_OF(arguments)];
    const char *zero_stage;       /* from DeepSpeed's own table; NULL without one */
    double global_batch, seq_len; /* of its last iteration: either may grow as it goes */
    LIST(double) times_s;         /* since they last changed */
    int last_line;
    Text table;
    bool is_past_table;
} TrainingLog;

bool megatron_log_recognise(const Measurements *file, const char *text) {
    (void)file;
    return looks_like_megatron_log(text);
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
    double seq_len = number_after(line, "actual seqlen");
    keep_if_given(&seq_len, number_after(line, "curriculum seqlen"));
    if ((batch > 0 && batch != log->global_batch) || (seq_len > 0 && seq_len != log->seq_len))
        log->times_s.count = 0;
    keep_if_given(&log->global_batch, batch);
    keep_if_given(&log->seq_len, seq_len);
    *LIST_PUSH(arena, &log->times_s) = time_s;
    log->last_line = number;
}

static bool starts_run(const char *line) {
    return number_after(line, "using world size") > 0 ||
           strstr(line, "------ arguments ------") != NULL;
}

static void state(Stated *stated, double value, bool is_final) {
    if (value > 0 && !stated->is_final)
        *stated = (Stated){value, is_final};
}

static void read_setting(Arena *arena, const char *line, TrainingLog *log) {
    bool is_row = strstr(line, " ...") != NULL;
    state(&log->gpus, number_after(line, "using world size"), true);
    /* DeepSpeed's config counts replicas by that name, and a launcher's WORLD_SIZE may be nodes. */
    if (!strstr(line, "config.py") && (is_row || strstr(line, "world_size")))
        state(&log->gpus, number_after(line, "world_size"), is_row);
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        state(&log->arguments[i], number_after(line, arguments[i].argument), is_row);
    double stage = number_after(line, "zero_optimization_stage");
    if (stage >= 0)
        log->zero_stage = arena_printf(arena, "%g", stage);
    log->is_past_table |= log->last_line > 0 || strstr(line, "-- end of arguments --");
    if (is_row && !log->is_past_table && log->table.length < MAX_TABLE_BYTES)
        text_printf(&log->table, " %s\n", line);
}

/* Reads up to the end of the text, or to the line at which the job is started again. */
static TrainingLog read_run(Arena *arena, char **text, const char **line, int *number) {
    TrainingLog log = {.table = {.arena = arena}};
    for (; *line; *line = next_line(text), ++*number) {
        if (looks_like_megatron_log(*line)) {
            read_iteration(arena, *line, *number, &log);
            continue;
        }
        if ((log.last_line > 0 || log.is_past_table) && starts_run(*line))
            break;
        read_setting(arena, *line, &log);
    }
    return log;
}

static void add_table(const Measurements *file, const char *table, MeasuredRun *run) {
    Arena *arena = file->arena;
    Source logged;
    Error refusal;
    if (!import_megatron_table(arena, file->path, arena_printf(arena, "%s", table), &logged,
                               &refusal)) {
        result_warn(file->result, "The workload may not be the job that ran: %s.", refusal.message);
        return;
    }
    run->model = json_given(logged.json, "model");
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (!strstr(table, arena_printf(arena, " %s ...", settings[i].row)))
            continue;
        for (size_t k = 0; k < COUNT_OF(settings[i].keys) && settings[i].keys[k]; k++) {
            const char *key = settings[i].keys[k];
            const cJSON *value = json_given(logged.json, key);
            if (!value && settings[i].has_no_default)
                continue;
            *LIST_PUSH(arena, &run->settings) =
                (Cell){key, value ? json_print(arena, value, false) : "null",
                       json_given_number(value, ""), arena_printf(arena, "workload.%s", key)};
        }
    }
}

static bool add_run(Measurements *file, TrainingLog *log, Error *err) {
    MeasuredRun *run =
        measured_run_new(file, arena_printf(file->arena, "line %d", log->last_line), err);
    double step_s = median_of(log->times_s.items + 1, log->times_s.count - 1);
    if (!run || !measured_run_add_number(file, run, "gpus", log->gpus.value, err) ||
        !measured_run_add_number(file, run, "step_time_s", step_s, err) ||
        !measured_run_add_number(file, run, "global_batch", log->global_batch, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(arguments); i++) {
        bool has_grown = log->seq_len > 0 && names_match(arguments[i].column, "seq_len");
        double value = has_grown ? log->seq_len : log->arguments[i].value;
        if (!measured_run_add_number(file, run, arguments[i].column, value, err))
            return false;
    }
    add_table(file, text_chars(&log->table), run);
    return !log->zero_stage ||
           measured_run_add(file, run, (Cell){"zero", log->zero_stage, NAN, NULL}, err);
}

bool megatron_log_read(Measurements *file, char *text, Error *err) {
    if (!measured_check_kind(file, KIND_TRAINING, "a log of training", err))
        return false;
    size_t most_times = 0;
    int number = 1;
    for (const char *line = next_line(&text); line;) {
        TrainingLog log = read_run(file->arena, &text, &line, &number);
        most_times = log.times_s.count > most_times ? log.times_s.count : most_times;
        if (log.times_s.count >= 2 && !add_run(file, &log, err))
            return false;
    }
    return most_times >= 2 ||
           BAD_INPUT(err, file->path, NULL,
                     "it has %zu lines with \"elapsed time per iteration\" at its last batch size "
                     "and length, and the first includes start-up; log at least two",
                     most_times);
}
