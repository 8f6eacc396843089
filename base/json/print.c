/* Trees to text. cJSON's own printer rounds some numbers and writes NaN as null. */
#include <math.h>
#include <string.h>

#include "base/json/json.h"
#include "base/text.h"
#include "base/units.h"

static void add_string(Text *text, const char *chars) {
    text_add(text, "\"");
    while (*chars) {
        size_t plain = 0;
        while ((unsigned char)chars[plain] >= ' ' && chars[plain] != '"' && chars[plain] != '\\')
            plain++;
        text_add_bytes(text, chars, plain);
        chars += plain;
        if (*chars == '"' || *chars == '\\')
            text_printf(text, "\\%c", *chars++);
        else if (*chars)
            text_printf(text, "\\u%04x", (unsigned)*chars++);
    }
    text_add(text, "\"");
}

static void add_number(Text *text, double value) {
    char digits[NUMBER_TEXT_BYTES] = "1e999";
    if (isfinite(value))
        number_exact_text(value, digits);
    text_add(text, digits);
}

/* A few numbers or short names read best on one line. */
static bool fits_a_line(const cJSON *json) {
    size_t width = 0;
    for (const cJSON *child = json->child; child; child = child->next) {
        width += cJSON_IsString(child) ? strlen(child->valuestring) + 4 : 8;
        if (child->child || child->string || width > 72)
            return false;
    }
    return true;
}

/* A depth below 0 means no spaces or line breaks. */
static void add_value(Text *text, const cJSON *json, int depth);

static void add_members(Text *text, const cJSON *json, int depth) {
    bool object = cJSON_IsObject(json);
    bool broken = depth >= 0 && !fits_a_line(json);
    text_add(text, object ? "{" : "[");
    for (const cJSON *child = json->child; child; child = child->next) {
        if (broken)
            text_printf(text, "\n%*s", 2 * (depth + 1), "");
        if (object) {
            add_string(text, child->string);
            text_add(text, depth < 0 ? ":" : ": ");
        }
        add_value(text, child, depth < 0 ? depth : depth + 1);
        if (child->next)
            text_add(text, depth < 0 || broken ? "," : ", ");
    }
    if (broken)
        text_printf(text, "\n%*s", 2 * depth, "");
    text_add(text, object ? "}" : "]");
}

static void add_value(Text *text, const cJSON *json, int depth) {
    if (cJSON_IsObject(json) || cJSON_IsArray(json))
        add_members(text, json, depth);
    else if (cJSON_IsString(json))
        add_string(text, json->valuestring);
    else if (cJSON_IsNumber(json))
        add_number(text, json->valuedouble);
    else
        text_add(text, cJSON_IsTrue(json) ? "true" : cJSON_IsFalse(json) ? "false" : "null");
}

const char *json_print(Arena *arena, const cJSON *json, bool indented) {
    Text text = {.arena = arena};
    add_value(&text, json, indented ? 0 : -1);
    return text_as_utf8(arena, text_chars(&text));
}

const char *json_as_text(Arena *arena, const cJSON *json) {
    return cJSON_IsString(json) ? json->valuestring : json_print(arena, json, false);
}
