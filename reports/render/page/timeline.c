/* A row for each rank: its compute stream, and below that its other streams and the critical path.
 * What stays white is the bubble. */
#include <math.h>
#include <string.h>

#include "reports/render/page/figures.h"
#include "reports/render/page/svg.h"

enum { MAX_ROWS = 32, ROW_HEIGHT = 32, WORK_HEIGHT = 18, STRIP_HEIGHT = 5 };
#define FINEST_GAP 0.25   /* in pixels; spans nearer than this are drawn as one */
#define FINEST_SHARE 3e-5 /* of the time; a shorter stretch is not drawn */

typedef enum {
    WORK_FORWARD,
    WORK_BACKWARD,
    WORK_OPTIMIZER,
    WORK_COMMUNICATION,
    WORK_OTHER,
    WORK_PREFILL,
    WORK_DECODE,
    WORK_KINDS
} Work;
static const char *const work_names[] = {"forward",    "backward", "optimizer", "communication",
                                         "other work", "prefill",  "decode",    NULL};

/* Serving has no forward or backward pass, so it takes their fills. */
static const char *work_fill(Svg *svg, Work work) {
    return svg_fill(svg, work == WORK_DECODE    ? WORK_FORWARD
                         : work == WORK_PREFILL ? WORK_BACKWARD
                                                : work);
}

/* What a timeline holds, which decides how it is labelled. */
typedef struct {
    const cJSON *json;
    LIST(const cJSON *) rows; /* the first track of each rank */
    double end_s; /* a long step's spans stop early, and what follows them must not look idle */
    bool has[WORK_KINDS];
    bool has_stages, has_micro_batches, has_other_streams;
} Contents;

typedef struct {
    Svg *svg;
    const Contents *contents;
    Box plot;
    Ticks ticks;
    double unit_s;
    bool drawn[WORK_KINDS];
    bool has_critical;
} Drawing;

typedef struct {
    Work work;
    double micro_batch;
    double left, right;
} Stretch;

static Work work_of(const cJSON *span) {
    const char *const *traffic = TEXTS("tensor_parallel", "context_parallel", "expert_parallel",
                                       "data_parallel", "pipeline_transfer", "communication");
    if (name_index(json_text(span, "cause"), traffic) >= 0)
        return WORK_COMMUNICATION;
    if (name_index(json_text(span, "cause"), TEXTS("host", "data_loader")) >= 0)
        return WORK_OTHER;
    int phase = name_index(json_text(span, "phase"), work_names);
    return phase < 0 ? WORK_OTHER : (Work)phase;
}

static Stretch stretch_of(const Drawing *drawing, const cJSON *span) {
    return (Stretch){
        work_of(span), fmax(json_number(span, "micro_batch"), -1),
        svg_x_of(drawing->plot, &drawing->ticks, json_number(span, "start_s") / drawing->unit_s),
        svg_x_of(drawing->plot, &drawing->ticks, json_number(span, "end_s") / drawing->unit_s)};
}

static void add_stretch(Drawing *drawing, Text paths[WORK_KINDS], Svg *labels, Stretch stretch,
                        double top, double height) {
    double width = stretch.right - stretch.left;
    if (width < FINEST_SHARE * (drawing->plot.right - drawing->plot.left))
        return;
    double drawn_width = width > 5 ? width - 0.7 : width;
    text_printf(&paths[stretch.work], "M%.2f %.0fh%.3gv%.0fh-%.3gz", stretch.left, top, drawn_width,
                height, drawn_width);
    drawing->drawn[stretch.work] = true;
    const char *number = arena_printf(labels->body.arena, "%.0f", stretch.micro_batch + 1);
    if (drawing->contents->has_micro_batches && height == WORK_HEIGHT &&
        stretch.work <= WORK_BACKWARD && stretch.micro_batch >= 0 &&
        width > typeset_width(number) + 2)
        svg_text(labels, stretch.left + width / 2, top + height / 2, ANCHOR_MIDDLE,
                 stretch.work == WORK_BACKWARD ? "#fff" : SVG_INK, number);
}

static void add_spans(Drawing *drawing, const cJSON *track, double top, double height) {
    Arena *arena = drawing->svg->body.arena;
    Svg labels = {.body = {.arena = arena}};
    Text paths[WORK_KINDS];
    for (Work work = 0; work < WORK_KINDS; work++)
        paths[work] = (Text){.arena = arena};
    Stretch open = {0};
    FOR_EACH (span, track, "spans") {
        Stretch next = stretch_of(drawing, span);
        if (next.work == open.work && next.micro_batch == open.micro_batch &&
            fabs(next.left - open.right) < FINEST_GAP) {
            open.right = next.right;
        } else {
            add_stretch(drawing, paths, &labels, open, top, height);
            open = next;
        }
    }
    add_stretch(drawing, paths, &labels, open, top, height);
    for (Work work = 0; work < WORK_KINDS; work++)
        if (paths[work].length > 0)
            text_printf(&drawing->svg->body, "<path fill=\"%s\" d=\"%s\"/>\n",
                        work_fill(drawing->svg, work), text_chars(&paths[work]));
    text_add(&drawing->svg->body, text_chars(&labels.body));
}

#define CRITICAL_PEN "stroke=\"#b3261e\" stroke-width=\"2.5\""

static void add_critical_path(Drawing *drawing, const cJSON *track, double y) {
    Text path = {.arena = drawing->svg->body.arena};
    double right = -INFINITY;
    FOR_EACH (span, track, "spans") {
        if (!is_true(span, "critical"))
            continue;
        Stretch next = stretch_of(drawing, span);
        if (fabs(next.left - right) >= FINEST_GAP) {
            if (path.length > 0)
                text_printf(&path, "H%.2f", right);
            text_printf(&path, "M%.2f %.1f", next.left, y);
        }
        right = next.right;
    }
    if (path.length > 0)
        text_printf(&drawing->svg->body, "<path d=\"%sH%.2f\" " CRITICAL_PEN "/>\n",
                    text_chars(&path), right);
    drawing->has_critical |= path.length > 0;
}

static TextList row_name(const Drawing *drawing, const cJSON *track) {
    Arena *arena = drawing->svg->body.arena;
    bool staged = drawing->contents->has_stages, stacked = staged && drawing->svg->narrow;
    TextList lines = {0};
    if (stacked)
        *LIST_PUSH(arena, &lines) = phrase(arena, track, "stage {stage}");
    *LIST_PUSH(arena, &lines) =
        phrase(arena, track, staged && !stacked ? "stage {stage}, rank {rank}" : "rank {rank}");
    return lines;
}

static void add_row(Drawing *drawing, const cJSON *first, double top) {
    const cJSON *timeline = drawing->contents->json;
    double rank = json_number(first, "rank");
    svg_lines(drawing->svg, drawing->plot.left - 8, top + WORK_HEIGHT / 2.0, ANCHOR_END,
              row_name(drawing, first));
    FOR_EACH (track, timeline, "tracks") {
        if (json_number(track, "rank") != rank)
            continue;
        if (track == first)
            add_spans(drawing, track, top, WORK_HEIGHT);
        else
            add_spans(drawing, track, top + WORK_HEIGHT + 1, STRIP_HEIGHT);
        add_critical_path(drawing, track, top - 2);
    }
}

static bool is_whole(const Contents *contents) {
    return contents->end_s > 0.98 * json_number(contents->json, "time_s");
}

static void add_legend(Drawing *drawing) {
    Svg *svg = drawing->svg;
    for (Work work = 0; work < WORK_KINDS; work++) {
        /* A recorded step does not tell its passes apart. */
        bool is_any_pass = work == WORK_FORWARD && !drawing->contents->has[WORK_BACKWARD] &&
                           is_whole(drawing->contents);
        if (drawing->drawn[work])
            svg_box(svg, svg_legend_key(svg, is_any_pass ? "compute" : work_names[work]),
                    work_fill(svg, work), NULL);
    }
    svg_box(svg, svg_legend_key(svg, "idle"), "#fff", NULL);
    if (drawing->has_critical) {
        Box key = svg_legend_key(svg, "critical path");
        svg_line(svg, key.left, svg->bottom, key.right, svg->bottom, CRITICAL_PEN);
    }
}

static void draw_timeline(Svg *svg, const void *subject) {
    const Contents *contents = subject;
    size_t all = contents->rows.count, count = all < MAX_ROWS ? all : MAX_ROWS;
    double row_height = ROW_HEIGHT + (svg->narrow && contents->has_stages ? 6 : 0);
    Drawing drawing = {
        svg, contents,
        .plot = {0, 4, svg->width - (svg->narrow ? 2 : 20), 8 + (double)count * row_height},
        .unit_s = contents->end_s < 1 ? 1e-3 : 1};
    for (size_t i = 0; i < all; i++) {
        TextList name = row_name(&drawing, contents->rows.items[i]);
        for (size_t line = 0; line < name.count; line++)
            drawing.plot.left = fmax(drawing.plot.left, typeset_width(name.items[line]) + 9);
    }
    double end = contents->end_s / drawing.unit_s;
    drawing.ticks = ticks_covering(svg->body.arena,
                                   (Axis){.label = contents->end_s < 1 ? "time (ms)" : "time (s)"},
                                   0, end, svg->narrow ? 4 : 8);
    drawing.ticks.ticks.count -= drawing.ticks.high > end;
    drawing.ticks.high = end;
    svg_x_axis(svg, drawing.plot, &drawing.ticks);
    for (size_t i = 0; i < count; i++)
        add_row(&drawing, contents->rows.items[count > 1 ? i * (all - 1) / (count - 1) : 0],
                10 + (double)i * row_height);
    add_legend(&drawing);
}

static Contents contents_of(Arena *arena, const cJSON *timeline) {
    Contents contents = {.json = timeline};
    FOR_EACH (track, timeline, "tracks") {
        if (json_number(track, "stream") == 0)
            *LIST_PUSH(arena, &contents.rows) = track;
        else
            contents.has_other_streams = true;
        contents.has_stages |= json_number(track, "stage") > 0;
        FOR_EACH (span, track, "spans") {
            contents.end_s = fmax(contents.end_s, json_number(span, "end_s"));
            contents.has[work_of(span)] = true;
            contents.has_micro_batches |= json_number(span, "micro_batch") > 0;
        }
    }
    return contents;
}

void figure_timeline(Text *page, const cJSON *timeline) {
    Contents contents = contents_of(page->arena, timeline);
    if (contents.rows.count == 0 || contents.end_s <= 0)
        return;
    if (contents.has[WORK_PREFILL] || contents.has[WORK_DECODE]) {
        svg_add_figure(page, "The iterations of representative replicas",
                       "Where iterations are too short to tell apart, their colours blend.",
                       draw_timeline, &contents);
        return;
    }
    const char *note = arena_printf(
        page->arena, "%sWhite is waiting%s.%s",
        contents.has_other_streams
            ? "The thick row is a rank's compute stream and the thin one its other streams. "
            : "",
        contents.has_stages ? ": in a pipeline, the bubble" : "",
        contents.has_micro_batches ? " Numbers, where they fit, are micro-batches." : "");
    svg_add_figure(page,
                   is_whole(&contents) ? "One step, on representative ranks"
                                       : "The first part of the step, on representative ranks",
                   note, draw_timeline, &contents);
}
