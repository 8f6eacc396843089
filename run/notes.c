#include "run/notes.h"

/* A member of the result on its way from the worker: from a note's text to its code. */
static const char codes_key[] = "note_codes";

void note_add(cJSON *result, const char *list, NoteCode code, const char *format, ...) {
    Arena *scratch = arena_new();
    va_list args;
    va_start(args, format);
    const char *text = arena_vprintf(scratch, format, args);
    va_end(args);
    cJSON *notes = json_member(result, list), *codes = json_member(result, codes_key);
    json_append_text(notes ? notes : cJSON_AddArrayToObject(result, list), "%s", text);
    cJSON_AddNumberToObject(codes ? codes : cJSON_AddObjectToObject(result, codes_key), text, code);
    arena_free(scratch);
}

static Notes read_list(Arena *arena, const cJSON *list, const cJSON *codes) {
    Notes notes = {0};
    const cJSON *note;
    cJSON_ArrayForEach (note, list) {
        const cJSON *code = cJSON_GetObjectItemCaseSensitive(codes, note->valuestring);
        *LIST_PUSH(arena, &notes) =
            (Note){code ? (NoteCode)code->valueint : NOTE_GENERAL, note->valuestring};
    }
    return notes;
}

void notes_take(Arena *arena, cJSON *result, Notes *warnings, Notes *assumptions) {
    const cJSON *codes = json_at(result, codes_key);
    *warnings = read_list(arena, json_at(result, "warnings"), codes);
    *assumptions = read_list(arena, json_at(result, "assumptions"), codes);
    cJSON_DeleteItemFromObjectCaseSensitive(result, codes_key);
}

void note_software(cJSON *assumptions, const char *name, const char *basis) {
    json_append_text(
        assumptions,
        "Unless you set them, the kernel efficiencies and host times of the profile %s are %s. "
        "`prerun calibrate` learns corrections from your own runs.",
        name, basis);
}
