#include "reports/training.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

static const char *energy_text(const Document *document, double joules) {
    static const struct {
        double joules;
        const char *name;
    } units[] = {{3.6e12, "GWh"}, {3.6e9, "MWh"}, {3.6e6, "kWh"},
                 {1e3, "kJ"},     {1, "J"},       {1e-3, "mJ"}};
    size_t i = 0;
    while (i + 1 < COUNT_OF(units) && joules < units[i].joules)
        i++;
    double value = joules / units[i].joules;
    return arena_printf(document_arena(document), value >= 100 ? "%.0f %s" : "%.3g %s", value,
                        units[i].name);
}

static const char *layout_text(const Document *document, const cJSON *layout) {
    static const char *const sizes[] = {"tp", "pp", "vpp", "cp", "ep"};
    Text text = {.arena = document_arena(document)};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (json_number(layout, sizes[i]) > 1)
            text_printf(&text, "%s %.0f, ", sizes[i], json_number(layout, sizes[i]));
    text_printf(&text, "dp %.0f", json_number(layout, "dp"));
    if (json_number(layout, "zero") > 0)
        text_printf(&text, ", ZeRO %.0f over %.0f", json_number(layout, "zero"),
                    json_number(layout, "shard_group"));
    if (json_number(layout, "pp") > 1)
        text_printf(&text, ", %s", json_text(layout, "schedule"));
    return text_chars(&text);
}

static double gpu_count(const cJSON *result) {
    return json_number(result, "layout.tp") * json_number(result, "layout.pp") *
           json_number(result, "layout.cp") * json_number(result, "layout.dp");
}

static void report_throughput(const cJSON *result, Document *document) {
    document_fact(document, "Model", "%s parameters; %s, %s, %s attention, recompute %s",
                  quantity_at(document, QUANTITY_COUNT, result, "parameters"),
                  json_text(result, "software"), json_text(result, "precision"),
                  json_text(result, "attention"), json_text(result, "recompute"));
    document_fact(document, "Layout", "%s", layout_text(document, json_at(result, "layout")));
    document_fact(document, "Batch",
                  "%.0f sequences of %.0f tokens; %.0f micro-batches of %.0f for each replica",
                  json_number(result, "global_batch"), json_number(result, "seq_len"),
                  json_number(result, "layout.micro_batches"),
                  json_number(result, "layout.micro_batch"));
    document_fact(document, "Throughput", "%s tokens/s, %.0f for each GPU",
                  quantity_at(document, QUANTITY_COUNT, result, "tokens_per_s"),
                  json_number(result, "tokens_per_s") / gpu_count(result));
    document_fact(document, "Energy", "%s a token, at %.0f W for each GPU",
                  energy_text(document, json_number(result, "energy_j_per_token")),
                  json_number(result, "mean_power_w"));
    if (json_at(result, "train"))
        document_fact(document, "Whole run", "%s tokens in %s, for %s and $%s",
                      quantity_at(document, QUANTITY_COUNT, result, "train.tokens"),
                      quantity_at(document, QUANTITY_DURATION, result, "train.time_s"),
                      energy_text(document, json_number(result, "train.energy_j")),
                      quantity_at(document, QUANTITY_COUNT, result, "train.cost_usd"));
}

static void add_quantity(Table *table, const Document *document, Quantity quantity,
                         const cJSON *json, const char *path) {
    table_number(table, json_number(json, path), "%s", quantity_at(document, quantity, json, path));
}

static void report_phases(const cJSON *result, Document *document) {
    document_heading(document, "Phases");
    Table *table = document_table(document, "phases",
                                  (const char *[]){"Phase", "Time", "Tokens/s", "Energy", "A token",
                                                   "Power", "GPU busy", "Peak memory", NULL});
    const cJSON *phase = NULL;
    cJSON_ArrayForEach (phase, json_at(result, "phases")) {
        double energy_j = json_number(phase, "energy_j"),
               each_j = json_number(phase, "energy_j_per_token");
        table_text(table, "%s", phase->string);
        add_quantity(table, document, QUANTITY_DURATION, phase, "time_s");
        add_quantity(table, document, QUANTITY_COUNT, phase, "tokens_per_s");
        table_number(table, energy_j, "%s", energy_text(document, energy_j));
        table_number(table, each_j, "%s", energy_text(document, each_j));
        table_number(table, json_number(phase, "mean_power_w"), "%.0f W",
                     json_number(phase, "mean_power_w"));
        table_number(table, json_number(phase, "utilisation"), "%.0f%%",
                     100 * json_number(phase, "utilisation"));
        add_quantity(table, document, QUANTITY_BYTES, phase, "peak_bytes");
    }
}

static const char *const memory_parts[][2] = {{"weights", "weights_bytes"},
                                              {"gradients", "gradients_bytes"},
                                              {"optimizer", "optimizer_bytes"},
                                              {"activations", "activations_bytes"},
                                              {"buffers", "buffers_bytes"}};

static void chart_stages(const cJSON *memory, Document *document) {
    Chart *chart = document_bars(document, "Peak memory of each stage", (Axis){.label = "GB"});
    const cJSON *stage = NULL;
    cJSON_ArrayForEach (stage, json_at(memory, "stages")) {
        const char *bar =
            arena_printf(document_arena(document), "%.0f", json_number(stage, "stage"));
        for (size_t i = 0; i < COUNT_OF(memory_parts); i++)
            chart_bar_part(chart, bar, memory_parts[i][0],
                           json_number(stage, memory_parts[i][1]) / 1e9);
    }
}

static void report_memory(const cJSON *result, Document *document) {
    const cJSON *memory = json_at(result, "memory");
    bool staged = json_number(result, "layout.pp") > 1;
    document_heading(document, "Memory of one GPU%s: %s of %s%s",
                     staged ? arena_printf(document_arena(document), " of stage %.0f",
                                           json_number(memory, "stage"))
                            : "",
                     quantity_at(document, QUANTITY_BYTES, memory, "peak_bytes"),
                     quantity_at(document, QUANTITY_BYTES, memory, "capacity_bytes"),
                     cJSON_IsTrue(json_at(memory, "fits")) ? "" : ", which does not fit");
    Table *table = document_table(
        document, "memory",
        (const char *[]){"Weights", "Gradients", "Optimizer", "Activations", "Buffers", NULL});
    for (size_t i = 0; i < COUNT_OF(memory_parts); i++)
        add_quantity(table, document, QUANTITY_BYTES, memory, memory_parts[i][1]);
    if (json_number(memory, "host_bytes") > 0)
        document_paragraph(document, "Each GPU also needs %s of host memory.",
                           quantity_at(document, QUANTITY_BYTES, memory, "host_bytes"));
    if (staged)
        chart_stages(memory, document);
}

static void report_mixed_device(const cJSON *device, Document *document) {
    Text lacks = {.arena = document_arena(document)};
    const cJSON *lack = NULL;
    cJSON_ArrayForEach (lack, json_at(device, "lacks"))
        text_printf(&lacks, "%s%s",
                    lacks.length == 0 ? ""
                    : lack->next      ? ", "
                                      : " and ",
                    lack->valuestring);
    document_bullet(
        document,
        "%.0f x %s: %.0f%% of the fastest GPU's speed; %.4g sequences a step when weighted%s",
        json_number(device, "gpus"), json_text(device, "name"),
        100 * json_number(device, "relative_speed"), json_number(device, "weighted_sequences"),
        lacks.length ? arena_printf(lacks.arena, ". It lacks %s, so the job can use none of that",
                                    text_chars(&lacks))
                     : "");
}

static void report_verdict(const cJSON *mixed, Document *document) {
    const char *slowest = json_text(mixed, "slowest");
    double without = json_number(mixed, "without_slowest.tokens_per_s");
    double even = json_number(mixed, "even.tokens_per_s") / without - 1;
    double weighted = json_number(mixed, "weighted.tokens_per_s") / without - 1;
    if (json_at(mixed, "needed_for_memory"))
        document_paragraph(document, "Keep the %s: the job does not fit without it.", slowest);
    else if (!isnan(without))
        document_paragraph(
            document,
            "The %s is %s: against leaving it out, throughput is %+.0f%% with an even "
            "split and %+.0f%% with batch_split weighted.",
            slowest,
            weighted <= 0 ? "not worth keeping"
            : even <= 0   ? "worth keeping only with a weighted split"
                          : "worth keeping",
            100 * even, 100 * weighted);
}

static void report_mixed(const cJSON *result, Document *document) {
    static const char *const splits[][2] = {{"even", "even split"},
                                            {"weighted", "weighted split"},
                                            {"without_slowest", "without the slowest"}};
    const cJSON *mixed = json_at(result, "mixed_devices"), *device = NULL;
    document_heading(document, "Mixed devices");
    document_paragraph(document, "They work together in %s with %s attention.",
                       json_text(result, "precision"), json_text(result, "attention"));
    cJSON_ArrayForEach (device, json_at(mixed, "devices"))
        report_mixed_device(device, document);
    Table *table = document_table(document, "splits",
                                  (const char *[]){"Batch", "GPUs", "Step", "Tokens/s", NULL});
    for (size_t i = 0; i < COUNT_OF(splits); i++) {
        const cJSON *split = json_at(mixed, splits[i][0]);
        if (!split)
            continue;
        table_text(table, "%s", splits[i][1]);
        table_number(table, json_number(split, "gpus"), "%.0f", json_number(split, "gpus"));
        add_quantity(table, document, QUANTITY_DURATION, split, "step_time_s");
        add_quantity(table, document, QUANTITY_COUNT, split, "tokens_per_s");
    }
    report_verdict(mixed, document);
}

void report_training(const cJSON *result, Document *document) {
    const char *bottleneck = json_text(result, "bottleneck");
    double share = json_number(json_at(result, "breakdown_s"), bottleneck) /
                   json_number(result, "step_time_s");
    const char *platform = json_text(result, "platform");
    document_title(document, "Training %s on %.0f GPU%s%s%s", json_text(result, "model"),
                   gpu_count(result), gpu_count(result) == 1 ? "" : "s", *platform ? " of " : "",
                   platform);
    document_finding(document, "A step takes %s, at %.1f%% MFU. %s %s, at %.0f%% of the step.",
                     quantity_at(document, QUANTITY_DURATION, result, "step_time_s"),
                     100 * json_number(result, "mfu"),
                     strcmp(bottleneck, "compute") == 0 ? "It is bound by" : "The largest loss is",
                     bottleneck, 100 * share);
    report_throughput(result, document);
    if (json_at(result, "mixed_devices"))
        report_mixed(result, document);
    report_phases(result, document);
    report_memory(result, document);
}
