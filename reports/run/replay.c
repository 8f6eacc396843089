#include <math.h>
#include <string.h>

#include "reports/run/parts.h"

enum { RANKS_ON_TERMINAL = 16, NAME_WIDTH = 60 };

static void report_answer(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    say_title(document, result, "Replay of {trace.path} on {gpus|GPU}%s",
              prefixed(arena, " of ", json_text(result, "platform")));
    double change =
        json_number(result, "step_time_s") / json_number(result, "recorded_step_time_s") - 1;
    const char *recorded =
        phrase(arena, result, ", against {recorded_step_time_s:time} recorded (%+.1f%%)",
               round(1000 * change) / 10 + 0.0);
    const char *scaled =
        phrase(arena, result, " This is {scaling} scaling from {recorded_gpus|GPU}.");
    say_finding(document, result, "The step takes {step_time_s:time}%s; the bottleneck is %s.%s",
                isnan(change) ? "" : recorded, spaced(arena, json_text(result, "bottleneck")),
                json_number(result, "gpus") == json_number(result, "recorded_gpus") ? "" : scaled);
}

static void report_trace(const cJSON *result, Document *document) {
    say_fact(document, result, "trace", "{trace.format}, {trace.files} of {recorded_gpus} ranks%s",
             prefixed(document_arena(document), ", on ", json_text(result, "trace.device")));
    say_fact(document, result, "step",
             json_number(result, "step") >= 0
                 ? "number {step}; the trace has {trace.steps|step} with GPU work"
                 : "the whole trace, which has no step markers");
    if (json_number(result, "compute_time_factor") != 1)
        say_fact(document, result, "kernel times", "multiplied by {compute_time_factor:.6g}");
    if (is_true(result, "cuda_graphs"))
        document_fact(document, "launches", "as CUDA graphs");
}

static void report_slowest_rank(const cJSON *result, Document *document) {
    const cJSON *communication = json_at(result, "communication");
    say_heading(document, result,
                json_number(result, "gpus") > 1 ? "Rank {slowest_rank}, the slowest" : "The GPU");
    say_fact(document, result, "compute", "{compute_s:time}");
    say_fact(document, communication, "exposed communication",
             "{exposed_s:time}, of which {exposed_waiting_s:time} is exposed waiting");
    if (json_number(communication, "behind_host_s") > 0.01 * json_number(result, "step_time_s"))
        say_fact(document, communication, "of that, counted as host",
                 "{behind_host_s:time}, in which the GPU would otherwise wait for the host");
    say_fact(document, communication, "overlapped communication", "{overlapped_s:time}");
    say_fact(document, result, "idle, waiting for the host", "{gaps.host_s:time}");
    say_fact(document, result, "idle, waiting for the data loader", "{gaps.data_loader_s:time}");
    say_fact(document, result, "host-device copies",
             "{copies.pageable_s:time} pageable, {copies.pinned_s:time} pinned");
}

static void report_ranks(const cJSON *result, Document *document) {
    int count = cJSON_GetArraySize(json_at(result, "ranks"));
    if (count < 2)
        return;
    document_set_page_only(document, count > RANKS_ON_TERMINAL);
    document_heading(document, "Ranks");
    Table *table = TABLE(document, "ranks", "rank", "step", "recorded", "compute",
                         "exposed communication", "waiting for peers");
    FOR_EACH (rank, result, "ranks")
        CELLS(table, rank, "rank", "step_time_s:time", "recorded_step_time_s:time",
              "compute_s:time", "exposed_communication_s:time", "waited_s:time");
    document_paragraph(document,
                       "\"waiting for peers\" is all the time until the last rank joins a "
                       "collective. Only the part with no kernel beside it is exposed waiting.");
    document_set_page_only(document, false);
    if (json_number(result, "awaited_rank") >= 0)
        say_paragraph(document, result, "Rank {awaited_rank} waits least: the others wait for it.");
}

static void report_kernels(const cJSON *path, Document *document) {
    document_heading(document, "Top kernels on the critical path");
    Table *table = TABLE(document, "critical kernels", "kernel or copy", "calls", "time");
    FOR_EACH (item, path, "kernels") {
        const char *name = json_text(item, "name");
        name += strncmp(name, "void ", 5) == 0 ? 5 : 0;
        table_text(table, "%.*s%s", NAME_WIDTH, name, strlen(name) > NAME_WIDTH ? "..." : "");
        CELLS(table, item, "count", "time_s:time");
    }
}

static void report_collectives(const cJSON *path, Document *document) {
    document_heading(document, "Top collectives on the critical path");
    Table *table =
        TABLE(document, "critical collectives", "collective", "size", "GPUs", "calls", "time");
    FOR_EACH (item, path, "collectives")
        CELLS(table, item, "name", "bytes:bytes", "gpus", "count", "time_s:time");
}

static void report_steps(const cJSON *result, Document *document) {
    document_heading(document, "All steps");
    say_paragraph(document, json_at(result, "spread"),
                  "From {min_s:time} to {max_s:time}; median {median_s:time}, standard deviation "
                  "{deviation_s:time}.");
    Table *table = TABLE(document, "steps", "step", "replayed", "recorded");
    FOR_EACH (step, result, "steps")
        CELLS(table, step, "step", "step_time_s:time", "recorded_step_time_s:time");
}

void report_replay(const cJSON *result, Document *document) {
    const cJSON *path = json_at(result, "critical_path");
    report_answer(result, document);
    report_trace(result, document);
    if (json_at(result, "steps"))
        report_steps(result, document);
    report_breakdown(result, document);
    report_slowest_rank(result, document);
    report_ranks(result, document);
    if (json_number(path, "host_s") > 0.05 * json_number(result, "step_time_s"))
        say_paragraph(document, path,
                      "{host_s:time} of the critical path is host work, which no faster GPU or "
                      "network shortens.");
    if (first_of(path, "kernels"))
        report_kernels(path, document);
    if (first_of(path, "collectives"))
        report_collectives(path, document);
}
