#include <string.h>

#include "reports/decisions.h"

static void add_row(Table *table, Document *document, const cJSON *row, int place, bool serving) {
    Quantity figure = serving ? QUANTITY_NUMBER : QUANTITY_DURATION;
    table_text(table, "%d%s", place, place > 1 && cJSON_IsTrue(json_at(row, "tied")) ? "=" : "");
    table_text(table, "%s", json_text(row, "name"));
    table_quantity(table, document, figure, row, serving ? "output_tokens_per_s" : "step_time_s");
    table_quantity(table, document, figure, row, "band.low");
    table_quantity(table, document, figure, row, "band.high");
    if (serving) {
        table_quantity(table, document, QUANTITY_DURATION, row, "ttft_s.p99");
        table_quantity(table, document, QUANTITY_DURATION, row, "itl_s.p99");
    } else {
        table_number(table, json_number(row, "mfu"), "%.1f%%", 100 * json_number(row, "mfu"));
    }
    table_quantity(table, document, QUANTITY_BYTES, row, "headroom_bytes");
}

static void report_layouts(const cJSON *result, Document *document, bool serving) {
    static const char *const for_training[] = {"#",   "layout", "step",     "5%",
                                               "95%", "MFU",    "headroom", NULL};
    static const char *const for_serving[] = {"#",        "layout",  "tokens/s", "5%", "95%",
                                              "p99 TTFT", "p99 ITL", "headroom", NULL};
    Table *table = document_table(document, "layouts", serving ? for_serving : for_training);
    Chart *chart = document_bars(document, "The leading layouts",
                                 (Axis){.label = serving ? "output tokens/s" : "step time (s)"});
    const cJSON *row;
    int place = 0;
    cJSON_ArrayForEach (row, json_at(result, "layouts")) {
        add_row(table, document, row, ++place, serving);
        chart_bar_part(chart, json_text(row, "name"), serving ? "throughput" : "step",
                       json_number(row, "band.mid"));
    }
    double tied = json_number(result, "tied_leaders");
    if (tied > 1)
        document_paragraph(
            document,
            "%.0f of these cannot be told apart: each one marked = has at least a 10%% "
            "chance of beating the first. Benchmark them, or take the one with more "
            "headroom.",
            tied);
    else if (place > 1)
        document_paragraph(document, "The first is clearly ahead.");
}

static void report_search(const cJSON *result, Document *document) {
    const cJSON *search = json_at(result, "search"), *row;
    document_heading(document, "The search");
    if (!json_at(search, "fitting")) {
        document_paragraph(document,
                           "%.0f configurations were simulated, and %.0f carry the load "
                           "within its targets.",
                           json_number(search, "simulated"), json_number(search, "within_targets"));
        return;
    }
    document_paragraph(document,
                       "Of %.0f layouts that fit, %.0f were simulated and a lower bound "
                       "rules out %.0f.",
                       json_number(search, "fitting"), json_number(search, "simulated"),
                       json_number(search, "ruled_out"));
    if (json_number(search, "screened") > 0)
        document_paragraph(document,
                           "They were chosen from %.0f that were screened with fewer replicas.",
                           json_number(search, "screened"));
    if (json_number(search, "open") > 0)
        document_paragraph(document,
                           "Another %.0f resemble slower layouts, but are not ruled out: "
                           "raise --simulations to try more.",
                           json_number(search, "open"));
    cJSON_ArrayForEach (row, json_at(result, "skipped")) {
        document_bullet(document, "%s could not run: %s", json_text(row, "name"),
                        json_text(row, "reason"));
    }
}

void report_plan(const cJSON *result, Document *document) {
    bool serving = strcmp(json_text(result, "kind"), "serving") == 0;
    const cJSON *best = json_at(result, "layouts.0"), *current = json_at(result, "current");
    document_title(document, "Layouts for %s on %.0f GPUs", json_text(result, "model"),
                   json_number(result, "gpus"));
    if (serving)
        document_finding(document, "The best is %s, at %.0f output tokens a second.",
                         json_text(best, "name"), json_number(best, "output_tokens_per_s"));
    else
        document_finding(document, "The fastest is %s, at %s a step.", json_text(best, "name"),
                         quantity_at(document, QUANTITY_DURATION, best, "step_time_s"));
    if (!serving)
        document_fact(document, "Global batch", "%.0f", json_number(result, "global_batch"));
    if (current)
        document_fact(document, "As given", "%s: %s a step, %.2f times the fastest",
                      json_text(current, "name"),
                      quantity_at(document, QUANTITY_DURATION, current, "step_time_s"),
                      json_number(current, "step_time_s") / json_number(best, "step_time_s"));
    report_layouts(result, document, serving);
    document_heading(document, "To run the first");
    document_code(document, "%s", set_flags_text(document_arena(document), json_at(best, "set")));
    report_search(result, document);
}
