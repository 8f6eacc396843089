/* The fields of the web form, from cli/assets/form.json. The page is drawn from them, and they are
 * the allow-list: a request can set these and nothing else. */
#pragma once

#include "base/json/fields.h"
#include "base/text.h"

enum { FEWEST_MACHINES = 2, MOST_MACHINES = 6 };

typedef enum { VIEW_SIZE, VIEW_SCALE, VIEW_COMPARE } View;
typedef enum { TASK_TRAINING, TASK_INFERENCE, ANY_TASK } FormTask;
extern const char *const view_names[];
extern const char *const form_task_names[];

/* The part that a dropped file plays. */
typedef enum {
    ROLE_MODEL,
    ROLE_JOB,
    ROLE_TRACE,
    ROLE_PLATFORM,
    ROLE_NETWORK,
    ROLE_NODE,
    ROLE_CALIBRATION,
    ROLE_BENCHMARK, /* a test of the machine, to calibrate on */
    ROLE_MEASURED,  /* runs of the job itself */
    ROLE_REQUESTS,  /* a trace of them, as the load */
    NO_ROLE,
} FileRole;
extern const char *const role_names[];

/* There is no type for free text, so a value names no file but one that was dropped. */
typedef enum {
    TYPE_NUMBER,
    TYPE_COUNT,
    TYPE_BYTES,
    TYPE_RATE,
    TYPE_DURATION,
    TYPE_POWER,
    TYPE_GPU_COUNTS,
    TYPE_POINTS,
    TYPE_SWITCH, /* this and those after it have options */
    TYPE_CHOICE,
    TYPE_PRESET,
    TYPE_JOB,
    TYPE_FILE,
} ValueType;

/* On the command line a field is its flag in `size`, and --set KEY elsewhere; one that has only a
 * flag or only a key is that everywhere. */
typedef struct {
    const char *id, *label, *help, *section;
    const char *flag, *key; /* NULL where it has none */
    ValueType type;
    const char *views; /* their names, between spaces; NULL for all */
    FormTask task;
    const char *presets;  /* their kind */
    FileRole takes;       /* dropped files of this role are options too */
    const char *replaces; /* the id of a field that cannot be given with it */
    const char *formerly; /* its id in format 1 */
    const char *initial;  /* what stands in until the user chooses */
    const char *hint;     /* what an empty field says when it has no value to show */
    bool detail;

    int machine;           /* the server's fields have a copy for each machine, from 1; else 0 */
    const Field *declared; /* the simulator's own row for the key */
    TextList options;      /* a NULL follows the last */
} FormField;

/* A model of the user's own, or a job that starts from the defaults. */
#define CUSTOM_OPTION "custom"
/* A job under the layout that `size` finds. */
#define SIZED_OPTION "sized"

typedef struct {
    LIST(FormField) fields;
    const char *catalog; /* as JSON for the page */
} Form;

#define FOR_EACH_FIELD(field, form)                                                                \
    for (const FormField *(field) = (form)->fields.items;                                          \
         (field) < (form)->fields.items + (form)->fields.count; (field)++)

bool form_load(Arena *arena, Form *out, Error *err);

/* NULL when there is no such field. */
const FormField *form_field(const Form *form, const char *id);
/* A field of the server, as that of one machine. */
const FormField *form_machine_field(const Form *form, const char *id, int machine);

bool field_is_in_view(const FormField *field, View view);
bool field_is_in_section(const FormField *field, const char *section);
/* Whether it says how a job lies on its GPUs, which `size` and `compare` find for themselves. */
bool field_is_of_layout(const FormField *field);
/* Whether it says how long requests are, which a trace of them says too. */
bool field_is_of_lengths(const FormField *field);
/* A recording has its model, layout and batch in it. */
bool field_suits_trace(const FormField *field);

/* Whether a workload or a platform has this key, with a field or without. */
bool form_knows_key(const char *path);

/* NULL when there is no such preset. */
const cJSON *form_preset(Arena *arena, const char *kind, const char *name);
