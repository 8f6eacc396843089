/* The throughput in what torchtitan prints while it trains. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "analysis/band/quantiles.h"
#include "analysis/measurements/formats.h"
#include "base/files/signs.h"
#include "base/files/text.h"

/* A first stretch of steps this far below the later ones is still compiling or warming up. */
static const double warm_share = 0.9;
/* Steps of one job at one pace have quartiles far nearer than this. */
static const double widest_quartiles = 1.25;

/* One start of the job. Numbers are 0 where the log does not say. */
typedef struct {
    double gpus, tp, pp, cp, ep, expert_tp, replicas;
    double shards_in_ep; /* in the releases whose mesh has no ep of its own */
    double local_batch, global_batch, seq_len, parameters;
    bool is_sharded, recomputes, recomputes_all, offloads;
    bool is_wrapped;       /* for data parallelism, which comes after any checkpointing */
    const char *precision; /* NULL unless its layers were converted */
    double first_step;
    LIST(double) rates; /* tokens a second on one GPU, without those of the first step */
    int last_line;
} TitanLog;

/* A whole number, which may have commas between its thousands; 0 for none. */
static double count_at(const char *text) {
    double count = 0;
    for (text += strspn(text, " "); isdigit((unsigned char)*text) && count < 1e15; text++) {
        count = 10 * count + (*text - '0');
        text += text[1] == ',' && strspn(text + 2, "0123456789") == 3;
    }
    return count;
}

static double count_after(const char *line, const char *label) {
    const char *at = strstr(line, label);
    return at ? count_at(at + strlen(label)) : 0;
}

static double count_before(const char *line, const char *label) {
    const char *at = strstr(line, label);
    while (at && at > line && (isdigit((unsigned char)at[-1]) || at[-1] == ','))
        at--;
    return at ? count_at(at) : 0;
}

/* Early releases called it words a second. */
static const char *rate_label(const char *text) {
    return strstr(text, "tps: ") ? "tps: " : "wps: ";
}

bool torchtitan_log_recognise(const Measurements *file, const char *text) {
    (void)file;
    return looks_like_torchtitan_log(text);
}

static void take_dimension(TitanLog *log, const char *name, double size) {
    if (!(size >= 1))
        return;
    bool is_expert = names_match(name, "ep") || names_match(name, "etp"); /* lies over the others */
    log->gpus *= is_expert ? 1 : size;
    log->is_sharded |= size > 1 && (text_starts_with(name, "dp_shard") || names_match(name, "cp"));
    double *kept = names_match(name, "tp")               ? &log->tp
                   : names_match(name, "pp")             ? &log->pp
                   : names_match(name, "cp")             ? &log->cp
                   : names_match(name, "ep")             ? &log->ep
                   : names_match(name, "etp")            ? &log->expert_tp
                   : names_match(name, "dp_shard_in_ep") ? &log->shards_in_ep
                   : names_match(name, "dp_replicate")   ? &log->replicas
                                                         : NULL;
    if (kept)
        *kept = size;
    if (names_match(name, "dp_shard_mod_ep"))
        log->shards_in_ep = 1;
}

/* "... with parallelism: pp=1, dp_replicate=1, dp_shard=8, cp=1, tp=1, ep=1", or in older releases
 * "... with ['dp_shard', 'tp'], [4, 2]", which leaves out the dimensions of one. */
static void read_mesh(Arena *arena, const char *text, TitanLog *log) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz_";
    log->gpus = log->tp = log->pp = log->cp = log->ep = log->replicas = 1;
    const char *sizes = strstr(text, "], [");
    const char *end = sizes ? sizes : text + strlen(text);
    sizes = sizes ? sizes + strlen("], [") : NULL;
    while ((text += strcspn(text, letters)) < end) {
        const char *name = arena_text(arena, text, strspn(text, letters));
        text += strlen(name);
        if (sizes) {
            take_dimension(log, name, count_at(sizes));
            sizes += strcspn(sizes, " ");
            sizes += *sizes == ' ';
        } else if (*text == '=') {
            take_dimension(log, name, count_at(text + 1));
        }
    }
    /* There ep also spans cp, and tp or not by a setting that the log does not show. */
    if (log->shards_in_ep > 0)
        log->ep = log->tp == 1 ? log->shards_in_ep * log->cp : 0;
}

static const char *mesh_in(const char *line) {
    const char *at = strstr(line, "Building ") ? strstr(line, "device mesh with ") : NULL;
    return at ? at + strlen("device mesh with ") : NULL;
}

/* Newer releases count the batch in tokens. */
static void read_batch(const char *line, TitanLog *log) {
    double context = count_after(line, "maximum context length ");
    if (context > 0) {
        log->seq_len = context;
        log->local_batch = count_before(line, " tokens per DP rank") / context;
        log->global_batch = count_before(line, " tokens per train step") / context;
    } else {
        log->seq_len = count_after(line, "sequence length ");
        log->local_batch = count_after(line, "local batch size ");
        log->global_batch = count_after(line, "global batch size ");
    }
}

static void read_setting(Arena *arena, const char *line, TitanLog *log) {
    if (mesh_in(line))
        read_mesh(arena, mesh_in(line), log);
    else if (strstr(line, "local batch size ") || strstr(line, " tokens per DP rank"))
        read_batch(line, log);
    else if (strstr(line, " total parameters"))
        log->parameters = count_before(line, " total parameters");
    else if (measured_gpus_line(line) > 0)
        log->gpus = measured_gpus_line(line);
    bool recomputes = strstr(line, "Applied ") && strstr(line, " activation checkpointing");
    log->recomputes |= recomputes;
    log->recomputes_all |= recomputes && strcasestr(line, "Applied full");
    bool shards = strstr(line, "Applied FSDP") || strstr(line, "Applied HSDP");
    log->is_sharded |= shards && log->gpus > log->tp * log->pp;
    log->is_wrapped |= shards || strstr(line, "Applied DDP");
    log->offloads |= strstr(line, "Applied CPU Offloading") != NULL;
    static const char *const conversions[][2] = {{"to Float8Linear", "fp8"},
                                                 {"to MXLinear", "mxfp8"},
                                                 {"to MXFP8Linear", "mxfp8"},
                                                 {"to NVFP4Linear", "fp4"}};
    for (size_t i = 0; i < COUNT_OF(conversions); i++)
        if (strstr(line, conversions[i][0]))
            log->precision = conversions[i][1];
}

/* The first step logged includes start-up, on every rank that prints it. */
static void read_step(Arena *arena, const char *line, int number, TitanLog *log) {
    double step = count_after(line, "step: "), rate = count_after(line, rate_label(line));
    if (log->last_line == 0)
        log->first_step = step;
    if (step != log->first_step && rate > 0)
        *LIST_PUSH(arena, &log->rates) = rate;
    log->last_line = number;
}

static double warm_rate(const Measurements *file, const double *rates, size_t count) {
    Arena *arena = file->arena;
    size_t half = count / 2, cold = 0;
    double later =
        median_of(arena_copy(arena, rates + half, count - half, sizeof *rates), count - half);
    while (cold < half && rates[cold] < warm_share * later)
        cold++;
    count -= cold;
    double *warm = arena_copy(arena, rates + cold, count, sizeof *rates);
    double low = quantile_of(warm, count, 0.25), high = quantile_of(warm, count, 0.75);
    if (high > widest_quartiles * low)
        result_warn(file->result,
                    "%s: its steps have no one pace: their quartiles are %.0f and %.0f tps. The "
                    "median is used; if they are of several jobs, give each a file.",
                    file->path, low, high);
    return median_of(warm, count);
}

static void set_text(Arena *arena, MeasuredRun *run, const char *key, const char *text) {
    *LIST_PUSH(arena, &run->settings) =
        (Cell){key, text, NAN, arena_printf(arena, "workload.%s", key)};
}

static bool add_settings(const Measurements *file, const TitanLog *log, MeasuredRun *run,
                         Error *err) {
    /* A pipeline cuts the local batch into micro-batches whose size the log does not give. */
    const JsonNumber numbers[] = {
        {"tp", log->tp},
        {"pp", log->pp},
        {"cp", log->cp},
        {"ep", log->ep},
        {"workload.parallel.expert_tp", log->ep > 1 ? log->expert_tp : 0},
        {"seq_len", log->seq_len},
        {"global_batch", log->global_batch},
        {"micro_batch", log->pp == 1 ? log->local_batch : 0},
        {"workload.parallel.shard_group",
         log->is_sharded && log->replicas > 1 ? run->gpus / log->replicas / log->tp / log->pp : 0}};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (!measured_run_add_number(file, run, numbers[i].key, numbers[i].value, err))
            return false;
    if (log->precision)
        set_text(file->arena, run, "precision", log->precision);
    if (log->offloads) { /* FSDP's policy, which moves the weights too */
        set_text(file->arena, run, "parallel.zero", "3");
        set_text(file->arena, run, "offload", "all");
    }
    if (log->shards_in_ep > 0 && log->ep == 0)
        result_warn(file->result,
                    "%s: its mesh does not tell whether ep is %g or %g, so it is taken to be the "
                    "workload's.",
                    file->path, log->shards_in_ep * log->cp, log->shards_in_ep * log->cp * log->tp);
    if (log->recomputes_all) {
        set_text(file->arena, run, "recompute", "full");
        set_text(file->arena, run, "recompute_modules", "null");
        set_text(file->arena, run, "recompute_method", "null");
        set_text(file->arena, run, "recompute_num_layers", "null");
    }
    run->model = JSON_ADD_NUMBERS(json_new_object(file->arena), {"parameters", log->parameters});
    run->shards_gradients = log->is_sharded;
    run->recomputes = log->recomputes;
    run->never_recomputes = log->is_wrapped && !log->recomputes;
    return true;
}

static bool add_run(Measurements *file, const TitanLog *log, Error *err) {
    if (log->rates.count == 0)
        return true;
    Arena *arena = file->arena;
    MeasuredRun *run = measured_run_new(file, arena_printf(arena, "line %d", log->last_line), err);
    if (!run ||
        !measured_run_add_number(file, run, "gpus", log->gpus > 0 ? log->gpus : file->gpus, err))
        return false;
    if (run->gpus == 0)
        return BAD_MEASUREMENT(err, run->origin,
                               "tps is one GPU's, and nothing says how many ran; give the log from "
                               "its start, or one count in --gpus");
    double tokens_per_s = warm_rate(file, log->rates.items, log->rates.count) * run->gpus;
    if (log->seq_len == 0)
        result_warn(file->result,
                    "%s does not state its batch and sequence length, so they are taken to be the "
                    "workload's.",
                    file->path);
    return measured_run_add_number(file, run, "tokens_per_s", tokens_per_s, err) &&
           add_settings(file, log, run, err);
}

bool torchtitan_log_read(Measurements *file, char *text, Error *err) {
    if (!measured_check_kind(file, KIND_TRAINING, "a log of training", err))
        return false;
    TitanLog log = {0};
    int number = 1;
    for (const char *line; (line = next_line(&text)); number++) {
        if (log.last_line > 0 && (mesh_in(line) || measured_gpus_line(line) > 0)) {
            if (!add_run(file, &log, err))
                return false;
            log = (TitanLog){0};
        }
        if (!looks_like_torchtitan_log(line))
            read_setting(file->arena, line, &log);
        else if (!strstr(line, "validate step"))
            read_step(file->arena, line, number, &log);
    }
    return add_run(file, &log, err) &&
           (file->runs.count > 0 ||
            BAD_INPUT(err, file->path, NULL,
                      "the first step that it logs includes start-up, and there is no other; log "
                      "at least two"));
}
