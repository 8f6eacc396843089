#include <stdlib.h>
#include <string.h>

#include "workloads/import/megatron/parts.h"

enum { MAX_LETTERS = 1 << 14, MAX_BRACKETS = 16 };

/* Writes out each *N after a letter or a bracket. */
static char *repeated(Arena *arena, const char *pattern, const char *letters, const char *skipped) {
    char *out = ARENA_ARRAY(arena, char, MAX_LETTERS + 1);
    size_t length = 0, last = 0, opened[MAX_BRACKETS], depth = 0;
    for (const char *c = pattern; *c;) {
        char mark = *c++;
        if (strchr(letters, mark) && length < MAX_LETTERS) {
            out[last = length++] = mark;
        } else if (strchr("([", mark) && depth < MAX_BRACKETS) {
            opened[depth++] = length;
        } else if (strchr(")]", mark) && depth > 0) {
            last = opened[--depth];
        } else if (mark == '*') {
            char *end;
            size_t times = strtoul(c, &end, 10), part = length - last;
            if (end == c || times > MAX_LETTERS || last + times * part > MAX_LETTERS)
                return NULL;
            for (size_t i = 1; i < times; i++)
                memcpy(out + last + i * part, out + last, part);
            length = last + times * part;
            c = end;
        } else if (!strchr(skipped, mark)) {
            return NULL;
        }
    }
    out[length] = '\0';
    return depth == 0 && length > 0 ? out : NULL;
}

const char *megatron_layer_list(Arena *arena, const char *list, const char letters[2]) {
    char *layers = strchr(list, '[') ? repeated(arena, list, "01", "+, '") : NULL;
    for (char *c = layers; c && *c; c++)
        *c = letters[*c - '0'];
    return layers;
}

const char *megatron_layout(Arena *arena, const char *layout) {
    return repeated(arena, layout, "EtmL|", ", '\\");
}
