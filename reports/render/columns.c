#include "reports/render/columns.h"

#include <string.h>

#include "reports/render.h"

static bool starts_character(char c) {
    return (c & 0xc0) != 0x80;
}

size_t columns_of(const char *chars) {
    size_t columns = 0;
    for (; *chars; chars++)
        columns += starts_character(*chars);
    return columns;
}

static size_t first_line_bytes(const char *chars, size_t width) {
    size_t last_space = 0;
    size_t columns = 0;
    size_t at = 0;
    for (; chars[at] && chars[at] != '\n'; at++) {
        last_space = chars[at] == ' ' ? at : last_space;
        columns += starts_character(chars[at]);
        if (columns > width && at > 0)
            return last_space > 0 ? last_space : at;
    }
    return at;
}

TextList wrap_lines(Arena *arena, const char *chars, size_t width) {
    TextList lines = {0};
    do {
        size_t length = first_line_bytes(chars, width);
        char *line = arena_text(arena, chars, length);
        for (char *c = line; *c; c++)
            if ((unsigned char)*c < ' ' || *c == '\x7f')
                *c = ' ';
        *LIST_PUSH(arena, &lines) = line;
        chars += length + (chars[length] == '\n' ? 1 : strspn(chars + length, " "));
    } while (*chars);
    return lines;
}

void text_add_wrapped(Text *text, const char *lead, const char *chars) {
    enum { NARROWEST = 20 };
    size_t indent = columns_of(lead);
    size_t width = indent + NARROWEST < TERMINAL_COLUMNS ? TERMINAL_COLUMNS - indent : NARROWEST;
    TextList lines = wrap_lines(text->arena, chars, width);
    text_printf(text, "%s%s\n", lead, lines.items[0]);
    for (size_t i = 1; i < lines.count; i++)
        text_printf(text, "%*s%s\n", (int)indent, "", lines.items[i]);
}

const char *padded(Arena *arena, const char *chars, size_t width, bool align_right) {
    size_t columns = columns_of(chars);
    int spaces = columns < width ? (int)(width - columns) : 0;
    return align_right ? arena_printf(arena, "%*s%s", spaces, "", chars)
                       : arena_printf(arena, "%s%*s", chars, spaces, "");
}
