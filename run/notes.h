/* The warnings and assumptions of a run. A question tells them apart by their codes, never by their
 * words. */
#pragma once

#include "base/json/json.h"

typedef enum {
    NOTE_GENERAL,   /* holds for any question */
    NOTE_WHOLE_RUN, /* of the time and the cost of training to the end */
    NOTE_OVERLOAD,  /* of a fleet that cannot keep up */
} NoteCode;

typedef struct {
    NoteCode code;
    const char *text;
} Note;

typedef LIST(Note) Notes;

/* In the worker. `list` is "warnings" or "assumptions", and is made when the result lacks it. */
void note_add(cJSON *result, const char *list, NoteCode code, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Says what a software profile rests on. */
void note_software(cJSON *assumptions, const char *name, const char *basis);

/* Reads both lists, and takes their codes out of the JSON, where users have no need of them. */
void notes_take(Arena *arena, cJSON *result, Notes *warnings, Notes *assumptions);
