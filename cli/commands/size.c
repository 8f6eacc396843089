#include "analysis/size/size.h"

#include <string.h>

#include "base/files/text.h"
#include "cli/shorthand.h"
#include "cli/winner.h"
#include "reports/reports.h"
#include "run/changes.h"

static const char model_server[] = "dgx-h100"; /* a custom server's other traits come from it */

static const Flag flags[] = {
    {"--model", "M", false,
     "a preset, a config.json, or dimensions: layers=32,hidden=4096,heads=32,vocab=32000"},
    {"--tokens", "N", false, "training: the dataset's size; 300B by default"},
    {"--seq-len", "N", false, "tokens in a sequence, or in a prompt; 2048 by default for training"},
    {"--global-batch", "N", false, "sequences in a step (1024 by default), or requests at once"},
    {"--deadline", "TIME", false, "training: also find the fewest servers that finish in it: 30d"},
    {"--inference", NULL, false, "size for serving, at each precision"},
    {"--input-tokens", "N", false, "inference: a request's prompt; 1024 by default"},
    {"--output-tokens", "N", false, "inference: a request's output; 256 by default"},
    {"--concurrency", "N", false, "inference: requests in flight at once; 1 by default"},
    {"--rate", "N", false, "inference: requests a second, in place of --concurrency"},
    LATENCY_FLAGS,
    {"--gpu-memory", "SIZE", false, "a custom server: one GPU's memory, such as 80GB"},
    {"--gpus-per-server", "N", false, "a custom server: its GPUs"},
    {"--tflops", "N", false, "a custom server: one GPU's dense 16-bit TFLOP/s"},
    {"--sparse-tflops", "N", false,
     "the figure with sparsity; without --tflops, dense work gets half"},
    {"--host-memory", "SIZE", false, "a server's memory for offloading; 256GiB a GPU by default"},
    EFFORT_FLAG,
    {0},
};

static const Shorthand server_shorthands[] = {
    {"--gpu-memory", "platform.device.memory", QUANTITY_BYTES},
    {"--gpus-per-server", "platform.gpus_per_node", QUANTITY_COUNT},
    {"--tflops", "platform.device.tflops", QUANTITY_NUMBER},
    {"--sparse-tflops", "platform.device.sparse_tflops", QUANTITY_NUMBER},
    {0},
};

static const Shorthand training_shorthands[] = {
    {"--tokens", "workload.train_tokens", QUANTITY_COUNT},
    {"--seq-len", "workload.seq_len", QUANTITY_COUNT},
    {"--global-batch", "workload.global_batch", QUANTITY_COUNT},
    {0},
};

static const Shorthand inference_shorthands[] = {
    {"--seq-len", "workload.requests.input_tokens", QUANTITY_COUNT},
    {"--global-batch", "workload.requests.concurrency", QUANTITY_COUNT},
    {"--input-tokens", "workload.requests.input_tokens", QUANTITY_COUNT},
    {"--output-tokens", "workload.requests.output_tokens", QUANTITY_COUNT},
    {"--concurrency", "workload.requests.concurrency", QUANTITY_COUNT},
    {"--rate", "workload.requests.rate_per_s", QUANTITY_NUMBER},
    {0},
};

static bool refuse_other_flags(const Invocation *invocation, bool inference, Error *err) {
    static const char *const for_training[] = {"--tokens", "--deadline", "--host-memory", NULL};
    static const char *const for_inference[] = {
        "--input-tokens", "--output-tokens", "--concurrency", "--rate", "--ttft", "--itl", NULL};
    for (const char *const *name = inference ? for_training : for_inference; *name; name++)
        if (flag_value(invocation, *name))
            return BAD_INPUT(err, NULL, *name, "%s",
                             inference ? "is for training; leave it or --inference out"
                                       : "is for serving; add --inference");
    return true;
}

static bool read_dimensions(Arena *arena, const char *text, Case *c, Error *err) {
    char *rest, *copy = arena_text(arena, text, strlen(text));
    for (char *pair = strtok_r(copy, ", ", &rest); pair; pair = strtok_r(NULL, ", ", &rest)) {
        char *equals = strchr(pair, '=');
        if (!equals)
            return BAD_INPUT(err, NULL, "--model", "\"%.60s\" is not KEY=VALUE, as in layers=32",
                             pair);
        *equals = '\0';
        if (!case_set(arena, c, arena_printf(arena, "workload.model.%s", pair), equals + 1, err))
            return false;
    }
    return true;
}

static bool read_workload(const Invocation *invocation, bool inference, Source *out, Error *err) {
    Arena *arena = invocation->arena;
    const char *model = flag_value(invocation, "--model");
    cJSON *workload = json_new_object(arena);
    cJSON_AddStringToObject(workload, "kind", inference ? "serving" : "training");
    Case c = {.workload = {.json = workload}};
    if (!model && flag_values(invocation, "--set").count == 0)
        return BAD_INPUT(
            err, NULL, "--model",
            "is missing; give one of `prerun list models`, a config.json or dimensions");
    bool is_pairs = model && model[0] != '{' && strchr(model, '=') && !path_exists(model);
    if (model && !(is_pairs ? read_dimensions(arena, model, &c, err)
                            : case_set(arena, &c, "workload.model", model, err)))
        return false;
    *out = c.workload;
    return true;
}

/* A data sheet's sparse figure is twice its dense one. */
static bool apply_server(const Invocation *invocation, Case *c, Error *err) {
    double sparse = 0;
    if (!shorthands_apply(invocation, server_shorthands, c, err) ||
        !flag_quantity(invocation, "--sparse-tflops", QUANTITY_NUMBER, &sparse, err))
        return false;
    if (sparse > 0 && !flag_value(invocation, "--tflops") &&
        !case_set_number(invocation->arena, c, "platform.device.tflops", sparse / 2, err))
        return false;
    return flag_value(invocation, "--platform") ||
           case_set(invocation->arena, c, "platform.device.name", "custom", err);
}

static bool read_case(const Invocation *invocation, bool inference, Case *c, Error *err) {
    const char *platform = flag_value(invocation, "--platform");
    bool has_rate = flag_value(invocation, "--tflops") || flag_value(invocation, "--sparse-tflops");
    Source workload;
    if (!refuse_other_flags(invocation, inference, err) ||
        !read_workload(invocation, inference, &workload, err))
        return false;
    if (!platform && !(has_rate && flag_value(invocation, "--gpu-memory")))
        return BAD_INPUT(err, NULL, "--platform",
                         "is missing; name one of `prerun list platforms`, or describe a server "
                         "with --gpu-memory and --tflops");
    return invocation_case_from(invocation, workload, platform ? platform : model_server, c, err) &&
           apply_server(invocation, c, err) &&
           shorthands_apply(invocation, inference ? inference_shorthands : training_shorthands, c,
                            err) &&
           shorthands_apply(invocation, latency_shorthands, c, err);
}

/* The row that the report leads with: the deadline's, the last mix that fits, or in serving the
 * first precision that does. */
static const cJSON *winning_row(const cJSON *result, bool inference) {
    const cJSON *winner = json_at(result, "deadline");
    if (winner)
        return json_at(winner, "set") ? winner : NULL;
    FOR_EACH (row, result, "techniques")
        if (json_at(row, "set") && (inference ? !winner : is_true(row, "is_mix")))
            winner = row;
    return winner;
}

/* What the flags of a custom server have set goes into the command as --set. */
static bool add_export(const Invocation *invocation, Case c, bool inference, cJSON *result,
                       Error *err) {
    Arena *arena = invocation->arena;
    const char *platform = flag_value(invocation, "--platform");
    const cJSON *row = winning_row(result, inference);
    if (!row)
        return true;
    cJSON *set = json_new_object(arena);
    for (const Shorthand *server = server_shorthands; server->flag; server++) {
        const cJSON *value = json_given(c.platform.json, strchr(server->key, '.') + 1);
        bool is_derived =
            strcmp(server->flag, "--tflops") == 0 && flag_value(invocation, "--sparse-tflops");
        if (value && (flag_value(invocation, server->flag) || is_derived))
            json_add_copy(set, server->key, value);
    }
    set_merge(set, json_at(row, "set"));
    c.workload.json = json_at(result, "workload");
    return winner_add_export(invocation, &c, NULL, platform ? platform : model_server, set,
                             (int)json_number(row, "gpus"), result, err);
}

static bool answer(const Invocation *invocation, cJSON **result, Error *err) {
    Arena *arena = invocation->arena;
    bool inference = flag_value(invocation, "--inference") != NULL;
    TrainingSizeOptions options = {0};
    Case c;
    *result = result_new(arena);
    if (!read_case(invocation, inference, &c, err) ||
        !flag_effort(invocation, &options.effort, err) ||
        !flag_quantity(invocation, "--deadline", QUANTITY_DURATION, &options.deadline_s, err) ||
        !flag_quantity(invocation, "--host-memory", QUANTITY_BYTES, &options.host_memory_bytes,
                       err) ||
        !(inference ? size_inference(&invocation->runner, arena, &c, options.effort, *result, err)
                    : size_training(&invocation->runner, arena, &c, &options, *result, err)))
        return false;
    if (!flag_value(invocation, "--platform"))
        json_append_text(json_member(*result, "assumptions"),
                         "The custom server has the memory bandwidth, links, power and price of a "
                         "%s, unless --platform or --set says otherwise.",
                         model_server);
    return add_export(invocation, c, inference, *result, err);
}

const Command size_command = {
    .name = "size",
    .position = 70,
    .usage =
        "--model M --platform P [--tokens 300B] [--seq-len N] [--global-batch N] [--inference]",
    .summary = "Servers, memory and time for each technique",
    .example = "prerun size --model llama3-8b --platform dgx-h100 --tokens 300B --global-batch 256",
    .shared_flags = FLAGS_PLATFORM | FLAGS_SIMULATION,
    .flags = flags,
    .answer = answer,
    .report = report_size,
    .tables = "techniques precisions",
};
