/* The congested links: who crowded them, who suffered, and in which way the time was lost. */
#include "reports/run/parts.h"

static bool is_congested(const cJSON *congestion) {
    return json_number(congestion, "link_count") > 0;
}

/* Other traffic may be congested where the job does not feel it. */
static const char *calm_text(const cJSON *run) {
    FOR_EACH (link, run, "network.links")
        FOR_EACH (traffic, link, "traffic")
            if (names_match(traffic->valuestring, "other_traffic"))
                return "No congestion held the job back";
    return "Nothing was congested";
}

static double total_s(const cJSON *json) {
    double seconds = 0;
    FOR_EACH (part, json, "lost_s")
        seconds += part->valuedouble;
    return seconds;
}

/* Leaves out the ways that cost under a hundredth of the whole. */
static const char *losses_text(Arena *arena, const cJSON *json) {
    Text text = {.arena = arena};
    FOR_EACH (part, json, "lost_s")
        if (part->valuedouble > 0.01 * total_s(json))
            text_add_item(&text, ", ",
                          arena_printf(arena, "%s to %s",
                                       number_text(arena, part->valuedouble, "time"),
                                       spaced(arena, part->string)));
    return text_chars(&text);
}

static const char *parties_text(Arena *arena, const cJSON *link, const char *key) {
    return spaced(arena, joined(arena, json_at(link, key), ", "));
}

static const char *culprits_text(Arena *arena, const cJSON *link) {
    Text text = {.arena = arena};
    if (json_at(link, "neighbour"))
        text_printf(&text, "%s (other traffic)", json_text(link, "neighbour"));
    if (first_of(link, "caused_by"))
        text_add_item(&text, ", ", parties_text(arena, link, "caused_by"));
    return text_chars(&text);
}

static void report_links(const cJSON *congestion, Document *document) {
    Arena *arena = document_arena(document);
    Table *table =
        TABLE(document, "congestion", "congested link", "crowded by", "held back", "which lost");
    Chart *bars = document_bars(document, "Time that transfers lost at each congested link",
                                (Axis){.label = "time", .style = "time"});
    FOR_EACH (link, congestion, "links") {
        CELLS(table, link, "name");
        table_text(table, "%s", culprits_text(arena, link));
        table_text(table, "%s", parties_text(arena, link, "suffered"));
        table_text(table, "%s", losses_text(arena, link));
        FOR_EACH (part, link, "lost_s")
            if (part->valuedouble > 0)
                chart_bar_part(bars, json_text(link, "name"), spaced(arena, part->string),
                               part->valuedouble);
    }
    document_paragraph(document, "Transfers run side by side and beside computation, so together "
                                 "they may lose more than the job does.");
    FOR_EACH (link, congestion, "links")
        if (first_of(link, "paused")) {
            say_paragraph(
                document, link,
                "Pauses from {name} spread upstream, and held the job on {paused.0.name}%s.",
                json_at(link, "paused.1") ? " and other links" : "");
            return;
        }
}

void report_congestion(const cJSON *result, Document *document) {
    const cJSON *congestion = json_at(result, "network.congestion");
    if (!congestion)
        return;
    if (!is_congested(congestion)) {
        document_paragraph(document, "%s.", calm_text(result));
        return;
    }
    bool has_step = json_at(result, "step_time_s") && json_at(congestion, "lost_s");
    bool costs = has_step && total_s(congestion) > 1e-3 * json_number(result, "step_time_s");
    Arena *arena = document_arena(document);
    say_paragraph(
        document, congestion,
        "{link_count|congested link} held transfers back (congestion_control is {control})%s.",
        costs      ? arena_printf(arena, ". The step loses %s", losses_text(arena, congestion))
        : has_step ? ", but the step would be no shorter on a non-blocking network"
                   : "");
    if (costs && json_number(congestion, "lost_s.pauses") > 0.01 * total_s(congestion))
        document_assumption(
            document,
            "Pauses follow platform.switch_buffer, with all traffic in one priority or lane.");
    document_set_page_only(document, has_step && !costs);
    report_links(congestion, document);
    document_congestion(document, congestion);
    document_set_page_only(document, false);
}

void report_congestion_of_cases(const cJSON *result, Document *document) {
    bool costs = false;
    FOR_EACH (c, result, "cases")
        costs |=
            is_congested(json_at(c, "network.congestion")) &&
            !(total_s(json_at(c, "network.congestion")) < 1e-3 * json_number(c, "step_time_s"));
    if (!costs)
        return;
    Arena *arena = document_arena(document);
    document_heading(document, "Congestion");
    Table *table =
        TABLE(document, "congestion", "Case", "Worst link", "Crowded by", "The step loses");
    FOR_EACH (c, result, "cases") {
        const cJSON *congestion = json_at(c, "network.congestion"),
                    *worst = first_of(congestion, "links");
        table_settings(table, json_text(c, "name"));
        table_text(table, "%s", worst ? json_text(worst, "name") : calm_text(c));
        table_text(table, "%s", worst ? culprits_text(arena, worst) : "");
        table_text(table, "%s", worst ? losses_text(arena, congestion) : "");
    }
}
