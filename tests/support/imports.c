#include "tests/support/imports.h"

#include <string.h>

#include "run/prepare.h"
#include "tests/support/check.h"
#include "workloads/import/import.h"

static bool try_import(Arena *arena, const char *name, const char *text, int gpus,
                       const char *settings, cJSON **out, Error *err) {
    Case c = {.gpus = gpus};
    if (!import_text(arena, name, text, &c.workload, err))
        return false;
    if (!c.workload.json)
        return BAD_INPUT(err, name, NULL, "is of no known format");
    char *rest = arena_printf(arena, "%s", settings);
    for (char *value; (value = strtok_r(rest, " ", &rest));) {
        const char *key = arena_printf(arena, "workload.%s", strsep(&value, "="));
        assert_ok(case_set(arena, &c, key, value, err), err);
    }
    TextList warnings = {0};
    PreparedCase prepared;
    if (!import_complete(arena, &c.workload, gpus, &warnings, err) ||
        !case_prepare(&(Memo){.arena = arena}, &c, &prepared, err))
        return false;
    Text all = {.arena = arena};
    for (size_t i = 0; i < warnings.count; i++)
        text_printf(&all, "%s\n", warnings.items[i]);
    json_add_text(*out = json_clone(arena, c.workload.json), "warnings", "%s", text_chars(&all));
    return true;
}

const cJSON *import_on(Arena *arena, const char *name, const char *text, int gpus,
                       const char *settings) {
    cJSON *workload = NULL;
    Error err;
    assert_ok(try_import(arena, name, text, gpus, settings, &workload, &err), &err);
    return workload;
}

const char *import_refusal(Arena *arena, const char *name, const char *text, int gpus) {
    cJSON *workload;
    Error err;
    assert_false(try_import(arena, name, text, gpus, "", &workload, &err));
    assert_int_equal(err.status, STATUS_BAD_INPUT);
    return arena_printf(arena, "%s", err.message);
}

void check_keys(Arena *arena, const cJSON *workload, const char *expected, const char *file,
                int line) {
    char *rest = arena_printf(arena, "%s", expected);
    for (char *wanted; (wanted = strtok_r(rest, " ", &rest));) {
        const char *key = strsep(&wanted, "=");
        const cJSON *value = json_at(workload, key);
        const char *got = !value                  ? ""
                          : cJSON_IsString(value) ? value->valuestring
                                                  : json_print(arena, value, false);
        if (strcmp(got, wanted) != 0)
            fail_at(file, line, "%s is \"%s\", not \"%s\"", key, got, wanted);
    }
}
