/* The busiest links, or the congested ones, drawn between their ends with the tiers from top to
 * bottom. */
#include <math.h>
#include <string.h>

#include "reports/render/page/figures.h"
#include "reports/render/page/svg.h"

enum { MAX_ENDS_IN_ROW = 8, ROW_GAP = 56, PADDING = 5, LONGEST_UPRIGHT = 170 };

/* The kinds of end, a row for each, from the top. */
static const char *const row_kinds[] = {"core", "spine", "leaf",   "site",
                                        "nic",  "gpu",   "inside", NULL};
enum { ROW_COUNT = COUNT_OF(row_kinds) - 1 };

static const struct {
    double below;
    const char *name;
    const char *pen;
} loads[] = {
    {0.05, "under 5%", "stroke=\"#8fb8d8\" stroke-width=\"1.5\""},
    {0.20, "5 to 20%", "stroke=\"#d9a520\" stroke-width=\"3\""},
    {0.50, "20 to 50%", "stroke=\"#d55e00\" stroke-width=\"4.5\""},
    {INFINITY, "50% or more", "stroke=\"#7d1128\" stroke-width=\"6.5\""},
};

typedef struct {
    const char *name;
    int row;
    int place;
} End;

typedef struct {
    End ends[2];
    const char *pen;
    const char *hint;
} Cable;

/* How a row writes its names: in the first of these ways that has room for them all. */
typedef enum { ON_ONE_LINE, ON_TWO_LINES, UPRIGHT } Writing;

typedef struct {
    int end_count;
    Writing writing;
    double top, height;
} Row;

typedef struct {
    Svg *svg;
    LIST(End) ends;
    LIST(Cable) cables;
    Row rows[ROW_COUNT];
} Drawing;

static End find_end(const Drawing *drawing, const char *name, const char *kind) {
    for (size_t i = 0; i < drawing->ends.count; i++)
        if (strcmp(drawing->ends.items[i].name, name) == 0)
            return drawing->ends.items[i];
    return (End){.name = name, .row = (int)fmax(name_index(kind, row_kinds), 0), .place = -1};
}

/* A link of a foreign file has no ends, and hangs from its tier. */
static void add_cable(Drawing *drawing, const cJSON *link, const char *pen, const char *hint) {
    Arena *arena = drawing->svg->body.arena;
    bool foreign = !json_at(link, "from");
    Cable cable = {{find_end(drawing, json_text(link, foreign ? "tier" : "from.name"),
                             foreign ? "leaf" : json_text(link, "from.kind")),
                    find_end(drawing, json_text(link, foreign ? "name" : "to.name"),
                             foreign ? "gpu" : json_text(link, "to.kind"))},
                   pen,
                   hint};
    for (End *end = cable.ends; end < cable.ends + 2; end++)
        if (end->place < 0 && drawing->rows[end->row].end_count >= MAX_ENDS_IN_ROW)
            return;
    for (End *end = cable.ends; end < cable.ends + 2; end++)
        if (end->place < 0) {
            end->place = drawing->rows[end->row].end_count++;
            *LIST_PUSH(arena, &drawing->ends) = *end;
        }
    *LIST_PUSH(arena, &drawing->cables) = cable;
}

/* "node3.nic0" breaks at its dot. */
static TextList name_lines(const Drawing *drawing, const char *name, Writing writing) {
    Arena *arena = drawing->svg->body.arena;
    TextList lines = {0};
    size_t first = strcspn(name, ". ");
    bool breaks = writing == ON_TWO_LINES && name[first];
    if (breaks)
        *LIST_PUSH(arena, &lines) = arena_text(arena, name, first);
    *LIST_PUSH(arena, &lines) = breaks               ? name + first + 1
                                : writing == UPRIGHT ? typeset_end(arena, name, LONGEST_UPRIGHT)
                                                     : name;
    return lines;
}

static double name_length(const Drawing *drawing, End end) {
    TextList lines = name_lines(drawing, end.name, drawing->rows[end.row].writing);
    return fmax(typeset_width(lines.items[0]), typeset_width(lines.items[lines.count - 1])) +
           2 * PADDING;
}

static double longest_name(const Drawing *drawing, int row) {
    double longest = 0;
    for (size_t i = 0; i < drawing->ends.count; i++)
        if (drawing->ends.items[i].row == row)
            longest = fmax(longest, name_length(drawing, drawing->ends.items[i]));
    return longest;
}

static void lay_out_rows(Drawing *drawing) {
    double top = 24; /* for cables that bow out of the first row */
    for (int i = 0; i < ROW_COUNT; i++) {
        Row *row = &drawing->rows[i];
        if (row->end_count == 0)
            continue;
        while (row->writing < UPRIGHT &&
               longest_name(drawing, i) + 4 > drawing->svg->width / row->end_count)
            row->writing++;
        row->top = top;
        row->height = row->writing == UPRIGHT
                          ? longest_name(drawing, i)
                          : (row->writing == ON_TWO_LINES ? 2 : 1) * LINE_HEIGHT + 2 * PADDING;
        drawing->svg->bottom = top + row->height + 12;
        top += row->height + ROW_GAP;
    }
}

static Box box_of(const Drawing *drawing, End end) {
    const Row *row = &drawing->rows[end.row];
    double width = row->writing == UPRIGHT ? LINE_HEIGHT + 2 * PADDING : name_length(drawing, end);
    double middle = drawing->svg->width / row->end_count * (end.place + 0.5);
    return (Box){middle - width / 2, row->top, middle + width / 2, row->top + row->height};
}

static void draw_cable(Drawing *drawing, const Cable *cable) {
    Box from = box_of(drawing, cable->ends[0]);
    Box to = box_of(drawing, cable->ends[1]);
    double across = (to.left + to.right - from.left - from.right) / 2;
    /* It runs between the edges that face each other, so that it passes behind no other end of
     * their rows. Each direction keeps to its own side, and one inside a row bows out of it. */
    bool level = to.top == from.top, descends = level ? across > 0 : to.top > from.top;
    double inset = descends ? PADDING : -PADDING;
    double start = (descends ? from.bottom : from.top) - inset;
    double down = level ? 0 : (descends ? to.top : to.bottom) + inset - start;
    double length = fmax(hypot(across, down), 1);
    double x = (from.left + from.right) / 2 - 4.5 * down / length;
    double y = start + 4.5 * across / length;
    double bow = level ? copysign(36, across) : 0;
    Text *body = &drawing->svg->body;
    text_printf(body, "<path d=\"M%.1f %.1fq%.1f %.1f %.1f %.1f\" fill=\"none\" %s><title>", x, y,
                across / 2, down / 2 + bow, across, down, cable->pen);
    text_add_markup(body, arena_printf(body->arena, "%s to %s: %s", cable->ends[0].name,
                                       cable->ends[1].name, cable->hint));
    text_add(body, "</title></path>\n");
}

static void draw_end(const Drawing *drawing, End end) {
    Writing writing = drawing->rows[end.row].writing;
    TextList lines = name_lines(drawing, end.name, writing);
    Box box = box_of(drawing, end);
    double x = (box.left + box.right) / 2, y = (box.top + box.bottom) / 2;
    svg_box(drawing->svg, box, "#f4f6f9", end.name);
    if (writing == UPRIGHT)
        svg_upright_text(drawing->svg, x, y, lines.items[0]);
    else
        svg_lines(drawing->svg, x, y, ANCHOR_MIDDLE, lines);
}

static void draw(Drawing *drawing) {
    lay_out_rows(drawing);
    for (size_t i = 0; i < drawing->cables.count; i++)
        draw_cable(drawing, &drawing->cables.items[i]);
    for (size_t i = 0; i < drawing->ends.count; i++)
        draw_end(drawing, drawing->ends.items[i]);
}

static void add_key(Svg *svg, const char *name, const char *pen) {
    Box key = svg_legend_key(svg, name);
    svg_line(svg, key.left, svg->bottom, key.right, svg->bottom, pen);
}

static void draw_busiest(Svg *svg, const void *network) {
    Arena *arena = svg->body.arena;
    Drawing drawing = {.svg = svg};
    FOR_EACH (link, network, "links") {
        size_t load = 0;
        while (json_number(link, "mean_share") >= loads[load].below)
            load++;
        const char *dashes =
            json_number(link, "peak_share") >= 0.9 ? "" : " stroke-dasharray=\"6 4\"";
        add_cable(&drawing, link, arena_printf(arena, "%s%s", loads[load].pen, dashes),
                  phrase(arena, link, "mean {mean_share:.1p}, peak {peak_share:.0p}"));
    }
    draw(&drawing);
    for (size_t i = 0; i < COUNT_OF(loads); i++)
        add_key(svg, loads[i].name, loads[i].pen);
}

void figure_fabric(Text *page, const cJSON *network) {
    svg_add_figure(page, "The busiest links of each tier",
                   "Width and colour give a link's mean load, as a share of its capacity. A solid "
                   "link reaches 90% at some moment; a dashed one never does.",
                   draw_busiest, network);
}

static bool has_pauses(const cJSON *congestion) {
    FOR_EACH (link, congestion, "links")
        if (first_of(link, "paused"))
            return true;
    return false;
}

static void draw_congested(Svg *svg, const void *congestion) {
    static const char congested_pen[] = "stroke=\"#7d1128\" stroke-width=\"6.5\"";
    static const char paused_pen[] =
        "stroke=\"#d55e00\" stroke-width=\"3\" stroke-dasharray=\"6 4\"";
    Drawing drawing = {.svg = svg};
    FOR_EACH (link, congestion, "links") {
        add_cable(&drawing, link, congested_pen, "congested");
        FOR_EACH (paused, link, "paused")
            if (json_at(paused, "from"))
                add_cable(&drawing, paused, paused_pen,
                          phrase(svg->body.arena, link, "paused by {name}"));
    }
    draw(&drawing);
    add_key(svg, "congested", congested_pen);
    if (has_pauses(congestion))
        add_key(svg, "paused by it", paused_pen);
}

void figure_congestion(Text *page, const cJSON *congestion) {
    if (has_pauses(congestion))
        svg_add_figure(page, "The worst congested links, and the links that they paused",
                       "A pause stops all the traffic on a link, even that which never reaches the "
                       "congested one.",
                       draw_congested, congestion);
    else
        svg_add_figure(page, "The worst congested links", NULL, draw_congested, congestion);
}
