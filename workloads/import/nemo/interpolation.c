#include "workloads/import/nemo/interpolation.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

enum { MAX_STEPS = 64, MAX_TEXT_BYTES = 512 };

typedef struct {
    Arena *arena;
    const cJSON *root;
    int steps; /* taken for the value at hand */
} Resolver;

static const cJSON *evaluate(Resolver *resolver, const char *place, const char *text);

/* Of a dotted path; "" at the top. */
static const char *parent_of(Arena *arena, const char *path) {
    const char *dot = strrchr(path, '.');
    return arena_text(arena, path, dot ? (size_t)(dot - path) : 0);
}

/* Each leading dot climbs one level. The launcher mounts a file under its stage's name, as in
 * ${training.model.x}, which the file by itself lacks. */
static const cJSON *follow(Resolver *resolver, const char *place, const char *path) {
    Arena *arena = resolver->arena;
    if (*path == '.') {
        for (; *path == '.'; path++)
            place = parent_of(arena, place);
        path = arena_printf(arena, "%s%s%s", place, *place ? "." : "", path);
    } else if (!json_at(resolver->root, path) && strchr(path, '.')) {
        path = strchr(path, '.') + 1;
    }
    const cJSON *value = json_at(resolver->root, path);
    if (cJSON_IsString(value) && strstr(value->valuestring, "${"))
        return evaluate(resolver, path, value->valuestring);
    return value && !value->child &&
                   (!value->valuestring || strlen(value->valuestring) <= MAX_TEXT_BYTES)
               ? value
               : NULL;
}

static double operand(Resolver *resolver, const char *place, const char *text) {
    double number;
    text = text_trimmed(resolver->arena, text);
    const char *rest = number_scan(text, &number);
    return rest && !*rest ? number : json_given_number(evaluate(resolver, place, text), "");
}

static const cJSON *calculate(Resolver *resolver, const char *place, const char *name, char *both) {
    static const char *const names[] = {"multiply",     "sum",     "add", "divide_ceil",
                                        "divide_floor", "int_div", NULL};
    char *comma = both;
    for (int depth = 0; *comma && (depth > 0 || *comma != ','); comma++)
        depth += (*comma == '{') - (*comma == '}');
    int index = name_index(name, names);
    if (!*comma || index < 0)
        return NULL;
    *comma = '\0';
    double a = operand(resolver, place, both), b = operand(resolver, place, comma + 1);
    double results[] = {a * b, a + b, a + b, ceil(a / b), floor(a / b), floor(a / b)};
    return isfinite(results[index])
               ? json_adopt(resolver->arena, cJSON_CreateNumber(results[index]))
               : NULL;
}

/* NULL unless the text is one interpolation that the file settles. */
static const cJSON *evaluate(Resolver *resolver, const char *place, const char *text) {
    size_t length = strlen(text);
    if (++resolver->steps > MAX_STEPS || length > MAX_TEXT_BYTES || !text_starts_with(text, "${") ||
        text[length - 1] != '}')
        return NULL;
    char *inside = arena_text(resolver->arena, text + 2, length - 3);
    char *mark = inside + strcspn(inside, ":$");
    if (*mark != ':')
        return *mark ? NULL : follow(resolver, place, text_trimmed(resolver->arena, inside));
    *mark = '\0';
    return calculate(resolver, place, inside, mark + 1);
}

static void resolve_below(Arena *arena, const cJSON *root, cJSON *object, const char *prefix) {
    for (cJSON *item = object->child, *next; item && item->string; item = next) {
        next = item->next;
        const char *path = arena_printf(arena, "%.400s%.100s", prefix, item->string);
        if (cJSON_IsObject(item))
            resolve_below(arena, root, item, arena_printf(arena, "%s.", path));
        if (!cJSON_IsString(item))
            continue;
        Resolver resolver = {.arena = arena_new(), .root = root};
        const cJSON *value = evaluate(&resolver, path, item->valuestring);
        if (value)
            json_put(object, arena_printf(resolver.arena, "%s", item->string),
                     cJSON_Duplicate(value, false));
        arena_free(resolver.arena);
    }
}

cJSON *interpolations_resolved(Arena *arena, const cJSON *config) {
    cJSON *resolved = json_clone(arena, config);
    resolve_below(arena, config, resolved, "");
    return resolved;
}
