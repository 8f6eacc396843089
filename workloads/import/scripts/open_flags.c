/* Whether an open flag matters is found by trying it both ways: the keys that then differ are asked
 * for, however the reader derives them. */
#include <string.h>

#include "workloads/import/scripts/arguments.h"
#include "workloads/import/scripts/launcher.h"

enum { MAX_LISTED_FLAGS = 40 };

typedef struct {
    Arena *arena;
    const Framework *program;
    const char *file;
    const Arguments *arguments;
    Draft draft;
} Reading;

/* Facts under "imported" that become a key only once the GPUs are known. */
static const struct {
    const char *fact, *key;
} late_keys[] = {{"accumulation_steps", "global_batch"}, {"shard_groups", "parallel.shard_group"}};

static Draft read_with(const Reading *reading, Arena *arena, const cJSON *values, Error *err) {
    const Framework *program = reading->program;
    Draft draft = draft_start(arena, (Source){values, .file = reading->file}, program->tool,
                              program->software, err);
    program->read(&draft, reading->arguments);
    return draft;
}

static cJSON *example(const Framework *program, const char *flag, int index) {
    const Examples *row = program->examples;
    while (row->flags && !name_is_among(flag, row->flags))
        row++;
    return cJSON_CreateString(row->flags ? row->values[index] : index == 0 ? "2" : "8192");
}

static void list_differences(Arena *arena, const cJSON *ours, const cJSON *theirs,
                             const char *prefix, cJSON *keys) {
    for (const cJSON *item = ours->child; item; item = item->next) {
        const cJSON *other = cJSON_GetObjectItemCaseSensitive(theirs, item->string);
        const char *key = arena_printf(arena, "%s%s", prefix, item->string);
        if (strcmp(key, "imported") == 0 || cJSON_Compare(item, other, true))
            continue;
        if (cJSON_IsObject(item))
            list_differences(arena, item, other, arena_printf(arena, "%s.", key), keys);
        else
            json_put(keys, key, cJSON_CreateNull());
    }
}

static void ask_for(Reading *reading, const OpenFlag *open, const cJSON *keys) {
    Draft *draft = &reading->draft;
    bool matters = false;
    for (const cJSON *key = keys->child; key; key = key->next) {
        draft_drop(draft, key->string);
        for (size_t i = 0; i < COUNT_OF(late_keys); i++)
            if (strcmp(key->string, late_keys[i].key) == 0)
                cJSON_DeleteItemFromObjectCaseSensitive(draft->imported, late_keys[i].fact);
        if (name_is_among(key->string, "train_tokens data_loader.workers model.max_context"))
            continue;
        draft_need(draft, key->string);
        matters = true;
    }
    if (!matters)
        return;
    cJSON *reasons = json_member(draft->imported, "open");
    json_append_text(reasons ? reasons : cJSON_AddArrayToObject(draft->imported, "open"),
                     "--%s is not settled: %s.", open->flag, open->why);
}

/* Adds to `keys` those that are otherwise with the other values. */
static void compare_with(Reading *reading, const cJSON *workload, const cJSON *values,
                         cJSON *keys) {
    Arena *scratch = arena_new();
    Error ignored;
    const cJSON *other = read_with(reading, scratch, values, &ignored).workload;
    list_differences(scratch, workload, other, "", keys);
    list_differences(scratch, other, workload, "", keys);
    for (size_t i = 0; i < COUNT_OF(late_keys); i++) {
        const cJSON *ours = json_at(json_at(workload, "imported"), late_keys[i].fact);
        const cJSON *theirs = json_at(json_at(other, "imported"), late_keys[i].fact);
        if ((ours || theirs) && !cJSON_Compare(ours, theirs, true))
            json_put(keys, late_keys[i].key, cJSON_CreateNull());
    }
    arena_free(scratch);
}

/* Flags that may be absent are also left out together, since one may hide another. */
static void try_open_flags(Reading *reading, const cJSON *values) {
    Arena *arena = reading->arena;
    const cJSON *workload = json_clone(arena, reading->draft.workload);
    cJSON *fewest = json_clone(arena, values);
    cJSON *asked = json_new_object(arena);
    const OpenFlag *absent = NULL;
    for (size_t i = 0; i < reading->arguments->open.count; i++) {
        const OpenFlag *open = &reading->arguments->open.items[i];
        cJSON *changed = cJSON_Duplicate(values, true), *keys = json_new_object(arena);
        json_put(changed, open->flag, example(reading->program, open->flag, 1));
        if (open->of_value)
            compare_with(reading, workload, changed, keys);
        cJSON_DeleteItemFromObjectCaseSensitive(changed, open->flag);
        if (open->of_presence) {
            compare_with(reading, workload, changed, keys);
            cJSON_DeleteItemFromObjectCaseSensitive(fewest, open->flag);
            absent = open;
        }
        cJSON_Delete(changed);
        ask_for(reading, open, keys);
        for (const cJSON *key = keys->child; key; key = key->next)
            json_put(asked, key->string, cJSON_CreateNull());
    }
    if (!absent)
        return;
    cJSON *keys = json_new_object(arena);
    compare_with(reading, workload, fewest, keys);
    for (const cJSON *key = asked->child; key; key = key->next)
        cJSON_DeleteItemFromObjectCaseSensitive(keys, key->string);
    ask_for(reading, absent, keys);
}

/* A printed table does not tell the flags that were given from the defaults. */
static void list_unread(Reading *reading) {
    Draft *draft = &reading->draft;
    Text unread = {.arena = reading->arena};
    int count = 0;
    for (const cJSON *item = draft->settings->child; item; item = item->next) {
        if (strcmp(item->string, "script") == 0)
            continue;
        if (reading->arguments->has_defaults || count == MAX_LISTED_FLAGS ||
            name_is_among(item->string, reading->program->harmless))
            json_append_text(draft->ignored, "--%s", item->string);
        else
            text_printf(&unread, "%s--%s", count++ > 0 ? ", " : "", item->string);
    }
    if (count > 0)
        json_append_text(draft->assumed, "These may change the step, and are not simulated: %s%s.",
                         text_chars(&unread),
                         count == MAX_LISTED_FLAGS ? ", and perhaps more of those listed as ignored"
                                                   : "");
}

bool arguments_read(Arena *arena, const Framework *program, const char *file,
                    const Arguments *arguments, const cJSON **workload, Error *err) {
    if (arguments->lost)
        return BAD_INPUT(err, file, NULL, "%s", arguments->lost);
    Reading reading = {arena, program, file, arguments, {0}};
    cJSON *values = json_clone(arena, arguments->values);
    for (size_t i = 0; i < arguments->open.count; i++) {
        OpenFlag open = arguments->open.items[i];
        if (open.of_value)
            json_put(values, open.flag, example(program, open.flag, 0));
    }
    reading.draft = read_with(&reading, arena, values, err);
    if (reading.draft.failed) {
        const OpenFlag *open = open_flag(arguments, err->key + strspn(err->key, "-"));
        return open && open->of_value &&
               BAD_INPUT(err, file, arena_printf(arena, "--%s", open->flag),
                         "is not settled: %s; write its value in its place", open->why);
    }
    try_open_flags(&reading, values);
    for (size_t i = 0; i < arguments->notes.count; i++)
        json_append_text(reading.draft.assumed, "%s", arguments->notes.items[i]);
    launcher_read(arena, arguments->command, arguments->launcher, reading.draft.imported);
    list_unread(&reading);
    *workload = reading.draft.workload;
    return true;
}
