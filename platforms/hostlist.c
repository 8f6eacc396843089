#include "platforms/hostlist.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAME_LENGTH = 255, MAX_DIGITS = 18 };

typedef struct {
    Arena *arena;
    TextList *names;
    const char *problem;
} Expansion;

static bool refuse(Expansion *expansion, const char *problem) {
    expansion->problem = problem;
    return false;
}

static bool read_number(const char **at, long *value, int *digits) {
    *at += strspn(*at, " ");
    *digits = (int)strspn(*at, "0123456789");
    if (*digits == 0 || *digits > MAX_DIGITS)
        return false;
    *value = strtol(*at, NULL, 10);
    *at += *digits + strspn(*at + *digits, " ");
    return true;
}

/* Each name so far, followed by each number of the brackets at *at. */
static bool multiply(Expansion *expansion, const char **at, TextList *stems) {
    TextList numbers = {0}, product = {0};
    do {
        ++*at;
        long low, high;
        int width, unused;
        if (!read_number(at, &low, &width))
            return refuse(expansion, "brackets hold numbers and ranges, as in node[1-4,7]");
        high = low;
        if (**at == '-' && (++*at, !read_number(at, &high, &unused) || high < low))
            return refuse(expansion, "a range runs upwards, as in node[1-4]");
        if (((double)numbers.count + (double)(high - low + 1)) * stems->count +
                expansion->names->count >
            MAX_HOSTLIST_NAMES)
            return refuse(expansion, "it stands for more than 1048576 names");
        for (long number = low; number <= high; number++)
            *LIST_PUSH(expansion->arena, &numbers) =
                arena_printf(expansion->arena, "%0*ld", width, number);
    } while (**at == ',');
    if (*(*at)++ != ']')
        return refuse(expansion, "a bracket is not closed");
    for (size_t stem = 0; stem < stems->count; stem++)
        for (size_t i = 0; i < numbers.count; i++)
            *LIST_PUSH(expansion->arena, &product) =
                arena_printf(expansion->arena, "%s%s", stems->items[stem], numbers.items[i]);
    *stems = product;
    return true;
}

static bool expand_one(Expansion *expansion, const char **at) {
    TextList stems = {0};
    *LIST_PUSH(expansion->arena, &stems) = "";
    while (**at && **at != ',' && !isspace((unsigned char)**at)) {
        size_t length = strcspn(*at, "[], \t\r\n\v\f");
        if (stems.count == 0 || strlen(stems.items[0]) + length > MAX_NAME_LENGTH)
            return refuse(expansion, "a name is longer than 255 characters");
        for (size_t i = 0; i < stems.count && length > 0; i++)
            stems.items[i] =
                arena_printf(expansion->arena, "%s%.*s", stems.items[i], (int)length, *at);
        *at += length;
        if (**at == ']')
            return refuse(expansion, "a bracket closes that was not opened");
        if (**at == '[' && !multiply(expansion, at, &stems))
            return false;
    }
    for (size_t i = 0; i < stems.count; i++)
        *LIST_PUSH(expansion->arena, expansion->names) = stems.items[i];
    return true;
}

bool hostlist_expand(Arena *arena, const char *text, const char *file, const char *where,
                     TextList *out, Error *err) {
    Expansion expansion = {.arena = arena, .names = out};
    for (const char *at = text; *(at += strspn(at, ", \t\r\n\v\f"));)
        if (!expand_one(&expansion, &at))
            return BAD_INPUT(err, file, where, "\"%.80s\" is not a host list: %s", text,
                             expansion.problem);
    return true;
}
