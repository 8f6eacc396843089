#include "reports/render/page/svg.h"

#include <math.h>

enum { WIDE = 840, NARROW = 360, TICK_GAP = 8 };

/* The hues are mostly Okabe and Ito's, which stay apart in colour blindness; `lines` is a path in
 * a tile of 8 by 8. */
static const struct {
    const char *colour;
    const char *ink;
    const char *lines;
} fills[] = {
    {"#c5dff3", "", ""},
    {"#0b5d9b", "", ""},
    {"#f0b64a", "#6b4500", "M-2 2l4-4M0 8l8-8M6 10l4-4"},
    {"#7fd1b5", "#00573f", "M1 2h2M5 6h2"},
    {"#d55e00", "#fff", "M-2 6l4 4M0 0l8 8M6-2l4 4"},
    {"#e3b3cd", "#74284f", "M0 4h8"},
    {"#f5ee8a", "#6b6400", "M4 0v8"},
    {"#4a4f57", "#fff", "M1 2h2M5 6h2"},
    {"#56b4e9", "#063654", "M0 0l8 8M8 0l-8 8"},
    {"#e4e4e4", "#555", "M0 4h8M4 0v8"},
    {"#007a59", "#fff", "M4 0v8"},
    {"#8a4d9e", "#fff", "M0 4h8"},
    {"#8c5a2b", "#fff", "M0 0l8 8M8 0l-8 8"},
    {"#ffd9c2", "#a03c00", "M0 6l4-4l4 4"},
};

const char *svg_fill(Svg *svg, size_t index) {
    index %= COUNT_OF(fills);
    if (!*fills[index].lines)
        return fills[index].colour;
    svg->fills_used |= 1U << index;
    return arena_printf(svg->body.arena, "url(#fill%zu-%zu)", svg->id, index);
}

static void add_drawing(Text *page, const Svg *svg, const char *title) {
    text_printf(page,
                "<svg class=\"%s\" viewBox=\"0 0 %.0f %.0f\" font-size=\"%d\" role=\"img\" "
                "aria-label=\"",
                svg->narrow ? "narrow" : "wide", svg->width, svg->bottom + 12, FONT_SIZE);
    text_add_markup(page, title);
    text_add(page, "\">\n");
    for (size_t i = 0; i < COUNT_OF(fills); i++)
        if (svg->fills_used & (1U << i))
            text_printf(page,
                        "<pattern id=\"fill%zu-%zu\" width=\"8\" height=\"8\" "
                        "patternUnits=\"userSpaceOnUse\">"
                        "<rect width=\"8\" height=\"8\" fill=\"%s\"/><path d=\"%s\" fill=\"none\" "
                        "stroke=\"%s\"/></pattern>\n",
                        svg->id, i, fills[i].colour, fills[i].lines, fills[i].ink);
    text_printf(page, "%s</svg>\n", text_chars(&svg->body));
}

void svg_add_figure(Text *page, const char *title, const char *note, DrawFigure *draw,
                    const void *subject) {
    text_add(page, "<figure><figcaption>");
    text_add_markup(page, title);
    text_add(page, "</figcaption>\n");
    for (int narrow = 0; narrow <= 1; narrow++) {
        Svg svg = {.body = {.arena = page->arena},
                   .width = narrow ? NARROW : WIDE,
                   .narrow = narrow,
                   .id = page->length};
        draw(&svg, subject);
        add_drawing(page, &svg, title);
    }
    if (note)
        text_printf(page, "<p>%s</p>", note);
    text_add(page, "</figure>\n");
}

void svg_text(Svg *svg, double x, double y, Anchor anchor, const char *colour, const char *text) {
    static const char *const anchors[] = {"start", "middle", "end"};
    text_printf(&svg->body, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" fill=\"%s\">", x,
                y + 4.5, anchors[anchor], colour);
    text_add_markup(&svg->body, text);
    text_add(&svg->body, "</text>\n");
    svg->bottom = fmax(svg->bottom, y);
}

void svg_lines(Svg *svg, double x, double y, Anchor anchor, TextList lines) {
    for (size_t i = 0; i < lines.count; i++)
        svg_text(svg, x, y + ((double)i - (double)(lines.count - 1) / 2) * LINE_HEIGHT, anchor,
                 SVG_INK, lines.items[i]);
}

void svg_upright_text(Svg *svg, double x, double y, const char *text) {
    text_printf(&svg->body, "<g transform=\"translate(%.1f %.1f) rotate(-90)\">", x, y);
    svg_text(svg, 0, 0, ANCHOR_MIDDLE, SVG_INK, text);
    text_add(&svg->body, "</g>\n");
}

void svg_line(Svg *svg, double x1, double y1, double x2, double y2, const char *attributes) {
    text_printf(&svg->body, "<path d=\"M%.1f %.1fL%.1f %.1f\" %s/>\n", x1, y1, x2, y2, attributes);
}

void svg_box(Svg *svg, Box box, const char *fill, const char *hint) {
    text_printf(
        &svg->body,
        "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\" stroke=\"" SVG_INK
        "\" stroke-width=\".5\">",
        box.left, box.top, box.right - box.left, box.bottom - box.top, fill);
    if (hint) {
        text_add(&svg->body, "<title>");
        text_add_markup(&svg->body, hint);
        text_add(&svg->body, "</title>");
    }
    text_add(&svg->body, "</rect>\n");
}

double svg_x_of(Box plot, const Ticks *ticks, double value) {
    return plot.left + (plot.right - plot.left) * ticks_position(ticks, value);
}

double svg_y_of(Box plot, const Ticks *ticks, double value) {
    return plot.bottom - (plot.bottom - plot.top) * ticks_position(ticks, value);
}

/* The nearest place to `x` at which centred text stays inside the figure. */
static double centred_inside(const Svg *svg, double x, const char *text) {
    double half = typeset_width(text) / 2;
    return fmax(half, fmin(x, svg->width - half));
}

/* Values that would overlap are left out. A logarithmic axis keeps its last, which is the count or
 * the load that was asked about, and a linear one its first. */
static void add_x_values(Svg *svg, Box plot, const Ticks *ticks) {
    size_t count = ticks->ticks.count;
    double last_x = INFINITY, last_half = 0;
    for (size_t i = 0; i < count; i++) {
        double value = ticks->ticks.items[ticks->axis.logarithmic ? count - 1 - i : i];
        const char *label = axis_value_text(svg->body.arena, ticks->axis, value);
        double x = centred_inside(svg, svg_x_of(plot, ticks, value), label);
        double half = typeset_width(label) / 2;
        if (fabs(x - last_x) < half + last_half + TICK_GAP)
            continue;
        svg_text(svg, x, plot.bottom + 15, ANCHOR_MIDDLE, SVG_SOFT, label);
        last_x = x;
        last_half = half;
    }
}

void svg_x_axis(Svg *svg, Box plot, const Ticks *ticks) {
    for (size_t i = 0; i < ticks->ticks.count; i++) {
        double x = svg_x_of(plot, ticks, ticks->ticks.items[i]);
        svg_line(svg, x, plot.top, x, plot.bottom + 4, "stroke=\"" SVG_RULE "\"");
    }
    svg_line(svg, plot.left, plot.bottom, plot.right, plot.bottom, "stroke=\"" SVG_SOFT "\"");
    add_x_values(svg, plot, ticks);
    const char *name = typeset_fitted(svg->body.arena, ticks->axis.label, svg->width);
    svg_text(svg, centred_inside(svg, (plot.left + plot.right) / 2, name), plot.bottom + 35,
             ANCHOR_MIDDLE, SVG_INK, name);
}

double svg_y_axis_width(const Svg *svg, const Ticks *ticks) {
    double widest = 0;
    for (size_t i = 0; i < ticks->ticks.count; i++)
        widest = fmax(widest, typeset_width(axis_value_text(svg->body.arena, ticks->axis,
                                                            ticks->ticks.items[i])));
    return widest + TICK_GAP + (svg->narrow ? 0 : 2 * LINE_HEIGHT);
}

void svg_y_axis(Svg *svg, Box plot, const Ticks *ticks) {
    Arena *arena = svg->body.arena;
    for (size_t i = 0; i < ticks->ticks.count; i++) {
        double y = svg_y_of(plot, ticks, ticks->ticks.items[i]);
        svg_line(svg, plot.left, y, plot.right, y, "stroke=\"" SVG_RULE "\"");
        svg_text(svg, plot.left - TICK_GAP, y, ANCHOR_END, SVG_SOFT,
                 axis_value_text(arena, ticks->axis, ticks->ticks.items[i]));
    }
    if (svg->narrow)
        svg_text(svg, 2, 10, ANCHOR_START, SVG_INK,
                 typeset_fitted(arena, ticks->axis.label, svg->width - 2));
    else
        svg_upright_text(svg, 10, (plot.top + plot.bottom) / 2,
                         typeset_fitted(arena, ticks->axis.label, plot.bottom - plot.top + 40));
}

Box svg_legend_key(Svg *svg, const char *name) {
    enum { MARGIN = 2, KEY_WIDTH = 28, GAP = 6, MOST_LINES = 4 };
    TextList lines =
        typeset_lines(svg->body.arena, name, svg->width - MARGIN - KEY_WIDTH - GAP, MOST_LINES);
    double width = KEY_WIDTH + GAP + typeset_width(name);
    if (svg->legend_x == 0 || svg->legend_x + width > svg->width) {
        svg->bottom += svg->legend_x == 0 ? 28 : 22;
        svg->legend_x = MARGIN;
    }
    Box key = {svg->legend_x, svg->bottom - 7, svg->legend_x + KEY_WIDTH, svg->bottom + 7};
    svg_lines(svg, key.right + GAP, svg->bottom + (double)(lines.count - 1) * LINE_HEIGHT / 2,
              ANCHOR_START, lines);
    svg->legend_x += width + 16;
    return key;
}
