#include "reports/step.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

enum { LINKS_ON_TERMINAL = 4 };

const char *cause_label(Arena *arena, const char *cause) {
    char *label = arena_printf(arena, "%s", cause);
    for (char *at = label; (at = strchr(at, '_'));)
        *at = ' ';
    return label;
}

static const char *duration(Document *document, double seconds) {
    return quantity_text(document_arena(document), QUANTITY_DURATION, seconds);
}

static void add_share(Table *table, double share) {
    table_number(table, share, "%.1f%%", 100 * share);
}

void report_breakdown(const cJSON *result, Document *document) {
    static const char *const headers[] = {"cause", "time", "share", NULL};
    const cJSON *causes = json_at(result, "breakdown_s");
    double step_s = json_number(result, "step_time_s");
    if (!causes || !(step_s > 0))
        return;
    document_heading(document, "Where the time goes");
    Table *table = document_table(document, "breakdown", headers);
    Chart *bars = document_bars(document, "The step by cause", (Axis){.label = "seconds"});
    bool *shown = ARENA_ARRAY(document_arena(document), bool, cJSON_GetArraySize(causes));
    for (;;) {
        int largest = -1;
        for (int i = 0; i < cJSON_GetArraySize(causes); i++)
            if (!shown[i] && (largest < 0 || cJSON_GetArrayItem(causes, i)->valuedouble >
                                                 cJSON_GetArrayItem(causes, largest)->valuedouble))
                largest = i;
        const cJSON *cause = cJSON_GetArrayItem(causes, largest);
        if (!cause || cause->valuedouble < 5e-4 * step_s)
            return;
        shown[largest] = true;
        table_text(table, "%s", cause->string);
        table_number(table, cause->valuedouble, "%s", duration(document, cause->valuedouble));
        add_share(table, cause->valuedouble / step_s);
        chart_bar_part(bars, "step", cause->string, cause->valuedouble);
    }
}

static const char *joined(Arena *arena, const cJSON *list) {
    Text text = {.arena = arena};
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        text_printf(&text, "%s%s", text.length ? ", " : "", item->valuestring);
    return text_chars(&text);
}

static void report_stragglers(const cJSON *result, Document *document) {
    const cJSON *stragglers = json_at(result, "stragglers");
    const cJSON *slowest = json_at(stragglers, "slowest");
    if (!(json_number(stragglers, "waiting_ranks") > 0)) {
        /* A replay has named the rank that the others wait for. */
        if (!(json_number(result, "awaited_rank") >= 0) &&
            json_number(result, "breakdown_s.straggler") >
                5e-3 * json_number(result, "step_time_s")) {
            document_heading(document, "Stragglers");
            document_paragraph(document, "No one rank is guilty: all are slowed alike, or a "
                                         "different one is last each time.");
        }
        return;
    }
    Text others = {.arena = document_arena(document)};
    for (const cJSON *rank = slowest->child->next; rank; rank = rank->next)
        text_printf(&others, "%s%.0f (%.3gx)", others.length ? ", " : " Next come ranks ",
                    json_number(rank, "rank"), json_number(rank, "slowdown"));
    const char *node = json_text(slowest, "0.node");
    document_heading(document, "Stragglers");
    document_paragraph(document,
                       "Rank %.0f%s%s is the slowest, at %.3g times the nominal compute time; %.0f "
                       "ranks wait for it, for %s on average.%s%s",
                       json_number(slowest, "0.rank"), *node ? " on " : "", node,
                       json_number(slowest, "0.slowdown"), json_number(stragglers, "waiting_ranks"),
                       duration(document, json_number(stragglers, "mean_wait_s")),
                       text_chars(&others), others.length ? "." : "");
}

/* One character for each twentieth of the step, from idle to full. */
static const char *load_line(Arena *arena, const cJSON *load) {
    static const char levels[] = "_.:-=+*#";
    Text line = {.arena = arena};
    const cJSON *point;
    cJSON_ArrayForEach (point, load)
        text_printf(&line, "%c",
                    levels[(int)ceil(fmin(1, point->valuedouble) * (sizeof levels - 2))]);
    return text_chars(&line);
}

static void report_links(const cJSON *network, Document *document) {
    static const char *const headers[] = {"busiest links",      "mean",    "peak",
                                          "load over the step", "traffic", NULL};
    Arena *arena = document_arena(document);
    Table *table = document_table(document, "links", headers);
    const char *last_tier = "";
    int rows = 0;
    const cJSON *link;
    cJSON_ArrayForEach (link, json_at(network, "links")) {
        if (strcmp(json_text(link, "tier"), last_tier) == 0 || rows++ >= LINKS_ON_TERMINAL)
            continue;
        last_tier = json_text(link, "tier");
        table_text(table, "%s", json_text(link, "name"));
        add_share(table, json_number(link, "mean_share"));
        add_share(table, json_number(link, "peak_share"));
        table_text(table, "%s", load_line(arena, json_at(link, "load")));
        table_text(table, "%s", joined(arena, json_at(link, "traffic")));
    }
}

static void report_tiers(const cJSON *network, Document *document) {
    static const char *const headers[] = {"tier",      "links used", "carried",
                                          "mean load", "peak load",  NULL};
    Table *table = document_table(document, "tiers", headers);
    const cJSON *tier;
    cJSON_ArrayForEach (tier, json_at(network, "tiers")) {
        double bytes = json_number(tier, "bytes");
        table_text(table, "%s", json_text(tier, "tier"));
        table_number(table, json_number(tier, "links"), "%.0f", json_number(tier, "links"));
        table_number(table, bytes, "%s",
                     quantity_text(document_arena(document), QUANTITY_BYTES, bytes));
        add_share(table, json_number(tier, "mean_share"));
        add_share(table, json_number(tier, "peak_share"));
    }
}

static void report_network(const cJSON *network, Document *document) {
    if (cJSON_GetArraySize(json_at(network, "links")) == 0)
        return;
    document_heading(document, "Network");
    if (json_at(network, "guilty_link"))
        document_paragraph(document, "Contention is worst on %s.",
                           json_text(network, "guilty_link"));
    double faulty = json_number(network, "faulty_link_count");
    if (faulty > 0)
        document_paragraph(
            document, "Faulty links (%.0f): %s%s.", faulty,
            joined(document_arena(document), json_at(network, "faulty_links")),
            faulty > cJSON_GetArraySize(json_at(network, "faulty_links")) ? " and more" : "");
    report_links(network, document);
    document_set_page_only(document, !json_at(network, "guilty_link"));
    report_tiers(network, document);
    document_set_page_only(document, false);
    document_fabric(document, network);
    document_assumption(document, "Links are shared among flows; packets are not simulated.");
}

void report_cluster(const cJSON *result, Document *document) {
    if (json_at(result, "timeline"))
        document_timeline(document, json_at(result, "timeline"));
    if (json_at(result, "timeline.note")) {
        document_set_page_only(document, true);
        document_paragraph(document, "%s", json_text(result, "timeline.note"));
        document_set_page_only(document, false);
    }
    report_stragglers(result, document);
    report_network(json_at(result, "network"), document);
}

void report_failures(const cJSON *result, Document *document) {
    const cJSON *failures = json_at(result, "failures");
    if (!failures)
        return;
    document_heading(document, "Failures over %s",
                     duration(document, json_number(failures, "duration_s")));
    document_fact(document, "goodput", "%.1f%% of the wall clock is useful",
                  100 * json_number(result, "goodput"));
    document_fact(
        document, "interruptions", "%.1f, at %g per thousand node-days, each with a restart of %s",
        json_number(failures, "interruptions"), json_number(failures, "per_thousand_node_days"),
        duration(document, json_number(failures, "restart_time_s")));
    if (json_number(failures, "checkpoint_interval_s") > 0)
        document_fact(document, "checkpoints",
                      "%s each, every %s; the best interval is %s (%.1f%%)",
                      duration(document, json_number(failures, "checkpoint_time_s")),
                      duration(document, json_number(failures, "checkpoint_interval_s")),
                      duration(document, json_number(failures, "best_checkpoint_interval_s")),
                      100 * json_number(failures, "best_goodput"));
    document_fact(
        document, "lost",
        "%.1f%% to checkpoints, %.1f%% to redone work, %.1f%% to restarts, %.1f%% without spares",
        100 * json_number(failures, "lost_share.checkpoints"),
        100 * json_number(failures, "lost_share.lost_work"),
        100 * json_number(failures, "lost_share.restarts"),
        100 * json_number(failures, "lost_share.waiting_for_spares"));
}
