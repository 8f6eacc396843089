#include "reports/demand.h"
#include "reports/reports.h"

/* The table has the place and the name, then these cells, a fleet's latencies and the headroom. */
static void add_layouts(const cJSON *result, Table *table, const char *const *cells, Axis axis,
                        const char *figure, Document *document) {
    Chart *chart = document_bars(document, "The leading layouts", axis);
    table_set_key_columns(table, 2);
    int place = 0;
    FOR_EACH (row, result, "layouts") {
        place++;
        table_text(table, "%d%s", place, place > 1 && is_true(row, "tied") ? "=" : "");
        CELLS(table, row, "name");
        table_cells(table, row, cells);
        if (json_at(result, "load"))
            add_latency_cells(table, result, row, "p99");
        CELLS(table, row, "headroom_bytes:bytes");
        chart_bar_part(chart, json_text(row, "name"), axis.label, json_number(row, figure));
    }
    if (json_number(result, "tied_leaders") > 1)
        say_paragraph(
            document, result,
            "{tied_leaders} of these cannot be told apart: each one marked = has at least a 10%% "
            "chance of beating the first. Benchmark them, or take the one with more headroom.");
    else if (place > 1)
        document_paragraph(document, "The first is clearly ahead.");
    document_heading(document, "To run the first");
    document_code(document, "%s",
                  set_flags_text(document_arena(document), json_at(result, "layouts.0.set")));
    report_export_command(result, document);
    document_heading(document, "The search");
}

static void report_training_plan(const cJSON *result, Document *document) {
    const cJSON *best = first_of(result, "layouts"), *current = json_at(result, "current");
    const cJSON *search = json_at(result, "search");
    say_finding(document, best, "The fastest %sis {name}, at {step_time_s:time} a step.",
                json_number(search, "open") > 0 ? "found " : "");
    say_fact(document, result, "Global batch", "{global_batch}");
    if (current)
        say_fact(document, current, "As given",
                 "{name}: {step_time_s:time} a step, %.2f times the fastest",
                 json_number(current, "step_time_s") / json_number(best, "step_time_s"));
    add_layouts(result,
                TABLE(document, "layouts", "#", "layout", "step", "5%", "95%", "MFU", "headroom"),
                TEXTS("step_time_s:time", "band.low:time", "band.high:time", "mfu:.1p"),
                (Axis){"step time", .style = "time"}, "step_time_s", document);
    say_paragraph(document, search,
                  "Of {fitting} layouts that fit, {simulated} were simulated and {ruled_out} are "
                  "sure to be slower.");
    if (json_number(search, "screened") > 0)
        say_paragraph(document, search,
                      "They were chosen from {screened} that were screened with fewer replicas or "
                      "micro-batches.");
    if (json_number(search, "open") > 0)
        say_paragraph(document, search,
                      "Another {open} look less promising, but are not ruled out: raise "
                      "--effort to try more.");
    FOR_EACH (row, result, "skipped")
        say_bullet(document, row, "{name} could not run: {reason}");
}

static void report_serving_plan(const cJSON *result, Document *document) {
    say_finding(document, first_of(result, "layouts"),
                "The best is {name}, at {output_tokens_per_s} output tokens a second.");
    report_load(result, load_text(document_arena(document), result), document);
    report_targets(result, document);
    add_layouts(result,
                latency_table(document, "layouts", result, "p99",
                              TEXTS("#", "layout", "tokens/s", "5%", "95%"), "headroom"),
                TEXTS("output_tokens_per_s", "band.low", "band.high"),
                (Axis){.label = "output tokens/s"}, "output_tokens_per_s", document);
    say_paragraph(
        document, json_at(result, "search"),
        "{simulated} configurations were simulated, and {within_targets} carry the load%s.",
        json_at(result, "targets") ? " within its targets" : "");
}

void report_plan(const cJSON *result, Document *document) {
    static const KindReport kinds[] = {{"serving", report_serving_plan},
                                       {NULL, report_training_plan}};
    say_title(document, result, "Layouts for {model} on {gpus} GPUs");
    report_by_kind(kinds, result, document);
}
