#include "base/json/yaml.h"

#include <ctype.h>
#include <string.h>
#include <yaml.h>

#include "base/map.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"

/* Sizes are counted with the aliases expanded, in values and in the bytes of their text. */
enum { MAX_NESTING = 64, MAX_KEYS = 4096, MAX_VALUES = 500000, MAX_TEXT_BYTES = 64 << 20 };

typedef struct {
    Arena *arena;
    const char *file;
    yaml_parser_t parser;
    yaml_event_t event;
    Map anchors;
    size_t values, text_bytes;
    Error *err;
} Reader;

static bool refuse(Reader *reader, yaml_mark_t mark, const char *words) {
    return BAD_INPUT(reader->err, reader->file,
                     arena_printf(reader->arena, "line %zu", mark.line + 1), "%s", words);
}

static bool advance(Reader *reader) {
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ||
           refuse(reader, reader->parser.problem_mark,
                  arena_printf(reader->arena,
                               "not valid YAML: %s; check its quotes, and indent with spaces",
                               reader->parser.problem));
}

static cJSON *plain_scalar(Arena *arena, const char *text) {
    static const char *const nulls[] = {"~", "null", NULL};
    static const char *const truths[] = {"false", "true", "no", "yes", "off", "on", NULL};
    if (!*text || name_index(text, nulls) >= 0)
        return cJSON_CreateNull();
    if (name_index(text, truths) >= 0)
        return cJSON_CreateBool(name_index(text, truths) % 2);
    char *digits = arena_printf(arena, "%s", text), *end = digits;
    for (const char *c = text; *c; c++)
        if (*c != '_' || !isdigit((unsigned char)*text))
            *end++ = *c;
    *end = '\0';
    double number;
    const char *rest = number_scan(digits, &number);
    return rest && !*rest ? cJSON_CreateNumber(number) : cJSON_CreateString(text);
}

static bool fits(Reader *reader, const cJSON *value, int depth) {
    reader->text_bytes += (value->string ? strlen(value->string) : 0) +
                          (value->valuestring ? strlen(value->valuestring) : 0);
    if (++reader->values > MAX_VALUES || reader->text_bytes > MAX_TEXT_BYTES || depth > MAX_NESTING)
        return refuse(reader, reader->event.start_mark,
                      "is past the limit of 500,000 values, 64 MiB or 64 levels; simplify it");
    for (const cJSON *child = value->child; child; child = child->next)
        if (!fits(reader, child, depth + 1))
            return false;
    return true;
}

/* `<<` lends the keys of one mapping, or of a list of them, that this one lacks. */
static void merge(cJSON *mapping, const cJSON *lent) {
    for (const cJSON *item = lent->child; item && cJSON_GetArraySize(mapping) <= MAX_KEYS;
         item = item->next)
        if (!item->string)
            merge(mapping, item);
        else if (!cJSON_GetObjectItemCaseSensitive(mapping, item->string))
            json_add_copy(mapping, item->string, item);
}

static cJSON *read_value(Reader *reader, int depth);

static bool read_member(Reader *reader, cJSON *mapping, int depth) {
    if (reader->event.type != YAML_SCALAR_EVENT || cJSON_GetArraySize(mapping) >= MAX_KEYS)
        return refuse(reader, reader->event.start_mark,
                      "a mapping may have up to 4096 keys, each of them plain text");
    const char *key = arena_printf(reader->arena, "%s", (char *)reader->event.data.scalar.value);
    cJSON *value = advance(reader) ? read_value(reader, depth + 1) : NULL;
    if (value && strcmp(key, "<<") == 0)
        merge(mapping, json_adopt(reader->arena, value));
    else if (value)
        json_put(mapping, key, value);
    return value != NULL;
}

static bool read_children(Reader *reader, cJSON *parent, int depth) {
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT ||
            reader->event.type == YAML_MAPPING_END_EVENT)
            return true;
        if (cJSON_IsObject(parent) ? !read_member(reader, parent, depth)
                                   : !cJSON_AddItemToArray(parent, read_value(reader, depth + 1)))
            return false;
    }
    return false;
}

static cJSON *read_alias(Reader *reader, int depth) {
    const char *name = (char *)reader->event.data.alias.anchor;
    const cJSON *value = map_get(&reader->anchors, random_mix_text(0, name));
    if (!value)
        refuse(reader, reader->event.start_mark, "an alias names no earlier anchor; add one");
    return value && fits(reader, value, depth) ? cJSON_Duplicate(value, true) : NULL;
}

/* Of the value that starts at the current event. The caller owns it; NULL on failure. */
static cJSON *read_value(Reader *reader, int depth) {
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth);
    bool is_scalar = event->type == YAML_SCALAR_EVENT,
         is_list = event->type == YAML_SEQUENCE_START_EVENT;
    const char *anchor = (char *)(is_scalar ? event->data.scalar.anchor
                                  : is_list ? event->data.sequence_start.anchor
                                            : event->data.mapping_start.anchor);
    uint64_t anchor_key = anchor ? random_mix_text(0, anchor) : 0;
    cJSON *value = is_list      ? cJSON_CreateArray()
                   : !is_scalar ? cJSON_CreateObject()
                   : event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE
                       ? plain_scalar(reader->arena, (char *)event->data.scalar.value)
                       : cJSON_CreateString((char *)event->data.scalar.value);
    if (!fits(reader, value, depth) || (!is_scalar && !read_children(reader, value, depth)) ||
        (anchor_key && !fits(reader, value, depth))) {
        cJSON_Delete(value);
        return NULL;
    }
    if (anchor_key)
        map_put(&reader->anchors, reader->arena, anchor_key, json_clone(reader->arena, value));
    return value;
}

bool yaml_to_json(Arena *arena, const char *text, const char *file, cJSON **out, Error *err) {
    Reader reader = {.arena = arena, .file = file, .err = err};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, strlen(text));
    bool started = true;
    while (started && reader.event.type < YAML_ALIAS_EVENT &&
           reader.event.type != YAML_STREAM_END_EVENT)
        started = advance(&reader);
    cJSON *json = !started                                     ? NULL
                  : reader.event.type == YAML_STREAM_END_EVENT ? cJSON_CreateNull()
                                                               : read_value(&reader, 0);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    if (json)
        *out = json_adopt(arena, json);
    return json != NULL;
}
