#include "reports/replay.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "reports/step.h"

enum { RANKS_ON_TERMINAL = 16, NAME_WIDTH = 60 };

static const char *duration(Document *document, const cJSON *json, const char *path) {
    return quantity_text(document_arena(document), QUANTITY_DURATION, json_number(json, path));
}

static void add_duration(Table *table, Document *document, const cJSON *json, const char *path) {
    if (isnan(json_number(json, path)))
        table_text(table, "-");
    else
        table_number(table, json_number(json, path), "%s", duration(document, json, path));
}

static void add_count(Table *table, const cJSON *json, const char *path) {
    if (isnan(json_number(json, path)))
        table_text(table, "-");
    else
        table_number(table, json_number(json, path), "%.0f", json_number(json, path));
}

static void report_answer(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    double gpus = json_number(result, "gpus"), recorded_gpus = json_number(result, "recorded_gpus");
    const char *platform = json_text(result, "platform");
    document_title(document, "Replay of %s on %.0f GPU%s%s%s", json_text(result, "trace.path"),
                   gpus, gpus == 1 ? "" : "s", *platform ? " of " : "", platform);
    Text text = {.arena = arena};
    text_printf(&text, "The step takes %s", duration(document, result, "step_time_s"));
    double recorded_s = json_number(result, "recorded_step_time_s");
    if (recorded_s > 0)
        text_printf(&text, ", against %s recorded (%+.1f%%)",
                    duration(document, result, "recorded_step_time_s"),
                    round(1000 * (json_number(result, "step_time_s") / recorded_s - 1)) / 10 + 0.0);
    text_printf(&text, "; the bottleneck is %s.",
                cause_label(arena, json_text(result, "bottleneck")));
    if (gpus != recorded_gpus)
        text_printf(&text, " This is %s scaling from %.0f GPU%s.", json_text(result, "scaling"),
                    recorded_gpus, recorded_gpus == 1 ? "" : "s");
    document_finding(document, "%s", text_chars(&text));
}

static void report_trace(const cJSON *result, Document *document) {
    const char *device = json_text(result, "trace.device");
    document_fact(document, "trace", "%s, %.0f of %.0f ranks%s%s",
                  json_text(result, "trace.format"), json_number(result, "trace.files"),
                  json_number(result, "recorded_gpus"), *device ? ", on " : "", device);
    if (json_number(result, "step") >= 0)
        document_fact(document, "step", "ProfilerStep#%.0f, of %.0f with GPU work",
                      json_number(result, "step"), json_number(result, "trace.steps"));
    else
        document_fact(document, "step", "the whole trace, which has no step markers");
    if (json_number(result, "compute_time_factor") != 1)
        document_fact(document, "kernel times", "multiplied by %g",
                      json_number(result, "compute_time_factor"));
    if (cJSON_IsTrue(json_at(result, "cuda_graphs")))
        document_fact(document, "launches", "as CUDA graphs");
}

static void report_slowest_rank(const cJSON *result, Document *document) {
    if (json_number(result, "gpus") > 1)
        document_heading(document, "The slowest rank, %.0f", json_number(result, "slowest_rank"));
    else
        document_heading(document, "The GPU");
    document_fact(document, "compute", "%s", duration(document, result, "compute_s"));
    document_fact(document, "exposed communication", "%s, of which %s is waiting for peers",
                  duration(document, result, "communication.exposed_s"),
                  duration(document, result, "communication.exposed_waiting_s"));
    document_fact(document, "overlapped communication", "%s",
                  duration(document, result, "communication.overlapped_s"));
    document_fact(document, "idle, waiting for the host", "%s",
                  duration(document, result, "gaps.host_s"));
    document_fact(document, "idle, waiting for the data loader", "%s",
                  duration(document, result, "gaps.data_loader_s"));
    document_fact(document, "host-device copies", "%s pageable, %s pinned",
                  duration(document, result, "copies.pageable_s"),
                  duration(document, result, "copies.pinned_s"));
}

static void report_ranks(const cJSON *result, Document *document) {
    static const char *const headers[] = {
        "rank", "step", "recorded", "compute", "exposed communication", "waiting for peers", NULL};
    const cJSON *ranks = json_at(result, "ranks"), *rank;
    if (cJSON_GetArraySize(ranks) < 2)
        return;
    bool is_long = cJSON_GetArraySize(ranks) > RANKS_ON_TERMINAL;
    document_set_page_only(document, is_long);
    document_heading(document, "Ranks");
    Table *table = document_table(document, "ranks", headers);
    cJSON_ArrayForEach (rank, ranks) {
        add_count(table, rank, "rank");
        add_duration(table, document, rank, "step_time_s");
        add_duration(table, document, rank, "recorded_step_time_s");
        add_duration(table, document, rank, "compute_s");
        add_duration(table, document, rank, "exposed_communication_s");
        add_duration(table, document, rank, "waited_s");
    }
    document_set_page_only(document, false);
    if (json_number(result, "awaited_rank") >= 0)
        document_paragraph(document, "Rank %.0f waits least: the others wait for it.",
                           json_number(result, "awaited_rank"));
}

static void report_kernels(const cJSON *kernels, Document *document) {
    static const char *const headers[] = {"kernel or copy", "calls", "time", NULL};
    if (cJSON_GetArraySize(kernels) == 0)
        return;
    document_heading(document, "Top kernels on the critical path");
    Table *table = document_table(document, "critical kernels", headers);
    const cJSON *item;
    cJSON_ArrayForEach (item, kernels) {
        const char *name = json_text(item, "name");
        name += strncmp(name, "void ", 5) == 0 ? 5 : 0;
        table_text(table, "%.*s%s", NAME_WIDTH, name, strlen(name) > NAME_WIDTH ? "..." : "");
        add_count(table, item, "count");
        add_duration(table, document, item, "time_s");
    }
}

static void report_collectives(const cJSON *collectives, Document *document) {
    static const char *const headers[] = {"collective", "size", "GPUs", "calls", "time", NULL};
    if (cJSON_GetArraySize(collectives) == 0)
        return;
    document_heading(document, "Top collectives on the critical path");
    Table *table = document_table(document, "critical collectives", headers);
    const cJSON *item;
    cJSON_ArrayForEach (item, collectives) {
        double bytes = json_number(item, "bytes");
        table_text(table, "%s", json_text(item, "name"));
        if (bytes >= 0)
            table_number(table, bytes, "%s",
                         quantity_text(document_arena(document), QUANTITY_BYTES, bytes));
        else
            table_text(table, "-");
        add_count(table, item, "gpus");
        add_count(table, item, "count");
        add_duration(table, document, item, "time_s");
    }
}

static void report_steps(const cJSON *result, Document *document) {
    static const char *const headers[] = {"step", "replayed", "recorded", NULL};
    const cJSON *steps = json_at(result, "steps"), *step;
    if (!steps)
        return;
    document_heading(document, "All steps");
    document_paragraph(document, "From %s to %s; median %s, standard deviation %s.",
                       duration(document, result, "spread.min_s"),
                       duration(document, result, "spread.max_s"),
                       duration(document, result, "spread.median_s"),
                       duration(document, result, "spread.deviation_s"));
    Table *table = document_table(document, "steps", headers);
    cJSON_ArrayForEach (step, steps) {
        add_count(table, step, "step");
        add_duration(table, document, step, "step_time_s");
        add_duration(table, document, step, "recorded_step_time_s");
    }
}

void report_replay(const cJSON *result, Document *document) {
    report_answer(result, document);
    report_trace(result, document);
    report_steps(result, document);
    report_breakdown(result, document);
    report_slowest_rank(result, document);
    report_ranks(result, document);
    if (json_number(result, "critical_path.host_s") > 0.05 * json_number(result, "step_time_s"))
        document_paragraph(
            document,
            "%s of the critical path is host work, which no faster GPU or network shortens.",
            duration(document, result, "critical_path.host_s"));
    report_kernels(json_at(result, "critical_path.kernels"), document);
    report_collectives(json_at(result, "critical_path.collectives"), document);
    report_cluster(result, document);
    report_failures(result, document);
}

void report_export(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    const char *folder = json_text(result, "folder");
    document_title(document, "One step on %.0f GPUs of %s, as Chakra traces",
                   json_number(result, "gpus"), json_text(result, "platform"));
    document_finding(document, "Wrote %.0f nodes (%s) and %.0f group%s to %s. The step takes %s.",
                     json_number(result, "nodes"),
                     quantity_text(arena, QUANTITY_BYTES, json_number(result, "bytes")),
                     json_number(result, "groups"), json_number(result, "groups") == 1 ? "" : "s",
                     folder, duration(document, result, "step_time_s"));
    Text line = {.arena = arena};
    text_add_shell_word(&line, arena_printf(arena, "--workload-configuration=%s/step", folder));
    text_add(&line, " ");
    text_add_shell_word(
        &line, arena_printf(arena, "--comm-group-configuration=%s/comm_group.json", folder));
    document_paragraph(document, "`prerun replay` takes the folder, and ASTRA-sim these options:");
    document_code(document, "%s", text_chars(&line));
}
