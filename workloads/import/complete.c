/* The facts under "imported" that become keys once the GPUs, and what --set changes, are known. */
#include <math.h>
#include <string.h>

#include "workloads/import/import.h"
#include "workloads/model/model.h"
#include "workloads/serving/workload.h"
#include "workloads/training/workload.h"

enum { MAX_WARNED_KEYS = 40 };

typedef struct {
    Arena *arena;
    const char *file;
    cJSON *workload; /* without its "imported" */
    const cJSON *imported;
    int gpus;
    TextList *warnings;
    Error *err;
} Completion;

#define WARN(completion, ...)                                                                      \
    (*LIST_PUSH((completion)->arena, (completion)->warnings) =                                     \
         arena_printf((completion)->arena, __VA_ARGS__))

static double number_or(const cJSON *json, const char *path, double fallback) {
    double value = json_given_number(json, path);
    return value >= 1 ? value : fallback;
}

static double replicas_of(const Completion *c) {
    return floor(c->gpus / number_or(c->workload, "parallel.tp", 1) /
                 number_or(c->workload, "parallel.pp", 1) /
                 number_or(c->workload, "parallel.cp", 1));
}

/* What the user has set stays. */
static bool supply(const Completion *c, const char *key, cJSON *value) {
    json_adopt(c->arena, value);
    return json_given(c->workload, key) || json_set(c->workload, key, value, c->err);
}

/* What follows "--set workload.KEY" in the request for it. */
static const char *placeholder(const char *key) {
    if (strcmp(key, "requests") == 0)
        return ".concurrency=N --set workload.requests.input_tokens=N --set "
               "workload.requests.output_tokens=N";
    if (text_ends_with(key, "model"))
        return "=PRESET_OR_CONFIG";
    const Field *field = field_at(&training_schema, key);
    field = field ? field : field_at(&serving_schema, key);
    switch (field ? field->kind : FIELD_NUMBER) {
    case FIELD_CHOICE:
    case FIELD_TEXT:
    case FIELD_SOURCE:
        return "=NAME";
    case FIELD_FLAG:
        return "=TRUE_OR_FALSE";
    case FIELD_BYTES:
        return "=SIZE";
    default:
        return "=N";
    }
}

static bool check_needs(const Completion *c) {
    Text missing = {.arena = c->arena};
    const cJSON *need;
    cJSON_ArrayForEach (need, json_at(c->imported, "needs")) {
        const char *key = cJSON_GetStringValue(need);
        bool follows = key && strcmp(key, "global_batch") == 0 &&
                       json_at(c->imported, "accumulation_steps") &&
                       json_given(c->workload, "micro_batch");
        follows |= key && text_starts_with(key, "model.") &&
                   cJSON_IsString(json_given(c->workload, "model"));
        if (key && !follows && !json_given(c->workload, key))
            text_printf(&missing, " --set workload.%s%s", key, placeholder(key));
    }
    if (missing.length == 0)
        return true;
    error_write(c->err, STATUS_BAD_INPUT, c->file, NULL,
                "the file (%s) does not say all that a run needs; add%s",
                json_text(c->imported, "from"), text_chars(&missing));
    cJSON_ArrayForEach (need, json_at(c->imported, "open"))
        error_append(c->err, "\n%s", json_text(need, ""));
    return false;
}

/* Every tool holds that the global batch is micro-batch x accumulation steps x replicas. */
static bool apply_accumulation(const Completion *c) {
    double steps = number_or(c->imported, "accumulation_steps", 0), replicas = replicas_of(c);
    if (steps == 0)
        return true;
    double samples = steps * fmax(replicas, 1); /* in a step, for each one of a micro-batch */
    if (!supply(c, "global_batch",
                cJSON_CreateNumber(samples * number_or(c->workload, "micro_batch", 1))))
        return false;
    double batch = json_given_number(c->workload, "global_batch");
    if (json_given(c->workload, "micro_batch") || isnan(batch))
        return true;
    if (fmod(batch, samples) != 0)
        return BAD_INPUT(c->err, c->file, "global_batch",
                         "%.0f does not divide into %.0f accumulation steps on %.0f replicas; "
                         "change --gpus or workload.global_batch",
                         batch, steps, replicas);
    return supply(c, "micro_batch", cJSON_CreateNumber(batch / samples));
}

static bool apply_steps(const Completion *c) {
    double tokens = number_or(c->imported, "steps", 0) * number_or(c->workload, "global_batch", 0) *
                    number_or(c->workload, "seq_len", 0);
    return tokens == 0 || tokens > 1e18 || supply(c, "train_tokens", cJSON_CreateNumber(tokens));
}

/* The file counts the groups that each shard a copy, and a workload gives their size. */
static bool apply_shard_groups(const Completion *c) {
    double groups = number_or(c->imported, "shard_groups", 0), replicas = replicas_of(c);
    if (groups == 0 || json_given(c->workload, "parallel.shard_group"))
        return true;
    if (replicas == 0 || fmod(replicas, groups) != 0)
        return BAD_INPUT(c->err, c->file, NULL,
                         "its %.0f sharded copies do not divide the %.0f replicas of %d GPUs; "
                         "change --gpus, or set workload.parallel.shard_group",
                         groups, replicas, c->gpus);
    return supply(c, "parallel.shard_group",
                  cJSON_CreateNumber(replicas / groups * number_or(c->workload, "parallel.cp", 1)));
}

/* Every so many layers are recomputed, which is as many as a block of each chunk. */
static bool apply_recompute_period(const Completion *c) {
    double period = number_or(c->imported, "recompute_period", 0);
    if (period == 0 || !names_match(json_text(c->workload, "recompute"), "full") ||
        json_given(c->workload, "recompute_method"))
        return true;
    Model model;
    if (!model_parse(c->arena,
                     source_member(c->arena, (Source){c->workload, .file = c->file}, "model"),
                     &model, c->err))
        return false;
    double pp = number_or(c->workload, "parallel.pp", 1);
    double chunks = pp > 1 ? pp * number_or(c->workload, "parallel.vpp", 1) : 1;
    return supply(c, "recompute_method", cJSON_CreateString("block")) &&
           supply(c, "recompute_num_layers",
                  cJSON_CreateNumber(fmax(floor(ceil(model.layers / chunks) / period), 1)));
}

/* torchtitan/distributed/utils.py: FSDP narrows the weights, or else autocast does, which it uses
 * only beside plain data parallelism. */
static bool apply_lost_mixed_precision(const Completion *c) {
    double cp = number_or(c->workload, "parallel.cp", 1), copies = replicas_of(c) * cp;
    bool sharded = json_given_number(c->workload, "parallel.zero") > 0 &&
                   fmin(number_or(c->workload, "parallel.shard_group", copies), copies) > 1;
    if (!json_at(c->imported, "mixes_by_sharding") || sharded || copies == c->gpus ||
        json_given(c->workload, "precision"))
        return true;
    WARN(c,
         "With tensor or pipeline parallelism and nothing sharded, torchtitan trains in fp32. For "
         "bf16, give it more GPUs or set training.dtype to bfloat16.");
    return supply(c, "precision", cJSON_CreateString("fp32"));
}

static void warn_of_notes(const Completion *c) {
    Text keys = {.arena = c->arena};
    int count = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, json_at(c->imported, "ignored")) {
        if (cJSON_IsString(item) && ++count <= MAX_WARNED_KEYS)
            text_printf(&keys, "%s%s", count > 1 ? ", " : "", item->valuestring);
    }
    if (count > MAX_WARNED_KEYS)
        text_printf(&keys, " and %d more, which `prerun import` lists", count - MAX_WARNED_KEYS);
    if (count > 0)
        WARN(c, "Ignored in the %s: %s.", json_text(c->imported, "from"), text_chars(&keys));
    cJSON_ArrayForEach (item, json_at(c->imported, "assumed")) {
        if (cJSON_IsString(item))
            WARN(c, "%s", item->valuestring);
    }
}

static void warn_of_counts(const Completion *c) {
    double replicas = json_number(c->imported, "replicas");
    if (replicas > 0 && replicas != replicas_of(c))
        WARN(c,
             "The config's three batch sizes agree only on %g data-parallel ranks; here its "
             "gradient_accumulation_steps gives way to the other two.",
             replicas);
    double gpus = json_number(c->imported, "gpus");
    if (gpus > 0 && gpus != c->gpus)
        WARN(c, "The file is written for %.0f GPUs, and is simulated on %d.", gpus, c->gpus);
    double drains = number_or(c->workload, "global_batch", 0) / fmax(replicas_of(c), 1) /
                    json_number(c->imported, "pipeline_batch");
    if (drains > 1 && number_or(c->workload, "parallel.pp", 1) > 1)
        WARN(c,
             "The pipeline drains after each local batch, %.0f times in a step, and is simulated "
             "as draining once: the real bubble is that many times as large.",
             ceil(drains));
}

bool import_needs_gpus(Source workload) {
    return json_at(workload.json, "imported") != NULL;
}

bool import_complete(Arena *arena, Source *workload, int gpus, TextList *warnings, Error *err) {
    const cJSON *imported = json_at(workload->json, "imported");
    if (!imported)
        return true;
    Completion c = {
        arena, workload->file, json_clone(arena, workload->json), imported, gpus, warnings, err};
    cJSON_DeleteItemFromObjectCaseSensitive(c.workload, "imported");
    if (!check_needs(&c) || !apply_recompute_period(&c) ||
        (gpus > 0 && !(apply_accumulation(&c) && apply_steps(&c) && apply_shard_groups(&c) &&
                       apply_lost_mixed_precision(&c))))
        return false;
    warn_of_notes(&c);
    if (gpus > 0)
        warn_of_counts(&c);
    workload->json = c.workload;
    return true;
}
