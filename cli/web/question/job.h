/* The job that the user's fields are laid over: the one that they chose or dropped, or else the one
 * that the form suggests. */
#pragma once

#include "cli/web/question/command.h"

/* What the user gave, with no suggestion that takes a search. */
bool job_given(const Question *question, FormJob *out, Error *err);

/* For the scaling view: with a layout. False after a complaint. */
bool job_laid_out(const Question *question, FormJob *out);
/* For a comparison, which finds its own layouts. */
bool job_to_compare(const Question *question, FormJob *out);

/* The fewest GPUs that `size` finds for the job on the question's machine; 0 for none. */
int job_fewest_gpus(const Question *question, const FormJob *job);
/* Takes as suggestions the defaults that a result of `size` filled in. */
void job_adopt_defaults(const Question *question, const cJSON *result, FormJob *job);
