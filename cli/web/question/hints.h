/* What the page shows in and around its fields, as the "form" of a reply:
 *   "suggested"  by field, what it stands for while it is empty
 *   "notes"      by field, a line to put under it
 *   "absent"     the fields that a dropped trace takes the place of
 *   "machines"   each one's name and network
 *   "reasons"    by technique of `size`, why it has no servers
 *   "files"      of each, what was read and assumed, and why it is not used if it is not
 *   "launches"   the frameworks that the job can be exported to */
#pragma once

#include "cli/web/question/command.h"

void hints_start(const Question *question);
/* Those of the model and the machines, and with `is_settled` those of the job too. */
void hints_add(const Question *question, const FormJob *job, bool is_settled, int gpus);
void hints_suggest(const Question *question, const FormField *field, const char *text);
void hints_add_warnings(const Question *question, const Upload *file, const cJSON *result);
/* What a result of `calibrate` made of the benchmarks. */
void hints_add_fit(const Question *question, const Upload *log, const cJSON *result);
/* Sends the page all that there is so far. */
void hints_tell(const Question *question);
