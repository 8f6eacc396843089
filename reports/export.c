#include <string.h>

#include "reports/reports.h"

static void report_chakra(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    say_title(document, result, "One step on {gpus} GPUs of {platform}, as Chakra traces");
    say_finding(document, result,
                "Wrote {nodes} nodes ({bytes:bytes}) and {groups|group} to {folder}. The step "
                "takes {step_time_s:time}.");
    Text line = {.arena = arena};
    text_add_shell_word(&line, phrase(arena, result, "--workload-configuration={folder}/step"));
    text_add(&line, " ");
    text_add_shell_word(
        &line, phrase(arena, result, "--comm-group-configuration={folder}/comm_group.json"));
    document_paragraph(document, "`prerun replay` takes the folder, and ASTRA-sim these options:");
    document_code(document, "%s", text_chars(&line));
}

static void add_figures(const cJSON *result, Document *document) {
    static const struct {
        const char *name, *words, *style;
    } figures[] = {{"step_time_s", "Step time", "time"},
                   {"ttft_s.mean", "Time to the first token", "time"},
                   {"itl_s.mean", "Time between tokens", "time"},
                   {"output_tokens_per_s", "Output tokens a second", "short"},
                   {"memory.peak_bytes", "Memory of a GPU", "bytes"}};
    Table *table = TABLE(document, "figures", "Simulated", "The workload", "As exported");
    FOR_EACH (row, result, "figures")
        for (size_t i = 0; i < COUNT_OF(figures); i++)
            if (strcmp(json_text(row, "name"), figures[i].name) == 0) {
                table_text(table, "%s", figures[i].words);
                table_value(table, json_number(row, "workload"), figures[i].style);
                table_value(table, json_number(row, "exported"), figures[i].style);
            }
}

static void report_launch(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    say_title(document, result, "A job on {gpus|GPU} of {platform}, for {to}");
    document_finding(document, "Wrote %s.", joined(arena, json_at(result, "files"), ", "));
    say_paragraph(document, result, "{how_to_start}");
    add_figures(result, document);
    if (first_of(result, "not_exported"))
        document_heading(document, "Not exported");
    FOR_EACH (item, result, "not_exported")
        document_bullet(document, "%s", item->valuestring);
}

void report_export(const cJSON *result, Document *document) {
    if (json_at(result, "figures"))
        report_launch(result, document);
    else
        report_chakra(result, document);
}

void report_export_command(const cJSON *result, Document *document) {
    if (!json_at(result, "export_command"))
        return;
    document_heading(document, "To write the files that launch it");
    document_code(document, "%s", json_text(result, "export_command"));
}
