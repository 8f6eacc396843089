/* What the figures share: the frame, text, axes, fills and the legend. Every distinction that
 * colour makes is also made by a pattern, a dash, a marker or a width. */
#pragma once

#include "reports/render/page/typeset.h"
#include "reports/render/ticks.h"

#define SVG_INK "#1b2430"
#define SVG_SOFT "#566273"
#define SVG_RULE "#e1e5eb"

/* Drawn apart and then framed, since its height is known only at the end. */
typedef struct {
    Text body;
    double width;
    bool narrow;     /* for a phone */
    size_t id;       /* unlike that of any other figure on the page */
    double legend_x; /* where the next key goes */
    double bottom;   /* of what has been drawn; the legend's line, once there is one */
    unsigned fills_used;
} Svg;

typedef struct {
    double left, top, right, bottom;
} Box;

typedef enum { ANCHOR_START, ANCHOR_MIDDLE, ANCHOR_END } Anchor;

typedef void DrawFigure(Svg *svg, const void *subject);

/* Draws the subject twice, wide and narrow, since one drawing would shrink its text on a phone. The
 * style sheet shows one of them. The note, which may be NULL, says how to read the figure. */
void svg_add_figure(Text *page, const char *title, const char *note, DrawFigure *draw,
                    const void *subject);

/* `y` is the middle of the line. */
void svg_text(Svg *svg, double x, double y, Anchor anchor, const char *colour, const char *text);
/* `y` is the middle of them all. */
void svg_lines(Svg *svg, double x, double y, Anchor anchor, TextList lines);
/* Centred on the point, and read upwards. */
void svg_upright_text(Svg *svg, double x, double y, const char *text);
void svg_line(Svg *svg, double x1, double y1, double x2, double y2, const char *attributes);
/* The hint, which may be NULL, shows under the pointer. */
void svg_box(Svg *svg, Box box, const char *fill, const char *hint);

/* The value of a fill attribute: each index has its own colour and pattern. */
const char *svg_fill(Svg *svg, size_t index);

/* Grid lines with their values, and the axis's name. A narrow figure has no room for that name
 * beside the y axis, and has it in its top line. */
void svg_x_axis(Svg *svg, Box plot, const Ticks *ticks);
void svg_y_axis(Svg *svg, Box plot, const Ticks *ticks);
/* The room that the y axis takes on the left. */
double svg_y_axis_width(const Svg *svg, const Ticks *ticks);
double svg_x_of(Box plot, const Ticks *ticks, double value);
double svg_y_of(Box plot, const Ticks *ticks, double value);

/* Writes a name in the legend, below all else, and returns the place for its key. */
Box svg_legend_key(Svg *svg, const char *name);
