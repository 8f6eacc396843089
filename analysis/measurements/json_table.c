/* Measurements as JSON: an object with a table's columns as its keys, or a list of them. */
#include <math.h>
#include <string.h>

#include "analysis/measurements/formats.h"
#include "base/units.h"

bool json_table_recognise(const Measurements *file, const char *text) {
    const char *first = text + strspn(text, " \t\n");
    if (*first == '[') /* a list of objects, unlike the title of a table */
        first += 1 + strspn(first + 1, " \t\n");
    return text_ends_with(file->path, ".json") ||
           (*first == '{' && !text_ends_with(file->path, ".log"));
}

static Cell cell_of(Arena *arena, const char *key, const cJSON *value) {
    const cJSON *mean = cJSON_IsObject(value) ? json_member(value, "mean") : NULL;
    value = mean ? mean : value;
    Cell cell = {key, json_as_text(arena, value), NAN, NULL};
    const char *rest = number_scan(cell.text, &cell.number);
    cell.number = rest && !*rest ? cell.number : NAN;
    return cell;
}

static bool is_note(const char *key) {
    static const char *const notes[] = {"format", "description", "sources", "phase", NULL};
    return name_index(key, notes) >= 0;
}

/* Phases may nest as in a result, {"phases": {"forward": {"time_s": 1}}}, or without "phases". */
static bool read_members(const Measurements *file, const cJSON *object, const char *phase,
                         MeasuredRun *run, Error *err) {
    static const char *const nests[] = {"phases", "forward", "backward", "optimizer", NULL};
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        const char *key = column_in_phase(file->arena, phase, member->string);
        int nest = cJSON_IsObject(member) ? name_index(key, nests) : -1;
        if (is_note(member->string) || cJSON_IsNull(member))
            continue;
        if (nest < 0 && column_role(key, NULL) == COLUMN_UNKNOWN)
            return BAD_INPUT(err, file->path, key, "unknown key; did you mean %s?",
                             nearest_name(key, column_names(file->arena, NULL)));
        if (!(nest < 0 ? measured_run_add(file, run, cell_of(file->arena, key, member), err)
                       : read_members(file, member, nest > 0 ? nests[nest] : "", run, err)))
            return false;
    }
    return true;
}

static bool read_object(Measurements *file, const cJSON *object, const char *where, Error *err) {
    if (!cJSON_IsObject(object))
        return BAD_INPUT(
            err, file->path, where,
            "give an object such as {\"gpus\": 8, \"step_time_s\": 1.9}, or a list of them");
    MeasuredRun *run = measured_run_new(file, where, err);
    const char *phase = cJSON_GetStringValue(json_member(object, "phase"));
    return run && read_members(file, object, phase ? phase : "", run, err);
}

bool json_table_read(Measurements *file, char *text, Error *err) {
    (void)text; /* json_read has a size limit of its own */
    cJSON *json;
    if (!json_read(file->arena, file->path, &json, err))
        return false;
    const cJSON *list = cJSON_IsObject(json) ? json_member(json, "measurements") : json, *item;
    if (!cJSON_IsArray(list))
        return read_object(file, json, NULL, err);
    cJSON_ArrayForEach (item, json)
        if (list != json && item != list && !is_note(item->string))
            return BAD_INPUT(err, file->path, item->string,
                             "put this key in each of the measurements");
    cJSON_ArrayForEach (item, list)
        if (!read_object(file, item, arena_printf(file->arena, "item %zu", file->runs.count), err))
            return false;
    return true;
}
