#include <string.h>

#include "reports/demand.h"
#include "reports/run/parts.h"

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

/* A sentence after a space, or nothing. */
static const char *verdict_text(Arena *arena, const cJSON *result) {
    if (!json_at(result, "targets"))
        return "";
    return phrase(
        arena, result,
        is_true(result, "meets_targets")
            ? " With %s, it meets its targets."
            : " With %s, it misses its targets: {within_targets:.1p} of the requests meet them.",
        load_text(arena, result));
}

static void report_finding(const cJSON *result, Document *document) {
    const char *bottleneck = serving_bottleneck_label(json_text(result, "bottleneck"));
    if (is_true(result, "overloaded"))
        say_finding(
            document, result,
            "Overload: {requests.rate_per_s:short} requests/s arrive, and the fleet can serve "
            "{requests_per_s:short} ({output_tokens_per_s:short} output tokens/s), limited by %s.",
            serving_bottleneck_label(json_text(result, "limiting_resource")));
    else if (json_number(result, "itl_s.mean") == 0)
        say_finding(document, result,
                    "{requests_per_s:short} requests/s, each answered in {e2e_s.mean:time}; the "
                    "bottleneck is %s.%s",
                    bottleneck, verdict_text(document_arena(document), result));
    else
        say_finding(
            document, result,
            "{output_tokens_per_s:short} output tokens/s, the first after {ttft_s.mean:time} and "
            "then one every {itl_s.mean:time} on average; the bottleneck is %s.%s",
            bottleneck, verdict_text(document_arena(document), result));
}

static void report_demand(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    report_load(result, load_text(arena, result), document);
    report_targets(result, document);
    if (json_at(result, "judged"))
        document_fact(document, arena_printf(arena, "At %s", percentile_text(arena, result)), "%s",
                      targeted_text(arena, result, json_at(result, "judged")));
    if (json_at(result, "within_targets"))
        say_fact(document, result, "Within targets",
                 "{within_targets:.1p} of requests, which is %s",
                 is_true(result, "meets_targets") ? "enough" : "too few");
}

static void report_fleet(const cJSON *result, Document *document) {
    const cJSON *pools = json_at(result, "pools");
    say_fact(document, result, "Replicas",
             "%.0f of tp {parallel.tp}, pp {parallel.pp}, ep {parallel.ep}, in {precision}",
             json_number(result, pools ? "pools.decode_replicas" : "replicas"));
    if (pools)
        say_fact(document, pools, "Prefill replicas",
                 "{prefill_replicas}; a request's {kv_transfer_bytes:bytes} of cache moves in "
                 "{kv_transfer_s:time}");
    say_fact(document, result, "Served",
             "{requests.completed|request}, {requests_per_s:short} a second, in batches of "
             "{mean_batch:.1f} on average");
    if (json_at(result, "capacity_requests_per_s"))
        say_fact(document, result, "Capacity", "{capacity_requests_per_s:short} requests/s");
}

static void report_resources(const cJSON *result, Document *document) {
    const cJSON *memory = json_at(result, "memory"), *cache = json_at(result, "cache");
    say_fact(document, memory, "Memory",
             "{peak_bytes:bytes} of {capacity_bytes:bytes} a GPU at the peak, {weight_bytes:bytes} "
             "of it weights%s",
             is_true(memory, "fits") ? "" : ": it does not fit");
    if (json_number(cache, "capacity_tokens") > 0)
        say_fact(document, cache, "KV cache",
                 "{capacity_tokens:count} tokens a replica; {mean_use:.0p} used, {peak_use:.0p} at "
                 "the peak; {preemptions} preemptions");
    if (json_number(cache, "prefix_hit_share") > 0)
        say_fact(document, cache, "Prefix cache",
                 "{prefix_hit_share:.0p} of prompt tokens needed no prefill");
    if (json_number(cache, "host_loaded_bytes") > 0)
        say_fact(document, cache, "Host cache",
                 "{host_loaded_bytes:bytes} loaded, with {host_hit_share:.0p} of prompt tokens");
    say_fact(document, result, "Energy",
             "{energy_j_per_token:.3g} J an output token, at {mean_power_w} W a GPU");
    say_fact(document, result, "Cost", "${usd_per_million_tokens:.3g} a million output tokens");
}

static void report_latency(const cJSON *result, Document *document) {
    static const char *const rows[][2] = {{"ttft_s", "first token (TTFT)"},
                                          {"itl_s", "between tokens (ITL)"},
                                          {"e2e_s", "end to end"}};
    Table *table = TABLE(document, "latency", "latency", "mean", "p50", "p90", "p99");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const cJSON *latency = json_at(result, rows[i][0]);
        if (!(json_number(latency, "mean") > 0))
            continue;
        table_text(table, "%s", rows[i][1]);
        CELLS(table, latency, "mean:time", "p50:time", "p90:time", "p99:time");
    }
}

static void report_phases(const cJSON *result, Document *document) {
    document_heading(document, "Where the time goes");
    Table *table = TABLE(document, "phases", "phase", "time", "tokens/s", "W a GPU", "J a token",
                         "compute use", "bandwidth use");
    FOR_EACH (phase, result, "phases") {
        if (json_number(phase, "time_s") == 0)
            continue;
        table_text(table, "%s", phase->string);
        table_value(table, json_number(phase, "time_s") / json_number(result, "duration_s"), ".0p");
        CELLS(table, phase, "tokens_per_s:short", "mean_power_w", "energy_j_per_token:.3g",
              "compute_utilisation:.1p", "memory_utilisation:.0p");
    }
}

static void report_busy_time(const cJSON *result, Document *document) {
    Table *table = TABLE(document, "busy", "GPUs wait on", "time");
    Chart *chart = document_bars(document, "What the GPUs wait on",
                                 (Axis){.label = "share of the run", .percent = true});
    FOR_EACH (part, result, "busy_s") {
        double share = part->valuedouble / json_number(result, "duration_s");
        if (share < 0.001)
            continue;
        table_text(table, "%s", serving_bottleneck_label(part->string));
        table_value(table, share, ".1p");
        chart_bar_part(chart, "mean GPU", serving_bottleneck_label(part->string), share);
    }
}

void report_serving(const cJSON *result, Document *document) {
    say_title(document, result, "Serving {model} with {software} on {gpus|GPU} of {platform}");
    report_finding(result, document);
    report_demand(result, document);
    if (cJSON_IsObject(json_at(result, "e2e_s")))
        report_latency(result, document);
    report_fleet(result, document);
    report_resources(result, document);
    report_phases(result, document);
    report_busy_time(result, document);
}
