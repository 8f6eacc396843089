#include "workloads/import/nemo/interpolation.h"

#include <math.h>
#include <string.h>

#include "base/json/yaml.h"
#include "base/units.h"

enum { MAX_STEPS = 64, MAX_TEXT_BYTES = 512 };

typedef struct {
    Arena *arena;
    const cJSON *root;
    int steps;         /* taken for the value at hand */
    bool took_default; /* of a variable of the environment */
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

/* ${oc.env:NAME,DEFAULT} in an empty environment, as a launch script is read. */
static const cJSON *environment_default(Resolver *resolver, const char *place, const char *both) {
    const char *comma = strchr(both, ',');
    if (!comma)
        return NULL;
    resolver->took_default = true;
    const char *text = text_trimmed(resolver->arena, comma + 1);
    cJSON *value;
    if (strstr(text, "${"))
        return evaluate(resolver, place, text);
    return yaml_to_json(resolver->arena, text, "", &value, &(Error){0}) && !value->child ? value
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
    if (strcmp(inside, "oc.decode") == 0)
        return evaluate(resolver, place, text_trimmed(resolver->arena, mark + 1));
    if (strcmp(inside, "oc.env") == 0)
        return environment_default(resolver, place, mark + 1);
    return calculate(resolver, place, inside, mark + 1);
}

/* Returns whether a value rests on the default of a variable. */
static bool resolve_below(Arena *arena, const cJSON *root, cJSON *object, const char *prefix) {
    bool took_default = false;
    for (cJSON *item = object->child, *next; item && item->string; item = next) {
        next = item->next;
        const char *path = arena_printf(arena, "%.400s%.100s", prefix, item->string);
        if (cJSON_IsObject(item))
            took_default |= resolve_below(arena, root, item, arena_printf(arena, "%s.", path));
        if (!cJSON_IsString(item))
            continue;
        Resolver resolver = {.arena = arena_new(), .root = root};
        const cJSON *value = evaluate(&resolver, path, item->valuestring);
        if (value)
            json_put(object, arena_printf(resolver.arena, "%s", item->string),
                     cJSON_Duplicate(value, false));
        took_default |= value && resolver.took_default;
        arena_free(resolver.arena);
    }
    return took_default;
}

cJSON *interpolations_resolved(Arena *arena, const cJSON *config, TextList *notes) {
    cJSON *resolved = json_clone(arena, config);
    if (resolve_below(arena, config, resolved, ""))
        *LIST_PUSH(arena, notes) = "Each ${oc.env:NAME,DEFAULT} is taken at its default. If your "
                                   "environment sets NAME, write its value there.";
    return resolved;
}
