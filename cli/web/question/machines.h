/* The machines of a comparison. */
#pragma once

#include "cli/web/question/command.h"

/* The question's machine, by its server and the user's changes: "dgx-h100, roce". */
const char *machine_name(const Question *question);

/* Complains of each machine that repeats an earlier one. */
void machines_check_differ(const Question *question);
/* A --platform for each, and a --calibration if any has one. */
bool machines_add_words(const Question *question, TextList *words, Error *err);

/* A count on which the job runs on all the machines, or else on as many as any count does. */
int machines_suggest_gpus(const Question *question, const FormJob *job);
/* Marks the user's count when no machine can run a training job on it. False then. */
bool machines_review_gpus(const Question *question, const FormJob *job, int gpus);
/* Says at each machine that the result of `compare` skipped why it did. */
void machines_note_skipped(const Question *question, const cJSON *result);
