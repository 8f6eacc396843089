/* The errands that take a question. Each has the command line's own code do the work. A refusal is
 * {"errors", "form"}, as question.h and hints.h have them. */
#pragma once

#include "cli/web/question/question.h"

/* Takes a Question, and gives {"command", "result", "page", "shown_page", "cautions", "form"}. */
unsigned question_answer(Arena *arena, void *context, cJSON *body);

typedef struct {
    Question *question;
    const char *what; /* "kit", or a target of `export` */
    const char *gpus; /* for a target: one of the question's counts */
} Download;

/* Takes a Download, and gives {"name", "zip_hex", "files", "notes"}. */
unsigned question_download(Arena *arena, void *context, cJSON *body);

/* Fills the body from the question's findings, and returns the status. */
unsigned question_refusal(const Question *question, cJSON *body);
