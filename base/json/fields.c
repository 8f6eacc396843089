#include "base/json/fields.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/files/text.h"
#include "base/text.h"

bool field_is_numeric(const Field *field) {
    return field->kind >= FIELD_INTEGER && field->kind <= FIELD_FLOPS;
}

Quantity field_quantity(const Field *field) {
    switch (field->kind) {
    case FIELD_COUNT:
        return QUANTITY_COUNT;
    case FIELD_BYTES:
        return QUANTITY_BYTES;
    case FIELD_RATE:
        return QUANTITY_RATE;
    case FIELD_DURATION:
        return QUANTITY_DURATION;
    case FIELD_FLOPS:
        return QUANTITY_FLOPS;
    default:
        return QUANTITY_NUMBER;
    }
}

static bool has_max(const Field *field) {
    return field->max != 0 && isfinite(field->max);
}

static const char *bound_text(Arena *arena, const Field *field, double bound) {
    if (field->kind == FIELD_INTEGER || field->kind == FIELD_NUMBER)
        return arena_printf(arena, "%.10g", bound);
    return quantity_text(arena, field_quantity(field), bound);
}

const char *field_range_text(Arena *arena, const Field *field) {
    if (!field_is_numeric(field) || (field->min == 0 && !has_max(field)))
        return "";
    const char *min = bound_text(arena, field, field->min);
    if (!has_max(field))
        return arena_printf(arena, "at least %s", min);
    return arena_printf(arena, "from %s to %s", min, bound_text(arena, field, field->max));
}

/* A single value as text, whether or not it was written in quotes. */
static bool scalar_text(Arena *arena, Source source, const char **out, Error *err) {
    if (cJSON_IsObject(source.json) || cJSON_IsArray(source.json))
        return BAD_SOURCE(err, source, "is %s; write a single value",
                          cJSON_IsArray(source.json) ? "a list" : "an object");
    *out = cJSON_IsString(source.json) ? text_trimmed(arena, source.json->valuestring)
                                       : json_print(arena, source.json, false);
    return true;
}

static bool parse_number(Arena *arena, const Field *field, Source source, const char *text,
                         void *value, Error *err) {
    double number;
    if (!quantity_parse(field_quantity(field), text, source.file, source.key, &number, err))
        return false;
    bool integer = field->kind == FIELD_INTEGER;
    if ((integer || field->kind == FIELD_COUNT) && number != floor(number))
        return BAD_SOURCE(err, source, "%.60s is not a whole number; write one", text);
    if (number < field->min || (has_max(field) && number > field->max)) {
        const char *range = field_range_text(arena, field);
        return BAD_SOURCE(err, source, "%.60s is out of range; it must be %s", text,
                          *range ? range : "at least 0");
    }
    if (integer && fabs(number) > INT_MAX)
        return BAD_SOURCE(err, source, "%.60s is out of range; it must be at most %d", text,
                          INT_MAX);
    if (integer)
        *(int *)value = (int)number;
    else
        *(double *)value = number;
    return true;
}

static bool parse_flag(Source source, const char *text, bool *value, Error *err) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};
    int index = name_index(text, words);
    if (index < 0)
        return BAD_SOURCE(err, source, "\"%.60s\" is neither true nor false; write one of them",
                          text);
    *value = index % 2 == 1;
    return true;
}

static bool parse_choice(Arena *arena, const Field *field, Source source, const char *text,
                         int *value, Error *err) {
    int index = name_index(text, field->choices);
    if (index < 0)
        return BAD_SOURCE(err, source, "\"%.60s\" is unknown; did you mean \"%s\"? Choose %s", text,
                          nearest_name(text, field->choices), names_text(arena, field->choices));
    *value = index;
    return true;
}

/* A path written on Windows works too. */
static const char *resolve_path(Arena *arena, const char *file, const char *text) {
    const char *path = *text ? path_beside(arena, file, text) : text;
    if (!strchr(text, '\\') || path_exists(path))
        return path;
    char *slashed = arena_printf(arena, "%s", text);
    for (char *c = slashed; (c = strchr(c, '\\'));)
        *c = '/';
    return path_beside(arena, file, slashed);
}

static bool parse_text(Arena *arena, const Field *field, Source source, const char *text,
                       void *value, Error *err) {
    if (field_is_numeric(field))
        return parse_number(arena, field, source, text, value, err);
    if (field->kind == FIELD_FLAG)
        return parse_flag(source, text, value, err);
    if (field->kind == FIELD_CHOICE)
        return parse_choice(arena, field, source, text, value, err);
    *(const char **)value =
        field->kind == FIELD_PATH ? resolve_path(arena, source.file, text) : text;
    return true;
}

static bool parse_list(Arena *arena, const Field *field, Source source, void *value, Error *err) {
    if (!cJSON_IsArray(source.json))
        return BAD_SOURCE(err, source, "must be a list; write [{...}, {...}]");
    size_t count = (size_t)cJSON_GetArraySize(source.json);
    size_t size = field->schema->struct_size;
    LIST(char) list = {arena_alloc(arena, count, size), count, count};
    int index = 0;
    for (const cJSON *item = source.json->child; item; item = item->next, index++)
        if (!fields_parse(arena, field->schema, source_of_item(arena, source, index, item),
                          list.items + (size_t)index * size, err))
            return false;
    memcpy(value, &list, sizeof list);
    return true;
}

static const cJSON *fallback_json(Arena *arena, const char *fallback) {
    cJSON *json = *fallback == '{' || *fallback == '[' ? cJSON_Parse(fallback) : NULL;
    return json_adopt(arena, json ? json : cJSON_CreateString(fallback));
}

bool field_parse(Arena *arena, const Field *field, Source source, void *value, Error *err) {
    if (!source.json && field->required)
        return BAD_SOURCE(err, source, "is missing; add it%s%s", field->help ? ": " : "",
                          field->help ? field->help : "");
    bool compound = field->kind >= FIELD_OBJECT;
    if (!source.json && field->fallback && compound)
        source.json = fallback_json(arena, field->fallback);
    if (field->kind == FIELD_SOURCE) {
        *(Source *)value = source;
        return true;
    }
    if (field->kind == FIELD_OBJECT)
        return fields_parse(arena, field->schema, source, value, err);
    if (field->kind == FIELD_LIST)
        return !source.json || parse_list(arena, field, source, value, err);
    const char *text = field->fallback;
    if (source.json && !scalar_text(arena, source, &text, err))
        return false;
    return !text || parse_text(arena, field, source, text, value, err);
}

static const Field *find_field(const Schema *schema, const char *key) {
    for (size_t i = 0; i < schema->field_count; i++)
        if (names_match(schema->fields[i].key, key))
            return &schema->fields[i];
    return NULL;
}

const Field *field_at(const Schema *schema, const char *path) {
    size_t length = strcspn(path, ".");
    for (size_t i = 0; schema && i < schema->field_count; i++) {
        const Field *field = &schema->fields[i];
        if (strlen(field->key) == length && strncmp(field->key, path, length) == 0)
            return path[length] ? field_at(field->schema, path + length + 1) : field;
    }
    return NULL;
}

static bool unknown_key(Arena *arena, const Schema *schema, Source member, const char *key,
                        Error *err) {
    const char **keys = ARENA_ARRAY(arena, const char *, schema->field_count + 1);
    for (size_t i = 0; i < schema->field_count; i++) {
        const Field *field = &schema->fields[i];
        if (field->kind == FIELD_OBJECT && find_field(field->schema, key))
            return BAD_SOURCE(err, member,
                              "unknown key here; did you mean \"%s.%s\"? Move it inside \"%s\"",
                              field->key, key, field->key);
        keys[i] = field->key;
    }
    if (!keys[0])
        return BAD_SOURCE(err, member, "unknown key; remove it");
    return BAD_SOURCE(err, member, "unknown key; did you mean \"%s\"?", nearest_name(key, keys));
}

static bool check_format(Arena *arena, Source format, Error *err) {
    const char *text = "1";
    if (format.json && !scalar_text(arena, format, &text, err))
        return false;
    return (text[0] >= '1' && text[0] <= '0' + INPUT_FORMAT && !text[1]) ||
           BAD_SOURCE(err, format,
                      "%.60s is unknown; this version of prerun reads formats 1 to %d, so open a "
                      "later file with a later version",
                      text, INPUT_FORMAT);
}

static bool check_keys(Arena *arena, const Schema *schema, Source source, Error *err) {
    static const char *const notes[] = {"format", "$schema", "description", "sources", NULL};
    for (const cJSON *member = source.json->child; member; member = member->next) {
        const char *key = member->string;
        if (!find_field(schema, key) && name_index(key, notes) < 0)
            return unknown_key(arena, schema, source_member(arena, source, key), key, err);
        for (const cJSON *earlier = source.json->child; earlier != member; earlier = earlier->next)
            if (names_match(earlier->string, key))
                return BAD_SOURCE(err, source_member(arena, source, key),
                                  "this key is repeated, as \"%s\"; keep one", earlier->string);
    }
    return true;
}

bool fields_parse(Arena *arena, const Schema *schema, Source source, void *out, Error *err) {
    if (source.json && !cJSON_IsObject(source.json))
        return BAD_SOURCE(err, source, "must be an object; write {\"%s\": ...}",
                          schema->field_count ? schema->fields[0].key : "key");
    if (!find_field(schema, "format") &&
        !check_format(arena, source_member(arena, source, "format"), err))
        return false;
    if (source.json && !check_keys(arena, schema, source, err))
        return false;
    for (size_t i = 0; i < schema->field_count; i++) {
        const Field *field = &schema->fields[i];
        if (!field_parse(arena, field, source_member(arena, source, field->key),
                         (char *)out + field->offset, err))
            return false;
    }
    return true;
}
