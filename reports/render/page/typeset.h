/* The room that text takes in a figure. The reader's font is not known, so widths are those of a
 * wide one, DejaVu Sans, at the figures' size. */
#pragma once

#include "base/text.h"

enum { FONT_SIZE = 13, LINE_HEIGHT = 15 };

double typeset_width(const char *text);
/* Cut to the width, with an ellipsis. */
const char *typeset_fitted(Arena *arena, const char *text, double width);
/* The same, but its end is kept: names of nodes and switches differ there. */
const char *typeset_end(Arena *arena, const char *text, double width);
/* From one to `most_lines` lines, broken at spaces where there are any. The last is fitted. */
TextList typeset_lines(Arena *arena, const char *text, double width, size_t most_lines);
