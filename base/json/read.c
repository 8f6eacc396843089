/* Text to trees, with messages that say what is wrong and on which line. */
#include <ctype.h>
#include <string.h>

#include "base/files/text.h"
#include "base/json/python.h"
#include "base/map.h"
#include "base/random.h"
#include "base/text.h"

enum { MAX_JSON_BYTES = 64000000, MAX_NESTING = 64, MAX_LIST_ITEMS = 1000000, FEW_KEYS = 24 };

static const char *line_of(Arena *arena, const char *text, const char *place) {
    size_t line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return arena_printf(arena, "line %zu", line);
}

/* Where the nesting first passes the limit, or NULL. */
static const char *find_too_deep(const char *text) {
    int depth = 0;
    bool quoted = false;
    for (const char *c = text; *c; c++) {
        if (quoted && *c == '\\' && c[1])
            c++;
        else if (*c == '"')
            quoted = !quoted;
        else if (!quoted && (*c == '{' || *c == '[') && ++depth > MAX_NESTING)
            return c;
        else if (!quoted && (*c == '}' || *c == ']') && --depth < 0)
            return NULL;
    }
    return NULL;
}

static const char *syntax_remedy(const char *text, const char *stop) {
    const char *near = stop - (stop - text < 2 ? stop - text : 2);
    const char *before = stop;
    /* cJSON stops on the fault, or one character after it. */
    if (before > text && strchr("}]/#'", before[-1]))
        before--;
    char fault = *before;
    while (before > text && isspace((unsigned char)before[-1]))
        before--;
    if (fault && strchr("}]", fault) && before > text && before[-1] == ',')
        return "remove the comma before the closing bracket";
    if (*near == '`' || fault == '`')
        return "remove the ``` lines around the JSON";
    if (strncasecmp(stop, "nan", 3) == 0 || strncasecmp(stop + (*stop == '-'), "inf", 3) == 0)
        return "JSON has no NaN or Infinity; write a finite number";
    if (fault == '/' || fault == '#')
        return "JSON has no comments; put notes under a \"description\" key";
    if (fault == '\'' || memmem(near, strnlen(near, 6), "\xe2\x80", 2))
        return "write keys and text in straight double quotes";
    if (!*stop || !stop[1 + strspn(stop + 1, " \t\n")])
        return "the file ends too early, or a bracket or quote is not closed";
    return "look for a missing comma, quote or bracket";
}

static bool syntax_error(Arena *arena, const char *text, const char *stop, const char *file,
                         Error *err) {
    if (!text[strspn(text, " \t\n")])
        return BAD_INPUT(err, file, NULL, "is empty; write a JSON object in it");
    const char *start = stop;
    while (start > text && start[-1] != '\n' && stop - start < 30)
        start--;
    start += strspn(start, " \t");
    size_t length = strcspn(start, "\n");
    return BAD_INPUT(err, file, line_of(arena, text, stop), "not valid JSON near `%.*s`: %s",
                     (int)(length < 50 ? length : 50), start, syntax_remedy(text, stop));
}

static const char *repeated_among_many(const cJSON *object) {
    Arena *scratch = arena_new();
    Map seen = {0};
    const char *repeated = NULL;
    for (cJSON *member = object->child; member && !repeated; member = member->next) {
        uint64_t hash = random_mix_text(0, member->string);
        const char *earlier = map_get(&seen, hash);
        if (earlier && strcmp(earlier, member->string) == 0)
            repeated = earlier;
        map_put(&seen, scratch, hash, member->string);
    }
    arena_free(scratch);
    return repeated;
}

static const char *repeated_key(const cJSON *object) {
    if (cJSON_GetArraySize(object) > FEW_KEYS)
        return repeated_among_many(object);
    for (const cJSON *a = object->child; a; a = a->next)
        for (const cJSON *b = a->next; b; b = b->next)
            if (a->string[0] == b->string[0] && strcmp(a->string, b->string) == 0)
                return a->string;
    return NULL;
}

/* The dotted path of the first key that an object repeats, or NULL. */
static const char *find_repeated(Arena *arena, const cJSON *json) {
    const char *found = cJSON_IsObject(json) ? repeated_key(json) : NULL;
    if (found)
        return found;
    size_t index = 0;
    for (const cJSON *child = json->child; child; child = child->next, index++) {
        found = child->child ? find_repeated(arena, child) : NULL;
        if (found)
            return child->string ? arena_printf(arena, "%s.%s", child->string, found)
                                 : arena_printf(arena, "%zu.%s", index, found);
    }
    return NULL;
}

static const char *quote_non_finite(Arena *arena, const char *text) {
    static const char *const words[] = {"-Infinity", "Infinity", "NaN"};
    Text out = {.arena = arena};
    bool quoted = false;
    for (const char *c = text; *c;) {
        size_t length = quoted && *c == '\\' && c[1] ? 2 : 1, word = 0;
        while (!quoted && word < COUNT_OF(words) && !text_starts_with(c, words[word]))
            word++;
        if (!quoted && word < COUNT_OF(words)) {
            text_printf(&out, "\"%s\"", words[word]);
            length = strlen(words[word]);
        } else {
            text_add_bytes(&out, c, length);
            quoted ^= *c == '"';
        }
        c += length;
    }
    return text_chars(&out);
}

bool json_parse(Arena *arena, const char *text, const char *file, cJSON **out, Error *err) {
    const char *too_deep = find_too_deep(text);
    if (too_deep)
        return BAD_INPUT(err, file, line_of(arena, text, too_deep),
                         "nested deeper than the limit of %d levels; flatten it", MAX_NESTING);
    const char *stop = text;
    cJSON *json = cJSON_ParseWithOpts(text, &stop, true);
    if (!json)
        return syntax_error(arena, text, stop, file, err);
    json_adopt(arena, json);
    const char *repeated = find_repeated(arena, json);
    if (repeated)
        return BAD_INPUT(err, file, repeated, "this key is repeated; keep one");
    *out = json;
    return true;
}

bool json_parse_python(Arena *arena, const char *text, const char *file, cJSON **out, Error *err) {
    bool may_have_any = strstr(text, "Infinity") || strstr(text, "NaN");
    return json_parse(arena, may_have_any ? quote_non_finite(arena, text) : text, file, out, err);
}

static bool check_lists(const cJSON *json, const char *file, const char *key, Error *err) {
    int count = 0;
    for (const cJSON *child = json->child; child; child = child->next, count++)
        if (child->child && !check_lists(child, file, child->string ? child->string : key, err))
            return false;
    return count <= MAX_LIST_ITEMS || !cJSON_IsArray(json) ||
           BAD_INPUT(err, file, key, "a list of %d items, and the limit is %d; shorten it", count,
                     MAX_LIST_ITEMS);
}

bool json_read(Arena *arena, const char *path, cJSON **out, Error *err) {
    char *text;
    return file_read_text(arena, path, MAX_JSON_BYTES, &text, err) &&
           json_parse(arena, text, path, out, err) && check_lists(*out, path, NULL, err);
}

bool json_read_python(Arena *arena, const char *path, cJSON **out, Error *err) {
    char *text;
    return file_read_text(arena, path, MAX_JSON_BYTES, &text, err) &&
           json_parse_python(arena, text, path, out, err) && check_lists(*out, path, NULL, err);
}
