/* The report of `scale` over GPU counts. */
#include <math.h>
#include <string.h>

#include "reports/demand.h"
#include "reports/scale/parts.h"

enum { MAX_COLUMNS = 24, TERMINAL_DRIVERS = 3 };
/* Chances below this are left to the page and the JSON. */
static const double least_chance = 0.05;
/* With this share of a step unexplained, the bottleneck is not known. */
static const double notable_unexplained = 0.1;
/* The share of the offered tokens that a short run gives when no queue builds up. */
static const double keeping_up = 0.9;

double percent_sure(const cJSON *json, const char *path) {
    return fmin(100 * json_number(json, path), 99);
}

const char *metric_label(const char *metric) {
    const char *const keys[] = {"step_time_s", "output_tokens_per_s", "ttft_s", "itl_s", NULL};
    const char *const labels[] = {"Step time", "Tokens/s", "TTFT", "ITL"};
    int index = name_index(metric, keys);
    return index < 0 ? metric : labels[index];
}

const char *metric_style(const char *metric) {
    return holds_seconds(metric) ? "time" : "count";
}

static const char *range_text(Arena *arena, const char *metric, const cJSON *band) {
    return phrase(arena, band,
                  holds_seconds(metric) ? "{low:time} to {high:time}"
                                        : "{low:count} to {high:count}");
}

static Curve whole_curve(Arena *arena, const cJSON *result) {
    Curve curve = {0};
    const cJSON *between = first_of(result, "doublings");
    FOR_EACH (point, result, "points") {
        for (; between && json_number(between, "gpus") < json_number(point, "gpus");
             between = between->next)
            *LIST_PUSH(arena, &curve) = between;
        *LIST_PUSH(arena, &curve) = point;
    }
    return curve;
}

static const char *knee_text(Arena *arena, const cJSON *result) {
    return phrase(arena, result,
                  isnan(json_number(result, "knee.gpus")) ? "with no knee in this range"
                                                          : "with a knee at {knee.gpus}");
}

/* A sentence after a space, or nothing where both ends have the same knee. */
static const char *ends_text(Arena *arena, const cJSON *knee) {
    if (!json_at(knee, "measurement"))
        return "";
    return phrase(arena, knee,
                  " A noisy network has its knee at {noisy_gpus}, and a quiet one %s. To tell "
                  "which yours is, run {measurement}.",
                  phrase(arena, knee,
                         isnan(json_number(knee, "quiet_gpus")) ? "has none in this range"
                                                                : "at {quiet_gpus}"));
}

/* "data_parallel", or "data_parallel and pipeline_bubble" where the two nearly tie. */
static const char *causes_text(Arena *arena, const cJSON *json, const char *key) {
    return arena_printf(arena, "%s%s", json_text(json, key),
                        prefixed(arena, " and ", json_text(json, "tied_with")));
}

static void add_finding(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    const cJSON *last = last_of(result, "points");
    const char *metric = json_text(result, "metrics.0");
    bool alone = last == first_of(result, "points");
    say_title(document, result, "{workload}%s: {scaling} scaling %s %.0f GPUs",
              prefixed(arena, " on ", json_text(result, "platform")),
              alone ? "at" : phrase(arena, result, "from {points.0.gpus} to"),
              json_number(last, "gpus"));
    if (alone)
        say_finding(document, last, "%s on {gpus} GPUs is %s; efficiency needs a second count.",
                    metric_label(metric), range_text(arena, metric, json_at(last, metric)));
    else
        say_finding(
            document, last,
            "Expect {efficiency.mid:.0p} efficiency on {gpus} GPUs ({efficiency.low:.0p} "
            "to {efficiency.high:.0p}), %s; %s.%s",
            knee_text(arena, result),
            json_number(last, "busy_share") < 1
                ? phrase(arena, last, "the load keeps only {busy_share:.0p} of the replicas busy")
                : prefixed(arena, "bottleneck: ", causes_text(arena, last, "bottleneck")),
            ends_text(arena, json_at(result, "knee")));
}

static Table *curve_table(const cJSON *result, bool wide, Document *document) {
    const char *headers[MAX_COLUMNS] = {"GPUs", "Efficiency", "90% band"};
    size_t count = 3;
    FOR_EACH (metric, result, "metrics") {
        headers[count++] = metric_label(metric->valuestring);
        if (!wide)
            headers[count++] = arena_printf(document_arena(document), "%s band", headers[3]);
    }
    if (json_at(result, "points.0.mfu"))
        headers[count++] = "MFU";
    headers[count++] = "Knee here";
    headers[count] = "Bottleneck";
    return document_table(document, "scaling", headers);
}

static void add_curve(const cJSON *result, const Curve *curve, Document *document) {
    /* Several metrics leave no room for their bands, which the next table has. */
    bool wide = json_at(result, "metrics.1") != NULL;
    Table *table = curve_table(result, wide, document);
    for (size_t i = 0; i < curve->count; i++) {
        const cJSON *point = curve->items[i];
        bool first = point == first_of(result, "points");
        CELLS(table, point, "gpus", "efficiency.mid:.0p");
        say_cell(table, point,
                 first ? "baseline" : "{efficiency.low:.0p} to {efficiency.high:.0p}");
        FOR_EACH (metric, result, "metrics") {
            const char *key = metric->valuestring;
            table_estimate(table, point, key, metric_style(key));
            if (!wide)
                table_text(table, "%s",
                           range_text(document_arena(document), key, json_at(point, key)));
        }
        if (json_at(result, "points.0.mfu"))
            CELLS(table, point, "mfu:.0p");
        table_number(table, json_number(point, "knee_probability"), first ? "-" : "%.0f%%",
                     percent_sure(point, "knee_probability"));
        CELLS(table, point, "bottleneck");
    }
}

static void add_knee(const cJSON *knee, Document *document) {
    double sure = percent_sure(knee, "probability");
    if (cJSON_IsNumber(json_at(knee, "gpus")))
        say_fact(document, knee, "Knee",
                 "{gpus} GPUs (%.0f%% sure; %.0f%% that there is one), from %s; "
                 "{last_good_gpus} is still good",
                 sure, percent_sure(knee, "probability_in_range"),
                 causes_text(document_arena(document), knee, "cause"));
    else
        document_fact(document, "Knee",
                      "none (%.0f%% sure): no doubling costs over 10%% of efficiency", sure);
}

static void add_bottleneck(const cJSON *last, Document *document) {
    Arena *arena = document_arena(document);
    const char *name = json_text(last, "bottleneck");
    const cJSON *chances = json_at(last, "bottleneck_probabilities");
    if (!json_at(chances, name))
        return;
    Text others = {.arena = arena};
    /* The middle of the band and most of its draws may disagree, too. */
    bool close_call = json_at(last, "tied_with") != NULL;
    FOR_EACH (chance, chances, "") {
        close_call |= chance->valuedouble > json_number(chances, name);
        if (strcmp(chance->string, name) != 0 && chance->valuedouble >= least_chance)
            text_add_item(
                &others, ", ",
                arena_printf(arena, "%s (%.0f%%)", chance->string, 100 * chance->valuedouble));
    }
    double seconds = fmax(json_number(json_at(last, "breakdown_s"), name), 0);
    double step_s = json_number(last, "step_time_s.mid");
    if (json_number(last, "unexplained_s") > notable_unexplained * step_s)
        say_fact(document, last, "Bottleneck",
                 "{bottleneck} is a guess: no simulated cause explains {unexplained_s:time} of the "
                 "step on {gpus} GPUs");
    else
        say_fact(
            document, last, "Bottleneck",
            "{bottleneck} (%.0f%% sure), %.0f%% of the step on {gpus} GPUs%s",
            percent_sure(chances, name), 100 * seconds / step_s,
            prefixed(arena, close_call ? "; a close call with " : "; else ", text_chars(&others)));
}

static void add_measured(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    FOR_EACH (item, result, "measured") {
        const char *metric = json_text(item, "metric");
        const char *causes = joined(arena, json_at(item, "likely_causes"), "; or ");
        say_fact(document, item, *causes ? "Surprise" : "Measured",
                 "{gpus|GPU}: %s %s, expected %s%s", metric_label(metric),
                 number_text(arena, json_number(item, metric), metric_style(metric)),
                 range_text(arena, metric, json_at(item, "expected")),
                 prefixed(arena, ". Look for ", causes));
    }
    FOR_EACH (item, result, "skipped")
        say_fact(document, item, "Cannot run",
                 "{gpus|GPU} (the nearest that works is {nearest_gpus}): {reason}");
}

/* "tp=8 pp=4 recompute=none": each key of a "set" by its last part. */
static const char *layout_text(Arena *arena, const cJSON *item) {
    Text text = {.arena = arena};
    FOR_EACH (member, item, "set") {
        const char *dot = strrchr(member->string, '.');
        bool has_fraction =
            cJSON_IsNumber(member) && member->valuedouble != floor(member->valuedouble);
        const char *value = cJSON_IsString(member) ? member->valuestring
                            : has_fraction         ? arena_printf(arena, "%g", member->valuedouble)
                                                   : json_print(arena, member, false);
        if (!cJSON_IsNull(member))
            text_add_item(&text, " ",
                          arena_printf(arena, "%s=%s", dot ? dot + 1 : member->string, value));
    }
    return text_chars(&text);
}

/* It may run at fewer counts than the layouts that were planned. */
static void add_own_layout(const cJSON *result, const cJSON *own, Document *document) {
    const cJSON *last = last_of(own, "points");
    double first_gpus = json_number(own, "points.0.gpus"), last_gpus = json_number(last, "gpus");
    if (first_gpus == last_gpus) {
        say_paragraph(document, last,
                      "Of the listed counts, the workload's own layout runs on {gpus}.");
        return;
    }
    Arena *arena = document_arena(document);
    bool whole = first_gpus == json_number(result, "points.0.gpus") &&
                 last_gpus == json_number(last_of(result, "points"), "gpus");
    say_paragraph(
        document, last, "The workload's own layout %sends at {efficiency.mid:.0p} efficiency, %s.",
        whole ? "" : phrase(arena, last, "runs only from %.0f to {gpus} GPUs. It ", first_gpus),
        knee_text(arena, own));
}

static void add_layouts(const cJSON *result, const Curve *curve, Document *document) {
    document_heading(document, "The fastest layout at each count");
    if (json_at(result, "fixed_layout"))
        add_own_layout(result, json_at(result, "fixed_layout"), document);
    bool is_open = false;
    for (size_t i = 0; i < curve->count; i++) {
        const cJSON *point = curve->items[i];
        is_open |= json_number(point, "open_layouts") > 0;
        const char *flags = layout_text(document_arena(document), point);
        say_bullet(document, point,
                   json_at(point, "speedup") ? "{gpus} GPUs, {speedup:.2f}x as fast: %s"
                                             : "{gpus} GPUs: %s",
                   *flags ? flags : "the workload's own");
    }
    if (is_open)
        say_paragraph(document, result,
                      "These come from short searches, which did not rule out every other layout. "
                      "`prerun plan` at one count may find a faster one.");
}

static const char *expected_text(Arena *arena, const cJSON *result, const cJSON *expected) {
    Text text = {.arena = arena};
    FOR_EACH (metric, result, "metrics") {
        const char *key = metric->valuestring;
        const cJSON *band = json_at(expected, key);
        if (!cJSON_IsObject(band))
            continue;
        /* A fleet that keeps up gives what arrives, which varies more than any such band. */
        bool keeps_up =
            !holds_seconds(key) &&
            json_number(band, "low") > keeping_up * json_number(expected, "offered_tokens_per_s");
        const char *range =
            keeps_up ? phrase(arena, expected, "the offered {offered_tokens_per_s:count}")
                     : range_text(arena, key, band);
        if (metric == first_of(result, "metrics"))
            text_printf(&text, "%s %s", range, holds_seconds(key) ? "a step" : "tokens/s");
        else
            text_add_item(&text, ", ", arena_printf(arena, "%s %s", metric_label(key), range));
    }
    return text_chars(&text);
}

static void add_benchmarks(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    const cJSON *last = last_of(result, "points");
    double now = 100 * json_number(result, "tolerance.now");
    const char *skippable = joined(arena, json_at(result, "skip_gpus"), ", ");
    if (first_of(result, "validate"))
        say_heading(document, last,
                    "Benchmarks that narrow the band on {gpus} GPUs from ±%.*f%% to ±%.1f%%%s%s",
                    now < 10, now, 100 * json_number(result, "tolerance.after"),
                    prefixed(arena, " (no need to run the job on ", skippable),
                    *skippable ? ")" : "");
    else
        say_heading(document, last,
                    "No benchmark is needed: the band on {gpus} GPUs is within %.1f%%", now);
    FOR_EACH (item, result, "validate") {
        double hours = json_number(item, "gpu_hours");
        say_bullet(document, item, "{gpus|GPU}%s, %.*f GPU-hours: {why}. Expect %s; {if_outside}.",
                   prefixed(arena, " with ", layout_text(arena, item)), hours < 10, hours,
                   expected_text(arena, result, json_at(item, "expected")));
    }
}

static bool is_hop_delay(const cJSON *assumed) {
    return strcmp(json_text(assumed, "input"), "hop_delay") == 0;
}

static bool drives_width(const cJSON *result, const cJSON *assumed) {
    FOR_EACH (driver, result, "width_drivers")
        if (strcmp(json_text(driver, "input"), json_text(assumed, "input")) == 0)
            return true;
    return false;
}

/* The ranges that show in the band's width, or all if none does; the page has a table of all. */
static void add_assumed(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    Text text = {.arena = arena};
    int lesser = 0;
    bool any_drives = false;
    FOR_EACH (item, result, "assumed")
        any_drives |= drives_width(result, item);
    FOR_EACH (item, result, "assumed") {
        if (is_true(item, "fitted")) /* the assumptions tell of those */
            continue;
        if (!any_drives || drives_width(result, item) || is_hop_delay(item))
            text_add_item(&text, "; ", phrase(arena, item, "{name} {range}"));
        else
            lesser++;
    }
    if (lesser > 0)
        text_printf(&text, "; %d more", lesser);
    if (text.length > 0)
        document_fact(document, "Assumed", "%s", text_chars(&text));
}

static void add_basis(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    say_heading(document, result, "The band rests on {band_basis} (docs/predictability.md)");
    int shown = 0;
    FOR_EACH (item, result, "width_drivers")
        if (shown < TERMINAL_DRIVERS && json_number(item, "share") >= least_chance)
            say_fact(document, item, shown++ == 0 ? "Its width" : "",
                     "{share:.0p} {name}: pin it with {measurement}");
    document_fact(document, "Simulated", "%s", joined(arena, json_at(result, "simulated"), ", "));
    add_assumed(result, document);
    document_fact(document, "Real run only", "%s",
                  joined(arena, json_at(result, "unmodeled"), "; "));
}

static void add_demand(const cJSON *result, Document *document) {
    Arena *arena = document_arena(document);
    bool grows = names_match(json_text(result, "scaling"), "weak");
    report_load(result,
                arena_printf(arena, "%s%s", load_text(arena, result),
                             grows ? " at the first count, growing with the GPUs" : ""),
                document);
    report_targets(result, document);
}

void report_counts(const cJSON *result, Document *document) {
    Curve curve = whole_curve(document_arena(document), result);
    add_finding(result, document);
    add_demand(result, document);
    add_curve(result, &curve, document);
    scale_judged_table(result, document);
    if (curve.count > 1) {
        scale_band_chart(result, &curve, document);
        add_knee(json_at(result, "knee"), document);
        add_bottleneck(last_of(result, "points"), document);
    }
    add_measured(result, document);
    if (json_at(result, "points.0.set"))
        add_layouts(result, &curve, document);
    add_benchmarks(result, document);
    add_basis(result, document);
    scale_page_figures(result, &curve, document);
}
