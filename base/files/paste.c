#include "base/files/paste.h"

#include <stdbool.h>
#include <string.h>

#include "base/text.h"

void paste_strip_colours(char *text) {
    char *out = text;
    for (const char *in = text; *in;) {
        const char *code = in + (*in == '\033');
        size_t digits = *code == '[' ? strspn(code + 1, "0123456789;") : 0;
        if (*code == '[' && (digits > 0 || code > in) && code[1 + digits] == 'm')
            in = code + 2 + digits;
        else
            *out++ = *in++;
    }
    *out = '\0';
}

/* "$ ", or "user@host:~$ " and "[root@host dir]# ". */
static bool is_frame(const char *line) {
    size_t length = strcspn(line, "$#\n");
    bool is_prompt = length == 0 ? *line == '$'
                                 : line[length] && line[length] != '\n' &&
                                       memchr(line, '@', length) && !memchr(line, '=', length) &&
                                       !memchr(line, '"', length) && line[length - 1] != ' ';
    return is_prompt || text_starts_with(line, "```");
}

static bool is_frame_or_comment(const char *line) {
    return *line == '#' || text_starts_with(line, "//") || is_frame(line);
}

static void blank_lines(char *text, bool (*is_blanked)(const char *line)) {
    for (char *line = text; *(line += strspn(line, " \t\n")); line += strcspn(line, "\n"))
        if (is_blanked(line))
            memset(line, ' ', strcspn(line, "\n"));
}

void paste_blank_frame(char *text) {
    if (strchr(text, '\033'))
        paste_strip_colours(text);
    blank_lines(text, is_frame);
}

void paste_blank_around_json(char *text) {
    const char *first = text;
    while (*(first += strspn(first, " \t\n")) && is_frame_or_comment(first))
        first += strcspn(first, "\n");
    if (*first == '[')
        first += 1 + strspn(first + 1, " \t\n");
    if (*first == '{')
        blank_lines(text, is_frame_or_comment);
}
