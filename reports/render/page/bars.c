/* Stacked bars. They lie on their side, which leaves room for long names: beside them, or in a
 * narrow figure above them. */
#include <math.h>

#include "reports/render/page/figures.h"
#include "reports/render/page/svg.h"

enum { BAR_HEIGHT = 22, BAR_GAP = 12, NAME_GAP = 8, MOST_NAME_LINES = 4 };

typedef struct {
    const Chart *chart;
    double *totals;
    double reach; /* of the axis; a longer bar is cut short */
    bool is_cut;
} Bars;

typedef struct {
    Svg *svg;
    const Bars *bars;
    Box plot;
    Ticks ticks;
    double name_width;
    bool names_above;
} Drawing;

/* One bar that dwarfs all the others would leave them too short to compare. */
static Bars measure_bars(Arena *arena, const Chart *chart) {
    enum { DWARFS = 8, FEWEST_TO_CUT = 4 };
    Bars bars = {chart, .totals = ARENA_ARRAY(arena, double, chart->bar_names.count)};
    for (size_t i = 0; i < chart->parts.count; i++)
        bars.totals[chart->parts.items[i].bar] += chart->parts.items[i].value;
    double longest = 0, next = 0;
    for (size_t bar = 0; bar < chart->bar_names.count; bar++) {
        next = fmax(next, fmin(longest, bars.totals[bar]));
        longest = fmax(longest, bars.totals[bar]);
    }
    bars.is_cut = chart->bar_names.count >= FEWEST_TO_CUT && next > 0 && longest > DWARFS * next;
    bars.reach = bars.is_cut ? 1.25 * next : longest;
    return bars;
}

/* Shares of a whole need none. */
static const char *total_text(Arena *arena, const Bars *bars, size_t bar) {
    bool is_whole =
        bars->chart->y.percent && bars->reach < 1.02 && fabs(bars->totals[bar] - 1) < 0.02;
    return is_whole ? "" : axis_value_text(arena, bars->chart->y, bars->totals[bar]);
}

static TextList name_lines(const Drawing *drawing, size_t bar) {
    return typeset_lines(drawing->svg->body.arena, drawing->bars->chart->bar_names.items[bar],
                         drawing->name_width, MOST_NAME_LINES);
}

static double row_height(const Drawing *drawing, size_t bar) {
    double name_height = (double)name_lines(drawing, bar).count * LINE_HEIGHT;
    return drawing->names_above ? name_height + BAR_HEIGHT + BAR_GAP
                                : fmax(name_height + 6, BAR_HEIGHT + BAR_GAP);
}

static void add_parts(const Drawing *drawing, size_t bar, Box whole) {
    const Chart *chart = drawing->bars->chart;
    Arena *arena = drawing->svg->body.arena;
    Box box = {.top = whole.top, .right = whole.left, .bottom = whole.bottom};
    for (size_t name = 0; name < chart->part_names.count; name++)
        for (size_t i = 0; i < chart->parts.count; i++) {
            BarPart part = chart->parts.items[i];
            if (part.bar != bar || part.part != name)
                continue;
            box.left = box.right;
            box.right += (whole.right - whole.left) * part.value / drawing->bars->totals[bar];
            svg_box(drawing->svg, box, svg_fill(drawing->svg, name),
                    arena_printf(arena, "%s: %s", chart->part_names.items[name],
                                 axis_value_text(arena, chart->y, part.value)));
        }
}

static void add_row(const Drawing *drawing, size_t bar, double top, double bottom) {
    Svg *svg = drawing->svg;
    TextList name = name_lines(drawing, bar);
    double middle = drawing->names_above ? bottom - 8 - BAR_HEIGHT / 2.0 : (top + bottom) / 2;
    if (drawing->names_above)
        svg_lines(svg, drawing->plot.left, top + (double)name.count * LINE_HEIGHT / 2, ANCHOR_START,
                  name);
    else
        svg_lines(svg, drawing->plot.left - NAME_GAP, middle, ANCHOR_END, name);
    double total = drawing->bars->totals[bar];
    Box box = {drawing->plot.left, middle - BAR_HEIGHT / 2.0,
               svg_x_of(drawing->plot, &drawing->ticks, fmin(total, drawing->ticks.high)),
               middle + BAR_HEIGHT / 2.0};
    add_parts(drawing, bar, box);
    if (total > drawing->bars->reach)
        svg_line(svg, box.right - 14, box.top - 3, box.right - 22, box.bottom + 3,
                 "stroke=\"#fff\" stroke-width=\"6\"");
    svg_text(svg, box.right + 6, middle, ANCHOR_START, SVG_SOFT,
             total_text(svg->body.arena, drawing->bars, bar));
}

static Drawing lay_out(Svg *svg, const Bars *bars) {
    enum { WIDEST_NAME = 300, WIDEST_NARROW_NAME = 130, LEAST_MARGIN = 20 };
    const Chart *chart = bars->chart;
    double name_width = 0, margin = LEAST_MARGIN;
    bool counts = !chart->y.percent && !chart->y.style;
    for (size_t bar = 0; bar < chart->bar_names.count; bar++) {
        name_width = fmax(name_width, typeset_width(chart->bar_names.items[bar]));
        margin = fmax(margin, 8 + typeset_width(total_text(svg->body.arena, bars, bar)));
        counts &= bars->totals[bar] == round(bars->totals[bar]);
    }
    double steps = fmin(svg->narrow ? 3 : 6, counts ? bars->reach : INFINITY);
    Drawing drawing = {
        svg, bars, .ticks = ticks_covering(svg->body.arena, chart->y, 0, bars->reach, (int)steps),
        .names_above = svg->narrow && name_width > WIDEST_NARROW_NAME};
    drawing.name_width = drawing.names_above ? svg->width - 2 : fmin(name_width, WIDEST_NAME);
    drawing.plot = (Box){drawing.names_above ? 1 : drawing.name_width + NAME_GAP + 1, 4,
                         svg->width - margin, 4};
    for (size_t bar = 0; bar < chart->bar_names.count; bar++)
        drawing.plot.bottom += row_height(&drawing, bar);
    return drawing;
}

static void draw_bars(Svg *svg, const void *subject) {
    Drawing drawing = lay_out(svg, subject);
    const Chart *chart = drawing.bars->chart;
    svg_x_axis(svg, drawing.plot, &drawing.ticks);
    double bottom = drawing.plot.top;
    for (size_t bar = 0; bar < chart->bar_names.count; bar++) {
        double top = bottom;
        bottom += row_height(&drawing, bar);
        add_row(&drawing, bar, top, bottom);
    }
    for (size_t name = 0; name < chart->part_names.count && chart->part_names.count > 1; name++)
        svg_box(svg, svg_legend_key(svg, spaced(svg->body.arena, chart->part_names.items[name])),
                svg_fill(svg, name), NULL);
}

void figure_bars(Text *page, const Chart *chart) {
    if (chart->parts.count == 0)
        return;
    Bars bars = measure_bars(page->arena, chart);
    svg_add_figure(
        page, chart->title,
        bars.is_cut ? "The bar with a gap is cut short, and its number is its full length." : NULL,
        draw_bars, &bars);
}
