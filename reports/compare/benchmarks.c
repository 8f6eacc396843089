/* What to ask of the vendor before signing. */
#include <math.h>

#include "reports/compare/parts.h"

static bool is_job(const cJSON *benchmark) {
    return names_match(json_text(benchmark, "test"), "job");
}

static const char *style_of(const Report *report, const cJSON *benchmark) {
    return !is_job(benchmark) ? "rate" : report->is_rate ? "short" : "time";
}

static const char *test_text(const Report *report, const cJSON *benchmark) {
    if (is_job(benchmark))
        return report->is_rate                              ? "Your load: output tokens a second"
               : names_match(report->metric, "step_time_s") ? "Your job: the time of a step"
                                                            : "Your load: the time of a request";
    bool reduces = names_match(json_text(benchmark, "test"), "all-reduce");
    double gibibytes = json_number(benchmark, "bytes") / 0x1p30;
    return arena_printf(report->arena, "%s -b %gG -e %gG: busbw",
                        reduces ? "all_reduce_perf" : "alltoall_perf", gibibytes, gibibytes);
}

void add_benchmarks(const Report *report) {
    Document *document = report->document;
    bool has_collective = false;
    if (!first_of(report->result, "benchmarks"))
        return;
    document_heading(document, "Benchmarks to demand before signing");
    Table *table =
        TABLE(document, "benchmarks", "Case", "Run", "GPUs", "Expect", "Worst to expect");
    table_set_missing(table, "");
    FOR_EACH (benchmark, report->result, "benchmarks") {
        const char *style = style_of(report, benchmark);
        bool more_is_better = !is_job(benchmark) || report->is_rate;
        table_settings(table, json_text(benchmark, "case"));
        table_text(table, "%s", test_text(report, benchmark));
        CELLS(table, benchmark, "gpus");
        table_value(table, json_number(benchmark, "expected"), style);
        table_value(table, json_number(benchmark, more_is_better ? "band.low" : "band.high"),
                    style);
        has_collective |= !is_job(benchmark);
    }
    if (json_at(report->result, "benchmarks.0.band"))
        document_bullet(document, "The worst is the end of the 90%% band. Do not sign on a result "
                                  "beyond it until the cause is found.");
    FOR_EACH (benchmark, report->result, "benchmarks")
        if (json_at(benchmark, "break_even"))
            say_bullet(document, benchmark,
                       "At %s%s, {case} costs as much as %s is expected to. Have both measured: "
                       "an error of the simulator's moves them together.",
                       number_text(report->arena, json_number(benchmark, "break_even"),
                                   style_of(report, benchmark)),
                       report->is_rate ? " tokens a second" : " a step",
                       json_text(report->result, "runner_up"));
    if (has_collective)
        document_bullet(document,
                        "The collectives are nccl-tests' programs. Have them run on nodes "
                        "that you pick from all over the fabric, in a random order.");
    document_bullet(document, "Have the power read at the wall while the job runs, and put the "
                              "figures in the contract. `prerun calibrate` reads the logs.");
}
