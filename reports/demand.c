#include "reports/demand.h"

static const struct {
    const char *key, *name;
    bool is_usual;
} latencies[] = {{"ttft_s", "TTFT", true}, {"itl_s", "ITL", true}, {"e2e_s", "end to end", false}};

const char *load_text(Arena *arena, const cJSON *result) {
    return phrase(arena, result,
                  json_number(result, "load.rate_per_s") > 0 ? "{load.rate_per_s:short} requests/s"
                  : json_number(result, "load.concurrency") > 0 ? "{load.concurrency|client}"
                                                                : "requests that come all at once");
}

static bool has_target(const cJSON *result, size_t latency) {
    return json_at(json_at(result, "targets"), latencies[latency].key) != NULL;
}

const char *targeted_text(Arena *arena, const cJSON *result, const cJSON *seconds) {
    Text text = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(latencies); i++)
        if (has_target(result, i))
            text_add_item(
                &text, ", ",
                arena_printf(arena, "%s %s", latencies[i].name,
                             number_text(arena, json_number(seconds, latencies[i].key), "time")));
    return text_chars(&text);
}

const char *percentile_text(Arena *arena, const cJSON *result) {
    return arena_printf(arena, "p%.6g", 100 * json_number(result, "targets.share"));
}

void report_load(const cJSON *result, const char *load, Document *document) {
    if (json_at(result, "load"))
        say_fact(document, json_at(result, "load"), "Load",
                 "%s; a request has {input_tokens} tokens in and {output_tokens} out, on average",
                 load);
}

void report_targets(const cJSON *result, Document *document) {
    const cJSON *targets = json_at(result, "targets");
    if (targets)
        document_fact(document, "Targets", "%s, for %.6g%% of the requests%s",
                      targeted_text(document_arena(document), result, targets),
                      100 * json_number(targets, "share"),
                      json_at(targets, "itl_s") ? "; a request is judged on its mean ITL" : "");
}

Table *latency_table(Document *document, const char *name, const cJSON *result,
                     const char *usual_name, const char *const *headers_before,
                     const char *last_header) {
    Arena *arena = document_arena(document);
    const char *percentile =
        json_at(result, "targets") ? percentile_text(arena, result) : usual_name;
    TextList headers = {0};
    for (; *headers_before; headers_before++)
        *LIST_PUSH(arena, &headers) = *headers_before;
    for (size_t i = 0; i < COUNT_OF(latencies); i++)
        if (latencies[i].is_usual || has_target(result, i))
            *LIST_PUSH(arena, &headers) =
                arena_printf(arena, "%s %s", percentile, latencies[i].name);
    *LIST_PUSH(arena, &headers) = last_header;
    *LIST_PUSH(arena, &headers) = NULL;
    return document_table(document, name, headers.items);
}

void add_latency_cells(Table *table, const cJSON *result, const cJSON *row, const char *usual) {
    for (size_t i = 0; i < COUNT_OF(latencies); i++)
        if (latencies[i].is_usual || has_target(result, i))
            table_value(table,
                        json_at(result, "targets")
                            ? json_number(json_at(row, "judged"), latencies[i].key)
                            : json_number(json_at(row, latencies[i].key), usual),
                        "time");
}
