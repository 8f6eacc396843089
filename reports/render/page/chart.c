/* Lines, bands and points against two axes. */
#include <math.h>
#include <stdlib.h>

#include "base/sort.h"
#include "reports/render/page/figures.h"
#include "reports/render/page/svg.h"

static const struct {
    const char *colour;
    const char *dashes;
    const char *marker; /* a path from the point */
} pens[] = {
    {"#0b5d9b", "none", "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0"},
    {"#c24e00", "7 4", "m0-6l6 6l-6 6l-6-6z"},
    {"#007a59", "2 3", "m-4.5-4.5h9v9h-9z"},
    {"#8a4d9e", "10 3 2 3", "m0-6l6 10h-12z"},
    {"#1b2430", "4 4", "m0 6l6-10h-12z"},
    {"#9a7400", "14 4", "m-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4z"},
};

/* How far a label stands from what it names. */
enum { BESIDE_A_LINE = 7, AT_A_LEADERS_END = 20 };
/* Room for two lines of the labels of marks. */
enum { ABOVE_THE_PLOT = 40 };

typedef struct {
    Svg *svg;
    Box plot;
    Ticks x, y;
    LIST(Box) taken; /* by markers and labels */
} Drawing;

/* A few whole values on a logarithmic axis, such as GPU counts, are their own ticks. */
static Ticks x_ticks(Arena *arena, const Chart *chart, int wanted) {
    enum { MOST_OWN_TICKS = 16 };
    Ticks all = {0};
    for (size_t s = 0; s < chart->series.count; s++)
        for (size_t i = 0; i < chart->series.items[s].points.count; i++)
            *LIST_PUSH(arena, &all.ticks) = chart->series.items[s].points.items[i].x;
    for (size_t i = 0; i < chart->marks.count; i++)
        *LIST_PUSH(arena, &all.ticks) = chart->marks.items[i].x;
    if (all.ticks.count == 0)
        return ticks_covering(arena, chart->x, 1, 1, 1);
    sort_numbers(all.ticks.items, all.ticks.count);
    double low = all.ticks.items[0];
    double high = all.ticks.items[all.ticks.count - 1];
    Ticks own = {.axis = chart->x, .low = low / 1.15, .high = high * 1.15};
    bool whole = true;
    for (size_t i = 0; i < all.ticks.count; i++) {
        whole = whole && all.ticks.items[i] == round(all.ticks.items[i]);
        if (i == 0 || all.ticks.items[i] != all.ticks.items[i - 1])
            *LIST_PUSH(arena, &own.ticks) = all.ticks.items[i];
    }
    if (chart->x.logarithmic && whole && own.ticks.count <= MOST_OWN_TICKS)
        return own;
    /* Nearly equal values must look nearly equal. */
    double margin =
        chart->x.logarithmic ? 0 : fmax((high - low) / 25, fabs(high) / 20 - (high - low) / 2);
    return ticks_covering(arena, chart->x, low >= 0 ? fmax(low - margin, 0) : low, high + margin,
                          wanted);
}

static void add_vertex(Drawing *drawing, bool first, double x, double y) {
    text_printf(&drawing->svg->body, "%c%.1f %.1f", first ? 'M' : 'L',
                svg_x_of(drawing->plot, &drawing->x, x), svg_y_of(drawing->plot, &drawing->y, y));
}

static void add_band(Drawing *drawing, const Series *series, const char *colour) {
    const ChartPoint *points = series->points.items;
    text_add(&drawing->svg->body, "<path d=\"");
    for (size_t i = 0; i < series->points.count; i++)
        add_vertex(drawing, i == 0, points[i].x, points[i].high);
    for (size_t i = series->points.count; i-- > 0;)
        add_vertex(drawing, false, points[i].x, points[i].low);
    text_printf(&drawing->svg->body,
                "z\" fill=\"%s\" fill-opacity=\".16\" stroke=\"%s\" stroke-opacity=\".45\"/>\n",
                colour, colour);
}

static const char *line_attributes(Arena *arena, size_t pen) {
    return arena_printf(arena,
                        "fill=\"none\" stroke=\"%s\" stroke-width=\"2\" stroke-dasharray=\"%s\"",
                        pens[pen].colour, pens[pen].dashes);
}

/* Loose points are large and hollow, so that one on a line's own marker leaves both in view. */
static void add_marker(Svg *svg, const Series *series, size_t pen, double x, double y,
                       const char *hint) {
    bool hollow = series->style == SERIES_POINTS;
    text_printf(&svg->body, "<path transform=\"translate(%.1f %.1f) scale(%g)\" d=\"M0 0%s\" ", x,
                y, hollow ? 1.5 : 1, pens[pen].marker);
    text_printf(&svg->body,
                "fill=\"%s\" fill-opacity=\"%g\" stroke=\"%s\" stroke-width=\"1.3\"><title>",
                pens[pen].colour, hollow ? 0.2 : 1, pens[pen].colour);
    text_add_markup(&svg->body, hint);
    text_add(&svg->body, "</title></path>\n");
}

static const char *point_hint(const Drawing *drawing, ChartPoint point) {
    Arena *arena = drawing->svg->body.arena;
    Axis y = drawing->y.axis;
    Text hint = {.arena = arena};
    text_printf(&hint, "%s%s%s: %s", point.label, *point.label ? ", " : "",
                axis_value_text(arena, drawing->x.axis, point.x),
                axis_value_text(arena, y, point.y));
    if (point.low != point.high)
        text_printf(&hint, " (%s to %s)", axis_value_text(arena, y, point.low),
                    axis_value_text(arena, y, point.high));
    return text_chars(&hint);
}

static void add_series(Drawing *drawing, const Series *series, size_t pen) {
    Svg *svg = drawing->svg;
    if (series->style == SERIES_BAND)
        add_band(drawing, series, pens[pen].colour);
    if (series->style != SERIES_POINTS) {
        text_add(&svg->body, "<path d=\"");
        for (size_t i = 0; i < series->points.count; i++)
            add_vertex(drawing, i == 0, series->points.items[i].x, series->points.items[i].y);
        text_printf(&svg->body, "\" %s/>\n", line_attributes(svg->body.arena, pen));
    }
    for (size_t i = 0; i < series->points.count; i++) {
        ChartPoint point = series->points.items[i];
        double x = svg_x_of(drawing->plot, &drawing->x, point.x);
        double y = svg_y_of(drawing->plot, &drawing->y, point.y);
        if (series->style == SERIES_POINTS && point.low != point.high)
            svg_line(svg, x, svg_y_of(drawing->plot, &drawing->y, point.low), x,
                     svg_y_of(drawing->plot, &drawing->y, point.high),
                     arena_printf(svg->body.arena,
                                  "stroke=\"%s\" stroke-opacity=\".3\" stroke-width=\"5\"",
                                  pens[pen].colour));
        add_marker(svg, series, pen, x, y, point_hint(drawing, point));
        *LIST_PUSH(svg->body.arena, &drawing->taken) = (Box){x - 5, y - 5, x + 5, y + 5};
    }
}

static void add_key(Svg *svg, const Series *series, size_t pen) {
    Box key = svg_legend_key(svg, series->name);
    double y = (key.top + key.bottom) / 2;
    if (series->style == SERIES_BAND)
        svg_line(svg, key.left, y, key.right, y,
                 arena_printf(svg->body.arena,
                              "stroke=\"%s\" stroke-opacity=\".2\" stroke-width=\"14\"",
                              pens[pen].colour));
    if (series->style != SERIES_POINTS)
        svg_line(svg, key.left, y, key.right, y, line_attributes(svg->body.arena, pen));
    add_marker(svg, series, pen, (key.left + key.right) / 2, y, series->name);
}

static bool is_free(const Drawing *drawing, Box box) {
    if (box.left < drawing->plot.left || box.right > drawing->svg->width ||
        box.bottom > drawing->plot.bottom)
        return false;
    for (size_t i = 0; i < drawing->taken.count; i++) {
        Box other = drawing->taken.items[i];
        if (box.left < other.right && other.left < box.right && box.top < other.bottom &&
            other.top < box.bottom)
            return false;
    }
    return true;
}

/* Takes the nearest free place; false when there is none. */
static bool add_label(Drawing *drawing, double x, double y, const char *label, double distance) {
    enum { LINE = 17, ATTEMPTS = 40 };
    Svg *svg = drawing->svg;
    double width = typeset_width(label);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        int lines_away = attempt / 4;
        double middle = y + (attempt & 2 ? 1 : -1) * (13 + lines_away * LINE);
        bool before = attempt & 1;
        double edge = before ? x - distance : x + distance;
        Box box = {before ? edge - width : edge, middle - 7.5, before ? edge : edge + width,
                   middle + 7.5};
        if (!is_free(drawing, box))
            continue;
        if (distance > BESIDE_A_LINE)
            svg_line(svg, x, y, edge + (before ? 3 : -3), middle,
                     "stroke=\"" SVG_SOFT "\" stroke-width=\".7\"");
        svg_text(svg, edge, middle, before ? ANCHOR_END : ANCHOR_START, SVG_INK, label);
        *LIST_PUSH(svg->body.arena, &drawing->taken) =
            (Box){box.left - 6, box.top, box.right + 6, box.bottom};
        return true;
    }
    return false;
}

static void add_marks(Drawing *drawing, const Chart *chart) {
    Box plot = drawing->plot;
    for (size_t i = 0; i < chart->marks.count; i++) {
        double x = svg_x_of(plot, &drawing->x, chart->marks.items[i].x);
        svg_line(drawing->svg, x, plot.top - 20, x, plot.bottom,
                 "stroke=\"" SVG_INK "\" stroke-dasharray=\"5 4\"");
        *LIST_PUSH(drawing->svg->body.arena, &drawing->taken) =
            (Box){x, plot.top - 20, x, plot.top};
    }
    for (size_t i = 0; i < chart->marks.count; i++)
        add_label(drawing, svg_x_of(plot, &drawing->x, chart->marks.items[i].x), plot.top,
                  chart->marks.items[i].label, BESIDE_A_LINE);
}

/* A label that has no room is a number, which the legend explains. A point that has no room even
 * for that is left to its marker's hint. */
static void add_labels(Drawing *drawing, const Chart *chart) {
    Svg *svg = drawing->svg;
    LIST(ChartPoint) named = {0};
    bool all_short = true;
    for (size_t s = 0; s < chart->series.count; s++)
        for (size_t i = 0; i < chart->series.items[s].points.count; i++) {
            ChartPoint point = chart->series.items[s].points.items[i];
            all_short &= typeset_width(point.label) < 0.4 * svg->width;
            if (*point.label)
                *LIST_PUSH(svg->body.arena, &named) = point;
        }
    for (size_t i = 0, numbered = 0; i < named.count; i++) {
        double x = svg_x_of(drawing->plot, &drawing->x, named.items[i].x);
        double y = svg_y_of(drawing->plot, &drawing->y, named.items[i].y);
        const char *number = arena_printf(svg->body.arena, "%zu", numbered + 1);
        if ((all_short && add_label(drawing, x, y, named.items[i].label, AT_A_LEADERS_END)) ||
            !add_label(drawing, x, y, number, AT_A_LEADERS_END))
            continue;
        Box key = svg_legend_key(svg, named.items[i].label);
        svg_text(svg, key.right, (key.top + key.bottom) / 2, ANCHOR_END, SVG_SOFT, number);
        numbered++;
    }
}

static void draw_chart(Svg *svg, const void *subject) {
    const Chart *chart = subject;
    Drawing drawing = {svg, .x = x_ticks(svg->body.arena, chart, svg->narrow ? 4 : 7),
                       .y = ticks_for_values(svg->body.arena, chart, 5)};
    double top = (chart->marks.count > 0 ? ABOVE_THE_PLOT : 16) + (svg->narrow ? 20 : 0);
    drawing.plot = (Box){svg_y_axis_width(svg, &drawing.y), top,
                         svg->width - (svg->narrow ? 12 : 24), top + (svg->narrow ? 220 : 282)};
    /* Labels keep below the figure's edge, or the name of its y axis. */
    *LIST_PUSH(svg->body.arena, &drawing.taken) =
        (Box){0, -INFINITY, svg->width, svg->narrow ? 19 : 1};
    svg_y_axis(svg, drawing.plot, &drawing.y);
    svg_x_axis(svg, drawing.plot, &drawing.x);
    for (size_t s = 0; s < chart->series.count; s++) {
        const Series *series = &chart->series.items[s];
        if (series->points.count == 0)
            continue;
        add_series(&drawing, series, s % COUNT_OF(pens));
        if (*series->name && (chart->series.count > 1 || series->style == SERIES_BAND))
            add_key(svg, series, s % COUNT_OF(pens));
    }
    add_marks(&drawing, chart);
    add_labels(&drawing, chart);
}

void figure_chart(Text *page, const Chart *chart) {
    size_t points = 0;
    for (size_t s = 0; s < chart->series.count; s++)
        points += chart->series.items[s].points.count;
    if (points > 0)
        svg_add_figure(page, chart->title, NULL, draw_chart, chart);
}
