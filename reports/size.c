#include <math.h>

#include "base/text.h"
#include "reports/demand.h"
#include "reports/reports.h"

#define JOULES_PER_MWH 3.6e9
#define SECONDS_PER_DAY 86400.0
#define FLEET "{servers|server} ({gpus|GPU})"

static bool fits(const cJSON *row) {
    return cJSON_IsNumber(json_at(row, "gpus"));
}

static bool is_timed(const cJSON *row) {
    return cJSON_IsNumber(json_at(row, "time_to_train_s"));
}

static const char *cost_text(Arena *arena, const cJSON *row) {
    static const char *const suffixes[] = {"", "k", "M", "B"};
    double usd = json_number(row, "cost_usd");
    size_t scale = 0;
    for (; usd >= 999.5 && scale + 1 < COUNT_OF(suffixes); scale++)
        usd /= 1000;
    return arena_printf(arena, "$%.3g%s", usd, suffixes[scale]);
}

static void report_question(const cJSON *result, Document *document, const char *task) {
    say_title(document, json_at(result, "server"),
              "%s %s on servers of {gpus} x {device} ({memory_bytes:bytes}, {dense_flops:flops})",
              task, json_text(result, "model"));
    say_fact(document, result, "Parameters", "{parameters:count}");
    if (json_number(result, "active_parameters") < json_number(result, "parameters"))
        say_fact(document, result, "Active for a token", "{active_parameters:count}");
}

static const char *layout_text(Arena *arena, const cJSON *row) {
    if (!fits(row))
        return phrase(arena, row, "cannot be used: {reason}");
    Text text = {.arena = arena};
    text_add(&text, json_text(row, "layout"));
    if (json_at(row, "servers_with_another_batch"))
        text_add(&text,
                 phrase(arena, row,
                        "; a slightly larger batch would fit on {servers_with_another_batch}"));
    if (json_at(row, "simulated_micro_batches"))
        text_add(&text,
                 phrase(arena, row, "; timed on {simulated_micro_batches} of its micro-batches"));
    if (json_at(row, "reason"))
        text_add(&text, phrase(arena, row, "; not timed: {reason}"));
    return text_chars(&text);
}

static void report_layouts(const cJSON *result, Document *document) {
    document_heading(document, "Layouts");
    FOR_EACH (row, result, "techniques")
        say_fact(document, row, json_text(row, "name"), "%s",
                 layout_text(document_arena(document), row));
}

/* Bars that are all as long would tell nothing. */
static void chart_techniques(const cJSON *result, const char *title, const char *key,
                             const char *unit, double per_unit, Document *document) {
    double least = NAN, most = NAN;
    FOR_EACH (row, result, "techniques") {
        least = fmin(least, json_number(row, key));
        most = fmax(most, json_number(row, key));
    }
    if (!(most > least))
        return;
    Chart *chart = document_bars(document, title, (Axis){.label = unit});
    FOR_EACH (row, result, "techniques")
        if (!isnan(json_number(row, key)))
            chart_bar_part(chart, json_text(row, "name"), unit, json_number(row, key) / per_unit);
}

static void add_training_row(Table *table, Arena *arena, const char *name, const cJSON *row) {
    table_text(table, "%s", name);
    if (fits(row))
        CELLS(table, row, "servers");
    else
        table_text(table, "cannot fit");
    CELLS(table, row, "gpus", "peak_bytes:bytes", "global_batch", "micro_batches",
          "time_to_train_s:time");
    table_value(table, json_number(row, "energy_j") / JOULES_PER_MWH, "short");
    if (is_timed(row))
        table_number(table, json_number(row, "cost_usd"), "%s", cost_text(arena, row));
    else
        table_text(table, "-");
}

static void report_training_finding(const cJSON *result, Document *document) {
    const cJSON *deadline = json_at(result, "deadline"), *best = NULL;
    FOR_EACH (row, result, "techniques")
        if (fits(row) && is_true(row, "is_mix"))
            best = row;
    if (deadline)
        say_finding(document, deadline,
                    fits(deadline)
                        ? "To finish within {deadline_s:time} takes " FLEET ", with {layout}."
                        : "The deadline of {deadline_s:time} is out of reach: {reason}.");
    else if (best && !is_timed(best))
        say_finding(document, best, "It fits on " FLEET " %s offloading.",
                    is_true(best, "may_offload") ? "with" : "without");
    else if (best)
        say_finding(document, best,
                    "It fits on " FLEET
                    " %s offloading, where training takes {time_to_train_s:time} and costs %s.",
                    is_true(best, "may_offload") ? "with" : "without",
                    cost_text(document_arena(document), best));
    else
        document_finding(document, "No technique fits this model on these servers.");
}

static void report_training_size(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    report_question(result, document, "Training");
    report_training_finding(result, document);
    if (json_at(result, "deadline.untried_from_servers"))
        say_fact(document, json_at(result, "deadline"), "Not searched in full",
                 "{untried_from_servers|server} and more, as the work ran out; raise --effort");
    say_fact(document, json_at(result, "workload"), "Dataset",
             "{train_tokens:count} tokens, in sequences of {seq_len:count}");
    say_fact(
        document, json_at(result, "unoptimised_memory"), "Memory, unoptimised",
        "{total_bytes:bytes}: weights {weights_bytes:bytes}, gradients {gradients_bytes:bytes}, "
        "optimizer {optimizer_bytes:bytes}, activations of one sequence {activations_bytes:bytes}");
    Table *table = TABLE(document, "techniques", "technique", "servers", "GPUs", "memory a GPU",
                         "batch", "micro-batches", "time", "MWh", "cost");
    FOR_EACH (row, result, "techniques")
        add_training_row(table, arena, json_text(row, "name"), row);
    if (fits(json_at(result, "deadline")))
        add_training_row(table, arena, "for the deadline", json_at(result, "deadline"));
}

static void report_inference_size(const cJSON *result, Document *document) {
    const cJSON *first = first_of(result, "techniques"), *fitting = NULL;
    const char *load = load_text(document_arena(document), result);
    report_question(result, document, "Serving");
    report_load(result, load, document);
    report_targets(result, document);
    say_fact(document, first, "KV cache",
             "{cache_bytes_per_token:bytes} a token, {cache_bytes_per_request:bytes} a request");
    if (json_at(first, "cache_bytes"))
        say_fact(document, first, "KV cache for the load", "{cache_bytes:bytes}");
    Table *table =
        latency_table(document, "precisions", result, "median",
                      TEXTS("precision", "weights", "GPUs", "servers", "tokens/s"), "$/hour");
    FOR_EACH (row, result, "techniques") {
        CELLS(table, row, "name", "weights_bytes:bytes", "gpus", "servers", "output_tokens_per_s");
        add_latency_cells(table, result, row, "p50");
        CELLS(table, row, "usd_per_hour:.2f");
        fitting = fitting || !fits(row) ? fitting : row;
    }
    say_finding(document, fitting,
                fitting ? "In {name}, a load of %s needs " FLEET "%s."
                        : "At no precision can these servers carry a load of %s%s.",
                load,
                !json_at(result, "targets") ? ""
                : fitting                   ? " to meet its targets"
                                            : " within its targets");
}

void report_size(const cJSON *result, Document *document) {
    static const KindReport kinds[] = {{"serving", report_inference_size},
                                       {NULL, report_training_size}};
    report_by_kind(kinds, result, document);
    chart_techniques(result, "The fewest GPUs", "gpus", "GPUs", 1, document);
    chart_techniques(result, "Time to train, on the fewest GPUs of each", "time_to_train_s", "days",
                     SECONDS_PER_DAY, document);
    report_layouts(result, document);
    report_export_command(result, document);
}
