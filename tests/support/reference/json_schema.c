/* The schemas describe the tidy form of each input; the readers also take other letter cases. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json/presets.h"
#include "base/units.h"
#include "tests/support/reference/reference.h"

#define NUMBER_PATTERN "^ *[-+]?([0-9]+\\.?[0-9]*|\\.[0-9]+)([eE][-+]?[0-9]+)? *"

static cJSON *describe_object(Arena *arena, const Schema *schema, bool takes_base, cJSON *out);

static void add_types(cJSON *out, const char *first, const char *second) {
    const char *types[] = {first, second};
    json_put(out, "type", second ? cJSON_CreateStringArray(types, 2) : cJSON_CreateString(first));
}

static void add_names(cJSON *out, const char *key, const char *const *names) {
    cJSON *list = cJSON_AddArrayToObject(out, key);
    for (; *names; names++)
        json_append_text(list, "%s", *names);
}

/* The parser itself says whether a bare number will do. */
static void describe_quantity(const Field *field, Quantity quantity, cJSON *out) {
    double value;
    Error unused;
    bool bare = quantity_parse(quantity, "1", NULL, field->key, &value, &unused);
    add_types(out,
              field->kind == FIELD_INTEGER || field->kind == FIELD_COUNT ? "integer" : "number",
              "string");
    cJSON_AddNumberToObject(out, "minimum", isfinite(field->min) ? field->min : -1e308);
    if (!bare || (field->max != 0 && isfinite(field->max)))
        cJSON_AddNumberToObject(out, "maximum", bare ? field->max : 0);
    cJSON_AddStringToObject(out, "pattern",
                            bare ? NUMBER_PATTERN : NUMBER_PATTERN "[^-+0-9., ]|^0$");
}

/* A preset's name, a path, an object, or a list of those. */
static void describe_source(Arena *arena, const Field *field, cJSON *out) {
    for (const char *const *kind = preset_kinds; *kind; kind++)
        if (strcmp(*kind, field->key) == 0 ||
            strcmp(*kind, arena_printf(arena, "%ss", field->key)) == 0)
            add_names(out, "examples", preset_names(arena, *kind).items);
    if (field->schema)
        describe_object(arena, field->schema, true, out);
}

static void describe_field(Arena *arena, const Field *field, cJSON *out) {
    FieldKind kind = field->kind;
    cJSON_AddStringToObject(out, "description", field->help ? field->help : "");
    if (field->fallback) {
        cJSON *plain = cJSON_ParseWithOpts(field->fallback, NULL, true);
        json_put(out, "default", plain ? plain : cJSON_CreateString(field->fallback));
    }
    if (field_is_numeric(field))
        describe_quantity(field, field_quantity(field), out);
    else if (kind == FIELD_CHOICE)
        add_names(out, "enum", field->choices);
    else if (kind == FIELD_SOURCE)
        describe_source(arena, field, out);
    else
        add_types(out,
                  kind == FIELD_FLAG     ? "boolean"
                  : kind == FIELD_OBJECT ? "object"
                  : kind == FIELD_LIST   ? "array"
                                         : "string",
                  NULL);
    if (kind == FIELD_OBJECT)
        describe_object(arena, field->schema, false, out);
    if (kind == FIELD_LIST)
        add_types(
            describe_object(arena, field->schema, false, cJSON_AddObjectToObject(out, "items")),
            "object", NULL);
}

static void add_required(const Schema *schema, bool takes_base, cJSON *out) {
    cJSON *required = cJSON_CreateArray();
    for (size_t i = 0; i < schema->field_count; i++)
        if (schema->fields[i].required)
            json_append_text(required, "%s", schema->fields[i].key);
    if (!required->child) {
        cJSON_Delete(required);
        return;
    }
    if (takes_base)
        json_append_text(cJSON_AddArrayToObject(cJSON_AddObjectToObject(out, "if"), "required"),
                         "base");
    json_put(takes_base ? cJSON_AddObjectToObject(out, "else") : out, "required", required);
}

static cJSON *describe_object(Arena *arena, const Schema *schema, bool takes_base, cJSON *out) {
    static const char *const notes[] = {"$schema", "description", "sources"};
    cJSON *properties = cJSON_AddObjectToObject(out, "properties");
    for (size_t i = 0; i < schema->field_count; i++)
        describe_field(arena, &schema->fields[i],
                       cJSON_AddObjectToObject(properties, schema->fields[i].key));
    if (takes_base && !json_member(properties, "base"))
        json_add_text(cJSON_AddObjectToObject(properties, "base"), "description",
                      "a preset or a file that gives the keys left out here");
    for (size_t i = 0; i < COUNT_OF(notes); i++)
        if (!json_member(properties, notes[i]))
            cJSON_AddTrueToObject(properties, notes[i]);
    if (!json_member(properties, "format"))
        json_put(cJSON_AddObjectToObject(properties, "format"), "enum",
                 cJSON_CreateIntArray((const int[]){1, INPUT_FORMAT}, 2));
    cJSON_AddFalseToObject(out, "additionalProperties");
    add_required(schema, takes_base, out);
    return out;
}

const char *reference_json_schema(Arena *arena, Input input) {
    cJSON *root = json_new_object(arena);
    cJSON_AddStringToObject(root, "$schema", "http://json-schema.org/draft-07/schema#");
    json_add_text(root, "title", "prerun %s", input.name);
    add_types(root, "object", NULL);
    describe_object(arena, input.schema, input.takes_base, root);
    cJSON *kind = json_member(json_member(root, "properties"), "kind");
    if (kind)
        add_names(kind, "enum", (const char *[]){input.name, NULL});
    if (name_index(input.name, (const char *[]){"training", "serving", "tasks", NULL}) >= 0)
        json_add_text(cJSON_AddObjectToObject(json_member(root, "properties"), "imported"),
                      "description",
                      "written by `prerun import`: what it ignored, assumed and needs");
    return arena_printf(arena, "%s\n", json_print(arena, root, true));
}
