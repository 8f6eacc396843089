/* JSON in and out, on cJSON. Paths are dotted, with numbers for list items: "points.0.gpus". */
#pragma once

#include <cjson/cJSON.h>

#include "base/arena.h"
#include "base/error.h"

/* A value of the user's, with the place that messages give for it. */
typedef struct {
    const cJSON *json; /* NULL when it was left out */
    const char *file;  /* a path, or a preset's name */
    const char *key;   /* the dotted path inside the file; NULL or "" for the whole */
} Source;

#define BAD_SOURCE(err, source, ...) BAD_INPUT(err, (source).file, (source).key, __VA_ARGS__)

/* Keys match as names_match has it, and null counts as left out. */
Source source_member(Arena *arena, Source object, const char *key);
Source source_item(Arena *arena, Source list, int index);
/* The same for an item already at hand, as when walking a long list. */
Source source_of_item(Arena *arena, Source list, int index, const cJSON *item);
/* The member of a user's object, however its key is spelt; NULL when there is none. */
cJSON *json_member(const cJSON *object, const char *key);
/* What a user gave at a dotted path, by the same rules as source_member; NULL when left out. */
const cJSON *json_given(const cJSON *object, const char *path);
/* NAN when it is left out or is no number, in quotes or not. */
double json_given_number(const cJSON *object, const char *path);

/* The trees that these return belong to the arena. Syntax errors name the line; a repeated key
 * and too deep a nesting are errors too. */
bool json_parse(Arena *arena, const char *text, const char *file, cJSON **out, Error *err);
bool json_read(Arena *arena, const char *path, cJSON **out, Error *err);
cJSON *json_new_object(Arena *arena);
cJSON *json_clone(Arena *arena, const cJSON *json);
/* Hands a tree that cJSON made to the arena, and returns it. */
cJSON *json_adopt(Arena *arena, cJSON *json);

/* The dotted path of the first number that is NaN or infinite; NULL when there is none. */
const char *json_find_non_finite(Arena *arena, const cJSON *json);

/* Numbers read back exactly. One that is not finite is written 1e999, to be found downstream. */
const char *json_print(Arena *arena, const cJSON *json, bool indented);
/* A string without its quotes, and anything else as compact JSON. */
const char *json_as_text(Arena *arena, const cJSON *json);

/* Look-ups in our own results: NULL, NAN and "" where the path leads nowhere. */
const cJSON *json_at(const cJSON *json, const char *path);
double json_number(const cJSON *json, const char *path);
const char *json_text(const cJSON *json, const char *path);

/* Building results. A key that the object has already is replaced. */
void json_put(cJSON *object, const char *key, cJSON *value);        /* takes the value over */
void json_put_number(cJSON *object, const char *key, double value); /* null unless finite */
cJSON *json_append_object(cJSON *list);
void json_append_text(cJSON *list, const char *format, ...) __attribute__((format(printf, 2, 3)));
void json_add_text(cJSON *object, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void json_add_copy(cJSON *object, const char *key, const cJSON *value);
/* Copies those members of `from` that a list of keys between spaces names, in that order. */
void json_add_members(cJSON *object, const cJSON *from, const char *keys);

typedef struct {
    const char *key;
    double value;
} JsonNumber;

/* JSON_ADD_NUMBERS(object, {"gpus", 8}, {"time_s", 1.5}) adds each, and is the object. */
#define JSON_ADD_NUMBERS(object, ...)                                                              \
    json_add_numbers(object, (const JsonNumber[]){__VA_ARGS__, {NULL, 0}})
cJSON *json_add_numbers(cJSON *object, const JsonNumber *numbers);

/* A result as every command starts it: {"format": 1, "warnings": []}. */
cJSON *result_new(Arena *arena);
/* Adds a warning, unless the result has it already. */
void result_warn(cJSON *result, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts a copy of value at path, making objects on the way. A name on the way, such as a device's,
 * becomes {"base": name}, so that one key of a preset can be changed. A key below a list
 * is set in each of its items. */
bool json_set(cJSON *root, const char *path, const cJSON *value, Error *err);
