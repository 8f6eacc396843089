/* Which of the dropped files take part in an answer. */
#pragma once

#include "cli/web/question/question.h"

/* The reason; NULL for a file that takes part. */
const char *file_unused_for(const Question *question, const Upload *file);
/* Whether the user chose it under that machine, in whichever view. */
bool file_is_given_to(const Question *question, const Upload *file, int machine);
