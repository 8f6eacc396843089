/* The counts of GPUs on which a job can run. Nothing here simulates. */
#pragma once

#include "cli/web/question/command.h"

/* Whether each kind of GPU in the machine has the job's precision. */
bool devices_suit_job(const PreparedCase *prepared, Error *err);

/* Whether there is any. A Check, with the FormJob as its context. */
bool counts_exist(const Question *question, const void *job, Error *err);

/* Up to three that run. */
GpuCounts counts_suggest(const Question *question, const FormJob *job);
/* Says why, when a training job that is not held back by its machine has only one to suggest. */
void counts_note_only_one(const Question *question, const FormJob *job, int gpus);
/* Marks those of the user's that cannot run, with the nearest that can. False when none can. */
bool counts_review(const Question *question, const FormJob *job, GpuCounts counts);

/* `size` takes the micro-batch that is fastest on its few GPUs, which may leave too few to share
 * among more. Returns whether the suggestion had to come down. */
bool counts_lower_micro_batch(const Question *question, FormJob *job);

/* Whether some layout of a training job fits so many GPUs of the question's machine. */
bool counts_fit_any_layout(const Question *question, const FormJob *job, int gpus);
