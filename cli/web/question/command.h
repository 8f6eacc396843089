/* A question as a case to check, and as the words of a command line. Both are made from the same
 * settings, so they cannot differ. */
#pragma once

#include "cli/web/question/question.h"

/* What the user's fields are laid over. */
typedef struct {
    const char *argument; /* as WORKLOAD on a command line */
    const cJSON *json;    /* what that stands for */
    cJSON *set;           /* the form's suggestions, as run/changes.h has them */
    int sized_gpus;       /* on which `size` found its layout; else 0 */
    int written_gpus;     /* that a dropped file is written for; else 0 */
    const char *title, *note;
} FormJob;

bool model_is_edited(const Question *question);
/* What the user changed of the question's machine, and what its dropped files state. */
cJSON *machine_settings(const Question *question);

/* On the question's machine; `gpus` may be 0. */
bool question_case(const Question *question, const FormJob *job, int gpus, Case *out, Error *err);
bool question_prepare(const Question *question, const FormJob *job, int gpus, PreparedCase *out,
                      Error *err);

void words_add(Arena *arena, TextList *words, const char *flag, const char *value);
/* --platform, with its changes. */
void words_add_machine(const Question *question, TextList *words);
/* The view's command, with all that the fields say but GPU counts, measurements and, for a
 * comparison, the machines. */
TextList question_words(const Question *question, const FormJob *job);

/* Runs a command, and tells the page how it goes. */
bool question_run(const Question *question, const char *stage, TextList words,
                  Invocation *invocation, cJSON **result, Error *err);
