#include "analysis/export/keys.h"

/* NULL for a key that is left out. */
static cJSON *value_json(Arena *arena, const Field *field, const void *value) {
    switch (field->kind) {
    case FIELD_FLAG:
        return cJSON_CreateBool(*(const bool *)value);
    case FIELD_INTEGER:
        return cJSON_CreateNumber(*(const int *)value);
    case FIELD_COUNT:
    case FIELD_NUMBER:
        return cJSON_CreateNumber(*(const double *)value);
    case FIELD_BYTES:
    case FIELD_RATE:
    case FIELD_DURATION:
    case FIELD_FLOPS:
        return cJSON_CreateString(
            quantity_exact_text(arena, field_quantity(field), *(const double *)value));
    case FIELD_TEXT:
        return *(const char *const *)value ? cJSON_CreateString(*(const char *const *)value) : NULL;
    case FIELD_CHOICE:
        return cJSON_CreateString(field->choices[*(const int *)value]);
    case FIELD_OBJECT:
        return cJSON_Duplicate(keys_json(arena, field->schema, value), true);
    default:
        return NULL;
    }
}

cJSON *keys_json(Arena *arena, const Schema *schema, const void *parsed) {
    cJSON *json = json_new_object(arena);
    for (size_t i = 0; i < schema->field_count; i++) {
        const Field *field = &schema->fields[i];
        cJSON *value = value_json(arena, field, (const char *)parsed + field->offset);
        if (value)
            cJSON_AddItemToObject(json, field->key, value);
    }
    return json;
}
