#include "workloads/model/huggingface/reader.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void refuse(Reader *reader, const char *key, const char *format, ...) {
    if (reader->failed)
        return;
    reader->failed = true;
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    Source place = source_member(reader->arena, reader->source, key);
    error_write(reader->err, STATUS_BAD_INPUT, place.file, place.key,
                "cannot read this \"%.60s\" model: %s. You can also give its dimensions as an "
                "object, or describe the job as tasks (docs/models.md)",
                reader->model_type, reason);
}

void add_caveat(Reader *reader, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    Model *model = reader->model;
    model->caveat = model->caveat ? arena_printf(reader->arena, "%s; %s", model->caveat, text)
                                  : arena_printf(reader->arena, "%s: %s", model->name, text);
}

bool matches_word(const char *words, const char *text, bool whole) {
    size_t text_length = strlen(text);
    while (*words) {
        size_t length = strcspn(words, " ");
        if ((!whole || length == text_length) && memmem(text, text_length, words, length))
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

bool is_family(const Reader *reader, const char *model_types) {
    return matches_word(model_types, reader->model_type, true);
}

bool has_mixer(const Reader *reader, const char *letters) {
    return strpbrk(reader->mixers, letters) != NULL;
}

static const cJSON *first_value(const cJSON *object, const char *const *keys, bool *present) {
    for (; *keys; keys++) {
        const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, *keys);
        *present |= item != NULL;
        if (item && !cJSON_IsNull(item))
            return item;
    }
    return NULL;
}

const cJSON *take(Reader *reader, const char *const *keys) {
    for (const char *const *key = keys; *key; key++) {
        cJSON *item = cJSON_DetachItemViaPointer(reader->unread, json_member(reader->unread, *key));
        if (item)
            cJSON_AddItemToObject(reader->taken, *key, item);
    }
    bool present = false;
    const cJSON *found = first_value(reader->taken, keys, &present);
    return present ? found : first_value(reader->defaults, keys, &present);
}

double config_number(const cJSON *item) {
    if (cJSON_IsArray(item) && item->child && cJSON_IsNumber(item->child)) {
        for (const cJSON *other = item->child; other; other = other->next)
            if (!cJSON_IsNumber(other) || other->valuedouble != item->child->valuedouble)
                return NAN;
        return item->child->valuedouble;
    }
    if (!cJSON_IsString(item))
        return cJSON_IsNumber(item) ? item->valuedouble : NAN;
    char *end;
    double value = strtod(item->valuestring, &end);
    return end > item->valuestring && !end[strspn(end, " ")] ? value : NAN;
}

static bool is_whole(double value, int least, int most) {
    return value >= least && value <= most && value == floor(value);
}

int take_integer(Reader *reader, const char *const *keys, int limit, int fallback) {
    const cJSON *item = take(reader, keys);
    if (!item || (cJSON_IsString(item) && !strcmp(item->valuestring, "auto")))
        return fallback;
    double value = config_number(item);
    if (is_whole(value, 0, limit))
        return (int)value;
    refuse(reader, item->string, "this must be one whole number from 0 to %d", limit);
    return fallback;
}

int take_needed(Reader *reader, const char *const *keys, int limit, int fallback) {
    int value = take_integer(reader, keys, limit, fallback);
    const cJSON *item = take(reader, keys);
    if (value <= 0)
        refuse(reader, item ? item->string : keys[0], "this key is missing or 0");
    else if (item && item == cJSON_GetObjectItemCaseSensitive(reader->defaults, item->string))
        text_printf(&reader->assumed, "%s%s %d", reader->assumed.length ? ", " : "", item->string,
                    value);
    return value > 0 ? value : 1;
}

bool take_flag(Reader *reader, const char *const *keys, bool fallback) {
    const cJSON *item = take(reader, keys);
    if (!item || cJSON_IsBool(item))
        return item ? cJSON_IsTrue(item) : fallback;
    double value = config_number(item);
    if (!is_whole(value, 0, 1))
        refuse(reader, item->string, "this must be true or false");
    return value == 1;
}

const char *take_text(Reader *reader, const char *const *keys) {
    const char *text = cJSON_GetStringValue(take(reader, keys));
    return text ? text : "";
}

const cJSON *take_layer_list(Reader *reader, const char *const *keys) {
    const cJSON *list = take(reader, keys);
    if (!list || (cJSON_IsArray(list) && cJSON_GetArraySize(list) >= reader->model->layers))
        return list;
    refuse(reader, list->string, "this must be a list with an item for each of the %d layers",
           reader->model->layers);
    return NULL;
}

static bool mark_layer(const Reader *reader, double number, char *letters, char letter) {
    if (!is_whole(number, 0, LAYERS))
        return false;
    if (number < reader->model->layers)
        letters[(int)number] = letter;
    return true;
}

bool take_layer_numbers(Reader *reader, const char *const *keys, int first, char *letters,
                        char letter) {
    const cJSON *list = take(reader, keys);
    if (!list)
        return false;
    bool good = cJSON_IsArray(list) || cJSON_IsString(list) ||
                mark_layer(reader, config_number(list) - first, letters, letter);
    for (const cJSON *item = list->child; good && item; item = item->next)
        good = mark_layer(reader, config_number(item) - first, letters, letter);
    for (const char *text = cJSON_GetStringValue(list); good && text && *text;) { /* "3,4,5" */
        char *end;
        good = mark_layer(reader, strtod(text, &end) - first, letters, letter) && end > text;
        text = end + strspn(end, ", ");
    }
    if (!good)
        refuse(reader, list->string, "this must be a list of layers, numbered from %d", first);
    return true;
}

void open_section(Reader *reader, const char *section) {
    const cJSON *object = take(reader, KEYS(section));
    if (object && !cJSON_IsObject(object))
        refuse(reader, section, "this must be an object");
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next)
        cJSON_AddItemToObject(reader->unread,
                              arena_printf(reader->arena, "%s.%s", section, item->string),
                              cJSON_Duplicate(item, true));
}
