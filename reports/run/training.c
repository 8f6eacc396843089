#include <math.h>
#include <string.h>

#include "reports/run/parts.h"

static const char *layout_text(Arena *arena, const cJSON *result) {
    const cJSON *layout = json_at(result, "layout");
    bool splits_experts =
        json_number(layout, "expert_tp") > 1 &&
        json_number(result, "active_parameters") < json_number(result, "parameters");
    static const char *const sizes[] = {"tp", "pp", "vpp", "cp", "ep"};
    Text text = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (json_number(layout, sizes[i]) > 1)
            text_printf(&text, "%s %.0f, ", sizes[i], json_number(layout, sizes[i]));
    if (splits_experts)
        text_add(&text, phrase(arena, layout, "expert_tp {expert_tp}, "));
    text_add(&text, phrase(arena, layout, "dp {dp}"));
    if (json_number(layout, "zero") > 0)
        text_add(&text, phrase(arena, layout, ", ZeRO {zero} over {shard_group}"));
    if (json_number(layout, "pp") > 1)
        text_add(&text, phrase(arena, layout, ", {schedule}"));
    return text_chars(&text);
}

static void report_throughput(const cJSON *result, Document *document) {
    say_fact(document, result, "Model",
             "{parameters:count} parameters; {software}, {precision}, {attention} attention, "
             "recompute {recompute}");
    if (json_at(result, "adapter_parameters"))
        say_fact(document, result, "LoRA", "{adapter_parameters:count} parameters are trained");
    if (json_at(result, "optimizer"))
        say_fact(document, result, "Optimizer", "{optimizer}");
    if (json_at(result, "mtp_layers"))
        say_fact(document, result, "Prediction",
                 "{mtp_layers} more for each token, by multi-token prediction");
    document_fact(document, "Layout", "%s", layout_text(document_arena(document), result));
    say_fact(document, result, "Batch",
             "{global_batch} sequences of {seq_len} tokens; {layout.micro_batches} micro-batch%s "
             "of {layout.micro_batch} for each replica",
             json_number(result, "layout.micro_batches") == 1 ? "" : "es");
    say_fact(document, result, "Throughput", "{tokens_per_s:count} tokens/s, %.0f for each GPU",
             json_number(result, "tokens_per_s") / json_number(result, "gpus"));
    say_fact(document, result, "Energy",
             "{energy_j_per_token:energy} a token, at {mean_power_w} W for each GPU");
    if (json_at(result, "train"))
        say_fact(
            document, json_at(result, "train"), "Whole run",
            "{tokens:count} tokens in {time_s:time}, for {energy_j:energy} and ${cost_usd:count}");
}

static void report_phases(const cJSON *result, Document *document) {
    document_heading(document, "Phases");
    Table *table = TABLE(document, "phases", "Phase", "Time", "Tokens/s", "Energy", "A token",
                         "Power", "GPU busy", "Peak memory");
    FOR_EACH (phase, result, "phases") {
        double power_w = json_number(phase, "mean_power_w");
        table_text(table, "%s", phase->string);
        CELLS(table, phase, "time_s:time", "tokens_per_s:count", "energy_j:energy",
              "energy_j_per_token:energy");
        table_number(table, power_w, "%.0f W", power_w);
        CELLS(table, phase, "utilisation:.0p", "peak_bytes:bytes");
    }
}

static const char *const memory_parts[][2] = {{"weights", "weights_bytes"},
                                              {"gradients", "gradients_bytes"},
                                              {"optimizer", "optimizer_bytes"},
                                              {"activations", "activations_bytes"},
                                              {"buffers", "buffers_bytes"}};

static void chart_stages(const cJSON *memory, Document *document) {
    Chart *chart = document_bars(document, "Peak memory of each stage", (Axis){.label = "GB"});
    FOR_EACH (stage, memory, "stages")
        for (size_t i = 0; i < COUNT_OF(memory_parts); i++)
            chart_bar_part(chart, phrase(document_arena(document), stage, "stage {stage}"),
                           memory_parts[i][0], json_number(stage, memory_parts[i][1]) / 1e9);
}

static void report_memory(const cJSON *memory, Document *document) {
    bool staged = json_at(memory, "stages.1") != NULL;
    say_heading(document, memory,
                "Memory of one GPU%s: {peak_bytes:bytes} of {capacity_bytes:bytes}%s",
                staged ? phrase(document_arena(document), memory, " of stage {stage}") : "",
                is_true(memory, "fits") ? "" : ", which does not fit");
    Table *table =
        TABLE(document, "memory", "Weights", "Gradients", "Optimizer", "Activations", "Buffers");
    for (size_t i = 0; i < COUNT_OF(memory_parts); i++)
        table_value(table, json_number(memory, memory_parts[i][1]), "bytes");
    if (json_number(memory, "host_bytes") > 0)
        say_paragraph(document, memory, "Each GPU also needs {host_bytes:bytes} of host memory.");
    if (staged)
        chart_stages(memory, document);
}

static void report_mixed_device(const cJSON *device, Document *document) {
    Text lacks = {.arena = document_arena(document)};
    FOR_EACH (lack, device, "lacks")
        text_add_item(&lacks, lack->next ? ", " : " and ", lack->valuestring);
    say_bullet(document, device,
               "{gpus} x {name}: {relative_speed:.0p} of the fastest GPU's speed; "
               "{weighted_sequences:.4g} sequences a step when weighted%s%s",
               prefixed(lacks.arena, ". It lacks ", text_chars(&lacks)),
               lacks.length ? ", so the job can use none of that" : "");
}

static void report_verdict(const cJSON *mixed, Document *document) {
    double without = json_number(mixed, "without_slowest.tokens_per_s");
    double even = json_number(mixed, "even.tokens_per_s") / without - 1;
    double weighted = json_number(mixed, "weighted.tokens_per_s") / without - 1;
    if (json_at(mixed, "needed_for_memory"))
        say_paragraph(document, mixed, "Keep the {slowest}: the job does not fit without it.");
    else if (!isnan(without))
        say_paragraph(document, mixed,
                      "The {slowest} is %s: against leaving it out, throughput is %+.0f%% with an "
                      "even split and %+.0f%% with batch_split weighted.",
                      weighted <= 0 ? "not worth keeping"
                      : even <= 0   ? "worth keeping only with a weighted split"
                                    : "worth keeping",
                      100 * even, 100 * weighted);
}

static void report_mixed(const cJSON *result, Document *document) {
    static const char *const splits[][2] = {{"even", "even split"},
                                            {"weighted", "weighted split"},
                                            {"without_slowest", "without the slowest"}};
    const cJSON *mixed = json_at(result, "mixed_devices");
    document_heading(document, "Mixed devices");
    say_paragraph(document, result,
                  "They work together in {precision} with {attention} attention.");
    FOR_EACH (device, mixed, "devices")
        report_mixed_device(device, document);
    Table *table = TABLE(document, "splits", "Batch", "GPUs", "Step", "Tokens/s");
    for (size_t i = 0; i < COUNT_OF(splits); i++) {
        const cJSON *split = json_at(mixed, splits[i][0]);
        if (!split)
            continue;
        table_text(table, "%s", splits[i][1]);
        CELLS(table, split, "gpus", "step_time_s:time", "tokens_per_s:count");
    }
    report_verdict(mixed, document);
}

void report_training(const cJSON *result, Document *document) {
    const char *bottleneck = json_text(result, "bottleneck");
    double share = json_number(json_at(result, "breakdown_s"), bottleneck) /
                   json_number(result, "step_time_s");
    say_title(document, result, "Training {model} on {gpus|GPU}%s",
              prefixed(document_arena(document), " of ", json_text(result, "platform")));
    say_finding(document, result,
                "A step takes {step_time_s:time}, at {mfu:.1p} MFU. %s %s, at %.0f%% of "
                "the step.",
                strcmp(bottleneck, "compute") == 0 ? "It is bound by" : "The largest loss is",
                spaced(document_arena(document), bottleneck), 100 * share);
    report_throughput(result, document);
    if (json_at(result, "mixed_devices"))
        report_mixed(result, document);
    report_phases(result, document);
    report_memory(json_at(result, "memory"), document);
    report_breakdown(result, document);
}
