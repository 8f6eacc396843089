/* A setting is declared once, as a row that serves the parser, the reference and the schema. */
#pragma once

#include <stdint.h>

#include "base/json/json.h"
#include "base/units.h"

/* The latest format of saved inputs. Readers take each one up to it: see run/migration.h. */
enum { INPUT_FORMAT = 2 };

typedef enum {
    FIELD_FLAG,     /* bool */
    FIELD_INTEGER,  /* int */
    FIELD_COUNT,    /* double, whole; takes 300B and the like */
    FIELD_NUMBER,   /* double */
    FIELD_BYTES,    /* double */
    FIELD_RATE,     /* double, bytes per second */
    FIELD_DURATION, /* double, seconds */
    FIELD_FLOPS,    /* double, FLOP per second */
    FIELD_TEXT,     /* const char * */
    FIELD_PATH,     /* const char *, resolved from the folder of the file that holds it */
    FIELD_CHOICE,   /* an enum: the index into `choices` */
    FIELD_OBJECT,   /* a struct that `schema` describes; left out, it takes its defaults */
    FIELD_LIST,     /* a LIST of the structs that `schema` describes */
    FIELD_SOURCE,   /* a Source, for the caller to read; `schema`, if set, is its object form */
} FieldKind;

typedef struct Schema Schema;

typedef struct {
    const char *key;
    FieldKind kind;
    size_t offset;
    bool required;
    bool is_fact;         /* of the data, the hosts or a stack's speed: no launch can choose it */
    const char *fallback; /* as a user would write it; NULL leaves the struct's value as it is */
    double min, max;      /* inclusive; a max of 0 means no upper limit */
    const char *const *choices; /* NULL-terminated */
    const Schema *schema;
    const char *help; /* the meaning, with the unit and the default's source */
} Field;

/* How a row starts: `{FIELD(Link, ports, INTEGER), .min = 1, .help = "..."}`. FIELD_AS is for a key
 * that is not its member's name. */
#define FIELD(Type, member, KIND)                                                                  \
    .key = #member, .kind = FIELD_##KIND, .offset = offsetof(Type, member)
#define FIELD_AS(name, Type, member, KIND)                                                         \
    .key = (name), .kind = FIELD_##KIND, .offset = offsetof(Type, member)

struct Schema {
    const char *name;
    const Field *fields;
    size_t field_count;
    size_t struct_size;
};

#define SCHEMA(title, Type, table)                                                                 \
    {                                                                                              \
        .name = (title), .fields = (table), .field_count = COUNT_OF(table),                        \
        .struct_size = sizeof(Type)                                                                \
    }

/* Fills *out from an object; a Source with no JSON gives the defaults. An unknown key is bad
 * input, with the nearest known one. Any object may also carry "format", "$schema", and free
 * text under "description" and "sources". */
bool fields_parse(Arena *arena, const Schema *schema, Source source, void *out, Error *err);

/* One value that no Schema holds; *value is of the type that the field's kind names. */
bool field_parse(Arena *arena, const Field *field, Source source, void *value, Error *err);

/* The field at a path such as "parallel.tp", or NULL. */
const Field *field_at(const Schema *schema, const char *path);

/* "from 1 to 64", "at least 1 us"; "" for a field that takes any value from 0 up, or no number. */
const char *field_range_text(Arena *arena, const Field *field);
bool field_is_numeric(const Field *field);
Quantity field_quantity(const Field *field);
