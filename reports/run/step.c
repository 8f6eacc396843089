#include <string.h>

#include "reports/run/parts.h"

enum { LINKS_ON_TERMINAL = 4 };

void report_breakdown(const cJSON *result, Document *document) {
    double step_s = json_number(result, "step_time_s");
    if (!json_at(result, "breakdown_s") || !(step_s > 0))
        return;
    document_heading(document, "Where the time goes");
    Table *table = TABLE(document, "breakdown", "cause", "time", "share");
    Chart *bars =
        document_bars(document, "The step by cause", (Axis){.label = "time", .style = "time"});
    cJSON *left = json_clone(document_arena(document), json_at(result, "breakdown_s"));
    for (;;) {
        cJSON *largest = left->child, *cause;
        cJSON_ArrayForEach (cause, left)
            largest = cause->valuedouble > largest->valuedouble ? cause : largest;
        if (!largest || largest->valuedouble < 5e-4 * step_s)
            return;
        table_text(table, "%s", largest->string);
        table_value(table, largest->valuedouble, "time");
        table_value(table, largest->valuedouble / step_s, ".1p");
        chart_bar_part(bars, "step", largest->string, largest->valuedouble);
        largest->valuedouble = 0;
    }
}

static void report_origins(const cJSON *result, Document *document) {
    if (first_of(result, "origins"))
        document_heading(document, "What lies behind the losses");
    FOR_EACH (origin, result, "origins")
        say_bullet(document, origin, "{cause}: {what} ({origin}).");
}

/* With three digits, or the more that it takes not to read as 1. */
static const char *slowdown_text(Arena *arena, const cJSON *rank) {
    double slowdown = json_number(rank, "slowdown");
    return number_text(arena, slowdown, slowdown < 1.01 ? ".4f" : ".3g");
}

static void report_stragglers(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    const cJSON *stragglers = json_at(result, "stragglers");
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
    Text others = {.arena = arena};
    for (const cJSON *rank = json_at(stragglers, "slowest.1"); rank; rank = rank->next)
        text_add_item(&others, ", ",
                      phrase(arena, rank, "{rank} (%sx)", slowdown_text(arena, rank)));
    document_heading(document, "Stragglers");
    say_paragraph(
        document, stragglers,
        "Rank {slowest.0.rank}%s is the slowest, at %s times the nominal "
        "compute time; {waiting_ranks} ranks wait for it, for {mean_wait_s:time} on average%s.",
        prefixed(arena, " on ", json_text(stragglers, "slowest.0.node")),
        slowdown_text(arena, json_at(stragglers, "slowest.0")),
        prefixed(arena, ". Next come ranks ", text_chars(&others)));
}

static void report_links(const cJSON *network, Document *document) {
    Arena *arena = document_arena(document);
    Table *table =
        TABLE(document, "links", "busiest links", "mean", "peak", "load over the step", "traffic");
    const char *last_tier = "";
    int rows = 0;
    FOR_EACH (link, network, "links") {
        if (strcmp(json_text(link, "tier"), last_tier) == 0 || rows++ >= LINKS_ON_TERMINAL)
            continue;
        last_tier = json_text(link, "tier");
        CELLS(table, link, "name", "mean_share:.1p", "peak_share:.1p");
        if (json_at(link, "load"))
            table_sparkline(table, json_at(link, "load"));
        else
            table_text(table, "not kept");
        table_text(table, "%s", joined(arena, json_at(link, "traffic"), ", "));
    }
}

static void report_network(const cJSON *result, Document *document) {
    const cJSON *network = json_at(result, "network");
    if (!first_of(network, "links"))
        return;
    document_heading(document, "Network");
    if (json_at(network, "guilty_link"))
        say_paragraph(document, network, "Contention is worst on {guilty_link}.");
    const cJSON *named = json_at(network, "faulty_links");
    double faulty = json_number(network, "faulty_link_count");
    if (faulty > 0)
        document_paragraph(document, "Faulty links (%.0f): %s%s.", faulty,
                           joined(document_arena(document), named, ", "),
                           faulty > cJSON_GetArraySize(named) ? " and more" : "");
    report_links(network, document);
    document_set_page_only(document, true);
    document_paragraph(document,
                       "Each small chart has the link's mean load in 20 slices of the time. "
                       "Its full height is the link's capacity.");
    document_set_page_only(document, !json_at(network, "guilty_link"));
    Table *table =
        TABLE(document, "tiers", "tier", "links used", "carried", "mean load", "peak load");
    FOR_EACH (tier, network, "tiers")
        CELLS(table, tier, "tier", "links", "bytes:bytes", "mean_share:.1p", "peak_share:.1p");
    document_set_page_only(document, false);
    document_fabric(document, network);
    report_congestion(result, document);
    document_assumption(document, "Congestion is simulated on flows, not on packets.");
}

static void report_timeline(const cJSON *result, Document *document) {
    document_set_page_only(document, true);
    if (json_number(json_at(result, "timeline"), "time_s") > 0 &&
        first_of(json_at(result, "timeline"), "tracks"))
        document_heading(document, "Timeline");
    document_timeline(document, json_at(result, "timeline"));
    if (json_at(result, "timeline.note"))
        say_paragraph(document, result, "{timeline.note}");
    document_set_page_only(document, false);
}

void report_cluster(const cJSON *result, Document *document) {
    report_origins(result, document);
    report_stragglers(result, document);
    report_timeline(result, document);
    report_network(result, document);
}

void report_failures(const cJSON *result, Document *document) {
    const cJSON *failures = json_at(result, "failures");
    if (!failures)
        return;
    say_heading(document, failures, "Failures over {duration_s:time}");
    say_fact(document, result, "goodput", "{goodput:.1p} of the wall clock is useful");
    say_fact(document, failures, "interruptions",
             "{interruptions:.1f}, at {per_thousand_node_days:.4g} per thousand node-days, each "
             "with a restart of {restart_time_s:time}");
    if (json_at(failures, "domains"))
        say_fact(document, failures, "NVLink",
                 "{domains|domain} with {free_nodes|free node} each; a whole one fails "
                 "{per_thousand_domain_days:.3g} times in a thousand days");
    say_fact(document, failures, "spares",
             json_at(failures, "spare_nodes") ? "{spare_nodes|node}"
                                              : "always one, and not paid for");
    if (json_number(failures, "checkpoint_interval_s") > 0)
        say_fact(document, failures, "checkpoints",
                 "{checkpoint_time_s:time} each, every {checkpoint_interval_s:time}; the best "
                 "interval is {best_checkpoint_interval_s:time} ({best_goodput:.1p})");
    say_fact(document, json_at(failures, "lost_share"), "lost",
             "{checkpoints:.1p} to checkpoints, {lost_work:.1p} to redone work, {restarts:.1p} to "
             "restarts, {waiting_for_spares:.1p} without spares");
}
