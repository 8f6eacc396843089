#include "workloads/import/scripts/flags.h"

#include <string.h>

#include "base/units.h"

const char *argument_text(Draft *draft, const char *flag) {
    cJSON *item = cJSON_DetachItemFromObjectCaseSensitive(draft->settings, flag);
    return item ? json_adopt(draft->arena, item)->valuestring : NULL;
}

bool argument_switch(Draft *draft, const char *flag, bool fallback) {
    const char *value = argument_text(draft, flag);
    static const char *const denials[] = {"false", "f", "no", "n", "0", NULL}; /* the Trainer's */
    return value ? name_index(value, denials) < 0 : fallback;
}

void argument_rename(Draft *draft, const char *old_flag, const char *flag) {
    const char *value = argument_text(draft, old_flag);
    if (value && !json_at(draft->settings, flag))
        json_add_text(draft->settings, flag, "%s", value);
}

void argument_refuse(Draft *draft, const char *flag, const char *value, const char *wanted) {
    draft_refuse(draft, arena_printf(draft->arena, "--%s", flag), "\"%.60s\" is not %s; correct it",
                 value, wanted);
}

bool argument_is(Draft *draft, const char *flag, const char *wanted, const char *choices,
                 bool fallback) {
    const char *value = argument_text(draft, flag);
    if (!value)
        return fallback;
    /* The printed table writes an enumeration as in "AttnBackend.auto". */
    const char *name = strrchr(value, '.') ? strrchr(value, '.') + 1 : value;
    bool is_choice = !choices || strcasestr(arena_printf(draft->arena, " %s ", choices),
                                            arena_printf(draft->arena, " %s ", name));
    if (!is_choice)
        argument_refuse(draft, flag, value,
                        choices ? arena_printf(draft->arena, "one of: %s", choices) : "a name");
    return strcasestr(value, wanted) != NULL;
}

/* Python allows 1_000_000, and the printed table has lists of one. */
static bool number_in(Arena *arena, const char *value, double *out) {
    char *digits = arena_printf(arena, "%s", value + (*value == '[')), *kept = digits;
    for (const char *c = digits; *c; c++)
        if (*c != '_')
            *kept++ = *c;
    *kept = '\0';
    const char *rest = number_scan(digits, out);
    return rest && rest[strspn(rest, ")]")] == '\0' && *out >= 0 && *out < 1e18;
}

double argument_number(Draft *draft, const char *flag, double fallback) {
    const char *value = argument_text(draft, flag);
    double number;
    if (value && number_in(draft->arena, value, &number))
        return number;
    if (value)
        argument_refuse(draft, flag, value, "a number");
    return fallback;
}

double argument_number_if_any(Draft *draft, const char *flag, double fallback) {
    double number;
    if (!number_in(draft->arena, json_text(draft->settings, flag), &number))
        return fallback;
    argument_text(draft, flag);
    return number;
}

double argument_carry(Draft *draft, const char *flag, const char *path) {
    double value = argument_number(draft, flag, -1);
    if (value >= 0)
        draft_number(draft, path, value);
    return value;
}

double argument_carry_needed(Draft *draft, const char *flag, const char *path) {
    double value = argument_carry(draft, flag, path);
    if (value < 0)
        draft_need(draft, path);
    return value;
}
