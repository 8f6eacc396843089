#include "reports/render/page/typeset.h"

#include <string.h>

static const char ellipsis[] = "\xe2\x80\xa6";

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

/* In ems. A character outside ASCII may be square, and its first byte stands for it. */
static double byte_ems(char byte) {
    if (byte & 0x80)
        return continues_character(byte) ? 0 : 1;
    if (strchr(" .,:;'|/ijlIJ", byte))
        return 0.33;
    if (strchr("frt()[]-!", byte))
        return 0.41;
    if (strchr("mMW%@", byte))
        return 1;
    if (strchr("w=+<>#&~^", byte))
        return 0.84;
    return byte >= 'A' && byte <= 'Z' ? 0.76 : 0.64;
}

double typeset_width(const char *text) {
    double ems = 0;
    for (; *text; text++)
        ems += byte_ems(*text);
    return FONT_SIZE * ems;
}

/* Whole characters, and at least one. */
static size_t bytes_within(const char *text, double width) {
    size_t length = 0;
    for (double ems = 0; text[length]; length++) {
        ems += byte_ems(text[length]);
        if (FONT_SIZE * ems > width && length > 0 && !continues_character(text[length]))
            break;
    }
    return length;
}

const char *typeset_fitted(Arena *arena, const char *text, double width) {
    if (typeset_width(text) <= width)
        return text;
    return arena_printf(arena, "%.*s%s", (int)bytes_within(text, width - typeset_width(ellipsis)),
                        text, ellipsis);
}

const char *typeset_end(Arena *arena, const char *text, double width) {
    double excess = typeset_width(text) - width;
    if (excess <= 0)
        return text;
    for (excess += typeset_width(ellipsis); *text && (excess > 0 || continues_character(*text));
         text++)
        excess -= FONT_SIZE * byte_ems(*text);
    return arena_printf(arena, "%s%s", ellipsis, text);
}

TextList typeset_lines(Arena *arena, const char *text, double width, size_t most_lines) {
    TextList lines = {0};
    while (lines.count + 1 < most_lines && typeset_width(text) > width) {
        size_t fitting = bytes_within(text, width), length = fitting;
        while (length > 0 && text[length] != ' ')
            length--;
        length = length > 0 ? length : fitting;
        *LIST_PUSH(arena, &lines) = arena_text(arena, text, length);
        text += length + strspn(text + length, " ");
    }
    *LIST_PUSH(arena, &lines) = typeset_fitted(arena, text, width);
    return lines;
}
