#include "reports/serving.h"

#include <string.h>

#include "base/units.h"

const char *serving_bottleneck_label(const char *name) {
    static const char *const labels[][2] = {
        {"memory_bandwidth", "memory bandwidth"},
        {"host", "the host"},
        {"kv_capacity", "KV cache capacity"},
        {"tensor_parallel", "tensor-parallel traffic"},
        {"expert_parallel", "expert-parallel traffic"},
        {"pipeline_transfer", "pipeline transfers"},
        {"communication", "KV transfers"},
    };
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (strcmp(name, labels[i][0]) == 0)
            return labels[i][1];
    return name;
}

static const char *rate_text(Document *document, double value) {
    return arena_printf(document_arena(document), value < 100 ? "%.3g" : "%.0f", value);
}

static void report_finding(const cJSON *result, Document *document) {
    const char *tokens = rate_text(document, json_number(result, "output_tokens_per_s"));
    const char *bottleneck = serving_bottleneck_label(json_text(result, "bottleneck"));
    if (cJSON_IsTrue(json_at(result, "overloaded")))
        document_finding(document,
                         "Overload: %s requests/s arrive, and the fleet can serve %s (%s output "
                         "tokens/s), limited by %s.",
                         rate_text(document, json_number(result, "requests.rate_per_s")),
                         rate_text(document, json_number(result, "requests_per_s")), tokens,
                         serving_bottleneck_label(json_text(result, "limiting_resource")));
    else if (json_number(result, "itl_s.mean") == 0)
        document_finding(document, "%s requests/s, each answered in %s; the bottleneck is %s.",
                         rate_text(document, json_number(result, "requests_per_s")),
                         quantity_at(document, QUANTITY_DURATION, result, "e2e_s.mean"),
                         bottleneck);
    else
        document_finding(document,
                         "%s output tokens/s, the first after %s and then one every %s; the "
                         "bottleneck is %s.",
                         tokens, quantity_at(document, QUANTITY_DURATION, result, "ttft_s.mean"),
                         quantity_at(document, QUANTITY_DURATION, result, "itl_s.mean"),
                         bottleneck);
}

static void report_load(const cJSON *result, Document *document) {
    double rate = json_number(result, "requests.rate_per_s");
    double clients = json_number(result, "requests.concurrency");
    Arena *arena = document_arena(document);
    document_fact(
        document, "Replicas", "%.0f of tp %.0f, pp %.0f, ep %.0f, in %s",
        json_number(result, json_at(result, "pools") ? "pools.decode_replicas" : "replicas"),
        json_number(result, "parallel.tp"), json_number(result, "parallel.pp"),
        json_number(result, "parallel.ep"), json_text(result, "precision"));
    if (json_at(result, "pools"))
        document_fact(document, "Prefill replicas", "%.0f; a request's %s of cache moves in %s",
                      json_number(result, "pools.prefill_replicas"),
                      quantity_at(document, QUANTITY_BYTES, result, "pools.kv_transfer_bytes"),
                      quantity_at(document, QUANTITY_DURATION, result, "pools.kv_transfer_s"));
    document_fact(document, "Load", "%.0f requests, %s", json_number(result, "requests.count"),
                  rate > 0      ? arena_printf(arena, "%s a second", rate_text(document, rate))
                  : clients > 0 ? arena_printf(arena, "%.0f at a time", clients)
                                : "all at once");
    document_fact(document, "Served", "%s requests/s, in batches of %.1f on average",
                  rate_text(document, json_number(result, "requests_per_s")),
                  json_number(result, "mean_batch"));
    if (json_at(result, "capacity_requests_per_s"))
        document_fact(document, "Capacity", "%s requests/s",
                      rate_text(document, json_number(result, "capacity_requests_per_s")));
    if (json_at(result, "within_targets"))
        document_fact(document, "Within targets", "%.1f%% of requests, which is %s",
                      100 * json_number(result, "within_targets"),
                      cJSON_IsTrue(json_at(result, "meets_targets")) ? "enough" : "too few");
}

static void report_resources(const cJSON *result, Document *document) {
    document_fact(document, "Memory", "%s of %s a GPU at the peak, %s of it weights%s",
                  quantity_at(document, QUANTITY_BYTES, result, "memory.peak_bytes"),
                  quantity_at(document, QUANTITY_BYTES, result, "memory.capacity_bytes"),
                  quantity_at(document, QUANTITY_BYTES, result, "memory.weight_bytes"),
                  cJSON_IsTrue(json_at(result, "memory.fits")) ? "" : ": it does not fit");
    if (json_number(result, "cache.capacity_tokens") > 0)
        document_fact(document, "KV cache",
                      "%s tokens a replica; %.0f%% used, %.0f%% at the peak; %.0f preemptions",
                      quantity_at(document, QUANTITY_COUNT, result, "cache.capacity_tokens"),
                      100 * json_number(result, "cache.mean_use"),
                      100 * json_number(result, "cache.peak_use"),
                      json_number(result, "cache.preemptions"));
    if (json_number(result, "cache.prefix_hit_share") > 0)
        document_fact(document, "Prefix cache", "%.0f%% of prompt tokens needed no prefill",
                      100 * json_number(result, "cache.prefix_hit_share"));
    document_fact(document, "Energy", "%.3g J an output token, at %.0f W a GPU",
                  json_number(result, "energy_j_per_token"), json_number(result, "mean_power_w"));
    document_fact(document, "Cost", "$%.3g a million output tokens",
                  json_number(result, "usd_per_million_tokens"));
}

static void report_latency(const cJSON *result, Document *document) {
    static const char *const rows[][2] = {{"ttft_s", "first token (TTFT)"},
                                          {"itl_s", "between tokens (ITL)"},
                                          {"e2e_s", "end to end"}};
    static const char *const headers[] = {"latency", "mean", "p50", "p90", "p99", NULL};
    Table *table = document_table(document, "latency", headers);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const cJSON *latency = json_at(result, rows[i][0]);
        if (!(json_number(latency, "mean") > 0))
            continue;
        table_text(table, "%s", rows[i][1]);
        for (const char *const *key = headers + 1; *key; key++)
            table_number(table, json_number(latency, *key), "%s",
                         quantity_at(document, QUANTITY_DURATION, latency, *key));
    }
}

static void report_phases(const cJSON *result, Document *document) {
    Table *table =
        document_table(document, "phases",
                       (const char *const[]){"phase", "time", "tokens/s", "W a GPU", "J a token",
                                             "compute use", "bandwidth use", NULL});
    const cJSON *phase;
    cJSON_ArrayForEach (phase, json_at(result, "phases")) {
        if (json_number(phase, "time_s") == 0)
            continue;
        double share = json_number(phase, "time_s") / json_number(result, "duration_s");
        double rate = json_number(phase, "tokens_per_s");
        double watts = json_number(phase, "mean_power_w");
        double joules = json_number(phase, "energy_j_per_token");
        double compute = json_number(phase, "compute_utilisation");
        double memory = json_number(phase, "memory_utilisation");
        table_text(table, "%s", phase->string);
        table_number(table, share, "%.0f%%", 100 * share);
        table_number(table, rate, "%s", rate_text(document, rate));
        table_number(table, watts, "%.0f", watts);
        table_number(table, joules, "%.3g", joules);
        table_number(table, compute, "%.1f%%", 100 * compute);
        table_number(table, memory, "%.0f%%", 100 * memory);
    }
}

static void report_busy_time(const cJSON *result, Document *document) {
    Table *table =
        document_table(document, "busy", (const char *const[]){"GPUs wait on", "time", NULL});
    Chart *chart = document_bars(document, "What the GPUs wait on",
                                 (Axis){.label = "share of the run", .percent = true});
    const cJSON *part;
    cJSON_ArrayForEach (part, json_at(result, "busy_s")) {
        double share = part->valuedouble / json_number(result, "duration_s");
        if (share < 0.001)
            continue;
        table_text(table, "%s", serving_bottleneck_label(part->string));
        table_number(table, share, "%.1f%%", 100 * share);
        chart_bar_part(chart, "mean GPU", serving_bottleneck_label(part->string), share);
    }
}

void report_serving(const cJSON *result, Document *document) {
    double gpus = json_number(result, "gpus");
    document_title(document, "Serving %s with %s on %.0f GPU%s of %s", json_text(result, "model"),
                   json_text(result, "software"), gpus, gpus == 1 ? "" : "s",
                   json_text(result, "platform"));
    report_finding(result, document);
    if (!cJSON_IsTrue(json_at(result, "overloaded")))
        report_latency(result, document);
    report_load(result, document);
    report_resources(result, document);
    report_phases(result, document);
    report_busy_time(result, document);
}
