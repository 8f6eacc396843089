#include "reports/phrase.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"

static const char *energy_text(Arena *arena, double joules) {
    static const struct {
        double joules;
        const char *name;
    } units[] = {{3.6e12, "GWh"}, {3.6e9, "MWh"}, {3.6e6, "kWh"},
                 {1e3, "kJ"},     {1, "J"},       {1e-3, "mJ"}};
    size_t i = 0;
    while (i + 1 < COUNT_OF(units) && joules < units[i].joules)
        i++;
    return arena_printf(arena, "%s %s", number_text(arena, joules / units[i].joules, "short"),
                        units[i].name);
}

/* Sizes are mostly powers of two, and read best in binary units. */
static const char *binary_text(Arena *arena, double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    if (bytes >= 1e6 && fmod(bytes, 1e5) == 0)
        return quantity_text(arena, QUANTITY_BYTES, bytes);
    size_t unit = 0;
    for (; bytes >= 1023.95 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    return arena_printf(arena, "%.4g %s", bytes, units[unit]);
}

const char *usd_text(Arena *arena, double usd, int digits) {
    static const char *const suffixes[] = {"", "k", "M", "B"};
    double rounded = strtod(arena_printf(arena, "%.*e", digits - 1, usd), NULL);
    int thousands = rounded < 1e4 ? 0 : (int)fmin(floor(log10(rounded) / 3), 3);
    double shown = (thousands > 0 ? rounded : usd) / pow(1000, thousands);
    int whole_digits = rounded > 0 ? (int)floor(log10(rounded)) + 1 - 3 * thousands : digits;
    return arena_printf(arena, "$%.*f%s", (int)fmax(digits - whole_digits, 0), shown,
                        suffixes[thousands]);
}

const char *number_text(Arena *arena, double value, const char *style) {
    static const char *const quantities[] = {
        [QUANTITY_NUMBER] = "number", [QUANTITY_COUNT] = "count",
        [QUANTITY_BYTES] = "bytes",   [QUANTITY_RATE] = "rate",
        [QUANTITY_DURATION] = "time", [QUANTITY_FLOPS] = "flops",
        [QUANTITY_POWER] = "power",   NULL};
    if (isnan(value))
        return "-";
    if (name_index(style, quantities) >= 0)
        return quantity_text(arena, (Quantity)name_index(style, quantities), value);
    if (strcmp(style, "energy") == 0)
        return energy_text(arena, value);
    if (strcmp(style, "binary") == 0)
        return binary_text(arena, value);
    if (strcmp(style, "usd") == 0)
        return usd_text(arena, value, 3);
    if (strcmp(style, "short") == 0)
        return arena_printf(arena, value < 100 ? "%.3g" : "%.0f", value);
    const char *sign = *style == '+' && !signbit(value) ? "+" : "";
    style += *style == '+';
    assert(strlen(style) == 3 && style[0] == '.' && strchr("fgp", style[2]));
    return arena_printf(arena,
                        style[2] == 'g'   ? "%s%.*g"
                        : style[2] == 'f' ? "%s%.*f"
                                          : "%s%.*f%%",
                        sign, style[1] - '0', style[2] == 'p' ? 100 * value : value);
}

static const char *plain_text(Arena *arena, const cJSON *value) {
    if (cJSON_IsNumber(value))
        return number_text(arena, value->valuedouble, ".0f");
    return cJSON_IsString(value) ? value->valuestring : "";
}

static const char *field_text(Arena *arena, const cJSON *json, const char *field) {
    const char *mark = field + strcspn(field, ":|");
    const char *path = arena_text(arena, field, (size_t)(mark - field));
    if (!*mark)
        return plain_text(arena, json_at(json, path));
    double value = json_number(json, path);
    return *mark == ':' ? number_text(arena, value, mark + 1)
                        : arena_printf(arena, "%.0f %s%s", value, mark + 1, value == 1 ? "" : "s");
}

/* The values become part of the format, with their own percent signs doubled. */
const char *phrase(Arena *arena, const cJSON *json, const char *format, ...) {
    Text filled = {.arena = arena};
    for (const char *open; (open = strchr(format, '{')); format = strchr(open, '}') + 1) {
        text_add_bytes(&filled, format, (size_t)(open - format));
        const char *field = arena_text(arena, open + 1, strcspn(open + 1, "}"));
        for (const char *c = field_text(arena, json, field); *c; c++)
            text_add_bytes(&filled, *c == '%' ? "%%" : c, *c == '%' ? 2 : 1);
    }
    text_add(&filled, format);
    va_list args;
    va_start(args, format);
    format = text_chars(&filled);
    const char *text = arena_vprintf(arena, format, args);
    va_end(args);
    return text;
}

const char *prefixed(Arena *arena, const char *lead, const char *text) {
    return *text ? arena_printf(arena, "%s%s", lead, text) : "";
}

void text_add_item(Text *text, const char *separator, const char *item) {
    text_printf(text, "%s%s", text->length > 0 ? separator : "", item);
}

const char *joined(Arena *arena, const cJSON *list, const char *separator) {
    Text text = {.arena = arena};
    FOR_EACH (item, list, "")
        text_add_item(&text, separator, plain_text(arena, item));
    return text_chars(&text);
}

const char *spaced(Arena *arena, const char *key) {
    char *words = arena_printf(arena, "%s", key);
    for (char *at = words; (at = strchr(at, '_'));)
        *at = ' ';
    return words;
}

const char *set_flags_text(Arena *arena, const cJSON *set) {
    Text text = {.arena = arena};
    FOR_EACH (item, set, "") {
        const char *value = json_as_text(arena, item);
        text_add_item(&text, " ", "--set ");
        text_add_shell_word(&text, arena_printf(arena, "%s=%s", item->string, value));
    }
    return text_chars(&text);
}

bool holds_seconds(const char *key) {
    return strstr(key, "_s.") || (text_ends_with(key, "_s") && !text_ends_with(key, "_per_s"));
}

bool is_true(const cJSON *json, const char *path) {
    return cJSON_IsTrue(json_at(json, path));
}

const cJSON *first_of(const cJSON *json, const char *path) {
    return cJSON_GetArrayItem(json_at(json, path), 0);
}

const cJSON *last_of(const cJSON *json, const char *path) {
    return cJSON_GetArrayItem(json_at(json, path), cJSON_GetArraySize(json_at(json, path)) - 1);
}
