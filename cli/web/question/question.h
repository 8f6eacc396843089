/* What the user chose, and nothing else: {"format", "view", "task", "values": {FIELD: TEXT},
 * "files": [{"id", "name", "role"}]}. All that the form suggests is derived from this afresh for
 * each answer, so the same choices give the same answer by whatever path they were made. */
#pragma once

#include "cli/command.h"
#include "cli/web/files/uploads.h"

/* What the reply will say beside the result. Copies of a question share it. */
typedef struct {
    Status status;
    cJSON *errors, *cautions; /* of {"field", "message"}, perhaps with a "file" or a "remedy" */
    cJSON *form;              /* what the page shows in and around its fields: see hints.h */
} Findings;

typedef struct {
    Arena *arena;
    const Form *form;
    View view;
    FormTask task;
    const char **values; /* by field; NULL where the user chose nothing */
    Files files;
    TextList lost_files; /* the names of those that the server no longer has */

    int machine;                                 /* whose server is meant */
    bool seeks_layout;                           /* it is put to `size` on behalf of another view */
    const char *calibrations[MOST_MACHINES + 1]; /* by machine, a file; NULL for none */
    Runner runner;
    Findings *findings;
} Question;

/* Checks the shape alone: the values are for values.h to judge. */
bool question_read(Arena *arena, const Form *form, const Uploads *uploads, const char *text,
                   Question *out, Error *err);
/* A copy whose values can be changed. */
Question question_copy(const Question *question);
const char **question_slot(const Question *question, const FormField *field);

/* Whether the field is on the page, and so counts. */
bool question_has(const Question *question, const FormField *field);
/* Whether a dropped trace, of a job or of requests, takes the field's place. */
bool question_has_from_trace(const Question *question, const FormField *field);
/* NULL when the user left it empty, or it does not count. */
const char *question_value(const Question *question, const FormField *field);
const char *question_chosen(const Question *question, const char *id);
bool question_is_on(const Question *question, const char *id);

/* Fields of which each task has its own. */
const FormField *question_job_field(const Question *question);
const FormField *question_counts_field(const Question *question);
const FormField *question_points_field(const Question *question);

bool question_has_machine(const Question *question, int machine);
/* The preset or file of the question's machine. */
const char *question_server(const Question *question);
/* The preset or file that the model starts from; NULL when the user named none. */
const char *question_model(const Question *question);

/* NULL when there is none. */
const Upload *question_file(const Question *question, const char *name);
/* The launch script, or a file of the trace, that says what the job is; NULL for none. */
const Upload *question_job_file(const Question *question);
bool question_is_of_trace(const Question *question);
